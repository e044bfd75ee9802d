use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use crate::ScalarDistance;

/// An ordered column with more distinct values than this is summarised by the means of as many runs.
const MOST_POINTS: usize = 4096;
/// A power of two, so that a value's step is found without rounding.
const STEPS: usize = 1024;

/// A column's frozen distribution, from which the `expected` rule takes mean distances.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Spread {
    points: Vec<Point>,
    /// The mean distance between two of the column's values.
    pub(crate) between_two: f64,
    #[serde(skip)]
    shortcuts: Shortcuts,
}

/// What spares each term a pass over the points. It follows from them, and is made when first needed.
#[derive(Clone, Debug, Default)]
struct Shortcuts {
    /// How many points lie at or below each of [`STEPS`] even steps from 0 to 1.
    counts: OnceLock<Vec<u32>>,
    /// The mean distance from each category's code.
    means: OnceLock<Vec<f64>>,
}

impl PartialEq for Shortcuts {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Point {
    at: f64,
    share: f64,
    /// The share of the values up to and including this one.
    share_so_far: f64,
    /// The sum of `share × at` over those values.
    moment_so_far: f64,
}

impl Spread {
    pub(crate) fn fit(distance: &ScalarDistance, coordinates: impl Iterator<Item = f64>) -> Self {
        let mut sorted: Vec<f64> = coordinates.filter(|x| !x.is_nan()).collect();
        if distance.is_ordered() {
            sorted.iter_mut().for_each(|x| *x = x.clamp(0.0, 1.0));
        }
        sorted.sort_unstable_by(f64::total_cmp);
        let ties = || sorted.chunk_by(|a, b| a == b);
        let least_run = match distance.is_ordered() && ties().count() > MOST_POINTS {
            true => sorted.len() / MOST_POINTS,
            false => 1,
        };
        let (mut points, mut last, mut start, mut end) = (Vec::new(), Point::default(), 0, 0);
        for tie in ties() {
            end += tie.len();
            if end - start >= least_run || end == sorted.len() {
                let run = &sorted[start..end];
                let at =
                    if run.len() == tie.len() { tie[0] } else { run.iter().sum::<f64>() / run.len() as f64 };
                let (share, share_so_far) =
                    (run.len() as f64 / sorted.len() as f64, end as f64 / sorted.len() as f64);
                last = Point { at, share, share_so_far, moment_so_far: last.moment_so_far + share * at };
                points.push(last);
                start = end;
            }
        }
        let mut spread = Self { points, between_two: 0.0, shortcuts: Shortcuts::default() };
        spread.between_two = spread.points.iter().map(|p| p.share * spread.mean_from(distance, p.at)).sum();
        spread.between_two = spread.between_two.clamp(0.0, 1.0);
        spread
    }

    /// The mean distance from `x` to the column's values, which is 1 if it has none.
    pub(crate) fn mean_from(&self, distance: &ScalarDistance, x: f64) -> f64 {
        let codes = match distance {
            ScalarDistance::Matrix(rows) => rows.len(),
            ScalarDistance::Mismatch => self.points.len(),
            _ => 0,
        };
        if x as usize >= codes || x as usize as f64 != x {
            return self.compute_mean(distance, x);
        }
        let all = || (0..codes).map(|code| self.compute_mean(distance, code as f64)).collect();
        self.shortcuts.means.get_or_init(all)[x as usize]
    }

    fn compute_mean(&self, distance: &ScalarDistance, x: f64) -> f64 {
        let mean = match distance {
            _ if self.points.is_empty() => 1.0,
            ScalarDistance::Difference if (0.0..=1.0).contains(&x) => self.mean_difference(x),
            ScalarDistance::Difference => self.mean_capped_difference(x.clamp(-1.0, 2.0)),
            // For different values the lattice distance is (1 + |x − y| − |1 − x − y|) / 2.
            ScalarDistance::Lattice => {
                let x = x.clamp(0.0, 1.0);
                (1.0 + self.mean_difference(x) - self.mean_difference(1.0 - x)) / 2.0
                    - self.share_at(x) * x.min(1.0 - x)
            }
            ScalarDistance::Mismatch | ScalarDistance::Presence => 1.0 - self.share_at(x),
            ScalarDistance::Matrix(_) => {
                self.points.iter().map(|p| p.share * distance.between(x, p.at).unwrap_or(0.0)).sum()
            }
        };
        mean.clamp(0.0, 1.0)
    }

