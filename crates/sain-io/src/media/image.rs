use std::io::{Cursor, Read};

use sain_core::{Image, Result};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use crate::Limits;
use crate::limits::within;
use crate::source::{Stream, damaged, unreadable};

/// Four channels of two bytes.
const MOST_BYTES_A_PIXEL: usize = 8;
/// ITU-R BT.601, by which JPEG keeps its own brightness.
const BRIGHTNESS: [f64; 3] = [0.299, 0.587, 0.114];

pub(super) fn read(stream: Stream, limits: &Limits) -> Result<Image> {
    let most = limits.samples.saturating_mul(MOST_BYTES_A_PIXEL).saturating_add(1 << 20);
    let mut bytes = Vec::new();
    stream.take(most as u64).read_to_end(&mut bytes).map_err(unreadable)?;
    within(bytes.len() + 1, most, "bytes in an image file")?;
    if bytes.starts_with(b"\x89PNG") { png(&bytes, limits) } else { jpeg(&bytes, limits) }
}

fn check_size(width: usize, height: usize, limits: &Limits) -> Result<()> {
    within(width.saturating_mul(height), limits.samples, "pixels in an image")
}

/// Brightness from samples of one to four channels. Transparency is not looked at.
fn grey(samples: &[u8], channels: usize, bytes: usize) -> Vec<f32> {
    let level = |sample: &[u8]| match *sample {
        [high, low] => f64::from(u16::from_be_bytes([high, low])) / 257.0,
        _ => f64::from(sample[0]),
    };
    let brightness = |pixel: &[u8]| match channels {
        1 | 2 => level(&pixel[..bytes]),
        _ => pixel.chunks(bytes).zip(BRIGHTNESS).map(|(sample, weight)| level(sample) * weight).sum(),
    };
    samples.chunks_exact(channels * bytes).map(|pixel| brightness(pixel) as f32).collect()
}

fn png(bytes: &[u8], limits: &Limits) -> Result<Image> {
    let mut decoder = png::Decoder::new(Cursor::new(bytes));
    decoder.set_transformations(png::Transformations::EXPAND);
    let (width, height) = decoder.read_header_info().map_err(damaged)?.size();
    check_size(width as usize, height as usize, limits)?;
    let mut file = decoder.read_info().map_err(damaged)?;
    let mut samples = vec![0; file.output_buffer_size().unwrap_or(0)];
    let frame = file.next_frame(&mut samples).map_err(damaged)?;
    let bytes = if frame.bit_depth == png::BitDepth::Sixteen { 2 } else { 1 };
    let pixels = grey(&samples[..frame.buffer_size()], frame.color_type.samples(), bytes);
    Image::new(frame.width as usize, frame.height as usize, pixels)
}

fn jpeg(bytes: &[u8], limits: &Limits) -> Result<Image> {
    // Without strict mode, a cut file is filled up with grey.
    let options = DecoderOptions::default().set_strict_mode(true).jpeg_set_out_colorspace(ColorSpace::RGB);
    let options = options.set_max_width(usize::MAX).set_max_height(usize::MAX);
    let mut decoder = JpegDecoder::new_with_options(Cursor::new(bytes), options);
    decoder.decode_headers().map_err(damaged)?;
    let (width, height) = decoder.dimensions().unwrap_or_default();
    check_size(width, height, limits)?;
    let samples = decoder.decode().map_err(damaged)?;
    let channels = samples.len() / (width * height).max(1);
    Image::new(width, height, grey(&samples, channels.max(1), 1))
}
