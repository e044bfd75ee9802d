//! Matrices for the benchmarks of PCA and the baselines.

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use sain_core::ndarray::Array2;

pub(crate) fn noise(seed: u64, shape: (usize, usize)) -> Array2<f64> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    Array2::from_shape_simple_fn(shape, || rng.random_range(-1.0..1.0))
}

/// A few hidden factors, and a little noise.
pub(crate) fn data(rows: usize, columns: usize, factors: usize) -> Array2<f64> {
    noise(1, (rows, factors)).dot(&noise(2, (factors, columns))) + 0.1 * noise(3, (rows, columns))
}
