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
