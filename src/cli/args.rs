//! The command line's grammar, and what was said on it.

use clap::{Arg, ArgAction, ArgMatches, Command};

use super::flags::{FLAGS, Flag, Takes};
use crate::{DBT_VERSION, JsonMap};

/// Each command's name, what it does, and an example.
#[rustfmt::skip]
const COMMANDS: [(&str, &str, &str); 26] = [
    ("build", "Load seeds, build models and snapshots, and test each before going on", "build --select +orders"),
    ("run", "Build models", "run --target dev --select staging"),
    ("test", "Run data tests and unit tests", "test --select orders"),
    ("seed", "Load CSV files", "seed --full-refresh"),
    ("snapshot", "Record what has changed in snapshots' sources", "snapshot --target prod"),
    ("compile", "Render SQL without running it", "compile --inline \"select * from {{ ref('orders') }}\""),
    ("show", "Preview the rows of a model or a query", "show --select orders --limit 10"),
    ("list", "List nodes", "ls --select tag:daily --output json"),
    ("graph", "Draw a selection as a tree, Mermaid or DOT", "graph --select +orders --output mermaid"),
    ("parse", "Check that the project can be understood, and write manifest.json", "parse --target prod"),
    ("retry", "Run what failed or was skipped last time", "retry"),
    ("clone", "Take another environment's relations without building them", "clone --from prod --select marts"),
    ("run-operation", "Call a macro", "run-operation grant_all --args '{schema: marts}'"),
    ("envs", "Show where each model lands, and as what, in every target", "envs --targets dev,prod --select marts"),
    ("explain", "Show where a model's config and name come from", "explain orders --target prod"),
    ("check", "Look for mistakes in how the targets are set up", "check --output github"),
    ("rehearse", "Build a target's configuration twice in a throwaway database", "rehearse --target prod"),
    ("diff", "Compare a model's columns and rows with another target's", "diff orders --against prod --key order_id"),
    ("prune", "List, and with --yes drop, what was built and no model owns now", "prune --older-than 30d --yes"),
    ("deps", "Install packages", "deps --upgrade"),
    ("init", "Start a project with dev, CI and prod targets", "init my_shop"),
    ("debug", "Check the project, the profile and the connection", "debug --target prod"),
    ("clean", "Delete the clean-targets", "clean"),
    ("freshness", "Check how long ago each source was loaded", "source freshness --select source:shop"),
    ("generate", "Write catalog.json and the page target/index.html", "docs generate"),
    ("serve", "Serve the page on this machine only", "docs serve --port 8080"),
];

pub fn grammar() -> Command {
    let named = |name: &str| {
        COMMANDS.iter().filter(|(known, ..)| *known == name).map(command).collect::<Vec<_>>()
    };
    let group = |name: &'static str, about: &'static str, example: &str| {
        described(name, about, example).subcommand_required(true)
    };
    let completions = described(
        "completions",
        "Print completions for a shell",
        "completions zsh > ~/.zfunc/_pintail",
    );
    let shells =
        clap::builder::PossibleValuesParser::new(["bash", "zsh", "fish", "elvish", "powershell"]);
    let version = format!(
        "{} (dbt-core {DBT_VERSION}, DuckDB {})",
        env!("CARGO_PKG_VERSION"),
        crate::engine::duckdb::library_version()
    );
    described("pintail", "Runs dbt projects on DuckDB", "build --target dev")
        .version(version)
        .disable_version_flag(true)
        .arg(
            Arg::new("version")
                .long("version")
                .short('V')
                .short_alias('v')
                .action(ArgAction::Version)
                .help("Print the version"),
        )
        .subcommand_required(true)
        .arg_required_else_help(true)
        .args_override_self(true)
        .subcommands(COMMANDS[..COMMANDS.len() - 3].iter().map(command))
        .subcommand(
            group("source", "Work with sources", "source freshness")
                .subcommands(named("freshness")),
        )
        .subcommand(
            group("docs", "Make and serve the project's page", "docs generate")
                .subcommands(named("generate"))
                .subcommands(named("serve")),
        )
        .subcommand(
            completions
                .arg(Arg::new("names").value_name("SHELL").required(true).value_parser(shells)),
        )
}

