use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The most frequency bands a view may ask for.
const MAX_BANDS: usize = 256;

/// How a signal becomes spikes of −1, 0 and +1. The first spike is 0, except under [`Self::Given`].
///
/// A threshold that is left out is learned for each channel from the training signals' steps
/// `D`, as `mean(|D|) + sd(|D|) / 2`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum SpikeRule {
    /// The sign of each step.
    #[default]
    Sign,
    /// The sign of each step that is larger than the threshold.
    Threshold {
        /// In the signal's unit.
        #[serde(default)]
        threshold: Option<f64>,
    },
    /// A spike when the signal is a threshold away from a base, which then moves by the threshold.
    StepForward {
        /// In the signal's unit.
        #[serde(default)]
        threshold: Option<f64>,
    },
    /// A spike when the signal is a threshold away from the mean of its previous values.
    MovingWindow {
        /// How many previous values are averaged.
        #[serde(default = "default_window")]
        window: usize,
        /// In the signal's unit.
        #[serde(default)]
        threshold: Option<f64>,
    },
    /// The samples are spikes already, and each is −1, 0 or 1.
    Given,
}

impl SpikeRule {
    /// The threshold, if the user gave one.
    pub fn threshold(&self) -> Option<f64> {
        match *self {
            Self::Sign | Self::Given => None,
            Self::Threshold { threshold }
            | Self::StepForward { threshold }
            | Self::MovingWindow { threshold, .. } => threshold,
        }
    }

    /// Checks the threshold and the window.
    pub fn check(&self) -> Result<()> {
        match (self, self.threshold()) {
            (Self::MovingWindow { window: 0, .. }, _) => Err(Error::parameter("window", 0, "at least 1")),
            (_, Some(threshold)) if !(threshold.is_finite() && threshold > 0.0) => {
                Err(Error::parameter("threshold", threshold, "a finite number above 0"))
            }
            _ => Ok(()),
        }
    }
}

/// How each channel is scaled before warping.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SignalScale {
    /// By the channel's mean and spread over the repository, so level and amplitude count.
    #[default]
    Shared,
    /// Each recording to mean 0 and spread 1, so only shape counts.
    Standard,
    /// Each recording to [0, 1].
    Unit,
}

/// How two signals are compared. A view's name parses to that view with its default settings.
///
/// ```
/// use sain_core::{SignalScale, SignalView};
/// assert_eq!("warping".parse::<SignalView>()?, SignalView::Warping { band: 0.1, scale: SignalScale::Shared });
/// assert_eq!(SignalView::spike_rates().to_string(), "spike-rates");
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum SignalView {
    /// [`Self::sound`] for recordings of 4,000 samples a second or more, else [`Self::warping`],
    /// unless the learner picks a view from its training data.
    #[default]
    Auto,
    /// Dynamic time warping, with one path for all channels.
    Warping {
        /// How far a point may move, as a share of the length. 0 compares position by position.
        #[serde(default = "default_band")]
        band: f64,
        /// How each channel is scaled first.
        #[serde(default)]
        scale: SignalScale,
    },
    /// Spike trains, position by position.
    Spikes {
        /// How samples become spikes.
        #[serde(default)]
        rule: SpikeRule,
        /// The weights of equal stretches of the recording, first to last. Empty means equal weights.
        #[serde(default)]
        time_weights: Vec<f64>,
        /// Whether to take the root mean square of the differences, not their mean.
        #[serde(default)]
        euclidean: bool,
    },
    /// How often each channel spikes up and down.
    SpikeRates {
        /// How samples become spikes.
        #[serde(default = "default_rate_rule")]
        rule: SpikeRule,
    },
    /// Each channel's level, spread, trend, roughness and other summaries.
    Summary,
    /// Each channel's power in frequency bands.
    Spectrum {
        /// The number of bands.
        #[serde(default = "default_spectrum_bands")]
        bands: usize,
    },
    /// The loudness of a sound in bands on the mel scale, and how much it varies.
    Sound {
        /// The number of bands.
        #[serde(default = "default_sound_bands")]
        bands: usize,
    },
    /// How often each of many fixed, dilated patterns occurs.
    Convolutions,
}

impl SignalView {
    /// Warping within a tenth of the length.
    pub fn warping() -> Self {
        Self::Warping { band: default_band(), scale: SignalScale::default() }
    }

