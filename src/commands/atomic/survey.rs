//! What an atomic build is to write, found before anything starts.

use std::sync::Arc;

use crate::commands::execute::Chosen;
use crate::context::{Globals, Scope};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::engine::{cannot_be_staged, files_written_by, unstageable_in};
use crate::graph::members;
use crate::jinja::has_jinja;
use crate::manifest::{ConfigKey, Kind, Materialization, Node};
use crate::parse::Parsed;
use crate::paths::is_remote;
use crate::project::{database_name, render_text};
use crate::publish::DatabaseFile;
use crate::run;

/// As in a parse. One that cannot be rendered so is judged as it runs.
fn rendered(hook: &str, node: &Arc<Node>, globals: &Arc<Globals>) -> String {
    if !has_jinja(hook) {
        return hook.to_owned();
    }
    let scope = Scope::parsing(globals, globals.package_index(&node.package), node);
    render_text(&mut scope.interpreter(), hook).unwrap_or_default()
}

/// Gives the locations of the exports and of the hooks' files, or refuses each node and hook that would write beyond the stage.
pub(super) fn survey(
    parsed: &Parsed,
    chosen: &Chosen,
    staged: &[DatabaseFile],
) -> Result<Vec<String>, Diagnostics> {
    let (globals, manifest) = (&parsed.globals, &parsed.manifest);
    let target = &globals.target;
    let is_stageable = |name: &str| {
        target.is_in_memory(name) || staged.iter().any(|it| it.name.eq_ignore_ascii_case(name))
    };
    let own = database_name(target.path());
    if !is_stageable(&own) {
        return Err(cannot_be_staged(&format!("the database `{own}`, which is no DuckDB file"))
            .at(target.place_of("path"))
            .into());
    }
    let mut foreign: Vec<String> = target.databases().filter(|name| !is_stageable(name)).collect();
    let mut refusals = Diagnostics::default();
    let mut exports = Vec::new();
    let hooks = manifest.nodes().iter().filter(|node| node.kind == Kind::Operation);
    for node in hooks.chain(members(&chosen.selected).map(|id| &manifest[id])) {
        let mut refuse = |what: String, key: ConfigKey| {
            let place = node.config.origin(key).map_or(&node.place, |setting| &setting.place);
            refusals.push(cannot_be_staged(&what).at(place));
        };
        let label = node.label();
        if node.kind == Kind::Operation {
            let hook = rendered(node.code.text(), node, globals);
            exports.extend(files_written_by(&hook));
            if let Some(place) = unstageable_in(&hook, &mut foreign) {
                refuse(format!("the hook `{label}`, which writes to {place}"), ConfigKey::Database);
            }
            continue;
        }
        if node.writes_relation(&globals.invocation.options) && !is_stageable(&node.database) {
            let database = &node.database;
            refuse(
                format!(
                    "`{label}`: its database `{database}` is no DuckDB file that the profile lets it write"
                ),
                ConfigKey::Database,
            );
        }
        for key in ConfigKey::HOOKS {
            for hook in node.config.list(key) {
                let hook = rendered(hook["sql"].as_str().unwrap_or_default(), node, globals);
                exports.extend(files_written_by(&hook));
                if let Some(place) = unstageable_in(&hook, &mut foreign) {
                    refuse(format!("a {} of `{label}`, which writes to {place}", key.name()), key);
                }
            }
        }
        // What is wrong with a location is told when the model's turn comes.
        if node.materialized() == Materialization::External
            && let Ok(location) = run::export_location(node, globals)
        {
            if is_remote(&location) {
                refuse(format!("`{label}`, which exports to {location}"), ConfigKey::Location);
            }
            exports.push(location);
        }
    }
    if refusals.0.iter().any(Diagnostic::is_error) { Err(refusals) } else { Ok(exports) }
}
