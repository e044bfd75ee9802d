//! Signals as how often fixed patterns occur in them, after MiniRocket (Dempster, Schmidt and Webb 2021).

use std::ops::Range;

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use rayon::prelude::*;
use sain_core::{Column, Error, Result, Value};
use serde::{Deserialize, Serialize};

use super::Encoder;
use super::channels::{Channels, signal_of};
use super::sample::{golden, hash};
use crate::valid::Valid;

const LANES: usize = 16;
const TAPS: usize = 9;
const MAX_FEATURES: usize = 100_000;
const MAX_DILATIONS: usize = 32;
const WIDEST_DILATION: f64 = 1024.0;

/// Kernels that share one choice of channels, where there are several.
const KERNELS_PER_MIX: usize = 6;

/// Each bias is a mean over this many signals, so that none holds one patient's samples.
const SIGNALS_PER_BIAS: usize = 4;

/// Responses computed at a time: few enough to stay in the first cache.
const BLOCK: usize = 1024;

/// Every way to choose three of nine taps. Those weigh 2 and the others −1, so a kernel sums to 0.
pub(super) const KERNELS: [[usize; 3]; 84] = {
    let (mut kernels, mut found, mut taps) = ([[0; 3]; 84], 0, 0);
    while taps < TAPS * TAPS * TAPS {
        let (a, b, c) = (taps / TAPS / TAPS, taps / TAPS % TAPS, taps % TAPS);
        if a < b && b < c {
            kernels[found] = [a, b, c];
            found += 1;
        }
        taps += 1;
    }
    kernels
};

/// For many fixed kernels, dilations and biases, the share of a signal at which the convolution
/// exceeds the bias. A linear model on these features is among the strongest classifiers of signals.
///
/// ```
/// use sain_core::{Column, Field, Kind, SignalView};
/// use sain_encode::{Convolutions, Encoder};
///
/// let waves = [0.2, 0.7].map(|speed| (0..100).map(|t| (speed * t as f64).sin()).collect::<Vec<f64>>());
/// let column = Column::from_values(Field::new("ecg", Kind::Signal(SignalView::Auto)), waves)?;
/// let features = Convolutions::fit(&column, 840)?.transform(&column)?;
/// assert!(features.dim() == (2, 840) && features.iter().all(|share| (0.0..=1.0).contains(share)));
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Convolutions {
    channels: Channels,
    banks: Vec<Bank>,
}

/// Kernels that run over the same sum of channels at the same dilation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Bank {
    dilation: usize,
    /// Every other kernel keeps clear of the signal's ends; this says which.
    parity: usize,
    channels: Vec<usize>,
    kernels: Range<usize>,
    /// As many for each kernel.
    biases: Vec<f32>,
}

impl Convolutions {
    /// Learns biases from a column of signals, for `feature_count` features rounded down to a multiple of 84.
    pub fn fit(column: &Column, feature_count: usize) -> Result<Self> {
        if !(KERNELS.len()..=MAX_FEATURES).contains(&feature_count) {
            return Err(Error::parameter(
                "feature_count",
                feature_count,
                format!("from 84 to {MAX_FEATURES}"),
            ));
        }
        let (channels, signals) = Channels::fit(column)?;
        let mut banks = lay_out(&channels, feature_count / KERNELS.len());
        let needed = signals.iter().take(banks.len().min(MAX_DILATIONS) * SIGNALS_PER_BIAS);
        let examples: Vec<_> =
            needed.map(|signal| Ok((channels.scaled(signal)?, signal.len()))).collect::<Result<_>>()?;
        banks.par_iter_mut().enumerate().for_each(|(index, bank)| bank.learn_biases(index, &examples));
        Ok(Self { channels, banks })
    }

    #[inline(always)]
    fn shares<S: Simd>(&self, simd: S, samples: &[f32], length: usize) -> Vec<f64> {
        let mut shares = Vec::with_capacity(self.feature_count());
        let mut mix = Mix::default();
        for bank in &self.banks {
            mix.prepare(simd, bank, samples, length);
            for (kernel, biases) in
                bank.kernels.clone().zip(bank.biases.chunks_exact(bank.biases_per_kernel()))
            {
                let (span, first) = (bank.span(kernel, length), shares.len());
                shares.resize(first + biases.len(), 0.0);
                for start in span.clone().step_by(BLOCK) {
                    let responses = mix.responses(simd, kernel, start..span.end.min(start + BLOCK));
                    for (share, &bias) in shares[first..].iter_mut().zip(biases) {
                        let mut above = 0;
                        for responses in responses.as_chunks::<LANES>().0 {
                            above +=
                                f32x16::from_slice(simd, responses).simd_gt(bias).to_bitmask().count_ones();
                        }
                        *share += f64::from(above);
                    }
                }
                let per_point = 1.0 / span.len() as f64;
                shares[first..].iter_mut().for_each(|share| *share *= per_point);
            }
        }
        shares
    }
}

