use sain_core::{Error, Result};

/// How much input is accepted. Past a limit, reading stops at once with [`Error::Limit`].
///
/// ```
/// use sain_io::{Limits, Reader};
/// let reader = Reader::new().limits(Limits { rows: 1, ..Limits::default() });
/// assert!(reader.read_bytes("age\n63\n41\n").is_err());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Data rows: 50 million.
    pub rows: usize,
    /// Columns: 1 million.
    pub columns: usize,
    /// Rows times the columns that are read: 2 billion.
    pub cells: usize,
    /// Bytes in one cell: 16 MiB.
    pub cell_bytes: usize,
    /// Bytes in one row: 64 MiB.
    pub row_bytes: usize,
    /// Different words in one column: 10 million.
    pub categories: usize,
    /// Bytes that any compressed file may unpack to: 64 MiB.
    pub unpacked_bytes: usize,
    /// How many times its own size a file may unpack to beyond that: 200.
    pub expansion: usize,
    /// Bytes in a file that is held in memory, as JSON, xlsx and streamed Parquet are: 4 billion.
    pub file_bytes: usize,
    /// Samples of one recording, or pixels of one image: 64 million.
    pub samples: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            rows: 50_000_000,
            columns: 1_000_000,
            cells: 2_000_000_000,
            cell_bytes: 16 << 20,
            row_bytes: 64 << 20,
            categories: 10_000_000,
            unpacked_bytes: 64 << 20,
            expansion: 200,
            file_bytes: 4_000_000_000,
            samples: 64_000_000,
        }
    }
}

impl Limits {
    #[cfg(any(feature = "gzip", feature = "jsonl", feature = "xlsx", feature = "parquet"))]
    pub(crate) fn check_unpacked(&self, unpacked: usize, packed: usize) -> Result<()> {
        within(unpacked, self.unpacked_bytes.max(packed.saturating_mul(self.expansion)), "unpacked bytes")
    }

    /// A format that leaves gaps out, or packs runs, can describe a huge table in a small file.
    /// Each cell counts as the two bytes it would take in CSV.
    #[cfg(any(feature = "jsonl", feature = "xlsx"))]
    pub(crate) fn check_shape(&self, rows: usize, columns: usize, file_bytes: usize) -> Result<()> {
        within(rows, self.rows, "rows")?;
        within(rows.saturating_mul(columns), self.cells, "cells")?;
        self.check_unpacked(rows.saturating_mul(columns).saturating_mul(2), file_bytes)
    }
}

#[inline]
pub(crate) fn within(count: usize, limit: usize, unit: &'static str) -> Result<()> {
    if count <= limit { Ok(()) } else { Err(Error::limit(limit as u64, unit)) }
}
