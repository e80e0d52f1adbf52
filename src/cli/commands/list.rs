//! `ls` and `graph`.

use crate::Json;
use crate::cli::app::App;
use crate::cli::resolve::Output;
use crate::cli::{CommandResult, Exit};
use crate::commands::{drop_in_background, list};
use crate::graph::Drawing;
use crate::jinja::{self, Value};
use crate::manifest::{Kind, Node};
use crate::project::plain_text;

const USUAL_KEYS: [&str; 11] = [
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
    "direct_parents",
];

pub fn list(app: &App) -> CommandResult {
    let project = app.loader.load_and_parse()?;
    let keys: Vec<&str> = app.flags.output_keys.iter().map(String::as_str).collect();
    for node in list::list(app.job(), &project)? {
        app.console.answer(&match app.flags.output {
            Output::Name => node.label(),
            Output::Path => node.file.clone(),
            Output::Json => {
                jinja::to_json_text(&Value::from_json(&fields(node, &keys)), jinja::Keys::AsGiven)?
            }
            _ => selector_of(node),
        });
    }
    app.loader.write_manifest(&project)?;
    drop_in_background(project);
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
    let mut all = node.to_json();
    if node.kind == Kind::Model {
        all["direct_parents"] = all["depends_on"]["nodes"].clone();
    }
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
    let drawing = match app.flags.output {
        Output::Drawing(drawing) => drawing,
        _ => Drawing::Tree,
    };
    let project = app.loader.load_and_parse()?;
    app.console.answer(list::graph(app.job(), &project, drawing)?.trim_end());
    Ok(Exit::Success)
}
