use std::cell::OnceCell;

use sain_core::{Cohort, Column, Error, Estimate, Labels, Learner, Model, Outcome, Prediction, Table, Task};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::data::{Patients, with_column, with_gaps};
use super::{Check, Verdict, ensure, validity};

/// The least correlation of answers with the hidden severity that counts as learning it.
const LEAST_CORRELATION: f64 = 0.7;
const TOLERANCE: f64 = 1e-6;

/// One learner on one task.
pub(super) struct Trial<'a, L: Learner> {
    pub(super) learner: &'a L,
    pub(super) task: Task,
    pub(super) level: Option<f64>,
    /// Most checks share one fit.
    usual: OnceCell<Fitted<L::Model>>,
}

pub(super) struct Fitted<M> {
    pub(super) cohort: Cohort,
    pub(super) model: M,
}

impl<M: Model> Fitted<M> {
    fn new(learner: &impl Learner<Model = M>, cohort: Cohort) -> Verdict<Self> {
        Ok(Self { model: learner.fit(&cohort)?, cohort })
    }

    pub(super) fn ask(&self, queries: &Table) -> Verdict<Vec<Prediction>> {
        let answers = self.model.predict(queries)?;
        validity::check(&answers, queries.len(), &self.cohort)?;
        Ok(answers)
    }

    /// A number for each query, which rises with its severity.
    fn severities(&self, queries: &Table) -> Verdict<Vec<f64>> {
        Ok(self.ask(queries)?.iter().map(severity).collect())
    }
}

/// NaN for an abstention.
pub(super) fn severity(answer: &Prediction) -> f64 {
    match &answer.estimate {
        Estimate::Class(classes) => {
            classes.probabilities.iter().zip(0..).map(|(p, rank)| p * f64::from(rank)).sum()
        }
        Estimate::Number(number) => number.value,
        Estimate::Survival(curve) => curve.expected_time(),
        Estimate::Abstained(_) => f64::NAN,
    }
}

pub(super) fn same_bits(a: &impl Serialize, b: &impl Serialize, what: &str) -> Verdict {
    ensure(rmp_serde::to_vec_named(a)? == rmp_serde::to_vec_named(b)?, format!("{what} changes the bits"))
}

fn is_close(a: f64, b: f64) -> bool {
    (a - b).abs() <= TOLERANCE || (a.is_nan() && b.is_nan())
}

fn scattered_gaps(table: &Table) -> Verdict<Table> {
    Ok(with_gaps(table, |column, row| (row + 2 * column) % 11 == 5)?)
}

/// The usual queries, which have gaps.
pub(super) fn queries() -> Verdict<Table> {
    scattered_gaps(&Patients::queries()?.table)
}

impl<'a, L: Learner<Model: Serialize + DeserializeOwned>> Trial<'a, L> {
    pub(super) fn new(learner: &'a L, task: Task, level: Option<f64>) -> Self {
        Self { learner, task, level, usual: OnceCell::new() }
    }

    pub(super) fn run(&self, check: Check) -> Verdict {
        match check {
            Check::LearnsSignal => self.learns_signal(),
            Check::QueryOrder => self.query_order(),
            Check::Batch => self.batch(),
            Check::Threads => self.threads(),
            Check::Refit => {
                same_bits(&self.usual()?.model, &self.learner.fit(&self.usual()?.cohort)?, "refitting")
            }
            Check::SaveLoad => self.save_load(),
            Check::OneRow => self.fit(self.cohort()?.select(&[0]))?.ask(&queries()?).map(drop),
            Check::OneColumn => self.one_column(),
            Check::OneClass => self.one_class(),
            Check::NoEvents => self.no_events(),
            Check::EmptyInput => self.empty_input(),
            Check::Gaps => self.gaps(),
            Check::BlankQuery => self.blank_query(),
            Check::UnseenCategory => self.unseen_category(),
            Check::AbsentColumn => self.absent_column(),
            Check::RenamedClasses => self.renamed_classes(),
            Check::RowWeights => self.row_weights(),
            Check::LeaveOneOut => self.leave_one_out(),
            Check::ShuffledIdentifier => self.shuffled_identifier(),
            Check::RepeatedPatients => self.repeated_patients(),
            Check::CopiedRows => self.copied_rows(),
            Check::KaplanMeier => self.kaplan_meier(),
            Check::FollowUp => self.follow_up(),
            Check::NeverNegative => self.never_negative(),
            Check::Level => self.carried_level(),
            Check::Causes => self.causes(),
            Check::ChangedField => super::stored::changed_fields(&self.usual()?.model, &queries()?),
            Check::UnsupportedTask => {
                let is_refused = matches!(self.learner.fit(&self.cohort()?), Err(Error::Unsupported { .. }));
                ensure(is_refused, "fitting does not give Error::Unsupported")
            }
        }
    }

    pub(super) fn cohort(&self) -> Verdict<Cohort> {
        Ok(Patients::training()?.cohort(self.task)?)
    }

