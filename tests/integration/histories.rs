//! Incremental models and snapshots keep their rows and values, or fail and change nothing.

use crate::fixture::{FEED, project};
use crate::sandbox::Sandbox;

fn incremental(config: &str) -> Sandbox {
    let model = format!(
        "{{{{ config(materialized='incremental', {config}) }}}} from {{{{ source('raw', 'feed') }}}}"
    );
    project(&[("models/kept.sql", &model), FEED])
}

fn snapshot(config: &str) -> Sandbox {
    let snapshot = format!(
        "snapshots: [{{name: kept, relation: \"source('raw', 'feed')\", config: {{{config}}}}}]"
    );
    project(&[("snapshots/kept.yml", &snapshot), FEED])
}

const CHECKING: &str = "strategy: check, check_cols: all, unique_key: id";

/// Builds once the source holds just the rows of `query`, and gives the exit code.
fn feed(sandbox: &Sandbox, query: &str) -> i32 {
    sandbox.execute(&format!("create or replace table feed as {query}"));
    let outcome = sandbox.run("build");
    println!("{}", outcome.output());
    outcome.code
}

#[test]
fn a_value_that_the_column_cannot_hold_widens_it() {
    let pairs = [
        ("1", "2.25"),
        ("1.5::decimal(4, 1)", "2.125::double"),
        ("1", "3000000000"),
        ("0.5::float", "0.123456789012::double"),
        ("date '2024-01-01'", "timestamp '2024-01-02 03:04:05'"),
        ("[1]", "[2.5]"),
        ("0.125::decimal(4, 3)", "7"),
    ];
    let modes = ["ignore", "append_new_columns", "sync_all_columns"];
    for (at, (old, new)) in pairs.into_iter().enumerate() {
        let model = incremental(&format!(
            "unique_key='id', on_schema_change='{}'",
            modes[at % modes.len()]
        ));
        for sandbox in [model, snapshot(CHECKING)] {
            assert_eq!(feed(&sandbox, &format!("select 1 as id, {old} as v")), 0);
            assert_eq!(feed(&sandbox, &format!("select 2 as id, {new} as v")), 0);
            let found = sandbox.rows(&format!(
                "select id from kept where (id = 1 and v = {old}) or (id = 2 and v = {new})"
            ));
            assert_eq!(found, ["1", "2"], "{old}, then {new}");
        }
    }
}

#[test]
fn text_that_the_column_would_change_is_refused() {
    let sandbox = incremental("");
    assert_eq!(feed(&sandbox, "select 1 as v"), 0);
    for text in ["1.5", "007", "x"] {
        assert_eq!(feed(&sandbox, &format!("select '{text}' as v")), 1, "{text}");
    }
    assert_eq!(feed(&sandbox, "select '2' as v"), 0);
    assert_eq!(sandbox.rows("from kept"), ["1", "2"]);
}

#[test]
fn a_key_that_the_query_lacks_is_refused_under_every_strategy() {
    for config in [
        "unique_key='id'",
        "unique_key='id, v'",
        "unique_key=['id', 'v']",
        "unique_key='id', incremental_strategy='merge'",
    ] {
        let sandbox = incremental(&format!("{config}, on_schema_change='sync_all_columns'"));
        assert_eq!(feed(&sandbox, "select 1 as id, 1 as v"), 0);
        assert_eq!(feed(&sandbox, "select 1 as v"), 1, "{config}");
        assert_eq!(sandbox.rows("from kept"), ["1 | 1"]);
    }
}

#[test]
fn a_row_without_a_key_deletes_nothing_and_is_not_added_again() {
    let sandboxes = [
        incremental("unique_key='id'"),
        incremental("unique_key='id, other'"),
        incremental("unique_key=['id', 'other'], incremental_strategy='merge'"),
        snapshot(CHECKING),
        snapshot(&format!("{CHECKING}, hard_deletes: invalidate")),
    ];
    let rows = |values: &str| {
        format!("select null::int as id, null::int as other, unnest([{values}]) as v")
    };
    for sandbox in sandboxes {
        for values in ["1, 1, 2", "1, 1, 2", "1, 3"] {
            assert_eq!(feed(&sandbox, &rows(values)), 0);
        }
        assert_eq!(sandbox.rows("select v from kept"), ["1", "1", "2", "3"]);
    }
}

