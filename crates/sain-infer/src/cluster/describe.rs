//! From each row's cluster to a [`Clustering`].

use std::cmp::Reverse;

use rayon::prelude::*;
use sain_core::{Column, Table};
use sain_encode::{FittedMetric, Points};
use sain_stats::{Moments, rising_order};

use super::pairs::Pairs;
use super::{Cluster, Clustering, Difference, Distinction};
use crate::Score;
use crate::contrast::{Case, contrasts};

const MOST_DISTINCTIONS: usize = 5;
/// Numbers with no more values than this are codes, which a share describes better than a median.
const MOST_CODES: usize = 4;

/// A table's criteria with their encoding.
pub(super) struct Encoded {
    pub(super) table: Table,
    pub(super) metric: FittedMetric,
    pub(super) points: Points,
}

impl Encoded {
    pub(super) fn new(table: &Table, metric: &sain_encode::Metric) -> sain_core::Result<Self> {
        let table = table.identified()?;
        let (table, metric) = (table.criteria(), metric.fit(&table)?);
        Ok(Self { points: metric.encode(&table)?, table, metric })
    }

    /// The rows that have something to be clustered on.
    pub(super) fn known_rows(&self) -> Vec<usize> {
        (0..self.table.len()).filter(|&row| !self.table.is_blank(row)).collect()
    }

    /// Puts the clusters, and with them `medoids`, in order of size. Every row of `pairs` is in a cluster.
    pub(super) fn describe(
        &self,
        mut assignments: Vec<Option<usize>>,
        medoids: &mut [usize],
        pairs: &Pairs,
    ) -> Clustering {
        let count = medoids.len();
        let mut sizes = vec![0; count];
        assignments.iter().flatten().for_each(|&cluster| sizes[cluster] += 1);
        let mut order: Vec<(Reverse<usize>, usize, usize)> =
            (0..count).map(|at| (Reverse(sizes[at]), medoids[at], at)).collect();
        order.sort_unstable();
        let mut ranks = vec![0; count];
        for (rank, &(Reverse(size), medoid, old)) in order.iter().enumerate() {
            (ranks[old], sizes[rank], medoids[rank]) = (rank, size, medoid);
        }
        assignments.iter_mut().flatten().for_each(|cluster| *cluster = ranks[*cluster]);

        let sampled: Vec<usize> = pairs.rows.iter().filter_map(|&row| assignments[row]).collect();
        let (mut silhouettes, mut means) = (vec![None; assignments.len()], vec![Moments::default(); count]);
        for (at, silhouette) in pairs.silhouettes(&sampled).into_iter().flatten().enumerate() {
            silhouettes[pairs.rows[at]] = Some(silhouette);
            means[sampled[at]].add(silhouette, 1.0);
        }
        let mean = |moments: Moments| (moments.weight() > 0.0).then(|| moments.mean());
        let cluster = |(at, distinctions): (usize, Vec<Distinction>)| Cluster {
            size: sizes[at],
            medoid: self.table.ids()[medoids[at]],
            record: self.table.record(medoids[at]),
            silhouette: mean(means[at]),
            distinctions,
        };
        Clustering {
            clusters: self.distinctions(&assignments, count).into_iter().enumerate().map(cluster).collect(),
            ids: self.table.ids().to_vec(),
            assignments,
            silhouettes,
            silhouette: mean(means.iter().fold(Moments::default(), |all, one| all.merged(one))),
        }
    }

    fn distinctions(&self, assignments: &[Option<usize>], count: usize) -> Vec<Vec<Distinction>> {
        let case = |row: usize| Case {
            point: self.points.get(row),
            class: assignments[row].unwrap_or(count),
            weight: 1.0,
            people: 1.0,
        };
        let contrasts = contrasts(&self.metric, &Vec::from_iter((0..assignments.len()).map(case)), count + 1);
        let mut members = vec![Vec::new(); count];
        assignments
            .iter()
            .enumerate()
            .for_each(|(row, cluster)| cluster.iter().for_each(|&at| members[at].push(row)));
        let summaries: Vec<_> = self.table.columns().iter().map(|_| std::sync::OnceLock::new()).collect();
        let of_cluster = |cluster: usize| {
            let score = |at: usize| {
                let score =
                    contrasts[at].against_rest(cluster, Score::SignalToNoise, contrasts[at].variance())?;
                (score > 0.0 && self.metric.weights()[at] > 0.0).then_some((at, score))
            };
            let mut scores: Vec<(usize, f64)> = (0..contrasts.len()).filter_map(score).collect();
            scores.sort_by(|a, b| b.1.total_cmp(&a.1));
            let distinction = |(at, score): (usize, f64)| {
                let column = &self.table.columns()[at];
                let summary = summaries[at].get_or_init(|| Summary::new(column));
                let difference =
                    summary.as_ref().and_then(|summary| summary.difference(column, &members[cluster]));
                Distinction { criterion: column.name().into(), score, difference }
            };
            scores.into_iter().take(MOST_DISTINCTIONS).map(distinction).collect()
        };
        (0..count).into_par_iter().map(of_cluster).collect()
    }
}

/// A whole column, arranged so that comparing a cluster with the rest takes time only in the cluster's size.
enum Summary {
    Numbers { sorted: Vec<f64>, ranks: Vec<Option<usize>> },
    Categories { labels: sain_core::Labels, counts: Vec<usize>, known: usize },
}

impl Summary {
    fn new(column: &Column) -> Option<Self> {
        if let Some(numbers) = column.numbers().filter(|_| column.kind().holds_numbers()) {
            let (order, mut ranks) = (rising_order(&numbers), vec![None; numbers.len()]);
            order.iter().enumerate().for_each(|(rank, &row)| ranks[row] = Some(rank));
            let sorted: Vec<f64> = order.iter().map(|&row| numbers[row]).collect();
            if sorted.chunk_by(|a, b| a == b).count() > MOST_CODES {
                return Some(Self::Numbers { sorted, ranks });
            }
        }
        let labels = column.kind().is_scalar().then(|| column.to_labels())?;
        let counts = labels.counts();
        Some(Self::Categories { labels, known: counts.iter().sum(), counts })
    }

    fn difference(&self, column: &Column, members: &[usize]) -> Option<Difference> {
        match self {
            Self::Numbers { sorted, ranks } => {
                let mut own: Vec<usize> = members.iter().filter_map(|&row| ranks[row]).collect();
                own.sort_unstable();
                let median = |count: usize, nth: &dyn Fn(usize) -> usize| {
                    (count > 0).then(|| sorted[nth((count - 1) / 2)].midpoint(sorted[nth(count / 2)]))
                };
                let nth_other =
                    |nth: usize| own.iter().fold(nth, |rank, &taken| rank + usize::from(taken <= rank));
                let inside = median(own.len(), &|nth| own[nth])?;
                Some(Difference::Median { inside, outside: median(sorted.len() - own.len(), &nth_other)? })
            }
            Self::Categories { labels, counts, known } => {
                let mut own: Vec<(usize, usize)> =
                    members.iter().filter_map(|&row| Some((labels.code(row)?, row))).collect();
                own.sort_unstable();
                let shares = own.chunk_by(|a, b| a.0 == b.0).map(|run| {
                    let outside = (counts[run[0].0] - run.len()) as f64 / (known - own.len()).max(1) as f64;
                    (run[0].1, run.len() as f64 / own.len() as f64, outside)
                });
                let (row, inside, outside) = shares.max_by(|a, b| (a.1 - a.2).total_cmp(&(b.1 - b.2)))?;
                Some(Difference::Share { value: column.get(row), inside, outside })
            }
        }
    }
}
