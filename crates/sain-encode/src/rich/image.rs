//! Images as bits, as a grey descriptor, and as texture.

use std::f32::consts::FRAC_1_SQRT_2;

use sain_core::{Column, Error, Image, Result, Value};
use serde::{Deserialize, Serialize};

use super::Encoder;
use super::convolution::KERNELS;
use super::picture::{Canvas, Resizer, Size, image_of, sampled_images};
use super::sample::{divisor, golden, mean_and_spread};
use crate::valid::{Valid, all_finite};

/// Cells along each side, for the descriptor's brightness, its edges, and texture.
const BRIGHTNESS_CELLS: usize = 6;
const EDGE_CELLS: usize = 4;
const TEXTURE_CELLS: usize = 3;

const DIRECTIONS: [(f32, f32); 8] = {
    let d = FRAC_1_SQRT_2;
    [(1.0, 0.0), (d, d), (0.0, 1.0), (-d, d), (-1.0, 0.0), (-d, -d), (0.0, -1.0), (d, -d)]
};

/// The share of the descriptor's variance that its edges hold.
const EDGE_SHARE: f64 = 0.75;

/// Each dilation takes every third kernel.
const KERNEL_STRIDE: usize = 3;
const IMAGES_PER_BIAS: usize = 32;

/// Black and white pixels, at the column's commonest size.
///
/// ```
/// use sain_core::{Column, Field, Image, ImageView, Kind};
/// use sain_encode::BinaryImage;
///
/// let scan = Image::new(2, 2, [0.0, 200.0, 255.0, 30.0])?;
/// let column = Column::from_values(Field::new("scan", Kind::Image(ImageView::Grey)), [scan.clone()])?;
/// assert_eq!(BinaryImage::fit(&column, None)?.bits(&scan), [false, true, true, false]);
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BinaryImage {
    size: Size,
    threshold: f64,
}

impl BinaryImage {
    /// Learns the size from a column of images. Pixels above `threshold` are white; by default it lies
    /// midway between the darkest and the brightest.
    pub fn fit(column: &Column, threshold: Option<f64>) -> Result<Self> {
        let images = sampled_images(column);
        let midway = || {
            let pixels = images.iter().flat_map(|image| image.pixels()).copied();
            match (pixels.clone().reduce(f32::min), pixels.reduce(f32::max)) {
                (Some(darkest), Some(brightest)) if darkest < brightest => {
                    f64::midpoint(darkest.into(), brightest.into())
                }
                // With one shade or none to learn from, this parts black from white on any usual scale.
                _ => 0.5,
            }
        };
        match threshold.unwrap_or_else(midway) {
            threshold if threshold.is_finite() => Ok(Self { size: Size::usual(&images), threshold }),
            threshold => Err(Error::parameter("threshold", threshold, "a finite brightness")),
        }
    }

    /// Whether each pixel is white, row by row.
    pub fn bits(&self, image: &Image) -> Vec<bool> {
        self.size.pixels_of(image).into_iter().map(|pixel| f64::from(pixel) > self.threshold).collect()
    }
}

impl Encoder for BinaryImage {
    fn feature_count(&self) -> usize {
        self.size.area()
    }

    fn encode(&self, value: &Value) -> Result<Vec<f64>> {
        Ok(self.bits(image_of(value)?).into_iter().map(f64::from).collect())
    }
}

/// Brightness over 6 × 6 cells, and the strength of edges in eight directions over 4 × 4 cells. The
/// cells overlap and fade into each other, so a small shift changes little.
///
/// ```
/// use sain_core::{Column, Field, Image, ImageView, Kind};
/// use sain_encode::{Encoder, GreyDescriptor};
///
/// let scan = Image::new(16, 16, (0..256).map(|at| (at % 7) as f32).collect::<Vec<f32>>())?;
/// let column = Column::from_values(Field::new("scan", Kind::Image(ImageView::Grey)), [scan])?;
/// assert_eq!(GreyDescriptor::fit(&column)?.transform(&column)?.dim(), (1, 164));
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GreyDescriptor {
    canvas: Canvas,
    /// What brightness and edges are multiplied by.
    weights: [f64; 2],
}

impl GreyDescriptor {
    /// Learns from a column of images how to balance brightness against edges.
    pub fn fit(column: &Column) -> Result<Self> {
        let images = sampled_images(column);
        let canvas = Canvas::fit(&images)?;
        let described: Vec<_> = images.iter().map(|image| brightness_and_edges(&canvas, image)).collect();
        let weight = |part: usize, share: f64| {
            let spread = |at: usize| mean_and_spread(described.iter().map(|parts| parts[part][at].into())).1;
            let spreads = (0..described.first().map_or(0, |parts| parts[part].len())).map(spread);
            let variance: f64 = spreads.map(|spread| spread * spread).sum();
            // A part that hardly varies is rounding, which must not be magnified.
            (share / divisor(variance).max(1e-3)).sqrt()
        };
        Ok(Self { weights: [weight(0, 1.0 - EDGE_SHARE), weight(1, EDGE_SHARE)], canvas })
    }
}

impl Encoder for GreyDescriptor {
    fn feature_count(&self) -> usize {
        BRIGHTNESS_CELLS.pow(2) + DIRECTIONS.len() * EDGE_CELLS.pow(2)
    }

    fn encode(&self, value: &Value) -> Result<Vec<f64>> {
        let parts = brightness_and_edges(&self.canvas, image_of(value)?).into_iter().zip(self.weights);
        Ok(parts.flat_map(|(part, weight)| part.into_iter().map(move |x| f64::from(x) * weight)).collect())
    }
}

