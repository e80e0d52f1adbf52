//! The connection on which one node runs, and its transaction.

use std::sync::{Arc, Mutex, MutexGuard};

use super::engine::Engine;
use super::raw::{Connection, Rows};
use crate::diagnostic::{Diagnostic, Result};
use crate::{lock, sql};

/// Connects at its first statement. Temporary tables and variables end with it, as in dbt.
pub struct Session {
    pub(super) engine: Arc<Engine>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    connection: Option<Connection>,
    in_transaction: bool,
    /// Whether a project's SQL has done more than read in the open transaction.
    has_written: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    pub name: String,
    pub data_type: String,
}

impl Session {
    pub fn new(engine: &Arc<Engine>) -> Session {
        Session { engine: engine.clone(), state: Mutex::default() }
    }

    pub fn engine(&self) -> &Arc<Engine> {
        &self.engine
    }

    /// For SQL that pintail made, whose effect on the catalog the caller records.
    pub fn execute(&self, sql: &str) -> Result<Rows> {
        self.change(sql, false)
    }

    pub fn query(&self, sql: &str) -> Result<Rows> {
        self.run(sql, true)
    }

    /// For SQL that a project wrote, which may do anything. Gives the last statement's rows.
    pub fn execute_script(&self, script: &str, fetch: bool) -> Result<Rows> {
        let mut rows = Rows::default();
        let statements = sql::statements(script);
        for (at, statement) in statements.iter().enumerate() {
            let verb = sql::tokens(statement)
                .next()
                .map(|token| token.text.to_ascii_lowercase())
                .unwrap_or_default();
            let outcome = self.change(statement, fetch && at + 1 == statements.len());
            if matches!(verb.as_str(), "create" | "drop" | "alter" | "attach" | "detach" | "import")
            {
                self.engine.catalog.distrust(statement);
            }
            rows = outcome?;
            let mut state = lock(&self.state);
            match verb.as_str() {
                "begin" | "start" => (state.in_transaction, state.has_written) = (true, false),
                "commit" | "end" | "rollback" | "abort" => state.in_transaction = false,
                "select" | "from" | "with" | "(" | "describe" | "show" | "explain" | "set" => {}
                _ => state.has_written = true,
            }
        }
        Ok(rows)
    }

    /// The columns of a relation or a query.
    pub fn describe(&self, query: &str) -> Result<Vec<Column>> {
        let rows = self.query(&format!("describe {query}"))?;
        Ok(rows.texts().map(|[name, data_type]| Column { name, data_type }).collect())
    }

    pub fn in_transaction(&self) -> bool {
        lock(&self.state).in_transaction
    }

    pub fn has_uncommitted_writes(&self) -> bool {
        let state = lock(&self.state);
        state.in_transaction && state.has_written
    }

    /// Does nothing if a transaction is open.
    pub fn begin(&self) -> Result<()> {
        if !self.in_transaction() {
            self.execute("begin")?;
            let mut state = lock(&self.state);
            (state.in_transaction, state.has_written) = (true, false);
        }
        Ok(())
    }

    /// Does nothing if no transaction is open.
    pub fn commit(&self) -> Result<()> {
        if self.in_transaction() {
            self.execute("commit")?;
            lock(&self.state).in_transaction = false;
        }
        Ok(())
    }

    /// Ends the connection, which rolls back what was not committed. A later statement starts anew.
    pub fn close(&self) {
        *lock(&self.state) = State::default();
    }

    fn change(&self, sql: &str, fetch: bool) -> Result<Rows> {
        let outcome = self.run(sql, fetch);
        self.engine.catalog.note_untouched(None);
        outcome
    }

    pub(super) fn run(&self, sql: &str, fetch: bool) -> Result<Rows> {
        let state = self.connected()?;
        let Some(connection) = state.connection.as_ref().filter(|_| !self.engine.is_cancelled())
        else {
            return Err(Diagnostic::error("interrupted"));
        };
        self.engine.invocation.listener.debug(sql);
        Ok(match self.engine.guard() {
            Some(guard) => guard.run(connection, sql, fetch)?,
            None => connection.run(sql, fetch)?,
        })
    }

    fn connected(&self) -> Result<MutexGuard<'_, State>> {
        let mut state = lock(&self.state);
        if state.connection.is_none() {
            state.connection = Some(self.engine.connect()?);
        }
        Ok(state)
    }
}
