//! Signals as a few plain statistics.

use sain_core::{Column, Result, Signal, Value};
use serde::{Deserialize, Serialize};

use super::Encoder;
use super::channels::{Channels, signal_of};
use super::sample::mean_and_spread;
use crate::valid::{Valid, is_positive};

const STATISTICS: usize = 12;

/// Differences below this, on the column's scale, are taken for rounding.
const LEAST_SPREAD: f64 = 1e-4;

/// Twelve statistics of each channel, each divided by its spread over the column.
///
/// They are the mean, least value, median and greatest value; the logarithms of the standard deviation,
/// interquartile range, mean step, mean change of step and kurtosis; and the skewness, the trend, and
/// how often the channel crosses its mean.
///
/// ```
/// use sain_core::{Column, Field, Kind, SignalView};
/// use sain_encode::{Encoder, SignalSummary};
///
/// let pulses = [vec![60.0, 62.0, 61.0], vec![90.0, 120.0, 95.0, 99.0]];
/// let column = Column::from_values(Field::new("pulse", Kind::Signal(SignalView::Auto)), pulses)?;
/// let summaries = SignalSummary::fit(&column)?.transform(&column)?;
/// assert!(summaries[[0, 0]] < summaries[[1, 0]]);
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SignalSummary {
    channels: Channels,
    spreads: Vec<f64>,
}

impl SignalSummary {
    /// Learns each statistic's spread from a column of signals.
    pub fn fit(column: &Column) -> Result<Self> {
        let (channels, signals) = Channels::fit(column)?;
        let rows: Vec<_> =
            signals.iter().map(|signal| summarise(&channels, signal)).collect::<Result<_>>()?;
        let spread = |at: usize| mean_and_spread(rows.iter().map(|row| row[at])).1;
        let spreads = (0..channels.count() * STATISTICS).map(spread);
        Ok(Self { channels, spreads: spreads.map(|s| if s < LEAST_SPREAD { 1.0 } else { s }).collect() })
    }
}

impl Encoder for SignalSummary {
    fn feature_count(&self) -> usize {
        self.spreads.len()
    }

    fn encode(&self, value: &Value) -> Result<Vec<f64>> {
        let statistics = summarise(&self.channels, signal_of(value)?)?;
        Ok(statistics.iter().zip(self.spreads.iter().cycle()).map(|(x, spread)| x / spread).collect())
    }
}

fn summarise(channels: &Channels, signal: &Signal) -> Result<Vec<f64>> {
    Ok(channels.scaled(signal)?.chunks_exact_mut(signal.len().max(1)).flat_map(statistics).collect())
}

/// Leaves the samples out of order.
fn statistics(samples: &mut [f32]) -> [f64; STATISTICS] {
    let length = samples.len() as f64;
    let (mean, spread) = mean_and_spread(samples.iter().map(|&sample| sample.into()));
    let per_spread = 1.0 / (spread + LEAST_SPREAD);
    let (mut skewness, mut kurtosis, mut trend) = (0.0, 0.0, 0.0);
    let (mut least, mut greatest) = (f32::INFINITY, f32::NEG_INFINITY);
    for (t, &sample) in samples.iter().enumerate() {
        let z = (f64::from(sample) - mean) * per_spread;
        skewness += z * z * z;
        kurtosis += z * z * z * z;
        trend += z * t as f64;
        (least, greatest) = (least.min(sample), greatest.max(sample));
    }
    let step: f64 = samples.windows(2).map(|x| f64::from(x[1] - x[0]).abs()).sum();
    let bend: f64 = samples.windows(3).map(|x| f64::from(x[2] - 2.0 * x[1] + x[0]).abs()).sum();
    let crossings = samples.windows(2).filter(|x| (x[0] > mean as f32) != (x[1] > mean as f32)).count();
    let [lower, median, upper] = [1, 2, 3].map(|quarter| {
        f64::from(*samples.select_nth_unstable_by(samples.len() * quarter / 4, f32::total_cmp).1)
    });
    let log = |size: f64| libm::log(size + LEAST_SPREAD);
    [
        mean,
        least.into(),
        median,
        greatest.into(),
        log(spread),
        log(upper - lower),
        log(step / length),
        log(bend / length),
        log(kurtosis / length),
        skewness / length,
        trend / (length * length),
        crossings as f64 / length,
    ]
}

impl Valid for SignalSummary {
    fn is_valid(&self) -> bool {
        self.channels.is_valid()
            && self.spreads.len() == self.channels.count() * STATISTICS
            && self.spreads.iter().all(|&spread| is_positive(spread))
    }
}
