use std::cell::RefCell;

use sain_metric::Total;

use crate::segment::BLOCK_ROWS;

/// The most blocks in one scan, so that a byte numbers them.
pub(super) const MOST_BLOCKS: usize = 256;

/// Keeps a vector's worth of bytes within one cache line.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Aligned<T>(pub(super) T);

/// A thread's working memory.
pub(super) struct Scratch {
    /// The blocks to scan.
    pub(super) blocks: [u16; MOST_BLOCKS],
    pub(super) block_count: usize,
    /// Those blocks' sums, in 8 or in 16 bits.
    pub(super) narrow: [Aligned<[u8; BLOCK_ROWS]>; MOST_BLOCKS],
    pub(super) wide: [Aligned<[[u16; 32]; 2]>; MOST_BLOCKS],
    /// The records that the codes have not ruled out.
    pub(super) positions: Vec<u32>,
    /// Some of those, while finer bounds thin them out.
    pub(super) refined: Vec<u32>,
    pub(super) totals: Vec<Total>,
}

impl Scratch {
    pub(super) fn with<T>(work: impl FnOnce(&mut Self) -> T) -> T {
        thread_local!(static SPARE: RefCell<Option<Box<Scratch>>> = const { RefCell::new(None) });
        // It is taken, not borrowed, as a user's filter or distance may itself search.
        let mut scratch = SPARE.take().unwrap_or_else(|| {
            Box::new(Self {
                blocks: [0; MOST_BLOCKS],
                block_count: 0,
                narrow: [Aligned([0; BLOCK_ROWS]); MOST_BLOCKS],
                wide: [Aligned([[0; 32]; 2]); MOST_BLOCKS],
                positions: Vec::new(),
                refined: Vec::new(),
                totals: Vec::new(),
            })
        });
        let result = work(&mut scratch);
        SPARE.set(Some(scratch));
        result
    }

    pub(super) fn set_blocks(&mut self, blocks: impl ExactSizeIterator<Item = usize>) {
        self.block_count = blocks.len().min(MOST_BLOCKS);
        self.blocks.iter_mut().zip(blocks).for_each(|(slot, block)| *slot = block as u16);
    }
}
