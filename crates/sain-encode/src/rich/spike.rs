//! Signals as spikes.

use sain_core::{Column, Error, Result, Signal, SpikeRule, Value};
use sain_metric::SpikeTrain;
use serde::{Deserialize, Serialize};

use super::Encoder;
use super::channels::{Channels, channel_of_each, signal_of};
use super::sample::mean_and_spread;
use crate::valid::Valid;

/// A [`SpikeRule`] with a threshold for each channel.
///
/// ```
/// use sain_core::{Column, Field, Kind, Signal, SignalView, SpikeRule};
/// use sain_encode::SpikeEncoder;
///
/// let signal = Signal::new([0.0, 0.1, 2.0, 2.1, 0.0])?;
/// let column = Column::from_values(Field::new("ecg", Kind::Signal(SignalView::Auto)), [signal.clone()])?;
/// let encoder = SpikeEncoder::fit(&column, SpikeRule::Threshold { threshold: None })?;
/// assert_eq!(encoder.spikes(&signal)?.channel(0).collect::<Vec<i8>>(), [0, 0, 1, 0, -1]);
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SpikeEncoder {
    rule: SpikeRule,
    pub(super) channels: Channels,
    thresholds: Vec<f64>,
}

impl SpikeEncoder {
    /// Learns from a column of signals the thresholds that `rule` leaves out.
    pub fn fit(column: &Column, rule: SpikeRule) -> Result<Self> {
        rule.check()?;
        let (channels, signals) = Channels::fit(column)?;
        let learned = |channel| {
            let recordings = channel_of_each(&signals, channel);
            let steps = recordings.iter().flat_map(|samples| samples.windows(2).map(|x| (x[1] - x[0]).abs()));
            let (mean, spread) = mean_and_spread(steps);
            mean + 0.5 * spread
        };
        let threshold = |channel| match rule {
            SpikeRule::Sign | SpikeRule::Given => 0.0,
            _ => rule.threshold().unwrap_or_else(|| learned(channel)),
        };
        Ok(Self { rule, thresholds: (0..channels.count()).map(threshold).collect(), channels })
    }

    /// Each channel's threshold.
    pub fn thresholds(&self) -> &[f64] {
        &self.thresholds
    }

    /// A spike for each sample.
    pub fn spikes(&self, signal: &Signal) -> Result<SpikeTrain> {
        self.channels.check(signal)?;
        let channels = signal.channels().zip(self.thresholds.iter().cycle());
        let spikes = channels.map(|(samples, &threshold)| spikes_of(samples, self.rule, threshold));
        Ok(SpikeTrain::from_channels(spikes.collect::<Result<Vec<_>>>()?))
    }
}

fn spikes_of(samples: &[f64], rule: SpikeRule, threshold: f64) -> Result<Vec<i8>> {
    let mut spikes = vec![0; samples.len()];
    // The strict comparisons keep a flat channel, whose learned threshold is 0, silent.
    let departure = |x: f64, base: f64| {
        i8::from((x >= base + threshold) & (x > base)) - i8::from((x <= base - threshold) & (x < base))
    };
    let first = samples.first().copied().unwrap_or(0.0);
    match rule {
        SpikeRule::Sign | SpikeRule::Threshold { .. } => {
            for (spike, pair) in spikes.iter_mut().skip(1).zip(samples.windows(2)) {
                let step = pair[1] - pair[0];
                *spike = i8::from(step > threshold) - i8::from(step < -threshold);
            }
        }
        SpikeRule::StepForward { .. } => {
            let mut base = first;
            for (spike, &sample) in spikes.iter_mut().zip(samples) {
                *spike = departure(sample, base);
                base += f64::from(*spike) * threshold;
            }
        }
        SpikeRule::MovingWindow { window, .. } => {
            // Summing departures from the first sample keeps a large offset out of the running sum.
            let mut sum = 0.0;
            for t in 1..samples.len() {
                sum += samples[t - 1] - if t > window { samples[t - 1 - window] } else { first };
                spikes[t] = departure(samples[t], first + sum / t.min(window) as f64);
            }
        }
        SpikeRule::Given => {
            if let Some(stray) = samples.iter().find(|sample| ![-1.0, 0.0, 1.0].contains(*sample)) {
                return Err(Error::data(
                    format!("{stray} is not a spike"),
                    "give -1, 0 or 1, or choose another rule",
                ));
            }
            spikes.iter_mut().zip(samples).for_each(|(spike, &sample)| *spike = sample as i8);
        }
    }
    Ok(spikes)
}

/// For each channel, the shares of its time points that spike up and that spike down.
///
/// ```
/// use sain_core::{Column, Field, Kind, SignalView, SpikeRule};
/// use sain_encode::{Encoder, SpikeRates};
///
/// let column = Column::from_values(Field::new("ecg", Kind::Signal(SignalView::Auto)), [vec![0.0, 1.0, 2.0, 0.0]])?;
/// assert_eq!(SpikeRates::fit(&column, SpikeRule::Sign)?.encode(&column.get(0))?, [0.5, 0.25]);
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SpikeRates(SpikeEncoder);

impl SpikeRates {
    /// Learns from a column of signals the thresholds that `rule` leaves out.
    pub fn fit(column: &Column, rule: SpikeRule) -> Result<Self> {
        SpikeEncoder::fit(column, rule).map(Self)
    }
}

impl Encoder for SpikeRates {
    fn feature_count(&self) -> usize {
        2 * self.0.channels.count()
    }

    fn encode(&self, value: &Value) -> Result<Vec<f64>> {
        let train = self.0.spikes(signal_of(value)?)?;
        let counts = (0..train.channel_count()).flat_map(|channel| <[usize; 2]>::from(train.counts(channel)));
        Ok(counts.map(|count| count as f64 / train.len() as f64).collect())
    }
}

impl Valid for SpikeEncoder {
    fn is_valid(&self) -> bool {
        self.rule.check().is_ok()
            && self.channels.is_valid()
            && self.thresholds.len() == self.channels.count()
    }
}

impl Valid for SpikeRates {
    fn is_valid(&self) -> bool {
        self.0.is_valid()
    }
}
