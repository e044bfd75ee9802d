//! Clusters of mixed records, each described by its medoid and what sets it apart.

mod answer;
mod density;
mod describe;
mod medoids;
mod pairs;

use sain_core::{Record, RecordId, Value};
use serde::{Deserialize, Serialize};

pub use answer::{ClusterAnswer, ClusterSummary, Tried};
pub use density::{Density, DensityModel};
pub use medoids::{KMedoids, KMedoidsModel};

/// A table's rows, divided into clusters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Clustering {
    /// The clusters, largest first.
    pub clusters: Vec<Cluster>,
    /// Each row's id.
    pub ids: Vec<RecordId>,
    /// Each row's position in [`Self::clusters`]. Noise and blank rows have none.
    pub assignments: Vec<Option<usize>>,
    /// Each row's silhouette, from −1 (nearer another cluster) to 1 (well inside its own). In a
    /// large table only a sample of the rows has one, and with a single cluster none has.
    pub silhouettes: Vec<Option<f64>>,
    /// The mean silhouette. Below about 0.25 there is no real structure.
    pub silhouette: Option<f64>,
}

impl Clustering {
    /// The number of rows in no cluster.
    pub fn unassigned(&self) -> usize {
        self.assignments.iter().filter(|cluster| cluster.is_none()).count()
    }
}

/// One cluster.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cluster {
    /// The number of its records.
    pub size: usize,
    /// Its most central record.
    pub medoid: RecordId,
    /// That record's criteria.
    pub record: Record,
    /// The mean silhouette of its records.
    pub silhouette: Option<f64>,
    /// The criteria that set it apart from all other records, the most telling first.
    pub distinctions: Vec<Distinction>,
}

/// A criterion that sets a cluster apart. It prints as a phrase, such as `age: median 71 against 54`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Distinction {
    /// The criterion's name.
    pub criterion: String,
    /// Its [signal-to-noise ratio](crate::Score::SignalToNoise) between the cluster and the rest.
    pub score: f64,
    /// How the cluster differs, if the criterion is a number or a category.
    pub difference: Option<Difference>,
}

/// How a cluster differs from the other records in one criterion.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Difference {
    /// In the middle of its numbers.
    Median {
        /// The cluster's median.
        inside: f64,
        /// The other records'.
        outside: f64,
    },
    /// In how common one value is.
    Share {
        /// The value that the cluster has most in excess.
        value: Value,
        /// Its share of the cluster's known values.
        inside: f64,
        /// Its share of the other records'.
        outside: f64,
    },
}

impl std::fmt::Display for Distinction {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.criterion)?;
        match &self.difference {
            // Single precision hides what interpolating a median adds to the last digits.
            Some(Difference::Median { inside, outside }) => {
                write!(f, ": median {} against {}", *inside as f32, *outside as f32)
            }
            Some(Difference::Share { value, inside, outside }) => {
                write!(f, ": {value} in {:.0}% against {:.0}%", 100.0 * inside, 100.0 * outside)
            }
            None => Ok(()),
        }
    }
}
