//! The sets of rows that are never split: groups, and copies of a row.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use sain_core::{Cells, Cohort, Column, Table, Value};

/// Equal rows are copies when fewer chance matches than this are expected among all the rows.
/// The margin is wide because the expectation takes the columns to be independent.
const CHANCE_MATCHES: f64 = 1e-3;

/// Each row's unit, numbered from 0 as they first appear.
#[derive(Clone, Debug, PartialEq)]
pub struct Units {
    /// Each row's unit.
    pub of_row: Vec<usize>,
    count: usize,
}

impl Units {
    /// Groups and copies, with notes on both.
    pub fn of(cohort: &Cohort) -> (Self, Vec<String>) {
        let (mut links, mut notes) = (Links((0..cohort.len()).collect()), Vec::new());
        if let Some(groups) = cohort.groups() {
            let firsts = first_rows(groups);
            let count = firsts.iter().enumerate().filter(|(row, first)| row == *first).count();
            notes.push(format!("the {} records form {count} groups, and no group is split", cohort.len()));
            firsts.into_iter().enumerate().for_each(|(row, first)| _ = links.join(row, first));
        }
        let joined =
            copies(cohort.table()).into_iter().filter(|&(row, first)| links.join(row, first)).count();
        if joined > 0 {
            notes.push(format!("{joined} records copy another in every criterion, and stay with it"));
        }
        (Self::new((0..cohort.len()).map(|row| links.root(row))), notes)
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

/// For each row, the first row with the same key.
fn first_rows<K: Hash + Eq>(keys: &[K]) -> Vec<usize> {
    let mut known = HashMap::new();
    keys.iter().enumerate().map(|(row, key)| *known.entry(key).or_insert(row)).collect()
}

/// A union-find forest over rows.
struct Links(Vec<usize>);

impl Links {
    fn root(&mut self, mut row: usize) -> usize {
        while self.0[row] != row {
            self.0[row] = self.0[self.0[row]];
            row = self.0[row];
        }
        row
    }

    /// Whether the rows were apart until now.
    fn join(&mut self, a: usize, b: usize) -> bool {
        let (a, b) = (self.root(a), self.root(b));
        self.0[a.max(b)] = a.min(b);
        a != b
    }
}

/// Each row that repeats an earlier one beyond chance, with that earlier row.
fn copies(table: &Table) -> Vec<(usize, usize)> {
    let mut digests = vec![0u64; table.len()];
    for column in table.columns() {
        for (row, digest) in digests.iter_mut().enumerate() {
            let wide =
                u128::from(*digest ^ cell_key(column, row) ^ 0x2545_F491_4F6C_DD1D) * 0x9E37_79B9_7F4A_7C15;
            *digest = (wide >> 64) as u64 ^ wide as u64;
        }
    }
    let (distinct, mut repeats): (Vec<_>, Vec<_>) =
        first_rows(&digests).into_iter().enumerate().partition(|(row, first)| row == first);
    if repeats.is_empty() {
        return repeats;
    }
    let mut expected = vec![table.len() as f64; repeats.len()];
    for column in table.columns() {
        // Counting distinct rows keeps the copies from making their own values look common.
        let mut counts = HashMap::<u64, f64>::new();
        distinct.iter().for_each(|&(row, _)| *counts.entry(cell_key(column, row)).or_default() += 1.0);
        // Gaps come in runs, so a shared gap is no evidence. A shared recording or text is as good as many cells.
        let strength = if matches!(column.cells(), Cells::Values(_)) && 2 * counts.len() > distinct.len() {
            4
        } else {
            1
        };
        for (&(_, first), expected) in
            repeats.iter().zip(&mut expected).filter(|(r, _)| !column.is_missing(r.1))
        {
            *expected *= (counts[&cell_key(column, first)] / distinct.len() as f64).powi(strength);
        }
    }
    let mut expected = expected.into_iter();
    repeats.retain(|_| expected.next().is_some_and(|matches| matches < CHANCE_MATCHES));
    repeats
}

/// A number that equal cells of a column share.
fn cell_key(column: &Column, row: usize) -> u64 {
    let bits = |number: &f64| if number.is_nan() { u64::MAX } else { (number + 0.0).to_bits() };
    let value = match column.cells() {
        Cells::Numbers(numbers) => return bits(&numbers[row]),
        Cells::Labels(labels) => return labels.codes()[row].into(),
        Cells::Values(values) => &values[row],
    };
    let mut hasher = DefaultHasher::new();
    match value {
        Value::Missing => {}
        Value::Number(number) => hasher.write_u64(bits(number)),
        Value::Text(text) => text.hash(&mut hasher),
        Value::Signal(signal) => signal.channels().flatten().for_each(|x| hasher.write_u64(bits(x))),
        Value::Image(image) => image.pixels().iter().for_each(|pixel| hasher.write_u32(pixel.to_bits())),
        Value::Set(members) => members.hash(&mut hasher),
        Value::Vector(numbers) => numbers.iter().for_each(|x| hasher.write_u64(bits(x))),
        Value::Bits(flags) => flags.hash(&mut hasher),
    }
    hasher.finish()
}
