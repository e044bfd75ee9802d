//! The exact distance of the few records that no bound rules out.

use fearless_simd::{Level, dispatch, f64x8, prelude::*};
use sain_encode::{ComplexProbe, Point, ScalarCriterion};
use sain_metric::{GRID_SHIFT, MissingRule, Total};

use super::Scan;
use super::shape::{Form, Shape};
use super::vector::Lookahead;
use crate::segment::Segment;

const WIDTH: usize = 8;
/// A sum this far above the reach may still round down to it.
const ROUNDING: f64 = 1e-12;

/// Up to this many cells, converting them all once takes milliseconds, and spares every query a search per cell.
const MOST_CONVERTED_CELLS: usize = 1 << 19;

/// Turns cells into coordinates, [`WIDTH`] criteria at a time. Category codes pass unchanged.
pub(super) struct Scaling {
    chunks: Vec<ScalingChunk>,
    /// Whether the coordinates that are no straight line of their cells, such as ranks, are kept in memory.
    keeps_curved: bool,
}

#[derive(Clone, Default)]
#[repr(align(64))]
struct ScalingChunk {
    lows: [f64; WIDTH],
    factors: [f64; WIDTH],
    ceilings: [f64; WIDTH],
}

impl Scaling {
    pub(super) fn of(scalars: &[(&ScalarCriterion, f64)], records: usize) -> Self {
        let mut chunks = vec![ScalingChunk::default(); scalars.len().div_ceil(WIDTH)];
        for (slot, (criterion, _)) in scalars.iter().enumerate() {
            let (chunk, at) = (&mut chunks[slot / WIDTH], slot % WIDTH);
            (chunk.lows[at], chunk.factors[at], chunk.ceilings[at]) = criterion
                .range()
                .map_or((0.0, 1.0, f64::MAX), |(low, high)| (low, (high - low).recip(), 1.0));
        }
        let is_small = records * scalars.len() <= MOST_CONVERTED_CELLS;
        Self { chunks, keeps_curved: is_small && scalars.iter().any(|(criterion, _)| is_curved(criterion)) }
    }
}

fn is_curved(criterion: &ScalarCriterion) -> bool {
    criterion.range().is_none() && criterion.code_count().is_none()
}

/// The segment's cells, with coordinates in place of the curved ones if the scan keeps those.
fn cells_of<'a>(scan: &Scan, segment: &'a Segment) -> &'a [f64] {
    let convert = |slot: usize, cell| match scan.scalars[slot].0 {
        criterion if is_curved(criterion) => criterion.coordinate(cell),
        _ => cell,
    };
    if scan.scaling.keeps_curved { segment.converted_cells(convert) } else { segment.all_cells() }
}

#[derive(Clone, Default)]
#[repr(align(64))]
struct ShapeChunk {
    weights: [f64; WIDTH],
    bases: [f64; WIDTH],
    centres: [f64; WIDTH],
    gaps: [f64; WIDTH],
}

pub(super) struct Exact<'a> {
    chunks: Vec<ShapeChunk>,
    /// The criteria that the vector code leaves, each with the query's coordinate.
    others: Vec<(usize, f64)>,
    left_out: f64,
    /// The last record whose other terms were added, and its total. Copies of a record lie side by side.
    last: Option<(&'a [f64], Total)>,
    probes: Vec<ComplexProbe<'a>>,
}

impl<'a> Exact<'a> {
    pub(super) fn new(scan: &Scan<'a>, query: Point, shapes: &[Shape]) -> Self {
        let (mut chunks, mut others, mut left_out) =
            (vec![ShapeChunk::default(); scan.scaling.chunks.len()], Vec::new(), 0.0);
        for (slot, shape) in shapes.iter().enumerate().filter(|(_, shape)| shape.weight > 0.0) {
            let (chunk, at, criterion) = (&mut chunks[slot / WIDTH], slot % WIDTH, scan.scalars[slot].0);
            match shape.form {
                Form::LeftOut => left_out += shape.weight,
                Form::Exact if scan.scaling.keeps_curved || !is_curved(criterion) => {
                    (chunk.weights[at], chunk.gaps[at]) = (shape.weight, shape.gap.unwrap_or(0.0));
                    (chunk.bases[at], chunk.centres[at]) = (shape.base, shape.centre);
                }
                _ => others.push((slot, shape.query)),
            }
        }
        let probes =
            scan.complexes.iter().map(|&(complex, slot, _)| complex.probe(&query.complexes[slot])).collect();
        Self { chunks, others, left_out, last: None, probes }
    }

    /// Whether vector code adds every term.
    pub(super) fn is_cheap(&self) -> bool {
        self.others.is_empty() && self.probes.is_empty()
    }

