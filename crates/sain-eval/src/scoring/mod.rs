//! Measures as functions of the cases' weights. All sorting is done once, so each bootstrap
//! resample, which only changes the weights, takes about one pass.

mod binary;
mod bootstrap;
mod calibration;
mod calls;
mod classes;
pub(crate) mod curves;
mod numbers;
mod survival;

use sain_core::{Interval, Observed, Outcome, Result};

use binary::Binary;
pub(crate) use bootstrap::Bootstrap;
use bootstrap::{Replicates, Trial};
use calls::Calls;

use crate::frame::Frame;
use crate::{Case, Forecast, Measure, Scheme, Score, Scores, Split};

/// Reads some measures, given a weight per case. NaN means that a measure has no value.
type Gauge = Box<dyn Fn(&[f64]) -> Vec<(Measure, f64)> + Sync>;

/// Some cases to score, in the order of their folds.
#[derive(Clone)]
pub(crate) struct Sample<'a> {
    pub(crate) frame: &'a Frame,
    pub(crate) cases: Vec<&'a Case>,
    /// Whether the folds allow scores that compare one case with another.
    pub(crate) is_ranked: bool,
    /// The competing cause that is scored, in place of the first event of any cause.
    pub(crate) cause: Option<usize>,
    /// Whether the trivial guess stands in for every forecast.
    is_trivial: bool,
}

/// The scores of a sample, with what paired differences need.
#[derive(Clone)]
pub(crate) struct Scored {
    pub(crate) scores: Scores,
    measures: Vec<Measure>,
    replicates: Replicates,
}

/// The resamples follow from the cases and the seed. They are many, and hold NaN where a measure has no value.
impl PartialEq for Scored {
    fn eq(&self, other: &Self) -> bool {
        self.scores == other.scores
    }
}

impl std::fmt::Debug for Scored {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Scored")
    }
}

impl Scored {
    /// This score less `other`'s, resample by resample.
    pub(crate) fn difference(&self, other: &Self, measure: Measure) -> Option<Score> {
        let position = |scored: &Self| scored.measures.iter().position(|&known| known == measure);
        self.replicates.difference(position(self)?, &other.replicates, position(other)?)
    }

    /// The difference in every measure that both have.
    pub(crate) fn differences(&self, other: &Self) -> Scores {
        self.scores.keys().filter_map(|&measure| Some((measure, self.difference(other, measure)?))).collect()
    }
}

/// Pooling cases across folds is biased, as a fold's model leans away from the fold's outcomes.
/// So ranking needs folds that hold different outcomes, which leave-one-out folds mostly do not.
pub(crate) fn can_rank(split: &Split, outcome: &Outcome) -> bool {
    let is_varied = |rows: &&[usize]| rows.iter().any(|&row| outcome.get(row) != outcome.get(rows[0]));
    let tests = || split.folds().iter().map(|fold| fold.test());
    match split.scheme {
        Scheme::HoldOut(_) => true,
        Scheme::KFold(count) if 2 * count <= split.units.len() => true,
        _ => 2 * tests().filter(is_varied).map(<[_]>::len).sum::<usize>() >= tests().map(<[_]>::len).sum(),
    }
}

impl<'a> Sample<'a> {
    pub(crate) fn new(frame: &'a Frame, cases: impl IntoIterator<Item = &'a Case>, is_ranked: bool) -> Self {
        Self { frame, cases: cases.into_iter().collect(), is_ranked, cause: None, is_trivial: false }
    }

    pub(crate) fn of_cause(&self, cause: usize) -> Self {
        Self { cause: Some(cause), ..self.clone() }
    }

    /// The same question about other cases.
    pub(crate) fn with_cases(&self, cases: Vec<&'a Case>) -> Self {
        Self { cases, ..*self }
    }

    /// The number of different records.
    pub(crate) fn records(&self) -> usize {
        sain_stats::Units::new(self.cases.iter().map(|case| case.row)).len()
    }

    /// Whether each case has a risk of one and the same thing: the positive class, or an event.
    fn has_one_risk(&self) -> bool {
        self.frame.positive.is_some() || !self.frame.times.is_empty()
    }

