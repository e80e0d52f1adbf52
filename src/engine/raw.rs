//! Owned handles over DuckDB's C API. The crate's own wrappers prepare each statement before they
//! run it, which costs a third more on statements that run once, and nearly all of ours do.

use std::ffi::{CStr, CString, c_char};
use std::ptr::null_mut;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use duckdb::ffi;

use super::cells;
use super::error::SqlError;
use crate::jinja::Value;
use crate::lock;

#[derive(Default)]
pub struct Rows {
    pub names: Vec<String>,
    pub rows: Vec<Vec<Value>>,
    /// For a statement that writes rows, how many.
    pub changed: Option<u64>,
}

impl Rows {
    /// The first value of the first row.
    pub fn scalar(&self) -> Value {
        self.rows.first().and_then(|row| row.first()).cloned().unwrap_or_default()
    }

    pub fn texts<const N: usize>(&self) -> impl Iterator<Item = [String; N]> {
        self.rows.iter().map(|row| {
            std::array::from_fn(|at| row.get(at).map(Value::to_string).unwrap_or_default())
        })
    }
}

pub fn library_version() -> String {
    // SAFETY: the version is a static string.
    unsafe { borrowed_text(ffi::duckdb_library_version()) }
}

pub struct Database(ffi::duckdb_database);
pub struct Connection(ffi::duckdb_connection);

// SAFETY: DuckDB locks a database and a connection itself, and ties neither to a thread.
unsafe impl Send for Database {}
unsafe impl Sync for Database {}
unsafe impl Send for Connection {}
unsafe impl Sync for Connection {}

/// The addresses of the open connections. One leaves this list before it is closed.
static OPEN: Mutex<Vec<usize>> = Mutex::new(Vec::new());

static HAS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Until it has, an error that reads like an interruption is a project's own.
pub fn has_interrupted() -> bool {
    HAS_INTERRUPTED.load(Ordering::SeqCst)
}

pub fn interrupt_all() {
    HAS_INTERRUPTED.store(true, Ordering::SeqCst);
    for address in lock(&OPEN).iter() {
        // SAFETY: the list is locked, so the connection is still open.
        unsafe { ffi::duckdb_interrupt(*address as ffi::duckdb_connection) }
    }
}

/// DuckDB puts an error's carets too far on by the length of whatever comes before that token.
fn from_first_token(sql: &str) -> &str {
    &sql[crate::sql::tokens(sql).next().map_or(0, |token| token.range.start)..]
}

fn c_text(text: &str) -> Result<CString, SqlError> {
    CString::new(text).map_err(|_| SqlError::new("the text holds a NUL character".into(), ""))
}

/// # Safety
/// `text` is null or a C string.
pub(super) unsafe fn borrowed_text(text: *const c_char) -> String {
    if text.is_null() {
        String::new()
    } else {
        unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
    }
}

/// # Safety
/// `text` is null or a C string that DuckDB has handed over to be freed.
pub(super) unsafe fn owned_text(text: *mut c_char) -> String {
    unsafe {
        let copy = borrowed_text(text);
        ffi::duckdb_free(text.cast());
        copy
    }
}

impl Database {
    pub fn open(path: &str, options: &[(String, String)]) -> Result<Database, SqlError> {
        // Our allocator turns huge pages off for the whole process, and DuckDB asks for them for
        // its large hash tables.
        #[cfg(target_os = "linux")]
        rustix::thread::disable_transparent_huge_pages(false).ok();
        let path = c_text(path)?;
        let options = options.iter().map(|(name, value)| Ok((c_text(name)?, c_text(value)?)));
        let options = options.collect::<Result<Vec<_>, SqlError>>()?;
        // SAFETY: each pointer is to a live local, and the config is destroyed once, after its last use.
        unsafe {
            let (mut config, mut handle, mut error) = (null_mut(), null_mut(), null_mut());
            ffi::duckdb_create_config(&mut config);
            let refused = options.iter().find(|(name, value)| {
                ffi::duckdb_set_config(config, name.as_ptr(), value.as_ptr()) != ffi::DuckDBSuccess
            });
            let opened = match refused {
                Some((name, _)) => Err(format!("DuckDB refuses the value of the option {name:?}")),
                None if ffi::duckdb_open_ext(path.as_ptr(), &mut handle, config, &mut error)
                    == ffi::DuckDBSuccess =>
                {
                    Ok(Database(handle))
                }
                None => Err(owned_text(error)),
            };
            ffi::duckdb_destroy_config(&mut config);
            opened.map_err(|message| SqlError::new(message, ""))
        }
    }

