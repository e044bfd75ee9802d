use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use sain_core::{Error, RecordId, Result, Schema, Table};
use sain_encode::{Distances, FittedMetric};

use super::manifest::{State, clean_up, unfinished};
use super::{LOCK_FILE, disk};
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
    distances: Distances,
    schema: Schema,
    metric: FittedMetric,
    /// The latest state that any clone has seen. Its segments need not be read again.
    latest: Arc<Mutex<Arc<State>>>,
    notes: Arc<Mutex<Vec<String>>>,
}

/// The guarded values are whole at every moment, so a panic elsewhere leaves them usable.
fn guard<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Writer {
    /// Prepares to change the repository at `path`.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(path, &Distances::new())
    }

    /// As [`Self::open`], for a repository that was saved with [distances of your own](Repository::open_with).
    pub fn open_with(path: impl AsRef<Path>, distances: &Distances) -> Result<Self> {
        let state = distances.supply(|| State::read(path.as_ref(), None, false))?;
        Ok(Self {
            folder: path.as_ref().to_owned(),
            distances: distances.clone(),
            schema: state.repository.schema().clone(),
            metric: state.repository.metric().clone(),
            latest: Arc::new(Mutex::new(Arc::new(state))),
            notes: Arc::default(),
        })
    }

    /// The columns that added records must have, as they were on opening.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The metric as it was on opening.
    pub fn metric(&self) -> &FittedMetric {
        &self.metric
    }

    /// As [`Repository::undecided_columns`].
    pub fn undecided_columns(&self) -> Vec<String> {
        guard(&self.latest).repository.undecided_columns().into_iter().map(str::to_owned).collect()
    }

    /// As [`Repository::ids_of_key`].
    pub fn ids_of_key(&self, key: impl ToString) -> Result<Vec<RecordId>> {
        self.current(false)?.repository.ids_of_key(key)
    }

    /// What the user should know about the last change through this writer or a clone of it.
    pub fn notes(&self) -> Vec<String> {
        guard(&self.notes).clone()
    }

    /// The repository as it is stored now, ready to be searched. It never waits for a change, and reads
    /// only the segments that this writer has not seen, so a service can take one for each request.
    pub fn snapshot(&self) -> Result<Repository> {
        Ok(self.current(true)?.repository.clone())
    }

    /// As [`Repository::add`].
    pub fn add(&self, table: &Table) -> Result<Vec<RecordId>> {
        self.change(false, |repository| repository.add(table))
    }

    /// As [`Repository::upsert`].
    pub fn upsert(&self, table: &Table) -> Result<Vec<RecordId>> {
        self.change(true, |repository| repository.upsert(table))
    }

    /// As [`Repository::replace`].
    pub fn replace(&self, ids: &[RecordId], table: &Table) -> Result<()> {
        self.change(true, |repository| repository.replace(ids, table))
    }

    /// As [`Repository::remove`]. Once it returns, the records are in none of the repository's files.
    pub fn remove(&self, ids: &[RecordId]) -> Result<()> {
        self.change(true, |repository| repository.remove(ids))
    }

    /// As [`Repository::remove_keys`].
    pub fn remove_keys<S: AsRef<str>>(&self, keys: &[S]) -> Result<Vec<RecordId>> {
        self.change(true, |repository| repository.remove_keys(keys))
    }

    /// As [`Repository::refit`].
    pub fn refit(&self) -> Result<()> {
        self.change(false, Repository::refit)
    }

    fn current(&self, whole: bool) -> Result<Arc<State>> {
        let known = Arc::clone(&guard(&self.latest));
        let state = Arc::new(self.distances.supply(|| State::read(&self.folder, Some(&known), whole))?);
        // Ids mean other records in another repository, or in a backup from before they were given out.
        if !state.history.follows(known.history) {
            let problem = "another repository, or an earlier copy, has taken its place since it was opened";
            return Err(Error::data(problem, "open it again").in_file(&self.folder));
        }
        self.remember(&state);
        Ok(state)
    }

    fn remember(&self, state: &Arc<State>) {
        let mut latest = guard(&self.latest);
        if state.history.follows(latest.history) {
            *latest = Arc::clone(state);
        }
    }

    fn change<T>(&self, erases: bool, apply: impl FnOnce(&mut Repository) -> Result<T>) -> Result<T> {
        let _lock = disk::lock(&self.folder.join(LOCK_FILE))?;
        let before = self.current(false)?;
        // A writer that was killed may have left a removed record's file. Repeating the removal
        // fails on the unknown id, but must still erase that file.
        clean_up(&self.folder, &before.files)?;
        let mut repository = before.repository.clone();
        let result = apply(&mut repository)?;
        let mut notes = std::mem::take(&mut repository.notes);
        let after = Arc::new(before.changed_to(&self.folder, repository)?);
        self.remember(&after);
        match clean_up(&self.folder, &after.files).map_err(|error| unfinished(&self.folder, &error)) {
            // Success would claim an erasure that has not happened.
            Err(error) if erases => return Err(error),
            cleaned => notes.extend(cleaned.err().map(|error| error.to_string())),
        }
        *guard(&self.notes) = notes;
        Ok(result)
    }
}
