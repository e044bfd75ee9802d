use rand::RngExt;
use rayon::prelude::*;
use sain_core::{Cohort, DEFAULT_SEED, Learner, Model, Prediction, Result, Schema, Table, Task};
use sain_encode::{FittedDense, Scaling};
use serde::{Deserialize, Serialize};

use super::bins::Bins;
use super::grow::{Answer, Grower, Nodes, check_numbers};
use crate::inputs::{Outputs, check_count, encode, predict_blocks, rows_of};
use crate::sample::{generator, sample_note};

/// The mean of deep trees, each grown on its own bootstrap sample.
///
/// By default each split tries only some of the columns, which makes it a random forest.
///
/// ```
/// use sain_baselines::BaggedTrees;
/// use sain_core::{Column, Learner, Model, Table, record};
///
/// let table = Table::new([Column::numeric("ldl", [1.5, 2.0, 4.0, 5.0]), Column::nominal("ill", ["no", "no", "yes", "yes"])])?;
/// let model = BaggedTrees::new().trees(50).fit(&table.labelled("ill")?)?;
/// assert_eq!(model.predict_one(&record! { "ldl" => 4.8 })?.class().unwrap().label(), "yes");
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct BaggedTrees {
    trees: usize,
    columns: Option<usize>,
    min_leaf: usize,
    max_depth: usize,
    max_rows: usize,
    seed: u64,
}

impl Default for BaggedTrees {
    fn default() -> Self {
        Self { trees: 100, columns: None, min_leaf: 1, max_depth: 64, max_rows: 20_000, seed: DEFAULT_SEED }
    }
}

impl BaggedTrees {
    /// A hundred trees, grown until their leaves are pure or 64 splits deep.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the number of trees.
    pub fn trees(self, trees: usize) -> Self {
        Self { trees, ..self }
    }

    /// Sets how many of the p columns a split tries; `usize::MAX` gives plain bagging. The default is
    /// √p for classes, and for numbers p / 3, up to the greater of 32 and √p.
    pub fn columns(self, columns: usize) -> Self {
        Self { columns: Some(columns), ..self }
    }

    /// Sets the fewest records in a leaf.
    pub fn min_leaf(self, min_leaf: usize) -> Self {
        Self { min_leaf, ..self }
    }

    /// Sets the most splits between the root and a leaf.
    pub fn max_depth(self, max_depth: usize) -> Self {
        Self { max_depth, ..self }
    }

    /// Sets the most records that a tree draws, 20,000 by default.
    pub fn max_rows(self, max_rows: usize) -> Self {
        Self { max_rows, ..self }
    }

    /// Sets the seed of the draws.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }
}

impl Learner for BaggedTrees {
    type Model = BaggedTreesModel;

    fn fit(&self, cohort: &Cohort) -> Result<BaggedTreesModel> {
        let outputs = Outputs::of("bagged-trees", cohort)?;
        check_count("the number of trees", self.trees)?;
        check_count("the number of columns", self.columns.unwrap_or(1))?;
        check_count("min_leaf", self.min_leaf)?;
        check_count("max_depth", self.max_depth)?;
        check_count("max_rows", self.max_rows)?;
        check_numbers(cohort.outcome())?;
        let (dense, matrix) = encode(cohort, Scaling::None)?;
        let columns = &Bins::of_columns(matrix.view());
        drop(matrix);
        let root = columns.len().isqrt();
        let tried = self.columns.unwrap_or(match outputs {
            Outputs::Classes(_) => root,
            Outputs::Number => columns.len().div_ceil(3).min(root.max(32)),
        });
        let tree = |tree: usize| {
            let mut generator = generator(self.seed, tree);
            let draws = 0..cohort.len().min(self.max_rows);
            let mut drawn: Vec<usize> = draws.map(|_| generator.random_range(0..cohort.len())).collect();
            drawn.sort_unstable();
            let weighted = |copies: &[usize]| (copies[0], copies.len() as f64 * cohort.weight(copies[0]));
            let rows: Vec<(usize, f64)> = drawn.chunk_by(|a, b| a == b).map(weighted).collect();
            Grower { columns, max_depth: self.max_depth, tried, generator }.predictor(
                cohort.outcome(),
                &rows,
                self.min_leaf,
            )
        };
        let trees = (0..self.trees).into_par_iter().map(tree).collect();
        Ok(BaggedTreesModel {
            dense,
            outputs,
            trees,
            note: sample_note("each tree", self.max_rows, cohort.len()),
        })
    }

    fn supports(&self, task: Task) -> bool {
        task != Task::Survival
    }
}

/// A fitted [`BaggedTrees`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BaggedTreesModel {
    dense: FittedDense,
    outputs: Outputs,
    trees: Vec<Nodes<Answer>>,
    note: Option<String>,
}

impl Model for BaggedTreesModel {
    fn schema(&self) -> &Schema {
        self.dense.schema()
    }

    fn predict(&self, queries: &Table) -> Result<Vec<Prediction>> {
        predict_blocks(&self.dense, queries, |block| {
            let mut sums = vec![vec![0.0; self.outputs.count()]; block.nrows()];
            for tree in &self.trees {
                rows_of(&block).zip(&mut sums).for_each(|(row, sums)| tree.add_answer(row, sums));
            }
            sums.into_iter().map(|sums| self.outputs.mean_prediction(sums, self.trees.len())).collect()
        })
    }

    fn notes(&self) -> Vec<String> {
        Vec::from_iter(self.note.clone())
    }
}
