//! A byte for each number of a vector, from which its distance to a query can be bounded.
//!
//! The vectors are turned onto their principal axes, which keeps their distances and puts most of each
//! distance in the first few numbers. Those are rounded to bytes, and kept in stages of 32. Adding up the
//! squared differences of some stages, and allowing for the rounding, gives a distance that is never too large.

use std::sync::OnceLock;

use bytemuck::{cast_slice, cast_slice_mut};
use rayon::prelude::*;
use sain_core::evenly;
use sain_core::ndarray::{Array2, ArrayView2, Axis, aview1};
use serde::{Deserialize, Serialize};

use super::array::Array;
use super::axes;

/// The axes that are added up between two checks.
pub(crate) const STAGE_AXES: usize = 32;
/// The records that are abandoned together.
pub(crate) const SKETCH_ROWS: usize = 16;
/// The blocks that a batch's queries take turns on.
pub(crate) const SKETCH_TILE: usize = 64;
/// A place that holds no record.
pub(crate) const NO_RECORD: u32 = u32::MAX;

/// Fewer vectors than this are compared in full in less time than their sketch takes to make.
const LEAST_ROWS: usize = 2048;
const SAMPLE: usize = 4096;
const MOST_AXES: usize = 512;
/// Longer vectors get no sketch, as finding their axes takes time in the square of their length.
const MOST_NUMBERS: usize = 4096;
/// The leading stages hold this share of the variance.
const LEADING_SHARE: f32 = 0.75;

/// One stage of one block. Each of the first 8 lines holds four axes' codes, plus 128, for each record.
/// The last holds each record's sum of squared codes.
pub(crate) type Chunk = [[u8; 64]; STAGE_AXES / 4 + 1];

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Sketch {
    centre: Array<f32>,
    /// One after another. Those that only fill up the last stage are zero.
    axes: Array<f32>,
    /// The value of a code of 1, in each stage.
    pub(crate) steps: Vec<f32>,
    /// How many stages are worth adding up for every record.
    pub(crate) leading: usize,
    /// The most that the axes lengthen a vector, and that rounding has moved a record.
    stretch: f32,
    error: f32,
    /// The position of the record at each place. Neighbouring places hold similar records.
    pub(crate) positions: Array<u32>,
    /// For each stage, every block.
    chunks: Array<Chunk>,
    /// The positions of the records that have no vector.
    pub(crate) missing: Array<u32>,
    #[serde(skip)]
    centres: OnceLock<Vec<[f32; STAGE_AXES]>>,
}

/// A query's codes.
pub(crate) struct Coded {
    pub(crate) stages: Vec<[i8; STAGE_AXES]>,
    /// A true distance is at least the codes' distance, less `slack`, over `stretch`.
    pub(crate) slack: f32,
    pub(crate) stretch: f32,
}

impl Sketch {
    /// The sketch of each position's vector, which is empty if it is missing. There is none of too few
    /// vectors, or of vectors that are unequally long or extreme.
    pub(super) fn new(vectors: &[&[f32]]) -> Option<Self> {
        let (known, missing): (Vec<u32>, Vec<u32>) =
            (0..vectors.len() as u32).partition(|&at| !vectors[at as usize].is_empty());
        let width = vectors[*known.first()? as usize].len();
        let is_usable = |&at: &u32| vectors[at as usize].len() == width && is_moderate(vectors[at as usize]);
        if known.len() < LEAST_ROWS || width > MOST_NUMBERS || !known.par_iter().all(is_usable) {
            return None;
        }
        let matrix = |rows: &[u32]| {
            let cells = Vec::from_iter(rows.iter().map(|&at| vectors[at as usize])).concat();
            Array2::from_shape_vec((rows.len(), width), cells).unwrap_or_default()
        };
        let sample = matrix(&Vec::from_iter(evenly(known.len(), SAMPLE).map(|at| known[at])));
        let mut sketch = Self::fit(sample, (known.len() / 16).min(MOST_AXES).min(width))?;

        let stages = sketch.steps.len();
        let mut codes = vec![[0; STAGE_AXES]; known.len() * stages];
        let code_part = |(rows, codes): (&[u32], &mut [[i8; STAGE_AXES]])| {
            let centred = matrix(rows) - aview1(&sketch.centre);
            let turned = centred.dot(&sketch.axes().t());
            let rows = centred.rows().into_iter().zip(turned.rows()).zip(codes.chunks_mut(stages));
            let error = |((centred, turned), codes): ((Row, Row), _)| {
                sketch.round(turned.iter().copied(), centred.dot(&centred), codes)
            };
            rows.map(error).fold(0.0, f32::max)
        };
        let parts = known.par_chunks(256).zip(codes.par_chunks_mut(256 * stages));
        sketch.error = parts.map(code_part).reduce(|| 0.0, f32::max);

        let mut order = Vec::from_iter((0..known.len() as u32).map(|at| (0.0, at)));
        axes::arrange(&mut order, &|at| codes[at as usize * stages].map(f32::from), SKETCH_ROWS);
        let blocks = known.len().div_ceil(SKETCH_ROWS);
        (sketch.positions, sketch.chunks) =
            (Array::zeroed(blocks * SKETCH_ROWS), Array::zeroed(blocks * stages));
        sketch.positions.fill(NO_RECORD);
        for (place, &(_, at)) in order.iter().enumerate() {
            sketch.put(place, known[at as usize], &codes[at as usize * stages..][..stages]);
        }
        sketch.missing = Array::of(&missing);
        Some(sketch)
    }

