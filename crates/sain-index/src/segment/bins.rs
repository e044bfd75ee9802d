//! One column's coarse and fine codes.

use sain_encode::ScalarCriterion;
use sain_metric::ScalarDistance;
use serde::{Deserialize, Serialize};

/// A coarse code is four bits, the size of one byte shuffle's table.
pub(crate) const CODES: usize = 16;
/// Known values have the fine codes up to this one.
const FINE_STEPS: f64 = 254.0;
pub(crate) const FINE_MISSING: u8 = 255;
/// The bin of a category that no record of the segment has.
const ABSENT: u8 = u8::MAX;
/// Edges are chosen from about this many values.
const SAMPLE: usize = 2048;
/// Edges are chosen among this many quantiles.
const CANDIDATE_EDGES: usize = 128;

/// How one segment codes one scalar criterion.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Bins {
    /// Each bin's least and greatest bounded coordinate, or its own number if it holds categories. NaN marks the bin of gaps.
    pub(crate) spans: Vec<[f64; 2]>,
    /// Each bin's least and greatest cell. Empty if the cells are dictionary codes.
    pub(crate) extremes: Vec<[f64; 2]>,
    /// Each category's bin. Empty unless the cells are dictionary codes.
    pub(crate) of_category: Vec<u8>,
    /// The coordinate of fine code 0, and the width of one fine code, if the criterion is ordered.
    pub(crate) fine_grid: Option<[f64; 2]>,
    /// Each category's fine code, if an expert's matrix says which are alike.
    #[serde(default)]
    fine_of_category: Vec<u8>,
}

/// A column's [`Bins`], with each row's codes.
pub(crate) struct Binned {
    pub(crate) bins: Bins,
    pub(crate) coarse: Vec<u8>,
    pub(crate) fine: Vec<u8>,
}

impl Bins {
    /// The bin that holds a category, if any record has it.
    #[inline]
    pub(crate) fn of_category(&self, code: f64) -> Option<u8> {
        self.of_category.get(code as usize).copied().filter(|&bin| code >= 0.0 && bin != ABSENT)
    }

    pub(crate) fn has_gaps(&self) -> bool {
        self.spans.last().is_some_and(|span| span[0].is_nan())
    }

    /// A known coordinate on the scale of the fine codes, before rounding.
    #[inline]
    pub(crate) fn fine(&self, coordinate: f64) -> f64 {
        match self.fine_grid {
            Some([origin, step]) => ((coordinate - origin) / step).clamp(0.0, FINE_STEPS),
            None => match self.fine_of_category.get(coordinate as usize) {
                Some(&code) => f64::from(code),
                None => f64::from(coordinate as u32 % u32::from(FINE_MISSING)),
            },
        }
    }

    /// Whether a cell, at this bounded coordinate, can be read from the bins.
    pub(crate) fn reveal(&self, cell: f64, coordinate: f64) -> bool {
        let is_grid_end = |[origin, step]: [f64; 2]| {
            coordinate == origin || (origin + FINE_STEPS * step - coordinate).abs() < 1e-12
        };
        self.extremes.as_flattened().contains(&cell) || self.fine_grid.is_some_and(is_grid_end)
    }

    /// A typical distance between the values of two bins.
    pub(crate) fn apart(&self, a: usize, b: usize) -> f64 {
        let middle = |bin: usize| (self.spans[bin][0] + self.spans[bin][1]) / 2.0;
        let gap = (middle(a) - middle(b)).abs();
        if self.fine_grid.is_some() && !gap.is_nan() { gap } else { f64::from(a != b) }
    }

    pub(crate) fn fit(criterion: &ScalarCriterion, cells: &[f64]) -> Binned {
        let has_gaps = cells.iter().any(|cell| cell.is_nan());
        let room = CODES - usize::from(has_gaps);
        let coordinates: Vec<f64> = cells.iter().map(|&cell| criterion.bounded(cell)).collect();
        let (mut bins, mut coarse) = match criterion.code_count() {
            Some(count) => categories(&coordinates, count, room, criterion.term().distance()),
            None => intervals(&coordinates, room, criterion.term().distance().is_ordered()),
        };
        if criterion.code_count().is_none() {
            bins.extremes = vec![[f64::INFINITY, f64::NEG_INFINITY]; bins.spans.len()];
            for (&bin, &cell) in coarse.iter().zip(cells).filter(|(_, cell)| !cell.is_nan()) {
                let [low, high] = &mut bins.extremes[usize::from(bin)];
                (*low, *high) =
                    (if cell < *low { cell } else { *low }, if cell > *high { cell } else { *high });
            }
        }
        if has_gaps {
            let gap_bin = bins.spans.len() as u8;
            coarse
                .iter_mut()
                .zip(cells)
                .for_each(|(code, cell)| *code = if cell.is_nan() { gap_bin } else { *code });
            bins.spans.push([f64::NAN; 2]);
        }
        let fine = coordinates
            .iter()
            .map(|&x| if x.is_nan() { FINE_MISSING } else { (bins.fine(x) + 0.5) as u8 })
            .collect();
        Binned { bins, coarse, fine }
    }
}

fn categories(codes: &[f64], count: usize, room: usize, distance: &ScalarDistance) -> (Bins, Vec<u8>) {
    let mut counts = vec![0usize; count];
    codes.iter().filter(|&&code| code >= 0.0).for_each(|&code| counts[code as usize] += 1);
    let mut present: Vec<usize> = (0..count).filter(|&code| counts[code] > 0).collect();
    present.sort_by_key(|&code| std::cmp::Reverse(counts[code]));
    let (of_category, fine_of_category) = match distance {
        ScalarDistance::Matrix(rows) => {
            let grouped = |room: usize| grouped(&present, &counts, room, rows);
            (grouped(room), grouped(FINE_MISSING.into()))
        }
        _ => (grouped(&present, &counts, room, &[]), Vec::new()),
    };
    let coarse = codes.iter().map(|&code| of_category.get(code as usize).copied().unwrap_or(0)).collect();
    let spans = (0..present.len().min(room)).map(|bin| [bin as f64; 2]).collect();
    (Bins { spans, of_category, fine_of_category, ..Bins::default() }, coarse)
}

