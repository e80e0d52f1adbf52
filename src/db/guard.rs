//! Keeps a rehearsal from writing anywhere but its own scratch folder. Real databases are attached
//! read-only; this stops what that does not, such as `COPY ... TO`.

use std::sync::Mutex;

use duckdb::ffi;

use super::error::SqlError;
use super::raw::{Connection, Rows};
use crate::lock;
use crate::sql::{self, Token, TokenKind};

pub struct Guard {
    /// Files below this path may be written.
    scratch: String,
    skipped: Mutex<Vec<String>>,
}

impl Guard {
    pub fn new(scratch: &std::path::Path) -> Guard {
        Guard { scratch: format!("{}/", scratch.display()), skipped: Mutex::default() }
    }

    /// Where a node's file goes in place of its real location.
    pub fn path_for(&self, node: &str, file_name: &str) -> String {
        format!("{}{node}/{}", self.scratch, file_name.replace("..", "_"))
    }

    /// The statements that were not run, each once.
    pub fn skipped(&self) -> Vec<String> {
        lock(&self.skipped).clone()
    }

    pub(super) fn run(
        &self,
        connection: &Connection,
        script: &str,
        fetch: bool,
    ) -> Result<Rows, SqlError> {
        let mut last = Rows::default();
        for statement in sql::statements(script) {
            let tokens: Vec<Token> = sql::tokens(statement).collect();
            let outcome =
                if self.is_contained(&tokens) && !self.writes_read_only(connection, &tokens)? {
                    connection.run_if(statement, fetch, |kind| self.allows(kind, &tokens))?
                } else {
                    None
                };
            last = outcome.unwrap_or_else(|| {
                let folded = statement.split_whitespace().collect::<Vec<_>>().join(" ");
                let mut skipped = lock(&self.skipped);
                if !skipped.contains(&folded) {
                    skipped.push(folded);
                }
                Rows::default()
            });
        }
        Ok(last)
    }

    /// Whether it is free of what can write from inside a statement of a harmless type, and of
    /// what acts as soon as it is parsed or bound.
    fn is_contained(&self, tokens: &[Token]) -> bool {
        let calls_out = |pair: &[Token]| {
            pair[1].is("(") && pair[0].text.to_ascii_lowercase().ends_with("_execute")
        };
        let nests_copy =
            |three: &[Token]| three[0].is("as") && three[1].is("(") && three[2].is("copy");
        let opens_with = |word: &str| tokens.iter().take(5).any(|token| token.is(word));
        let keeps_a_secret =
            opens_with("secret") && (opens_with("persistent") || opens_with("drop"));
        let materializes_copy =
            tokens.windows(3).any(|t| t[0].is("materialized") && t[1].is("(") && t[2].is("copy"));
        let starts_logging =
            tokens.iter().any(|token| token.is("enable_logging") || token.is("enable_profiling"));
        !(tokens.windows(2).any(calls_out)
            || tokens.windows(3).any(nests_copy)
            || materializes_copy
            || keeps_a_secret
            || starts_logging
            || tokens.first().is_some_and(|token| token.is("export")))
    }

    /// Whether it changes something in a database that is attached read-only. DuckDB would refuse
    /// that too, but only by failing the transaction that it stands in.
    fn writes_read_only(
        &self,
        connection: &Connection,
        tokens: &[Token],
    ) -> Result<bool, SqlError> {
        const WRITES: [&str; 10] = [
            "insert", "update", "delete", "merge", "create", "drop", "alter", "truncate",
            "comment", "copy",
        ];
        if !tokens.first().is_some_and(|first| WRITES.iter().any(|verb| first.is(verb))) {
            return Ok(false);
        }
        let head = tokens.iter().take_while(|token| {
            !["(", "as", "select", "set", "where", "using"].iter().any(|w| token.is(w))
        });
        let head: Vec<&Token> = head.collect();
        let Some(qualified) = head.windows(2).find(|pair| pair[1].is(".")) else {
            return Ok(false);
        };
        let name = sql::literal(&sql::unquoted(qualified[0].text));
        let query = format!(
            "select bool_and(readonly) from duckdb_databases() join duckdb_schemas() using (database_name) \
             where lower({name}) in (lower(database_name), lower(schema_name))"
        );
        Ok(connection.run(&query, true)?.scalar().is_true())
    }

    fn allows(&self, kind: ffi::duckdb_statement_type, tokens: &[Token]) -> bool {
        match kind {
            ffi::duckdb_statement_type_DUCKDB_STATEMENT_TYPE_SELECT
            | ffi::duckdb_statement_type_DUCKDB_STATEMENT_TYPE_INSERT
            | ffi::duckdb_statement_type_DUCKDB_STATEMENT_TYPE_UPDATE
            | ffi::duckdb_statement_type_DUCKDB_STATEMENT_TYPE_DELETE
            | ffi::duckdb_statement_type_DUCKDB_STATEMENT_TYPE_MERGE_INTO
            | ffi::duckdb_statement_type_DUCKDB_STATEMENT_TYPE_CREATE
            | ffi::duckdb_statement_type_DUCKDB_STATEMENT_TYPE_CREATE_FUNC
            | ffi::duckdb_statement_type_DUCKDB_STATEMENT_TYPE_ALTER
            | ffi::duckdb_statement_type_DUCKDB_STATEMENT_TYPE_DROP
            | ffi::duckdb_statement_type_DUCKDB_STATEMENT_TYPE_TRANSACTION
            | ffi::duckdb_statement_type_DUCKDB_STATEMENT_TYPE_ANALYZE
            | ffi::duckdb_statement_type_DUCKDB_STATEMENT_TYPE_VACUUM
            | ffi::duckdb_statement_type_DUCKDB_STATEMENT_TYPE_LOAD
            | ffi::duckdb_statement_type_DUCKDB_STATEMENT_TYPE_VARIABLE_SET => true,
            // Some settings name a file for DuckDB to write.
            ffi::duckdb_statement_type_DUCKDB_STATEMENT_TYPE_SET => {
                !tokens.iter().take(3).any(|token| {
                    let name = token.text.to_ascii_lowercase();
                    ["log", "profil", "directory"].iter().any(|part| name.contains(part))
                        && !tokens[1].is("variable")
                })
            }
            ffi::duckdb_statement_type_DUCKDB_STATEMENT_TYPE_ATTACH => {
                let read_only = tokens.iter().position(|token| token.is("read_only"));
                read_only
                    .and_then(|at| tokens.get(at + 1))
                    .is_some_and(|next| [")", ",", "true"].iter().any(|w| next.is(w)))
            }
            ffi::duckdb_statement_type_DUCKDB_STATEMENT_TYPE_COPY => self.copies_inwards(tokens),
            _ => false,
        }
    }

    /// Whether a `COPY` reads a file, or writes one in the scratch folder.
    fn copies_inwards(&self, tokens: &[Token]) -> bool {
        let mut depth = 0;
        let direction = tokens.iter().position(|token| {
            depth += i32::from(token.is("(")) - i32::from(token.is(")"));
            depth == 0 && (token.is("to") || token.is("from"))
        });
        match direction.map(|at| &tokens[at..]) {
            Some([from, ..]) if from.is("from") => true,
            Some([_, path, ..]) if path.kind == TokenKind::Text => {
                path.text.starts_with(sql::literal(&self.scratch).trim_end_matches('\''))
                    && !path.text.contains("..")
            }
            _ => false,
        }
    }
}
