//! `init`: a small working project, or the targets that a project lacks. It overwrites nothing.

mod targets;

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

pub use targets::Offer;

use super::Loader;
use crate::Json;
use crate::diagnostic::{Diagnostic, Result};
use crate::project::PROFILES_FILE;
use crate::project::yaml::Yaml;

macro_rules! starter {
    ($path:literal) => {
        starter!($path, $path)
    };
    ($path:literal, $stored:literal) => {
        ($path, include_str!(concat!("../starter/", $stored)))
    };
}

const FILES: [(&str, &str); 11] = [
    starter!("dbt_project.yml"),
    starter!("pintail.yml"),
    starter!("README.md"),
    starter!(".gitignore", "gitignore"),
    starter!(".github/workflows/ci.yml", "github-workflow.yml"),
    starter!("data/orders.csv"),
    starter!("macros/generate_schema_name.sql"),
    starter!("models/models.yml"),
    starter!("models/staging/sources.yml"),
    starter!("models/staging/stg_orders.sql"),
    starter!("models/marts/daily_revenue.sql"),
];

/// Where a new project's profile comes from.
pub enum ProfileSetup<'p> {
    /// Its own `profiles.yml`, with dev, CI and prod targets.
    Starter,
    /// The profile of this name, which the user has.
    Existing(&'p str),
    Skipped,
}

/// Gives the name of the project that it made in `folder`.
pub fn new_project(loader: &Loader, folder: &Path, setup: &ProfileSetup) -> Result<String> {
    let name = project_name(folder)?;
    let profile = match setup {
        ProfileSetup::Existing(profile) => targets::require_profile(loader, profile)?,
        _ => &name,
    };
    let profile = Json::from(profile).to_string();
    let fill = |text: &str| text.replace("__NAME__", &name).replace("__PROFILE__", &profile);
    let mut files = Vec::from(FILES.map(|(path, text)| (folder.join(path), fill(text))));
    if matches!(setup, ProfileSetup::Starter) {
        files.push((folder.join(PROFILES_FILE), targets::starter_profile(&name)));
    }
    if let Some((taken, _)) = files.iter().find(|(path, _)| path.symlink_metadata().is_ok()) {
        let message = format!("{} exists, so nothing was written", taken.display());
        return Err(Diagnostic::error(message)
            .hint("choose another name; in a project, `pintail init` takes none"));
    }
    for (path, text) in &files {
        write_new(path, text).map_err(|error| Diagnostic::io("write", path, &error))?;
    }
    Ok(name)
}

/// The folder may be called anything, and dbt takes only an identifier for the project.
fn project_name(folder: &Path) -> Result<String> {
    let absolute = std::path::absolute(folder).unwrap_or_default();
    let name = absolute.file_name().unwrap_or_default().to_string_lossy();
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let is_text_in_yaml = Yaml::parse_text("NAME", &name).is_ok_and(|yaml| yaml.as_str().is_some());
    if !name.starts_with(|c: char| c.is_ascii_alphabetic()) || !is_text_in_yaml || name == "dbt" {
        return Err(Diagnostic::error(format!("`{}` cannot name a project", folder.display()))
            .hint("start with a letter, as in my_shop"));
    }
    Ok(name)
}

fn write_new(path: &Path, text: &str) -> std::io::Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    File::create_new(path)?.write_all(text.as_bytes())
}
