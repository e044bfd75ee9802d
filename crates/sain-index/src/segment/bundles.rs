//! Sums of criteria that rise and fall together.
//!
//! The difference between two records' sums is at most the sum of their differences, and nearly
//! equals it where the criteria are correlated. So a few sums carry much of the distance, and a k-d
//! tree over them makes blocks that their ranges can rule out, as no single criterion's could.

use rayon::prelude::*;
use sain_core::ndarray;
use serde::{Deserialize, Serialize};

use super::bins::{Binned, FINE_MISSING, sampled};
use super::{BLOCK_ROWS, LEAST_BOUNDED_BLOCKS, TILE_BLOCKS};

/// More would carry more of the distance, but a tree could not split each of them often enough.
pub(crate) const BUNDLES: usize = 5;
/// The least share of the mean distance that the sums must carry, and their least lead over as many criteria.
const LEAST_SHARE: f64 = 0.5;
const LEAST_LEAD: f64 = 1.5;
const SAMPLE: usize = 1024;
/// The most columns that are gathered, over all starts.
const MOST_GATHERED: usize = 512;
const SWEEPS: usize = 4;
const ROWS_AT_ONCE: usize = 4096;

/// For each bundle, the least and then the greatest sum in each of a tile's blocks.
pub(crate) type TileRanges = [[[f32; TILE_BLOCKS]; 2]; BUNDLES];

/// A criterion within its bundle, to whose sum it adds `factor` times its fine code.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Strand {
    pub(crate) slot: usize,
    pub(crate) bundle: usize,
    pub(crate) factor: f32,
    /// The code that a gap counts as, if the column has gaps.
    pub(crate) stand_in: Option<u8>,
}

impl Strand {
    pub(super) fn adds(&self, code: u8) -> f32 {
        self.factor * f32::from(if code == FINE_MISSING { self.stand_in.unwrap_or(0) } else { code })
    }
}

/// Bundles the columns that have a `slope`, which is what one fine code of difference adds to the
/// distance. Gives none unless that is worth it.
pub(super) fn fit(binned: &[Binned], slopes: &[Option<f64>], by_spread: &[(usize, f64)]) -> Vec<Strand> {
    let rows = binned.first().map_or(0, |column| column.fine.len());
    if rows < LEAST_BOUNDED_BLOCKS * BLOCK_ROWS {
        return Vec::new();
    }
    let strand = |&(slot, _): &(usize, f64)| {
        let (slope, column) = (slopes[slot]?, &binned[slot]);
        let codes = Vec::from_iter(sampled(rows, SAMPLE).map(|row| column.fine[row]));
        let known = codes.iter().filter(|&&code| code != FINE_MISSING).map(|&code| f32::from(code));
        let mean = known.clone().sum::<f32>() / known.count().max(1) as f32;
        let stand_in = column.bins.has_gaps().then_some(mean as u8);
        let strand = Strand { slot, bundle: BUNDLES, factor: slope as f32, stand_in };
        let centred = Vec::from_iter(codes.iter().map(|&code| strand.adds(code) - strand.factor * mean));
        Some((strand, centred))
    };
    let (strands, columns): (Vec<Strand>, Vec<Vec<f32>>) = by_spread.iter().filter_map(strand).unzip();
    // The moves end in a local optimum, so they are tried from several starts where that is cheap.
    let starts = (MOST_GATHERED / strands.len().max(1)).clamp(1, strands.len().max(1));
    let from = |start: usize| {
        let (mut strands, mut columns) = (strands.clone(), columns.clone());
        strands.rotate_left(start);
        columns.rotate_left(start);
        let sums = gather(&mut strands, &mut columns);
        (strands, sums)
    };
    let width = |sums: &[Vec<f32>]| sums.iter().map(|sum| dot(sum, sum).sqrt()).sum::<f32>();
    let best = (0..starts).map(from).max_by(|a, b| width(&a.1).total_cmp(&width(&b.1)));
    let (strands, sums) = best.unwrap_or_default();

    let apart = |sum: &Vec<f32>| sum.iter().zip(&sum[SAMPLE / 2..]).map(|(a, b)| (a - b).abs()).sum::<f32>();
    let carried = f64::from(sums.iter().map(apart).sum::<f32>()) / (SAMPLE / 2) as f64;
    let of_first = |count: usize| by_spread.iter().take(count).map(|column| column.1).sum::<f64>();
    let is_worth_it = carried > (LEAST_SHARE * of_first(usize::MAX)).max(LEAST_LEAD * of_first(BUNDLES));
    if is_worth_it { strands } else { Vec::new() }
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    ndarray::aview1(a).dot(&ndarray::aview1(b))
}

