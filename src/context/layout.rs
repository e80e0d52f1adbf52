//! How a lake is to partition, sort and keep a node's table.

use crate::Json;
use crate::diagnostic::Result;
use crate::manifest::{ConfigKey, Kind, Materialization, Node};
use crate::project::{CatalogCapabilities, CatalogKind, text_list};
use crate::sql::{self, RelationName};

/// Each with its other spelling.
const PARTITIONING: [ConfigKey; 2] = [ConfigKey::PartitionedBy, ConfigKey::PartitionBy];
const SORTING: [ConfigKey; 2] = [ConfigKey::SortedBy, ConfigKey::SortBy];

#[derive(Default)]
pub struct TableLayout {
    /// What follows the table's name or its columns in `create table`, after a space.
    pub clauses: String,
    /// The statements that must come between making the table and filling it.
    pub alterations: String,
}

impl TableLayout {
    /// For `table`, which is the node's own or will take its place.
    pub fn of(
        node: &Node,
        table: &RelationName,
        catalog: CatalogCapabilities,
    ) -> Result<TableLayout> {
        let mut layout = TableLayout::default();
        let honoured = |keys: &[ConfigKey]| {
            keys.iter().copied().find(|key| is_set(node, *key) && is_honoured(*key, catalog))
        };
        if let Some(key) = honoured(&PARTITIONING) {
            // These may be expressions, such as `month(day)`.
            let clause = format!("partitioned by ({})", columns(node, key)?.join(", "));
            match catalog.is_ducklake {
                true => layout.alterations += &format!("\nalter table {table} set {clause};"),
                false => layout.clauses += &format!(" {clause}"),
            }
        }
        if let Some(key) = honoured(&SORTING) {
            let names: Vec<String> =
                columns(node, key)?.iter().map(|it| sql::identifier(it)).collect();
            layout.alterations +=
                &format!("\nalter table {table} set sorted by ({});", names.join(", "));
        }
        if let Some(key) = honoured(&[ConfigKey::TableProperties]) {
            let Some(properties) = node.config.text(key) else {
                let message =
                    format!("`{key}` must be text, such as \"with ('format-version' = '2')\"");
                return Err(node.config.error(key, message));
            };
            layout.clauses += &format!(" {properties}");
        }
        Ok(layout)
    }

    /// The keys that the node sets in vain, since it is no table or its catalog has no use for them.
    pub fn ignored_keys(
        node: &Node,
        catalog: CatalogCapabilities,
    ) -> impl Iterator<Item = ConfigKey> {
        let keys = PARTITIONING.into_iter().chain(SORTING).chain([ConfigKey::TableProperties]);
        keys.filter(move |key| {
            is_set(node, *key) && !(may_be_a_table(node) && is_honoured(*key, catalog))
        })
    }
}

fn may_be_a_table(node: &Node) -> bool {
    use Materialization::*;
    node.kind != Kind::Test && !matches!(node.materialized(), View | External | TableFunction)
}

fn is_set(node: &Node, key: ConfigKey) -> bool {
    let value = node.config.value(key);
    !(value.is_null() || *value == false || *value == "")
}

fn is_honoured(key: ConfigKey, catalog: CatalogCapabilities) -> bool {
    match key {
        ConfigKey::TableProperties => catalog.kind != CatalogKind::DuckDb,
        _ => catalog.is_ducklake || (catalog.native_partitioned_by && PARTITIONING.contains(&key)),
    }
}

fn columns(node: &Node, key: ConfigKey) -> Result<Vec<String>> {
    match node.config.value(key) {
        one @ Json::String(_) => Ok(text_list(one)),
        list @ Json::Array(items) if !items.is_empty() && items.iter().all(Json::is_string) => {
            Ok(text_list(list))
        }
        _ => Err(node.config.error(key, format!("`{key}` must be a column or a list of columns"))),
    }
}
