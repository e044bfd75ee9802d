//! Spike trains at two bits a spike, and their distances.

use fearless_simd::{Level, dispatch, f64x8, mask64x8, prelude::*};
use sain_core::{Error, Result};

const WORD: usize = 64;

/// Equally long channels of spikes (−1, 0 or +1), packed at two bits each.
///
/// ```
/// let train = sain_metric::SpikeTrain::from_channels([[0, 1, -1], [0, 0, 1]]);
/// assert_eq!(train.channel(0).collect::<Vec<i8>>(), [0, 1, -1]);
/// assert_eq!(train.counts(1), (1, 0));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SpikeTrain<W = Vec<u64>> {
    /// The length, then for each channel and each 64 time points a word of rises and a word of falls.
    words: W,
}

impl SpikeTrain {
    /// Packs the signs of the numbers. Shorter channels end in silence.
    pub fn from_channels<C: AsRef<[i8]>>(channels: impl IntoIterator<Item = C>) -> Self {
        let channels: Vec<C> = channels.into_iter().collect();
        let length = channels.iter().map(|channel| channel.as_ref().len()).max().unwrap_or(0);
        let mut words = vec![length as u64];
        for channel in &channels {
            let end = words.len() + 2 * length.div_ceil(WORD);
            for spikes in channel.as_ref().chunks(WORD) {
                let plane =
                    |sign: i8| spikes.iter().rfold(0, |bits, s| bits << 1 | u64::from(s.signum() == sign));
                words.extend([plane(1), plane(-1)]);
            }
            words.resize(end, 0);
        }
        Self { words }
    }
}

impl<W: AsRef<[u64]>> SpikeTrain<W> {
    /// The train whose packed form, as [`Self::into_words`] gave it, is `words`.
    pub fn from_words(words: W) -> Self {
        Self { words }
    }

    /// The packed form.
    pub fn into_words(self) -> W {
        self.words
    }

    /// The number of time points.
    pub fn len(&self) -> usize {
        let words = self.words.as_ref();
        words.first().map_or(0, |&length| (length as usize).min((words.len() - 1) / 2 * WORD))
    }

    /// Whether there are no time points.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of channels.
    pub fn channel_count(&self) -> usize {
        (self.words.as_ref().len() / 2).checked_div(self.len().div_ceil(WORD)).unwrap_or(0)
    }

    /// One channel's spikes. A channel past the last has none.
    pub fn channel(&self, channel: usize) -> impl Iterator<Item = i8> {
        let spikes =
            |&[up, down]: &[u64; 2]| (0..WORD).map(move |t| (up >> t & 1) as i8 - (down >> t & 1) as i8);
        self.planes(channel).iter().flat_map(spikes).take(self.len())
    }

    /// How many of one channel's spikes are +1, and how many −1.
    pub fn counts(&self, channel: usize) -> (usize, usize) {
        let count =
            |plane: usize| self.planes(channel).iter().map(|pair| pair[plane].count_ones() as usize).sum();
        (count(0), count(1))
    }

    #[inline(always)]
    fn planes(&self, channel: usize) -> &[[u64; 2]] {
        let (pairs, _) = self.words.as_ref().get(1..).unwrap_or_default().as_chunks();
        let per_channel = self.len().div_ceil(WORD);
        pairs
            .get(channel.saturating_mul(per_channel)..)
            .and_then(|rest| rest.get(..per_channel))
            .unwrap_or(&[])
    }
}

