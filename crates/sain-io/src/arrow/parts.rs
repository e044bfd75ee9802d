use arrow_array::RecordBatch;
use arrow_schema::Schema;
use sain_core::{RecordId, Result, Role, Table};

use super::{arrays, names};
use crate::Reader;
use crate::build::Builder;
use crate::reader::Each;

/// Collects batches into tables of about so many rows. The first table settles the kinds and roles.
pub(crate) struct Parts<'a, 'b> {
    reader: &'a Reader,
    schema: &'a Schema,
    builder: Builder<'a>,
    most_rows: usize,
    first: Option<sain_core::Schema>,
    earlier_rows: usize,
    each: Each<'b>,
}

impl<'a, 'b> Parts<'a, 'b> {
    pub(crate) fn new(
        reader: &'a Reader,
        schema: &'a Schema,
        most_rows: usize,
        each: Each<'b>,
    ) -> Result<Self> {
        let builder = Builder::new(reader, names(schema), Vec::new())?.typed();
        let mut parts =
            Self { reader, schema, builder, most_rows: most_rows.max(1), first: None, earlier_rows: 0, each };
        // Even with no rows, the columns then have their kinds.
        parts.push(
            &RecordBatch::new_empty(schema.clone().into()),
            &Vec::from_iter(0..schema.fields().len()),
        )?;
        Ok(parts)
    }

    #[cfg(feature = "parquet")]
    pub(crate) fn reads(&self, column: usize) -> bool {
        self.builder.reads(column)
    }

    pub(crate) fn is_full(&self) -> bool {
        self.builder.rows() >= self.most_rows
    }

    /// Adds a batch that holds these of the schema's columns, which are in rising order.
    pub(crate) fn push(&mut self, batch: &RecordBatch, columns: &[usize]) -> Result<()> {
        if self.is_full() {
            self.hand_over(false)?;
        }
        self.builder.push_rows(batch.num_rows(), |column, typed, earlier| {
            let Ok(at) = columns.binary_search(&column) else { return Ok(()) };
            let is_ordered = batch.schema_ref().field(at).dict_is_ordered() == Some(true);
            arrays::extend(typed, earlier, batch.column(at), is_ordered, &self.reader.limits)
        })
    }

    pub(crate) fn finish(mut self) -> Result<()> {
        self.hand_over(true)
    }

    fn hand_over(&mut self, is_last: bool) -> Result<()> {
        let next = Builder::new(self.reader, names(self.schema), Vec::new())?.typed().continuing();
        let mut table = std::mem::replace(&mut self.builder, next).finish()?;
        let rows = self.earlier_rows..self.earlier_rows + table.len();
        self.earlier_rows = rows.end;
        match &self.first {
            _ if self.reader.reads_only_declared => {}
            Some(first) => {
                let columns = table.conform(first)?.columns().to_vec();
                table = Table::of_ids(rows.map(|row| RecordId(row as u64))).with_columns(columns)?;
            }
            None if is_last => {}
            None => {
                // A patient may yet return in a later part.
                let patient = table.patient_column().filter(|column| column.field().is_guessed());
                if let Some(name) = patient.map(|column| column.name().to_owned()) {
                    table = table.with_role(&name, Role::Group)?;
                }
                self.first = Some(table.schema());
            }
        }
        (self.each)(table)
    }
}
