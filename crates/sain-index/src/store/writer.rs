use std::path::{Path, PathBuf};

use sain_core::{RecordId, Result, Schema, Table};
use sain_encode::FittedMetric;

use super::{LOCK_FILE, disk, map, publish, segment_number, sweep};
use crate::Repository;

/// Changes a stored repository, reading and writing only the segments that a change touches.
///
/// Each change is atomic and synced before it returns. It waits for any other writer's change,
/// and readers keep their snapshots meanwhile.
///
/// ```
/// use sain_core::{Column, RecordId, Table};
/// use sain_index::{Repository, Writer};
///
/// let folder = tempfile::tempdir()?;
/// let (path, ages) = (folder.path().join("ages.sain"), Table::new([Column::numeric("age", [40.0, 55.0])])?);
/// Repository::new(&ages)?.save(&path)?;
///
/// let writer = Writer::open(&path)?;
/// writer.add(&ages)?;
/// writer.remove(&[RecordId(0), RecordId(3)])?;
/// assert_eq!(Repository::open(&path)?.ids(), [RecordId(1), RecordId(2)]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Writer {
    folder: PathBuf,
    schema: Schema,
    metric: FittedMetric,
}

impl Writer {
    /// Prepares to change the repository at `path`.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let catalogue = map(path.as_ref())?.catalogue;
        Ok(Self { folder: path.as_ref().to_owned(), schema: catalogue.schema, metric: catalogue.metric })
    }

    /// The columns that added records must have.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The metric as it was on opening. Encoding records with it flags what it has never seen.
    pub fn metric(&self) -> &FittedMetric {
        &self.metric
    }

    /// As [`Repository::add`].
    pub fn add(&self, table: &Table) -> Result<Vec<RecordId>> {
        self.change(|repository| repository.add(table))
    }

    /// As [`Repository::replace`].
    pub fn replace(&self, ids: &[RecordId], table: &Table) -> Result<()> {
        self.change(|repository| repository.replace(ids, table))
    }

    /// As [`Repository::remove`]. Once it returns, the records are in none of the repository's files.
    pub fn remove(&self, ids: &[RecordId]) -> Result<()> {
        self.change(|repository| repository.remove(ids))
    }

    /// Removes every record that has one of these [keys](Repository::ids_of_keys), and returns their ids.
    pub fn remove_keys<S: AsRef<str>>(&self, keys: &[S]) -> Result<Vec<RecordId>> {
        self.change(|repository| {
            let ids = repository.ids_of_keys(keys)?;
            repository.remove(&ids).map(|()| ids)
        })
    }

    /// As [`Repository::refit`].
    pub fn refit(&self) -> Result<()> {
        self.change(Repository::refit)
    }

    fn change<T>(&self, apply: impl FnOnce(&mut Repository) -> Result<T>) -> Result<T> {
        let _lock = disk::lock(&self.folder.join(LOCK_FILE))?;
        let mut repository = map(&self.folder)?;
        // A writer that was killed may have left a removed record's file. Repeating the removal
        // fails on the unknown id, but must still erase that file.
        let live: Vec<u64> = repository
            .segments
            .iter()
            .filter_map(|segment| segment_number(&segment.source()?.path))
            .collect();
        disk::sync_folder(&self.folder)?;
        sweep(&self.folder, &live)?;
        let result = apply(&mut repository)?;
        publish(&repository, &self.folder, true)?;
        Ok(result)
    }
}
