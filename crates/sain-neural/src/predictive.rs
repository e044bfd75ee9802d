use sain_core::{Cohort, Error, Estimate, Flag, Interval, Observed, Prediction, RecordId, Result};
use sain_stats::{check_level, mean, normal_quantile, quantile_of_sorted, z_score};
use serde::{Deserialize, Serialize};

/// The number in a [`Prediction`] that fuzzy rules are to judge.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quantity<'a> {
    /// The probability of this class.
    Probability(&'a str),
    /// The predicted number.
    Value,
    /// The risk of the event within this time.
    RiskWithin(f64),
}

/// The distribution of one predicted number, held as equally likely draws.
///
/// ```
/// let risk = sain_neural::Predictive::from_draws([0.1, 0.2, 0.6])?;
/// assert_eq!(risk.quantile(0.5), 0.2);
/// assert!((risk.mean() - 0.3).abs() < 1e-12);
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Predictive {
    /// In rising order.
    draws: Vec<f64>,
    flags: Vec<Flag>,
}

impl Predictive {
    /// The distribution of these draws, such as an ensemble's answers. One draw is a sure value.
    pub fn from_draws(draws: impl IntoIterator<Item = f64>) -> Result<Self> {
        let draws: Vec<f64> = draws.into_iter().collect();
        if draws.is_empty() || !draws.iter().all(|draw| draw.is_finite()) {
            return Err(Error::data(
                "the draws are absent or not all finite",
                "give one finite number or more",
            ));
        }
        Ok(Self::new(draws, Vec::new()))
    }

    pub(crate) fn new(mut draws: Vec<f64>, flags: Vec<Flag>) -> Self {
        draws.sort_unstable_by(f64::total_cmp);
        Self { draws, flags }
    }

    /// The distribution behind any model's answer, or none if it abstained. Its median is the estimate,
    /// and each side is a normal curve through that end of the interval. An answer with no interval is
    /// taken as sure. Probabilities stay within 0 and 1. A risk past the end of follow-up is an error.
    pub fn of(prediction: &Prediction, quantity: Quantity) -> Result<Option<Self>> {
        const DRAWS: usize = 1001;
        let (centre, interval) = match (&prediction.estimate, quantity) {
            (Estimate::Abstained(_), _) => return Ok(None),
            (Estimate::Number(number), Quantity::Value) => (number.value, number.interval),
            (Estimate::Class(estimate), Quantity::Probability(label)) => {
                let class = crate::task::class_position(&estimate.classes, label)?;
                (
                    estimate.probability(label),
                    estimate.intervals.as_ref().and_then(|all| all.get(class).copied()),
                )
            }
            (Estimate::Survival(curve), Quantity::RiskWithin(time)) if time >= 0.0 => {
                let point = curve.at(time).ok_or_else(|| {
                    Error::parameter(
                        "the time of the risk",
                        time,
                        format!("at most {}, where follow-up ends", curve.follow_up),
                    )
                })?;
                (1.0 - point.probability, point.band.map(|band| band.map(|it| 1.0 - it)))
            }
            _ => {
                let expected =
                    "a probability for classes, the value for a number, or a time of 0 or more for survival";
                return Err(Error::parameter("the quantity", format!("{quantity:?}"), expected));
            }
        };
        let draws = interval.map_or(vec![centre], |Interval { low, high, level }| {
            let end = z_score(level);
            let draw =
                |z: f64| centre + z / end * if z < 0.0 { centre - low } else { high - centre }.max(0.0);
            let bound = |draw: f64| match quantity {
                // Only the bound of an outcome that is never negative ends an interval at exactly 0.
                Quantity::Value if low == 0.0 => draw.max(0.0),
                Quantity::Value => draw,
                _ => draw.clamp(0.0, 1.0),
            };
            normal_grid(DRAWS).map(draw).map(bound).collect()
        });
        Ok(Some(Self { flags: prediction.flags.clone(), ..Self::from_draws(draws)? }))
    }

    /// The draws, in rising order.
    pub fn draws(&self) -> &[f64] {
        &self.draws
    }

    /// What to know before trusting the prediction.
    pub fn flags(&self) -> &[Flag] {
        &self.flags
    }

    /// The mean, which is also the centroid of the density.
    pub fn mean(&self) -> f64 {
        mean(&self.draws, None)
    }

