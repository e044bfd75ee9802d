//! Puts similar records next to each other, so that whole blocks can be ruled out.
//!
//! The order changes the speed of a search alone, never its answer.

use std::borrow::Cow;

use sain_encode::ScalarCriterion;

use super::bins::{Binned, CODES, sampled};
use super::{BLOCK_ROWS, Codebook};

/// With so few criteria, a search descends a tree of boxes.
const MOST_NARROW_CRITERIA: usize = 6;
/// The rows of such a tree's leaf.
const NARROW_LEAF_ROWS: usize = 16;
/// So few rows are quickly searched even where the tree rules out none.
const FEW_ROWS: usize = 1 << 14;
/// Splits are chosen among this many of the most telling columns.
const SPLIT_COLUMNS: usize = 48;
const LEAF_ROWS: usize = BLOCK_ROWS;
/// Bounds the work on data that only splits unevenly.
const MOST_DEPTH: usize = 48;
const SHARE_SAMPLE: usize = 1024;
const TRANSPOSE_ROWS: usize = 256;
const PARALLEL_ROWS: usize = 1 << 14;

/// The columns, by falling weighted mean distance between two records, each with that distance.
pub(super) fn by_spread(binned: &[Binned], weights: &[f64]) -> Vec<(usize, f64)> {
    let spread = |(column, weight): (&Binned, &f64)| {
        let (counts, bins) =
            (histogram(column, sampled(column.coarse.len(), SHARE_SAMPLE)), 0..column.bins.spans.len());
        let pairs = bins.flat_map(|a| (0..a).map(move |b| (a, b)));
        let sum: f64 = pairs.map(|(a, b)| f64::from(counts[a] * counts[b]) * column.bins.apart(a, b)).sum();
        weight * 2.0 * sum / f64::from(counts.iter().sum::<u32>().pow(2))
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
        let bins = &binned[slot].bins;
        let amounts = std::array::from_fn(|bin| match (bins.fine_grid, bins.spans.get(bin)) {
            (Some(_), Some([low, high])) => (low + high) / 2.0,
            _ => f64::from(counts[bin]) / rows.min(SHARE_SAMPLE) as f64,
        });
        Candidate { column: &binned[slot], weight: weights[slot], amounts }
    };
    let columns: Vec<Candidate> = by_spread.iter().take(SPLIT_COLUMNS).map(candidate).collect();
    let mut order: Vec<u32> = (0..rows as u32).collect();
    let mut bins = vec![[0; SPLIT_COLUMNS]; rows];
    for (first, bins) in (0..).step_by(TRANSPOSE_ROWS).zip(bins.chunks_mut(TRANSPOSE_ROWS)) {
        for (at, candidate) in columns.iter().enumerate() {
            bins.iter_mut().zip(&candidate.column.coarse[first..]).for_each(|(row, &bin)| row[at] = bin);
        }
    }
    split(&columns, &bins, &mut order, &mut vec![0; rows], 0);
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
    /// Each bin's middle, or for categories how often it occurs among all rows, and so among queries.
    amounts: [f64; CODES],
}

