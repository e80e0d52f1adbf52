//! Checks out one revision of a repository, with the user's own `git`.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::archive::stays_inside;
use super::credentials::{self, Login};
use crate::bail;
use crate::diagnostic::{Diagnostic, Result};

/// Answers from the environment, so that a token is in no command line and no file.
const CREDENTIAL_HELPER: &str =
    r#"!printf 'username=%s\npassword=%s\n' "$PINTAIL_GIT_USER" "$PINTAIL_GIT_PASSWORD"; :"#;

/// Set inside a git hook, where they would turn these commands on the user's own repository.
const REPOSITORY_VARIABLES: [&str; 6] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
];

pub struct Checkout {
    pub commit: String,
    /// The package's files, with no `.git`.
    pub folder: PathBuf,
}

/// `into` is an empty folder.
pub fn check_out(
    url: &str,
    revision: &str,
    subdirectory: Option<&str>,
    into: &Path,
) -> Result<Checkout> {
    let (address, login) = credentials::split_login(url);
    check_arguments(url, revision, subdirectory, login.as_ref())?;
    let git = Git { folder: into, login, task: format!("fetch `{revision}` of {url}") };
    git.run(&["init", "--quiet"])?;
    git.run(&["remote", "add", "--", "origin", &address])?;
    // Of a repository with more than the package in it, files are fetched only as they are needed.
    let filter = if subdirectory.is_some() { "--filter=blob:none" } else { "--no-filter" };
    let commit = git.fetch(revision, filter)?;
    let below = subdirectory.map(|path| path.trim_start_matches("./").trim_end_matches('/'));
    if let Some(below) = below.filter(|below| !matches!(*below, "" | ".")) {
        git.run(&["sparse-checkout", "set", "--", below])?;
    }
    git.run(&["checkout", "--quiet", "--detach", &commit])?;

    let history = into.join(".git");
    std::fs::remove_dir_all(&history)
        .map_err(|error| Diagnostic::io("remove", &history, &error))?;
    let top = super::canonical(into)?;
    let below = below.unwrap_or_default();
    match top.join(below).canonicalize() {
        Ok(folder) if folder.starts_with(&top) => Ok(Checkout { commit, folder }),
        _ => bail!("{url} has no folder `{below}` at `{revision}`"),
    }
}

/// Refuses what git would take for an option or a refspec, and not for a name.
fn check_arguments(
    url: &str,
    revision: &str,
    subdirectory: Option<&str>,
    login: Option<&Login>,
) -> Result<()> {
    let breaks_lines = |login: &Login| {
        [&login.user, &login.password].iter().any(|text| text.contains(char::is_control))
    };
    if url.starts_with('-') || login.is_some_and(breaks_lines) {
        bail!("`{url}` is not the address of a git repository");
    }
    if revision.starts_with(['-', '+'])
        || revision.contains(|c: char| c.is_whitespace() || ":*^~?[\\".contains(c))
    {
        bail!("`{revision}` is not the name of a tag, a branch or a commit");
    }
    match subdirectory {
        Some(path) if !stays_inside(Path::new(path)) => {
            bail!("the subdirectory `{path}` leads outside the repository")
        }
        _ => Ok(()),
    }
}

struct Git<'g> {
    folder: &'g Path,
    login: Option<Login>,
    /// Completes "cannot ...".
    task: String,
}

impl Git<'_> {
    /// Returns the commit. Of a tag and a branch with one name, git takes the tag, as dbt does.
    fn fetch(&self, revision: &str, filter: &str) -> Result<String> {
        let commit_of =
            |name: &str| self.run(&["rev-parse", "--verify", &format!("{name}^{{commit}}")]);
        match self.run(&[
            "fetch",
            "--quiet",
            "--depth=1",
            "--no-tags",
            filter,
            "--",
            "origin",
            revision,
        ]) {
            Ok(_) => commit_of("FETCH_HEAD"),
            // No server looks up an abbreviated commit, and some hand out no commit by its id.
            Err(error) if revision.chars().all(|c| c.is_ascii_hexdigit()) => {
                let everything = self.run(&["fetch", "--quiet", "--tags", "origin"]);
                everything.and_then(|_| commit_of(revision)).map_err(|_| error)
            }
            Err(error) => Err(error),
        }
    }

    fn run(&self, arguments: &[&str]) -> Result<String> {
        let mut command = Command::new("git");
        command.current_dir(self.folder).stdin(Stdio::null());
        for name in REPOSITORY_VARIABLES {
            command.env_remove(name);
        }
        // Upkeep would go on in the background, in a folder that is about to be removed.
        command.args(["-c", "maintenance.auto=false", "-c", "gc.auto=0"]);
        if let Some(login) = &self.login {
            // The empty value turns off the user's own helpers, which would store the token.
            let key = format!("credential.{}.helper", login.origin);
            command.args(["-c", &format!("{key}="), "-c", &format!("{key}={CREDENTIAL_HELPER}")]);
            command
                .env("PINTAIL_GIT_USER", &login.user)
                .env("PINTAIL_GIT_PASSWORD", &login.password);
        }
        let output = command.args(arguments).output().map_err(|error| {
            Diagnostic::error(format!("cannot run git: {error}"))
                .hint("git packages need `git` on the PATH")
        })?;
        if !output.status.success() {
            bail!("cannot {}: {}", self.task, String::from_utf8_lossy(&output.stderr).trim());
        }
        Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }
}
