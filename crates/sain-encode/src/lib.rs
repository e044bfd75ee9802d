//! How a raw value becomes comparable: scales, dictionaries and encoders, fitted on a table and then frozen.
//!
//! [`Metric`] fits the distance between records. [`Dense`] fits a numeric matrix for the methods that need one.
//!
//! ```
//! use sain_core::{Column, Table};
//! use sain_encode::Metric;
//!
//! let table = Table::new([Column::numeric("age", [40.0, 50.0, 80.0]), Column::nominal("sex", ["f", "m", "f"])])?;
//! let metric = Metric::new().fit(&table)?;
//! let points = metric.encode(&table)?;
//! assert_eq!(metric.distance(points.get(0), points.get(1)), Some((0.25 + 1.0) / 2.0));
//! # Ok::<(), sain_core::Error>(())
//! ```

mod complex;
mod dense;
mod dictionary;
mod fitted;
mod metric;
mod own;
mod points;
mod rich;
mod scalar;
mod scale;
mod summary;
mod upkeep;
mod valid;

pub use complex::{ComplexCriterion, ComplexProbe, Geometry};
pub use dense::{Dense, DenseColumn, FittedDense, Scaling};
pub use fitted::{Criterion, FittedMetric};
pub use metric::Metric;
pub use own::Distances;
pub use points::{Point, Points};
pub use rich::{
    BinaryImage, Convolutions, Encoder, FeatureMatrix, Features, GreyDescriptor, ImageTexture, SignalSummary,
    SoundBands, SparseRows, SpectralBands, SpikeEncoder, SpikeRates, TfIdf, Windows, candidate_views,
};
pub use scalar::ScalarCriterion;
pub use summary::Summary;
