//! Solves the output layer for a grid of penalties.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis};
use sain_core::Result;
use sain_stats::{Axes, Cholesky, Linear};

use crate::layer::Design;

/// An infinite penalty leaves its term out.
pub(crate) struct Penalties {
    pub(crate) radial: Vec<f64>,
    pub(crate) linear: Vec<f64>,
}

impl Penalties {
    pub(crate) fn len(&self) -> usize {
        self.radial.len() * self.linear.len()
    }
}

/// What every layer on one view of the rows shares. The linear term works on the principal axes,
/// where its own equations are diagonal and can be eliminated from the units'.
pub(crate) struct Output {
    axes: Axes,
    weights: Array1<f64>,
    /// Centred, and times each row's weight.
    targets: Array1<f64>,
}

/// A column of weights for each pair of penalties; the radial penalty varies fastest.
pub(crate) struct Solutions {
    pub(crate) radial: Array2<f64>,
    /// On the principal axes.
    pub(crate) linear: Array2<f64>,
}

impl Output {
    pub(crate) fn new(x: ArrayView2<f64>, centred_targets: ArrayView1<f64>, weights: &[f64]) -> Result<Self> {
        let axes = Axes::principal(x, Some(weights))?;
        let weights = Array1::from(weights.to_vec());
        Ok(Self { axes, targets: &centred_targets * &weights, weights })
    }

    pub(crate) fn solve(&self, design: &Design, penalties: &Penalties) -> Result<Solutions> {
        let Axes { coordinates, squares, .. } = &self.axes;
        let cross = coordinates.t().dot(&(&design.features * &self.weights.view().insert_axis(Axis(1))));
        let (along_axes, along_units) = (self.targets.dot(coordinates), self.targets.dot(&design.features));
        let mut radial = Array2::zeros((along_units.len(), penalties.len()));
        let mut linear = Array2::zeros((along_axes.len(), penalties.len()));
        for (block, linear_penalty) in penalties.linear.iter().enumerate() {
            let inverse = squares.mapv(|square| 1.0 / (square + linear_penalty));
            let absorbed = &cross * &inverse.view().insert_axis(Axis(1));
            let mut reduced = &design.products * self.weights.sum() - cross.t().dot(&absorbed);
            let (diagonal, right) = (reduced.diag().to_owned(), &along_units - along_axes.dot(&absorbed));
            for (column, &penalty) in (block * penalties.radial.len()..).zip(&penalties.radial) {
                if penalty.is_finite() {
                    reduced.diag_mut().assign(&(&diagonal + penalty));
                    radial.column_mut(column).assign(&Cholesky::new(reduced.view())?.solve(right.view())?);
                }
                linear
                    .column_mut(column)
                    .assign(&(&along_axes * &inverse - absorbed.dot(&radial.column(column).to_owned())));
            }
        }
        Ok(Solutions { radial, linear })
    }

    /// The line on the view's columns that has these slopes on the axes, and a mean of 0.
    pub(crate) fn line(&self, slopes: ArrayView1<f64>) -> Linear {
        self.axes.line(0.0, slopes)
    }

    pub(crate) fn rank(&self) -> usize {
        self.axes.squares.len()
    }

    /// Other rows' coordinates on the axes.
    pub(crate) fn coordinates(&self, x: ArrayView2<f64>) -> Array2<f64> {
        let mut coordinates = Array2::zeros((x.nrows(), self.rank()));
        for (axis, mut column) in Array2::eye(self.rank()).outer_iter().zip(coordinates.columns_mut()) {
            column.assign(&Array1::from(self.line(axis).scores(x)));
        }
        coordinates
    }
}