    pub(super) fn fit(&self, cohort: Cohort) -> Verdict<Fitted<L::Model>> {
        Fitted::new(self.learner, cohort)
    }

    pub(super) fn usual(&self) -> Verdict<&Fitted<L::Model>> {
        if let Some(fitted) = self.usual.get() {
            return Ok(fitted);
        }
        let cohort = self.cohort()?;
        let fitted = self.fit(cohort.with_table(&scattered_gaps(cohort.table())?)?)?;
        Ok(self.usual.get_or_init(|| fitted))
    }

    fn learns_signal(&self) -> Verdict {
        let patients = Patients::queries()?;
        let follows = |fitted: &Fitted<L::Model>| {
            let answers = fitted.severities(&patients.table)?;
            let correlation = sain_stats::pearson(&answers, &patients.severities, None).unwrap_or(0.0);
            ensure(
                correlation >= LEAST_CORRELATION,
                format!("answers correlate {correlation:.2} with the signal"),
            )
        };
        follows(self.usual()?)?;
        match self.task {
            Task::Classification => follows(&self.fit(Patients::training()?.graded(&["a", "b", "c"])?)?),
            _ => Ok(()),
        }
    }

    fn query_order(&self) -> Verdict {
        let (fitted, queries) = (self.usual()?, queries()?);
        let answers = fitted.ask(&queries)?;
        let mut backwards = fitted.ask(&queries.select(&Vec::from_iter((0..queries.len()).rev())))?;
        backwards.reverse();
        same_bits(&answers, &backwards, "the order of queries")?;
        let extra = Column::numeric("extra", (0..queries.len()).map(|row| row as f64));
        let shuffled =
            queries.with_columns([extra].into_iter().chain(queries.columns().iter().rev().cloned()))?;
        same_bits(&answers, &fitted.ask(&shuffled)?, "the order of columns")
    }

    fn batch(&self) -> Verdict {
        let (fitted, queries) = (self.usual()?, queries()?);
        let extreme = with_column(&queries.select(&[0]), Column::numeric("marker", [1e6]))?;
        let together = fitted.ask(&queries.concat(&extreme)?)?;
        (0..queries.len()).try_for_each(|row| {
            same_bits(&&together[row..=row], &fitted.ask(&queries.select(&[row]))?, "the batch")
        })
    }

    fn threads(&self) -> Verdict {
        let (learner, cohort, queries) = (self.learner, &self.usual()?.cohort, queries()?);
        let on = |threads: usize| -> Verdict<Vec<Prediction>> {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build()?;
            pool.install(|| Fitted::new(learner, cohort.clone())?.ask(&queries))
        };
        same_bits(&on(1)?, &on(queries.len() + 1)?, "the number of threads")
    }

    fn save_load(&self) -> Verdict {
        let (fitted, queries) = (self.usual()?, queries()?);
        let loaded: L::Model = rmp_serde::from_slice(&rmp_serde::to_vec_named(&fitted.model)?)?;
        same_bits(&fitted.ask(&queries)?, &loaded.predict(&queries)?, "saving and loading")?;
        same_bits(&fitted.model, &loaded, "saving again")
    }

    fn one_column(&self) -> Verdict {
        let cohort = self.cohort()?;
        ["marker", "ward"].into_iter().try_for_each(|name| {
            let fitted =
                self.fit(cohort.with_table(&cohort.table().retain(|column| column.name() == name))?)?;
            fitted.ask(&queries()?).map(drop)
        })
    }

    fn one_class(&self) -> Verdict {
        let table = Patients::training()?.table;
        let (outcome, expected) = match self.task {
            Task::Classification => (Outcome::Classes(Labels::new(vec![Some("a"); table.len()])), 0.0),
            Task::Regression => (Outcome::Numbers(vec![7.5; table.len()]), 7.5),
            Task::Survival => return Ok(()),
        };
        let answer =
            sain_stats::mean(&self.fit(Cohort::new(&table, outcome)?)?.severities(&queries()?)?, None);
        ensure((answer - expected).abs() < 0.1, format!("the mean answer is {answer}, not {expected}"))
    }

    fn no_events(&self) -> Verdict {
        let cohort = self.cohort()?;
        let Outcome::Survival { times, .. } = cohort.outcome().clone() else { return Ok(()) };
        let censored = Outcome::Survival { events: vec![false; times.len()], times };
        let Ok(fitted) = self.fit(Cohort::new(cohort.table(), censored)?) else { return Ok(()) };
        let abstains = fitted.ask(&queries()?)?.iter().all(|answer| answer.abstained().is_some());
        ensure(abstains, "there is a curve, though no record had the event")
    }

