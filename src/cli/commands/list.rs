//! `ls` and `graph`.

use crate::Json;
use crate::cli::app::App;
use crate::cli::flags::words;
use crate::cli::{CommandResult, Exit};
use crate::diagnostic::Diagnostic;
use crate::graph::{Drawing, draw, members};
use crate::jinja::{self, Value};
use crate::manifest::{Kind, Node};
use crate::project::plain_text;

const USUAL_KEYS: [&str; 10] = [
    "name",
    "resource_type",
    "package_name",
    "original_file_path",
    "unique_id",
    "alias",
    "source_name",
    "config",
    "tags",
    "depends_on",
];

fn listable() -> Vec<Kind> {
    Kind::all().filter(|kind| !matches!(kind, Kind::Operation | Kind::Inline)).collect()
}

pub fn list(app: &App) -> CommandResult {
    let workspace = app.workspace()?;
    let (parsed, dag) = app.parse(&workspace)?;
    let usual: Vec<Kind> = listable().into_iter().filter(|kind| *kind != Kind::Analysis).collect();
    let selected = app.select(&parsed, &dag, &app.kinds(&usual, &listable())?)?;
    let mut nodes: Vec<_> = members(&selected).map(|id| &parsed.manifest[id]).collect();
    nodes.sort_by_key(|node| &node.id);
    if nodes.is_empty() {
        app.invocation.warn(Diagnostic::warning("NoNodesSelected", "nothing is selected"))?;
    }
    let keys = words(&app.flags.output_keys);
    for node in nodes {
        app.console.answer(&match app.flags.output.as_str() {
            "name" => node.label(),
            "path" => node.file.clone(),
            "json" => {
                jinja::to_json_text(&Value::from_json(&fields(node, &keys)), jinja::Keys::AsGiven)?
            }
            _ => selector_of(node),
        });
    }
    if app.flags.write_json {
        app.artifacts()?.write_manifest(&parsed, &dag, &[])?;
    }
    app.leave_to_exit((workspace, parsed));
    Ok(Exit::Success)
}

fn selector_of(node: &Node) -> String {
    let version = node
        .unit_test()
        .and_then(|test| test.version.as_ref())
        .map(|version| format!("_v{}", plain_text(version)));
    match node.kind.section() {
        "nodes" => node.fqn.join("."),
        _ => format!(
            "{}:{}.{}{}",
            node.kind.name(),
            node.package,
            node.label(),
            version.unwrap_or_default()
        ),
    }
}

fn fields(node: &Node, keys: &[&str]) -> Json {
    let all = node.to_json();
    let keys = if keys.is_empty() { &USUAL_KEYS } else { keys };
    let field = |key: &&str| {
        Some((
            key.to_string(),
            key.split('.').try_fold(&all, |found, part| found.get(part))?.clone(),
        ))
    };
    keys.iter().filter_map(field).collect()
}

pub fn graph(app: &App) -> CommandResult {
    let workspace = app.workspace()?;
    let (parsed, dag) = app.parse(&workspace)?;
    let usual = [Kind::Model, Kind::Seed, Kind::Snapshot, Kind::Source, Kind::Exposure];
    let selected = app.select(&parsed, &dag, &app.kinds(&usual, &listable())?)?;
    let drawing = Drawing::from_name(&app.flags.output).unwrap_or(Drawing::Tree);
    app.console.answer(draw(&parsed.manifest, &dag, &selected, drawing).trim_end());
    Ok(Exit::Success)
}
