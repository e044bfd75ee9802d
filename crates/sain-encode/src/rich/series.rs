//! Signals as scaled samples, for warping.

use sain_core::{Column, Result, Signal, SignalScale};
use serde::{Deserialize, Serialize};

use super::channels::{Channels, Standardiser};
use super::resample::resampled;
use crate::valid::Valid;

/// Longer recordings are averaged down to this, as warping takes time in the square of the length.
const MAX_POINTS: usize = 2048;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct SeriesEncoder {
    pub(super) channels: Channels,
    pub(super) band: f64,
    scale: SignalScale,
}

/// The stored form: a word with the number of channels above their length, then the samples.
#[derive(Clone, Copy, Default)]
pub(super) struct Series<'a> {
    pub(super) channel_count: usize,
    pub(super) length: usize,
    pub(super) samples: &'a [f32],
}

impl<'a> Series<'a> {
    pub(super) fn from_words(words: &'a [u64]) -> Self {
        let Some((header, rest)) = words.split_first() else { return Self::default() };
        let (channel_count, length) = ((header >> 32) as usize, *header as u32 as usize);
        let samples = bytemuck::cast_slice(rest).get(..channel_count.saturating_mul(length));
        samples.map_or_else(Self::default, |samples| Self { channel_count, length, samples })
    }
}

impl SeriesEncoder {
    pub(super) fn fit(column: &Column, band: f64, scale: SignalScale) -> Result<Self> {
        Ok(Self { channels: Channels::fit(column)?.0, band, scale })
    }

    pub(super) fn words(&self, signal: &Signal) -> Result<Vec<u64>> {
        let length = signal.len().min(MAX_POINTS);
        let samples = resampled(self.scaled(signal)?, signal.len(), length);
        let mut words = vec![0; 1 + samples.len().div_ceil(2)];
        words[0] = (signal.channel_count() as u64) << 32 | length as u64;
        bytemuck::cast_slice_mut(&mut words[1..])[..samples.len()].copy_from_slice(&samples);
        Ok(words)
    }

    /// About how many cells of the warping matrix a distance fills.
    pub(super) fn cells(&self) -> f64 {
        let length = self.channels.typical_length.min(MAX_POINTS) as f64;
        self.channels.count() as f64 * length * (2.0 * self.band * length).max(32.0)
    }

    fn scaled(&self, signal: &Signal) -> Result<Vec<f32>> {
        if self.scale == SignalScale::Shared {
            return self.channels.scaled(signal);
        }
        self.channels.check(signal)?;
        let mut scaled = Vec::new();
        for channel in signal.channels() {
            let samples = channel.iter().copied();
            let scale = if self.scale == SignalScale::Unit {
                let least = samples.clone().fold(f64::INFINITY, f64::min);
                Standardiser::new(least, samples.clone().fold(least, f64::max) - least)?
            } else {
                Standardiser::fit(samples.clone())?
            };
            scaled.extend(samples.map(|sample| scale.apply(sample)));
        }
        Ok(scaled)
    }
}

impl Valid for SeriesEncoder {
    fn is_valid(&self) -> bool {
        self.channels.is_valid() && (0.0..=1.0).contains(&self.band)
    }
}
