//! Support vector machines, one for each pair of classes.

mod smo;

use std::sync::Arc;

use ndarray::{Array2, ArrayView2, Axis, Zip};
use rayon::prelude::*;
use sain_core::{
    ClassEstimate, Cohort, Configurable, DEFAULT_SEED, Learner, Model, Parameter, Prediction, Progress,
    Result, Run, Schema, Stored, Table, Task,
};
use sain_encode::{FittedDense, Scaling};
use sain_stats::Folds;
use serde::{Deserialize, Serialize};

use crate::inputs::{encode_sample, labels_of, predict_blocks, weights_of};
use crate::sample::{sample_note, thinned};

/// The kernel matrix of this many rows takes 3.6 GB.
const MOST_ROWS: usize = 30_000;

const CALIBRATION_FOLDS: usize = 5;
/// Draws the slope from decisions to log-odds towards 1, which keeps it finite for separable classes.
const SLOPE_PENALTY: f64 = 0.1;
/// A slope below this would reverse or erase the order of the decisions.
const LEAST_SLOPE: f64 = 0.01;
/// Odds between two classes stop at e to this power, so that their sums stay finite.
const LARGEST_LOG_ODDS: f64 = 300.0;
const BLOCK_ROWS: usize = 256;

/// The likeness of two records, with γ from [`Svm::gamma`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kernel {
    /// `exp(−γ‖a − b‖²)`.
    #[default]
    Rbf,
    /// `(γ a·b + 1)` to this power, from 1 to 10: 2 is the quadratic SVM and 3 the cubic.
    Polynomial(u8),
}

impl Kernel {
    /// The likeness of each row of `a` to each of `b`, whose squared lengths are `b_lengths`.
    fn between(self, gamma: f64, a: ArrayView2<f64>, b: ArrayView2<f64>, b_lengths: &[f64]) -> Array2<f32> {
        let a_lengths = squared_lengths(a);
        let products = a.dot(&b.t());
        let mut likeness = Array2::zeros(products.dim());
        Zip::indexed(&mut likeness).and(&products).for_each(|(i, j), likeness, &product| {
            *likeness = match self {
                Self::Rbf => ((-gamma * (a_lengths[i] + b_lengths[j] - 2.0 * product).max(0.0)) as f32).exp(),
                Self::Polynomial(degree) => {
                    (gamma * product + 1.0).powi(degree.into()).clamp(-1e30, 1e30) as f32
                }
            }
        });
        likeness
    }

    fn matrix(self, gamma: f64, points: ArrayView2<f64>) -> Array2<f32> {
        let (mut matrix, lengths) =
            (Array2::zeros((points.nrows(), points.nrows())), squared_lengths(points));
        let blocks = matrix
            .axis_chunks_iter_mut(Axis(0), BLOCK_ROWS)
            .zip(points.axis_chunks_iter(Axis(0), BLOCK_ROWS));
        let fill = |(mut rows, block): (ndarray::ArrayViewMut2<f32>, _)| {
            rows.assign(&self.between(gamma, block, points, &lengths))
        };
        Vec::from_iter(blocks).into_par_iter().for_each(fill);
        matrix
    }
}

fn squared_lengths(points: ArrayView2<f64>) -> Vec<f64> {
    points.rows().into_iter().map(|point| point.dot(&point)).collect()
}

/// A support vector classifier on standardised inputs, with probabilities.
///
/// Each pair of classes gets a machine. Decisions on held-out folds calibrate them, and the pairs'
/// odds are combined as by Price and others (1995). Work grows with the square of the records, so a
/// large cohort is sampled, class by class, and a note says so.
///
/// ```
/// use sain_baselines::{Kernel, Svm};
/// use sain_core::{Column, Learner, Model, Table, record};
///
/// let sodium = || (120..=160).map(f64::from);
/// let state = sodium().map(|level| if (133.0..=147.0).contains(&level) { "well" } else { "ill" });
/// let cohort = Table::new([Column::numeric("sodium", sodium()), Column::nominal("state", state)])?.labelled("state")?;
/// let model = Svm::new().kernel(Kernel::Polynomial(2)).fit(&cohort)?;
/// assert_eq!(model.predict_one(&record! { "sodium" => 140 })?.class().unwrap().label(), "well");
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Svm {
    kernel: Kernel,
    cost: f64,
    gamma: Option<f64>,
    max_rows: usize,
    seed: u64,
    progress: Progress,
}

