//! One DuckDB instance, opened when the first statement needs it.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::catalog::Catalog;
use super::error::{Cause, SqlError};
use super::guard::Guard;
use super::raw::{Connection, Database};
use crate::diagnostic::{Diagnostic, Place, Result};
use crate::invocation::Invocation;
use crate::{HashMap, HashSet, lock, sql};

/// How to open a database.
#[derive(Default)]
pub struct Setup {
    pub path: String,
    pub options: Vec<(String, String)>,
    /// For each, how to load it, and how to install it if that fails.
    pub extensions: Vec<(String, String, Place)>,
    /// Statements that run once, each with the place that asked for it.
    pub secrets: Vec<(String, Place)>,
    pub attachments: Vec<(String, Place)>,
    pub settings: Vec<(String, String, Place)>,
    pub guard: Option<Guard>,
}

pub struct Engine {
    pub(super) setup: Setup,
    pub(super) invocation: Arc<Invocation>,
    pub(super) catalog: Catalog,
    /// A failure to open is kept, so that it is waited for once.
    state: Mutex<Option<Result<Arc<Open>>>>,
    cancelled: AtomicBool,
    /// The node that writes each export.
    writers: Mutex<HashMap<PathBuf, String>>,
}

struct Open {
    database: Database,
    /// The settings that DuckDB keeps for each connection apart.
    for_each_connection: Mutex<Vec<String>>,
    done: Mutex<HashSet<String>>,
}

impl Engine {
    pub fn new(setup: Setup, invocation: &Arc<Invocation>) -> Arc<Engine> {
        let (catalog, state, cancelled, writers) = Default::default();
        Arc::new(Engine {
            setup,
            invocation: invocation.clone(),
            catalog,
            state,
            cancelled,
            writers,
        })
    }

    /// Opens the database now if that takes no waiting, and leaves any failure for later.
    pub fn open_ahead(&self) {
        let mut state = lock(&self.state);
        if state.is_none() {
            *state = self.try_open().ok().map(|open| Ok(Arc::new(open)));
        }
    }

    pub fn open(&self) -> Result<()> {
        self.opened().map(drop)
    }

    /// Why the database could not be opened, if that was tried.
    pub fn failure(&self) -> Option<Diagnostic> {
        lock(&self.state).as_ref()?.as_ref().err().cloned()
    }

    /// Releases the file. DuckDB checkpoints as it closes, so no `.wal` is left.
    pub fn close(&self) {
        let mut state = lock(&self.state);
        if matches!(*state, Some(Ok(_))) {
            *state = None;
        }
        self.catalog.forget_all();
    }

    /// Stops the running queries and refuses new ones, until `resume`.
    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::SeqCst);
        super::raw::interrupt_all();
    }

    pub fn resume(&self) {
        self.cancelled.store(false, Ordering::SeqCst);
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::SeqCst) || super::is_interrupted()
    }

    /// Runs a statement for the whole instance, such as `attach`, unless it has been run already.
    pub fn run_once(&self, statement: &str) -> Result<()> {
        let open = self.opened()?;
        let mut done = lock(&open.done);
        if !done.contains(statement) {
            let masked =
                |error: SqlError| Diagnostic::error(self.invocation.secrets.mask(error.message()));
            self.when_unlocked(|| open.database.connect()?.run(statement, false).map_err(masked))?;
            done.insert(statement.to_owned());
        }
        Ok(())
    }

    /// Has each later connection start with this statement.
    pub fn run_on_each_connection(&self, statement: String) -> Result<()> {
        lock(&self.opened()?.for_each_connection).push(statement);
        Ok(())
    }

    /// Gives the node that first laid claim to `path`, which is this one if no other has.
    pub fn claim(&self, path: &Path, node: &str) -> String {
        lock(&self.writers).entry(path.to_owned()).or_insert_with(|| node.to_owned()).clone()
    }

    pub fn guard(&self) -> Option<&Guard> {
        self.setup.guard.as_ref()
    }

    pub(super) fn connect(&self) -> Result<Connection> {
        let open = self.opened()?;
        let connection = open.database.connect()?;
        let statements = lock(&open.for_each_connection).clone();
        for statement in &statements {
            connection.run(statement, false)?;
        }
        Ok(connection)
    }

    fn opened(&self) -> Result<Arc<Open>> {
        lock(&self.state)
            .get_or_insert_with(|| self.when_unlocked(|| self.try_open()).map(Arc::new))
            .clone()
    }

    /// Tries `attempt` again while another program has a file that it needs.
    fn when_unlocked<T>(&self, attempt: impl Fn() -> Result<T>) -> Result<T> {
        let timeout = self.invocation.options.lock_timeout;
        let started = Instant::now();
        let mut has_said = false;
        loop {
            let error = match attempt() {
                Err(error) if Cause::of(&error.message) == Cause::Locked => error,
                outcome => return outcome,
            };
            let between = |before: &str, after: &str| {
                Some(error.message.split_once(before)?.1.split_once(after)?.0)
            };
            let file = between("file \"", "\"").unwrap_or(&self.setup.path);
            let holder = between("is held in ", ")")
                .map_or("another program".into(), |holder| format!("{holder})"));
            if started.elapsed() >= timeout || super::is_interrupted() {
                return Err(Diagnostic::error(format!("{file} is open in {holder}"))
                    .hint("close the database there, or stop that program; --lock-timeout SECONDS waits longer"));
            }
            if !std::mem::replace(&mut has_said, true) {
                let seconds = timeout.as_secs_f64();
                self.invocation.listener.info(&format!(
                    "Waiting up to {seconds}s for {file}, which is open in {holder}"
                ));
            }
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    fn try_open(&self) -> Result<Open> {
        let file = std::path::Path::new(&self.setup.path);
        let was_there = file.exists();
        let database = Database::open(&self.setup.path, &self.setup.options)?;
        let connection = database.connect()?;
        if self.setup.path == ":memory:" || (!was_there && file.is_file()) {
            let name = connection.run("select current_database()", true)?.scalar();
            self.catalog.note_untouched(Some(name.to_string()));
        }
        // Not at DuckDB's own place, which would show the statement and any secret in it.
        let placed = |error: SqlError, place| {
            Diagnostic::error(self.invocation.secrets.mask(error.message())).at(place)
        };
        for (load, install, place) in &self.setup.extensions {
            let loaded = connection
                .run(load, false)
                .or_else(|_| connection.run(&format!("{install}; {load}"), false));
            loaded.map_err(|error| placed(error, place))?;
        }
        for (statement, place) in self.setup.secrets.iter().chain(&self.setup.attachments) {
            connection.run(statement, false).map_err(|error| placed(error, place))?;
        }
        let mut for_each_connection = Vec::new();
        for (name, value, place) in &self.setup.settings {
            let assignment = format!("{} = {}", sql::identifier(name), sql::literal(value));
            if connection.run(&format!("set global {assignment}"), false).is_err() {
                let statement = format!("set {assignment}");
                connection.run(&statement, false).map_err(|error| placed(error, place))?;
                for_each_connection.push(statement);
            }
        }
        Ok(Open {
            database,
            for_each_connection: Mutex::new(for_each_connection),
            done: Mutex::default(),
        })
    }
}
