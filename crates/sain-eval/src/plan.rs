//! All that is settled before any model is fitted, so that a bad setting fails at once.

use sain_core::{Cohort, Condition, Error, Estimate, Model, Result, Task};
use sain_stats::Units;

use crate::frame::{Frame, Terms, other_task};
use crate::outside::new_rows;
use crate::scoring::can_rank;
use crate::subgroups::{Division, column_for};
use crate::{Design, Evaluator, Folds, Outside, Split};

/// What the models are fitted on.
pub(crate) enum Training {
    /// The other folds.
    Folds(Split),
    /// One cohort.
    Once(Box<Cohort>),
}

pub(crate) struct Plan {
    pub(crate) frame: Frame,
    pub(crate) design: Design,
    pub(crate) folds: Option<Folds>,
    /// The patient of each tested row.
    pub(crate) units: Units,
    /// The place of each tested row in the cohort that the user gave.
    pub(crate) rows: Vec<usize>,
    pub(crate) divisions: Vec<Division>,
    pub(crate) is_ranked: bool,
    pub(crate) outside: Option<Outside>,
    pub(crate) notes: Vec<String>,
}

impl Evaluator {
    pub(crate) fn plan(&self, cohort: &Cohort) -> Result<(Plan, Training)> {
        let once = |training: Cohort| Training::Once(Box::new(training));
        match (&self.outside, &self.split_at) {
            (Some(_), Some((column, _))) => {
                Err(Error::parameter("the split", column, "left out with an outside cohort"))
            }
            (Some(outside), None) => Ok((self.plan_outside(cohort, outside)?, once(cohort.clone()))),
            (None, Some((column, value))) => {
                self.plan_split(cohort, column, value).map(|(plan, it)| (plan, once(it)))
            }
            (None, None) => self.plan_folds(cohort).map(|(plan, split)| (plan, Training::Folds(split))),
        }
    }

    /// `given` holds the tested rows and the columns of the subgroups.
    fn plan_on(&self, design: Design, frame: Frame, units: Units, given: &Cohort) -> Result<Plan> {
        self.check()?;
        let source = self.source.as_ref().unwrap_or(given.table());
        let divide = |name: &String| Division::by(&*column_for(frame.cohort.table(), source, name)?);
        Ok(Plan {
            divisions: self.subgroups.iter().map(divide).collect::<Result<_>>()?,
            rows: (0..frame.cohort.len()).collect(),
            notes: frame.notes.clone(),
            frame,
            design,
            folds: None,
            units,
            is_ranked: true,
            outside: None,
        })
    }

    fn plan_folds(&self, cohort: &Cohort) -> Result<(Plan, Split)> {
        cohort.require(2)?;
        let mut folds = self.seed.map_or(self.folds.clone(), |seed| self.folds.clone().seed(seed));
        let split = folds.split(cohort)?;
        folds.scheme = split.scheme;
        let terms = Terms { follow_up: Terms::follow_up_in(&split, cohort), ..self.terms.clone() };
        let mut plan =
            self.plan_on(Design::Folds, Frame::new(cohort, cohort, &terms)?, split.units.clone(), cohort)?;
        plan.notes.extend_from_slice(split.notes());
        (plan.is_ranked, plan.folds) = (can_rank(&split, cohort.outcome()), Some(folds));
        Ok((plan, split))
    }

    pub(crate) fn plan_outside(&self, training: &Cohort, outside: &Cohort) -> Result<Plan> {
        training.require(1).and(outside.require(1))?;
        let tasks = [training, outside].map(|cohort| cohort.outcome().task());
        if tasks[0] != tasks[1] {
            return Err(other_task(tasks[0], tasks[1]));
        }
        let rows = new_rows(training, outside)?;
        self.plan_once(Design::Outside, training, outside, outside.len(), rows)
    }

