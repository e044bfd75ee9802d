//! δ-density clusters: DBSCAN on the index.

use std::iter::repeat_n;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use sain_core::{DEFAULT_SEED, Error, Progress, Result, Table};
use sain_encode::Metric;
use sain_index::{Hit, Repository, Search};
use sain_stats::Patients;
use serde::{Deserialize, Serialize};

use super::Clustering;
use super::describe::Encoded;
use super::pairs::{DEFAULT_SAMPLE, Pairs, sample};

/// The most hits that one search may have to hold, were every record a hit of every query.
const HITS_AT_ONCE: usize = 1 << 22;
/// Without a δ, take the one that makes this share of the records dense.
const DENSE_SHARE: f64 = 0.9;
/// A cluster's medoid is the most central of at most this many of its records.
const MEDOID_SAMPLE: usize = 300;

/// Finds clusters of any shape, and leaves lone records out as noise.
///
/// A record is dense if `k` records, itself included, lie within δ. Dense records within δ of each
/// other share a cluster, and any other record joins its nearest dense one within δ. Memory grows
/// in step with the rows.
///
/// ```
/// use sain_core::{Column, Table};
/// let table = Table::new([Column::numeric("age", [20.0, 22.0, 24.0, 26.0, 50.0, 76.0, 78.0, 80.0])])?;
/// let model = sain_infer::Density::new().delta(0.05).k(3).fit(&table)?;
/// let [young, old] = [Some(0), Some(1)];
/// assert_eq!(model.clustering().assignments, [young, young, young, young, None, old, old, old]);
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Density {
    delta: Option<f64>,
    k: usize,
    seed: u64,
    metric: Metric,
    #[serde(skip)]
    progress: Progress,
}

impl Default for Density {
    fn default() -> Self {
        Self { delta: None, k: 5, seed: DEFAULT_SEED, metric: Metric::new(), progress: Progress::default() }
    }
}

impl Density {
    /// k = 5, and the δ at which nine records in ten are dense.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets δ.
    pub fn delta(self, delta: f64) -> Self {
        Self { delta: Some(delta), ..self }
    }

    /// Sets how many records within δ make one dense.
    pub fn k(self, k: usize) -> Self {
        Self { k, ..self }
    }

    /// Seeds the samples that give medoids and silhouettes in a large table. The clusters do not depend on it.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Sets the scales, weights and missing rule of the distance.
    pub fn metric(self, metric: Metric) -> Self {
        Self { metric, ..self }
    }

    /// Reports the searches done, of two per record.
    pub fn progress(self, progress: Progress) -> Self {
        Self { progress, ..self }
    }

    /// Clusters the table's rows on its criteria.
    pub fn fit(&self, table: &Table) -> Result<DensityModel> {
        if self.k == 0 {
            return Err(Error::parameter("k", 0, "at least 1"));
        }
        if let Some(delta) = self.delta.filter(|delta| !(0.0..=1.0).contains(delta)) {
            return Err(Error::parameter("delta", delta, "from 0 to 1, as every distance is"));
        }
        let encoded = Encoded::new(table, &self.metric)?;
        let rows = encoded.known_rows();
        if rows.is_empty() {
            return Err(Error::too_few("there is no record to cluster", "add records"));
        }
        // Identical rows are searched as one, as each would otherwise find all the others.
        let all = encoded.table.select(&rows);
        let copies = Patients::new(rows.len(), Some(&all.originals()));
        let known = all.select(&Vec::from_iter(copies.iter().map(|copies| copies[0]))).renumbered();
        let repository = Repository::with_metric(encoded.metric.clone(), &known)?;
        let mut walk = Walk { repository, known, progress: &self.progress, done: 0 };
        let reaches = walk.reaches(self.k, &copies)?;
        let of_copies =
            reaches.iter().zip(copies.iter()).flat_map(|(&reach, copies)| repeat_n(reach, copies.len()));
        let mut finite: Vec<f64> = of_copies.flatten().collect();
        finite.sort_unstable_by(f64::total_cmp);
        let typical = finite.get((finite.len().saturating_sub(1) as f64 * DENSE_SHARE).ceil() as usize);
        let delta = self.delta.or(typical.copied()).unwrap_or(0.0);
        let is_dense: Arc<[bool]> =
            reaches.iter().map(|reach| reach.is_some_and(|reach| reach <= delta)).collect();
        let found = walk.clusters(&is_dense, delta)?;

        let mut assignments = vec![None; table.len()];
        let mut members = vec![Vec::new(); found.iter().flatten().max().map_or(0, |last| last + 1)];
        for (copies, cluster) in copies.iter().zip(found) {
            copies.iter().for_each(|&at| assignments[rows[at]] = cluster);
        }
        for (row, cluster) in assignments.iter().enumerate() {
            cluster.iter().for_each(|&cluster| members[cluster].push(row));
        }
        let pairs_of = |rows: &[usize], most| {
            Pairs::new(&encoded.metric, &encoded.points, sample(rows, most, self.seed))
        };
        let mut medoids: Vec<usize> =
            members.iter().map(|rows| medoid(&pairs_of(rows, MEDOID_SAMPLE))).collect();
        let pairs = pairs_of(&members.concat(), if members.len() > 1 { DEFAULT_SAMPLE } else { 0 });
        Ok(DensityModel { clustering: encoded.describe(assignments, &mut medoids, &pairs), delta })
    }
}