    /// The axes and steps that suit a sample of the vectors.
    fn fit(mut sample: Array2<f32>, count: usize) -> Option<Self> {
        let centre = sample.mean_axis(Axis(0))?;
        sample -= &centre;
        let found = axes::principal(sample.view(), count);
        let mut axes = Array::zeroed(count.next_multiple_of(STAGE_AXES) * sample.ncols());
        axes.iter_mut().zip(&found).for_each(|(cell, &x)| *cell = x);

        let (mut steps, mut variances) = (Vec::new(), Vec::new());
        for stage in sample.dot(&found.t()).axis_chunks_iter(Axis(1), STAGE_AXES) {
            // One record in a hundred may lie beyond the codes' range. It is moved inwards, which is safe.
            let mut sizes =
                stage.map_axis(Axis(1), |row| row.fold(0.0, |size, x| x.abs().max(size))).to_vec();
            let size = *sizes.select_nth_unstable_by(sample.nrows() * 99 / 100, f32::total_cmp).1;
            steps.push((size / 127.0).max(1e-15));
            variances.push(stage.fold(0.0, |sum, x| sum + x * x));
        }
        let mut left = LEADING_SHARE * variances.iter().sum::<f32>();
        let leading = 1 + variances
            .iter()
            .take_while(|&&variance| {
                left -= variance;
                left > 0.0
            })
            .count();
        Some(Self {
            centre: Array::of(centre.as_slice()?),
            axes,
            leading: leading.min(steps.len()),
            steps,
            stretch: axes::stretch(found.view()),
            error: 0.0,
            positions: Array::zeroed(0),
            chunks: Array::zeroed(0),
            missing: Array::zeroed(0),
            centres: OnceLock::new(),
        })
    }

