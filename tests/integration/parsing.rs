//! The library's parser, over files that are not on disk and over files with errors in them.

use std::path::Path;

use pintail::diagnostic::Diagnostics;
use pintail::manifest::{Materialization, Node};
use pintail::parse::{Parsed, Workspace};
use pintail::project::{Files, Package, Profile, Project, ProjectSettings};

use crate::fixture::invocation;

const SHOP: [(&str, &str); 6] = [
    ("dbt_project.yml", "name: shop\nprofile: shop\n"),
    ("profiles.yml", "shop: {target: dev, outputs: {dev: {type: duckdb}}}\n"),
    ("seeds/raw.csv", "id\n1\n"),
    ("models/orders.sql", "select * from {{ ref('raw') }}"),
    ("models/totals.sql", "select count(*) as n from {{ ref('orders') }}"),
    ("models/other.sql", "select 1 as id"),
];
const NOWHERE: &str = "/no/such/shop";

fn workspace(files: &Files, root: &Path) -> Workspace {
    let invocation = invocation(&Default::default());
    let mut notes = Diagnostics::default();
    let package = Package::open_in(files, root, "", &mut notes).unwrap();
    let profile = Profile::load(root, None, &package, &invocation).unwrap();
    let settings = ProjectSettings::read_in(files, root, &profile.target_names()).unwrap();
    let project = Project::load_partially(package, settings, notes, None, &invocation).unwrap();
    Workspace::new(project, profile, &invocation)
}

pub fn parse(workspace: &Workspace) -> Parsed {
    workspace.parse_partially(workspace.target(None).unwrap(), None).unwrap()
}

/// The shop, in memory, with these files added or replaced.
pub fn shop_with(changes: &[(&str, &str)]) -> Workspace {
    let root = Path::new(NOWHERE);
    workspace(&Files::in_memory(root, SHOP.iter().chain(changes).copied()), root)
}

fn shop_on_disk() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in SHOP {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    folder
}

fn names(parsed: &Parsed) -> Vec<&str> {
    let mut names: Vec<_> = parsed.manifest.nodes().iter().map(|node| &*node.name).collect();
    names.sort_unstable();
    names
}

fn node<'p>(parsed: &'p Parsed, name: &str) -> &'p Node {
    parsed.manifest.nodes().iter().find(|node| node.name == name).unwrap()
}

/// The file of each error and warning.
fn blamed(parsed: &Parsed) -> Vec<&str> {
    parsed.notes.iter().map(|note| &*note.place.as_ref().unwrap().file.name).collect()
}

#[test]
fn overlays_replace_and_add_files() {
    let folder = shop_on_disk();
    let root = folder.path();
    let files = Files::on_disk().with_overlays([
        (root.join("models/orders.sql"), "{{ config(materialized='table') }} select 1 as id"),
        (root.join("models/new/../unsaved.sql"), "select * from {{ ref('other') }}"),
    ]);
    let parsed = parse(&workspace(&files, root));
    assert_eq!(names(&parsed), ["orders", "other", "raw", "totals", "unsaved"]);
    assert_eq!(node(&parsed, "orders").materialized(), Materialization::Table);
    assert_eq!(node(&parsed, "unsaved").depends_on, ["model.shop.other".into()]);
}

#[test]
fn a_folder_in_memory_hides_the_disk() {
    let folder = shop_on_disk();
    let root = folder.path();
    let on_disk = parse(&workspace(&Files::on_disk(), root));
    let commit = SHOP.into_iter().filter(|(name, _)| *name != "models/other.sql");
    let in_memory = parse(&workspace(&Files::in_memory(root, commit), root));
    assert_eq!(names(&in_memory), ["orders", "raw", "totals"]);
    for name in names(&in_memory) {
        assert_eq!(node(&in_memory, name).to_json(), node(&on_disk, name).to_json());
    }
}

