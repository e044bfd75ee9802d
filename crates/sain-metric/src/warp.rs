//! Dynamic time warping within a band.
//!
//! In scalar terms, with `i` a point of the record and `j` one of the query:
//!
//! ```text
//! D[i, j] = (record[i] − query[j])² + min(D[i − 1, j], D[i, j − 1], D[i − 1, j − 1])
//! ```
//!
//! The cells of one anti-diagonal (`i + j` constant) need only the two anti-diagonals before it, so
//! they are computed side by side. Lane `l` of step `t` holds the cell `(t − h + l, t + h − l)` of an
//! even anti-diagonal and the cell `(t − h + l + 1, t + h − l)` of the odd one after it, where `h` is
//! the lane of the main diagonal. Cells outside the band or the matrix cost infinity.

use fearless_simd::{Level, dispatch, f32x16, prelude::*};

use crate::lanes::{LANES, load, load_or_zero};

/// Steps between two looks at whether the limit is out of reach.
const STEPS_PER_CHECK: usize = 8;

/// A series prepared for dynamic time warping against many others.
///
/// A series is its channels one after another, and all its samples are finite. All channels follow one
/// path. A point may move by `band` times the longer length, rounded to a whole number of points, plus the
/// difference between the two lengths.
///
/// ```
/// use sain_metric::Warping;
///
/// let mut query = Warping::new(&[0.0, 1.0, 2.0, 0.0, 0.0], 1, 0.2);
/// assert_eq!(query.cost(&[0.0, 0.0, 1.0, 2.0, 0.0], f64::INFINITY), 0.0);
/// assert_eq!(query.cost(&[0.0, 1.0, 4.0, 0.0], f64::INFINITY), 4.0);
/// assert!(query.cost(&[9.0; 5], 10.0) > 10.0);
/// ```
#[derive(Clone, Debug)]
pub struct Warping {
    level: Level,
    query: Vec<f32>,
    channel_count: usize,
    band: f64,
    /// The buffers below suit this shape, and are rebuilt when a record has another length.
    shape: Shape,
    reversed_query: Vec<f32>,
    padded_record: Vec<f32>,
    /// For the even lanes, then the odd: 0 inside the band, infinity outside.
    barriers: Vec<f32>,
    envelope: Envelope,
    /// The least that the record's points from each block of 16 onwards can cost.
    remaining: Vec<f32>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Shape {
    record_length: usize,
    query_length: usize,
    /// The most that `j` may exceed `i`.
    behind: usize,
    /// The most that `i` may exceed `j`.
    ahead: usize,
    centre_lane: usize,
    vectors: usize,
    steps: usize,
    /// The room for one channel in the padded buffers.
    stride: usize,
    /// Shrinks a bound by more than rounding can have raised it over the exact cost.
    slack: f64,
}

impl Shape {
    fn new(record_length: usize, query_length: usize, channel_count: usize, band: f64) -> Self {
        let radius = (band.min(1.0) * record_length.max(query_length) as f64).round() as usize;
        let behind = (radius + query_length.saturating_sub(record_length)).min(query_length - 1);
        let ahead = (radius + record_length.saturating_sub(query_length)).min(record_length - 1);
        let centre_lane = behind.div_ceil(2);
        let vectors = (centre_lane + ahead / 2 + 1).div_ceil(LANES);
        let steps = (record_length + query_length) / 2;
        let stride = steps + vectors * LANES + 1;
        let roundings = (record_length + query_length + 32) * (channel_count + 1);
        let slack = (1.0 - roundings as f64 * f64::from(f32::EPSILON)).max(0.0);
        Self { record_length, query_length, behind, ahead, centre_lane, vectors, steps, stride, slack }
    }
}

/// For each point of a record, the range of the query's points that it may meet. Empty until needed.
#[derive(Clone, Debug, Default)]
struct Envelope {
    lower: Vec<f32>,
    upper: Vec<f32>,
}

impl Warping {
    /// Prepares `query`, which holds `channel_count` equally long channels.
    pub fn new(query: &[f32], channel_count: usize, band: f64) -> Self {
        Self {
            level: Level::new(),
            query: query.to_vec(),
            channel_count: channel_count.max(1),
            band,
            shape: Shape::default(),
            reversed_query: Vec::new(),
            padded_record: Vec::new(),
            barriers: Vec::new(),
            envelope: Envelope::default(),
            remaining: Vec::new(),
        }
    }

