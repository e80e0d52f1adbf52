//! Every write passes here, whether a statement, an export or a template makes it. The gate knows
//! the run's mode, and what other targets own.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use duckdb::ffi;

use super::error::SqlError;
use super::raw::{Connection, Rows};
use super::statement::{self, Copy, Destination, Effect};
use crate::diagnostic::{Diagnostic, Result};
use crate::paths::{FilePattern, real_path};
use crate::project::{MEMORY, database_name};
use crate::sql::{self, RelationName, Token, TokenKind};
use crate::{HashMap, lock};

#[derive(Clone, Default, PartialEq)]
pub enum Mode {
    #[default]
    Real,
    /// A write is an error. The databases are opened read-only; this stops what that does not,
    /// such as `COPY ... TO`.
    ReadOnly,
    /// A write outside this scratch folder is skipped, and listed.
    Rehearsal(PathBuf),
}

/// What protected and prod targets own where this one can reach it, each with that target's name.
#[derive(Default)]
pub struct OffLimits {
    /// By folded name.
    pub relations: HashMap<RelationName, String>,
    pub files: Vec<(FilePattern, String)>,
}

#[derive(Default)]
pub struct Gate {
    pub mode: Mode,
    off_limits: OnceLock<OffLimits>,
    skipped: Mutex<Vec<String>>,
}

/// What becomes of a write that is no error.
#[derive(PartialEq)]
pub enum Admission {
    Allowed,
    Skipped,
}

fn owned_by(target: &str, what: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error(format!("{what} belongs to the target `{target}`, and is not this one's to write"))
        .hint("give each target schemas and an `external_root` of its own; `pintail envs` shows where things land. If this target is prod as well, say so under `roles` in pintail.yml")
}

impl Gate {
    pub fn new(mode: Mode) -> Gate {
        Gate { mode, ..Gate::default() }
    }

    pub fn is_rehearsal(&self) -> bool {
        matches!(self.mode, Mode::Rehearsal(_))
    }

    pub fn keep_off(&self, off_limits: OffLimits) {
        if !off_limits.relations.is_empty() || !off_limits.files.is_empty() {
            self.off_limits.set(off_limits).ok();
        }
    }

    pub fn has_off_limits(&self) -> bool {
        self.off_limits.get().is_some()
    }

    /// In a rehearsal, where a node's file goes in place of its real location.
    pub fn scratch_path(&self, node: &str, file_name: &str) -> Option<String> {
        let Mode::Rehearsal(scratch) = &self.mode else { return None };
        Some(format!("{}/{node}/{}", scratch.display(), file_name.replace("..", "_")))
    }

    /// The writes that a rehearsal left out, each once.
    pub fn skipped(&self) -> Vec<String> {
        lock(&self.skipped).clone()
    }

    pub fn admit_relation(&self, name: &RelationName) -> Result<()> {
        let owner = self.off_limits.get().and_then(|all| all.relations.get(&name.folded()));
        owner.map_or(Ok(()), |owner| Err(owned_by(owner, name)))
    }

    /// `location` is a file, or a folder with all that is in it.
    pub fn admit_file(&self, location: &str) -> Result<Admission> {
        if self.mode != Mode::Real && !self.is_scratch(location) {
            return self.refuse(&format!("writing {location}"));
        }
        for (files, owner) in self.off_limits.get().iter().flat_map(|all| &all.files) {
            if files.overlaps(&real_path(location)) {
                return Err(owned_by(owner, location));
            }
        }
        Ok(Admission::Allowed)
    }

    /// For a statement that a project wrote, which may name any destination.
    pub(super) fn admit_statement(
        &self,
        statement: &str,
        effect: Effect,
        current_schema: impl FnOnce() -> Result<RelationName>,
    ) -> Result<()> {
        let Some(off_limits) = self.off_limits.get() else { return Ok(()) };
        let tokens: Vec<Token> = sql::tokens(statement).collect();
        let tokens = statement::inner(&tokens);
        if effect == Effect::WriteFile {
            let Copy::ToFile(Some(path)) = Copy::of(tokens) else { return Ok(()) };
            return self.admit_file(&path).map(drop);
        }
        let Some(destination) = Destination::of(tokens) else { return Ok(()) };
        let keeps_what_exists = tokens.iter().take(6).any(|token| token.is("exists"));
        if destination.is_created && keeps_what_exists {
            return Ok(());
        }
        let current = match destination.parts.len() {
            0..3 => current_schema()?,
            _ => RelationName::new("", "", ""),
        };
        let home = current.database.as_str();
        let in_schema = |database: &str, schema: &str| {
            let schema = RelationName::new(database, schema, "").folded().quoted_schema();
            let mut relations = off_limits.relations.keys();
            relations.find(|name| name.quoted_schema() == schema).cloned().into_iter().collect()
        };
        let meant: Vec<RelationName> = match (&destination.parts[..], destination.is_schema) {
            ([schema], true) => in_schema(home, schema),
            ([database, schema], true) => in_schema(database, schema),
            ([name], _) => vec![RelationName::new(home, &current.schema, name)],
            ([first, name], _) => {
                vec![RelationName::new(home, first, name), RelationName::new(first, "main", name)]
            }
            ([database, schema, name, ..], _) => vec![RelationName::new(database, schema, name)],
            ([], _) => Vec::new(),
        };
        meant.iter().try_for_each(|name| self.admit_relation(name))
    }

