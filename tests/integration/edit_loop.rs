//! What one sees between two edits: rows, failing tests, unbuilt parents, idle flags and `retry`.

use duckdb::AccessMode;

use crate::database::Database;
use crate::fixture::{DATABASE, FEED, project};

const ODD_VALUES: &str =
    r"select null as a, '' as b, 'NULL' as c, ' x' as d, e'one\ntwo' as e, 'p,\x22q' as f";

#[test]
fn show_tells_null_from_any_text() {
    let sandbox = project(&[("models/odd.sql", &ODD_VALUES.replace(r"\x22", "\""))]);
    let shown = sandbox.run("show --select odd");
    shown.assert_says(r#"| NULL | '' | 'NULL' | ' x' | one\ntwo | p,"q |"#);
    let csv = sandbox.run("show --select odd --output csv").stdout;
    assert_eq!(csv, "a,b,c,d,e,f\n,\"\",NULL, x,\"one\ntwo\",\"p,\"\"q\"\n");
}

#[test]
fn show_fits_the_terminal_and_a_failing_test_does_not_cut() {
    let many: Vec<String> = (0..30).map(|n| format!("{n} as column_{n}")).collect();
    let mut sandbox = project(&[
        ("models/long.sql", "select 1 as id, repeat('語', 200) || 'end' as story"),
        ("models/broad.sql", &format!("select {}", many.join(", "))),
        ("tests/no_story.sql", "from {{ ref('long') }}"),
    ]);
    sandbox.set_env("COLUMNS", "60");
    for (model, seen) in [("long", "…"), ("broad", "column_29 | 29")] {
        let shown = sandbox.run(&format!("show --select {model}"));
        shown.assert_exit(0).assert_says(seen);
        let width = |line: &str| line.chars().map(|c| if c == '語' { 2 } else { 1 }).sum::<usize>();
        assert!(shown.stdout.lines().all(|line| width(line) <= 60), "{}", shown.stdout);
    }
    sandbox.run("build").assert_exit(1).assert_says(&format!("{}end", "語".repeat(200)));
}

#[test]
fn show_takes_a_source_but_not_one_that_comes_along() {
    let sandbox =
        project(&[FEED, ("models/n.sql", "select count(*) as n from {{ source('raw', 'feed') }}")]);
    sandbox.execute("create table feed as select 'teal' as bird");
    sandbox.run("show --select source:raw.feed").assert_exit(0).assert_says("teal");
    assert!(!sandbox.run("show --select +n").assert_exit(0).output().contains("teal"));
}

#[test]
fn a_failing_test_prints_its_rows_in_memory_and_through_an_ephemeral_model() {
    let sandbox = project(&[
        ("profiles.yml", &crate::fixture::profile("path: ':memory:'")),
        (
            "models/birds.sql",
            "{{ config(materialized='ephemeral') }} select 'te' || 'al' as name, null as grams",
        ),
        (
            "models/birds.yml",
            "models: [{name: birds, columns: [{name: grams, data_tests: [not_null]}]}]",
        ),
    ]);
    for flags in ["", "--store-failures"] {
        sandbox.run(&format!("build {flags}")).assert_exit(1).assert_says("| teal | NULL  |");
    }
}

#[test]
fn an_unbuilt_parent_is_named_behind_an_ephemeral_model_and_for_a_test() {
    let sandbox = project(&[
        ("models/eggs.sql", "select 1 as id"),
        ("models/nests.sql", "{{ config(materialized='ephemeral') }} from {{ ref('eggs') }}"),
        ("models/ducks.sql", "from {{ ref('nests') }}"),
        ("models/geese.sql", "from nowhere -- {{ ref('eggs') }}"),
        ("tests/no_eggs.sql", "from {{ ref('eggs') }}"),
    ]);
    sandbox
        .run("run --select ducks")
        .assert_says("`eggs` has not been built")
        .assert_says("+ducks");
    sandbox.run("show --select ducks").assert_says("`eggs` has not been built");
    sandbox.run("test").assert_says("--select +eggs");
    sandbox.run("run --select geese").assert_says("nowhere does not exist");
}

#[test]
fn a_flag_with_no_effect_says_so() {
    let sandbox = project(&[("models/eggs.sql", "select 1 as id")]);
    for (arguments, flag) in [
        ("run --sample '3 days'", "--sample"),
        ("build --store-failures", "--store-failures"),
        ("run --favor-state", "--favor-state"),
        ("seed --defer", "--defer"),
        ("parse --state old", "--state"),
        ("show --inline 'select 1' --select eggs", "--select"),
    ] {
        sandbox.run(arguments).assert_says(&format!("{flag} has no effect"));
    }
    assert!(!sandbox.run("run").output().contains("no effect"));
}

#[test]
fn retry_does_not_go_back_past_a_build_that_another_program_ran() {
    let sandbox = project(&[("models/eggs.sql", "from feed")]);
    sandbox.run("run").assert_exit(1);
    sandbox.run("compile").assert_exit(0);
    // dbt has built, and then compiled.
    sandbox.write("target/run_results.json", r#"{"args": {"which": "compile"}, "results": []}"#);
    sandbox.run("show --inline 'select 1'").assert_exit(0);
    sandbox.run("retry").assert_says("cannot be retried");
}

#[test]
fn beside_a_reader_what_may_write_is_not_run_read_only() {
    let sandbox = project(&[
        ("models/eggs.sql", "select 1 as id"),
        ("tests/none.sql", "from {{ ref('eggs') }} limit 0"),
    ]);
    sandbox.run("run").assert_exit(0);
    let _reader = Database::open(&sandbox.path(DATABASE), AccessMode::ReadOnly).unwrap();
    for command in ["debug", "test", "show --inline 'from eggs'"] {
        sandbox.run(&format!("{command} --lock-timeout 0")).assert_exit(0);
    }
    sandbox.run("show --inline 'delete from eggs' --lock-timeout 0").assert_says("built aside");
}

#[test]
fn paths_among_the_flags_start_at_the_sub_folder() {
    let mut sandbox = project(&[("models/eggs.sql", "select 1 as id")]);
    sandbox.change_dir("models").unwrap();
    sandbox.run("run --log-path here").assert_exit(0);
    assert!(sandbox.path("here/dbt.log").exists() && sandbox.path("../dev.duckdb").exists());
}

#[test]
fn statements_given_to_run_operation_commit_together_or_not_at_all() {
    let sandbox = project(&[]);
    sandbox.execute("create table log (n int)");
    for failing in [
        "insert into log values (1); checkpoint; commit; select error('x')",
        "{% do run_query('insert into log values (2)') %} select error('x')",
        "insert into log values (3); rollback",
    ] {
        sandbox.run(&format!("run-operation --sql \"{failing}\"")).assert_exit(1);
    }
    sandbox
        .run("run-operation --sql 'begin; insert into log values (4); commit; vacuum'")
        .assert_exit(0);
    assert_eq!(sandbox.rows("from log"), ["4"]);
}

#[test]
fn assets_that_are_in_place_already_are_left_whole() {
    let sandbox = project(&[("assets/logo.txt", "duck")]);
    sandbox.edit("dbt_project.yml", "models:", "asset-paths: [assets]\nmodels:");
    std::fs::create_dir(sandbox.path("target")).unwrap();
    std::os::unix::fs::symlink("../assets", sandbox.path("target/assets")).unwrap();
    sandbox.run("docs generate").assert_exit(0);
    assert_eq!(sandbox.read("assets/logo.txt"), "duck");
}
