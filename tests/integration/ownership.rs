//! A write goes only where it may, and `prune` and `clean` delete only what is theirs to.

use crate::fixture::{PROJECT, project};
use crate::sandbox::Sandbox;

const SHARED: &str = "
shop:
  target: dev
  outputs:
    dev: {type: duckdb, path: dev.duckdb, schema: dev}
    live: {type: duckdb, path: dev.duckdb, schema: live}
    prod_eu: {type: duckdb, path: dev.duckdb, schema: eu}
";
const PLAIN_SCHEMAS: (&str, &str) = (
    "macros/names.sql",
    "{% macro generate_schema_name(custom, node) %}{{ custom or target.schema }}{% endmacro %}",
);

/// Every target builds `marts.orders`, in one file.
fn colliding() -> Sandbox {
    project(&[
        ("profiles.yml", SHARED),
        PLAIN_SCHEMAS,
        ("models/first.sql", "select 1 as n"),
        (
            "models/orders.sql",
            "{{ config(schema='marts') }} select '{{ target.name }}' as built_by",
        ),
    ])
}

#[test]
fn dev_replaces_no_table_of_prods_whoever_built_it() {
    let (by_pintail, by_dbt) = (colliding(), colliding());
    by_pintail.run("run --target prod_eu").assert_exit(0);
    by_dbt
        .execute("create schema marts; create table marts.orders as select 'prod_eu' as built_by");
    for sandbox in [by_pintail, by_dbt] {
        sandbox.run("run").assert_exit(2).assert_says("belongs to the target `prod_eu`");
        assert_eq!(
            sandbox.rows("select count(*) from duckdb_tables() where schema_name = 'dev'"),
            ["0"]
        );
        sandbox.write(
            "macros/wipe.sql",
            "{% macro wipe() %}{% do run_query('delete from marts.orders') %}{% endmacro %}",
        );
        sandbox.run("run-operation wipe").assert_exit(1);
        sandbox.run("show --inline 'drop schema marts cascade'").assert_exit(2);
        for hook in ["use marts; delete from orders", "explain analyze delete from marts.orders"] {
            sandbox.write(
                "models/hooked.sql",
                format!("{{{{ config(pre_hook='{hook}') }}}} select 1 as n"),
            );
            sandbox.run("run --select hooked").assert_one_error("belongs to");
        }
        sandbox.run("run --select first").assert_exit(0);
        assert_eq!(sandbox.rows("from marts.orders"), ["prod_eu"]);
    }
}

#[test]
fn dev_rebuilds_its_own_table_until_prod_has_built_there() {
    let sandbox = colliding();
    sandbox.run("run").assert_exit(0);
    sandbox.run("run").assert_exit(0);
    sandbox.run("run --target prod_eu").assert_exit(0);
    sandbox.run("run").assert_exit(2);
}

#[test]
fn a_copy_of_prods_file_is_devs_own_and_an_attachment_is_not() {
    let profiles = |dev: &str, prod: &str| {
        format!("shop:\n  target: dev\n  outputs:\n    dev: {{type: duckdb, {dev}}}\n{prod}")
    };
    let prod = "    prod: {type: duckdb, path: prod.duckdb}\n";
    let sandbox = project(&[
        ("profiles.yml", &profiles("path: dev.duckdb", prod)),
        ("models/a.sql", "select 1 as n"),
    ]);
    sandbox.run("run --target prod").assert_exit(0);
    sandbox.shell("mkdir copy; cp prod.duckdb copy").assert_exit(0);
    // With prod in the profile, and without.
    for prod in [prod, ""] {
        sandbox.write("profiles.yml", profiles("path: copy/prod.duckdb", prod));
        sandbox.run("run").assert_exit(0);
        sandbox.write(
            "profiles.yml",
            profiles("database: theirs, attach: [{path: prod.duckdb, alias: theirs}]", prod),
        );
        sandbox.run("run").assert_exit(2).assert_says("belongs to the target `prod`");
    }
}