impl Default for Svm {
    fn default() -> Self {
        Self {
            kernel: Kernel::Rbf,
            cost: 1.0,
            gamma: None,
            max_rows: 5_000,
            seed: DEFAULT_SEED,
            progress: Progress::default(),
        }
    }
}

impl Svm {
    /// The RBF kernel, with a cost of 1.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the kernel.
    pub fn kernel(self, kernel: Kernel) -> Self {
        Self { kernel, ..self }
    }

    /// Sets C, the cost of a record inside the margin.
    pub fn cost(self, cost: f64) -> Self {
        Self { cost, ..self }
    }

    /// Sets γ. The default is one over the sum of the columns' variances.
    pub fn gamma(self, gamma: f64) -> Self {
        Self { gamma: Some(gamma), ..self }
    }

    /// Sets about how many records are used at most: 5,000 by default, and up to 30,000.
    pub fn max_rows(self, max_rows: usize) -> Self {
        Self { max_rows, ..self }
    }

    /// Sets the seed of the sample and of the calibration folds.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Reports the kernel matrix, and then the machines.
    pub fn progress(self, progress: Progress) -> Self {
        Self { progress, ..self }
    }
}

/// The machine of one pair of classes. A decision above 0 is for the first.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Machine {
    classes: [usize; 2],
    /// Each support vector with its coefficient.
    terms: Vec<(usize, f64)>,
    bias: f64,
    has_converged: bool,
}

impl Machine {
    fn decision(&self, likeness: ndarray::ArrayView1<f32>) -> f64 {
        self.terms.iter().fold(self.bias, |sum, &(vector, weight)| sum + weight * f64::from(likeness[vector]))
    }
}

/// The records that the machines learn from.
struct Training {
    kernel: Array2<f32>,
    classes: Vec<usize>,
    class_count: usize,
    weights: Vec<f64>,
    cost: f64,
}

impl Training {
    fn by_class(&self, rows: &[usize]) -> Vec<Vec<usize>> {
        let mut by_class = vec![Vec::new(); self.class_count];
        rows.iter().for_each(|&row| by_class[self.classes[row]].push(row));
        by_class
    }

    /// A machine for each pair of the classes that `rows` hold.
    fn machines(&self, rows: &[usize]) -> Vec<Machine> {
        // Classes are taken as they first appear, so that their names play no part.
        let mut members = self.by_class(rows);
        members.retain(|rows| !rows.is_empty());
        members.sort();
        let pairs = Vec::from_iter((0..members.len()).flat_map(|b| (0..b).map(move |a| (a, b))));
        let machine = |(a, b): (usize, usize)| {
            let classes = [a, b].map(|side| self.classes[members[side][0]]);
            let mut rows = [&members[a][..], &members[b]].concat();
            rows.sort_unstable();
            let side = |row: usize| if self.classes[row] == classes[0] { 1.0 } else { -1.0 };
            let limits: Vec<f64> =
                rows.iter().map(|&row| side(row) * self.cost * self.weights[row]).collect();
            let smo::Solution { coefficients, bias, has_converged } =
                smo::solve(&self.kernel, &rows, &limits);
            let terms = rows.into_iter().zip(coefficients).filter(|term| term.1 != 0.0).collect();
            Machine { classes, terms, bias, has_converged }
        };
        pairs.into_par_iter().map(machine).collect()
    }