/// The distance between spike trains, position by position: the mean of `|x − y| / 2` over channels and
/// time points. It lies in [0, 1]. A train that is shorter, or has fewer channels, is silent there.
///
/// ```
/// use sain_metric::{SpikeDistance, SpikeTrain};
///
/// let (a, b) = (SpikeTrain::from_channels([[1, 1, -1, 0, 1]]), SpikeTrain::from_channels([[1, 0, 1, 0, 1]]));
/// assert_eq!(SpikeDistance::new().between(&a, &b), 0.3);
/// let mut weighted = SpikeDistance::new().time_weights(&[0.1, 0.2, 0.4, 0.2, 0.1])?;
/// assert!((weighted.between(&a, &b) - 0.5).abs() < 1e-12);
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct SpikeDistance {
    time_weights: Vec<f64>,
    is_euclidean: bool,
    /// The weight of each time point, padded to whole words, for trains of `stretched_length`.
    stretched: Vec<f64>,
    stretched_length: usize,
}

impl SpikeDistance {
    /// Equal time weights.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the weights of equal stretches of the longer train, first to last, so that as many weights
    /// as time points give one each. They are scaled to sum to 1. None means equal weights.
    pub fn time_weights(self, weights: &[f64]) -> Result<Self> {
        let sum: f64 = weights.iter().sum();
        if !(weights.is_empty() || sum.is_normal() && weights.iter().all(|&weight| weight >= 0.0)) {
            let expected = "finite weights of 0 or more, not all 0";
            return Err(Error::parameter("time_weights", format!("{weights:?}"), expected));
        }
        Ok(Self {
            time_weights: weights.iter().map(|weight| weight / sum).collect(),
            stretched_length: 0,
            ..self
        })
    }

    /// Takes the root of the mean of `(x − y)² / 4` instead.
    pub fn euclidean(self, is_euclidean: bool) -> Self {
        Self { is_euclidean, ..self }
    }

    /// The distance. It takes `&mut self` to keep the time weights laid out for the next pair.
    pub fn between(&mut self, a: &SpikeTrain<impl AsRef<[u64]>>, b: &SpikeTrain<impl AsRef<[u64]>>) -> f64 {
        let (a, b) = (SpikeTrain { words: a.words.as_ref() }, SpikeTrain { words: b.words.as_ref() });
        let (length, channels) = (a.len().max(b.len()), a.channel_count().max(b.channel_count()));
        if channels == 0 {
            return 0.0;
        }
        let is_weighted = !self.time_weights.is_empty();
        if is_weighted && self.stretched_length != length {
            self.stretch(length);
        }
        let (differing, opposite) = dispatch!(Level::new(), simd => self.tally(simd, a, b, channels));
        let total = (channels * if is_weighted { 1 } else { length }) as f64;
        let distance = match self.is_euclidean {
            true => ((differing + 3.0 * opposite) / (4.0 * total)).sqrt(),
            false => (differing + opposite) / (2.0 * total),
        };
        distance.min(1.0)
    }

    /// Each time point takes the weight of the stretches that it overlaps.
    fn stretch(&mut self, length: usize) {
        let stretches = self.time_weights.len();
        self.stretched.clear();
        self.stretched.resize(length.next_multiple_of(WORD), 0.0);
        self.stretched_length = length;
        let mut start = 0;
        while start < length * stretches {
            let (point, stretch) = (start / stretches, start / length);
            let end = ((point + 1) * stretches).min((stretch + 1) * length);
            self.stretched[point] += self.time_weights[stretch] * ((end - start) as f64 / length as f64);
            start = end;
        }
    }

