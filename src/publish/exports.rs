//! The exports of a stage. Each has its real path below one folder, the mirror, and starts as links
//! to the real files. A statement that names one is made to read it there.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

use super::files::{self, below, files_in};
use super::reads;
use crate::diagnostic::{Diagnostic, Result};
use crate::lock;
use crate::paths::{FilePattern, is_remote, real_path};
use crate::sql::literal;

const WILDCARDS: [char; 3] = ['*', '?', '['];

pub struct Exports {
    mirror: PathBuf,
    /// What holds the mirror and the like of it, and is no part of any export.
    private: PathBuf,
    state: Mutex<State>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct State {
    /// By real path, the files that each started with.
    staged: BTreeMap<PathBuf, Listing>,
    /// By its spelling in the mirror, how SQL had a path.
    spellings: BTreeMap<String, String>,
}

/// Each file's inode and time.
type Listing = BTreeMap<PathBuf, (u64, i64, i64)>;

#[derive(Clone, Copy, PartialEq)]
pub enum Sharing {
    /// Its writer only ever puts a new file in place of an old one.
    Linked,
    /// Its writer may write into a file that is there.
    Copied,
}

fn listing(root: &Path) -> Listing {
    let entry = |file: PathBuf| {
        let about = below(root, &file).metadata().ok()?;
        Some((file, (about.ino(), about.mtime(), about.mtime_nsec())))
    };
    files_in(root).filter_map(entry).collect()
}

impl Exports {
    pub(super) fn new(mirror: PathBuf, private: PathBuf, state: State) -> Exports {
        Exports { mirror, private, state: Mutex::new(state) }
    }

    pub(super) fn state(&self) -> State {
        lock(&self.state).clone()
    }

    pub fn is_empty(&self) -> bool {
        lock(&self.state).staged.is_empty()
    }

    pub fn mirrored(&self, real: &Path) -> PathBuf {
        below(&self.mirror, real.strip_prefix("/").unwrap_or(real))
    }

    /// Where to write in place of `location`, which is a local file or folder.
    pub fn stage(&self, location: &str, sharing: Sharing) -> Result<PathBuf> {
        let real = real_path(location);
        if self.private.starts_with(&real) {
            return Err(Diagnostic::error(format!(
                "{location} holds the database, and cannot be staged"
            ))
            .hint("give the export a folder of its own, or pass --no-atomic"));
        }
        let staged = self.mirrored(&real);
        let mut state = lock(&self.state);
        let mut prepare = || {
            files::make_parent(&staged)?;
            if !state.staged.keys().any(|known| real.starts_with(known)) {
                let link = |from: &Path, to: &Path| {
                    if to.is_symlink() {
                        files::remove(to)?;
                    }
                    if to.exists() { Ok(()) } else { files::link_or_copy(from, to) }
                };
                files::duplicate(&real, &staged, link)?;
                let mut inherited = listing(&staged);
                // What is staged inside it already is part of it from now on.
                for (inner, files) in
                    state.staged.extract_if(.., |known, _| known.starts_with(&real))
                {
                    let inner = inner.strip_prefix(&real).unwrap_or(&inner);
                    inherited.retain(|file, _| !file.starts_with(inner));
                    inherited.extend(files.into_iter().map(|(file, it)| (below(inner, &file), it)));
                }
                state.staged.insert(real.clone(), inherited);
            }
            if sharing == Sharing::Copied {
                let before = listing(&staged);
                files_in(&staged).try_for_each(|file| unshare(&below(&staged, &file)))?;
                // A file's copy is still no work of ours, and must not take its place.
                let after = listing(&staged);
                for (root, inherited) in &mut state.staged {
                    let Ok(inner) = real.strip_prefix(root) else { continue };
                    for (file, was) in &before {
                        let entry =
                            inherited.get_mut(&below(inner, file)).filter(|entry| *entry == was);
                        entry
                            .zip(after.get(file))
                            .into_iter()
                            .for_each(|(entry, now)| *entry = *now);
                    }
                }
            }
            Ok(())
        };
        prepare().map_err(|error: io::Error| Diagnostic::io("stage", &real, &error))?;
        Ok(staged)
    }

