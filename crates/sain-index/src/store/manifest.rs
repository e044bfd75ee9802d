//! The one small file that says what a stored repository holds. Renaming a new one over it commits a change.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use sain_core::{Error, Result};
use serde::{Deserialize, Serialize};

use super::segment_file::{Entry, PREFIX, path_of};
use super::{Format, Source, disk, version_1};
use crate::Repository;
use crate::repository::Catalogue;
use crate::segment::{SEARCH_VERSION, Segment};

pub(super) const FORMAT: Format = Format { magic: *b"SAINREPO", version: 2, name: "repository's manifest" };
pub(super) const FILE: &str = "manifest";
const NEXT_FILE: &str = "manifest.next";

#[derive(Serialize, Deserialize)]
struct Manifest {
    catalogue: Catalogue,
    segments: Vec<Entry>,
    /// Format version 1 had none.
    #[serde(default)]
    history: Option<History>,
}

/// Tells a repository from another one, and from an earlier state of its own, at the same path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct History {
    /// A checksum of what was first stored.
    origin: u32,
    changes: u64,
}

impl History {
    pub(super) fn follows(self, earlier: Self) -> bool {
        self.origin == earlier.origin && self.changes >= earlier.changes
    }
}

/// A stored repository at one moment.
#[derive(Clone, Debug)]
pub(super) struct State {
    pub(super) repository: Repository,
    pub(super) history: History,
    /// The numbers of its segments' files.
    pub(super) files: Vec<u64>,
    sealed: Vec<u8>,
}

fn read_sealed(folder: &Path) -> Result<Vec<u8>> {
    if !Repository::is_stored_at(folder) && folder.exists() {
        return Err(Error::data(
            "it is not a repository, as it holds no manifest",
            "build one by indexing a table",
        )
        .in_file(folder));
    }
    fs::read(folder.join(FILE)).map_err(|error| Error::io(folder, error))
}

impl State {
    /// Reads what `known` does not hold already. Unless it is to be `whole`, the segments' bodies can wait.
    pub(super) fn read(folder: &Path, known: Option<&Self>, whole: bool) -> Result<Self> {
        let mut sealed = read_sealed(folder)?;
        let mut segments = known.map_or(Vec::new(), |known| known.repository.segments.clone());
        loop {
            let state = match known.filter(|known| known.sealed == sealed) {
                Some(known) => Ok(known.clone()),
                None => Self::named_by(folder, &sealed, &segments),
            };
            let state = state.and_then(|state| {
                segments.clone_from(&state.repository.segments);
                let load = |segment: &Segment| segment.load(state.repository.metric()).map(drop);
                segments.par_iter().filter(|_| whole).try_for_each(load).map(|()| state)
            });
            let Err(error) = state else { return state };
            // Readers take no lock, so a writer may have deleted a file meanwhile. Then the manifest is new too.
            let current = read_sealed(folder)?;
            if current == sealed {
                return Err(error);
            }
            sealed = current;
        }
    }

    fn named_by(folder: &Path, sealed: &[u8], known: &[Segment]) -> Result<Self> {
        let path = folder.join(FILE);
        let Manifest { catalogue, segments: entries, history } = FORMAT.unseal(&path, sealed)?;
        if !catalogue.is_consistent() {
            return Err(Error::Damaged { path, detail: "its columns differ from its metric's".into() });
        }
        let segment = |&entry: &Entry| {
            let source = Source::new(folder, entry);
            match known.iter().find(|segment| segment.source.as_ref() == Some(&source)) {
                Some(segment) => Ok(segment.clone()),
                None if entry.head.is_none() => version_1::segment(&source, &catalogue),
                None if entry.search_version != SEARCH_VERSION => source.rebuilt(&catalogue),
                None => source.segment(&catalogue),
            }
        };
        let segments = entries.iter().map(segment).collect::<Result<_>>()?;
        Ok(Self {
            repository: Repository { catalogue, segments, notes: Vec::new() },
            history: history.unwrap_or_else(|| History { origin: crc32fast::hash(sealed), changes: 0 }),
            files: entries.iter().map(|entry| entry.number).collect(),
            sealed: sealed.to_vec(),
        })
    }

