//! That the environment commands neither miss a difference between targets nor write to the wrong one.

use crate::fixture::{PROJECT, project};
use crate::sandbox::Sandbox;

const PROFILES: &str = "
shop:
  target: \"{{ env_var('WHERE', 'dev') }}\"
  outputs:
    dev: {type: duckdb, path: dev.duckdb}
    live: {type: duckdb, path: live.duckdb}
";

/// A project whose prod target is named `live`.
fn two_targets(files: &[(&str, &str)]) -> Sandbox {
    let own = [("profiles.yml", PROFILES), ("pintail.yml", "roles: {live: prod}")];
    project(&[&own, files].concat())
}

#[test]
fn a_retry_stays_on_the_target_that_failed() {
    let model = "{{ config(materialized='incremental') }} select {{ env_var('CELL', '1') }} as n";
    let mut sandbox = two_targets(&[("models/a.sql", model)]);
    sandbox.run("run --target live").assert_exit(0);
    sandbox.set_env("CELL", "mistyped");
    sandbox.run("run --full-refresh").assert_exit(1);
    sandbox.set_env("CELL", "2");
    sandbox.set_env("WHERE", "live");
    sandbox.set_env("DBT_TARGET", "live");
    sandbox.run("retry").assert_exit(0);
    assert_eq!(sandbox.rows("from a"), ["2"]);
    assert_eq!(sandbox.query("live.duckdb", "from a"), ["1"]);
}

#[test]
fn a_role_can_be_protected() {
    let sandbox = two_targets(&[
        ("pintail.yml", "roles: {live: prod}\nprotected: [prod]"),
        ("models/a.sql", "select 1 as n"),
        ("tests/kept.sql", "{{ config(store_failures=true) }} from {{ ref('a') }} where n > 1"),
    ]);
    sandbox.run("run").assert_exit(0);
    sandbox.run("run --target live").assert_one_error("is protected");
    sandbox.run("run --target live --yes").assert_exit(0);
    sandbox.run("test --target live").assert_one_error("--yes");
}

#[test]
fn a_pivot_is_rehearsed() {
    let pivot =
        |summed| format!("pivot (select 1 as id, 'x' as k, 2 as v) on k using sum({summed})");
    let sandbox = two_targets(&[
        ("models/wide.sql", &pivot("v")),
        ("models/below.sql", "select x from {{ ref('wide') }}"),
    ]);
    sandbox.run("rehearse").assert_exit(0);
    sandbox.write("models/wide.sql", pivot("missing"));
    sandbox.run("rehearse --select wide").assert_exit(1).assert_says("\"missing\" not found");

    let export =
        format!("{{{{ config(post_hook=\"copy ({}) to 'out.csv'\") }}}} select 1", pivot("v"));
    sandbox.write("models/wide.sql", export);
    sandbox.run("rehearse --select wide").assert_exit(0);
    assert!(!sandbox.path("out.csv").exists());
}

#[test]
fn a_rehearsal_runs_hooks_that_make_macros_in_a_schema_that_dev_has() {
    let hooks = |number: u8| {
        format!(
            "{PROJECT}on-run-start: [create schema if not exists util, 'create or replace macro util.f{number}() as 1']"
        )
    };
    let sandbox =
        two_targets(&[("dbt_project.yml", &hooks(1)), ("models/a.sql", "select util.f1()")]);
    sandbox.run("run").assert_exit(0);
    sandbox.write("dbt_project.yml", hooks(2));
    sandbox.write("models/a.sql", "select util.f2()");
    sandbox.run("rehearse").assert_exit(0);
    assert_eq!(
        sandbox.rows("select function_name from duckdb_functions() where schema_name = 'util'"),
        ["f1"]
    );
}

#[test]
fn check_finds_two_targets_that_export_to_one_file() {
    let sandbox =
        two_targets(&[("models/a.sql", "{{ config(materialized='external') }} select 1")]);
    sandbox.run("check --rule target-collision").assert_exit(1).assert_says("both export to a");
    sandbox
        .write("profiles.yml", PROFILES.replace("live.duckdb", "live.duckdb, external_root: live"));
    sandbox.run("check --rule target-collision").assert_exit(0);
}

#[test]
fn check_of_a_selection_fails_if_a_target_cannot_be_parsed() {
    let model = "select 1 {% if target.name == 'live' %} from {{ ref('missing') }} {% endif %}";
    two_targets(&[("models/a.sql", model)]).run("check --select a").assert_exit(1);
}

