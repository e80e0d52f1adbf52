//! What a command leaves of its databases, which it opens early.

use crate::fixture::{DATABASE, profile, project};
use crate::sandbox::Sandbox;

fn database_files(sandbox: &Sandbox) -> Vec<String> {
    let entries = sandbox.root().read_dir().unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = names.filter(|name| name.contains(".duckdb")).collect();
    names.sort();
    names
}

#[test]
fn a_command_that_runs_no_statement_makes_no_database_and_removes_none() {
    let sandbox = project(&[("models/a.sql", "select 1 as n")]);
    let run_nothing = || {
        sandbox.run("run --select nothing").assert_exit(0);
        sandbox.run("run --selector unknown").assert_exit(2);
        sandbox.run("prune --yes").assert_exit(0);
        sandbox.write("models/b.sql", "{{ ref('missing') }}");
        sandbox.run("build").assert_exit(2);
        sandbox.write("models/b.sql", "");
    };
    run_nothing();
    assert_eq!(database_files(&sandbox), [""; 0]);

    // A run that fails leaves a database with nothing in it, which is no longer ours to remove.
    sandbox.write("models/a.sql", "select no_such_column");
    sandbox.run("run").assert_exit(1);
    run_nothing();
    assert_eq!(database_files(&sandbox), [DATABASE]);
}

#[test]
fn every_database_that_was_written_stands_alone() {
    let hook = "{{ config(pre_hook={'sql': \"attach 'hooked.duckdb'\", 'transaction': false}, \
                post_hook={'sql': 'create table hooked.c as select 3', 'transaction': false}) }}";
    let sandbox = project(&[
        ("profiles.yml", &profile("path: dev.duckdb\nattach: [{path: other.duckdb}]")),
        ("models/a.sql", &format!("{hook} select 1")),
        ("models/b.sql", "{{ config(database='other') }} select 2"),
    ]);
    sandbox.run("run").assert_exit(0);
    assert_eq!(database_files(&sandbox), [DATABASE, "hooked.duckdb", "other.duckdb"]);
    assert_eq!(sandbox.rows("from a"), ["1"]);
    assert_eq!(sandbox.query("other.duckdb", "from b"), ["2"]);
    assert_eq!(sandbox.query("hooked.duckdb", "from c"), ["3"]);
}

#[test]
fn a_log_that_duckdb_keeps_in_a_file_is_complete() {
    let hook = "call enable_logging('QueryLog', storage_path='queries.csv')";
    let sandbox = project(&[
        ("dbt_project.yml", &format!("name: shop\nprofile: shop\non-run-start: [\"{hook}\"]")),
        ("models/a.sql", "select 'the model ran'"),
    ]);
    sandbox.run("run").assert_exit(0);
    assert!(sandbox.read("queries.csv").contains("the model ran"));
}

#[test]
fn a_link_to_a_database_that_is_not_made_yet_stays() {
    let sandbox = project(&[("models/a.sql", "select 1")]);
    std::os::unix::fs::symlink("real.duckdb", sandbox.path(DATABASE)).unwrap();
    sandbox.run("run --select nothing").assert_exit(0);
    assert_eq!(database_files(&sandbox), [DATABASE]);
    sandbox.run("run").assert_exit(0);
    assert_eq!(sandbox.query("real.duckdb", "from a"), ["1"]);
}
