//! Distances between dense vectors, bit strings, distributions and colours.

use std::f64::consts::LN_2;

use fearless_simd::{Level, dispatch, f32x16, prelude::*};

use crate::lanes::{LANES, load, load_or_zero};

/// Numbers summed between two looks at the limit.
const BLOCK: usize = 8 * LANES;

/// The sum of squared differences. The shorter vector ends in zeros.
///
/// A sum of at most `limit` is exact. Above that, the result may be a partial sum that exceeds `limit`.
///
/// ```
/// assert_eq!(sain_metric::squared_euclidean(&[1.0, 2.0], &[4.0, 6.0], f64::INFINITY), 25.0);
/// ```
pub fn squared_euclidean(a: &[f32], b: &[f32], limit: f64) -> f64 {
    dispatch!(Level::new(), simd => sum_squared_differences(simd, a, b, limit))
}

#[inline(always)]
fn sum_squared_differences<S: Simd>(simd: S, a: &[f32], b: &[f32], limit: f64) -> f64 {
    let (mut total, mut done) = (0.0, 0);
    for (a, b) in a.as_chunks::<BLOCK>().0.iter().zip(b.as_chunks::<BLOCK>().0) {
        let mut sum = f32x16::splat(simd, 0.0);
        for start in (0..BLOCK).step_by(LANES) {
            let difference = load(simd, a, start) - load(simd, b, start);
            sum += difference * difference;
        }
        total += f64::from(sum.reduce_sum());
        done += BLOCK;
        if total > limit {
            return total;
        }
    }
    let mut sum = f32x16::splat(simd, 0.0);
    for start in (done..a.len().max(b.len())).step_by(LANES) {
        let difference = load_or_zero(simd, a, start) - load_or_zero(simd, b, start);
        sum += difference * difference;
    }
    total + f64::from(sum.reduce_sum())
}

/// One minus the cosine of the angle between two vectors, from 0 to 2. The shorter ends in zeros. A
/// vector of zeros is 0 from its like and 1 from all others.
///
/// ```
/// assert_eq!(sain_metric::cosine_distance(&[1.0, 0.0], &[0.0, 3.0]), 1.0);
/// assert_eq!(sain_metric::cosine_distance(&[1.0, 2.0], &[2.0, 4.0]), 0.0);
/// ```
pub fn cosine_distance(a: &[f32], b: &[f32]) -> f64 {
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum();
    one_minus_cosine(dot(a, b), dot(a, a), dot(b, b))
}

pub(crate) fn one_minus_cosine(dot: f64, square_a: f64, square_b: f64) -> f64 {
    match square_a * square_b {
        0.0 => f64::from(square_a != square_b),
        product => (1.0 - dot / product.sqrt()).clamp(0.0, 2.0),
    }
}

/// The number of bits in which two packed bit strings differ. The shorter ends in zeros.
///
/// ```
/// assert_eq!(sain_metric::hamming(&[0b1011], &[0b0001, 1]), 3);
/// ```
pub fn hamming(a: &[u64], b: &[u64]) -> u64 {
    dispatch!(Level::new(), _ => count_differing_bits(a, b))
}

#[inline(always)]
fn count_differing_bits(a: &[u64], b: &[u64]) -> u64 {
    let (shorter, longer) = if a.len() < b.len() { (a, b) } else { (b, a) };
    let mut count = 0;
    for (a, b) in shorter.iter().zip(longer) {
        count += u64::from((a ^ b).count_ones());
    }
    count + longer[shorter.len()..].iter().map(|word| u64::from(word.count_ones())).sum::<u64>()
}

/// The Jensen-Shannon divergence, in bits, of two distributions over the same bins that each sum to 1.
///
/// A divergence of at most `limit` is exact. Above that, the result may be only a lower bound, which
/// itself exceeds `limit`.
///
/// ```
/// assert_eq!(sain_metric::jensen_shannon(&[1.0, 0.0], &[0.0, 1.0], 1.0), 1.0);
/// assert_eq!(sain_metric::jensen_shannon(&[0.5, 0.5, 0.0], &[0.0, 0.5, 0.5], 1.0), 0.5);
/// ```
pub fn jensen_shannon(p: &[f64], q: &[f64], limit: f64) -> f64 {
    let bins = || p.iter().zip(q).filter(|(p, q)| p != q);
    if limit < 1.0 {
        // Topsøe's bound needs no logarithm. The margin covers the rounding of both sums.
        let triangular: f64 = bins().map(|(p, q)| (p - q) * (p - q) / (p + q)).sum();
        let bound = triangular / (4.0 * LN_2) - 1e-9;
        if bound > limit {
            return bound;
        }
    }
    // The system's logarithm may round differently from one processor to the next.
    let term = |mass: f64, sum: f64| if mass > 0.0 { mass * libm::log(2.0 * mass / sum) } else { 0.0 };
    let nats = bins().fold(0.0, |nats, (&p, &q)| nats + (term(p, p + q) + term(q, p + q)));
    (nats / (2.0 * LN_2)).clamp(0.0, 1.0)
}

