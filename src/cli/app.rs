//! One invocation, and the steps that its commands share: load, parse, select.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;

use super::console::Console;
use super::flags::{Flags, words};
use super::{CommandResult, Exit, commands, resolve};
use crate::artifacts::Artifacts;
use crate::cancel::CancelToken;
use crate::diagnostic::{Diagnostic, Diagnostics, Level, Result};
use crate::graph::{Dag, Indirect, NodeSet, SavedState, Selector, Spec, members};
use crate::invocation::{Invocation, Listener};
use crate::manifest::Kind;
use crate::parse::{Parsed, Workspace};
use crate::project::{BaseContext, Package, Profile, Project, ProjectSettings, Usage};
use crate::secrets::Secrets;
use crate::{Json, JsonMap, counted};

const MOST_ERRORS_SHOWN: usize = 25;

pub struct App {
    /// As they were given, for the commands that start another invocation.
    pub given: JsonMap,
    pub flags: Flags,
    pub invocation: Arc<Invocation>,
    pub console: Arc<Console>,
    /// `dbt_project.yml`, with the warnings from reading it.
    root: Result<(Package, Vec<Diagnostic>)>,
}

impl App {
    pub fn run(given: JsonMap) -> Exit {
        App::run_with(given, &CancelToken::default(), commands::dispatch)
    }

    /// Starts an invocation with these flags, does `command` in it, and shows its errors.
    pub fn run_with(
        given: JsonMap,
        cancel: &CancelToken,
        command: impl FnOnce(&App) -> CommandResult,
    ) -> Exit {
        let secrets = Arc::new(Secrets::from_environment());
        let (console, outcome) = match App::start(given, &secrets, cancel) {
            Ok(app) => {
                (app.console.clone(), command(&app).map_err(|all| app.without_silenced(all)))
            }
            Err(error) => {
                (Arc::new(Console::new(&Flags::default(), &secrets, "")), Err(error.into()))
            }
        };
        let exit = outcome.unwrap_or_else(|Diagnostics(all)| {
            let (errors, others): (Vec<_>, Vec<_>) =
                all.into_iter().partition(Diagnostic::is_error);
            others
                .iter()
                .chain(errors.iter().take(MOST_ERRORS_SHOWN))
                .for_each(|diagnostic| console.diagnostic(diagnostic));
            if errors.len() > MOST_ERRORS_SHOWN {
                console.diagnostic(&Diagnostic::error(format!(
                    "and {} like these",
                    counted(errors.len() - MOST_ERRORS_SHOWN, "more error")
                )));
            }
            Exit::Error
        });
        console.flush();
        exit
    }

    fn start(given: JsonMap, secrets: &Arc<Secrets>, cancel: &CancelToken) -> Result<App> {
        let (started, id) = (Timestamp::now(), uuid::Uuid::new_v4().to_string());
        // These two say where the other flags' defaults are to be read.
        let folder = |key: &str| {
            let typed = given.get(key).and_then(Json::as_str).map(PathBuf::from);
            typed.or_else(|| resolve::variables_for(key).next().map(PathBuf::from))
        };
        let mut notes = Diagnostics::default();
        let root = Project::locate(folder("project_dir").as_deref())
            .and_then(|folder| Package::open(&folder, "", &mut notes));
        let root = root.map(|root| (root, std::mem::take(&mut notes.0)));
        let package = root.as_ref().ok().map(|(package, _)| package);

        let defaults = package.and_then(|root| root.spec.get("flags").cloned());
        let defaults = defaults.or_else(|| {
            Profile::flags_in(&Profile::folder(folder("profiles_dir").as_deref()), &mut notes)
        });
        let resolve::Resolved { mut args, vars } =
            resolve::resolve(given.clone(), defaults.as_ref(), &mut notes)?;
        let flags: Flags = serde_json::from_value(Json::Object(args.clone()))
            .map_err(|error| Diagnostic::error(format!("invalid flags: {error}")))?;
        args.extend(
            package.map(|root| ("project_dir".to_owned(), root.root.to_string_lossy().into())),
        );
        args.insert(
            "profiles_dir".into(),
            Profile::folder(flags.profiles_dir.as_deref()).to_string_lossy().into(),
        );
        args.insert(
            "invocation_command".into(),
            std::env::args_os()
                .skip(1)
                .fold("dbt".to_owned(), |line, word| format!("{line} {}", word.display()))
                .into(),
        );
        if flags.which == "run-operation" {
            args.insert("macro".into(), flags.names.concat().into());
        }
        let console = Arc::new(Console::new(&flags, secrets, &id));
        let options = resolve::options(&args, started)?;
        let invocation = Arc::new(Invocation {
            id,
            started,
            vars,
            options,
            args,
            secrets: secrets.clone(),
            listener: console.clone(),
            cancel: cancel.clone(),
        });
        let app = App { given, flags, invocation, console, root };
        if app.root.is_ok() && !matches!(app.flags.which.as_str(), "init" | "completions" | "clean")
        {
            // Unlike the other folders, as in dbt, this flag's is not relative to the project.
            let folder = match &app.flags.log_path {
                Some(given) => PathBuf::from(given),
                None => app.folder(None, "log-path", "logs")?.0,
            };
            app.console.open_log(
                &folder,
                &app.flags,
                resolve::number(&app.invocation.args, "log_file_max_bytes")?,
            );
            app.console.debug(&format!(
                "pintail {}, invocation {}",
                env!("CARGO_PKG_VERSION"),
                app.invocation.id
            ));
        }
        notes.0.into_iter().try_for_each(|note| app.invocation.warn(note))?;
        Ok(app)
    }

