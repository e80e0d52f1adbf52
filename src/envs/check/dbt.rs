//! The rule about what pintail accepts, and dbt would refuse or build differently.

use std::sync::Arc;

use super::code::{Written, all_jinja};
use super::{Finding, Subject};
use crate::context::{MacroResolver, Relation};
use crate::diagnostic::Result;
use crate::envs::resolved;
use crate::invocation::parse_time;
use crate::jinja::{StaticCall, Template, Value};
use crate::manifest::{ConfigKey, FixtureFormat, Kind, Node, UnitTestInput};
use crate::parse::Parsed;
use crate::project::yaml::Yaml;
use crate::project::{PackageId, plain_text};

/// The words that DuckDB does not take for a column's name without quotes.
const RESERVED: &str = "all analyse analyze and anti any array as asc asof asymmetric at \
    authorization binary both by case cast check collate collation column concurrently constraint \
    create cross default deferrable desc describe distinct do else end except false fetch for \
    foreign freeze from full glob group having ilike in initially inner intersect into is isnull \
    join lambda lateral leading left like limit natural not notnull null offset on only or order \
    outer overlaps pivot pivot_longer pivot_wider placing positional primary qualify references \
    returning right select semi show similar some summarize symmetric table tablesample then to \
    trailing true union unique unpack unpivot using variadic verbose when where window with";

pub fn differs_under_dbt(subject: &Subject) -> Result<Vec<Finding>> {
    let root = subject.workspace.project.root();
    let mut findings = Vec::new();
    if root.name.contains('-')
        && let Some(name) = root.spec.get("name")
    {
        findings.push(Finding::new(
            &name.place,
            "dbt refuses a hyphen in a project's name",
            format!("name it `{}`", root.name.replace('-', "_")),
        ));
    }
    let all = || resolved(subject.environments).map(|(_, parsed)| parsed);
    let on_duckdb = all().find(|parsed| parsed.globals.target.is_duckdb());
    for written in all_jinja(subject) {
        findings.extend(in_text(&written));
        findings.extend(in_calls(&written, "-hook", call_with_both_spellings));
        if on_duckdb.is_some() {
            findings.extend(in_calls(&written, "dateadd", quoted_date));
        }
    }
    let files = root.properties.iter().map(|file| &file.yaml).chain([&root.spec]);
    findings.extend(files.flat_map(hooks_spelled_twice));
    for parsed in all() {
        findings.extend(dispatches_to_nothing(parsed));
        findings.extend(described_again(parsed));
        findings.extend(snapshots_without_config(parsed));
        for node in own_nodes(parsed) {
            findings.extend(name_with_a_space(node));
            findings.extend(seed_with_a_parent(node));
        }
    }
    if let Some(parsed) = on_duckdb {
        for node in own_nodes(parsed) {
            findings.extend(seed_columns(node, parsed));
            findings.extend(empty_merge_clauses(node));
            findings.extend(rows_given_for_a_file(node, parsed));
        }
    }
    Ok(findings)
}

fn own_nodes(parsed: &Parsed) -> impl Iterator<Item = &Arc<Node>> {
    parsed.manifest.nodes().iter().filter(|node| node.package == *parsed.globals.root_name())
}

fn in_text(written: &Written) -> Vec<Finding> {
    let text = written.text;
    let mut findings = Vec::new();
    let mut differs = |mark: &str, message: &str, fix: &str| {
        findings.push(written.finding(&written.place.narrowed_to(mark), message, fix));
    };
    if text.contains("\\\"")
        && written.is_in_yaml()
        && Template::compile(text, written.place).is_err()
    {
        differs(
            "\\\"",
            "inside single quotes YAML keeps this backslash, and dbt fails on it",
            "drop the backslashes",
        );
    }
    if text.match_indices("as_bool").any(|(at, _)| misleads_as_bool(written, at)) {
        differs(
            "as_bool",
            "dbt's as_bool converts only a final result, so in a condition the text 'false' counts as true",
            "compare the text: `| lower == 'true'`",
        );
    }
    for (older, instead) in
        [("raw_sql", "use `node.raw_code`"), ("root_path", "use `node.original_file_path`")]
    {
        if text.contains(older) && text.contains("macro generate_") {
            let message =
                format!("dbt no longer gives a node `{older}`, and renders it as nothing");
            differs(older, &message, instead);
        }
    }
    findings
}

