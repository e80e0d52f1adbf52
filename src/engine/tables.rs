//! Making a table anew as it is defined. DuckDB will not drop a table that a foreign key points at,
//! and cannot drop or add such a key alone.

use super::session::Session;
use crate::diagnostic::Result;
use crate::sql::{self, RelationName, identifier, literal};

#[derive(Clone)]
pub struct TableDefinition {
    /// Its columns and constraints.
    parts: Vec<String>,
    /// For each, `unique` or nothing, its name, and what it is on.
    indexes: Vec<[String; 3]>,
}

impl TableDefinition {
    pub fn has_foreign_key(&self) -> bool {
        self.parts.iter().any(|part| is_foreign_key(part))
    }

    pub fn without_foreign_keys(&self) -> TableDefinition {
        let parts = self.parts.iter().filter(|part| !is_foreign_key(part)).cloned().collect();
        TableDefinition { parts, indexes: self.indexes.clone() }
    }

    pub fn has_parts_of(&self, other: &TableDefinition) -> bool {
        self.parts == other.parts
    }
}

fn is_foreign_key(part: &str) -> bool {
    sql::tokens(part).any(|token| token.is("references"))
}

/// What stands between the brackets of a `create` statement that DuckDB gives.
fn bracketed(statement: &str) -> &str {
    let opening = sql::tokens(statement).find(|token| token.is("("));
    let closing = sql::tokens(statement).filter(|token| token.is(")")).last();
    opening
        .zip(closing)
        .map_or("", |(opening, closing)| &statement[opening.range.end..closing.range.start])
}

impl Session {
    pub fn table_definition(&self, table: &RelationName) -> Result<TableDefinition> {
        let is_it = table.condition("table_name");
        let statement = self
            .query(&format!("select sql from duckdb_tables() where {is_it}"))?
            .scalar()
            .to_string();
        let indexes = self.query(&format!("select if(is_unique, 'unique', ''), index_name, sql from duckdb_indexes() where {is_it}"))?;
        Ok(TableDefinition {
            parts: sql::list_items(bracketed(&statement)).into_iter().map(String::from).collect(),
            indexes: indexes
                .texts()
                .map(|[unique, name, statement]| [unique, name, bracketed(&statement).to_owned()])
                .collect(),
        })
    }

    /// Makes `table` anew, with the rows that it has.
    pub fn redefine_table(&self, table: &RelationName, definition: &TableDefinition) -> Result<()> {
        self.execute(&format!("create temporary table pintail_kept as from {table}"))?;
        self.replace_table(table, definition, "pintail_kept")?;
        self.execute("drop table pintail_kept").map(drop)
    }

    /// Makes `table` anew, with the rows of the relation `source`.
    pub fn replace_table(
        &self,
        table: &RelationName,
        definition: &TableDefinition,
        source: &str,
    ) -> Result<()> {
        self.execute(&format!("drop table {table}"))?;
        self.execute(&format!("create table {table} ({})", definition.parts.join(", ")))?;
        self.execute(&format!("insert into {table} from {source}"))?;
        for [unique, name, columns] in &definition.indexes {
            self.execute(&format!(
                "create {unique} index {} on {table} ({columns})",
                identifier(name)
            ))?;
        }
        Ok(())
    }

    /// The tables whose foreign keys lead to `parent`, each after those that point at it.
    pub fn referencing_tables(&self, parent: &RelationName) -> Result<Vec<RelationName>> {
        let [database, schema] = [&parent.database, &parent.schema].map(|part| literal(part));
        let keys = self.query(&format!(
            "select distinct table_name, referenced_table from duckdb_constraints() where constraint_type = 'FOREIGN KEY' \
             and table_name != referenced_table and lower(database_name) = lower({database}) and lower(schema_name) = lower({schema})"
        ))?;
        let keys: Vec<[String; 2]> = keys.texts().collect();
        let mut children = Vec::new();
        collect_children(&parent.name, &keys, &mut children);
        Ok(children
            .into_iter()
            .map(|child| RelationName { name: child.clone(), ..parent.clone() })
            .collect())
    }
}

fn collect_children<'k>(parent: &str, keys: &'k [[String; 2]], found: &mut Vec<&'k String>) {
    for [child, _] in keys.iter().filter(|[_, referenced]| referenced.eq_ignore_ascii_case(parent))
    {
        if !found.contains(&child) {
            collect_children(child, keys, found);
            found.push(child);
        }
    }
}
