//! Bounds on the distances to vectors, from their [`Sketch`].

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::{__m512i, _MM_HINT_T1, _mm_prefetch, _mm512_dpbusd_epi32, _mm512_set1_epi32};
use std::ops::Range;

use fearless_simd::{Level, dispatch, f32x16, i16x32, i32x16, prelude::*, u16x32};

use crate::segment::{Chunk, Coded, NO_RECORD, SKETCH_ROWS, SKETCH_TILE, STAGE_AXES, Sketch, set_bits};

/// A query starts with this many tiles, the likeliest to hold its neighbours.
const FIRST_TILES: usize = 8;
/// The most stages that every block is given.
const SHARED_STAGES: usize = 2;
/// This outweighs the rounding of the exact distance and of the sums here.
const MARGIN: f32 = 1.001;

/// One stage of a query. For a record with codes `x`, the squared distance is `Σx² + constant − 2Σ(x + 128)·codes`.
#[derive(Clone, Copy)]
struct Stage {
    /// Four codes to a word.
    codes: [i32; STAGE_AXES / 4],
    constant: i32,
    squared_step: f32,
}

/// One query against one sketch.
pub(super) struct PointBounds<'a> {
    sketch: &'a Sketch,
    level: Level,
    coded: Coded,
    stages: Vec<Stage>,
    /// A distance `d` makes the term `d / (d + typical)`.
    typical: f32,
}

impl<'a> PointBounds<'a> {
    pub(super) fn new(level: Level, sketch: &'a Sketch, query: &[u64], typical: f64) -> Option<Self> {
        let coded =
            sketch.code(bytemuck::cast_slice(query), |a, b| dispatch!(level, simd => dot(simd, a, b)))?;
        let stage = |(codes, step): (&[i8; STAGE_AXES], &f32)| Stage {
            codes: bytemuck::cast(*codes),
            constant: codes.iter().map(|&code| i32::from(code) * (i32::from(code) + 256)).sum(),
            squared_step: step * step,
        };
        let stages = coded.stages.iter().zip(&sketch.steps).map(stage).collect();
        Some(Self { sketch, level, coded, stages, typical: typical as f32 })
    }

    pub(super) fn block_count(&self) -> usize {
        self.sketch.block_count()
    }

