//! The one way in which reports, models and tables reach the disk.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use sain_core::{Error, ErrorKind, Result};

use super::disk;
use crate::Repository;

/// How much of an existing file its test sees.
const TESTED_BYTES: u64 = 1 << 22;
/// As many symbolic links as Linux follows.
const MOST_LINKS: usize = 40;
const PARTIAL: &str = "partial";

/// Writes a file that only its owner can read. A failure or a kill leaves the old file or the whole new one.
///
/// A file that is there already is replaced only if it is empty, or if `is_own_kind` accepts its first
/// 4 MB; `kind` says what it should have been. A symbolic link's target is written, and nothing is
/// written inside a repository.
///
/// ```
/// let folder = tempfile::tempdir()?;
/// let write = |name| sain_index::write_output(folder.path().join(name), b"<p>", "a page", |old| old.starts_with(b"<"));
/// std::fs::write(folder.path().join("data.csv"), "age\n61\n")?;
/// assert!(write("report.html").is_ok() && write("report.html").is_ok() && write("data.csv").is_err());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn write_output(
    path: impl AsRef<Path>,
    bytes: &[u8],
    kind: &str,
    is_own_kind: impl Fn(&[u8]) -> bool,
) -> Result<()> {
    static WRITES: AtomicU64 = AtomicU64::new(0);
    let path = path.as_ref();
    let Some(target) = replaceable(path, kind, is_own_kind)? else {
        return fs::write(path, bytes).map_err(|error| Error::io(path, error));
    };
    remove_abandoned(&target);
    let unique = format!("{}-{}.{PARTIAL}", std::process::id(), WRITES.fetch_add(1, Ordering::Relaxed));
    let partial = disk::beside(&target, &unique);
    let written = disk::write_new(&partial, |file| file.write_all(bytes))
        .and_then(|_held| disk::rename(&partial, &target));
    if let Err(Error::Io { source, .. }) = written {
        let _ = disk::remove(&partial);
        return Err(Error::io(path, source));
    }
    disk::sync_folder(disk::parent(&target))
}

/// Fails if [`write_output`] would refuse the path, so that long work need not be done in vain.
pub fn check_output(path: impl AsRef<Path>, kind: &str, is_own_kind: impl Fn(&[u8]) -> bool) -> Result<()> {
    replaceable(path.as_ref(), kind, is_own_kind).map(drop)
}

/// The file that `path` leads to, or `None` for a device or pipe, which a rename would replace.
fn replaceable(path: &Path, kind: &str, is_own_kind: impl Fn(&[u8]) -> bool) -> Result<Option<PathBuf>> {
    let failed = |error| Error::io(path, error);
    let refused = |problem: String| {
        Err(Error::new(ErrorKind::AlreadyExists, problem, "choose another name").in_file(path))
    };
    match fs::metadata(path) {
        Ok(found) if found.is_dir() => return refused(format!("it is a folder, not {kind}")),
        Ok(found) if !found.is_file() => return Ok(None),
        Err(error) if error.kind() != std::io::ErrorKind::NotFound => return Err(failed(error)),
        _ => {}
    }
    let mut target = path.to_owned();
    for _ in 0..MOST_LINKS {
        let Ok(next) = fs::read_link(&target) else { break };
        target = disk::parent(&target).join(next);
    }
    refuse_inside_repository(&target)?;
    let mut start = Vec::new();
    if target.exists() {
        File::open(&target)
            .and_then(|file| file.take(TESTED_BYTES).read_to_end(&mut start))
            .map_err(failed)?;
    }
    if !start.is_empty() && !is_own_kind(&start) {
        return refused(format!("it is not {kind}, so it is not overwritten"));
    }
    Ok(Some(target))
}

/// Also fails if the path's folder does not exist.
pub(super) fn refuse_inside_repository(path: &Path) -> Result<()> {
    let folder = fs::canonicalize(disk::parent(path)).map_err(|error| Error::io(path, error))?;
    match folder.ancestors().any(Repository::is_stored_at) {
        true => Err(Error::data("it lies inside a repository", "choose another folder").in_file(path)),
        false => Ok(()),
    }
}

/// Removes what killed writes of `target` left. A living writer holds its file's lock.
fn remove_abandoned(target: &Path) {
    let prefix = disk::beside(target, "").file_name().unwrap_or_default().to_string_lossy().into_owned();
    let is_partial = |name: &str| {
        let middle = name.strip_prefix(&prefix).and_then(|rest| rest.strip_suffix(PARTIAL));
        middle
            .is_some_and(|it| it.contains('-') && it.chars().all(|c| c.is_ascii_digit() || "-.".contains(c)))
    };
    for entry in fs::read_dir(disk::parent(target)).into_iter().flatten().flatten() {
        // An empty one holds nothing, and its writer may be about to lock it.
        if entry.file_name().to_str().is_some_and(is_partial)
            && entry.metadata().is_ok_and(|found| found.is_file() && found.len() > 0)
            && File::open(entry.path()).is_ok_and(|file| file.try_lock().is_ok())
        {
            let _ = disk::remove(&entry.path());
        }
    }
}
