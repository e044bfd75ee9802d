//! Principal components of a numeric matrix.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, aview1};
use rayon::prelude::*;
use sain_core::{Configurable, Error, Result};
use sain_stats::Spectrum;
use serde::{Deserialize, Serialize};

use super::products::cross_products;
use super::scores::{Loadings, TILE_ROWS};
use super::{Keep, Pca, PcaSolver};

/// The matrix that is decomposed is square on the shorter side, and takes cubic time.
const LONGEST_SHORTER_SIDE: usize = 10_000;
/// Rows are centred and projected this many at a time.
const BLOCK_ROWS: usize = 256;

/// Fitted principal components: a map from rows of numbers to scores, and back.
///
/// Each component's sign makes its largest loading positive.
///
/// ```
/// use sain_core::ndarray::array;
/// use sain_infer::Pca;
///
/// let rows = array![[1.0, 10.0], [2.0, 20.0], [4.0, 40.0]];
/// let projection = Pca::new().fit_matrix(rows.view())?;
/// let scores = projection.transform(rows.view())?;
/// assert_eq!(scores.dim(), (3, 1));
/// assert!((projection.inverse_transform(scores.view())?[[2, 1]] - 40.0).abs() < 1e-12);
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Form")]
pub struct Projection {
    means: Array1<f64>,
    scales: Array1<f64>,
    loadings: Array2<f64>,
    variances: Vec<f64>,
    total_variance: f64,
    /// One over each scale.
    #[serde(skip)]
    factors: Vec<f64>,
    #[serde(skip)]
    arranged: Loadings,
}

#[derive(Deserialize)]
struct Form {
    means: Array1<f64>,
    scales: Array1<f64>,
    loadings: Array2<f64>,
    variances: Vec<f64>,
    total_variance: f64,
}

impl TryFrom<Form> for Projection {
    type Error = Error;

    fn try_from(Form { means, scales, loadings, variances, total_variance }: Form) -> Result<Self> {
        let has_shape = loadings.dim() == (variances.len(), means.len()) && scales.len() == means.len();
        crate::require_stored(has_shape && !loadings.is_empty(), "loadings")?;
        let (factors, arranged) =
            (scales.iter().map(|scale| scale.recip()).collect(), Loadings::new(loadings.view()));
        Ok(Self { means, scales, loadings, variances, total_variance, factors, arranged })
    }
}

/// Each column's weighted mean and sum of squared deviations. `matrix` has at least one row.
pub(super) fn moments(matrix: ArrayView2<f64>, weights: Option<&[f64]>) -> (Array1<f64>, Array1<f64>) {
    // Measuring from the first row leaves a constant column exactly 0, and a large offset harmless.
    let (matrix, width) = (matrix.as_standard_layout(), matrix.ncols());
    let cells = matrix.as_slice().unwrap_or_default();
    let (mut sums, mut squares, mut total) = (vec![0.0; width], vec![0.0; width], 0.0);
    fearless_simd::dispatch!(fearless_simd::Level::new(), _simd => {
        for (at, row) in cells.chunks_exact(width).enumerate() {
            let weight = weights.map_or(1.0, |weights| weights[at]);
            total += weight;
            for (((x, first), sum), square) in row.iter().zip(cells).zip(&mut sums).zip(&mut squares) {
                *sum += weight * (x - first);
                *square += weight * (x - first) * (x - first);
            }
        }
    });
    let shifts = Array1::from(sums) / total;
    let squares = (Array1::from(squares) - &shifts * &shifts * total).mapv_into(f64::abs);
    (shifts + matrix.row(0), squares)
}

