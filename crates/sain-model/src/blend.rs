//! Blends out-of-fold scores with weights that are bounded below and drawn towards a prior.

use crate::lanes::{Lanes, add_scaled, dot, largest_size};
use crate::likelihood::Problem;

const MOST_STEPS: usize = 20;
const SWEEPS: usize = 60;
/// The terms bring their own intercepts, so the blend's stay small.
const INTERCEPT_PENALTY: f32 = 10.0;
/// Steps that move no score by more than this end the fit.
const SETTLED: f32 = 0.01;

/// What is believed of a weight beforehand.
#[derive(Clone, Copy)]
pub(crate) struct Prior {
    pub expected: f32,
    /// One over the variance.
    pub precision: f32,
    pub least: f32,
}

impl Prior {
    /// For a weight that is never negative.
    pub(crate) fn new(expected: f32, variance: f32) -> Self {
        Self { expected, precision: variance.recip(), least: 0.0 }
    }
}

/// One set of out-of-fold scores.
pub(crate) struct Term {
    pub scores: Vec<f32>,
    pub prior: Prior,
}

pub(crate) struct Blend {
    pub weights: Vec<Lanes>,
    pub intercepts: Vec<Lanes>,
    /// The blended scores, with weights that never saw the row either.
    pub out_of_fold: Vec<f32>,
}

/// `shared_variance` is the prior variance of a factor that all the weights share, so that the data can
/// sharpen or soften the whole more easily than it can favour one term.
pub(crate) fn blend(problem: &Problem, terms: &[Term], shared_variance: f32) -> Blend {
    let columns: Vec<Vec<Lanes>> =
        terms.iter().map(|term| term.scores.iter().map(|&score| Lanes::splat(score)).collect()).collect();
    let precision = prior_precision(terms, shared_variance);
    let mut weights: Vec<Lanes> = terms.iter().map(|term| Lanes::splat(term.prior.expected)).collect();
    let mut intercepts = vec![Lanes::ZERO; problem.outputs()];
    let (mut scores, mut work) = (problem.zeros(), problem.zeros());
    columns.iter().zip(&weights).for_each(|(column, &weight)| add_scaled(&mut scores, weight, column));
    let mut derivatives = problem.derivatives(&scores);
    for _ in 0..MOST_STEPS {
        let dispersion = problem.dispersion(&problem.out_of_fold(&scores));
        let (mut gradient, mut hessian) = (Vec::new(), Vec::new());
        for (column, prior) in columns.iter().zip(&precision) {
            let penalised =
                weights.iter().zip(terms).zip(prior).map(|((&w, term), &p)| (w - term.prior.expected) * p);
            gradient.push(dot(column, &derivatives.gradients) / dispersion - penalised.sum::<Lanes>());
            problem.times_hessian(&derivatives, column, &mut work);
            hessian.push(Vec::from_iter(
                columns.iter().zip(prior).map(|(other, &p)| dot(other, &work) / dispersion + p),
            ));
        }
        let room: Vec<Lanes> =
            weights.iter().zip(terms).map(|(&w, term)| Lanes::splat(term.prior.least) - w).collect();
        let changes = bounded_newton(gradient, &hessian, &room);
        work.fill(Lanes::ZERO);
        columns.iter().zip(&changes).for_each(|(column, &change)| add_scaled(&mut work, change, column));
        let moved = largest_size(&work);
        let step = moved.map(|moved| (problem.trusted_step() / moved).min(1.0));
        add_scaled(&mut weights, step, &changes);
        add_scaled(&mut scores, step, &work);
        problem.update(&mut derivatives, &scores);

        for (output, (scores, intercept)) in
            scores.chunks_mut(problem.rows()).zip(&mut intercepts).enumerate()
        {
            let total = |values: &[Lanes]| {
                values[output * scores.len()..][..scores.len()].iter().copied().sum::<Lanes>()
            };
            let change = (total(&derivatives.gradients) - *intercept * INTERCEPT_PENALTY)
                / (total(&derivatives.hessians) + INTERCEPT_PENALTY);
            let change = change.map(|change| change.clamp(-1.0, 1.0));
            *intercept += change;
            scores.iter_mut().for_each(|score| *score += change);
        }
        problem.update(&mut derivatives, &scores);
        if moved.highest() < SETTLED * dispersion.sqrt() {
            break;
        }
    }
    Blend { weights, intercepts, out_of_fold: problem.out_of_fold(&scores) }
}

/// The inverse of the covariance `diag(1 / precision) + shared_variance · expected · expectedᵀ`.
fn prior_precision(terms: &[Term], shared_variance: f32) -> Vec<Vec<f32>> {
    let weighted = |term: &Term| term.prior.precision * term.prior.expected;
    let shared = shared_variance
        / (1.0
            + shared_variance * terms.iter().map(|term| weighted(term) * term.prior.expected).sum::<f32>());
    let row = |(at, term): (usize, &Term)| {
        let mut row: Vec<f32> =
            terms.iter().map(|other| -shared * weighted(term) * weighted(other)).collect();
        row[at] += term.prior.precision;
        row
    };
    terms.iter().enumerate().map(row).collect()
}

/// The best change under a quadratic model, with each entry at or above its `room`.
fn bounded_newton(mut gradient: Vec<Lanes>, hessian: &[Vec<Lanes>], room: &[Lanes]) -> Vec<Lanes> {
    let mut changes = vec![Lanes::ZERO; gradient.len()];
    for _ in 0..SWEEPS {
        for (term, row) in hessian.iter().enumerate() {
            let change = (changes[term] + gradient[term].over(row[term])).zip(room[term], f32::max);
            add_scaled(&mut gradient, changes[term] - change, row);
            changes[term] = change;
        }
    }
    changes
}
