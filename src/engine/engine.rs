//! One DuckDB instance, opened when the first statement needs it.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::catalog::Catalog;
use super::error::{Cause, SqlError};
use super::gate::Gate;
use super::instance::{Instance, Setup};
use super::raw::Connection;
use crate::diagnostic::{Diagnostic, Result};
use crate::invocation::Invocation;
use crate::{HashMap, HashSet, lock};

pub struct Engine {
    pub(super) setup: Setup,
    pub(super) invocation: Arc<Invocation>,
    pub(super) catalog: Catalog,
    pub gate: Gate,
    /// A failure to open is kept, so that it is waited for once.
    state: Mutex<Option<Result<Arc<Instance>>>>,
    cancelled: AtomicBool,
    /// What `run_once` has run since the database was opened.
    done: Mutex<HashSet<String>>,
    /// The statements that have set the instance up since, which `recover` runs again.
    pub(super) configured: Mutex<Vec<String>>,
    /// The node that writes each export.
    writers: Mutex<HashMap<PathBuf, String>>,
}

impl Engine {
    pub fn new(setup: Setup, invocation: &Arc<Invocation>) -> Arc<Engine> {
        Arc::new(Engine {
            gate: Gate::new(setup.mode.clone()),
            setup,
            invocation: invocation.clone(),
            catalog: Catalog::default(),
            state: Mutex::default(),
            cancelled: AtomicBool::new(false),
            done: Mutex::default(),
            configured: Mutex::default(),
            writers: Mutex::default(),
        })
    }

    /// Opens the database now if that takes no waiting, and leaves any failure for later. A file
    /// that this makes is removed again if nothing comes to use it.
    pub fn open_ahead(&self) {
        let mut state = lock(&self.state);
        if state.is_none() {
            *state = self.try_open().ok().map(|instance| Ok(Arc::new(instance)));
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
        lock(&self.state).take_if(|state| state.is_ok());
        lock(&self.done).clear();
        lock(&self.configured).clear();
        self.catalog.forget_all();
    }

    /// After a fatal error DuckDB refuses every statement, though its files are sound. This opens
    /// them again if that is so, and says whether the database can be used. No session may be open.
    pub fn recover(&self) -> bool {
        let is_usable = || self.connect().is_ok_and(|it| it.run("select 1", false).is_ok());
        if is_usable() {
            return true;
        }
        let statements = lock(&self.configured).clone();
        if self.setup.uses_memory || statements.iter().any(|sql| sql.contains(":memory:")) {
            return false;
        }
        lock(&self.state).take();
        self.catalog.forget_all();
        self.connect().is_ok_and(|it| statements.iter().all(|sql| it.run(sql, false).is_ok()))
    }

    /// As `close`, when the process is about to end. Taking the instance apart costs as much as
    /// building a few small models, so only its files are closed where nothing else needs tidying.
    pub fn close_before_exit(&self) {
        if let Some(Ok(instance)) = lock(&self.state).as_ref()
            && instance.release_files().unwrap_or(false)
        {
            std::mem::forget(instance.clone());
        }
        self.close();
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
        let instance = self.opened()?;
        let mut done = lock(&self.done);
        if !done.contains(statement) {
            let masked =
                |error: SqlError| Diagnostic::error(self.invocation.secrets.mask(error.message()));
            self.when_unlocked(|| instance.connect()?.run(statement, false).map_err(masked))?;
            done.insert(statement.to_owned());
            lock(&self.configured).push(statement.to_owned());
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

    pub(super) fn connect(&self) -> Result<Connection> {
        Ok(self.opened()?.connect()?)
    }

    fn opened(&self) -> Result<Arc<Instance>> {
        lock(&self.state)
            .get_or_insert_with(|| self.when_unlocked(|| self.try_open()).map(Arc::new))
            .clone()
            .inspect(|instance| instance.claim())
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

    fn try_open(&self) -> Result<Instance> {
        let instance = Instance::open(&self.setup, &self.invocation.secrets)?;
        self.catalog.note_untouched(instance.new_database.clone());
        Ok(instance)
    }
}