impl Projection {
    /// `is_scaled(column)` says whether a column is divided by its standard deviation.
    pub(super) fn fit(
        pca: &Pca,
        matrix: ArrayView2<f64>,
        weights: Option<&[f64]>,
        is_scaled: impl Fn(usize) -> bool,
    ) -> Result<Self> {
        pca.check_parameters()?;
        let (rows, width) = matrix.dim();
        if matrix.is_empty() {
            return Err(Error::data(format!("the matrix is {rows} by {width}"), "give a row and a column"));
        }
        if rows.min(width) > LONGEST_SHORTER_SIDE {
            return Err(Error::limit(LONGEST_SHORTER_SIDE as u64, "rows and columns alike in a PCA"));
        }
        let matrix = matrix.as_standard_layout();
        let (means, squares) = moments(matrix.view(), weights);
        if !squares.sum().is_finite() {
            return Err(unusable(matrix.view()));
        }
        let total: f64 = weights.map_or(rows as f64, |weights| weights.iter().sum());
        // n − 1, unless the weights are too light to stand for two rows.
        let freedom = (total - 1.0).max(total / 2.0);
        let scale = |column: usize| match (squares[column] / freedom).sqrt() {
            deviation if deviation.is_normal() && is_scaled(column) => deviation,
            _ => 1.0,
        };
        let scales = Array1::from_shape_fn(width, scale);
        let total_variance = (&squares / &scales / &scales).sum() / freedom;

        let root = |row: usize| (weights.map_or(1.0, |weights| weights[row]) / freedom).sqrt();
        let centred = Centred {
            cells: matrix.as_slice().unwrap_or_default(),
            means: means.to_vec(),
            factors: scales.iter().map(|scale| scale.recip()).collect(),
            roots: (0..rows).map(root).collect(),
        };
        let count = |variances: &[f64]| pca.keep.count(variances, total_variance, (rows, width));
        let (variances, mut loadings) = match pca.solver {
            _ if total_variance == 0.0 => (vec![0.0], Array2::zeros((1, width))),
            PcaSolver::Rust => centred.decompose(count)?,
            #[cfg(feature = "lapack")]
            PcaSolver::Lapack => centred.decompose_by_lapack(count)?,
        };
        for mut loading in loadings.rows_mut() {
            // The margin keeps rounding from choosing between loadings of equal size.
            let larger = |best: f64, &x: &f64| if x.abs() > best.abs() * (1.0 + 1e-9) { x } else { best };
            if loading.iter().fold(0.0, larger) < 0.0 {
                loading *= -1.0;
            }
        }
        Form { means, scales, loadings, variances, total_variance }.try_into()
    }

    /// The number of components kept.
    pub fn component_count(&self) -> usize {
        self.variances.len()
    }

    /// A unit row per component, with a cell per column. Where nothing varies, one row of zeros.
    pub fn loadings(&self) -> ArrayView2<'_, f64> {
        self.loadings.view()
    }

    /// Each component's variance, over n − 1, greatest first.
    pub fn variances(&self) -> &[f64] {
        &self.variances
    }

    /// Each component's share of the variance of all the columns.
    pub fn shares(&self) -> Vec<f64> {
        self.variances.iter().map(|variance| variance / self.total_variance.max(f64::MIN_POSITIVE)).collect()
    }

    /// What is taken from each column.
    pub fn means(&self) -> ArrayView1<'_, f64> {
        self.means.view()
    }

    /// What each column is then divided by: its standard deviation, or 1.
    pub fn scales(&self) -> ArrayView1<'_, f64> {
        self.scales.view()
    }

    /// Each row's score on each component. A row's scores have the same bits in any batch, and are
    /// NaN if it holds NaN.
    pub fn transform(&self, matrix: ArrayView2<f64>) -> Result<Array2<f64>> {
        check_width("columns", matrix, self.means.len())?;
        let (matrix, means) = (matrix.as_standard_layout(), self.means.as_slice().unwrap_or_default());
        let (width, count) = (means.len(), self.component_count());
        let mut scores = Array2::zeros((matrix.nrows(), count));
        let cells = matrix.as_slice().unwrap_or_default().par_chunks(BLOCK_ROWS * width);
        cells.zip(scores.as_slice_mut().unwrap_or_default().par_chunks_mut(BLOCK_ROWS * count)).for_each(
            |(cells, scores)| {
                let mut centred = Vec::new();
                for (rows, scores) in
                    cells.chunks(TILE_ROWS * width).zip(scores.chunks_mut(TILE_ROWS * count))
                {
                    centred.clear();
                    for row in rows.chunks_exact(width) {
                        centred.extend(
                            row.iter()
                                .zip(means)
                                .zip(&self.factors)
                                .map(|((x, mean), factor)| (x - mean) * factor),
                        );
                    }
                    self.arranged.score(&centred, scores);
                }
            },
        );
        Ok(scores)
    }

    /// The rows, in the columns' own units, that have these scores and nothing on the components left out.
    pub fn inverse_transform(&self, scores: ArrayView2<f64>) -> Result<Array2<f64>> {
        check_width("scores in a row", scores, self.component_count())?;
        Ok(scores.dot(&self.loadings) * &self.scales + &self.means)
    }
}

fn check_width(what: &str, matrix: ArrayView2<f64>, width: usize) -> Result<()> {
    match matrix.ncols() == width {
        true => Ok(()),
        false => Err(Error::parameter(
            format!("the number of {what}"),
            matrix.ncols(),
            format!("{width}, as fitted"),
        )),
    }
}