/// Each category's group. A bound is the distance to a group's nearest member, so those that the `matrix` calls
/// alike go together. The rest are spread evenly, so that two different ones seldom share a group.
fn grouped(present: &[usize], counts: &[usize], room: usize, matrix: &[Vec<f64>]) -> Vec<u8> {
    let (mut loads, mut groups) = (vec![0; present.len().min(room)], vec![ABSENT; counts.len()]);
    // For each category, the distance to the nearest founder of a group, and that group.
    let mut nearest = vec![(1f64, 0); counts.len()];
    let join = |code: usize, group: usize, nearest: &mut [(f64, usize)]| {
        for (nearest, &apart) in nearest.iter_mut().zip(matrix.get(code).into_iter().flatten()) {
            *nearest = if apart < nearest.0 { (apart, group) } else { *nearest };
        }
    };
    for group in 0..if matrix.is_empty() { 0 } else { loads.len() } {
        let loss = |&&code: &&usize| (counts[code] as f64).sqrt() * nearest[code].0.powi(2);
        let free = present.iter().filter(|&&code| groups[code] == ABSENT);
        if let Some(&founder) = free.max_by(|a, b| loss(a).total_cmp(&loss(b))) {
            (groups[founder], loads[group]) = (group as u8, counts[founder]);
            join(founder, group, &mut nearest);
        }
    }
    for &code in present {
        if groups[code] == ABSENT {
            let mut group = nearest[code].1;
            if nearest[code].0 == 1.0 {
                group = (0..loads.len()).min_by_key(|&group| loads[group]).unwrap_or(0);
                join(code, group, &mut nearest);
            }
            (groups[code], loads[group]) = (group as u8, loads[group] + counts[code]);
        }
    }
    groups
}

fn intervals(coordinates: &[f64], room: usize, is_ordered: bool) -> (Bins, Vec<u8>) {
    let mut sample: Vec<f64> =
        sampled(coordinates.len(), SAMPLE).map(|row| coordinates[row]).filter(|x| !x.is_nan()).collect();
    // The extremes make sure that a rare flag gets a bin of its own.
    let (least, greatest) =
        coordinates.iter().fold((f64::NAN, f64::NAN), |(low, high), &x| (low.min(x), high.max(x)));
    if least.is_nan() {
        return (Bins::default(), vec![0; coordinates.len()]);
    }
    sample.extend([least, greatest]);
    sample.sort_unstable_by(f64::total_cmp);

    let chosen = edges(&sample, room);
    let mut edges = [f64::INFINITY; CODES];
    edges[1..=chosen.len()].copy_from_slice(&chosen);
    let mut spans = [[f64::INFINITY, f64::NEG_INFINITY]; CODES];
    let bin_of = |&x: &f64| {
        let bin =
            [8, 4, 2, 1].into_iter().fold(0, |bin, step| bin + usize::from(x >= edges[bin + step]) * step);
        spans[bin] = [spans[bin][0].min(x), spans[bin][1].max(x)];
        bin as u8
    };
    let coarse = coordinates.iter().map(bin_of).collect();

    let tail = sample.len() / 1000;
    let inner = (sample[tail], sample[sample.len() - 1 - tail]);
    let (low, high) = if inner.0 < inner.1 { inner } else { (least, greatest) };
    let fine_grid = is_ordered.then_some([low, ((high - low) / FINE_STEPS).max(1e-12)]);
    (Bins { spans: spans[..=chosen.len()].to_vec(), fine_grid, ..Bins::default() }, coarse)
}

/// Each bin's least value, from the second bin on. A bound loses about half a bin's width, which
/// is least on average when widths go with the inverse square root of the density.
fn edges(sorted: &[f64], room: usize) -> Vec<f64> {
    let mut candidates: Vec<(f64, usize)> = Vec::new();
    let is_discrete = sorted.chunk_by(|a, b| a == b).count() <= room;
    let spacing = if is_discrete { 0 } else { sorted.len() / CANDIDATE_EDGES };
    for (rank, &value) in sorted.iter().enumerate() {
        if candidates.last().is_none_or(|&(last, last_rank)| value > last && rank >= last_rank + spacing) {
            candidates.push((value, rank));
        }
    }
    if candidates.len() <= room {
        return candidates[1..].iter().map(|&(value, _)| value).collect();
    }
    let loss = |pair: &[(f64, usize)]| ((pair[1].0 - pair[0].0) * (pair[1].1 - pair[0].1) as f64).sqrt();
    let (mut remaining, mut gathered) = (candidates.windows(2).map(loss).sum::<f64>(), 0.0);
    let mut edges = Vec::new();
    for pair in candidates.windows(2) {
        gathered += loss(pair);
        if edges.len() + 1 < room && gathered + loss(pair) / 2.0 >= remaining / (room - edges.len()) as f64 {
            edges.push(pair[1].0);
            (remaining, gathered) = (remaining - gathered, 0.0);
        }
    }
    edges
}

/// At most `most` rows, spread evenly but not in step with any period of the data.
pub(crate) fn sampled(rows: usize, most: usize) -> impl Iterator<Item = usize> + Clone {
    let count = rows.min(most);
    (0..count).map(move |at| at * rows / count + (at.wrapping_mul(0x9E37_79B9) >> 8) % (rows / count))
}
