//! `--watch`, driven by saving files beside the running program.

use std::time::{Duration, Instant};
use std::{fs, thread};

use duckdb::AccessMode;

use crate::database::Database;
use crate::sandbox::{Running, Sandbox};

const WAITING: &str = "Watching for changes";
const PROFILES: &str = "
pond:
  target: dev
  outputs:
    dev: {type: duckdb, path: dev.duckdb}
    prod: {type: duckdb, path: prod.duckdb}
";

struct Watch {
    running: Running,
    project: Sandbox,
    builds: usize,
}

impl Watch {
    fn start() -> Watch {
        Watch::running("run --watch")
    }

    fn running(command: &str) -> Watch {
        let project = Sandbox::new(&[
            ("dbt_project.yml", "{name: pond, profile: pond}"),
            ("profiles.yml", PROFILES),
            ("pintail.yml", "protected: [prod]"),
            ("models/upper.sql", "select 1 as id"),
            ("models/middle.sql", "select id from {{ ref('upper') }}"),
            ("models/lower.sql", "select id from {{ ref('middle') }}"),
        ]);
        let mut watch = Watch { running: project.spawn(command), project, builds: 0 };
        watch.next_build();
        watch
    }

    /// Waits for one more build to end, and gives what it printed on standard output.
    fn next_build(&mut self) -> String {
        self.builds += 1;
        let deadline = Instant::now() + Duration::from_secs(60);
        loop {
            let output = self.running.stdout_so_far();
            let builds: Vec<&str> = output.split(WAITING).collect();
            if builds.len() > self.builds {
                return builds[self.builds - 1].to_owned();
            }
            assert!(Instant::now() < deadline, "{output}{}", self.running.stderr_so_far());
            thread::sleep(Duration::from_millis(10));
        }
    }

    /// In one step, as editors do, so that one save is one build however slow the machine.
    fn save(&mut self, path: &str, text: &str) -> String {
        self.project.write(".draft", text);
        fs::rename(self.project.path(".draft"), self.project.path(path)).unwrap();
        self.next_build()
    }
}

#[test]
fn a_save_rebuilds_what_changed_and_what_lies_below() {
    let mut watch = Watch::start();
    let build = watch.save("models/middle.sql", "select id + 1 as id from {{ ref('upper') }}");
    assert!(build.contains("main.middle") && build.contains("main.lower"), "{build}");
    assert!(!build.contains("main.upper"), "{build}");
    // Opening the file shows that the lock is released.
    assert_eq!(watch.project.query("dev.duckdb", "from lower"), ["2"]);
}

#[test]
fn an_error_does_not_end_the_watch() {
    let mut watch = Watch::start();
    watch.save("models/upper.sql", "select {{ unclosed");
    watch.save("models/upper.sql", "select missing");
    watch.save("models/upper.sql", "select 7 as id");
    assert_eq!(watch.project.query("dev.duckdb", "from lower"), ["7"]);
}

#[test]
fn a_folder_that_is_replaced_is_still_watched() {
    let mut watch = Watch::start();
    let project = &watch.project;
    project.write(".branch/other.sql", "select 3 as id");
    fs::rename(project.path("models"), project.path(".old")).unwrap();
    fs::rename(project.path(".branch"), project.path("models")).unwrap();
    watch.next_build();
    watch.save("models/other.sql", "select 4 as id");
    assert_eq!(watch.project.query("dev.duckdb", "from other"), ["4"]);
}

#[test]
fn a_save_cannot_move_the_watch_to_a_protected_target() {
    let mut watch = Watch::start();
    watch.save("profiles.yml", &PROFILES.replace("target: dev", "target: prod"));
    watch.save("models/upper.sql", "select 5 as id");
    assert!(!watch.project.path("prod.duckdb").exists());
    assert_eq!(watch.project.query("dev.duckdb", "from lower"), ["5"]);
}

#[test]
fn a_variable_or_a_file_of_a_source_rebuilds_what_reads_it() {
    let mut watch = Watch::start();
    let with_size = |size: u8| format!("{{name: pond, profile: pond, vars: {{size: {size}}}}}");
    watch.save("dbt_project.yml", &with_size(1));
    watch.save("models/upper.sql", "select {{ var('size') }} as id");
    watch.save("dbt_project.yml", &with_size(2));
    assert_eq!(watch.project.query("dev.duckdb", "from lower"), ["2"]);

    let source =
        "sources: [{name: s, tables: [{name: t, meta: {external_location: 'models/*.csv'}}]}]";
    watch.save("models/first.csv", "id\n3\n");
    watch.save("models/sources.yml", source);
    watch
        .save("models/upper.sql", "{{ config(materialized='table') }} from {{ source('s', 't') }}");
    watch.save("models/second.csv", "id\n4\n");
    assert_eq!(watch.project.query("dev.duckdb", "from lower"), ["3", "4"]);
}

#[test]
fn a_model_is_built_once_the_test_that_held_it_back_is_mended() {
    let mut watch = Watch::running("build --watch");
    let test = |allowed: u32| {
        format!(
            "models: [{{name: upper, columns: [{{name: id, data_tests: [{{accepted_values: {{arguments: {{values: [{allowed}]}}}}}}]}}]}}]"
        )
    };
    watch.save("models/tests.yml", &test(1));
    watch.save("models/upper.sql", "select 2 as id");
    assert_eq!(watch.project.query("dev.duckdb", "from lower"), ["2"]);
    let held_back = watch.save("models/lower.sql", "select id * 10 as id from {{ ref('middle') }}");
    assert!(held_back.contains("SKIP=2"), "{held_back}");
    watch.save("models/tests.yml", &test(2));
    assert_eq!(watch.project.query("dev.duckdb", "from lower"), ["20"]);
}

#[test]
fn a_data_file_outside_the_project_is_followed_and_unchanged_rows_stop_the_rebuild() {
    let elsewhere = Sandbox::new(&[("drop/a.dat", "id\n1\n")]);
    let mut watch = Watch::start();
    let pattern = elsewhere.path("drop/*.dat");
    let table = "{{ config(materialized='table') }}";
    watch.save(
        "models/upper.sql",
        &format!("{table} select max(id) as id from read_csv('{}')", pattern.display()),
    );
    let mut deliver = |name: &str, id: u8| {
        elsewhere.write("draft", format!("id\n{id}\n"));
        fs::rename(elsewhere.path("draft"), elsewhere.path(name)).unwrap();
        watch.next_build()
    };
    assert!(deliver("drop/b.dat", 0).contains("Reused 2 of 3"));
    deliver("drop/c.dat", 7);
    assert_eq!(watch.project.rows("from lower"), ["7"]);
}

#[test]
fn a_build_that_met_a_writer_is_tried_again_when_it_leaves() {
    let mut watch = Watch::running("run --watch --lock-timeout 0");
    let writer = Database::open(&watch.project.path("dev.duckdb"), AccessMode::ReadWrite).unwrap();
    let refused = watch.save("models/upper.sql", "select 2 as id");
    assert!(!refused.contains("main.upper"), "{refused}");
    drop(writer);
    assert!(watch.next_build().contains("main.upper"));
    assert_eq!(watch.project.query("dev.duckdb", "from lower"), ["2"]);
}