#[test]
fn a_merge_refuses_to_choose_between_two_rows_for_one_key() {
    let sandbox = incremental("unique_key='id', incremental_strategy='merge'");
    assert_eq!(feed(&sandbox, "select 1 as id, 1 as v"), 0);
    sandbox.execute("create or replace table feed as select 1 as id, unnest([2, 3]) as v");
    sandbox.run("run").assert_one_error("several rows for the key id = 1");
    assert_eq!(sandbox.rows("from kept"), ["1 | 1"]);
}

#[test]
fn a_snapshot_refuses_a_repeated_key_even_if_one_row_is_unchanged() {
    let sandbox = snapshot(CHECKING);
    assert_eq!(feed(&sandbox, "select 1 as id, unnest([1, 2]) as v"), 1);
    assert_eq!(feed(&sandbox, "select 1 as id, 1 as v"), 0);
    assert_eq!(feed(&sandbox, "select 1 as id, unnest([1, 2]) as v"), 1);
    assert_eq!(sandbox.rows("select v, dbt_valid_to is null from kept"), ["1 | true"]);
}

#[test]
fn a_row_that_returns_overlaps_no_earlier_version_and_still_takes_updates() {
    for (mode, versions) in [("invalidate", "3 | 3"), ("new_record", "4 | 4")] {
        let sandbox = snapshot(&format!(
            "strategy: timestamp, updated_at: day, unique_key: id, hard_deletes: {mode}"
        ));
        let row = |day: &str, rest: &str| {
            format!("select 1 as id, timestamp '2021-01-{day}' as day {rest}")
        };
        for query in [
            row("01", ""),
            row("01", "limit 0"),
            row("01", ""),
            row("01", ""),
            row("02", ""),
            row("02", ""),
        ] {
            assert_eq!(feed(&sandbox, &query), 0);
        }
        assert_eq!(
            sandbox.rows("select count(*), count(distinct dbt_scd_id) from kept"),
            [versions]
        );
        let overlaps = "select count(*) from (select *, lead(dbt_valid_from) over (order by dbt_valid_from) as next from kept)
            where dbt_valid_to < dbt_valid_from or dbt_valid_to > next or (dbt_valid_to is null and next is not null)";
        assert_eq!(sandbox.rows(overlaps), ["0"]);
        assert_eq!(sandbox.rows("select day(day) from kept where dbt_valid_to is null"), ["2"]);
    }
}

#[test]
fn a_sample_deletes_no_batch_and_closes_no_row() {
    let by_source = "merge_clauses={'when_not_matched': [{'action': 'insert'}, {'by': 'source', 'action': 'delete'}]}";
    let sandboxes = [
        incremental(
            "incremental_strategy='microbatch', event_time='day', batch_size='year', begin='2024-01-01'",
        ),
        incremental(&format!("incremental_strategy='merge', unique_key='id', {by_source}")),
        snapshot(&format!("{CHECKING}, hard_deletes: new_record")),
    ];
    for sandbox in sandboxes {
        assert_eq!(
            feed(
                &sandbox,
                "select range as id, date '2024-03-01' + range::int as day from range(3)"
            ),
            0
        );
        let before = sandbox.rows("from kept");
        for flag in ["--sample '{start: 2024-03-02, end: 2024-03-03}'", "--empty"] {
            sandbox.run(&format!("build {flag}")).assert_exit(0);
            assert_eq!(sandbox.rows("from kept"), before, "{flag}");
        }
    }
}

#[test]
fn an_empty_run_replaces_no_row_with_an_aggregate_of_nothing() {
    let sandbox = incremental("unique_key='id'");
    sandbox.edit("models/kept.sql", "from", "select 1 as id, count(*) as n from");
    assert_eq!(feed(&sandbox, "from range(3)"), 0);
    sandbox.run("run --empty").assert_exit(0);
    assert_eq!(sandbox.rows("from kept"), ["1 | 3"]);
}