/// Moves each column in turn to the bundle, and the sign, that widens the sums most. Gives the sums.
fn gather(strands: &mut [Strand], columns: &mut [Vec<f32>]) -> [Vec<f32>; BUNDLES] {
    let mut sums = [(); BUNDLES].map(|()| vec![0.0; SAMPLE]);
    for _ in 0..SWEEPS {
        for (strand, column) in strands.iter_mut().zip(&mut *columns) {
            if let Some(sum) = sums.get_mut(strand.bundle) {
                sum.iter_mut().zip(&*column).for_each(|(sum, value)| *sum -= value);
            }
            let own = dot(column, column);
            let gains = sums.each_ref().map(|sum| {
                let (squares, overlap) = (dot(sum, sum), dot(sum, column));
                ((squares + 2.0 * overlap.abs() + own).sqrt() - squares.sqrt(), overlap)
            });
            strand.bundle = (0..BUNDLES).max_by(|&a, &b| gains[a].0.total_cmp(&gains[b].0)).unwrap_or(0);
            let sign = 1f32.copysign(gains[strand.bundle].1);
            strand.factor *= sign;
            for (sum, value) in sums[strand.bundle].iter_mut().zip(column) {
                *value *= sign;
                *sum += *value;
            }
        }
    }
    sums
}

/// The rows in the order of a k-d tree over their sums, and each tile's ranges in that order.
pub(super) fn arranged(strands: &[Strand], binned: &[Binned], rows: usize) -> (Vec<u32>, Vec<TileRanges>) {
    let mut records = Vec::from_iter((0..rows as u32).map(|row| ([0.0; BUNDLES], row)));
    records.par_chunks_mut(ROWS_AT_ONCE).enumerate().for_each(|(chunk, records)| {
        let mut sums = vec![[0.0; ROWS_AT_ONCE]; BUNDLES];
        for strand in strands {
            let codes = &binned[strand.slot].fine[chunk * ROWS_AT_ONCE..];
            sums[strand.bundle].iter_mut().zip(codes).for_each(|(sum, &code)| *sum += strand.adds(code));
        }
        for (at, record) in records.iter_mut().enumerate() {
            record.0 = std::array::from_fn(|bundle| sums[bundle][at]);
        }
    });
    split(&mut records);

    let mut ranges = vec![[[[0.0; TILE_BLOCKS]; 2]; BUNDLES]; rows.div_ceil(BLOCK_ROWS * TILE_BLOCKS)];
    for (block, records) in records.chunks(BLOCK_ROWS).enumerate() {
        set_ranges(
            &mut ranges[block / TILE_BLOCKS],
            block % TILE_BLOCKS,
            records.iter().map(|record| record.0),
        );
    }
    (records.iter().map(|record| record.1).collect(), ranges)
}

/// Sets one block's ranges from its records' sums.
pub(super) fn set_ranges(tile: &mut TileRanges, block: usize, records: impl Iterator<Item = [f32; BUNDLES]>) {
    tile.iter_mut().for_each(|[lows, highs]| (lows[block], highs[block]) = (f32::MAX, f32::MIN));
    for sums in records {
        for ([lows, highs], sum) in tile.iter_mut().zip(sums) {
            (lows[block], highs[block]) = (lows[block].min(sum), highs[block].max(sum));
        }
    }
}

/// Halves the records on their widest sum, always between two blocks.
fn split(records: &mut [([f32; BUNDLES], u32)]) {
    if records.len() <= BLOCK_ROWS {
        return;
    }
    let (mut widths, mut last) = ([0.0; BUNDLES], records[records.len() - 1].0);
    for at in sampled(records.len(), 2 * BLOCK_ROWS) {
        widths = std::array::from_fn(|bundle| widths[bundle] + (records[at].0[bundle] - last[bundle]).abs());
        last = records[at].0;
    }
    let widest = (0..BUNDLES).max_by(|&a, &b| widths[a].total_cmp(&widths[b])).unwrap_or(0);
    let middle = records.len().div_ceil(BLOCK_ROWS) / 2 * BLOCK_ROWS;
    records.select_nth_unstable_by(middle, |a, b| a.0[widest].total_cmp(&b.0[widest]));
    let (left, right) = records.split_at_mut(middle);
    rayon::join(|| split(left), || split(right));
}
