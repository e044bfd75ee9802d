//! What the models that are blended have in common.

use rand::rngs::ChaCha8Rng;
use rayon::prelude::*;
use sain_core::{Result, Table};
use serde::{Deserialize, Serialize};

use crate::lanes::Lanes;
use crate::likelihood::Problem;
use crate::scalar::{FeatureSizes, MOST_LEVELS, Scalar};
use crate::tuning::TUNING;

/// A model of the scores that is fitted on all the inner folds at once, and whose score is a sum over the criteria.
pub(crate) trait Component: Sized {
    /// What to fit, and whatever was prepared for that.
    type Plan<'a>;

    /// Fits each lane without the rows of its fold.
    fn fit(
        plan: Self::Plan<'_>,
        records: Records,
        problem: &Problem,
        rng: &mut ChaCha8Rng,
    ) -> Result<Fit<Self>>;

    fn name(&self) -> String;

    fn outputs(&self) -> usize;

    /// Hands each criterion's part of each output's score to `add`. A part is 0 for the average training row.
    fn attribute(&self, queries: Records, add: &mut Sink) -> Result<()>;

    /// Whether a stored component suits these criteria, so that it can be used without a panic.
    fn is_sound(&self, criteria: Records) -> bool;
}

/// Takes a criterion, an output, and an amount for each row.
pub(crate) type Sink<'a> = dyn FnMut(usize, usize, &[Lanes]) + 'a;

/// A component, and what it makes of the training rows.
pub(crate) struct Fit<C> {
    pub component: C,
    /// Each output's score for the average row.
    pub intercepts: Vec<Lanes>,
    /// By output, then row. The lane of a row's own fold is its out-of-fold score.
    pub scores: Vec<Lanes>,
    /// The root mean square of each criterion's part.
    pub importance: Vec<Lanes>,
}

/// Rows, with the means to turn them into features.
#[derive(Clone, Copy)]
pub(crate) struct Records<'a> {
    pub table: &'a Table,
    pub encoding: &'a Encoding,
}

/// How numbers and categories become features.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Encoding {
    /// For each criterion, unless it is no scalar or plays no part.
    pub scalars: Vec<Option<Scalar>>,
    pub sizes: FeatureSizes,
}

impl Encoding {
    /// Encodes the criteria whose weight is above 0.
    pub(crate) fn fit(table: &Table, weights: &[f64]) -> Self {
        let fit = |(column, &weight): (_, &f64)| {
            (weight > 0.0).then(|| Scalar::fit(column, TUNING.stump_bins, MOST_LEVELS)).flatten()
        };
        Self {
            scalars: table.columns().par_iter().zip(weights).map(fit).collect(),
            sizes: FeatureSizes::default(),
        }
    }

    /// The criteria that it encodes.
    pub(crate) fn criteria(&self) -> Vec<usize> {
        (0..self.scalars.len()).filter(|&at| self.scalars[at].is_some()).collect()
    }
}
