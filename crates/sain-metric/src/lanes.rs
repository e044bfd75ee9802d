//! Loads shared by the vector kernels. They always use 16 lanes, whatever the processor's own width,
//! so that sums are rounded alike everywhere.

use fearless_simd::{f32x16, prelude::*};

pub(crate) const LANES: usize = 16;

/// The 16 numbers from `start`.
#[inline(always)]
pub(crate) fn load<S: Simd>(simd: S, numbers: &[f32], start: usize) -> f32x16<S> {
    f32x16::from_slice(simd, &numbers[start..start + LANES])
}

/// The 16 numbers from `start`, with zeros past the end.
#[inline(always)]
pub(crate) fn load_or_zero<S: Simd>(simd: S, numbers: &[f32], start: usize) -> f32x16<S> {
    if start + LANES <= numbers.len() {
        return load(simd, numbers, start);
    }
    let padded: [f32; LANES] = std::array::from_fn(|lane| numbers.get(start + lane).copied().unwrap_or(0.0));
    f32x16::from_slice(simd, &padded)
}

/// Every instruction set that this processor has.
#[cfg(test)]
pub(crate) fn levels() -> Vec<fearless_simd::Level> {
    use fearless_simd::Level;
    let best = Level::new();
    #[cfg(target_arch = "x86_64")]
    let lesser = [best.as_sse4_2().map(Level::Sse4_2), best.as_avx2().map(Level::Avx2)];
    #[cfg(not(target_arch = "x86_64"))]
    let lesser = [None];
    lesser.into_iter().flatten().chain([Level::baseline(), best]).collect()
}
