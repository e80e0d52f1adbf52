//! Faults that dbt-duckdb's users have reported, and that take more than a transcript to show.

use std::fs;

use crate::fixture::{DATABASE, profile, project};

#[test]
fn incremental_models_on_several_threads_follow_a_full_refresh() {
    let sandbox = project(&[]);
    for number in 0..12 {
        let strategy = ["merge", "delete+insert"][number % 2];
        sandbox.write(
            format!("models/m{number}.sql"),
            format!(
                "{{{{ config(materialized='incremental', unique_key='id', schema='s{}',
                    incremental_strategy='{strategy}') }}}} select range as id from range(100)",
                number % 3
            ),
        );
    }
    for flags in ["", "--full-refresh", ""] {
        sandbox.run(&format!("run --threads 8 {flags}")).assert_exit(0);
    }
    assert_eq!(sandbox.rows("select count(*) from main_s0.m0, main_s2.m11"), ["10000"]);
}

#[test]
fn secrets_and_settings_are_applied_once() {
    // Once the configuration is locked, any setting that is applied again fails.
    let fields = "path: dev.duckdb
secrets: [{type: http, name: web, bearer_token: a-token}]
settings: {default_null_order: nulls_first, lock_configuration: true}";
    let sandbox = project(&[("profiles.yml", &profile(fields))]);
    for number in 0..8 {
        sandbox.write(
            format!("models/m{number}.sql"),
            "select name, current_setting('default_null_order') from duckdb_secrets()",
        );
    }
    sandbox.run("run --threads 8").assert_exit(0);
    assert_eq!(sandbox.rows("from m0 union from m7"), ["web | NULLS_FIRST"]);
}

#[test]
fn models_in_an_attached_database_build_again() {
    let fields = "path: dev.duckdb\nattach: [{path: other.duckdb}]";
    let sandbox = project(&[("profiles.yml", &profile(fields))]);
    for kind in ["table", "view", "incremental"] {
        sandbox.write(
            format!("models/a_{kind}.sql"),
            format!("{{{{ config(materialized='{kind}', database='other') }}}} select 1 as n"),
        );
    }
    sandbox.run("run").assert_exit(0);
    sandbox.run("run").assert_exit(0);
    let counted = "select count(*) from a_table, a_view, a_incremental";
    assert_eq!(sandbox.query("other.duckdb", counted), ["2"]);
}

#[test]
fn a_file_of_views_stops_growing() {
    let view = "{{ config(materialized='view') }} select '{{ invocation_id }}' as run";
    let sandbox = project(&[("models/a.sql", view), ("models/b.sql", view)]);
    let sizes = [(); 8].map(|()| {
        sandbox.run("run").assert_exit(0);
        fs::metadata(sandbox.path(DATABASE)).unwrap().len()
    });
    // A checkpoint writes beside the last one, so the size swings at first.
    assert!(sizes[4..].iter().max() <= sizes[..4].iter().max(), "{sizes:?}");
}

#[test]
fn in_memory_a_model_sees_the_export_of_an_earlier_run() {
    let export =
        |name: &str| format!("{{{{ config(materialized='external', location='{name}.csv') }}}}");
    let sandbox = project(&[
        ("profiles.yml", &profile("path: ':memory:'")),
        ("models/parent.sql", &format!("{} select {{{{ var('n', 0) }}}} as n", export("parent"))),
        ("models/between.sql", "{{ config(materialized='ephemeral') }} from {{ ref('parent') }}"),
        ("models/child.sql", &format!("{} from {{{{ ref('between') }}}}", export("child"))),
    ]);
    sandbox.run("run --select parent --vars '{n: 7}'").assert_exit(0);
    sandbox.run("run --select child").assert_exit(0);
    assert_eq!(sandbox.read("child.csv"), "n\n7\n");
}

const KEYED: &str = "
models:
  - name: parent
    config: {contract: {enforced: true}}
    columns: [{name: id, data_type: int, constraints: [{type: primary_key}]}]
  - name: child
    config: {contract: {enforced: true}}
    columns:
      - name: id
        data_type: int
        constraints: [{type: foreign_key, to: ref('parent'), to_columns: [id]}]
";

#[test]
fn tables_tied_by_foreign_keys_are_rebuilt_and_the_child_keeps_its_rows() {
    let sandbox = project(&[
        ("models/keyed.yml", KEYED),
        ("models/parent.sql", "select {{ var('id', 1) }} as id"),
        ("models/child.sql", "select id + {{ var('off', 0) }} as id from {{ ref('parent') }}"),
    ]);
    let keys = "select count(*) from duckdb_constraints() where constraint_type = 'FOREIGN KEY'";
    sandbox.run("run").assert_exit(0);
    sandbox.run("run --vars '{id: 2}'").assert_exit(0);
    assert_eq!(sandbox.rows(&format!("from parent, child, ({keys})")), ["2 | 2 | 1"]);

    sandbox.run("run --select parent").assert_one_error("--select parent+");
    assert_eq!(sandbox.rows("from parent, child"), ["2 | 2"]);
    sandbox.run("run --vars '{id: 3, \"off\": 1}'").assert_one_error("foreign key");
    assert_eq!(sandbox.rows("from parent, child"), ["3 | 2"]);
    sandbox.run("run").assert_exit(0);
    assert_eq!(sandbox.rows(&format!("from parent, child, ({keys})")), ["1 | 1 | 1"]);
}

#[test]
fn an_empty_export_has_no_rows() {
    let sandbox = project(&[]);
    let forms = [
        ("as_parquet", "format='parquet'"),
        ("as_csv", "format='csv'"),
        ("as_json", "format='json'"),
        ("in_parts", "options={'partition_by': 'part'}"),
    ];
    for (name, config) in forms {
        sandbox.write(
            format!("models/{name}.sql"),
            format!(
                "{{{{ config(materialized='external', {config}) }}}}
                 select range as id, 1 as part from range({{{{ var('rows') }}}})"
            ),
        );
    }
    sandbox.run("run --vars '{rows: 2}'").assert_exit(0);
    sandbox.run("run --vars '{rows: 0}'").assert_exit(0);
    for (name, _) in forms {
        assert_eq!(sandbox.rows(&format!("select count(*), sum(id) from {name}")), ["0 | NULL"]);
    }
    assert_eq!(sandbox.read("as_csv.csv"), "id,part\n");
    assert_eq!(sandbox.rows("select count(*) from 'as_parquet.parquet'"), ["0"]);
}

#[test]
fn a_merge_sets_a_quoted_column_by_its_expression() {
    let model = r#"{{ config(materialized='incremental', incremental_strategy='merge', unique_key='id',
        merge_update_set_expressions={'"order"': 'DBT_INTERNAL_DEST."order" + 1'}) }} select 1 as id, 1 as "order""#;
    let sandbox = project(&[("models/a.sql", model)]);
    sandbox.run("run").assert_exit(0);
    sandbox.run("run").assert_exit(0);
    assert_eq!(sandbox.rows("from a"), ["1 | 2"]);
}
