//! A tree of boxes over a narrow or small segment, with the records' coordinates in its leaves.
//!
//! A leaf is 16 neighbouring positions, and a node has 16 children, so one vector holds an edge of every
//! child's box. Any order of the records gives the right answer; that of a k-d tree makes the boxes small.

use sain_encode::ScalarCriterion;

use crate::segment::{Array, GROUP, Mask, Segment};

pub(super) const FAN: usize = 16;
/// The levels of nodes in the largest segment.
pub(super) const MOST_HEIGHT: usize = 4;
/// So few cells are all compared in less time than a sweep takes to prepare.
const MOST_SMALL_CELLS: usize = 1 << 14;

const _: () = assert!(FAN.pow(MOST_HEIGHT as u32 + 1) >= crate::segment::MOST_ROWS);

/// Half of a leaf's coordinates for one criterion.
pub(super) type Line = [f64; GROUP];
/// The least and the greatest known coordinate under each child, rounded outwards.
pub(super) type Edges = [[f32; FAN]; 2];

/// The nodes of one height. Each has an entry per criterion.
pub(super) struct Nodes {
    pub(super) edges: Array<Edges>,
    /// A bit for each child that holds a missing cell.
    pub(super) gaps: Vec<u16>,
}

pub(super) struct Tree {
    /// For each leaf, two lines per criterion, and then one that holds the ranks as `u32`.
    pub(super) leaves: Array<Line>,
    /// From the leaves' parents up to the root.
    pub(super) levels: Vec<Nodes>,
    pub(super) has_gaps: bool,
    pub(super) present: Occupancy,
}

impl Tree {
    pub(super) fn suits(segment: &Segment, width: usize) -> bool {
        segment.codebook().is_narrow(segment.rows()) || segment.rows() * width <= MOST_SMALL_CELLS
    }

    pub(super) fn new(segment: &Segment, scalars: &[(&ScalarCriterion, f64)]) -> Self {
        let (width, count) = (scalars.len(), segment.rows().div_ceil(FAN));
        let (mut leaves, mut nodes) =
            (Array::<Line>::zeroed(count * (2 * width + 1)), Nodes::new(count, width));
        let edges: &mut [Edges] = &mut nodes.edges;
        let columns = Vec::from_iter((0..width).map(|slot| segment.body().cells.column(slot)));
        for (leaf, lines) in leaves.chunks_exact_mut(2 * width + 1).enumerate() {
            // The last record also fills what is left of the last leaf.
            let positions: [usize; FAN] = std::array::from_fn(|at| (leaf * FAN + at).min(segment.rows() - 1));
            for (slot, (cell, (criterion, _))) in columns.iter().zip(scalars).enumerate() {
                let coordinates = lines[2 * slot..][..2].as_flattened_mut();
                let (mut low, mut high, mut has_gap) = (f64::MAX, f64::MIN, false);
                for (coordinate, position) in coordinates.iter_mut().zip(positions) {
                    let x = criterion.coordinate(cell(position));
                    (low, high) = (if x < low { x } else { low }, if x > high { x } else { high });
                    (*coordinate, has_gap) = (x, has_gap | x.is_nan());
                }
                let (entry, child) = (leaf / FAN * width + slot, leaf % FAN);
                (edges[entry][0][child], edges[entry][1][child]) = (at_most(low), at_least(high));
                nodes.gaps[entry] |= u16::from(has_gap) << child;
            }
            lines[2 * width] = bytemuck::cast(positions.map(|position| segment.roster.rank(position) as u32));
        }
        let has_gaps = nodes.gaps.iter().any(|&gaps| gaps != 0);
        let mut levels = vec![nodes];
        while let Some(children) = levels.last().filter(|nodes| nodes.gaps.len() > width) {
            levels.push(children.parents(width));
        }
        Self { leaves, levels, has_gaps, present: Occupancy::new(segment.roster.present()) }
    }
}

impl Nodes {
    fn new(children: usize, width: usize) -> Self {
        let entries = children.div_ceil(FAN) * width;
        let mut edges = Array::zeroed(entries);
        edges.fill([[f32::MAX; FAN], [f32::MIN; FAN]]);
        Self { edges, gaps: vec![0; entries] }
    }

    fn parents(&self, width: usize) -> Self {
        let mut parents = Self::new(self.gaps.len() / width, width);
        for (at, ([lows, highs], &gaps)) in self.edges.iter().zip(&self.gaps).enumerate() {
            let (entry, child) = (at / width / FAN * width + at % width, at / width % FAN);
            let [low, high] = &mut parents.edges[entry];
            low[child] = lows.iter().copied().fold(f32::MAX, f32::min);
            high[child] = highs.iter().copied().fold(f32::MIN, f32::max);
            parents.gaps[entry] |= u16::from(gaps != 0) << child;
        }
        parents
    }
}

/// For each leaf, a bit per record of a [`Mask`]; then for each node of each height, a bit per child that holds any.
pub(super) struct Occupancy(pub(super) [Vec<u16>; MOST_HEIGHT + 1]);

impl Occupancy {
    pub(super) fn new(mask: &Mask) -> Self {
        let mut levels: [Vec<u16>; MOST_HEIGHT + 1] = Default::default();
        levels[0] = bytemuck::cast_slice(&mask.records).to_vec();
        for height in 1..=MOST_HEIGHT {
            let node =
                |children: &[u16]| children.iter().rfold(0, |bits, &it| bits << 1 | u16::from(it != 0));
            levels[height] = levels[height - 1].chunks(FAN).map(node).collect();
        }
        Self(levels)
    }
}

#[inline]
pub(super) fn at_most(x: f64) -> f32 {
    // A step of more than the rounding costs no branch. Codes of categories need none.
    let step = if f64::from(x as f32) == x { 0.0 } else { x.abs() * f64::from(f32::EPSILON) };
    (x - step).min(f64::from(f32::MAX)) as f32
}

#[inline]
pub(super) fn at_least(x: f64) -> f32 {
    -at_most(-x)
}
