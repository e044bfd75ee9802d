//! Removing a few records from a large segment by overwriting them in a copy, which spares sorting the rest again.

use std::sync::Arc;

use sain_encode::FittedMetric;

use super::{Body, Kept, Mask, Packed, Segment};

/// A smaller segment is built anew in a few milliseconds.
const LEAST_ROWS: usize = 2048;
/// A segment is built anew once more than one position in this many is empty.
const ROWS_PER_HOLE: usize = 8;

impl Segment {
    /// The segment without the records of these sorted ranks, or `None` if it is better built anew.
    pub(crate) fn without(&self, metric: &FittedMetric, ranks: &[u32]) -> Option<Self> {
        let holes = self.rows() - self.roster.count() + ranks.len();
        if self.rows() < LEAST_ROWS || holes * ROWS_PER_HOLE > self.rows() {
            return None;
        }
        let (old, mut roster) = (self.body(), self.roster.without(ranks));
        let mut positions = Vec::from_iter(ranks.iter().map(|&rank| roster.position(rank as usize) as u32));
        positions.sort_unstable();
        for (slot, (_, criterion)) in metric.scalars().enumerate() {
            let bins = &old.codes.codebook.columns[slot];
            let cells = positions.iter().map(|&position| old.cells.column(slot)(position as usize));
            let is_noted = |&cell: &f64| !criterion.is_scaled() || bins.reveal(cell, criterion.bounded(cell));
            let sole = unshared(cells.filter(is_noted).collect(), &old.cells, slot, roster.present());
            if sole.iter().any(|&cell| bins.reveal(cell, criterion.bounded(cell))) {
                return None;
            }
            roster.distinct[slot].retain(|cell| sole.binary_search_by(|sole| sole.total_cmp(cell)).is_err());
        }

        let erased = |kept: &Kept| {
            let mut kept = kept.clone();
            kept.erase(ranks, self.rows());
            kept
        };
        let mut body = Body {
            cells: old.cells.clone(),
            originals: old.originals.iter().map(erased).collect(),
            words: old.words.iter().map(|words| Some(words.as_ref()?.without(&positions))).collect(),
            sketches: old.sketches.iter().map(|sketch| Some(sketch.as_ref()?.without(&positions))).collect(),
            codes: old.codes.clone(),
            remade: Default::default(),
            aids: Default::default(),
        };
        positions.iter().for_each(|&position| body.cells.erase(position as usize));
        body.codes.erase(&positions, roster.present());
        Some(Self::new(roster, self.annotations.iter().map(|kept| Arc::new(erased(kept))).collect(), body))
    }

    /// Those of one criterion's `cells` that no record here has, rising. The segment is loaded.
    pub(crate) fn lacks(&self, slot: usize, cells: Vec<f64>) -> Vec<f64> {
        unshared(cells, &self.body().cells, slot, self.roster.present())
    }
}

fn unshared(mut wanted: Vec<f64>, cells: &Packed, slot: usize, present: &Mask) -> Vec<f64> {
    wanted.retain(|cell| !cell.is_nan());
    wanted.iter_mut().for_each(|cell| *cell += 0.0);
    wanted.sort_unstable_by(f64::total_cmp);
    wanted.dedup();
    for cell in present.positions().map(cells.column(slot)) {
        if wanted.is_empty() {
            break;
        }
        if let Ok(at) = wanted.binary_search_by(|wanted| wanted.total_cmp(&(cell + 0.0))) {
            wanted.remove(at);
        }
    }
    wanted
}
