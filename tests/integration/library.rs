//! One process runs many commands through the library, with no console.

use pintail::cancel::CancelToken;
use pintail::commands::execute::{ExecuteOptions, execute};
use pintail::commands::{
    Command, Deferral, Job, Loader, ProjectOptions, RootProject, Selection, Unattended,
};
use pintail::diagnostic::Diagnostics;
use pintail::graph::members;

use crate::fixture::invocation;
use crate::fixture::{DATABASE, ENDLESS, profile, project, wait_until};
use crate::sandbox::Sandbox;

/// Its database has an absolute path, since this process does not run in the sandbox.
fn shop() -> Sandbox {
    let sandbox = project(&[
        ("models/first.sql", "select 1 as n"),
        ("models/second.sql", "select n from {{ ref('first') }}"),
    ]);
    sandbox.write("profiles.yml", profile(&format!("path: {}", sandbox.path(DATABASE).display())));
    sandbox
}

fn loader(sandbox: &Sandbox, cancel: &CancelToken) -> Loader {
    Loader {
        root: RootProject::find(Some(sandbox.root()), &mut Diagnostics::default()),
        options: ProjectOptions { profiles_dir: Some(sandbox.root().into()), ..Default::default() },
        invocation: invocation(cancel),
    }
}

/// `name status` for each node.
fn run(sandbox: &Sandbox, cancel: &CancelToken) -> Result<Vec<String>, Diagnostics> {
    let job = Job {
        command: Command::Run,
        loader: &loader(sandbox, cancel),
        selection: &Selection::default(),
        deferral: &Deferral::default(),
        is_confirmed: false,
        frontend: &Unattended,
    };
    let executed = execute(job, ExecuteOptions::default())?;
    executed.written?;
    let results = executed.outcome.results.iter();
    Ok(results.map(|result| format!("{} {}", result.node.name, result.status.name())).collect())
}

#[test]
fn a_cancelled_command_leaves_the_next_one_on_the_same_file_alone() {
    let sandbox = shop();
    let statuses = run(&sandbox, &CancelToken::default()).unwrap();
    assert_eq!(statuses, ["first success", "second success"]);

    let reached = sandbox.path("reached.csv");
    let hooks = format!("[\"copy (select 1) to '{}'\", '{ENDLESS}']", reached.display());
    let second = |select: &str| format!("select {select} as n from {{{{ ref('first') }}}}");
    sandbox
        .write("models/second.sql", format!("{{{{ config(post_hook={hooks}) }}}} {}", second("2")));
    let cancelled = CancelToken::default();
    std::thread::scope(|scope| {
        let command = scope.spawn(|| run(&sandbox, &cancelled));
        wait_until("the hook runs", || reached.exists() || command.is_finished());
        wait_until("the command ends", || {
            cancelled.cancel();
            command.is_finished()
        });
        assert_eq!(command.join().unwrap().unwrap(), ["first success", "second skipped"]);
    });
    // Another process can take the file, so the command has closed it.
    sandbox.run("show --inline 'select n * 1001 from second'").assert_exit(0).assert_says("1001");

    sandbox.write("models/second.sql", second("3"));
    std::thread::scope(|scope| {
        let command = scope.spawn(|| run(&sandbox, &CancelToken::default()));
        wait_until("the command ends", || {
            cancelled.cancel();
            command.is_finished()
        });
        assert_eq!(command.join().unwrap().unwrap(), ["first success", "second success"]);
    });
    assert_eq!(sandbox.rows("from second"), ["3"]);
}

#[test]
fn loading_parsing_and_selecting_write_nothing() {
    let sandbox = shop();
    let entries = || sandbox.root().read_dir().unwrap().count();
    let before = entries();
    let loader = loader(&sandbox, &CancelToken::default());
    let project = loader.load_and_parse().unwrap();
    let selection = Selection { select: vec!["second".into()], ..Default::default() };
    let selected =
        selection.nodes(&loader, &project.parsed, &project.dag, Command::Run.kinds()).unwrap();
    let names: Vec<_> = members(&selected).map(|id| &project.parsed.manifest[id].name).collect();
    assert_eq!(names, ["second"]);
    assert_eq!(entries(), before);
}

#[test]
fn with_nobody_to_ask_a_protected_target_is_not_written() {
    let sandbox = shop();
    sandbox.write("pintail.yml", "protected: [dev]");
    let Diagnostics(errors) = run(&sandbox, &CancelToken::default()).unwrap_err();
    assert_eq!(errors[0].message, "the target `dev` is protected, and nothing was written");
    assert!(!sandbox.path(DATABASE).exists());
}
