//! Signals and images, small enough for a table's cell.

use std::fmt::Write;

use maud::html;
use sain_core::{Image, Signal};

use crate::Plot;
use crate::draw::{Style, path};

const SIDE: f64 = 120.0;
const MOST_CHANNELS: usize = 8;
const MOST_PIXELS_ACROSS: usize = 48;
const GREYS: usize = 24;

fn extent(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)))
}

/// Where `value` lies in its extent, from 0 to 1; the middle if the extent is a point.
fn unit(value: f64, (low, high): (f64, f64)) -> f64 {
    if high > low { (value / 2.0 - low / 2.0) / (high / 2.0 - low / 2.0) } else { 0.5 }
}

/// A signal's first eight channels, each on a scale of its own. A long one keeps its peaks.
pub fn signal(signal: &Signal) -> Plot {
    let count = signal.channel_count().clamp(1, MOST_CHANNELS);
    let lane = if count == 1 { 56.0 } else { (96.0 / count as f64).min(32.0) };
    let trace = |at: usize, samples: &[f64]| {
        let (range, runs) =
            (extent(samples.iter().copied()), samples.chunks(samples.len().div_ceil(SIDE as usize)));
        let step = SIDE / (runs.len().max(2) - 1) as f64;
        path(runs.enumerate().flat_map(|(x, run)| {
            let (low, high) = extent(run.iter().copied());
            [low, high].map(|value| (x as f64 * step, lane * (at as f64 + 0.95 - 0.9 * unit(value, range))))
        }))
    };
    let traces = html! {
        @for (at, samples) in signal.channels().take(count).enumerate() {
            path d=(trace(at, samples)) fill="none" stroke=(Style::FIRST.colour) stroke-width="0.8" stroke-linejoin="round" {}
        }
    };
    let label = format!("A signal of {} channels and {} samples", signal.channel_count(), signal.len());
    Plot::bare(&label, (SIDE, lane * count as f64), traces)
}

/// A grey image, from its darkest pixel to its brightest, averaged down to at most 48 pixels a side.
pub fn image(image: &Image) -> Plot {
    let block = image.width().max(image.height()).div_ceil(MOST_PIXELS_ACROSS).max(1);
    let (width, height) = (image.width().div_ceil(block), image.height().div_ceil(block));
    let mut sums = vec![(0.0, 0.0); width * height];
    for (at, &pixel) in image.pixels().iter().enumerate() {
        let cell = &mut sums[at / image.width() / block * width + at % image.width() / block];
        *cell = (cell.0 + f64::from(pixel), cell.1 + 1.0);
    }
    let range = extent(sums.iter().map(|(sum, count)| sum / count));
    let grey = |(sum, count): &(f64, f64)| (unit(sum / count, range) * (GREYS - 1) as f64).round() as usize;
    let mut outlines = vec![String::new(); GREYS];
    for (y, row) in sums.chunks(width).enumerate() {
        let mut x = 0;
        for run in row.chunk_by(|a, b| grey(a) == grey(b)) {
            _ = write!(outlines[grey(&run[0])], "M{x} {y}.5h{}", run.len());
            x += run.len();
        }
    }
    let pixels = html! {
        g shape-rendering="crispEdges" {
            @for (grey, outline) in outlines.iter().enumerate().filter(|(_, outline)| !outline.is_empty()) {
                path d=(outline) stroke=(format!("#{0:02x}{0:02x}{0:02x}", grey * 255 / (GREYS - 1))) {}
            }
        }
    };
    let label = format!("An image of {} by {} pixels", image.width(), image.height());
    Plot::bare(&label, (width as f64, height as f64), pixels)
}
