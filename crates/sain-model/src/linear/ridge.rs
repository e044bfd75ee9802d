//! Penalised fits along a path of ever weaker penalties, by preconditioned conjugate gradients.

use sain_core::Result;
use sain_core::ndarray::{Array1, Array2};
use sain_stats::{Cholesky, gram};

use super::design::Design;
use crate::lanes::{FOLDS, Lanes, add_scaled, dot, largest_size};
use crate::likelihood::{Derivatives, Problem, path_weights};
use crate::tuning::TUNING;

const MOST_FITS: usize = 15;
const MOST_STEPS: usize = 30;
/// A change of log-likelihood that does not matter.
const NEGLIGIBLE: f32 = 0.05;
/// Keeps the intercept of a class that a fold lacks finite.
const INTERCEPT_PENALTY: f32 = 0.5;
/// The most rows for which more features than rows are traded for a matrix of the rows' products.
const MOST_WIDE_ROWS: usize = 3000;

/// Each output's coefficients, followed by its intercept. `variances` are the features' relative
/// prior variances, and equal if left out.
pub(crate) fn fit(problem: &Problem, design: &Design, variances: Option<&[Lanes]>) -> Result<Vec<Lanes>> {
    let rows = design.rows();
    Ok(match variances {
        Some(variances) => along_path(problem, design, variances),
        None if rows <= MOST_WIDE_ROWS && design.size() > rows * rows * 2 => fit_wide(problem, design)?,
        None => along_path(problem, design, &vec![Lanes::splat(1.0); design.features()]),
    })
}

fn along_path(problem: &Problem, design: &Design, variances: &[Lanes]) -> Vec<Lanes> {
    let mut descent = Descent::new(problem, design, variances);
    let (mut path, mut losses, mut best, mut dispersion) = (Vec::new(), Vec::new(), 0, 1.0);
    let mut variance = TUNING.first_variance;
    while path.len() < MOST_FITS && path.len() <= best + 2 {
        descent.converge(variance, dispersion);
        let out_of_fold = problem.out_of_fold(&descent.scores);
        dispersion = problem.dispersion(&out_of_fold);
        losses.push(problem.loss(&out_of_fold));
        if losses[path.len()] < losses[best] - f64::from(NEGLIGIBLE) {
            best = path.len();
        }
        path.push(descent.coefficients.clone());
        variance *= TUNING.variance_growth;
        if losses[path.len() - 1] > losses[best] + 5.0 {
            break;
        }
    }
    let mut average = vec![Lanes::ZERO; descent.coefficients.len()];
    for (coefficients, weight) in path.iter().zip(path_weights(&losses)) {
        add_scaled(&mut average, Lanes::splat(weight), coefficients);
    }
    average
}

struct Descent<'a> {
    problem: &'a Problem,
    design: &'a Design,
    means: Vec<f32>,
    spreads: Vec<f32>,
    /// Each coefficient's penalty where the prior variance of a score is 1.
    penalties: Vec<Lanes>,
    coefficients: Vec<Lanes>,
    scores: Vec<Lanes>,
    derivatives: Derivatives,
}

impl<'a> Descent<'a> {
    fn new(problem: &'a Problem, design: &'a Design, variances: &[Lanes]) -> Self {
        let (means, spreads) = design.moments(&problem.weights);
        let total: Lanes = variances.iter().zip(&spreads).map(|(&variance, &spread)| variance * spread).sum();
        let penalty = |variance: &Lanes| (total + 1e-12) / (*variance + 1e-9);
        let scores = problem.zeros();
        Self {
            problem,
            design,
            means,
            spreads,
            penalties: variances.iter().map(penalty).collect(),
            coefficients: vec![Lanes::ZERO; (design.features() + 1) * problem.outputs()],
            derivatives: problem.derivatives(&scores),
            scores,
        }
    }

