//! What would a standard model score?
//!
//! Every baseline is a [`Learner`](sain_core::Learner) that takes the same mixed table with gaps.
//!
//! | Outcome | Baselines |
//! |---|---|
//! | Classes | [`Logistic`], [`NaiveBayes`], [`Svm`] |
//! | Classes or numbers | [`Knn`], [`SubspaceKnn`], [`Tree`], [`BaggedTrees`], [`BoostedTrees`] |
//! | Numbers | [`Ridge`] |
//! | Survival | [`Cox`] |
//!
//! ```
//! use sain_baselines::Logistic;
//! use sain_core::{Column, Learner, Missing, Model, Table, record};
//!
//! let table = Table::new([
//!     Column::numeric("glucose", [4.6, 5.1, f64::NAN, 9.4, 14.3]),
//!     Column::nominal("obese", ["no", "no", "yes", "yes", "yes"]),
//!     Column::nominal("diabetic", ["no", "no", "yes", "yes", "yes"]),
//! ])?;
//! let model = Logistic::new().fit(&table.labelled("diabetic")?)?;
//! let answer = model.predict_one(&record! { "glucose" => Missing, "obese" => "yes" })?;
//! assert_eq!(answer.class().unwrap().label(), "yes");
//! # Ok::<(), sain_core::Error>(())
//! ```

mod inputs;
mod knn;
mod linear;
mod naive_bayes;
mod sample;
mod svm;
mod trees;

pub use knn::{Knn, KnnModel, SubspaceKnn, SubspaceKnnModel};
pub use linear::{Cox, CoxModel, Logistic, LogisticModel, Ridge, RidgeModel};
pub use naive_bayes::{NaiveBayes, NaiveBayesModel};
pub use svm::{Kernel, Svm, SvmModel};
pub use trees::{BaggedTrees, BaggedTreesModel, BoostedTrees, BoostedTreesModel, Tree, TreeModel};
