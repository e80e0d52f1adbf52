//! What a command leaves under `target/`. Nothing here decides anything.

pub mod catalog;
mod manifest;
pub mod page;
mod results;
mod sql_files;

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use jiff::Timestamp;
use rayon::prelude::*;
use serde_json::json;
use walkdir::WalkDir;

pub use sql_files::SqlFiles;

use crate::diagnostic::{Diagnostic, Result};
use crate::invocation::{Invocation, custom_environment};
use crate::manifest::iso_time;
use crate::{DBT_VERSION, Json, bail};

#[derive(Clone)]
pub struct Artifacts {
    pub folder: PathBuf,
    /// The folder as messages and artifacts name it.
    pub shown: String,
    pub invocation: Arc<Invocation>,
}

pub struct SqlFile {
    /// `compiled` or `run`.
    pub stage: &'static str,
    pub path: String,
    pub sql: String,
}

impl Artifacts {
    /// Before a run, so that a folder that cannot be written is told once and not for each node.
    pub fn ensure_writable(&self) -> Result<()> {
        fs::create_dir_all(&self.folder)
            .and_then(|()| Ok(rustix::fs::access(&self.folder, rustix::fs::Access::WRITE_OK)?))
            .map_err(|error| unwritable(&self.folder, &error))
    }

    /// Of two for one path, the later stands.
    pub fn write_sql_files(&self, files: &[SqlFile]) -> Result<()> {
        let last: IndexMap<_, _> =
            files.iter().map(|file| ((file.stage, &file.path), file)).collect();
        let last: Vec<_> = last.into_values().collect();
        last.into_par_iter().try_for_each(|file| self.write_sql(file))
    }

    pub fn write_sql(&self, file: &SqlFile) -> Result<()> {
        let path = self.folder.join(file.stage).join(&file.path);
        let sql = self.invocation.secrets.mask(&file.sql);
        let written = write_text(&path, &sql).or_else(|error| match error.kind() {
            // What was a node's file may now be a folder of several nodes' files, or the reverse.
            ErrorKind::IsADirectory => {
                fs::remove_dir_all(&path).and_then(|()| write_text(&path, &sql))
            }
            ErrorKind::NotADirectory => {
                let stage = self.folder.join(file.stage);
                let mut below_stage = path.ancestors().take_while(|above| *above != stage);
                below_stage.find(|above| above.is_file()).map(fs::remove_file);
                write_text(&path, &sql)
            }
            _ => Err(error),
        });
        written.map_err(|error| unwritable(&path, &error))
    }

    /// Writes pieces of JSON as one file. None of them may end inside a string.
    pub fn write_json<T: AsRef<str>>(
        &self,
        name: &str,
        pieces: impl IntoIterator<Item = T>,
    ) -> Result<()> {
        self.write_with(name, |out| {
            let secrets = &self.invocation.secrets;
            pieces
                .into_iter()
                .try_for_each(|piece| out.write_all(secrets.mask_json(piece.as_ref()).as_bytes()))
        })
    }

    /// For a page, which has masked its own content.
    pub fn write_page(&self, name: &str, html: &str) -> Result<()> {
        self.write_with(name, |out| out.write_all(html.as_bytes()))
    }

    /// Puts the files of one of the project's `asset-paths` beside the page, under the same path.
    pub fn copy_assets(&self, root: &Path, folder: &str) -> Result<()> {
        let stays_inside = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        if !Path::new(folder).components().all(stays_inside) {
            bail!("the asset path `{folder}` is not a folder inside the project");
        }
        let walk = WalkDir::new(root.join(folder)).follow_links(true).into_iter();
        for entry in walk.filter_entry(|entry| entry.path() != self.folder).flatten() {
            let Ok(relative) = entry.path().strip_prefix(root) else { continue };
            let copy = self.folder.join(relative);
            // Copying a file onto itself would empty it.
            let is_in_place = copy.canonicalize().ok() == entry.path().canonicalize().ok();
            if entry.file_type().is_file() && !is_in_place {
                in_new_folder(&copy, || fs::copy(entry.path(), &copy))
                    .map_err(|error| unwritable(&copy, &error))?;
            }
        }
        Ok(())
    }

