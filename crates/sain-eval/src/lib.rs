//! How good is a [`Learner`](sain_core::Learner)? Validation that cannot leak, for any method.
//!
//! - [`evaluate`] and [`Evaluator`] give every [`Measure`] with an interval, on [`Folds`], a split by time or site,
//!   or an outside cohort.
//! - [`compare`] puts several methods on the same folds.
//! - [`Tuned`], [`Smote`], [`ClassWeights`], [`GeneticSelection`], [`PearsonScreen`] and [`Conformal`]
//!   wrap a learner and are one, so each fold refits them.
//! - [`conformance`] is the suite that every learner passes.
//!
//! ```
//! use sain_core::{Cohort, Column, Learner, Model, NumberEstimate, Prediction, Result, Schema, Table};
//! use sain_eval::{Measure, evaluate};
//!
//! /// A rule that learns nothing: the dose is twice the weight.
//! #[derive(Default)]
//! struct Rule(Schema);
//!
//! impl Learner for Rule {
//!     type Model = Rule;
//!     fn fit(&self, cohort: &Cohort) -> Result<Rule> {
//!         Ok(Rule(cohort.table().schema()))
//!     }
//! }
//!
//! impl Model for Rule {
//!     fn schema(&self) -> &Schema {
//!         &self.0
//!     }
//!     fn predict(&self, queries: &Table) -> Result<Vec<Prediction>> {
//!         let weights = queries.column("weight")?.numbers().unwrap_or_default();
//!         Ok(weights.iter().map(|kg| NumberEstimate { value: 2.0 * kg, interval: None }.into()).collect())
//!     }
//! }
//!
//! let weights = (50..90).map(f64::from);
//! let doses = weights.clone().map(|kg| 2.0 * kg + 3.0);
//! let cohort = Table::new([Column::numeric("weight", weights), Column::numeric("dose", doses)])?.labelled("dose")?;
//! let error = evaluate(&Rule::default(), &cohort)?.metrics[&Measure::Mae];
//! assert_eq!((error.value, error.trivial.map(f64::round)), (3.0, Some(20.0)));
//! # Ok::<(), sain_core::Error>(())
//! ```

mod case;
mod compare;
pub mod conformance;
mod evaluation;
mod evaluator;
mod frame;
mod measure;
mod outside;
mod plan;
mod predictions;
mod run;
mod scoring;
mod steps;
mod subgroups;

pub use case::{Case, Forecast};
pub use compare::{Comparison, Contenders, Cost, Skipped, Standing, compare};
pub use evaluation::{Design, Evaluation, FoldChoices, Settings};
pub use evaluator::{Evaluator, evaluate};
pub use measure::{Measure, Score, Scores};
pub use outside::{Outside, Shift};
pub use sain_stats::{Fold, Folds, Scheme, Split};
pub use scoring::curves::{CalibrationBin, Curves, DecisionPoint, MeanRisk, RocPoint};
pub use steps::{
    ClassWeights, Conformal, ConformalModel, GeneticSelection, PearsonScreen, SelectionModel, Smote, Tuned,
    TunedModel,
};
pub use subgroups::Subgroup;
