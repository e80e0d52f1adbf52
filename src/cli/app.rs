//! One invocation from the command line: from its flags to its exit code.

use std::rc::Rc;
use std::sync::Arc;

use jiff::Timestamp;

use super::console::{Console, ConsoleOptions};
use super::resolve::{self, Flags, Given, Output, Resolved};
use super::signals::SignalHandler;
use super::{CommandResult, Exit};
use crate::commands::{Job, Loader, RootProject};
use crate::counted;
use crate::diagnostic::{Diagnostic, Diagnostics, Level, Result};
use crate::invocation::{Invocation, Listener};
use crate::secrets::Secrets;

const MOST_ERRORS_SHOWN: usize = 25;

pub struct App {
    /// For the commands that start another invocation.
    pub given: Given,
    pub flags: Flags,
    pub loader: Loader,
    pub console: Arc<Console>,
    pub signals: Rc<SignalHandler>,
}

impl App {
    /// Starts an invocation with these flags, does `command` in it, and shows its errors.
    pub fn run(
        given: Given,
        signals: &Rc<SignalHandler>,
        command: impl FnOnce(&App) -> CommandResult,
    ) -> Exit {
        let secrets = Arc::new(Secrets::from_environment());
        match App::start(given, &secrets, signals) {
            Ok(app) => finish(&app.console, command(&app).map_err(|all| app.without_silenced(all))),
            Err(error) => {
                finish(&Console::new(&ConsoleOptions::default(), &secrets, ""), Err(error.into()))
            }
        }
    }

    fn start(given: Given, secrets: &Arc<Secrets>, signals: &Rc<SignalHandler>) -> Result<App> {
        let started = Timestamp::now();
        let id = uuid::Uuid::new_v4().to_string();
        let mut notes = Diagnostics::default();
        let root = RootProject::find(given.project_dir().as_deref(), &mut notes);
        let package = root.as_ref().ok().map(|root| &root.package);
        let Resolved { args, vars, options, flags } =
            resolve::resolve(&given, package, started, &mut notes)?;

        let console = Arc::new(Console::new(&flags.console, secrets, &id));
        let invocation = Arc::new(Invocation {
            id,
            started,
            vars,
            options,
            args,
            secrets: secrets.clone(),
            listener: console.clone(),
            cancel: signals.cancel.clone(),
        });
        let loader = Loader { root, options: flags.project.clone(), invocation };
        let app = App { given, flags, loader, console, signals: signals.clone() };
        if app.loader.root.is_ok() && app.given.command.opens_log() {
            app.open_log()?;
        }
        for note in notes.0 {
            app.loader.invocation.warn(note)?;
        }
        Ok(app)
    }

    fn open_log(&self) -> Result<()> {
        // Unlike the other folders, as in dbt, this flag's is not relative to the project.
        let folder = match &self.flags.log_path {
            Some(given) => given.into(),
            None => self.loader.log_folder()?,
        };
        self.console.open_log(&folder, &self.flags.console, self.flags.log_file_max_bytes.clone()?);
        let id = &self.loader.invocation.id;
        self.console.debug(&format!("pintail {}, invocation {id}", env!("CARGO_PKG_VERSION")));
        Ok(())
    }

    fn without_silenced(&self, Diagnostics(mut all): Diagnostics) -> Diagnostics {
        let policy = &self.loader.invocation.options.warnings;
        all.retain(|one| one.level != Level::Warning || policy.level(one.event).is_some());
        Diagnostics(all)
    }

    pub fn job(&self) -> Job<'_> {
        Job {
            command: self.given.command,
            loader: &self.loader,
            selection: &self.flags.selection,
            deferral: &self.flags.deferral,
            is_confirmed: self.flags.yes,
            frontend: self,
        }
    }

    pub fn wants_json(&self) -> bool {
        matches!(self.flags.output, Output::Json)
    }
}

fn finish(console: &Console, outcome: CommandResult) -> Exit {
    let exit = outcome.unwrap_or_else(|diagnostics| {
        show_errors(console, diagnostics);
        Exit::Error
    });
    console.flush();
    exit
}

fn show_errors(console: &Console, Diagnostics(all): Diagnostics) {
    let (errors, others): (Vec<_>, Vec<_>) = all.into_iter().partition(Diagnostic::is_error);
    for diagnostic in others.iter().chain(errors.iter().take(MOST_ERRORS_SHOWN)) {
        console.diagnostic(diagnostic);
    }
    if errors.len() > MOST_ERRORS_SHOWN {
        let more = counted(errors.len() - MOST_ERRORS_SHOWN, "more error");
        console.diagnostic(&Diagnostic::error(format!("and {more} like these")));
    }
}
