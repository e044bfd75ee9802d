//! Puts similar records next to each other, so that whole blocks can be ruled out.
//!
//! The order changes the speed of a search alone, never its answer.

use super::BLOCK_ROWS;
use super::bins::{Binned, CODES, sampled};

/// Splits are chosen among this many of the most telling columns.
const SPLIT_COLUMNS: usize = 48;
const LEAF_ROWS: usize = BLOCK_ROWS;
/// Bounds the work on data that only splits unevenly.
const MOST_DEPTH: usize = 48;
const PARALLEL_ROWS: usize = 1 << 14;

/// The columns, by falling weighted mean distance between two records.
pub(super) fn by_spread(binned: &[Binned], weights: &[f64]) -> Vec<usize> {
    let spread = |(column, weight): (&Binned, &f64)| {
        let (counts, bins) =
            (histogram(column, sampled(column.coarse.len(), 1024)), 0..column.bins.spans.len());
        let pairs = bins.flat_map(|a| (0..a).map(move |b| (a, b)));
        weight * pairs.map(|(a, b)| f64::from(counts[a] * counts[b]) * column.bins.apart(a, b)).sum::<f64>()
    };
    let spreads: Vec<f64> = binned.iter().zip(weights).map(spread).collect();
    let mut slots: Vec<usize> = (0..binned.len()).collect();
    slots.sort_by(|&a, &b| spreads[b].total_cmp(&spreads[a]));
    slots
}

/// The rows in the order of the leaves of a k-d tree over their bins.
pub(super) fn clustered(binned: &[Binned], weights: &[f64], by_spread: &[usize], rows: usize) -> Vec<u32> {
    let columns: Vec<(&Binned, f64)> =
        by_spread.iter().take(SPLIT_COLUMNS).map(|&slot| (&binned[slot], weights[slot])).collect();
    let mut order: Vec<u32> = (0..rows as u32).collect();
    split(&columns, &mut order, &mut vec![0; rows], 0);
    order
}

fn histogram(column: &Binned, rows: impl Iterator<Item = usize>) -> [u32; CODES] {
    let mut counts = [0; CODES];
    rows.for_each(|row| counts[usize::from(column.coarse[row]) % CODES] += 1);
    counts
}

/// The first bin of the right side, and how much distance lies between the sides.
fn best_cut(column: &Binned, sample: &[usize]) -> (u8, f64) {
    let counts = histogram(column, sample.iter().copied());
    let known = column.bins.spans.iter().zip(counts).filter(|(span, _)| !span[0].is_nan());
    let known = known.map(|(span, count)| (f64::from(count), f64::from(count) * (span[0] + span[1]) / 2.0));
    let (all, all_sum) = known.clone().fold((0.0, 0.0), |(count, sum), bin| (count + bin.0, sum + bin.1));
    let (mut left, mut left_sum, mut best) = (0.0, 0.0, (0, 0.0));
    for (next_bin, (count, sum)) in (1..).zip(known) {
        (left, left_sum) = (left + count, left_sum + sum);
        let gain = match column.bins.fine_grid {
            Some(_) if left < all => left * all_sum - all * left_sum,
            _ => left * (all - left),
        };
        best = if gain > best.1 { (next_bin, gain) } else { best };
    }
    best
}

fn split(columns: &[(&Binned, f64)], rows: &mut [u32], spare: &mut [u32], depth: usize) {
    if rows.len() <= LEAF_ROWS.max(if depth == 0 { 4 * BLOCK_ROWS } else { 0 }) || depth == MOST_DEPTH {
        return;
    }
    let sample: Vec<usize> =
        sampled(rows.len(), (rows.len() / 16).clamp(32, 512)).map(|at| rows[at] as usize).collect();
    let cuts = columns.iter().map(|&(column, weight)| {
        let (cut, gain) = best_cut(column, &sample);
        (column, cut, gain * weight)
    });
    let Some((column, cut, _)) = cuts.filter(|cut| cut.2 > 0.0).max_by(|a, b| a.2.total_cmp(&b.2)) else {
        return;
    };

    let (mut left, mut right) = (0, 0);
    for at in 0..rows.len() {
        let row = rows[at];
        let goes_left = column.coarse[row as usize] < cut;
        (rows[left], spare[right]) = (row, row);
        (left, right) = (left + usize::from(goes_left), right + usize::from(!goes_left));
    }
    rows[left..].copy_from_slice(&spare[..right]);

    let ((left_rows, right_rows), (left_spare, right_spare)) =
        (rows.split_at_mut(left), spare.split_at_mut(left));
    let mut left_side = || split(columns, left_rows, left_spare, depth + 1);
    let mut right_side = || split(columns, right_rows, right_spare, depth + 1);
    match left.min(right) >= PARALLEL_ROWS {
        true => rayon::join(left_side, right_side),
        false => (left_side(), right_side()),
    };
}