impl Encoder for Convolutions {
    fn feature_count(&self) -> usize {
        self.banks.iter().map(|bank| bank.biases.len()).sum()
    }

    fn encode(&self, value: &Value) -> Result<Vec<f64>> {
        let signal = signal_of(value)?;
        let samples = self.channels.scaled(signal)?;
        Ok(dispatch!(Level::new(), simd => self.shares(simd, &samples, signal.len())))
    }
}

/// Spreads a kernel's features over dilations that grow geometrically until it spans the typical signal.
fn lay_out(channels: &Channels, features_per_kernel: usize) -> Vec<Bank> {
    let widest =
        (channels.typical_length.saturating_sub(1) as f64 / (TAPS - 1) as f64).clamp(1.0, WIDEST_DILATION);
    let steps = features_per_kernel.min(MAX_DILATIONS);
    let dilation = |feature: usize| {
        let step = feature * steps / features_per_kernel;
        libm::pow(widest, step as f64 / (steps - 1).max(1) as f64) as usize
    };
    let dilations: Vec<usize> = (0..features_per_kernel).map(dilation).collect();
    let width = if channels.count() == 1 { KERNELS.len() } else { KERNELS_PER_MIX };
    let mut banks = Vec::new();
    for (index, same) in dilations.chunk_by(usize::eq).enumerate() {
        for first in (0..KERNELS.len()).step_by(width) {
            banks.push(Bank {
                dilation: same[0],
                parity: index % 2,
                channels: some_channels(channels.count(), banks.len()),
                kernels: first..first + width,
                biases: vec![0.0; width * same.len()],
            });
        }
    }
    banks
}

/// Up to nine channels, few more often than many. Successive banks lead with successive channels.
fn some_channels(count: usize, bank: usize) -> Vec<usize> {
    let mut channels: Vec<usize> = (0..count).collect();
    channels.sort_by_cached_key(|&channel| (channel != bank % count, hash([bank as u64, channel as u64])));
    channels.truncate(libm::pow(count.min(TAPS) as f64 + 1.0, golden(bank)) as usize);
    channels
}

impl Bank {
    fn biases_per_kernel(&self) -> usize {
        self.biases.len() / self.kernels.len()
    }

    /// The time points at which a kernel is counted.
    fn span(&self, kernel: usize, length: usize) -> Range<usize> {
        let reach = TAPS / 2 * self.dilation;
        if kernel % 2 == self.parity || length <= 2 * reach { 0..length } else { reach..length - reach }
    }

    /// Takes quantiles of the responses to a few signals, which differ from bank to bank.
    fn learn_biases(&mut self, index: usize, examples: &[(Vec<f32>, usize)]) {
        let (per_kernel, mut mix) = (self.biases_per_kernel(), Mix::default());
        let chosen = examples.len().min(SIGNALS_PER_BIAS);
        for turn in index * chosen..(index + 1) * chosen {
            let (samples, length) = &examples[turn % examples.len()];
            dispatch!(Level::new(), simd => mix.prepare(simd, self, samples, *length));
            for (at, kernel) in self.kernels.clone().enumerate() {
                let span = self.span(kernel, *length);
                let responses = dispatch!(Level::new(), simd => mix.responses(simd, kernel, span.clone()));
                // An odd stride is less likely to fall in step with the signal.
                let stride = (span.len() / 256) | 1;
                let mut sorted: Vec<f32> = responses[..span.len()].iter().step_by(stride).copied().collect();
                sorted.sort_unstable_by(f32::total_cmp);
                for feature in at * per_kernel..(at + 1) * per_kernel {
                    let rank = golden(index * self.biases.len() + feature) * sorted.len() as f64;
                    self.biases[feature] += sorted[rank as usize] / chosen as f32;
                }
            }
        }
    }
}

/// A bank's sum of channels, ready to be convolved.
#[derive(Default)]
struct Mix {
    dilation: usize,
    /// With room for half a kernel at each end, at the column's mean.
    padded: Vec<f32>,
    /// The sum under all nine taps at each time point. A response is three times three taps, less this.
    totals: Vec<f32>,
    responses: Vec<f32>,
}