    pub fn connect(&self) -> Result<Connection, SqlError> {
        let mut handle = null_mut();
        // SAFETY: the database is open.
        if unsafe { ffi::duckdb_connect(self.0, &mut handle) } != ffi::DuckDBSuccess {
            return Err(SqlError::new("cannot connect to the database".into(), ""));
        }
        lock(&OPEN).push(handle as usize);
        Ok(Connection(handle))
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        // SAFETY: closed once. A connection that outlives it keeps the instance alive.
        unsafe { ffi::duckdb_close(&mut self.0) }
    }
}

impl Connection {
    /// From now on no interruption reaches it.
    pub fn shield(&self) {
        lock(&OPEN).retain(|address| *address != self.0 as usize);
    }

    /// Runs one or more statements. Rows are read only if `fetch` is set.
    pub fn run(&self, sql: &str, fetch: bool) -> Result<Rows, SqlError> {
        let sql = from_first_token(sql);
        let text = c_text(sql)?;
        // SAFETY: the connection is open, and `finish` destroys the result.
        unsafe {
            let mut result = std::mem::zeroed();
            let state = ffi::duckdb_query(self.0, text.as_ptr(), &mut result);
            self.finish(state, result, sql, fetch)
        }
    }

    /// Runs the statements in `sql` up to the first whose type, by DuckDB's parser, `allow` refuses.
    /// Returns nothing in that case.
    pub fn run_if(
        &self,
        sql: &str,
        fetch: bool,
        allow: impl Fn(ffi::duckdb_statement_type) -> bool,
    ) -> Result<Option<Rows>, SqlError> {
        let sql = from_first_token(sql);
        let text = c_text(sql)?;
        // SAFETY: the connection is open, and each handle is destroyed once, after its last use.
        unsafe {
            let mut statements = null_mut();
            let count = ffi::duckdb_extract_statements(self.0, text.as_ptr(), &mut statements);
            let error = borrowed_text(ffi::duckdb_extract_statements_error(statements));
            let mut outcome = if error.is_empty() {
                Ok(Some(Rows::default()))
            } else {
                Err(SqlError::new(error, sql))
            };
            for index in 0..count {
                let mut prepared = null_mut();
                let state = ffi::duckdb_prepare_extracted_statement(
                    self.0,
                    statements,
                    index,
                    &mut prepared,
                );
                outcome = if state != ffi::DuckDBSuccess {
                    Err(SqlError::new(borrowed_text(ffi::duckdb_prepare_error(prepared)), sql))
                } else if allow(ffi::duckdb_prepared_statement_type(prepared)) {
                    let mut result = std::mem::zeroed();
                    let state = ffi::duckdb_execute_prepared(prepared, &mut result);
                    self.finish(state, result, sql, fetch).map(Some)
                } else {
                    Ok(None)
                };
                ffi::duckdb_destroy_prepare(&mut prepared);
                if !matches!(outcome, Ok(Some(_))) {
                    break;
                }
            }
            ffi::duckdb_destroy_extracted(&mut statements);
            outcome
        }
    }

    fn time_zone(&self) -> String {
        let asked = self.run("select current_setting('TimeZone')", true);
        asked.map_or_else(|_| "UTC".into(), |rows| rows.scalar().to_string())
    }

    /// # Safety
    /// `result` is what the call that returned `state` filled in.
    unsafe fn finish(
        &self,
        state: ffi::duckdb_state,
        mut result: ffi::duckdb_result,
        sql: &str,
        fetch: bool,
    ) -> Result<Rows, SqlError> {
        unsafe {
            let outcome = if state == ffi::DuckDBSuccess {
                self.rows_of(&mut result, fetch)
                    .map_err(|error| SqlError::new(error.message.clone(), sql))
            } else {
                Err(SqlError::new(borrowed_text(ffi::duckdb_result_error(&mut result)), sql))
            };
            ffi::duckdb_destroy_result(&mut result);
            outcome
        }
    }

    /// # Safety
    /// `result` is successful, and nothing has been fetched from it.
    unsafe fn rows_of(
        &self,
        result: &mut ffi::duckdb_result,
        fetch: bool,
    ) -> crate::diagnostic::Result<Rows> {
        let mut rows = Rows::default();
        unsafe {
            if ffi::duckdb_result_return_type(*result)
                == ffi::duckdb_result_type_DUCKDB_RESULT_TYPE_CHANGED_ROWS
            {
                rows.changed = Some(ffi::duckdb_rows_changed(result));
            }
            if fetch {
                let columns = 0..ffi::duckdb_column_count(result);
                rows.names =
                    columns.map(|at| borrowed_text(ffi::duckdb_column_name(result, at))).collect();
                rows.rows = match rows.changed {
                    Some(count) => vec![vec![i128::from(count).into()]],
                    None => cells::read_all(
                        result,
                        &rows.names,
                        &cells::Zone::new(&|| self.time_zone()),
                    )?,
                };
            }
        }
        Ok(rows)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.shield();
        // SAFETY: closed once.
        unsafe { ffi::duckdb_disconnect(&mut self.0) }
    }
}