    /// Spike trains under `rule`, with equal time weights.
    pub fn spikes(rule: SpikeRule) -> Self {
        Self::Spikes { rule, time_weights: Vec::new(), euclidean: false }
    }

    /// Rates of threshold spikes.
    pub fn spike_rates() -> Self {
        Self::SpikeRates { rule: default_rate_rule() }
    }

    /// Power in 12 bands.
    pub fn spectrum() -> Self {
        Self::Spectrum { bands: default_spectrum_bands() }
    }

    /// Loudness in 32 bands.
    pub fn sound() -> Self {
        Self::Sound { bands: default_sound_bands() }
    }

    /// Checks the settings.
    pub fn check(&self) -> Result<()> {
        match self {
            Self::Warping { band, .. } if !(0.0..=1.0).contains(band) => {
                Err(Error::parameter("band", band, "a share of the length, from 0 to 1"))
            }
            Self::Spectrum { bands } | Self::Sound { bands } if !(1..=MAX_BANDS).contains(bands) => {
                Err(Error::parameter("bands", bands, format!("from 1 to {MAX_BANDS}")))
            }
            Self::Spikes { rule, .. } | Self::SpikeRates { rule } => rule.check(),
            _ => Ok(()),
        }
    }
}

impl fmt::Display for SignalView {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Auto => "auto",
            Self::Warping { .. } => "warping",
            Self::Spikes { .. } => "spikes",
            Self::SpikeRates { .. } => "spike-rates",
            Self::Summary => "summary",
            Self::Spectrum { .. } => "spectrum",
            Self::Sound { .. } => "sound",
            Self::Convolutions => "convolutions",
        })
    }
}

impl FromStr for SignalView {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let views = [
            Self::Auto,
            Self::warping(),
            Self::spikes(SpikeRule::default()),
            Self::spike_rates(),
            Self::Summary,
            Self::spectrum(),
            Self::sound(),
            Self::Convolutions,
        ];
        view_named(name, &views)
    }
}

/// How two images are compared. A view's name parses to that view with its default settings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum ImageView {
    /// A grey descriptor that tolerates small shifts.
    #[default]
    Grey,
    /// The share of pixels that differ once both images are black and white.
    Binary {
        /// Brighter pixels are white. By default, midway between the repository's darkest and brightest.
        #[serde(default)]
        threshold: Option<f64>,
    },
}

impl fmt::Display for ImageView {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Grey => "grey",
            Self::Binary { .. } => "binary",
        })
    }
}

impl FromStr for ImageView {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        view_named(name, &[Self::Grey, Self::Binary { threshold: None }])
    }
}

/// How two texts are compared.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum TextView {
    /// The cosine of TF-IDF vectors.
    #[default]
    TfIdf,
    /// The cosine of word-score vectors. Words that the lexicon lacks do not count.
    Lexicon {
        /// Each word's score. Case does not count.
        scores: BTreeMap<String, f64>,
        /// Words whose score is smaller in size do not count.
        #[serde(default = "default_least_score")]
        least_score: f64,
    },
}

impl TextView {
    /// A lexicon of which the words that score at least 0.4 in size count.
    pub fn lexicon<S: Into<String>>(scores: impl IntoIterator<Item = (S, f64)>) -> Self {
        let scores = scores.into_iter().map(|(word, score)| (word.into(), score)).collect();
        Self::Lexicon { scores, least_score: default_least_score() }
    }
}

impl fmt::Display for TextView {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::TfIdf => "tf-idf",
            Self::Lexicon { .. } => "lexicon",
        })
    }
}

fn view_named<V: Clone + fmt::Display>(name: &str, views: &[V]) -> Result<V> {
    let names: Vec<String> = views.iter().map(V::to_string).collect();
    let found = names.iter().position(|known| known == name).map(|at| views[at].clone());
    found.ok_or_else(|| Error::parameter("view", format!("{name:?}"), format!("one of {}", names.join(", "))))
}

fn default_window() -> usize {
    5
}

fn default_band() -> f64 {
    0.1
}

fn default_rate_rule() -> SpikeRule {
    SpikeRule::Threshold { threshold: None }
}

fn default_spectrum_bands() -> usize {
    12
}

fn default_sound_bands() -> usize {
    32
}

fn default_least_score() -> f64 {
    0.4
}
