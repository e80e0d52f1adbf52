//! The rows that a `unique_key` does not tell apart: those that repeat it, and those that have none.

use super::DuckDb;
use crate::diagnostic::Result;
use crate::engine::driver::Keys;
use crate::engine::{Key, Session};
use crate::sql::{self, identifier};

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
        // Beside `staged`, which is not replaced: DuckLake crashes on that in the transaction that made it.
        let (temporary, unknown) = match sql::tokens(staged).filter(|token| token.is(".")).last() {
            Some(dot) => {
                let (schema, name) = staged.split_at(dot.range.end);
                ("", format!("{schema}{}", identifier(&format!("{}_unknown", sql::unquoted(name)))))
            }
            None => ("temporary ", "pintail_unknown".to_owned()),
        };
        let statements = [
            format!(
                "create {temporary}table {unknown} as select * exclude (pintail_copy) \
                 from (select {numbered} from {staged} where {is_keyless}) as new \
                 anti join (select {numbered} from {stored}) as old on new.pintail_copy = old.pintail_copy{is_same}"
            ),
            format!("delete from {staged} where {is_keyless}"),
            format!("insert into {staged} from {unknown}"),
            format!("drop table {unknown}"),
        ];
        // They change only tables of our own, which end with the node.
        statements.iter().try_for_each(|statement| session.execute_unrecorded(statement).map(drop))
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
