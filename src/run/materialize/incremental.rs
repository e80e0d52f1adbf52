//! Incremental models: the first build is a table; later ones stage the new rows and hand them to a strategy.

use super::Build;
use crate::context::{ColumnValue, Relation};
use crate::db::RelationKind::Table;
use crate::diagnostic::{Diagnostic, Result};
use crate::jinja::{Args, Value};

pub fn build(build: &Build) -> Result<Option<u64>> {
    // Looked up first, so that a wrong name fails the first run and not the second.
    let strategy = strategy_macro(build)?;
    build.with_hooks(Table, || match build.existing()? {
        Some(old) if old.kind == Table && !build.is_full_refresh()? => add_rows(build, &strategy),
        _ => build.replace_table(build.sql.as_str().unwrap_or_default()),
    })
}

fn strategy_macro(build: &Build) -> Result<String> {
    let config = &build.node.config;
    let strategy = config.text("incremental_strategy").unwrap_or("default");
    let name = format!("get_incremental_{}_sql", strategy.replace('+', "_"));
    if build.scope.globals.macros.find(build.scope.package, &name).is_none() {
        let error = config.error(
            "incremental_strategy",
            format!("there is no incremental strategy `{strategy}` for DuckDB"),
        );
        return Err(error.hint(format!(
            "use append, delete+insert, merge or microbatch, or write the macro `{name}`"
        )));
    }
    if build.node.is_microbatch() && !config.is_default("unique_key") {
        return Err(config.error(
            "unique_key",
            "a microbatch model replaces whole periods, and takes no `unique_key`",
        ));
    }
    Ok(name)
}

fn add_rows(build: &Build, strategy: &str) -> Result<Option<u64>> {
    let (config, this) = (&build.node.config, build.this(Table));
    let staged = Value::object(Relation::temporary(&format!("{}__dbt_tmp", build.name.name)));
    build.session.begin()?;
    build.run_main(
        &build
            .call("create_table_as", [true.into(), staged.clone(), build.sql.clone()])?
            .to_string(),
    )?;

    let asked = Value::from_json(config.value("on_schema_change"));
    let on_change = build.call("incremental_validate_on_schema_change", [asked.clone()])?;
    if on_change != asked && !asked.is_none() {
        let warning = Diagnostic::warning(
            "InvalidOnSchemaChange",
            format!("`on_schema_change` cannot be `{asked}`, and is taken as `ignore`"),
        );
        build.scope.globals.invocation.listener.diagnostic(
            &warning.at(config.origin("on_schema_change").map_or(&build.node.place, |s| &s.place)),
        );
    }
    let mut columns =
        build.call("process_schema_changes", [on_change, staged.clone(), this.clone()])?;
    if !columns.is_true() {
        columns = ColumnValue::list(&build.session.describe(&build.name.to_string())?);
    }
    let predicates = config
        .get("predicates")
        .filter(|given| Value::from_json(given).is_true())
        .or(config.get("incremental_predicates"));
    let arguments = Value::dict([
        ("target_relation", this),
        ("temp_relation", staged),
        ("unique_key", Value::from_json(config.value("unique_key"))),
        ("dest_columns", columns),
        ("incremental_predicates", predicates.map_or(Value::None, Value::from_json)),
    ]);
    build.run_main(&build.scope.call(strategy, Args::of([arguments]))?.to_string())
}
