//! Features of a non-scalar column for a linear model, and the views to choose among.

use sain_core::ndarray::Array2;
use sain_core::{Column, ImageView, Kind, Result, SignalView, Value};
use serde::{Deserialize, Serialize};

use super::coder::{Coder, holds_sounds};
use super::encoder::encode_cells;
use super::sample::divisor;
use super::text::{member_hashes, member_vocabulary, short_key, text_of};
use super::vocabulary::Vocabulary;
use super::{Convolutions, Encoder, ImageTexture, TfIdf};
use crate::valid::{Valid, all_finite, valid};

/// Convolution features are as many as fit in a matrix of this many cells, between these bounds.
const CONVOLUTION_CELLS: usize = 1 << 25;
const FEWEST_CONVOLUTIONS: usize = 336;
const MOST_CONVOLUTIONS: usize = 9996;

/// A share of the mean spread that is added to each feature's own, so that one that hardly varies in
/// training cannot swamp the rest later.
const SPREAD_FLOOR: f64 = 0.02;

/// The kinds that a learner may give a column: its own, unless that is [`SignalView::Auto`].
///
/// ```
/// use sain_core::{Column, Field, Kind, SignalView};
///
/// let ecg = Column::from_values(Field::new("ecg", Kind::Signal(SignalView::Auto)), [vec![0.0, 1.0]])?;
/// assert!(sain_encode::candidate_views(&ecg).contains(&Kind::Signal(SignalView::Convolutions)));
/// # Ok::<(), sain_core::Error>(())
/// ```
pub fn candidate_views(column: &Column) -> Vec<Kind> {
    use SignalView as View;
    let views = match column.kind() {
        Kind::Signal(View::Auto) if holds_sounds(column) => vec![View::sound(), View::Summary],
        Kind::Signal(View::Auto) => {
            vec![View::Convolutions, View::Summary, View::spectrum(), View::spike_rates(), View::warping()]
        }
        chosen => return vec![chosen.clone()],
    };
    views.into_iter().map(Kind::Signal).collect()
}

