//! Whether a query resembles the repository at all.

use crate::{Matches, Repository, Search};
use sain_core::{Flag, RecordId, Result, evenly};
use serde::{Deserialize, Serialize};

/// The share of queries like the repository's own records that are flagged.
const FALSE_ALARMS: f64 = 0.01;
/// With fewer records than this, the loneliest of them says little about a query.
const FEWEST_PROBES: usize = 9;
/// Enough to place the 99th percentile, and few enough to cost nothing beside a fit.
const MOST_PROBES: usize = 299;

/// How far from its nearest record a query may lie before it is [unfamiliar](Flag::Unfamiliar).
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Familiarity {
    limit: Option<f64>,
}

impl Familiarity {
    /// From each record's distance to its nearest other record.
    pub fn new(nearest: impl IntoIterator<Item = f64>) -> Self {
        let mut nearest: Vec<f64> = nearest.into_iter().collect();
        nearest.sort_unstable_by(|a, b| b.total_cmp(a));
        let alarms = ((nearest.len() + 1) as f64 * FALSE_ALARMS) as usize;
        Self { limit: (nearest.len() >= FEWEST_PROBES).then(|| nearest[alarms.saturating_sub(1)]) }
    }

    /// From an even sample of the repository. `groups` is indexed by id: a new patient has no other
    /// visit to be near, so a record's own group is passed over.
    pub fn fit(repository: &Repository, groups: Option<&[usize]>) -> Result<Self> {
        let patient = |id: RecordId| Some(groups.map_or(id.0 as usize, |groups| groups[id.0 as usize]));
        Ok(Self::new(Self::distances(repository, &repository.ids(), 1, patient)?))
    }

    /// For an even sample of `ids`, the distance to the `k`-th nearest other patient, or to the furthest
    /// if there are fewer. `patient` names a record's patient, or gives `None` to pass the record over.
    pub fn distances(
        repository: &Repository,
        ids: &[RecordId],
        k: usize,
        patient: impl Fn(RecordId) -> Option<usize> + Sync,
    ) -> Result<Vec<f64>> {
        let probes = repository.records(&Vec::from_iter(evenly(ids.len(), MOST_PROBES).map(|at| ids[at])))?;
        let probes = probes.filter(|row| !probes.is_blank(row));
        let other = |row: usize, id| patient(id).filter(|&other| Some(other) != patient(probes.ids()[row]));
        let last = |_, matches: Matches| matches.hits.last().map(|hit| hit.distance);
        let found = repository.search_patients(&probes, &Search::nearest(k), 1, other, last)?;
        Ok(found.into_iter().flatten().collect())
    }

    /// The flag for a query whose nearest record is this far away, if it earns one.
    pub fn flag(&self, nearest: f64) -> Option<Flag> {
        self.limit.is_some_and(|limit| nearest > limit).then_some(Flag::Unfamiliar)
    }
}
