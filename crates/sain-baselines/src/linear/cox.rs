use ndarray::{Array2, ArrayView2};
use sain_core::{
    Cohort, Configurable, Error, Interval, Learner, Model, Outcome, Overview, Parameter, Prediction, Request,
    Result, Run, Schema, ScoreScale, Stored, SurvivalEstimate, Table, Task,
};
use sain_encode::{FittedDense, Scaling};
use sain_stats::{
    BaselineHazard, FittedCox, Linear, PartialLikelihood, Patients, RiskSets, SlopeCovariance, dot,
    risk_table,
};
use serde::{Deserialize, Deserializer, Serialize};

use super::explain::{column_means, predict_explained};
use super::hazards::{Hazard, HazardError, Hazards};
use super::overview::{Score, Training};
use super::{affords_intervals, per_patient};
use crate::inputs::encode;

const MOST_CAUSES: usize = 50;

/// Cox's proportional hazards with a ridge penalty, and Efron's rule for tied times.
///
/// Where causes compete, each has its own fit, in which the other causes are censoring. An answer then has
/// every cause's incidence, and explains the hazard of the likeliest.
///
/// ```
/// use sain_baselines::Cox;
/// use sain_core::{Column, Learner, Model, Table, Target, record};
///
/// let table = Table::new([
///     Column::numeric("age", [80.0, 70.0, 60.0, 50.0]),
///     Column::numeric("days", [10.0, 40.0, 90.0, 120.0]),
///     Column::numeric("died", [1.0, 1.0, 1.0, 0.0]),
/// ])?;
/// let model = Cox::new().fit(&table.cohort(&Target::survival("days", "died"))?)?;
/// let chance = |age: i32| model.predict_one(&record! { "age" => age }).map(|p| p.survival().unwrap().beyond(60.0));
/// assert!(chance(50)? > chance(80)?);
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cox {
    penalty: f64,
    scaling: Scaling,
    horizon: Option<f64>,
    level: f64,
    explained: bool,
}

impl Default for Cox {
    fn default() -> Self {
        Self {
            penalty: 1.0,
            scaling: Scaling::Standard,
            horizon: None,
            level: Interval::DEFAULT_LEVEL,
            explained: true,
        }
    }
}

impl Cox {
    /// A penalty of 1 on standardised inputs.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets λ, which adds `λ‖β‖² / 2` to minus the log of the partial likelihood.
    /// Where patients repeat, it is multiplied by their mean number of rows.
    pub fn penalty(self, penalty: f64) -> Self {
        Self { penalty, ..self }
    }

    /// Sets how numbers are scaled, and so the units of the slopes.
    pub fn scaling(self, scaling: Scaling) -> Self {
        Self { scaling, ..self }
    }

    /// Restricts the expected time to this horizon. It is the end of follow-up by default, and never later.
    pub fn horizon(self, horizon: f64) -> Self {
        Self { horizon: Some(horizon), ..self }
    }

    /// Sets the level of the bands and of the coefficients' intervals. The default is 0.95.
    pub fn level(self, level: f64) -> Self {
        Self { level, ..self }
    }

    /// Sets whether answers are explained and the model keeps an [overview](Model::overview). By default they are.
    pub fn explained(self, explained: bool) -> Self {
        Self { explained, ..self }
    }
}

impl Configurable for Cox {
    fn parameters() -> Vec<Parameter<Self>> {
        vec![
            Parameter::number("penalty", "The ridge penalty", 0.0.., |it: &Self| it.penalty, Self::penalty),
            Parameter::horizon(|it| it.horizon, Self::horizon),
            Parameter::level(|it| it.level, Self::level),
        ]
    }

    fn for_run(self, run: &Run) -> Self {
        self.explained(run.listed.is_some())
    }
}

/// What the fits of all the causes share.
struct Problem<'a> {
    cohort: &'a Cohort,
    matrix: ArrayView2<'a, f64>,
    times: &'a [f64],
    /// The distinct times of the events of any cause.
    event_times: &'a [f64],
    errors: &'a SlopeCovariance<'a>,
    penalty: f64,
}

