use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;
use sain_core::{
    Cohort, Configurable, DEFAULT_SEED, Learner, Model, Parameter, Prediction, Progress, Result, Run, Schema,
    Stored, Table, Task,
};
use sain_encode::{FittedDense, Scaling};
use sain_stats::{Patients, stream};

use super::MOST_TREES;
use super::bins::Bins;
use super::grow::{Answer, Grower, Nodes, check_numbers};
use crate::inputs::{Outputs, encode, predict_blocks, rows_of};
use crate::sample::sample_note;

/// The mean of deep trees, each grown on its own bootstrap sample of the patients.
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
#[derive(Clone, Debug)]
pub struct BaggedTrees {
    trees: usize,
    columns: Option<usize>,
    min_leaf: usize,
    max_depth: usize,
    max_rows: usize,
    seed: u64,
    progress: Progress,
}

impl Default for BaggedTrees {
    fn default() -> Self {
        Self {
            trees: 100,
            columns: None,
            min_leaf: 1,
            max_depth: 64,
            max_rows: 20_000,
            seed: DEFAULT_SEED,
            progress: Progress::default(),
        }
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

    /// Reports each tree.
    pub fn progress(self, progress: Progress) -> Self {
        Self { progress, ..self }
    }
}

impl Configurable for BaggedTrees {
    fn parameters() -> Vec<Parameter<Self>> {
        vec![
            Parameter::count(
                "trees",
                "The number of trees or rounds",
                1..=MOST_TREES,
                |it: &Self| it.trees,
                Self::trees,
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
                "tried-columns",
                "The columns that each split or member tries",
                1..=usize::MAX,
                |it: &Self| it.columns,
                Self::columns,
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

impl Learner for BaggedTrees {
    type Model = BaggedTreesModel;

    fn fit(&self, cohort: &Cohort) -> Result<BaggedTreesModel> {
        let outputs = Outputs::of("bagged-trees", cohort)?;
        self.check_parameters()?;
        check_numbers(cohort.outcome())?;
        let (dense, matrix) = encode(cohort, Scaling::None)?;
        let columns = &Bins::of_columns(matrix.view());
        drop(matrix);
        let root = columns.len().isqrt();
        let tried = self.columns.unwrap_or(match outputs {
            Outputs::Classes(_) => root,
            Outputs::Number => columns.len().div_ceil(3).min(root.max(32)),
        });
        let (patients, done) = (Patients::of(cohort), AtomicUsize::new(0));
        let tree = |tree: usize| {
            let mut generator = stream(self.seed, tree);
            let weighted = |(row, copies): (usize, usize)| (row, copies as f64 * cohort.weight(row));
            let rows =
                Vec::from_iter(patients.bootstrap(&mut generator, self.max_rows).into_iter().map(weighted));
            let grower = Grower { columns, max_depth: self.max_depth, tried, generator };
            let tree = grower.predictor(cohort.outcome(), &rows, self.min_leaf);
            self.progress.report(done.fetch_add(1, Ordering::Relaxed) + 1, self.trees)?;
            Ok(tree)
        };
        let trees = (0..self.trees).into_par_iter().map(tree).collect::<Result<_>>()?;
        Ok(BaggedTreesModel {
            dense,
            outputs,
            trees,
            note: sample_note("each tree", self.max_rows, cohort.len()),
        })
    }

    fn supports(&self, task: Task) -> bool {
        matches!(task, Task::Classification | Task::Regression)
    }
}

sain_stats::stored_struct! {
    /// A fitted [`BaggedTrees`].
    #[derive(Clone, Debug)]
    pub struct BaggedTreesModel {
        dense: FittedDense,
        outputs: Outputs,
        trees: Vec<Nodes<Answer>>,
        note: Option<String>,
    }
}

impl Stored for BaggedTreesModel {}

impl BaggedTreesModel {
    fn is_sound(&self) -> bool {
        !self.trees.is_empty()
            && self.trees.iter().all(|tree| tree.suits(self.dense.width(), self.outputs.count()))
    }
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
