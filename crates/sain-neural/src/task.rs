//! From a cohort to a network's inputs and wanted outputs, and from its outputs back to an answer.

use std::sync::Arc;

use ndarray::{Array2, ArrayView2, Axis};
use rayon::prelude::*;
use sain_core::{Cohort, Error, Outcome, Result, Table, Task, label_key};
use sain_encode::{Dense, FittedDense};
use sain_stats::{Moments, OutcomeBound, sigmoid, softmax};
use serde::{Deserialize, Serialize};

use crate::lanes::{BLOCK, Lanes};
use crate::network::{Block, Loss};

/// What a network's outputs stand for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Readout {
    /// A score per class; of two classes, the first alone has one. Outputs go to classes in their
    /// order of appearance, so that renaming a class does not change the random start.
    Classes { labels: Arc<[String]>, class_of_output: Vec<usize> },
    /// The standardised number.
    Number {
        mean: f64,
        spread: f64,
        #[serde(default)]
        bound: OutcomeBound,
    },
}

impl Readout {
    pub(crate) fn is_sound(&self) -> bool {
        let Self::Classes { labels, class_of_output } = self else { return true };
        !labels.is_empty()
            && class_of_output.len() == labels.len()
            && class_of_output.iter().all(|&class| class < labels.len())
    }

    pub(crate) fn outputs(&self) -> usize {
        if self.width() > 2 { self.width() } else { 1 }
    }

    /// The numbers in an answer: a probability per class, or the one value.
    pub(crate) fn width(&self) -> usize {
        if let Self::Classes { labels, .. } = self { labels.len() } else { 1 }
    }

    pub(crate) fn loss(&self) -> Loss {
        if let Self::Classes { .. } = self { Loss::CrossEntropy } else { Loss::Squared }
    }

    /// Writes the answer for one row of a block.
    pub(crate) fn read(&self, outputs: &[Lanes], row: usize, answer: &mut [f64]) {
        let first = outputs[0].get(row);
        match self {
            Self::Number { mean, spread, .. } => answer[0] = mean + spread * first,
            Self::Classes { class_of_output, .. } => match class_of_output[..] {
                [only] => answer[only] = 1.0,
                [scored, other] => (answer[scored], answer[other]) = (sigmoid(first), sigmoid(-first)),
                _ => {
                    class_of_output
                        .iter()
                        .zip(outputs)
                        .for_each(|(&class, score)| answer[class] = score.get(row));
                    softmax(answer);
                }
            },
        }
    }
}

pub(crate) fn class_position(classes: &[String], label: &str) -> Result<usize> {
    let position = classes.iter().position(|class| label_key(class) == label_key(label));
    position.ok_or_else(|| {
        Error::parameter("the class", format!("{label:?}"), format!("one of {}", classes.join(", ")))
    })
}

/// A cohort as matrices.
pub(crate) struct Training {
    pub(crate) dense: FittedDense,
    pub(crate) readout: Readout,
    pub(crate) x: Array2<f64>,
    pub(crate) weights: Vec<f64>,
    wanted: Array2<f64>,
}

impl Training {
    pub(crate) fn new(cohort: &Cohort, method: &str) -> Result<Self> {
        cohort.require(1)?;
        let (readout, wanted) = match cohort.outcome() {
            Outcome::Classes(labels) => {
                let mut class_of_output: Vec<usize> = (0..labels.levels().len()).collect();
                class_of_output.sort_by_cached_key(|&class| {
                    labels.codes().iter().position(|&code| code as usize == class)
                });
                let readout = Readout::Classes {
                    labels: labels.levels().into(),
                    class_of_output: class_of_output.clone(),
                };
                let is_class = |(row, output): (usize, usize)| {
                    f64::from(labels.code(row) == Some(class_of_output[output]))
                };
                let wanted = Array2::from_shape_fn((cohort.len(), readout.outputs()), is_class);
                (readout, wanted)
            }
            Outcome::Numbers(values) => {
                let moments = Moments::of(values, cohort.weights());
                let (mean, spread) = (moments.mean(), moments.population_variance().sqrt());
                if !spread.is_finite() {
                    return Err(Error::data(
                        "the outcome's spread overflows",
                        "mend the extreme values, or change the unit",
                    ));
                }
                let standard =
                    |(row, _): (usize, usize)| if spread > 0.0 { (values[row] - mean) / spread } else { 0.0 };
                (
                    Readout::Number { mean, spread, bound: OutcomeBound::of(values) },
                    Array2::from_shape_fn((cohort.len(), 1), standard),
                )
            }
            Outcome::Survival { .. } => return Err(Error::unsupported(method, Task::Survival)),
        };
        let dense = Dense::new().fit(cohort.table())?;
        let weights = (0..cohort.len()).map(|row| cohort.weight(row)).collect();
        Ok(Self { x: dense.transform(cohort.table())?, dense, readout, weights, wanted })
    }

    pub(crate) fn blocks(&self, order: &[usize]) -> Vec<Block> {
        Block::split(self.x.view(), self.wanted.view(), &self.weights, order)
    }
}

/// Answers the queries a block at a time.
pub(crate) fn answer_blocks<T: Send>(
    dense: &FittedDense,
    queries: &Table,
    answer: impl Fn(ArrayView2<f64>) -> Vec<T> + Sync,
) -> Result<Vec<T>> {
    let x = dense.transform(queries)?;
    let blocks: Vec<ArrayView2<f64>> = x.axis_chunks_iter(Axis(0), BLOCK).collect();
    Ok(blocks.into_par_iter().flat_map_iter(&answer).collect())
}
