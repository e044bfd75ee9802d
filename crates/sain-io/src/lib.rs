//! Files become a [`Table`]: [`read_table`] infers everything, and a [`Reader`] takes declarations.
//!
//! ```
//! use sain_io::Reader;
//!
//! let table = Reader::new().categorical(["cp"]).read_bytes("age;cp;chol\n63;1;6,03\n41;4;?\n")?;
//! assert_eq!(table.column("chol")?.get(0).as_number(), Some(6.03));
//!
//! let queries = Reader::new().queries(&table.schema()).read_bytes("chol,name,cp,age\n5.2,Ann,4.0,58\n")?;
//! assert_eq!(queries.schema(), table.schema());
//! # Ok::<(), sain_core::Error>(())
//! ```
//!
//! Delimited text is always built. Each other format is a feature: `gzip`, `jsonl`, `clinvar` and
//! `wav` by default, and `image`, `xlsx`, `arrow` and `parquet` on request.

#[cfg(feature = "arrow")]
mod arrow;
mod build;
#[cfg(feature = "clinvar")]
mod clinvar;
mod expression;
mod format;
#[cfg(feature = "jsonl")]
mod json;
mod lexicon;
mod limits;
mod media;
#[cfg(feature = "parquet")]
mod parquet;
mod reader;
mod schema_file;
mod source;
mod stored_schema;
mod summary;
mod text;
mod visits;
mod write;
#[cfg(feature = "xlsx")]
mod xlsx;

use std::path::Path;

#[cfg(feature = "arrow")]
pub use arrow::to_arrow;
#[cfg(feature = "clinvar")]
pub use clinvar::VariationArchives;
pub use expression::Expression;
pub use format::{DateOrder, Decimal};
pub use lexicon::read_lexicon;
pub use limits::Limits;
pub use media::{read_image, read_signal};
pub use reader::Reader;
use sain_core::{Result, Table};
pub use schema_file::SchemaFile;
pub use summary::{ColumnSummary, Summary};
pub use visits::Visits;
pub use write::{CsvWriter, is_start_of_csv, write_csv};
#[cfg(feature = "arrow")]
pub use {arrow_array, arrow_schema};

/// Reads a table file of any supported format, inferring each column's kind. `-` is standard input.
///
/// ```
/// # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../data/cleveland.csv");
/// let table = sain_io::read_table(path)?;
/// assert_eq!((table.len(), table.column("ca")?.missing_count()), (303, 4));
/// # Ok::<(), sain_core::Error>(())
/// ```
pub fn read_table(path: impl AsRef<Path>) -> Result<Table> {
    Reader::new().read(path)
}
