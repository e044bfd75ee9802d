//! The exact distance of the few records that no bound rules out.

use fearless_simd::{Level, dispatch, f64x8, prelude::*};
use sain_encode::{ComplexProbe, Point, ScalarCriterion};
use sain_metric::{GRID_SHIFT, MissingRule, Total};

use super::Scan;
use super::rich::Floors;
use super::shape::{Form, Shape};
use super::vector::Lookahead;
use crate::segment::{GROUP, Segment, set_bits};

/// A sum this far above the reach may still round down to it.
pub(super) const ROUNDING: f64 = 1e-12;
/// Up to this many cells, finding all their coordinates once takes milliseconds, and spares every query that work.
const MOST_KEPT_CELLS: usize = 1 << 19;
/// Records that share each load of a group's constants.
const RECORDS_AT_ONCE: usize = 4;

/// Turns a group's cells into coordinates. Category codes pass unchanged.
#[derive(Clone, Default)]
#[repr(align(64))]
pub(super) struct Scaling {
    lows: [f64; GROUP],
    factors: [f64; GROUP],
    floors: [f64; GROUP],
    ceilings: [f64; GROUP],
    /// A bit for each criterion whose scale is no straight line, such as ranks.
    curved: u64,
}

impl Scaling {
    pub(super) fn of(scalars: &[(&ScalarCriterion, f64)]) -> Vec<Self> {
        let mut groups = vec![Self::default(); scalars.len().div_ceil(GROUP)];
        for (slot, (criterion, weight)) in scalars.iter().enumerate() {
            let (group, at) = (&mut groups[slot / GROUP], slot % GROUP);
            (group.lows[at], group.factors[at]) =
                criterion.range().map_or((0.0, 1.0), |(low, high)| (low, (high - low).recip()));
            (group.floors[at], group.ceilings[at]) = criterion.limits();
            group.curved |=
                u64::from(criterion.is_scaled() && criterion.range().is_none() && *weight > 0.0) << at;
        }
        groups
    }

    /// Missing cells give any number.
    #[inline(always)]
    fn apply<S: Simd>(
        &self,
        simd: S,
        criteria: &[(&ScalarCriterion, f64)],
        mut records: [f64x8<S>; RECORDS_AT_ONCE],
    ) -> [f64x8<S>; RECORDS_AT_ONCE] {
        if self.curved != 0 {
            let mut rows = [[0.0; GROUP]; RECORDS_AT_ONCE];
            for (row, cells) in rows.iter_mut().zip(records) {
                cells.store_array(row);
            }
            self.straighten(criteria, &mut rows);
            for (row, cells) in rows.iter().zip(&mut records) {
                *cells = f64x8::load_array_ref(simd, row);
            }
        }
        for cells in &mut records {
            let scaled = (*cells - f64x8::load_array_ref(simd, &self.lows))
                * f64x8::load_array_ref(simd, &self.factors);
            *cells = scaled
                .max(f64x8::load_array_ref(simd, &self.floors))
                .min(f64x8::load_array_ref(simd, &self.ceilings));
        }
        records
    }

    #[inline(never)]
    fn straighten(&self, criteria: &[(&ScalarCriterion, f64)], rows: &mut [[f64; GROUP]; RECORDS_AT_ONCE]) {
        for at in set_bits(self.curved).map(|at| at % GROUP) {
            let cells: [f64; RECORDS_AT_ONCE] = std::array::from_fn(|row| rows[row][at]);
            rows.iter_mut().zip(criteria[at].0.coordinates(cells)).for_each(|(row, x)| row[at] = x);
        }
    }
}

/// Every record's coordinates, and then a group of padding, if the segment is small.
#[inline]
fn kept_coordinates<'a>(scan: &Scan, segment: &'a Segment) -> Option<&'a [f64]> {
    let (body, rows) = (segment.body(), segment.rows());
    let all = || {
        let mut coordinates = Vec::with_capacity(rows * scan.scalars.len() + GROUP);
        for position in 0..rows {
            coordinates.extend(
                body.cells.row(position).zip(&scan.scalars).map(|(cell, scalar)| scalar.0.coordinate(cell)),
            );
        }
        coordinates.extend([0.0; GROUP]);
        coordinates
    };
    (rows * scan.scalars.len() <= MOST_KEPT_CELLS).then(|| &body.aids.coordinates.get_or_init(all)[..])
}

#[derive(Clone, Default)]
#[repr(align(64))]
struct ShapeGroup {
    weights: [f64; GROUP],
    bases: [f64; GROUP],
    centres: [f64; GROUP],
    gaps: [f64; GROUP],
}

pub(super) struct Exact<'a> {
    groups: Vec<ShapeGroup>,
    /// The criteria that the vector code leaves, each with the query's coordinate.
    others: Vec<(usize, f64)>,
    left_out: f64,
    /// The last record whose other terms were added, and its total. Copies of a record lie side by side.
    last: Option<(&'a Segment, &'a [u8], Total)>,
    probes: Vec<ComplexProbe<'a>>,
    pub(super) floors: Floors,
}

