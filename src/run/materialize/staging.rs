//! The table in which a node's new rows wait.

use super::Build;
use crate::context::{Relation, staging_table};
use crate::diagnostic::Result;

/// Runs `body` with the relation that it is to make. That is a temporary table called `name`, unless
/// the catalog cannot read those; then it is one of the catalog's own, and is dropped here.
pub fn with_staging<T>(
    build: &Build,
    name: &str,
    body: impl FnOnce(Relation) -> Result<T>,
) -> Result<T> {
    if !build.catalog.uses_remote_temp_schema {
        return body(Relation::temporary(name));
    }
    let table = staging_table(build.node, &build.scope.globals.invocation.id);
    let outcome = body(Relation::named(&table).of_kind("table"));
    // After a failure in a transaction this fails too, and the rollback takes the table away.
    let dropped = build.session.execute(&format!("drop table if exists {table}"));
    outcome.and_then(|value| dropped.map(|_| value))
}
