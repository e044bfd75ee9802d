//! Neural networks for mixed tables with gaps, and fuzzy rules over their predictions.
//!
//! - [`Mlp`] is a plain perceptron.
//! - [`BayesNet`] samples a network's posterior, for predictive distributions with their [`Diagnostics`].
//! - [`Fuzzy`] grades a patient by if-then rules over their inputs and any model's [`Predictive`] distribution.
//! - [`surprises`] lists the outcomes that fall outside the predictive range.

mod bayes;
mod fuzzy;
mod lanes;
mod mlp;
mod network;
mod predictive;
mod task;

pub use bayes::{BayesNet, BayesNetModel, Diagnostics, Posterior, Prior};
pub use fuzzy::{Defuzzifier, FiredRule, Fuzzy, FuzzySet, FuzzySystem, Verdict};
pub use mlp::{Mlp, MlpModel};
pub use network::Activation;
pub use predictive::{Predictive, Quantity, Surprise, surprises};
