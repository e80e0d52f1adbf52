//! Making a node's relation anew, by the safest way that its catalog has.

use super::{Build, foreign_keys};
use crate::context::{Relation, TableLayout};
use crate::diagnostic::Result;
use crate::engine::{CatalogEntry, RelationKind};
use crate::jinja::Value;
use crate::manifest::ConfigKey;
use crate::sql::{self, RelationName};

/// The macro that is called for a relation's statement, and the one that it calls.
fn creating_macros(kind: RelationKind) -> [&'static str; 2] {
    match kind {
        RelationKind::Table => ["get_create_table_as_sql", "create_table_as"],
        RelationKind::View => ["get_create_view_as_sql", "create_view_as"],
    }
}

impl Build<'_> {
    /// Makes the node's relation anew from `query`, whatever stood under its name.
    pub fn replace(&self, kind: RelationKind, query: &str) -> Result<Option<u64>> {
        let changed = match self.existing()? {
            Some(old) if !self.replaces_in_one_step(&old, kind)? => {
                match self.catalog.supports_rename {
                    true => self.swap_in(&old, kind, query)?,
                    false => self.drop_and_create(&old, kind, query)?,
                }
            }
            _ => self.create(self.this(kind), kind, query)?,
        };
        self.session.cache_relation(&self.name, kind);
        Ok(changed)
    }

    /// As `replace`, with the table's contract and indexes.
    pub fn replace_table(&self, query: &str) -> Result<Option<u64>> {
        let has_indexes = !self.node.config.list(ConfigKey::Indexes).is_empty();
        if has_indexes {
            self.session.begin()?;
        }
        let changed = match self.node.config.has_contract() && self.catalog.replaces_atomically() {
            true => self.replace_under_contract(query)?,
            false => self.replace(RelationKind::Table, query)?,
        };
        if has_indexes {
            self.call("create_indexes", [self.this(RelationKind::Table)])?;
        }
        Ok(changed)
    }

    pub fn drop_existing(&self, old: &CatalogEntry) -> Result<()> {
        self.session.begin()?;
        self.session.execute(&format!("drop {} {}", old.kind.as_str(), old.name))?;
        self.commit_if_not_replaceable()
    }

    /// Such a table is made empty and then filled, and under its own name: DuckDB loses track of a
    /// foreign key whose table is renamed.
    pub fn replace_under_contract(&self, query: &str) -> Result<Option<u64>> {
        self.session.begin()?;
        let Some(old) = self.existing()? else { return self.replace(RelationKind::Table, query) };
        let query = self.apart_from_old(query)?;
        foreign_keys::release_children(self)?;
        self.drop_existing(&old)?;
        self.session.invalidate(&self.name);
        self.replace(RelationKind::Table, query)
    }

    fn replaces_in_one_step(&self, old: &CatalogEntry, kind: RelationKind) -> Result<bool> {
        let is_ours = |name: &&str| self.scope.globals.macros.is_ours(self.scope.package, name);
        let is_filled_later = kind == RelationKind::Table
            && ((self.node.config.has_contract() && !self.catalog.supports_transactions)
                || !TableLayout::of(self.node, &self.name, self.catalog)?.alterations.is_empty());
        Ok(old.kind == kind
            && !is_filled_later
            && creating_macros(kind).iter().all(is_ours)
            && self.session.engine().capabilities().replaces_in_one_step
            && self.catalog.supports_replace)
    }

    fn create(&self, relation: Value, kind: RelationKind, query: &str) -> Result<Option<u64>> {
        let [name, _] = creating_macros(kind);
        let is_temporary = Value::from(false);
        let statement = match kind {
            RelationKind::Table => self.call(name, [is_temporary, relation, query.into()])?,
            RelationKind::View => self.call(name, [relation, query.into()])?,
        };
        self.run_main(&statement.to_string())
    }

    /// The query may read the old relation, so that stays until the new one is whole.
    fn swap_in(&self, old: &CatalogEntry, kind: RelationKind, query: &str) -> Result<Option<u64>> {
        let name = &self.name.name;
        let scratch = RelationName { name: format!("{name}__dbt_tmp"), ..self.name.clone() };
        // Only there can a run that was cut short have left one.
        if !self.catalog.replaces_atomically() {
            self.session.execute(&format!("drop {} if exists {scratch}", kind.as_str()))?;
            self.session.commit()?;
        }
        self.session.begin()?;
        let relation = Relation::named(&scratch).of_kind(kind.as_str());
        let changed = self.create(Value::object(relation), kind, query)?;
        self.commit_if_not_replaceable()?;
        self.drop_existing(old)?;
        let rename =
            format!("alter {} {scratch} rename to {}", kind.as_str(), sql::identifier(name));
        self.session.execute(&rename)?;
        self.commit_if_not_replaceable()?;
        Ok(changed)
    }

    fn drop_and_create(
        &self,
        old: &CatalogEntry,
        kind: RelationKind,
        query: &str,
    ) -> Result<Option<u64>> {
        self.session.begin()?;
        let query = if kind == RelationKind::Table { self.apart_from_old(query)? } else { query };
        self.drop_existing(old)?;
        self.create(self.this(kind), kind, query)
    }

    /// A query for the same rows that can run once the old relation is dropped. They are staged first
    /// if they come from it, or if nothing could bring it back after a failure.
    fn apart_from_old<'q>(&self, query: &'q str) -> Result<&'q str> {
        let reads_itself = sql::words(query).contains(&self.name.name.to_ascii_lowercase());
        if !reads_itself && self.catalog.replaces_atomically() {
            return Ok(query);
        }
        self.run_header()?;
        if self.node.config.has_contract() {
            self.call("get_assert_columns_equivalent", [query.into()])?;
        }
        let staging = format!("create or replace temporary table pintail_staged as (\n{query}\n)");
        self.session.execute(&staging)?;
        Ok("select * from pintail_staged")
    }

    /// Iceberg cannot make, drop and rename tables of one name within one transaction.
    fn commit_if_not_replaceable(&self) -> Result<()> {
        if self.catalog.supports_replace { Ok(()) } else { self.session.commit() }
    }
}