    /// The value from which the mean absolute difference is least.
    pub(crate) fn median(&self) -> f64 {
        self.points
            .get(self.points.partition_point(|point| point.share_so_far < 0.5))
            .map_or(0.5, |point| point.at)
    }

    pub(crate) fn is_valid(&self) -> bool {
        let is_share = |share: f64| (0.0..=1.0).contains(&share);
        is_share(self.between_two)
            && self.points.is_sorted_by(|a, b| a.at <= b.at)
            && self.points.iter().all(|point| {
                is_share(point.share)
                    && is_share(point.share_so_far)
                    && point.at.is_finite()
                    && point.moment_so_far.is_finite()
            })
    }

    /// For an `x` outside [0, 1], from which the far values are more than 1 away.
    fn mean_capped_difference(&self, x: f64) -> f64 {
        let edge = if x > 1.0 { x - 1.0 } else { x + 1.0 };
        let (below, all) = (self.up_to(edge), self.points.last().copied().unwrap_or_default());
        let excess = match x > 1.0 {
            true => edge * below.share_so_far - below.moment_so_far,
            false => all.moment_so_far - below.moment_so_far - edge * (1.0 - below.share_so_far),
        };
        self.mean_difference(x) - excess
    }

    fn up_to(&self, x: f64) -> Point {
        let count = |points: &[Point], x: f64| points.partition_point(|point| point.at <= x);
        let (mut first, mut end) = (0, self.points.len());
        if end > STEPS / 8 && (0.0..1.0).contains(&x) {
            let all =
                || (0..=STEPS).map(|step| count(&self.points, step as f64 / STEPS as f64) as u32).collect();
            let (counts, step) = (self.shortcuts.counts.get_or_init(all), (x * STEPS as f64) as usize);
            (first, end) = (counts[step] as usize, counts[step + 1] as usize);
        }
        self.points[..first + count(&self.points[first..end], x)].last().copied().unwrap_or_default()
    }

    pub(crate) fn share_at(&self, x: f64) -> f64 {
        Some(self.up_to(x)).filter(|point| point.at == x).map_or(0.0, |point| point.share)
    }

    fn mean_difference(&self, x: f64) -> f64 {
        let (below, all) = (self.up_to(x), self.points.last().copied().unwrap_or_default());
        x * (2.0 * below.share_so_far - 1.0) + all.moment_so_far - 2.0 * below.moment_so_far
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shortcuts_give_the_mean_over_the_values() {
        let matrix =
            (0..40).map(|a: i32| (0..40).map(|b| f64::from((a - b).abs()) / 50.0).collect()).collect();
        let squares = Vec::from_iter((0..=2048).map(|at| (f64::from(at) / 2048.0).powi(2)));
        let codes = Vec::from_iter((0..500).map(|at| f64::from(at * at % 43)));
        for (distance, values) in [
            (ScalarDistance::Difference, &squares),
            (ScalarDistance::Mismatch, &codes),
            (ScalarDistance::Matrix(matrix), &codes),
        ] {
            let spread = Spread::fit(&distance, values.iter().copied());
            for &x in values.iter().step_by(4).chain(&[-1.0, 0.3, 2.0]) {
                let sum: f64 = values.iter().filter_map(|&value| distance.between(x, value)).sum();
                assert!((spread.mean_from(&distance, x) - sum / values.len() as f64).abs() < 1e-12, "{x}");
            }
        }
    }
}