    fn without_silenced(&self, Diagnostics(mut all): Diagnostics) -> Diagnostics {
        let policy = &self.invocation.options.warnings;
        all.retain(|one| one.level != Level::Warning || policy.level(one.event).is_some());
        Diagnostics(all)
    }

    pub fn root(&self) -> Result<&Package> {
        self.root.as_ref().map(|(root, _)| root).map_err(Diagnostic::clone)
    }

    pub fn base_context(&self) -> Arc<BaseContext> {
        Arc::new(BaseContext::new(&self.invocation, Usage::Yaml))
    }

    /// A folder that a flag or `dbt_project.yml` may move: its path, and its name as given.
    pub fn folder(
        &self,
        flag: Option<&String>,
        key: &str,
        default: &str,
    ) -> Result<(PathBuf, String)> {
        let root = self.root()?;
        let name = flag
            .cloned()
            .map_or_else(|| self.base_context().field(&root.spec, key), |name| Ok(Some(name)))?
            .unwrap_or_else(|| default.into());
        Ok((root.root.join(&name), name))
    }

    pub fn artifacts(&self) -> Result<Artifacts> {
        let (folder, shown) =
            self.folder(self.flags.target_path.as_ref(), "target-path", "target")?;
        Ok(Artifacts { folder, shown, invocation: self.invocation.clone() })
    }

    pub fn profile(&self) -> Result<Profile> {
        Profile::load(
            &Profile::folder(self.flags.profiles_dir.as_deref()),
            self.flags.profile.as_deref(),
            self.root()?,
            &self.invocation,
        )
    }

    pub fn settings(&self, profile: &Profile) -> Result<ProjectSettings> {
        ProjectSettings::read(&self.root()?.root, &profile.target_names())
    }

    pub fn workspace(&self) -> Result<Workspace, Diagnostics> {
        let profile = self.profile()?;
        let settings = self.settings(&profile)?;
        self.load(profile, settings)
    }

    pub fn load(
        &self,
        profile: Profile,
        settings: ProjectSettings,
    ) -> Result<Workspace, Diagnostics> {
        let (root, notes) = self.root.as_ref().map_err(Diagnostic::clone)?;
        let target = || profile.target(self.flags.target.as_deref(), &self.invocation);
        let target = root.has_folders_for_each_target().then(target).transpose()?;
        let project = Project::load(
            root.unread(),
            settings,
            Diagnostics(notes.clone()),
            target.as_ref(),
            &self.invocation,
        )?;
        Ok(Workspace::new(project, profile, &self.invocation))
    }

