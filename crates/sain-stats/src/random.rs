use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;

/// One of a seed's independent streams, so that parallel work draws the same numbers on any thread.
pub fn stream(seed: u64, number: usize) -> ChaCha8Rng {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    rng.set_stream(number as u64);
    rng
}
