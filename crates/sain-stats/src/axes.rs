//! A design matrix turned to its principal axes.
//!
//! A ridge penalty does not change under rotation, so every fit here can work on these axes. There
//! are never more of them than rows, which makes wide data cheap, and they are uncorrelated, which
//! solves ridge regression outright and lets conjugate gradients finish in a few steps.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, s};
use sain_core::Result;

use crate::check::{check_finite, row_weights};
use crate::{Eigen, Linear, gram};

/// How slopes on the axes become slopes on the columns.
#[derive(Clone, Debug)]
enum Rotation {
    None,
    /// Columns × axes.
    Tall(Array2<f64>),
    /// The centred rows, and the mix of them (rows × axes) that makes each axis.
    Wide {
        centred: Array2<f64>,
        mix: Array2<f64>,
    },
}

/// The rows of a matrix on its principal axes, of which there are never more than rows.
///
/// ```
/// use sain_stats::{Axes, ndarray::array};
/// let axes = Axes::principal(array![[0.0, 0.0], [1.0, 2.0], [2.0, 4.0]].view(), None)?;
/// assert_eq!(axes.squares.mapv(f64::round), array![10.0]);
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Axes {
    pub(crate) weights: Vec<f64>,
    /// Rows × axes, with a weighted mean of zero.
    pub coordinates: Array2<f64>,
    /// Each axis's weighted sum of squares, greatest first.
    pub squares: Array1<f64>,
    means: Array1<f64>,
    rotation: Rotation,
}

impl Axes {
    /// The columns, centred but not rotated, and with no `squares`.
    pub(crate) fn centred(x: ArrayView2<f64>, weights: Option<&[f64]>) -> Result<Self> {
        let weights = row_weights(weights, x.nrows())?;
        // Taking off the first row first leaves a constant column exactly zero.
        let mut coordinates = x.as_standard_layout().into_owned();
        coordinates -= &x.row(0);
        let (mut means, total) = (Array1::zeros(x.ncols()), weights.iter().sum::<f64>());
        coordinates.rows().into_iter().zip(&weights).for_each(|(row, w)| means.scaled_add(w / total, &row));
        check_finite("columns", &means)?;
        coordinates -= &means;
        let means = means + x.row(0);
        Ok(Self { weights, coordinates, squares: Array1::zeros(0), means, rotation: Rotation::None })
    }

    /// Centres and rotates `x`, dropping the axes along which it does not vary.
    pub fn principal(x: ArrayView2<f64>, weights: Option<&[f64]>) -> Result<Self> {
        let mut axes = Self::centred(x, weights)?;
        let centred = std::mem::take(&mut axes.coordinates);
        let roots = Array1::from_iter(axes.weights.iter().map(|weight| weight.sqrt())).insert_axis(Axis(1));
        if x.ncols() <= x.nrows() {
            let products = match weights {
                Some(_) => gram((&centred * &roots).view()),
                None => gram(centred.view()),
            };
            let Eigen { values, vectors } = spanning(products.view())?;
            (axes.coordinates, axes.squares) = (centred.dot(&vectors), values);
            axes.rotation = Rotation::Tall(vectors);
        } else {
            let products = gram(centred.t());
            let Eigen { values, vectors } = spanning((&products * &roots * roots.t()).view())?;
            let mix = vectors * &roots / values.mapv(f64::sqrt);
            (axes.coordinates, axes.squares) = (products.dot(&mix), values);
            axes.rotation = Rotation::Wide { centred, mix };
        }
        Ok(axes)
    }

    /// The line on the original columns that has this intercept and these slopes on the axes.
    ///
    /// # Panics
    /// Unless there is one slope per axis.
    pub fn line(&self, intercept: f64, slopes: ArrayView1<f64>) -> Linear {
        let slopes = match &self.rotation {
            Rotation::None => slopes.to_owned(),
            Rotation::Tall(vectors) => vectors.dot(&slopes),
            Rotation::Wide { centred, mix } => {
                let mut sum = Array1::zeros(centred.ncols());
                centred.rows().into_iter().zip(mix.dot(&slopes)).for_each(|(row, m)| sum.scaled_add(m, &row));
                sum
            }
        };
        Linear { intercept: intercept - slopes.dot(&self.means), slopes: slopes.to_vec() }
    }
}

/// The eigenpairs that are more than rounding error.
fn spanning(products: ArrayView2<f64>) -> Result<Eigen> {
    let Eigen { values, vectors } = Eigen::new(products)?;
    let noise = values.first().map_or(0.0, |greatest| greatest * f64::EPSILON * values.len() as f64);
    let rank = values.iter().take_while(|&&value| value > noise).count();
    Ok(Eigen {
        values: values.slice(s![..rank]).to_owned(),
        vectors: vectors.slice(s![.., ..rank]).to_owned(),
    })
}
