//! Which records a segment holds.
//!
//! A record has a *rank*, its place among the segment's ids, and a *position*, its place in the order of the search.

use std::ops::Range;
use std::sync::OnceLock;

use sain_core::RecordId;
use serde::{Deserialize, Serialize};

use super::array::Array;
use super::{BLOCK_ROWS, MOST_ROWS, TILE_BLOCKS, set_bits};

/// Consecutive ids: the first one's rank, and that id.
type IdRun = [u64; 2];

#[derive(Serialize, Deserialize)]
pub(crate) struct Roster {
    /// The rank at each position.
    ranks: Array<u32>,
    id_runs: Array<IdRun>,
    /// The ranks of the records that were overwritten where they lay, rising.
    removed: Vec<u32>,
    /// For each scalar criterion that is on no scale, the known cells that its records have, rising.
    pub(crate) distinct: Vec<Vec<f64>>,
    #[serde(skip)]
    positions: OnceLock<Vec<u32>>,
    #[serde(skip)]
    present: OnceLock<Mask>,
}

impl Roster {
    /// The `ids` rise.
    pub(super) fn new(ids: &[RecordId], ranks: &[u32], distinct: Vec<Vec<f64>>) -> Self {
        let mut runs = Vec::<IdRun>::new();
        for (rank, &RecordId(id)) in (0..).zip(ids) {
            if runs
                .last()
                .is_none_or(|&[first_rank, first_id]| id.wrapping_sub(first_id) != rank - first_rank)
            {
                runs.push([rank, id]);
            }
        }
        let (positions, present) = Default::default();
        Self {
            ranks: Array::of(ranks),
            id_runs: Array::of(&runs),
            removed: Vec::new(),
            distinct,
            positions,
            present,
        }
    }

    pub(super) fn without(&self, ranks: &[u32]) -> Self {
        let mut removed = [&self.removed[..], ranks].concat();
        removed.sort_unstable();
        let (ranks, id_runs, distinct) = (self.ranks.clone(), self.id_runs.clone(), self.distinct.clone());
        Self {
            ranks,
            id_runs,
            removed,
            distinct,
            positions: self.positions.clone(),
            present: OnceLock::new(),
        }
    }

    pub(super) fn is_consistent(&self, scalars: usize) -> bool {
        let is_rank = |&rank: &u32| (rank as usize) < self.rows();
        (1..=MOST_ROWS).contains(&self.rows())
            && self.ranks.iter().chain(&self.removed).all(is_rank)
            && self.removed.len() < self.rows()
            && self.id_runs.is_sorted()
            && self.removed.is_sorted_by(|a, b| a < b)
            && self.id_runs.first().is_some_and(|run| run[0] == 0)
            && self.distinct.len() == scalars
    }

    /// The number of positions, those of removed records included.
    #[inline]
    pub(crate) fn rows(&self) -> usize {
        self.ranks.len()
    }

    /// The number of records.
    pub(crate) fn count(&self) -> usize {
        self.rows() - self.removed.len()
    }

    /// The records' ranks, rising.
    pub(crate) fn present_ranks(&self) -> impl Iterator<Item = usize> {
        let mut removed = self.removed.iter().peekable();
        (0..self.rows()).filter(move |&rank| removed.next_if(|&&gone| gone as usize == rank).is_none())
    }

    /// The records' positions.
    pub(crate) fn present(&self) -> &Mask {
        self.present.get_or_init(|| {
            let mut records = vec![0; self.rows().div_ceil(BLOCK_ROWS).next_multiple_of(TILE_BLOCKS)];
            for (first, bits) in (0..self.rows()).step_by(BLOCK_ROWS).zip(&mut records) {
                *bits = u64::MAX >> (first + BLOCK_ROWS).saturating_sub(self.rows());
            }
            for position in self.removed.iter().map(|&rank| self.position(rank as usize)) {
                records[position / BLOCK_ROWS] &= !(1 << (position % BLOCK_ROWS));
            }
            Mask::new(records)
        })
    }

    #[inline]
    pub(crate) fn rank(&self, position: usize) -> usize {
        self.ranks[position] as usize
    }

    #[inline]
    pub(crate) fn position(&self, rank: usize) -> usize {
        let positions = self.positions.get_or_init(|| {
            let mut positions = vec![0; self.rows()];
            (0..).zip(self.ranks.iter()).for_each(|(position, &rank)| positions[rank as usize] = position);
            positions
        });
        positions[rank] as usize
    }

    #[inline]
    pub(crate) fn id(&self, rank: usize) -> RecordId {
        let (rank, runs) = (rank as u64, &*self.id_runs);
        let [first_rank, first_id] =
            runs[..runs.partition_point(|run| run[0] <= rank)].last().copied().unwrap_or_default();
        RecordId(first_id.wrapping_add(rank.wrapping_sub(first_rank)))
    }

    #[inline]
    pub(crate) fn id_at(&self, position: usize) -> RecordId {
        self.id(self.rank(position))
    }

    pub(crate) fn rank_of(&self, id: RecordId) -> Option<usize> {
        let runs = &*self.id_runs;
        let [first_rank, first_id] = *runs[..runs.partition_point(|run| run[1] <= id.0)].last()?;
        let rank = usize::try_from(first_rank.checked_add(id.0.checked_sub(first_id)?)?).ok()?;
        let is_present =
            rank < self.rows() && self.id(rank) == id && self.removed.binary_search(&(rank as u32)).is_err();
        is_present.then_some(rank)
    }
}

/// A set of a segment's positions.
#[derive(Clone)]
pub(crate) struct Mask {
    /// For each block, a bit per record, padded to whole tiles.
    pub(crate) records: Vec<u64>,
    /// For each tile, a bit per block that holds any.
    pub(crate) blocks: Vec<u64>,
    pub(crate) count: usize,
}

impl Mask {
    pub(crate) fn new(records: Vec<u64>) -> Self {
        let occupied =
            |tile: &[u64]| tile.iter().rfold(0, |blocks, &bits| blocks << 1 | u64::from(bits != 0));
        let count = records.iter().map(|bits| bits.count_ones() as usize).sum();
        Self { blocks: records.chunks(TILE_BLOCKS).map(occupied).collect(), records, count }
    }

    #[inline]
    pub(crate) fn has(&self, position: usize) -> bool {
        self.records[position / BLOCK_ROWS] >> (position % BLOCK_ROWS) & 1 == 1
    }

    pub(crate) fn positions_in(&self, tiles: Range<usize>) -> impl Iterator<Item = usize> {
        let blocks =
            tiles.flat_map(|tile| set_bits(self.blocks[tile]).map(move |at| tile * TILE_BLOCKS + at));
        blocks.flat_map(|block| set_bits(self.records[block]).map(move |at| block * BLOCK_ROWS + at))
    }

    pub(crate) fn positions(&self) -> impl Iterator<Item = usize> {
        self.positions_in(0..self.blocks.len())
    }
}
