//! The default model: what each criterion says, corrected by the nearest records.
//!
//! `fit.rs` has the steps of fitting, and `model.rs` the stored form and the steps of an answer.

mod answer;
mod blend;
mod component;
mod ensemble;
mod fit;
mod interactions;
mod lanes;
mod likelihood;
mod linear;
mod model;
mod neighbours;
mod overview;
mod scalar;
mod stacking;
mod training;
mod trees;
mod tuning;
mod uncertainty;
mod version_1;

use sain_core::{Cohort, Configurable, DEFAULT_SEED, Learner, Parameter, Progress, Result, Run, Scale, Task};
use sain_encode::Metric;
use sain_metric::MissingRule;
use serde::{Deserialize, Serialize};

pub use model::SainModel;

/// The default model for classes, numbers and survival. It needs no tuning.
///
/// A query's score is a sum: a base, one amount for each criterion, and one for each of its nearest
/// records. The criteria's amounts blend penalised lines, smooth curves, boosted steps and trees,
/// and the views of signals, images and text. The neighbours are found under a distance that is learned
/// too. Inner cross-validation makes every choice. Hazards may change with time, and causes may compete.
///
/// ```
/// use sain_core::{Column, Learner, Model, Table, record};
/// use sain_model::Sain;
///
/// let ages = (0..60).map(|row| f64::from(30 + row));
/// let ill = ages.clone().map(|age| if age > 60.0 { "yes" } else { "no" });
/// let cohort = Table::new([Column::numeric("age", ages), Column::nominal("ill", ill)])?.labelled("ill")?;
///
/// let answer = Sain::new().fit(&cohort)?.predict_one(&record! { "age" => 75 })?;
/// assert_eq!(answer.class().map(|class| class.label()), Some("yes"));
///
/// let why = answer.explanation.as_ref().expect("the default model explains its answers");
/// let criteria: f64 = why.criteria.iter().map(|share| share.amount).sum();
/// let neighbours: f64 = answer.neighbours.iter().filter_map(|near| near.contribution).sum();
/// assert!((why.base + criteria + neighbours - why.score).abs() < 1e-9);
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sain {
    k: Option<usize>,
    level: f64,
    horizon: Option<f64>,
    seed: u64,
    metric: Metric,
    shares: bool,
    #[serde(skip)]
    progress: Progress,
}

impl Default for Sain {
    fn default() -> Self {
        Self {
            k: None,
            level: 0.95,
            horizon: None,
            seed: DEFAULT_SEED,
            metric: Metric::new().scale(Scale::Rank).missing(MissingRule::Expected),
            shares: true,
            progress: Progress::default(),
        }
    }
}

impl Sain {
    /// The model with everything left to the training data.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the most neighbours behind an answer. The default is `2√n` of `n` patients, up to 40.
    pub fn k(self, k: usize) -> Self {
        Self { k: Some(k), ..self }
    }

    /// Sets the level of the intervals. The default is 0.95.
    pub fn level(self, level: f64) -> Self {
        Self { level, ..self }
    }

    /// Sets the time that expected survival is restricted to. The default is the cohort's last time.
    pub fn horizon(self, horizon: f64) -> Self {
        Self { horizon: Some(horizon), ..self }
    }

    /// Sets the seed of the inner folds and of the boosting.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Sets what a missing cell adds to the distance. The default is [`MissingRule::Expected`].
    pub fn missing(self, rule: MissingRule) -> Self {
        Self { metric: self.metric.missing(rule), ..self }
    }

    /// Changes what `metric` names in the distance that the learned weights multiply. The default has
    /// rank scales and the `expected` rule. A criterion of weight 0 plays no part in the model.
    pub fn metric(self, metric: Metric) -> Self {
        Self { metric: metric.over(&self.metric), ..self }
    }

    /// Sets whether each neighbour carries the criteria's shares of its distance, as it does by
    /// default. Without them, answers take a fraction of the memory.
    pub fn shares(self, shares: bool) -> Self {
        Self { shares, ..self }
    }

    /// Reports the steps of fitting.
    pub fn progress(self, progress: Progress) -> Self {
        Self { progress, ..self }
    }
}

impl Configurable for Sain {
    fn parameters() -> Vec<Parameter<Self>> {
        vec![
            Parameter::count("k", "The number of neighbours", 1..=usize::MAX, |it: &Self| it.k, Self::k),
            Parameter::level(|it: &Self| it.level, Self::level),
            Parameter::horizon(|it: &Self| it.horizon, Self::horizon),
        ]
    }

    fn for_run(self, run: &Run) -> Self {
        self.seed(run.seed).progress(run.progress.clone()).shares(run.listed.is_some())
    }
}

impl Learner for Sain {
    type Model = SainModel;

    fn supports(&self, task: Task) -> bool {
        matches!(task, Task::Classification | Task::Regression | Task::Survival)
    }

    fn supports_causes(&self) -> bool {
        true
    }

    fn fit(&self, cohort: &Cohort) -> Result<SainModel> {
        self.check_parameters()?;
        cohort.require(1)?;
        fit::fit(self, cohort)
    }
}