    fn risk(&self, at: usize, step: usize) -> f64 {
        self.forecast(at).risk(self.cause, step)
    }

    fn trivial(&self) -> Self {
        Self { is_trivial: true, ..self.clone() }
    }

    fn len(&self) -> usize {
        self.cases.len()
    }

    fn forecast(&self, at: usize) -> &'a Forecast {
        if self.is_trivial { &self.frame.guess } else { &self.cases[at].forecast }
    }

    fn each<T>(&self, of_case: impl FnMut(usize) -> T) -> Vec<T> {
        (0..self.len()).map(of_case).collect()
    }

    /// Each case's true class; empty for other outcomes.
    fn true_classes(&self) -> Vec<usize> {
        let Outcome::Classes(labels) = self.frame.cohort.outcome() else { return Vec::new() };
        self.each(|at| labels.codes()[self.cases[at].row] as usize)
    }

    fn weights(&self) -> Vec<f64> {
        self.each(|at| self.frame.cohort.weight(self.cases[at].row))
    }

    /// The positions of each fold's cases.
    fn folds(&self) -> impl Iterator<Item = std::ops::Range<usize>> {
        self.cases.chunk_by(|a, b| a.fold == b.fold).scan(0, |end, fold| {
            *end += fold.len();
            Some(*end - fold.len()..*end)
        })
    }

    /// Calibration needs fits of its own, and says nothing of the trivial guess, so it can be left out.
    fn gauges(&self, with_calibration: bool) -> Result<Vec<Gauge>> {
        let mut gauges = match self.frame.cohort.outcome() {
            Outcome::Classes(_) => classes::gauges(self),
            Outcome::Numbers(_) => numbers::gauges(self, with_calibration),
            Outcome::Survival { .. } => survival::gauges(self)?,
        };
        let (binary, weights) = (Binary::of(self)?, self.weights());
        gauges.extend(Calls::of(self, binary.as_ref()).map(|calls| calls.gauge(&weights)));
        if let Some(binary) = &binary {
            if self.is_ranked {
                gauges.push(if self.has_one_risk() {
                    classes::auc(self, binary)
                } else {
                    classes::mean_auc(self)
                });
            }
            if with_calibration {
                gauges.extend(calibration::gauges(binary, &weights, self.is_ranked));
            }
        }
        if !self.is_trivial {
            gauges.extend(coverage(self.regions(binary.as_ref())));
            gauges
                .push(mean_of(Measure::Answered, self.each(|at| self.cases[at].abstained.is_none().into())));
        }
        Ok(gauges)
    }

    /// For each case, whether its interval, set or conformal time holds the truth, and the size of that.
    fn regions(&self, binary: Option<&Binary>) -> Vec<(Trial, f64)> {
        let follow_up = binary.and_then(|binary| binary.follow_up.as_ref()).filter(|_| self.cause.is_none());
        let classes = self.true_classes();
        self.each(|at| match (self.forecast(at), &self.cases[at].observed) {
            (Forecast::Classes { set: Some(set), .. }, _) => {
                (Some((set.contains(&classes[at]), 1.0)), set.len() as f64)
            }
            (Forecast::Number { interval: Some(interval), .. }, Observed::Number(number)) => {
                (Some((interval.contains(*number), 1.0)), interval.high - interval.low)
            }
            (Forecast::Survival { event_free_until: Some(time), .. }, _) => {
                (follow_up.and_then(|follow_up| follow_up.stays_until(at, *time)), f64::NAN)
            }
            _ => (None, f64::NAN),
        })
    }

    /// One measure with no interval, if it has a value.
    pub(crate) fn value(&self, measure: Measure) -> Result<Option<f64>> {
        use Measure::*;
        let is_calibration =
            matches!(measure, ObservedExpected | CalibrationIntercept | CalibrationSlope | Ici);
        Ok(value_of(&read(&self.gauges(is_calibration)?, &self.weights()), measure))
    }

    /// Every measure that has a value.
    pub(crate) fn scored(&self, bootstrap: &Bootstrap) -> Result<Scored> {
        let (gauges, weights, binary) = (self.gauges(true)?, self.weights(), Binary::of(self)?);
        let measures: Vec<Measure> = read(&gauges, &weights).into_iter().map(|pair| pair.0).collect();
        let replicates =
            bootstrap.run(self, |weights| read(&gauges, weights).into_iter().map(|pair| pair.1).collect());
        let trivial = read(&self.trivial().gauges(false)?, &weights);
        let (calls, regions) = (Calls::of(self, binary.as_ref()), self.regions(binary.as_ref()));
        let mut scores = Scores::new();
        for (at, &measure) in measures.iter().enumerate() {
            let Some(score) = replicates.score(at) else { continue };
            let is_extreme = score.high < 1e-12 || score.low > 1.0 - 1e-12;
            let counted = match measure {
                Measure::Coverage => Some(bootstrap.share(self, |at| regions[at].0)),
                Measure::Answered => {
                    Some(bootstrap.share(self, |at| Some((self.cases[at].abstained.is_none(), 1.0))))
                }
                Measure::Auc | Measure::HarrellC | Measure::UnoC if is_extreme => {
                    Some(self.flawless_ranking(score.value, binary.as_ref(), bootstrap))
                }
                _ => calls.as_ref().and_then(|calls| calls.interval(measure, score, self, bootstrap)),
            };
            let bounded = |value: f64| value.clamp(*measure.bounds().start(), *measure.bounds().end());
            let score = Score::new(bounded(score.value), counted.unwrap_or(score.interval()).map(bounded));
            scores.insert(measure, Score { trivial: value_of(&trivial, measure), ..score });
        }
        Ok(Scored { scores, measures, replicates })
    }

    /// Resampling a flawless ranking only ever gives a flawless one. It rests on as many independent
    /// pairs as the rarest outcome has patients.
    fn flawless_ranking(&self, value: f64, binary: Option<&Binary>, bootstrap: &Bootstrap) -> Interval {
        let outcomes = match binary.filter(|_| self.has_one_risk()) {
            Some(binary) => self.each(|at| binary.outcomes[at].into()),
            None => self.true_classes(),
        };
        let mut pairs = Vec::from_iter(outcomes.into_iter().zip(bootstrap.patients(self).of_row));
        pairs.sort_unstable();
        pairs.dedup();
        let count = pairs.chunk_by(|a, b| a.0 == b.0).map(<[_]>::len).min().unwrap_or(0) as f64;
        sain_stats::wilson(value * count, count, bootstrap.level)
    }
}

