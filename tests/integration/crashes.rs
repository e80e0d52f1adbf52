//! A build that is killed at any moment loses nothing.

use std::time::{Duration, Instant};

use duckdb::AccessMode;
use serde_json::Value as Json;

use crate::database::Database;
use crate::fixture::{DATABASE, number_from_env, project};
use crate::sandbox::Sandbox;

const ROWS: u64 = 2_000;
const BUILD: &str = "build --log-format json";
const NODES: [&str; 9] =
    ["batch", "plain", "indexed", "merged", "history", "file", "folder", "batched", "hooked"];

/// Every row of every node carries the number of the round that wrote it.
fn shop() -> Sandbox {
    let model = |config: &str| format!("{{{{ config({config}) }}}} from {{{{ ref('batch') }}}}");
    project(&[
        ("models/plain.sql", &model("post_hook='select 1'")),
        ("models/indexed.sql", &model("indexes=[{'columns': ['id']}]")),
        (
            "models/merged.sql",
            &model("materialized='incremental', incremental_strategy='merge', unique_key='id'"),
        ),
        (
            "models/batched.sql",
            "{{ config(materialized='incremental', incremental_strategy='microbatch', full_refresh=true,
                       event_time='day', batch_size='year', begin=(run_started_at.year - 2) ~ '-01-01') }}
             from (select *, make_date({{ run_started_at.year }} - part, 1, 1) as day from {{ ref('batch') }})
             where year(day) = {{ model.batch.id if execute }}",
        ),
        (
            "models/hooked.sql",
            &model("materialized='incremental', unique_key='id', post_hook=[
                'create or replace table with_the_rows as select max(round) as round from {{ this }}',
                after_commit('create or replace table after_the_rows as from with_the_rows')]"),
        ),
        ("models/file.sql", &model("materialized='external', location='out/file.csv'")),
        (
            "models/folder.sql",
            &model(
                "materialized='external', location='out/folder', options={'partition_by': 'part'}",
            ),
        ),
        (
            "snapshots/history.sql",
            "{% snapshot history %}
             {{ config(strategy='check', unique_key='id', check_cols=['round']) }}
             select * from {{ ref('merged') }} where id < 20
             {% endsnapshot %}",
        ),
    ])
}

fn write_batch(sandbox: &Sandbox, round: u64) {
    let rows: String = (0..ROWS).map(|id| format!("{id},{},{round}\n", id % 3)).collect();
    sandbox.write("seeds/batch.csv", format!("id,part,round\n{rows}"));
}

/// For each of `NODES`, the round to which it wholly belongs.
fn rounds(sandbox: &Sandbox) -> [u64; NODES.len()] {
    let database = Database::open(&sandbox.path(DATABASE), AccessMode::ReadOnly).unwrap();
    database.execute(&format!("set file_search_path = '{}'", sandbox.root().display())).unwrap();
    NODES.map(|node| {
        let is_whole = match node {
            "history" => {
                "count(*) = 20 * (max(round) + 1) and count(distinct (id, round)) = count(*)
                and bool_and((dbt_valid_to is null) = (round = (select max(round) from history)))"
                    .to_owned()
            }
            "hooked" => format!(
                "count(*) = {ROWS} and min(round) = max(round) and max(round) = (from with_the_rows)
                 and max(round) - (from after_the_rows) in (0, 1)"
            ),
            _ => format!(
                "count(*) = {ROWS} and count(distinct id) = {ROWS} and min(round) = max(round)"
            ),
        };
        let found = database.rows(&format!("select if({is_whole}, max(round), null) from {node}"));
        found.unwrap()[0].parse().unwrap_or_else(|_| panic!("`{node}` is neither old nor new"))
    })
}

fn reported_as_built(log: &str) -> Vec<&'static str> {
    let events: Vec<Json> = log.lines().filter_map(|line| line.parse().ok()).collect();
    let is_built = |node: &&str| {
        let mut about = events.iter().map(|event| &event["data"]["node_info"]);
        about.any(|info| info["node_name"] == **node && info["node_status"] == "success")
    };
    NODES.into_iter().filter(is_built).collect()
}

