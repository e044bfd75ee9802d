//! What the image encoders share: a common size and brightness scale, and pooling over cells.

use sain_core::{Column, Image, Result, Value};
use serde::{Deserialize, Serialize};

use super::channels::Standardiser;
use super::encoder::unsuited;
use super::resample::Resampler;
use super::sample::{commonest, sample};
use crate::valid::{MOST_CELL_SIZE, Valid};

const SAMPLED_IMAGES: usize = 128;

/// The sides of a [`Canvas`]. Larger images are averaged down.
const SMALLEST_SIDE: usize = 8;
const LARGEST_SIDE: usize = 64;

pub(super) fn image_of(value: &Value) -> Result<&Image> {
    if let Value::Image(image) = value { Ok(image) } else { Err(unsuited(value, "an image")) }
}

pub(super) fn sampled_images(column: &Column) -> Vec<&Image> {
    sample(column, SAMPLED_IMAGES).into_iter().filter_map(|value| image_of(value).ok()).collect()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Size {
    pub(super) width: usize,
    pub(super) height: usize,
}

impl Size {
    pub(super) fn square(side: usize) -> Self {
        Self { width: side, height: side }
    }

    fn of(image: &Image) -> Self {
        Self { width: image.width(), height: image.height() }
    }

    pub(super) fn usual(images: &[&Image]) -> Self {
        commonest(images.iter().map(|image| Self::of(image))).unwrap_or(Self::square(32))
    }

    pub(super) fn area(self) -> usize {
        self.width * self.height
    }

    /// The image's pixels at this size.
    pub(super) fn pixels_of(self, image: &Image) -> Vec<f32> {
        match Self::of(image) {
            same if same == self => image.pixels().to_vec(),
            other => Resizer::new(other, self).apply(image.pixels()),
        }
    }
}

pub(super) struct Resizer {
    old_width: usize,
    across: Resampler,
    down: Resampler,
}

impl Resizer {
    pub(super) fn new(old: Size, new: Size) -> Self {
        let (across, down) = (Resampler::new(old.width, new.width), Resampler::new(old.height, new.height));
        Self { old_width: old.width, across, down }
    }

    pub(super) fn apply(&self, pixels: &[f32]) -> Vec<f32> {
        let rows = self.down.rows(pixels, self.old_width);
        rows.chunks_exact(self.old_width).flat_map(|row| self.across.points(row)).collect()
    }
}

/// The size and brightness scale on which a column's images are described.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Canvas {
    pub(super) size: Size,
    brightness: Standardiser,
}

impl Canvas {
    pub(super) fn fit(images: &[&Image]) -> Result<Self> {
        let usual = Size::usual(images);
        let [width, height] = [usual.width, usual.height].map(|side| side.clamp(SMALLEST_SIDE, LARGEST_SIDE));
        let size = Size { width, height };
        let pixels = images.iter().flat_map(|image| size.pixels_of(image)).collect::<Vec<f32>>();
        Ok(Self { size, brightness: Standardiser::fit(pixels.iter().map(|&pixel| pixel.into()))? })
    }

    pub(super) fn draw(&self, image: &Image) -> Vec<f32> {
        self.size.pixels_of(image).into_iter().map(|pixel| self.brightness.apply(pixel.into())).collect()
    }

    /// The picture moved by `dilation` in each of nine ways, row by row from up and left. Edges repeat.
    pub(super) fn neighbourhood(&self, picture: &[f32], dilation: usize) -> [Vec<f32>; 9] {
        let Size { width, height } = self.size;
        std::array::from_fn(|tap| {
            let moved = |at: usize, by: usize, side: usize| {
                (at + by * dilation).saturating_sub(dilation).min(side - 1)
            };
            let mut pixels = Vec::with_capacity(picture.len());
            for y in 0..height {
                let row = &picture[moved(y, tap / 3, height) * width..][..width];
                pixels.extend((0..width).map(|x| row[moved(x, tap % 3, width)]));
            }
            pixels
        })
    }
}

impl Valid for Size {
    fn is_valid(&self) -> bool {
        (1..=MOST_CELL_SIZE).contains(&self.width.saturating_mul(self.height))
    }
}

impl Valid for Canvas {
    fn is_valid(&self) -> bool {
        let suits = |side| (SMALLEST_SIDE..=LARGEST_SIDE).contains(&side);
        suits(self.size.width) && suits(self.size.height) && self.brightness.is_valid()
    }
}