/// Whether the `as_bool` at `at` stands in a condition, where dbt leaves text. In YAML it makes
/// text even of a boolean.
fn misleads_as_bool(written: &Written, at: usize) -> bool {
    fn words(text: &str) -> Vec<&str> {
        let parts = text.split(|c: char| !c.is_alphanumeric() && c != '_');
        parts.filter(|word| !word.is_empty()).collect()
    }
    let (before, after) = written.text.split_at(at);
    let tag = &before[before.rfind("{{").max(before.rfind("{%")).unwrap_or(0)..];
    let (earlier, later) = (words(tag), words(after.split(['}', ',']).next().unwrap_or_default()));
    let branch = earlier.iter().rfind(|word| ["if", "elif", "else"].contains(word));
    let is_condition = matches!(branch, Some(&"if" | &"elif"))
        || matches!(earlier[..], ["not", ..])
        || matches!(later[..], [_, "and" | "or", ..]);
    // As in `var('small', false) | as_bool`.
    let operand =
        tag.trim_end_matches(|c: char| c.is_whitespace() || "|)".contains(c)).to_lowercase();
    let is_given_bool =
        !tag.contains("env_var") && ["true", "false"].iter().any(|end| operand.ends_with(end));
    is_condition && !operand.ends_with(']') && (written.is_in_yaml() || !is_given_bool)
}

/// Asks `rule` about each call, if the text holds `mark`. Compiling all of a project again is slow.
fn in_calls(
    written: &Written,
    mark: &str,
    rule: fn(&StaticCall) -> Option<Finding>,
) -> Vec<Finding> {
    let template = written.text.contains(mark).then(|| written.template()).flatten();
    let calls = template.map(|template| template.calls()).unwrap_or_default();
    let found = calls.iter().filter_map(rule);
    found.map(|finding| Finding { node: written.node.cloned(), ..finding }).collect()
}

/// None if it is not given, and `Some(None)` if it is not literal text.
fn text_argument<'c>(call: &'c StaticCall, at: usize, name: &str) -> Option<Option<&'c str>> {
    let named = call.named.iter().find(|(key, ..)| key == name).map(|(_, value, _)| value);
    Some(call.positional.get(at).or(named)?.as_ref().and_then(Value::as_str))
}

fn quoted_date(call: &StaticCall) -> Option<Finding> {
    let date = text_argument(call, 2, "from_date_or_timestamp")??;
    let is_quoted = date.starts_with('\'') && date.ends_with('\'');
    (is_quoted && matches!(call.callee.as_str(), "dbt.dateadd" | "dateadd")).then(|| {
        Finding::new(
            &call.place,
            "under dbt-duckdb, dateadd fails on a quoted date",
            "write `date '2024-01-31'`",
        )
    })
}

const ONE_SPELLING: &str = "list all the hooks under one of them";

fn call_with_both_spellings(call: &StaticCall) -> Option<Finding> {
    let has = |key: &str| call.place.text().contains(key);
    let (key, other) = hook_spellings().find(|(key, other)| has(key) && has(other))?;
    let message = format!("dbt refuses `{key}` and `{other}` in one call of config()");
    (call.callee == "config").then(|| Finding::new(&call.place, message, ONE_SPELLING))
}

fn hooks_spelled_twice(yaml: &Yaml) -> Vec<Finding> {
    let entry =
        |key: &str| yaml.entries().iter().find(|entry| entry.name.trim_start_matches('+') == key);
    let lost = hook_spellings().filter_map(|(key, other)| {
        let lost = entry(&other).and(entry(key))?;
        let message = format!("dbt runs only one of `{key}` and `{other}`");
        Some(Finding::new(&lost.place, message, ONE_SPELLING))
    });
    let below = yaml.entries().iter().flat_map(|entry| entry.value.one_or_many());
    lost.chain(below.flat_map(hooks_spelled_twice)).collect()
}

fn hook_spellings() -> impl Iterator<Item = (&'static str, String)> {
    ConfigKey::HOOKS.into_iter().map(|key| (key.name(), key.name().replace('-', "_")))
}

