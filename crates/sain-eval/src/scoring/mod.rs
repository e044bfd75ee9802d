//! Measures as functions of the cases' weights. All sorting is done once, so each bootstrap
//! resample, which only changes the weights, takes about one pass.

mod bootstrap;
mod classes;
pub(crate) mod curves;
mod numbers;
mod survival;

use sain_core::{Observed, Outcome, Result};

pub(crate) use bootstrap::{Bootstrap, Replicates};

use crate::case::{Case, Forecast, Frame};
use crate::{Measure, Scheme, Scores, Split};
use sain_stats::Units;

/// Reads some measures, given a weight per case. NaN means that a measure has no value.
type Gauge = Box<dyn Fn(&[f64]) -> Vec<(Measure, f64)> + Sync>;

/// Some cases to score, in the order of their folds.
#[derive(Clone)]
pub(crate) struct Sample<'a> {
    pub(crate) frame: &'a Frame<'a>,
    pub(crate) cases: Vec<&'a Case>,
    /// Whether the folds allow scores that compare one case with another.
    pub(crate) is_ranked: bool,
    /// Whether the trivial guess stands in for every forecast.
    is_trivial: bool,
}

/// The scores of a sample, with what paired differences need.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Scored {
    pub(crate) scores: Scores,
    pub(crate) measures: Vec<Measure>,
    pub(crate) replicates: Replicates,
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
        Self { frame, cases: cases.into_iter().collect(), is_ranked, is_trivial: false }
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

    fn gauges(&self, with_slope: bool) -> Result<Vec<Gauge>> {
        let mut gauges = match self.frame.cohort.outcome() {
            Outcome::Classes(_) => classes::gauges(self, with_slope),
            Outcome::Numbers(_) => numbers::gauges(self),
            Outcome::Survival { .. } => survival::gauges(self)?,
        };
        if !self.is_trivial {
            gauges.extend(self.coverage());
            gauges
                .push(mean_of(Measure::Answered, self.each(|at| self.cases[at].abstained.is_none().into())));
        }
        Ok(gauges)
    }

    /// Over the cases that have an interval or a set.
    fn coverage(&self) -> Option<Gauge> {
        let classes = self.true_classes();
        let regions = self.each(|at| match (self.forecast(at), &self.cases[at].observed) {
            (Forecast::Classes { set: Some(set), .. }, _) => {
                Some((set.contains(&classes[at]), set.len() as f64))
            }
            (Forecast::Number { interval: Some(interval), .. }, Observed::Number(number)) => {
                Some((interval.contains(*number), interval.high - interval.low))
            }
            _ => None,
        });
        regions.iter().flatten().next()?;
        Some(Box::new(move |weights| {
            let (mut total, mut covered, mut width) = (0.0, 0.0, 0.0);
            for (region, weight) in regions.iter().zip(weights) {
                let Some((holds, size)) = region else { continue };
                (total, covered, width) =
                    (total + weight, covered + weight * f64::from(*holds), width + weight * size);
            }
            vec![(Measure::Coverage, covered / total), (Measure::Width, width / total)]
        }))
    }

    /// One measure with no interval, if it has a value.
    pub(crate) fn value(&self, measure: Measure) -> Result<Option<f64>> {
        let values = read(&self.gauges(measure == Measure::CalibrationSlope)?, &self.weights());
        Ok(values.into_iter().find(|pair| pair.0 == measure && pair.1.is_finite()).map(|pair| pair.1))
    }

    /// Every measure that has a value.
    pub(crate) fn scored(&self, bootstrap: &Bootstrap) -> Result<Scored> {
        let (gauges, weights) = (self.gauges(true)?, self.weights());
        let measures: Vec<Measure> = read(&gauges, &weights).into_iter().map(|pair| pair.0).collect();
        let replicates =
            bootstrap.run(self, |weights| read(&gauges, weights).into_iter().map(|pair| pair.1).collect());
        let trivial = read(&self.trivial().gauges(false)?, &weights);
        let mut scores = Scores::new();
        for (at, &measure) in measures.iter().enumerate() {
            let Some(mut score) = replicates.score(at) else { continue };
            score.trivial =
                trivial.iter().find(|pair| pair.0 == measure && pair.1.is_finite()).map(|pair| pair.1);
            // Resampling a flawless record only ever gives a flawless record.
            if score.low == score.high
                && (score.value == 0.0 || score.value == 1.0)
                && let Some(count) = self.evidence(measure, bootstrap.units)
            {
                let interval = sain_stats::wilson(score.value * count, count, bootstrap.level);
                (score.low, score.high) = (interval.low, interval.high);
            }
            scores.insert(measure, score);
        }
        Ok(Scored { scores, measures, replicates })
    }

    /// How many records or groups stand behind a measure that is a share: for most, those of the rarest outcome.
    fn evidence(&self, measure: Measure, units: &Units) -> Option<f64> {
        use Measure::*;
        let classes = self.true_classes();
        let stratum = |at: usize| match (measure, &self.cases[at].observed) {
            (Accuracy | Coverage | Answered, _)
            | (HarrellC | UnoC, Observed::Survival { event: true, .. }) => Some(0),
            (BalancedAccuracy | Precision | Recall | Specificity | F1 | Auc, _) => Some(classes[at]),
            _ => None,
        };
        let mut pairs: Vec<_> =
            (0..self.len()).filter_map(|at| Some((stratum(at)?, units.of_row[self.cases[at].row]))).collect();
        pairs.sort_unstable();
        pairs.dedup();
        pairs.chunk_by(|a, b| a.0 == b.0).map(<[_]>::len).min().map(|count| count as f64)
    }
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
