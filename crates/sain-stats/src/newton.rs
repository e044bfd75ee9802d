//! Newton's method for a convex loss of linear scores, with steps found by conjugate gradients.
//! No Hessian is ever formed, so a step costs a few passes over the matrix however many classes there are.

use ndarray::{Array2, ArrayView2, Axis, Zip, s};
use sain_core::{Error, Result};

use crate::axes::Axes;
use crate::check::{check_finite, check_penalty};
use crate::{Linear, dot};

const MOST_STEPS: usize = 100;
const MOST_INNER_STEPS: usize = 200;
/// Past this many rows and columns alike, rotating costs more than the steps it saves.
const MOST_ROTATED: usize = 400;
/// A fit is done when a step promises less than this, per unit of weight.
const TOLERANCE: f64 = 1e-11;

/// A convex loss of scores, which are held as outputs × rows.
pub(crate) trait Loss {
    /// Moves to `scores`, and gives the loss there with its gradient.
    fn move_to(&mut self, scores: &Array2<f64>) -> (f64, Array2<f64>);
    /// The Hessian's diagonal at the current scores, or a close bound of it.
    fn curvature(&self) -> Array2<f64>;
    /// Multiplies `change` by the Hessian at the current scores.
    fn bend(&self, change: &mut Array2<f64>);
}

pub(crate) struct Newton {
    pub(crate) axes: Axes,
    /// A row of ones, then each axis.
    design: Array2<f64>,
}

impl Newton {
    pub(crate) fn new(x: ArrayView2<f64>, weights: Option<&[f64]>) -> Result<Self> {
        let is_worth_rotating = (2..=MOST_ROTATED).contains(&x.nrows().min(x.ncols()));
        let mut axes =
            if is_worth_rotating { Axes::principal(x, weights)? } else { Axes::centred(x, weights)? };
        let coordinates = std::mem::take(&mut axes.coordinates);
        let mut design = Array2::ones((coordinates.ncols() + 1, x.nrows()));
        // Transposing a band at a time stays in the cache.
        let mut below_ones = design.slice_mut(s![1.., ..]);
        let bands = below_ones.axis_chunks_iter_mut(Axis(1), 64);
        bands.zip(coordinates.axis_chunks_iter(Axis(0), 64)).for_each(|(mut to, from)| to.assign(&from.t()));
        check_finite("columns", [&inner(&design, &design)])?;
        Ok(Self { axes, design })
    }

    /// The lines of each penalty, in the order given. Each fit starts from the next stronger one's.
    pub(crate) fn path(
        &self,
        loss: &mut impl Loss,
        intercepts: &[f64],
        penalties: &[f64],
    ) -> Result<Vec<Vec<Linear>>> {
        penalties.iter().copied().try_for_each(check_penalty)?;
        let mut coefficients = Array2::zeros((intercepts.len(), self.design.nrows()));
        coefficients.column_mut(0).assign(&ndarray::aview1(intercepts));
        let mut fits = vec![Vec::new(); penalties.len()];
        for position in crate::rising_order(penalties).into_iter().rev() {
            self.minimise(loss, &mut coefficients, penalties[position])?;
            let lines = coefficients.rows().into_iter().map(|row| self.axes.line(row[0], row.slice(s![1..])));
            fits[position] = lines.collect();
        }
        Ok(fits)
    }

    fn minimise(&self, loss: &mut impl Loss, coefficients: &mut Array2<f64>, penalty: f64) -> Result<()> {
        let tolerance = TOLERANCE * self.axes.weights.iter().sum::<f64>();
        let cost = |coefficients: &Array2<f64>| inner(coefficients, &pull(coefficients, penalty)) / 2.0;
        let mut scores = self.scores(coefficients);
        let (mut value, mut slope) = loss.move_to(&scores);
        let mut last_change = 0.0;
        for _ in 0..MOST_STEPS {
            let gradient = self.gather(&slope) + pull(coefficients, penalty);
            let (step, change) = self.step(loss, &gradient, penalty, tolerance);
            let (promised, before) = (-inner(&gradient, &step), value + cost(coefficients));
            check_finite("columns", [&promised])?;
            last_change = change.fold(0.0, |most, change| change.abs().max(most));
            if promised <= tolerance {
                *coefficients += &step;
                break;
            }
            let accepted = (0..40).map(|halvings| 0.5f64.powi(halvings)).find(|&length| {
                (value, slope) = loss.move_to(&(&change * length + &scores));
                value + cost(&(&step * length + &*coefficients)) <= before - 1e-4 * length * promised
            });
            let Some(length) = accepted else { break };
            coefficients.scaled_add(length, &step);
            scores.scaled_add(length, &change);
        }
        // Scores that still stride while the loss stands still are on their way to infinity.
        if penalty == 0.0 && last_change > 0.5 {
            let problem = "the columns separate the outcomes, so no unpenalised fit exists";
            return Err(Error::data(problem, "give a penalty above 0"));
        }
        Ok(())
    }

