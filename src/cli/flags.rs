//! Every flag, in one table: its spelling, which commands take it, and its default.
//! Flags keep dbt's names, so that `run_results.json` can be replayed by either program.

use serde::Deserialize;

#[derive(Clone, Copy)]
pub enum Takes {
    /// `--name` and `--no-name`, with its default.
    Switch(bool),
    /// One value, under this placeholder.
    One(&'static str),
    Choice(&'static [&'static str]),
    Many(&'static str),
    /// A YAML mapping.
    Mapping,
}

pub struct Flag {
    pub name: &'static str,
    pub takes: Takes,
    /// The commands that take it. With none, it may stand anywhere.
    pub commands: &'static str,
    /// Empty for one that is accepted for dbt's sake and has no effect.
    pub help: &'static str,
}

impl Flag {
    /// Its name in `run_results.json` and under `flags:`.
    pub fn key(&self) -> String {
        match self.name {
            "resource-type" | "exclude-resource-type" => {
                format!("{}s", self.name.replace('-', "_"))
            }
            name => name.replace('-', "_"),
        }
    }

    pub fn is_for(&self, command: &str) -> bool {
        self.commands.is_empty()
            || self
                .commands
                .split(' ')
                .any(|known| known == command || (known == SELECTING && is_selecting(command)))
    }

    pub fn short(&self) -> Option<char> {
        let shorts = [
            ("select", 's'),
            ("models", 'm'),
            ("target", 't'),
            ("quiet", 'q'),
            ("debug", 'd'),
            ("fail-fast", 'x'),
            ("full-refresh", 'f'),
            ("yes", 'y'),
            ("output", 'o'),
            ("record-timing-info", 'r'),
        ];
        shorts.into_iter().find(|(name, _)| *name == self.name).map(|(_, short)| short)
    }