    /// The weight of the places where the trains differ, and of those where they are opposite.
    #[inline(always)]
    fn tally<S: Simd>(
        &self,
        simd: S,
        a: SpikeTrain<&[u64]>,
        b: SpikeTrain<&[u64]>,
        channels: usize,
    ) -> (f64, f64) {
        let zero = f64x8::splat(simd, 0.0);
        let (mut counts, mut weights) = ([0u64; 2], [zero; 2]);
        for channel in 0..channels {
            let (a, b) = (a.planes(channel), b.planes(channel));
            for word in 0..a.len().max(b.len()) {
                let (a, b) = (a.get(word).unwrap_or(&[0; 2]), b.get(word).unwrap_or(&[0; 2]));
                let (up, down) = (a[0] ^ b[0], a[1] ^ b[1]);
                for (kind, bits) in [up | down, up & down].into_iter().enumerate() {
                    if self.time_weights.is_empty() {
                        counts[kind] += u64::from(bits.count_ones());
                        continue;
                    }
                    for (byte, points) in self.stretched[word * WORD..][..WORD].chunks_exact(8).enumerate() {
                        let chosen = mask64x8::from_bitmask(simd, bits >> (8 * byte) & 0xff);
                        weights[kind] += chosen.select(f64x8::from_slice(simd, points), zero);
                    }
                }
            }
        }
        (counts[0] as f64 + weights[0].reduce_sum(), counts[1] as f64 + weights[1].reduce_sum())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::lanes::levels;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn packed_distances_match_the_formula(
            a in prop::collection::vec([-1i8..=1, -1i8..=1], 1..150),
            b in prop::collection::vec([-1i8..=1, -1i8..=1], 1..150),
            weights in prop::collection::vec(0.01..1.0, 150),
            is_weighted: bool,
            is_euclidean: bool,
        ) {
            let length = a.len().max(b.len());
            let weights = if is_weighted { &weights[..length] } else { &[][..] };
            let weight = |t: usize| weights.get(t).copied().unwrap_or(1.0);
            let at = |train: &[[i8; 2]], t: usize, c: usize| train.get(t).map_or(0.0, |point| f64::from(point[c]));
            let power = if is_euclidean { 2.0 } else { 1.0 };
            let term = |t, c| weight(t) * ((at(&a, t, c) - at(&b, t, c)).abs() / 2.0).powf(power);
            let sum: f64 = (0..length).map(|t| term(t, 0) + term(t, 1)).sum();
            let expected = (sum / 2.0 / (0..length).map(weight).sum::<f64>()).powf(1.0 / power);

            let pack = |train: &[[i8; 2]]| {
                SpikeTrain::from_channels([0, 1].map(|c| train.iter().map(|point| point[c]).collect::<Vec<_>>()))
            };
            let mut distance = SpikeDistance::new().time_weights(weights)?.euclidean(is_euclidean);
            let found = distance.between(&pack(&a), &pack(&b));
            prop_assert!((found - expected).abs() < 1e-12);
            prop_assert_eq!(found, distance.between(&pack(&b), &pack(&a)));
            let words = [pack(&a).into_words(), pack(&b).into_words()];
            let [first, second] = [0, 1].map(|side| SpikeTrain::from_words(&words[side][..]));
            let tally = |level| dispatch!(level, simd => distance.tally(simd, first, second, 2));
            prop_assert!(levels().into_iter().all(|level| tally(level) == tally(Level::baseline())));
            prop_assert_eq!(distance.between(&pack(&a), &pack(&a)), 0.0);
            prop_assert!(pack(&a).channel(1).eq(a.iter().map(|point| point[1])));
        }
    }

    #[test]
    fn time_weights_stretch_over_any_length() -> Result<()> {
        let mut distance = SpikeDistance::new().time_weights(&[3.0, 1.0])?;
        let mut from_silence = |spikes: &[i8]| {
            distance.between(&SpikeTrain::from_channels([spikes]), &SpikeTrain::from_channels([[0]]))
        };
        assert_eq!(from_silence(&[1, 0, 0, 0]), 0.375 / 2.0);
        assert!((from_silence(&[0, 1, 0]) - (0.75 + 0.25) / 3.0 / 2.0).abs() < 1e-15);
        assert_eq!(from_silence(&[1]), 0.5);
        Ok(())
    }

    #[test]
    fn bad_time_weights_are_refused() {
        for weights in [[0.0, 0.0], [2.0, -1.0], [1.0, f64::NAN], [1.0, f64::INFINITY]] {
            assert!(SpikeDistance::new().time_weights(&weights).is_err());
        }
    }
}
