//! The differences between two arms' estimates, with their intervals.

use std::fmt;

use sain_core::{CurvePoint, Estimate, Interval, NumberEstimate, Prediction, SurvivalEstimate};
use serde::{Deserialize, Serialize};

/// Which figure of two arms is compared. It prints as a phrase, such as `risk by 365`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "measure", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Compared {
    /// The probability of a class.
    Probability {
        /// The class.
        class: String,
    },
    /// The mean of a number.
    Mean,
    /// The life expectancy.
    ExpectedTime {
        /// The time that it is restricted to.
        horizon: f64,
    },
    /// The risk of the event by a time.
    Risk {
        /// The time.
        time: f64,
        /// The event's cause, where causes compete.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        cause: Option<String>,
    },
}

impl fmt::Display for Compared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Probability { class } => write!(f, "probability of {class}"),
            Self::Mean => f.write_str("mean"),
            Self::ExpectedTime { horizon } => write!(f, "expected time within {horizon}"),
            Self::Risk { time, cause: None } => write!(f, "risk by {time}"),
            Self::Risk { time, cause: Some(cause) } => write!(f, "risk of cause {cause} by {time}"),
        }
    }
}

/// One figure of an arm, less the reference arm's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ArmDifference {
    /// The figure.
    #[serde(flatten)]
    pub compared: Compared,
    /// Its value in this arm.
    pub value: f64,
    /// Its value in the reference arm.
    pub reference: f64,
    /// The first less the second.
    pub difference: f64,
    /// An interval for the difference. It allows for chance, and not for how the treatments were chosen.
    pub interval: Option<Interval>,
}

/// A figure with its interval.
type Figure = (f64, Option<Interval>);

/// Of two classes only the `positive` one is compared.
pub(super) fn between(
    arm: &Prediction,
    reference: &Prediction,
    positive: Option<usize>,
    times: &[f64],
) -> Vec<ArmDifference> {
    let references = figures(reference, positive, times);
    let difference = |(compared, (value, own)): (Compared, Figure)| {
        let &(_, (reference, other)) = references.iter().find(|(other, _)| *other == compared)?;
        let difference = value - reference;
        // Newcombe's method, which Zou and Donner (2008) extend to any two independent estimates.
        let interval = own.zip(other).map(|(own, other)| {
            let (below, above) = (
                (value - own.low).hypot(other.high - reference),
                (own.high - value).hypot(reference - other.low),
            );
            Interval::new(difference - below, difference + above, own.level)
        });
        Some(ArmDifference { compared, value, reference, difference, interval })
    };
    figures(arm, positive, times).into_iter().filter_map(difference).collect()
}

fn figures(prediction: &Prediction, positive: Option<usize>, times: &[f64]) -> Vec<(Compared, Figure)> {
    let support = prediction.support.unwrap_or_default();
    match &prediction.estimate {
        Estimate::Class(estimate) => {
            let figure = |at: usize| {
                let interval = estimate.intervals.as_ref().map(|intervals| intervals[at]);
                (
                    Compared::Probability { class: estimate.classes[at].clone() },
                    (estimate.probabilities[at], interval),
                )
            };
            (0..estimate.classes.len()).filter(|&at| positive.is_none_or(|it| it == at)).map(figure).collect()
        }
        &Estimate::Number(NumberEstimate { value, interval }) => {
            // Student's interval for one more patient is √(n + 1) times as wide as that for the mean of n.
            let of_mean =
                |it: Interval| Interval::around(value, (it.high - value) / (support + 1.0).sqrt(), it.level);
            vec![(Compared::Mean, (value, interval.filter(|it| it.high > value).map(of_mean)))]
        }
        Estimate::Survival(curve) => {
            let mut figures = Vec::from_iter(times.iter().flat_map(|&time| risks(curve, time, support)));
            figures.push((
                Compared::ExpectedTime { horizon: curve.horizon },
                (curve.expected_time(), curve.interval),
            ));
            figures
        }
        Estimate::Abstained(_) => Vec::new(),
    }
}

/// The risk of any event, and then of each cause. There is none past follow-up.
fn risks(curve: &SurvivalEstimate, time: f64, support: f64) -> Vec<(Compared, Figure)> {
    let Some(survival) = curve.at(time) else { return Vec::new() };
    // A curve has no band before its first step, when none of its patients has had the event.
    let none_yet = curve.interval.map(|it| sain_stats::wilson(0.0, support, it.level));
    let risk = |cause, point: CurvePoint| {
        (Compared::Risk { time, cause }, (point.probability, point.band.or(none_yet)))
    };
    let any = CurvePoint {
        probability: 1.0 - survival.probability,
        band: survival.band.map(|it| it.map(|p| 1.0 - p)),
    };
    let causes = curve
        .incidence
        .iter()
        .filter_map(|it| Some(risk(Some(it.cause.clone()), curve.incidence_at(&it.cause, time)?)));
    [risk(None, any)].into_iter().chain(causes).collect()
}