    /// Whether `DBT_NAME` sets it, as in dbt.
    pub fn has_variable(&self) -> bool {
        const WITHOUT: &str = "select models exclude selector vars threads args inline inline-direct limit output output-keys yes key rule \
            older-than targets against data from watch upgrade lock source add-package port browser compile static empty-catalog show \
            connection config-dir";
        !WITHOUT.split(' ').any(|name| name == self.name)
    }
}

const SELECTING: &str = "selecting";

fn is_selecting(command: &str) -> bool {
    "run build test seed snapshot compile show list clone freshness generate envs check rehearse graph".split(' ').any(|known| known == command)
}

const fn flag(
    name: &'static str,
    takes: Takes,
    commands: &'static str,
    help: &'static str,
) -> Flag {
    Flag { name, takes, commands, help }
}

const fn without_effect(name: &'static str, takes: Takes) -> Flag {
    flag(name, takes, "", "")
}

use Takes::{Choice, Many, Mapping, One, Switch};

const LEVELS: Takes = Choice(&["debug", "info", "warn", "error", "none"]);
const FORMATS: Takes = Choice(&["text", "json", "debug", "default"]);

#[rustfmt::skip]
pub const FLAGS: &[Flag] = &[
    flag("select", Many("SELECTOR"), SELECTING, "The nodes to take: names, folders, tag:x, +model+ and so on"),
    flag("models", Many("SELECTOR"), "list", "As --select, for models only"),
    flag("exclude", Many("SELECTOR"), SELECTING, "The nodes to leave out"),
    flag("selector", One("NAME"), SELECTING, "A selector from selectors.yml"),
    flag("resource-type", Many("TYPE"), "build list clone test envs graph", "Only these kinds of node"),
    flag("exclude-resource-type", Many("TYPE"), "build list clone test envs graph", "Not these kinds of node"),
    flag("full-refresh", Switch(false), "run build seed compile show clone retry", "Rebuild incremental models and seeds from nothing"),
    flag("empty", Switch(false), "run build compile snapshot rehearse", "Read no rows from refs and sources"),
    flag("sample", One("PERIOD"), "run build", "Read only a period, such as '3 days', of parents that have an event_time"),
    flag("event-time-start", One("TIME"), "run build rehearse", "The start of a microbatch backfill"),
    flag("event-time-end", One("TIME"), "run build rehearse", "The end of a microbatch backfill, which is left out"),
    flag("store-failures", Switch(false), "build test", "Keep each test's failing rows in a table"),
    flag("watch", Switch(false), "run build", "On each save, rebuild what changed and what lies below it"),
    flag("defer-to", One("TARGET"), "run build test snapshot compile show generate run-operation", "Read unbuilt parents from this target"),
    flag("from", One("TARGET"), "clone", "The target to clone"),
    flag("inline", One("SQL"), "compile show", "A query, in place of a selection"),
    flag("inline-direct", One("SQL"), "show", "A query, run as it is with no Jinja"),
    flag("limit", One("ROWS"), "show", "How many rows to show; -1 for all [default: 5]"),
    flag("introspect", Switch(true), "compile show", "Let templates query the database"),
    flag("inject-ephemeral-ctes", Switch(true), "compile", "Put ephemeral models into the SQL"),
    flag("output", Choice(&["text", "json"]), "compile show explain rehearse diff prune", "How to print"),
    flag("output", Choice(&["selector", "name", "path", "json"]), "list", "How to print each node"),
    flag("output", Choice(&["text", "json", "markdown"]), "envs", "How to print"),
    flag("output", Choice(&["text", "json", "github"]), "check", "How to print"),
    flag("output", Choice(&["tree", "mermaid", "dot"]), "graph", "How to draw"),
    flag("output", One("PATH"), "freshness", "Where to write sources.json"),
    flag("output-keys", Many("KEY"), "list", "The fields for --output json"),
    flag("args", Mapping, "run-operation", "The macro's arguments"),
    flag("targets", Many("TARGET"), "envs check", "The targets to look at [default: all]"),
    flag("rule", Many("RULE"), "check", "Only these rules"),
    flag("data", One("TARGET"), "rehearse", "The target whose sources are read [default: the profile's]"),
    flag("against", One("TARGET"), "diff", "The target to compare with"),
    flag("key", Many("COLUMN"), "diff", "The columns that identify a row [default: the model's unique_key]"),
    flag("older-than", One("AGE"), "prune", "Also clear dev and CI environments that have not run for this long, such as 30d"),
    flag("upgrade", Switch(false), "deps", "Take the newest versions allowed, whatever package-lock.yml says"),
    flag("lock", Switch(false), "deps", "Write package-lock.yml and install nothing"),
    flag("add-package", One("PACKAGE"), "deps", "Add PACKAGE@VERSION to packages.yml"),
    flag("source", Choice(&["hub", "git", "local"]), "deps", "Where --add-package comes from"),
    flag("compile", Switch(true), "generate", "Compile the project first"),
    flag("empty-catalog", Switch(false), "generate", "Do not ask the database for columns"),
    flag("static", Switch(false), "generate", "Also write the page as static_index.html"),
    flag("port", One("PORT"), "serve", "The port to listen on [default: 8080]"),
    flag("host", One("HOST"), "serve", "The loopback address to listen on [default: 127.0.0.1]"),
    flag("browser", Switch(true), "serve", "Open the page in a browser"),
    flag("connection", Switch(false), "debug", "Check only the connection"),
    flag("config-dir", Switch(false), "debug", "Print the folder that holds profiles.yml"),
    flag("clean-project-files-only", Switch(true), "clean", "Always on: nothing outside the project is deleted"),

    flag("target", One("TARGET"), "", "The target of the profile to use"),
    flag("vars", Mapping, "", "Variables, as YAML: '{day: 2024-01-31}'"),
    flag("project-dir", One("FOLDER"), "", "The project's folder [default: the nearest with dbt_project.yml]"),
    flag("profiles-dir", One("FOLDER"), "", "The folder of profiles.yml [default: this one, then ~/.dbt]"),
    flag("profile", One("NAME"), "", "The profile to use in place of the project's"),
    flag("threads", One("COUNT"), "", "How many nodes may run at once"),
    flag("fail-fast", Switch(false), "", "Stop at the first failure"),
    flag("yes", Switch(false), "", "Write to a protected target, or let prune drop, without asking"),
    flag("lock-timeout", One("SECONDS"), "", "How long to wait for a database that another program has [default: 10]"),
    flag("state", One("FOLDER"), "", "Saved artifacts, for state:, result:, --defer, clone and retry"),
    flag("defer", Switch(false), "", "Read unbuilt parents from where the saved state has them"),
    flag("defer-state", One("FOLDER"), "", "Saved artifacts for --defer alone"),
    flag("favor-state", Switch(false), "", "When deferring, prefer the other relation even to one of our own"),
    flag("indirect-selection", Choice(&["eager", "cautious", "buildable", "empty"]), "", "Which tests come along with a selected node"),
    flag("warn-error", Switch(false), "", "Treat warnings as errors"),
    flag("warn-error-options", Mapping, "", "Which warnings to raise or silence: '{error: all, warn: [NothingToDo]}'"),
    flag("version-check", Switch(true), "", "Enforce require-dbt-version"),
    flag("quiet", Switch(false), "", "Print only errors and what was asked for"),
    flag("debug", Switch(false), "", "Print each statement"),
    flag("print", Switch(true), "", "Show what templates print()"),
    flag("use-colors", Switch(true), "", "Use colour on a terminal"),
    flag("log-format", FORMATS, "", "The form of the output"),
    flag("log-format-file", FORMATS, "", "The form of the log file"),
    flag("log-level", LEVELS, "", "The least that is printed"),
    flag("log-level-file", LEVELS, "", "The least that is logged"),
    flag("log-path", One("FOLDER"), "", "The folder of dbt.log [default: logs]"),
    flag("log-file-max-bytes", One("BYTES"), "", "The size at which a new log file is begun"),
    flag("target-path", One("FOLDER"), "", "The folder for artifacts [default: target]"),
    flag("write-json", Switch(true), "", "Write manifest.json and run_results.json"),

    without_effect("partial-parse", Switch(false)),
    // Where `run_results.json` has this off, `dbt retry` reads none of the project.
    without_effect("partial-parse-file-diff", Switch(true)),
    without_effect("partial-parse-file-path", One("PATH")),
    without_effect("static-parser", Switch(false)),
    without_effect("use-experimental-parser", Switch(false)),
    without_effect("populate-cache", Switch(false)),
    without_effect("cache-selected-only", Switch(false)),
    without_effect("log-cache-events", Switch(false)),
    without_effect("macro-debugging", Switch(false)),
    without_effect("printer-width", One("WIDTH")),
    without_effect("record-timing-info", One("PATH")),
    without_effect("send-anonymous-usage-stats", Switch(false)),
    without_effect("upload-to-artifacts-ingest-api", Switch(false)),
    without_effect("single-threaded", Switch(false)),
    without_effect("show-all-deprecations", Switch(false)),
    without_effect("show-resource-report", Switch(false)),
    without_effect("use-colors-file", Switch(false)),
    without_effect("use-fast-test-edges", Switch(false)),
    without_effect("sqlparse", One("OPTIONS")),
    flag("show", Switch(false), "seed build", ""),
    flag("export-saved-queries", Switch(false), "build", ""),
    flag("include-saved-query", Switch(false), "build", ""),
    flag("skip-profile-setup", Switch(false), "init", ""),
];

/// What a project may set under `flags:` that is no flag of the command line: its default, and
/// whether pintail acts on the other value.
pub const BEHAVIOURS: [(&str, bool, bool); 8] = [
    ("skip_nodes_if_on_run_start_fails", false, true),
    ("source_freshness_run_project_hooks", true, true),
    ("enable_truthy_nulls_equals_macro", false, true),
    ("duckdb_float_as_double", false, true),
    ("require_ref_searches_node_package_before_root", false, true),
    ("require_resource_names_without_spaces", true, true),
    ("require_generic_test_arguments_property", true, true),
    ("require_explicit_package_overrides_for_builtin_materializations", true, false),
];

/// The resolved flags that commands read by name.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Flags {
    pub which: String,
    /// The command's own words: a macro, models, a project's name.
    pub names: Vec<String>,
    pub select: Vec<String>,
    pub exclude: Vec<String>,
    pub selector: Option<String>,
    pub resource_types: Vec<String>,
    pub exclude_resource_types: Vec<String>,
    pub watch: bool,
    pub defer_to: Option<String>,
    pub from: Option<String>,
    pub inline: Option<String>,
    pub output: String,
    pub output_keys: Vec<String>,
    pub targets: Vec<String>,
    pub rule: Vec<String>,
    pub data: Option<String>,
    pub against: Option<String>,
    pub key: Vec<String>,
    pub older_than: Option<String>,
    pub add_package: Option<String>,
    pub source: Option<String>,
    pub host: Option<String>,
    pub target: Option<String>,
    pub project_dir: Option<std::path::PathBuf>,
    pub profiles_dir: Option<std::path::PathBuf>,
    pub profile: Option<String>,
    pub yes: bool,
    pub state: Option<String>,
    pub defer: bool,
    pub defer_state: Option<String>,
    pub favor_state: bool,
    pub indirect_selection: String,
    pub quiet: bool,
    pub debug: bool,
    pub print: bool,
    pub use_colors: bool,
    pub log_format: String,
    pub log_format_file: String,
    pub log_level: String,
    pub log_level_file: String,
    pub log_path: Option<String>,
    pub target_path: Option<String>,
    pub write_json: bool,
}

/// Lists may be given as `a b`, `"a b"` or `a,b`.
pub fn words(list: &[String]) -> Vec<&str> {
    list.iter().flat_map(|item| item.split([',', ' '])).filter(|word| !word.is_empty()).collect()
}
