//! Ctrl-C and SIGTERM stop what is running, roll it back, and let `retry` carry on.

use crate::fixture::{ENDLESS, project, wait_until};

fn interrupt_with(signal: &str) {
    let sandbox = project(&[
        ("models/first.sql", "select 1 as n"),
        ("models/slow.sql", "select n from {{ ref('first') }}"),
        ("models/last.sql", "select n from {{ ref('slow') }}"),
    ]);
    sandbox.run("run").assert_exit(0);
    sandbox.write("models/first.sql", "select 2 as n");
    // The table has been replaced by the time that the hooks run.
    let hooks = format!("[\"copy (select 1) to 'reached.csv'\", '{ENDLESS}']");
    sandbox.write(
        "models/slow.sql",
        format!("{{{{ config(post_hook={hooks}) }}}} select n from {{{{ ref('first') }}}}"),
    );
    let running = sandbox.spawn("run");
    wait_until("the hook runs", || sandbox.path("reached.csv").exists());
    let compiled = || sandbox.read("target/compiled/shop/models/slow.sql");
    wait_until("its new SQL is there to read", || compiled().starts_with(" select"));
    sandbox.shell(&format!("kill -{signal} {}", running.child.id())).assert_exit(0);

    running.finish().unwrap().assert_exit(2).assert_one_error("`pintail retry` carries on");
    assert_eq!(sandbox.statuses(), ["first success", "last skipped", "slow skipped"]);
    assert_eq!(sandbox.rows("from first, slow, last"), ["2 | 1 | 1"]);

    sandbox.write("models/slow.sql", "select n from {{ ref('first') }}");
    sandbox.run("retry").assert_exit(0);
    assert_eq!(sandbox.statuses(), ["last success", "slow success"]);
    assert_eq!(sandbox.rows("from first, slow, last"), ["2 | 2 | 2"]);
}

#[test]
fn ctrl_c_rolls_back_and_retry_carries_on() {
    interrupt_with("INT");
}

#[test]
fn sigterm_rolls_back_and_retry_carries_on() {
    interrupt_with("TERM");
}

#[test]
fn a_projects_own_error_is_never_taken_for_an_interruption_or_a_broken_database() {
    let raising = |message: &str| {
        format!("{{{{ exceptions.raise_compiler_error('{message}') if execute }}}} select 1")
    };
    let sandbox = project(&[
        ("models/a.sql", &raising("Interrupted feed")),
        ("models/b.sql", &raising("interrupted")),
        ("models/c.sql", "select error('FATAL Error in the feed')"),
        ("models/d.sql", "select 'No space left on device'::int"),
        ("models/e.sql", "select 1 as n"),
    ]);
    sandbox.run("run --threads 1").assert_exit(1);
    assert_eq!(sandbox.statuses(), ["a error", "b error", "c error", "d error", "e success"]);
}

#[test]
fn a_signal_stops_a_template_in_a_long_loop() {
    // Each step is slow, so that the limit on steps is hours away.
    let looping =
        "{{ log('looping', info=true) }}{% for _ in range(1000000) %}{% for _ in range(1000000) %}
        {% do local_md5('x' * 100000) %}{% endfor %}{% endfor %}";
    for condition in ["execute", "not execute"] {
        let sandbox = project(&[(
            "models/a.sql",
            &format!("{{% if {condition} %}}{looping}{{% endif %}} select 1"),
        )]);
        let running = sandbox.spawn("run");
        wait_until("the template loops", || running.stdout_so_far().contains("looping"));
        sandbox.shell(&format!("kill -INT {}", running.child.id())).assert_exit(0);
        running.finish().unwrap().assert_exit(2).assert_says("interrupted");
    }
}