    /// Commits a change of this state, whose folder's lock the caller holds. Unchanged segments keep their files.
    pub(super) fn changed_to(&self, folder: &Path, mut repository: Repository) -> Result<Self> {
        let mut draft = Draft::new(folder)?;
        for segment in &mut repository.segments {
            match &segment.source {
                Some(source) => draft.entries.push(source.entry),
                None => segment.source = Some(draft.add(segment)?),
            }
        }
        let history = History { changes: self.history.changes.saturating_add(1), ..self.history };
        let (files, sealed) = draft.commit(repository.catalogue.clone(), Some(history))?;
        Ok(Self { repository, history, files, sealed })
    }
}

/// The next state of a folder whose lock the caller holds. Unless it is committed, its files are removed again.
pub(super) struct Draft<'a> {
    folder: &'a Path,
    /// The segments' files that were there before.
    existing: Vec<u64>,
    last_number: u64,
    entries: Vec<Entry>,
    is_committed: bool,
}

impl<'a> Draft<'a> {
    pub(super) fn new(folder: &'a Path) -> Result<Self> {
        let existing = segment_numbers(folder)?;
        sweep(folder, &existing)?;
        let last_number = existing.iter().copied().max().unwrap_or(0);
        Ok(Self { folder, existing, last_number, entries: Vec::new(), is_committed: false })
    }

    pub(super) fn add(&mut self, segment: &Segment) -> Result<Source> {
        self.last_number = self.last_number.wrapping_add(1);
        Source::write(self.folder, self.last_number, segment)
            .inspect(|source| self.entries.push(source.entry))
    }

    pub(super) fn add_all(&mut self, repository: &Repository) -> Result<Catalogue> {
        repository.segments.iter().try_for_each(|segment| self.add(segment).map(drop))?;
        Ok(repository.catalogue.clone())
    }

    /// Without a history it is a new repository. Gives the files' numbers, for [`clean_up`], and the manifest.
    pub(super) fn commit(
        mut self,
        catalogue: Catalogue,
        history: Option<History>,
    ) -> Result<(Vec<u64>, Vec<u8>)> {
        let (folder, segments) = (self.folder, std::mem::take(&mut self.entries));
        let sums = Vec::from_iter(
            segments.iter().flat_map(|entry| [entry.head.unwrap_or_default().1, entry.checksum]),
        );
        let history =
            history.or(Some(History { origin: crc32fast::hash(bytemuck::cast_slice(&sums)), changes: 0 }));
        let files = segments.iter().map(|entry| entry.number).collect();
        let sealed = FORMAT.seal(&Manifest { catalogue, segments, history })?;
        disk::write_new(&folder.join(NEXT_FILE), |file| file.write_all(&sealed))?;
        // The segments' names must last before a manifest that needs them does.
        disk::sync_folder(folder)?;
        disk::rename(&folder.join(NEXT_FILE), &folder.join(FILE))?;
        self.is_committed = true;
        Ok((files, sealed))
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        if !self.is_committed {
            let _ = sweep(self.folder, &self.existing);
        }
    }
}

/// Makes a commit last, and then deletes the files that it no longer names.
pub(super) fn clean_up(folder: &Path, files: &[u64]) -> Result<()> {
    disk::sync_folder(folder).and_then(|()| sweep(folder, files))
}

/// What a failed clean-up means for a change that is committed.
pub(super) fn unfinished(folder: &Path, cause: &Error) -> Error {
    let message = format!(
        "the change is committed, so do not repeat it; but it is not yet synced, or old files with erased \
         records remain ({cause}); mend the disk, and the next change cleans up"
    );
    Error::io(folder, io::Error::other(message))
}

fn segment_numbers(folder: &Path) -> Result<Vec<u64>> {
    let entries = fs::read_dir(folder)
        .and_then(Iterator::collect::<io::Result<Vec<_>>>)
        .map_err(|error| Error::io(folder, error))?;
    Ok(entries
        .iter()
        .filter_map(|entry| entry.file_name().to_str()?.strip_prefix(PREFIX)?.parse().ok())
        .collect())
}

