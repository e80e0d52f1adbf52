//! Keeps a rehearsal from writing anywhere but its own scratch folder. Real databases are attached
//! read-only; this stops what that does not, such as `COPY ... TO`.

use std::path::Path;
use std::sync::Mutex;

use duckdb::ffi;

use super::error::SqlError;
use super::raw::{Connection, Rows};
use crate::lock;
use crate::project::{MEMORY, database_name};
use crate::sql::{self, Token, TokenKind};

/// How the names of functions start that write from inside a `select`.
const WRITING_FUNCTIONS: [&str; 9] = [
    "enable_logging",
    "enable_profiling",
    "ducklake_add_",
    "ducklake_cleanup_",
    "ducklake_delete_",
    "ducklake_expire_",
    "ducklake_flush_",
    "ducklake_merge_",
    "ducklake_rewrite_",
];

pub struct Guard {
    /// Files below this path may be written.
    scratch: String,
    skipped: Mutex<Vec<String>>,
}

impl Guard {
    pub fn new(scratch: &Path) -> Guard {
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
            let outcome = if let Some(attach) = harmless_attach(&tokens) {
                let is_attach =
                    |kind| kind == ffi::duckdb_statement_type_DUCKDB_STATEMENT_TYPE_ATTACH;
                connection.run_if(&attach, fetch, is_attach)?
            } else if self.is_contained(&tokens) && !writes_read_only(connection, &tokens)? {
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
    /// what acts or fails as soon as it is bound.
    fn is_contained(&self, tokens: &[Token]) -> bool {
        let calls_out = |pair: &[Token]| {
            pair[1].is("(") && {
                let name = sql::unquoted(pair[0].text).to_ascii_lowercase();
                name.ends_with("_execute")
                    || WRITING_FUNCTIONS.iter().any(|start| name.starts_with(start))
            }
        };
        let nests_copy = |three: &[Token]| {
            (three[0].is("as") || three[0].is("materialized"))
                && three[1].is("(")
                && three[2].is("copy")
        };
        let opens_with = |word: &str| tokens.iter().take(5).any(|token| token.is(word));
        let verb_is = |verb: &str| tokens.first().is_some_and(|token| token.is(verb));
        let keeps_a_secret = opens_with("secret") && (opens_with("persistent") || verb_is("drop"));
        !(tokens.windows(2).any(calls_out)
            || tokens.windows(3).any(nests_copy)
            || keeps_a_secret
            || verb_is("export")
            || (verb_is("copy") && !self.copies_inwards(tokens)))
    }

    /// `kind` is what DuckDB's parser says. Any that is not listed here is refused.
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
                let names_a_file = |token: &Token| {
                    let name = token.text.to_ascii_lowercase();
                    ["log", "profil", "directory"].iter().any(|part| name.contains(part))
                };
                tokens.iter().take(2).any(|token| token.is("variable") || token.is("use"))
                    || !tokens.iter().take(3).any(names_a_file)
            }
            ffi::duckdb_statement_type_DUCKDB_STATEMENT_TYPE_COPY => self.copies_inwards(tokens),
            // A statement with a `PIVOT` comes with others before it, which look for its columns.
            ffi::duckdb_statement_type_DUCKDB_STATEMENT_TYPE_MULTI => {
                let is_pivot = |token: &Token| is_among(token, "pivot pivot_wider");
                let verb = tokens.iter().find(|token| token.is_name());
                tokens.iter().any(is_pivot)
                    && verb.is_some_and(|verb| {
                        is_pivot(verb) || is_among(verb, "create insert select with from")
                    })
            }
            _ => false,
        }
    }

    /// Whether a `COPY` reads a file, or writes one in the scratch folder.
    fn copies_inwards(&self, tokens: &[Token]) -> bool {
        let direction = outermost(tokens).find(|(_, token)| token.is("to") || token.is("from"));
        match direction.map(|(at, _)| &tokens[at..]) {
            Some([from, ..]) if from.is("from") => true,
            Some([_, path, options @ ..]) if path.kind == TokenKind::Text => {
                path.text.starts_with(sql::literal(&self.scratch).trim_end_matches('\''))
                    && !path.text.contains("..")
                    && options.first().is_none_or(|next| next.is("("))
            }
            _ => false,
        }
    }
}

fn is_among(token: &Token, words: &str) -> bool {
    words.split(' ').any(|word| token.is(word))
}

/// The tokens that stand outside all brackets, with their positions.
fn outermost<'t>(tokens: &'t [Token]) -> impl Iterator<Item = (usize, &'t Token<'t>)> {
    let mut depth = 0;
    tokens.iter().enumerate().filter(move |(_, token)| {
        depth += i32::from(token.is("(")) - i32::from(token.is(")"));
        depth == 0
    })
}

/// An `ATTACH` that only reads. A file that it would have made becomes a database in memory.
fn harmless_attach(tokens: &[Token]) -> Option<String> {
    tokens.first().filter(|first| first.is("attach"))?;
    let at = tokens.iter().position(|token| token.kind == TokenKind::Text)?;
    let path = tokens[at].text.strip_prefix('\'')?.strip_suffix('\'')?.replace("''", "'");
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
fn writes_read_only(connection: &Connection, tokens: &[Token]) -> Result<bool, SqlError> {
    let Some((verb, name)) = written_name(tokens) else { return Ok(false) };
    let is_schema = tokens.iter().take(4).any(|token| token.is("schema"));
    let query = match &name[..] {
        [table] if !is_schema && !verb.is("create") => format!(
            "select bool_and(readonly) from duckdb_databases() join duckdb_tables() using (database_name) \
             where lower(table_name) = lower({})",
            sql::literal(table)
        ),
        // A schema with no relation holds no data, so a hook may make one of the same name.
        [qualifier, rest @ ..] if is_schema || !rest.is_empty() => format!(
            "select bool_and(readonly) from duckdb_databases() join duckdb_schemas() using (database_name) \
             where lower({0}) = lower(database_name) or (lower({0}) = lower(schema_name) and (not readonly or oid in \
             (select schema_oid from duckdb_tables() union all select schema_oid from duckdb_views())))",
            sql::literal(qualifier)
        ),
        _ => return Ok(false),
    };
    Ok(connection.run(&query, true)?.scalar().is_true())
}

/// The verb of a statement that writes, and the parts of the name that it writes to.
fn written_name<'t>(tokens: &'t [Token]) -> Option<(&'t Token<'t>, Vec<String>)> {
    const VERBS: &str = "insert update delete merge create drop alter truncate comment copy";
    const BEFORE_THE_NAME: &str = "or replace ignore into from on if not exists unique table view \
        column schema sequence macro function type index";

    let has_ctes = tokens.first()?.is("with");
    let (at, verb) = outermost(tokens)
        .find(|(_, token)| !has_ctes || is_among(token, VERBS) || is_among(token, "select from"))
        .filter(|(_, verb)| is_among(verb, VERBS))?;
    let mut rest = &tokens[at + 1..];
    if verb.is("create") && rest.iter().take(2).any(|token| token.is("index")) {
        rest = &rest[rest.iter().position(|token| token.is("on"))?..];
    }
    let rest = &rest[rest.iter().position(|token| !is_among(token, BEFORE_THE_NAME))?..];
    let mut name = Vec::new();
    for pair in rest.chunks(2).take_while(|pair| pair[0].is_name()) {
        name.push(sql::unquoted(pair[0].text));
        if !pair.get(1).is_some_and(|next| next.is(".")) {
            break;
        }
    }
    Some((verb, name))
}