#[test]
fn a_killed_build_leaves_each_relation_old_or_new() {
    let kills = number_from_env("PINTAIL_TEST_KILLS", 4);
    let mut random = fastrand::Rng::with_seed(number_from_env("PINTAIL_TEST_SEED", 1));
    let sandbox = shop();
    let build_undisturbed = |round: u64| {
        let started = Instant::now();
        let outcome = sandbox.run(BUILD);
        let length = started.elapsed();
        assert_eq!(reported_as_built(&outcome.assert_exit(0).stdout), NODES);
        assert_eq!(rounds(&sandbox), [round; NODES.len()]);
        assert_eq!(sandbox.rows("from after_the_rows"), [round.to_string()]);
        length
    };
    write_batch(&sandbox, 0);
    let mut length = build_undisturbed(0);
    let (mut round, mut half_done) = (0, 0);
    // A kill before the first node or after the last shows little, and does not count.
    while half_done < kills {
        round += 1;
        assert!(round <= 10 * kills + 20, "of {round} kills, only {half_done} fell inside a build");
        write_batch(&sandbox, round);
        let mut running = sandbox.spawn(BUILD);
        std::thread::sleep(length.mul_f64(random.f64()));
        running.child.kill().unwrap();
        let built = reported_as_built(&running.finish().unwrap().stdout);

        let found = rounds(&sandbox);
        for (node, found) in NODES.iter().zip(found) {
            let may_be_old = !built.contains(node);
            assert!(found == round || (may_be_old && found == round - 1), "{node}, round {round}");
        }
        half_done += u64::from(found.contains(&round) && found.contains(&(round - 1)));
        for name in ["manifest.json", "run_results.json"] {
            assert!(sandbox.artifact(name)["metadata"].is_object());
        }
        length = build_undisturbed(round);
    }
    println!("{round} kills, of which {half_done} left some nodes old and some new");
}

/// The one round to which every node belongs.
fn published_round(sandbox: &Sandbox) -> u64 {
    // The next command finishes the renames, if the kill fell between two.
    sandbox.run("show --inline 'select 1'").assert_exit(0);
    let found = rounds(sandbox);
    assert_eq!(found, [found[0]; NODES.len()], "some nodes are old and some new");
    found[0]
}

#[test]
fn a_killed_atomic_build_or_rollback_leaves_everything_old_or_everything_new() {
    const ATOMIC: &str = "build --atomic --log-format json";
    const ROLLBACK: &str = "rollback --yes";
    let kills = number_from_env("PINTAIL_TEST_KILLS", 4);
    let mut random = fastrand::Rng::with_seed(number_from_env("PINTAIL_TEST_SEED", 1));
    let sandbox = shop();
    let undisturbed = |command: &str, round: u64| {
        let started = Instant::now();
        sandbox.run(command).assert_exit(0);
        let length = started.elapsed();
        assert_eq!(published_round(&sandbox), round);
        length
    };
    // Every other kill is aimed at the renames, which are too quick for chance to hit.
    let mut kill = |command: &str, length: Duration| {
        let mut running = sandbox.spawn(command);
        let journal = sandbox.path(".dev.duckdb.pintail/journal.json");
        if random.bool() {
            std::thread::sleep(length.mul_f64(1.1 * random.f64()));
        } else {
            while !journal.exists() && running.child.try_wait().unwrap().is_none() {}
            let (seen, delay) = (Instant::now(), Duration::from_micros(random.u64(0..300)));
            while seen.elapsed() < delay {}
        }
        running.child.kill().unwrap();
        let log = running.finish().unwrap().stdout;
        (log, u64::from(journal.exists()))
    };
    write_batch(&sandbox, 0);
    let mut build_length = undisturbed(ATOMIC, 0);
    let (mut left_old, mut while_publishing) = (0, 0);
    for round in 1..=kills {
        write_batch(&sandbox, round);
        let (log, has_journal) = kill(ATOMIC, build_length);
        while_publishing += has_journal;
        if published_round(&sandbox) != round {
            assert_eq!(published_round(&sandbox), round - 1);
            assert_eq!(reported_as_built(&log), [""; 0]);
            left_old += 1;
            build_length = undisturbed(ATOMIC, round);
        }

        let length = undisturbed(ROLLBACK, round - 1);
        while_publishing += kill(ROLLBACK, length).1;
        if published_round(&sandbox) != round {
            assert_eq!(published_round(&sandbox), round - 1);
            left_old += 1;
            undisturbed(ROLLBACK, round);
        }
    }
    println!(
        "{} kills: {left_old} left the old state, and {while_publishing} fell while publishing",
        2 * kills
    );
}
