use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};

use crate::dot;

/// A fitted line: `intercept + slopes · row`. A row's score has the same bits in any batch.
///
/// ```
/// let line = sain_stats::Linear { intercept: 1.0, slopes: vec![2.0, 3.0] };
/// assert_eq!(line.score(&[1.0, -1.0]), 0.0);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Linear {
    /// The score of a row of zeros.
    pub intercept: f64,
    /// A slope per column.
    pub slopes: Vec<f64>,
}

impl Linear {
    /// One row's score.
    pub fn score(&self, row: &[f64]) -> f64 {
        self.intercept + dot(&self.slopes, row)
    }

    /// Each row's score.
    pub fn scores(&self, x: ArrayView2<f64>) -> Vec<f64> {
        let x = x.as_standard_layout();
        x.rows().into_iter().map(|row| self.score(row.as_slice().unwrap_or_default())).collect()
    }
}
