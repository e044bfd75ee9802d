//! Blends held-out scores with weights that are never negative and are drawn towards a prior.

use crate::lanes::{Lanes, add_scaled, dot, reach};
use crate::problem::Problem;

const MOST_STEPS: usize = 20;
const SWEEPS: usize = 60;
/// The terms bring their own intercepts, so the blend's stay small.
const INTERCEPT_PENALTY: f32 = 10.0;
/// Steps that move no score by more than this end the fit.
const SETTLED: f32 = 0.01;

/// One set of held-out scores, and what is believed of its weight beforehand.
pub(crate) struct Term {
    pub scores: Vec<f32>,
    pub expected: f32,
    /// One over the prior variance.
    pub precision: f32,
    pub least: f32,
}

pub(crate) struct Blend {
    pub weights: Vec<Lanes>,
    pub intercepts: Vec<Lanes>,
    /// The blended scores, with weights that never saw the row either.
    pub held_out: Vec<f32>,
}

/// `freedom` is the prior variance of a factor that all the weights share, so that the data can
/// sharpen or soften the whole more easily than it can favour one term.
pub(crate) fn blend(problem: &Problem, terms: &[Term], freedom: f32) -> Blend {
    let columns: Vec<Vec<Lanes>> =
        terms.iter().map(|term| term.scores.iter().map(|&score| Lanes::splat(score)).collect()).collect();
    let precision = prior_precision(terms, freedom);
    let mut weights: Vec<Lanes> = terms.iter().map(|term| Lanes::splat(term.expected)).collect();
    let mut intercepts = vec![Lanes::ZERO; problem.outputs()];
    let (mut scores, mut work) = (problem.zeros(), problem.zeros());
    columns.iter().zip(&weights).for_each(|(column, &weight)| add_scaled(&mut scores, weight, column));
    let mut slopes = problem.slopes(&scores);
    for _ in 0..MOST_STEPS {
        let noise = problem.dispersion(&problem.held_out(&scores));
        let (mut pull, mut curvature) = (Vec::new(), Vec::new());
        for (column, prior) in columns.iter().zip(&precision) {
            let strain = weights.iter().zip(terms).zip(prior).map(|((&w, term), &p)| (w - term.expected) * p);
            pull.push(dot(column, &slopes.residuals) / noise - strain.sum::<Lanes>());
            problem.bend(&slopes, column, &mut work);
            curvature.push(Vec::from_iter(
                columns.iter().zip(prior).map(|(other, &p)| dot(other, &work) / noise + p),
            ));
        }
        let room: Vec<Lanes> =
            weights.iter().zip(terms).map(|(&w, term)| Lanes::splat(term.least) - w).collect();
        let changes = bounded_newton(pull, &curvature, &room);
        work.fill(Lanes::ZERO);
        columns.iter().zip(&changes).for_each(|(column, &change)| add_scaled(&mut work, change, column));
        let moved = reach(&work);
        let step = moved.map(|moved| (problem.trusted_step() / moved).min(1.0));
        add_scaled(&mut weights, step, &changes);
        add_scaled(&mut scores, step, &work);
        problem.update(&mut slopes, &scores);

        for (output, (scores, intercept)) in
            scores.chunks_mut(problem.rows()).zip(&mut intercepts).enumerate()
        {
            let total = |values: &[Lanes]| {
                values[output * scores.len()..][..scores.len()].iter().copied().sum::<Lanes>()
            };
            let change = (total(&slopes.residuals) - *intercept * INTERCEPT_PENALTY)
                / (total(&slopes.curvatures) + INTERCEPT_PENALTY);
            let change = change.map(|change| change.clamp(-1.0, 1.0));
            *intercept += change;
            scores.iter_mut().for_each(|score| *score += change);
        }
        problem.update(&mut slopes, &scores);
        if moved.highest() < SETTLED * noise.sqrt() {
            break;
        }
    }
    Blend { weights, intercepts, held_out: problem.held_out(&scores) }
}

/// The inverse of the covariance `diag(1 / precision) + freedom · expected · expectedᵀ`.
fn prior_precision(terms: &[Term], freedom: f32) -> Vec<Vec<f32>> {
    let lean = |term: &Term| term.precision * term.expected;
    let shared = freedom / (1.0 + freedom * terms.iter().map(|term| lean(term) * term.expected).sum::<f32>());
    let row = |(at, term): (usize, &Term)| {
        let mut row: Vec<f32> = terms.iter().map(|other| -shared * lean(term) * lean(other)).collect();
        row[at] += term.precision;
        row
    };
    terms.iter().enumerate().map(row).collect()
}

/// The best change under a quadratic model, with each entry at or above its `room`.
fn bounded_newton(mut pull: Vec<Lanes>, curvature: &[Vec<Lanes>], room: &[Lanes]) -> Vec<Lanes> {
    let mut changes = vec![Lanes::ZERO; pull.len()];
    for _ in 0..SWEEPS {
        for (term, row) in curvature.iter().enumerate() {
            let change = (changes[term] + pull[term].over(row[term])).zip(room[term], f32::max);
            add_scaled(&mut pull, changes[term] - change, row);
            changes[term] = change;
        }
    }
    changes
}
