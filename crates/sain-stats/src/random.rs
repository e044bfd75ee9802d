use rand::rngs::ChaCha8Rng;
use rand::{Rng, SeedableRng};

/// One of a seed's independent streams, so that parallel work draws the same numbers on any thread.
pub fn stream(seed: u64, number: usize) -> ChaCha8Rng {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    rng.set_stream(number as u64);
    rng
}

/// At most `most` of the numbers below `count`, drawn without replacement, in rising order.
/// To keep each patient's rows together, use [`Patients::sample`](crate::Patients::sample).
///
/// ```
/// let rows = sain_stats::sample_rows(&mut sain_stats::stream(7, 0), 1000, 5);
/// assert!(rows.len() == 5 && rows.is_sorted());
/// ```
pub fn sample_rows(rng: &mut impl Rng, count: usize, most: usize) -> Vec<usize> {
    if count <= most {
        return Vec::from_iter(0..count);
    }
    let mut drawn = rand::seq::index::sample(rng, count, most).into_vec();
    drawn.sort_unstable();
    drawn
}
