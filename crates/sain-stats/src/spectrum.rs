//! The leading eigenvectors of a symmetric matrix.
//!
//! Householder reflections make the matrix tridiagonal, and implicit QL rotations make it diagonal
//! (Golub and Van Loan, Matrix Computations, 8.3). Both are recorded and then played backwards on the
//! wanted unit vectors alone, so a few components cost little more than the eigenvalues.
//!
//! `linfa-linalg` 0.2.1 is not used, as its closing 2 × 2 rotation can leave two eigenvectors mixed.
//! Nor is `faer`, which took 1.4 to 1.8 times as long as this takes for ten vectors; see also `linalg.rs`.

use fearless_simd::{Level, dispatch};
use ndarray::{Array2, ArrayView2, s};
use rayon::prelude::*;
use sain_core::{Error, Result};

use crate::check::{check_finite, check_length};
use crate::linalg::add_scaled;
use crate::{dot, rising_order};

/// Eigenvectors are built this many at a time, which keeps them in the cache.
const PANEL: usize = 16;
/// Two or three sweeps per eigenvalue are usual.
const MOST_SWEEPS: usize = 60;

/// The eigenvalues of a symmetric matrix, and the means to build its eigenvectors.
///
/// ```
/// use sain_stats::{Spectrum, ndarray::array};
/// let spectrum = Spectrum::new(array![[1.0, 0.0], [0.0, 2.0]].view())?;
/// assert_eq!((spectrum.values(), spectrum.vectors(1)), (&[2.0, 1.0][..], array![[0.0, 1.0]]));
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Spectrum {
    values: Vec<f64>,
    order: Vec<usize>,
    /// Row i begins with the u, of length i, that reflects by `I − uuᵀ`.
    reflections: Vec<f64>,
    /// The cosine and sine of each rotation, and the rows that each sweep of them ran down through.
    rotations: Vec<(f64, f64)>,
    sweeps: Vec<std::ops::Range<usize>>,
}

impl Spectrum {
    /// Reads the lower triangle of `matrix`, which must be square and finite.
    pub fn new(matrix: ArrayView2<f64>) -> Result<Self> {
        let size = matrix.nrows();
        check_length("columns", matrix.ncols(), size)?;
        check_finite("columns' products", matrix)?;
        let largest = matrix.fold(f64::MIN_POSITIVE, |largest, cell| cell.abs().max(largest));
        let mut reflections: Vec<f64> = matrix.iter().map(|cell| cell / largest).collect();
        let (mut diagonal, mut beside) =
            dispatch!(Level::new(), _simd => tridiagonalise(&mut reflections, size));
        let (mut rotations, mut sweeps) = (Vec::new(), Vec::new());
        for first in 0..size {
            for attempt in 0.. {
                let last = (first..size).find(|&i| beside[i].abs() <= f64::EPSILON / 4.0).unwrap_or(first);
                if last == first {
                    break;
                }
                if attempt == MOST_SWEEPS {
                    return Err(Error::data("the eigenvalues did not converge", "standardise the columns"));
                }
                sweep(&mut diagonal[first..=last], &mut beside[first..=last], &mut rotations);
                sweeps.push(first..last);
            }
        }
        let order = rising_order(&Vec::from_iter(diagonal.iter().map(|value| -value)));
        let values = order.iter().map(|&at| diagonal[at] * largest).collect();
        Ok(Self { values, order, reflections, rotations, sweeps })
    }

    /// The eigenvalues, greatest first.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// The unit eigenvectors of the `count` greatest eigenvalues, one per row, or of all if there are fewer.
    pub fn vectors(&self, count: usize) -> Array2<f64> {
        let count = count.min(self.order.len());
        let build = |wanted: &[usize]| dispatch!(Level::new(), _simd => self.panel(wanted));
        let panels: Vec<_> = self.order[..count].par_chunks(PANEL).map(build).collect();
        let mut vectors = Array2::zeros((count, self.order.len()));
        for (panel, start) in panels.iter().zip((0..).step_by(PANEL)) {
            let width = PANEL.min(count - start);
            let columns = ndarray::aview2(panel).slice_move(s![.., ..width]);
            vectors.slice_mut(s![start..start + width, ..]).assign(&columns.t());
        }
        vectors
    }

    #[inline(always)]
    fn panel(&self, wanted: &[usize]) -> Vec<[f64; PANEL]> {
        let size = self.order.len();
        let mut panel = vec![[0.0; PANEL]; size];
        wanted.iter().enumerate().for_each(|(lane, &at)| panel[at][lane] = 1.0);
        let mut rotations = self.rotations.iter().rev();
        for rows in self.sweeps.iter().rev() {
            let mut carried = panel[rows.start];
            for (row, &(cos, sin)) in rows.clone().zip(&mut rotations) {
                let (next, done) = (panel[row + 1], &mut panel[row]);
                for lane in 0..PANEL {
                    done[lane] = cos * carried[lane] + sin * next[lane];
                    carried[lane] = cos * next[lane] - sin * carried[lane];
                }
            }
            panel[rows.end] = carried;
        }
        for length in 2..size {
            let (u, mut along) = (&self.reflections[length * size..][..length], [0.0; PANEL]);
            for (row, &u) in panel.iter().zip(u) {
                add_scaled(&mut along, u, row);
            }
            for (row, &u) in panel.iter_mut().zip(u) {
                add_scaled(row, -u, &along);
            }
        }
        panel
    }
}