    /// The positions of the records that have no vector.
    pub(super) fn missing(&self) -> &'a [u32] {
        &self.sketch.missing
    }

    /// The greatest squared distance of the codes at which a record's term may be at most `term`.
    pub(super) fn limit(&self, term: f64) -> f32 {
        let term = term + 1e-9;
        let distance = if term < 1.0 { self.typical * (term / (1.0 - term)) as f32 } else { f32::INFINITY };
        ((distance * self.coded.stretch + self.coded.slack) * MARGIN).powi(2)
    }

    /// The tiles whose middles are nearest, nearest first.
    pub(super) fn first_tiles(&self) -> Vec<usize> {
        let query = self.coded.stages[0].map(f32::from);
        let apart = |centre: &[f32; STAGE_AXES]| {
            let gaps: [f32; STAGE_AXES] = std::array::from_fn(|axis| centre[axis] - query[axis]);
            dispatch!(self.level, simd => dot(simd, &gaps, &gaps))
        };
        let mut tiles: Vec<(f32, usize)> = self.sketch.centres().iter().map(apart).zip(0..).collect();
        tiles.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        tiles.into_iter().take(FIRST_TILES).map(|(_, tile)| tile).collect()
    }

    /// For each of some `queries` of one sketch, lists a tile's records that lie within its limit. Each is a
    /// squared distance and a position. A tile that `is_cold` has not been read lately.
    pub(super) fn sift<const N: usize>(
        queries: [&Self; N],
        limits: [f32; N],
        tile: usize,
        is_cold: bool,
        found: &mut [Vec<(f32, u32)>; N],
    ) {
        dispatch!(queries[0].level, simd => Self::sift_with(simd, queries, limits, tile, is_cold, found));
    }

    /// Few blocks are abandoned in the first stages, so there the queries share each load.
    #[inline(always)]
    fn sift_with<S: Simd, const N: usize>(
        simd: S,
        queries: [&Self; N],
        limits: [f32; N],
        tile: usize,
        is_cold: bool,
        found: &mut [Vec<(f32, u32)>; N],
    ) {
        let (sketch, first) = (queries[0].sketch, tile * SKETCH_TILE);
        let (count, shared) =
            (SKETCH_TILE.min(sketch.block_count() - first), sketch.leading.min(SHARED_STAGES));
        let mut sums = [[f32x16::splat(simd, 0.0); SKETCH_TILE]; N];
        for at in 0..shared {
            let (stages, chunks) = (queries.map(|query| query.stages[at]), &sketch.stage(at)[first..]);
            for (block, chunk) in chunks[..count].iter().enumerate() {
                if is_cold && let Some(ahead) = chunks.get(block + SKETCH_TILE) {
                    fetch(simd, ahead);
                }
                for query in 0..N {
                    sums[query][block % SKETCH_TILE] += squared_distances(simd, &stages[query], chunk);
                }
            }
        }
        for query in 0..N {
            let (blocks, sums) = (first..first + count, &mut sums[query]);
            queries[query].finish(simd, blocks, shared, sums, limits[query], is_cold, &mut found[query]);
        }
    }

    /// Adds the stages after `done`, each only to the blocks in which some record is still within the limit.
    #[inline(always)]
    #[allow(clippy::too_many_arguments)]
    fn finish<S: Simd>(
        &self,
        simd: S,
        blocks: Range<usize>,
        done: usize,
        sums: &mut [f32x16<S>; SKETCH_TILE],
        limit: f32,
        is_cold: bool,
        found: &mut Vec<(f32, u32)>,
    ) {
        let (first, mut live, mut count) = (blocks.start, [0u8; SKETCH_TILE], 0);
        for (block, sum) in sums[..blocks.len()].iter().enumerate() {
            live[count % SKETCH_TILE] = block as u8;
            count += usize::from(!sum.simd_gt(limit).all_true());
        }
        for (at, &stage) in self.stages.iter().enumerate().skip(done) {
            if count == 0 {
                return;
            }
            let (chunks, mut kept) = (&self.sketch.stage(at)[first..], 0);
            if is_cold {
                live[..count].iter().for_each(|&block| fetch(simd, &chunks[usize::from(block)]));
            }
            for next in 0..count {
                let block = live[next % SKETCH_TILE];
                let sum = &mut sums[usize::from(block) % SKETCH_TILE];
                *sum += squared_distances(simd, &stage, &chunks[usize::from(block)]);
                live[kept % SKETCH_TILE] = block;
                kept += usize::from(!sum.simd_gt(limit).all_true());
            }
            count = kept;
        }
        for block in live[..count].iter().map(|&block| usize::from(block)) {
            let positions = &self.sketch.positions[(first + block) * SKETCH_ROWS..][..SKETCH_ROWS];
            let (within, sums) = (!sums[block].simd_gt(limit).to_bitmask() & 0xFFFF, sums[block].to_array());
            found.extend(
                set_bits(within).map(|row| (sums[row], positions[row])).filter(|it| it.1 != NO_RECORD),
            );
        }
    }

    /// Writes the least term of each record that has a vector, from the leading stages.
    pub(super) fn write_floors(&self, floors: &mut [f32]) {
        dispatch!(self.level, simd => self.write_floors_with(simd, floors));
    }

    #[inline(always)]
    fn write_floors_with<S: Simd>(&self, simd: S, floors: &mut [f32]) {
        let shrink = (self.coded.stretch * MARGIN).recip();
        for (tile, positions) in self.sketch.positions.chunks(SKETCH_TILE * SKETCH_ROWS).enumerate() {
            let mut sums = [f32x16::splat(simd, 0.0); SKETCH_TILE];
            for (at, stage) in self.stages[..self.sketch.leading].iter().enumerate() {
                for (sum, chunk) in sums.iter_mut().zip(&self.sketch.stage(at)[tile * SKETCH_TILE..]) {
                    *sum += squared_distances(simd, stage, chunk);
                }
            }
            for (sum, positions) in sums.into_iter().zip(positions.chunks_exact(SKETCH_ROWS)) {
                let distances = (sum.sqrt() * shrink - self.coded.slack).max(0.0);
                for (term, &position) in
                    (distances / (distances + self.typical)).to_array().into_iter().zip(positions)
                {
                    if let Some(floor) = floors.get_mut(position as usize) {
                        *floor = term;
                    }
                }
            }
        }
    }
}

