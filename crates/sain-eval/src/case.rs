//! Predictions cut down to what scoring needs, on the classes or times of the whole cohort.

use std::collections::HashMap;

use sain_core::{
    Cohort, Error, Estimate, Flag, Interval, Observed, Outcome, Prediction, RecordId, Result,
    SurvivalEstimate, Task, label_key,
};
use serde::Serialize;

/// Survival curves are read at this many evenly spaced times up to the horizon.
const TIMES: usize = 20;
/// The default horizon is this quantile of follow-up: past it, few records carry huge censoring weights.
const HORIZON_QUANTILE: f64 = 0.8;
const MOST_CLASSES: usize = 5000;

/// One record's prediction by a model that did not see it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Case {
    /// The record.
    pub id: RecordId,
    /// Its row in the cohort.
    pub row: usize,
    /// The repeat, from 0.
    pub repeat: usize,
    /// The fold, counted from 0 across all repeats.
    pub fold: usize,
    /// What happened.
    pub observed: Observed,
    /// What was predicted; the trivial guess, where the model abstained.
    pub forecast: Forecast,
    /// Why the model abstained, if it did.
    pub abstained: Option<String>,
    /// What the model said to beware of.
    pub flags: Vec<Flag>,
}

/// What was predicted for a [`Case`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Forecast {
    /// Classes.
    Classes {
        /// A probability for each of [`Evaluation::classes`](crate::Evaluation::classes).
        probabilities: Vec<f64>,
        /// The positions of the classes in the conformal set, if there is one.
        set: Option<Vec<usize>>,
    },
    /// A number.
    Number {
        /// The prediction.
        value: f64,
        /// Its interval, if there is one.
        interval: Option<Interval>,
    },
    /// A survival curve.
    Survival {
        /// The area under the curve, up to the last time of follow-up.
        expected_time: f64,
        /// `P(T > t)` at each of [`Evaluation::times`](crate::Evaluation::times).
        beyond: Vec<f64>,
    },
}

impl Forecast {
    /// By class, or by time.
    pub(crate) fn probabilities(&self) -> &[f64] {
        match self {
            Self::Classes { probabilities, .. } | Self::Survival { beyond: probabilities, .. } => {
                probabilities
            }
            Self::Number { .. } => &[],
        }
    }

    /// The number, the expected time, or the probability of the likeliest class.
    pub(crate) fn value(&self) -> f64 {
        match self {
            Self::Classes { probabilities, .. } => probabilities[self.likeliest()],
            Self::Number { value, .. } | Self::Survival { expected_time: value, .. } => *value,
        }
    }

    /// The first of the likeliest classes, as in a prediction's label.
    pub(crate) fn likeliest(&self) -> usize {
        let probabilities = self.probabilities();
        (0..probabilities.len())
            .fold(0, |best, at| if probabilities[at] > probabilities[best] { at } else { best })
    }
}

/// The terms on which one cohort's predictions are scored.
#[derive(Clone)]
pub(crate) struct Frame<'a> {
    pub(crate) cohort: &'a Cohort,
    /// The cohort's classes, then any that only the training cohort has.
    pub(crate) classes: Vec<String>,
    pub(crate) positive: Option<usize>,
    pub(crate) times: Vec<f64>,
    pub(crate) guess: Forecast,
    pub(crate) notes: Vec<String>,
    positions: HashMap<String, usize>,
    last_time: f64,
}

impl<'a> Frame<'a> {
    /// The trivial guess comes from `training`, which in cross-validation is the cohort itself.
    pub(crate) fn new(
        cohort: &'a Cohort,
        training: &Cohort,
        positive: Option<&str>,
        horizon: Option<f64>,
    ) -> Result<Self> {
        cohort.require(1).and(training.require(1))?;
        let guess = Forecast::Number { value: 0.0, interval: None };
        let (classes, times, notes, positions) = Default::default();
        let mut frame =
            Self { cohort, classes, positive: None, times, guess, notes, positions, last_time: 0.0 };
        let task = cohort.outcome().task();
        if let (Some(positive), false) = (positive, task == Task::Classification) {
            return Err(Error::parameter("the positive class", positive, format!("left out for {task}")));
        }
        if let (Some(horizon), false) = (horizon, task == Task::Survival) {
            return Err(Error::parameter("the horizon", horizon, format!("left out for {task}")));
        }
        match (cohort.outcome(), training.outcome()) {
            (Outcome::Classes(ours), Outcome::Classes(theirs)) => {
                frame.set_classes(ours.levels().iter().chain(theirs.levels()))?;
                frame.set_positive(positive, training)?;
                let mut probabilities = vec![0.0; frame.classes.len()];
                let total: f64 = (0..training.len()).map(|row| training.weight(row)).sum();
                for (row, label) in theirs.iter().flatten().enumerate() {
                    probabilities[frame.positions[label_key(label)]] += training.weight(row) / total;
                }
                frame.guess = Forecast::Classes { probabilities, set: None };
            }
            (Outcome::Numbers(_), Outcome::Numbers(numbers)) => {
                frame.guess =
                    Forecast::Number { value: sain_stats::mean(numbers, training.weights()), interval: None };
            }
            (Outcome::Survival { times: ours, events: our_events }, Outcome::Survival { times, events }) => {
                if !our_events.contains(&true) {
                    let remedy = "check that the event column has 1 for an event and 0 for censoring";
                    return Err(Error::too_few(
                        "no record had the event, so there is nothing to score",
                        remedy,
                    ));
                }
                frame.set_times(ours, times, horizon)?;
                frame.guess = frame.read_curve(sain_stats::kaplan_meier(
                    times,
                    events,
                    training.weights(),
                    0.0,
                    Interval::DEFAULT_LEVEL,
                )?);
            }
            (_, theirs) => {
                let problem =
                    format!("the model was trained for {}, and the cohort is for {task}", theirs.task());
                return Err(Error::data(problem, "read both with the same kind of outcome"));
            }
        }
        Ok(frame)
    }

