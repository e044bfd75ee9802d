//! What do the neighbours say? Diagnoses, values, survival curves, markers and clusters.
//!
//! | To | Use |
//! |---|---|
//! | See what happened to the nearest records | [`Delta`] |
//! | Let each neighbourhood weight its own criteria | [`Wwknn`] |
//! | Give each kind of data one say | [`LabelTransfer`] |
//! | Fit your own model inside a neighbourhood | [`Local`] |
//! | Vote among principal components | [`PcaKnn`], [`Pca`] |
//! | Rank the criteria | [`Ranking`], [`Markers`] |
//! | Find groups of records | [`KMedoids`], [`Density`] |
//!
//! ```
//! use sain_core::{Column, Learner, Model, Table, Target, record};
//!
//! let table = Table::new([
//!     Column::numeric("age", [61.0, 64.0, 66.0, 68.0, 30.0]),
//!     Column::numeric("days", [400.0, 90.0, 250.0, 120.0, 900.0]),
//!     Column::numeric("died", [0.0, 1.0, 1.0, 0.0, 0.0]),
//! ])?;
//! let model = sain_infer::Delta::new().k(4).fit(&table.cohort(&Target::survival("days", "died"))?)?;
//! let answer = model.predict_one(&record! { "age" => 65 })?;
//! assert_eq!(answer.survival().map(|curve| curve.risk_within(180.0)), Some(0.25));
//! # Ok::<(), sain_core::Error>(())
//! ```

mod casebook;
mod cluster;
mod contrast;
mod delta;
mod local;
mod markers;
mod neighbourhood;
mod pca;
mod ranking;
mod survival;
mod transfer;
mod vote;
mod wwknn;

pub use cluster::{
    Cluster, Clustering, Density, DensityModel, Difference, Distinction, KMedoids, KMedoidsModel,
};
pub use contrast::Score;
pub use delta::{Delta, DeltaModel};
pub use local::{Local, LocalMethod, LocalModel, Neighbourhood, Refit};
pub use markers::{Exemplar, MarkerAnalysis, Markers, WeightCheck, WeightGap};
pub use pca::{
    Ballot, FittedPca, Pca, PcaDistance, PcaKnn, PcaKnnModel, PcaSolver, Projection, Voters, WithPca,
    WithPcaModel,
};
pub use ranking::{Ranked, Ranking};
use sain_index::Familiarity;
pub use transfer::{LabelTransfer, LabelTransferModel};
pub use wwknn::{Scope, Wwknn, WwknnModel};