    /// Parses for the chosen target, and tells of the warnings.
    pub fn parse(&self, workspace: &Workspace) -> Result<(Parsed, Dag), Diagnostics> {
        let parsed = workspace.parse_with(
            workspace.target(self.flags.target.as_deref())?,
            self.flags.inline.as_deref(),
        )?;
        let mut raised = Diagnostics::default();
        for note in workspace.notes.iter().chain(&parsed.notes) {
            raised.keep(self.invocation.warn(note.clone()));
        }
        if raised.has_errors() {
            return Err(raised);
        }
        let dag = Dag::new(&parsed.manifest)?;
        Ok((parsed, dag))
    }

    /// `folder` is relative to the project, as in dbt.
    pub fn saved_state(&self, folder: Option<&String>) -> Result<Option<SavedState>> {
        folder
            .map(|folder| {
                Ok(SavedState::new(
                    self.root()?.root.join(Path::new(folder)),
                    self.artifacts()?.folder,
                ))
            })
            .transpose()
    }

    pub fn spec(&self, parsed: &Parsed) -> Result<Spec> {
        let flags = &self.flags;
        let is_spelled_out = !flags.select.is_empty() || !flags.exclude.is_empty();
        let from_file = || {
            Spec::from_file(
                parsed.globals.project.selectors.as_ref(),
                flags.selector.as_deref(),
                &Arc::new(parsed.globals.project_context()),
            )
        };
        if flags.selector.is_some() && is_spelled_out {
            self.console.diagnostic(&Diagnostic::info(
                "--select and --exclude have no effect beside --selector",
            ));
        }
        let named = if flags.selector.is_some() || !is_spelled_out { from_file()? } else { None };
        named.map_or_else(|| Spec::from_arguments(&flags.select, &flags.exclude), Ok)
    }

    pub fn selector<'s>(
        &self,
        parsed: &'s Parsed,
        dag: &'s Dag,
        state: Option<&'s SavedState>,
    ) -> Selector<'s> {
        let indirect = Indirect::from_name(&self.flags.indirect_selection).unwrap_or_default();
        Selector { parsed, dag, state, indirect }
    }

    /// The nodes of these kinds that the flags select.
    pub fn select(&self, parsed: &Parsed, dag: &Dag, kinds: &[Kind]) -> Result<NodeSet> {
        let state = self.saved_state(self.flags.state.as_ref())?;
        let selected = self.selector(parsed, dag, state.as_ref()).select(&self.spec(parsed)?)?;
        Ok(dag.set_of(members(&selected).filter(|id| kinds.contains(&parsed.manifest[*id].kind))))
    }

    /// `usual`, or those of `possible` that `--resource-type` names, less `--exclude-resource-type`.
    pub fn kinds(&self, usual: &[Kind], possible: &[Kind]) -> Result<Vec<Kind>> {
        let named = |list: &[String]| {
            let kinds = |name: &str| match (name, Kind::from_name(name)) {
                ("all", _) => Ok(possible.to_vec()),
                ("default", _) => Ok(usual.to_vec()),
                ("function", _) => Ok(Vec::new()),
                (_, Some(kind)) => Ok(vec![kind]),
                (_, None) => Err(Diagnostic::error(format!("`{name}` is no resource type"))
                    .suggest(name, Kind::all().map(Kind::name))),
            };
            words(list)
                .into_iter()
                .map(kinds)
                .collect::<Result<Vec<_>>>()
                .map(|kinds| kinds.concat())
        };
        let mut kinds = if self.flags.resource_types.is_empty() {
            usual.to_vec()
        } else {
            named(&self.flags.resource_types)?
        };
        let excluded = named(&self.flags.exclude_resource_types)?;
        kinds.retain(|kind| possible.contains(kind) && !excluded.contains(kind));
        Ok(kinds)
    }

    /// Freeing a large project piece by piece takes a tenth of the time of parsing it. The process
    /// is about to end, unless it is watching.
    pub fn leave_to_exit<T>(&self, large: T) {
        if self.is_last_command() {
            std::mem::forget(large);
        }
    }

    /// Whether the process ends with this command.
    pub fn is_last_command(&self) -> bool {
        !self.given.contains_key("watch")
    }

    pub fn wants_json(&self) -> bool {
        self.flags.output == "json"
    }
}