#[test]
fn a_protected_target_that_is_only_read_writes_no_file() {
    let sandbox =
        project(&[("pintail.yml", "protected: [dev]"), ("models/a.sql", "select 1 as n")]);
    sandbox.run("run --yes").assert_exit(0);
    let writes = [
        "run_query('select 1').to_csv('out')",
        "run_query('select 1').to_json('out')",
        "run_query('copy a to \\'out\\'')",
        "run_query('export database \\'out\\'')",
    ];
    for write in writes {
        sandbox.write(
            "models/a.sql",
            format!("{{% if execute %}}{{% do {write} %}}{{% endif %}} select 1 as n"),
        );
        for command in ["compile", "show --select a", "docs generate"] {
            sandbox.run(command).assert_one_error("protected");
            assert!(!sandbox.path("out").exists(), "{command}: {write}");
        }
    }
    sandbox.run("show --inline 'pivot (select 1 as n) on n using count(*)'").assert_exit(0);
}

#[test]
fn an_export_may_be_read_back_by_a_source() {
    let sandbox = project(&[
        (
            "models/sources.yml",
            "sources: [{name: raw, meta: {external_location: 'data/*.csv'}, tables: [{name: all}]}]",
        ),
        (
            "models/a.sql",
            "{{ config(materialized='external', location='data/a.csv') }} select 1 as n",
        ),
        (
            "models/b.sql",
            "{{ config(materialized='external', location='./data/../data/b.csv') }} select 1 as n",
        ),
        ("data/b.csv", "n\n7\n"),
    ]);
    for _ in 0..2 {
        sandbox.run("run").assert_one_error("the source `raw.all` reads");
        assert_eq!(sandbox.statuses(), ["a success", "b error"]);
    }
    assert_eq!(sandbox.read("data/b.csv"), "n\n7\n");
}

#[test]
fn older_than_clears_only_what_is_known_to_be_dev_or_ci() {
    let sandbox = project(&[("profiles.yml", SHARED), ("models/a.sql", "select 1 as n")]);
    let schemas = "select schema_name from duckdb_tables() where table_name = 'a'";
    for target in ["dev", "live", "prod_eu"] {
        sandbox.run(&format!("run --target {target}")).assert_exit(0);
    }
    sandbox.run("prune --target prod_eu --older-than 0s --yes").assert_exit(0);
    assert_eq!(sandbox.rows(schemas), ["eu", "live"]);
    sandbox.write("pintail.yaml", "roles: {live: dev}");
    sandbox.run("prune --older-than 0s --yes").assert_exit(0);
    assert_eq!(sandbox.rows(schemas), ["eu"]);
}

#[test]
fn prune_keeps_all_that_a_remaining_view_reads() {
    let sandbox = project(&[
        ("models/base.sql", "select 1 as n"),
        ("models/middle.sql", "{{ config(materialized='view') }} from {{ ref('base') }}"),
        ("models/unread.sql", "select 1 as n"),
    ]);
    sandbox.run("run").assert_exit(0);
    sandbox.execute("create view by_hand as from middle");
    sandbox.shell("rm models/*").assert_exit(0);
    sandbox.run("prune --yes").assert_exit(0).assert_says("Dropped 1 relation");
    assert_eq!(sandbox.rows("from by_hand"), ["1"]);
}

#[test]
fn records_of_the_first_format_move_whole_to_the_current_one() {
    let sandbox = project(&[("models/a.sql", "select 1 as n")]);
    sandbox.execute(
        "create table old as select 1 as n; create schema _pintail;
         create table _pintail.built_v1 as select 'shop' as project, 'dev' as target, 'dev' as target_database,
           'main' as target_schema, 'dev' as role, 'dev' as database, 'main' as schema, name, 'model.shop.' || name as unique_id,
           'table (n INTEGER)' as shape, 1700000000000000 as built_at_us from unnest(['old', 'a']) as t(name)",
    );
    sandbox.run("run").assert_exit(0);
    assert_eq!(
        sandbox.rows("select table_name from duckdb_tables() where schema_name = '_pintail'"),
        ["built_v2"]
    );
    let records =
        sandbox.rows("select name, built_at_us = 1700000000000000 from _pintail.built_v2");
    assert_eq!(records, ["a | false", "old | true"]);
    sandbox.run("prune --yes").assert_exit(0).assert_says("Dropped 1 relation");
    assert_eq!(sandbox.rows("select name from _pintail.built_v2"), ["a"]);
}

