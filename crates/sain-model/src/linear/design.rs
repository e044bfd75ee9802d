//! A matrix of features, column by column, each dense or sparse and each belonging to one criterion.

use std::ops::Range;

use crate::lanes::{Lanes, vectorised};

#[derive(Debug, Default)]
pub(crate) struct Design {
    rows: usize,
    spans: Vec<Span>,
    values: Vec<f32>,
    positions: Vec<u32>,
}

#[derive(Debug)]
struct Span {
    criterion: usize,
    values: Range<usize>,
    /// Where the rows of a sparse feature's values start.
    positions: Option<usize>,
}

impl Design {
    pub(crate) fn new(rows: usize) -> Self {
        Self { rows, ..Self::default() }
    }

    pub(crate) fn push_dense(&mut self, criterion: usize, values: impl IntoIterator<Item = f32>) {
        let start = self.values.len();
        self.values.extend(values);
        self.spans.push(Span { criterion, values: start..self.values.len(), positions: None });
    }

    /// Adds `count` sparse features from their (row, feature, value) cells.
    pub(crate) fn push_sparse(
        &mut self,
        criterion: usize,
        count: usize,
        cells: impl Iterator<Item = (usize, usize, f32)> + Clone,
    ) {
        let mut next = vec![0; count];
        cells.clone().for_each(|(_, feature, _)| next[feature] += 1);
        let (values, positions, mut used) = (self.values.len(), self.positions.len(), 0);
        for slot in &mut next {
            let span = values + used..values + used + *slot;
            self.spans.push(Span { criterion, values: span, positions: Some(positions + used) });
            (*slot, used) = (used, used + *slot);
        }
        self.values.resize(values + used, 0.0);
        self.positions.resize(positions + used, 0);
        for (row, feature, value) in cells {
            self.values[values + next[feature]] = value;
            self.positions[positions + next[feature]] = row as u32;
            next[feature] += 1;
        }
    }

    pub(crate) fn rows(&self) -> usize {
        self.rows
    }

    pub(crate) fn features(&self) -> usize {
        self.spans.len()
    }

    /// The number of values held.
    pub(crate) fn size(&self) -> usize {
        self.values.len()
    }

    pub(crate) fn criterion(&self, feature: usize) -> usize {
        self.spans[feature].criterion
    }

    /// Each criterion with its run of features.
    pub(crate) fn criteria(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        self.spans.chunk_by(|a, b| a.criterion == b.criterion).scan(0, |end, run| {
            *end += run.len();
            Some((run[0].criterion, *end - run.len()..*end))
        })
    }

    #[inline(always)]
    fn feature(&self, feature: usize) -> (Option<&[u32]>, &[f32]) {
        let span = &self.spans[feature];
        (
            span.positions.map(|at| &self.positions[at..][..span.values.len()]),
            &self.values[span.values.clone()],
        )
    }

    /// One feature's (row, value) cells.
    pub(crate) fn cells(&self, feature: usize) -> impl Iterator<Item = (usize, f32)> {
        let (rows, values) = self.feature(feature);
        values.iter().enumerate().map(move |(at, &value)| (rows.map_or(at, |rows| rows[at] as usize), value))
    }

    /// Each feature's weighted mean and variance.
    pub(crate) fn moments(&self, weights: &[f32]) -> (Vec<f32>, Vec<f32>) {
        let total: f64 = weights.iter().map(|&weight| f64::from(weight)).sum();
        let moments = |feature| {
            let (sum, squares) = self.cells(feature).fold((0.0, 0.0), |(sum, squares), (row, value)| {
                let weighted = f64::from(weights[row] * value);
                (sum + weighted, squares + weighted * f64::from(value))
            });
            let mean = sum / total;
            (mean as f32, (squares / total - mean * mean).max(0.0) as f32)
        };
        (0..self.features()).map(moments).unzip()
    }

    /// Sets each row's score to the sum over `features` of coefficient times centred value.
    pub(crate) fn score(
        &self,
        features: Range<usize>,
        means: &[f32],
        coefficients: &[Lanes],
        scores: &mut [Lanes],
    ) {
        vectorised!(simd => {
            let mut centre = Lanes::ZERO.load(simd);
            for feature in features.clone() {
                centre -= coefficients[feature].load(simd) * means[feature];
            }
            scores.fill(centre.into());
            for feature in features {
                let coefficient = coefficients[feature].load(simd);
                match self.feature(feature) {
                    (None, values) => {
                        for (score, &value) in scores.iter_mut().zip(values) {
                            score.raise(simd, coefficient * value);
                        }
                    }
                    (Some(rows), values) => {
                        for (&row, &value) in rows.iter().zip(values) {
                            scores[row as usize].raise(simd, coefficient * value);
                        }
                    }
                }
            }
        });
    }

    /// Sets each feature's sum of centred value times gradient, and returns the gradients' sum.
    pub(crate) fn correlate(&self, means: &[f32], gradients: &[Lanes], sums: &mut [Lanes]) -> Lanes {
        vectorised!(simd => {
            let mut total = Lanes::ZERO.load(simd);
            for gradient in gradients {
                total += gradient.load(simd);
            }
            for (feature, sum) in sums.iter_mut().enumerate() {
                // Two running sums that take turns hide the latency of addition.
                let (mut older, mut newer) = (total * -means[feature], Lanes::ZERO.load(simd));
                match self.feature(feature) {
                    (None, values) => {
                        for (gradient, &value) in gradients.iter().zip(values) {
                            (older, newer) = (newer, older + gradient.load(simd) * value);
                        }
                    }
                    (Some(rows), values) => {
                        for (&row, &value) in rows.iter().zip(values) {
                            (older, newer) = (newer, older + gradients[row as usize].load(simd) * value);
                        }
                    }
                }
                sum.set(older + newer);
            }
            total.into()
        })
    }
}
