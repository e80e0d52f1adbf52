//! Finds and reads a package's files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::diagnostic::{Diagnostic, Place, Result, SourceFile};

/// Far above any real model or properties file, and within what a `Place` can point into.
pub const MAX_FILE_BYTES: u64 = 256 << 20;

/// Reads a text file, with or without a byte order mark. `name` is what messages call it.
pub fn read_text(path: &Path, name: &str) -> Result<Arc<SourceFile>> {
    use std::io::Read;
    let mut bytes = Vec::with_capacity(4096);
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| Diagnostic::io("read", path, &error))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        crate::bail!("{name} is larger than the limit of {} MB", MAX_FILE_BYTES >> 20);
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    let file = SourceFile::new(name, text);
    if malformed {
        let place = Place::whole(&file).narrowed_to("\u{FFFD}");
        return Err(Diagnostic::error("this file is not UTF-8 text")
            .at(&place)
            .hint("save it again as UTF-8"));
    }
    Ok(file)
}

/// A file under one of a package's folders.
#[derive(Clone, Debug)]
pub struct FoundFile {
    /// From the package's root, with forward slashes.
    pub path: String,
    /// Where in `path` the part below the searched folder starts.
    below_folder: usize,
}

impl FoundFile {
    pub fn relative(&self) -> &str {
        &self.path[self.below_folder..]
    }

    pub fn stem(&self) -> &str {
        let name = self.path.rsplit('/').next().unwrap_or_default();
        name.rsplit_once('.').map_or(name, |(stem, _)| stem)
    }

    pub fn has_extension(&self, wanted: &str) -> bool {
        self.path
            .rsplit_once('.')
            .is_some_and(|(_, extension)| extension.eq_ignore_ascii_case(wanted))
    }
}

pub struct Finder {
    root: PathBuf,
    /// One for each line of `.dbtignore`.
    rules: Vec<Gitignore>,
}

impl Finder {
    pub fn new(root: &Path) -> Result<Self> {
        let path = root.join(".dbtignore");
        let file = path.is_file().then(|| read_text(&path, ".dbtignore")).transpose()?;
        let rule = |line| GitignoreBuilder::new(".").add_line(None, line)?.build();
        let rules = file.iter().flat_map(|file| file.text.lines()).map(rule);
        let rules = rules
            .collect::<Result<_, ignore::Error>>()
            .map_err(|error| Diagnostic::error(format!("{}: {error}", path.display())))?;
        Ok(Self { root: root.to_owned(), rules })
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
        let mut found = Vec::new();
        if !start.is_dir() {
            return Ok(found);
        }
        // As in dbt, a link to a file counts and a link to a folder is not followed.
        for entry in walkdir::WalkDir::new(&start) {
            let entry = entry
                .map_err(|error| Diagnostic::error(format!("cannot list {folder}: {error}")))?;
            let is_editor_litter =
                matches!(entry.file_name().as_encoded_bytes(), [b'.' | b'#' | b'~', ..]);
            if entry.file_type().is_dir() || is_editor_litter {
                continue;
            }
            let relative =
                entry.path().strip_prefix(&start).unwrap_or(entry.path()).to_string_lossy();
            let path = format!("{prefix}{}", relative.replace(std::path::MAIN_SEPARATOR, "/"));
            if !self.is_ignored(path.trim_start_matches('/')) {
                found.push(FoundFile { path, below_folder: prefix.len() });
            }
        }
        found.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        Ok(found)
    }
}
