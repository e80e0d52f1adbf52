//! Unpacks a package's tarball, without letting it reach outside its folder.

use std::fs;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Component, Path, PathBuf};

use flate2::bufread::MultiGzDecoder;
use tar::EntryType;

use super::http::Failure;
use crate::bail;
use crate::diagnostic::{Diagnostic, Result};
use crate::project::PROJECT_FILE;

const MAX_UNPACKED_BYTES: u64 = 4 << 30;
const GZIP_FIRST_BYTE: u8 = 0x1f;

struct Link {
    path: PathBuf,
    target: PathBuf,
}

/// Unpacks into the empty folder `into`, and returns the folder of the package in it.
pub fn unpack(body: &mut dyn Read, into: &Path) -> Result<PathBuf, Failure> {
    let mut body = BufReader::new(body);
    // A server that calls the compression a content encoding has had it undone already.
    let is_compressed = body.fill_buf()?.first() == Some(&GZIP_FIRST_BYTE);
    let stream: Box<dyn Read> =
        if is_compressed { Box::new(MultiGzDecoder::new(body)) } else { Box::new(body) };
    let mut archive = tar::Archive::new(stream.take(MAX_UNPACKED_BYTES));
    let links = write_files(&mut archive, into);
    let mut rest = archive.into_inner();
    // The checksum that gives away a damaged download comes last.
    let links = links.and_then(|links| Ok(io::copy(&mut rest, &mut io::sink()).map(|_| links)?));
    if rest.limit() == 0 {
        bail!("the archive unpacks to more than the limit of {} GB", MAX_UNPACKED_BYTES >> 30);
    }
    let links = links?;
    let package = package_folder(into)?;
    for link in links {
        make_link(&link, into, &package)?;
    }
    Ok(package)
}

/// Symbolic links are only noted, so that no file is ever written through one.
fn write_files(archive: &mut tar::Archive<impl Read>, into: &Path) -> Result<Vec<Link>, Failure> {
    let mut links = Vec::new();
    let mut entries = archive.entries()?.peekable();
    if entries.peek().is_none() {
        return Err(Failure::Passing("the answer is empty".into()));
    }
    for entry in entries {
        let mut entry = entry.map_err(|error| match error.kind() {
            // The reader's complaint about a header quotes the bytes that it found.
            io::ErrorKind::Other => {
                Failure::Passing("the answer is not a whole .tar.gz archive".into())
            }
            _ => error.into(),
        })?;
        let kind = entry.header().entry_type();
        if kind.is_pax_global_extensions() {
            continue;
        }
        let path = entry.path()?.into_owned();
        let target = entry.link_name()?.unwrap_or_default().into_owned();
        if !stays_inside(&path) || (kind.is_hard_link() && !stays_inside(&target)) {
            return Err(escape(&path).into());
        }
        let destination = into.join(&path);
        fs::create_dir_all(destination.parent().unwrap_or(into))?;
        match kind {
            EntryType::Directory => fs::create_dir_all(&destination)?,
            EntryType::Regular | EntryType::Continuous => drop(entry.unpack(&destination)?),
            EntryType::Link => fs::hard_link(into.join(target), &destination)?,
            EntryType::Symlink => links.push(Link { path, target }),
            _ => bail!("`{}` in the archive is not a file, a folder or a link", path.display()),
        }
    }
    Ok(links)
}

fn package_folder(unpacked: &Path) -> Result<PathBuf> {
    let holds_project = |folder: &Path| folder.join(PROJECT_FILE).is_file();
    if holds_project(unpacked) {
        return super::canonical(unpacked);
    }
    let entries =
        fs::read_dir(unpacked).map_err(|error| Diagnostic::io("list", unpacked, &error))?;
    let projects: Vec<_> =
        entries.flatten().map(|entry| entry.path()).filter(|path| holds_project(path)).collect();
    match projects.as_slice() {
        [only] => super::canonical(only),
        _ => bail!(
            "the archive must hold one folder with a {PROJECT_FILE}, and holds {}",
            projects.len()
        ),
    }
}

/// A target may climb only at its start, from a real folder and no higher than the package. What
/// follows goes down, through links that have passed the same test, so no chain of them gets out.
fn make_link(link: &Link, unpacked: &Path, package: &Path) -> Result<()> {
    let path = unpacked.join(&link.path);
    let folder = super::canonical(path.parent().unwrap_or(unpacked))?;
    let depth = folder.strip_prefix(package).map_err(|_| escape(&link.path))?.components().count();
    let steps = link.target.components().filter(|step| *step != Component::CurDir);
    let climbs = steps.clone().take_while(|step| *step == Component::ParentDir).count();
    if climbs > depth || !stays_inside(&steps.skip(climbs).collect::<PathBuf>()) {
        return Err(escape(&link.path));
    }
    if path.symlink_metadata().is_ok() {
        bail!("`{}` in the archive is both a link and something else", link.path.display());
    }
    super::link(&link.target, &path)
}

pub fn stays_inside(path: &Path) -> bool {
    path.components().all(|step| matches!(step, Component::Normal(_) | Component::CurDir))
}

fn escape(path: &Path) -> Diagnostic {
    Diagnostic::error(format!(
        "`{}` in the archive leads outside the package's folder",
        path.display()
    ))
}
