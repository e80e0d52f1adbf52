//! What one command was asked to do, resolved once and passed down.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::{Arc, RwLock};
use std::time::Duration;

use jiff::Timestamp;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::diagnostic::{Diagnostic, Level, Place, Result, SourceFile};
use crate::jinja::{Dict, Value, to_json_text};
use crate::{Json, JsonMap};

pub const SECRET_PREFIX: &str = "DBT_ENV_SECRET_";
pub const MASK: &str = "*****";
/// As by Jinja's `urlencode`.
const ESCAPED_IN_URL: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'/');

pub struct Invocation {
    pub id: String,
    pub started: Timestamp,
    /// From `--vars`.
    pub vars: Dict,
    pub options: Options,
    /// The flags under dbt's names, as `run_results.json` and templates see them.
    pub args: JsonMap,
    pub secrets: Arc<Secrets>,
    pub listener: Arc<dyn Listener>,
}

#[derive(Clone, Default)]
pub struct Options {
    pub full_refresh: bool,
    pub empty: bool,
    pub fail_fast: bool,
    pub store_failures: bool,
    pub introspect: bool,
    pub inject_ephemeral_ctes: bool,
    pub version_check: bool,
    /// The moment from which batches and samples are counted. A retry keeps its command's.
    pub as_of: Timestamp,
    pub sample: Option<Period>,
    pub event_time: Option<Period>,
    pub threads: Option<usize>,
    pub lock_timeout: Duration,
    pub warnings: WarningPolicy,
}

/// From `start` up to, but not including, `end`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Period {
    pub start: Timestamp,
    pub end: Timestamp,
}

impl Options {
    /// Whether `ref` and `source` give only some of their rows.
    pub fn reads_in_part(&self) -> bool {
        self.empty || self.sample.is_some()
    }
}

/// `--warn-error` and `--warn-error-options`, as lists of dbt's event names.
#[derive(Clone, Default)]
pub struct WarningPolicy {
    pub error_on_all: bool,
    pub error: Vec<String>,
    pub warn: Vec<String>,
    pub silence: Vec<String>,
}

impl WarningPolicy {
    /// The level at which the warning `event` is told, if at all.
    pub fn level(&self, event: &str) -> Option<Level> {
        let names = |list: &[String]| list.iter().any(|name| name == event);
        let covers = |list: &[String]| {
            event.ends_with("Deprecation") && list.iter().any(|name| name == "Deprecations")
        };
        if names(&self.silence) {
            None
        } else if names(&self.warn) {
            Some(Level::Warning)
        } else if names(&self.error) {
            Some(Level::Error)
        } else if covers(&self.silence) {
            None
        } else if !covers(&self.warn) && (self.error_on_all || covers(&self.error)) {
            Some(Level::Error)
        } else {
            Some(Level::Warning)
        }
    }
}

/// What the library has to say while it works. Only the command line prints.
pub trait Listener: Send + Sync {
    fn diagnostic(&self, diagnostic: &Diagnostic);
    /// From `log(..., info=true)`, or about the run's progress.
    fn info(&self, text: &str);
    /// For the log file and `--debug`.
    fn debug(&self, text: &str);
    /// From `print()`: shown even under `--quiet`.
    fn print(&self, text: &str);
}

impl Invocation {
    /// Tells of a warning, or returns it as an error where the flags make it one.
    pub fn warn(&self, mut warning: Diagnostic) -> Result<()> {
        if warning.level == Level::Info {
            self.listener.diagnostic(&warning);
            return Ok(());
        }
        match self.options.warnings.level(warning.event) {
            Some(Level::Error) => {
                warning.level = Level::Error;
                return Err(warning);
            }
            Some(_) => self.listener.diagnostic(&warning),
            None => {}
        }
        Ok(())
    }

    pub fn flag(&self, name: &str) -> bool {
        self.args.get(name) == Some(&Json::Bool(true))
    }
}

/// Values that must appear in no output.
pub struct Secrets {
    from_environment: Vec<String>,
    from_profile: RwLock<Vec<String>>,
}

