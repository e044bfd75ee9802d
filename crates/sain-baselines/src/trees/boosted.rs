use rayon::prelude::*;
use sain_core::{
    Cohort, DEFAULT_SEED, Error, Learner, Model, Outcome, Prediction, Result, Schema, Table, Task,
};
use sain_encode::{FittedDense, Scaling};
use sain_stats::{mean, sigmoid, softmax};
use serde::{Deserialize, Serialize};

use super::bins::Bins;
use super::grow::{Grower, Nodes, check_numbers};
use super::split::{Squares, Sums};
use crate::inputs::{Outputs, check_count, encode, predict_rows, rows_of};
use crate::sample::{draw, generator, sample_note};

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
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct BoostedTrees {
    rounds: usize,
    rate: f64,
    min_leaf: usize,
    max_depth: usize,
    max_rows: Option<usize>,
    seed: u64,
}

impl Default for BoostedTrees {
    fn default() -> Self {
        Self { rounds: 100, rate: 0.1, min_leaf: 5, max_depth: 3, max_rows: None, seed: DEFAULT_SEED }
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

    fn check(&self) -> Result<()> {
        check_count("the number of rounds", self.rounds)?;
        check_count("min_leaf", self.min_leaf)?;
        check_count("max_depth", self.max_depth)?;
        check_count("max_rows", self.max_rows.unwrap_or(1))?;
        match self.rate > 0.0 && self.rate <= 1.0 {
            true => Ok(()),
            false => Err(Error::parameter("the rate", self.rate, "above 0 and at most 1")),
        }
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

impl Learner for BoostedTrees {
    type Model = BoostedTreesModel;

    fn fit(&self, cohort: &Cohort) -> Result<BoostedTreesModel> {
        let outputs = Outputs::of("boosted-trees", cohort)?;
        self.check()?;
        check_numbers(cohort.outcome())?;
        let (dense, matrix) = encode(cohort, Scaling::None)?;
        let matrix = matrix.view();
        let (columns, cells) = (&Bins::of_columns(matrix), Vec::from_iter(rows_of(&matrix)));
        let (start, tried) = (starting_scores(cohort), columns.len().isqrt().max(MOST_COLUMNS));
        let max_rows = self.max_rows.unwrap_or((ROUND_ROWS.0 / start.len()).max(ROUND_ROWS.1));

        let mut scores = start.repeat(cohort.len());
        let mut rounds = Vec::new();
        for round in 0..self.rounds {
            let mut generator = generator(self.seed, round);
            let rows = draw(&mut generator, cohort.len(), max_rows);
            let predict = |&row: &usize| outputs_of(&outputs, &scores[row * start.len()..][..start.len()]);
            let predicted: Vec<Vec<f64>> = rows.iter().map(predict).collect();
            let tree = |output: usize| {
                let sample = |(&row, predicted): (&usize, &Vec<f64>)| {
                    (row, demand(cohort, row, output, predicted[output]))
                };
                // Every class draws the same columns, so renaming the classes changes nothing.
                let generator = crate::sample::generator(!self.seed, round);
                let grower = Grower { columns, max_depth: self.max_depth, tried, generator };
                let samples = rows.iter().zip(&predicted).map(sample).collect();
                grower.grow(Squares::new(self.min_leaf, LEAF_PENALTY), samples, |step| self.rate * step)
            };
            let trees: Vec<Nodes<f64>> =
                (outputs.count() - start.len()..outputs.count()).into_par_iter().map(tree).collect();
            let each_row = scores.par_chunks_mut(start.len()).zip(&cells).with_min_len(1024);
            each_row.for_each(|(scores, row)| add_round(&trees, row, scores));
            rounds.push(trees);
        }
        Ok(BoostedTreesModel {
            dense,
            outputs,
            start,
            rounds,
            note: sample_note("each round", max_rows, cohort.len()),
        })
    }

    fn supports(&self, task: Task) -> bool {
        task != Task::Survival
    }
}

/// A fitted [`BoostedTrees`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BoostedTreesModel {
    dense: FittedDense,
    outputs: Outputs,
    start: Vec<f64>,
    rounds: Vec<Vec<Nodes<f64>>>,
    note: Option<String>,
}

impl Model for BoostedTreesModel {
    fn schema(&self) -> &Schema {
        self.dense.schema()
    }

    fn predict(&self, queries: &Table) -> Result<Vec<Prediction>> {
        predict_rows(&self.dense, queries, |row| {
            let mut scores = self.start.clone();
            self.rounds.iter().for_each(|trees| add_round(trees, row, &mut scores));
            self.outputs.prediction(outputs_of(&self.outputs, &scores))
        })
    }

    fn notes(&self) -> Vec<String> {
        Vec::from_iter(self.note.clone())
    }
}