/// dbt resolves every `adapter.dispatch` that it can read as it loads, called or not.
fn dispatches_to_nothing(parsed: &Parsed) -> Vec<Finding> {
    let macros = &parsed.globals.macros;
    let mut findings = Vec::new();
    for info in macros.all().iter().filter(|info| !info.is_built_in()) {
        if !info.definition.whole.text().contains("dispatch") {
            continue;
        }
        let package = macros.namespace(&info.package).unwrap_or(PackageId::ROOT);
        let calls = info.definition.template().map(Template::calls).unwrap_or_default();
        for call in calls.iter().filter(|call| call.callee == "adapter.dispatch") {
            let Some(Some(name)) = text_argument(call, 0, "macro_name") else { continue };
            // dbt and its other adapters have macros that pintail has not.
            let namespace = match text_argument(call, 1, "macro_namespace") {
                Some(Some(namespace)) if namespace != "dbt" => Some(namespace),
                None if parsed.globals.target.is_duckdb()
                    && !MacroResolver::is_only_in_dbt(name) =>
                {
                    None
                }
                _ => continue,
            };
            if let Err(error) = macros.dispatch(package, name, namespace) {
                let message =
                    format!("dbt refuses this even if it is never called: {}", error.message);
                findings.push(Finding::new(&call.place, message, format!("add `default__{name}`")));
            }
        }
    }
    findings
}

/// The entries under `section` in the root project's properties files, each with its name.
fn own_entries<'p>(
    parsed: &'p Parsed,
    section: &'p str,
) -> impl Iterator<Item = (&'p Yaml, &'p Yaml)> {
    let files = parsed.globals.project.root().properties.iter();
    let entries = files.flat_map(move |file| file.yaml.list(section).unwrap_or_default());
    entries.filter_map(|entry| Some((entry, entry.get("name")?)))
}

fn described_again(parsed: &Parsed) -> Vec<Finding> {
    let root = parsed.globals.root_name();
    let finding = |kind: Kind, name: &Yaml| {
        let mut nodes = parsed
            .manifest
            .named(name.as_str()?)
            .map(|(_, node)| node)
            .filter(|node| node.kind == kind);
        let node = nodes.next()?;
        let is_own = |node: &Arc<Node>| node.package == *root && node.kind == kind;
        let has_namesake = || {
            let mut others = nodes.chain(&parsed.manifest.disabled);
            is_own(node) || others.any(|other| is_own(other) && other.name == node.name)
        };
        let (describer, _) = node.patch_path.as_ref()?.split_once("://")?;
        if describer == &**root || has_namesake() {
            return None;
        }
        let message = format!(
            "dbt refuses a second entry for `{}`, which `{describer}` describes",
            node.name
        );
        Some(
            Finding::new(&name.place, message, "remove it, and set any config in dbt_project.yml")
                .of(node),
        )
    };
    let sections = [("models", Kind::Model), ("seeds", Kind::Seed), ("snapshots", Kind::Snapshot)];
    let entries = sections.into_iter().flat_map(|(section, kind)| {
        own_entries(parsed, section).map(move |(_, name)| (kind, name))
    });
    entries.filter_map(|(kind, name)| finding(kind, name)).collect()
}

/// dbt names and tags a snapshot of a `relation` only as it applies the entry's `config`.
fn snapshots_without_config(parsed: &Parsed) -> impl Iterator<Item = Finding> {
    let target = &parsed.globals.target;
    own_entries(parsed, "snapshots").filter_map(move |(entry, name)| {
        if entry.get("relation").is_none() || !entry.map("config").ok()?.is_empty() {
            return None;
        }
        let (_, node) = parsed.manifest.named(name.as_str()?).find(|(_, node)| node.kind == Kind::Snapshot)?;
        let is_named_alike =
            node.database == target.database && node.schema == target.schema && node.alias == node.name;
        let message = format!(
            "`{0}` has no `config:`, so dbt gives it no tags and builds it as {1}.{0}, whatever dbt_project.yml says",
            node.name, target.schema
        );
        (!is_named_alike || !node.tags.is_empty())
            .then(|| Finding::new(&name.place, message, "give it a `config:` with any one setting").of(node))
    })
}

fn name_with_a_space(node: &Arc<Node>) -> Option<Finding> {
    ((node.kind == Kind::Test || node.kind.is_refable()) && node.name.contains(' ')).then(|| {
        let message =
            format!("dbt refuses the space in the {}'s name `{}`", node.kind.name(), node.name);
        Finding::new(&node.place, message, format!("name it `{}`", node.name.replace(' ', "_")))
            .of(node)
    })
}

fn seed_with_a_parent(node: &Arc<Node>) -> Option<Finding> {
    let (wanted, place) = node.refs.first().filter(|_| node.kind == Kind::Seed)?;
    let message = format!("dbt refuses {wanted} in a seed's hook");
    Some(
        Finding::new(place, message, "move the statement to a model's hook, or to `on-run-end`")
            .of(node),
    )
}

