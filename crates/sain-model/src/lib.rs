//! The default model: what each criterion says alone, corrected by the nearest records.

mod additive;
mod answer;
mod design;
mod interactions;
mod lanes;
mod model;
mod neighbours;
mod problem;
mod ridge;
mod scalar;
mod stack;
mod stumps;

use std::borrow::Cow;
use std::cmp;
use std::sync::atomic::{AtomicUsize, Ordering};

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;
use sain_core::{
    Cohort, Column, Configurable, DEFAULT_SEED, Learner, Outcome, Parameter, Progress, Result, Run, Scale,
    Task,
};
use sain_encode::Metric;
use sain_metric::MissingRule;
use sain_stats::Folds;
use serde::{Deserialize, Serialize};

use additive::{Additive, viewed};
use answer::Reporter;
use lanes::FOLDS;
pub use model::SainModel;
use neighbours::Neighbourhood;
use problem::Problem;

/// The most rows whose neighbours are looked up to choose the distance and the trust in neighbours.
const MOST_AUDITIONS: usize = 2000;
/// The most neighbours, unless the user asks for more.
const MOST_NEIGHBOURS: usize = 40;
/// The steps that [`Sain::progress`] counts.
const STEPS: usize = 4;

/// The default model for classes, numbers and survival. It needs no tuning.
///
/// A query's score is a sum: a base, one amount for each criterion, and one for each of its nearest
/// records. The criteria's amounts blend penalised lines, smooth curves, boosted steps and the
/// views of signals, images and text. The neighbours are found under a distance that is learned
/// too, and supply what no single criterion can say. Inner cross-validation makes every choice.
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

    /// Sets the most neighbours behind an answer. The default is `2√n`, up to 40.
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

    /// Sets the distance that the learned weights multiply. The default has rank scales and the
    /// `expected` rule. A criterion of weight 0 plays no part in the model.
    pub fn metric(self, metric: Metric) -> Self {
        Self { metric, ..self }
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

    fn fit(&self, cohort: &Cohort) -> Result<SainModel> {
        self.check_parameters()?;
        cohort.require(1)?;
        let done = AtomicUsize::new(0);
        let step = || self.progress.report(done.fetch_add(1, Ordering::Relaxed) + 1, STEPS);
        // Fitted before the shuffle, so that an error names the user's row.
        let mut metric = self.metric.fit(cohort.table())?;
        let schema = metric.schema().clone();

        // In a random order, the first rows are a fair sample, and so are the first of many tied records.
        let mut rng = ChaCha8Rng::seed_from_u64(self.seed);
        let mut order = by_content(cohort);
        order.shuffle(&mut rng);
        let cohort = cohort.select(&order);
        let mut table = cohort.table().renumbered();
        let weights = relative_weights(&cohort);
        let (mut reporter, response) = Reporter::new(cohort.outcome(), &weights, self.horizon);
        let folds = inner_folds(&cohort, self.seed);
        let problem = Problem::new(response, weights.iter().map(|&weight| weight as f32).collect(), folds);

        let (mut additive, findings) = Additive::fit(&table, metric.weights(), &problem, &mut rng, &step)?;
        if table
            .columns()
            .iter()
            .enumerate()
            .any(|(at, column)| additive.best_view(at).is_some_and(|view| view != column.kind()))
        {
            let columns = table.columns().iter().enumerate();
            let columns =
                columns.map(|(at, column)| viewed(column, additive.best_view(at).unwrap_or(column.kind())));
            table = table.with_columns(columns.collect::<Result<Vec<_>>>()?)?;
            metric = self.metric.fit(&table)?;
        }

        let k = self.k.unwrap_or((4 * cohort.len()).isqrt().min(MOST_NEIGHBOURS)).min(cohort.len());
        let sample = problem.head(cohort.len().min(MOST_AUDITIONS));
        let (neighbourhood, blend) =
            Neighbourhood::fit(metric, (&table, cohort.groups()), (&problem, &sample), &findings, k)?;
        additive.rescale(blend.weights[0], &blend.intercepts);
        let held_out =
            [&blend.held_out[..sample.rows()], &findings.held_out[sample.rows()..problem.rows()]].concat();
        reporter.calibrate(&problem, &held_out, self.level)?;
        step()?;

        Ok(SainModel {
            names: schema.fields().iter().map(|field| field.name.as_str().into()).collect(),
            schema,
            base: problem
                .base
                .iter()
                .zip(additive.intercepts())
                .map(|(&base, shift)| f64::from(base) + shift)
                .collect(),
            additive,
            neighbourhood,
            reporter,
            ids: cohort.table().ids().to_vec(),
            outcome: cohort.outcome().clone(),
            level: self.level,
            shares: self.shares,
        })
    }
}

/// The rows sorted by their numbers and categories, so that the order of a file plays no part in the fit.
fn by_content(cohort: &Cohort) -> Vec<usize> {
    fn key(column: &Column) -> Option<Cow<'_, [f64]>> {
        match column.labels() {
            Some(labels) => {
                let mut sorted = Vec::from_iter(labels.levels());
                sorted.sort_unstable();
                let place = |level| sorted.partition_point(|&other| other < level) as f64;
                Some(labels.spread(&Vec::from_iter(labels.levels().iter().map(place))).into())
            }
            None => column.numbers(),
        }
    }
    let mut keys: Vec<Cow<[f64]>> = cohort.table().columns().iter().filter_map(key).collect();
    match cohort.outcome() {
        // By frequency, as the classes' names must play no part either.
        Outcome::Classes(labels) => {
            keys.push(
                labels.spread(&Vec::from_iter(labels.counts().into_iter().map(|count| count as f64))).into(),
            );
        }
        Outcome::Numbers(numbers) => keys.push(numbers.into()),
        Outcome::Survival { times, events } => {
            keys.extend([times.into(), events.iter().map(|&event| f64::from(event)).collect()]);
        }
    }
    let mut order = Vec::from_iter(0..cohort.len());
    order.sort_by(|&a, &b| {
        keys.iter()
            .map(|key| key[a].total_cmp(&key[b]))
            .find(|order| order.is_ne())
            .unwrap_or(cmp::Ordering::Equal)
    });
    order
}

/// The rows' weights, scaled to a mean of 1, so that their unit does not pass for evidence.
fn relative_weights(cohort: &Cohort) -> Vec<f64> {
    let heaviest = (0..cohort.len()).map(|row| cohort.weight(row)).fold(0.0, f64::max);
    let weights = Vec::from_iter((0..cohort.len()).map(|row| (cohort.weight(row) / heaviest).max(1e-12)));
    let mean = sain_stats::mean(&weights, None);
    weights.iter().map(|weight| weight / mean).collect()
}

/// Each row's inner fold. Groups and copies stay whole, unless that leaves nothing to hold out.
fn inner_folds(cohort: &Cohort, seed: u64) -> Vec<usize> {
    let folds = Folds::k_fold(FOLDS).seed(seed);
    let split = folds.split(cohort).or_else(|_| folds.ungrouped().split(cohort));
    let mut of_row = vec![0; cohort.len()];
    for (at, fold) in split.iter().flat_map(|split| split.folds()).enumerate() {
        fold.test().iter().for_each(|&row| of_row[row] = at);
    }
    of_row
}
