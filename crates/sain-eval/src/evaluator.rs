use sain_core::{Cohort, DEFAULT_SEED, Error, Flag, Interval, Learner, Model, Progress, Result, Table, Task};

use crate::frame::Terms;
use crate::plan::{Plan, Training};
use crate::run::{self, Tested};
use crate::scoring::{Bootstrap, Sample};
use crate::{Case, Curves, Evaluation, Folds, MeanRisk, Measure, Settings};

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
#[derive(Clone, Debug, Default)]
pub struct Evaluator {
    pub(crate) folds: Folds,
    pub(crate) outside: Option<Cohort>,
    pub(crate) split_at: Option<(String, String)>,
    pub(crate) seed: Option<u64>,
    level: Option<f64>,
    resamples: Option<usize>,
    pub(crate) terms: Terms,
    pub(crate) subgroups: Vec<String>,
    pub(crate) source: Option<Table>,
    pub(crate) progress: Progress,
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

    /// Fits once on the whole cohort, and tests on this one, in place of folds.
    /// Its rows of training patients, by identifier or as copies, are left out and counted.
    pub fn outside(self, cohort: &Cohort) -> Self {
        Self { outside: Some(cohort.clone()), ..self }
    }

    /// Fits on the records before `value` of a column, such as a date, and tests on those from it on, in place
    /// of folds. A column with no order, such as a site, is tested on that value and trained on the others.
    /// The column is then no criterion, and a patient on both sides is not tested.
    pub fn split_at(self, column: impl Into<String>, value: impl ToString) -> Self {
        Self { split_at: Some((column.into(), value.to_string())), ..self }
    }

    /// Sets the seed of the resampling and of the folds, in place of their own.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Sets the level of the intervals.
    pub fn level(self, level: f64) -> Self {
        Self { level: Some(level), ..self }
    }

    /// Sets the number of bootstrap resamples. The default is 1,000, falling to 200 on large cohorts.
    pub fn resamples(self, resamples: usize) -> Self {
        Self { resamples: Some(resamples), ..self }
    }

    /// Names the positive class. Of two, the default is the one whose name is a finding, or else the rarer.
    pub fn positive(self, class: impl Into<String>) -> Self {
        Self { terms: Terms { positive: Some(class.into()), ..self.terms }, ..self }
    }

    /// Calls a record positive when its risk is at least this, in place of taking the likeliest class.
    /// For survival it gives sensitivity, specificity and their kin at the horizon.
    pub fn threshold(self, risk: f64) -> Self {
        Self { terms: Terms { threshold: Some(risk), ..self.terms }, ..self }
    }

    /// Sets the time at which survival scores stop. The default is the 80th percentile of follow-up.
    pub fn horizon(self, time: f64) -> Self {
        Self { terms: Terms { horizon: Some(time), ..self.terms }, ..self }
    }

    /// Also scores the records of each value of these criteria; of each quarter, for one with many numbers.
    pub fn subgroups<S: Into<String>>(self, names: impl IntoIterator<Item = S>) -> Self {
        Self { subgroups: names.into_iter().map(Into::into).collect(), ..self }
    }

    /// Takes the columns of the subgroups and of a split from the table that the tested records came from,
    /// so they need not be criteria.
    pub fn subgroup_source(self, table: &Table) -> Self {
        Self { source: Some(table.clone()), ..self }
    }

    /// Reports each finished fold.
    pub fn progress(self, progress: Progress) -> Self {
        Self { progress, ..self }
    }

    /// Refits `learner` on each fold's training rows, and scores it on the rest.
    pub fn evaluate(&self, learner: &impl Learner, cohort: &Cohort) -> Result<Evaluation> {
        run::require_support(learner, cohort)?;
        let (plan, training) = self.plan(cohort)?;
        let tested = match training {
            Training::Folds(split) => run::cross_predict(&plan.frame, learner, &split, &self.progress)?,
            Training::Once(training) => run::predict_all(&plan.frame, &learner.fit(&training)?)?,
        };
        self.finish(&plan, tested)
    }

    /// Scores a model that was fitted on `training` on an [outside](Self::outside) cohort.
    pub fn validate(&self, model: &impl Model, training: &Cohort, outside: &Cohort) -> Result<Evaluation> {
        let plan = self.plan_outside(training, outside)?;
        self.finish(&plan, run::predict_all(&plan.frame, model)?)
    }

    /// Scores a model whose training cohort is not at hand, such as one from a file. The caller vouches that
    /// the patients are new to it. The trivial guess comes from `outside` itself.
    pub fn validate_saved(&self, model: &impl Model, outside: &Cohort) -> Result<Evaluation> {
        let plan = self.plan_saved(model, outside)?;
        self.finish(&plan, run::predict_all(&plan.frame, model)?)
    }