fn unusable(matrix: ArrayView2<f64>) -> Error {
    let size = |cell: &f64| if cell.is_nan() { f64::INFINITY } else { cell.abs() };
    let worst = matrix.indexed_iter().min_by(|a, b| size(b.1).total_cmp(&size(a.1)));
    let ((row, column), cell) = worst.unwrap_or(((0, 0), &f64::NAN));
    let remedy = match cell.is_nan() {
        true => "fill the gap, or fit on a table, whose gaps are filled",
        false => "mend the cell, or change the column's unit",
    };
    Error::data(format!("{cell:e} in matrix column {column} leaves no finite variance"), remedy).in_row(row)
}

impl Keep {
    /// How many of the falling `variances` to keep. Those that are mere rounding error never are.
    fn count(self, variances: &[f64], total: f64, (rows, width): (usize, usize)) -> usize {
        let noise = variances[0] * f64::EPSILON * (8 + rows.min(width)) as f64 + total * f64::EPSILON * 8.0;
        let rank = variances.iter().take(rows - 1).take_while(|&&variance| variance > noise).count();
        let wanted = match self {
            Self::Count(count) => count,
            Self::Share(1.0) => rank,
            Self::Share(share) => {
                let sums = variances.iter().scan(0.0, |sum, variance| {
                    *sum += variance;
                    Some(*sum)
                });
                sums.take_while(|&sum| sum < (share - 1e-12) * total).count() + 1
            }
        };
        wanted.min(rank).max(1)
    }
}

/// A matrix Z, read through its centres, scales and weights, such that `ZᵀZ` is the covariance.
struct Centred<'a> {
    cells: &'a [f64],
    means: Vec<f64>,
    factors: Vec<f64>,
    roots: Vec<f64>,
}

impl Centred<'_> {
    fn fill_row(&self, row: usize, first: usize, into: &mut [f64]) {
        let (cells, root) = (&self.cells[row * self.means.len() + first..], self.roots[row]);
        let columns = self.means[first..].iter().zip(&self.factors[first..]);
        for ((into, x), (mean, factor)) in into.iter_mut().zip(cells).zip(columns) {
            *into = (x - mean) * factor * root;
        }
    }

    fn fill_column(&self, column: usize, into: &mut [f64]) {
        let (mean, factor) = (self.means[column], self.factors[column]);
        for ((into, row), root) in
            into.iter_mut().zip(self.cells.chunks_exact(self.means.len())).zip(&self.roots)
        {
            *into = (row[column] - mean) * factor * root;
        }
    }

    fn band(&self, columns: std::ops::Range<usize>) -> Array2<f64> {
        let mut band = Array2::zeros((self.roots.len(), columns.len()));
        for (at, row) in band.rows_mut().into_iter().enumerate() {
            self.fill_row(at, columns.start, row.into_slice().unwrap_or_default());
        }
        band
    }

    /// Variances and loadings from `ZᵀZ` or `ZZᵀ`, whichever is smaller. Both have the same eigenvalues.
    fn decompose(&self, count: impl Fn(&[f64]) -> usize) -> Result<(Vec<f64>, Array2<f64>)> {
        let (rows, width) = (self.roots.len(), self.means.len());
        let products = match width <= rows {
            true => cross_products((rows, width), |row, into| self.fill_row(row, 0, into)),
            false => cross_products((width, rows), |column, into| self.fill_column(column, into)),
        };
        let spectrum = Spectrum::new(products.view())?;
        let variances = spectrum.values()[..count(spectrum.values())].to_vec();
        let vectors = spectrum.vectors(variances.len());
        if width <= rows {
            return Ok((variances, vectors));
        }
        let mix = vectors / aview1(&variances).mapv(f64::sqrt).insert_axis(Axis(1));
        let mut loadings = Array2::zeros((variances.len(), width));
        let bands = loadings.axis_chunks_iter_mut(Axis(1), BLOCK_ROWS).zip((0..).step_by(BLOCK_ROWS));
        Vec::from_iter(bands).into_par_iter().for_each(|(mut loadings, first)| {
            let band = self.band(first..first + loadings.ncols());
            ndarray::linalg::general_mat_mul(1.0, &mix, &band, 0.0, &mut loadings);
        });
        Ok((variances, loadings))
    }

    /// Variances and loadings from the singular values of Z itself.
    #[cfg(feature = "lapack")]
    fn decompose_by_lapack(&self, count: impl Fn(&[f64]) -> usize) -> Result<(Vec<f64>, Array2<f64>)> {
        use ndarray_linalg::{JobSvd, SVDDCInto};
        let decomposed = self.band(0..self.means.len()).svddc_into(JobSvd::Some);
        let (_, singular, right) = decomposed.map_err(|error| Error::External(error.into()))?;
        let mut variances = singular.mapv(|value| value * value).to_vec();
        variances.truncate(count(&variances));
        let loadings = right.unwrap_or_default().slice(ndarray::s![..variances.len(), ..]).to_owned();
        Ok((variances, loadings))
    }
}
