//! A seed's file, as far as parsing needs it.

use std::borrow::Cow;
use std::io::Read;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::files::Files;
use super::finder::FoundFile;
use crate::diagnostic::{Diagnostic, Result};

/// Past this size dbt does not hash a seed, and saved state could not be compared if we did.
const LARGEST_HASHED_SEED: u64 = 1 << 20;

pub struct SeedFile {
    pub found: FoundFile,
    path: PathBuf,
    /// None for a large seed, which is not held in memory.
    contents: Result<Option<Contents>>,
}

struct Contents {
    text: String,
    sha256: String,
}

impl SeedFile {
    pub(super) fn read(files: &Files, root: &Path, found: FoundFile) -> SeedFile {
        let path = root.join(&found.path);
        let contents =
            read_if_small(files, &path).map_err(|error| Diagnostic::io("read", &path, &error));
        SeedFile { found, path, contents }
    }

    /// The name of the method, and the sum.
    pub fn checksum(&self) -> Result<(&'static str, String)> {
        Ok(match self.contents.as_ref().map_err(Diagnostic::clone)? {
            Some(contents) => ("sha256", contents.sha256.clone()),
            None => ("path", self.found.path.clone()),
        })
    }

    pub fn text(&self, files: &Files) -> Result<Cow<'_, str>> {
        match self.contents.as_ref().map_err(Diagnostic::clone)? {
            // Another encoding's bytes were replaced, and reading it again gives the error.
            Some(contents) if !contents.text.contains('\u{FFFD}') => {
                Ok(Cow::Borrowed(&contents.text))
            }
            _ => files
                .open(&self.path)
                .and_then(std::io::read_to_string)
                .map(Cow::Owned)
                .map_err(|error| Diagnostic::io("read", &self.path, &error)),
        }
    }
}

fn read_if_small(files: &Files, path: &Path) -> std::io::Result<Option<Contents>> {
    let size = files.size(path)?;
    if size > LARGEST_HASHED_SEED {
        return Ok(None);
    }
    let mut bytes = Vec::with_capacity(size as usize);
    files.open(path)?.read_to_end(&mut bytes)?;
    let text = String::from_utf8(bytes)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
    Ok(Some(Contents { sha256: hex::encode(Sha256::digest(text.trim())), text }))
}
