use std::ops::Bound;

use rayon::prelude::*;
use sain_core::{
    Cohort, Configurable, DEFAULT_SEED, Learner, Model, Outcome, Parameter, Prediction, Progress, Result,
    Run, Schema, Stored, Table, Task,
};
use sain_encode::{FittedDense, Scaling};
use sain_stats::{OutcomeBound, Patients, mean, sigmoid, softmax, stream};

use super::MOST_TREES;
use super::bins::Bins;
use super::grow::{Grower, Nodes, check_numbers};
use super::split::{Squares, Sums};
use crate::inputs::{Outputs, encode, predict_rows, rows_of};
use crate::sample::sample_note;

/// Added to each leaf's curvature, so that a few confident mistakes cannot call for a huge step.
const LEAF_PENALTY: f64 = 1.0;
/// A split of wide data tries this many columns, or the root of their number if that is more.
const MOST_COLUMNS: usize = 256;
/// By default the trees of one round draw this many records between them, but each at least the second.
const ROUND_ROWS: (usize, usize) = (20_000, 2_000);

/// Gradient boosting of shallow trees, by Newton steps on the log loss or the squared error.
///
/// Each round grows one tree, or one per class where there are more than two.
///
/// ```
/// use sain_baselines::BoostedTrees;
/// use sain_core::{Column, Learner, Model, Table, record};
///
/// let table = Table::new([Column::numeric("ldl", [1.5, 2.0, 4.0, 5.0]), Column::nominal("ill", ["no", "no", "yes", "yes"])])?;
/// let model = BoostedTrees::new().min_leaf(1).fit(&table.labelled("ill")?)?;
/// assert_eq!(model.predict_one(&record! { "ldl" => 4.8 })?.class().unwrap().label(), "yes");
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct BoostedTrees {
    rounds: usize,
    rate: f64,
    min_leaf: usize,
    max_depth: usize,
    max_rows: Option<usize>,
    seed: u64,
    progress: Progress,
}

impl Default for BoostedTrees {
    fn default() -> Self {
        Self {
            rounds: 100,
            rate: 0.1,
            min_leaf: 5,
            max_depth: 3,
            max_rows: None,
            seed: DEFAULT_SEED,
            progress: Progress::default(),
        }
    }
}

impl BoostedTrees {
    /// A hundred rounds at a rate of 0.1, of trees 3 splits deep with at least 5 records in a leaf.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the number of rounds.
    pub fn rounds(self, rounds: usize) -> Self {
        Self { rounds, ..self }
    }

    /// Sets the share of each tree's step that is taken, above 0 and at most 1.
    pub fn rate(self, rate: f64) -> Self {
        Self { rate, ..self }
    }

    /// Sets the fewest records in a leaf.
    pub fn min_leaf(self, min_leaf: usize) -> Self {
        Self { min_leaf, ..self }
    }

    /// Sets the most splits between the root and a leaf.
    pub fn max_depth(self, max_depth: usize) -> Self {
        Self { max_depth, ..self }
    }

    /// Sets the most records that a round draws. The default is 20,000 divided by the trees in a round,
    /// but at least 2,000.
    pub fn max_rows(self, max_rows: usize) -> Self {
        Self { max_rows: Some(max_rows), ..self }
    }

    /// Sets the seed of the draws of records and of wide data's columns.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Reports each round.
    pub fn progress(self, progress: Progress) -> Self {
        Self { progress, ..self }
    }
}

/// The scores before any tree: the mean, the log-odds of the second class, or each class's log weight.
fn starting_scores(cohort: &Cohort) -> Vec<f64> {
    match cohort.outcome() {
        Outcome::Classes(labels) => {
            let totals = labels.totals(cohort.weights());
            match totals[..] {
                [first, second] => vec![second.ln() - first.ln()],
                _ => totals.into_iter().map(f64::ln).collect(),
            }
        }
        Outcome::Numbers(numbers) | Outcome::Survival { times: numbers, .. } => {
            vec![mean(numbers, cohort.weights())]
        }
    }
}

/// The probabilities, or the number, that these scores stand for.
fn outputs_of(outputs: &Outputs, scores: &[f64]) -> Vec<f64> {
    let mut scores = scores.to_vec();
    match outputs {
        Outputs::Classes(classes) if classes.len() == 2 => {
            return vec![sigmoid(-scores[0]), sigmoid(scores[0])];
        }
        Outputs::Classes(_) => _ = softmax(&mut scores),
        Outputs::Number => {}
    }
    scores
}

/// What one row asks of the tree for `output`, given what is `predicted` for it now.
fn demand(cohort: &Cohort, row: usize, output: usize, predicted: f64) -> Sums {
    let (observed, curvature) = match cohort.outcome() {
        Outcome::Classes(labels) => {
            (f64::from(labels.code(row) == Some(output)), predicted * (1.0 - predicted))
        }
        Outcome::Numbers(numbers) | Outcome::Survival { times: numbers, .. } => (numbers[row], 1.0),
    };
    let weight = cohort.weight(row);
    Sums { weight, curvature: weight * curvature, pull: weight * (observed - predicted) }
}

fn add_round(trees: &[Nodes<f64>], row: &[f64], scores: &mut [f64]) {
    scores.iter_mut().zip(trees).for_each(|(score, tree)| *score += tree.leaf(row));
}

