//! From scores to what the user reads: probabilities, numbers and curves, each with an interval.

use std::sync::Arc;

use sain_core::{
    ClassEstimate, Flag, Interval, NumberEstimate, Outcome, Prediction, Result, ScoreScale, SurvivalEstimate,
    SurvivalStep,
};
use sain_stats::{
    BaselineHazard, Moments, log_sum_exp, normal_quantile, quantile, risk_table, sigmoid, softmax,
};
use serde::{Deserialize, Serialize};

use crate::lanes::{FOLDS, Lanes};
use crate::problem::{Problem, Response};
use sain_core::evenly;

/// A survival curve has at most this many steps, however many events the cohort has.
const MOST_STEPS: usize = 512;

/// How scores stand for the user's outcome.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Reporter {
    Classes {
        names: Arc<[String]>,
        /// Each class's code in the fit. Codes follow the rows, so that names play no part.
        codes: Vec<usize>,
        positive: Option<usize>,
        /// The sampling variance of each class's log-odds in the cohort.
        variances: Vec<f64>,
    },
    Numbers {
        mean: f64,
        deviation: f64,
        /// The size of held-out error that is not passed, at the level asked for.
        margin: Option<f64>,
    },
    Survival {
        steps: Vec<HazardStep>,
        horizon: f64,
    },
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct HazardStep {
    time: f64,
    cumulative: f64,
    /// The variance of the log of `cumulative`.
    variance: f64,
    at_risk: f64,
}

/// One output's score for one query.
#[derive(Clone, Copy)]
pub(crate) struct Score {
    pub base: f64,
    pub total: f64,
    /// How far each fold's fit lies from `total`.
    pub wobble: Lanes,
    /// The variance that refitting does not show.
    pub doubt: f64,
}

/// How an explanation's numbers follow from the outputs'.
pub(crate) struct Lens {
    pub scale: ScoreScale,
    pub class: Option<String>,
    pub base: f64,
    pub score: f64,
    /// What a unit of each output adds to `score`.
    pub factors: Vec<f64>,
}

impl Reporter {
    /// The response to fit, and a reporter that is complete once it is calibrated.
    pub(crate) fn new(outcome: &Outcome, weights: &[f64], horizon: Option<f64>) -> (Self, Response) {
        match outcome {
            Outcome::Classes(labels) => {
                let count = labels.levels().len();
                let (mut codes, totals, mut seen) =
                    (vec![usize::MAX; count], labels.totals(Some(weights)), 0);
                for &class in labels.codes() {
                    if codes[class as usize] == usize::MAX {
                        (codes[class as usize], seen) = (seen, seen + 1);
                    }
                }
                let rows = labels.codes().iter().map(|&class| codes[class as usize]).collect();
                let variance =
                    |&total: &f64| (total + 0.5).recip() + (weights.len() as f64 - total + 0.5).recip();
                let (names, variances) = (labels.levels().into(), totals.iter().map(variance).collect());
                let reporter = Self::Classes { names, codes, positive: outcome.positive_class(), variances };
                (reporter, Response::Classes { codes: rows, count })
            }
            Outcome::Numbers(numbers) => {
                // Scaling first keeps the squares of huge and tiny values within range.
                let size = numbers.iter().fold(f64::MIN_POSITIVE, |size, number| number.abs().max(size));
                let scaled = Vec::from_iter(numbers.iter().map(|number| number / size));
                let moments = Moments::of(&scaled, Some(weights));
                let (mean, deviation) = (moments.mean(), moments.population_variance().sqrt());
                let standard =
                    |number: &f64| if deviation > 0.0 { ((number - mean) / deviation) as f32 } else { 0.0 };
                let reporter = Self::Numbers { mean: mean * size, deviation: deviation * size, margin: None };
                (reporter, Response::Numbers(scaled.iter().map(standard).collect()))
            }
            Outcome::Survival { times, events } => {
                let horizon = horizon.unwrap_or_else(|| times.iter().copied().fold(0.0, f64::max));
                let response = Response::Survival { times: times.clone(), events: events.clone() };
                (Self::Survival { steps: Vec::new(), horizon }, response)
            }
        }
    }

