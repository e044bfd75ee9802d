//! How good is a [`Learner`](sain_core::Learner)? Folds, and the [`conformance`] suite that every model passes.

pub mod conformance;
mod folds;
mod random;

pub use folds::{Fold, Folds, Scheme, Split};