impl Mix {
    #[inline(always)]
    fn prepare<S: Simd>(&mut self, simd: S, bank: &Bank, samples: &[f32], length: usize) {
        let reach = TAPS / 2 * bank.dilation;
        self.dilation = bank.dilation;
        self.totals.resize(length.next_multiple_of(LANES) + LANES, 0.0);
        self.padded.clear();
        self.padded.resize(self.totals.len() + 2 * reach, 0.0);
        for channel in &bank.channels {
            for (sum, sample) in self.padded[reach..].iter_mut().zip(&samples[channel * length..][..length]) {
                *sum += sample;
            }
        }
        for (vector, totals) in self.totals.chunks_exact_mut(LANES).enumerate() {
            let mut total = f32x16::splat(simd, 0.0);
            for tap in 0..TAPS {
                total +=
                    f32x16::from_slice(simd, &self.padded[vector * LANES + tap * bank.dilation..][..LANES]);
            }
            total.store_slice(totals);
        }
    }

    /// The responses at `points`, padded to whole vectors with what exceeds no bias.
    #[inline(always)]
    fn responses<S: Simd>(&mut self, simd: S, kernel: usize, points: Range<usize>) -> &[f32] {
        let padded_length = points.len().next_multiple_of(LANES);
        if self.responses.len() < padded_length {
            self.responses.resize(padded_length, 0.0);
        }
        let responses = &mut self.responses[..padded_length];
        let tap =
            |at: usize| &self.padded[points.start + KERNELS[kernel][at] * self.dilation..][..padded_length];
        let (a, b, c, totals) = (tap(0), tap(1), tap(2), &self.totals[points.start..][..padded_length]);
        let mut response = f32x16::splat(simd, 0.0);
        for at in (0..padded_length).step_by(LANES) {
            let lanes = at..at + LANES;
            let chosen = f32x16::from_slice(simd, &a[lanes.clone()])
                + f32x16::from_slice(simd, &b[lanes.clone()])
                + f32x16::from_slice(simd, &c[lanes.clone()]);
            response = chosen * 3.0 - f32x16::from_slice(simd, &totals[lanes.clone()]);
            response.store_slice(&mut responses[lanes]);
        }
        let last = padded_length - LANES;
        let is_wanted = f32x16::from_fn(simd, |lane| lane as f32).simd_lt((points.len() - last) as f32);
        is_wanted
            .select(response, f32x16::splat(simd, f32::NEG_INFINITY))
            .store_slice(&mut responses[last..]);
        responses
    }
}

impl Valid for Convolutions {
    fn is_valid(&self) -> bool {
        let suits = |bank: &Bank| {
            (1..=WIDEST_DILATION as usize).contains(&bank.dilation)
                && bank.channels.iter().all(|&channel| channel < self.channels.count())
                && !bank.kernels.is_empty()
                && bank.kernels.end <= KERNELS.len()
                && !bank.biases.is_empty()
                && bank.biases.len().is_multiple_of(bank.kernels.len())
        };
        self.channels.is_valid() && !self.banks.is_empty() && self.banks.iter().all(suits)
    }
}

#[cfg(test)]
mod tests {
    use sain_core::{Field, Kind, Signal, SignalView};

    use super::*;

    #[test]
    fn shares_match_a_plain_convolution() -> Result<()> {
        let signal = |length: usize| {
            let noise = |channel: u64| {
                (0..length as u64).map(|t| (hash([channel, t]) % 9) as f64).collect::<Vec<_>>()
            };
            Signal::from_channels([noise(0), noise(1), noise(2)])
        };
        let field = Field::new("eeg", Kind::Signal(SignalView::Auto));
        let encoder = Convolutions::fit(&Column::from_values(field, [signal(70)?, signal(90)?])?, 420)?;
        for length in [1, 7, 32, 75, 1100] {
            // Quarters make the sums exact in any order.
            let samples: Vec<f32> =
                signal(length)?.channels().flatten().map(|&x| x as f32 / 4.0 - 1.0).collect();
            let mut expected = Vec::new();
            for bank in &encoder.banks {
                for (at, &bias) in bank.biases.iter().enumerate() {
                    let kernel = bank.kernels.start + at / bank.biases_per_kernel();
                    let term = |t: usize, tap: usize| {
                        let point = (t + tap * bank.dilation)
                            .checked_sub(4 * bank.dilation)
                            .filter(|&p| p < length)?;
                        let sum: f32 =
                            bank.channels.iter().map(|channel| samples[channel * length + point]).sum();
                        Some(sum * if KERNELS[kernel].contains(&tap) { 2.0 } else { -1.0 })
                    };
                    let span = bank.span(kernel, length);
                    let above =
                        span.clone().filter(|&t| (0..9).filter_map(|tap| term(t, tap)).sum::<f32>() > bias);
                    expected.push(above.count() as f64 * (1.0 / span.len() as f64));
                }
            }
            for level in [Level::baseline(), Level::new()] {
                assert_eq!(dispatch!(level, simd => encoder.shares(simd, &samples, length)), expected);
            }
        }
        Ok(())
    }
}