impl<'a> Exact<'a> {
    pub(super) fn new(scan: &Scan<'a>, query: Point, shapes: &[Shape]) -> Self {
        let (mut groups, mut others, mut left_out) =
            (vec![ShapeGroup::default(); scan.scaling.len()], Vec::new(), 0.0);
        for (slot, shape) in shapes.iter().enumerate().filter(|(_, shape)| shape.weight > 0.0) {
            let (group, at) = (&mut groups[slot / GROUP], slot % GROUP);
            match shape.form {
                Form::LeftOut => left_out += shape.weight,
                Form::Exact => {
                    (group.weights[at], group.gaps[at]) = (shape.weight, shape.gap.unwrap_or(0.0));
                    (group.bases[at], group.centres[at]) = (shape.base, shape.exact_centre);
                }
                Form::Other => others.push((slot, shape.query)),
            }
        }
        let probes =
            scan.complexes.iter().map(|&(complex, slot, _)| complex.probe(&query.complexes[slot])).collect();
        Self { groups, others, left_out, last: None, probes, floors: Floors::default() }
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
        totals.clear();
        let skips = scan.metric().missing() == MissingRule::Skip;
        match kept_coordinates(scan, segment) {
            Some(kept) => {
                dispatch!(level, simd => self.add_shaped::<_, true>(simd, scan, segment, kept, skips, positions, totals))
            }
            None => {
                dispatch!(level, simd => self.add_shaped::<_, false>(simd, scan, segment, &[], skips, positions, totals))
            }
        }
        totals.truncate(positions.len());
    }

    /// The same operations as [`Total::add`] of each term, and so the same bits.
    #[inline(always)]
    #[allow(clippy::too_many_arguments)]
    fn add_shaped<S: Simd, const KEPT: bool>(
        &self,
        simd: S,
        scan: &Scan,
        segment: &Segment,
        kept: &[f64],
        skips: bool,
        positions: &[u32],
        totals: &mut Vec<Total>,
    ) {
        let (zero, one, width) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 1.0), scan.scalars.len());
        let ((bytes, row_bytes), unpackers) =
            (segment.body().cells.bytes(), segment.body().cells.unpackers());
        let lookahead = if KEPT {
            Lookahead::new(simd, kept, width, positions)
        } else {
            Lookahead::new(simd, bytes, row_bytes, positions)
        };
        for first in (0..positions.len()).step_by(RECORDS_AT_ONCE) {
            let mut records = [0; RECORDS_AT_ONCE];
            for (at, record) in (first..).zip(&mut records) {
                lookahead.advance(simd, positions, at);
                *record = positions[at.min(positions.len() - 1)] as usize;
            }
            let (mut sums, mut left_out) = ([zero; RECORDS_AT_ONCE], [zero; RECORDS_AT_ONCE]);
            for (group, ((shape, scaling), unpacker)) in
                self.groups.iter().zip(&scan.scaling).zip(unpackers).enumerate()
            {
                let weights = f64x8::load_array_ref(simd, &shape.weights);
                let mut cells = [zero; RECORDS_AT_ONCE];
                for (cells, record) in cells.iter_mut().zip(records) {
                    *cells = match KEPT {
                        true => f64x8::from_slice(simd, &kept[record * width + group * GROUP..][..GROUP]),
                        false => unpacker.cells(simd, &bytes[record * row_bytes..]),
                    };
                }
                let coordinates =
                    if KEPT { cells } else { scaling.apply(simd, &scan.scalars[group * GROUP..], cells) };
                for at in 0..RECORDS_AT_ONCE {
                    let (cells, coordinates) = (cells[at], coordinates[at]);
                    let apart = (coordinates - f64x8::load_array_ref(simd, &shape.centres)).abs();
                    let (known, is_missing) =
                        ((f64x8::load_array_ref(simd, &shape.bases) + apart).min(one), cells.is_nan());
                    let terms = is_missing.select(f64x8::load_array_ref(simd, &shape.gaps), known);
                    sums[at] += (weights * terms + GRID_SHIFT) - GRID_SHIFT;
                    left_out[at] += is_missing.select(weights, zero);
                }
            }
            for (sum, left_out) in sums.into_iter().zip(left_out) {
                totals.push(Total {
                    sum: sum.reduce_sum(),
                    left_out: self.left_out + if skips { left_out.reduce_sum() } else { 0.0 },
                });
            }
        }
    }

    fn with_others(&mut self, scan: &Scan, segment: &'a Segment, position: usize, mut total: Total) -> Total {
        let (cells, kept) = (&segment.body().cells, kept_coordinates(scan, segment));
        let (bytes, row_bytes) = cells.bytes();
        let row = &bytes[position * row_bytes..][..row_bytes];
        if let Some((.., total)) = self.last.filter(|last| std::ptr::eq(last.0, segment) && last.1 == row) {
            return total;
        }
        for &(slot, query) in &self.others {
            let (criterion, weight) = scan.scalars[slot];
            let coordinate = match kept {
                Some(kept) => kept[position * scan.scalars.len() + slot],
                None => criterion.coordinate(cells.column(slot)(position)),
            };
            total.add(weight, criterion.term().between(query, coordinate));
        }
        self.last = Some((segment, row, total));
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
        if allowance(&total) < self.floors.at(position) {
            return None;
        }
        if !self.others.is_empty() {
            total = self.with_others(scan, segment, position, total);
            if allowance(&total) < self.floors.at(position) {
                return None;
            }
        }
        for (&(complex, slot, weight), probe) in scan.complexes.iter().zip(&mut self.probes) {
            // The margin outweighs the rounding of the term to the grid, however small its weight.
            let limit = (allowance(&total) + 2.0 * f64::EPSILON) / weight;
            if limit < 0.0 {
                return None;
            }
            let term = probe.term(&segment.words(complex, slot, position), limit.min(1.0));
            if term.is_some_and(|term| term > limit) {
                return None;
            }
            total.add(weight, term);
        }
        total.distance(scan.weights).filter(|&distance| distance <= reach)
    }
}

/// Asks for the first of the records' cells, well before they are read.
pub(super) fn announce_cells(scan: &Scan, level: Level, segment: &Segment, positions: &[u32]) {
    let (bytes, row_bytes) = segment.body().cells.bytes();
    match kept_coordinates(scan, segment) {
        Some(kept) => super::vector::announce(level, kept, scan.scalars.len(), positions),
        None => super::vector::announce(level, bytes, row_bytes, positions),
    }
}
