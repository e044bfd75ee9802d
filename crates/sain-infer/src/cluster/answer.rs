//! A clustering as the command and other front ends give it.

use std::collections::HashMap;

use sain_core::{RecordId, Role, Table};
use serde::Serialize;

use super::{Clustering, DensityModel, Distinction, KMedoidsModel};

/// Below this mean silhouette, clusters are not much more than a division of one cloud.
const WEAK_SILHOUETTE: f64 = 0.25;

/// The clusters of a table, with its keys and what was chosen. It serialises as the JSON of `sain cluster`.
///
/// ```
/// use sain_core::{Column, Table};
/// let table = Table::new([Column::numeric("age", [20.0, 22.0, 70.0, 71.0, 75.0])])?;
/// let answer = sain_infer::KMedoids::new().k(2).fit(&table)?.answer(&table);
/// assert_eq!((answer.clusters[0].size, answer.tried[0].k, answer.keys), (3, 2, None));
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ClusterAnswer {
    /// The clusters, largest first.
    pub clusters: Vec<ClusterSummary>,
    /// The mean silhouette.
    pub silhouette: Option<f64>,
    /// The δ of density clusters.
    pub delta: Option<f64>,
    /// Each number of medoids that was tried.
    pub tried: Vec<Tried>,
    /// Each row's id.
    pub ids: Vec<RecordId>,
    /// Each row's key, if the table has keys.
    pub keys: Option<Vec<Option<String>>>,
    /// Each row's position in [`Self::clusters`].
    pub assignments: Vec<Option<usize>>,
    /// What the user should know.
    #[serde(skip)]
    pub notes: Vec<String>,
}

/// A [`Cluster`](super::Cluster) without its medoid's values.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ClusterSummary {
    /// The number of its records.
    pub size: usize,
    /// Its most central record.
    pub medoid: RecordId,
    /// That record's key, if the table has keys.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// The mean silhouette of its records.
    pub silhouette: Option<f64>,
    /// The criteria that set it apart, the most telling first.
    pub distinctions: Vec<Distinction>,
}

/// A number of clusters that was tried.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Tried {
    /// The number.
    pub k: usize,
    /// The mean silhouette that it gave.
    pub silhouette: f64,
}

impl ClusterAnswer {
    fn new(clustering: &Clustering, table: &Table) -> Self {
        let keys = table.column_with_role(Role::Key).map(|keys| keys.to_labels());
        let by_id: HashMap<_, _> = table.ids().iter().zip(keys.iter().flat_map(|keys| keys.iter())).collect();
        let summary = |it: &super::Cluster| ClusterSummary {
            size: it.size,
            medoid: it.medoid,
            key: by_id.get(&it.medoid).copied().flatten().map(str::to_owned),
            silhouette: it.silhouette,
            distinctions: it.distinctions.clone(),
        };
        let is_weak = clustering.silhouette.is_some_and(|mean| mean < WEAK_SILHOUETTE);
        let weak = format!("a mean silhouette below {WEAK_SILHOUETTE} shows little real structure");
        Self {
            clusters: clustering.clusters.iter().map(summary).collect(),
            silhouette: clustering.silhouette,
            delta: None,
            tried: Vec::new(),
            ids: clustering.ids.clone(),
            keys: keys.as_ref().map(|keys| keys.iter().map(|key| key.map(str::to_owned)).collect()),
            assignments: clustering.assignments.clone(),
            notes: Vec::from_iter(is_weak.then_some(weak)),
        }
    }

    /// One row's key.
    pub fn key(&self, row: usize) -> Option<&str> {
        self.keys.as_ref()?.get(row)?.as_deref()
    }
}

impl KMedoidsModel {
    /// The clusters, with the keys of the `table` that it was fitted on.
    pub fn answer(&self, table: &Table) -> ClusterAnswer {
        let tried = self.silhouettes_by_k().iter().map(|&(k, silhouette)| Tried { k, silhouette }).collect();
        ClusterAnswer { tried, ..ClusterAnswer::new(self.clustering(), table) }
    }
}

impl DensityModel {
    /// The clusters, with the keys of the `table` that it was fitted on.
    pub fn answer(&self, table: &Table) -> ClusterAnswer {
        let mut answer = ClusterAnswer::new(self.clustering(), table);
        answer.delta = Some(self.delta());
        answer.notes.insert(0, format!("records within δ = {} of each other are near", self.delta()));
        answer
    }
}
