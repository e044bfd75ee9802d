//! WAV files of integer or floating-point samples. Common crates misread padded samples and odd chunks.

use std::io::{self, Read};

use sain_core::{Error, Result, Signal};

use crate::Limits;
use crate::limits::within;
use crate::source::{Stream, damaged};

const INTEGERS: u16 = 1;
const FLOATS: u16 = 3;
/// The true format then opens the identifier at byte 24.
const EXTENSIBLE: u16 = 0xfffe;
/// The size that a recorder leaves when it cannot go back to write the true one.
const UNKNOWN_SIZE: u64 = u32::MAX as u64;

/// Samples from -1 to 1 at any bit depth, with their rate.
pub(super) fn read(mut stream: Stream, limits: &Limits) -> Result<Signal> {
    let mut start = [0; 12];
    stream.read_exact(&mut start).map_err(damaged)?;
    if !start.ends_with(b"WAVE") {
        return Err(damaged("it is no WAV file"));
    }
    let mut format = Vec::new();
    loop {
        let mut head = [0; 8];
        stream.read_exact(&mut head).map_err(damaged)?;
        let size = u64::from(u32::from_le_bytes([head[4], head[5], head[6], head[7]]));
        if head.starts_with(b"data") {
            return samples(stream, size, &format, limits);
        }
        // A chunk is padded to an even size.
        let mut chunk = stream.by_ref().take(size + size % 2);
        if head.starts_with(b"fmt ") {
            format.clear();
            chunk.by_ref().take(40).read_to_end(&mut format).map_err(damaged)?;
        }
        io::copy(&mut chunk, &mut io::sink()).map_err(damaged)?;
    }
}

fn samples(stream: Stream, size: u64, format: &[u8], limits: &Limits) -> Result<Signal> {
    let word = |at: usize| match format.get(at..at + 2) {
        Some(&[low, high]) => Ok(u16::from_le_bytes([low, high])),
        _ => Err(damaged("its format is not stated")),
    };
    let coding = if word(0)? == EXTENSIBLE { word(24)? } else { word(0)? };
    let (channels, frame) = (usize::from(word(2)?), usize::from(word(12)?));
    let rate = f64::from(word(4)?) + f64::from(word(6)?) * 65_536.0;
    // Fewer valid bits stand at the top of their container, so its width alone sets the scale.
    let width = frame / channels.max(1);
    if !matches!((coding, width), (INTEGERS, 1..=4) | (FLOATS, 4 | 8)) || width * channels != frame {
        return Err(Error::data("the sound is compressed, or of an unknown format", "save it as PCM"));
    }
    let mut bytes = Vec::new();
    let most = limits.samples.saturating_add(1).saturating_mul(width) as u64;
    stream.take(size.min(most)).read_to_end(&mut bytes).map_err(damaged)?;
    within(bytes.len() / width, limits.samples, "samples in a recording")?;
    if size != UNKNOWN_SIZE && (bytes.len() as u64) < size {
        return Err(damaged("it ends before its samples do"));
    }
    let value = |sample: &[u8]| {
        let mut top = [0; 8];
        top[8 - width..].copy_from_slice(sample);
        match (coding, width) {
            (FLOATS, 4) => f32::from_le_bytes([top[4], top[5], top[6], top[7]]).into(),
            (FLOATS, _) => f64::from_le_bytes(top),
            (_, 1) => f64::from(sample[0]) / 128.0 - 1.0,
            _ => i64::from_le_bytes(top) as f64 / -(i64::MIN as f64),
        }
    };
    let channel = |at: usize| -> Vec<f64> {
        bytes.chunks_exact(frame).map(|frame| value(&frame[at * width..][..width])).collect()
    };
    Ok(Signal::from_channels((0..channels).map(channel))?.with_rate(rate))
}
