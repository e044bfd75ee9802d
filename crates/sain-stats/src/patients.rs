use rand::seq::SliceRandom;
use rand::{Rng, RngExt};
use sain_core::Cohort;

use crate::sample_rows;

/// The rows of each patient, for counting and drawing patients in place of rows.
///
/// ```
/// let patients = sain_stats::Patients::new(3, Some(&[7, 4, 7]));
/// assert_eq!(Vec::from_iter(patients.iter()), [&[0, 2][..], &[1]]);
/// assert_eq!(patients.shared_weights(None), [0.5, 1.0, 0.5]);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Patients {
    /// Patient after patient.
    rows: Vec<usize>,
    /// Where each patient's rows start, and where the last end.
    starts: Vec<usize>,
}

impl Patients {
    /// The patients of `rows` rows, in their order of first appearance. Without `groups`, each row is one.
    ///
    /// # Panics
    /// If there are fewer groups than rows.
    pub fn new(rows: usize, groups: Option<&[usize]>) -> Self {
        let mut order = Vec::from_iter(0..rows);
        let Some(groups) = groups else { return Self { rows: order, starts: Vec::from_iter(0..=rows) } };
        order.sort_by_key(|&row| groups[row]);
        let mut members = Vec::from_iter(order.chunk_by(|&a, &b| groups[a] == groups[b]));
        members.sort_unstable_by_key(|rows| rows[0]);
        let mut starts = vec![0];
        for rows in &members {
            starts.push(starts[starts.len() - 1] + rows.len());
        }
        Self { rows: members.concat(), starts }
    }

    /// The patients of a cohort.
    pub fn of(cohort: &Cohort) -> Self {
        Self::new(cohort.len(), cohort.groups())
    }

    /// The number of patients.
    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Whether some patient has several rows.
    pub fn repeat(&self) -> bool {
        self.len() < self.rows.len()
    }

    /// One patient's rows, in rising order.
    pub fn rows(&self, patient: usize) -> &[usize] {
        &self.rows[self.starts[patient]..self.starts[patient + 1]]
    }

    /// Each patient's rows.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[usize]> {
        (0..self.len()).map(|patient| self.rows(patient))
    }

    /// Each row's weight divided by its patient's number of rows, so that a patient counts once.
    pub fn shared_weights(&self, weights: Option<&[f64]>) -> Vec<f64> {
        let mut shared = weights.map_or_else(|| vec![1.0; self.rows.len()], <[f64]>::to_vec);
        for rows in self.iter() {
            rows.iter().for_each(|&row| shared[row] /= rows.len() as f64);
        }
        shared
    }

    /// Given each row's follow-up time, the number of patients who are still followed just before any time.
    pub fn at_risk(&self, times: &[f64]) -> impl Fn(f64) -> f64 + use<> {
        let last_time = |rows: &[usize]| rows.iter().map(|&row| times[row]).fold(f64::MIN, f64::max);
        let mut ends = Vec::from_iter(self.iter().map(last_time));
        ends.sort_unstable_by(f64::total_cmp);
        move |time| (ends.len() - ends.partition_point(|&end| end < time)) as f64
    }

    /// The rows of patients drawn without replacement, in rising order: `most_rows` of them, or all.
    /// Only the last patient drawn may give a part of their rows.
    pub fn sample(&self, rng: &mut impl Rng, most_rows: usize) -> Vec<usize> {
        if !self.repeat() || self.rows.len() <= most_rows {
            return sample_rows(rng, self.rows.len(), most_rows);
        }
        let mut patients = Vec::from_iter(0..self.len());
        let (drawn, _) = patients.partial_shuffle(rng, most_rows.min(self.len()));
        let mut rows = Vec::from_iter(drawn.iter().flat_map(|&it| self.rows(it)).copied().take(most_rows));
        rows.sort_unstable();
        rows
    }

    /// A bootstrap sample of patients, which stops early once it has `most_rows` rows.
    /// Gives each row that was drawn, in rising order, with the number of times.
    pub fn bootstrap(&self, rng: &mut impl Rng, most_rows: usize) -> Vec<(usize, usize)> {
        let mut drawn = Vec::new();
        for _ in 0..self.len() {
            if drawn.len() >= most_rows {
                break;
            }
            drawn.extend_from_slice(self.rows(rng.random_range(0..self.len())));
        }
        drawn.sort_unstable();
        drawn.chunk_by(|a, b| a == b).map(|copies| (copies[0], copies.len())).collect()
    }
}