/// The features of any non-scalar column under its view, ready for a penalised linear model. They are
/// learned without the outcome, and are richer than what a repository stores.
///
/// ```
/// use sain_core::{Column, Field, Kind, SignalView};
/// use sain_encode::{FeatureMatrix, Features};
///
/// let waves = [0.2, 0.5, 0.9].map(|speed| (0..64).map(|t| (speed * t as f64).sin()).collect::<Vec<f64>>());
/// let column = Column::from_values(Field::new("ecg", Kind::Signal(SignalView::spectrum())), waves)?;
/// let (features, matrix) = Features::fit_transform(&column)?;
/// assert!(matches!(&matrix, FeatureMatrix::Dense(rows) if rows.dim() == (3, features.feature_count())));
/// assert_eq!(features.transform(&column)?, matrix);
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Features(#[serde(deserialize_with = "valid")] Extractor);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Extractor {
    Dense { source: DenseSource, means: Vec<f32>, factors: Vec<f32> },
    Sparse(SparseSource),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum DenseSource {
    Convolutions(Convolutions),
    Texture(ImageTexture),
    Stored(Coder),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum SparseSource {
    Text(TfIdf),
    Set(Vocabulary),
}

/// A row of features for each cell. A missing cell has a row of zeros.
#[derive(Clone, Debug, PartialEq)]
pub enum FeatureMatrix {
    /// Over the training cells, each feature has mean 0 and a like spread, and the mean squared length
    /// of a row is 1.
    Dense(Array2<f32>),
    /// Text and sets. A row that is not empty has length 1.
    Sparse(SparseRows),
}

/// The rows of a sparse matrix.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SparseRows(Vec<(Vec<u32>, Vec<f32>)>);

impl SparseRows {
    /// The number of rows.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A row's features, rising, and their values. A row past the end has none.
    pub fn row(&self, row: usize) -> (&[u32], &[f32]) {
        self.0.get(row).map_or((&[], &[]), |(features, values)| (features, values))
    }
}

impl Features {
    /// Learns the features of a column.
    pub fn fit(column: &Column) -> Result<Self> {
        Ok(Self::fit_transform(column)?.0)
    }

    /// [`Self::fit`], then [`Self::transform`] of the same column, encoding it only once.
    pub fn fit_transform(column: &Column) -> Result<(Self, FeatureMatrix)> {
        let sparse =
            |source: SparseSource| source.rows(column).map(|rows| (Self(Extractor::Sparse(source)), rows));
        let source = match column.kind() {
            Kind::Text(view) => return sparse(SparseSource::Text(TfIdf::fit_with_parts(column, view)?)),
            Kind::Set => return sparse(SparseSource::Set(member_vocabulary(column))),
            Kind::Signal(SignalView::Convolutions) => {
                let count =
                    (CONVOLUTION_CELLS / column.len().max(1)).clamp(FEWEST_CONVOLUTIONS, MOST_CONVOLUTIONS);
                DenseSource::Convolutions(Convolutions::fit(column, count)?)
            }
            Kind::Image(ImageView::Grey) => DenseSource::Texture(ImageTexture::fit(column)?),
            _ => DenseSource::Stored(Coder::fit(column)?),
        };
        let rows = source.rows(column)?;
        let (means, factors) = standardisation(&rows, source.feature_count());
        let matrix = standardised(rows, &means, &factors);
        Ok((Self(Extractor::Dense { source, means, factors }), matrix))
    }

    /// The features of cells like those that were fitted.
    pub fn transform(&self, column: &Column) -> Result<FeatureMatrix> {
        match &self.0 {
            Extractor::Dense { source, means, factors } => {
                Ok(standardised(source.rows(column)?, means, factors))
            }
            Extractor::Sparse(source) => source.rows(column),
        }
    }

    /// The number of features.
    pub fn feature_count(&self) -> usize {
        match &self.0 {
            Extractor::Dense { means, .. } => means.len(),
            Extractor::Sparse(source) => source.vocabulary().len(),
        }
    }
}

impl DenseSource {
    fn feature_count(&self) -> usize {
        match self {
            Self::Convolutions(encoder) => encoder.feature_count(),
            Self::Texture(encoder) => encoder.feature_count(),
            Self::Stored(coder) => coder.feature_count(),
        }
    }

    fn rows(&self, column: &Column) -> Result<Vec<Option<Vec<f32>>>> {
        encode_cells(column, |value| {
            let features = match self {
                Self::Convolutions(encoder) => encoder.encode(value)?,
                Self::Texture(encoder) => encoder.encode(value)?,
                Self::Stored(coder) => coder.features(&coder.words(value)?),
            };
            Ok(features.iter().map(|&feature| feature as f32).collect())
        })
    }
}

/// What to subtract from each feature, and what to multiply it by.
fn standardisation(rows: &[Option<Vec<f32>>], width: usize) -> (Vec<f32>, Vec<f32>) {
    let count = rows.iter().flatten().count().max(1) as f64;
    let (mut means, mut variances) = (vec![0.0; width], vec![0.0; width]);
    for row in rows.iter().flatten() {
        means.iter_mut().zip(row).for_each(|(sum, &x)| *sum += f64::from(x));
    }
    let means: Vec<f32> = means.iter().map(|sum| (sum / count) as f32).collect();
    for row in rows.iter().flatten() {
        let squares = row.iter().zip(&means).map(|(x, mean)| f64::from(x - mean) * f64::from(x - mean));
        variances.iter_mut().zip(squares).for_each(|(sum, square)| *sum += square);
    }
    let spreads: Vec<f64> = variances.iter().map(|sum| (sum / count).sqrt()).collect();
    let floor = SPREAD_FLOOR * spreads.iter().sum::<f64>() / width as f64;
    let factor = |spread: f64| if spread > 1e-12 { 1.0 / (spread + floor) } else { 0.0 };
    let length = divisor(spreads.iter().map(|&spread| (spread * factor(spread)).powi(2)).sum::<f64>().sqrt());
    (means, spreads.iter().map(|&spread| (factor(spread) / length) as f32).collect())
}

fn standardised(rows: Vec<Option<Vec<f32>>>, means: &[f32], factors: &[f32]) -> FeatureMatrix {
    let mut matrix = Array2::zeros((rows.len(), means.len()));
    for (mut slots, row) in matrix.rows_mut().into_iter().zip(rows) {
        let features =
            row.iter().flatten().zip(means).zip(factors).map(|((x, mean), factor)| (x - mean) * factor);
        slots.iter_mut().zip(features).for_each(|(slot, feature)| *slot = feature);
    }
    FeatureMatrix::Dense(matrix)
}

impl SparseSource {
    fn vocabulary(&self) -> &Vocabulary {
        match self {
            Self::Text(encoder) => &encoder.vocabulary,
            Self::Set(vocabulary) => vocabulary,
        }
    }

    fn rows(&self, column: &Column) -> Result<FeatureMatrix> {
        let rows = encode_cells(column, |value| self.row(value))?;
        Ok(FeatureMatrix::Sparse(SparseRows(rows.into_iter().map(Option::unwrap_or_default).collect())))
    }

    fn row(&self, value: &Value) -> Result<(Vec<u32>, Vec<f32>)> {
        let mut entries: Vec<(u32, f32)> = match self {
            Self::Text(encoder) => encoder.vector(text_of(value)?).entries().collect(),
            Self::Set(_) => member_hashes(value)?.into_iter().map(|hash| (short_key(hash), 1.0)).collect(),
        };
        entries.dedup_by_key(|entry| entry.0);
        let known = |(key, weight)| Some((self.vocabulary().position(key)? as u32, weight));
        let (features, mut weights): (Vec<u32>, Vec<f32>) = entries.into_iter().filter_map(known).unzip();
        let length = divisor(weights.iter().map(|&weight| f64::from(weight * weight)).sum::<f64>().sqrt());
        weights.iter_mut().for_each(|weight| *weight /= length as f32);
        Ok((features, weights))
    }
}

impl Valid for Extractor {
    fn is_valid(&self) -> bool {
        match self {
            Self::Sparse(source) => source.vocabulary().is_valid(),
            Self::Dense { source, means, factors } => {
                let is_valid = match source {
                    DenseSource::Convolutions(encoder) => encoder.is_valid(),
                    DenseSource::Texture(encoder) => encoder.is_valid(),
                    DenseSource::Stored(coder) => coder.is_valid(),
                };
                is_valid
                    && [means, factors]
                        .iter()
                        .all(|each| each.len() == source.feature_count() && all_finite(each))
            }
        }
    }
}