impl Configurable for BoostedTrees {
    fn parameters() -> Vec<Parameter<Self>> {
        vec![
            Parameter::count(
                "trees",
                "The number of trees or rounds",
                1..=MOST_TREES,
                |it: &Self| it.rounds,
                Self::rounds,
            ),
            Parameter::number(
                "learning-rate",
                "The size of each step of training",
                (Bound::Excluded(0.0), Bound::Included(1.0)),
                |it: &Self| it.rate,
                Self::rate,
            ),
            Parameter::count(
                "max-depth",
                "The most splits from the root to a leaf",
                1..=usize::MAX,
                |it: &Self| it.max_depth,
                Self::max_depth,
            ),
            Parameter::count(
                "min-leaf",
                "The fewest records in a leaf",
                1..=usize::MAX,
                |it: &Self| it.min_leaf,
                Self::min_leaf,
            ),
            Parameter::count(
                "max-rows",
                "The most records that are used at once",
                1..=usize::MAX,
                |it: &Self| it.max_rows,
                Self::max_rows,
            ),
        ]
    }

    fn for_run(self, run: &Run) -> Self {
        self.seed(run.seed).progress(run.progress.clone())
    }
}

impl Learner for BoostedTrees {
    type Model = BoostedTreesModel;

    fn fit(&self, cohort: &Cohort) -> Result<BoostedTreesModel> {
        let outputs = Outputs::of("boosted-trees", cohort)?;
        self.check_parameters()?;
        check_numbers(cohort.outcome())?;
        let (dense, matrix) = encode(cohort, Scaling::None)?;
        let matrix = matrix.view();
        let (columns, cells) = (&Bins::of_columns(matrix), Vec::from_iter(rows_of(&matrix)));
        let (start, tried) = (starting_scores(cohort), columns.len().isqrt().max(MOST_COLUMNS));
        let max_rows = self.max_rows.unwrap_or((ROUND_ROWS.0 / start.len()).max(ROUND_ROWS.1));

        let mut scores = start.repeat(cohort.len());
        let (patients, mut rounds) = (Patients::of(cohort), Vec::new());
        for round in 0..self.rounds {
            let rows = patients.sample(&mut stream(self.seed, round), max_rows);
            let predict = |&row: &usize| outputs_of(&outputs, &scores[row * start.len()..][..start.len()]);
            let predicted: Vec<Vec<f64>> = rows.iter().map(predict).collect();
            let tree = |output: usize| {
                let sample = |(&row, predicted): (&usize, &Vec<f64>)| {
                    (row, demand(cohort, row, output, predicted[output]))
                };
                // Every class draws the same columns, so renaming the classes changes nothing.
                let generator = stream(!self.seed, round);
                let grower = Grower { columns, max_depth: self.max_depth, tried, generator };
                let samples = rows.iter().zip(&predicted).map(sample).collect();
                grower.grow(Squares::new(self.min_leaf, LEAF_PENALTY), samples, |step| self.rate * step)
            };
            let trees: Vec<Nodes<f64>> =
                (outputs.count() - start.len()..outputs.count()).into_par_iter().map(tree).collect();
            let each_row = scores.par_chunks_mut(start.len()).zip(&cells).with_min_len(1024);
            each_row.for_each(|(scores, row)| add_round(&trees, row, scores));
            rounds.push(trees);
            self.progress.report(round + 1, self.rounds)?;
        }
        Ok(BoostedTreesModel {
            dense,
            outputs,
            start,
            rounds,
            bound: match cohort.outcome() {
                Outcome::Numbers(numbers) => OutcomeBound::of(numbers),
                _ => OutcomeBound::None,
            },
            note: sample_note("each round", max_rows, cohort.len()),
        })
    }

    fn supports(&self, task: Task) -> bool {
        matches!(task, Task::Classification | Task::Regression)
    }
}

sain_stats::stored_struct! {
    /// A fitted [`BoostedTrees`].
    #[derive(Clone, Debug)]
    pub struct BoostedTreesModel {
        dense: FittedDense,
        outputs: Outputs,
        start: Vec<f64>,
        rounds: Vec<Vec<Nodes<f64>>>,
        note: Option<String>,
        #[serde(default)]
        bound: OutcomeBound,
    }
}

impl Stored for BoostedTreesModel {}

impl BoostedTreesModel {
    fn is_sound(&self) -> bool {
        let scores = if self.outputs.count() > 2 { self.outputs.count() } else { 1 };
        self.outputs.count() > 0
            && self.start.len() == scores
            && self.rounds.iter().flatten().all(|tree| tree.is_sound(self.dense.width(), |_| true))
    }
}

impl Model for BoostedTreesModel {
    fn schema(&self) -> &Schema {
        self.dense.schema()
    }

    fn predict(&self, queries: &Table) -> Result<Vec<Prediction>> {
        predict_rows(&self.dense, queries, |row| {
            let mut scores = self.start.clone();
            self.rounds.iter().for_each(|trees| add_round(trees, row, &mut scores));
            scores[0] = self.bound.clamp(scores[0]);
            self.outputs.prediction(outputs_of(&self.outputs, &scores))
        })
    }

    fn notes(&self) -> Vec<String> {
        Vec::from_iter(self.note.clone())
    }
}
