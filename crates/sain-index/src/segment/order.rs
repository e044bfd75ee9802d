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
const SHARE_SAMPLE: usize = 1024;
const PARALLEL_ROWS: usize = 1 << 14;

/// The columns, by falling weighted mean distance between two records, each with a number in proportion to it.
pub(super) fn by_spread(binned: &[Binned], weights: &[f64]) -> Vec<(usize, f64)> {
    let spread = |(column, weight): (&Binned, &f64)| {
        let (counts, bins) =
            (histogram(column, sampled(column.coarse.len(), SHARE_SAMPLE)), 0..column.bins.spans.len());
        let pairs = bins.flat_map(|a| (0..a).map(move |b| (a, b)));
        weight * pairs.map(|(a, b)| f64::from(counts[a] * counts[b]) * column.bins.apart(a, b)).sum::<f64>()
    };
    let mut spreads: Vec<(usize, f64)> = binned.iter().zip(weights).map(spread).enumerate().collect();
    spreads.sort_by(|a, b| b.1.total_cmp(&a.1));
    spreads
}

/// The rows in the order of the leaves of a k-d tree over their bins.
pub(super) fn clustered(
    binned: &[Binned],
    weights: &[f64],
    by_spread: &[(usize, f64)],
    rows: usize,
) -> Vec<u32> {
    let candidate = |&(slot, _): &(usize, f64)| {
        let counts = histogram(&binned[slot], sampled(rows, SHARE_SAMPLE));
        Candidate {
            column: &binned[slot],
            weight: weights[slot],
            shares: counts.map(|count| f64::from(count) / rows.min(SHARE_SAMPLE) as f64),
        }
    };
    let columns: Vec<Candidate> = by_spread.iter().take(SPLIT_COLUMNS).map(candidate).collect();
    let mut order: Vec<u32> = (0..rows as u32).collect();
    split(&columns, &mut order, &mut vec![0; rows], 0);
    order
}

fn histogram(column: &Binned, rows: impl Iterator<Item = usize>) -> [u32; CODES] {
    let mut counts = [0; CODES];
    rows.for_each(|row| counts[usize::from(column.coarse[row]) % CODES] += 1);
    counts
}

/// A column that rows may be split on.
struct Candidate<'a> {
    column: &'a Binned,
    weight: f64,
    /// How often each bin occurs among all rows, and so among queries.
    shares: [f64; CODES],
}

impl Candidate<'_> {
    /// The first bin of the right side, and how much that split is worth.
    fn best_cut(&self, sample: &[usize]) -> (u8, f64) {
        let (bins, counts) = (&self.column.bins, histogram(self.column, sample.iter().copied()));
        let known = bins
            .spans
            .iter()
            .zip(counts)
            .zip(self.shares)
            .zip(1..)
            .filter(|(((span, count), _), _)| *count > 0 && !span[0].is_nan());
        let known = known.map(|(((span, count), share), next_bin)| {
            (
                next_bin,
                [
                    f64::from(count),
                    if bins.fine_grid.is_some() {
                        f64::from(count) * (span[0] + span[1]) / 2.0
                    } else {
                        share
                    },
                ],
            )
        });
        let [all, all_sum] =
            known.clone().fold([0.0; 2], |total, (_, bin)| [total[0] + bin[0], total[1] + bin[1]]);
        let (mut left, mut left_sum, mut best) = (0.0, 0.0, (0, 0.0));
        for (next_bin, [count, sum]) in known {
            (left, left_sum) = (left + count, left_sum + sum);
            let gain = match bins.fine_grid {
                _ if left == all => 0.0,
                // The distance between the sides.
                Some(_) => left * all_sum - all * left_sum,
                // The queries that each side can now rule out. An uneven split rules out as many
                // and leaves one side large enough for more, as long as it fills a block.
                None => {
                    let evenness = 4.0 * left * (all - left) / (all * all);
                    let ruled_out = all * (left * (all_sum - left_sum) + (all - left) * left_sum) / 2.0;
                    (ruled_out + left * (all - left)) / 2.0 / (0.4 + 0.6 * evenness)
                }
            };
            best = if gain > best.1 { (next_bin, gain) } else { best };
        }
        (best.0, best.1 * self.weight)
    }
}

fn split(columns: &[Candidate], rows: &mut [u32], spare: &mut [u32], depth: usize) {
    if rows.len() <= LEAF_ROWS.max(if depth == 0 { 4 * BLOCK_ROWS } else { 0 }) || depth == MOST_DEPTH {
        return;
    }
    let sample: Vec<usize> =
        sampled(rows.len(), (rows.len() / 16).clamp(32, 512)).map(|at| rows[at] as usize).collect();
    let cuts = columns.iter().map(|candidate| (candidate.column, candidate.best_cut(&sample)));
    let Some((column, (cut, _))) = cuts.filter(|(_, cut)| cut.1 > 0.0).max_by(|a, b| a.1.1.total_cmp(&b.1.1))
    else {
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
