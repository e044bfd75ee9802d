//! One way to change a length, for shrinking signals, resizing images and pooling over cells.

/// Maps `from` points onto `to`, each a mean under a triangular window. Shrinking averages over
/// overlapping windows, so a small shift changes little; stretching interpolates.
pub(super) struct Resampler {
    /// For each new point, its first old point and the weights from there.
    windows: Vec<(usize, Vec<f32>)>,
}

impl Resampler {
    pub(super) fn new(from: usize, to: usize) -> Self {
        let ratio = from as f64 / to as f64;
        let radius = ratio.max(1.0);
        let window = |point: usize| {
            let centre = (point as f64 + 0.5) * ratio - 0.5;
            let (first, end) =
                (((centre - radius).floor() + 1.0) as usize, (centre + radius).ceil() as usize);
            let weights = (first..end.min(from)).map(|old| 1.0 - (old as f64 - centre).abs() / radius);
            let sum: f64 = weights.clone().sum();
            (first, weights.map(|weight| (weight / sum) as f32).collect())
        };
        Self { windows: (0..to).map(window).collect() }
    }

    pub(super) fn points(&self, old: &[f32]) -> impl Iterator<Item = f32> {
        self.windows
            .iter()
            .map(|(first, weights)| old[*first..].iter().zip(weights).map(|(x, w)| x * w).sum())
    }

    /// Resamples down the columns of a matrix whose rows are `width` long.
    pub(super) fn rows(&self, old: &[f32], width: usize) -> Vec<f32> {
        let mut new = vec![0.0; self.windows.len() * width];
        for (row, (first, weights)) in new.chunks_exact_mut(width).zip(&self.windows) {
            for (old_row, weight) in old[first * width..].chunks_exact(width).zip(weights) {
                row.iter_mut().zip(old_row).for_each(|(sum, x)| *sum += x * weight);
            }
        }
        new
    }
}

/// Brings each channel of `from` points to `to` points.
pub(super) fn resampled(channels: Vec<f32>, from: usize, to: usize) -> Vec<f32> {
    if from == to || from == 0 {
        return channels;
    }
    let resampler = Resampler::new(from, to);
    channels.chunks_exact(from).flat_map(|channel| resampler.points(channel)).collect()
}
