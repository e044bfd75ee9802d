//! What do the neighbours say? Diagnoses, values, survival curves, markers and clusters.
//!
//! | To | Use |
//! |---|---|
//! | See what happened to the nearest records | [`Delta`] |
//! | Let each neighbourhood weight its own criteria | [`Wwknn`] |
//! | Give each kind of data one say | [`LabelTransfer`] |
//! | Fit your own model inside a neighbourhood | [`Local`] |
//! | Vote among principal components | [`PcaKnn`], [`Pca`] |
//! | See how similar patients fared under each treatment | [`ByTreatment`] |
//! | Find controls for treated patients | [`Matching`] |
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
mod matching;
mod pca;
mod ranking;
mod settings;
mod survival;
mod transfer;
mod treatment;
mod vote;
mod wwknn;

pub use cluster::{
    Cluster, ClusterAnswer, ClusterSummary, Clustering, Density, DensityModel, Difference, Distinction,
    KMedoids, KMedoidsModel, Tried,
};
pub use contrast::Score;
pub use delta::{Delta, DeltaModel};
pub use local::{Local, LocalMethod, LocalModel, Neighbourhood, Refit};
pub use markers::{Exemplar, MarkerAnalysis, MarkerAnswer, Markers, WeightCheck, WeightGap};
pub use matching::{Balance, Gap, Matched, MatchedSet, Matching};
pub use pca::{
    Ballot, FittedPca, Pca, PcaDistance, PcaKnn, PcaKnnModel, PcaSolver, Projection, Voters, WithPca,
    WithPcaModel,
};
pub use ranking::{Ranked, Ranking};
pub use transfer::{LabelTransfer, LabelTransferModel};
pub use treatment::{
    Arm, ArmDifference, ByTreatment, Compared, FittedByTreatment, Likeness, TreatmentComparison,
};
pub use wwknn::{Scope, Wwknn, WwknnModel};

/// Refuses a stored model whose `parts` do not fit together.
fn require_stored(is_sound: bool, parts: &str) -> sain_core::Result<()> {
    let problem = || format!("the model's {parts} do not fit together");
    if is_sound {
        Ok(())
    } else {
        Err(sain_core::Error::new(sain_core::ErrorKind::Damaged, problem(), "fit it again"))
    }
}
