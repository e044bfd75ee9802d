//! The sets of rows that are never split: groups, and copies of a row.

use std::collections::HashMap;
use std::hash::Hash;

use sain_core::{Cells, Cohort, DisjointSets, Table};

/// Equal rows are copies when fewer chance matches than this are expected among all the rows.
/// The margin is wide because the expectation takes the columns to be independent.
const CHANCE_MATCHES: f64 = 1e-3;

/// The sets of rows that a split keeps together, numbered from 0 as they first appear.
#[derive(Clone, Debug, PartialEq)]
pub struct Units {
    /// Each row's unit.
    pub of_row: Vec<usize>,
    count: usize,
}

impl Units {
    /// Groups and copies, with notes on both.
    pub fn of(cohort: &Cohort) -> (Self, Vec<String>) {
        let (patients, mut notes) = (Self::new(cohort.patients()), Vec::new());
        if patients.len() < cohort.len() {
            notes.push(format!(
                "the {} records form {} groups, and no group is split",
                cohort.len(),
                patients.len()
            ));
        }
        let mut sets = DisjointSets::new(patients.len());
        for (row, first) in Self::copies(cohort.table()) {
            sets.join(patients.of_row[row], patients.of_row[first]);
        }
        let units = Self::new(patients.of_row.iter().map(|&patient| sets.root(patient)));
        if units.len() < patients.len() {
            let joined = patients.len() - units.len();
            notes.push(format!("{joined} records copy another in every criterion, and stay with it"));
        }
        (units, notes)
    }

    /// Each row that repeats an earlier one beyond chance, with that earlier row.
    pub fn copies(table: &Table) -> Vec<(usize, usize)> {
        let (distinct, repeats): (Vec<_>, Vec<_>) =
            table.originals().into_iter().enumerate().partition(|(row, first)| row == first);
        let mut suspects = Vec::from_iter(repeats.into_iter().map(|pair| (pair, table.len() as f64)));
        for column in table.columns() {
            if suspects.iter().all(|(_, expected)| *expected < CHANCE_MATCHES) {
                break;
            }
            let Ok(values) = table.with_columns([column.clone()]).map(|alone| alone.originals()) else {
                continue;
            };
            // Counting distinct rows keeps the copies from making their own values look common.
            let mut counts = vec![0; table.len()];
            distinct.iter().for_each(|&(row, _)| counts[values[row]] += 1);
            // A shared recording or text is as good as many cells.
            let is_varied = 2 * counts.iter().filter(|&&count| count > 0).count() > distinct.len();
            let strength = if is_varied && matches!(column.cells(), Cells::Values(_)) { 4 } else { 1 };
            // Gaps come in runs, so a shared gap is no evidence.
            for ((_, first), expected) in
                suspects.iter_mut().filter(|((_, first), _)| !column.is_missing(*first))
            {
                *expected *= (f64::from(counts[values[*first]]) / distinct.len() as f64).powi(strength);
            }
        }
        suspects
            .into_iter()
            .filter(|(_, expected)| *expected < CHANCE_MATCHES)
            .map(|(pair, _)| pair)
            .collect()
    }

    pub(super) fn ignoring_groups(cohort: &Cohort) -> (Self, Vec<String>) {
        let is_related = Self::of(cohort).0.len() < cohort.len();
        let note = "the folds split groups or copies of a record, so the scores may be far too high";
        (Self::new(0..cohort.len()), Vec::from_iter(is_related.then(|| note.to_owned())))
    }

    /// A unit for each distinct key.
    pub fn new(keys: impl IntoIterator<Item = usize>) -> Self {
        let of_row = numbered(keys);
        Self { count: of_row.iter().max().map_or(0, |last| last + 1), of_row }
    }

    /// The number of units.
    pub fn len(&self) -> usize {
        self.count
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Each unit's rows, in rising order.
    pub fn members(&self) -> Vec<Vec<usize>> {
        let mut members = vec![Vec::new(); self.count];
        self.of_row.iter().enumerate().for_each(|(row, &unit)| members[unit].push(row));
        members
    }
}

/// Numbers the distinct keys from 0, as they first appear.
pub(super) fn numbered<K: Hash + Eq>(keys: impl IntoIterator<Item = K>) -> Vec<usize> {
    let mut known = HashMap::new();
    let number = |key| {
        let next = known.len();
        *known.entry(key).or_insert(next)
    };
    keys.into_iter().map(number).collect()
}
