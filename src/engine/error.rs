//! DuckDB's error messages, taken apart: what kind of trouble, and where in the statement.

use unicode_width::UnicodeWidthChar;

use crate::diagnostic::{Diagnostic, Place, SourceFile};

pub struct SqlError {
    message: String,
    place: Option<Place>,
}

/// What a failure means for the rest of the run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    Locked,
    Interrupted,
    /// It lost out to another query, for memory or for a row, and may succeed alone.
    Contention,
    /// It has made DuckDB give up the open instance.
    Fatal,
    /// Another statement had done that.
    Invalidated,
    DiskFull,
    Other,
}

impl Cause {
    pub fn of(message: &str) -> Cause {
        // Only the first line, and only with its kind: the rest may be a project's SQL, data or words.
        let line = message.lines().next().unwrap_or_default();
        let kind = line.split_once(" Error: ").map_or("", |(kind, _)| kind);
        let says = |words: &str| line.contains(words);
        let is_about_storage = matches!(kind, "IO" | "TransactionContext" | "FATAL");
        if says("Could not set lock on file") {
            Cause::Locked
        } else if (kind == "INTERRUPT" || line == "interrupted") && super::raw::has_interrupted() {
            Cause::Interrupted
        } else if says("database has been invalidated because of a previous fatal error") {
            Cause::Invalidated
        } else if is_about_storage && is_disk_full(line) {
            Cause::DiskFull
        } else if kind == "FATAL" {
            Cause::Fatal
        } else if kind == "Out of Memory"
            || says("failed to pin block")
            || says("could not allocate block")
            || (kind == "TransactionContext" && line.to_ascii_lowercase().contains("conflict"))
        {
            Cause::Contention
        } else {
            Cause::Other
        }
    }
}

fn is_disk_full(message: &str) -> bool {
    ["No space left on device", "File too large", "Disk quota exceeded"]
        .iter()
        .any(|words| message.contains(words))
}

impl SqlError {
    /// The name under which a statement stands in for a file, until its source is known.
    pub const STATEMENT: &str = "<the SQL that was run>";

    pub fn new(message: String, sql: &str) -> Self {
        let located = message
            .rsplit_once("\n\nLINE ")
            .and_then(|(said, excerpt)| Some((said, locate(excerpt, sql)?)));
        match located {
            Some((said, place)) => Self { message: said.to_owned(), place: Some(place) },
            None => Self { message, place: None },
        }
    }

    pub fn message(&self) -> &str {
        &self.message
    }
}

/// DuckDB quotes the line, cut to `...` if it is long, with carets on the line below.
fn locate(excerpt: &str, sql: &str) -> Option<Place> {
    let (number, rest) = excerpt.split_once(": ")?;
    let (quoted, carets) = rest.split_once('\n')?;
    let column = carets.find('^')?.checked_sub("LINE : ".len() + number.len())?;
    let line_start: usize = sql
        .split_inclusive('\n')
        .take(number.parse::<usize>().ok()?.checked_sub(1)?)
        .map(str::len)
        .sum();
    let in_quoted = bytes_in_columns(quoted, column);
    let shown = quoted.strip_prefix("...").unwrap_or(quoted);
    let cut = quoted.len() - shown.len();
    let start = line_start
        + sql[line_start..].find(shown.trim_end_matches("..."))?
        + in_quoted.checked_sub(cut)?;
    let rest = sql.get(start..)?;
    let length = rest[..bytes_in_columns(rest, carets.matches('^').count())].trim_end().len();
    Some(Place::new(&SourceFile::new(SqlError::STATEMENT, sql), start..start + length))
}

/// DuckDB lays carets out for a terminal on which a tab takes no room, and `語` twice as much.
fn bytes_in_columns(text: &str, columns: usize) -> usize {
    let mut width = 0;
    let line = text.lines().next().unwrap_or_default();
    line.find(|c: char| {
        width += c.width().unwrap_or(0);
        width > columns
    })
    .unwrap_or(line.len())
}

impl From<SqlError> for Diagnostic {
    fn from(error: SqlError) -> Self {
        let says = |words: &str| error.message.contains(words);
        let hint = if is_disk_full(&error.message) {
            Some("free some disk space and run again; what was reported as built is safe")
        } else if says("Out of Memory") {
            Some(
                "raise `memory_limit` under the profile's `settings`, or lower DuckDB's `threads` there",
            )
        } else if says("not a valid DuckDB database")
            || says("Corrupt database file")
            || says("Could not read enough bytes")
        {
            Some(
                "the file was left as it is; restore it from a copy, or move it away to start afresh",
            )
        } else if says("newer version of DuckDB") {
            Some(
                "the file was left as it is; upgrade pintail, or move the file away to start afresh",
            )
        } else if says("attached in read-only mode") {
            Some(
                "a command that seldom writes opens a protected target read-only, unless it has --yes; an attachment is read-only if the profile says so",
            )
        } else if says("Permission denied") || says("Read-only file system") {
            Some("check that you may write to the file and to its folder")
        } else {
            None
        };
        let mut diagnostic = Diagnostic::error(error.message.trim_end());
        diagnostic.place = error.place;
        diagnostic.hint = hint.map(String::from);
        diagnostic
    }
}
