//! An open DuckDB instance: setting it up as the profile asks, and leaving its files in good order.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use rustix::fs::FlockOperation;

use super::error::SqlError;
use super::gate::Mode;
use super::raw::{Connection, Database};
use crate::diagnostic::{Diagnostic, Place, Result};
use crate::secrets::Secrets;
use crate::{lock, sql};

const HEADER_BYTES: u64 = 4096;
/// A file that DuckDB has just made holds three headers and nothing else.
const NEW_FILE_BYTES: u64 = 3 * HEADER_BYTES;

/// How to open a database.
#[derive(Default)]
pub struct Setup {
    pub path: String,
    /// The file on this machine that `path` names.
    pub file: Option<PathBuf>,
    /// That file and the attached ones, unless they are opened read-only.
    pub writable_files: Vec<PathBuf>,
    /// Whether any of its databases is in memory, and so is lost if the instance is opened again.
    pub uses_memory: bool,
    pub options: Vec<(String, String)>,
    /// For each, how to load it, and how to install it if that fails.
    pub extensions: Vec<(String, String, Place)>,
    /// Statements that run once, each with the place that asked for it.
    pub secrets: Vec<(String, Place)>,
    pub attachments: Vec<(String, Place)>,
    pub settings: Vec<(String, String, Place)>,
    pub mode: Mode,
}

pub struct Instance {
    database: Database,
    /// The name of the main database, if it was made as it was opened.
    pub new_database: Option<String>,
    /// A file that opening made, until the command turns out to need it.
    unclaimed_file: Mutex<Option<PathBuf>>,
    /// The settings that DuckDB keeps for each connection apart.
    pub for_each_connection: Mutex<Vec<String>>,
}

impl Instance {
    pub fn open(setup: &Setup, secrets: &Secrets) -> Result<Instance> {
        // Whatever is still wrong with a file, opening it will say.
        setup.writable_files.iter().for_each(|file| drop(complete_headers(file)));
        let missing = setup.file.clone().filter(|file| !file.exists());
        let database = Database::open(&setup.path, &setup.options)?;
        // By its size too, since another program may have got in before we had the lock.
        // Only now can a link be followed to the file.
        let new_file = missing.and_then(|file| file.canonicalize().ok()).filter(|file| {
            file.metadata().is_ok_and(|file| file.len() == NEW_FILE_BYTES)
                && !file.with_added_extension("wal").exists()
        });
        let is_new = new_file.is_some() || setup.path == ":memory:";
        let mut instance = Instance {
            database,
            new_database: None,
            unclaimed_file: Mutex::new(new_file),
            for_each_connection: Mutex::default(),
        };
        let connection = instance.connect()?;
        if is_new {
            let name = connection.run("select current_database()", true)?.scalar();
            instance.new_database = Some(name.to_string());
        }
        // Not at DuckDB's own place, which would show the statement and any secret in it.
        let placed =
            |error: SqlError, place| Diagnostic::error(secrets.mask(error.message())).at(place);
        for (load, install, place) in &setup.extensions {
            let loaded = connection
                .run(load, false)
                .or_else(|_| connection.run(&format!("{install}; {load}"), false));
            loaded.map_err(|error| placed(error, place))?;
        }
        for (statement, place) in setup.secrets.iter().chain(&setup.attachments) {
            connection.run(statement, false).map_err(|error| placed(error, place))?;
        }
        for (name, value, place) in &setup.settings {
            let assignment = format!("{} = {}", sql::identifier(name), sql::literal(value));
            if connection.run(&format!("set global {assignment}"), false).is_err() {
                let statement = format!("set {assignment}");
                connection.run(&statement, false).map_err(|error| placed(error, place))?;
                lock(&instance.for_each_connection).push(statement);
            }
        }
        Ok(instance)
    }

    /// From now on a file that opening made is there to stay.
    pub fn claim(&self) {
        *lock(&self.unclaimed_file) = None;
    }

    pub fn connect(&self) -> Result<Connection, SqlError> {
        let connection = self.database.connect()?;
        let statements = lock(&self.for_each_connection).clone();
        for statement in &statements {
            connection.run(statement, false)?;
        }
        Ok(connection)
    }

    /// Checkpoints and releases every database, and says whether it did. It does not where closing
    /// has more to do: files to delete, a log to flush, or an extension's databases to leave.
    pub fn release_files(&self) -> Result<bool, SqlError> {
        if lock(&self.unclaimed_file).is_some() {
            return Ok(false);
        }
        let connection = self.database.connect()?;
        let listing = "select database_name, type, current_setting('temp_directory'), current_setting('logging_storage') \
                       from duckdb_databases() where not internal";
        let mut script = String::from("attach ':memory:' as pintail_exit; use pintail_exit;");
        for [name, kind, spill_folder, log] in connection.run(listing, true)?.texts() {
            if kind != "duckdb" || Path::new(&spill_folder).exists() || log != "memory" {
                return Ok(false);
            }
            script += &format!("detach {};", sql::identifier(&name));
        }
        connection.run(&script, false).map(|_| true)
    }
}

/// A kill while DuckDB makes a file leaves it with fewer than its three headers, and DuckDB then
/// refuses it for good. Such a file has never held data, so it is given those of a new one.
fn complete_headers(path: &Path) -> std::io::Result<()> {
    let length = path.metadata()?.len();
    let is_unfinished = length < NEW_FILE_BYTES
        && length.is_multiple_of(HEADER_BYTES)
        && !path.with_added_extension("wal").exists()
        && (length == 0 || super::is_database_file(path));
    if !is_unfinished {
        return Ok(());
    }
    let mut file = fs::File::options().write(true).open(path)?;
    // The lock that DuckDB takes: another program may be making the file just now.
    rustix::fs::fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive)?;
    if file.metadata()?.len() == length {
        let scratch = tempfile::tempdir()?;
        let model = scratch.path().join("new.duckdb");
        drop(Database::open(&model.to_string_lossy(), &[]));
        file.write_all(&fs::read(model)?)?;
    }
    Ok(())
}

impl Drop for Instance {
    /// A command that stopped before its first statement leaves no database behind. The file goes
    /// while we still hold its lock.
    fn drop(&mut self) {
        if let Some(file) = lock(&self.unclaimed_file).take() {
            fs::remove_file(file).ok();
        }
    }
}
