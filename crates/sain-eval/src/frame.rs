//! The terms on which one cohort's predictions are scored: its classes, causes and times.

use std::collections::HashMap;

use sain_core::{
    Cohort, Error, Estimate, Interval, Labels, Observed, Outcome, Prediction, Result, SurvivalEstimate, Task,
    label_key,
};

use crate::{Case, Forecast, Split};

/// Survival curves are read at this many evenly spaced times up to the horizon.
const TIMES: usize = 20;
/// The default horizon is this quantile of follow-up: past it, few records carry huge censoring weights.
const HORIZON_QUANTILE: f64 = 0.8;
const MOST_CLASSES: usize = 5000;

/// What the user asked for, and what is known of the models beyond their training cohort.
#[derive(Clone, Debug, Default)]
pub(crate) struct Terms {
    pub(crate) positive: Option<String>,
    pub(crate) horizon: Option<f64>,
    pub(crate) threshold: Option<f64>,
    /// The time up to which every model has a curve.
    pub(crate) follow_up: Option<f64>,
    /// A saved model's classes, or causes.
    pub(crate) classes: Vec<String>,
}

impl Terms {
    /// The shortest follow-up of any fold's training rows.
    pub(crate) fn follow_up_in(split: &Split, cohort: &Cohort) -> Option<f64> {
        let Outcome::Survival { times, .. } = cohort.outcome() else { return None };
        let order = sain_stats::rising_order(times);
        let last_trained = |test: &[usize]| order.iter().rfind(|row| test.binary_search(row).is_err());
        split.folds().iter().filter_map(|fold| Some(times[*last_trained(fold.test())?])).reduce(f64::min)
    }

