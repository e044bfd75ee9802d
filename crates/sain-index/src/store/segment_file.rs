//! A segment's file: a head that says which records it holds, and a body with their criteria.
//! Both are MessagePack, and the manifest has their sizes and checksums.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sain_core::{Error, Result, Table};
use sain_encode::{Criterion, FittedMetric};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::disk;
use crate::repository::Catalogue;
use crate::segment::{Body, Kept, Packed, Roster, SEARCH_VERSION, Segment};

pub(super) const PREFIX: &str = "segment-";

/// A segment's entry in the manifest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Entry {
    pub(super) number: u64,
    /// The head's size and checksum. Format version 1 had none.
    #[serde(default)]
    pub(super) head: Option<(u64, u32)>,
    pub(super) body_size: u64,
    pub(super) checksum: u32,
    #[serde(default)]
    pub(super) search_version: u32,
}

#[derive(Serialize, Deserialize)]
struct Head {
    roster: Arc<Roster>,
    annotations: Vec<Arc<Kept>>,
}

/// The part of a body that no version of the search changes.
#[derive(Deserialize)]
struct Criteria {
    cells: Packed,
    originals: Vec<Kept>,
}

/// Where a segment is stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Source {
    pub(super) path: PathBuf,
    pub(super) entry: Entry,
}

impl Source {
    pub(super) fn new(folder: &Path, entry: Entry) -> Self {
        Self { path: path_of(folder, entry.number), entry }
    }

    /// Writes and syncs a new file.
    pub(super) fn write(folder: &Path, number: u64, segment: &Segment) -> Result<Self> {
        let head = Head { roster: Arc::clone(&segment.roster), annotations: segment.annotations.clone() };
        let (mut head_part, mut body_part) = ((0, 0), (0, 0));
        disk::write_new(&path_of(folder, number), |file| {
            (head_part, body_part) = (write_part(file, &head)?, write_part(file, segment.body())?);
            Ok(())
        })?;
        Ok(Self::new(
            folder,
            Entry {
                number,
                head: Some(head_part),
                body_size: body_part.0,
                checksum: body_part.1,
                search_version: SEARCH_VERSION,
            },
        ))
    }

    /// Reads and checks the head alone.
    pub(super) fn segment(self, catalogue: &Catalogue) -> Result<Segment> {
        let Head { roster, annotations } = self.read_part(0, self.entry.head.unwrap_or_default())?;
        let (misfit, columns) =
            (self.misfit(), [catalogue.metric.scalars().count(), catalogue.annotations().len()]);
        Segment::stored(roster, annotations, self, columns).ok_or(misfit)
    }

    pub(crate) fn body(&self, rows: usize, metric: &FittedMetric) -> Result<Body> {
        let body: Body = self.read_body()?;
        if body.fits(rows, metric) { Ok(body) } else { Err(self.misfit()) }
    }

    /// Builds the segment anew from its records alone.
    pub(super) fn rebuilt(self, catalogue: &Catalogue) -> Result<Segment> {
        let (metric, Criteria { cells, originals }) = (&catalogue.metric, self.read_body()?);
        let Segment { roster, annotations, .. } = self.clone().segment(catalogue)?;
        if !(cells.has_shape(roster.rows(), metric.scalars().count())
            && originals.len() == metric.complexes().count()
            && originals.iter().all(|kept| kept.has_rows(roster.rows())))
        {
            return Err(self.misfit());
        }
        let places = Vec::from_iter(roster.present_ranks().map(|rank| (0, rank)));
        let (mut criteria, mut kept) =
            (metric.criteria(), originals.iter().chain(annotations.iter().map(|it| &**it)));
        let columns = catalogue.schema.fields().iter().map(|field| match criteria.next() {
            Some((Criterion::Scalar(scalar), slot)) => scalar.column(
                field,
                places.iter().map(|it| roster.position(it.1)).map(cells.column(slot)).collect(),
            ),
            _ => Kept::gathered(field, &[kept.next()], &places),
        });
        let table = Table::of_ids(places.iter().map(|it| roster.id(it.1)));
        Segment::build(metric, &table.with_columns(columns.collect::<Result<Vec<_>>>()?)?)
    }

    fn read_body<T: DeserializeOwned>(&self) -> Result<T> {
        self.read_part(self.entry.head.unwrap_or_default().0, (self.entry.body_size, self.entry.checksum))
    }

    pub(super) fn damaged(&self, detail: impl ToString) -> Error {
        Error::Damaged { path: self.path.clone(), detail: detail.to_string() }
    }

    pub(super) fn misfit(&self) -> Error {
        self.damaged("it does not fit the repository")
    }

    pub(super) fn open(&self) -> Result<File> {
        File::open(&self.path).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => self.damaged("it is missing"),
            _ => Error::io(&self.path, error),
        })
    }

    /// The bytes are checked as they pass into memory, so no later change to the file can reach them.
    fn read_part<T: DeserializeOwned>(&self, start: u64, (size, checksum): (u64, u32)) -> Result<T> {
        let (mut file, failed) = (self.open()?, |error| Error::io(&self.path, error));
        let whole = self.entry.head.unwrap_or_default().0.saturating_add(self.entry.body_size);
        if file.metadata().map_err(failed)?.len() != whole {
            return Err(self.damaged("its length differs"));
        }
        file.seek(SeekFrom::Start(start)).map_err(failed)?;
        let mut reader = BufReader::new(Summed::new(file.take(size)));
        let part = rmp_serde::from_read(&mut reader);
        io::copy(&mut reader, &mut io::sink()).map_err(failed)?;
        if reader.into_inner().sum() != (size, checksum) {
            return Err(self.damaged("its checksum differs"));
        }
        part.map_err(|error| self.damaged(error))
    }
}

pub(super) fn path_of(folder: &Path, number: u64) -> PathBuf {
    folder.join(format!("{PREFIX}{number}"))
}

fn write_part(file: &mut File, part: &impl Serialize) -> io::Result<(u64, u32)> {
    let mut writer = BufWriter::new(Summed::new(file));
    let written = rmp_serde::encode::write_named(&mut writer, part);
    // Flushing first gives a full disk its own error, which the encoder would only put into words.
    writer.flush()?;
    written.map_err(io::Error::other)?;
    Ok(writer.into_inner()?.sum())
}

/// Counts and checksums the bytes that pass.
struct Summed<T> {
    inner: T,
    size: u64,
    hasher: crc32fast::Hasher,
}

impl<T> Summed<T> {
    fn new(inner: T) -> Self {
        Self { inner, size: 0, hasher: crc32fast::Hasher::new() }
    }

    fn note(&mut self, bytes: &[u8]) -> usize {
        self.hasher.update(bytes);
        self.size += bytes.len() as u64;
        bytes.len()
    }

    fn sum(self) -> (u64, u32) {
        (self.size, self.hasher.finalize())
    }
}

impl<T: Read> Read for Summed<T> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.inner.read(buffer).map(|count| self.note(&buffer[..count]))
    }
}

impl<T: Write> Write for Summed<T> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.inner.write(bytes).map(|count| self.note(&bytes[..count]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}
