//! k-medoids by eager swaps, after Schubert and Rousseeuw's FasterPAM.

use rayon::prelude::*;
use sain_core::{DEFAULT_SEED, Error, Progress, Result, Table};
use sain_encode::{FittedMetric, Metric, Points};
use serde::{Deserialize, Serialize};

use super::Clustering;
use super::describe::Encoded;
use super::pairs::{DEFAULT_SAMPLE, Pairs, distance, sample};

/// A sample of this many rows takes 1.6 GB.
const MOST_SAMPLE: usize = 20_000;
/// A swap must gain more than rounding could.
const LEAST_GAIN: f64 = 1e-9;

/// Each k that was tried, with its mean silhouette.
type Silhouettes = Vec<(usize, f64)>;

/// Divides records among `k` of their own number, the medoids, so that the distances to them are small.
///
/// Medoids and silhouettes come from at most [`Self::sample`] rows; every row then joins its nearest medoid.
///
/// ```
/// use sain_core::{Column, Table};
/// let table = Table::new([Column::numeric("age", [20.0, 22.0, 25.0, 70.0, 71.0, 75.0, 77.0])])?;
/// let model = sain_infer::KMedoids::new().fit(&table)?;
/// let clusters = &model.clustering().clusters;
/// assert_eq!((clusters.len(), clusters[1].medoid.0), (2, 1));
/// assert_eq!(clusters[1].distinctions[0].to_string(), "age: median 22 against 73");
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KMedoids {
    least: usize,
    most: usize,
    sample: usize,
    seed: u64,
    metric: Metric,
    #[serde(skip)]
    progress: Progress,
}

impl Default for KMedoids {
    fn default() -> Self {
        let (metric, progress) = Default::default();
        Self { least: 2, most: 10, sample: DEFAULT_SAMPLE, seed: DEFAULT_SEED, metric, progress }
    }
}

impl KMedoids {
    /// Chooses k from 2 to 10 by the mean silhouette.
    pub fn new() -> Self {
        Self::default()
    }

    /// Fixes the number of clusters. A table with fewer distinct rows gives fewer.
    pub fn k(self, k: usize) -> Self {
        self.k_range(k..=k)
    }

    /// Chooses the k in this range with the greatest mean silhouette.
    pub fn k_range(self, range: std::ops::RangeInclusive<usize>) -> Self {
        Self { least: *range.start(), most: *range.end(), ..self }
    }

    /// Sets the most rows whose distances are all held: 2,000 by default, and at most 20,000.
    pub fn sample(self, sample: usize) -> Self {
        Self { sample, ..self }
    }

    /// Seeds the sample.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Sets the scales, weights and missing rule of the distance.
    pub fn metric(self, metric: Metric) -> Self {
        Self { metric, ..self }
    }

    /// Reports each k that has been tried.
    pub fn progress(self, progress: Progress) -> Self {
        Self { progress, ..self }
    }

    /// Clusters the table's rows on its criteria.
    pub fn fit(&self, table: &Table) -> Result<KMedoidsModel> {
        if !(1..=MOST_SAMPLE).contains(&self.sample) {
            return Err(Error::parameter("the sample", self.sample, format!("from 1 to {MOST_SAMPLE}")));
        }
        if !(1..=self.most.min(self.sample)).contains(&self.least) {
            return Err(Error::parameter(
                "k",
                self.least,
                format!("from 1 to {}", self.most.clamp(1, self.sample)),
            ));
        }
        let encoded = Encoded::new(table, &self.metric)?;
        encoded.metric.checked(|| self.fit_encoded(&encoded))
    }

    fn fit_encoded(&self, encoded: &Encoded) -> Result<KMedoidsModel> {
        let rows = sample(&encoded.known_rows(), self.sample, self.seed);
        if rows.is_empty() {
            return Err(Error::too_few("there is no record to cluster", "add records"));
        }
        let pairs = Pairs::new(&encoded.metric, &encoded.points, rows);
        let (chosen, by_k) = self.choose(&pairs)?;
        let mut medoids: Vec<usize> = chosen.iter().map(|&at| pairs.rows[at]).collect();
        medoids.sort_unstable();
        let centres = encoded.table.select(&medoids);
        let mut assignments = assign(&encoded.metric, &centres, &encoded.table, &encoded.points)?;
        // With gaps, some missing rules put a record no nearer to itself than to another.
        medoids.iter().enumerate().for_each(|(cluster, &row)| assignments[row] = Some(cluster));
        let by_row = medoids.clone();
        let clustering = encoded.describe(assignments, &mut medoids, &pairs);
        let clusters = by_row.iter().filter_map(|&row| clustering.assignments[row]).collect();
        Ok(KMedoidsModel { clustering, by_k, metric: encoded.metric.clone(), centres, clusters })
    }

