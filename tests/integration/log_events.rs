//! What Dagster, Cosmos and OpenLineage read as a command runs. The cases in `ecosystem` compare the
//! events' names and codes with dbt's.

use regex::Regex;
use serde_json::Value as Json;

use crate::fixture::project;
use crate::sandbox::Sandbox;

const TESTS: &str = "models:
  - name: ducks
    columns: [{name: id, data_tests: [{not_null: {config: {severity: warn}}}]}]
  - name: below
    columns: [{name: id, data_tests: [unique]}]";

fn with_a_failure_and_a_warning() -> Sandbox {
    project(&[
        ("models/ducks.sql", "select null::int as id"),
        ("models/broken.sql", "select nope"),
        ("models/below.sql", "from {{ ref('broken') }}"),
        ("models/tests.yml", TESTS),
    ])
}

fn events(lines: &str) -> Vec<Json> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn names_for<'e>(events: &'e [Json], node: &str) -> Vec<&'e str> {
    let own = events.iter().filter(|event| event["data"]["node_info"]["node_name"] == node);
    own.map(|event| event["info"]["name"].as_str().unwrap()).collect()
}

#[test]
fn each_node_and_statement_that_starts_also_ends() {
    let sandbox = with_a_failure_and_a_warning();
    sandbox.run("build --log-format-file json").assert_exit(1);
    let events = events(&sandbox.read("logs/dbt.log"));
    assert_eq!(events[0]["info"]["name"], "MainReportVersion");
    assert_eq!(events[events.len() - 1]["info"]["name"], "CommandCompleted");
    for node in ["ducks", "broken", "below", "not_null_ducks_id", "unique_below_id"] {
        let names = names_for(&events, node);
        let count = |name| names.iter().filter(|told| **told == name).count();
        assert_eq!((names[0], count("NodeStart"), count("NodeFinished")), ("NodeStart", 1, 1));
        assert_eq!(count("SQLQuery"), count("SQLQueryStatus") + count("CatchableExceptionOnRun"));
    }
    assert!(names_for(&events, "broken").contains(&"CatchableExceptionOnRun"));
}

#[test]
fn results_and_their_causes_are_told_without_debug() {
    let outcome = with_a_failure_and_a_warning().run("build --log-format json");
    let events = events(&outcome.assert_exit(1).stdout);
    assert_eq!(names_for(&events, "below"), ["SkippingDetails"]);
    assert_eq!(names_for(&events, "unique_below_id"), ["SkippingDetails"]);
    assert_eq!(
        names_for(&events, "broken"),
        ["LogStartLine", "LogModelResult", "RunResultFailure", "RunResultError"]
    );
    assert_eq!(
        names_for(&events, "not_null_ducks_id"),
        ["LogStartLine", "LogTestResult", "RunResultWarning", "RunResultWarningMessage"]
    );
}

#[test]
fn the_manifest_and_a_nodes_sql_are_there_when_it_is_reported() {
    let reader = "-- {{ ref('first') }}
        select filename from read_text(['target/manifest.json', 'target/compiled/*/models/first.sql'])";
    let sandbox = project(&[
        ("models/first.sql", "select 1 as id"),
        ("models/reader.sql", &format!("{{{{ config(materialized='table') }}}}\n{reader}")),
    ]);
    sandbox.run("build --log-format json").assert_exit(0);
    assert_eq!(sandbox.rows("select count(*) from reader"), ["2"]);
}

#[test]
fn a_log_in_json_changes_nothing_on_the_screen() {
    let shown = |flags: &str| {
        let outcome = with_a_failure_and_a_warning().run(&format!("build --threads 1 {flags}"));
        Regex::new(r"\d+\.\d+s").unwrap().replace_all(&outcome.output(), "").into_owned()
    };
    assert_eq!(shown(""), shown("--log-format-file json"));
}

#[test]
fn only_a_task_of_airflows_gets_the_lines_for_cosmos() {
    let mut sandbox = with_a_failure_and_a_warning();
    assert!(!sandbox.run("build").output().contains("Warning in test"));
    sandbox.set_env("AIRFLOW_CTX_DAG_ID", "nightly");
    let lines =
        r"(?m)^\d\d:\d\d:\d\d  Warning in test not_null_ducks_id .*\n\d\d:\d\d:\d\d  Got 1 result";
    let shown = sandbox.run("build").stdout;
    assert!(Regex::new(lines).unwrap().is_match(&shown), "{shown}");
}

#[test]
fn the_first_version_shown_is_dbts() {
    let sandbox = project(&[]);
    let shown = sandbox.run("--version").stdout;
    let first = Regex::new(r"\d+\.\d+\.\d+").unwrap().find(&shown).unwrap().as_str();
    sandbox.run("parse").assert_exit(0);
    assert_eq!(sandbox.artifact("manifest.json")["metadata"]["dbt_version"], first);
}
