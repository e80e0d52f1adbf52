//! Tables with more columns than one query is asked about.

use serde_json::{Value as Json, json};

use crate::fixture::{profile, project};

fn listed(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(", ")
}

/// Column `n` has a test `TEST_n`. Those in `faulty` repeat a value and have a NULL, and `absent` is
/// not in the table, which fails the whole scan that asks about it.
fn assert_each_test_ends_as_alone(test: &str, count: usize, faulty: &[usize], absent: usize) {
    let column = |at: usize| match at {
        _ if at == absent => "0 as other".to_owned(),
        _ if faulty.contains(&at) => format!("nullif(i // 2, 1) as c{at:03}"),
        _ => format!("i as c{at:03}"),
    };
    let tested = |at| format!("{{name: c{at:03}, data_tests: [{{{test}: {{name: t{at:03}}}}}]}}");
    let sandbox = project(&[
        ("models/wide.sql", &format!("select {} from range(3) t(i)", listed(count, column))),
        (
            "models/wide.yml",
            &format!("models: [{{name: wide, columns: [{}]}}]", listed(count, tested)),
        ),
    ]);
    sandbox.run("run").assert_exit(0);
    sandbox.run("test").assert_exit(1);
    let results = sandbox.artifact("run_results.json");
    let results = results["results"].as_array().unwrap();
    assert_eq!(results.len(), count);
    for result in results {
        let name = result["unique_id"].as_str().unwrap().split('.').nth(2).unwrap();
        let wanted = match name[1..].parse().unwrap() {
            at if at == absent => "error",
            at if faulty.contains(&at) => "fail",
            _ => "pass",
        };
        assert_eq!(result["status"], wanted, "{name}");
    }
}

#[test]
fn unique_tests_keep_their_own_results_across_scans() {
    // Scans of 32, 32, 32 and one.
    assert_each_test_ends_as_alone("unique", 97, &[0, 31, 64, 95, 96], 40);
}

#[test]
fn other_tests_keep_their_own_results_across_scans() {
    // Scans of 256, 256 and two.
    assert_each_test_ends_as_alone("not_null", 514, &[0, 255, 513], 300);
}

#[test]
fn a_diff_pairs_each_column_with_its_namesake() {
    const WIDTH: usize = 101;
    // Prod has the rows 0 to 9 and dev 2 to 14, of which the odd ones differ in one column.
    let column = |at: usize| match at {
        70 => "i + 70 + {{ 'i % 2' if target.name == 'dev' else 0 }} as c70".to_owned(),
        _ => format!("i + {at} as c{at}"),
    };
    let model = format!(
        "{{{{ config(materialized='table') }}}} select {} \
         from range({{{{ '2, 15' if target.name == 'dev' else 10 }}}}) t(i)",
        listed(WIDTH, column)
    );
    let profiles = profile("path: dev.duckdb") + "    prod: {type: duckdb, path: prod.duckdb}\n";
    let sandbox = project(&[("models/wide.sql", &model), ("profiles.yml", &profiles)]);
    sandbox.run("run").assert_exit(0);
    sandbox.run("run --target prod").assert_exit(0);
    let diff = |key: &str| {
        let command = format!("diff wide --against prod --output json {key}");
        let found: Json =
            serde_json::from_str(&sandbox.run(&command).assert_exit(0).output()).unwrap();
        let ends = |sample: &Json| json!([sample["before"]["c0"], sample["after"]["c100"]]);
        let samples: Json = found["samples"].as_array().unwrap().iter().map(ends).collect();
        (json!([found["rows_added"], found["rows_removed"], found["rows_changed"]]), samples)
    };
    let (counts, samples) = diff("--key c0");
    assert_eq!(counts, json!([5, 2, 4]));
    assert_eq!(
        samples,
        json!([
            [null, 110],
            [null, 111],
            [null, 112],
            [0, null],
            [1, null],
            [3, 103],
            [5, 105],
            [7, 107]
        ])
    );
    let (counts, samples) = diff("");
    assert_eq!(counts, json!([9, 6, 0]));
    assert_eq!(
        samples,
        json!([[null, 103], [null, 105], [null, 107], [0, null], [1, null], [3, null]])
    );
}
