//! The stored repository: a folder of immutable segment files, published by renaming one manifest.
//! `docs/format.md` gives the byte layout.

mod disk;
#[cfg(test)]
mod failures;
mod format;
mod output;
mod writer;

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use memmap2::Mmap;
use sain_core::{Error, Result};
use serde::{Deserialize, Serialize};

pub use self::format::Format;
pub use self::output::{check_output, write_output, write_private};
pub use self::writer::Writer;
use crate::Repository;
use crate::repository::Catalogue;
use crate::segment::{Segment, Source};

const VERSION: u32 = 1;
const MANIFEST: Format = Format { magic: *b"SAINREPO", version: VERSION, name: "repository's manifest" };
const SEGMENT: Format = Format { magic: *b"SAINSEGM", version: VERSION, name: "segment's header" };
const MANIFEST_FILE: &str = "manifest";
const NEXT_MANIFEST_FILE: &str = "manifest.next";
const LOCK_FILE: &str = "lock";
const SEGMENT_PREFIX: &str = "segment-";

#[derive(Serialize, Deserialize)]
struct Manifest {
    catalogue: Catalogue,
    segments: Vec<SegmentFile>,
}

#[derive(Serialize, Deserialize)]
struct SegmentFile {
    number: u64,
    body_size: usize,
    checksum: u32,
}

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
        let path = path.as_ref();
        let refuse_existing = || match fs::symlink_metadata(path) {
            Ok(_) => {
                Err(Error::data("it exists already", "choose another name, or ask to overwrite it (--force)")
                    .in_file(path))
            }
            Err(_) => fs::metadata(disk::parent(path))
                .map(drop)
                .map_err(|error| Error::io(disk::parent(path), error)),
        };
        refuse_existing()?;
        // The name is fixed, so that the next attempt clears what a killed one left.
        let partial = disk::beside(path, "partial");
        disk::create_folder(&partial)?;
        let _lock = disk::lock(&partial.join(LOCK_FILE))?;
        let saved = refuse_existing()
            .and_then(|()| publish(self, &partial, false))
            .and_then(|()| disk::rename(&partial, path));
        if saved.is_err() {
            let _ = fs::remove_dir_all(&partial);
        }
        saved.and_then(|()| disk::sync_folder(disk::parent(path)))
    }

    /// As [`Self::save`], but a repository at `path` is replaced, atomically. Anything else there is refused.
    pub fn save_over(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        match (Self::is_stored_at(path), path.exists()) {
            (true, _) => disk::lock(&path.join(LOCK_FILE)).and_then(|_lock| publish(self, path, false)),
            (false, true) => {
                Err(Error::data("it is not a repository, so it is not overwritten", "choose another name")
                    .in_file(path))
            }
            (false, false) => self.save(path),
        }
    }

    /// Whether `path` is a stored repository, sound or not.
    pub fn is_stored_at(path: impl AsRef<Path>) -> bool {
        let (manifest, mut start) = (path.as_ref().join(MANIFEST_FILE), [0; MANIFEST.magic.len()]);
        let mut has_magic = || {
            File::open(&manifest).and_then(|mut file| file.read_exact(&mut start)).is_ok()
                && start == MANIFEST.magic
        };
        // Other programs have manifests too. One that is damaged still has its lock beside it.
        manifest.is_file() && (has_magic() || path.as_ref().join(LOCK_FILE).is_file())
    }

    /// Maps a stored repository into memory, and checks every byte against its checksum. The
    /// result is a snapshot: later changes to the stored repository do not reach it.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let repository = map(path.as_ref())?;
        repository.verify()?;
        Ok(repository)
    }
}

fn read_manifest(folder: &Path) -> Result<Vec<u8>> {
    if !Repository::is_stored_at(folder) && folder.exists() {
        return Err(Error::data(
            "it is not a repository, as it holds no manifest",
            "build one with `sain index`",
        )
        .in_file(folder));
    }
    fs::read(folder.join(MANIFEST_FILE)).map_err(|error| Error::io(folder, error))
}

/// Maps the segments without reading their bodies.
fn map(folder: &Path) -> Result<Repository> {
    let mut sealed = read_manifest(folder)?;
    loop {
        let Manifest { catalogue, segments } = MANIFEST.unseal(&folder.join(MANIFEST_FILE), &sealed)?;
        let mapped: Result<Vec<_>> =
            segments.iter().map(|file| map_segment(folder, file, &catalogue)).collect();
        // Readers take no lock. If the manifest still stands, no writer has swapped a file meanwhile.
        let current = read_manifest(folder)?;
        if current == sealed {
            return mapped.map(|segments| Repository { catalogue, segments, laid_out: None });
        }
        sealed = current;
    }
}

