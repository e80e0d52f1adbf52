//! Digests of files, kept for as long as a file is plainly untouched.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use super::digest::{Digest, Digester};
use crate::{HashMap, lock};

/// A larger file is not read: it counts as changed whenever it has been touched.
const LARGEST_READ: u64 = 256 << 20;
/// No file system's clock ticks more slowly. A write within one tick of the last would not show.
const TICK: Duration = Duration::from_secs(2);

/// By path: the digest of a file's times, size and inode, and that of its bytes.
pub(super) type KnownFiles = HashMap<String, (Digest, Digest)>;

pub(super) fn digest(path: &str, known: &Mutex<KnownFiles>) -> io::Result<Digest> {
    let found = Path::new(path).metadata()?;
    if !found.is_file() {
        return Err(io::Error::other("it is no plain file"));
    }
    let stamp = stamp_of(&found);
    if let Some((_, contents)) = lock(known).get(path).filter(|(then, _)| *then == stamp) {
        return Ok(*contents);
    }
    let age = SystemTime::now().duration_since(found.modified()?).unwrap_or_default();
    if found.len() > LARGEST_READ && age > TICK {
        return Ok(stamp);
    }
    // Closing a database that this process has open would release its lock.
    if [".duckdb", ".db", ".ddb"].iter().any(|ending| path.ends_with(ending)) {
        return Err(io::Error::other("it may be a database"));
    }
    let mut digester = Digester::default();
    io::copy(&mut io::BufReader::with_capacity(1 << 16, File::open(path)?), &mut digester)?;
    let contents = digester.finish();
    if age > TICK {
        lock(known).insert(path.to_owned(), (stamp, contents));
    }
    Ok(contents)
}

/// The time of the last change of status cannot be set back, as that of the last write can.
fn stamp_of(file: &Metadata) -> Digest {
    let times = [file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()];
    Digest::of(format!("{} {} {times:?}", file.ino(), file.len()))
}
