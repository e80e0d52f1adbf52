//! `catalog.json`: what the database itself says of the project's relations.

use std::collections::BTreeSet;

use serde_json::json;

use crate::engine::{DescribedRelation, RelationKind};
use crate::manifest::{Kind, Node};
use crate::{HashMap, Json, JsonMap};

/// The schemas that the engine must describe for these nodes.
pub fn schemas<'n>(nodes: &[&'n Node]) -> Vec<&'n str> {
    nodes.iter().map(|node| node.schema.as_str()).collect::<BTreeSet<_>>().into_iter().collect()
}

/// Every part of the artifact but its `metadata`, for those of `nodes` that exist.
pub fn catalog(nodes: &[&Node], relations: &[DescribedRelation]) -> Json {
    let relations: HashMap<_, _> =
        relations.iter().map(|relation| (relation.entry.name.folded(), relation)).collect();
    let mut built = JsonMap::new();
    let mut sources = JsonMap::new();
    for node in nodes {
        if let Some(relation) = relations.get(&node.relation().folded()) {
            let section = if node.kind == Kind::Source { &mut sources } else { &mut built };
            section.insert(node.id.to_string(), entry(relation, &node.id));
        }
    }
    json!({"nodes": built, "sources": sources, "errors": null})
}

fn entry(relation: &DescribedRelation, unique_id: &str) -> Json {
    let name = &relation.entry.name;
    let kind = if relation.entry.kind == RelationKind::View { "VIEW" } else { "BASE TABLE" };
    let columns = (1..).zip(&relation.columns).map(|(index, (column, comment)): (usize, _)| {
        (&column.name, json!({"type": column.data_type, "index": index, "name": column.name, "comment": comment}))
    });
    let has_stats = json!({
        "id": "has_stats", "label": "Has Stats?", "value": false, "include": false,
        "description": "Indicates whether there are statistics for this table",
    });
    json!({
        "metadata": {"type": kind, "schema": name.schema, "name": name.name, "database": name.database, "comment": relation.comment, "owner": null},
        "columns": columns.collect::<Json>(), "stats": {"has_stats": has_stats}, "unique_id": unique_id,
    })
}
