//! The stored repository: a folder of immutable segment files, published by renaming one manifest.
//! `docs/format.md` gives the byte layout.

mod disk;
#[cfg(test)]
mod failures;
mod format;
mod indexer;
mod manifest;
mod output;
mod segment_file;
mod version_1;
mod writer;

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use sain_core::{Error, ErrorKind, Result};
use sain_encode::Distances;

pub use self::format::Format;
pub use self::indexer::{Indexed, Indexer};
use self::manifest::{Draft, State, clean_up, unfinished};
pub use self::output::{check_output, write_output};
pub(crate) use self::segment_file::Source;
pub use self::writer::Writer;
use crate::Repository;
use crate::repository::Catalogue;

const LOCK_FILE: &str = "lock";

impl Repository {
    /// Stores the repository as a new folder that only its owner can read. Refuses a path that exists.
    ///
    /// ```
    /// use sain_core::{Column, Table};
    /// use sain_index::Repository;
    ///
    /// let path = tempfile::tempdir()?.keep().join("ages.sain");
    /// let repository = Repository::new(&Table::new([Column::numeric("age", [40.0, 55.0])])?)?;
    /// repository.save(&path)?;
    /// assert!(Repository::is_stored_at(&path) && repository.save(&path).is_err());
    /// repository.save_over(&path)?;
    /// assert_eq!(Repository::open(&path)?.table()?, repository.table()?);
    /// # std::fs::remove_dir_all(path.parent().unwrap())?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        store(path.as_ref(), false, |draft| draft.add_all(self))
    }

    /// As [`Self::save`], but a repository at `path` is replaced, atomically. Anything else there is refused.
    pub fn save_over(&self, path: impl AsRef<Path>) -> Result<()> {
        store(path.as_ref(), true, |draft| draft.add_all(self))
    }

    /// Whether `path` is a stored repository, sound or not.
    pub fn is_stored_at(path: impl AsRef<Path>) -> bool {
        let (manifest, mut start) = (path.as_ref().join(manifest::FILE), [0; 8]);
        let mut has_magic = || {
            File::open(&manifest).and_then(|mut file| file.read_exact(&mut start)).is_ok()
                && start == manifest::FORMAT.magic
        };
        // Other programs have manifests too. One that is damaged still has its lock beside it.
        manifest.is_file() && (has_magic() || path.as_ref().join(LOCK_FILE).is_file())
    }

    /// Reads a stored repository into memory, and checks every byte against its checksum. The
    /// result is a snapshot: nothing that later happens to the files reaches it.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Ok(State::read(path.as_ref(), None, true)?.repository)
    }

    /// As [`Self::open`], for a repository that was saved with distances of your own.
    ///
    /// ```
    /// use sain_core::{Column, Table, Value};
    /// use sain_encode::{Distances, Metric};
    /// use sain_index::Repository;
    ///
    /// fn around_the_clock(a: &Value, b: &Value) -> f64 {
    ///     let hours = a.as_number().zip(b.as_number()).map_or(12.0, |(a, b)| (a - b).abs());
    ///     hours.min(24.0 - hours) / 12.0
    /// }
    /// let (folder, table) = (tempfile::tempdir()?, Table::new([Column::numeric("hour", [2.0, 11.0])])?);
    /// let path = folder.path().join("arrivals.sain");
    /// Repository::fit(&table, &Metric::new().distance("hour", around_the_clock))?.save(&path)?;
    ///
    /// assert!(Repository::open(&path).is_err());
    /// assert_eq!(Repository::open_with(&path, &Distances::new().with("hour", around_the_clock))?.len(), 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn open_with(path: impl AsRef<Path>, distances: &Distances) -> Result<Self> {
        distances.supply(|| Self::open(path))
    }
}

/// Whether nothing is at `path`. Anything there is an error, but for a repository that is to be overwritten.
fn is_vacant(path: &Path, overwrites: bool) -> Result<bool> {
    let exists = |problem, remedy| Error::new(ErrorKind::AlreadyExists, problem, remedy).in_file(path);
    match (fs::symlink_metadata(path).is_ok(), overwrites) {
        (false, _) => output::refuse_inside_repository(path).map(|()| true),
        (true, true) if Repository::is_stored_at(path) => Ok(false),
        (true, true) => {
            Err(exists("it is not a repository, so it is not overwritten", "choose another name"))
        }
        (true, false) => {
            Err(exists("it exists already", "choose another name, or overwrite it").setting("force", ""))
        }
    }
}

/// Makes a new repository appear at `path`, whole, once `fill` has added its segments.
fn store(path: &Path, overwrites: bool, fill: impl FnOnce(&mut Draft) -> Result<Catalogue>) -> Result<()> {
    let commit = |folder: &Path| {
        let mut draft = Draft::new(folder)?;
        let catalogue = fill(&mut draft)?;
        draft.commit(catalogue, None).map(|(files, _)| files)
    };
    if !is_vacant(path, overwrites)? {
        let _lock = disk::lock(&path.join(LOCK_FILE))?;
        return clean_up(path, &commit(path)?).map_err(|error| unfinished(path, &error));
    }
    // The names are fixed, so that the next attempt clears what a killed one left. The lock lies
    // outside, because Windows cannot rename a folder in which a file is open.
    let (partial, lock) = (disk::beside(path, "partial"), disk::beside(path, LOCK_FILE));
    let _lock = disk::lock(&lock)?;
    let created = is_vacant(path, false).and_then(|_| {
        disk::create_folder(&partial)?;
        drop(disk::lock(&partial.join(LOCK_FILE))?);
        clean_up(&partial, &commit(&partial)?)?;
        disk::rename(&partial, path)
    });
    if created.is_err() {
        let _ = fs::remove_dir_all(&partial);
    }
    let _ = fs::remove_file(&lock);
    created?;
    disk::sync_folder(disk::parent(path)).map_err(|error| unfinished(path, &error))
}