impl Problem<'_> {
    /// The hazard of these events, with its slopes' covariance if that can be had.
    fn fit(&self, cause: Option<&String>, events: &[bool]) -> Result<(Hazard, Option<Array2<f64>>)> {
        let Self { cohort, matrix, times, .. } = *self;
        let solver = sain_stats::Cox::new().penalty(self.penalty);
        let FittedCox { line, baseline } = solver.fit(matrix, times, events, cohort.weights())?;
        let at_every_event = |values: &[f64], factor: f64| {
            let so_far = |time: &f64| values[..baseline.times().partition_point(|own| own <= time)].last();
            Vec::from_iter(
                self.event_times.iter().map(|time| so_far(time).map_or(0.0, |value| factor * value)),
            )
        };
        let (mut covariance, mut error) = (None, None);
        if affords_intervals(cohort.len(), matrix.ncols()) {
            let sets = RiskSets::new(times, events, cohort.weights())?;
            let likelihood = sets.likelihood(&line.scores(matrix))?;
            let variances = at_every_event(baseline.variances(), design_effect(&likelihood, cohort));
            covariance = self.errors.of_cox(&likelihood).ok();
            error = covariance
                .as_ref()
                .and_then(|it| HazardError::new(&likelihood, matrix, it.view(), variances));
        }
        let cumulative = at_every_event(baseline.cumulative(), 1.0);
        Ok((Hazard { cause: cause.cloned(), line, cumulative, error }, covariance))
    }
}

/// How many times greater the baseline's variance is because a patient's rows err together.
fn design_effect(likelihood: &PartialLikelihood, cohort: &Cohort) -> f64 {
    let residuals = likelihood.gradient();
    let of_patient = |rows: &[usize]| rows.iter().map(|&row| residuals[row]).sum::<f64>().powi(2);
    (Patients::of(cohort).iter().map(of_patient).sum::<f64>() / dot(&residuals, &residuals)).max(1.0)
}

impl Learner for Cox {
    type Model = CoxModel;

    fn fit(&self, cohort: &Cohort) -> Result<CoxModel> {
        let Outcome::Survival { times, events } = cohort.outcome() else {
            return Err(Error::unsupported("cox", cohort.outcome().task()));
        };
        self.check_parameters()?;
        let (dense, matrix) = encode(cohort, self.scaling)?;
        let (matrix, mut steps) = (matrix.view(), risk_table(times, events, cohort.weights())?);
        steps.retain(|step| step.events > 0.0);
        let event_times = Vec::from_iter(steps.iter().map(|step| step.time));
        let penalty = per_patient(self.penalty, cohort);
        let errors = SlopeCovariance::new(matrix, cohort.weights(), cohort.groups(), penalty)?;
        let problem = Problem { cohort, matrix, times, event_times: &event_times, errors: &errors, penalty };

        let mut fits = Vec::new();
        match cohort.causes().filter(|causes| !causes.levels().is_empty()) {
            None => fits.push(problem.fit(None, events)?),
            Some(causes) if causes.levels().len() > MOST_CAUSES => {
                return Err(Error::limit(MOST_CAUSES as u64, "competing causes"));
            }
            Some(causes) => {
                for (code, cause) in causes.levels().iter().enumerate() {
                    let events = Vec::from_iter((0..cohort.len()).map(|row| causes.code(row) == Some(code)));
                    fits.push(problem.fit(Some(cause), &events)?);
                }
            }
        }

        let means = (self.explained && !steps.is_empty()).then(|| column_means(matrix, cohort));
        let score = |(Hazard { cause, line, .. }, covariance): &(Hazard, Option<Array2<f64>>)| Score {
            name: cause
                .as_ref()
                .map_or("ln(hazard ratio)".to_owned(), |it| format!("ln(hazard ratio of cause {it})")),
            class: cause.clone(),
            line: line.clone(),
            covariance: covariance.clone(),
        };
        let overview = means.as_ref().and_then(|means| {
            let training = Training { dense: &dense, table: cohort.table(), cohort, matrix, means };
            training.overview(ScoreScale::LogHazard, fits.iter().map(score), self.level, errors.freedom())
        });
        let follow_up = times.iter().copied().fold(0.0, f64::max);
        let hazards = Hazards {
            causes: fits.into_iter().map(|(hazard, _)| hazard).collect(),
            at_risk: event_times.iter().copied().map(Patients::of(cohort).at_risk(times)).collect(),
            times: event_times,
            follow_up,
            horizon: self.horizon.unwrap_or(follow_up),
            level: self.level,
        };
        Ok(CoxModel { dense, hazards, means, overview })
    }