#[test]
fn each_target_is_parsed_from_its_own_folders() {
    let sandbox = two_targets(&[
        ("dbt_project.yml", &format!("{PROJECT}model-paths: ['models/{{{{ target.name }}}}']")),
        ("models/dev/sample.sql", "select 1"),
        ("models/live/whole.sql", "select 1"),
    ]);
    let listed = sandbox.run("envs --output json");
    let rows = listed.assert_exit(0).stdout.lines().map(|line| serde_json::from_str(line).unwrap());
    let enabled = rows.filter(|row: &serde_json::Value| row["enabled"] == true);
    let enabled: Vec<_> = enabled.map(|row| format!("{} {}", row["name"], row["target"])).collect();
    assert_eq!(enabled, [r#""sample" "dev""#, r#""whole" "live""#]);
    sandbox.run("clean").assert_exit(0);
    sandbox.write(
        "dbt_project.yml",
        sandbox.read("dbt_project.yml") + "\nclean-targets: [models/live]",
    );
    sandbox.run("clean").assert_one_error("holds the project's own files");
}

#[test]
fn diff_sees_what_a_floating_type_loses_and_only_that() {
    let model =
        "select id, price::{{ 'decimal(12,2)' if target.name == 'live' else 'float' }} as price,
        -count::{{ 'bigint' if target.name == 'live' else 'double' }} as count
        from (values (1, 0.1, 7), (2, 1234567.89, 7), (3, 0.1, 9007199254740993), (4, null, null),
        (5, 0, 0)) t(id, price, count)";
    let sandbox = two_targets(&[("models/a.sql", model)]);
    sandbox.run("run").assert_exit(0);
    sandbox.run("run --target live").assert_exit(0);
    sandbox.run("diff a --against live --key id").assert_says("0 added, 0 removed, 2 changed");
}

#[test]
fn prune_keeps_what_another_value_of_a_variable_built() {
    let naming =
        "{% macro generate_schema_name(custom, node) %}of_{{ env_var('USER') }}{% endmacro %}";
    let mut sandbox = project(&[
        ("macros/naming.sql", naming),
        ("models/kept.sql", "select 1"),
        ("models/removed.sql", "select 2"),
    ]);
    for user in ["first", "second"] {
        sandbox.set_env("USER", user);
        sandbox.run("run").assert_exit(0);
    }
    std::fs::remove_file(sandbox.path("models/removed.sql")).unwrap();
    sandbox.run("prune --yes").assert_exit(0);
    assert_eq!(tables(&sandbox), ["of_first | kept", "of_first | removed", "of_second | kept"]);
}

fn tables(sandbox: &Sandbox) -> Vec<String> {
    sandbox
        .rows("select schema_name, table_name from duckdb_tables() where schema_name != '_pintail'")
}

#[test]
fn prune_keeps_a_disabled_table_whose_name_has_changed_its_case() {
    let sandbox = project(&[("models/Orders.sql", "select 1")]);
    sandbox.run("run").assert_exit(0);
    std::fs::rename(sandbox.path("models/Orders.sql"), sandbox.path("models/orders.sql")).unwrap();
    sandbox.run("run").assert_exit(0);
    sandbox.write("models/orders.sql", "{{ config(enabled=false) }} select 1");
    sandbox.run("prune --yes").assert_exit(0);
    assert_eq!(sandbox.rows("from orders"), ["1"]);
}

#[test]
fn prune_keeps_an_old_branchs_table_that_a_deferred_view_reads() {
    let per_branch =
        crate::fixture::profile("path: dev.duckdb\nschema: \"{{ env_var('BRANCH') }}\"");
    let mut sandbox = project(&[
        ("profiles.yml", &per_branch),
        ("models/read.sql", "select 1"),
        ("models/unread.sql", "select 2"),
        ("models/reader.sql", "{{ config(materialized='view') }} from {{ ref('read') }}"),
    ]);
    sandbox.set_env("BRANCH", "old");
    sandbox.run("run --target-path saved").assert_exit(0);
    sandbox.set_env("BRANCH", "new");
    sandbox.run("run --select reader --defer --state saved").assert_exit(0);
    sandbox.run("prune --older-than 1ms --yes").assert_exit(0);
    assert_eq!(tables(&sandbox), ["old | read"]);
}
