//! The directions in which a criterion's vectors vary most.

use sain_core::ndarray::{Array1, Array2, ArrayView2, Axis, s};

/// Each round turns the axes further towards the principal ones. Rough axes only make the bounds looser.
const ROUNDS: usize = 4;

/// `count` nearly orthonormal rows, the direction of greatest variance first, for centred `vectors`.
pub(super) fn principal(vectors: ArrayView2<f32>, count: usize) -> Array2<f32> {
    let largest = vectors.fold(f32::MIN_POSITIVE, |largest, x| largest.max(x.abs()));
    let vectors = &vectors / largest;
    let mut products = vectors.t().dot(&vectors);
    // A little of the identity keeps the rows independent where the vectors span few directions.
    let ridge = 1e-3 * products.diag().mean().unwrap_or(0.0) + 1e-6;
    products.diag_mut().map_inplace(|cell| *cell += ridge);

    let mut state = 1u64;
    let mut axes = Array2::from_shape_simple_fn((count, vectors.ncols()), || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 40) as f32 / (1 << 23) as f32 - 1.0
    });
    for _ in 0..ROUNDS {
        axes = axes.dot(&products);
        orthonormalise(&mut axes);
    }
    orthonormalise(&mut axes);
    axes
}

/// Gram-Schmidt, in which a finished band of rows is taken out of all later ones by one matrix product.
fn orthonormalise(rows: &mut Array2<f32>) {
    const BAND: usize = 32;
    for first in (0..rows.nrows()).step_by(BAND) {
        let rest = rows.slice_mut(s![first.., ..]);
        let size = BAND.min(rest.nrows());
        let (mut band, mut later) = rest.split_at(Axis(0), size);
        for at in 0..size {
            let (done, mut others) = band.view_mut().split_at(Axis(0), at);
            let mut row = others.row_mut(0);
            for earlier in done.rows() {
                row.scaled_add(-earlier.dot(&row), &earlier);
            }
            let length = row.dot(&row).sqrt();
            row *= if length.is_normal() { length.recip() } else { 0.0 };
        }
        later -= &later.dot(&band.t()).dot(&band);
    }
}

/// No vector grows by more than this factor when it is projected on `axes`. It is 1 if they are orthonormal.
pub(super) fn stretch(axes: ArrayView2<f32>) -> f32 {
    let excess = axes.dot(&axes.t()) - Array2::<f32>::eye(axes.nrows());
    (1.0 + excess.fold(0.0, |sum, x| sum + x * x).sqrt()).sqrt() + 1e-3
}

/// Orders `items` so that each run of `leaf` is alike, and so is each run of `leaf` times a power of two.
pub(super) fn arrange<const N: usize>(
    items: &mut [(f32, u32)],
    point: &(impl Fn(u32) -> [f32; N] + Sync),
    leaf: usize,
) {
    const SAMPLE: usize = 64;
    if items.len() <= leaf {
        return;
    }
    let sample = Vec::from_iter(sain_core::evenly(items.len(), SAMPLE).map(|at| point(items[at].1)));
    let mut sample = Array2::from_shape_fn((sample.len(), N), |(row, at)| sample[row][at]);
    sample -= &sample.mean_axis(Axis(0)).unwrap_or_default();
    let mut direction = Array1::<f32>::ones(N);
    for _ in 0..3 {
        let mut turned = Array1::zeros(N);
        sample.rows().into_iter().for_each(|row| turned.scaled_add(row.dot(&direction), &row));
        direction = &turned / turned.dot(&turned).sqrt().max(f32::MIN_POSITIVE);
    }
    for (along, item) in items.iter_mut() {
        *along = sain_core::ndarray::aview1(&point(*item)).dot(&direction);
    }
    let middle = items.len().div_ceil(leaf).next_power_of_two() / 2 * leaf;
    items.select_nth_unstable_by(middle, |a, b| a.0.total_cmp(&b.0));
    let (lower, upper) = items.split_at_mut(middle);
    rayon::join(|| arrange(lower, point, leaf), || arrange(upper, point, leaf));
}
