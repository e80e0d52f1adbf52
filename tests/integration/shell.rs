//! `pintail shell`, reading a script and at a terminal.

use crate::fixture::{ENDLESS, profile, project};
use crate::sandbox::{Outcome, Running, Sandbox, program};

fn pond() -> Sandbox {
    let sandbox = project(&[("models/ducks.sql", "select 'teal' as kind")]);
    sandbox.run("run").assert_exit(0);
    sandbox
}

fn typed(sandbox: &Sandbox, flags: &str, script: &str) -> Outcome {
    sandbox.write("script.txt", script);
    sandbox.shell(&format!("$0 shell --output csv {flags} < script.txt"))
}

#[test]
fn it_renders_refs_and_keeps_what_sets_a_connection_up() {
    let script = "set variable n = 2;\ncreate temp macro twice(x) as x * 2;\n\
        select kind, twice(getvariable('n')) as n\nfrom {{ ref('ducks') }};\nselect ';' as last";
    assert_eq!(typed(&pond(), "", script).assert_exit(0).stdout, "kind,n\nteal,4\nlast\n;\n");
}

#[test]
fn a_transaction_is_sent_whole_and_a_script_stops_at_its_first_error() {
    let sandbox = pond();
    let script = "begin;\ndelete from ducks;\nrollback;\ninsert into ducks values ('coot');\nselect nope;\ndelete from ducks;";
    typed(&sandbox, "", script).assert_exit(1).assert_says("nope");
    typed(&sandbox, "", "begin;\ndelete from ducks;").assert_exit(2).assert_says("commit");
    assert_eq!(sandbox.rows("from ducks"), ["coot", "teal"]);
}

#[test]
fn a_protected_target_is_only_read() {
    let sandbox = pond();
    sandbox.write("pintail.yml", "protected: [dev]");
    for write in ["delete from ducks", "copy ducks to 'out.csv'"] {
        typed(&sandbox, "", write).assert_exit(1);
    }
    assert_eq!(typed(&sandbox, "", "from ducks").stdout, "kind\nteal\n");
    assert!(!sandbox.path("out.csv").exists());
    typed(&sandbox, "--yes", "delete from ducks").assert_exit(0).assert_says("1 row");
}

#[test]
fn a_broken_model_elsewhere_does_not_stop_it() {
    let sandbox = pond();
    sandbox.write("models/half.sql", "from {{ ref(");
    typed(&sandbox, "", "from {{ ref('ducks') }}").assert_exit(0).assert_says("teal");
    typed(&sandbox, "", "from {{ ref('duks') }}").assert_exit(1).assert_says("ducks");
}

#[test]
fn in_memory_it_builds_a_ref_and_keeps_its_tables() {
    let sandbox = pond();
    sandbox.write("profiles.yml", profile("path: ':memory:'"));
    let script = "create table copied as from {{ ref('ducks') }};\nfrom copied;";
    assert_eq!(typed(&sandbox, "", script).assert_exit(0).stdout, "kind\nteal\n");
}

#[test]
fn at_a_terminal_it_completes_remembers_stops_a_query_and_holds_no_lock() {
    const DRIVER: &str = r#"
import os, pty, subprocess, sys, time
pid, terminal = pty.fork()
if pid == 0:
    os.execve(sys.argv[1], [sys.argv[1], "shell"], {**os.environ, "TERM": "xterm", "COLUMNS": "80"})
def exchange(keys, *answers):
    os.write(terminal, keys.encode())
    seen = ""
    for answer in answers:
        while answer not in seen:
            seen += os.read(terminal, 4096).decode(errors="replace")
        seen = seen.split(answer, 1)[1]
exchange("", "dev> ")
exchange("from {{ ref('du\t", "ducks")
exchange("') }};\r", "teal", "dev> ")
subprocess.run([sys.argv[1], "run", "--lock-timeout", "0"], check=True)
exchange(sys.argv[2] + ";\r", "\n")
time.sleep(1)
exchange("\x03", "interrupted", "dev> ")
exchange("select 'pass' || 'word' as password;\r", "| password |", "dev> ")
exchange("\x1b[A\x1b[A\r", "teal", "dev> ")
os.write(terminal, b"\x04")
sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
"#;
    let sandbox = pond();
    let mut python = sandbox.command("python3");
    let running = Running::start(python.args(["-c", DRIVER]).arg(program()).arg(ENDLESS));
    running.and_then(Running::finish).unwrap().assert_exit(0);
    let history = sandbox.read("target/shell_history");
    assert!(history.contains("ref('ducks')") && !history.contains("password"), "{history}");
}

#[test]
fn what_would_not_last_is_refused_before_a_real_table_is_taken_for_it() {
    let sandbox = pond();
    let script = "create temp table ducks as select 1;\ndelete from ducks;";
    typed(&sandbox, "", script).assert_exit(1).assert_says("would not last");
    let script = "begin;\ncreate temp table ducks as select 1 as n;\nfrom ducks;\ndrop table ducks;\ncommit;\nfrom ducks;";
    assert_eq!(typed(&sandbox, "", script).assert_exit(0).stdout, "n\n1\nkind\nteal\n");
    typed(&sandbox, "", "set threads = 1; start transaction;\ndelete from ducks;").assert_exit(2);
}

#[test]
fn only_what_sets_a_connection_up_is_run_again_and_a_variable_keeps_its_value() {
    let script = "create schema secret;\ncreate or replace table secret.k as select 1 as n;\n\
        set variable most = (select max(n) from secret.k);\ninsert into secret.k values (2);\n\
        create temp view ducks as select 0 as kind;\ndrop view ducks;\n\
        begin;\ncreate temp view ducks as select 0 as kind;\nrollback;\n\
        select n, kind from secret.k, ducks where n > getvariable('most');";
    assert_eq!(typed(&pond(), "", script).assert_exit(0).stdout, "n,kind\n2,teal\n");
}

#[test]
fn values_are_spelled_as_duckdb_spells_them() {
    let query =
        "select interval 14 month as i, 'infinity'::date as d, 1.1::float as f, [1, null] as l";
    let expected = "i,d,f,l\n1 year 2 months,infinity,1.1,\"[1, NULL]\"\n";
    let sandbox = pond();
    assert_eq!(typed(&sandbox, "", query).stdout, expected);
    assert_eq!(sandbox.run(&format!("show --output csv --inline \"{query}\"")).stdout, expected);
}

#[test]
fn prods_file_is_attached_read_only_and_a_typed_secret_is_not_logged() {
    let sandbox = pond();
    let profiles =
        format!("{}    prod: {{type: duckdb, path: prod.duckdb}}\n", profile("path: dev.duckdb"));
    sandbox.write("profiles.yml", profiles);
    sandbox.run("run --target prod").assert_exit(0);
    let script = "create secret s (type http, bearer_token 'hunter2hunter');\nattach 'prod.duckdb' as p;\nfrom p.ducks;\ndelete from p.ducks;";
    typed(&sandbox, "", script).assert_exit(1).assert_says("teal").assert_says("read-only");
    assert_eq!(sandbox.query("prod.duckdb", "from ducks"), ["teal"]);
    assert!(!sandbox.read("logs/dbt.log").contains("hunter2"));
}