#[test]
fn clean_spares_settings_local_packages_and_the_files_of_sources() {
    let kept = ["vendor/mine/dbt_project.yml", "vendor/mine/macros/m.sql", "data/raw/orders.csv"];
    let sandbox = project(&[
        ("dbt_project.yml", &format!("{PROJECT}clean-targets: [dbt_packages, vendor, data]")),
        ("packages.yml", "packages: [{local: vendor/mine}]"),
        (kept[0], "name: mine"),
        (kept[1], ""),
        (kept[2], "id\n1\n"),
        ("data/export.csv", "id\n1\n"),
        (
            "models/sources.yml",
            "sources: [{name: raw, meta: {external_location: \"read_csv('data/raw/*.csv')\"}, tables: [{name: orders}]}]",
        ),
    ]);
    sandbox.run("deps").assert_exit(0);
    // The second time, the project lacks its package and cannot be parsed.
    for _ in 0..2 {
        sandbox.run("clean").assert_exit(0);
        assert!(kept.iter().all(|path| sandbox.path(path).exists()));
        assert!(
            !sandbox.path("data/export.csv").exists() && !sandbox.path("dbt_packages").exists()
        );
    }
    sandbox.write("pintail.yml", "protected: []");
    sandbox.edit("dbt_project.yml", "vendor", "pintail.yml");
    sandbox.run("clean").assert_one_error("the project's own files");
}

#[test]
fn compiling_for_dev_writes_no_table_of_prods() {
    let sandbox = colliding();
    sandbox.run("run --target prod_eu").assert_exit(0);
    sandbox.write(
        "models/first.sql",
        "{% do run_query('delete from eu.first') if execute %} select 1 as n",
    );
    for command in ["compile", "docs generate"] {
        sandbox.run(command).assert_one_error("belongs to the target `prod_eu`");
    }
    assert_eq!(sandbox.rows("from eu.first"), ["1"]);
}

#[test]
fn an_export_is_devs_own_until_prod_writes_it_even_if_prod_does_not_resolve_here() {
    let profiles = "shop: {target: dev, outputs: {dev: {type: duckdb, path: dev.duckdb},
        prod: {type: duckdb, path: \"{{ env_var('PROD_PATH') }}\"}}}";
    let model = "{{ config(materialized='external', format='csv') }} select '{{ target.name }}' as built_by";
    let sandbox = project(&[("profiles.yml", profiles), ("models/a.sql", model)]);
    sandbox.run("run").assert_exit(0);
    sandbox.run("run").assert_exit(0);
    sandbox.shell("PROD_PATH=prod.duckdb \"$0\" run --target prod").assert_exit(0);
    sandbox.run("run").assert_exit(2);
    assert_eq!(sandbox.read("a.csv"), "built_by\nprod\n");
}

#[test]
fn the_project_is_parsed_for_prod_only_when_a_write_may_concern_it() {
    let model = "{% do log('parsed for ' ~ target.name, true) if not execute %}select 1 as n";
    let sandbox = project(&[("profiles.yml", SHARED), ("models/a.sql", model)]);
    for command in ["run", "run", "compile"] {
        let outcome = sandbox.run(command);
        outcome.assert_exit(0).assert_says("parsed for dev");
        assert!(!format!("{}{}", outcome.stdout, outcome.stderr).contains("parsed for prod"));
    }

    sandbox.execute("create schema eu; create table eu.a as select 2 as n");
    sandbox.write(
        "macros/m.sql",
        "{% macro m() %}{% do run_query('drop table eu.a') %}{% endmacro %}",
    );
    sandbox.run("run-operation m").assert_exit(1).assert_says("belongs to the target `prod_eu`");
    assert_eq!(sandbox.rows("from eu.a"), ["2"]);
}