    /// The Newton step, and the change it makes to the scores.
    fn step(
        &self,
        loss: &impl Loss,
        gradient: &Array2<f64>,
        penalty: f64,
        tolerance: f64,
    ) -> (Array2<f64>, Array2<f64>) {
        let scale =
            self.diagonal(&loss.curvature(), penalty).mapv(|d| if d > 1e-200 { 1.0 / d } else { 0.0 });
        let mut step = Array2::zeros(gradient.dim());
        let mut change = Array2::zeros((gradient.nrows(), self.design.ncols()));
        let mut residual = -gradient;
        let mut direction = &residual * &scale;
        let mut size = inner(&residual, &direction);
        // Rough steps far from the optimum, and ever finer ones near it.
        let enough = (size * (size * TOLERANCE / tolerance).sqrt().min(0.01)).max(tolerance * 1e-8);
        for _ in 0..MOST_INNER_STEPS {
            if size <= enough {
                break;
            }
            let moved = self.scores(&direction);
            let mut bent = moved.clone();
            loss.bend(&mut bent);
            let product = self.gather(&bent) + pull(&direction, penalty);
            let length = size / inner(&direction, &product);
            if !(length.is_finite() && length > 0.0) {
                break;
            }
            step.scaled_add(length, &direction);
            change.scaled_add(length, &moved);
            residual.scaled_add(-length, &product);
            let scaled = &residual * &scale;
            let next_size = inner(&residual, &scaled);
            direction = direction * (next_size / size) + scaled;
            size = next_size;
        }
        (step, change)
    }

    fn diagonal(&self, curvature: &Array2<f64>, penalty: f64) -> Array2<f64> {
        let mut diagonal = pull(&Array2::ones((curvature.nrows(), self.design.nrows())), penalty);
        for (axis, mut sums) in self.design.rows().into_iter().zip(diagonal.columns_mut()) {
            let squares = axis.mapv(|z| z * z);
            sums.iter_mut()
                .zip(curvature.rows())
                .for_each(|(sum, curvature)| *sum += curvature.dot(&squares));
        }
        diagonal
    }

    fn scores(&self, coefficients: &Array2<f64>) -> Array2<f64> {
        if coefficients.nrows() > 1 {
            return coefficients.dot(&self.design).as_standard_layout().into_owned();
        }
        // A general product would repack the whole matrix to multiply one vector.
        let mut scores = Array2::zeros((1, self.design.ncols()));
        for (axis, &slope) in self.design.rows().into_iter().zip(coefficients) {
            scores.row_mut(0).scaled_add(slope, &axis);
        }
        scores
    }

    /// Carries a gradient over the scores back to the coefficients.
    fn gather(&self, by_score: &Array2<f64>) -> Array2<f64> {
        match by_score.nrows() {
            1 => self.design.dot(&by_score.row(0)).insert_axis(Axis(0)),
            _ => by_score.dot(&self.design.t()),
        }
    }
}

/// The penalty's gradient, which spares the intercepts.
fn pull(coefficients: &Array2<f64>, penalty: f64) -> Array2<f64> {
    let mut pull = coefficients * penalty;
    pull.column_mut(0).fill(0.0);
    pull
}

fn inner(a: &Array2<f64>, b: &Array2<f64>) -> f64 {
    match (a.as_slice(), b.as_slice()) {
        (Some(a), Some(b)) => dot(a, b),
        _ => Zip::from(a).and(b).fold(0.0, |sum, a, b| sum + a * b),
    }
}
