//! The models whose score is a line: logistic, ridge and Cox regression.

mod cox;
mod explain;
mod hazards;
mod logistic;
mod overview;
mod ridge;

use sain_core::Cohort;

pub use cox::{Cox, CoxModel};
pub use logistic::{Logistic, LogisticModel};
pub use ridge::{Ridge, RidgeModel};

/// Slopes get intervals while there are at most this many.
const MOST_SLOPES: usize = 1000;
/// And while the rows times the square of the slopes are at most this, which takes a few seconds.
const MOST_PRODUCTS: f64 = 3e10;

fn affords_intervals(rows: usize, slopes: usize) -> bool {
    slopes <= MOST_SLOPES && rows as f64 * (slopes as f64).powi(2) <= MOST_PRODUCTS
}

/// The penalty grows with the rows of a patient, so that copies of a row loosen it no more than one row does.
fn per_patient(penalty: f64, cohort: &Cohort) -> f64 {
    penalty * (cohort.len() as f64 / cohort.patient_count().max(1) as f64)
}
