//! Signals and sounds as their power in frequency bands.

use std::f64::consts::PI;

use sain_core::{Column, Result, Signal, SignalView, Value};
use serde::{Deserialize, Serialize};

use super::Encoder;
use super::channels::{Channels, Standardiser, sampled_signals, signal_of, typical_rate};
use super::sample::mean_and_spread;
use crate::valid::{Valid, all_finite, is_positive};

/// Power this far below the column's mean (60 dB) counts as silence.
const SILENCE: f64 = 1e-6;

const SHORTEST_FRAME: usize = 16;
const LONGEST_FRAME: usize = 2048;

/// The samples a second of sounds that state none.
const ASSUMED_RATE: f64 = 16_000.0;
const SOUND_FRAME_SECONDS: f64 = 0.025;
const HIGHEST_SOUND_HERTZ: f64 = 8_000.0;

/// The logarithm of each channel's power in bands that widen with frequency, by Welch's method.
///
/// The bands span all frequencies of the column's typical signal. Signals that state
/// [their rates](Signal::with_rate) share the same bands in hertz.
///
/// ```
/// use sain_core::{Column, Field, Kind, SignalView};
/// use sain_encode::{Encoder, SpectralBands};
///
/// let waves = [0.2, 2.5].map(|speed| (0..128).map(|t| (speed * t as f64).sin()).collect::<Vec<f64>>());
/// let column = Column::from_values(Field::new("eeg", Kind::Signal(SignalView::Auto)), waves)?;
/// let power = SpectralBands::fit(&column, 2)?.transform(&column)?;
/// assert!(power[[0, 0]] > power[[0, 1]] && power[[1, 0]] < power[[1, 1]]);
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SpectralBands {
    channels: Channels,
    bands: Bands,
}

impl SpectralBands {
    /// Lays out `bands` bands for a column of signals.
    pub fn fit(column: &Column, bands: usize) -> Result<Self> {
        SignalView::Spectrum { bands }.check()?;
        let (channels, signals) = Channels::fit(column)?;
        let size = channels.typical_length.clamp(SHORTEST_FRAME, LONGEST_FRAME).next_power_of_two() as f64;
        let edge = |at: usize| (libm::pow(size / 2.0 + 1.0, at as f64 / bands as f64) - 0.5) / size;
        let bands =
            Bands { edges: (0..=bands).map(edge).collect(), rate: typical_rate(&signals), frame: size };
        Ok(Self { channels, bands })
    }
}

impl Encoder for SpectralBands {
    fn feature_count(&self) -> usize {
        self.channels.count() * self.bands.count()
    }

    fn encode(&self, value: &Value) -> Result<Vec<f64>> {
        let signal = signal_of(value)?;
        let analyser = self.bands.analyser(signal);
        let mut features = Vec::with_capacity(self.feature_count());
        for channel in self.channels.scaled(signal)?.chunks_exact(signal.len().max(1)) {
            let powers = analyser.powers(channel);
            let mean =
                |band| mean_and_spread(powers.iter().skip(band).step_by(self.bands.count()).copied()).0;
            features.extend((0..self.bands.count()).map(|band| libm::log(mean(band) + SILENCE)));
        }
        Ok(features)
    }
}

/// For each band of the mel scale up to 8 kHz, the mean and the standard deviation of a sound's
/// logarithmic power over frames of 25 ms.
///
/// Channels are mixed into one. Sounds of different [rates](Signal::with_rate) share the same bands.
///
/// ```
/// use sain_core::{Column, Field, Kind, Signal, SignalView};
/// use sain_encode::{Encoder, SoundBands};
///
/// let hum = Signal::new((0..8000).map(|t| (0.1 * t as f64).sin()).collect::<Vec<f64>>())?.with_rate(8000.0);
/// let column = Column::from_values(Field::new("cough", Kind::Signal(SignalView::Auto)), [hum])?;
/// assert_eq!(SoundBands::fit(&column, 32)?.encode(&column.get(0))?.len(), 64);
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SoundBands {
    scale: Standardiser,
    bands: Bands,
}

impl SoundBands {
    /// Lays out `bands` bands for a column of sounds.
    pub fn fit(column: &Column, bands: usize) -> Result<Self> {
        SignalView::Sound { bands }.check()?;
        let sounds = sampled_signals(column);
        let channels: Vec<&[f64]> = sounds.iter().flat_map(|sound| sound.channels()).collect();
        let scale = Standardiser::fit(channels.iter().copied().flatten().copied());
        let rate = typical_rate(&sounds).unwrap_or(ASSUMED_RATE);
        let top = 1.0 + HIGHEST_SOUND_HERTZ.min(rate / 2.0) / 700.0;
        let edge = |at: usize| 700.0 * (libm::pow(top, at as f64 / bands as f64) - 1.0) / rate;
        let frame = (SOUND_FRAME_SECONDS * rate).max(128.0);
        let bands = Bands { edges: (0..=bands).map(edge).collect(), rate: Some(rate), frame };
        Ok(Self { scale: scale.map_err(|error| error.in_column(column.name()))?, bands })
    }
}

impl Encoder for SoundBands {
    fn feature_count(&self) -> usize {
        2 * self.bands.count()
    }

