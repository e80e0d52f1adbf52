//! Finds the files in a package's folders, less those that `.dbtignore` names.

use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::files::Files;
use crate::diagnostic::{Diagnostic, Result};

/// A file under one of a package's folders.
#[derive(Clone, Debug)]
pub struct FoundFile {
    /// From the package's root, with forward slashes.
    pub path: String,
    /// Where in `path` the part below the searched folder starts.
    below_folder: usize,
    /// Where in `path` the extension ends that tells its kind.
    extension_end: usize,
}

impl FoundFile {
    pub fn relative(&self) -> &str {
        &self.path[self.below_folder..]
    }

    pub fn stem(&self) -> &str {
        let name = self.path[..self.extension_end].rsplit('/').next().unwrap_or_default();
        name.rsplit_once('.').map_or(name, |(stem, _)| stem)
    }

    /// From now on `orders.sql.j2` has the stem and the extension of `orders.sql`.
    pub(super) fn overlook_jinja_extension(&mut self) {
        if let Some((inner, "j2" | "jinja" | "jinja2")) = self.path.rsplit_once('.')
            && (inner.ends_with(".sql") || inner.ends_with(".md"))
        {
            self.extension_end = inner.len();
        }
    }

    pub fn has_extension(&self, wanted: &str) -> bool {
        self.path[..self.extension_end]
            .rsplit_once('.')
            .is_some_and(|(_, extension)| extension.eq_ignore_ascii_case(wanted))
    }
}

pub struct Finder<'f> {
    files: &'f Files,
    root: &'f Path,
    /// One for each line of `.dbtignore`.
    rules: Vec<Gitignore>,
}

impl<'f> Finder<'f> {
    pub fn new(files: &'f Files, root: &'f Path) -> Result<Self> {
        let path = root.join(".dbtignore");
        let file =
            files.is_file(&path).then(|| files.read_text(&path, ".dbtignore")).transpose()?;
        let rule = |line| GitignoreBuilder::new(".").add_line(None, line)?.build();
        let rules = file.iter().flat_map(|file| file.text.lines()).map(rule);
        let rules = rules
            .collect::<Result<_, ignore::Error>>()
            .map_err(|error| Diagnostic::error(format!("{}: {error}", path.display())))?;
        Ok(Self { files, root, rules })
    }

    /// Unlike in Git, the last rule that names the file or any folder above it decides.
    fn is_ignored(&self, path: &str) -> bool {
        let mut verdicts =
            self.rules.iter().rev().map(|rule| rule.matched_path_or_any_parents(path, false));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }

    /// The files below `folder`, in order of their paths.
    pub fn below(&self, folder: &str) -> Result<Vec<FoundFile>> {
        let start = self.root.join(folder);
        let folder = folder.trim_start_matches("./").trim_end_matches('/');
        let prefix = if matches!(folder, "" | ".") { String::new() } else { format!("{folder}/") };
        let paths = self
            .files
            .walk(&start)
            .map_err(|error| Diagnostic::error(format!("cannot list {folder}: {error}")))?;
        let mut found = Vec::new();
        for relative in paths {
            let is_editor_litter =
                relative.rsplit('/').next().is_some_and(|name| name.starts_with(['.', '#', '~']));
            let path = format!("{prefix}{relative}");
            if !is_editor_litter && !self.is_ignored(path.trim_start_matches('/')) {
                found.push(FoundFile {
                    extension_end: path.len(),
                    path,
                    below_folder: prefix.len(),
                });
            }
        }
        Ok(found)
    }
}
