//! `state:modified` misses no edit, and takes no difference between targets for one.

use crate::fixture::project;
use crate::sandbox::Sandbox;

const PROJECT: &str = "
name: shop
profile: shop
vars: {direct: 1, in_macro: 1, in_hook: 1, in_test: 1, in_source: raw, nested: \"{{ var('inner') }}\", inner: 1, unused: 1}
models:
  shop:
    hooked: {+post-hook: 'select 1', +meta: {owner: \"{{ target.name }}\"}}
";
const PROFILES: &str = "shop: {target: dev, outputs: {dev: {type: duckdb, path: dev.duckdb}, prod: {type: duckdb, path: prod.duckdb}}}";
const MACROS: &str = "
{% macro late() %}'late'{% endmacro %}
{% macro by_name() %}'by_name'{% endmacro %}
{% macro reads_a_var() %}{{ var('in_macro') }}{% endmacro %}
{% macro in_hook() %}select {{ var('in_hook') }}, 'in_hook'{% endmacro %}
{% macro dispatched() %}{{ adapter.dispatch('dispatched')() }}{% endmacro %}
{% macro default__dispatched() %}'default'{% endmacro %}
{% macro duckdb__dispatched() %}'duckdb'{% endmacro %}
{% macro get_incremental_own_sql(args) %}select 'own'{% endmacro %}
{% macro generate_alias_name(custom, node) %}{{ node.name }}{% endmacro %}
";
const PROPERTIES: &str = "
sources:
  - {name: raw, schema: \"{{ var('in_source') }}\", tables: [{name: feed}]}
models:
  - name: plain
    columns: [{name: late, data_tests: [{accepted_values: {name: values, arguments: {values: [\"{{ var('in_test') }}\"]}}}]}]
";

fn shop() -> Sandbox {
    project(&[
        ("dbt_project.yml", PROJECT),
        ("profiles.yml", PROFILES),
        ("macros/all.sql", MACROS),
        ("models/properties.yml", PROPERTIES),
        ("models/plain.sql", "select 1 as late"),
        ("models/direct.sql", "select {{ var('direct') }}, {{ var('nested') }}"),
        (
            "models/at_run_time.sql",
            "select {% if execute %}{{ late() }}, {{ reads_a_var() }}, {{ context['by_name']() }}{% endif %}",
        ),
        ("models/hooked.sql", "{{ config(post_hook='{{ in_hook() if execute }}') }} select 1"),
        ("models/dispatching.sql", "select {{ dispatched() }}"),
        (
            "models/own.sql",
            "{{ config(materialized='incremental', incremental_strategy='own') }} select 1",
        ),
        ("seeds/large.csv", &format!("n\n{}", "1000000\n".repeat(140_000))),
    ])
}

fn modified(sandbox: &Sandbox) -> String {
    let listed = sandbox.run(
        "ls --quiet --output name --indirect-selection empty --select state:modified --state saved",
    );
    let mut names: Vec<&str> = listed.assert_exit(0).stdout.lines().collect();
    names.sort_unstable();
    names.join(" ")
}

#[test]
fn each_edit_selects_the_nodes_that_it_reaches() {
    let (project, macros) = ("dbt_project.yml", "macros/all.sql");
    let edits = [
        (project, "unused: 1", "unused: 2", ""),
        (project, "direct: 1", "direct: 2", "direct"),
        (project, "inner: 1", "inner: 2", "direct"),
        (project, "in_macro: 1", "in_macro: 2", "at_run_time"),
        (project, "in_hook: 1", "in_hook: 2", "hooked"),
        (project, "in_test: 1", "in_test: 2", "values"),
        (project, "in_source: raw", "in_source: new", "raw.feed"),
        (project, "select 1", "select 2", "hooked"),
        (macros, "'late'", "'later'", "at_run_time"),
        (macros, "'by_name'", "'other'", "at_run_time"),
        (macros, ", 'in_hook'", ", 'other'", "hooked"),
        (macros, "'default'", "'other'", ""),
        (macros, "macro duckdb__dispatched", "macro postgres__dispatched", "dispatching"),
        (macros, "'own'", "'other'", "own"),
        (
            macros,
            "node.name",
            "node.name | lower",
            "at_run_time direct dispatching hooked large own plain",
        ),
        ("seeds/large.csv", "n\n1", "n\n2", "large"),
    ];
    let sandbox = shop();
    sandbox.run("parse --target prod --target-path saved").assert_exit(0);
    assert_eq!(modified(&sandbox), "");
    for (path, old, new, selected) in edits {
        let original = sandbox.read(path);
        sandbox.edit(path, old, new);
        assert_eq!(modified(&sandbox), selected, "{new}");
        sandbox.write(path, original);
    }
}

#[test]
fn a_secret_that_was_masked_in_the_manifest_is_no_edit() {
    let mut sandbox = project(&[(
        "models/a.sql",
        "{{ config(meta={'region': 'eu-west'}) }} select 'eu-west' as region",
    )]);
    sandbox.set_env("DBT_ENV_SECRET_REGION", "eu-west");
    sandbox.run("parse --target-path saved").assert_exit(0);
    assert_eq!(modified(&sandbox), "");
    sandbox.edit("models/a.sql", "as region", "as place");
    assert_eq!(modified(&sandbox), "a");
}
