//! Where a node lands, as the `generate_*_name` macros decide.

use std::sync::Arc;

use crate::context::{Globals, NodeView, Relation, Scope, hide_built_in_frames};
use crate::diagnostic::Result;
use crate::jinja::{Args, Value};
use crate::manifest::{ConfigKey, Kind, Node, compare_versions};
use crate::project::PackageId;

const PARTS: [(ConfigKey, &str); 3] = [
    (ConfigKey::Database, "generate_database_name"),
    (ConfigKey::Schema, "generate_schema_name"),
    (ConfigKey::Alias, "generate_alias_name"),
];

/// Each macro sees the node as the one before left it.
pub fn name(node: Node, package: PackageId, globals: &Arc<Globals>) -> Result<Node> {
    let mut node = Arc::new(node);
    let mut current: Option<Arc<Scope>> = None;
    for (part, macro_name) in PARTS {
        let owner = if globals.macros.in_namespace(package, macro_name).is_some() {
            package
        } else {
            PackageId::ROOT
        };
        let scope = current
            .take()
            .filter(|scope| scope.package == owner)
            .unwrap_or_else(|| Scope::naming(globals, owner));
        let root = globals.project.packages[package].root.to_string_lossy();
        let view = Value::object(NodeView::new(&node).with("root_path", &*root));
        let named =
            scope.call(macro_name, Args::of([Value::from_json(node.config.value(part)), view]));
        let named = named.map_err(|error| hide_built_in_frames(error, &node.place))?;
        let named =
            if named.is_nothing() { String::new() } else { named.to_string().trim().to_owned() };
        let node = Arc::make_mut(&mut node);
        node.naming_inputs
            .extend(scope.base_context.take_inputs().into_iter().map(|input| (part, input)));
        let fixed = match (node.kind, part) {
            (Kind::Snapshot, ConfigKey::Database) => node.config.text(ConfigKey::TargetDatabase),
            (Kind::Snapshot, ConfigKey::Schema) => node.config.text(ConfigKey::TargetSchema),
            _ => None,
        };
        let named = fixed.filter(|fixed| !fixed.is_empty()).map_or(named, String::from);
        match part {
            ConfigKey::Database if named.is_empty() => {}
            ConfigKey::Database => node.database = named,
            _ if named.is_empty() && node.has_relation() && node.config.is_enabled() => {
                let error = node
                    .config
                    .error(part, format!("`{macro_name}` gives `{}` an empty {part}", node.name));
                return Err(error.at(&node.place));
            }
            ConfigKey::Schema => node.schema = named,
            _ => node.alias = named,
        }
        current = Some(scope);
    }
    let pointer_alias = pointer_alias(&node, globals)?;
    let mut node = Node { pointer_alias, ..Arc::unwrap_or_clone(node) };
    if node.writes_relation(&globals.invocation.options) {
        node.relation_name = Some(Relation::of(&node, globals).render());
    }
    Ok(node)
}

fn pointer_alias(node: &Arc<Node>, globals: &Arc<Globals>) -> Result<Option<String>> {
    let Some(version) = node.version() else { return Ok(None) };
    let asked = node.config.value(ConfigKey::LatestVersionPointer);
    let usually = globals.invocation.options.behaviours.latest_version_pointer_enabled_by_default;
    let is_latest = compare_versions(&version.this, &version.latest).is_eq();
    if !(is_latest && node.has_relation() && asked["enabled"].as_bool().unwrap_or(usually)) {
        return Ok(None);
    }
    let args = Args::of([Value::from_json(&asked["alias"]), Value::object(NodeView::new(node))]);
    let named =
        Scope::naming(globals, PackageId::ROOT).call("generate_latest_version_pointer_alias", args);
    let named = named.map_err(|error| hide_built_in_frames(error, &node.place))?;
    Ok(Some(named.to_string().trim().to_owned()))
}
