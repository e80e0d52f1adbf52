//! The rows that a `unique_key` does not tell apart: those that repeat it, and those that have none.

use super::DuckDb;
use crate::diagnostic::Result;
use crate::engine::driver::Keys;
use crate::engine::{Key, Session};
use crate::sql::identifier;

impl Keys for DuckDb {
    fn repeated_key(&self, session: &Session, key: &Key, rows: &str) -> Result<Option<String>> {
        let found = session.query(&format!(
            "select concat_ws(', ', *columns(*)) from \
             (select {key} from {rows} where not {} group by all having count(*) > 1 limit 1)",
            key.is_absent()
        ))?;
        Ok(found.texts().next().map(|[value]| value))
    }

    fn drop_known_rows(
        &self,
        session: &Session,
        staged: &str,
        is_keyless: &str,
        stored: &str,
        columns: &[&str],
    ) -> Result<()> {
        let names: Vec<_> = columns.iter().map(|name| identifier(name)).collect();
        let numbered =
            format!("*, row_number() over (partition by {}) as pintail_copy", names.join(", "));
        let is_same: String = names
            .iter()
            .map(|name| format!(" and new.{name} is not distinct from old.{name}"))
            .collect();
        let is_in_a_schema = crate::sql::tokens(staged).any(|token| token.is("."));
        let temporary = if is_in_a_schema { "" } else { "temporary " };
        let replacement = format!(
            "create or replace {temporary}table {staged} as from {staged} where ({is_keyless}) is not true \
             union all select * exclude (pintail_copy) from (select {numbered} from {staged} where {is_keyless}) as new \
             anti join (select {numbered} from {stored}) as old on new.pintail_copy = old.pintail_copy{is_same}"
        );
        session.execute(&replacement).map(drop)
    }

    fn drop_known_keys(
        &self,
        session: &Session,
        key: &Key,
        staged: &str,
        stored: &str,
    ) -> Result<()> {
        let delete = format!(
            "with known as (select ({key}) from {stored}) delete from {staged} where ({key}) in (from known)"
        );
        session.execute(&delete).map(drop)
    }
}
