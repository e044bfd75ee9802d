use ndarray::{Array1, ArrayView2};
use sain_core::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::axes::Axes;
use crate::check::{check_finite, check_length, check_penalty};
use crate::{Linear, mean};

/// Ridge regression, which minimises `Σ w(y − ŷ)² + λ‖β‖²`.
///
/// The matrix is decomposed once, by its shorter side. Each target and penalty then costs about
/// one pass over it. A penalty of 0 gives the least-squares line of least length.
///
/// ```
/// use sain_stats::{Ridge, ndarray::array};
/// let ridge = Ridge::new(array![[0.0], [1.0], [2.0], [3.0]].view(), None)?;
/// let fit = ridge.best(&[1.0, 3.0, 5.0, 7.0], &[0.0, 1.0, 10.0])?;
/// assert!(fit.penalty == 0.0 && (fit.line.score(&[10.0]) - 21.0).abs() < 1e-9);
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Ridge {
    axes: Axes,
}

/// A ridge line with its leave-one-out errors.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FittedRidge {
    /// The line.
    pub line: Linear,
    /// Its penalty.
    pub penalty: f64,
    /// Each row's target less its prediction from the other rows. Infinite where those do not determine it.
    pub residuals: Vec<f64>,
    /// The weighted mean of the squared residuals.
    pub mean_squared_error: f64,
}

/// One target, projected on the axes.
struct Projected<'a> {
    targets: &'a [f64],
    mean: f64,
    products: Array1<f64>,
}

impl Ridge {
    /// Decomposes the matrix.
    pub fn new(x: ArrayView2<f64>, weights: Option<&[f64]>) -> Result<Self> {
        Ok(Self { axes: Axes::principal(x, weights)? })
    }

    /// The line for one penalty.
    pub fn fit(&self, targets: &[f64], penalty: f64) -> Result<Linear> {
        check_penalty(penalty)?;
        Ok(self.line(&self.project(targets)?, penalty))
    }

    /// Each row's target less its prediction from the other rows, in closed form.
    pub fn leave_one_out(&self, targets: &[f64], penalty: f64) -> Result<Vec<f64>> {
        check_penalty(penalty)?;
        Ok(self.residuals(&self.project(targets)?, penalty))
    }

    /// The fit whose penalty has the least leave-one-out error; the greatest penalty in a tie.
    pub fn best(&self, targets: &[f64], penalties: &[f64]) -> Result<FittedRidge> {
        penalties.iter().copied().try_for_each(check_penalty)?;
        let projected = self.project(targets)?;
        let total: f64 = self.axes.weights.iter().sum();
        let trial = |&penalty: &f64| {
            let residuals = self.residuals(&projected, penalty);
            let squares = residuals.iter().zip(&self.axes.weights).map(|(error, w)| w * error * error);
            (squares.sum::<f64>() / total, penalty, residuals)
        };
        let (mean_squared_error, penalty, residuals) = penalties
            .iter()
            .map(trial)
            .min_by(|a, b| a.0.total_cmp(&b.0).then(b.1.total_cmp(&a.1)))
            .ok_or_else(|| Error::parameter("the number of penalties", 0, "at least 1"))?;
        Ok(FittedRidge { line: self.line(&projected, penalty), penalty, residuals, mean_squared_error })
    }

    fn project<'a>(&self, targets: &'a [f64]) -> Result<Projected<'a>> {
        let Axes { weights, coordinates, .. } = &self.axes;
        check_length("targets", targets.len(), weights.len())?;
        check_finite("targets", targets)?;
        let (mean, mut products) = (mean(targets, Some(weights)), Array1::zeros(coordinates.ncols()));
        for ((row, target), weight) in coordinates.rows().into_iter().zip(targets).zip(weights) {
            products.scaled_add(weight * (target - mean), &row);
        }
        Ok(Projected { targets, mean, products })
    }

    fn line(&self, projected: &Projected, penalty: f64) -> Linear {
        self.axes.line(projected.mean, (&projected.products / (&self.axes.squares + penalty)).view())
    }

    fn residuals(&self, projected: &Projected, penalty: f64) -> Vec<f64> {
        let Axes { weights, coordinates, squares, .. } = &self.axes;
        let shrink = squares.mapv(|square| 1.0 / (square + penalty));
        let (slopes, total) = (&projected.products * &shrink, weights.iter().sum::<f64>());
        let rows = coordinates.rows().into_iter().zip(projected.targets).zip(weights);
        rows.map(|((row, target), weight)| {
            let reach: f64 = row.iter().zip(&shrink).map(|(z, shrink)| z * z * shrink).sum();
            let free = 1.0 - weight * (1.0 / total + reach);
            if free > 1e-12 { (target - projected.mean - row.dot(&slopes)) / free } else { f64::INFINITY }
        })
        .collect()
    }
}