    /// Starts each record's total with the terms that vector code can add.
    pub(super) fn begin(
        &self,
        scan: &Scan,
        level: Level,
        segment: &Segment,
        positions: &[u32],
        totals: &mut Vec<Total>,
    ) {
        totals.resize(positions.len(), Total::default());
        let (cells, width, scaling) = (cells_of(scan, segment), scan.scalars.len(), &scan.scaling.chunks[..]);
        match scan.metric().missing() == MissingRule::Skip {
            true => {
                dispatch!(level, simd => self.add_shaped::<_, true>(simd, scaling, cells, width, positions, totals))
            }
            false => {
                dispatch!(level, simd => self.add_shaped::<_, false>(simd, scaling, cells, width, positions, totals))
            }
        }
    }

    /// The same operations as [`Total::add`] of each term, and so the same bits.
    #[inline(always)]
    fn add_shaped<S: Simd, const SKIPS: bool>(
        &self,
        simd: S,
        scaling: &[ScalingChunk],
        cells: &[f64],
        width: usize,
        positions: &[u32],
        totals: &mut [Total],
    ) {
        let (zero, one) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 1.0));
        let lookahead = Lookahead::new(simd, cells, width, positions);
        for (at, (&position, total)) in positions.iter().zip(totals).enumerate() {
            lookahead.advance(simd, positions, at);
            let (mut sum, mut left_out) = (zero, zero);
            let (row, _) = cells[position as usize * width..][..scaling.len() * WIDTH].as_chunks::<WIDTH>();
            for ((cells, scale), shape) in row.iter().zip(scaling).zip(&self.chunks) {
                let (cells, weights) =
                    (f64x8::load_array_ref(simd, cells), f64x8::load_array_ref(simd, &shape.weights));
                let scaled = (cells - f64x8::load_array_ref(simd, &scale.lows))
                    * f64x8::load_array_ref(simd, &scale.factors);
                let coordinates = scaled.max(zero).min(f64x8::load_array_ref(simd, &scale.ceilings));
                let apart = (coordinates - f64x8::load_array_ref(simd, &shape.centres)).abs().min(one);
                let is_missing = scaled.is_nan();
                let terms = is_missing.select(
                    f64x8::load_array_ref(simd, &shape.gaps),
                    f64x8::load_array_ref(simd, &shape.bases) + apart,
                );
                sum += (weights * terms + GRID_SHIFT) - GRID_SHIFT;
                if SKIPS {
                    left_out += is_missing.select(weights, zero);
                }
            }
            *total = Total {
                sum: sum.reduce_sum(),
                left_out: self.left_out + if SKIPS { left_out.reduce_sum() } else { 0.0 },
            };
        }
    }

    fn with_others(&mut self, scan: &Scan, cells: &'a [f64], mut total: Total) -> Total {
        let bytes = bytemuck::cast_slice::<f64, u8>;
        if let Some((_, total)) = self.last.filter(|(last, _)| bytes(last) == bytes(cells)) {
            return total;
        }
        for &(slot, query) in &self.others {
            let (criterion, weight) = scan.scalars[slot];
            let is_converted = scan.scaling.keeps_curved && is_curved(criterion);
            let coordinate = if is_converted { cells[slot] } else { criterion.coordinate(cells[slot]) };
            total.add(weight, criterion.term().between(query, coordinate));
        }
        self.last = Some((cells, total));
        total
    }

    /// Adds the remaining terms, and gives the distance unless it is sure to be beyond `reach`.
    #[inline]
    pub(super) fn finish(
        &mut self,
        scan: &Scan,
        segment: &'a Segment,
        position: usize,
        mut total: Total,
        reach: f64,
    ) -> Option<f64> {
        let allowance = |total: &Total| (reach + ROUNDING) * total.shared(scan.weights) - total.sum;
        if allowance(&total) < 0.0 {
            return None;
        }
        if !self.others.is_empty() {
            let width = scan.scalars.len();
            total = self.with_others(scan, &cells_of(scan, segment)[position * width..][..width], total);
        }
        for (&(_, slot, weight), probe) in scan.complexes.iter().zip(&mut self.probes) {
            // The margin outweighs the rounding of the term to the grid, however small its weight.
            let limit = (allowance(&total) + 2.0 * f64::EPSILON) / weight;
            if limit < 0.0 {
                return None;
            }
            let term = probe.term(segment.words(slot, position), limit.min(1.0));
            if term.is_some_and(|term| term > limit) {
                return None;
            }
            total.add(weight, term);
        }
        total.distance(scan.weights).filter(|&distance| distance <= reach)
    }
}
