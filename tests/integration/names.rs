//! Names and paths are data: odd ones work, or are refused before anything is built.

use crate::fixture::{DATABASE, PROJECT, profile, project};
use crate::sandbox::Sandbox;

const ODD: &str = "anne-marie.o'neil é";
const SNAPSHOT: &str = "{% snapshot history %}
{{ config(strategy='check', unique_key='id', check_cols='all') }} select * from {{ ref('merged') }}
{% endsnapshot %}";

/// A node of each kind, each reading the one before, with awkward column names.
fn every_kind(folder: &str, profile_fields: &str) -> Sandbox {
    let mut sandbox = Sandbox::new(&[]);
    let model = |config: &str, parent: &str| {
        format!("{{{{ config({config}) }}}} select * from {{{{ ref('{parent}') }}}}")
    };
    let incremental =
        "materialized='incremental', unique_key='id', on_schema_change='sync_all_columns'";
    let files = [
        ("dbt_project.yml", PROJECT.to_owned()),
        ("profiles.yml", profile(profile_fields)),
        ("seeds/raw.csv", "id,it's,a.b c-d,\"say \"\"é\"\"\",select\n1,a,b,c,d\n".into()),
        ("models/viewed.sql", model("materialized='view', alias=\"o'neil's v.1\"", "raw")),
        ("models/added.sql", model(&format!("{incremental}, alias='a \"b\".c'"), "viewed")),
        ("models/merged.sql", model(&format!("{incremental}, incremental_strategy='merge'"), "added")),
        ("snapshots/history.sql", SNAPSHOT.into()),
        ("models/sent.sql", model("materialized='external', location=\"o'ut [é]/a b.csv\"", "history")),
        ("models/last.sql", model("indexes=[{'columns': ['id']}]", "sent")),
        ("models/last.yml", "models: [{name: last, columns: [{name: id, data_tests: [not_null, {accepted_values: {arguments: {values: [1]}}}]}]}]".into()),
    ];
    files.iter().for_each(|(path, text)| sandbox.write(format!("{folder}/{path}"), text));
    sandbox.change_dir(folder).unwrap();
    sandbox
}

#[test]
fn odd_names_work_in_paths_schemas_aliases_and_columns() {
    let mut sandbox = every_kind(
        "o'neil's [é] {a,b} *",
        "path: \"o'neil-é {{ 1 }}.duckdb\"\nschema: \"{{ env_var('USER') }}\"",
    );
    sandbox.set_env("USER", ODD);
    sandbox.run("build").assert_exit(0);
    sandbox.write("seeds/raw.csv", sandbox.read("seeds/raw.csv").replace(",c,", ",new,"));
    sandbox.run("build").assert_exit(0);
    let query = format!("select \"it's\", \"a.b c-d\", \"say \"\"é\"\"\" from \"{ODD}\".last");
    assert_eq!(sandbox.query("o'neil-é 1.duckdb", &query), ["a | b | c", "a | b | new"]);
}

#[test]
fn two_nodes_that_would_write_one_relation_are_refused() {
    let rivals = [
        ("models/b.sql", "{{ config(alias='A') }} select 2 as n"),
        ("seeds/A.csv", "n\n2\n"),
        ("models/b.sql", "{{ config(alias='a', database='DEV') }} select 2 as n"),
    ];
    for rival in rivals {
        let sandbox = project(&[("models/a.sql", "select 1 as n"), rival]);
        sandbox.run("build").assert_exit(2).assert_one_error(rival.0);
        assert!(!sandbox.path(DATABASE).exists());
    }
}

#[test]
fn two_exports_do_not_write_one_file() {
    let export = |location: &str, n: u8| {
        format!("{{{{ config(materialized='external', location='{location}') }}}} select {n} as n")
    };
    let sandbox = project(&[
        ("models/a.sql", &export("out/n.csv", 1)),
        ("models/b.sql", &export("./out/n.csv", 2)),
    ]);
    sandbox.run("run --threads 1").assert_one_error("`a` writes");
    assert_eq!(sandbox.read("out/n.csv"), "n\n1\n");
}

#[test]
fn an_export_does_not_replace_a_database() {
    let sandbox = project(&[("models/a.sql", "select 1 as n")]);
    sandbox.run("run").assert_exit(0);
    let export =
        "{{ config(materialized='external', format='csv', location=target.path) }} select 2";
    sandbox.write("models/b.sql", export);
    sandbox.run("run").assert_one_error("is a database");
    assert_eq!(sandbox.rows("from a"), ["1"]);
}

#[test]
fn clean_deletes_nothing_outside_the_project_and_no_database() {
    let mut sandbox = Sandbox::new(&[
        ("outside/keep.txt", "kept"),
        ("shop/dbt_project.yml", PROJECT),
        ("shop/profiles.yml", &profile("path: target/dev.db")),
        ("shop/target/old.txt", ""),
        ("shop/models/a.sql", "select 1 as n"),
    ]);
    sandbox.change_dir("shop").unwrap();
    sandbox.run("run").assert_exit(0);
    for link in ["link", "target/link"] {
        std::os::unix::fs::symlink(sandbox.root().join("outside"), sandbox.path(link)).unwrap();
    }
    for refused in ["../outside", "link/keep.txt", "target/../..", ".", "models"] {
        sandbox.write("dbt_project.yml", format!("{PROJECT}clean-targets: ['{refused}']"));
        sandbox.run("clean").assert_one_error("nothing was deleted");
    }
    sandbox.write("dbt_project.yml", format!("{PROJECT}clean-targets: [target, link]"));
    sandbox.run("clean").assert_exit(0).assert_says("Kept target/dev.db");
    assert!(!sandbox.path("target/old.txt").exists());
    assert_eq!(sandbox.read("../outside/keep.txt"), "kept");
    assert_eq!(sandbox.query("target/dev.db", "from a"), ["1"]);
}

#[test]
fn a_partitioned_export_replaces_only_files_that_it_could_have_written() {
    let model = "{{ config(materialized='external', location='data', format='csv', \
                 options={'partition_by': 'year'}) }} select 1 as id, {{ var('year') }} as year";
    let sandbox = project(&[("models/a.sql", model)]);
    sandbox.write("models/a.sql", model.replace("'year'}", "'year', 'append': true}"));
    sandbox.run("run --vars 'year: 2022'").assert_exit(0);
    sandbox.write("models/a.sql", model);
    sandbox.run("run --vars 'year: 2023'").assert_exit(0);
    sandbox.run("run --vars 'year: 2024'").assert_exit(0);
    assert_eq!(sandbox.rows("from a"), ["1 | 2024"]);
    for other in ["data/orders.csv", "data/year=2020/data_backup.csv"] {
        sandbox.write(other, "id\n7\n");
        sandbox.run("run --vars 'year: 2025'").assert_one_error("no part of the export");
        assert_eq!(sandbox.read(other), "id\n7\n");
        std::fs::remove_file(sandbox.path(other)).unwrap();
    }
}

#[test]
fn a_snapshot_refuses_a_column_that_it_would_take_for_its_own() {
    let snapshot =
        "{% snapshot s %}{{ config(strategy='check', unique_key='id', check_cols='all') }}
        select 1 as id, 'theirs' as dbt_scd_id {% endsnapshot %}";
    let sandbox = project(&[("snapshots/s.sql", snapshot)]);
    sandbox.run("snapshot").assert_exit(0);
    sandbox.run("snapshot").assert_one_error("has a column `dbt_scd_id`");
}