/// The squared distance of each of a block's records from the query, in one stage. The sums are exact.
#[inline(always)]
fn squared_distances<S: Simd>(simd: S, stage: &Stage, chunk: &Chunk) -> f32x16<S> {
    let mut products = i32x16::splat(simd, 0);
    for (line, &codes) in chunk.iter().zip(&stage.codes) {
        products = add_products(simd, products, line, codes);
    }
    let squares = i32x16::load_array(simd, bytemuck::must_cast(chunk[STAGE_AXES / 4]));
    let whole: f32x16<S> = (squares + stage.constant - products - products).to_float();
    whole * stage.squared_step
}

/// Adds to each lane the products of its four unsigned bytes and the four signed bytes of `codes`.
#[inline(always)]
fn add_products<S: Simd>(simd: S, sums: i32x16<S>, line: &[u8; 64], codes: i32) -> i32x16<S> {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx512) = simd.level().as_avx512() {
        let sums =
            byte_products(avx512, bytemuck::must_cast(sums.to_array()), bytemuck::must_cast(*line), codes);
        return i32x16::load_array(simd, bytemuck::must_cast(sums));
    }
    let bytes = u16x32::load_array(simd, bytemuck::must_cast(*line));
    let (even, odd): (i16x32<S>, i16x32<S>) = ((bytes & 0xFF).bitcast(), (bytes >> 8).bitcast());
    let codes: i16x32<S> = i32x16::splat(simd, codes).bitcast();
    sums + even.pairwise_dot_product((codes << 8) >> 8) + odd.pairwise_dot_product(codes >> 8)
}

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    #[inline(always)]
    fn byte_products(avx512: Avx512, sums: __m512i, bytes: __m512i, codes: i32) -> __m512i {
        _mm512_dpbusd_epi32(sums, bytes, _mm512_set1_epi32(codes))
    }
);

/// Asks for a chunk well before it is read.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
fn fetch<S: Simd>(simd: S, chunk: &Chunk) {
    #[cfg(target_arch = "x86_64")]
    if let Some(sse2) = simd.level().as_sse2() {
        for line in chunk {
            prefetch(sse2, line.as_ptr().cast());
        }
    }
}

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    #[inline(always)]
    fn prefetch(sse2: Sse2, address: *const i8) {
        _mm_prefetch::<_MM_HINT_T1>(address)
    }
);

#[inline(always)]
fn dot<S: Simd>(simd: S, a: &[f32], b: &[f32]) -> f32 {
    let ((a_whole, a_rest), (b_whole, b_rest)) = (a.as_chunks::<16>(), b.as_chunks::<16>());
    let mut sums = f32x16::splat(simd, 0.0);
    for (a, b) in a_whole.iter().zip(b_whole) {
        sums += f32x16::load_array_ref(simd, a) * f32x16::load_array_ref(simd, b);
    }
    a_rest.iter().zip(b_rest).fold(sums.reduce_sum(), |sum, (a, b)| sum + a * b)
}