    fn plan_split(&self, cohort: &Cohort, name: &str, value: &str) -> Result<(Plan, Cohort)> {
        let column =
            column_for(cohort.table(), self.source.as_ref().unwrap_or(cohort.table()), name)?.into_owned();
        let (name, is_ordered) = (
            column.name().to_owned(),
            column.kind().holds_numbers() || matches!(column.kind(), sain_core::Kind::Ordinal(_)),
        );
        let condition: Condition = format!("{name}{}{value}", if is_ordered { ">=" } else { "=" }).parse()?;
        let is_tested = condition.test(&cohort.table().with_columns([column.clone()])?)?;
        let (tested, trained): (Vec<usize>, Vec<usize>) =
            (0..cohort.len()).filter(|&row| !column.is_missing(row)).partition(|&row| is_tested[row]);
        if tested.is_empty() || trained.is_empty() {
            let problem = format!("{} records have {condition}, and {} do not", tested.len(), trained.len());
            return Err(
                Error::too_few(problem, "split at a value that has records on both sides").in_column(&name)
            );
        }
        // No tested value of the column is among the trained ones, so a model could only extrapolate from it.
        let without = cohort.with_table(&cohort.table().retain(|other| other.name() != name))?;
        let (training, patients) = (without.select(&trained), Units::of(&without).0.of_row);
        let mut is_trained = vec![false; cohort.len()];
        trained.iter().for_each(|&row| is_trained[patients[row]] = true);
        let rows = tested.iter().copied().filter(|&row| !is_trained[patients[row]]).collect();

        let design = Design::Split { column: name.clone(), value: value.to_owned(), is_ordered };
        let mut plan = self.plan_once(design, &training, cohort, tested.len(), rows)?;
        if without.table().columns().len() < cohort.table().columns().len() {
            plan.notes.push(format!("{name} divides the records, and so is no criterion"));
        }
        if column.missing_count() > 0 {
            plan.notes.push(format!("{} records have no {name}, and are left out", column.missing_count()));
        }
        Ok((plan, training))
    }

    /// Tests `rows` of `given`, which are those of the `offered` ones that are not of training patients.
    fn plan_once(
        &self,
        design: Design,
        training: &Cohort,
        given: &Cohort,
        offered: usize,
        rows: Vec<usize>,
    ) -> Result<Plan> {
        if rows.is_empty() {
            let problem =
                format!("all {offered} test records are of training patients, by identifier or as copies");
            return Err(Error::data(problem, "test on other patients, or use folds"));
        }
        let (tested, left_out) = (given.select(&rows), offered - rows.len());
        let mut plan =
            self.plan_on(design, Frame::new(&tested, training, &self.terms)?, Units::of(&tested).0, given)?;
        if left_out > 0 {
            plan.notes.push(format!(
                "{left_out} of {offered} test records are of training patients, and are left out"
            ));
        }
        Ok(Plan { rows, outside: Some(Outside::new(training, &tested, left_out)?), ..plan })
    }

    /// The model's first answer tells its task, its classes and how far its curves go.
    pub(crate) fn plan_saved(&self, model: &impl Model, outside: &Cohort) -> Result<Plan> {
        let (mut terms, task) = (self.terms.clone(), outside.outcome().task());
        'search: for rows in Vec::from_iter(0..outside.len()).chunks(16) {
            for prediction in model.predict(&outside.table().select(rows))? {
                let trained_for = match prediction.estimate {
                    Estimate::Abstained(_) => continue,
                    Estimate::Number(_) => Task::Regression,
                    Estimate::Class(estimate) => {
                        terms.classes = estimate.classes.to_vec();
                        Task::Classification
                    }
                    Estimate::Survival(curve) => {
                        terms.follow_up = Some(curve.follow_up);
                        terms.classes =
                            curve.incidence.into_iter().map(|incidence| incidence.cause).collect();
                        Task::Survival
                    }
                };
                if trained_for != task {
                    return Err(other_task(trained_for, task));
                }
                break 'search;
            }
        }
        let frame = Frame::new(outside, outside, &terms)?;
        let mut plan = self.plan_on(Design::SavedModel, frame, Units::of(outside).0, outside)?;
        plan.notes.push(
            "a saved model holds no identifiers, so the test records are taken to be of new patients".into(),
        );
        Ok(Plan { outside: Some(Outside::default()), ..plan })
    }
}
