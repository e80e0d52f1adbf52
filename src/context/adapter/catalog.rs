//! The adapter's methods that say what a relation's catalog can do.

use super::Adapter;
use crate::context::{Relation, TableLayout, optional_text, text};
use crate::diagnostic::Result;
use crate::jinja::{Args, Value};
use crate::manifest::{ConfigKey, Node};
use crate::project::{CatalogCapabilities, CatalogKind, md5_hex};
use crate::sql::RelationName;

pub const METHODS: &str = "is_ducklake use_ducklake_table_workarounds catalog_supports_rename catalog_supports_replace \
    catalog_supports_drop_cascade catalog_supports_transactions catalog_supports_foreign_keys \
    catalog_supports_native_partitioned_by catalog_rebuilds_indexes_on_alter uses_remote_temp_schema \
    catalog_has_row_numbers get_temp_relation_path batch_id_for_model table_layout";

const TEMP_SCHEMA: &str = "dbt_temp";

/// Where a node's new rows are staged in a catalog that cannot read our temporary tables.
/// Others may be building a namesake there, so the name is that of one command.
pub fn staging_table(node: &Node, invocation_id: &str) -> RelationName {
    let schema = node.config.value(ConfigKey::Meta)["temp_schema_name"].as_str();
    let tag = md5_hex(&format!("{invocation_id} {}", node.id));
    let name = format!("{}__{}", node.alias, &tag[..12]);
    RelationName::new(&node.database, schema.unwrap_or(TEMP_SCHEMA), &name)
}

impl Adapter {
    pub(super) fn catalog(&self, name: &str, args: &Args) -> Result<Value> {
        let subject = super::argument(args, 0).unwrap_or_default();
        let catalog = self.capabilities_of(&subject)?;
        let flag = match name {
            "is_ducklake" => catalog.is_ducklake,
            "catalog_supports_rename" => catalog.supports_rename,
            "catalog_supports_replace" => catalog.supports_replace,
            "catalog_supports_drop_cascade" => catalog.supports_drop_cascade,
            "catalog_supports_transactions" => catalog.supports_transactions,
            "catalog_supports_foreign_keys" => catalog.supports_foreign_keys,
            "catalog_supports_native_partitioned_by" => {
                catalog.native_partitioned_by && !catalog.is_ducklake
            }
            "catalog_rebuilds_indexes_on_alter" => catalog.rebuild_indexes_on_alter,
            "catalog_has_row_numbers" => catalog.has_row_numbers,
            "uses_remote_temp_schema" => catalog.uses_remote_temp_schema,
            "get_temp_relation_path" => return Ok(self.temp_path(super::argument(args, 1))),
            "batch_id_for_model" => return Ok(batch_id(&subject).into()),
            "table_layout" => return self.table_layout(&subject, catalog),
            // Only a DuckLake older than ours needs the workarounds.
            _ => false,
        };
        Ok(flag.into())
    }

    /// `subject` is a relation, a model or a database's name.
    fn capabilities_of(&self, subject: &Value) -> Result<CatalogCapabilities> {
        let own = CatalogCapabilities::of_kind(CatalogKind::DuckDb);
        let database =
            subject.as_str().map(String::from).or(optional_text(subject.attr("database")));
        let Some(database) = database else { return Ok(own) };
        match self.0.run() {
            Some(_) => self.0.session()?.capabilities_of(&database),
            None => Ok(self.0.globals.target.capabilities_of(&database).unwrap_or(own)),
        }
    }

    fn temp_path(&self, batch_id: Option<Value>) -> Value {
        let Some(node) = &self.0.node else { return Value::None };
        let RelationName { database, schema, mut name } =
            staging_table(node, &self.0.globals.invocation.id);
        if let Some(batch_id) = optional_text(batch_id).filter(|id| !id.is_empty()) {
            name += &format!("__{batch_id}");
        }
        let parts = [("database", database), ("schema", schema), ("identifier", name)];
        Value::dict(parts.map(|(part, name)| (part, name.into())))
    }

    /// Its clauses and its alterations. Any table but the node's own has none.
    fn table_layout(&self, relation: &Value, catalog: CatalogCapabilities) -> Result<Value> {
        let table = relation.downcast::<Relation>().map(|it| it.name(&self.0.globals));
        let layout = match (&self.0.node, table) {
            (Some(node), Some(table))
                if table.schema == node.schema
                    && matches!(table.name.strip_prefix(&*node.alias), Some("" | "__dbt_tmp")) =>
            {
                TableLayout::of(node, &table, catalog)?
            }
            _ => TableLayout::default(),
        };
        Ok(Value::tuple([layout.clauses.into(), layout.alterations.into()]))
    }
}

/// The start of the model's batch, fit to stand in a name.
fn batch_id(model: &Value) -> String {
    let start = text(model.attr("batch").and_then(|batch| batch.attr("event_time_start")));
    start.replace(['-', ':', '+'], "").replace(' ', "_")
}
