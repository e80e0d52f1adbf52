//! `--inline-direct`, `--help` and shell completions.

use crate::sandbox::Sandbox;

#[test]
fn inline_direct_leaves_jinja_as_it_is() {
    let outcome = Sandbox::example().run(r#"show --inline-direct "select '{{ 1 + 1 }}' as text""#);
    assert!(outcome.assert_exit(0).stdout.contains("{{ 1 + 1 }}"));
}

/// The command's words, and those of every command below it.
fn with_subcommands(folder: &Sandbox, command: &str) -> Vec<(String, String)> {
    let help = folder.run(&format!("{command} --help")).assert_exit(0).stdout.clone();
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = listed
        .take_while(|line| !line.is_empty())
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|name| !["", "help"].contains(name));
    let mut all: Vec<_> =
        names.flat_map(|name| with_subcommands(folder, &format!("{command} {name}"))).collect();
    all.push((command.trim().to_owned(), help));
    all
}

#[test]
fn each_commands_help_has_an_example_that_it_accepts() {
    let folder = Sandbox::new(&[]);
    let commands = with_subcommands(&folder, "");
    assert!(commands.len() > 25);
    for (command, help) in commands {
        let (_, example) = help.split_once("Example:\n  pintail ").expect(&command);
        let example = example.split(" > ").next().unwrap().trim();
        assert!(example.starts_with(&command.replace("list", "ls")), "{command}: {example}");
        // Words that the command does not take are refused before --help is seen.
        folder.run(&format!("{example} --help")).assert_exit(0);
    }
}

#[test]
fn completions_know_each_commands_own_flags() {
    let folder = Sandbox::new(&[]);
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        let outcome = folder.run(&format!("completions {shell}"));
        let script = &outcome.assert_exit(0).stdout;
        assert!(script.contains("rehearse") && script.contains("older-than"), "{shell}");
    }
}

#[test]
fn bash_completes_a_flag() {
    let folder = Sandbox::new(&[]);
    folder.write("completions", folder.run("completions bash").stdout);
    let script = "source ./completions; COMP_WORDS=(pintail prune --old); COMP_CWORD=2
        _pintail pintail --old prune; echo ${COMPREPLY[@]}";
    let output = folder.command("bash").args(["-c", script]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "--older-than\n");
}

#[test]
fn a_flag_for_any_command_may_stand_at_any_level_and_the_last_counts() {
    let project = crate::fixture::project(&[("models/a.sql", "select 1")]);
    for (arguments, folder) in [
        ("--target-path one docs generate", "one"),
        ("docs --target-path two generate", "two"),
        ("--target-path lost docs generate --target-path three", "three"),
    ] {
        project.run(arguments).assert_exit(0);
        assert!(project.path(folder).join("catalog.json").exists(), "{arguments}");
    }
    assert!(!project.path("lost").exists());
    project.run("--warn-error run --select nothing").assert_exit(2);
    project.run("--warn-error run --select nothing --no-warn-error").assert_exit(0);
}