#[test]
fn a_table_that_a_pre_hook_drops_or_makes_empty_gets_every_row() {
    for hook in
        ["drop table if exists {{ this }}", "create table if not exists {{ this }} (id bigint)"]
    {
        let sandbox = incremental(&format!("pre_hook='{hook}'"));
        let filter =
            "{% if is_incremental() %} where id > (select max(id) from {{ this }}) {% endif %}";
        sandbox.write("models/kept.sql", sandbox.read("models/kept.sql") + filter);
        assert_eq!(feed(&sandbox, "from range(2) as t(id)"), 0);
        assert_eq!(feed(&sandbox, "from range(3) as t(id)"), 0);
        assert_eq!(sandbox.rows("from kept"), ["0", "1", "2"]);
    }
}

#[test]
fn a_child_that_fails_to_be_rebuilt_has_all_its_keys_afterwards() {
    let properties = "models:
  - {name: parent, config: {contract: {enforced: true}}, columns: [{name: id, data_type: int, constraints: [{type: primary_key}]}]}
  - name: child
    config: {contract: {enforced: true}, materialized: incremental, on_schema_change: fail, indexes: [{columns: [parent_id]}]}
    columns:
      - {name: id, data_type: int, constraints: [{type: primary_key}]}
      - {name: parent_id, data_type: int, constraints: [{type: foreign_key, to: \"ref('parent')\", to_columns: [id]}]}";
    let sandbox = project(&[
        ("models/parent.sql", "select {{ var('parent', 1) }} as id"),
        (
            "models/child.sql",
            "select '{{ var('child', 1) }}'::int as id, id as parent_id from {{ ref('parent') }}",
        ),
        ("models/models.yml", properties),
    ]);
    let keys = "select constraint_type from duckdb_constraints() where table_name = 'child' and constraint_type like '%KEY'
        union all select 'index' from duckdb_indexes()";
    sandbox.run("run").assert_exit(0);
    sandbox.run("run --full-refresh --vars '{child: x}'").assert_exit(1);
    assert_eq!(sandbox.rows(keys), ["FOREIGN KEY", "PRIMARY KEY", "index"]);

    // Its row now points at nothing, so it cannot have that key back, or be added to.
    sandbox.run("run --full-refresh --vars '{child: x, parent: 2}'").assert_exit(1);
    assert_eq!(sandbox.rows(keys), ["PRIMARY KEY", "index"]);
    sandbox.run("run --select child --vars '{child: 2}'").assert_one_error("--full-refresh");
    sandbox.execute("insert into parent values (1)");
    sandbox.run("run --select child --vars '{child: 2}'").assert_exit(1);
    sandbox.execute("update child set parent_id = 2; delete from parent where id = 1");
    sandbox.run("run --select child --vars '{child: 2}'").assert_exit(0);
    assert_eq!(sandbox.rows(keys), ["FOREIGN KEY", "PRIMARY KEY", "index"]);
}

#[test]
fn a_partitioned_export_keeps_its_view_through_a_run_with_no_rows() {
    let model = "{{ config(materialized='external', location=var('at'), options={'partition_by': 'day', 'overwrite_or_ignore': 1}) }}
        from {{ source('raw', 'feed') }}";
    let sandbox = project(&[("models/kept.sql", model), FEED]);
    let build = format!("build --vars '{{at: \"file://{}\"}}'", sandbox.path("out").display());
    for rows in [3, 0] {
        sandbox.execute(&format!(
            "create or replace table feed as select range as id, 1 as day from range({rows})"
        ));
        sandbox.run(&build).assert_exit(0);
        assert_eq!(sandbox.rows("select count(*) from kept"), ["3"]);
    }
}

#[test]
fn a_row_without_a_key_takes_no_other_with_it() {
    let by_source = "merge_clauses={'when_not_matched': [{'action': 'insert'}, {'by': 'source', 'action': 'delete'}]}";
    for config in [
        "unique_key='id'".to_owned(),
        format!("unique_key='id', incremental_strategy='merge', {by_source}"),
    ] {
        let sandbox = incremental(&config);
        for v in 1..=2 {
            assert_eq!(
                feed(
                    &sandbox,
                    &format!("from (values (1, {v}, 3), (null, 0, 3)) as t(id, v, rowid)")
                ),
                0
            );
        }
        assert_eq!(sandbox.rows("select v from kept"), ["0", "2"]);
    }
}

#[test]
fn a_dry_run_deletes_nothing_by_a_key_that_stands_for_many_rows_or_by_a_hook() {
    let sandbox = incremental(
        "unique_key='part', pre_hook='{% if is_incremental() %}delete from {{ this }} where id = 0{% endif %}'",
    );
    assert_eq!(
        feed(
            &sandbox,
            "select range as id, 1 as part, date '2024-03-01' + range::int as day from range(3)"
        ),
        0
    );
    for flag in ["--sample '{start: 2024-03-02, end: 2024-03-03}'", "--empty"] {
        sandbox.run(&format!("run {flag}")).assert_exit(0);
        assert_eq!(sandbox.rows("select id from kept"), ["0", "1", "2"], "{flag}");
    }
}

#[test]
fn stored_text_is_not_retyped_to_what_would_change_it() {
    let pairs = [
        ("007", "1.5::double"),
        ("12345678901234567891", "1.5::double"),
        ("2024-01-01 10:00:00+05:00", "now()::timestamp"),
    ];
    for (text, later) in pairs {
        let sandbox = incremental("on_schema_change='sync_all_columns'");
        assert_eq!(feed(&sandbox, &format!("select 1 as id, '{text}' as v")), 0);
        assert_eq!(feed(&sandbox, &format!("select 2 as id, {later} as v")), 0);
        assert_eq!(sandbox.rows("select v from kept where id = 1"), [text]);
    }
}

#[test]
fn a_merge_takes_the_one_row_that_its_condition_leaves() {
    let sandbox = incremental(
        "unique_key='id', incremental_strategy='merge', merge_update_condition='DBT_INTERNAL_SOURCE.v > DBT_INTERNAL_DEST.v'",
    );
    assert_eq!(feed(&sandbox, "select 1 as id, 1 as v"), 0);
    assert_eq!(feed(&sandbox, "select 1 as id, unnest([1, 2]) as v"), 0);
    assert_eq!(sandbox.rows("from kept"), ["1 | 2"]);
}

#[test]
fn a_unit_test_meets_no_value_that_its_column_cannot_hold() {
    let cases = [
        ("[1.23]::decimal(5, 2)[]", "[1.23]", "[1.234]"),
        ("{'x': 1}", "{x: 1}", "{x: 1.4}"),
        ("16777216::float", "16777216", "16777217"),
        (
            "timestamp '2024-01-01 10:00:00'",
            "'2024-01-01T10:00:00Z'",
            "'2024-01-01 10:00:00+05:00'",
        ),
        ("null::int", "null", "abc"),
    ];
    for (actual, right, wrong) in cases {
        let test = |name: &str, value: &str| {
            format!("{{name: {name}, model: a, given: [], expect: {{rows: [{{v: {value}}}]}}}}")
        };
        let tests = format!("unit_tests: [{}, {}]", test("right", right), test("wrong", wrong));
        let sandbox = project(&[
            ("models/a.sql", &format!("select {actual} as v")),
            ("models/tests.yml", &tests),
        ]);
        let output = sandbox.run("test").output();
        assert!(
            output.contains("PASS=1") && output.contains("`wrong` got other rows"),
            "{actual}: {output}"
        );
    }
}

#[test]
fn a_snapshot_whose_query_gains_a_rowid_still_closes_its_versions() {
    let snapshot =
        "{% snapshot past %}{{ config(strategy='check', unique_key='id', check_cols=['v']) }}
        select 1 as id, 'a' as v {% endsnapshot %}";
    let sandbox = project(&[("snapshots/past.sql", snapshot)]);
    sandbox.run("snapshot").assert_exit(0);
    sandbox.edit("snapshots/past.sql", "'a' as v", "'b' as v, 7 as rowid");
    sandbox.run("snapshot").assert_exit(0);
    assert_eq!(sandbox.rows("select v, dbt_valid_to is null from past"), ["a | false", "b | true"]);
}
