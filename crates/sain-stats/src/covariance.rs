//! How far the slopes of a ridge, logistic or Cox fit may be from the truth.
//!
//! With one row for each patient, their covariance is the inverse of the loss's Hessian, penalty included.
//! Where patients repeat, that would count each visit as a new person. So the gradients are summed by
//! patient, and their spread gives the robust "sandwich" estimate (Liang and Zeger 1986).

use ndarray::{Array1, Array2, ArrayView2, Axis, aview1, s};
use sain_core::Result;

use crate::check::{check_length, check_penalty, row_weights};
use crate::{Cholesky, FittedLogistic, Linear, PartialLikelihood, Patients, gram};

/// This share of the Hessian's diagonal is added to it. A slope that the data do not determine, such as
/// one of two equal columns', then gets a vast variance in place of an error.
const JITTER: f64 = 1e-9;

/// The rows and penalty of a fit, from which its slopes' covariance follows.
///
/// ```
/// use sain_stats::{Ridge, SlopeCovariance, ndarray::array};
/// let (x, y) = (array![[0.0], [1.0], [2.0], [3.0]], [0.0, 2.0, 1.0, 3.0]);
/// let line = Ridge::new(x.view(), None)?.fit(&y, 0.0)?;
/// let (covariance, freedom) = SlopeCovariance::new(x.view(), None, None, 0.0)?.of_ridge(&line, &y)?;
/// assert!((covariance[[0, 0]] - 0.18).abs() < 1e-6 && (freedom - 2.0).abs() < 1e-6);
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct SlopeCovariance<'a> {
    x: ArrayView2<'a, f64>,
    weights: Array1<f64>,
    means: Array1<f64>,
    patients: Patients,
    penalty: f64,
}

impl<'a> SlopeCovariance<'a> {
    /// For a fit on `x`. Rows of one group are one patient's.
    pub fn new(
        x: ArrayView2<'a, f64>,
        weights: Option<&[f64]>,
        groups: Option<&[usize]>,
        penalty: f64,
    ) -> Result<Self> {
        check_penalty(penalty)?;
        check_length("groups", groups.map_or(x.nrows(), <[usize]>::len), x.nrows())?;
        let weights = Array1::from(row_weights(weights, x.nrows())?);
        let means = weights.dot(&x) / weights.sum();
        Ok(Self { x, weights, means, patients: Patients::new(x.nrows(), groups), penalty })
    }

    /// The degrees of freedom of a robust interval: one less than the patients. Infinite unless they repeat.
    pub fn freedom(&self) -> f64 {
        if self.patients.repeat() { self.patients.len() as f64 - 1.0 } else { f64::INFINITY }
    }

    /// The covariance of a ridge line's slopes, and the degrees of freedom of their intervals.
    /// With one degree or less there is none to speak of.
    pub fn of_ridge(&self, line: &Linear, targets: &[f64]) -> Result<(Array2<f64>, f64)> {
        check_length("targets", targets.len(), self.x.nrows())?;
        let (centred, residuals) =
            (&self.x - &self.means, &aview1(targets) - Array1::from(line.scores(self.x)));
        let hessian = gram(scale_rows(centred.view(), self.weights.sqrt()).view());
        let penalties = self.penalties(&hessian, |_| true);
        let inverse = invert(&hessian, &penalties)?;
        let spent = hessian.nrows() as f64 - inverse.diag().dot(&penalties);
        let freedom = self.weights.sum() - 1.0 - spent;
        let noise = self.weights.dot(&residuals.pow2()) / freedom;
        if !self.patients.repeat() {
            return Ok((inverse * noise, freedom));
        }
        // Fitting shrinks the residuals, and the factor makes up for it.
        let factor = ((self.weights.sum() - 1.0) / freedom).sqrt();
        let gradients = scale_rows(centred.view(), residuals * &self.weights * factor);
        Ok((self.sandwich(&inverse, &gradients, &(penalties * noise)), self.freedom().min(freedom)))
    }

