//! `init`: a new project, or in a project an offer of targets.

use std::path::Path;

use crate::cli::app::App;
use crate::cli::frontend::{ask, confirm};
use crate::cli::{CommandResult, Exit};
use crate::commands::Consent;
use crate::commands::init::{self, Offer, ProfileSetup};
use crate::diagnostic::Diagnostic;
use crate::invocation::Listener;
use crate::project::Project;

pub fn init(app: &App) -> CommandResult {
    if let Some(folder) = app.flags.names.first() {
        return new_project(app, folder);
    }
    let folder = app.given.project_dir();
    if folder.is_some() || Project::locate(None).is_ok() {
        return offer_targets(app);
    }
    match ask("The new project's name:").filter(|name| !name.is_empty()) {
        Some(folder) => new_project(app, &folder),
        None => Err(Diagnostic::error("there is no project here, and a new one needs a name")
            .hint("as in `pintail init my_shop`")
            .into()),
    }
}

fn new_project(app: &App, folder: &str) -> CommandResult {
    let setup = match &app.flags.project.profile {
        Some(profile) => ProfileSetup::Existing(profile),
        None if app.flags.skip_profile_setup => ProfileSetup::Skipped,
        None => ProfileSetup::Starter,
    };
    let name = init::new_project(&app.loader, Path::new(folder), &setup)?;
    let folder = if folder.contains(' ') { format!("\"{folder}\"") } else { folder.to_owned() };
    let steps = match setup {
        ProfileSetup::Skipped => "pintail init    # unless you have a profile of that name",
        _ => "pintail build\n  pintail envs",
    };
    app.console.info(&format!("Made the project {name}. Next:\n\n  cd {folder}\n  {steps}"));
    Ok(Exit::Success)
}

fn offer_targets(app: &App) -> CommandResult {
    let console = &app.console;
    if app.flags.skip_profile_setup {
        app.loader.root()?;
        console.info("The project exists and its profile is skipped, so there is nothing to do");
        return Ok(Exit::Success);
    }
    let Some(offer) = Offer::for_project(&app.loader)? else {
        console.info("The profile has a dev and a CI target, so there is nothing to add");
        return Ok(Exit::Success);
    };
    let (names, path) = (offer.names.join(" and "), offer.path.display());
    let Offer { profile, lines, .. } = &offer;
    console.info(&format!("The profile `{profile}` lacks {names}. For {path}:\n\n{lines}"));
    if !offer.keys_to_copy.is_empty() {
        let keys = offer.keys_to_copy.join("`, `");
        let note = format!("your other targets set `{keys}`; copy what the models need of that");
        console.diagnostic(&Diagnostic::info(note));
    }
    match if app.flags.yes { Consent::Given } else { confirm("Add these lines?") } {
        Consent::Given => {
            offer.accept()?;
            console.info(&format!("Added {names}. `pintail envs` shows where each target builds."));
        }
        Consent::Refused => console.info("Nothing was written"),
        Consent::NobodyToAsk => console.info("Nothing was written; `pintail init --yes` adds them"),
    }
    Ok(Exit::Success)
}
