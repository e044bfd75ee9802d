//! Parquet files, and folders of them.

mod folder;

use std::fs::File;
use std::io::Read;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

use arrow_array::{Array, RecordBatch, RecordBatchOptions};
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use folder::Partition;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::Type;
use parquet::file::reader::ChunkReader;
use sain_core::{Error, Result, Table};

use crate::arrow::Parts;
use crate::reader::{Each, whole};
use crate::source::damaged;
use crate::{Reader, arrow};

const BATCH_CELLS: usize = 1 << 17;
/// A list's words are copied for each row, so their size is checked after few rows.
const NESTED_BATCH_ROWS: usize = 256;
/// Decoded lists carry offsets and spare capacity, and runs and gaps pack far better here than in CSV.
const ALLOWANCE: usize = 16;

/// Whether the path is a folder, or a Parquet file that can be read in any order.
pub(crate) fn is_at(path: &Path) -> bool {
    let mut start = [0; 5];
    let is_file = path.is_file() && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok();
    path.is_dir() || is_file && start == *b"PAR1\x15"
}

pub(crate) fn read_bytes(reader: &Reader, bytes: Vec<u8>) -> Result<Table> {
    let bytes = bytes::Bytes::from(bytes);
    whole(|each| read(reader, &[(|| Ok(bytes.clone()), Vec::new())], usize::MAX, each))
}

pub(crate) fn read_path(reader: &Reader, path: &Path, rows: usize, each: Each) -> Result<()> {
    let files = folder::files(path)?.into_iter();
    let files = files
        .map(|(path, partitions)| (move || File::open(&path).map_err(|it| Error::io(&path, it)), partitions));
    read(reader, &Vec::from_iter(files), rows, each)
}

/// The decoder panics on some damaged pages.
fn decoded<T, E: std::fmt::Display>(decode: impl FnOnce() -> Result<T, E>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(decode)).map_err(|_| damaged("a page is damaged"))?.map_err(damaged)
}

/// The file's metadata, with the types that its columns are best decoded to.
fn metadata(file: &impl ChunkReader) -> Result<ArrowReaderMetadata> {
    let stated = decoded(|| ArrowReaderMetadata::load(file, ArrowReaderOptions::new()))?;
    let best = |(field, column): (&Arc<Field>, &Arc<parquet::schema::types::Type>)| match field.data_type() {
        // A word is then decoded once, however many rows repeat it.
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => {
            let words = DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into());
            Field::clone(field).with_data_type(words)
        }
        // Nanoseconds overflow after the year 2262.
        DataType::Timestamp(..) if column.is_primitive() && column.get_physical_type() == Type::INT96 => {
            Field::clone(field).with_data_type(DataType::Timestamp(TimeUnit::Microsecond, None))
        }
        _ => Field::clone(field),
    };
    let fields = stated.schema().fields().iter().zip(stated.parquet_schema().root_schema().get_fields());
    let schema =
        Schema::new_with_metadata(fields.map(best).collect::<Vec<_>>(), stated.schema().metadata().clone());
    let options = ArrowReaderOptions::new().with_schema(Arc::new(schema));
    decoded(|| ArrowReaderMetadata::try_new(Arc::clone(stated.metadata()), options))
}

fn read<F: ChunkReader + 'static>(
    reader: &Reader,
    files: &[(impl Fn() -> Result<F>, Vec<Partition>)],
    part_rows: usize,
    each: Each,
) -> Result<()> {
    let stored = Arc::clone(metadata(&files[0].0()?)?.schema());
    let is_added = |partition: &&Partition| stored.index_of(partition.name()).is_err();
    let added = files[0].1.iter().filter(is_added).map(Partition::field);
    let schema = Schema::new(stored.fields().iter().cloned().chain(added).collect::<Vec<_>>());
    let reader = &reader.without_index(&stored);
    let mut parts = Parts::new(reader, &schema, part_rows, each)?;
    let columns: Vec<usize> = (0..schema.fields().len()).filter(|&at| parts.reads(at)).collect();
    let own = &columns[..columns.partition_point(|&at| at < stored.fields().len())];
    let is_nested = own.iter().any(|&at| stored.field(at).data_type().is_nested());
    let batch_rows = if is_nested { NESTED_BATCH_ROWS } else { (BATCH_CELLS / own.len().max(1)).max(1024) };

    for (open, partitions) in files {
        let file = open()?;
        let (metadata, packed) = (metadata(&file)?, file.len() as usize);
        if arrow::names(metadata.schema()) != arrow::names(&stored) {
            return Err(Error::data("the files have different columns", "give them one schema"));
        }
        let mut unpacked = 0;
        // A batch that spans two row groups would lose their dictionaries.
        for (index, group) in metadata.metadata().row_groups().iter().enumerate() {
            let size = |stated: i64| usize::try_from(stated).unwrap_or(usize::MAX);
            let pages = group.columns().iter().map(|chunk| size(chunk.uncompressed_size()));
            reader.limits.check_unpacked(pages.fold(0, usize::saturating_add), packed)?;
            let batches = ParquetRecordBatchReaderBuilder::new_with_metadata(open()?, metadata.clone())
                .with_projection(ProjectionMask::roots(metadata.parquet_schema(), own.iter().copied()))
                .with_row_groups(vec![index])
                .with_batch_size(batch_rows.min(part_rows.max(1)));
            let mut batches = decoded(|| batches.build())?;
            while let Some(batch) = decoded(|| batches.next().transpose())? {
                let lists = batch.columns().iter().filter(|array| array.data_type().is_nested());
                unpacked += 2 * batch.num_rows() * own.len()
                    + lists.map(Array::get_buffer_memory_size).sum::<usize>();
                reader.limits.check_unpacked(unpacked / ALLOWANCE, packed)?;
                if parts.is_full() {
                    unpacked = 0;
                }
                let names = columns[own.len()..].iter().map(|&at| schema.field(at).name());
                let batch = with_partitions(
                    batch,
                    names.filter_map(|name| partitions.iter().find(|it| it.name() == name)),
                )?;
                parts.push(&batch, &columns)?;
            }
        }
    }
    parts.finish()
}

fn with_partitions<'a>(
    batch: RecordBatch,
    partitions: impl Iterator<Item = &'a Partition>,
) -> Result<RecordBatch> {
    let (schema, mut arrays, rows) = batch.into_parts();
    let mut fields = schema.fields().to_vec();
    for partition in partitions {
        fields.push(partition.field());
        arrays.push(partition.repeated(rows));
    }
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), arrays, &options).map_err(damaged)
}
