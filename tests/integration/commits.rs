//! Nothing that was committed is done twice, and nothing is left out.

use crate::fixture::{ENDLESS, FEED, project, wait_until};
use crate::sandbox::{Outcome, Sandbox};

/// A hook that tells the test that it runs, and runs on until it is stopped, if `STALL` is set.
const STALL: (&str, &str) = (
    "macros/stall.sql",
    "{% macro stall(is_due=true) %}{% if execute and is_due and env_var('STALL', '') %}
       {% do run_query(\"copy (select 1) to 'reached.csv'\") %}{% do run_query(env_var('STALL')) %}
     {% endif %}{% endmacro %}",
);

fn stop_at_the_stall(sandbox: &mut Sandbox, command: &str, signal: &str) -> Outcome {
    sandbox.set_env("STALL", ENDLESS);
    let running = sandbox.spawn(command);
    wait_until("the run stalls", || sandbox.path("reached.csv").exists());
    sandbox.shell(&format!("kill -{signal} {}; rm reached.csv", running.child.id())).assert_exit(0);
    sandbox.set_env("STALL", "");
    running.finish().unwrap()
}

fn appending(post_hooks: &str) -> String {
    format!("{{{{ config(materialized='incremental', post_hook={post_hooks}) }}}} select 1 as n")
}

#[test]
fn a_second_turn_after_a_collision_repeats_no_commit() {
    let slow_update = "begin; update counter set n = n + 1; select sum(hash(range)) from range(20_000_000); commit";
    let model = appending(&format!("['insert into audit values (1); commit', '{slow_update}']"));
    let sandbox =
        project(&[("models/a.sql", &model), ("models/b.sql", &model), ("models/c.sql", &model)]);
    sandbox.execute("create table counter as select 0 as n; create table audit (n int)");
    for round in 1..=2 {
        sandbox.run("run").assert_exit(0);
        for table in ["a", "b", "c"] {
            assert_eq!(sandbox.rows(&format!("select count(*) from {table}")), [round.to_string()]);
        }
        assert_eq!(
            sandbox.rows("select count(*), (from counter) from audit"),
            [format!("{0} | {0}", 3 * round)]
        );
    }
}

#[test]
fn retry_after_a_signal_in_a_late_hook_runs_only_the_hooks_that_remain() {
    let late = |sql: &str| format!("{{'sql': '{sql}', 'transaction': false}}");
    let hooks = [
        late("insert into audit values (1)"),
        late("{{ stall() }}"),
        late("insert into audit values (2)"),
    ];
    let mut sandbox =
        project(&[("models/a.sql", &appending(&format!("[{}]", hooks.join(", ")))), STALL]);
    sandbox.execute("create table audit (n int)");
    let stopped = stop_at_the_stall(&mut sandbox, "run", "TERM");
    assert!(
        !stopped.assert_exit(2).assert_says("`a` had committed").output().contains("rolled back")
    );
    assert_eq!(sandbox.rows("select name from _pintail.built_v2"), ["a"]);
    sandbox.run("retry").assert_exit(0);
    assert_eq!(sandbox.rows("from a"), ["1"]);
    assert_eq!(sandbox.rows("from audit"), ["1", "2"]);
}

#[test]
fn a_hook_that_fails_halfway_is_carried_on_however_often_it_is_retried() {
    let hook = "{'sql': 'insert into audit values (1); insert into missing values (1)', 'transaction': false}";
    let sandbox =
        project(&[("models/a.sql", &appending(hook)), ("models/b.sql", "from {{ ref('a') }}")]);
    sandbox.execute("create table audit (n int)");
    sandbox.run("run").assert_one_error("its rows are committed");
    sandbox.run("retry").assert_exit(1);
    sandbox.execute("create table missing (n int)");
    sandbox.run("retry").assert_exit(0);
    assert_eq!(sandbox.rows("from a, audit, missing, b"), ["1 | 1 | 1 | 1"]);
}

#[test]
fn a_kill_leaves_no_older_results_to_retry() {
    let mut sandbox = project(&[
        ("models/a.sql", "select nothing"),
        ("models/b.sql", "{{ stall() }} select 1 as n"),
        STALL,
    ]);
    sandbox.run("run --select a").assert_exit(1);
    stop_at_the_stall(&mut sandbox, "run --select b", "KILL");
    sandbox.run("retry").assert_exit(2).assert_says("was killed");
    sandbox.run("run --select result:error --state target").assert_exit(2);
}

#[test]
fn retry_keeps_the_types_of_variables() {
    let model = "select {{ var('day').year }} as year {{ ', nothing' if env_var('FAIL') == '1' }}";
    let mut sandbox = project(&[("models/a.sql", model)]);
    sandbox.set_env("FAIL", "1");
    sandbox.run("run --vars '{day: 2024-03-01}'").assert_exit(1);
    sandbox.run("retry").assert_exit(1);
    sandbox.set_env("FAIL", "0");
    sandbox.run("retry").assert_exit(0);
    assert_eq!(sandbox.rows("from a"), ["2024"]);
}

/// A microbatch model over the last six days, which stalls before the fourth.
fn batches() -> Sandbox {
    let model = "{% set today = modules.datetime.datetime.now(modules.pytz.utc).date() %}
        {{ config(materialized='incremental', incremental_strategy='microbatch', event_time='day', batch_size='day',
                  begin=(today - modules.datetime.timedelta(5)).isoformat()) }}
        {{ stall(model.batch and (today - model.batch.event_time_start.date()).days == 2) }}
        select day, round::int as round from {{ source('raw', 'feed') }}";
    let sandbox = project(&[("models/days.sql", model), FEED, STALL]);
    let today = jiff::Timestamp::now().strftime("%Y-%m-%d");
    sandbox.execute(&format!(
        "create table feed as select date '{today}' - range::int as day, '1' as round from range(6)"
    ));
    sandbox
}

const ROUNDS: &str = "select round, count(*) from days group by all";

#[test]
fn a_microbatch_refresh_keeps_the_old_table_until_the_new_one_is_whole() {
    let mut sandbox = batches();
    sandbox.run("run").assert_exit(0);
    sandbox.execute("update feed set round = '2'");
    for signal in ["KILL", "TERM"] {
        stop_at_the_stall(&mut sandbox, "run --full-refresh", signal);
        assert_eq!(sandbox.rows(ROUNDS), ["1 | 6"]);
    }
    sandbox.execute("update feed set round = 'x' where day = (select min(day) + 2 from feed)");
    sandbox.run("run --full-refresh").assert_exit(1);
    assert_eq!(sandbox.rows(ROUNDS), ["1 | 6"]);
    sandbox.execute("update feed set round = '2'");
    sandbox.run("retry").assert_exit(0);
    assert_eq!(sandbox.rows(ROUNDS), ["2 | 6"]);
}

#[test]
fn a_first_microbatch_build_that_was_killed_is_finished_by_the_next_run() {
    let mut sandbox = batches();
    stop_at_the_stall(&mut sandbox, "run", "KILL");
    assert_eq!(sandbox.rows(ROUNDS), ["1 | 3"]);
    sandbox.run("run").assert_exit(0);
    assert_eq!(sandbox.rows(ROUNDS), ["1 | 6"]);
    assert_eq!(
        sandbox.rows("select table_name from duckdb_tables()"),
        ["built_v2", "days", "feed"]
    );
}

#[test]
fn a_microbatch_model_whose_pre_hook_drops_it_is_built_from_its_beginning() {
    let sandbox = batches();
    sandbox.run("run").assert_exit(0);
    sandbox.edit(
        "models/days.sql",
        "event_time='day',",
        "event_time='day', pre_hook='drop table {{ this }}',",
    );
    sandbox.run("run").assert_exit(0);
    assert_eq!(sandbox.rows(ROUNDS), ["1 | 6"]);
}

#[test]
fn an_export_stays_once_its_view_is_committed() {
    let model = "{{ config(materialized='external', location='a.csv', post_hook=var('hook', [])) }} select {{ var('n') }} as n";
    let sandbox = project(&[("models/a.sql", model)]);
    sandbox.run("run --vars '{n: 1}'").assert_exit(0);
    sandbox.run("run --vars '{n: 2, hook: select nothing}'").assert_exit(1);
    assert_eq!(sandbox.rows("from a"), ["1"]);
    sandbox.run("run --vars '{n: 3, hook: commit; select nothing}'").assert_exit(1);
    assert_eq!(sandbox.rows("from a"), ["3"]);
}

/// Fails at `n` until the table `blocked` is emptied.
const BLOCKED: &str = "create table audit (n int); create table blocked as select 1 as n";

fn unless_blocked(n: &str) -> String {
    format!("insert into audit select if({n} in (from blocked), error(current_schema()), {n})")
}

#[test]
fn a_hook_that_is_carried_on_has_its_connection_as_before() {
    let hook = format!(
        "create temp table t (n int); insert into t select getvariable(\\'n\\'); {} from t",
        unless_blocked("n")
    );
    let config = format!(
        "pre_hook=['set variable n = 1', 'insert into audit values (0)'], post_hook=after_commit('{hook}')"
    );
    let sandbox =
        project(&[("models/a.sql", &format!("{{{{ config({config}) }}}} select 1 as n"))]);
    sandbox.execute(BLOCKED);
    sandbox.run("run").assert_exit(1);
    sandbox.execute("delete from blocked");
    sandbox.run("retry").assert_exit(0);
    assert_eq!(sandbox.rows("from audit"), ["0", "1"]);
}

#[test]
fn a_hook_that_works_through_what_is_pending_leaves_nothing_out() {
    let insert = unless_blocked("{{ row[0] }}");
    let pending = format!(
        "{{% macro pending() %}}{{% if execute %}}{{% for row in run_query('from range(3) where range not in (from audit) order by 1') %}}
         {insert};{{% endfor %}}{{% endif %}}{{% endmacro %}}"
    );
    let sandbox = project(&[
        ("models/a.sql", &appending("after_commit('{{ pending() }}')")),
        ("macros/pending.sql", &pending),
    ]);
    sandbox.execute(BLOCKED);
    sandbox.run("run").assert_exit(1);
    sandbox.execute("delete from blocked");
    sandbox.run("retry").assert_exit(0);
    assert_eq!(sandbox.rows("from audit"), ["0", "1", "2"]);
}

#[test]
fn mending_a_hook_repeats_none_of_its_statements() {
    let hook = "after_commit('insert into audit values (2); insert into adit values (3)')";
    let sandbox = project(&[("models/a.sql", &appending(hook))]);
    sandbox.execute(BLOCKED);
    sandbox.run("run").assert_exit(1);
    sandbox.edit("models/a.sql", "adit", "audit");
    sandbox.run("retry").assert_exit(0);
    assert_eq!(sandbox.rows("from audit, a"), ["2 | 1", "3 | 1"]);
}

#[test]
fn retry_rebuilds_a_table_whose_sql_has_changed_since_its_commit() {
    let model = format!(
        "{{{{ config(post_hook=after_commit('{}')) }}}} select {{{{ var('n') }}}} as n",
        unless_blocked("1")
    );
    let sandbox = project(&[("models/a.sql", &model)]);
    sandbox.execute(BLOCKED);
    sandbox.run("run --vars '{n: 1}'").assert_exit(1);
    sandbox.execute("delete from blocked");
    sandbox.run("retry --vars '{n: 2}'").assert_exit(0);
    assert_eq!(sandbox.rows("from a"), ["2"]);
}

#[test]
fn a_failed_batch_is_made_up_for_with_each_hook_run_once() {
    for command in ["retry", "run"] {
        let sandbox = batches();
        let hooks =
            "pre_hook='insert into audit values (0)', post_hook='insert into audit values (1)',";
        sandbox.edit("models/days.sql", "batch_size=", &format!("{hooks} batch_size="));
        sandbox.execute(&format!(
            "{BLOCKED}; update feed set round = 'x' where day = (select min(day) + 1 from feed)"
        ));
        sandbox.run("run").assert_exit(1);
        sandbox.execute("update feed set round = '1'");
        sandbox.run(command).assert_exit(0);
        assert_eq!(sandbox.rows(ROUNDS), ["1 | 6"]);
        assert_eq!(sandbox.rows("from audit").len(), if command == "retry" { 2 } else { 3 });
    }
}
