use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, linalg::general_mat_mul, s};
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
    /// Row after row, with zeros above the diagonal.
    lower: Vec<f64>,
    size: usize,
}

impl Cholesky {
    /// Factors `matrix`, reading its lower triangle.
    pub fn new(matrix: ArrayView2<f64>) -> Result<Self> {
        let size = matrix.nrows();
        check_length("columns", matrix.ncols(), size)?;
        let mut lower = vec![0.0; size * size];
        for i in 0..size {
            let (above, row) = lower.split_at_mut(i * size);
            for (j, earlier) in above.chunks_exact(size).enumerate() {
                row[j] = (matrix[[i, j]] - dot(&row[..j], earlier)) / earlier[j];
            }
            let pivot = matrix[[i, i]] - dot(&row[..i], &row[..i]);
            if !(pivot.is_finite() && pivot > matrix[[i, i]] * f64::EPSILON) {
                let remedy = "raise the penalty, or drop columns that repeat others";
                return Err(Error::data("the matrix is not positive definite", remedy));
            }
            row[i] = pivot.sqrt();
        }
        Ok(Self { lower, size })
    }

    fn row(&self, i: usize) -> &[f64] {
        &self.lower[i * self.size..][..=i]
    }

    /// `L`.
    pub fn lower(&self) -> Array2<f64> {
        Array2::from_shape_fn((self.size, self.size), |(i, j)| self.lower[i * self.size + j])
    }

    /// `L⁻¹b`, whose squared length is `bᵀA⁻¹b`.
    pub fn whiten(&self, b: ArrayView1<f64>) -> Result<Array1<f64>> {
        check_length("values", b.len(), self.size)?;
        let mut x = b.to_vec();
        for i in 0..self.size {
            x[i] = (x[i] - dot(&x[..i], self.row(i))) / self.row(i)[i];
        }
        Ok(x.into())
    }

    /// `A⁻¹b`.
    pub fn solve(&self, b: ArrayView1<f64>) -> Result<Array1<f64>> {
        let mut x = self.whiten(b)?.to_vec();
        for i in (0..self.size).rev() {
            let solved = x[i] / self.row(i)[i];
            x[..i].iter_mut().zip(self.row(i)).for_each(|(x, factor)| *x -= factor * solved);
            x[i] = solved;
        }
        Ok(x.into())
    }

    /// `A⁻¹`.
    pub fn inverse(&self) -> Array2<f64> {
        let mut inverse_factor = Array2::<f64>::eye(self.size);
        for i in 0..self.size {
            let (above, mut rest) = inverse_factor.slice_mut(s![.., ..=i]).split_at(Axis(0), i);
            let mut row = rest.row_mut(0);
            above.rows().into_iter().zip(self.row(i)).for_each(|(earlier, l)| row.scaled_add(-l, &earlier));
            row /= self.row(i)[i];
        }
        gram(inverse_factor.view())
    }

    /// `ln det A`.
    pub fn log_determinant(&self) -> f64 {
        (0..self.size).map(|i| 2.0 * self.row(i)[i].ln()).sum()
    }
}
