//! Criteria reduced to a byte per cell, for the trees.
//!
//! A number has up to 240 bins, but a histogram has only 32 slots. Each histogram merges the bins from a random
//! offset, so a split is cheap to find, every threshold can be reached, and the trees' steps blur into a curve.

use rayon::prelude::*;
use sain_core::Column;
use serde::{Deserialize, Serialize};

use crate::component::Records;
use crate::scalar::Scalar;

pub(super) const SLOTS: usize = 32;
/// The slot of a gap. The one before it takes what an offset pushes up, and the rare categories.
pub(super) const GAP_SLOT: usize = SLOTS - 1;
const MOST_BINS: usize = 236;
const MOST_LEVELS: usize = SLOTS - 2;

/// A criterion that trees can split.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Feature {
    pub criterion: usize,
    scalar: Scalar,
}

impl Feature {
    pub(super) fn is_ordered(&self) -> bool {
        matches!(self.scalar, Scalar::Ordered(_))
    }

    pub(super) fn known_bins(&self) -> usize {
        self.scalar.known_bins()
    }

    /// A slot holds two to this power bins.
    pub(super) fn shift(&self) -> u8 {
        (0..3).find(|shift| self.known_bins() <= MOST_LEVELS << shift).unwrap_or(3)
    }

    pub(super) fn gap_code(&self) -> u8 {
        (GAP_SLOT as u8) << self.shift()
    }

    /// Each row's bin. Rare and unseen categories share the one after the last.
    pub(super) fn codes(&self, column: &Column) -> Vec<u8> {
        let (known, gap) = (self.known_bins(), self.gap_code());
        let code = |bin: u16| if usize::from(bin) == known { gap } else { usize::from(bin).min(known) as u8 };
        self.scalar.codes(column).into_iter().map(code).collect()
    }
}

/// The training rows' codes.
pub(crate) struct Binned {
    pub(super) features: Vec<Feature>,
    /// By row, then feature.
    pub(super) codes: Vec<u8>,
}

impl Binned {
    pub(crate) fn new(records: Records) -> Self {
        let bin = |criterion: usize| {
            let column = &records.table.columns()[criterion];
            let feature = Feature { criterion, scalar: Scalar::fit(column, MOST_BINS, MOST_LEVELS)? };
            Some((feature.codes(column), feature))
        };
        let (columns, features): (Vec<_>, Vec<_>) =
            records.encoding.criteria().into_par_iter().filter_map(bin).unzip();
        let codes = (0..records.table.len()).flat_map(|row| columns.iter().map(move |column| column[row]));
        Self { codes: codes.collect(), features }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.features.is_empty()
    }

    #[inline(always)]
    pub(super) fn row(&self, row: usize) -> &[u8] {
        &self.codes[row * self.features.len()..][..self.features.len()]
    }
}
