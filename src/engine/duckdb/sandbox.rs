//! Runs only the statements that write nothing real. The databases are open read-only; this stops
//! what that does not, such as `COPY ... TO`.

use std::path::Path;

use duckdb::ffi;

use super::effect::writes_from_inside;
use super::raw::Connection;
use crate::diagnostic::Result;
use crate::engine::driver::Fetch;
use crate::engine::statement::{Copy, Destination};
use crate::engine::{Mode, Rows};
use crate::project::{MEMORY, database_name};
use crate::sql::{self, Token, TokenKind};

pub fn run_if_harmless(
    mode: &Mode,
    connection: &Connection,
    statement: &str,
    fetch: Fetch,
) -> Result<Option<Rows>> {
    let tokens: Vec<Token> = sql::tokens(statement).collect();
    if let Some(attach) = harmless_attach(&tokens) {
        let is_attach = |kind| kind == ffi::duckdb_statement_type_DUCKDB_STATEMENT_TYPE_ATTACH;
        return connection.run_if(&attach, fetch, is_attach);
    }
    if !is_contained(mode, &tokens)
        || (mode.is_rehearsal() && writes_read_only(connection, &tokens)?)
    {
        return Ok(None);
    }
    connection.run_if(statement, fetch, |kind| allows(mode, kind, &tokens))
}

/// Whether it is free of what can write from inside a statement of a harmless type, and of
/// what acts or fails as soon as it is bound.
fn is_contained(mode: &Mode, tokens: &[Token]) -> bool {
    let opens_with = |word: &str| tokens.iter().take(5).any(|token| token.is(word));
    let verb_is = |verb: &str| tokens.first().is_some_and(|token| token.is(verb));
    let keeps_a_secret = opens_with("secret") && (opens_with("persistent") || verb_is("drop"));
    !(writes_from_inside(tokens)
        || keeps_a_secret
        || verb_is("export")
        || (verb_is("copy") && !copies_inwards(mode, tokens)))
}

/// `kind` is what DuckDB's parser says. Any that is not listed here is refused.
fn allows(mode: &Mode, kind: ffi::duckdb_statement_type, tokens: &[Token]) -> bool {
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
            let names_a_file = |token: &Token| {
                let name = token.text.to_ascii_lowercase();
                ["log", "profil", "directory"].iter().any(|part| name.contains(part))
            };
            tokens.iter().take(2).any(|token| token.is("variable") || token.is("use"))
                || !tokens.iter().take(3).any(names_a_file)
        }
        ffi::duckdb_statement_type_DUCKDB_STATEMENT_TYPE_COPY => copies_inwards(mode, tokens),
        // `explain analyze` runs its statement.
        ffi::duckdb_statement_type_DUCKDB_STATEMENT_TYPE_EXPLAIN => {
            let is_analyzed = tokens.iter().any(|token| token.is_any(&["analyze", "analyse"]));
            !is_analyzed || !tokens.iter().any(|token| token.is_any(&["copy", "export", "attach"]))
        }
        // The functions that write outside a read-only database have been refused by name.
        ffi::duckdb_statement_type_DUCKDB_STATEMENT_TYPE_CALL
        | ffi::duckdb_statement_type_DUCKDB_STATEMENT_TYPE_DETACH => *mode == Mode::ReadOnly,
        // A statement with a `PIVOT` comes with others before it, which look for its columns.
        ffi::duckdb_statement_type_DUCKDB_STATEMENT_TYPE_MULTI => {
            let is_pivot = |token: &Token| token.is_any(&["pivot", "pivot_wider"]);
            let verb = tokens.iter().find(|token| token.is_name());
            tokens.iter().any(is_pivot)
                && verb.is_some_and(|verb| {
                    is_pivot(verb) || verb.is_any(&["create", "insert", "select", "with", "from"])
                })
        }
        _ => false,
    }
}

/// Whether a `COPY` reads a file, or writes one in the scratch folder.
fn copies_inwards(mode: &Mode, tokens: &[Token]) -> bool {
    match Copy::of(tokens) {
        Copy::FromFile | Copy::Database => true,
        Copy::ToFile(path) => path.is_some_and(|path| mode.is_scratch(&path)),
    }
}

/// An `ATTACH` that only reads. A file that it would have made becomes a database in memory.
pub fn harmless_attach(tokens: &[Token]) -> Option<String> {
    tokens.first().filter(|first| first.is("attach"))?;
    let at = tokens.iter().position(|token| token.kind == TokenKind::Text)?;
    let path = tokens[at].string()?;
    let (alias, rest) = match &tokens[at + 1..] {
        [word, alias, rest @ ..] if word.is("as") => (alias.text.to_owned(), rest),
        rest => (sql::identifier(&database_name(&path)), rest),
    };
    let options = match rest {
        [] => rest,
        [open, options @ .., close] if open.is("(") && close.is(")") => options,
        _ => return None,
    };
    let is_new_file = !path.contains([':', '=', '~']) && !Path::new(&path).exists();
    if is_new_file || path.is_empty() || path.starts_with(MEMORY) {
        return Some(format!("attach if not exists '{MEMORY}' as {alias}"));
    }
    let sets_access = |name: &Token| {
        ["read_only", "readonly", "read_write", "readwrite"]
            .contains(&sql::unquoted(name.text).to_ascii_lowercase().as_str())
    };
    let others: String = options
        .split(|token| token.is(","))
        .filter(|option| option.first().is_some_and(|name| !sets_access(name)))
        .map(|option| option.iter().fold(",".to_owned(), |all, token| all + " " + token.text))
        .collect();
    Some(format!("attach if not exists {} as {alias} (read_only{others})", tokens[at].text))
}

/// Whether it changes something in a database that is attached read-only. DuckDB would refuse
/// that too, but only by failing the transaction that it stands in.
fn writes_read_only(connection: &Connection, tokens: &[Token]) -> Result<bool> {
    let Some(Destination { parts, is_schema, is_created }) = Destination::of(tokens) else {
        return Ok(false);
    };
    let query = match &parts[..] {
        [table] if !is_schema && !is_created => format!(
            "select bool_and(readonly) from duckdb_databases() join duckdb_tables() using (database_name) \
             where lower(table_name) = lower({})",
            sql::literal(table)
        ),
        // The query below walks every schema, so it is not for each statement of a model.
        [qualifier, rest @ ..]
            if (is_schema || !rest.is_empty()) && is_writable_database(connection, qualifier)? =>
        {
            return Ok(false);
        }
        // A schema with no relation holds no data, so a hook may make one of the same name.
        [qualifier, rest @ ..] if is_schema || !rest.is_empty() => format!(
            "select bool_and(readonly) from duckdb_databases() join duckdb_schemas() using (database_name) \
             where lower({0}) = lower(database_name) or (lower({0}) = lower(schema_name) and (not readonly or oid in \
             (select schema_oid from duckdb_tables() union all select schema_oid from duckdb_views())))",
            sql::literal(qualifier)
        ),
        _ => return Ok(false),
    };
    Ok(connection.run(&query, Fetch::Rows)?.scalar().is_true())
}

fn is_writable_database(connection: &Connection, name: &str) -> Result<bool> {
    let query = format!(
        "select bool_or(not readonly) from duckdb_databases() where lower(database_name) = lower({})",
        sql::literal(name)
    );
    Ok(connection.run(&query, Fetch::Rows)?.scalar().is_true())
}