/// Only the command that is used pays for building its flags. That is why flags for any command are
/// added to each, and are not clap's global ones, which it would copy into them all.
fn described(name: &'static str, about: &'static str, example: &str) -> Command {
    let with_flags = |command: Command| {
        let name = command.get_name().to_owned();
        let (global, own): (Vec<_>, Vec<_>) = FLAGS
            .iter()
            .filter(|flag| flag.is_for(&name))
            .partition(|flag| flag.commands.is_empty());
        let arguments = |flag| arguments(flag, &name);
        let global =
            global.into_iter().flat_map(arguments).map(|arg| arg.help_heading("Global options"));
        command.args(own.into_iter().flat_map(arguments)).args(global)
    };
    Command::new(name)
        .about(about)
        .after_help(format!("Example:\n  pintail {example}"))
        .defer(with_flags)
}

fn command(&(name, about, example): &(&'static str, &'static str, &'static str)) -> Command {
    let names = |placeholder: &'static str, help: &'static str| {
        Arg::new("names").value_name(placeholder).help(help).required(true)
    };
    let command = described(name, about, example);
    match name {
        "list" => command.visible_alias("ls"),
        "freshness" => command.alias("snapshot-freshness"),
        "run-operation" => command.arg(names("MACRO", "The macro to call")),
        "explain" => command.arg(names("MODEL", "A model, seed or snapshot")),
        "init" => command.arg(names("NAME", "The project's name and folder")),
        "diff" => command.arg(names("MODEL", "The models to compare").num_args(1..)),
        "prune" => command.arg(
            names("NAME", "Only these, even if they would otherwise be kept")
                .num_args(1..)
                .required(false),
        ),
        _ => command,
    }
}

fn arguments(flag: &Flag, command: &str) -> Vec<Arg> {
    let arg = Arg::new(flag.name)
        .long(flag.name)
        .short(flag.short())
        .help(flag.help)
        .hide(flag.help.is_empty());
    let arg = match flag.name {
        "select" if command != "list" => arg.aliases(["models", "model"]).short_alias('m'),
        "models" => arg.alias("model"),
        "resource-type" | "exclude-resource-type" => arg.alias(format!("{}s", flag.name)),
        _ => arg,
    };
    vec![match flag.takes {
        Takes::Switch(default) => {
            let negated = format!("no-{}", flag.name);
            let off = Arg::new(&negated)
                .long(&negated)
                .action(ArgAction::SetTrue)
                .overrides_with(flag.name);
            // Help shows the one that changes something.
            let (initial, rest) = flag.help.split_at(flag.help.len().min(1));
            let off = off
                .help(format!("Do not {}{rest}", initial.to_lowercase()))
                .hide(!default || flag.help.starts_with("Always"));
            return vec![arg.action(ArgAction::SetTrue).hide(default || flag.help.is_empty()), off];
        }
        Takes::One(placeholder) => arg
            .value_name(placeholder)
            .allow_negative_numbers(true)
            .allow_hyphen_values(placeholder == "SQL"),
        Takes::Choice(choices) => {
            arg.value_name("HOW").value_parser(choices.to_vec()).ignore_case(true)
        }
        Takes::Many(placeholder) => {
            arg.value_name(placeholder).num_args(1..).action(ArgAction::Append)
        }
        Takes::Mapping => arg.value_name("YAML"),
    }]
}

/// The command and the flags that were given, under dbt's names.
pub fn given(matches: &ArgMatches) -> JsonMap {
    let levels: Vec<_> =
        std::iter::successors(Some(("", matches)), |(_, outer)| outer.subcommand()).collect();
    let which = levels.last().map_or("", |(name, _)| name);
    let mut given = JsonMap::from_iter([("which".to_owned(), which.into())]);
    // Of a flag that stands both before the command and after it, the later counts.
    levels.into_iter().for_each(|(name, matches)| add_flags(&mut given, name, matches));
    given
}

fn add_flags(given: &mut JsonMap, command: &str, matches: &ArgMatches) {
    let texts = |name: &str| {
        matches
            .try_get_many::<String>(name)
            .ok()
            .flatten()
            .map(|values| values.cloned().collect::<Vec<_>>())
    };
    given.extend(texts("names").map(|names| ("names".to_owned(), names.into())));
    for flag in FLAGS.iter().filter(|flag| flag.is_for(command)) {
        let is_set = |name: &str| matches.try_get_one::<bool>(name).ok().flatten() == Some(&true);
        let value = match flag.takes {
            Takes::Switch(_) => (is_set(flag.name) || is_set(&format!("no-{}", flag.name)))
                .then(|| is_set(flag.name).into()),
            Takes::Many(_) => texts(flag.name).map(Into::into),
            _ => texts(flag.name).map(|mut values| values.pop().into()),
        };
        given.extend(value.map(|value| (flag.key(), value)));
    }
}
