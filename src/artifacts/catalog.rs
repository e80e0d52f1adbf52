//! `catalog.json`: what the database itself says of the project's relations.

use std::collections::BTreeSet;

use serde_json::json;

use crate::diagnostic::Result;
use crate::engine::Session;
use crate::jinja::Value;
use crate::manifest::{Kind, Node};
use crate::sql::RelationName;
use crate::{HashMap, Json, JsonMap, sql};

/// Every part of the artifact but its `metadata`, for those of `nodes` that exist.
pub fn catalog(nodes: &[&Node], session: &Session) -> Result<Json> {
    let may_exist = |node: &&Node| match node.kind {
        Kind::Source => true,
        Kind::Test => node.relation_name.is_some(),
        _ => node.has_relation(),
    };
    let nodes: Vec<&Node> = nodes.iter().copied().filter(may_exist).collect();
    let relations = relations_near(&nodes, session)?;
    let (mut built, mut sources) = (JsonMap::new(), JsonMap::new());
    for node in nodes {
        if let Some(relation) = relations.get(&node.relation().folded()) {
            let section = if node.kind == Kind::Source { &mut sources } else { &mut built };
            section.insert(node.id.to_string(), relation.entry(&node.id));
        }
    }
    Ok(json!({"nodes": built, "sources": sources, "errors": null}))
}

struct Relation {
    metadata: Json,
    columns: JsonMap,
}

impl Relation {
    fn entry(&self, unique_id: &str) -> Json {
        let has_stats = json!({
            "id": "has_stats", "label": "Has Stats?", "value": false, "include": false,
            "description": "Indicates whether there are statistics for this table",
        });
        json!({
            "metadata": self.metadata, "columns": self.columns, "stats": {"has_stats": has_stats},
            "unique_id": unique_id,
        })
    }
}

/// All that is in the schemas of `nodes`, by folded name. It reads the columns that DuckDB has on
/// record and runs no view, so one whose table or file has gone does no harm.
fn relations_near(nodes: &[&Node], session: &Session) -> Result<HashMap<RelationName, Relation>> {
    let mut relations = HashMap::default();
    if nodes.is_empty() {
        return Ok(relations);
    }
    let schemas: BTreeSet<&str> = nodes.iter().map(|node| node.schema.as_str()).collect();
    let schemas: Vec<_> =
        schemas.iter().map(|name| format!("lower({})", sql::literal(name))).collect();
    let rows = session.query(&format!(
        "select database_name, schema_name, table_name, r.kind, r.comment,
            c.column_name, c.column_index, c.data_type, c.comment
        from (
            select database_name, schema_name, table_name, 'BASE TABLE' as kind, comment
            from duckdb_tables()
            union all
            select database_name, schema_name, view_name, 'VIEW', comment from duckdb_views()
        ) r
        join duckdb_columns() c using (database_name, schema_name, table_name)
        where lower(schema_name) in ({})
        order by c.column_index",
        schemas.join(", ")
    ))?;
    for row in &rows.rows {
        let [database, schema, table, kind, comment, column, index, data_type, column_comment] =
            std::array::from_fn(|at| row.get(at).map(Value::to_json).unwrap_or_default());
        let [database, schema, table] =
            [&database, &schema, &table].map(|part| part.as_str().unwrap_or_default());
        let key = RelationName::new(database, schema, table).folded();
        let relation = relations.entry(key).or_insert_with(|| Relation {
            metadata: json!({
                "type": kind, "schema": schema, "name": table, "database": database,
                "comment": comment, "owner": null,
            }),
            columns: JsonMap::new(),
        });
        if let Some(name) = column.as_str() {
            let entry =
                json!({"type": data_type, "index": index, "name": name, "comment": column_comment});
            relation.columns.insert(name.to_owned(), entry);
        }
    }
    Ok(relations)
}