    /// The slope from a decision to log-odds, and for two classes the log-odds of class 1 at a decision of 0.
    fn calibration(&self, cohort: &Cohort, seed: u64) -> Result<(f64, f64)> {
        // One record or one group has nothing to hold out.
        let Ok(split) = Folds::k_fold(CALIBRATION_FOLDS).seed(seed).split(cohort) else {
            return Ok((1.0, 0.0));
        };
        let held_out = |fold: &sain_stats::Fold| {
            let (tested, mut cases) = (self.by_class(fold.test()), Vec::new());
            for machine in self.machines(&fold.train()) {
                let [first, second] = machine.classes;
                for &row in tested[first].iter().chain(&tested[second]) {
                    let for_later =
                        machine.decision(self.kernel.row(row)) * if first > second { 1.0 } else { -1.0 };
                    cases.push((
                        for_later,
                        usize::from(self.classes[row] == first.max(second)),
                        self.weights[row],
                    ));
                }
            }
            cases
        };
        let mut cases: Vec<(f64, usize, f64)> = split.folds().par_iter().flat_map_iter(held_out).collect();
        if self.class_count > 2 {
            // All pairs share one slope, as a rare class could not fit its own. Mirroring leaves no intercept.
            let mirrored = |&(decision, side, weight): &(f64, usize, f64)| {
                [(decision, side, weight / 2.0), (-decision, 1 - side, weight / 2.0)]
            };
            cases = cases.iter().flat_map(mirrored).collect();
        }
        if !(0..2).all(|side| cases.iter().any(|case| case.1 == side)) {
            return Ok((1.0, 0.0));
        }
        // An outlier's decision under a polynomial kernel is huge, and would flatten the slope for everyone.
        let decisions: Vec<f64> = cases.iter().map(|case| case.0.clamp(-5.0, 5.0)).collect();
        let (sides, weights): (Vec<usize>, Vec<f64>) = cases.iter().map(|case| (case.1, case.2)).unzip();
        let column = ndarray::aview1(&decisions).insert_axis(Axis(1));
        let solver = sain_stats::Logistic::new().penalty(SLOPE_PENALTY).offsets(&decisions);
        let line = solver.fit(column, &sides, 2, Some(&weights))?.lines.remove(0);
        // Where the slope is raised, the log-odds of the mean decision stay as they were fitted.
        let (fitted, slope) = (1.0 + line.slopes[0], (1.0 + line.slopes[0]).max(LEAST_SLOPE));
        let intercept = line.intercept + (fitted - slope) * sain_stats::mean(&decisions, Some(&weights));
        Ok((slope, if self.class_count > 2 { 0.0 } else { intercept }))
    }
}

impl Configurable for Svm {
    fn parameters() -> Vec<Parameter<Self>> {
        let degree = |it: &Self| {
            if let Kernel::Polynomial(degree) = it.kernel { Some(usize::from(degree)) } else { None }
        };
        let set_degree = |it: Self, degree| it.kernel(Kernel::Polynomial(degree as u8));
        vec![
            Parameter::count(
                "degree",
                "A polynomial kernel of this degree, in place of the RBF kernel",
                1..=10,
                degree,
                set_degree,
            ),
            Parameter::positive(
                "cost",
                "The cost of a record inside the margin",
                |it: &Self| it.cost,
                Self::cost,
            ),
            Parameter::positive("gamma", "The kernel's scale", |it: &Self| it.gamma, Self::gamma),
            Parameter::count(
                "max-rows",
                "The most records that are used at once",
                1..=MOST_ROWS,
                |it: &Self| it.max_rows,
                Self::max_rows,
            ),
        ]
    }

    fn for_run(self, run: &Run) -> Self {
        self.seed(run.seed).progress(run.progress.clone())
    }
}

impl Learner for Svm {
    type Model = SvmModel;

