use ndarray::{Array1, Array2, ArrayView2};
use sain_core::Result;

use crate::Spectrum;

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
        let spectrum = Spectrum::new(matrix)?;
        let vectors = spectrum.vectors(matrix.nrows()).t().as_standard_layout().into_owned();
        Ok(Self { values: spectrum.values().to_vec().into(), vectors })
    }
}