fn brightness_and_edges(canvas: &Canvas, image: &Image) -> [Vec<f32>; 2] {
    let picture = canvas.draw(image);
    let [_, above, _, left, _, right, _, below, _] = canvas.neighbourhood(&picture, 1);
    let slope =
        |from: &[f32], to: &[f32]| from.iter().zip(to).map(|(from, to)| to - from).collect::<Vec<f32>>();
    let (across, down) = (slope(&left, &right), slope(&above, &below));
    // An edge counts for the directions within 45 degrees of its own.
    let cutoffs: Vec<f32> =
        across.iter().zip(&down).map(|(x, y)| FRAC_1_SQRT_2 * (x * x + y * y).sqrt()).collect();
    let cells = Resizer::new(canvas.size, Size::square(EDGE_CELLS));
    let edges = DIRECTIONS.iter().flat_map(|(cosine, sine)| {
        let along = across.iter().zip(&down).map(|(x, y)| x * cosine + y * sine);
        cells.apply(
            &along.zip(&cutoffs).map(|(along, cutoff)| (along - cutoff).max(0.0)).collect::<Vec<f32>>(),
        )
    });
    [
        Resizer::new(canvas.size, Size::square(BRIGHTNESS_CELLS)).apply(&picture),
        edges.map(f32::sqrt).collect(),
    ]
}

/// How strongly fixed 3 × 3 patterns of several sizes occur in each of 3 × 3 overlapping cells. These
/// features suit a linear model better than [`GreyDescriptor`], which suits a distance.
///
/// ```
/// use sain_core::{Column, Field, Image, ImageView, Kind};
/// use sain_encode::{Encoder, ImageTexture};
///
/// let scan = Image::new(28, 28, (0..784).map(|at| (at % 5) as f32).collect::<Vec<f32>>())?;
/// let column = Column::from_values(Field::new("scan", Kind::Image(ImageView::Grey)), [scan])?;
/// assert_eq!(ImageTexture::fit(&column)?.transform(&column)?.dim(), (1, 792));
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ImageTexture {
    canvas: Canvas,
    /// For each pattern, the response above which it counts.
    biases: Vec<f32>,
}

impl ImageTexture {
    /// Learns from a column of images how strong each pattern must be to count.
    pub fn fit(column: &Column) -> Result<Self> {
        let images = sampled_images(column);
        let canvas = Canvas::fit(&images)?;
        let examples = &images[..images.len().min(IMAGES_PER_BIAS)];
        let mut biases = vec![0.0; dilations(canvas.size).count() * KERNELS.len() / KERNEL_STRIDE];
        for image in examples {
            each_response(&canvas, &canvas.draw(image), |pattern, responses| {
                let rank = (0.1 + 0.8 * golden(pattern)) * responses.len() as f64;
                let (_, quantile, _) = responses.select_nth_unstable_by(rank as usize, f32::total_cmp);
                biases[pattern] += *quantile / examples.len() as f32;
            });
        }
        Ok(Self { canvas, biases })
    }
}

impl Encoder for ImageTexture {
    fn feature_count(&self) -> usize {
        BRIGHTNESS_CELLS.pow(2) + self.biases.len() * TEXTURE_CELLS.pow(2)
    }

    fn encode(&self, value: &Value) -> Result<Vec<f64>> {
        let picture = self.canvas.draw(image_of(value)?);
        // The patterns sum to 0, and so are blind to brightness itself.
        let mut features = Resizer::new(self.canvas.size, Size::square(BRIGHTNESS_CELLS)).apply(&picture);
        let cells = Resizer::new(self.canvas.size, Size::square(TEXTURE_CELLS));
        each_response(&self.canvas, &picture, |pattern, responses| {
            let bias = self.biases[pattern];
            responses.iter_mut().for_each(|response| *response = (*response - bias).max(0.0));
            features.extend(cells.apply(responses).into_iter().map(f32::sqrt));
        });
        Ok(features.into_iter().map(f64::from).collect())
    }
}

/// At least three, so that every kernel is used.
fn dilations(size: Size) -> impl Iterator<Item = usize> {
    let side = size.width.min(size.height);
    [1, 2, 4, 8].into_iter().take(if side >= 48 { 4 } else { 3 }).map(move |dilation| dilation.min(side / 4))
}

fn each_response(canvas: &Canvas, picture: &[f32], mut visit: impl FnMut(usize, &mut [f32])) {
    let (mut pattern, mut responses) = (0, Vec::new());
    for (index, dilation) in dilations(canvas.size).enumerate() {
        let taps = canvas.neighbourhood(picture, dilation);
        let mut totals = vec![0.0; picture.len()];
        taps.iter().for_each(|tap| totals.iter_mut().zip(tap).for_each(|(total, pixel)| *total += pixel));
        for &[a, b, c] in KERNELS.iter().skip(index % KERNEL_STRIDE).step_by(KERNEL_STRIDE) {
            let chosen = taps[a].iter().zip(&taps[b]).zip(&taps[c]).map(|((a, b), c)| a + b + c);
            responses.clear();
            responses.extend(chosen.zip(&totals).map(|(chosen, total)| 3.0 * chosen - total));
            visit(pattern, &mut responses);
            pattern += 1;
        }
    }
}

impl Valid for BinaryImage {
    fn is_valid(&self) -> bool {
        self.size.is_valid()
    }
}

impl Valid for GreyDescriptor {
    fn is_valid(&self) -> bool {
        self.canvas.is_valid() && all_finite(&self.weights)
    }
}

impl Valid for ImageTexture {
    fn is_valid(&self) -> bool {
        self.canvas.is_valid()
            && self.biases.len() == dilations(self.canvas.size).count() * KERNELS.len() / KERNEL_STRIDE
    }
}
