//! Models that need more memory than DuckDB is allowed.

use crate::fixture::{profile, project};

fn limited_to(megabytes: u32) -> String {
    profile(&format!("path: dev.duckdb\nsettings: {{memory_limit: {megabytes}MB, threads: 1}}"))
}

#[test]
fn a_model_four_times_the_memory_limit_spills_and_finishes() {
    // 200 bytes in each of 1,300,000 rows, which a sort must hold all at once.
    let sorted = "select repeat('x', 194) || range as text from range(1_300_000) order by 1 desc";
    let limited = limited_to(64);
    let sandbox = project(&[("profiles.yml", &limited), ("models/sorted.sql", sorted)]);
    sandbox.run("run").assert_exit(0);
    assert_eq!(sandbox.rows("select count(*) from sorted"), ["1300000"]);
    assert!(!sandbox.path("dev.duckdb.tmp").exists());

    // It did need the disk.
    sandbox.write("profiles.yml", limited.replace("threads: 1", "threads: 1, temp_directory: ''"));
    sandbox.run("run").assert_one_error("Out of Memory");
}

/// A list cannot spill.
fn holding(numbers: u32) -> String {
    format!("select len(list(hash(range))) as size from range({numbers})")
}

#[test]
fn heavy_models_that_succeed_in_turn_succeed_together() {
    let sandbox = project(&[("profiles.yml", &limited_to(64))]);
    for name in ["a", "b", "c", "d"] {
        sandbox.write(format!("models/{name}.sql"), holding(1_500_000));
    }
    sandbox.run("run --threads 1").assert_exit(0);
    sandbox.run("run --threads 4").assert_exit(0);
    assert_eq!(
        sandbox.rows("select a.size + b.size + c.size + d.size from a, b, c, d"),
        ["6000000"]
    );
}

#[test]
fn a_model_that_cannot_fit_says_so_and_keeps_its_old_rows() {
    let sandbox = project(&[("profiles.yml", &limited_to(32)), ("models/a.sql", &holding(3))]);
    sandbox.run("run").assert_exit(0);
    sandbox.write("models/a.sql", holding(50_000_000));
    sandbox.run("run").assert_one_error("raise `memory_limit`");
    assert_eq!(sandbox.rows("from a"), ["3"]);
}