fn queries_at_once(hits_each: usize) -> usize {
    (HITS_AT_ONCE / hits_each.max(1)).clamp(32, 2048)
}

fn medoid(pairs: &Pairs) -> usize {
    let totals = (0..pairs.len())
        .map(|at| (pairs.from(at).iter().copied().map(f64::from).sum::<f64>(), pairs.rows[at]));
    totals.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(0, |(_, row)| row)
}

/// Searches of a repository by its own records, whose ids are their rows.
struct Walk<'a> {
    repository: Repository,
    known: Table,
    progress: &'a Progress,
    done: usize,
}

impl Walk<'_> {
    fn search(&mut self, rows: &[usize], search: &Search) -> Result<impl Iterator<Item = Vec<Hit>> + use<>> {
        let found = self.repository.search(&self.known.select(rows), search)?;
        self.done += rows.len();
        self.progress.report(self.done, 2 * self.known.len())?;
        Ok(found.into_iter().map(|matches| matches.hits))
    }

    /// The least δ at which each record is dense.
    fn reaches(&mut self, k: usize, copies: &Patients) -> Result<Vec<Option<f64>>> {
        let mut reaches = Vec::with_capacity(self.known.len());
        for rows in Vec::from_iter(0..self.known.len()).chunks(queries_at_once(k)) {
            for (hits, &row) in self.search(rows, &Search::nearest(k))?.zip(rows) {
                let count = |id: usize| copies.rows(id).len() - usize::from(id == row);
                let others = hits.iter().flat_map(|hit| repeat_n(hit.distance, count(hit.id.0 as usize)));
                reaches.push(std::iter::once(0.0).chain(others).nth(k - 1));
            }
        }
        Ok(reaches)
    }

    fn clusters(&mut self, is_dense: &Arc<[bool]>, delta: f64) -> Result<Vec<Option<usize>>> {
        let (mut clusters, mut count) = (vec![None; is_dense.len()], 0);
        let mut unreached = is_dense.iter().filter(|&&is_dense| is_dense).count();
        let at_once = queries_at_once(is_dense.len());
        // The filter sees records close as they are reached, so that each search returns only new ones.
        let open: Arc<[AtomicBool]> = is_dense.iter().map(|&is_dense| is_dense.into()).collect();
        let close = |row: usize| open[row].swap(false, Ordering::Relaxed);
        let seen = Arc::clone(&open);
        let onwards = Search::within(delta).filter(move |id| seen[id.0 as usize].load(Ordering::Relaxed));
        for seed in 0..is_dense.len() {
            if !close(seed) {
                continue;
            }
            (clusters[seed], unreached) = (Some(count), unreached - 1);
            let mut frontier = vec![seed];
            while !frontier.is_empty() && unreached > 0 {
                let rows = frontier.split_off(frontier.len().saturating_sub(at_once));
                for row in self.search(&rows, &onwards)?.flatten().map(|hit| hit.id.0 as usize) {
                    if close(row) {
                        clusters[row] = Some(count);
                        frontier.push(row);
                        unreached -= 1;
                    }
                }
            }
            count += 1;
        }
        let sparse: Vec<usize> = (0..is_dense.len()).filter(|&row| !is_dense[row]).collect();
        let dense = Arc::clone(is_dense);
        let search = Search::within(delta).filter(move |id| dense[id.0 as usize]);
        for rows in sparse.chunks(at_once) {
            for (hits, &row) in self.search(rows, &search)?.zip(rows) {
                clusters[row] = hits.first().and_then(|hit| clusters[hit.id.0 as usize]);
            }
        }
        self.progress.report(2 * is_dense.len(), 2 * is_dense.len())?;
        Ok(clusters)
    }
}

/// A fitted [`Density`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DensityModel {
    clustering: Clustering,
    delta: f64,
}

impl DensityModel {
    /// The clusters of the table it was fitted on.
    pub fn clustering(&self) -> &Clustering {
        &self.clustering
    }

    /// The δ that was given or chosen.
    pub fn delta(&self) -> f64 {
        self.delta
    }
}
