use std::fmt;

use sain_core::{
    Cohort, Configurable, Learner, Model, Parameter, Prediction, Result, Run, Schema, Stored, Table, Task,
};
use sain_encode::{FittedDense, Scaling};
use serde::{Deserialize, Serialize};

use super::bins::Bins;
use super::grow::{Answer, Grower, Node, Nodes, check_numbers};
use crate::inputs::{Outputs, encode, predict_rows};

/// One decision tree, split by entropy for classes and by squared error for numbers.
///
/// A leaf's probabilities are the shares of its records. The fitted model prints as rules.
///
/// ```
/// use sain_baselines::Tree;
/// use sain_core::{Column, Learner, Table};
///
/// let table = Table::new([Column::numeric("ldl", [1.5, 2.0, 4.0, 5.0]), Column::nominal("ill", ["no", "no", "yes", "yes"])])?;
/// let model = Tree::new().min_leaf(1).fit(&table.labelled("ill")?)?;
/// assert_eq!(model.to_string(), "ldl <= 3\n  no, probability 1.000\nldl > 3\n  yes, probability 1.000\n");
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tree {
    min_leaf: usize,
    max_depth: usize,
}

impl Default for Tree {
    fn default() -> Self {
        Self { min_leaf: 5, max_depth: 64 }
    }
}

impl Tree {
    /// Leaves of at least 5 records, at most 64 splits deep.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the fewest records in a leaf.
    pub fn min_leaf(self, min_leaf: usize) -> Self {
        Self { min_leaf, ..self }
    }

    /// Sets the most splits between the root and a leaf.
    pub fn max_depth(self, max_depth: usize) -> Self {
        Self { max_depth, ..self }
    }
}

impl Configurable for Tree {
    fn parameters() -> Vec<Parameter<Self>> {
        vec![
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
        ]
    }

    fn for_run(self, _run: &Run) -> Self {
        self
    }
}

impl Learner for Tree {
    type Model = TreeModel;

    fn fit(&self, cohort: &Cohort) -> Result<TreeModel> {
        let outputs = Outputs::of("tree", cohort)?;
        self.check_parameters()?;
        check_numbers(cohort.outcome())?;
        let (dense, matrix) = encode(cohort, Scaling::None)?;
        let columns = &Bins::of_columns(matrix.view());
        let rows: Vec<(usize, f64)> = (0..cohort.len()).map(|row| (row, cohort.weight(row))).collect();
        let grower = Grower {
            columns,
            max_depth: self.max_depth,
            tried: columns.len(),
            generator: sain_stats::stream(0, 0),
        };
        Ok(TreeModel { dense, outputs, nodes: grower.predictor(cohort.outcome(), &rows, self.min_leaf) })
    }

    fn supports(&self, task: Task) -> bool {
        matches!(task, Task::Classification | Task::Regression)
    }
}

sain_stats::stored_struct! {
    /// A fitted [`Tree`].
    #[derive(Clone, Debug)]
    pub struct TreeModel {
        dense: FittedDense,
        outputs: Outputs,
        nodes: Nodes<Answer>,
    }
}

impl Stored for TreeModel {}

impl TreeModel {
    fn is_sound(&self) -> bool {
        self.nodes.suits(self.dense.width(), self.outputs.count())
    }
}

impl TreeModel {
    fn prediction(&self, leaf: &Answer) -> Prediction {
        let mut outputs = vec![0.0; self.outputs.count()];
        leaf.iter().for_each(|&(output, value)| outputs[output] = value);
        self.outputs.prediction(outputs)
    }
}

impl Model for TreeModel {
    fn schema(&self) -> &Schema {
        self.dense.schema()
    }

    fn predict(&self, queries: &Table) -> Result<Vec<Prediction>> {
        predict_rows(&self.dense, queries, |row| self.prediction(self.nodes.leaf(row)))
    }
}

impl fmt::Display for TreeModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (names, mut waiting) = (self.dense.names(), vec![(0, 0, String::new())]);
        while let Some((node, depth, rule)) = waiting.pop() {
            let indent = "  ".repeat(depth);
            f.write_str(&rule)?;
            match &self.nodes.0[node] {
                Node::Leaf(leaf) => writeln!(f, "{indent}{}", self.prediction(leaf))?,
                &Node::Split(column, threshold, lower) => {
                    let rule = |sign: &str| format!("{indent}{} {sign} {threshold}\n", names[column]);
                    waiting.extend([(lower + 1, depth + 1, rule(">")), (lower, depth + 1, rule("<="))]);
                }
            }
        }
        Ok(())
    }
}
