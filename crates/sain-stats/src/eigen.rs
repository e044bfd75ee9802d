//! Householder reduction, then QL steps with implicit shifts (Golub and Van Loan, section 8.3).
//!
//! `linfa-linalg` 0.2.1 is not used, as its closing 2 × 2 rotation can leave two eigenvectors mixed.
//! Vectors are held as rows until the end, so that every inner loop runs over adjacent cells.

use ndarray::{Array1, Array2, ArrayView2};
use sain_core::{Error, Result};

use crate::check::{check_finite, check_length};
use crate::{dot, rising_order};

/// An eigenvalue takes two or three steps.
const MOST_STEPS: usize = 100;

/// The eigenvalues and eigenvectors of a symmetric matrix.
///
/// ```
/// use sain_stats::{Eigen, ndarray::array};
/// let eigen = Eigen::new(array![[2.0, 1.0], [1.0, 2.0]].view())?;
/// assert_eq!(eigen.values.mapv(f64::round), array![3.0, 1.0]);
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Eigen {
    /// The eigenvalues, greatest first.
    pub values: Array1<f64>,
    /// A unit eigenvector in each column, in the same order.
    pub vectors: Array2<f64>,
}

impl Eigen {
    /// Decomposes a symmetric `matrix`, reading its lower triangle.
    pub fn new(matrix: ArrayView2<f64>) -> Result<Self> {
        let size = matrix.nrows();
        check_length("columns", matrix.ncols(), size)?;
        check_finite("columns' products", matrix)?;
        let scale = matrix.fold(0.0, |most, cell| cell.abs().max(most));
        if scale == 0.0 {
            return Ok(Self { values: Array1::zeros(size), vectors: Array2::eye(size) });
        }
        let row = |i: usize| (0..size).map(|j| matrix[[i.max(j), i.min(j)]] / scale).collect();
        let mut reduced = Tridiagonal::of((0..size).map(row).collect());
        reduced.diagonalise()?;
        let order = rising_order(&Vec::from_iter(reduced.diagonal.iter().map(|value| -value)));
        Ok(Self {
            values: order.iter().map(|&at| reduced.diagonal[at] * scale).collect(),
            vectors: Array2::from_shape_fn((size, size), |(i, j)| reduced.basis[order[j]][i]),
        })
    }
}

/// A matrix whose greatest cell was 1, as it looks in an orthonormal basis.
struct Tridiagonal {
    diagonal: Vec<f64>,
    /// The cell to the right of each diagonal one; the last is 0.
    beside: Vec<f64>,
    basis: Vec<Vec<f64>>,
}

impl Tridiagonal {
    fn of(mut rows: Vec<Vec<f64>>) -> Self {
        let size = rows.len();
        let (mut diagonal, mut beside, mut mirrors) = (Vec::new(), Vec::new(), Vec::new());
        for k in 0..size {
            diagonal.push(rows[k][k]);
            let mut mirror = rows[k].split_off(k + 1);
            beside.push(make_mirror(&mut mirror));
            let mut image: Vec<f64> = rows[k + 1..].iter().map(|row| dot(&row[k + 1..], &mirror)).collect();
            let overlap = dot(&image, &mirror) / 2.0;
            subtract(&mut image, overlap, &mirror);
            for ((row, m), i) in rows[k + 1..].iter_mut().zip(&mirror).zip(&image) {
                let cells = row[k + 1..].iter_mut().zip(&mirror).zip(&image);
                cells.for_each(|((cell, mirror), image)| *cell -= m * image + i * mirror);
            }
            mirrors.push(mirror);
        }
        let mut basis: Vec<Vec<f64>> =
            (0..size).map(|i| (0..size).map(|j| f64::from(i == j)).collect()).collect();
        for (k, mirror) in mirrors.iter().enumerate().rev() {
            for row in &mut basis[k + 1..] {
                let overlap = dot(&row[k + 1..], mirror);
                subtract(&mut row[k + 1..], overlap, mirror);
            }
        }
        Self { diagonal, beside, basis }
    }

    fn diagonalise(&mut self) -> Result<()> {
        let noise =
            f64::EPSILON * self.diagonal.iter().chain(&self.beside).fold(0.0, |most, x| x.abs().max(most));
        for first in 0..self.diagonal.len() {
            for steps in 0.. {
                let last = first + self.beside[first..].iter().take_while(|cell| cell.abs() > noise).count();
                if last == first {
                    break;
                }
                if steps == MOST_STEPS {
                    return Err(Error::data("the eigenvalues did not converge", "rescale the columns"));
                }
                self.step(first, last);
            }
        }
        Ok(())
    }

    /// Chases Wilkinson's shift from the end of a block up to its start.
    fn step(&mut self, first: usize, last: usize) {
        let Self { diagonal, beside, basis } = self;
        let slope = (diagonal[first + 1] - diagonal[first]) / (2.0 * beside[first]);
        let shift = diagonal[first] - beside[first] / (slope + slope.hypot(1.0).copysign(slope));
        let (mut lead, mut sine, mut cosine, mut moved) = (diagonal[last] - shift, 1.0, 1.0, 0.0);
        for i in (first..last).rev() {
            let (bulge, kept) = (sine * beside[i], cosine * beside[i]);
            let length = bulge.hypot(lead);
            beside[i + 1] = length;
            (sine, cosine) = if length > 0.0 { (bulge / length, lead / length) } else { (0.0, 1.0) };
            let below = diagonal[i + 1] - moved;
            let turned = (diagonal[i] - below) * sine + 2.0 * cosine * kept;
            moved = sine * turned;
            (diagonal[i + 1], lead) = (below + moved, cosine * turned - kept);
            let (upper, lower) = basis.split_at_mut(i + 1);
            for (a, b) in upper[i].iter_mut().zip(&mut lower[0]) {
                (*a, *b) = (cosine * *a - sine * *b, sine * *a + cosine * *b);
            }
        }
        diagonal[first] -= moved;
        (beside[first], beside[last]) = (lead, 0.0);
    }
}

/// Turns `x` into the `v` for which `I − vvᵀ` sends `x` to its first axis, and returns where it lands there.
fn make_mirror(x: &mut [f64]) -> f64 {
    let length = dot(x, x).sqrt();
    // Cells this small are far below rounding error, and their squares would underflow.
    if length < 1e-100 {
        x.fill(0.0);
        return 0.0;
    }
    let landing = -length.copysign(x[0]);
    x[0] -= landing;
    let norm = (length * x[0].abs()).sqrt();
    x.iter_mut().for_each(|cell| *cell /= norm);
    landing
}

fn subtract(from: &mut [f64], times: f64, vector: &[f64]) {
    from.iter_mut().zip(vector).for_each(|(cell, other)| *cell -= times * other);
}