/// Gives the diagonal and the cells beside it, and leaves each row's reflection in its place.
#[inline(always)]
fn tridiagonalise(cells: &mut [f64], size: usize) -> (Vec<f64>, Vec<f64>) {
    let (mut diagonal, mut beside) = (vec![cells.first().copied().unwrap_or(0.0); size], vec![0.0; size]);
    for length in (1..size).rev() {
        let (above, row) = cells.split_at_mut(length * size);
        diagonal[length] = row[length];
        let (u, last) = (&mut row[..length], length - 1);
        let norm = dot(u, u).sqrt().copysign(u[last]);
        // The matrix is scaled to 1, so so short a row is nothing, and its square would underflow.
        if length == 1 || norm.abs() < 1e-100 {
            (diagonal[0], beside[last]) = (above[0], u[last]);
            u.fill(0.0);
            continue;
        }
        beside[last] = -norm;
        u[last] += norm;
        let scale = (norm * u[last]).sqrt().recip();
        u.iter_mut().for_each(|cell| *cell *= scale);

        // A becomes A − uwᵀ − wuᵀ, where w = Au − (uᵀAu / 2)u.
        let mut w = vec![0.0; length];
        for (i, row) in above.chunks_exact(size).enumerate() {
            add_scaled(&mut w, u[i], &row[..i]);
            w[i] = dot(&row[..=i], u);
        }
        let half = dot(u, &w) / 2.0;
        add_scaled(&mut w, -half, u);
        for (i, row) in above.chunks_exact_mut(size).enumerate() {
            let (u_i, w_i) = (u[i], w[i]);
            for ((cell, u), w) in row[..=i].iter_mut().zip(&*u).zip(&w) {
                *cell -= u_i * w + w_i * u;
            }
        }
    }
    (diagonal, beside)
}

/// One QL step, with Wilkinson's shift, on a block that has no zero beside its diagonal.
fn sweep(diagonal: &mut [f64], beside: &mut [f64], rotations: &mut Vec<(f64, f64)>) {
    let last = diagonal.len() - 1;
    let slope = (diagonal[1] - diagonal[0]) / (2.0 * beside[0]);
    let mut lead = diagonal[last] - diagonal[0] + beside[0] / (slope + slope.hypot(1.0).copysign(slope));
    let (mut cos, mut sin, mut moved) = (1.0, 1.0, 0.0);
    for i in (0..last).rev() {
        let (bulge, kept) = (sin * beside[i], cos * beside[i]);
        // `hypot` is several times slower, and needed only where the squares underflow.
        let squares = bulge * bulge + lead * lead;
        let length = if squares > 1e-280 { squares.sqrt() } else { bulge.hypot(lead) };
        beside[i + 1] = length;
        (cos, sin) = if length > 0.0 { (lead / length, bulge / length) } else { (1.0, 0.0) };
        rotations.push((cos, sin));
        let below = diagonal[i + 1] - moved;
        let turned = (diagonal[i] - below) * sin + 2.0 * cos * kept;
        moved = sin * turned;
        diagonal[i + 1] = below + moved;
        lead = cos * turned - kept;
    }
    diagonal[0] -= moved;
    (beside[0], beside[last]) = (lead, 0.0);
}

#[cfg(test)]
mod tests {
    use ndarray::{Array1, array};

    use super::*;

    fn assert_decomposes(matrix: Array2<f64>) {
        let spectrum = Spectrum::new(matrix.view()).unwrap();
        let vectors = spectrum.vectors(matrix.nrows());
        let rebuilt = (&vectors.t() * &Array1::from(spectrum.values.clone())).dot(&vectors);
        let largest = |cells: Array2<f64>| cells.fold(0.0, |most, cell| cell.abs().max(most));
        assert!(spectrum.values.is_sorted_by(|a, b| a >= b));
        assert!(largest(vectors.dot(&vectors.t()) - Array2::<f64>::eye(matrix.nrows())) < 1e-13, "{matrix}");
        assert!(largest(rebuilt - &matrix) <= 1e-13 * largest(matrix.clone()), "{matrix}");
    }

    #[test]
    fn nearly_diagonal_matrices() {
        for small in [0.0, 1e-200, 1e-15, 1e-12, 1e-8, 0.5] {
            assert_decomposes(array![[1.0, small], [small, 2.0]]);
            assert_decomposes(array![[0.7, small, 0.0], [small, 0.3, small], [0.0, small, 0.3]]);
        }
    }

    #[test]
    fn empty_repeated_graded_and_singular_spectra() {
        for size in [0, 1, 2, 3, 17, 60] {
            let square = |cell: fn(f64, f64) -> f64| {
                Array2::from_shape_fn((size, size), |(i, j)| cell(i as f64, j as f64))
            };
            assert_decomposes(square(|_, _| 0.0));
            assert_decomposes(square(|_, _| 1e200));
            assert_decomposes(square(|i, j| 1.0 + f64::from(i == j)));
            assert_decomposes(square(|i, j| (i + j + 1.0).recip()));
            assert_decomposes(square(|i, j| (i * j).sin() * 0.1f64.powf(i + j)));
            assert_decomposes(square(|i, j| {
                if i == j { (i - 10.0).abs() } else { f64::from((i - j).abs() == 1.0) }
            }));
        }
    }
}
