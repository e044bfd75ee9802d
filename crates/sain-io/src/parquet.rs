//! Parquet files.

use std::panic::{AssertUnwindSafe, catch_unwind};

use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use sain_core::{Result, Table};

use crate::source::damaged;
use crate::{Reader, arrow};

const BATCH_ROWS: usize = 256;
/// Decoded text carries offsets and spare capacity, and labels pack far better here than in CSV.
const TEXT_ALLOWANCE: usize = 16;

pub(crate) fn read(reader: &Reader, bytes: Vec<u8>) -> Result<Table> {
    // The decoder panics on some damaged pages.
    catch_unwind(AssertUnwindSafe(|| decode(reader, bytes)))
        .unwrap_or_else(|_| Err(damaged("a page is damaged")))
}

fn decode(reader: &Reader, bytes: Vec<u8>) -> Result<Table> {
    let (packed, limits) = (bytes.len(), &reader.limits);
    let file = ParquetRecordBatchReaderBuilder::try_new(bytes::Bytes::from(bytes)).map_err(damaged)?;
    let size = |declared: i64| usize::try_from(declared).unwrap_or(usize::MAX);
    let groups = file.metadata().row_groups();
    let rows = groups.iter().map(|group| size(group.num_rows())).fold(0, usize::saturating_add);
    let chunks = groups.iter().flat_map(|group| group.columns());
    limits.check_unpacked(
        chunks.map(|chunk| size(chunk.uncompressed_size())).fold(0, usize::saturating_add),
        packed,
    )?;

    let reader = reader.assuming_kinds(file.schema());
    let mut builder = arrow::builder(&reader, file.schema())?;
    let columns: Vec<usize> =
        (0..file.schema().fields().len()).filter(|&column| builder.reads(column)).collect();
    limits.check_shape(rows, columns.len(), packed)?;
    let projection = ProjectionMask::roots(file.parquet_schema(), columns.iter().copied());
    let mut text_bytes = 0;
    for batch in file.with_projection(projection).with_batch_size(BATCH_ROWS).build().map_err(damaged)? {
        let batch = batch.map_err(damaged)?;
        // The metadata counts a word of a dictionary once, however many rows repeat it.
        let texts = batch.columns().iter().filter(|column| column.data_type().primitive_width().is_none());
        text_bytes += texts.map(|column| column.get_buffer_memory_size()).sum::<usize>();
        limits.check_unpacked(text_bytes / TEXT_ALLOWANCE, packed)?;
        arrow::push(&mut builder, &batch, &columns)?;
    }
    builder.finish()
}
