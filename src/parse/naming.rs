//! Where a node lands, as the `generate_*_name` macros decide.

use std::sync::Arc;

use crate::context::{Globals, NodeView, Relation, Scope, hide_built_in_frames};
use crate::diagnostic::Result;
use crate::jinja::{Args, Value};
use crate::manifest::{Kind, Node};

const PARTS: [(&str, &str); 3] = [
    ("database", "generate_database_name"),
    ("schema", "generate_schema_name"),
    ("alias", "generate_alias_name"),
];

/// Each macro sees the node as the one before left it.
pub fn name(node: Node, package: usize, globals: &Arc<Globals>) -> Result<Node> {
    let mut node = Arc::new(node);
    let mut current: Option<Arc<Scope>> = None;
    for (part, macro_name) in PARTS {
        let owner =
            if globals.macros.in_namespace(package, macro_name).is_some() { package } else { 0 };
        let scope = current
            .take()
            .filter(|scope| scope.package == owner)
            .unwrap_or_else(|| Arc::new(Scope::naming(globals, owner)));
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
        let fixed = Some(part)
            .filter(|_| node.kind == Kind::Snapshot)
            .and_then(|part| node.config.text(&format!("target_{part}")));
        let named = fixed.filter(|fixed| !fixed.is_empty()).map_or(named, String::from);
        match part {
            "database" if named.is_empty() => {}
            "database" => node.database = named,
            _ if named.is_empty() && node.has_relation() && node.config.is_enabled() => {
                let error = node
                    .config
                    .error(part, format!("`{macro_name}` gives `{}` an empty {part}", node.name));
                return Err(error.at(&node.place));
            }
            "schema" => node.schema = named,
            _ => node.alias = named,
        }
        current = Some(scope);
    }
    let mut node = Arc::unwrap_or_clone(node);
    if node.has_relation() || node.stores_failures(&globals.invocation.options) {
        node.relation_name = Some(Relation::of(&node, globals).render());
    }
    Ok(node)
}