#[test]
fn packages_settings_and_ignored_files_are_read_from_memory() {
    let parsed = parse(&shop_with(&[
        (".dbtignore", "other.sql\n"),
        ("pintail.yml", "protected: [dev]\n"),
        ("packages.yml", "packages: [{local: ../tools}]\n"),
        ("dbt_packages/tools/dbt_project.yml", "name: tools\nmodel-paths: [./sql]\n"),
        ("dbt_packages/tools/sql/days.sql", "select 1 as day"),
    ]));
    assert_eq!(names(&parsed), ["days", "orders", "raw", "totals"]);
    assert!(parsed.globals.project.settings.is_protected("dev"));
}

#[test]
fn parsing_reads_no_file_again() {
    let folder = shop_on_disk();
    let unit_test = "unit_tests:\n\
        - {name: copies, model: orders, given: [{input: ref('raw')}], expect: {rows: [{id: 1}]}}\n";
    std::fs::write(folder.path().join("models/tests.yml"), unit_test).unwrap();
    let workspace = workspace(&Files::on_disk(), folder.path());
    folder.close().unwrap();
    let parsed = parse(&workspace);
    assert!(parsed.notes.is_empty(), "{:?}", parsed.notes);
    let given = &node(&parsed, "copies").unit_test().unwrap().given;
    assert_eq!(given[0].fixture.rows, serde_json::json!([{"id": "1"}]));
}

#[test]
fn a_broken_model_costs_only_itself() {
    let described = "models:\n- {name: orders, columns: [{name: id, data_tests: [unique]}]}\n\
        unit_tests:\n- {name: copies, model: orders, given: [], expect: {rows: []}}\n";
    let workspace = shop_with(&[
        (
            "dbt_project.yml",
            "name: shop\nprofile: shop\nmodels: {shop: {orders: {+tags: daily}}}\n",
        ),
        ("models/orders.sql", "select {{ 1 + }}"),
        ("models/orders.yml", described),
    ]);
    let parsed = parse(&workspace);
    assert_eq!(names(&parsed), ["other", "raw", "totals"]);
    assert_eq!(blamed(&parsed), ["models/orders.sql"]);
    assert!(workspace.parse(workspace.target(None).unwrap()).is_err());
}

#[test]
fn a_broken_version_explains_references_to_its_model() {
    let parsed = parse(&shop_with(&[
        ("models/people.yml", "models: [{name: people, versions: [{v: 1}]}]\n"),
        ("models/people_v1.sql", "select {{ 1 + }}"),
        ("models/other.sql", "select * from {{ ref('people') }}"),
    ]));
    assert_eq!(blamed(&parsed), ["models/people_v1.sql"]);
}

#[test]
fn an_error_does_not_hide_an_unrelated_one() {
    let parsed = parse(&shop_with(&[
        ("models/orders.yml", "models: [{name: orders, config: {enabled: perhaps}}]\n"),
        ("models/other.sql", "select * from {{ ref('missing') }}"),
    ]));
    assert_eq!(blamed(&parsed), ["models/orders.yml", "models/other.sql"]);
}

#[test]
fn a_broken_properties_file_costs_only_itself() {
    let parsed = parse(&shop_with(&[
        ("models/sources.yml", "sources: [{name: app, tables: [{name: users}\n"),
        ("models/other.yml", "models: [{name: other, description: Kept.}]\n"),
        ("models/other.sql", "select * from {{ source('app', 'users') }}"),
    ]));
    assert_eq!(names(&parsed), ["orders", "other", "raw", "totals"]);
    assert_eq!(node(&parsed, "other").description, "Kept.");
    assert_eq!(blamed(&parsed), ["models/sources.yml"]);
}

#[test]
fn a_broken_macro_costs_only_its_callers() {
    let macros = "{% macro bad() %}{{ 1 + }}{% endmacro %}\n{% macro good() %}1{% endmacro %}\n";
    let parsed = parse(&shop_with(&[
        ("macros/all.sql", macros),
        ("models/orders.sql", "select {{ bad() }}"),
        ("models/other.sql", "select {{ good() }}"),
    ]));
    assert_eq!(names(&parsed), ["other", "raw", "totals"]);
    let blamed = blamed(&parsed);
    assert!(
        !blamed.is_empty() && blamed.iter().all(|file| *file == "macros/all.sql"),
        "{blamed:?}"
    );
}