    /// Readers see the file whole or not at all.
    fn write_with(
        &self,
        name: &str,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        let path = self.folder.join(name);
        let write_all = |file: &mut File| {
            let mut out = io::BufWriter::with_capacity(1 << 16, file);
            write(&mut out).and_then(|()| out.flush())
        };
        replace(&path, write_all).map_err(|error| unwritable(&path, &error))
    }

    /// `schema` is the likes of `manifest/v12`.
    pub fn metadata(&self, schema: &str) -> Json {
        json!({
            "dbt_schema_version": format!("https://schemas.getdbt.com/dbt/{schema}.json"),
            "dbt_version": DBT_VERSION,
            "generated_at": iso_time(Timestamp::now()),
            "invocation_id": self.invocation.id,
            "invocation_started_at": iso_time(self.invocation.started),
            "env": custom_environment().collect::<Json>(),
        })
    }
}

/// There are thousands of these files, so a rename is spent only on replacing one that differs.
fn write_text(path: &Path, text: &str) -> io::Result<()> {
    match in_new_folder(path, || File::create_new(path)) {
        Ok(mut file) => {
            file.write_all(text.as_bytes()).inspect_err(|_| drop(fs::remove_file(path)))
        }
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
        Err(_) if fs::read(path).is_ok_and(|old| old == text.as_bytes()) => Ok(()),
        Err(_) => replace(path, |file| file.write_all(text.as_bytes())),
    }
}

fn unwritable(path: &Path, error: &io::Error) -> Diagnostic {
    Diagnostic::io("write", path, error).hint(match error.kind() {
        ErrorKind::StorageFull | ErrorKind::FileTooLarge => "free some disk space and run again",
        _ => "--target-path puts artifacts in another folder",
    })
}

/// Makes the folder for `path` only if `create` turns out to need it.
fn in_new_folder<T>(path: &Path, create: impl Fn() -> io::Result<T>) -> io::Result<T> {
    match (create(), path.parent()) {
        (Err(error), Some(folder)) if error.kind() == ErrorKind::NotFound => {
            fs::create_dir_all(folder).and_then(|()| create())
        }
        (created, _) => created,
    }
}

fn replace(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    // Opened by us, so that it gets the permissions of any new file and not a temporary file's.
    let mut scratch = in_new_folder(path, || {
        tempfile::Builder::new().prefix(".partial-").make_in(folder, |name| File::create_new(name))
    })?;
    write(scratch.as_file_mut())?;
    scratch.persist(path).map(drop).map_err(|error| error.error)
}

type Pieces<'p> = Box<dyn Iterator<Item = String> + 'p>;

/// Serializes `items` as pieces that make a comma-separated list: on all cores, and a few pieces at
/// a time, so that a large manifest is never whole in memory.
fn joined<'p, T: Sync>(
    items: &'p [T],
    write: impl Fn(&T, &mut Vec<u8>) -> serde_json::Result<()> + Sync + 'p,
) -> Pieces<'p> {
    const ITEMS_IN_A_PIECE: usize = 32;
    let piece = move |items: &[T], is_first: bool| {
        let mut out = Vec::with_capacity(items.len() * 1024);
        for (at, item) in items.iter().enumerate() {
            if at > 0 || !is_first {
                out.push(b',');
            }
            // Writing to memory cannot fail, and every key is text.
            write(item, &mut out).ok();
        }
        String::from_utf8(out).unwrap_or_default()
    };
    let waves = items.chunks(ITEMS_IN_A_PIECE * 8 * rayon::current_num_threads()).enumerate();
    Box::new(waves.flat_map(move |(wave, items)| {
        let pieces = items.par_chunks(ITEMS_IN_A_PIECE).enumerate();
        pieces.map(|(at, items)| piece(items, wave + at == 0)).collect::<Vec<_>>()
    }))
}
