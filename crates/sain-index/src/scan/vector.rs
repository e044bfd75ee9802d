//! Small vector operations, among them three for which x86 offers more than the portable types expose.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::{
    __m512i, _MM_HINT_T0, _mm_prefetch, _mm512_permutexvar_epi8, _mm512_srli_epi16, _mm512_ternarylogic_epi64,
};

use fearless_simd::{Level, dispatch, prelude::*, u8x16, u8x64, u64x8};

use crate::segment::CODES;

const CACHE_LINE: usize = 64;
/// Rows are fetched this many bytes ahead of their use.
const BYTES_AHEAD: usize = 4096;
const LEAST_ROWS_AHEAD: usize = 4;

#[inline(always)]
pub(super) fn broadcast<S: Simd>(simd: S, table: &[u8; CODES]) -> u8x64<S> {
    u8x64::block_splat(u8x16::load_array_ref(simd, table))
}

/// Looks up each byte's low four bits in one [`broadcast`] table, and its high four in the other.
#[inline(always)]
pub(super) fn look_up<S: Simd>(
    simd: S,
    low: u8x64<S>,
    high: u8x64<S>,
    codes: &[u8; 64],
) -> (u8x64<S>, u8x64<S>) {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx512) = simd.level().as_avx512() {
        let native = bytemuck::must_cast::<[u8; 64], __m512i>;
        let [low, high] = permute(avx512, native(low.to_array()), native(high.to_array()), native(*codes));
        return (
            u8x64::load_array(simd, bytemuck::must_cast(low)),
            u8x64::load_array(simd, bytemuck::must_cast(high)),
        );
    }
    let codes = u8x64::load_array_ref(simd, codes);
    (low.swizzle_dyn_within_blocks(codes & 0x0F), high.swizzle_dyn_within_blocks(codes >> 4))
}

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    /// `vpermb` reads six bits of each index. The table repeats every 16 bytes, so the upper two need no mask.
    #[inline(always)]
    fn permute(avx512: Avx512, low: __m512i, high: __m512i, codes: __m512i) -> [__m512i; 2] {
        [_mm512_permutexvar_epi8(codes, low), _mm512_permutexvar_epi8(_mm512_srli_epi16::<4>(codes), high)]
    }
);

/// Adds three bits in each of 512 places, and gives the sums' low and high bits.
#[inline(always)]
pub(super) fn add_bits<S: Simd>(simd: S, a: u64x8<S>, b: u64x8<S>, c: u64x8<S>) -> (u64x8<S>, u64x8<S>) {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx512) = simd.level().as_avx512() {
        let native = bytemuck::must_cast::<[u64; 8], __m512i>;
        let [low, high] =
            full_adder(avx512, native(a.to_array()), native(b.to_array()), native(c.to_array()));
        return (
            u64x8::load_array(simd, bytemuck::must_cast(low)),
            u64x8::load_array(simd, bytemuck::must_cast(high)),
        );
    }
    (a ^ b ^ c, (a & b) | (c & (a ^ b)))
}

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    /// The truth tables of parity and majority. Left to itself, the compiler takes twice the instructions.
    #[inline(always)]
    fn full_adder(avx512: Avx512, a: __m512i, b: __m512i, c: __m512i) -> [__m512i; 2] {
        [_mm512_ternarylogic_epi64::<0x96>(a, b, c), _mm512_ternarylogic_epi64::<0xE8>(a, b, c)]
    }
);

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    #[inline(always)]
    fn prefetch(sse2: Sse2, address: *const i8) {
        _mm_prefetch::<_MM_HINT_T0>(address)
    }
);

/// Asks for the cache lines at which the `items` start.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub(super) fn fetch<S: Simd, T>(simd: S, items: &[T]) {
    #[cfg(target_arch = "x86_64")]
    if let Some(sse2) = simd.level().as_sse2() {
        for item in items {
            prefetch(sse2, std::ptr::from_ref(item).cast());
        }
    }
}

/// Asks for scattered rows some way ahead of their use, so that their cache misses overlap.
pub(super) struct Lookahead {
    start: *const i8,
    row_bytes: usize,
    rows_ahead: usize,
}

impl Lookahead {
    #[inline(always)]
    pub(super) fn new<S: Simd, T>(simd: S, rows: &[T], width: usize, positions: &[u32]) -> Self {
        let row_bytes = width * size_of::<T>();
        let rows_ahead = BYTES_AHEAD.div_ceil(row_bytes.max(2 * CACHE_LINE)).max(LEAST_ROWS_AHEAD);
        let lookahead = Self { start: rows.as_ptr().cast(), row_bytes, rows_ahead };
        for &position in positions.iter().take(rows_ahead) {
            lookahead.fetch(simd, position);
        }
        lookahead
    }

    /// Takes note that `positions[at]` is being read.
    #[inline(always)]
    pub(super) fn advance<S: Simd>(&self, simd: S, positions: &[u32], at: usize) {
        if let Some(&position) = positions.get(at + self.rows_ahead) {
            self.fetch(simd, position);
        }
    }

    #[inline(always)]
    #[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
    fn fetch<S: Simd>(&self, simd: S, position: u32) {
        let row = self.start.wrapping_add(position as usize * self.row_bytes);
        let last = self.row_bytes.saturating_sub(1).min(2 * BYTES_AHEAD);
        #[cfg(target_arch = "x86_64")]
        if let Some(sse2) = simd.level().as_sse2() {
            for offset in (0..last).step_by(CACHE_LINE) {
                prefetch(sse2, row.wrapping_add(offset));
            }
            prefetch(sse2, row.wrapping_add(last));
        }
    }
}

/// Asks for the first of the rows at `positions`, well before they are read.
pub(super) fn announce<T>(level: Level, rows: &[T], width: usize, positions: &[u32]) {
    if !positions.is_empty() {
        dispatch!(level, simd => Lookahead::new(simd, rows, width, positions));
    }
}

/// Keeps a vector's worth of bytes within one cache line.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Aligned<T>(pub(super) T);
