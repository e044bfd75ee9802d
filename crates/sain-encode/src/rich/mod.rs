//! The criteria whose cells are more than one number or label: signals, images, text, sets and vectors.

mod channels;
mod coder;
mod convolution;
mod criterion;
mod encoder;
mod features;
mod image;
mod picture;
mod resample;
mod sample;
mod series;
mod spectrum;
mod spike;
mod summary;
mod text;
mod vector;
mod vocabulary;
mod window;

pub use convolution::Convolutions;
pub(crate) use criterion::{Probe, RichCriterion};
pub use encoder::Encoder;
pub use features::{FeatureMatrix, Features, SparseRows, candidate_views};
pub use image::{BinaryImage, GreyDescriptor, ImageTexture};
pub(crate) use sample::sample;
pub use spectrum::{SoundBands, SpectralBands};
pub use spike::{SpikeEncoder, SpikeRates};
pub use summary::SignalSummary;
pub use text::TfIdf;
pub(crate) use vocabulary::SAMPLED_RECORDS;
pub use window::Windows;