    fn check(&self, task: Task) -> Result<()> {
        let not_here = |name| Err(Error::inapplicable(name, format!("does not apply to {task}")));
        match (&self.positive, self.horizon, self.threshold) {
            (Some(_), ..) if task != Task::Classification => not_here("positive"),
            (_, Some(_), _) if task != Task::Survival => not_here("horizon"),
            (.., Some(_)) if task == Task::Regression => not_here("threshold"),
            (_, Some(horizon), _) if !(horizon.is_finite() && horizon > 0.0) => {
                Err(Error::parameter("the horizon", horizon, "finite and above 0"))
            }
            (.., Some(threshold)) if !(threshold > 0.0 && threshold < 1.0) => {
                Err(Error::parameter("the threshold", threshold, "above 0 and below 1"))
            }
            _ => Ok(()),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Frame {
    /// The records that are scored.
    pub(crate) cohort: Cohort,
    /// The cohort's classes, then any that only the model has.
    pub(crate) classes: Vec<String>,
    pub(crate) positive: Option<usize>,
    pub(crate) threshold: Option<f64>,
    pub(crate) causes: Vec<String>,
    pub(crate) times: Vec<f64>,
    /// The trivial guess.
    pub(crate) guess: Forecast,
    pub(crate) notes: Vec<String>,
    positions: HashMap<String, usize>,
}

impl Frame {
    /// The trivial guess comes from `training`, which in cross-validation is the cohort itself.
    pub(crate) fn new(cohort: &Cohort, training: &Cohort, terms: &Terms) -> Result<Self> {
        cohort.require(1).and(training.require(1))?;
        let task = cohort.outcome().task();
        terms.check(task)?;
        let mut frame = Self {
            cohort: cohort.clone(),
            classes: Vec::new(),
            positive: None,
            threshold: terms.threshold,
            causes: Vec::new(),
            times: Vec::new(),
            guess: Forecast::Number { value: 0.0, interval: None },
            notes: Vec::new(),
            positions: HashMap::new(),
        };
        match (cohort.outcome(), training.outcome()) {
            (Outcome::Classes(ours), Outcome::Classes(theirs)) => {
                let known = if terms.classes.is_empty() { theirs.levels() } else { &terms.classes };
                frame.set_classes(ours, known)?;
                frame.set_positive(terms.positive.as_deref(), training)?;
                let totals = theirs.totals(training.weights());
                let (mut probabilities, total) = (vec![0.0; frame.classes.len()], totals.iter().sum::<f64>());
                for (class, weight) in theirs.levels().iter().zip(&totals) {
                    probabilities[frame.positions[label_key(class)]] += weight / total;
                }
                frame.guess = Forecast::Classes { probabilities, set: None };
            }
            (Outcome::Numbers(_), Outcome::Numbers(numbers)) => {
                let value = sain_stats::mean(numbers, training.weights());
                frame.guess = Forecast::Number { value, interval: None };
            }
            (Outcome::Survival { times, events }, Outcome::Survival { .. }) => {
                if !events.contains(&true) {
                    let remedy = "check which value of the event column means the event";
                    return Err(Error::too_few(
                        "no record had the event, so there is nothing to score",
                        remedy,
                    ));
                }
                let curve = sain_stats::observed_curve(training, f64::INFINITY, Interval::DEFAULT_LEVEL)?;
                frame.set_times(times, terms.follow_up.unwrap_or(curve.follow_up), terms.horizon);
                if let Some(ours) = cohort.causes() {
                    let theirs = training.causes().ok_or_else(no_causes)?.levels();
                    frame.set_causes(ours, if terms.classes.is_empty() { theirs } else { &terms.classes });
                }
                frame.guess = frame.read_curve(curve);
            }
            (_, theirs) => return Err(other_task(theirs.task(), task)),
        }
        Ok(frame)
    }

    /// The same terms for the same rows with other criteria.
    pub(crate) fn with_cohort(&self, cohort: &Cohort) -> Self {
        Self { cohort: cohort.clone(), ..self.clone() }
    }

    /// The causes take the model's spelling.
    fn set_causes(&mut self, ours: &Labels, known: &[String]) {
        for (cause, position) in ours.levels().iter().zip(ours.positions_in(known)) {
            self.causes.push(position.map_or(cause, |at| &known[at]).clone());
            self.notes.extend(
                position.is_none().then(|| format!("the model never saw the cause {cause}, so it misses it")),
            );
        }
    }

    fn set_classes(&mut self, ours: &Labels, known: &[String]) -> Result<()> {
        let unknown =
            ours.levels().iter().zip(ours.positions_in(known)).filter(|(_, position)| position.is_none());
        let unknown = Vec::from_iter(unknown.map(|(class, _)| class.as_str()));
        if unknown.len() == ours.levels().len() {
            let problem = format!(
                "the model's classes are {}, and the cohort's are {}",
                known.join(", "),
                unknown.join(", ")
            );
            return Err(Error::data(problem, "spell the outcome alike in both"));
        }
        if !unknown.is_empty() {
            self.notes.push(format!(
                "the model never saw these classes, so it misses them: {}",
                unknown.join(", ")
            ));
        }
        self.classes = ours.levels().to_vec();
        self.positions.extend(ours.levels().iter().map(|class| label_key(class).to_owned()).zip(0..));
        let known = Labels::new(known.iter().map(Some));
        for (class, position) in known.levels().iter().zip(known.positions_in(ours.levels())) {
            self.positions.insert(label_key(class).to_owned(), position.unwrap_or(self.classes.len()));
            self.classes.extend(position.is_none().then(|| class.clone()));
        }
        match self.classes.len() {
            ..2 => Err(Error::too_few("every record has the same class", "check the outcome column")),
            2..=MOST_CLASSES => Ok(()),
            _ => Err(Error::limit(MOST_CLASSES as u64, "classes")),
        }
    }

    fn set_positive(&mut self, asked: Option<&str>, training: &Cohort) -> Result<()> {
        if let Some(name) = asked {
            let unknown = || {
                Error::parameter("the positive class", name, format!("one of {}", self.classes.join(", ")))
            };
            self.positive = Some(
                Labels::new([Some(name)]).positions_in(&self.classes).pop().flatten().ok_or_else(unknown)?,
            );
        } else if self.classes.len() == 2 {
            let by_cohort = [training, &self.cohort].into_iter().find_map(|cohort| match cohort.outcome() {
                outcome @ Outcome::Classes(labels) => {
                    self.position(&labels.levels()[outcome.positive_class()?])
                }
                _ => None,
            });
            self.positive = by_cohort.or(sain_core::positive_by_name(&self.classes));
        }
        if self.threshold.is_some() && self.positive.is_none() {
            let problem = format!("a threshold is for one of the {} classes", self.classes.len());
            return Err(
                Error::ambiguous(problem, "name the positive class").setting("positive", &self.classes[0])
            );
        }
        Ok(())
    }

    fn position(&self, class: &str) -> Option<usize> {
        self.positions.get(label_key(class)).copied()
    }

    fn set_times(&mut self, times: &[f64], trained_until: f64, asked: Option<f64>) {
        let end = times.iter().copied().fold(0.0, f64::max);
        // Somebody must be followed past the horizon, or the survivors have no weight.
        let before_end = times.iter().copied().filter(|&time| time < end).fold(0.0, f64::max);
        let wanted = asked.unwrap_or_else(|| sain_stats::quantile(times, None, HORIZON_QUANTILE));
        let horizon = if wanted < end { wanted } else { before_end }.min(trained_until);
        if asked.is_some() && horizon < wanted {
            self.notes.push(format!("follow-up does not go past {wanted}, so scores stop at {horizon}"));
        }
        self.times = (1..=TIMES).map(|step| horizon * (step as f64 / TIMES as f64)).collect();
    }

    pub(crate) fn horizon(&self) -> Option<f64> {
        self.times.last().copied()
    }

    fn read_curve(&self, mut curve: SurvivalEstimate) -> Forecast {
        // A model that was fitted on a part of its training rows may end a little early. It is held level from there.
        let horizon = self.horizon().unwrap_or(0.0);
        (curve.follow_up, curve.horizon) = (horizon, horizon);
        let incidence = |cause: &String| {
            let at = |&time: &f64| curve.incidence_at(cause, time).map_or(0.0, |point| point.probability);
            self.times.iter().map(at).collect()
        };
        Forecast::Survival {
            expected_time: curve.expected_time(),
            beyond: self.times.iter().map(|&time| curve.beyond(time)).collect(),
            incidence: self.causes.iter().map(incidence).collect(),
            event_free_until: curve.own_time.map(|interval| interval.low),
        }
    }

    /// The case of one row, in fold 0.
    pub(crate) fn case(&self, row: usize, prediction: Prediction) -> Result<Case> {
        let id = self.cohort.table().ids()[row];
        let fault = || {
            Error::External(
                format!("the prediction for record {id} is not finite, or is of the wrong kind").into(),
            )
        };
        let observed = self.cohort.observed(row).ok_or_else(fault)?;
        let abstained = prediction.abstained().map(str::to_owned);
        let forecast = match (prediction.estimate, &observed) {
            (Estimate::Abstained(_), _) => self.guess.clone(),
            (Estimate::Class(estimate), Observed::Class(_)) => {
                let mut probabilities = vec![0.0; self.classes.len()];
                for (class, probability) in estimate.classes.iter().zip(&estimate.probabilities) {
                    probabilities[self.position(class).ok_or_else(fault)?] = *probability;
                }
                let set =
                    estimate.set.map(|set| set.iter().filter_map(|class| self.position(class)).collect());
                Forecast::Classes { probabilities, set }
            }
            (Estimate::Number(number), Observed::Number(_)) => {
                Forecast::Number { value: number.value, interval: number.interval }
            }
            (Estimate::Survival(curve), Observed::Survival { .. }) => {
                if !self.causes.is_empty() && curve.incidence.is_empty() && !curve.steps.is_empty() {
                    return Err(no_causes());
                }
                self.read_curve(curve)
            }
            _ => return Err(fault()),
        };
        if !forecast.probabilities().iter().chain([&forecast.value()]).all(|number| number.is_finite()) {
            return Err(fault());
        }
        Ok(Case { id, row, repeat: 0, fold: 0, observed, forecast, abstained, flags: prediction.flags })
    }
}

pub(crate) fn other_task(trained_for: Task, task: Task) -> Error {
    let problem = format!("the model was trained for {trained_for}, and the cohort is for {task}");
    Error::data(problem, "read both with the same kind of outcome")
}

pub(crate) fn no_causes() -> Error {
    let (problem, remedy) = ("the method does not tell competing causes apart", "choose one that does");
    Error::new(sain_core::ErrorKind::Unsupported, problem, remedy)
}