    /// Learns the size of errors, or the baseline hazard, from the first output's held-out scores.
    pub(crate) fn calibrate(&mut self, problem: &Problem, held_out: &[f32], level: f64) -> Result<()> {
        let weights = Vec::from_iter(problem.weights.iter().map(|&weight| f64::from(weight)));
        match (self, &problem.response) {
            (Self::Numbers { margin, .. }, Response::Numbers(numbers)) => {
                let errors =
                    Vec::from_iter(numbers.iter().zip(held_out).map(|(y, score)| f64::from(y - score).abs()));
                let (rows, rank) = (errors.len() as f64, ((errors.len() + 1) as f64 * level - 1e-9).ceil());
                *margin = (rank <= rows && rows > 1.0)
                    .then(|| quantile(&errors, Some(&weights), (rank - 1.0) / (rows - 1.0)));
            }
            (Self::Survival { steps, .. }, Response::Survival { times, events }) => {
                let scores = Vec::from_iter(held_out.iter().map(|&score| f64::from(score)));
                let hazard = BaselineHazard::efron(times, events, Some(&weights), &scores)?;
                let table = risk_table(times, events, Some(&weights))?;
                let (mut all, mut before, mut variance) = (Vec::new(), 0.0, 0.0);
                for (step, &cumulative) in
                    table.iter().filter(|step| step.events > 0.0).zip(hazard.cumulative())
                {
                    variance += (cumulative - before).powi(2) / step.events;
                    before = cumulative;
                    let variance = variance / cumulative.powi(2);
                    all.push(HazardStep { time: step.time, cumulative, variance, at_risk: step.at_risk });
                }
                *steps = evenly(all.len(), MOST_STEPS).map(|back| all[all.len() - 1 - back]).collect();
                steps.reverse();
            }
            _ => {}
        }
        Ok(())
    }

    /// The answer, and how to explain it where it can be.
    pub(crate) fn report(&self, scores: &[Score], level: f64) -> (Prediction, Option<Lens>) {
        let (first, reach) = (scores[0], normal_quantile(0.5 + level / 2.0));
        let lens = |scale, base, score, factor| {
            Some(Lens { scale, class: None, base, score, factors: vec![factor] })
        };
        match self {
            Self::Classes { names, .. } if names.len() == 1 => {
                (ClassEstimate::new(names.clone(), vec![1.0]).into(), None)
            }
            Self::Classes { names, codes, positive, variances } => {
                // Of two classes, the first has the score 0.
                let none = Score { base: 0.0, total: 0.0, wobble: Lanes::ZERO, doubt: 0.0 };
                let hidden = names.len() - scores.len();
                let all = Vec::from_iter(std::iter::repeat_n(none, hidden).chain(scores.iter().copied()));
                let mut probabilities = Vec::from_iter(all.iter().map(|score| score.total));
                softmax(&mut probabilities);
                let interval = |(&code, variance): (&usize, &f64)| {
                    let (odds, factors) = log_odds(&all, code, |score| score.total);
                    let wobble =
                        all.iter().zip(&factors).map(|(score, &factor)| score.wobble * factor as f32).sum();
                    let doubt: f64 =
                        all.iter().zip(&factors).map(|(score, factor)| score.doubt * factor * factor).sum();
                    let margin = reach * (jackknife(wobble) + doubt + variance).sqrt();
                    Interval { low: sigmoid(odds - margin), high: sigmoid(odds + margin), level }
                };
                let mut estimate = ClassEstimate::new(
                    names.clone(),
                    codes.iter().map(|&code| probabilities[code]).collect(),
                );
                estimate.intervals = Some(codes.iter().zip(variances).map(interval).collect());
                let class = positive.unwrap_or_else(|| estimate.likeliest());
                let mut lens = class_lens(&all, codes[class], &names[class]);
                lens.factors.drain(..hidden);
                (estimate.into(), Some(lens))
            }
            &Self::Numbers { mean, deviation, margin } => {
                let value = mean + deviation * first.total;
                let interval = margin.map(|margin| Interval {
                    low: value - deviation * margin,
                    high: value + deviation * margin,
                    level,
                });
                let mut prediction = Prediction::from(NumberEstimate { value, interval });
                prediction.flags.extend(interval.is_none().then_some(Flag::TooFewRecords));
                (prediction, lens(ScoreScale::Value, mean + deviation * first.base, value, deviation))
            }
            Self::Survival { steps, .. } if steps.is_empty() => (
                Prediction::abstain("no record had the event, so there is no estimate of when it comes"),
                None,
            ),
            Self::Survival { steps, horizon } => {
                let curve = curve(steps, *horizon, first.total, jackknife(first.wobble) + first.doubt, level);
                (curve.into(), lens(ScoreScale::LogHazard, first.base, first.total, 1.0))
            }
        }
    }
}

