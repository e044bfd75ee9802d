//! Tells a model's own training cohort from another, and keeps nothing of any one patient.

use sain_core::{Cells, Cohort, Column, Labels, Outcome, label_key};

/// A checksum for each number or category of `cohort`, over its name, its values and their outcomes.
/// The order of the rows plays no part. Model files hold these, so the sums must never change.
pub(super) fn of(cohort: &Cohort) -> Vec<u64> {
    let outcomes = match cohort.outcome() {
        Outcome::Classes(labels) => of_labels(labels),
        Outcome::Numbers(numbers) | Outcome::Survival { times: numbers, .. } => of_numbers(numbers),
    };
    let checksum = |column: &Column| {
        let cells = match column.cells() {
            Cells::Numbers(numbers) => of_numbers(numbers),
            Cells::Labels(labels) => of_labels(labels),
            Cells::Values(_) => return None,
        };
        let rows = cells.iter().zip(&outcomes).map(|(cell, outcome)| mixed(mixed(*cell) ^ outcome));
        Some(rows.fold(of_text(column.name()), u64::wrapping_add))
    };
    cohort.table().columns().iter().filter_map(checksum).collect()
}

fn of_numbers(numbers: &[f64]) -> Vec<u64> {
    numbers.iter().map(|x| if x.is_nan() { u64::MAX } else { (x + 0.0).to_bits() }).collect()
}

fn of_labels(labels: &Labels) -> Vec<u64> {
    let levels = Vec::from_iter(labels.levels().iter().map(|level| of_text(label_key(level))));
    (0..labels.len()).map(|row| labels.code(row).map_or(u64::MAX, |code| levels[code])).collect()
}

fn of_text(text: &str) -> u64 {
    text.bytes().fold(0, |sum, byte| mixed(sum ^ u64::from(byte)))
}

/// SplitMix64's finaliser.
fn mixed(bits: u64) -> u64 {
    let bits = bits.wrapping_add(0x9E37_79B9_7F4A_7C15);
    let bits = (bits ^ (bits >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    bits ^ (bits >> 31)
}