/// Removes every file but the manifest, the lock and the segments numbered `live`.
fn sweep(folder: &Path, live: &[u64]) -> Result<()> {
    let dead = segment_numbers(folder)?.into_iter().filter(|number| !live.contains(number));
    let unpublished = Some(folder.join(NEXT_FILE)).filter(|path| path.exists());
    let dead: Vec<PathBuf> = dead.map(|number| path_of(folder, number)).chain(unpublished).collect();
    dead.iter().try_for_each(|path| disk::remove(path))?;
    if dead.is_empty() { Ok(()) } else { disk::sync_folder(folder) }
}

#[cfg(test)]
mod tests {
    use sain_core::{Column, Field, Kind, RecordId, Role, Table};

    use super::*;
    use crate::{Search, Writer};

    #[test]
    fn search_sections_of_another_version_are_built_anew() -> Result<()> {
        let (folder, rows) = (tempfile::tempdir().expect("a folder"), || (0..3000).map(f64::from));
        let path = folder.path().join("ward.sain");
        let table = Table::new([
            Column::numeric("age", rows().map(|row| row % 70.0)),
            Column::from_values(Field::new("scan", Kind::Embedding), rows().map(|row| vec![row, 9.0]))?,
            Column::from_values(Field::new("mrn", Kind::Nominal).role(Role::Key), rows())?,
        ])?;
        let mut repository = Repository::new(&table)?;
        repository.remove(&[RecordId(5)])?;
        repository.save(&path)?;
        let mut manifest: Manifest = FORMAT.unseal(&path, &read_sealed(&path)?)?;
        manifest.segments[0].search_version += 1;
        fs::write(path.join(FILE), FORMAT.seal(&manifest)?).expect("a written manifest");

        let (opened, queries) = (Repository::open(&path)?, table.select(&[5, 900]));
        assert_eq!((opened.segments[0].rows(), opened.table()?), (2999, repository.table()?));
        assert_eq!(
            opened.find(&queries, &Search::nearest(4))?,
            repository.find(&queries, &Search::nearest(4))?
        );
        Writer::open(&path)?.remove(&[])?;
        assert!(Repository::open(&path)?.segments[0].source.is_some());
        Ok(())
    }

    #[test]
    fn a_changed_segment_with_renewed_checksums_never_panics() -> Result<()> {
        let (folder, rows) = (tempfile::tempdir().expect("a folder"), || (0..20).map(f64::from));
        let (path, file) = (folder.path().join("ward.sain"), folder.path().join("ward.sain/segment-1"));
        let table = Table::new([
            Column::numeric("age", rows().map(|row| row * 1.5)),
            Column::from_values(Field::new("ward", Kind::Nominal), rows().map(|row| row % 3.0))?,
            Column::from_values(Field::new("scan", Kind::Embedding), rows().map(|row| vec![row, 9.0]))?,
            Column::from_values(Field::new("mrn", Kind::Nominal).role(Role::Key), rows())?,
            Column::from_values(
                Field::new("ill", Kind::Nominal).role(Role::Outcome),
                rows().map(|row| row % 2.0),
            )?,
        ])?;
        Repository::new(&table)?.save(&path)?;
        let (sound, search) = (fs::read(&file).expect("a segment"), Search::nearest(1).matching("age>3")?);
        let mut manifest: Manifest = FORMAT.unseal(&path, &read_sealed(&path)?)?;
        let (head_size, mut opened) = (manifest.segments[0].head.unwrap_or_default().0, 0);
        for (at, byte) in (0..sound.len())
            .flat_map(|at| [(at, 0), (at, 0x7F)])
            .filter(|&(at, byte)| sound[at] != byte && sound[at] != 0)
        {
            let mut bytes = sound.clone();
            bytes[at] = byte;
            let ((head, body), entry) = (bytes.split_at(head_size as usize), &mut manifest.segments[0]);
            (entry.head, entry.checksum) = (Some((head_size, crc32fast::hash(head))), crc32fast::hash(body));
            fs::write(&file, &bytes).expect("a written segment");
            if let Ok(State { mut repository, .. }) = State::named_by(&path, &FORMAT.seal(&manifest)?, &[])
                && repository.segments[0].load(repository.metric()).is_ok()
            {
                let _ = (
                    repository.table(),
                    repository.find(&table.select(&[2]), &search),
                    repository.remove_keys(&["7"]),
                );
                opened += 1;
            }
        }
        assert!(opened > 100);
        Ok(())
    }
}