    pub(crate) fn check(&self) -> Result<()> {
        if let Some(resamples) = self.resamples.filter(|resamples| !ALLOWED_RESAMPLES.contains(resamples)) {
            let expected = format!("from {} to {}", ALLOWED_RESAMPLES.start(), ALLOWED_RESAMPLES.end());
            return Err(Error::parameter("the number of resamples", resamples, expected));
        }
        self.level.map_or(Ok(()), sain_stats::check_level)
    }

    pub(crate) fn finish(&self, plan: &Plan, Tested { mut cases, choices }: Tested) -> Result<Evaluation> {
        let frame = &plan.frame;
        let cost = cases.len() * frame.classes.len().saturating_sub(1).max(1);
        let affordable =
            (RESAMPLING_BUDGET / cost).clamp(*DEFAULT_RESAMPLES.start(), *DEFAULT_RESAMPLES.end());
        let bootstrap = Bootstrap {
            units: &plan.units,
            resamples: self.resamples.unwrap_or(affordable),
            level: self.level.unwrap_or(Interval::DEFAULT_LEVEL),
            seed: self.seed.unwrap_or(DEFAULT_SEED),
        };
        let sample = Sample::new(frame, &cases, plan.is_ranked);
        let mut evaluation = score(plan, &sample, &bootstrap)?;
        for cause in 0..frame.causes.len() {
            evaluation.causes.push(score(plan, &sample.of_cause(cause), &bootstrap)?);
        }
        evaluation.notes = notes(plan, &evaluation, &cases);
        evaluation.outside = plan.outside.as_ref().map(|outside| outside.with_flags_of(&cases));
        cases.iter_mut().for_each(|case| case.row = plan.rows[case.row]);
        Ok(Evaluation { choices, cases, ..evaluation })
    }
}

/// The scores and curves of one question about the cases.
fn score(plan: &Plan, sample: &Sample, bootstrap: &Bootstrap) -> Result<Evaluation> {
    let (frame, scored) = (&plan.frame, sample.scored(bootstrap)?);
    let answered =
        sample.with_cases(sample.cases.iter().copied().filter(|case| case.abstained.is_none()).collect());
    let mut when_answered = None;
    if (1..sample.cases.len()).contains(&answered.cases.len()) {
        when_answered.insert(answered.scored(bootstrap)?.scores).remove(&Measure::Answered);
    }
    let mut subgroups = Vec::new();
    for division in &plan.divisions {
        subgroups.extend(division.score(sample, bootstrap)?);
    }
    let Bootstrap { level, resamples, seed, .. } = *bootstrap;
    let (design, folds, threshold) = (plan.design.clone(), plan.folds.clone(), frame.threshold);
    Ok(Evaluation {
        task: frame.cohort.outcome().task(),
        records: sample.records(),
        patients: bootstrap.patients(sample).len(),
        metrics: scored.scores.clone(),
        when_answered,
        mean_risk: MeanRisk::of(sample)?,
        classes: frame.classes.clone(),
        positive: frame.positive.map(|class| frame.classes[class].clone()),
        horizon: frame.horizon(),
        times: frame.times.clone(),
        curves: Curves::of(sample, bootstrap)?,
        subgroups,
        cause: sample.cause.map(|cause| frame.causes[cause].clone()),
        causes: Vec::new(),
        outside: None,
        choices: Vec::new(),
        settings: Settings { design, folds, threshold, level, resamples, seed },
        notes: Vec::new(),
        cases: Vec::new(),
        scored,
    })
}

fn notes(plan: &Plan, evaluation: &Evaluation, cases: &[Case]) -> Vec<String> {
    let mut notes = plan.notes.clone();
    if !plan.is_ranked {
        let names = match evaluation.task {
            Task::Classification => "AUC, the ROC curve, ICI and the calibration slope are",
            Task::Survival => "AUC, C, the ROC curve, ICI and the calibration slope are",
            Task::Regression => "the calibration slope is",
        };
        notes.push(format!(
            "{names} withheld: leaving a record out tilts its model away from its outcome, so comparing records \
             across such folds is badly biased; use 10 folds"
        ));
    } else if evaluation.task != Task::Regression && evaluation.score(Measure::Auc).is_none() {
        notes.push("AUC has no value, as no set of test records holds different outcomes".to_owned());
    }
    let total = cases.len();
    let unsettled = cases.iter().filter(|case| case.flags.contains(&Flag::NotConverged)).count();
    if unsettled > 0 {
        notes.push(format!(
            "{unsettled} of {total} predictions come from chains that did not converge; take more draws"
        ));
    }
    let mut reasons = cases.iter().filter_map(|case| case.abstained.as_ref());
    if let Some(reason) = reasons.next() {
        let count = reasons.count() + 1;
        notes.push(format!(
            "{count} of {total} predictions abstain ({reason}) and are scored as the trivial guess"
        ));
    }
    notes
}
