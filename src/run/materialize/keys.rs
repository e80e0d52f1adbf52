//! A `unique_key`, and the rows that it does not tell apart: those that repeat it, and those that
//! have none.

use super::Build;
use crate::Json;
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::Column;
use crate::manifest::ConfigKey;
use crate::project::text_list;
use crate::sql::{self, identifier};

/// Columns or expressions.
pub struct Key(pub Vec<String>);

impl Key {
    /// One text may list several columns.
    pub fn of(config: &Json) -> Option<Key> {
        let listed = text_list(config);
        let parts = listed.iter().flat_map(|text| sql::list_items(text));
        let parts: Vec<String> = parts.filter(|part| !part.is_empty()).map(String::from).collect();
        (!parts.is_empty()).then_some(Key(parts))
    }

    /// A condition that holds where every part is NULL.
    pub fn is_absent(&self) -> String {
        let parts: Vec<_> = self.0.iter().map(|part| format!("({part}) is null")).collect();
        format!("({})", parts.join(" and "))
    }

    pub fn listed(&self) -> String {
        self.0.join(", ")
    }

    /// A value of the key that `rows` has more than once.
    pub fn repeated_in(&self, rows: &str, build: &Build) -> Result<Option<String>> {
        let (parts, is_absent) = (self.listed(), self.is_absent());
        let found = build.session.query(&format!(
            "select concat_ws(', ', *columns(*)) from \
             (select {parts} from {rows} where not {is_absent} group by all having count(*) > 1 limit 1)"
        ))?;
        Ok(found.texts().next().map(|[value]| value))
    }

    pub fn repeated(&self, value: &str, build: &Build) -> Diagnostic {
        let message = format!(
            "`{}` has several rows for the key {} = {value}",
            build.node.name,
            self.listed()
        );
        let error = build.node.config.error(ConfigKey::UniqueKey, message);
        error.hint("nothing was changed; keep one row for each key, as with `qualify row_number() over (...) = 1`")
    }

    /// Takes from the table `staged` each row without a key that `stored` has already, as often as it
    /// has it. Only the rows that meet `is_arriving` count, and only their `columns`.
    pub fn drop_known_keyless(
        &self,
        (staged, is_arriving): (&str, &str),
        stored: &str,
        columns: &[(&Column, &Column)],
        build: &Build,
    ) -> Result<()> {
        let is_absent = self.is_absent();
        let keyless = format!("from {staged} where {is_absent} and {is_arriving}");
        let first =
            build.session.query(&format!("select 1 {keyless} limit 1")).map_err(|error| {
                let cause = error.message.lines().next().unwrap_or_default();
                match cause.starts_with("Binder Error") {
                    true => build.node.config.error(
                        ConfigKey::UniqueKey,
                        format!("the query does not give the key `{}`: {cause}", self.listed()),
                    ),
                    false => error,
                }
            })?;
        if first.rows.is_empty() || columns.is_empty() {
            return Ok(());
        }
        let names: Vec<_> = columns.iter().map(|(column, _)| identifier(&column.name)).collect();
        let numbered =
            format!("*, row_number() over (partition by {}) as pintail_copy", names.join(", "));
        let is_same: String = names
            .iter()
            .map(|name| format!(" and new.{name} is not distinct from old.{name}"))
            .collect();
        let replacement = format!(
            "create or replace temporary table {staged} as from {staged} where ({is_absent} and {is_arriving}) is not true \
             union all select * exclude (pintail_copy) from (select {numbered} {keyless}) as new \
             anti join (select {numbered} from {stored} where {is_absent}) as old on new.pintail_copy = old.pintail_copy{is_same}"
        );
        build.session.execute(&replacement).map(drop)
    }

    /// Takes from the table `staged` each row whose key the node's table has.
    pub fn drop_known(&self, staged: &str, build: &Build) -> Result<()> {
        let key = format!("({})", self.listed());
        let delete = format!(
            "with known as (select {key} from {}) delete from {staged} where {key} in (from known)",
            build.name
        );
        build.session.execute(&delete).map(drop)
    }
}
