//! What `rehearse` must see before it says that prod will work.

use crate::fixture::project;
use crate::sandbox::Sandbox;

fn with_prod(prod: &str, files: &[(&str, &str)]) -> Sandbox {
    let sandbox = project(files);
    sandbox.write("profiles.yml", format!("shop: {{target: dev, outputs: {{dev: {{type: duckdb, path: dev.duckdb}}, prod: {prod}}}}}"));
    sandbox
}

const FILE: &str = "{type: duckdb, path: prod.duckdb}";
const KEYED: &str = "{{ config(materialized='incremental', unique_key='id') }} select 1 as id";

#[test]
fn the_time_of_the_run_may_differ_in_any_spelling_and_no_other_time_may() {
    let times = "now() as a, now()::varchar as b, epoch_ms(now()) as c, now() at time zone 'Asia/Kathmandu' as d, localtime as e";
    let sandbox = with_prod(FILE, &[("models/a.sql", &format!("{KEYED}, {times}"))]);
    sandbox.run("rehearse").assert_exit(0);
    sandbox.write(
        "models/a.sql",
        format!("{KEYED}, {times}, timestamp '2024-01-0{{{{ 1 + is_incremental() }}}}' as seen_at"),
    );
    sandbox.run("rehearse").assert_one_error("changed `seen_at` in 1 row");
}

#[test]
fn a_column_that_prods_table_would_silently_lack_is_found() {
    let sandbox = with_prod(FILE, &[("models/a.sql", KEYED)]);
    sandbox.run("run --target prod").assert_exit(0);
    sandbox.run("rehearse").assert_exit(0).assert_says("on copies of the tables");
    sandbox.edit("models/a.sql", "as id", "as id, 5 as tax");
    for data in ["dev", "prod"] {
        sandbox
            .run(&format!("rehearse --data {data}"))
            .assert_one_error("lack the column `tax`")
            .assert_says("--full-refresh");
    }
    sandbox.edit("models/a.sql", "unique_key", "on_schema_change='append_new_columns', unique_key");
    sandbox.run("rehearse").assert_exit(0);
    assert_eq!(sandbox.query("prod.duckdb", "from a"), ["1"]);
}

#[test]
fn a_rehearsal_that_ran_nothing_does_not_pass() {
    let python = "def model(dbt, session):\n    return session.sql('select 1 as id')\n";
    let sandbox =
        with_prod(FILE, &[("models/a.py", python), ("models/b.sql", "from {{ ref('a') }}")]);
    assert!(!sandbox.run("rehearse").assert_exit(1).output().contains("passed"));
}

#[test]
fn a_rehearsal_of_a_warehouse_says_where_it_ran() {
    let sandbox =
        with_prod("{type: snowflake, database: d, schema: s}", &[("models/a.sql", KEYED)]);
    sandbox.run("rehearse").assert_exit(0).assert_says("It ran on DuckDB, and not on snowflake");
}

#[test]
fn prods_own_rows_and_types_meet_the_tests_and_the_children() {
    let appended = "{{ config(materialized='incremental') }} select '5' as amount, null::int as n";
    let sandbox = with_prod(FILE, &[("models/a.sql", appended)]);
    sandbox.run("run --target prod").assert_exit(0);
    let mended = "{{ config(materialized='incremental') }} select 5 as amount, 1 as n where not {{ is_incremental() }}";
    sandbox.write("models/a.sql", mended);
    sandbox.write("models/b.sql", "select sum(amount) as total from {{ ref('a') }}");
    sandbox.run("rehearse").assert_one_error("sum(VARCHAR)");
    sandbox
        .write("models/a.yml", "models: [{name: a, columns: [{name: n, data_tests: [not_null]}]}]");
    sandbox.run("rehearse").assert_one_error("not_null_a_n");
}
