use sain_core::{Cohort, DEFAULT_SEED, Error, Learner, Model, Progress, Result, Table, Task};

use crate::case::Frame;
use crate::scoring::{Bootstrap, Sample, Scored, can_rank};
use crate::subgroups::Division;
use crate::{Case, Curves, Evaluation, Folds, Measure, Settings, Split, Subgroup, run};
use sain_stats::Units;

/// The default number of resamples falls from the most to the fewest, to keep within the budget of cases read.
const DEFAULT_RESAMPLES: std::ops::RangeInclusive<usize> = 200..=1000;
const RESAMPLING_BUDGET: usize = 10_000_000;
const ALLOWED_RESAMPLES: std::ops::RangeInclusive<usize> = 20..=100_000;

/// Cross-validates `learner` with 10 stratified folds. [`Evaluator`] has the settings.
pub fn evaluate(learner: &impl Learner, cohort: &Cohort) -> Result<Evaluation> {
    Evaluator::new().evaluate(learner, cohort)
}

/// Scores a method on records it has not seen.
///
/// ```
/// # use sain_core::{Cohort, Learner, Result};
/// use sain_eval::{Evaluator, Folds, Measure};
///
/// fn report(learner: &impl Learner, cohort: &Cohort) -> Result<()> {
///     let evaluator = Evaluator::new().folds(Folds::k_fold(5).repeats(3)).subgroups(["sex"]);
///     let evaluation = evaluator.evaluate(learner, cohort)?;
///     println!("{evaluation}\n{:?}", evaluation.score(Measure::Auc));
///     Ok(())
/// }
/// ```
#[derive(Clone, Debug)]
pub struct Evaluator {
    folds: Folds,
    seed: Option<u64>,
    level: f64,
    resamples: Option<usize>,
    positive: Option<String>,
    horizon: Option<f64>,
    subgroups: Vec<String>,
    subgroup_source: Option<Table>,
    pub(crate) progress: Progress,
}

impl Default for Evaluator {
    fn default() -> Self {
        Self {
            folds: Folds::new(),
            seed: None,
            level: 0.95,
            resamples: None,
            positive: None,
            horizon: None,
            subgroups: Vec::new(),
            subgroup_source: None,
            progress: Progress::default(),
        }
    }
}

/// All that is settled before any model is fitted, so that a bad setting fails at once.
pub(crate) struct Plan<'a> {
    pub(crate) frame: Frame<'a>,
    units: Units,
    divisions: Vec<Division>,
    is_ranked: bool,
    folds: Option<Folds>,
    notes: Vec<String>,
}

impl Evaluator {
    /// 10 stratified folds and 95% intervals.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the folds.
    pub fn folds(self, folds: Folds) -> Self {
        Self { folds, ..self }
    }

    /// Sets the seed of the resampling and of the folds, in place of their own.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Sets the level of the intervals.
    pub fn level(self, level: f64) -> Self {
        Self { level, ..self }
    }

    /// Sets the number of bootstrap resamples. The default is 1,000, falling to 200 on large cohorts.
    pub fn resamples(self, resamples: usize) -> Self {
        Self { resamples: Some(resamples), ..self }
    }

    /// Names the positive class. Of two, the default reads as yes, true or 1, or else is the rarer.
    pub fn positive(self, class: impl Into<String>) -> Self {
        Self { positive: Some(class.into()), ..self }
    }

    /// Sets the time at which survival scores stop. The default is the 80th percentile of follow-up.
    pub fn horizon(self, time: f64) -> Self {
        Self { horizon: Some(time), ..self }
    }

    /// Also scores the records of each value of these criteria; of each quarter, for one with many numbers.
    pub fn subgroups<S: Into<String>>(self, names: impl IntoIterator<Item = S>) -> Self {
        Self { subgroups: names.into_iter().map(Into::into).collect(), ..self }
    }

    /// Takes the subgroups' columns from the table that the cohort came from, so they need not be criteria.
    pub fn subgroup_source(self, table: &Table) -> Self {
        Self { subgroup_source: Some(table.clone()), ..self }
    }

    /// Reports each finished fold.
    pub fn progress(self, progress: Progress) -> Self {
        Self { progress, ..self }
    }

    /// Refits `learner` on each fold's training rows, and scores it on the rest.
    pub fn evaluate(&self, learner: &impl Learner, cohort: &Cohort) -> Result<Evaluation> {
        run::require_support(learner, cohort)?;
        let (plan, split) = self.plan_folds(cohort)?;
        let cases = run::cross_predict(&plan.frame, learner, &split, &self.progress)?;
        Ok(self.finish(&plan, cases)?.0)
    }

    /// Scores a fitted model on an outside cohort. The trivial guess comes from `training`, which it was fitted on.
    pub fn validate(&self, model: &impl Model, training: &Cohort, outside: &Cohort) -> Result<Evaluation> {
        let mut plan = self.plan(outside, training, Units::of(outside).0)?;
        plan.notes.extend(plan.frame.strangers(training));
        let cases = run::predict(&plan.frame, model, &Vec::from_iter(0..outside.len()))?;
        Ok(self.finish(&plan, cases)?.0)
    }

