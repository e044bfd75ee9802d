use serde::{Deserialize, Serialize};

use crate::{Interval, label_key};

/// One drop of a survival curve.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SurvivalStep {
    /// When the curve drops.
    pub time: f64,
    /// `P(T > time)`.
    pub probability: f64,
    /// The band around that probability.
    pub band: Option<Interval>,
    /// The patients still followed just before `time`.
    pub at_risk: f64,
}

/// A probability at one time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CurvePoint {
    /// The probability.
    pub probability: f64,
    /// The band around it.
    pub band: Option<Interval>,
}

/// The chance of one competing cause by each time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Incidence {
    /// The cause.
    pub cause: String,
    /// The chance by the time of each of the curve's [steps](SurvivalEstimate::steps).
    pub points: Vec<CurvePoint>,
}

/// A survival curve, which starts at 1 and drops at each step. It says nothing of times past follow-up.
///
/// ```
/// use sain_core::{SurvivalEstimate, SurvivalStep};
/// let step = |time, probability| SurvivalStep { time, probability, band: None, at_risk: 2.0 };
/// let curve = SurvivalEstimate::new(vec![step(10.0, 0.5), step(30.0, 0.25)], 30.0);
/// assert_eq!((curve.at_least(10.0), curve.beyond(10.0), curve.expected_time()), (1.0, 0.5, 20.0));
/// assert_eq!(curve.at(31.0), None);
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SurvivalEstimate {
    /// The drops, by rising time, up to the end of follow-up.
    pub steps: Vec<SurvivalStep>,
    /// The last time at which any training record was followed.
    pub follow_up: f64,
    /// The time that the mean is restricted to, the same for all of a model's queries. It is never past follow-up.
    pub horizon: f64,
    /// An interval for the restricted mean. One patient's own time varies far more.
    pub interval: Option<Interval>,
    /// Where the patient's own time should fall, if a conformal bound was asked for. It has no upper end.
    pub own_time: Option<Interval>,
    /// The time after which the curve follows the whole repository's hazard, not the neighbours'.
    pub borrowed_after: Option<f64>,
    /// Where causes compete, each one's incidence. With survival they sum to 1 at every step.
    pub incidence: Vec<Incidence>,
}

impl SurvivalEstimate {
    /// A curve of these steps, from records that were followed until `follow_up`, which is its horizon too.
    pub fn new(steps: Vec<SurvivalStep>, follow_up: f64) -> Self {
        Self {
            steps,
            follow_up,
            horizon: follow_up,
            interval: None,
            own_time: None,
            borrowed_after: None,
            incidence: Vec::new(),
        }
    }

    /// Restricts the mean to `horizon`, or to the end of follow-up if that is earlier.
    pub fn restricted_to(self, horizon: f64) -> Self {
        Self { horizon: horizon.min(self.follow_up), ..self }
    }

    /// Survival, `P(T > time)`, with its band. There is none past follow-up.
    pub fn at(&self, time: f64) -> Option<CurvePoint> {
        let point = |step: &SurvivalStep| CurvePoint { probability: step.probability, band: step.band };
        let last = self.steps[..self.steps_by(time)?].last();
        Some(last.map_or(CurvePoint { probability: 1.0, band: None }, point))
    }

    /// The chance of an event of this cause by `time`, with its band. There is none past follow-up.
    pub fn incidence_at(&self, cause: &str, time: f64) -> Option<CurvePoint> {
        let incidence = self.incidence.iter().find(|it| label_key(&it.cause) == label_key(cause))?;
        let last = incidence.points.get(..self.steps_by(time)?)?.last();
        Some(last.copied().unwrap_or(CurvePoint { probability: 0.0, band: None }))
    }

    fn steps_by(&self, time: f64) -> Option<usize> {
        (time <= self.follow_up).then(|| self.steps.partition_point(|step| step.time <= time))
    }

    /// The last step before `time`, which holds `P(T ≥ time)` and its band.
    pub fn step_before(&self, time: f64) -> Option<&SurvivalStep> {
        self.steps[..self.steps.partition_point(|step| step.time < time)].last()
    }

    /// Survival, `P(T > time)`. Past follow-up it is NaN, unless the curve has reached 0.
    pub fn beyond(&self, time: f64) -> f64 {
        let has_ended = self.steps.last().is_some_and(|step| step.probability == 0.0);
        self.at(time).map_or(if has_ended { 0.0 } else { f64::NAN }, |point| point.probability)
    }

    /// `P(T ≥ time)`, which also counts an event at `time` itself as survived.
    pub fn at_least(&self, time: f64) -> f64 {
        self.beyond(time.next_down())
    }

    /// `P(T = time)`.
    pub fn mass_at(&self, time: f64) -> f64 {
        self.at_least(time) - self.beyond(time)
    }

    /// `P(T ≤ time)`: the risk of the event within `time`.
    pub fn risk_within(&self, time: f64) -> f64 {
        1.0 - self.beyond(time)
    }

    /// The first time at which the curve is at or below one half, if it gets there.
    pub fn median(&self) -> Option<f64> {
        self.steps.iter().find(|step| step.probability <= 0.5 + 1e-12).map(|step| step.time)
    }

    /// The life expectancy: the area under the curve up to the horizon.
    pub fn expected_time(&self) -> f64 {
        let (mut area, mut since, mut level) = (0.0, 0.0, 1.0);
        for step in self.steps.iter().take_while(|step| step.time < self.horizon) {
            area += level * (step.time - since);
            (since, level) = (step.time, step.probability);
        }
        area + level * (self.horizon - since)
    }
}
