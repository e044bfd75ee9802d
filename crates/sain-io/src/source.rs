//! Opens files and streams, unpacks them, and tells their formats apart.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;

use sain_core::{Error, Result};

use crate::Limits;

pub(crate) type Stream<'a> = Box<dyn Read + 'a>;

/// Runs `read` on a file, or on standard input for `-`, and names it in any error.
pub(crate) fn with_file<T>(path: &Path, read: impl FnOnce(Stream) -> Result<T>) -> Result<T> {
    let (stream, name): (Stream, _) = match path.to_str() {
        Some("-") => (Box::new(io::stdin().lock()), Path::new("standard input")),
        _ => (Box::new(File::open(path).map_err(|error| Error::io(path, error))?), path),
    };
    read(stream).map_err(|error| error.in_file(name))
}

/// The error behind a failed read, which may be one of our limits.
pub(crate) fn unreadable(error: io::Error) -> Error {
    error.downcast::<Error>().unwrap_or_else(damaged)
}

pub(crate) fn damaged(reason: impl std::fmt::Display) -> Error {
    Error::data(format!("the file cannot be read ({reason})"), "check that it is whole, or export it again")
}

#[allow(dead_code, reason = "unused when every format is built")]
pub(crate) fn needs_feature(feature: &str) -> Error {
    Error::data(
        format!("this build does not read {feature} files"),
        format!("enable the `{feature}` feature of sain-io, or convert the file"),
    )
}

/// Names a format that is not read, with the way through.
pub(crate) fn refuse_foreign(start: &[u8]) -> Result<()> {
    const EXPORT: &str = "export it as CSV, or convert it to Parquet with pandas or R's haven";
    const UNPACK: &str = "unpack it, or pack it with gzip";
    let has = |at: usize, mark: &[u8]| start.get(at..).is_some_and(|rest| rest.starts_with(mark));
    let (format, remedy) = match start {
        [b'$', b'F', b'L', b'2' | b'3', ..] => ("an SPSS file (.sav)", EXPORT),
        [102..=115, 1 | 2, 1, 0, ..] => ("a Stata file (.dta)", EXPORT),
        _ if has(0, b"<stata_dta>") => ("a Stata file (.dta)", EXPORT),
        _ if has(12, b"\xc2\xea\x81\x60") => ("a SAS data set (.sas7bdat)", EXPORT),
        _ if has(0, b"HEADER RECORD*******LIB") => ("a SAS transport file (.xpt)", EXPORT),
        _ if has(0, b"RDX") && has(4, b"\nX\n") || has(0, b"X\n\0\0") => {
            ("an R data file (.rds, .RData)", "write it with write.csv")
        }
        _ if has(0, b"PK") && has(30, b"mimetypeapplication/vnd.oasis") => {
            ("an OpenDocument file (.ods)", "save it as xlsx or CSV")
        }
        _ if has(0, b"\xd0\xcf\x11\xe0") => {
            ("an old or encrypted workbook", "save it as xlsx without a password, or as CSV")
        }
        _ if has(0, b"ARROW1\0") => ("an Arrow IPC file", "save it as Parquet"),
        _ if has(0, b"SQLite format 3\0") => ("an SQLite database", "export a table as CSV"),
        _ if has(0, b"\x89HDF") => ("an HDF5 file", "export a table as CSV or Parquet"),
        _ if has(0, b"\x93NUMPY") => ("a NumPy array (.npy)", "write it with numpy.savetxt"),
        _ if has(0, b"%PDF-") => ("a PDF document", "export the table as CSV"),
        _ if has(0, b"BZh") && has(4, b"1AY&SY") => ("a bzip2 archive", UNPACK),
        _ if has(0, b"\xfd7zXZ\0") => ("an xz archive", UNPACK),
        _ if has(0, b"\x28\xb5\x2f\xfd") => ("a Zstandard archive", UNPACK),
        _ if has(0, b"7z\xbc\xaf") => ("a 7z archive", UNPACK),
        _ => return Ok(()),
    };
    Err(Error::data(format!("this is {format}"), remedy))
}

/// The first bytes of a stream, and the whole stream again.
pub(crate) fn peek(mut stream: Stream) -> Result<(Vec<u8>, Stream)> {
    let mut start = Vec::with_capacity(64);
    stream.by_ref().take(64).read_to_end(&mut start).map_err(unreadable)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(stream))))
}

/// All of a stream, for a format that is not read from start to end.
#[cfg(any(feature = "xlsx", feature = "parquet"))]
pub(crate) fn whole(stream: Stream, limits: &Limits) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    stream.take((limits.file_bytes as u64).saturating_add(1)).read_to_end(&mut bytes).map_err(unreadable)?;
    crate::limits::within(bytes.len(), limits.file_bytes, "bytes in a file").map(|()| bytes)
}

/// The stream's content, unpacked if it is gzipped.
#[cfg_attr(not(feature = "gzip"), allow(unused_variables))]
pub(crate) fn unpacked<'a>(stream: Stream<'a>, limits: &Limits) -> Result<Stream<'a>> {
    match peek(stream)? {
        (start, stream) if !start.starts_with(&[0x1f, 0x8b]) => Ok(stream),
        #[cfg(feature = "gzip")]
        (_, stream) => {
            let decoder = flate2::read::MultiGzDecoder::new(stream.take(u64::MAX));
            Ok(Box::new(Gunzip { decoder, unpacked: 0, limits: *limits }))
        }
        #[cfg(not(feature = "gzip"))]
        _ => Err(needs_feature("gzip")),
    }
}

#[cfg(feature = "gzip")]
struct Gunzip<'a> {
    /// `Take` counts the packed bytes.
    decoder: flate2::read::MultiGzDecoder<io::Take<Stream<'a>>>,
    unpacked: usize,
    limits: Limits,
}

#[cfg(feature = "gzip")]
impl Read for Gunzip<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.decoder.read(buffer)?;
        self.unpacked += count;
        let packed = u64::MAX - self.decoder.get_ref().limit();
        self.limits.check_unpacked(self.unpacked, packed as usize).map_err(io::Error::other)?;
        Ok(count)
    }
}
