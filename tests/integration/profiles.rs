//! A target's keys, as far as they need no extension. `tests/lakes/` has the rest.

use crate::fixture::{profile, project};
use crate::sandbox::Sandbox;

/// DuckDB then looks for an extension in the sandbox alone.
const OFFLINE: &str =
    "config_options: {autoinstall_known_extensions: false, custom_extension_repository: ./none}";
const MODEL: (&str, &str) = ("models/m.sql", "select 1 as id");

fn with_target(fields: &str, files: &[(&str, &str)]) -> Sandbox {
    let profile = profile(&format!("path: dev.duckdb\n{OFFLINE}\n{fields}"));
    project(&[&[("profiles.yml", profile.as_str())], files].concat())
}

#[test]
fn a_key_without_effect_is_named_at_any_depth() {
    let fields = "retries: {query_attempts: 3}\nmotherduck_token: hunter2\n\
        attach: [{path: a.duckdb, type: '', aliass: b, capabilities: {supports_renames: false}}]";
    let outcome = with_target(fields, &[MODEL]).run("run");
    outcome.assert_exit(0).assert_says("MotherDuck's settings have no effect");
    for key in ["retries", "aliass", "supports_renames"] {
        outcome.assert_says(&format!("`{key}` in the profile has no effect"));
    }
    assert!(!outcome.output().contains("hunter2"), "{}", outcome.output());
}

#[test]
fn a_key_with_a_wrong_value_is_refused() {
    for (fields, words) in [
        ("disable_transactions: 'yes'", "must be true or false"),
        ("module_paths: lib", "must be a list"),
        ("capabilities: {supports_rename: 1}", "must be true or false"),
        ("use_credential_provider: gcp", "can only be `aws`"),
        ("secrets: [{name: s}]", "with a `type`"),
        ("motherduck_token: one-token\nsettings: {motherduck_token: another}", "the two differ"),
    ] {
        with_target(fields, &[MODEL]).run("run").assert_one_error(words);
    }
}

#[test]
fn motherduck_is_loaded_before_its_token_is_set() {
    for fields in [
        "motherduck_token: hunter2\nattach: [{path: 'md:pond'}]",
        "attach: [{path: 'motherduck:pond?token=hunter2'}]",
    ] {
        let outcome = with_target(fields, &[MODEL, (".home/.keep", "")]).run("run");
        outcome.assert_one_error("none/").assert_says("motherduck.duckdb_extension");
        assert!(!outcome.output().contains("hunter2"), "{}", outcome.output());
    }
}

#[test]
fn settings_reach_sql_and_python() {
    let python =
        "def model(dbt, session):\n    return session.sql(\"select getvariable('pond') as v\")";
    let sandbox = with_target(
        "settings: {variable pond: mill, search_path: other}\nattach: [{path: other.duckdb}]",
        &[
            ("models/in_sql.sql", "select getvariable('pond') as v"),
            ("models/in_python.py", python),
        ],
    );
    sandbox.run("run").assert_exit(0);
    assert_eq!(sandbox.rows("from in_sql union all from in_python"), ["mill", "mill"]);
}

#[test]
fn without_transactions_hooks_stand_alone_and_a_table_still_changes_at_once() {
    let model = "{{ config(materialized='incremental', unique_key='id', \
        pre_hook='create or replace table other.main.seen as select {{ var(\"n\") }} as n') }} \
        select 1 as id, {{ var('n') }} as n";
    let fields = "disable_transactions: true\nattach: [{path: other.duckdb}]";
    let sandbox = with_target(fields, &[("models/m.sql", model)]);
    sandbox.run("run --vars 'n: 1'").assert_exit(0);
    sandbox.execute("alter table m alter n set not null");
    sandbox.run("run --vars 'n: \"null::int\"'").assert_one_error("NOT NULL");
    assert_eq!(sandbox.rows("from m"), ["1 | 1"]);
    assert_eq!(sandbox.query("other.duckdb", "select n is null from seen"), ["true"]);
}

#[test]
fn new_rows_can_be_staged_in_the_catalog() {
    let model = "{{ config(materialized='incremental', unique_key='id', meta={'temp_schema_name': 'waiting'}) }} \
        select 1 as id union all select null";
    let snapshot = "{% snapshot s %}{{ config(unique_key='id', strategy='check', check_cols='all') }} \
        select 1 as id, {{ var('n', 1) }} as n {% endsnapshot %}";
    let sandbox = with_target(
        "capabilities: {uses_remote_temp_schema: true}",
        &[("models/m.sql", model), ("snapshots/s.sql", snapshot)],
    );
    sandbox.run("build").assert_exit(0);
    let second = sandbox.run("build --debug --vars 'n: 2'");
    second.assert_exit(0).assert_says(r#"create table "dev"."waiting"."m__"#);
    second.assert_says(r#"create table "dev"."dbt_temp"."s__"#);
    assert!(!second.output().contains("temporary table"), "{}", second.output());
    assert_eq!(sandbox.rows("select count(*) from m union all select count(*) from s"), ["2", "2"]);
    let left = "from duckdb_tables() where schema_name in ('waiting', 'dbt_temp')";
    assert!(sandbox.rows(left).is_empty());
}

#[test]
fn a_lakes_configs_are_named_where_they_have_no_effect() {
    let model = "{{ config(partition_by={'field': 'id'}, sorted_by='id') }} select 1 as id";
    let outcome = project(&[("models/m.sql", model)]).run("run");
    outcome.assert_exit(0).assert_says("`partition_by` is for a table in a lake");
    outcome.assert_says("`sorted_by` is for a table in a lake");
}