    /// `sql`, reading what is staged in place of the real files.
    pub fn redirected<'s>(&self, sql: &'s str) -> Result<Cow<'s, str>> {
        if self.is_empty() {
            return Ok(sql.into());
        }
        let mut redirected = Cow::from(sql);
        for (range, path) in reads::paths_in(sql).into_iter().rev() {
            if let Some(staged) = self.spelling_in_mirror(&path)? {
                redirected.to_mut().replace_range(range, &literal(&staged));
            }
        }
        Ok(redirected)
    }

    /// The reverse of `redirected`.
    pub fn restored<'s>(&self, sql: &'s str) -> Cow<'s, str> {
        let state = lock(&self.state);
        let mut restored = Cow::from(sql);
        for (range, path) in reads::paths_in(sql).into_iter().rev() {
            if let Some(original) = state.spellings.get(&path) {
                restored.to_mut().replace_range(range, &literal(original));
            }
        }
        restored
    }

    fn spelling_in_mirror(&self, path: &str) -> Result<Option<String>> {
        if path.is_empty() || is_remote(path) || Path::new(path).starts_with(&self.mirror) {
            return Ok(None);
        }
        let folder_end = |wildcard: usize| path[..wildcard].rfind('/').map_or(0, |at| at + 1);
        let (start, rest) = path.split_at(path.find(WILDCARDS).map_or(path.len(), folder_end));
        let start = real_path(if start.is_empty() { "." } else { start });
        let pattern = FilePattern::new(path);
        let mut state = lock(&self.state);
        let is_staged = |file: &Path| state.staged.keys().any(|export| file.starts_with(export));
        // A pattern may lead into a folder that is not written yet, so its name cannot tell.
        let may_hold_some = |export: &PathBuf| {
            export.starts_with(&start) && (rest.contains('/') || pattern.overlaps(export))
        };
        if !is_staged(&start) {
            if !state.staged.keys().any(may_hold_some) {
                return Ok(None);
            }
            // The pattern's other files have to be in the mirror too.
            let depth = if rest.is_empty() || rest.contains("**") {
                usize::MAX
            } else {
                rest.split('/').count()
            };
            let entries =
                WalkDir::new(&start).follow_links(true).max_depth(depth).into_iter().flatten();
            let files = entries.filter(|it| it.file_type().is_file()).map(DirEntry::into_path);
            for file in files.filter(|it| {
                !it.starts_with(&self.private) && pattern.matches(it) && !is_staged(it)
            }) {
                let link = self.mirrored(&file);
                if !files::exists(&link) {
                    files::make_parent(&link)
                        .and_then(|()| files::link_or_copy(&file, &link))
                        .map_err(|error| Diagnostic::io("stage", &file, &error))?;
                }
            }
        }
        // DuckDB would make a column of a folder such as `env=prod`, which only the whole path shows.
        if self.mirror.to_string_lossy().contains('=')
            || (start.to_string_lossy().contains('=') && !path.contains('='))
        {
            let message = format!(
                "{path} cannot be read from the stage, since a folder above it has `=` in its name"
            );
            return Err(Diagnostic::error(message).hint("rename that folder, or pass --no-atomic"));
        }
        // Each way to spell a path gets a spelling of its own, so that a view gets its own back.
        let real = below(&start, Path::new(rest));
        let mut mirror = self.mirror.display().to_string();
        loop {
            let staged = format!("{mirror}{}", real.display());
            if state.spellings.entry(staged.clone()).or_insert_with(|| path.to_owned()) == path {
                return Ok(Some(staged));
            }
            mirror += "/.";
        }
    }

    /// The real paths of what has been written: of single files where a folder has kept others.
    pub(super) fn written(&self) -> Result<Vec<PathBuf>> {
        let mut written = Vec::new();
        for (real, inherited) in &lock(&self.state).staged {
            let now = listing(&self.mirrored(real));
            let is_new = |file: &&PathBuf| inherited.get(*file) != now.get(*file);
            if now == *inherited {
                continue;
            } else if now.keys().any(|file| !is_new(&file)) {
                let gone = inherited.keys().filter(|file| !now.contains_key(*file));
                written.extend(now.keys().filter(is_new).chain(gone).map(|file| below(real, file)));
            } else if let Some(other) =
                files_in(real).find(|it| real.is_dir() && !inherited.contains_key(it))
            {
                let other = real.join(other);
                return Err(Diagnostic::error(format!(
                    "{} has appeared during the build, in a folder that it would replace",
                    other.display()
                )));
            } else {
                written.push(real.clone());
            }
        }
        Ok(written)
    }
}

/// So that a write to `file` reaches no other name.
fn unshare(file: &Path) -> io::Result<()> {
    if file.metadata()?.nlink() == 1 {
        return Ok(());
    }
    let own = file.with_added_extension("unshared");
    files::copy(file, &own)?;
    std::fs::rename(own, file)
}
