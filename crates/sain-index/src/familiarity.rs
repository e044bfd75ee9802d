//! Whether a query resembles the repository at all.

use crate::{Repository, Search};
use sain_core::{Flag, Result, evenly};
use serde::{Deserialize, Serialize};

/// The share of queries like the repository's own records that are flagged.
const FALSE_ALARMS: f64 = 0.01;
/// With fewer records than this, the loneliest of them says little about a query.
const FEWEST_PROBES: usize = 9;
/// Enough to place the 99th percentile, and few enough to cost nothing beside a fit.
const MOST_PROBES: usize = 299;
/// How many hits to look through for a record of another group.
const GROUP_DEPTH: usize = 64;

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
        let ids = repository.ids();
        let probes: Vec<_> = evenly(ids.len(), MOST_PROBES).map(|at| ids[at]).collect();
        let records = repository.records(&probes)?;
        let depth = if groups.is_some() { GROUP_DEPTH } else { 2 };
        let found = repository.search(&records, &Search::nearest(depth))?;
        let group = |id: sain_core::RecordId| groups.map_or(id.0 as usize, |groups| groups[id.0 as usize]);
        let nearest = |at: usize| found[at].hits.iter().find(|hit| group(hit.id) != group(probes[at]));
        let known = (0..probes.len()).filter(|&at| !records.is_blank(at));
        Ok(Self::new(known.filter_map(nearest).map(|hit| hit.distance)))
    }

    /// The flag for a query whose nearest record is this far away, if it earns one.
    pub fn flag(&self, nearest: f64) -> Option<Flag> {
        self.limit.is_some_and(|limit| nearest > limit).then_some(Flag::Unfamiliar)
    }
}
