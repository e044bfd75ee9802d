//! The textbook estimates that several `sain` crates share: weighted summaries, intervals,
//! Kaplan-Meier curves, and penalised linear, logistic and Cox fits on dense matrices.
//!
//! Every `weights` argument holds one non-negative number per row, which counts like that many
//! copies of the row; `None` gives each row 1. A penalty `λ` adds `λ‖β‖² / 2` to the summed loss
//! and never applies to the intercept. Columns are taken as they are, so standardise them first.
//!
//! ```
//! use sain_stats::{Logistic, ndarray::array};
//!
//! let doses = array![[0.0], [1.0], [2.0], [3.0]];
//! let fit = Logistic::new().penalty(1.0).fit(doses.view(), &[0, 0, 1, 1], 2, None)?;
//! assert!((fit.probabilities(&[1.5])[1] - 0.5).abs() < 1e-9);
//! # Ok::<(), sain_core::Error>(())
//! ```

mod axes;
mod bound;
mod check;
mod conformal;
mod covariance;
mod cox;
mod distribution;
mod eigen;
mod folds;
mod hazard;
mod linalg;
mod linear;
mod link;
mod logistic;
mod newton;
mod patients;
mod random;
mod ridge;
mod risk_sets;
mod spectrum;
mod stored;
mod summary;
mod survival;
mod thinning;

pub use axes::Axes;
pub use bound::OutcomeBound;
pub use check::check_level;
pub use conformal::ConformalQuantile;
pub use covariance::SlopeCovariance;
pub use cox::{Cox, FittedCox};
pub use distribution::{
    TTest, normal_cdf, normal_quantile, t_interval, t_p_value, t_quantile, welch, wilson, z_score,
};
pub use eigen::Eigen;
pub use folds::{Fold, Folds, Scheme, Split, Units};
pub use hazard::BaselineHazard;
pub use linalg::{Cholesky, dot, gram};
pub use linear::Linear;
pub use link::{log_odds, log_sum_exp, logit, secant, sigmoid, softmax, softplus};
pub use logistic::{FittedLogistic, Logistic};
pub use ndarray;
pub use patients::Patients;
pub use random::{sample_rows, stream};
pub use ridge::{FittedRidge, Ridge};
pub use risk_sets::{PartialLikelihood, RiskSets};
pub use spectrum::Spectrum;
pub use summary::{
    Moments, effective_size, mean, pearson, quantile, quantile_of_sorted, ranks, rising_order, variance,
};
pub use survival::{RiskStep, aalen_johansen, kaplan_meier, log_log_band, observed_curve, risk_table};
pub use thinning::{steps_to_keep, thin_curve};
