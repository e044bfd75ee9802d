use std::path::Path;

use sain_core::{Error, Result};
use sain_encode::Distances;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The magic number, version, payload length, payload checksum, and the checksum of those four.
const PREFIX_BYTES: usize = 28;

/// A kind of stored file: MessagePack behind a magic number, a version and checksums.
///
/// ```
/// const NOTES: sain_index::Format = sain_index::Format { magic: *b"MY-NOTES", version: 1, name: "list of notes" };
/// let mut bytes = NOTES.seal(&["first", "second"])?;
/// assert_eq!(NOTES.unseal::<Vec<String>>("notes".as_ref(), &bytes)?, ["first", "second"]);
/// bytes[30] ^= 1;
/// assert!(NOTES.unseal::<Vec<String>>("notes".as_ref(), &bytes).is_err());
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Format {
    /// The file's first bytes.
    pub magic: [u8; 8],
    /// The version that is written, and the newest that is read.
    pub version: u32,
    /// What errors call such a file.
    pub name: &'static str,
}

impl Format {
    /// The bytes that hold `contents`.
    pub fn seal(&self, contents: &impl Serialize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; PREFIX_BYTES];
        rmp_serde::encode::write_named(&mut bytes, contents)
            .map_err(|error| Error::External(error.into()))?;
        let prefix = self.prefix(self.version, &bytes[PREFIX_BYTES..]);
        bytes[..PREFIX_BYTES].copy_from_slice(&prefix);
        Ok(bytes)
    }

    /// The contents of `bytes`, which were read from `path`. Damage and a newer version are different errors.
    pub fn unseal<T: DeserializeOwned>(&self, path: &Path, bytes: &[u8]) -> Result<T> {
        let damaged = |detail: String| Error::Damaged { path: path.to_owned(), detail };
        let (prefix, payload) =
            bytes.split_first_chunk::<PREFIX_BYTES>().ok_or_else(|| damaged("it is cut short".into()))?;
        if !prefix.starts_with(&self.magic) {
            return Err(damaged(format!("it does not start as a {} does", self.name)));
        }
        let number_at = |at: usize| u32::from_le_bytes(std::array::from_fn(|byte| prefix[at + byte]));
        let found = number_at(self.magic.len());
        if found > self.version && crc32fast::hash(&prefix[..PREFIX_BYTES - 4]) == number_at(PREFIX_BYTES - 4)
        {
            return Err(Error::NewerFormat { path: path.to_owned(), found, supported: self.version });
        }
        if prefix[..] != self.prefix(found, payload) {
            return Err(damaged("its length or checksum differs".into()));
        }
        // A distance that nobody supplies is no damage, and `supply` says what it is.
        let read = || rmp_serde::from_slice(payload).map_err(|error| damaged(error.to_string()));
        Distances::new().supply(read).map_err(|error| error.in_file(path))
    }

    fn prefix(&self, version: u32, payload: &[u8]) -> Vec<u8> {
        let (length, checksum) = (payload.len() as u64, crc32fast::hash(payload));
        let mut prefix =
            [&self.magic[..], &version.to_le_bytes(), &length.to_le_bytes(), &checksum.to_le_bytes()]
                .concat();
        prefix.extend(crc32fast::hash(&prefix).to_le_bytes());
        prefix
    }
}
