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
use crate::segment::Segment;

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

    /// Makes `repository` the state of `folder`, whose lock the caller holds. If it is a change of the
    /// state `before`, its unchanged segments keep their files. [`Self::clean_up`] comes next.
    pub(super) fn commit(folder: &Path, mut repository: Repository, before: Option<&Self>) -> Result<Self> {
        let existing = segment_numbers(folder)?;
        let mut number = existing.iter().copied().max().unwrap_or(0);
        let mut commit = || {
            sweep(folder, &existing)?;
            for segment in repository.segments.iter_mut().filter(|it| before.is_none() || it.source.is_none())
            {
                number += 1;
                segment.source = Some(Source::write(folder, number, segment)?);
            }
            let entries =
                Vec::from_iter(repository.segments.iter().filter_map(|it| Some(it.source.as_ref()?.entry)));
            let sums = Vec::from_iter(
                entries.iter().flat_map(|entry| [entry.head.unwrap_or_default().1, entry.checksum]),
            );
            let first = History { origin: crc32fast::hash(bytemuck::cast_slice(&sums)), changes: 0 };
            let history = before
                .map_or(first, |it| History { changes: it.history.changes.saturating_add(1), ..it.history });
            let files = entries.iter().map(|entry| entry.number).collect();
            let catalogue = repository.catalogue.clone();
            let sealed = FORMAT.seal(&Manifest { catalogue, segments: entries, history: Some(history) })?;
            disk::write_new(&folder.join(NEXT_FILE), |file| file.write_all(&sealed))?;
            // The segments' names must last before a manifest that needs them does.
            disk::sync_folder(folder)?;
            disk::rename(&folder.join(NEXT_FILE), &folder.join(FILE))?;
            Ok((history, files, sealed))
        };
        let (history, files, sealed) = commit().inspect_err(|_: &Error| drop(sweep(folder, &existing)))?;
        Ok(Self { repository, history, files, sealed })
    }

    /// Makes the commit last, and then deletes the files that it no longer names.
    pub(super) fn clean_up(&self, folder: &Path) -> Result<()> {
        disk::sync_folder(folder).and_then(|()| sweep(folder, &self.files))
    }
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