    fn encode(&self, value: &Value) -> Result<Vec<f64>> {
        let sound = signal_of(value)?;
        let (mut mix, share) = (vec![0.0; sound.len()], 1.0 / sound.channel_count() as f32);
        for channel in sound.channels() {
            mix.iter_mut().zip(channel).for_each(|(sum, &sample)| *sum += share * self.scale.apply(sample));
        }
        let mut loudness = self.bands.analyser(sound).powers(&mix);
        loudness.iter_mut().for_each(|power| *power = libm::log(*power + SILENCE));
        let over_frames =
            |band| mean_and_spread(loudness.iter().skip(band).step_by(self.bands.count()).copied());
        Ok((0..self.bands.count()).flat_map(|band| <[f64; 2]>::from(over_frames(band))).collect())
    }
}

/// Frequencies and durations, counted in samples at the column's typical rate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Bands {
    edges: Vec<f64>,
    frame: f64,
    rate: Option<f64>,
}

impl Bands {
    fn count(&self) -> usize {
        self.edges.len().saturating_sub(1)
    }

    fn analyser(&self, signal: &Signal) -> Analyser {
        let speed =
            signal.rate().zip(self.rate).map_or(1.0, |(own, typical)| (own / typical).clamp(1e-6, 1e6));
        // A frame lasts equally long at every rate, so that a tone spreads over the same bands.
        let span = ((self.frame * speed).round() as usize).clamp(SHORTEST_FRAME, LONGEST_FRAME);
        let (size, span) = (span.next_power_of_two(), span.min(signal.len()));
        let hann = |t: usize| 0.5 - 0.5 * libm::cosf((2.0 * PI * (t as f64 + 0.5) / span as f64) as f32);
        let window: Vec<f32> = (0..span).map(hann).collect();
        let gain = speed * window.iter().map(|&weight| f64::from(weight * weight)).sum::<f64>();
        let bins_of = |edges: &[f64]| {
            // Bin k spans k to k + 1 on this scale.
            let [low, high] = [edges[0], edges[1]].map(|edge| edge / speed * size as f64 + 0.5);
            let share = |bin: usize| (high.min(bin as f64 + 1.0) - low.max(bin as f64)) / (high - low) / gain;
            let bins = (low as usize).min(size / 2)..(high.ceil() as usize).min(size / 2 + 1);
            (bins.start, bins.map(|bin| share(bin).max(0.0)).collect())
        };
        Analyser { size, bands: self.edges.windows(2).map(bins_of).collect(), window }
    }
}

/// The bands as they fall on the frames of one signal.
struct Analyser {
    size: usize,
    window: Vec<f32>,
    /// For each band, its first bin and the weights from there.
    bands: Vec<(usize, Vec<f64>)>,
}

impl Analyser {
    /// For each frame, the power density in each band. Frames overlap by half or more, and cover every sample.
    fn powers(&self, samples: &[f32]) -> Vec<f64> {
        let mean =
            (samples.iter().map(|&sample| f64::from(sample)).sum::<f64>() / samples.len() as f64) as f32;
        let last_start = samples.len() - self.window.len();
        let hops = last_start.div_ceil(self.window.len().div_ceil(2));
        let (mut frame, mut bins) = (Vec::new(), Vec::new());
        let mut powers = Vec::with_capacity((hops + 1) * self.bands.len());
        for start in (0..=hops).map(|hop| hop * last_start / hops.max(1)) {
            frame.clear();
            frame.extend(samples[start..].iter().zip(&self.window).map(|(x, weight)| (x - mean) * weight));
            frame.resize(self.size, 0.0);
            power_spectrum(&mut frame, &mut bins);
            let power = |(first, weights): &(usize, Vec<f64>)| -> f64 {
                bins[*first..].iter().zip(weights).map(|(power, weight)| power * weight).sum()
            };
            powers.extend(self.bands.iter().map(power));
        }
        powers
    }
}

/// The power of bins 0 to half the frame's size, which is a power of two.
fn power_spectrum(frame: &mut [f32], bins: &mut Vec<f64>) {
    macro_rules! largest_transform_that_fits {
        ($($name:ident)*) => {
            $(if let Some(frame) = frame.first_chunk_mut() { &microfft::real::$name(frame)[..] } else)* { return }
        };
    }
    let spectrum =
        largest_transform_that_fits!(rfft_2048 rfft_1024 rfft_512 rfft_256 rfft_128 rfft_64 rfft_32 rfft_16);
    let square = |part: f32| f64::from(part) * f64::from(part);
    bins.clear();
    // The highest bin, which is real, is packed into the imaginary part of the lowest.
    bins.push(square(spectrum[0].re));
    bins.extend(spectrum[1..].iter().map(|bin| square(bin.re) + square(bin.im)));
    bins.push(square(spectrum[0].im));
}

impl Valid for SpectralBands {
    fn is_valid(&self) -> bool {
        self.channels.is_valid() && self.bands.is_valid()
    }
}

impl Valid for SoundBands {
    fn is_valid(&self) -> bool {
        self.scale.is_valid() && self.bands.is_valid()
    }
}

impl Valid for Bands {
    fn is_valid(&self) -> bool {
        self.count() > 0
            && all_finite(&self.edges)
            && is_positive(self.frame)
            && self.rate.is_none_or(is_positive)
    }
}