impl Secrets {
    pub fn from_environment() -> Self {
        let from_environment = std::env::vars_os()
            .filter(|(name, _)| name.to_string_lossy().starts_with(SECRET_PREFIX))
            .flat_map(|(_, value)| spellings(&value.to_string_lossy()))
            .collect();
        Self { from_environment, from_profile: RwLock::default() }
    }

    pub fn add(&self, secret: &str) {
        // A password such as `dbt` is also a word of ordinary messages. Masking it there would
        // garble them and give it away, so short ones rely on never being handed to templates.
        const SHORTEST: usize = 5;
        if secret.len() >= SHORTEST {
            crate::write(&self.from_profile).extend(spellings(secret));
        }
    }

    pub fn mask<'t>(&self, text: &'t str) -> Cow<'t, str> {
        mask_all(text, self.from_environment.iter().chain(crate::read(&self.from_profile).iter()))
    }

    /// Before it is laid out, which cuts long lines and indents others, and so breaks secrets up.
    pub fn mask_diagnostic(&self, diagnostic: &Diagnostic) -> Diagnostic {
        let mask_file = |place: &mut Place| {
            let (file, range) = (&place.file, place.range());
            if let Cow::Owned(text) = self.mask(&file.text) {
                let moved = |at: usize| self.mask(&file.text[..at]).len();
                let range = moved(range.start)..moved(range.end);
                *place = Place::new(&SourceFile::new(&file.name, text), range);
            }
        };
        let mut masked = diagnostic.clone();
        masked.message = self.mask(&diagnostic.message).into_owned();
        masked.place.iter_mut().for_each(mask_file);
        masked.related.iter_mut().for_each(|(_, place)| mask_file(place));
        masked
    }

    /// For artifacts, whose names a password that is also a word must not alter. A profile's
    /// secrets can reach them only in messages, which are masked as they are made.
    pub fn mask_environment<'t>(&self, text: &'t str) -> Cow<'t, str> {
        mask_all(text, self.from_environment.iter())
    }
}

fn mask_all<'t, 's>(text: &'t str, secrets: impl Iterator<Item = &'s String>) -> Cow<'t, str> {
    let mut present: Vec<&String> =
        secrets.filter(|secret| text.contains(secret.as_str())).collect();
    // Longest first, or a secret that begins with another would keep its tail.
    present.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    present.into_iter().fold(Cow::Borrowed(text), |text, secret| text.replace(secret, MASK).into())
}

/// A secret as it is, and as a template and then an artifact may have escaped it.
fn spellings(secret: &str) -> Vec<String> {
    // Messages are trimmed, and a key that was read from a file often ends in a line break.
    let secret = secret.trim();
    if secret.is_empty() {
        return Vec::new();
    }
    let with_escapes = |text: &String| {
        let in_sql = format!("'{}'", text.replace('\'', "''"));
        let value = Value::from(text.as_str());
        let python_json = to_json_text(&value, false).unwrap_or_else(|_| in_sql.clone());
        [in_sql, Json::from(text.as_str()).to_string(), python_json, value.repr()]
            .map(|quoted| quoted[1..quoted.len() - 1].to_owned())
            .into_iter()
            .chain([text.clone()])
    };
    let in_url = utf8_percent_encode(secret, ESCAPED_IN_URL).to_string();
    let once: BTreeSet<String> = with_escapes(&secret.to_owned()).chain([in_url]).collect();
    once.iter().flat_map(with_escapes).collect::<BTreeSet<_>>().into_iter().collect()
}

/// The variables that dbt copies into its artifacts, without their prefix.
pub fn custom_environment() -> impl Iterator<Item = (String, String)> {
    std::env::vars_os().filter_map(|(name, value)| {
        Some((
            name.to_str()?.strip_prefix("DBT_ENV_CUSTOM_ENV_")?.to_owned(),
            value.into_string().ok()?,
        ))
    })
}

/// A date, or a date and time, which is in UTC unless it has an offset.
pub fn parse_time(text: &str) -> Option<Timestamp> {
    let in_utc = || jiff::tz::TimeZone::UTC.to_timestamp(text.parse().ok()?).ok();
    text.parse().ok().or_else(in_utc)
}
