//! Columns reduced to a byte per cell, so that finding a split needs no sorting.

use ndarray::{ArrayView2, Axis};
use rayon::prelude::*;

pub(super) const BIN_COUNT: usize = 256;
/// Columns are read this many at a time, which fills a cache line of a row-major matrix.
const COLUMN_GROUP: usize = 8;

/// One column. Each distinct value has its own bin while they last; else bins hold equal numbers of rows.
pub(super) struct Bins {
    pub(super) codes: Vec<u8>,
    /// The least and the greatest value in each bin.
    ranges: Vec<(f64, f64)>,
}

impl Bins {
    pub(super) fn of_columns(matrix: ArrayView2<f64>) -> Vec<Self> {
        let of_group = |group: ArrayView2<f64>| {
            let mut columns = vec![Vec::with_capacity(group.nrows()); group.ncols()];
            for row in group.rows() {
                // Adding zero turns -0 into 0.
                columns.iter_mut().zip(row).for_each(|(column, cell)| column.push(cell + 0.0));
            }
            columns.into_iter().map(|column| Self::new(&column))
        };
        Vec::from_iter(matrix.axis_chunks_iter(Axis(1), COLUMN_GROUP))
            .into_par_iter()
            .flat_map_iter(of_group)
            .collect()
    }

    fn new(values: &[f64]) -> Self {
        let mut sorted = values.to_vec();
        sorted.sort_unstable_by(f64::total_cmp);
        let runs = || sorted.chunk_by(|a, b| a == b);
        let (mut runs_left, mut rows_left) = (runs().count(), values.len());
        let (mut ranges, mut room) = (Vec::<(f64, f64)>::new(), 0);
        for run in runs() {
            let bins_left = BIN_COUNT - ranges.len();
            match ranges.last_mut() {
                Some(range) if bins_left == 0 || (run.len() <= room && runs_left > bins_left) => {
                    range.1 = run[0]
                }
                _ => {
                    ranges.push((run[0], run[0]));
                    room = rows_left.div_ceil(bins_left);
                }
            }
            (room, runs_left, rows_left) =
                (room.saturating_sub(run.len()), runs_left - 1, rows_left - run.len());
        }
        let codes =
            values.iter().map(|&value| ranges.partition_point(|range| range.1 < value) as u8).collect();
        Self { codes, ranges }
    }

    /// The value halfway between two bins. The lower bin's values are at or below it.
    pub(super) fn threshold(&self, lower: u8, upper: u8) -> f64 {
        let (below, above) = (self.ranges[usize::from(lower)].1, self.ranges[usize::from(upper)].0);
        below.midpoint(above).min(above.next_down())
    }
}

/// The bins that a node's rows fall in.
#[derive(Clone, Copy)]
pub(super) struct Occupied([bool; BIN_COUNT]);

impl Occupied {
    pub(super) const NONE: Self = Self([false; BIN_COUNT]);

    pub(super) fn mark(&mut self, bin: u8) {
        self.0[usize::from(bin)] = true;
    }

    /// Lists the bins in rising order, eight at a step, as a small node leaves nearly all of them empty.
    pub(super) fn list(&self, bins: &mut Vec<u8>) {
        bins.clear();
        for (group, marks) in self.0.as_chunks::<8>().0.iter().enumerate() {
            let mut marks = u64::from_le_bytes(marks.map(u8::from));
            while marks != 0 {
                bins.push(group as u8 * 8 + marks.trailing_zeros() as u8 / 8);
                marks &= marks - 1;
            }
        }
    }
}
