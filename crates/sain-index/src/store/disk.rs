//! Every operation that changes the disk, so that tests can make each one fail.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};

use sain_core::{Error, Result};

#[cfg(test)]
thread_local! {
    /// How many more operations succeed before all fail, as on a full disk or after a kill.
    pub(super) static OPERATIONS_LEFT: std::cell::Cell<usize> = const { std::cell::Cell::new(usize::MAX) };
}

fn attempt<T>(path: &Path, operation: impl FnOnce() -> io::Result<T>) -> Result<T> {
    #[cfg(test)]
    if OPERATIONS_LEFT.replace(OPERATIONS_LEFT.get().saturating_sub(1)) == 0 {
        return Err(Error::io(path, io::ErrorKind::StorageFull.into()));
    }
    operation().map_err(|error| Error::io(path, error))
}

fn owner_only() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true);
    options
}

/// Creates a folder that only its owner can enter, unless it exists.
pub(super) fn create_folder(path: &Path) -> Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    attempt(path, || builder.recursive(true).create(path))
}

/// Waits for the lock, which lasts until the file is dropped or the process ends.
pub(super) fn lock(path: &Path) -> Result<File> {
    attempt(path, || {
        owner_only().create(true).truncate(false).open(path).and_then(|file| file.lock().map(|()| file))
    })
}

/// Writes and syncs a file that does not exist yet. It is locked, where locks work, until it is dropped.
pub(super) fn write_new(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> Result<File> {
    let mut file = attempt(path, || owner_only().create_new(true).open(path))?;
    let _ = file.lock();
    attempt(path, || write(&mut file))?;
    attempt(path, || file.sync_all()).map(|()| file)
}

pub(super) fn rename(from: &Path, to: &Path) -> Result<()> {
    attempt(to, || fs::rename(from, to))
}

pub(super) fn remove(path: &Path) -> Result<()> {
    attempt(path, || fs::remove_file(path))
}

/// Makes a folder's new, renamed and removed entries last.
pub(super) fn sync_folder(path: &Path) -> Result<()> {
    attempt(path, || if cfg!(unix) { File::open(path)?.sync_all() } else { Ok(()) })
}

pub(super) fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A hidden name beside `path`.
pub(super) fn beside(path: &Path, suffix: &str) -> PathBuf {
    parent(path).join(format!(".{}.{suffix}", path.file_name().unwrap_or_default().to_string_lossy()))
}
