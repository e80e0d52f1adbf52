//! DuckDB will not drop a table that a foreign key points at, and cannot drop the key alone.

use super::Build;
use crate::db::Name;
use crate::diagnostic::{Diagnostic, Result};
use crate::sql::{identifier, literal};

/// Turns each table that points at this one into a copy without constraints, so that its rows stay
/// whatever happens next. Only if this run is about to rebuild it, keys and all.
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
        let name = Name { name: child.clone(), ..build.name.clone() };
        ensure_it_is_rebuilt(build, &name)?;
        let copy = Name { name: format!("{child}__dbt_unkeyed"), ..name.clone() };
        build.session.execute(&format!("create table {copy} as from {name}"))?;
        build.session.execute(&format!("drop table {name}"))?;
        build.session.execute(&format!("alter table {copy} rename to {}", identifier(child)))?;
    }
    Ok(())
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

fn ensure_it_is_rebuilt(build: &Build, child: &Name) -> Result<()> {
    let runtime = build.scope.runtime()?;
    let mut selected = runtime.selected.iter().map(|id| &runtime.manifest[*id]);
    let model =
        selected.find(|node| node.has_relation() && node.relation().folded() == child.folded());
    let is_refreshed = |node: &crate::manifest::Node| {
        node.config.flag("full_refresh").unwrap_or(runtime.globals.invocation.options.full_refresh)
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