    /// The same terms for the same rows with other criteria.
    pub(crate) fn with_cohort(&self, cohort: &'a Cohort) -> Self {
        Self { cohort, ..self.clone() }
    }

    fn set_classes<'s>(&mut self, levels: impl Iterator<Item = &'s String>) -> Result<()> {
        for level in levels {
            self.positions.entry(label_key(level).to_owned()).or_insert_with(|| {
                self.classes.push(level.clone());
                self.classes.len() - 1
            });
        }
        match self.classes.len() {
            ..2 => Err(Error::too_few("every record has the same class", "check the outcome column")),
            2..=MOST_CLASSES => Ok(()),
            _ => Err(Error::limit(MOST_CLASSES as u64, "classes")),
        }
    }

    fn set_positive(&mut self, asked: Option<&str>, training: &Cohort) -> Result<()> {
        let default = [training, self.cohort].into_iter().find_map(|cohort| match cohort.outcome() {
            outcome @ Outcome::Classes(labels) => Some(labels.levels()[outcome.positive_class()?].as_str()),
            _ => None,
        });
        let Some(name) = asked.or(default.filter(|_| self.classes.len() == 2)) else { return Ok(()) };
        let unknown =
            || Error::parameter("the positive class", name, format!("one of {}", self.classes.join(", ")));
        self.positive = Some(*self.positions.get(label_key(name)).ok_or_else(unknown)?);
        Ok(())
    }

    fn set_times(&mut self, ours: &[f64], trained: &[f64], asked: Option<f64>) -> Result<()> {
        if let Some(horizon) = asked.filter(|horizon| !(horizon.is_finite() && *horizon > 0.0)) {
            return Err(Error::parameter("the horizon", horizon, "finite and above 0"));
        }
        let last = |times: &[f64]| times.iter().copied().fold(0.0, f64::max);
        let end = last(ours);
        self.last_time = end.min(last(trained));
        // Somebody must be followed past the horizon, or the survivors have no weight.
        let before_end = ours.iter().copied().filter(|&time| time < end);
        let wanted = asked.unwrap_or_else(|| sain_stats::quantile(ours, None, HORIZON_QUANTILE));
        let horizon = if wanted < end { wanted } else { before_end.fold(0.0, f64::max) }.min(self.last_time);
        if asked.is_some() && horizon < wanted {
            self.notes.push(format!("follow-up does not go past {wanted}, so scores stop at {horizon}"));
        }
        self.times = (1..=TIMES).map(|step| horizon * (step as f64 / TIMES as f64)).collect();
        Ok(())
    }

    /// A note on the classes that `training` lacks, which a model of it can never predict.
    pub(crate) fn strangers(&self, training: &Cohort) -> Option<String> {
        let (Outcome::Classes(ours), Outcome::Classes(theirs)) = (self.cohort.outcome(), training.outcome())
        else {
            return None;
        };
        let positions = ours.positions_in(theirs.levels());
        let unknown = ours.levels().iter().zip(positions).filter(|(_, position)| position.is_none());
        let names: Vec<&str> = unknown.map(|(level, _)| level.as_str()).collect();
        (!names.is_empty())
            .then(|| format!("the model never saw these classes, so it misses them: {}", names.join(", ")))
    }

    pub(crate) fn horizon(&self) -> Option<f64> {
        self.times.last().copied()
    }

    fn read_curve(&self, curve: SurvivalEstimate) -> Forecast {
        let curve = SurvivalEstimate::new(curve.steps, self.last_time);
        let beyond = self.times.iter().map(|&time| curve.beyond(time)).collect();
        Forecast::Survival { expected_time: curve.expected_time(), beyond }
    }

    /// The case of one row, in fold 0.
    pub(crate) fn case(&self, row: usize, prediction: Prediction) -> Result<Case> {
        let id = self.cohort.table().ids()[row];
        let fault = || {
            Error::External(
                format!("the prediction for record {id} is not finite, or is of the wrong kind").into(),
            )
        };
        let observed = self.cohort.outcome().get(row).ok_or_else(fault)?;
        let abstained = prediction.abstained().map(str::to_owned);
        let forecast = match (prediction.estimate, &observed) {
            (Estimate::Abstained(_), _) => self.guess.clone(),
            (Estimate::Class(estimate), Observed::Class(_)) => {
                let position = |class: &String| self.positions.get(label_key(class)).copied();
                let mut probabilities = vec![0.0; self.classes.len()];
                for (class, probability) in estimate.classes.iter().zip(&estimate.probabilities) {
                    probabilities[position(class).ok_or_else(fault)?] = *probability;
                }
                let set = estimate.set.map(|set| set.iter().filter_map(position).collect());
                Forecast::Classes { probabilities, set }
            }
            (Estimate::Number(number), Observed::Number(_)) => {
                Forecast::Number { value: number.value, interval: number.interval }
            }
            (Estimate::Survival(curve), Observed::Survival { .. }) => self.read_curve(curve),
            _ => return Err(fault()),
        };
        if !forecast.probabilities().iter().chain([&forecast.value()]).all(|number| number.is_finite()) {
            return Err(fault());
        }
        Ok(Case { id, row, repeat: 0, fold: 0, observed, forecast, abstained, flags: prediction.flags })
    }
}