    fn empty_input(&self) -> Verdict {
        let cohort = self.cohort()?;
        ensure(self.learner.fit(&cohort.select(&[])).is_err(), "a cohort with no record is accepted")?;
        let bare = cohort.with_table(&cohort.table().retain(|_| false))?;
        ensure(self.learner.fit(&bare).is_err(), "a cohort with no criterion is accepted")?;
        self.usual()?.ask(&queries()?.select(&[])).map(drop)
    }

    fn gaps(&self) -> Verdict {
        let padded = |table: &Table, value: f64| {
            let table = with_column(table, Column::numeric("constant", vec![0.1; table.len()]))?;
            with_column(&table, Column::numeric("empty", vec![value; table.len()]))
        };
        let cohort = self.cohort()?;
        let table =
            with_gaps(&padded(cohort.table(), f64::NAN)?, |column, row| row == 7 || (row + column) % 4 == 0)?;
        let fitted = self.fit(cohort.with_table(&table)?)?;
        [f64::NAN, 3.0].into_iter().try_for_each(|value| fitted.ask(&padded(&queries()?, value)?).map(drop))
    }

    fn blank_query(&self) -> Verdict {
        let (fitted, queries) = (self.usual()?, queries()?);
        let mut expected = fitted.ask(&queries)?;
        let answers = fitted.ask(&with_gaps(&queries, |_, row| row == 1)?)?;
        ensure(answers[1].abstained().is_some(), "a blank query is answered")?;
        expected[1] = answers[1].clone();
        same_bits(&expected, &answers, "a blank query in the batch")
    }

    fn unseen_category(&self) -> Verdict {
        let queries = queries()?;
        let unseen = with_column(&queries, Column::nominal("ward", vec!["annexe"; queries.len()]))?;
        let answers = self.usual()?.ask(&unseen)?;
        ensure(answers.iter().any(|answer| answer.abstained().is_none()), "every such query abstains")
    }

    fn absent_column(&self) -> Verdict {
        let model = &self.usual()?.model;
        let name = &model.schema().fields().first().ok_or("the model's schema is empty")?.name;
        match model.predict(&queries()?.retain(|column| column.name() != name)) {
            Ok(_) => Err(format!("queries without {name:?} are answered").into()),
            Err(error) => {
                ensure(error.to_string().contains(name), format!("{name:?} is not named in: {error}"))
            }
        }
    }

    fn renamed_classes(&self) -> Verdict {
        if self.task != Task::Classification {
            return Ok(());
        }
        let (patients, queries) = (Patients::training()?, queries()?);
        let probabilities = |names: &[&str]| -> Verdict<Vec<f64>> {
            let answers = self.fit(patients.graded(names)?)?.ask(&queries)?;
            let classes = answers.iter().filter_map(Prediction::class);
            Ok(classes.flat_map(|estimate| names.iter().map(|name| estimate.probability(name))).collect())
        };
        [(&["a", "b"][..], &["z", "k"][..]), (&["a", "b", "c"], &["z", "k", "m"])].into_iter().try_for_each(
            |names| {
                let (before, after) = (probabilities(names.0)?, probabilities(names.1)?);
                let moved = before.iter().zip(&after).find(|(a, b)| !is_close(**a, **b));
                ensure(
                    before.len() == after.len() && moved.is_none(),
                    format!("a probability moves: {moved:?}"),
                )
            },
        )
    }

    /// The only criterion is one that says nothing, so the weights are all there is to learn from.
    fn row_weights(&self) -> Verdict {
        let (cohort, queries) = (self.cohort()?, Patients::queries()?.table);
        let cohort = cohort.with_table(&cohort.table().retain(|column| column.name() == "ward"))?;
        let severities = Patients::training()?.severities;
        let answer = |favours_high: bool| -> Verdict<f64> {
            let weights = severities.iter().map(|&s| if (s > 0.55) == favours_high { 4.0 } else { 1.0 });
            let fitted = self.fit(cohort.clone().with_weights(weights.collect())?)?;
            Ok(sain_stats::mean(&fitted.severities(&queries)?, None))
        };
        let (low, high) = (answer(false)?, answer(true)?);
        ensure(high > low + TOLERANCE, format!("the mean answer goes from {low} to {high}"))
    }

    fn leave_one_out(&self) -> Verdict {
        let cohort = &self.usual()?.cohort;
        let first_answer = |cohort: &Cohort| -> Verdict<f64> {
            let Some(answers) = self.learner.leave_one_out(cohort).transpose()? else { return Ok(f64::NAN) };
            validity::check(&answers, cohort.len(), cohort)?;
            Ok(severity(&answers[0]))
        };
        // Row 0 has a low severity, and takes the outcome of row 3, which has a high one.
        let rows: Vec<usize> = [3].into_iter().chain(1..cohort.len()).collect();
        let changed = Cohort::new(cohort.table(), cohort.outcome().select(&rows))?;
        let (before, after) = (first_answer(cohort)?, first_answer(&changed)?);
        ensure(
            is_close(before, after),
            format!("a record's outcome moves its own answer from {before} to {after}"),
        )
    }
}
