//! The trait that the built-in encoders share with a user's own.

use rayon::prelude::*;
use sain_core::ndarray::Array2;
use sain_core::{Column, Error, Kind, Result, Value};

/// Turns a cell into a fixed number of features.
///
/// Implement it to bring a representation of your own into a table, as one criterion
/// ([`Self::embed`]) or as one criterion a feature ([`Self::columns`]).
///
/// ```
/// use sain_core::{Column, Field, Kind, Result, TextView, Value};
/// use sain_encode::Encoder;
///
/// struct Tone;
///
/// impl Encoder for Tone {
///     fn feature_count(&self) -> usize {
///         2
///     }
///     fn encode(&self, value: &Value) -> Result<Vec<f64>> {
///         let text = value.as_text().unwrap_or_default();
///         Ok(vec![text.matches('!').count() as f64, text.matches('?').count() as f64])
///     }
/// }
///
/// let notes = Column::from_values(Field::new("note", Kind::Text(TextView::TfIdf)), [Some("Pain!!"), None])?;
/// let tone = Tone.embed(&notes)?;
/// assert_eq!((tone.get(0), tone.get(1)), (vec![2.0, 0.0].into(), Value::Missing));
/// # Ok::<(), sain_core::Error>(())
/// ```
pub trait Encoder: Send + Sync {
    /// The length of what [`Self::encode`] gives.
    fn feature_count(&self) -> usize;

    /// The finite features of a cell that is not missing.
    fn encode(&self, value: &Value) -> Result<Vec<f64>>;

    /// A row of features for each cell. A missing cell gives a row of NaN.
    fn transform(&self, column: &Column) -> Result<Array2<f64>> {
        let count = self.feature_count();
        let rows = encode_cells(column, |value| match self.encode(value)? {
            features if features.len() == count && features.iter().all(|x| x.is_finite()) => Ok(features),
            _ => Err(Error::data(
                format!("the encoder did not give the {count} finite features that it declares"),
                "mend the encoder, or fit it on cells like this one",
            )),
        })?;
        let feature =
            |(row, at): (usize, usize)| rows[row].as_ref().map_or(f64::NAN, |features| features[at]);
        Ok(Array2::from_shape_fn((rows.len(), count), feature))
    }

    /// The column with its features in place of its cells, as a [`Kind::Embedding`].
    fn embed(&self, column: &Column) -> Result<Column> {
        let matrix = self.transform(column)?;
        let mut field = column.field().clone();
        field.kind = Kind::Embedding;
        Column::from_values(
            field,
            (0..column.len()).map(|row| (!column.is_missing(row)).then(|| matrix.row(row).to_vec())),
        )
    }

    /// A numeric column for each feature, called `name_0`, `name_1` and so on after the column.
    fn columns(&self, column: &Column) -> Result<Vec<Column>> {
        let matrix = self.transform(column)?;
        let numeric =
            |at| Column::numeric(format!("{}_{at}", column.name()), matrix.column(at).iter().copied());
        Ok((0..matrix.ncols()).map(numeric).collect())
    }
}

/// Encodes the cells that are present, in parallel. An error is that of the first row at fault.
pub(super) fn encode_cells<T: Send>(
    column: &Column,
    encode: impl Fn(&Value) -> Result<T> + Sync,
) -> Result<Vec<Option<T>>> {
    let encode_row = |row| match column.get(row) {
        Value::Missing => Ok(None),
        value => encode(&value).map(Some).map_err(|error| error.in_row(row).in_column(column.name())),
    };
    (0..column.len()).into_par_iter().map(encode_row).collect::<Vec<_>>().into_iter().collect()
}

pub(super) fn unsuited(value: &Value, expected: &str) -> Error {
    Error::data(format!("\"{value:.40}\" is not {expected}"), "mend the cell or the column's kind")
}
