use std::io::BufReader;

use hound::{SampleFormat, WavReader};
use sain_core::{Result, Signal};

use crate::Limits;
use crate::limits::within;
use crate::source::{Stream, damaged};

/// Samples from -1 to 1 at any bit depth, with their rate.
pub(super) fn read(stream: Stream, limits: &Limits) -> Result<Signal> {
    let mut wav = WavReader::new(BufReader::new(stream)).map_err(damaged)?;
    within(wav.len() as usize, limits.samples, "samples in a recording")?;
    let spec = wav.spec();
    let full_scale = 2_f64.powi(i32::from(spec.bits_per_sample) - 1);
    let samples: Vec<f64> = match spec.sample_format {
        SampleFormat::Float => {
            wav.samples::<f32>().map(|sample| sample.map(f64::from)).collect::<Result<_, _>>()
        }
        SampleFormat::Int => wav.samples::<i32>().map(|sample| Ok(f64::from(sample?) / full_scale)).collect(),
    }
    .map_err(damaged)?;
    let count = usize::from(spec.channels);
    let channel = |first: usize| samples.iter().skip(first).step_by(count).copied().collect::<Vec<_>>();
    Ok(Signal::from_channels((0..count).map(channel))?.with_rate(spec.sample_rate.into()))
}
