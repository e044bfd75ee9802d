//! How far apart two values are.
//!
//! The distance between two records is a weighted mean of one term per criterion, each in [0, 1].
//! This crate holds the terms, the rules for missing cells, and the sum. `sain-encode` fits them to a table.
//!
//! ```
//! use sain_metric::{ScalarDistance, ScalarTerm, Total, Weights};
//!
//! let weights = Weights::new(&[1.0, 3.0])?;
//! let mut total = Total::default();
//! total.add(weights[0], ScalarTerm::worst(ScalarDistance::Mismatch).between(0.0, 2.0));
//! total.add(weights[1], ScalarTerm::worst(ScalarDistance::Difference).between(0.2, f64::NAN));
//! assert_eq!(total.distance(&weights), Some(0.85));
//! # Ok::<(), sain_core::Error>(())
//! ```

mod lanes;
pub mod lattice;
mod scalar;
mod sparse;
mod spikes;
mod spread;
mod sum;
mod vectors;
mod warp;

pub use scalar::{Distance, MissingRule, ScalarDistance, ScalarTerm};
pub use sparse::{SparseCosine, SparseVector, jaccard_distance};
pub use spikes::{SpikeDistance, SpikeTrain};
pub use sum::{GRID_SHIFT, Total, Weights, rounded};
pub use vectors::{cielab, colour_difference, cosine_distance, hamming, jensen_shannon, squared_euclidean};
pub use warp::Warping;
