//! Snapshots. A history is never rebuilt, whatever `--full-refresh` says.

use super::Build;
use crate::context::ColumnValue;
use crate::db::Column;
use crate::db::RelationKind::Table;
use crate::diagnostic::{Diagnostic, Result};
use crate::jinja::{Host, Value};
use crate::{bail, sql};

pub fn build(build: &Build) -> Result<Option<u64>> {
    let existing = build.existing()?;
    if existing.as_ref().is_some_and(|old| old.kind != Table) {
        bail!("{} is a view, and a snapshot needs a table there", build.name);
    }
    build.session.begin()?;
    build.run_header()?;
    let strategy = strategy(build, existing.is_some())?;
    if existing.is_none() {
        return build.replace_table(
            &build.call("build_snapshot_table", [strategy, build.sql.clone()])?.to_string(),
        );
    }
    let stored = build.session.describe(&build.name.to_string())?;
    let has = |name: &str| stored.iter().any(|column| column.name.eq_ignore_ascii_case(name));
    let meta = build.call("get_snapshot_table_column_names", [])?.entries().unwrap_or_default();
    let records_deletes =
        strategy.attr("hard_deletes").is_some_and(|mode| mode.as_str() == Some("new_record"));
    let needed =
        meta.iter().filter(|(role, _)| records_deletes || role.as_str() != Some("dbt_is_deleted"));
    if let Some(missing) =
        needed.map(|(_, name)| sql::unquoted(&name.to_string())).find(|name| !has(name))
    {
        let error = Diagnostic::error(format!(
            "{} has no column `{missing}`, so it is not a history that this snapshot can carry on",
            build.name
        ));
        return Err(error.hint("add or rename the column, or change `snapshot_meta_column_names`"));
    }
    // Selecting from it gives a repeated name the number that it has in the table.
    let columns: Vec<Column> =
        build.session.describe(&format!("select * from (\n{}\n)", build.sql))?;
    let marks_rows = |role: &Value| {
        matches!(role.as_str(), Some("dbt_scd_id" | "dbt_valid_from" | "dbt_valid_to"))
    };
    let mut marks = meta
        .iter()
        .filter(|(role, _)| marks_rows(role))
        .map(|(_, name)| sql::unquoted(&name.to_string()));
    if let Some(taken) =
        marks.find(|name| columns.iter().any(|column| column.name.eq_ignore_ascii_case(name)))
    {
        let error = Diagnostic::error(format!(
            "the query has a column `{taken}`, which the history needs for its own"
        ));
        return Err(error.hint("rename it in the query, or leave it out"));
    }
    for column in columns.iter().filter(|column| !has(&column.name)) {
        build.session.execute(&format!(
            "alter table {} add column {} {}",
            build.name,
            sql::identifier(&column.name),
            column.data_type
        ))?;
    }
    let update = build.call(
        "pintail_update_snapshot",
        [strategy, build.sql.clone(), build.this(Table), ColumnValue::list(&columns)],
    )?;
    build.run_main(&update.to_string())
}

/// What the macro `snapshot_NAME_strategy` says.
fn strategy(build: &Build, exists: bool) -> Result<Value> {
    let name = build.node.config.text("strategy").unwrap_or_default();
    let (package, bare) = name.split_at(name.find('.').map_or(0, |dot| dot + 1));
    let macro_name = format!("{package}snapshot_{bare}_strategy");
    if build.scope.globals.macros.find(build.scope.package, &macro_name).is_none() {
        let error =
            build.node.config.error("strategy", format!("there is no snapshot strategy `{name}`"));
        return Err(
            error.hint(format!("use timestamp or check, or write the macro `{macro_name}`"))
        );
    }
    let model = build.scope.lookup("model").unwrap_or_default();
    let config = model.attr("config").unwrap_or_default();
    build.call(
        &macro_name,
        [model, "snapshotted_data".into(), "source_data".into(), config, exists.into()],
    )
}