/// The variance of an estimate, from how it moves when each fold is left out.
fn jackknife(wobble: Lanes) -> f64 {
    (wobble * wobble).mean() * (FOLDS - 1) as f64
}

/// The log-odds of one class against the rest, and its slope in each class's score.
fn log_odds(scores: &[Score], class: usize, value: impl Fn(&Score) -> f64) -> (f64, Vec<f64>) {
    let mut rivals = Vec::from_iter(scores.iter().map(&value));
    rivals[class] = f64::NEG_INFINITY;
    let odds = value(&scores[class]) - log_sum_exp(&rivals);
    softmax(&mut rivals);
    rivals[class] = -1.0;
    (odds, rivals.iter().map(|share| -share).collect())
}

/// Against several rivals the log-odds are a concave function of the scores. So its change from the
/// base lies between those that its slopes at the two ends foretell, and one mixture of them is exact.
fn class_lens(scores: &[Score], class: usize, name: &str) -> Lens {
    let (base, before) = log_odds(scores, class, |score| score.base);
    let (score, after) = log_odds(scores, class, |score| score.total);
    let foretold =
        |slopes: &[f64]| slopes.iter().zip(scores).map(|(slope, s)| slope * (s.total - s.base)).sum::<f64>();
    let (most, least) = (foretold(&before), foretold(&after));
    let mix = if most > least { ((score - base - least) / (most - least)).clamp(0.0, 1.0) } else { 0.0 };
    let factors = before.iter().zip(&after).map(|(before, after)| after + mix * (before - after)).collect();
    Lens { scale: ScoreScale::LogOdds, class: Some(name.to_owned()), base, score, factors }
}

fn curve(steps: &[HazardStep], horizon: f64, score: f64, variance: f64, level: f64) -> SurvivalEstimate {
    let reach = normal_quantile(0.5 + level / 2.0);
    let relative = score.clamp(-100.0, 100.0).exp();
    let mut band = Interval { low: 1.0, high: 1.0, level };
    let step = |step: &HazardStep| {
        let (hazard, spread) =
            (step.cumulative * relative, (reach * (variance + step.variance).sqrt()).exp());
        band = Interval {
            low: band.low.min((-hazard * spread).exp()),
            high: band.high.min((-hazard / spread).exp()),
            ..band
        };
        SurvivalStep {
            time: step.time,
            probability: (-hazard).exp(),
            band: Some(band),
            at_risk: step.at_risk,
        }
    };
    let mut curve = SurvivalEstimate::new(steps.iter().map(step).collect(), horizon);
    let area = |edge: fn(Interval) -> f64| {
        let along = |step: &SurvivalStep| SurvivalStep { probability: step.band.map_or(1.0, edge), ..*step };
        SurvivalEstimate::new(curve.steps.iter().map(along).collect(), horizon).expected_time()
    };
    curve.interval = Some(Interval { low: area(|band| band.low), high: area(|band| band.high), level });
    curve
}
