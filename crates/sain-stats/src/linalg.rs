//! Products and the Cholesky factor.
//!
//! `faer` 0.24 was measured against these and the eigensolver. Its products were 1.7 times as fast, and its
//! factors and eigenvectors of large matrices up to 4 times, though not the few leading ones that PCA needs.
//! But it took 94 CPU seconds to compile, half as long as all the default features of release 0.1.0.

use fearless_simd::{Level, Simd, dispatch, f64x8, prelude::*};
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, linalg::general_mat_mul, s};
use sain_core::{Error, Result};

use crate::check::check_length;

/// The inner product over the shorter length, summed in one fixed order.
///
/// ```
/// assert_eq!(sain_stats::dot(&[1.0, 2.0], &[3.0, 4.0]), 11.0);
/// ```
#[inline]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    let length = a.len().min(b.len());
    let ((a_blocks, a_rest), (b_blocks, b_rest)) =
        (a[..length].as_chunks::<8>(), b[..length].as_chunks::<8>());
    let mut lanes = [0.0; 8];
    for (a, b) in a_blocks.iter().zip(b_blocks) {
        (0..8).for_each(|lane| lanes[lane] += a[lane] * b[lane]);
    }
    a_rest.iter().zip(b_rest).fold(lanes.iter().sum(), |sum, (a, b)| sum + a * b)
}

#[inline(always)]
pub(crate) fn add_scaled(sums: &mut [f64], factor: f64, values: &[f64]) {
    for (sum, value) in sums.iter_mut().zip(values) {
        *sum += factor * value;
    }
}

/// `XᵀX`, of which only one half is multiplied out. Pass `x.t()` for `XXᵀ`.
///
/// ```
/// use sain_stats::{gram, ndarray::array};
/// assert_eq!(gram(array![[1.0, 2.0], [3.0, 4.0]].view()), array![[10.0, 14.0], [14.0, 20.0]]);
/// ```
pub fn gram(x: ArrayView2<f64>) -> Array2<f64> {
    const BAND: usize = 128;
    let size = x.ncols();
    let mut product = Array2::zeros((size, size));
    for start in (0..size).step_by(BAND) {
        let end = size.min(start + BAND);
        let (band, before) = (x.slice(s![.., start..end]), x.slice(s![.., ..end]));
        general_mat_mul(1.0, &band.t(), &before, 0.0, &mut product.slice_mut(s![start..end, ..end]));
    }
    for row in 0..size {
        (0..row).for_each(|column| product[[column, row]] = product[[row, column]]);
    }
    product
}

/// The factor `L` of a symmetric positive definite matrix `A = LLᵀ`.
///
/// ```
/// use sain_stats::{Cholesky, ndarray::array};
/// let factor = Cholesky::new(array![[4.0, 2.0], [2.0, 10.0]].view())?;
/// assert_eq!(factor.solve(array![8.0, 22.0].view())?, array![1.0, 2.0]);
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Cholesky {
    /// The columns of `L`, each padded with zeros to `stride`.
    columns: Vec<f64>,
    size: usize,
    stride: usize,
}

const LANES: usize = 8;

impl Cholesky {
    /// Factors `matrix`, reading its lower triangle.
    pub fn new(matrix: ArrayView2<f64>) -> Result<Self> {
        let (size, stride) = (matrix.nrows(), matrix.nrows().next_multiple_of(LANES));
        check_length("columns", matrix.ncols(), size)?;
        let mut factor = Self { columns: vec![0.0; size * stride], size, stride };
        for (i, row) in matrix.outer_iter().enumerate() {
            (0..=i).for_each(|j| factor.columns[j * stride + i] = row[j]);
        }
        if dispatch!(Level::new(), simd => factor.eliminate(simd)) {
            return Ok(factor);
        }
        let remedy = "raise the penalty, or drop columns that repeat others";
        Err(Error::data("the matrix is not positive definite", remedy))
    }

    /// Turns the matrix's columns into the factor's, unless a pivot vanishes.
    #[inline(always)]
    fn eliminate<S: Simd>(&mut self, simd: S) -> bool {
        let stride = self.stride;
        for j in 0..self.size {
            let (earlier, rest) = self.columns.split_at_mut(j * stride);
            let (column, start) = (&mut rest[..stride], j - j % LANES);
            let diagonal = column[j];
            let mut fours = earlier.chunks_exact(4 * stride);
            // Taking off four columns in a pass saves most of the stores.
            for four in &mut fours {
                let [a, b, c, d] = [j, j + stride, j + 2 * stride, j + 3 * stride].map(|at| four[at]);
                let part = |at: usize| four[at * stride + start..(at + 1) * stride].as_chunks::<LANES>().0;
                let parts = part(0).iter().zip(part(1)).zip(part(2).iter().zip(part(3)));
                for (cells, ((p, q), (r, s))) in
                    column[start..].as_chunks_mut::<LANES>().0.iter_mut().zip(parts)
                {
                    let (p, q) = (f64x8::load_array_ref(simd, p), f64x8::load_array_ref(simd, q));
                    let (r, s) = (f64x8::load_array_ref(simd, r), f64x8::load_array_ref(simd, s));
                    (f64x8::load_array_ref(simd, cells) - ((p * a + q * b) + (r * c + s * d)))
                        .store_array(cells);
                }
            }
            for one in fours.remainder().chunks_exact(stride) {
                add_scaled(&mut column[start..], -one[j], &one[start..]);
            }
            if !(column[j].is_finite() && column[j] > diagonal * f64::EPSILON) {
                return false;
            }
            let root = column[j].sqrt();
            column[start..].iter_mut().for_each(|cell| *cell /= root);
            column[start..j].fill(0.0);
        }
        true
    }

    /// A column of `L`, from its diagonal down.
    fn column(&self, j: usize) -> &[f64] {
        &self.columns[j * self.stride..][j..self.size]
    }

    /// `Lᵀ`.
    pub fn upper(&self) -> Array2<f64> {
        Array2::from_shape_fn((self.size, self.size), |(j, i)| self.columns[j * self.stride + i])
    }

    /// `L⁻¹b`, whose squared length is `bᵀA⁻¹b`.
    pub fn whiten(&self, b: ArrayView1<f64>) -> Result<Array1<f64>> {
        check_length("values", b.len(), self.size)?;
        let mut x = b.to_vec();
        self.substitute(&mut x, 0);
        Ok(x.into())
    }

    /// Multiplies `x`, which is 0 before `first`, by `L⁻¹`.
    fn substitute(&self, x: &mut [f64], first: usize) {
        for j in first..self.size {
            let solved = x[j] / self.column(j)[0];
            add_scaled(&mut x[j..], -solved, self.column(j));
            x[j] = solved;
        }
    }

    /// `A⁻¹b`.
    pub fn solve(&self, b: ArrayView1<f64>) -> Result<Array1<f64>> {
        let mut x = self.whiten(b)?.to_vec();
        for j in (0..self.size).rev() {
            x[j] = (x[j] - dot(&x[j + 1..], &self.column(j)[1..])) / self.column(j)[0];
        }
        Ok(x.into())
    }

    /// `A⁻¹`.
    pub fn inverse(&self) -> Array2<f64> {
        let mut columns = Array2::<f64>::eye(self.size);
        for (j, mut column) in columns.outer_iter_mut().enumerate() {
            self.substitute(column.as_slice_mut().unwrap_or_default(), j);
        }
        gram(columns.t())
    }

    /// `ln det A`.
    pub fn log_determinant(&self) -> f64 {
        (0..self.size).map(|j| 2.0 * self.column(j)[0].ln()).sum()
    }
}