    /// The least sum of squared differences along any path to `record`, which has the query's channels.
    ///
    /// A cost of at most `limit` is exact. Above that, the result may be only a lower bound, which
    /// itself exceeds `limit`. No path leads to or from an empty series, so that cost is infinite.
    pub fn cost(&mut self, record: &[f32], limit: f64) -> f64 {
        if record.len() != self.shape.record_length * self.channel_count || record.is_empty() {
            let lengths = [record.len(), self.query.len()];
            if lengths.iter().any(|&length| length == 0 || length % self.channel_count != 0) {
                return f64::INFINITY;
            }
            self.reshape(record.len() / self.channel_count);
        }
        dispatch!(self.level, simd => self.bounded_cost(simd, record, limit))
    }

    fn reshape(&mut self, record_length: usize) {
        let query_length = self.query.len() / self.channel_count;
        let shape = Shape::new(record_length, query_length, self.channel_count, self.band);
        self.shape = shape;
        self.reversed_query.clear();
        self.envelope.lower.clear();
    }

    /// Opposite infinities pad the two series, so that no difference is NaN.
    fn lay_out(&mut self) {
        let Shape { query_length, behind, ahead, centre_lane, vectors, steps, stride, .. } = self.shape;
        self.padded_record.clear();
        self.padded_record.resize(stride * self.channel_count, f32::INFINITY);
        self.reversed_query.resize(stride * self.channel_count, f32::NEG_INFINITY);
        let channels = self.query.chunks_exact(query_length);
        for (reversed, channel) in self.reversed_query.chunks_exact_mut(stride).zip(channels) {
            let slots = reversed[..steps + centre_lane].iter_mut().rev();
            slots.zip(channel).for_each(|(slot, &sample)| *slot = sample);
        }
        let band = 2 * centre_lane - behind..=2 * centre_lane + ahead;
        let places = [0, 1].into_iter().flat_map(|odd| (0..vectors * LANES).map(move |lane| 2 * lane + odd));
        self.barriers.clear();
        self.barriers.extend(places.map(|place| if band.contains(&place) { 0.0 } else { f32::INFINITY }));
    }

    #[inline(always)]
    fn bounded_cost<S: Simd>(&mut self, simd: S, record: &[f32], limit: f64) -> f64 {
        if limit < f64::INFINITY {
            let bound = f64::from(self.envelope_bound(simd, record)) * self.shape.slack;
            if bound > limit && bound.is_finite() {
                return bound;
            }
        }
        if self.reversed_query.is_empty() {
            self.lay_out();
        }
        let Shape { record_length, centre_lane, stride, vectors, .. } = self.shape;
        let channels = record.chunks_exact(record_length);
        for (padded, channel) in self.padded_record.chunks_exact_mut(stride).zip(channels) {
            padded[centre_lane..centre_lane + record_length].copy_from_slice(channel);
        }
        // Arrays of a known size stay in registers.
        let far = f32x16::splat(simd, f32::INFINITY);
        match vectors {
            1 => self.sweep(simd, &mut [far; 1], &mut [far; 1], limit),
            2 => self.sweep(simd, &mut [far; 2], &mut [far; 2], limit),
            _ => self.sweep(simd, &mut vec![far; vectors], &mut vec![far; vectors], limit),
        }
    }

    /// Keogh's bound: each point of the record costs at least its squared distance to the envelope.
    #[inline(always)]
    fn envelope_bound<S: Simd>(&mut self, simd: S, record: &[f32]) -> f32 {
        let length = self.shape.record_length;
        let blocks = length.div_ceil(LANES);
        if self.envelope.lower.is_empty() {
            self.envelope.enclose(simd, &self.query, &self.shape);
            self.remaining.resize(blocks, 0.0);
        }
        let zero = f32x16::splat(simd, 0.0);
        let mut sum = zero;
        for block in (0..blocks).rev() {
            for channel in 0..self.channel_count {
                let points = load_or_zero(simd, &record[channel * length..][..length], block * LANES);
                let at = (channel * blocks + block) * LANES;
                let above = points - load(simd, &self.envelope.upper, at);
                let below = load(simd, &self.envelope.lower, at) - points;
                let outside = above.max(below).max(zero);
                sum += outside * outside;
            }
            self.remaining[block] = sum.reduce_sum();
        }
        self.remaining[0]
    }

