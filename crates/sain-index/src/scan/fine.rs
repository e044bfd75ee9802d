//! A lower bound from a byte per criterion, which is quicker to read than the exact cells.

use std::sync::Arc;

use fearless_simd::{Level, dispatch, f32x16, prelude::*, u32x16};

use super::profile::{HALF_STEP, Profile, Profiles};
use super::shape::{Form, Shape};
use super::tables::MARGIN;
use super::vector::Lookahead;
use crate::segment::{FINE_MISSING, OVERRUN, Segment};

const WIDTH: usize = OVERRUN;

/// For fine code `c`, each criterion adds at least `min(slope × (|c − centre| − ½), cap)`, or `gap` if it is missing.
#[derive(Clone, Default)]
#[repr(align(64))]
struct Chunk {
    centres: [f32; WIDTH],
    slopes: [f32; WIDTH],
    caps: [f32; WIDTH],
    gaps: [f32; WIDTH],
}

pub(super) struct Fine {
    chunks: Vec<Chunk>,
    /// The slot and weight of each criterion whose codes are looked up instead.
    profiles: Vec<(usize, f32, Arc<Profile>)>,
    /// What every record's sum holds besides.
    base: f64,
    /// The weight that is not left out for every record.
    shared: f64,
    /// Whether gaps are left out. Then [`Chunk::gaps`] holds weights, which count for the reach.
    skips: bool,
    /// Whether every criterion is ordered and has no gap, so that neither cap nor gap applies.
    is_plain: bool,
    /// What half a step of every criterion adds.
    half_steps: f32,
}

impl Fine {
    pub(super) fn new(segment: &Segment, shapes: &[Shape], profiles: &Profiles, total_weight: f64) -> Self {
        let profiles = profiles.iter().filter(|(_, profile)| profile.by_fine_code.is_some());
        let profiles =
            profiles.map(|(slot, it)| (*slot, shapes[*slot].weight as f32, Arc::clone(it))).collect();
        let chunks = vec![Chunk::default(); shapes.len().div_ceil(WIDTH)];
        let mut fine = Self {
            chunks,
            profiles,
            base: 0.0,
            shared: total_weight,
            skips: false,
            is_plain: true,
            half_steps: 0.0,
        };
        for (slot, (shape, bins)) in shapes.iter().zip(&segment.codebook().columns).enumerate() {
            let (chunk, at) = (&mut fine.chunks[slot / WIDTH], slot % WIDTH);
            fine.is_plain &= bins.fine_grid.is_some() && !bins.has_gaps();
            if shape.form == Form::LeftOut {
                fine.shared -= shape.weight;
                continue;
            }
            if shape.form == Form::Exact {
                // Two category codes are at least 1 apart, which a step of 4 takes past the cap.
                let step = bins.fine_grid.map_or(4.0, |[_, step]| step);
                chunk.centres[at] =
                    if shape.centre < 0.0 { shape.centre } else { bins.fine(shape.centre) } as f32;
                (chunk.slopes[at], chunk.caps[at]) = ((shape.weight * step) as f32, shape.weight as f32);
                fine.half_steps += HALF_STEP * chunk.slopes[at];
            }
            fine.base += shape.weight * shape.base;
            fine.skips |= shape.gap.is_none();
            chunk.gaps[at] = (shape.weight * shape.gap.map_or(1.0, |gap| gap - shape.base)) as f32;
        }
        fine
    }

    /// Keeps the positions whose bound is within `reach`.
    pub(super) fn retain(&self, level: Level, segment: &Segment, reach: f64, positions: &mut Vec<u32>) {
        let width = segment.codebook().columns.len();
        let summing_error = f64::from(f32::EPSILON) * (self.chunks.len() + self.profiles.len()) as f64;
        let limit = (reach * self.shared - self.base + MARGIN + summing_error) as f32;
        let gap_factor = if self.skips { reach as f32 } else { 1.0 };
        let codes = &*segment.codes().fine;
        let kept = if self.is_plain {
            let limits = [limit + self.half_steps, 0.0];
            dispatch!(level, simd => retain::<_, true>(simd, self, codes, width, limits, positions))
        } else {
            dispatch!(level, simd => retain::<_, false>(simd, self, codes, width, [limit, gap_factor], positions))
        };
        positions.truncate(kept);
    }
}

#[inline(always)]
fn retain<S: Simd, const PLAIN: bool>(
    simd: S,
    Fine { chunks, profiles, .. }: &Fine,
    codes: &[u8],
    width: usize,
    [limit, gap_factor]: [f32; 2],
    positions: &mut [u32],
) -> usize {
    let (zero, mut kept) = (f32x16::splat(simd, 0.0), 0);
    let lookahead = Lookahead::new(simd, codes, width, positions);
    for at in 0..positions.len() {
        lookahead.advance(simd, positions, at);
        let (position, mut sum) = (positions[at], zero);
        let (row, _) = codes[position as usize * width..][..chunks.len() * WIDTH].as_chunks::<WIDTH>();
        for (codes, chunk) in row.iter().zip(chunks) {
            let codes: f32x16<S> = u32x16::from_fn(
                simd,
                #[inline(always)]
                |at| u32::from(codes[at]),
            )
            .cast_signed()
            .to_float();
            let steps = (codes - f32x16::load_array_ref(simd, &chunk.centres)).abs();
            let slopes = f32x16::load_array_ref(simd, &chunk.slopes);
            sum += if PLAIN {
                steps * slopes
            } else {
                let known =
                    ((steps - HALF_STEP).max(zero) * slopes).min(f32x16::load_array_ref(simd, &chunk.caps));
                let gaps = f32x16::load_array_ref(simd, &chunk.gaps) * gap_factor;
                codes.simd_eq(f32::from(FINE_MISSING)).select(gaps, known)
            };
        }
        let mut sum = sum.reduce_sum();
        for (slot, weight, profile) in profiles {
            let code = usize::from(row.as_flattened()[*slot]);
            sum += profile.by_fine_code.as_ref().map_or(0.0, |least| weight * least[code]);
        }
        positions[kept] = position;
        kept += usize::from(sum <= limit);
    }
    kept
}
