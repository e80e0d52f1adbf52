//! Locking, copying and moving files.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use indicatif::HumanBytes;
use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::io::Errno;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::diagnostic::{Cause, Diagnostic, Result};
use crate::invocation::Invocation;

const CHUNK_BYTES: u64 = 32 << 20;
const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

/// A database's write-ahead log.
pub fn log_of(database: &Path) -> PathBuf {
    database.with_added_extension("wal")
}

/// Tells whether a database has been written.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    pub file: Option<(u64, SystemTime)>,
    pub log: Option<(u64, SystemTime)>,
}

impl Stamp {
    pub fn of(database: &Path) -> Stamp {
        let of = |path: &Path| {
            let about = path.metadata().ok()?;
            Some((about.len(), about.modified().ok()?))
        };
        Stamp { file: of(database), log: of(&log_of(database)).filter(|(bytes, _)| *bytes > 0) }
    }
}

pub fn inode(path: &Path) -> Option<u64> {
    path.symlink_metadata().ok().map(|about| about.ino())
}

pub fn exists(path: &Path) -> bool {
    inode(path).is_some()
}

/// In the words of DuckDB's own refusal, so that both are waited for alike.
pub fn locked(path: &Path, holder: Option<&str>) -> Diagnostic {
    let holder = holder.map(|holder| format!(": the lock is held in {holder}")).unwrap_or_default();
    let mut error =
        Diagnostic::error(format!("cannot lock the file \"{}\"{holder}", path.display()));
    error.cause = Cause::Locked;
    error
}

/// The lock that DuckDB's readers take, which keeps writers out. It ends when this process closes
/// any handle of the file. None if there is no file.
pub fn lock_to_read(path: &Path) -> Result<Option<File>> {
    let file = match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        opened => opened.map_err(|error| Diagnostic::io("read", path, &error))?,
    };
    match fcntl_lock(&file, FlockOperation::NonBlockingLockShared) {
        Ok(()) => Ok(Some(file)),
        Err(Errno::AGAIN | Errno::ACCESS) => Err(locked(path, None)),
        Err(error) => Err(Diagnostic::io("lock", path, &error.into())),
    }
}

/// Whether other programs have the file open, and only to read it.
pub fn has_readers(path: &Path) -> bool {
    File::options().read(true).write(true).open(path).is_ok_and(|file| {
        fcntl_lock(&file, FlockOperation::NonBlockingLockShared).is_ok()
            && fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive).is_err()
    })
}

/// Copies `source`, which is open at `path`, with its mode and, where that is allowed, its owner.
pub fn copy_database(source: &File, path: &Path, to: &Path, invocation: &Invocation) -> Result<()> {
    let failed = |error: io::Error| Diagnostic::io("copy", path, &error);
    let about = source.metadata().map_err(failed)?;
    let size = HumanBytes(about.len());
    let lacks_room = |free: String| {
        let message = format!(
            "there is too little disk for a copy of {}, which takes {size}{free}; nothing was changed",
            path.display()
        );
        Diagnostic::error(message).hint(
            "free some disk, as `pintail prune --previous --yes` may; or write in place, with --no-atomic and no other program reading the file",
        )
    };
    let failed = |error: io::Error| match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => {
            lacks_room(String::new())
        }
        _ => failed(error),
    };
    let mut copy = File::create(to).map_err(failed)?;
    if std::os::unix::fs::fchown(&copy, Some(about.uid()), Some(about.gid())).is_err() {
        std::os::unix::fs::fchown(&copy, None, Some(about.gid())).ok();
    }
    copy.set_permissions(about.permissions()).map_err(failed)?;
    #[cfg(target_os = "linux")]
    if rustix::fs::ioctl_ficlone(&copy, source).is_ok() {
        return Ok(());
    }
    let free = rustix::fs::fstatvfs(&copy).ok().filter(|disk| disk.f_blocks > 0);
    let free = free.map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize));
    if let Some(free) = free.filter(|free| *free < about.len()) {
        return Err(lacks_room(format!(", and {} is free", HumanBytes(free))));
    }
    let (mut copied, mut told) = (0, Instant::now());
    loop {
        // Between two files, this is the kernel's copy.
        match io::copy(&mut source.take(CHUNK_BYTES), &mut copy).map_err(failed)? {
            0 => return Ok(()),
            bytes => copied += bytes,
        }
        if invocation.cancel.is_cancelled() {
            return Err(Diagnostic::interrupted());
        }
        if told.elapsed() >= PROGRESS_INTERVAL {
            told = Instant::now();
            let (path, copied) = (path.display(), HumanBytes(copied));
            invocation.listener.info(&format!("Copying {path}: {copied} of {size}"));
        }
    }
}

/// The files of a folder by their paths in it, or the empty path for a file.
pub fn files_in(root: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = WalkDir::new(root).into_iter().flatten();
    entries
        .filter(|entry| !entry.file_type().is_dir())
        .filter_map(move |entry| Some(entry.path().strip_prefix(root).ok()?.to_owned()))
}

/// `Path::join`, with no slash at the end for an empty `relative`.
pub fn below(root: &Path, relative: &Path) -> PathBuf {
    root.join(relative).components().collect()
}

pub fn bytes_in(root: &Path) -> u64 {
    files_in(root).filter_map(|file| below(root, &file).metadata().ok()).map(|it| it.len()).sum()
}

pub fn make_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}

/// Gives a file, or each file of a folder, a counterpart under `to` by means of `make`.
pub fn duplicate(
    from: &Path,
    to: &Path,
    make: impl Fn(&Path, &Path) -> io::Result<()>,
) -> io::Result<()> {
    if from.is_dir() {
        fs::create_dir_all(to)?;
    }
    files_in(from).try_for_each(|file| {
        let counterpart = below(to, &file);
        make_parent(&counterpart)?;
        make(&below(from, &file), &counterpart)
    })
}

pub fn copy(from: &Path, to: &Path) -> io::Result<()> {
    fs::copy(from, to).map(drop)
}

pub fn link_or_copy(from: &Path, to: &Path) -> io::Result<()> {
    let from = from.canonicalize()?;
    fs::hard_link(&from, to).or_else(|_| copy(&from, to))
}

/// A file or a folder, if it is there.
pub fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(about) if about.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

/// A rename that may cross file systems, and can be repeated after a kill.
pub fn relocate(from: &Path, to: &Path) -> io::Result<()> {
    if !exists(to) && fs::rename(from, to).is_err() {
        let partial = to.with_added_extension("partial");
        remove(&partial)?;
        duplicate(from, &partial, copy)?;
        fs::rename(partial, to)?;
    }
    remove(from)
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

/// The file is whole or absent.
pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    let partial = path.with_added_extension("partial");
    let write = || {
        fs::write(&partial, serde_json::to_vec(value)?)?;
        fs::rename(&partial, path)
    };
    write().map_err(|error| Diagnostic::io("write", path, &error))
}
