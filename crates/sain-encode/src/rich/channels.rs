//! What every signal encoder learns first: how many channels there are, and on what scale.

use sain_core::{Column, Error, Result, Signal, Value};
use serde::{Deserialize, Serialize};

use super::encoder::unsuited;
use super::sample::{commonest, divisor, mean_and_spread, middle, sample};
use crate::valid::{MOST_CELL_SIZE, Valid, is_positive};

const SAMPLED_SIGNALS: usize = 512;

/// Scaled values are held within this many spreads, so that sums of their squares stay finite.
const FARTHEST: f64 = 1e9;

pub(super) fn signal_of(value: &Value) -> Result<&Signal> {
    if let Value::Signal(signal) = value { Ok(signal) } else { Err(unsuited(value, "a signal")) }
}

pub(super) fn sampled_signals(column: &Column) -> Vec<&Signal> {
    sample(column, SAMPLED_SIGNALS).into_iter().filter_map(|value| signal_of(value).ok()).collect()
}

pub(super) fn typical_rate(signals: &[&Signal]) -> Option<f64> {
    middle(signals.iter().filter_map(|signal| signal.rate()))
}

/// A mean and a spread that bring numbers near 0.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Standardiser {
    mean: f64,
    spread: f64,
}

impl Standardiser {
    pub(super) fn new(mean: f64, spread: f64) -> Result<Self> {
        match mean.is_finite() && spread.is_finite() {
            true => Ok(Self { mean, spread: divisor(spread) }),
            false => {
                Err(Error::data("the values are so large that their range overflows", "use a larger unit"))
            }
        }
    }

    pub(super) fn fit(numbers: impl Iterator<Item = f64> + Clone) -> Result<Self> {
        let (mean, spread) = mean_and_spread(numbers);
        Self::new(mean, spread)
    }

    pub(super) fn apply(self, number: f64) -> f32 {
        ((number - self.mean) / self.spread).clamp(-FARTHEST, FARTHEST) as f32
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Channels {
    /// Empty when the column held no signal; then any number of channels passes, unscaled.
    scales: Vec<Standardiser>,
    pub(super) typical_length: usize,
}

impl Channels {
    /// Also gives the sampled signals that have the usual number of channels.
    pub(super) fn fit(column: &Column) -> Result<(Self, Vec<&Signal>)> {
        let mut signals = sampled_signals(column);
        let count = commonest(signals.iter().map(|signal| signal.channel_count())).unwrap_or(0);
        signals.retain(|signal| signal.channel_count() == count);
        let scale =
            |channel| Standardiser::fit(channel_of_each(&signals, channel).into_iter().flatten().copied());
        let scales = (0..count).map(scale).collect::<Result<_>>().map_err(|e| e.in_column(column.name()))?;
        let typical_length =
            middle(signals.iter().map(|signal| signal.len() as f64)).map_or(128, |n| n as usize);
        Ok((Self { scales, typical_length }, signals))
    }

    pub(super) fn count(&self) -> usize {
        self.scales.len().max(1)
    }

    pub(super) fn check(&self, signal: &Signal) -> Result<()> {
        let (found, expected) = (signal.channel_count(), self.scales.len());
        if found == expected || expected == 0 {
            return Ok(());
        }
        let problem = format!("the signal has {found} channels, and the column's others have {expected}");
        Err(Error::data(problem, "give every recording the same channels, in the same order"))
    }

    /// The channels one after another, each on the column's scale.
    pub(super) fn scaled(&self, signal: &Signal) -> Result<Vec<f32>> {
        self.check(signal)?;
        let mut scaled = Vec::with_capacity(signal.channel_count() * signal.len());
        for (channel, samples) in signal.channels().enumerate() {
            let scale = self.scales.get(channel).copied().unwrap_or(Standardiser { mean: 0.0, spread: 1.0 });
            scaled.extend(samples.iter().map(|&sample| scale.apply(sample)));
        }
        Ok(scaled)
    }
}

pub(super) fn channel_of_each<'a>(signals: &[&'a Signal], channel: usize) -> Vec<&'a [f64]> {
    signals.iter().filter_map(|signal| signal.channels().nth(channel)).collect()
}

impl Valid for Standardiser {
    fn is_valid(&self) -> bool {
        self.mean.is_finite() && is_positive(self.spread)
    }
}

impl Valid for Channels {
    fn is_valid(&self) -> bool {
        self.scales.iter().all(Valid::is_valid) && self.typical_length <= MOST_CELL_SIZE
    }
}