    #[inline(always)]
    fn sweep<S: Simd>(&self, simd: S, even: &mut [f32x16<S>], odd: &mut [f32x16<S>], limit: f64) -> f64 {
        let Shape { record_length, query_length, ahead, centre_lane, steps, slack, .. } = self.shape;
        let far = f32x16::splat(simd, f32::INFINITY);
        let vectors = even.len();
        for (vector, cells) in even.iter_mut().enumerate() {
            let is_start = |lane| vector * LANES + lane == centre_lane;
            *cells = f32x16::from_fn(simd, |lane| if is_start(lane) { 0.0 } else { f32::INFINITY });
        }
        for step in 0..steps {
            for vector in 0..vectors {
                let before = if vector == 0 { far } else { odd[vector - 1] };
                let cheapest = even[vector].min(odd[vector]).min(before.slide::<15>(odd[vector]));
                even[vector] = cheapest + self.cell_costs(simd, step, vector, 0);
            }
            for vector in 0..vectors {
                let after = if vector + 1 == vectors { far } else { even[vector + 1] };
                let cheapest = odd[vector].min(even[vector]).min(even[vector].slide::<1>(after));
                odd[vector] = cheapest + self.cell_costs(simd, step, vector, 1);
            }
            if step % STEPS_PER_CHECK == STEPS_PER_CHECK - 1 && limit < f64::INFINITY {
                // Every path crosses one of two successive anti-diagonals.
                let mut least = far;
                for vector in 0..vectors {
                    least = least.min(even[vector].min(odd[vector]));
                }
                let unreached_block = (step + ahead.div_ceil(2)) / LANES + 1;
                let remaining = self.remaining.get(unreached_block).copied().unwrap_or(0.0);
                let bound = (f64::from(least.reduce_min()) + f64::from(remaining)) * slack;
                if bound > limit && bound.is_finite() {
                    return bound;
                }
            }
        }
        let place = 2 * centre_lane + record_length - query_length;
        let mut last = far;
        for vector in 0..vectors {
            if vector == place / 2 / LANES {
                last = if place.is_multiple_of(2) { even[vector] } else { odd[vector] };
            }
        }
        f64::from(last.as_slice()[place / 2 % LANES])
    }