    fn axes(&self) -> ArrayView2<'_, f32> {
        ArrayView2::from_shape((self.steps.len() * STAGE_AXES, self.centre.len()), &self.axes)
            .expect("its shape is checked")
    }

    /// Writes a turned vector's codes, and gives the most that turning and rounding can have moved it.
    fn round(
        &self,
        mut turned: impl Iterator<Item = f32>,
        squared_length: f32,
        codes: &mut [[i8; STAGE_AXES]],
    ) -> f32 {
        // Adding and taking away this number rounds a small one to the nearest whole.
        const WHOLE: f32 = 12_582_912.0;
        let mut squared_error = 0.0;
        for (codes, &step) in codes.iter_mut().zip(&self.steps) {
            let mut squares = 0.0;
            for (code, x) in codes.iter_mut().zip(&mut turned) {
                let exact = (x / step).clamp(-127.0, 127.0);
                let rounded = (exact + WHOLE) - WHOLE;
                (*code, squares) = (rounded as i8, squares + (exact - rounded) * (exact - rounded));
            }
            squared_error += (squares * 1.01 + 1e-3) * step * step;
        }
        // Each axis's sum of n products is off by at most n roundings of the vector's length.
        let axes = (self.steps.len() * STAGE_AXES) as f32;
        let turning = (self.centre.len() + 2) as f32 * f32::EPSILON / 2.0 * (axes * squared_length).sqrt();
        squared_error.sqrt() + turning * self.stretch
    }

    /// A query's codes, unless it is missing, or of another length, or extreme.
    pub(crate) fn code(&self, query: &[f32], dot: impl Fn(&[f32], &[f32]) -> f32) -> Option<Coded> {
        if query.len() != self.centre.len() || !is_moderate(query) {
            return None;
        }
        let centred = Vec::from_iter(query.iter().zip(&*self.centre).map(|(x, centre)| x - centre));
        let turned = Vec::from_iter(self.axes.chunks_exact(query.len()).map(|axis| dot(axis, &centred)));
        let mut stages = vec![[0; STAGE_AXES]; self.steps.len()];
        let error = self.round(turned.into_iter(), dot(&centred, &centred), &mut stages);
        Some(Coded { stages, slack: error + self.error + 1e-15, stretch: self.stretch })
    }

    fn put(&mut self, place: usize, position: u32, codes: &[[i8; STAGE_AXES]]) {
        let (blocks, block, row) = (self.block_count(), place / SKETCH_ROWS, place % SKETCH_ROWS);
        self.positions[place] = position;
        for (chunk, codes) in self.chunks[block..].iter_mut().step_by(blocks).zip(codes) {
            let squares: i32 = codes.iter().map(|&code| i32::from(code).pow(2)).sum();
            let shifted = codes.map(|code| code as u8 ^ 128);
            let fours = cast_slice::<u8, [u8; 4]>(&shifted).iter().copied().chain([squares.to_le_bytes()]);
            chunk.iter_mut().zip(fours).for_each(|(line, four)| cast_slice_mut(line)[row] = four);
        }
    }

    pub(crate) fn block_count(&self) -> usize {
        self.positions.len() / SKETCH_ROWS
    }

    /// One stage of every block.
    #[inline]
    pub(crate) fn stage(&self, stage: usize) -> &[Chunk] {
        &self.chunks[stage * self.block_count()..][..self.block_count()]
    }

    /// Each tile's mean codes in the first stage.
    pub(crate) fn centres(&self) -> &[[f32; STAGE_AXES]] {
        let centre = |tile: &[Chunk]| {
            let code = |chunk: &Chunk, axis: usize| f32::from(chunk[axis / 4][axis % 4]) - 128.0;
            std::array::from_fn(|axis| {
                tile.iter().map(|chunk| code(chunk, axis)).sum::<f32>() / tile.len() as f32
            })
        };
        self.centres.get_or_init(|| self.stage(0).chunks(SKETCH_TILE).map(centre).collect())
    }

    pub(super) fn has_rows(&self, rows: usize) -> bool {
        let stages = self.steps.len();
        let is_known = |&position: &u32| (position as usize) < rows;
        (1..=stages).contains(&self.leading)
            && !self.centre.is_empty()
            && self.axes.len() == stages * STAGE_AXES * self.centre.len()
            && self.positions.len().is_multiple_of(SKETCH_ROWS)
            && self.chunks.len() == stages * self.block_count()
            && self.positions.iter().all(|position| *position == NO_RECORD || is_known(position))
            && self.missing.iter().all(is_known)
    }

    /// The sketch with the records at the sorted `positions` overwritten.
    pub(super) fn without(&self, positions: &[u32]) -> Self {
        let is_erased = |position: &u32| positions.binary_search(position).is_ok();
        let missing = Vec::from_iter(self.missing.iter().copied().filter(|it| !is_erased(it)));
        let mut sketch = Self { missing: Array::of(&missing), centres: OnceLock::new(), ..self.clone() };
        for place in (0..self.positions.len()).filter(|&place| is_erased(&self.positions[place])) {
            sketch.put(place, NO_RECORD, &vec![[0; STAGE_AXES]; self.steps.len()]);
        }
        sketch
    }
}

type Row<'a> = sain_core::ndarray::ArrayView1<'a, f32>;

/// Whether sums of its squares are sure to stay finite.
fn is_moderate(vector: &[f32]) -> bool {
    vector.iter().fold(true, |all, x| all & (x.abs() < 1e12))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_erased_record_leaves_no_code() {
        let vectors = Vec::from_iter(
            (0..LEAST_ROWS).map(|row| [0.3, 0.7, 1.1].map(|speed| (speed * row as f32).sin())),
        );
        let sketch = Sketch::new(&Vec::from_iter(vectors.iter().map(|it| &it[..]))).unwrap();
        let place = sketch.positions.iter().position(|&position| position == 7).unwrap();
        let codes = |sketch: &Sketch| {
            sketch.stage(0)[place / SKETCH_ROWS]
                .map(|line| cast_slice::<u8, [u8; 4]>(&line)[place % SKETCH_ROWS])
        };
        let erased = sketch.without(&[7]);
        assert_ne!(codes(&sketch)[0], [128; 4]);
        assert_eq!(
            (codes(&erased)[0], codes(&erased)[8], erased.positions[place]),
            ([128; 4], [0; 4], NO_RECORD)
        );
        assert!(erased.has_rows(LEAST_ROWS) && !erased.has_rows(LEAST_ROWS - 1));
    }
}
