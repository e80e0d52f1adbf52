//! Everything that pintail prints or logs goes through here, and has its secrets masked on the way.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};

use anstyle::Style;
use indicatif::ProgressBar;
use jiff::Timestamp;
use serde::de::IgnoredAny;
use serde_json::json;

use super::snippet;
use crate::diagnostic::{Diagnostic, Level};
use crate::invocation::Listener;
use crate::manifest::iso_time;
use crate::secrets::Secrets;
use crate::{HashSet, Json, lock};

const DEFAULT_LOG_BYTES: u64 = 10 << 20;

#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub enum LogLevel {
    Debug,
    #[default]
    Info,
    Warn,
    Error,
    /// What the command was asked for, which is printed whatever the level.
    Answer,
}

impl LogLevel {
    const NAMES: [&str; 5] = ["debug", "info", "warn", "error", "info"];

    /// As `--log-level` names it.
    pub fn from_name(name: &str) -> Option<LogLevel> {
        match name {
            "debug" => Some(LogLevel::Debug),
            "info" => Some(LogLevel::Info),
            "warn" => Some(LogLevel::Warn),
            "error" => Some(LogLevel::Error),
            "none" => Some(LogLevel::Answer),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

#[derive(Default)]
pub struct ConsoleOptions {
    /// The least that is printed.
    pub level: LogLevel,
    pub format: LogFormat,
    /// The least that is logged.
    pub file_level: LogLevel,
    pub file_format: LogFormat,
    pub shows_prints: bool,
    pub use_colors: bool,
    /// Standard output is for the command's answer alone, so the rest goes to standard error.
    pub keeps_stdout_clean: bool,
}

pub struct Console {
    secrets: Arc<Secrets>,
    invocation_id: String,
    least: LogLevel,
    as_json: bool,
    shows_prints: bool,
    keeps_stdout_clean: bool,
    pub in_colour: bool,
    pub is_interactive: bool,
    screen: Mutex<Screen>,
    log: Mutex<Option<Log>>,
    said: Mutex<HashSet<String>>,
}

#[derive(Default)]
struct Screen {
    /// Lines for standard output, written in batches while a run is busy.
    pending: String,
    bar: Option<ProgressBar>,
    is_closed: bool,
}

struct Log {
    file: BufWriter<File>,
    least: LogLevel,
    as_json: bool,
}

impl Console {
    pub fn new(options: &ConsoleOptions, secrets: &Arc<Secrets>, invocation_id: &str) -> Console {
        let least = options.level;
        let as_json = options.format == LogFormat::Json;
        Console {
            secrets: secrets.clone(),
            invocation_id: invocation_id.to_owned(),
            least,
            as_json,
            shows_prints: options.shows_prints,
            keeps_stdout_clean: options.keeps_stdout_clean,
            in_colour: options.use_colors
                && !as_json
                && anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never,
            is_interactive: least == LogLevel::Info
                && !as_json
                && io::stdout().is_terminal()
                && io::stderr().is_terminal(),
            screen: Mutex::default(),
            log: Mutex::default(),
            said: Mutex::default(),
        }
    }

    pub fn open_log(&self, folder: &Path, options: &ConsoleOptions, most_bytes: Option<u64>) {
        let least = options.file_level;
        if least == LogLevel::Answer {
            return;
        }
        let most_bytes = most_bytes.filter(|most| *most > 0).unwrap_or(DEFAULT_LOG_BYTES);
        let path = folder.join("dbt.log");
        let open = || {
            fs::create_dir_all(folder)?;
            if path.metadata().is_ok_and(|log| log.len() > most_bytes) {
                fs::rename(&path, folder.join("dbt.log.1"))?;
            }
            File::options().create(true).append(true).open(&path)
        };
        match open() {
            Ok(file) => {
                let file = BufWriter::with_capacity(1 << 16, file);
                let as_json = options.file_format == LogFormat::Json;
                *lock(&self.log) = Some(Log { file, least, as_json });
            }
            Err(error) => self.diagnostic(&Diagnostic::info(format!(
                "nothing is logged: cannot write {}: {error}",
                path.display()
            ))),
        }
    }

    pub fn paint(&self, style: Style, text: &str) -> String {
        if self.in_colour { format!("{style}{text}{style:#}") } else { text.to_owned() }
    }

    /// What the command was asked for.
    pub fn answer(&self, text: &str) {
        self.event(LogLevel::Answer, "PrintEvent", text, || json!({"msg": text}));
    }

    /// `name` and `data` are for `--log-format json`, as dbt's event of that name has them.
    /// The text may wait for the next `flush`.
    pub fn event(&self, level: LogLevel, name: &str, text: &str, data: impl Fn() -> Json) {
        let as_record = || {
            self.secrets.mask_json(&self.record(level, name, text, data()).to_string()).into_owned()
        };
        if let Some(log) = lock(&self.log).as_mut().filter(|log| level >= log.least) {
            // A log that cannot be written must not stop a build.
            if log.as_json {
                writeln!(log.file, "{}", as_record()).ok();
            } else {
                let now = iso_time(Timestamp::now());
                let level_name = LogLevel::NAMES[level as usize];
                let masked = self.masked(level, text);
                let plain = anstream::adapter::strip_str(&masked);
                writeln!(log.file, "{now} [{level_name:5}] {plain}").ok();
            }
        }
        if level < self.least {
            return;
        }
        let line = if self.as_json { as_record().into() } else { self.masked(level, text) };
        let is_problem = matches!(name, "MainEncounteredError" | "Note")
            || (name.ends_with("Warning") && level == LogLevel::Warn);
        let mut screen = lock(&self.screen);
        if self.as_json || level == LogLevel::Answer || !(is_problem || self.keeps_stdout_clean) {
            screen.pending.extend([&line, "\n"]);
        } else {
            self.flush_screen(&mut screen);
            around_bar(&screen.bar, || writeln!(io::stderr(), "{line}")).ok();
        }
    }

    fn masked<'t>(&self, level: LogLevel, text: &'t str) -> Cow<'t, str> {
        match self.secrets.mask(text) {
            Cow::Owned(_)
                if level == LogLevel::Answer
                    && serde_json::from_str::<IgnoredAny>(text).is_ok() =>
            {
                self.secrets.mask_json(text)
            }
            masked => masked,
        }
    }

    fn record(&self, level: LogLevel, name: &str, text: &str, data: Json) -> Json {
        let info = json!({
            "category": "", "code": "", "extra": crate::invocation::custom_environment().collect::<Json>(),
            "invocation_id": self.invocation_id, "level": LogLevel::NAMES[level as usize], "msg": text, "name": name,
            "pid": std::process::id(), "thread": std::thread::current().name(), "ts": iso_time(Timestamp::now()),
        });
        json!({"data": data, "info": info})
    }

    /// Tells it, even if it has been told before.
    pub fn diagnostic_again(&self, diagnostic: &Diagnostic) {
        lock(&self.said).retain(|said| !said.starts_with(&diagnostic.message));
        self.diagnostic(diagnostic);
    }

    pub fn flush(&self) {
        self.flush_screen(&mut lock(&self.screen));
        if let Some(log) = lock(&self.log).as_mut() {
            log.file.flush().ok();
        }
    }

    fn flush_screen(&self, screen: &mut Screen) {
        let pending = std::mem::take(&mut screen.pending);
        if pending.is_empty() || screen.is_closed {
            return;
        }
        if let Err(error) = around_bar(&screen.bar, || io::stdout().write_all(pending.as_bytes())) {
            screen.is_closed = true;
            // `pintail ls | head` is no mishap, but a build that can no longer report should say so.
            if !self.keeps_stdout_clean || error.kind() != io::ErrorKind::BrokenPipe {
                writeln!(io::stderr(), "note: standard output cannot be written ({error}); the command goes on, and the log has the rest").ok();
            }
        }
    }

    pub fn set_bar(&self, bar: Option<ProgressBar>) {
        let mut screen = lock(&self.screen);
        if let Some(earlier) = std::mem::replace(&mut screen.bar, bar) {
            earlier.finish_and_clear();
        }
    }
}

fn around_bar<T>(bar: &Option<ProgressBar>, write: impl FnOnce() -> T) -> T {
    match bar {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}

impl Listener for Console {
    /// Each is told once: a macro that 500 models call may warn in all of them.
    fn diagnostic(&self, diagnostic: &Diagnostic) {
        let place = diagnostic.place.as_ref().map(|place| (&place.file.name, place.range()));
        if !lock(&self.said).insert(format!("{}{place:?}", diagnostic.message)) {
            return;
        }
        let (level, name) = match diagnostic.level {
            Level::Error => (LogLevel::Error, "MainEncounteredError"),
            Level::Warning => (LogLevel::Warn, "JinjaLogWarning"),
            Level::Info => (LogLevel::Info, "Note"),
        };
        let spacing = if diagnostic.level == Level::Info || self.as_json { "" } else { "\n" };
        let text =
            snippet::render(&self.secrets.mask_diagnostic(diagnostic), self.in_colour) + spacing;
        self.event(
            level,
            name,
            &text,
            || json!({"msg": diagnostic.message, "event": diagnostic.event}),
        );
    }

    fn info(&self, text: &str) {
        self.event(LogLevel::Info, "JinjaLogInfo", text, || json!({"msg": text}));
        self.flush_screen(&mut lock(&self.screen));
    }

    fn debug(&self, text: &str) {
        self.event(LogLevel::Debug, "SQLQuery", text, || json!({"sql": text}));
    }

    fn print(&self, text: &str) {
        if self.shows_prints {
            self.answer(text);
        }
    }
}
