//! The checks that answers respect their kind of outcome.

use sain_core::{
    Cohort, Column, Interval, Labels, Learner, Outcome, Prediction, SurvivalEstimate, Table, Task,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::checks::{Trial, queries};
use super::data::{Patients, with_column};
use super::{Verdict, ensure, validity};

/// How far a mean curve may lie from the cohort's own.
const CURVE_TOLERANCE: f64 = 0.06;

/// The mean of one figure of each curve.
fn mean_of(answers: &[Prediction], figure: impl Fn(&SurvivalEstimate) -> f64) -> f64 {
    let curves = answers.iter().filter_map(Prediction::survival);
    sain_stats::mean(&Vec::from_iter(curves.map(figure)), None)
}

/// The first hundred rows, whose severities are spread like the whole table's.
fn first_rows(table: &Table) -> Table {
    table.select(&Vec::from_iter(0..100))
}

impl<L: Learner<Model: Serialize + DeserializeOwned>> Trial<'_, L> {
    /// One patient in seven dies on days 0 to 2, and the others at more distinct times than a curve keeps.
    pub(super) fn kaplan_meier(&self) -> Verdict {
        if self.task != Task::Survival {
            return Ok(());
        }
        let Patients { table, severities, luck } = Patients::new(1101, 6)?;
        let (mut times, mut events) = (Vec::new(), Vec::new());
        for row in 0..table.len() {
            let is_early = row % 7 == 0;
            times.push(if is_early {
                (row % 3) as f64
            } else {
                10.0 + 1000.0 * luck[row] * (2.0 + severities[row])
            });
            events.push(is_early || row % 10 != 1);
        }
        let expected = sain_stats::kaplan_meier(&times, &events, None, 3000.0, Interval::DEFAULT_LEVEL)?;
        let table = table.retain(|column| column.name() == "marker");
        let fitted = self.fit(Cohort::new(&table, Outcome::Survival { times, events })?)?;
        let answers = fitted.ask(&first_rows(&Patients::new(1101, 7)?.table))?;
        for time in [0.0, 1.0, 2.5, 500.0, 1000.0, 2000.0] {
            let (found, expected) = (mean_of(&answers, |curve| curve.beyond(time)), expected.beyond(time));
            let problem =
                format!("mean survival at {time} is {found:.3}, and Kaplan-Meier's is {expected:.3}");
            ensure((found - expected).abs() <= CURVE_TOLERANCE, problem)?;
        }
        Ok(())
    }

    pub(super) fn follow_up(&self) -> Verdict {
        let fitted = self.usual()?;
        let Outcome::Survival { times, .. } = fitted.cohort.outcome() else { return Ok(()) };
        let end = times.iter().copied().fold(0.0, f64::max);
        for curve in fitted.ask(&queries()?)?.iter().filter_map(Prediction::survival) {
            for (name, time) in [
                ("the curve's follow-up", Some(curve.follow_up)),
                ("the horizon", Some(curve.horizon)),
                ("the last step", curve.steps.last().map(|step| step.time)),
                ("the end of the mean's interval", curve.interval.map(|interval| interval.high)),
            ] {
                let time = time.unwrap_or(0.0);
                ensure(
                    time <= end * (1.0 + 1e-12),
                    format!("{name} is {time}, and follow-up ends at {end}"),
                )?;
            }
        }
        Ok(())
    }

    /// Many stays are close to 0, and some queries lie beyond the mildest record.
    pub(super) fn never_negative(&self) -> Verdict {
        if self.task != Task::Regression {
            return Ok(());
        }
        let Patients { table, severities, luck } = Patients::training()?;
        let stays = severities.iter().zip(&luck).map(|(s, u)| 0.1 + 30.0 * s.powi(3) * (0.5 + u));
        let fitted = self.fit(Cohort::new(&table, Outcome::Numbers(stays.collect()))?)?;
        let markers = (0..queries()?.len()).map(|row| 90.0 + 4.0 * row as f64);
        for answer in fitted.ask(&with_column(&queries()?, Column::numeric("marker", markers))?)? {
            let Some(number) = answer.number() else { continue };
            let least = number.interval.map_or(number.value, |interval| interval.low.min(number.value));
            ensure(least >= 0.0, format!("every outcome is above 0, and an answer is {answer}"))?;
        }
        Ok(())
    }

    pub(super) fn carried_level(&self) -> Verdict {
        for answer in self.usual()?.ask(&queries()?)? {
            let sets = answer.class().filter(|classes| classes.set.is_some());
            let levels = validity::intervals(&answer.estimate).into_iter().map(|interval| interval.level);
            for level in levels.chain(sets.map(|classes| classes.set_level.unwrap_or(f64::NAN))) {
                let is_right = self.level.map_or(level > 0.0 && level < 1.0, |stated| level == stated);
                ensure(is_right, format!("an interval or set has the level {level}"))?;
            }
        }
        Ok(())
    }

    /// Nobody is censored before time 80, so until then a cause's incidence is a plain share.
    pub(super) fn causes(&self) -> Verdict {
        if self.task != Task::Survival || !self.learner.supports_causes() {
            return Ok(());
        }
        let Patients { table, severities, luck } = Patients::new(200, 8)?;
        let times: Vec<f64> = luck.iter().map(|u| (100.0 * u).ceil()).collect();
        let cause = |row: usize| match (times[row] > 80.0 && row.is_multiple_of(2), severities[row] > 0.7) {
            (true, _) => None,
            (false, is_severe) => Some(if is_severe == row.is_multiple_of(5) { "death" } else { "relapse" }),
        };
        let events = (0..table.len()).map(|row| cause(row).is_some()).collect();
        let cohort = Cohort::new(&table, Outcome::Survival { times: times.clone(), events })?;
        let fitted = self.fit(cohort.with_causes(Labels::new((0..table.len()).map(cause)))?)?;
        let answers = fitted.ask(&Patients::new(100, 9)?.table)?;
        for name in ["death", "relapse"] {
            let count =
                (0..table.len()).filter(|&row| times[row] <= 60.0 && cause(row) == Some(name)).count();
            let expected = count as f64 / table.len() as f64;
            let found = mean_of(&answers, |curve| {
                curve.incidence_at(name, 60.0).map_or(f64::NAN, |it| it.probability)
            });
            let problem =
                format!("the mean incidence of {name} by 60 is {found:.3}, and its share is {expected:.3}");
            ensure((found - expected).abs() <= CURVE_TOLERANCE, problem)?;
        }
        Ok(())
    }
}
