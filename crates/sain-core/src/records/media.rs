use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// A recording of one or many channels of equal length. Clones share their samples.
///
/// ```
/// let eeg = sain_core::Signal::from_channels([[0.1, 0.4, 0.2], [1.0, 0.9, 0.7]])?;
/// assert_eq!((eeg.channel_count(), eeg.len()), (2, 3));
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "UncheckedSignal")]
pub struct Signal {
    channel_count: usize,
    samples: Arc<[f64]>,
    rate: Option<f64>,
}

#[derive(Deserialize)]
struct UncheckedSignal {
    channel_count: usize,
    samples: Vec<f64>,
    rate: Option<f64>,
}

impl TryFrom<UncheckedSignal> for Signal {
    type Error = Error;

    fn try_from(UncheckedSignal { channel_count, samples, rate }: UncheckedSignal) -> Result<Self> {
        if samples.is_empty() || !samples.len().is_multiple_of(channel_count) {
            return Err(Error::parameter(
                "the number of channels",
                channel_count,
                "a divisor of the samples",
            ));
        }
        Ok(Self::from_channels(samples.chunks(samples.len() / channel_count))?
            .with_rate(rate.unwrap_or(f64::NAN)))
    }
}

impl Signal {
    /// A signal of one channel. It needs at least one sample, and all must be finite.
    pub fn new(samples: impl AsRef<[f64]>) -> Result<Self> {
        Self::from_channels([samples])
    }

    /// A signal from its channels, which must be equally long.
    pub fn from_channels<C: AsRef<[f64]>>(channels: impl IntoIterator<Item = C>) -> Result<Self> {
        let channels: Vec<C> = channels.into_iter().collect();
        let length = channels.first().map_or(0, |channel| channel.as_ref().len());
        if length == 0 || channels.iter().any(|channel| channel.as_ref().len() != length) {
            return Err(Error::data(
                "a signal's channels are empty or unequally long",
                "give each the same samples",
            ));
        }
        let samples: Arc<[f64]> = channels.iter().flat_map(|channel| channel.as_ref()).copied().collect();
        match samples.iter().position(|sample| !sample.is_finite()) {
            Some(at) => {
                Err(Error::data(format!("sample {} of a signal is not finite", at % length), "mend it"))
            }
            None => Ok(Self { channel_count: channels.len(), samples, rate: None }),
        }
    }

    /// Records the samples per second, so that sounds of different rates share frequency bands.
    pub fn with_rate(self, rate: f64) -> Self {
        Self { rate: (rate.is_finite() && rate > 0.0).then_some(rate), ..self }
    }

    /// The samples per second, if known.
    pub fn rate(&self) -> Option<f64> {
        self.rate
    }

    /// The number of channels.
    pub fn channel_count(&self) -> usize {
        self.channel_count
    }

    /// The number of time points.
    pub fn len(&self) -> usize {
        self.samples.len() / self.channel_count.max(1)
    }

    /// Whether there are no time points, which the constructors rule out.
    pub fn is_empty(&self) -> bool {
        self.samples.is_empty()
    }

    /// Each channel's samples.
    pub fn channels(&self) -> impl ExactSizeIterator<Item = &[f64]> {
        self.samples.chunks_exact(self.len().max(1))
    }
}

/// A grey image, row by row, on any brightness scale that its column shares. Clones share their pixels.
///
/// ```
/// let image = sain_core::Image::new(2, 1, [0.0, 255.0])?;
/// assert_eq!(image.pixels()[1], 255.0);
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "UncheckedImage")]
pub struct Image {
    width: usize,
    pixels: Arc<[f32]>,
}

#[derive(Deserialize)]
struct UncheckedImage {
    width: usize,
    pixels: Vec<f32>,
}

impl TryFrom<UncheckedImage> for Image {
    type Error = Error;

    fn try_from(UncheckedImage { width, pixels }: UncheckedImage) -> Result<Self> {
        Self::new(width, pixels.len() / width.max(1), pixels)
    }
}

impl Image {
    /// An image of `width` × `height` finite pixels.
    pub fn new(width: usize, height: usize, pixels: impl Into<Arc<[f32]>>) -> Result<Self> {
        let pixels = pixels.into();
        if pixels.is_empty() || width.checked_mul(height) != Some(pixels.len()) {
            let problem = format!("{} pixels do not make an image of {width}x{height}", pixels.len());
            return Err(Error::data(problem, "check the width and height"));
        }
        match pixels.iter().position(|pixel| !pixel.is_finite()) {
            Some(at) => Err(Error::data(format!("pixel {at} of an image is not finite"), "mend it")),
            None => Ok(Self { width, pixels }),
        }
    }

    /// The pixels in a row.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The number of rows.
    pub fn height(&self) -> usize {
        self.pixels.len() / self.width.max(1)
    }

    /// The brightness of each pixel, row by row.
    pub fn pixels(&self) -> &[f32] {
        &self.pixels
    }
}
