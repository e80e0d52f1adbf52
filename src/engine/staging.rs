//! What the gate does during an atomic build: files are written and read in the stage, what cannot
//! be is refused, and the relations that a project's statements write are noted for `rollback`.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use super::duckdb::attach_for_stage;
use super::statement::{self, Copy, Destination, Effect};
use crate::diagnostic::{Diagnostic, Result};
use crate::lock;
use crate::paths::is_remote;
use crate::publish::{Changes, Exports, Sharing};
use crate::sql::{self, RelationName, Token, literal};

pub struct Staging {
    pub exports: Arc<Exports>,
    pub changes: Mutex<Changes>,
}

pub fn cannot_be_staged(what: &str) -> Diagnostic {
    Diagnostic::error(format!("an atomic build cannot stage {what}"))
        .hint("leave that to a command of its own, or pass --no-atomic")
}

/// A file that a statement writes.
struct WrittenFile<'t> {
    token: &'t Token<'t>,
    path: String,
}

/// None if an expression gives its path.
fn written_file<'t>(tokens: &'t [Token<'t>]) -> Option<WrittenFile<'t>> {
    let path = match Copy::of(tokens) {
        _ if tokens.first()?.is("export") => tokens.iter().find_map(Token::string)?,
        Copy::ToFile(path) => path?,
        Copy::FromFile | Copy::Database => return None,
    };
    let is_it = |pair: &&[Token]| {
        pair[0].is_any(&["to", "database"]) && pair[1].string().as_ref() == Some(&path)
    };
    Some(WrittenFile { token: &tokens.windows(2).rfind(is_it)?[1], path })
}

/// A function that has another database run a statement.
fn remote_call(tokens: &[Token]) -> Option<String> {
    let is_one = |pair: &&[Token]| {
        pair[1].is("(") && pair[0].text.to_ascii_lowercase().ends_with("_execute")
    };
    tokens.windows(2).find(is_one).map(|pair| format!("`{}`", pair[0].text))
}

/// What a hook would write beyond the stage, as far as its words tell.
/// `foreign` are the databases that are not staged, and gains those that the hook attaches.
pub fn unstageable_in(hook: &str, foreign: &mut Vec<String>) -> Option<String> {
    sql::statements(hook).into_iter().find_map(|statement| {
        let tokens: Vec<Token> = sql::tokens(statement).collect();
        let path = tokens.iter().find_map(Token::string).unwrap_or_default();
        if tokens.first()?.is("attach")
            && !path.is_empty()
            && !path.starts_with(crate::project::MEMORY)
        {
            let alias = tokens
                .windows(2)
                .find(|pair| pair[0].is("as"))
                .map(|pair| sql::unquoted(pair[1].text));
            foreign.push(alias.unwrap_or_else(|| crate::project::database_name(&path)));
        }
        if tokens[0].is_any(&["copy", "export"])
            && let Some(file) = written_file(&tokens)
        {
            return is_remote(&file.path).then_some(file.path);
        }
        let database = || {
            let Destination { parts, is_schema, .. } = Destination::of(&tokens)?;
            let is_foreign =
                foreign.iter().any(|name| parts.len() > 1 && name.eq_ignore_ascii_case(&parts[0]));
            let is_read =
                tokens[0].is("copy") && !is_schema && !matches!(Copy::of(&tokens), Copy::FromFile);
            (is_foreign && !is_read).then(|| format!("the database `{}`", parts[0]))
        };
        remote_call(&tokens)
            .map(|call| format!("another database, through {call}"))
            .or_else(database)
    })
}

/// The local files that a hook's statements write, as far as its words tell.
pub fn files_written_by(hook: &str) -> Vec<String> {
    let of_statement = |statement| {
        let tokens: Vec<Token> = sql::tokens(statement).collect();
        let tokens = statement::inner(&tokens);
        let file = written_file(tokens).filter(|_| tokens[0].is_any(&["copy", "export"]))?;
        Some(file.path).filter(|path| !is_remote(path))
    };
    sql::statements(hook).into_iter().filter_map(of_statement).collect()
}

impl Staging {
    /// Where to write in place of `location`.
    pub fn stage_file(&self, location: &str, sharing: Sharing) -> Result<PathBuf> {
        if is_remote(location) {
            return Err(cannot_be_staged(&format!("the remote file {location}")));
        }
        if location.starts_with("/dev/") && !location.starts_with("/dev/shm/") {
            return Ok(location.into());
        }
        self.exports.stage(location, sharing)
    }

    /// A project's statement, as it is to be run.
    pub(super) fn statement<'s>(
        &self,
        statement: &'s str,
        effect: Effect,
        current_schema: impl FnOnce() -> Result<RelationName>,
    ) -> Result<Cow<'s, str>> {
        if !effect.is_write() && effect != Effect::Configure {
            return Ok(statement.into());
        }
        let tokens: Vec<Token> = sql::tokens(statement).collect();
        let tokens = statement::inner(&tokens);
        let opens_with = |words: &[&str]| tokens.iter().take(4).any(|token| token.is_any(words));
        if let Some(call) = remote_call(tokens) {
            return Err(cannot_be_staged(&format!("what {call} writes")));
        }
        // Also within `prepare` or `explain analyze`.
        let copies_out = tokens.first().is_some_and(|verb| verb.is("copy"))
            && matches!(Copy::of(tokens), Copy::ToFile(_));
        match if copies_out { Effect::WriteFile } else { effect } {
            Effect::Configure if opens_with(&["attach"]) => {
                return Ok(attach_for_stage(tokens)?.map_or(statement.into(), Cow::Owned));
            }
            Effect::WriteFile => {
                let file = written_file(tokens)
                    .ok_or_else(|| cannot_be_staged("a file whose path is an expression"))?;
                let staged = self.stage_file(&file.path, Sharing::Copied)?;
                let mut statement = statement.to_owned();
                statement
                    .replace_range(file.token.range.clone(), &literal(&staged.to_string_lossy()));
                return Ok(statement.into());
            }
            Effect::Define | Effect::WriteRows => self.note(tokens, current_schema)?,
            _ => {}
        }
        Ok(statement.into())
    }

    fn note(
        &self,
        tokens: &[Token],
        current_schema: impl FnOnce() -> Result<RelationName>,
    ) -> Result<()> {
        let Some(Destination { parts, is_schema: false, .. }) = Destination::of(tokens) else {
            return Ok(());
        };
        let defines = |kinds: &[&str]| {
            let mut words = tokens[1..].iter().skip_while(|token| token.is_any(&["or", "replace"]));
            tokens[0].is_any(&["create", "drop", "alter"])
                && words.next().is_some_and(|kind| kind.is_any(kinds))
        };
        if defines(&["macro", "function", "sequence", "type"]) {
            return Ok(());
        }
        let mut names = match &parts[..] {
            [] => return Ok(()),
            [name] => vec![RelationName { name: name.clone(), ..current_schema()? }],
            [first, name] => vec![
                RelationName::new(&current_schema()?.database, first, name),
                RelationName::new(first, "main", name),
            ],
            [database, schema, name, ..] => vec![RelationName::new(database, schema, name)],
        };
        if let [.., rename, to, new] = tokens
            && rename.is("rename")
            && to.is("to")
        {
            let renamed =
                |old: &RelationName| RelationName { name: sql::unquoted(new.text), ..old.clone() };
            names.extend(names.iter().map(renamed).collect::<Vec<_>>());
        }
        lock(&self.changes).amended.extend(names.iter().map(RelationName::folded));
        Ok(())
    }

    /// Any statement, reading the staged exports.
    pub(super) fn redirected<'s>(&self, script: &'s str) -> Result<Cow<'s, str>> {
        let redirected = self.exports.redirected(script)?;
        // Unlike a view, a macro cannot be made again before its file is there.
        let makes_a_macro = || {
            let opening: Vec<Token> = sql::tokens(script).take(4).collect();
            opening.first().is_some_and(|verb| verb.is("create"))
                && opening.iter().any(|word| word.is_any(&["macro", "function"]))
                && !opening.iter().any(|word| word.is_any(&["temp", "temporary"]))
        };
        if matches!(redirected, Cow::Owned(_)) && makes_a_macro() {
            let error = cannot_be_staged("a macro that reads an export by its path");
            return Err(error.hint("read the export with `ref`, or pass --no-atomic"));
        }
        Ok(redirected)
    }
}
