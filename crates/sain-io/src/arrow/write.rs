use std::sync::Arc;

use arrow_array::builder::{BooleanBuilder, Float64Builder, LargeListBuilder, LargeStringBuilder};
use arrow_array::{
    ArrayRef, BooleanArray, Date32Array, DictionaryArray, Float64Array, Int32Array, LargeStringArray,
    RecordBatch, RecordBatchOptions, TimestampMillisecondArray,
};
use arrow_schema::{Field, Schema};
use sain_core::{Cells, Column, Error, Kind, Labels, Result, Role, Table, Value, truth_of};

/// A table as one Arrow batch, which [`Reader::read_batches`](crate::Reader::read_batches) reads back.
///
/// Categories become dictionaries, which are ordered if the kind is. Vectors, sets and bits become lists, and
/// signals and images lists of channels or rows. Roles are not carried; [`SchemaFile::of`](crate::SchemaFile::of) has them.
///
/// ```
/// use sain_core::{Column, Table};
/// let batch = sain_io::to_arrow(&Table::new([Column::numeric("age", [63.0, f64::NAN])])?)?;
/// assert_eq!(batch.column(0).null_count(), 1);
/// # Ok::<(), sain_core::Error>(())
/// ```
pub fn to_arrow(table: &Table) -> Result<RecordBatch> {
    let arrays: Vec<ArrayRef> = table.columns().iter().map(array).collect();
    let field = |(column, array): (&Column, &ArrayRef)| {
        Field::new(column.name(), array.data_type().clone(), true)
            .with_dict_is_ordered(matches!(column.kind(), Kind::Ordinal(_)))
    };
    let schema = Schema::new(table.columns().iter().zip(&arrays).map(field).collect::<Vec<_>>());
    let options = RecordBatchOptions::new().with_row_count(Some(table.len()));
    RecordBatch::try_new_with_options(Arc::new(schema), arrays, &options)
        .map_err(|error| Error::External(error.into()))
}

fn array(column: &Column) -> ArrayRef {
    match column.cells() {
        Cells::Numbers(numbers) => {
            let cells = numbers.iter().map(|&x| (!x.is_nan()).then_some(x));
            match column.kind() {
                Kind::Numeric => Arc::new(Float64Array::from_iter(cells)),
                _ if cells.clone().flatten().all(|days| days.fract() == 0.0) => {
                    Arc::new(Date32Array::from_iter(cells.map(|days| Some(days? as i32))))
                }
                _ => Arc::new(TimestampMillisecondArray::from_iter(
                    cells.map(|days| Some((days? * 86_400e3).round() as i64)),
                )),
            }
        }
        Cells::Labels(labels) => labelled(column, labels),
        Cells::Values(values) => listed(column.kind(), values),
    }
}

fn labelled(column: &Column, labels: &Labels) -> ArrayRef {
    let levels = match column.kind() {
        _ if matches!(column.field().role, Role::Key | Role::Group) => {
            return Arc::new(LargeStringArray::from_iter(labels.iter()));
        }
        Kind::Boolean if labels.levels().iter().all(|level| truth_of(level).is_some()) => {
            return Arc::new(BooleanArray::from_iter(labels.iter().map(|label| truth_of(label?))));
        }
        Kind::Ordinal(order) => order,
        _ => labels.levels(),
    };
    let positions = labels.positions_in(levels);
    let keys = Int32Array::from_iter((0..labels.len()).map(|row| Some(positions[labels.code(row)?]? as i32)));
    Arc::new(DictionaryArray::new(keys, Arc::new(LargeStringArray::from_iter_values(levels))))
}

fn listed(kind: &Kind, values: &[Value]) -> ArrayRef {
    let numbers = |numbers: &[f64]| numbers.iter().copied().map(Some).collect::<Vec<_>>();
    let mut sets = LargeListBuilder::new(LargeStringBuilder::new());
    let mut bits = LargeListBuilder::new(BooleanBuilder::new());
    let mut vectors = LargeListBuilder::new(Float64Builder::new());
    let mut grids = LargeListBuilder::new(LargeListBuilder::new(Float64Builder::new()));
    for value in values {
        match (value, kind) {
            (Value::Set(members), _) => sets.append_value(members.iter().map(Some)),
            (Value::Bits(all), _) => bits.append_value(all.iter().copied().map(Some)),
            (Value::Vector(all), _) => vectors.append_value(numbers(all)),
            (Value::Signal(signal), _) => {
                grids.append_value(signal.channels().map(|channel| Some(numbers(channel))))
            }
            (Value::Image(image), _) => {
                let rows = image.pixels().chunks(image.width());
                grids.append_value(rows.map(|row| Some(row.iter().map(|&pixel| Some(f64::from(pixel))))));
            }
            (_, Kind::Set) => sets.append_null(),
            (_, Kind::Bits) => bits.append_null(),
            (_, Kind::Signal(_) | Kind::Image(_)) => grids.append_null(),
            _ => vectors.append_null(),
        }
    }
    match kind {
        Kind::Text(_) => Arc::new(LargeStringArray::from_iter(values.iter().map(Value::as_text))),
        Kind::Set => Arc::new(sets.finish()),
        Kind::Bits => Arc::new(bits.finish()),
        Kind::Signal(_) | Kind::Image(_) => Arc::new(grids.finish()),
        _ => Arc::new(vectors.finish()),
    }
}
