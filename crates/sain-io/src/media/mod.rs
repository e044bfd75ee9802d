//! Recordings and images in files of their own.

#[cfg(feature = "image")]
mod image;
#[cfg(feature = "wav")]
mod wav;

use std::borrow::Cow;
use std::io::Read;
use std::path::Path;

use sain_core::{Column, Error, Image, Kind, Result, Role, Signal, Table, Value};

use crate::format::quoted;
use crate::source::{self, Stream};
use crate::{Limits, Reader};

const EXTENSIONS: [&str; 8] = ["csv", "tsv", "txt", "gz", "wav", "png", "jpg", "jpeg"];
/// A first column of one of these names counts the samples, and is no channel.
const TIME_NAMES: [&str; 6] = ["t", "time", "timestamp", "seconds", "ms", "sample"];

/// Reads a recording: WAV, or a table with a column per channel, or with one row.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("eeg.csv");
/// std::fs::write(&path, "time,AF3,F7\n0,0.1,1.0\n1,0.4,0.9\n2,0.2,0.7\n")?;
/// let eeg = sain_io::read_signal(&path)?;
/// assert_eq!((eeg.channel_count(), eeg.len()), (2, 3));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn read_signal(path: impl AsRef<Path>) -> Result<Signal> {
    source::with_file(path.as_ref(), |stream| Reader::new().signal_from(stream))
}

/// Reads an image as grey from 0 to 255: PNG, JPEG, or a table of pixels, which keeps its own scale.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("scan.csv");
/// std::fs::write(&path, "0,128,255\n255,128,0\n")?;
/// assert_eq!(sain_io::read_image(&path)?.width(), 3);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn read_image(path: impl AsRef<Path>) -> Result<Image> {
    source::with_file(path.as_ref(), |stream| Reader::new().image_from(stream))
}

impl Reader {
    /// Like [`read_signal`], from a stream and within this reader's limits.
    pub fn signal_from(&self, stream: impl Read) -> Result<Signal> {
        let (start, stream) = source::peek(Box::new(stream))?;
        if start.starts_with(b"RIFF") {
            #[cfg(feature = "wav")]
            return wav::read(stream, &self.limits);
            #[cfg(not(feature = "wav"))]
            return Err(source::needs_feature("wav"));
        }
        let table = self.grid(stream)?;
        let is_time = |column: &Column| {
            let name = column.name().to_lowercase();
            TIME_NAMES.contains(&name.split([' ', '_', '(', '[']).next().unwrap_or_default())
        };
        let skipped = usize::from(table.columns().len() > 1 && is_time(&table.columns()[0]));
        let channels = numbers(&table.columns()[skipped..])?;
        if table.len() == 1 { Signal::new(channels.concat()) } else { Signal::from_channels(channels) }
    }

    /// Like [`read_image`], from a stream and within this reader's limits.
    pub fn image_from(&self, stream: impl Read) -> Result<Image> {
        let (start, stream) = source::peek(Box::new(stream))?;
        if start.starts_with(b"\x89PNG") || start.starts_with(b"\xff\xd8") {
            #[cfg(feature = "image")]
            return image::read(stream, &self.limits);
            #[cfg(not(feature = "image"))]
            return Err(source::needs_feature("image"));
        }
        let table = self.grid(stream)?;
        let columns = numbers(table.columns())?;
        let pixels = (0..table.len()).flat_map(|row| columns.iter().map(move |column| column[row] as f32));
        Image::new(columns.len(), table.len(), pixels.collect::<Vec<_>>())
    }

    /// A table of numbers, which has a header if its first row is not numbers too.
    fn grid(&self, stream: Stream) -> Result<Table> {
        let mut reader = Self::new().limits(Limits { cells: self.limits.samples, ..self.limits });
        (reader.declared.format.decimal, reader.is_grid) = (self.format().decimal, true);
        Ok(reader.read_from(stream)?.retain(|column| column.field().role == Role::Criterion))
    }
}

fn numbers(columns: &[Column]) -> Result<Vec<Cow<'_, [f64]>>> {
    let complete = |column| {
        let fault =
            |problem| Error::data(problem, "give a number in every cell").in_column(Column::name(column));
        let numbers = column.numbers().ok_or_else(|| fault("the column holds words"))?;
        match numbers.iter().position(|number| number.is_nan()) {
            Some(row) => Err(fault("a value is missing").in_row(row)),
            None => Ok(numbers),
        }
    };
    columns.iter().map(complete).collect()
}

/// The signal or image in the file that a cell names.
pub(crate) fn referenced(cell: &str, kind: &Kind, reader: &Reader) -> Result<Value> {
    let extension = Path::new(cell).extension().unwrap_or_default();
    if !EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)) {
        let problem = format!(
            "{} is neither a list of numbers nor the path of a CSV, WAV, PNG or JPEG file",
            quoted(cell)
        );
        return Err(Error::data(problem, "mend the cell, or leave it empty"));
    }
    let no_folder =
        || Error::data("the cell names a file, but the table has no folder", "set the reader's folder");
    // A table that was written on Windows parts its folders with backslashes.
    let path = reader.folder.as_ref().ok_or_else(no_folder)?.join(cell.replace('\\', "/"));
    // Opening a pipe or device could wait for ever.
    if !path.is_file() {
        return Err(Error::data(
            format!("there is no file {}", path.display()),
            "mend the path, or leave the cell empty",
        ));
    }
    let value = source::with_file(&path, |stream| match kind {
        Kind::Image(_) => reader.image_from(stream).map(Value::from),
        _ => reader.signal_from(stream).map(Value::from),
    });
    // The fault keeps its own place, inside an error that will name the table's row.
    value.map_err(|error| match error {
        Error::Data { place, problem, remedy, .. } => Error::data(format!("{place}{problem}"), remedy),
        Error::Limit { limit, unit, .. } => Error::limit(limit, unit),
        error => Error::data(error.to_string(), "mend the path, or leave the cell empty"),
    })
}

/// The samples of a signal, or the pixels of an image.
pub(crate) fn size(value: &Value) -> usize {
    match value {
        Value::Signal(signal) => signal.len() * signal.channel_count(),
        Value::Image(image) => image.pixels().len(),
        _ => 0,
    }
}