    #[inline(always)]
    fn cell_costs<S: Simd>(&self, simd: S, step: usize, vector: usize, odd: usize) -> f32x16<S> {
        let Shape { vectors, steps, stride, .. } = self.shape;
        let mut costs = load(simd, &self.barriers, (odd * vectors + vector) * LANES);
        for channel in 0..self.channel_count {
            let start = channel * stride + vector * LANES;
            let difference = load(simd, &self.padded_record, start + step + odd)
                - load(simd, &self.reversed_query, start + steps - 1 - step);
            costs += difference * difference;
        }
        costs
    }
}

impl Envelope {
    #[inline(always)]
    fn enclose<S: Simd>(&mut self, simd: S, query: &[f32], shape: &Shape) {
        let Shape { record_length, query_length, behind, ahead, .. } = *shape;
        let (window, padded_length) = (behind + ahead + 1, record_length.next_multiple_of(LANES));
        let mut maxima = vec![0.0; padded_length + 2 * window + LANES];
        for (side, sign) in [(&mut self.upper, 1.0), (&mut self.lower, -1.0)] {
            side.clear();
            for channel in query.chunks_exact(query_length) {
                maxima.fill(f32::NEG_INFINITY);
                maxima[ahead..].iter_mut().zip(channel).for_each(|(slot, sample)| *slot = sign * sample);
                // Maxima over windows of doubling width.
                let mut width = 1;
                while width < window {
                    let shift = width.min(window - width);
                    for at in (0..padded_length + window).step_by(LANES) {
                        let wider = load(simd, &maxima, at).max(load(simd, &maxima, at + shift));
                        wider.store_slice(&mut maxima[at..at + LANES]);
                    }
                    width += shift;
                }
                side.extend(maxima[..record_length].iter().map(|maximum| sign * maximum));
                side.resize(side.len() + padded_length - record_length, 0.0);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::lanes::levels;

    fn plain_cost(a: &[f32], b: &[f32], channels: usize, band: f64) -> f64 {
        let (n, m) = (a.len() / channels, b.len() / channels);
        let radius = (band * n.max(m) as f64).round() as usize;
        let mut cells = vec![vec![f32::INFINITY; m + 1]; n + 1];
        cells[0][0] = 0.0;
        for i in 0..n {
            let in_band =
                |&j: &usize| j <= i + radius + m.saturating_sub(n) && i <= j + radius + n.saturating_sub(m);
            for j in (0..m).filter(in_band) {
                let cost: f32 = (0..channels).map(|c| a[c * n + i] - b[c * m + j]).map(|d| d * d).sum();
                cells[i + 1][j + 1] = cost + cells[i][j].min(cells[i + 1][j]).min(cells[i][j + 1]);
            }
        }
        f64::from(cells[n][m])
    }

    /// Three channels of a random walk, of which a test uses as many as it needs.
    fn walk(length: impl Strategy<Value = usize>) -> impl Strategy<Value = Vec<f32>> {
        let steps = length.prop_flat_map(|length| prop::collection::vec(-1.0f32..1.0, 3 * length));
        steps.prop_map(|steps| {
            steps.iter().scan(0.0, |at, step| Some(*at + step).inspect(|x| *at = *x)).collect()
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn every_instruction_set_matches_the_plain_recurrence(
            query in walk(prop_oneof![1..5usize, Just(64), 1..100usize]),
            records in prop::collection::vec(walk(prop_oneof![1..5usize, Just(64), 1..100usize]), 4),
            channels in 1..=3usize,
            band in prop_oneof![Just(0.0), 0.0..0.3, 0.0..=1.0],
            share in 0.0..1.0,
        ) {
            let query = &query[..query.len() / 3 * channels];
            for level in levels() {
                let mut prepared = Warping { level, ..Warping::new(query, channels, band) };
                for record in &records {
                    let record = &record[..record.len() / 3 * channels];
                    let exact = plain_cost(record, query, channels, band);
                    let bound = prepared.cost(record, share * exact);
                    prop_assert!(bound <= exact && (bound > share * exact || exact == 0.0));
                    prop_assert_eq!(prepared.cost(record, exact), exact);
                    prop_assert_eq!(prepared.cost(record, f64::INFINITY), exact);
                    prop_assert_eq!(Warping::new(record, channels, band).cost(query, f64::INFINITY), exact);
                }
            }
        }
    }

    #[test]
    fn a_far_record_is_dismissed_by_a_bound() {
        let query: Vec<f32> = (0..64).map(|t| (t % 2) as f32).collect();
        let mut prepared = Warping::new(&query, 1, 0.1);
        assert_eq!(prepared.cost(&[3.0; 64], f64::INFINITY), 32.0 * 9.0 + 32.0 * 4.0);
        assert!((255.0..=256.0).contains(&prepared.cost(&[3.0; 64], 1.0)), "the envelope's bound");
        assert!((1.0..4.0).contains(&prepared.cost(&[0.5; 64], 1.0)), "abandoned on the way to 16");
    }

    #[test]
    fn empty_and_ragged_series_have_no_path() {
        assert_eq!(Warping::new(&[], 1, 0.1).cost(&[1.0], 1.0), f64::INFINITY);
        assert_eq!(Warping::new(&[1.0], 1, 0.1).cost(&[], 1.0), f64::INFINITY);
        assert_eq!(Warping::new(&[1.0, 2.0], 2, 0.1).cost(&[1.0, 2.0, 3.0], 1.0), f64::INFINITY);
    }
}
