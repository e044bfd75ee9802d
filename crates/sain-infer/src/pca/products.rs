//! `XᵀX` of a matrix that is centred and scaled as it is read, so that no copy of it is made.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use ndarray::{Array2, s};
use rayon::prelude::*;

/// Rows are packed this many at a time, in strips of columns that stay in the first cache.
const PANEL_ROWS: usize = 128;
const STRIP: usize = 16;
/// A tile of this many rows by two vectors keeps its sums in registers.
const TILE_ROWS: usize = 4;

type Strip = [[f64; STRIP]; PANEL_ROWS];

/// The lower triangle of `XᵀX`, where `fill(i, row)` writes row i of X. Cells above it are zero.
pub(super) fn cross_products(
    (rows, size): (usize, usize),
    fill: impl Fn(usize, &mut [f64]) + Sync,
) -> Array2<f64> {
    // The parts depend on the shape alone, so the sum has the same bits for any number of threads.
    let parts = ((rows * size) >> 18).min((1 << 23) / (size * size)).clamp(1, 16);
    let part = |part: usize| part_sums(rows * part / parts..rows * (part + 1) / parts, size, &fill);
    let sums: Vec<Array2<f64>> = (0..parts).into_par_iter().map(part).collect();
    let total = sums.into_iter().reduce(|total, part| total + part).unwrap_or_default();
    let mut total = total.slice_move(s![..size, ..size]);
    (0..size).for_each(|row| total.slice_mut(s![row, row + 1..]).fill(0.0));
    total
}

fn part_sums(rows: Range<usize>, size: usize, fill: &impl Fn(usize, &mut [f64])) -> Array2<f64> {
    let padded = size.next_multiple_of(STRIP);
    let mut sums = Array2::zeros((padded, padded));
    let mut strips = vec![[[0.0; STRIP]; PANEL_ROWS]; padded / STRIP];
    let mut row = vec![0.0; padded];
    for start in rows.clone().step_by(PANEL_ROWS) {
        let depth = PANEL_ROWS.min(rows.end - start);
        for at in 0..depth {
            fill(start + at, &mut row[..size]);
            strips.iter_mut().zip(row.as_chunks().0).for_each(|(strip, cells)| strip[at] = *cells);
        }
        add_panel(&strips, depth, size, sums.as_slice_mut().unwrap_or_default());
    }
    sums
}

fn add_panel(strips: &[Strip], depth: usize, size: usize, sums: &mut [f64]) {
    dispatch!(Level::new(), simd => add_tiles(simd, strips, depth, size, sums));
}

/// `sums[i][j] += Σ x[r][i] · x[r][j]` over the panel's rows r, for the tiles that touch the lower triangle.
#[inline(always)]
fn add_tiles<S: Simd>(simd: S, strips: &[Strip], depth: usize, size: usize, sums: &mut [f64]) {
    let (lanes, padded) = (S::f64s::LEN, strips.len() * STRIP);
    for j in (0..size).step_by(2 * lanes) {
        let (across, lane) = (&strips[j / STRIP][..depth], j % STRIP / (2 * lanes) * (2 * lanes));
        for i in (j..size).step_by(TILE_ROWS) {
            let (down, first) = (&strips[i / STRIP], i % STRIP / TILE_ROWS * TILE_ROWS);
            let mut tile = [[S::f64s::splat(simd, 0.0); 2]; TILE_ROWS];
            for (across, down) in across.iter().zip(down) {
                let left = S::f64s::from_slice(simd, &across[lane..][..lanes]);
                let right = S::f64s::from_slice(simd, &across[lane + lanes..][..lanes]);
                for row in 0..TILE_ROWS {
                    let factor = S::f64s::splat(simd, down[first + row]);
                    tile[row] = [left.mul_add(factor, tile[row][0]), right.mul_add(factor, tile[row][1])];
                }
            }
            for (row, halves) in tile.into_iter().enumerate() {
                for (half, added) in halves.into_iter().enumerate() {
                    let cells = &mut sums[(i + row) * padded + j + half * lanes..][..lanes];
                    (S::f64s::from_slice(simd, cells) + added).store_slice(cells);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_vector_width_gives_the_plain_sums() {
        let cell = |row: usize, column: usize| ((row * 7 + column * 3) % 11) as f64 - 5.0;
        let (size, padded, depth) = (37, 48, 19);
        let strip = |at: usize| std::array::from_fn(|row| std::array::from_fn(|c| cell(row, at * STRIP + c)));
        let strips: Vec<Strip> = (0..padded / STRIP).map(strip).collect();
        let mut levels = vec![Level::new(), Level::baseline()];
        #[cfg(target_arch = "x86_64")]
        levels.extend(Level::new().as_avx2().map(|avx2| avx2.level()));
        for level in levels {
            let mut sums = vec![0.0; padded * padded];
            dispatch!(level, simd => add_tiles(simd, &strips, depth, size, &mut sums));
            for (i, j) in (0..size).flat_map(|i| (0..=i).map(move |j| (i, j))) {
                assert_eq!(
                    sums[i * padded + j],
                    (0..depth).map(|row| cell(row, i) * cell(row, j)).sum::<f64>()
                );
            }
        }
    }
}