    fn fit(&self, cohort: &Cohort) -> Result<SvmModel> {
        let labels = labels_of("svm", cohort)?;
        self.check_parameters()?;
        let sample = thinned(cohort, labels, self.max_rows, self.seed)?;
        let labels = labels_of("svm", &sample)?;
        let (dense, points) = encode_sample(cohort, &sample, Scaling::Standard)?;
        let variance = points.var_axis(Axis(0), 0.0).sum();
        let gamma = self.gamma.unwrap_or(if variance > 1e-12 { variance.recip() } else { 1.0 });
        let training = Training {
            kernel: self.kernel.matrix(gamma, points.view()),
            classes: labels.codes().iter().map(|&code| code as usize).collect(),
            class_count: labels.levels().len(),
            weights: weights_of(&sample),
            cost: self.cost,
        };
        self.progress.report(1, 2)?;
        let all = Vec::from_iter(0..sample.len());
        let (mut machines, calibration) =
            rayon::join(|| training.machines(&all), || training.calibration(&sample, self.seed));
        let (slope, intercept) = calibration?;
        self.progress.report(2, 2)?;

        let mut supports: Vec<usize> =
            machines.iter().flat_map(|machine| &machine.terms).map(|term| term.0).collect();
        supports.sort_unstable();
        supports.dedup();
        for (vector, _) in machines.iter_mut().flat_map(|machine| &mut machine.terms) {
            *vector = supports.partition_point(|row| row < vector);
        }
        let vectors = points.select(Axis(0), &supports);
        let unfinished = machines.iter().any(|machine| !machine.has_converged);
        let unfinished = unfinished
            .then(|| "the SVM stopped short of its optimum; lower the cost or the degree".to_owned());
        Ok(SvmModel {
            dense,
            classes: labels.levels().into(),
            kernel: self.kernel,
            gamma,
            lengths: squared_lengths(vectors.view()),
            vectors,
            machines,
            slope,
            intercept,
            notes: sample_note("the SVM", sample.len(), cohort.len()).into_iter().chain(unfinished).collect(),
        })
    }

    fn supports(&self, task: Task) -> bool {
        task == Task::Classification
    }
}

sain_stats::stored_struct! {
    /// A fitted [`Svm`]. Its support vectors are training records.
    #[derive(Clone, Debug)]
    pub struct SvmModel {
        dense: FittedDense,
        classes: Arc<[String]>,
        kernel: Kernel,
        gamma: f64,
        vectors: Array2<f64>,
        lengths: Vec<f64>,
        machines: Vec<Machine>,
        slope: f64,
        intercept: f64,
        notes: Vec<String>,
    }
}

impl Stored for SvmModel {}

impl SvmModel {
    fn is_sound(&self) -> bool {
        let is_sound = |machine: &Machine| {
            machine.classes.iter().all(|&class| class < self.classes.len())
                && machine.terms.iter().all(|&(vector, _)| vector < self.lengths.len())
        };
        !self.classes.is_empty()
            && self.vectors.dim() == (self.lengths.len(), self.dense.width())
            && self.machines.iter().all(is_sound)
    }
}

impl SvmModel {
    /// A class's probability is in proportion to `1 / (1 + Σ odds of each other class against it)`.
    fn prediction(&self, likeness: ndarray::ArrayView1<f32>) -> Prediction {
        let mut against = vec![1.0; self.classes.len()];
        for machine in &self.machines {
            let [first, second] = machine.classes;
            let intercept = if first > second { self.intercept } else { -self.intercept };
            let log_odds = self.slope * machine.decision(likeness) + intercept;
            let odds = log_odds.clamp(-LARGEST_LOG_ODDS, LARGEST_LOG_ODDS).exp();
            against[second] += odds;
            against[first] += odds.recip();
        }
        let total: f64 = against.iter().map(|against| against.recip()).sum();
        ClassEstimate::new(
            Arc::clone(&self.classes),
            against.iter().map(|against| against.recip() / total).collect(),
        )
        .into()
    }
}

impl Model for SvmModel {
    fn schema(&self) -> &Schema {
        self.dense.schema()
    }

    fn predict(&self, queries: &Table) -> Result<Vec<Prediction>> {
        predict_blocks(&self.dense, queries, |block| {
            let likeness = self.kernel.between(self.gamma, block, self.vectors.view(), &self.lengths);
            likeness.rows().into_iter().map(|row| self.prediction(row)).collect()
        })
    }

    fn notes(&self) -> Vec<String> {
        self.notes.clone()
    }
}
