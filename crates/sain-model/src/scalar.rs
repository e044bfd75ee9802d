//! The features of a number or a category: a straight line, smooth curves, or steps.

use std::cmp::Reverse;

use sain_core::Column;
use sain_stats::Moments;
use serde::{Deserialize, Serialize};

use crate::linear::Design;

/// Categories rarer than this many others count as unseen.
pub(crate) const MOST_LEVELS: usize = 4096;
/// The code of a category that has no bin.
const UNSEEN: u16 = u16::MAX;

/// How features are made. A feature's size is its prior spread, where a standard deviation's is 1.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct FeatureSizes {
    pub category: f32,
    pub gap: f32,
    /// The straight and the squared part of a curve.
    pub line: f32,
    pub square: f32,
    /// Past this many standard deviations, a line and a square grow only as a logarithm.
    pub line_limit: f64,
    pub square_limit: f64,
    /// The number of cosines in a curve.
    pub waves: u8,
}

impl Default for FeatureSizes {
    fn default() -> Self {
        Self { category: 1.3, gap: 1.5, line: 0.7, square: 0.3, line_limit: 3.0, square_limit: 2.0, waves: 4 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Shape {
    Line,
    Curve,
    Steps,
}

/// What one scalar criterion's values were in training.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Scalar {
    Ordered(Ordered),
    /// The categories, commonest first, and whether a gap counts as one more.
    Nominal {
        levels: Vec<String>,
        has_gaps: bool,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Ordered {
    mean: f64,
    deviation: f64,
    /// Quantiles from the least value to the greatest, with their middle ranks in (0, 1).
    knots: Vec<(f64, f32)>,
    /// The upper end of every bin but the last.
    cuts: Vec<f64>,
    has_gaps: bool,
}

/// Each training row's bin. The first `ordered` of the `count` bins follow one another.
pub(crate) struct Bins {
    pub codes: Vec<u16>,
    pub ordered: usize,
    pub count: usize,
}

impl Scalar {
    /// `None` for a column that tells no two rows apart.
    pub(crate) fn fit(column: &Column, most_bins: usize, most_levels: usize) -> Option<Self> {
        let gaps = column.missing_count();
        // A boolean column may hold words that read as neither yes nor no.
        let numbers =
            column.numbers().filter(|numbers| numbers.iter().filter(|x| x.is_nan()).count() == gaps);
        let scalar = match numbers {
            Some(numbers) => Self::Ordered(Ordered::fit(&numbers, gaps > 0, most_bins)?),
            None => {
                let labels = column.labels()?;
                let (counts, mut order) = (labels.counts(), Vec::from_iter(0..labels.levels().len()));
                order.sort_by_key(|&level| (Reverse(counts[level]), &labels.levels()[level]));
                let levels = order.iter().take(most_levels).map(|&level| labels.levels()[level].clone());
                Self::Nominal { levels: levels.collect(), has_gaps: gaps > 0 }
            }
        };
        (scalar.bin_count() > 1).then_some(scalar)
    }

    /// The number of bins of known values. A gap's bin comes next.
    pub(crate) fn known_bins(&self) -> usize {
        match self {
            Self::Ordered(ordered) => ordered.cuts.len() + 1,
            Self::Nominal { levels, .. } => levels.len(),
        }
    }

    fn bin_count(&self) -> usize {
        let (Self::Ordered(Ordered { has_gaps, .. }) | Self::Nominal { has_gaps, .. }) = self;
        self.known_bins() + usize::from(*has_gaps)
    }

    /// Each row's bin, which is past the last for a gap or category that training never had.
    pub(crate) fn codes(&self, column: &Column) -> Vec<u16> {
        match (self, column.labels()) {
            (Self::Ordered(Ordered { cuts, .. }), _) => {
                let bin =
                    |&x: &f64| if x.is_nan() { cuts.len() + 1 } else { cuts.partition_point(|&cut| cut < x) };
                let numbers = column.numbers().unwrap_or_default();
                (0..column.len()).map(|row| bin(numbers.get(row).unwrap_or(&f64::NAN)) as u16).collect()
            }
            (Self::Nominal { levels, .. }, Some(labels)) => {
                let known = labels.positions_in(levels);
                let bin = |row| labels.code(row).map_or(Some(levels.len()), |code| known[code]);
                (0..labels.len()).map(|row| bin(row).map_or(UNSEEN, |bin| bin as u16)).collect()
            }
            (Self::Nominal { .. }, None) => vec![UNSEEN; column.len()],
        }
    }

    /// The bins of the training column. Categories too rare to be listed share the rarest one's.
    pub(crate) fn bins(&self, column: &Column) -> Bins {
        let mut codes = self.codes(column);
        codes.iter_mut().filter(|code| **code == UNSEEN).for_each(|code| *code = MOST_LEVELS as u16 - 1);
        let ordered = if let Self::Ordered(ordered) = self { ordered.cuts.len() + 1 } else { 0 };
        Bins { codes, ordered, count: self.bin_count() }
    }

    /// Adds the criterion's features.
    pub(crate) fn extend(
        &self,
        design: &mut Design,
        criterion: usize,
        column: &Column,
        shape: Shape,
        sizes: &FeatureSizes,
    ) {
        match (self, shape) {
            (Self::Ordered(ordered), Shape::Line | Shape::Curve) => {
                ordered.extend(design, criterion, &column.numbers().unwrap_or_default(), shape, sizes);
            }
            _ => {
                let (codes, count) = (self.codes(column), self.bin_count());
                let size = if shape == Shape::Steps { 1.0 } else { sizes.category };
                let cells = codes.iter().enumerate().map(|(row, &bin)| (row, usize::from(bin), size));
                design.push_sparse(criterion, count, cells.filter(|cell| cell.1 < count));
            }
        }
    }
}

impl Ordered {
    fn fit(numbers: &[f64], has_gaps: bool, most_bins: usize) -> Option<Self> {
        let mut sorted: Vec<f64> = numbers.iter().copied().filter(|x| !x.is_nan()).collect();
        sorted.sort_unstable_by(f64::total_cmp);
        let (&least, &greatest) = (sorted.first()?, sorted.last()?);
        let (mut knots, mut cuts) = (Vec::new(), Vec::new());
        let (mut below, mut next_knot) = (0, 0);
        let stride = sorted.len().div_ceil(most_bins).max(3);
        let is_coarse = sorted.chunk_by(|a, b| a == b).nth(8).is_none();
        for tie in sorted.chunk_by(|a, b| a == b) {
            let through = below + tie.len();
            if through > next_knot || through == sorted.len() || is_coarse {
                knots.push((tie[0], (below + through) as f32 / (2 * sorted.len()) as f32));
                cuts.extend(
                    sorted
                        .get(through)
                        .filter(|_| through >= stride || is_coarse)
                        .map(|next| tie[0].midpoint(*next)),
                );
                next_knot = through + stride - 1;
            }
            below = through;
        }
        // Scaling first keeps the squares of huge and tiny values within range.
        let range = greatest - least;
        sorted.iter_mut().for_each(|x| *x = if range > 0.0 { (*x - least) / range } else { 0.0 });
        let moments = Moments::of(&sorted, None);
        // A rare flag would otherwise be presumed to have a huge effect.
        let spread = if knots.len() == 2 { 0.5 } else { moments.population_variance().sqrt() };
        Some(Self { mean: least + moments.mean() * range, deviation: spread * range, knots, cuts, has_gaps })
    }

    /// Standard deviations from the mean, growing only as a logarithm far out, so that one wild value cannot rule.
    fn standard(&self, x: f64, straight: f64) -> f32 {
        let z = (x - self.mean) / self.deviation;
        let excess = z.abs() - straight;
        (if excess > 0.0 { (straight + excess.min(100.0).ln_1p()).copysign(z) } else { z }) as f32
    }

    fn rank(&self, x: f64) -> f32 {
        let next = self.knots.partition_point(|knot| knot.0 < x).clamp(1, self.knots.len() - 1);
        let ((left, low), (right, high)) = (self.knots[next - 1], self.knots[next]);
        low + ((x - left) / (right - left)).clamp(0.0, 1.0) as f32 * (high - low)
    }

    fn extend(
        &self,
        design: &mut Design,
        criterion: usize,
        numbers: &[f64],
        shape: Shape,
        sizes: &FeatureSizes,
    ) {
        let known = |x: f64, value: f32| if x.is_nan() { 0.0 } else { value };
        let is_curved = shape == Shape::Curve && self.knots.len() > 2;
        if self.knots.len() > 1 {
            let size = if is_curved { sizes.line } else { 1.0 };
            design.push_dense(
                criterion,
                numbers.iter().map(|&x| known(x, size * self.standard(x, sizes.line_limit))),
            );
        }
        if is_curved {
            // For values that are abnormal in either direction.
            design.push_dense(
                criterion,
                numbers
                    .iter()
                    .map(|&x| known(x, sizes.square * (self.standard(x, sizes.square_limit).powi(2) - 1.0))),
            );
            // Cosines of the rank, ever smaller, are the principal components of a smooth random walk.
            let cosines =
                Vec::from_iter(numbers.iter().map(|&x| (std::f32::consts::PI * self.rank(x)).cos()));
            let (mut previous, mut current) = (vec![1.0; numbers.len()], cosines.clone());
            for wave in 1..self.knots.len().min(1 + usize::from(sizes.waves)) {
                let size = (wave as f32).recip();
                design.push_dense(
                    criterion,
                    numbers.iter().zip(&current).map(|(&x, value)| known(x, size * value)),
                );
                for ((previous, current), cosine) in previous.iter_mut().zip(&mut current).zip(&cosines) {
                    (*previous, *current) = (*current, 2.0 * cosine * *current - *previous);
                }
            }
        }
        if self.has_gaps {
            let gaps = numbers.iter().enumerate().filter(|(_, x)| x.is_nan());
            design.push_sparse(criterion, 1, gaps.map(|(row, _)| (row, 0, sizes.gap)));
        }
    }
}
