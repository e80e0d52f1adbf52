//! A node's hooks. The session notes each post-hook that has run, so that none is done twice.

use std::sync::Arc;

use super::scope::Scope;
use super::text;
use crate::diagnostic::Result;
use crate::engine::{Milestone, Rows, Session};
use crate::jinja::{Interpreter, Value};
use crate::manifest::{ConfigKey, Node};
use crate::project::{md5_hex, render_text};
use crate::{HashMap, sql};

pub(super) fn run(
    scope: &Arc<Scope>,
    vm: &mut Interpreter,
    hooks: &Value,
    inside_transaction: bool,
) -> Result<()> {
    let session = scope.session()?;
    // A project's own materialization says no more than this of how far it has got.
    if scope.batch.is_none()
        && scope.result("main").is_some()
        && !session.has_passed(&Milestone::Rows)
    {
        session.pass(Milestone::Rows);
    }
    let mut occurrences = HashMap::<String, usize>::default();
    for hook in hooks.items()? {
        if hook.attr("transaction").is_some_and(|flag| flag.is_true()) != inside_transaction {
            continue;
        }
        let written = text(hook.attr("sql"));
        let mut run = || {
            let script = render_text(vm, &written)?;
            match script.trim() {
                "" => Ok(()),
                script => execute(session, script, inside_transaction, false).map(drop),
            }
        };
        if session.has_passed(&Milestone::Rows) {
            // By its text, so that mending one hook does not make the others run again.
            let occurrence =
                occurrences.entry(written.clone()).and_modify(|n| *n += 1).or_default();
            session
                .run_hook(md5_hex(&format!("{inside_transaction} {occurrence} {written}")), run)?;
        } else {
            run()?;
        }
    }
    Ok(())
}

pub(super) fn execute(session: &Session, script: &str, begin: bool, fetch: bool) -> Result<Rows> {
    // A script that opens with `begin` manages its own transaction.
    if begin && !sql::tokens(script).next().is_some_and(|first| first.is("begin")) {
        session.begin()?;
    }
    if fetch { session.query_script(script) } else { session.execute_script(script) }
}

/// For the paths on which no macro puts a node's `sql_header` before its statement.
pub fn run_sql_header(node: &Node, session: &Session) -> Result<()> {
    if let Some(header) = node.config.text(ConfigKey::SqlHeader) {
        session.execute_script(header)?;
    }
    Ok(())
}
