//! From a column's kind and view to the encoder it calls for, and from a cell to its stored words.

use sain_core::{Column, Error, ImageView, Kind, Result, SignalView, Value};
use sain_metric::{SparseVector, SpikeDistance, SpikeTrain};
use serde::{Deserialize, Serialize};

use super::channels::{Channels, sampled_signals, signal_of, typical_rate};
use super::picture::image_of;
use super::resample::resampled;
use super::series::{Series, SeriesEncoder};
use super::text::{member_hashes, member_vocabulary, short_key, text_of};
use super::vector::{Direction, Lab, Length};
use super::vocabulary::Vocabulary;
use super::{
    BinaryImage, Convolutions, Encoder, GreyDescriptor, SignalSummary, SoundBands, SpectralBands,
    SpikeEncoder, SpikeRates, TfIdf,
};
use crate::valid::Valid;

/// A column whose typical signal has this many samples a second holds sounds.
const SLOWEST_SOUND: f64 = 4000.0;

/// Convolution features that a repository stores for each record.
const STORED_CONVOLUTIONS: usize = 840;

/// Samples and bits are averaged down to at most this many dense features, and this many a channel.
const MAX_FEATURES: usize = 4096;
const MAX_FEATURES_PER_CHANNEL: usize = 128;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Coder {
    Series(SeriesEncoder),
    Spikes {
        encoder: SpikeEncoder,
        time_weights: Vec<f64>,
        is_euclidean: bool,
    },
    /// Stored as pairs of `f32`.
    Point(PointEncoder),
    /// Stored as the number of bits, then the bits.
    Bits(Length),
    /// Stored like `Bits`.
    BinaryImage(BinaryImage),
    /// Stored as the bits of each `f64`.
    Distribution(Length),
    Text(TfIdf),
    /// Stored as the number of members, then their hashes.
    Set(Vocabulary),
}

/// The encoders whose features are compared by Euclidean distance.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum PointEncoder {
    SpikeRates(SpikeRates),
    Summary(SignalSummary),
    Spectrum(SpectralBands),
    Sound(SoundBands),
    Convolutions(Convolutions),
    Grey(GreyDescriptor),
    Embedding(Direction),
    Colour,
}

impl PointEncoder {
    fn get(&self) -> &dyn Encoder {
        match self {
            Self::SpikeRates(encoder) => encoder,
            Self::Summary(encoder) => encoder,
            Self::Spectrum(encoder) => encoder,
            Self::Sound(encoder) => encoder,
            Self::Convolutions(encoder) => encoder,
            Self::Grey(encoder) => encoder,
            Self::Embedding(encoder) => encoder,
            Self::Colour => &Lab,
        }
    }
}

pub(super) fn holds_sounds(column: &Column) -> bool {
    typical_rate(&sampled_signals(column)).is_some_and(|rate| rate >= SLOWEST_SOUND)
}

impl Coder {
    pub(super) fn fit(column: &Column) -> Result<Self> {
        Ok(match column.kind() {
            Kind::Signal(view) => Self::for_signals(column, view)?,
            Kind::Image(ImageView::Grey) => Self::Point(PointEncoder::Grey(GreyDescriptor::fit(column)?)),
            Kind::Image(ImageView::Binary { threshold }) => {
                Self::BinaryImage(BinaryImage::fit(column, *threshold)?)
            }
            Kind::Text(view) => Self::Text(TfIdf::fit(column, view)?),
            Kind::Set => Self::Set(member_vocabulary(column)),
            Kind::Distribution => Self::Distribution(Length::fit(column)),
            Kind::Embedding => Self::Point(PointEncoder::Embedding(Direction(Length::fit(column)))),
            Kind::Bits => Self::Bits(Length::fit(column)),
            Kind::Colour => Self::Point(PointEncoder::Colour),
            scalar => {
                let problem = format!("a {scalar} column has no features to extract");
                return Err(Error::data(problem, "use its cells as they are").in_column(column.name()));
            }
        })
    }

    fn for_signals(column: &Column, view: &SignalView) -> Result<Self> {
        view.check()?;
        Ok(match *view {
            SignalView::Auto if holds_sounds(column) => Self::for_signals(column, &SignalView::sound())?,
            SignalView::Auto => Self::for_signals(column, &SignalView::warping())?,
            SignalView::Warping { band, scale } => Self::Series(SeriesEncoder::fit(column, band, scale)?),
            SignalView::Spikes { rule, ref time_weights, euclidean } => {
                SpikeDistance::new().time_weights(time_weights)?;
                let encoder = SpikeEncoder::fit(column, rule)?;
                Self::Spikes { encoder, time_weights: time_weights.clone(), is_euclidean: euclidean }
            }
            SignalView::SpikeRates { rule } => {
                Self::Point(PointEncoder::SpikeRates(SpikeRates::fit(column, rule)?))
            }
            SignalView::Summary => Self::Point(PointEncoder::Summary(SignalSummary::fit(column)?)),
            SignalView::Spectrum { bands } => {
                Self::Point(PointEncoder::Spectrum(SpectralBands::fit(column, bands)?))
            }
            SignalView::Sound { bands } => Self::Point(PointEncoder::Sound(SoundBands::fit(column, bands)?)),
            SignalView::Convolutions => {
                Self::Point(PointEncoder::Convolutions(Convolutions::fit(column, STORED_CONVOLUTIONS)?))
            }
        })
    }

