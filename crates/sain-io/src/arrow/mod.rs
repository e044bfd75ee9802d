//! Arrow record batches.

mod arrays;
mod parts;
mod write;

use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow_schema::Schema;
pub(crate) use parts::Parts;
use sain_core::{Error, Field, Kind, Result, Table};
pub use write::to_arrow;

use crate::Reader;
use crate::reader::{Each, whole};
use crate::schema_file::Declaration;
use crate::source::damaged;

impl Reader {
    /// Reads Arrow batches that share a schema. Each column's type gives its kind, unless one is declared.
    ///
    /// ```
    /// use std::sync::Arc;
    /// use sain_io::arrow_array::{ArrayRef, Int32Array, RecordBatch};
    ///
    /// let age: ArrayRef = Arc::new(Int32Array::from(vec![Some(63), None]));
    /// let table = sain_io::Reader::new().read_batches([RecordBatch::try_from_iter([("age", age)])?])?;
    /// assert_eq!(table.column("age")?.missing_count(), 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn read_batches(&self, batches: impl IntoIterator<Item = RecordBatch>) -> Result<Table> {
        let mut batches = batches.into_iter().peekable();
        let first = batches.peek().ok_or_else(|| Error::data("there is no batch", "give at least one"))?;
        let schema = first.schema();
        self.read_arrow(RecordBatchIterator::new(batches.map(Ok), schema))
    }

    /// The same from a stream of batches, which may fail or be empty.
    pub fn read_arrow(&self, batches: impl RecordBatchReader) -> Result<Table> {
        whole(|each| self.read_arrow_in_parts(batches, usize::MAX, each))
    }

    pub(crate) fn read_arrow_in_parts(
        &self,
        batches: impl RecordBatchReader,
        rows: usize,
        each: Each,
    ) -> Result<()> {
        let schema = batches.schema();
        let reader = self.without_index(&schema);
        let mut parts = Parts::new(&reader, &schema, rows, each)?;
        let columns = Vec::from_iter(0..schema.fields().len());
        for batch in batches {
            let batch = batch.map_err(damaged)?;
            if names(batch.schema_ref()) != names(&schema) {
                return Err(Error::data("the batches have different columns", "give them one schema"));
            }
            for start in (0..batch.num_rows()).step_by(rows) {
                parts.push(&batch.slice(start, rows.min(batch.num_rows() - start)), &columns)?;
            }
        }
        parts.finish()
    }

    /// A data frame's index is no criterion. One that has no name, or an identifier's, is found anyway.
    pub(crate) fn without_index(&self, schema: &Schema) -> Self {
        let pandas = schema.metadata().get("pandas").and_then(|text| serde_json::from_str(text).ok());
        let pandas: serde_json::Value = pandas.unwrap_or_default();
        let index = pandas["index_columns"].as_array().into_iter().flatten().filter_map(|name| name.as_str());
        let is_plain = |name: &&str| {
            let is_found = name.starts_with("__index_level_")
                || Field::new(*name, Kind::Nominal).is_named_like_patient();
            !is_found && schema.index_of(name).is_ok()
        };
        let left_out = Declaration { is_identifier: true, ..Declaration::default() };
        self.assuming(index.filter(is_plain).map(|name| (name.trim().to_owned(), left_out.clone())))
    }
}

pub(crate) fn names(schema: &Schema) -> Vec<String> {
    schema.fields().iter().map(|field| field.name().trim().to_owned()).collect()
}
