//! Trouble with the machine: one clear message each, and nothing lost.

use std::fs;

use crate::fixture::{DATABASE, profile, project};
use crate::sandbox::Sandbox;

const SIZED: &str = "select md5(range::varchar) as text from range({{ var('rows', 3) }})";

/// Three tables of three rows, which `--vars '{rows: N}'` makes larger.
fn built() -> Sandbox {
    let sandbox =
        project(&[("models/a.sql", SIZED), ("models/b.sql", SIZED), ("models/c.sql", SIZED)]);
    sandbox.run("run").assert_exit(0);
    sandbox
}

#[track_caller]
fn assert_nothing_is_lost(sandbox: &Sandbox) {
    assert_eq!(sandbox.rows("select count(*) from a, b, c"), ["27"]);
}

#[test]
fn a_full_disk_is_told_once() {
    let sandbox = built();
    let outcome = sandbox.shell("ulimit -f 2000; exec $0 run --vars '{rows: 300000}'");
    outcome.assert_one_error("free some disk space");
    assert_nothing_is_lost(&sandbox);
    sandbox.run("run").assert_exit(0);
}

#[test]
fn an_export_that_fills_the_disk_leaves_the_old_file() {
    let model = format!("{{{{ config(materialized='external', location='out/a.csv') }}}} {SIZED}");
    let sandbox = project(&[("models/a.sql", &model)]);
    sandbox.run("run").assert_exit(0);
    let before = sandbox.read("out/a.csv");
    let outcome = sandbox.shell("ulimit -f 2000; exec $0 run --vars '{rows: 100000}'");
    outcome.assert_one_error("free some disk space");
    assert_eq!(sandbox.read("out/a.csv"), before);
    assert_eq!(fs::read_dir(sandbox.path("out")).unwrap().count(), 1);
}

// A file stands where the folder should be, since permissions do not hold back root.
#[test]
fn a_folder_that_cannot_be_written_is_told_once() {
    let sandbox = built();
    sandbox.write("blocked", "");
    sandbox.run("run --target-path blocked/target").assert_one_error("--target-path");
    sandbox.run("run --log-path blocked/logs").assert_exit(0).assert_says("nothing is logged");
    sandbox.write("profiles.yml", profile("path: blocked/dev.duckdb"));
    sandbox.run("run").assert_one_error("blocked/dev.duckdb");
    assert_nothing_is_lost(&sandbox);
}

#[test]
fn a_damaged_file_is_told_once_and_left_as_it_is() {
    let sandbox = built();
    let sound = fs::read(sandbox.path(DATABASE)).unwrap();
    let mut scrambled = sound.clone();
    scrambled[3 * 4096..].iter_mut().step_by(1000).for_each(|byte| *byte ^= 0xff);
    let foreign = b"not a database\n".repeat(1000);
    for damaged in [&scrambled, &foreign, &sound[..20_000]] {
        sandbox.write(DATABASE, damaged);
        sandbox.run("run").assert_one_error("the file was left as it is");
        assert!(fs::read(sandbox.path(DATABASE)).unwrap() == damaged);
    }
}

#[test]
fn a_file_from_a_newer_duckdb_is_told_once_and_left_as_it_is() {
    let sandbox = built();
    let mut newer = fs::read(sandbox.path(DATABASE)).unwrap();
    newer[12..20].copy_from_slice(&900u64.to_le_bytes());
    // The header begins with DuckDB's checksum of its other words.
    let words = newer[8..4096].as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
    let checksum = words.fold(5381, |sum, word| sum ^ word.wrapping_mul(0xbf58_476d_1ce4_e5b9));
    newer[..8].copy_from_slice(&checksum.to_le_bytes());
    sandbox.write(DATABASE, &newer);
    sandbox.run("run").assert_one_error("newer version of DuckDB");
    assert!(fs::read(sandbox.path(DATABASE)).unwrap() == newer);
}

#[test]
fn a_new_file_has_the_format_that_duckdb_gives_by_default() {
    let sandbox = built();
    let plain = duckdb::Connection::open(sandbox.path("plain.duckdb")).unwrap();
    plain.execute_batch("create table a as select 1").unwrap();
    drop(plain);
    let format = "select tags['storage_version'] from duckdb_databases() where not internal";
    assert_eq!(sandbox.rows(format), sandbox.query("plain.duckdb", format));
}

#[test]
fn a_closed_pipe_does_not_stop_a_build() {
    let sandbox = built();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = sandbox.command(crate::sandbox::program());
    let output = command.args(["run", "--vars", "{rows: 2}"]).stdout(writer).output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{said}");
    assert_eq!(said.matches("standard output cannot be written").count(), 1, "{said}");
    assert_eq!(sandbox.rows("select count(*) from a, b, c"), ["8"]);
}

#[test]
fn an_invalidated_database_is_told_once_and_opened_again() {
    let sandbox = built();
    // DuckDB's own way to make a checkpoint fail.
    let failing = "create table scratch as select 1;
        set global debug_checkpoint_abort = 'before_header'; checkpoint";
    sandbox.write("models/a.sql", format!("{{% do run_query(\"{failing}\") %}} {SIZED}"));
    sandbox.run("run --threads 1").assert_one_error("FATAL");
    assert_eq!(sandbox.statuses(), ["a error", "b success", "c success"]);
    assert_nothing_is_lost(&sandbox);
}

#[test]
fn a_file_that_a_kill_left_without_its_headers_is_taken_for_a_new_one() {
    let whole = std::fs::read(built().path("dev.duckdb")).unwrap();
    for length in [0, 4096, 8192] {
        let sandbox = project(&[("models/a.sql", "select 1 as n")]);
        sandbox.write("dev.duckdb", &whole[..length]);
        sandbox.run("run").assert_exit(0);
        assert_eq!(sandbox.rows("from a"), ["1"]);
    }
}

#[test]
fn two_runs_at_once_take_turns() {
    let appending = "{{ config(materialized='incremental') }} select '{{ invocation_id }}' as run";
    let sandbox = project(&[("models/runs.sql", appending), ("models/a.sql", SIZED)]);
    for running in [(); 3].map(|()| sandbox.spawn("run --lock-timeout 100")) {
        running.finish().unwrap().assert_exit(0);
    }
    assert_eq!(sandbox.rows("select count(distinct run), count(*) from runs"), ["3 | 3"]);
    assert_eq!(sandbox.statuses(), ["a success", "runs success"]);
    assert!(sandbox.artifact("manifest.json")["nodes"]["model.shop.a"].is_object());
}