    fn plan<'a>(&self, cohort: &'a Cohort, training: &Cohort, units: Units) -> Result<Plan<'a>> {
        sain_stats::check_level(self.level)?;
        if let Some(resamples) = self.resamples.filter(|resamples| !ALLOWED_RESAMPLES.contains(resamples)) {
            let expected = format!("from {} to {}", ALLOWED_RESAMPLES.start(), ALLOWED_RESAMPLES.end());
            return Err(Error::parameter("the number of resamples", resamples, expected));
        }
        let frame = Frame::new(cohort, training, self.positive.as_deref(), self.horizon)?;
        let source = self.subgroup_source.as_ref().unwrap_or(cohort.table());
        let divisions =
            self.subgroups.iter().map(|name| Division::new(cohort, source, name)).collect::<Result<_>>()?;
        Ok(Plan { notes: frame.notes.clone(), frame, units, divisions, is_ranked: true, folds: None })
    }

    pub(crate) fn plan_folds<'a>(&self, cohort: &'a Cohort) -> Result<(Plan<'a>, Split)> {
        cohort.require(2)?;
        let mut folds = self.seed.map_or(self.folds.clone(), |seed| self.folds.clone().seed(seed));
        let split = folds.split(cohort)?;
        folds.scheme = split.scheme;
        let mut plan = self.plan(cohort, cohort, split.units.clone())?;
        plan.notes.extend_from_slice(split.notes());
        (plan.is_ranked, plan.folds) = (can_rank(&split, cohort.outcome()), Some(folds));
        Ok((plan, split))
    }

    pub(crate) fn finish(&self, plan: &Plan, cases: Vec<Case>) -> Result<(Evaluation, Scored)> {
        let Plan { frame, units, is_ranked, .. } = plan;
        let cost = cases.len() * frame.classes.len().saturating_sub(1).max(1);
        let affordable =
            (RESAMPLING_BUDGET / cost).clamp(*DEFAULT_RESAMPLES.start(), *DEFAULT_RESAMPLES.end());
        let (resamples, seed) = (self.resamples.unwrap_or(affordable), self.seed.unwrap_or(DEFAULT_SEED));
        let bootstrap = Bootstrap { units, resamples, level: self.level, seed };
        let sample = Sample::new(frame, &cases, *is_ranked);
        let scored = sample.scored(&bootstrap)?;

        let answered = Sample::new(frame, cases.iter().filter(|case| case.abstained.is_none()), *is_ranked);
        let is_partial = (1..cases.len()).contains(&answered.cases.len());
        let mut when_answered =
            is_partial.then(|| answered.scored(&bootstrap)).transpose()?.map(|s| s.scores);
        when_answered.iter_mut().for_each(|scores| _ = scores.remove(&Measure::Answered));

        let evaluation = Evaluation {
            task: frame.cohort.outcome().task(),
            records: records(&sample),
            metrics: scored.scores.clone(),
            when_answered,
            classes: frame.classes.clone(),
            positive: frame.positive.map(|class| frame.classes[class].clone()),
            horizon: frame.horizon(),
            times: frame.times.clone(),
            curves: Curves::of(&sample, &bootstrap)?,
            subgroups: subgroups(plan, &cases, &bootstrap)?,
            settings: Settings { folds: plan.folds.clone(), level: self.level, resamples, seed },
            notes: notes(plan, &scored, &cases),
            cases,
        };
        Ok((evaluation, scored))
    }
}

fn records(sample: &Sample) -> usize {
    Units::new(sample.cases.iter().map(|case| case.row)).len()
}

fn subgroups(plan: &Plan, cases: &[Case], bootstrap: &Bootstrap) -> Result<Vec<Subgroup>> {
    let mut subgroups = Vec::new();
    for Division { column, values, of_row } in &plan.divisions {
        let mut members = vec![Vec::new(); values.len()];
        cases.iter().for_each(|case| members[of_row[case.row]].push(case));
        for (value, members) in values.iter().zip(members).filter(|(_, members)| !members.is_empty()) {
            let sample = Sample::new(&plan.frame, members, plan.is_ranked);
            let (records, metrics) = (records(&sample), sample.scored(bootstrap)?.scores);
            subgroups.push(Subgroup { column: column.clone(), value: value.clone(), records, metrics });
        }
    }
    Ok(subgroups)
}

fn notes(plan: &Plan, scored: &Scored, cases: &[Case]) -> Vec<String> {
    let mut notes = plan.notes.clone();
    let withheld = match plan.frame.cohort.outcome().task() {
        Task::Classification => Some((Measure::Auc, "AUC, the ROC curve and the calibration slope")),
        Task::Survival => Some((Measure::HarrellC, "Harrell's and Uno's C and the ROC curve")),
        Task::Regression => None,
    };
    match withheld {
        Some((_, names)) if !plan.is_ranked => notes.push(format!(
            "{names} are withheld: leaving a record out tilts its model away from its outcome, so ranking across \
             such folds is badly biased; use 10 folds for them"
        )),
        Some((measure, _)) if !scored.scores.contains_key(&measure) => {
            notes.push(format!("{measure} has no value, as no set of test records holds different outcomes"));
        }
        _ => {}
    }
    let unsettled = cases.iter().filter(|case| case.flags.contains(&sain_core::Flag::NotConverged)).count();
    notes.extend((unsettled > 0).then(|| {
        format!(
            "{unsettled} of {} predictions come from chains that did not converge; take more draws",
            cases.len()
        )
    }));
    let mut reasons = cases.iter().filter_map(|case| case.abstained.as_ref());
    if let Some(reason) = reasons.next() {
        let (count, total) = (reasons.count() + 1, cases.len());
        notes.push(format!(
            "{count} of {total} predictions abstain ({reason}) and are scored as the trivial guess"
        ));
    }
    notes
}
