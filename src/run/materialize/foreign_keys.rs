//! DuckDB will not drop a table that a foreign key points at, and cannot drop the key alone.

use super::Build;
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::{RelationKind, Session};
use crate::manifest::ConfigKey;
use crate::run::executor::Executor;
use crate::sql::{self, RelationName, literal};
use crate::{Json, lock};

/// A table as it was defined before it gave up its foreign keys.
pub struct Unkeyed {
    name: RelationName,
    /// Its columns and constraints.
    definitions: Vec<String>,
}

/// Takes the foreign keys from each table that points at this one. It keeps its rows, its indexes
/// and its other constraints whatever happens next. Only if this run is about to rebuild it.
pub fn release_children(build: &Build) -> Result<()> {
    let [database, schema] = [&build.name.database, &build.name.schema].map(|part| literal(part));
    let keys = build.session.query(&format!(
        "select distinct table_name, referenced_table from duckdb_constraints() where constraint_type = 'FOREIGN KEY' \
         and table_name != referenced_table and lower(database_name) = lower({database}) and lower(schema_name) = lower({schema})"
    ))?;
    let keys: Vec<[String; 2]> = keys.texts().collect();
    let mut children = Vec::new();
    collect_children(&build.name.name, &keys, &mut children);
    for child in children {
        let name = RelationName { name: child.clone(), ..build.name.clone() };
        ensure_it_is_rebuilt(build, &name)?;
        let definitions = definitions(&name, build.session)?;
        let others: Vec<String> =
            definitions.iter().filter(|text| !is_foreign_key(text)).cloned().collect();
        redefine(&name, &others, build.session)?;
        if let Some(runner) = build.runner {
            lock(&runner.executor.unkeyed).push(Unkeyed { name, definitions });
        }
    }
    Ok(())
}

/// At the end of a run, for the tables that were not rebuilt after all. One whose rows no longer fit
/// its keys stays without them, and its model fails until it is rebuilt.
pub fn restore_foreign_keys(executor: &Executor) {
    for Unkeyed { name, definitions } in std::mem::take(&mut *lock(&executor.unkeyed)).iter().rev()
    {
        let session = Session::shielded(&executor.runtime.engine);
        let restore = || {
            let mut now = self::definitions(name, &session)?;
            now.extend(definitions.iter().filter(|text| is_foreign_key(text)).cloned());
            if now == *definitions {
                session.begin()?;
                redefine(name, definitions, &session)?;
            }
            session.commit()
        };
        restore().unwrap_or_else(|error| {
            executor.runtime.globals.invocation.listener.debug(&error.message)
        });
    }
}

/// Before rows are added to a table that has lost the foreign keys of its contract.
pub fn restore_declared(build: &Build) -> Result<()> {
    let node = build.node;
    let mut constraints =
        node.columns.iter().flat_map(|column| &column.constraints).chain(node.table_constraints());
    let declares_one = node.config.has_contract()
        && constraints.any(|constraint: &Json| constraint["type"] == "foreign_key");
    // A rehearsal's copy of a real table has no keys, and its rows are not those of its parents there.
    if !declares_one || build.session.engine().gate.is_rehearsal() {
        return Ok(());
    }
    let has_one = definitions(&build.name, build.session)?.iter().any(|text| is_foreign_key(text));
    // A table with other columns than its contract's is for `on_schema_change` to deal with first.
    if has_one || build.session.describe(&build.name.to_string())?.len() != node.columns.len() {
        return Ok(());
    }
    let restored = build.replace_under_contract(&format!("select * from {}", build.name));
    restored
        .and_then(|_| build.call("create_indexes", [build.this(RelationKind::Table)]))
        .map(drop)
        .map_err(|error| {
            error.hint(
                "the table has rows that its foreign keys do not allow; --full-refresh rebuilds it",
            )
        })
}

fn is_foreign_key(definition: &str) -> bool {
    sql::tokens(definition).any(|token| token.is("references"))
}

/// What stands between the brackets of a `create` statement that DuckDB gives.
fn bracketed(statement: &str) -> &str {
    let opening = sql::tokens(statement).find(|token| token.is("("));
    let closing = sql::tokens(statement).filter(|token| token.is(")")).last();
    opening
        .zip(closing)
        .map_or("", |(opening, closing)| &statement[opening.range.end..closing.range.start])
}

fn definitions(table: &RelationName, session: &Session) -> Result<Vec<String>> {
    let query = format!("select sql from duckdb_tables() where {}", table.condition("table_name"));
    let statement = session.query(&query)?.scalar().to_string();
    Ok(sql::list_items(bracketed(&statement)).into_iter().map(String::from).collect())
}

/// Makes the table anew with these columns and constraints, and with the rows and indexes that it has.
fn redefine(table: &RelationName, definitions: &[String], session: &Session) -> Result<()> {
    let indexes = format!(
        "select index_name, if(is_unique, 'unique', ''), sql from duckdb_indexes() where {}",
        table.condition("table_name")
    );
    let indexes: Vec<[String; 3]> = session.query(&indexes)?.texts().collect();
    let mut statements = vec![
        format!("create temporary table pintail_kept as from {table}"),
        format!("drop table {table}"),
        format!("create table {table} ({})", definitions.join(", ")),
        format!("insert into {table} from pintail_kept"),
        "drop table pintail_kept".to_owned(),
    ];
    statements.extend(indexes.iter().map(|[name, unique, statement]| {
        format!(
            "create {unique} index {} on {table} ({})",
            sql::identifier(name),
            bracketed(statement)
        )
    }));
    statements.iter().try_for_each(|statement| session.execute(statement).map(drop))
}

/// Each after the tables that point at it.
fn collect_children<'k>(parent: &str, keys: &'k [[String; 2]], found: &mut Vec<&'k String>) {
    for [child, _] in keys.iter().filter(|[_, referenced]| referenced.eq_ignore_ascii_case(parent))
    {
        if !found.contains(&child) {
            collect_children(child, keys, found);
            found.push(child);
        }
    }
}

fn ensure_it_is_rebuilt(build: &Build, child: &RelationName) -> Result<()> {
    let runtime = build.scope.runtime()?;
    let mut selected = runtime.selected.iter().map(|id| &runtime.manifest[*id]);
    let model =
        selected.find(|node| node.has_relation() && node.relation().folded() == child.folded());
    let is_refreshed = |node: &crate::manifest::Node| {
        node.config
            .flag(ConfigKey::FullRefresh)
            .unwrap_or(runtime.globals.invocation.options.full_refresh)
    };
    if model.is_some_and(|node| !node.is_incremental() || is_refreshed(node)) {
        return Ok(());
    }
    let error = Diagnostic::error(format!(
        "{} cannot be rebuilt while a foreign key of {child} points at it",
        build.name
    ));
    Err(error.hint(match model {
        Some(_) => "that model is incremental: rebuild both with --full-refresh".to_owned(),
        None => format!("rebuild them together, with --select {}+", build.node.name),
    }))
}