    /// The covariance of a logistic fit's slopes, line after line.
    pub fn of_logistic(&self, fit: &FittedLogistic, classes: &[usize]) -> Result<Array2<f64>> {
        check_length("classes", classes.len(), self.x.nrows())?;
        let (rows, width, lines) = (self.x.nrows(), self.x.ncols() + 1, fit.lines.len());
        let mut design = Array2::ones((rows, width));
        design.slice_mut(s![.., 1..]).assign(&(&self.x - &self.means));
        let probabilities = Vec::from_iter(self.x.outer_iter().map(|row| fit.probabilities(&row.to_vec())));
        // Of two classes, only the second has a line.
        let class_of = |line: usize| if lines == 1 { 1 } else { line };
        let chances = Array2::from_shape_fn((rows, lines), |(row, line)| probabilities[row][class_of(line)]);

        let mut hessian = Array2::zeros((lines * width, lines * width));
        for a in 0..lines {
            for b in 0..=a {
                // Between two classes the curvature is negative, and its root is taken of the size.
                let sizes =
                    &chances.column(a) * &(&chances.column(b) - f64::from(a == b)).abs() * &self.weights;
                let block =
                    gram(scale_rows(design.view(), sizes.sqrt()).view()) * if a == b { 1.0 } else { -1.0 };
                for (a, b) in [(a * width, b * width), (b * width, a * width)] {
                    hessian.slice_mut(s![a..a + width, b..b + width]).assign(&block);
                }
            }
        }
        let is_slope = |at: usize| !at.is_multiple_of(width);
        let penalties = self.penalties(&hessian, is_slope);
        let mut covariance = invert(&hessian, &penalties)?;
        if self.patients.repeat() {
            let gradients = Array2::from_shape_fn((rows, lines * width), |(row, at)| {
                let residual = f64::from(classes[row] == class_of(at / width)) - chances[[row, at / width]];
                self.weights[row] * residual * design[[row, at % width]]
            });
            covariance = self.sandwich(&covariance, &gradients, &penalties);
        }
        let slopes = Vec::from_iter((0..lines * width).filter(|&at| is_slope(at)));
        Ok(covariance.select(Axis(0), &slopes).select(Axis(1), &slopes))
    }

    /// The covariance of a Cox fit's slopes, given the likelihood at its scores.
    pub fn of_cox(&self, likelihood: &PartialLikelihood) -> Result<Array2<f64>> {
        check_length("scores", likelihood.expected.len(), self.x.nrows())?;
        let columns = (&self.x - &self.means).t().as_standard_layout().into_owned();
        let each_column = |change: &dyn Fn(&mut [f64])| {
            let mut changed = columns.clone();
            changed.outer_iter_mut().for_each(|mut it| change(it.as_slice_mut().unwrap_or_default()));
            changed
        };
        let hessian = each_column(&|column| likelihood.times_hessian(column)).dot(&columns.t());
        let penalties = self.penalties(&hessian, |_| true);
        let inverse = invert(&hessian, &penalties)?;
        if !self.patients.repeat() {
            return Ok(inverse);
        }
        let gradients = each_column(&|column| likelihood.score_residuals(column)).reversed_axes();
        Ok(self.sandwich(&inverse, &gradients, &penalties))
    }

    fn penalties(&self, hessian: &Array2<f64>, is_penalised: impl Fn(usize) -> bool) -> Array1<f64> {
        let penalty = |(at, &own): (usize, &f64)| {
            let jitter = JITTER * if own > 0.0 { own } else { 1.0 };
            if is_penalised(at) { self.penalty + jitter } else { jitter }
        };
        hessian.diag().iter().enumerate().map(penalty).collect()
    }

    /// `A⁻¹ (B + penalties) A⁻¹`, where `B` is the spread of the rows' `gradients` summed by patient.
    fn sandwich(
        &self,
        inverse: &Array2<f64>,
        gradients: &Array2<f64>,
        penalties: &Array1<f64>,
    ) -> Array2<f64> {
        let mut sums = Array2::zeros((self.patients.len(), gradients.ncols()));
        for (mut sum, rows) in sums.outer_iter_mut().zip(self.patients.iter()) {
            rows.iter().for_each(|&row| sum += &gradients.row(row));
        }
        let small_sample = self.patients.len() as f64 / self.freedom().max(1.0);
        // The penalty stands against rows, and the spread is of patients.
        let rows_each = self.x.nrows() as f64 / self.patients.len() as f64;
        gram(sums.dot(inverse).view()) * small_sample
            + gram(scale_rows(inverse.view(), penalties.sqrt()).view()) * rows_each
    }
}

fn scale_rows(matrix: ArrayView2<f64>, factors: Array1<f64>) -> Array2<f64> {
    &matrix * &factors.insert_axis(Axis(1))
}

fn invert(hessian: &Array2<f64>, penalties: &Array1<f64>) -> Result<Array2<f64>> {
    Ok(Cholesky::new((hessian + Array2::from_diag(penalties)).view())?.inverse())
}