fn empty_merge_clauses(node: &Arc<Node>) -> Option<Finding> {
    let clauses = node.config.value(ConfigKey::MergeClauses).as_object()?;
    let lists: Vec<_> =
        ["when_matched", "when_not_matched"].iter().filter_map(|key| clauses.get(*key)).collect();
    let is_empty =
        lists.is_empty() || lists.iter().any(|list| list.as_array().is_some_and(Vec::is_empty));
    let merges =
        node.is_incremental() && node.config.text(ConfigKey::IncrementalStrategy) == Some("merge");
    (merges && is_empty).then(|| {
        Finding::about(
            node,
            ConfigKey::MergeClauses,
            "dbt-duckdb refuses `merge_clauses` that is empty or has an empty list, from the second run on",
            "leave out what is empty",
        )
    })
}

fn rows_given_for_a_file(node: &Arc<Node>, parsed: &Parsed) -> Option<Finding> {
    let test = node.unit_test()?;
    let inputs = node.parents.iter().flat_map(|model| &parsed.manifest[*model].parents);
    let source = inputs.map(|id| &parsed.manifest[*id]).find(|input| {
        let is_mocked_by_rows = |given: &UnitTestInput| {
            given.fixture.format != FixtureFormat::Sql
                && given.input.starts_with("source")
                && given.input.contains(&input.name)
        };
        test.given.iter().any(is_mocked_by_rows)
            && Relation::readable(input, &parsed.globals)
                .is_ok_and(|relation| relation.is_external())
    })?;
    let message = format!("dbt cannot learn the columns of `{}`, which is a file", source.label());
    Some(Finding::new(&node.place, message, "give its rows with `format: sql`").of(node))
}

fn seed_columns(node: &Arc<Node>, parsed: &Parsed) -> Vec<Finding> {
    // Those that dbt hashes, which are quick to read.
    if node.kind != Kind::Seed || node.checksum.as_ref().is_none_or(|(kind, _)| *kind != "sha256") {
        return Vec::new();
    }
    let mut findings = Vec::new();
    let mut differs = |message: String, fix: String| {
        findings.push(Finding::new(&node.place, message, fix).of(node))
    };
    for column in crate::run::columns_unlike_dbts(node, &parsed.globals).unwrap_or_default() {
        differs(
            format!("dbt would fail to load `{column}`, or round it"),
            format!("give `{column}` a type under `column_types`"),
        );
    }
    let Some((header, rows)) = cells(node, parsed) else { return findings };
    let is_copied = node.config.get_by_name("fast").is_none_or(|fast| *fast != false);
    for (at, column) in header.iter().enumerate() {
        if node.config.flag(ConfigKey::QuoteColumns) == Some(false)
            && RESERVED.split_whitespace().any(|word| column.trim().eq_ignore_ascii_case(word))
        {
            differs(
                format!("dbt does not quote the column `{column}`, which is a reserved word"),
                format!("rename `{column}`, or drop `quote_columns: false`"),
            );
        }
        let values = || rows.iter().filter_map(|row| row.get(at));
        let is_typed = || match node.config.value(ConfigKey::ColumnTypes).get(column) {
            Some(declared) => {
                let declared = plain_text(declared).to_lowercase();
                !["char", "text", "string"].iter().any(|word| declared.contains(word))
            }
            None => values().map(str::trim).all(|value| {
                ["", "null", "true", "false"].iter().any(|word| value.eq_ignore_ascii_case(word))
                    || value.parse::<f64>().is_ok()
                    || parse_time(value).is_some()
            }),
        };
        if is_copied
            && values().any(|value| !value.is_empty() && value.trim().is_empty())
            && is_typed()
        {
            differs(
                format!("dbt would fail to load `{column}`, where a cell holds only a space"),
                format!("leave such cells of `{column}` empty"),
            );
        }
    }
    findings
}

/// A seed's header and rows.
fn cells(seed: &Node, parsed: &Parsed) -> Option<(csv::StringRecord, Vec<csv::StringRecord>)> {
    let delimiter = seed.config.text(ConfigKey::Delimiter)?.bytes().next()?;
    let path = parsed.globals.project.root().root.join(&seed.file);
    let mut reader =
        csv::ReaderBuilder::new().delimiter(delimiter).flexible(true).from_path(path).ok()?;
    Some((reader.headers().ok()?.clone(), reader.records().map_while(Result::ok).collect()))
}