/// The CIELAB coordinates (D65 white) of an sRGB colour whose red, green and blue run from 0 to 255.
pub fn cielab(rgb: [f64; 3]) -> [f64; 3] {
    let [red, green, blue] = rgb.map(|value| match value / 255.0 {
        dark @ ..=0.04045 => dark / 12.92,
        bright => libm::pow((bright + 0.055) / 1.055, 2.4),
    });
    let relative_to_white = [
        (0.412_456_4 * red + 0.357_576_1 * green + 0.180_437_5 * blue) / 0.950_47,
        0.212_672_9 * red + 0.715_152_2 * green + 0.072_175_0 * blue,
        (0.019_333_9 * red + 0.119_192_0 * green + 0.950_304_1 * blue) / 1.088_83,
    ];
    let [x, y, z] = relative_to_white
        .map(|t| if t > 216.0 / 24389.0 { libm::cbrt(t) } else { (24389.0 / 27.0 * t + 16.0) / 116.0 });
    [116.0 * y - 16.0, 500.0 * (x - y), 200.0 * (y - z)]
}

/// How different two sRGB colours look: their distance in [`cielab`] (ΔE of 1976).
///
/// ```
/// assert_eq!(sain_metric::colour_difference([0.0; 3], [255.0; 3]).round(), 100.0);
/// ```
pub fn colour_difference(a: [f64; 3], b: [f64; 3]) -> f64 {
    cielab(a).iter().zip(cielab(b)).map(|(a, b)| (a - b) * (a - b)).sum::<f64>().sqrt()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::lanes::levels;

    fn distribution() -> impl Strategy<Value = Vec<f64>> {
        prop::collection::vec(prop_oneof![Just(0.0), 0.0..1.0], 6).prop_map(|mut masses| {
            masses[0] += 1e-3;
            masses.iter().map(|mass| mass / masses.iter().sum::<f64>()).collect()
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn squared_differences_agree_on_every_instruction_set(
            pairs in prop::collection::vec((-9.0f32..9.0, -9.0f32..9.0), 1..400),
        ) {
            let plain: f64 = pairs.iter().map(|(a, b)| f64::from(a - b).powi(2)).sum();
            let (a, b): (Vec<f32>, Vec<f32>) = pairs.into_iter().unzip();
            let exact = squared_euclidean(&a, &b, f64::INFINITY);
            prop_assert!((exact - plain).abs() <= 1e-6 * plain);
            for level in levels() {
                prop_assert_eq!(dispatch!(level, simd => sum_squared_differences(simd, &b, &a, exact)), exact);
            }
            let bound = squared_euclidean(&a, &b, exact / 4.0);
            prop_assert!(exact / 4.0 < bound && bound <= exact);
        }

        #[test]
        fn the_divergence_is_symmetric_and_above_its_bound(p in distribution(), q in distribution()) {
            let exact = jensen_shannon(&p, &q, 1.0);
            prop_assert_eq!(jensen_shannon(&q, &p, exact), exact);
            prop_assert!(jensen_shannon(&p, &q, -1.0) <= exact);
            prop_assert_eq!(jensen_shannon(&p, &p, 0.0), 0.0);
        }
    }

    #[test]
    fn the_divergence_matches_scipy() {
        // scipy.spatial.distance.jensenshannon(p, q, base=2) ** 2
        assert!(
            (jensen_shannon(&[0.1, 0.4, 0.5], &[0.8, 0.15, 0.05], 1.0) - 0.4202005703763732).abs() < 1e-12
        );
    }

    #[test]
    fn primaries_have_their_published_coordinates() {
        let published =
            [([255.0, 0.0, 0.0], [53.24, 80.09, 67.20]), ([0.0, 0.0, 255.0], [32.30, 79.19, -107.86])];
        for (rgb, lab) in published {
            assert!(cielab(rgb).iter().zip(lab).all(|(found, lab)| (found - lab).abs() < 0.01));
        }
    }
}