    /// The best medoids, and the mean silhouette of each k. Each k starts from the one before.
    fn choose(&self, pairs: &Pairs) -> Result<(Vec<usize>, Silhouettes)> {
        let (mut state, mut by_k) = (State::new(pairs), Vec::new());
        let mut best: Option<(f64, Vec<usize>)> = None;
        while state.medoids.len() < self.most && state.add_medoid() {
            let k = state.medoids.len();
            if k >= self.least {
                state.swap_while_better();
                let clusters: Vec<usize> = state.near.iter().map(|near| near.cluster).collect();
                let silhouette =
                    pairs.silhouettes(&clusters).map_or(0.0, |each| sain_stats::mean(&each, None));
                by_k.push((k, silhouette));
                if best.as_ref().is_none_or(|(best, _)| silhouette > best + LEAST_GAIN) {
                    best = Some((silhouette, state.medoids.clone()));
                }
                self.progress.report(k - self.least + 1, self.most - self.least + 1)?;
            }
        }
        Ok((best.map_or(state.medoids, |(_, medoids)| medoids), by_k))
    }
}

/// Each row's nearest centre; the first of them in a tie.
fn assign(
    metric: &FittedMetric,
    centres: &Table,
    table: &Table,
    points: &Points,
) -> Result<Vec<Option<usize>>> {
    let centres = metric.encode(centres)?;
    let nearest = |row: usize| {
        let distances = (0..centres.len()).map(|at| (at, distance(metric, points.get(row), centres.get(at))));
        distances.min_by(|a, b| a.1.total_cmp(&b.1)).filter(|_| !table.is_blank(row)).map(|(at, _)| at)
    };
    metric.checked(|| Ok((0..table.len()).into_par_iter().map(nearest).collect()))
}

/// A record's nearest medoid, and its distances to that one and the next.
#[derive(Clone, Copy)]
struct Near {
    cluster: usize,
    first: f32,
    second: f32,
}

impl Near {
    /// Further than any distance, which is at most 1.
    const NONE: Self = Self { cluster: 0, first: 2.0, second: 2.0 };

    fn meet(&mut self, cluster: usize, distance: f32) {
        if distance < self.first {
            *self = Self { cluster, first: distance, second: self.first };
        } else {
            self.second = self.second.min(distance);
        }
    }
}

struct State<'a> {
    pairs: &'a Pairs,
    medoids: Vec<usize>,
    near: Vec<Near>,
}

impl<'a> State<'a> {
    fn new(pairs: &'a Pairs) -> Self {
        Self { pairs, medoids: Vec::new(), near: vec![Near::NONE; pairs.len()] }
    }

    fn meet(&mut self, cluster: usize) {
        let distances = self.pairs.from(self.medoids[cluster]);
        self.near.iter_mut().zip(distances).for_each(|(near, &distance)| near.meet(cluster, distance));
    }

    /// Adds the record that lowers the total distance most, unless none does.
    fn add_medoid(&mut self) -> bool {
        let gain = |candidate: usize| {
            let distances = self.pairs.from(candidate).iter().zip(&self.near);
            distances.map(|(&distance, near)| f64::from((near.first - distance).max(0.0))).sum::<f64>()
        };
        let gains: Vec<f64> = (0..self.pairs.len()).into_par_iter().map(gain).collect();
        let best = (0..gains.len()).min_by(|&a, &b| gains[b].total_cmp(&gains[a]));
        let Some(best) = best.filter(|&best| gains[best] > 0.0) else { return false };
        self.medoids.push(best);
        self.meet(self.medoids.len() - 1);
        true
    }

    /// The medoid that `candidate` best replaces, and the change in the total distance, in one pass.
    fn best_swap(&self, candidate: usize) -> (usize, f64) {
        let (mut shared, mut losses) = (0.0, vec![0.0; self.medoids.len()]);
        for (&distance, near) in self.pairs.from(candidate).iter().zip(&self.near) {
            let kept = f64::from(distance.min(near.first));
            shared += kept - f64::from(near.first);
            losses[near.cluster] += f64::from(distance.min(near.second)) - kept;
        }
        let least = (0..losses.len()).min_by(|&a, &b| losses[a].total_cmp(&losses[b])).unwrap_or(0);
        (least, shared + losses[least])
    }

    fn swap_while_better(&mut self) {
        let mut since_swap = 0;
        for candidate in (0..self.pairs.len()).cycle() {
            let (cluster, change) = self.best_swap(candidate);
            if change < -LEAST_GAIN {
                self.medoids[cluster] = candidate;
                self.near.fill(Near::NONE);
                (0..self.medoids.len()).for_each(|cluster| self.meet(cluster));
                since_swap = 0;
            }
            since_swap += 1;
            if since_swap >= self.pairs.len() {
                break;
            }
        }
    }
}

/// A fitted [`KMedoids`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KMedoidsModel {
    clustering: Clustering,
    by_k: Silhouettes,
    metric: FittedMetric,
    /// The medoids in row order, which settles ties, and each one's cluster.
    centres: Table,
    clusters: Vec<usize>,
}

impl KMedoidsModel {
    /// The clusters of the table it was fitted on.
    pub fn clustering(&self) -> &Clustering {
        &self.clustering
    }

    /// Each k that was tried, with its mean silhouette.
    pub fn silhouettes_by_k(&self) -> &[(usize, f64)] {
        &self.by_k
    }

    /// The cluster of each row's nearest medoid. A blank row has none.
    pub fn predict(&self, queries: &Table) -> Result<Vec<Option<usize>>> {
        let queries = queries.conform(self.metric.schema())?;
        let nearest = assign(&self.metric, &self.centres, &queries, &self.metric.encode(&queries)?)?;
        Ok(nearest.into_iter().map(|centre| centre.map(|centre| self.clusters[centre])).collect())
    }
}
