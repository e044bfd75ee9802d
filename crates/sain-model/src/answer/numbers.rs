//! A number, with an interval from the out-of-fold errors.

use sain_core::{Cohort, Flag, Interval, Prediction, ScoreScale};
use sain_stats::{ConformalQuantile, Moments, OutcomeBound, z_score};
use serde::{Deserialize, Serialize};

use super::{Explained, Reporter, Score, Shown};
use crate::likelihood::{Link, Response};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Numbers {
    pub mean: f64,
    pub deviation: f64,
    pub link: Link,
    pub bound: OutcomeBound,
    /// The size of out-of-fold error that is not passed at the model's level, where the link's slope is 1.
    pub margin: Option<f64>,
}

impl Numbers {
    pub(super) fn prepare(numbers: &[f64], weights: &[f64]) -> (Reporter, Response) {
        // Scaling first keeps the squares of huge and tiny values within range.
        let size = numbers.iter().fold(f64::MIN_POSITIVE, |size, number| number.abs().max(size));
        let scaled = Vec::from_iter(numbers.iter().map(|number| number / size));
        let moments = Moments::of(&scaled, Some(weights));
        let (mean, deviation) = (moments.mean(), moments.population_variance().sqrt());
        let standard =
            |number: &f64| if deviation > 0.0 { ((number - mean) / deviation) as f32 } else { 0.0 };
        let (link, bound) = (Link::Identity, OutcomeBound::of(numbers));
        let it = Self { mean: mean * size, deviation: deviation * size, link, bound, margin: None };
        (Reporter::Numbers(it), Response::Numbers { values: scaled.iter().map(standard).collect(), link })
    }

    /// The mean over the standard deviation, if no outcome is negative.
    pub(crate) fn positive_ratio(&self) -> Option<f64> {
        (self.bound == OutcomeBound::NeverNegative && self.deviation > 0.0)
            .then(|| self.mean / self.deviation)
    }

    pub(super) fn calibrate(
        &mut self,
        cohort: &Cohort,
        (values, link): (&[f32], Link),
        weights: &[f64],
        scores: &[f32],
        level: f64,
    ) {
        let error = |(&value, &score): (&f32, &f32)| {
            (f64::from(value) - link.mean(score.into())).abs() / link.slope(score.into()).sqrt()
        };
        let errors = Vec::from_iter(values.iter().zip(scores).map(error));
        self.margin = ConformalQuantile::new(&errors, Some(weights), cohort.groups(), level).value;
        self.link = link;
    }

    fn value(&self, score: f64) -> f64 {
        self.mean + self.deviation * self.link.mean(score)
    }

    pub(super) fn report(&self, score: Score, level: f64) -> (Prediction, Option<Explained>) {
        let (value, slope) = (self.value(score.total), self.link.slope(score.total));
        let interval = self.margin.map(|margin| {
            let gaps = z_score(level) * score.gap_variance.sqrt() * slope;
            Interval::around(value, self.deviation * (margin * slope.sqrt()).hypot(gaps), level)
        });
        let estimate = self.bound.estimate(value, interval.filter(|it| it.low < it.high));
        let (base, value, change) =
            (self.bound.clamp(self.value(score.base)), estimate.value, score.total - score.base);
        let slope = if change.abs() > 1e-9 { (value - base) / change } else { self.deviation * slope };
        let mut prediction = Prediction::from(estimate);
        prediction.flags.extend(self.margin.is_none().then_some(Flag::TooFewRecords));
        let scale = ScoreScale::Value;
        (
            prediction,
            Some(Explained {
                scale,
                class: None,
                time: None,
                base,
                score: value,
                slopes: vec![slope],
                by_neighbour: Vec::new(),
            }),
        )
    }

    pub(super) fn shown(&self, base: f64) -> Shown {
        let slope = self.deviation * self.link.slope(base);
        Shown { scale: ScoreScale::Value, time: None, scores: vec![(None, vec![(0, slope)])] }
    }
}