    /// Descends until a step gains next to no likelihood.
    fn converge(&mut self, variance: f32, dispersion: f32) {
        let (problem, rows, features) = (self.problem, self.design.rows(), self.design.features());
        let mut penalties = Vec::from_iter(self.penalties.iter().map(|&penalty| penalty / variance));
        penalties.push(Lanes::splat(INTERCEPT_PENALTY));
        let mut scales = Vec::new();
        for hessians in self.derivatives.hessians.chunks(rows) {
            let hessian: Lanes = hessians.iter().copied().sum();
            let spreads = self.spreads.iter().chain(&[1.0]);
            scales.extend(
                spreads
                    .zip(&penalties)
                    .map(|(&spread, &penalty)| Lanes::splat(1.0) / (hessian * spread + penalty)),
            );
        }
        let penalties = penalties.repeat(problem.outputs());
        let [mut gradient, mut scaled, mut direction] = [(); 3].map(|()| vec![Lanes::ZERO; scales.len()]);
        let (mut along, mut product) = (problem.zeros(), problem.zeros());
        let (mut last_size, mut last_gain) = (Lanes::ZERO, 0.0);
        let enough = NEGLIGIBLE * dispersion * (problem.outputs() as f32).max(rows as f32 / 2000.0);
        for taken in 0..MOST_STEPS {
            for (gradient, of_rows) in
                gradient.chunks_mut(features + 1).zip(self.derivatives.gradients.chunks(rows))
            {
                gradient[features] = self.design.correlate(&self.means, of_rows, &mut gradient[..features]);
            }
            for ((gradient, &coefficient), &penalty) in
                gradient.iter_mut().zip(&self.coefficients).zip(&penalties)
            {
                *gradient = *gradient - coefficient * penalty;
            }
            // Polak and Ribière's rule, which restarts by itself when the likelihood is far from quadratic.
            let overlap = dot(&gradient, &scaled);
            scaled
                .iter_mut()
                .zip(gradient.iter().zip(&scales))
                .for_each(|(scaled, (&gradient, &scale))| *scaled = gradient * scale);
            let size = dot(&gradient, &scaled);
            let kept = (size - overlap).over(last_size).map(|kept| kept.max(0.0));
            direction
                .iter_mut()
                .zip(&scaled)
                .for_each(|(direction, &scaled)| *direction = scaled + *direction * kept);
            last_size = size;

            score(self.design, &self.means, &direction, &mut along);
            problem.times_hessian(&self.derivatives, &along, &mut product);
            let penalised: Lanes =
                direction.iter().zip(&penalties).map(|(&d, &penalty)| d * d * penalty).sum();
            let slope = dot(&gradient, &direction);
            let longest = Lanes::splat(problem.trusted_step()).over(largest_size(&along));
            let step = slope
                .over(dot(&along, &product) + penalised)
                .zip(longest, |step, most| step.max(-most).min(most));
            add_scaled(&mut self.coefficients, step, &direction);
            add_scaled(&mut self.scores, step, &along);
            problem.update(&mut self.derivatives, &self.scores);
            let gain = (step * slope).mean() as f32 / 2.0;
            if taken > 0 && gain + last_gain < 2.0 * enough {
                break;
            }
            last_gain = gain;
        }
    }
}

fn score(design: &Design, means: &[f32], coefficients: &[Lanes], scores: &mut [Lanes]) {
    let features = design.features();
    for (scores, coefficients) in scores.chunks_mut(design.rows()).zip(coefficients.chunks(features + 1)) {
        design.score(0..features, means, coefficients, scores);
        scores.iter_mut().for_each(|score| *score += coefficients[features]);
    }
}

/// With more features than rows, the same fit on as many features as rows, which have the same
/// products between rows and so give the same scores.
fn fit_wide(problem: &Problem, design: &Design) -> Result<Vec<Lanes>> {
    let rows = design.rows();
    let (means, _) = design.moments(&problem.weights);
    let products = row_products(design, &means);
    let jitter = 1e-4 * products.diag().sum() / rows as f64 + 1e-20;
    let factor = Cholesky::new((&products + Array2::<f64>::eye(rows) * jitter).view())?;
    let whitened: Vec<Array1<f64>> =
        products.rows().into_iter().map(|row| factor.whiten(row)).collect::<Result<_>>()?;
    let mut narrow = Design::new(rows);
    (0..rows).for_each(|feature| narrow.push_dense(0, whitened.iter().map(|row| row[feature] as f32)));

    let fitted = along_path(problem, &narrow, &vec![Lanes::splat(1.0); rows]);
    let (narrow_means, _) = narrow.moments(&problem.weights);
    let mut coefficients = vec![Lanes::ZERO; (design.features() + 1) * problem.outputs()];
    let mut duals = vec![Lanes::ZERO; rows];
    for (wide, fitted) in coefficients.chunks_mut(design.features() + 1).zip(fitted.chunks(rows + 1)) {
        narrow.score(0..rows, &narrow_means, fitted, &mut duals);
        for lane in 0..FOLDS {
            let solved =
                factor.solve(Array1::from_iter(duals.iter().map(|score| f64::from(score.0[lane]))).view())?;
            duals.iter_mut().zip(&solved).for_each(|(dual, &solved)| dual.0[lane] = solved as f32);
        }
        design.correlate(&means, &duals, &mut wide[..design.features()]);
        wide[design.features()] = fitted[rows];
    }
    Ok(coefficients)
}

fn row_products(design: &Design, means: &[f32]) -> Array2<f64> {
    const FEATURES_AT_ONCE: usize = 1024;
    let mut products = Array2::zeros((design.rows(), design.rows()));
    for (block, means) in means.chunks(FEATURES_AT_ONCE).enumerate() {
        let mut centred =
            Array2::from_shape_fn((means.len(), design.rows()), |(at, _)| -f64::from(means[at]));
        for (at, mut cells) in centred.rows_mut().into_iter().enumerate() {
            design
                .cells(block * FEATURES_AT_ONCE + at)
                .for_each(|(row, value)| cells[row] += f64::from(value));
        }
        products += &gram(centred.view());
    }
    products
}
