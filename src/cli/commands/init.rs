//! `init`: a small working project, with no questions asked and nothing overwritten.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use crate::cli::app::App;
use crate::cli::{CommandResult, Exit};
use crate::diagnostic::Diagnostic;
use crate::invocation::Listener;

macro_rules! starter {
    ($path:literal) => {
        starter!($path, $path)
    };
    ($path:literal, $stored:literal) => {
        ($path, include_str!(concat!("../starter/", $stored)))
    };
}

const FILES: [(&str, &str); 12] = [
    starter!("dbt_project.yml"),
    starter!("profiles.yml"),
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

pub fn init(app: &App) -> CommandResult {
    let given = app.flags.names.concat();
    let folder = Path::new(&given);
    // The folder may be called anything, and dbt takes only an identifier for the project.
    let absolute = std::path::absolute(folder).unwrap_or_default();
    let name = absolute
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let is_text_in_yaml = crate::project::yaml::Yaml::parse_text("NAME", &name)
        .is_ok_and(|yaml| yaml.as_str().is_some());
    if !name.starts_with(|c: char| c.is_ascii_alphabetic()) || !is_text_in_yaml || name == "dbt" {
        return Err(Diagnostic::error(format!("`{given}` cannot name a project"))
            .hint("start with a letter, as in my_shop")
            .into());
    }
    if let Some((taken, _)) =
        FILES.iter().find(|(path, _)| folder.join(path).symlink_metadata().is_ok())
    {
        let error = Diagnostic::error(format!(
            "{} exists, so nothing was written",
            folder.join(taken).display()
        ));
        return Err(error.hint("choose another name").into());
    }
    for (path, text) in
        FILES.map(|(path, text)| (folder.join(path), text.replace("__NAME__", &name)))
    {
        let written = path
            .parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| File::create_new(&path)?.write_all(text.as_bytes()));
        written.map_err(|error| Diagnostic::io("write", &path, &error))?;
    }
    let given = if given.contains(' ') { format!("\"{given}\"") } else { given };
    app.console.info(&format!(
        "Made the project {name}. Next:\n\n  cd {given}\n  pintail build\n  pintail envs"
    ));
    Ok(Exit::Success)
}