    fn supports(&self, task: Task) -> bool {
        task == Task::Survival
    }

    fn supports_causes(&self) -> bool {
        true
    }
}

sain_stats::stored_struct! {
    /// A fitted [`Cox`].
    #[derive(Clone, Debug)]
    pub struct CoxModel {
        dense: FittedDense,
        hazards: Hazards,
        /// The mean training record's row of the matrix, if answers are explained.
        means: Option<Vec<f64>>,
        overview: Option<Overview>,
    }
}

impl Stored for CoxModel {
    const VERSION: u32 = 2;

    fn migrate<'de, D: Deserializer<'de>>(_version: u32, form: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Version1 {
            dense: FittedDense,
            line: Linear,
            baseline: BaselineHazard,
            horizon: f64,
        }
        let Version1 { dense, line, baseline, horizon } = Version1::deserialize(form)?;
        let hazards = Hazards {
            causes: vec![Hazard {
                cause: None,
                line,
                cumulative: baseline.cumulative().to_vec(),
                error: None,
            }],
            times: baseline.times().to_vec(),
            at_risk: baseline.at_risk().to_vec(),
            follow_up: horizon,
            horizon,
            level: Interval::DEFAULT_LEVEL,
        };
        let model = Some(Self { dense, hazards, means: None, overview: None }).filter(Self::is_sound);
        model.ok_or_else(|| serde::de::Error::custom("the parts of a CoxModel do not fit together"))
    }
}

impl CoxModel {
    fn is_sound(&self) -> bool {
        let Hazards { causes, times, at_risk, .. } = &self.hazards;
        (1..=MOST_CAUSES).contains(&causes.len())
            && at_risk.len() == times.len()
            && causes.iter().all(|hazard| hazard.has_shape(times.len(), self.dense.width()))
    }

    /// The log of the hazard, relative to the mean record's. Where causes compete, it is the first one's.
    pub fn line(&self) -> &Linear {
        &self.hazards.causes[0].line
    }

    /// What each slope multiplies, such as `age` or `sex = male`.
    pub fn names(&self) -> Vec<String> {
        self.dense.names()
    }

    /// The hazard of the cause that is likeliest by `time`.
    fn likeliest(&self, curve: &SurvivalEstimate, time: f64) -> &Hazard {
        let chance = |hazard: &Hazard| {
            let point =
                hazard.cause.as_ref().and_then(|cause| curve.incidence_at(cause, time.min(curve.follow_up)));
            point.map_or(0.0, |point| point.probability)
        };
        let causes = &self.hazards.causes;
        causes.iter().max_by(|a, b| chance(a).total_cmp(&chance(b))).unwrap_or(&causes[0])
    }
}

impl Model for CoxModel {
    fn schema(&self) -> &Schema {
        self.dense.schema()
    }

    fn predict(&self, queries: &Table) -> Result<Vec<Prediction>> {
        self.predict_with(queries, &Request::new())
    }

    fn predict_with(&self, queries: &Table, request: &Request) -> Result<Vec<Prediction>> {
        request.refuse_conditions()?;
        predict_explained(&self.dense, self.means.as_deref(), queries, |row, explainer| {
            if self.hazards.times.is_empty() {
                return Prediction::abstain("no record had the event, so there is no hazard to estimate");
            }
            let curve = self.hazards.curve(row);
            let Hazard { cause, line, .. } =
                self.likeliest(&curve, request.explained_at.unwrap_or(curve.horizon));
            let mut prediction = Prediction::from(curve);
            prediction.explanation =
                explainer.map(|it| it.explain(line, row, ScoreScale::LogHazard, cause.as_deref()));
            prediction
        })
    }

    fn notes(&self) -> Vec<String> {
        let (Hazards { horizon, follow_up, .. }, mut notes) = (&self.hazards, Vec::new());
        if horizon > follow_up {
            notes.push(format!("follow-up ends at {follow_up}, so the horizon does too"));
        }
        if self.means.is_some() && !self.hazards.has_bands() {
            notes.push(format!(
                "the curves have no bands, as the errors of {} slopes cannot be worked out",
                self.dense.width()
            ));
        }
        notes
    }

    fn overview(&self, _time: Option<f64>) -> Result<Option<Overview>> {
        Ok(self.overview.clone())
    }
}
