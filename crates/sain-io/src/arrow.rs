//! Arrow record batches.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, RecordBatch, downcast_integer_array, downcast_temporal_array};
use arrow_schema::{DataType, Schema};
use sain_core::{Error, Kind, Result, Table};

use crate::Reader;
use crate::build::Builder;
use crate::schema_file::Declaration;

/// Whole numbers up to this size are exact as `f64`.
const EXACT_WHOLE: f64 = (1_u64 << 53) as f64;

enum Cell<'a> {
    Missing,
    Number(f64),
    Text(std::borrow::Cow<'a, str>),
}

type Cells<'a> = Box<dyn Fn(usize) -> Cell<'a> + 'a>;

impl Reader {
    /// Reads Arrow batches that share a schema. Dictionary columns are categorical; the rest is
    /// declared and inferred as in a file.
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
        let reader = self.assuming_kinds(&schema);
        let mut builder = builder(&reader, &schema)?;
        for batch in batches {
            if !batch.schema().fields().iter().map(|f| f.name()).eq(schema.fields().iter().map(|f| f.name()))
            {
                return Err(Error::data("the batches have different columns", "give them one schema"));
            }
            push(&mut builder, &batch, &Vec::from_iter(0..batch.num_columns()))?;
        }
        builder.finish()
    }

    pub(crate) fn assuming_kinds(&self, schema: &Schema) -> Self {
        let coded =
            schema.fields().iter().filter(|field| matches!(field.data_type(), DataType::Dictionary(..)));
        let coded =
            coded.filter(|field| !sain_core::Field::new(field.name(), Kind::Nominal).is_named_like_id());
        let nominal = Declaration { kind: Some(Kind::Nominal), ..Declaration::default() };
        self.assuming(coded.map(|field| (field.name().trim().to_owned(), nominal.clone())))
    }
}

pub(crate) fn builder<'a>(reader: &'a Reader, schema: &Schema) -> Result<Builder<'a>> {
    let names = schema.fields().iter().map(|field| field.name().trim().to_owned()).collect();
    Builder::new(reader, names, Vec::new())
}

/// Adds a batch whose columns are the builder's `columns`.
pub(crate) fn push(builder: &mut Builder, batch: &RecordBatch, columns: &[usize]) -> Result<()> {
    let mut sources = Vec::new();
    for ((&column, array), field) in columns.iter().zip(batch.columns()).zip(batch.schema_ref().fields()) {
        if builder.reads(column) {
            let unread = || {
                Error::data(format!("{} is not read", array.data_type()), "convert the column, or ignore it")
            };
            sources.push((column, cells(array).ok_or_else(|| unread().in_column(field.name()))?));
        }
    }
    for row in 0..batch.num_rows() {
        builder.start_row(0)?;
        for (column, cells) in &sources {
            match cells(row) {
                Cell::Missing => builder.push(*column, "")?,
                Cell::Number(number) => builder.push_number(*column, number, &number)?,
                Cell::Text(text) => builder.push(*column, &text)?,
            }
        }
    }
    Ok(())
}

fn text(value: impl ToString) -> Cell<'static> {
    Cell::Text(value.to_string().into())
}

fn cells(array: &dyn Array) -> Option<Cells<'_>> {
    let (present, nulls) = (present_cells(array)?, array.logical_nulls());
    Some(match nulls {
        Some(nulls) => Box::new(move |row| if nulls.is_null(row) { Cell::Missing } else { present(row) }),
        None => present,
    })
}

fn present_cells<'a>(array: &'a dyn Array) -> Option<Cells<'a>> {
    fn each<'a, A: 'a>(array: &'a A, cell: impl Fn(&'a A, usize) -> Cell<'a> + 'a) -> Cells<'a> {
        Box::new(move |row| cell(array, row))
    }
    // By way of its shortest spelling, 2.3 stays 2.3 and does not become 2.299999952.
    let short = |spelling: String| spelling.parse().map_or(Cell::Missing, Cell::Number);
    Some(match array.data_type() {
        DataType::Null => Box::new(|_| Cell::Missing),
        DataType::Boolean => each(array.as_boolean(), |array, row| text(array.value(row))),
        DataType::Float64 => {
            each(array.as_primitive::<Float64Type>(), |array, row| Cell::Number(array.value(row)))
        }
        DataType::Float32 => {
            each(array.as_primitive::<Float32Type>(), move |a, row| short(a.value(row).to_string()))
        }
        DataType::Float16 => {
            each(array.as_primitive::<Float16Type>(), move |a, row| short(a.value(row).to_string()))
        }
        DataType::Decimal128(..) => {
            each(array.as_primitive::<Decimal128Type>(), move |a, row| short(a.value_as_string(row)))
        }
        DataType::Utf8 => each(array.as_string::<i32>(), |array, row| Cell::Text(array.value(row).into())),
        DataType::LargeUtf8 => {
            each(array.as_string::<i64>(), |array, row| Cell::Text(array.value(row).into()))
        }
        DataType::Utf8View => each(array.as_string_view(), |array, row| Cell::Text(array.value(row).into())),
        DataType::List(_) => lists(array, |array, row| array.as_list::<i32>().value(row))?,
        DataType::LargeList(_) => lists(array, |array, row| array.as_list::<i64>().value(row))?,
        DataType::FixedSizeList(..) => lists(array, |array, row| array.as_fixed_size_list().value(row))?,
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let values = cells(dictionary.values())?;
            let keys = if dictionary.values().is_empty() { Vec::new() } else { dictionary.normalized_keys() };
            Box::new(move |row| keys.get(row).map_or(Cell::Missing, |&key| values(key)))
        }
        DataType::Date32 | DataType::Date64 | DataType::Timestamp(..) => downcast_temporal_array!(
            array => each(array, |array, row| array.value_as_datetime(row).map_or(text("out of range"), text)),
            _ => return None
        ),
        _ => downcast_integer_array!(
            array => each(array, |array, row| match array.value(row) as f64 {
                number if number.abs() < EXACT_WHOLE => Cell::Number(number),
                _ => text(array.value(row)),
            }),
            _ => return None
        ),
    })
}

/// Lists in their JSON spelling, which is how the cells of signals, vectors and sets are written.
fn lists<'a>(array: &'a dyn Array, members: fn(&dyn Array, usize) -> ArrayRef) -> Option<Cells<'a>> {
    if !array.is_empty() {
        drop(cells(&members(array, 0))?);
    }
    Some(Box::new(move |row| {
        let members = members(array, row);
        let is_nested = members.data_type().is_nested();
        let Some(cells) = cells(&members) else { return Cell::Missing };
        let written = (0..members.len()).map(|member| match cells(member) {
            Cell::Missing => "null".to_owned(),
            Cell::Number(number) => number.to_string(),
            Cell::Text(list) if is_nested => list.into_owned(),
            Cell::Text(word) => serde_json::Value::from(word).to_string(),
        });
        text(format_args!("[{}]", written.collect::<Vec<_>>().join(",")))
    }))
}