    pub(super) fn words(&self, value: &Value) -> Result<Vec<u64>> {
        Ok(match self {
            Self::Series(encoder) => encoder.words(signal_of(value)?)?,
            Self::Spikes { encoder, .. } => encoder.spikes(signal_of(value)?)?.into_words(),
            Self::Point(encoder) => {
                let features = encoder.get().encode(value)?;
                let mut words = vec![0; features.len().div_ceil(2)];
                bytemuck::cast_slice_mut(&mut words)
                    .iter_mut()
                    .zip(features)
                    .for_each(|(slot, x)| *slot = x as f32);
                words
            }
            Self::Bits(length) => packed(length.bits(value)?),
            Self::BinaryImage(encoder) => packed(&encoder.bits(image_of(value)?)),
            Self::Distribution(length) => length.distribution(value)?.into_iter().map(f64::to_bits).collect(),
            Self::Text(encoder) => encoder.vector(text_of(value)?).into_words(),
            Self::Set(_) => {
                member_hashes(value).map(|hashes| [&[hashes.len() as u64], &hashes[..]].concat())?
            }
        })
    }

    pub(super) fn feature_count(&self) -> usize {
        match self {
            Self::Series(SeriesEncoder { channels, .. })
            | Self::Spikes { encoder: SpikeEncoder { channels, .. }, .. } => {
                channels.count() * features_per_channel(channels)
            }
            Self::Point(encoder) => encoder.get().feature_count(),
            Self::Bits(length) => length.get().min(MAX_FEATURES),
            Self::BinaryImage(encoder) => encoder.feature_count().min(MAX_FEATURES),
            Self::Distribution(length) => length.get(),
            Self::Text(encoder) => encoder.feature_count(),
            Self::Set(vocabulary) => vocabulary.dense_len(),
        }
    }

    pub(super) fn features(&self, words: &[u64]) -> Vec<f64> {
        let widened = |numbers: &[f32]| numbers.iter().map(|&number| f64::from(number)).collect();
        let mut features: Vec<f64> = match self {
            Self::Series(encoder) => {
                let Series { samples, length, .. } = Series::from_words(words);
                widened(&resampled(samples.to_vec(), length, features_per_channel(&encoder.channels)))
            }
            Self::Spikes { encoder, .. } => {
                let train = SpikeTrain::from_words(words);
                let spikes =
                    (0..train.channel_count()).flat_map(|channel| train.channel(channel)).map(f32::from);
                widened(&resampled(spikes.collect(), train.len(), features_per_channel(&encoder.channels)))
            }
            Self::Point(_) => widened(bytemuck::cast_slice(words)),
            Self::Bits(_) | Self::BinaryImage(_) => {
                let (count, words) = counted(words);
                let bits = words.iter().flat_map(|word| (0..64).map(move |at| (word >> at & 1) as f32));
                let bits: Vec<f32> = bits.take(count as usize).collect();
                let length = bits.len();
                widened(&resampled(bits, length, self.feature_count()))
            }
            // Square roots, whose Euclidean distance is close to the divergence.
            Self::Distribution(_) => words.iter().map(|&bits| f64::from_bits(bits).sqrt()).collect(),
            Self::Text(encoder) => encoder.dense(&SparseVector::from_words(words)),
            Self::Set(vocabulary) => {
                vocabulary.dense(counted(words).1.iter().map(|&hash| (short_key(hash), 1.0)))
            }
        };
        features.resize(self.feature_count(), 0.0);
        features
    }
}

fn features_per_channel(channels: &Channels) -> usize {
    channels.typical_length.min(MAX_FEATURES_PER_CHANNEL).min(MAX_FEATURES / channels.count()).max(1)
}

fn packed(bits: &[bool]) -> Vec<u64> {
    let word = |bits: &[bool]| bits.iter().rfold(0, |word, &bit| word << 1 | u64::from(bit));
    std::iter::once(bits.len() as u64).chain(bits.chunks(64).map(word)).collect()
}

/// The leading count of stored bits or members, and the words after it.
pub(super) fn counted(words: &[u64]) -> (u64, &[u64]) {
    words.split_first().map_or((0, words), |(&count, rest)| (count, rest))
}

impl Valid for Coder {
    fn is_valid(&self) -> bool {
        match self {
            Self::Series(encoder) => encoder.is_valid(),
            Self::Spikes { encoder, .. } => encoder.is_valid(),
            Self::Point(PointEncoder::SpikeRates(encoder)) => encoder.is_valid(),
            Self::Point(PointEncoder::Summary(encoder)) => encoder.is_valid(),
            Self::Point(PointEncoder::Spectrum(encoder)) => encoder.is_valid(),
            Self::Point(PointEncoder::Sound(encoder)) => encoder.is_valid(),
            Self::Point(PointEncoder::Convolutions(encoder)) => encoder.is_valid(),
            Self::Point(PointEncoder::Grey(encoder)) => encoder.is_valid(),
            Self::Point(PointEncoder::Colour) => true,
            Self::Point(PointEncoder::Embedding(Direction(length)))
            | Self::Bits(length)
            | Self::Distribution(length) => length.is_valid(),
            Self::BinaryImage(encoder) => encoder.is_valid(),
            Self::Text(TfIdf { vocabulary, .. }) | Self::Set(vocabulary) => vocabulary.is_valid(),
        }
    }
}
