//! The distances among a bounded sample of rows.

use rayon::prelude::*;
use sain_encode::{FittedMetric, Point, Points};
use sain_stats::{sample_rows, stream};

/// The most rows whose distances are all held, unless the user says otherwise: 16 MB of them.
pub(super) const DEFAULT_SAMPLE: usize = 2000;

/// Records that share no criterion are as far apart as records can be.
pub(super) fn distance(metric: &FittedMetric, a: Point, b: Point) -> f64 {
    metric.distance(a, b).unwrap_or(1.0)
}

/// At most `most` of `rows`, in their order.
pub(super) fn sample(rows: &[usize], most: usize, seed: u64) -> Vec<usize> {
    sample_rows(&mut stream(seed, 0), rows.len(), most).into_iter().map(|at| rows[at]).collect()
}

/// A square table of distances, indexed by position in [`Self::rows`].
pub(super) struct Pairs {
    pub(super) rows: Vec<usize>,
    distances: Vec<f32>,
}

impl Pairs {
    pub(super) fn new(metric: &FittedMetric, points: &Points, rows: Vec<usize>) -> Self {
        let count = rows.len();
        let mut distances = vec![0.0; count * count];
        distances.par_chunks_mut(count.max(1)).enumerate().for_each(|(a, line)| {
            for (cell, &other) in line.iter_mut().zip(&rows[..a]) {
                *cell = distance(metric, points.get(rows[a]), points.get(other)) as f32;
            }
        });
        for a in 0..count {
            (0..a).for_each(|b| distances[b * count + a] = distances[a * count + b]);
        }
        Self { rows, distances }
    }

    pub(super) fn len(&self) -> usize {
        self.rows.len()
    }

    pub(super) fn from(&self, a: usize) -> &[f32] {
        &self.distances[a * self.len()..][..self.len()]
    }

    /// Rousseeuw's silhouette of each position, or `None` with fewer than two clusters.
    pub(super) fn silhouettes(&self, clusters: &[usize]) -> Option<Vec<f64>> {
        let mut sizes = vec![0.0; clusters.iter().max()? + 1];
        clusters.iter().for_each(|&cluster| sizes[cluster] += 1.0);
        let silhouette = |at: usize| {
            let (own, mut sums) = (clusters[at], vec![0.0; sizes.len()]);
            self.from(at)
                .iter()
                .zip(clusters)
                .for_each(|(&distance, &cluster)| sums[cluster] += f64::from(distance));
            let others = (0..sizes.len()).filter(|&other| other != own && sizes[other] > 0.0);
            let next = others.map(|other| sums[other] / sizes[other]).reduce(f64::min)?;
            let inside = sums[own] / (sizes[own] - 1.0);
            Some(if sizes[own] > 1.0 && inside.max(next) > 0.0 {
                (next - inside) / inside.max(next)
            } else {
                0.0
            })
        };
        (0..self.len()).into_par_iter().map(silhouette).collect()
    }
}