    /// The value below which this share of the distribution lies.
    pub fn quantile(&self, share: f64) -> f64 {
        quantile_of_sorted(&self.draws, share)
    }

    /// The central interval that holds this share of the distribution.
    pub fn interval(&self, level: f64) -> Interval {
        Interval { low: self.quantile(0.5 - level / 2.0), high: self.quantile(0.5 + level / 2.0), level }
    }

    pub(crate) fn expectation(&self, of: impl Fn(f64) -> f64) -> f64 {
        self.draws.iter().map(|&draw| of(draw)).sum::<f64>() / self.draws.len() as f64
    }
}

/// The standard normal's quantiles at the middles of `count` equal shares.
pub(crate) fn normal_grid(count: usize) -> impl Iterator<Item = f64> {
    (0..count).map(move |step| normal_quantile((step as f64 + 0.5) / count as f64))
}

/// An outcome outside the predictive range: a sign that something unmeasured is at work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Surprise {
    /// The record.
    pub id: RecordId,
    /// What happened.
    pub observed: Observed,
    /// What was predicted.
    pub estimate: Estimate,
}

/// The records of `cohort` whose outcome lies outside the range predicted for them, by any model.
///
/// A number is outside its prediction's own interval. A class is outside where it and all classes
/// that are no likelier hold less than `1 − level`. A time is outside in either tail of half that
/// size, and a censored one only in the later tail. Even with nothing unmeasured, up to about `1 − level`
/// of new records are listed.
///
/// ```
/// use sain_core::{Column, Interval, NumberEstimate, Prediction, RecordId, Table, Target};
/// let table = Table::new([Column::numeric("age", [50.0, 60.0]), Column::numeric("psa", [2.0, 9.0])])?;
/// let answer = Prediction::from(NumberEstimate { value: 3.0, interval: Some(Interval::new(1.0, 5.0, 0.95)) });
/// let listed = sain_neural::surprises(&table.cohort(&Target::numbers("psa"))?, &[answer.clone(), answer], 0.95)?;
/// assert_eq!((listed.len(), listed[0].id), (1, RecordId(1)));
/// # Ok::<(), sain_core::Error>(())
/// ```
pub fn surprises(cohort: &Cohort, predictions: &[Prediction], level: f64) -> Result<Vec<Surprise>> {
    check_level(level)?;
    if predictions.len() != cohort.len() {
        let expected = format!("{}, one per record", cohort.len());
        return Err(Error::parameter("the number of predictions", predictions.len(), expected));
    }
    let mut listed = Vec::new();
    for (row, (Prediction { estimate, .. }, &id)) in predictions.iter().zip(cohort.table().ids()).enumerate()
    {
        if let Some(observed) = cohort.observed(row)
            && is_outside(estimate, &observed, 1.0 - level).map_err(|error| error.in_row(row))?
        {
            listed.push(Surprise { id, observed, estimate: estimate.clone() });
        }
    }
    Ok(listed)
}

fn is_outside(estimate: &Estimate, observed: &Observed, tails: f64) -> Result<bool> {
    // 1 − 0.95 is a little above 0.05, and a probability of exactly 0.05 is inside.
    let tails = tails - 1e-12;
    match (estimate, observed) {
        (Estimate::Abstained(_), _) => Ok(false),
        (Estimate::Number(number), Observed::Number(value)) => {
            let unranged = || Error::data("the prediction has no interval", "use a model that gives one");
            Ok(!number.interval.ok_or_else(unranged)?.contains(*value))
        }
        (Estimate::Class(classes), Observed::Class(label)) => {
            let own = classes.probability(label);
            Ok(classes.probabilities.iter().filter(|&&other| other <= own).sum::<f64>() < tails)
        }
        (Estimate::Survival(curve), &Observed::Survival { time, event, .. }) => {
            // Past follow-up, survival is known only to be no higher than at its end.
            let outliving = curve.at_least(time.min(curve.follow_up.next_up()));
            Ok(outliving < tails / 2.0 || (event && curve.risk_within(time) < tails / 2.0))
        }
        _ => Err(Error::data(
            "the prediction is of another kind than the outcome",
            "pass the model's own kind of cohort",
        )),
    }
}