impl Candidate<'_> {
    /// The first bin of the right side, and how much that split is worth.
    fn best_cut(&self, counts: &[u32; CODES]) -> (u8, f64) {
        let bins = &self.column.bins;
        // Which bins are empty cannot be foreseen, so they are weighed like the others.
        let known = counts.iter().zip(&self.amounts).take(bins.spans.len() - usize::from(bins.has_gaps()));
        let known = (1..).zip(known).map(|(next_bin, (&count, amount))| {
            let times = if bins.fine_grid.is_some() { count } else { count.min(1) };
            (next_bin, [f64::from(count), f64::from(times) * amount])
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

/// `bins` holds each row's bins side by side, so that a sampled row costs one cache miss.
fn split(
    columns: &[Candidate],
    bins: &[[u8; SPLIT_COLUMNS]],
    rows: &mut [u32],
    spare: &mut [u32],
    depth: usize,
) {
    if rows.len() <= LEAF_ROWS.max(if depth == 0 { 4 * BLOCK_ROWS } else { 0 }) || depth == MOST_DEPTH {
        return;
    }
    let mut counts = [[0; CODES]; SPLIT_COLUMNS];
    for at in sampled(rows.len(), (rows.len() / 16).clamp(32, 512)) {
        let row = &bins[rows[at] as usize][..columns.len()];
        counts.iter_mut().zip(row).for_each(|(counts, &bin)| counts[usize::from(bin) % CODES] += 1);
    }
    let cuts =
        columns.iter().zip(&counts).map(|(candidate, counts)| (candidate.column, candidate.best_cut(counts)));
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
    let mut left_side = || split(columns, bins, left_rows, left_spare, depth + 1);
    let mut right_side = || split(columns, bins, right_rows, right_spare, depth + 1);
    match left.min(right) >= PARALLEL_ROWS {
        true => rayon::join(left_side, right_side),
        false => (left_side(), right_side()),
    };
}

impl Codebook {
    /// Whether a k-d tree can part the rows on every criterion. It must split off each category before it can go on.
    pub(crate) fn is_narrow(&self, rows: usize) -> bool {
        let combinations =
            self.columns.iter().fold(1usize, |all, bins| all.saturating_mul(bins.of_category.len().max(1)));
        (1..=MOST_NARROW_CRITERIA).contains(&self.columns.len())
            && (combinations <= rows / NARROW_LEAF_ROWS || rows <= FEW_ROWS)
    }
}

/// A row of a narrow table, after its coordinates.
type NarrowRow = ([f32; MOST_NARROW_CRITERIA], u32);

/// The rows of a narrow table in the order of a k-d tree whose every node starts at a multiple of its size.
pub(super) fn halved(
    criteria: &[&ScalarCriterion],
    weights: &[f64],
    cells: &[Cow<[f64]>],
    rows: usize,
) -> Vec<u32> {
    let mut records = Vec::from_iter((0..rows as u32).map(|row| ([0.0; MOST_NARROW_CRITERIA], row)));
    for (slot, (criterion, cells)) in criteria.iter().zip(cells).enumerate() {
        for (record, &cell) in records.iter_mut().zip(&**cells) {
            // Gaps sort apart from every value.
            record.0[slot] = if cell.is_nan() { -2.0 } else { criterion.bounded(cell) as f32 };
        }
    }
    halve(&mut records, &std::array::from_fn(|slot| weights.get(slot).map_or(0.0, |&weight| weight as f32)));
    records.iter().map(|record| record.1).collect()
}

fn halve(records: &mut [NarrowRow], weights: &[f32; MOST_NARROW_CRITERIA]) {
    if records.len() <= NARROW_LEAF_ROWS {
        return;
    }
    let (mut lows, mut highs) = (records[0].0, records[0].0);
    for (coordinates, _) in &*records {
        for ((low, high), &x) in lows.iter_mut().zip(&mut highs).zip(coordinates) {
            (*low, *high) = (if x < *low { x } else { *low }, if x > *high { x } else { *high });
        }
    }
    let mut slots: [usize; MOST_NARROW_CRITERIA] = std::array::from_fn(|slot| slot);
    let width = |slot: usize| weights[slot] * (highs[slot] - lows[slot]).min(1.0);
    slots.sort_by(|&a, &b| width(b).total_cmp(&width(a)));
    // Records that tie on the widest criterion are parted by the next, or both halves would span it all.
    let bits = |record: &NarrowRow, slot: usize| u64::from((record.0[slot] - lows[slot]).to_bits());
    let middle = records.len().next_power_of_two() / 2;
    records
        .select_nth_unstable_by_key(middle, |record| bits(record, slots[0]) << 32 | bits(record, slots[1]));
    let (left, right) = records.split_at_mut(middle);
    match right.len() >= PARALLEL_ROWS {
        true => rayon::join(|| halve(left, weights), || halve(right, weights)),
        false => (halve(left, weights), halve(right, weights)),
    };
}