/// Coverage and width, over the cases that have them.
fn coverage(regions: Vec<(Trial, f64)>) -> Option<Gauge> {
    regions.iter().find_map(|region| region.0)?;
    Some(Box::new(move |weights| {
        let (mut total, mut covered, mut width) = (0.0, 0.0, 0.0);
        for (&(trial, size), weight) in regions.iter().zip(weights) {
            let Some((holds, factor)) = trial else { continue };
            total += weight * factor;
            covered += weight * factor * f64::from(holds);
            width += weight * factor * size;
        }
        vec![(Measure::Coverage, covered / total), (Measure::Width, width / total)]
    }))
}

fn value_of(values: &[(Measure, f64)], measure: Measure) -> Option<f64> {
    values.iter().find(|pair| pair.0 == measure && pair.1.is_finite()).map(|pair| pair.1)
}

fn read(gauges: &[Gauge], weights: &[f64]) -> Vec<(Measure, f64)> {
    gauges.iter().flat_map(|gauge| gauge(weights)).collect()
}

fn weighted_mean(amounts: &[f64], weights: &[f64]) -> f64 {
    // Both sums run in one order, so that amounts of 1 give exactly 1.
    let sums = amounts.iter().zip(weights).fold((0.0, 0.0), |sums, (a, w)| (sums.0 + a * w, sums.1 + w));
    sums.0 / sums.1
}

/// A measure that is the mean of an amount per case.
fn mean_of(measure: Measure, amounts: Vec<f64>) -> Gauge {
    Box::new(move |weights| vec![(measure, weighted_mean(&amounts, weights))])
}

/// The mean of the values that are not NaN.
fn mean_defined(values: impl Iterator<Item = f64>) -> f64 {
    sain_stats::mean(&Vec::from_iter(values), None)
}