fn segment_path(folder: &Path, number: u64) -> PathBuf {
    folder.join(format!("{SEGMENT_PREFIX}{number}"))
}

fn segment_number(path: &Path) -> Option<u64> {
    path.file_name()?.to_str()?.strip_prefix(SEGMENT_PREFIX)?.parse().ok()
}

#[allow(unsafe_code)]
fn map_segment(folder: &Path, file: &SegmentFile, catalogue: &Catalogue) -> Result<Arc<Segment>> {
    let path = segment_path(folder, file.number);
    let damaged = |detail: &str| Error::Damaged { path: path.clone(), detail: detail.into() };
    let opened = File::open(&path).map_err(|error| match error.kind() {
        std::io::ErrorKind::NotFound => damaged("it is missing"),
        _ => Error::io(&path, error),
    })?;
    // SAFETY: mapping a file has no safe form. A segment file is complete before a manifest names
    // it, is never written again, and only its owner can open it. Removing it leaves the map valid.
    let bytes = unsafe { Mmap::map(&opened) }.map_err(|error| Error::io(&path, error))?;
    let header = SEGMENT.unseal(&path, bytes.get(file.body_size..).unwrap_or_default())?;
    let scalars = catalogue.metric.scalars().count();
    let columns = [
        scalars,
        catalogue.metric.complexes().count(),
        catalogue.schema.fields().len().wrapping_sub(scalars),
    ];
    let segment = Segment::stored(
        header,
        bytes,
        file.body_size,
        Source { path: path.clone(), checksum: file.checksum },
        columns,
    );
    segment.map(Arc::new).ok_or_else(|| damaged("its header does not fit the repository"))
}

fn segment_numbers(folder: &Path) -> Result<Vec<u64>> {
    let entries = fs::read_dir(folder)
        .and_then(Iterator::collect::<std::io::Result<Vec<_>>>)
        .map_err(|error| Error::io(folder, error))?;
    Ok(entries.iter().filter_map(|entry| segment_number(&entry.path())).collect())
}

/// Removes every file but the manifest, the lock and the segments numbered `live`.
fn sweep(folder: &Path, live: &[u64]) -> Result<()> {
    let dead = segment_numbers(folder)?.into_iter().filter(|number| !live.contains(number));
    let unpublished = Some(folder.join(NEXT_MANIFEST_FILE)).filter(|path| path.exists());
    let dead: Vec<PathBuf> = dead.map(|number| segment_path(folder, number)).chain(unpublished).collect();
    dead.iter().try_for_each(|path| disk::remove(path))?;
    if dead.is_empty() { Ok(()) } else { disk::sync_folder(folder) }
}

/// Makes `repository` the state of `folder`, whose lock the caller holds. If it `was_mapped` from
/// there under that lock, its unchanged segments keep their files.
fn publish(repository: &Repository, folder: &Path, was_mapped: bool) -> Result<()> {
    let existing = segment_numbers(folder)?;
    let mut last_number = existing.iter().copied().max().unwrap_or(0);
    let mut store = |segment: &Arc<Segment>| {
        let body = segment.body();
        let kept = segment
            .source()
            .filter(|_| was_mapped)
            .and_then(|source| Some((segment_number(&source.path)?, source.checksum)));
        if let Some((number, checksum)) = kept {
            return Ok(SegmentFile { number, body_size: body.len(), checksum });
        }
        last_number += 1;
        disk::write_new(&segment_path(folder, last_number), &[body, &SEGMENT.seal(segment.header())?])?;
        Ok(SegmentFile { number: last_number, body_size: body.len(), checksum: crc32fast::hash(body) })
    };
    let next_manifest = folder.join(NEXT_MANIFEST_FILE);
    let committed = sweep(folder, &existing).and_then(|()| {
        let segments: Vec<SegmentFile> = repository.segments.iter().map(&mut store).collect::<Result<_>>()?;
        let live: Vec<u64> = segments.iter().map(|file| file.number).collect();
        disk::write_new(
            &next_manifest,
            &[&MANIFEST.seal(&Manifest { catalogue: repository.catalogue.clone(), segments })?],
        )?;
        // The segments' names must last before a manifest that needs them does.
        disk::sync_folder(folder)?;
        disk::rename(&next_manifest, &folder.join(MANIFEST_FILE))?;
        Ok(live)
    });
    match committed {
        Ok(live) => disk::sync_folder(folder).and_then(|()| sweep(folder, &live)).map_err(|error| {
            let problem = format!("the change is made, but is not yet synced or has left old files: {error}");
            Error::data(problem, "do not repeat it; mend the disk, and the next change or refit cleans up")
        }),
        Err(error) => {
            let _ = sweep(folder, &existing);
            Err(error)
        }
    }
}
