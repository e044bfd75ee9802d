//! From scores to what the user reads: probabilities, numbers and curves, each with an interval.

mod classes;
mod numbers;
mod survival;

use sain_core::{Cohort, Outcome, Prediction, Result, ScoreScale};
use serde::{Deserialize, Serialize};

pub(crate) use classes::Classes;
pub(crate) use numbers::Numbers;
pub(crate) use survival::Survival;

use crate::lanes::Lanes;
use crate::likelihood::Response;
use crate::neighbours::Vote;

/// How scores stand for the user's outcome.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Reporter {
    Classes(Classes),
    Numbers(Numbers),
    Survival(Survival),
}

/// One output's score for one query.
#[derive(Clone, Copy, Default)]
pub(crate) struct Score {
    pub base: f64,
    pub total: f64,
    /// How far each fold's score lies from the mean, as far as that counts towards the variance.
    pub deviations: Lanes,
    /// The rest of the variance.
    pub variance: f64,
    /// The part of `variance` that is due to the query's gaps.
    pub gap_variance: f64,
}

/// What an answer depends on besides the scores.
pub(crate) struct Context<'a> {
    pub level: f64,
    /// The time that a survival explanation is for, if the user named one.
    pub time: Option<f64>,
    pub vote: &'a Vote,
    /// The training records' outcomes.
    pub outcome: &'a Outcome,
}

/// The score that an explanation breaks down, as a linear function of the outputs that is exact for this query.
pub(crate) struct Explained {
    pub scale: ScoreScale,
    pub class: Option<String>,
    pub time: Option<f64>,
    pub base: f64,
    pub score: f64,
    /// What a unit of each output adds to `score`.
    pub slopes: Vec<f64>,
    /// What each neighbour adds besides, if anything.
    pub by_neighbour: Vec<f64>,
}

/// The scores that an overview shows.
pub(crate) struct Shown {
    pub scale: ScoreScale,
    pub time: Option<f64>,
    /// Each one's class or cause, and the outputs that it sums, with their slopes.
    pub scores: Vec<(Option<String>, Slopes)>,
}

pub(crate) type Slopes = Vec<(usize, f64)>;

impl Reporter {
    /// The response to fit, and a reporter that is complete once it is calibrated.
    pub(crate) fn new(cohort: &Cohort, weights: &[f64], horizon: Option<f64>) -> (Self, Response) {
        match cohort.outcome() {
            Outcome::Classes(labels) => Classes::prepare(cohort, labels, weights),
            Outcome::Numbers(numbers) => Numbers::prepare(numbers, weights),
            Outcome::Survival { times, events } => Survival::prepare(cohort, times, events, horizon),
        }
    }

    /// Learns the size of errors, or the baseline hazard, from the out-of-fold scores of all of `cohort`.
    pub(crate) fn calibrate(
        &mut self,
        cohort: &Cohort,
        response: &Response,
        weights: &[f64],
        scores: &[f32],
        level: f64,
    ) -> Result<()> {
        match (self, response) {
            (Self::Numbers(it), Response::Numbers { values, link }) => {
                it.calibrate(cohort, (values, *link), weights, scores, level)
            }
            (Self::Survival(it), Response::Hazards(hazards)) => {
                it.calibrate(cohort, hazards, weights, scores)?
            }
            _ => {}
        }
        Ok(())
    }

    /// Whether a stored reporter suits this many outputs.
    pub(crate) fn is_sound(&self, outputs: usize, outcome: &Outcome) -> bool {
        match (self, outcome) {
            (Self::Classes(it), Outcome::Classes(labels)) => it.is_sound(outputs, labels),
            (Self::Numbers(_), Outcome::Numbers(_)) => outputs == 1,
            (Self::Survival(it), Outcome::Survival { .. }) => it.is_sound(outputs),
            _ => false,
        }
    }

    /// The answer, and how to explain it where it can be.
    pub(crate) fn report(&self, scores: &[Score], context: &Context) -> (Prediction, Option<Explained>) {
        match self {
            Self::Classes(it) => it.report(scores, context),
            Self::Numbers(it) => it.report(scores[0], context.level),
            Self::Survival(it) => it.report(scores, context),
        }
    }

    pub(crate) fn shown(&self, base: &[f64], time: Option<f64>) -> Shown {
        match self {
            Self::Classes(it) => it.shown(base.len()),
            Self::Numbers(it) => it.shown(base[0]),
            Self::Survival(it) => it.shown(base, time),
        }
    }
}

/// The values of a convex or concave `function` at the scores' base and total, and slopes that join the two exactly.
fn linearise(scores: &[Score], function: impl Fn(&[f64]) -> (f64, Vec<f64>)) -> (f64, f64, Vec<f64>) {
    let (base, total): (Vec<f64>, Vec<f64>) = scores.iter().map(|score| (score.base, score.total)).unzip();
    let line = sain_stats::secant(&base, &total, function);
    (line.score(&base), line.score(&total), line.slopes)
}

/// A number for each level, in the order in which the rows first have them, so that names play no part.
fn in_order_of_appearance(labels: &sain_core::Labels) -> Vec<usize> {
    let (mut numbers, mut seen) = (vec![usize::MAX; labels.levels().len()], 0);
    for level in (0..labels.len()).filter_map(|row| labels.code(row)) {
        if numbers[level] == usize::MAX {
            (numbers[level], seen) = (seen, seen + 1);
        }
    }
    numbers
}