    fn is_scratch(&self, path: &str) -> bool {
        matches!(&self.mode, Mode::Rehearsal(scratch) if Path::new(path).starts_with(scratch))
            && !path.contains("..")
    }

    fn refuse(&self, write: &str) -> Result<Admission> {
        let write = write.split_whitespace().collect::<Vec<_>>().join(" ");
        if !self.is_rehearsal() {
            let shown = &write[..write.floor_char_boundary(200)];
            let message =
                format!("the target is protected and open read-only, and this may write: {shown}");
            return Err(Diagnostic::error(message).hint("pass --yes to write to it"));
        }
        let mut skipped = lock(&self.skipped);
        if !skipped.contains(&write) {
            skipped.push(write);
        }
        Ok(Admission::Skipped)
    }

    pub(super) fn run(&self, connection: &Connection, script: &str, fetch: bool) -> Result<Rows> {
        if self.mode == Mode::Real {
            return Ok(connection.run(script, fetch)?);
        }
        let mut last = Rows::default();
        for statement in sql::statements(script) {
            last = match self.run_if_harmless(connection, statement, fetch)? {
                Some(rows) => rows,
                None => self.refuse(statement).map(|_| Rows::default())?,
            };
        }
        Ok(last)
    }

    fn run_if_harmless(
        &self,
        connection: &Connection,
        statement: &str,
        fetch: bool,
    ) -> Result<Option<Rows>, SqlError> {
        let tokens: Vec<Token> = sql::tokens(statement).collect();
        if let Some(attach) = harmless_attach(&tokens) {
            let is_attach = |kind| kind == ffi::duckdb_statement_type_DUCKDB_STATEMENT_TYPE_ATTACH;
            return connection.run_if(&attach, fetch, is_attach);
        }
        if !self.is_contained(&tokens)
            || (self.is_rehearsal() && writes_read_only(connection, &tokens)?)
        {
            return Ok(None);
        }
        connection.run_if(statement, fetch, |kind| self.allows(kind, &tokens))
    }

    /// Whether it is free of what can write from inside a statement of a harmless type, and of
    /// what acts or fails as soon as it is bound.
    fn is_contained(&self, tokens: &[Token]) -> bool {
        let opens_with = |word: &str| tokens.iter().take(5).any(|token| token.is(word));
        let verb_is = |verb: &str| tokens.first().is_some_and(|token| token.is(verb));
        let keeps_a_secret = opens_with("secret") && (opens_with("persistent") || verb_is("drop"));
        !(statement::writes_from_inside(tokens)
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
            // `explain analyze` runs its statement.
            ffi::duckdb_statement_type_DUCKDB_STATEMENT_TYPE_EXPLAIN => {
                let is_analyzed = tokens.iter().any(|token| token.is_any(&["analyze", "analyse"]));
                !is_analyzed
                    || !tokens.iter().any(|token| token.is_any(&["copy", "export", "attach"]))
            }
            // The functions that write outside a read-only database have been refused by name.
            ffi::duckdb_statement_type_DUCKDB_STATEMENT_TYPE_CALL
            | ffi::duckdb_statement_type_DUCKDB_STATEMENT_TYPE_DETACH => {
                self.mode == Mode::ReadOnly
            }
            // A statement with a `PIVOT` comes with others before it, which look for its columns.
            ffi::duckdb_statement_type_DUCKDB_STATEMENT_TYPE_MULTI => {
                let is_pivot = |token: &Token| token.is_any(&["pivot", "pivot_wider"]);
                let verb = tokens.iter().find(|token| token.is_name());
                tokens.iter().any(is_pivot)
                    && verb.is_some_and(|verb| {
                        is_pivot(verb)
                            || verb.is_any(&["create", "insert", "select", "with", "from"])
                    })
            }
            _ => false,
        }
    }

    /// Whether a `COPY` reads a file, or writes one in the scratch folder.
    fn copies_inwards(&self, tokens: &[Token]) -> bool {
        match Copy::of(tokens) {
            Copy::FromFile | Copy::Database => true,
            Copy::ToFile(path) => path.is_some_and(|path| self.is_scratch(&path)),
        }
    }
}

/// An `ATTACH` that only reads. A file that it would have made becomes a database in memory.
fn harmless_attach(tokens: &[Token]) -> Option<String> {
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
fn writes_read_only(connection: &Connection, tokens: &[Token]) -> Result<bool, SqlError> {
    let Some(Destination { parts, is_schema, is_created }) = Destination::of(tokens) else {
        return Ok(false);
    };
    let query = match &parts[..] {
        [table] if !is_schema && !is_created => format!(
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
