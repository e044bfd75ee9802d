use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use sain_core::{Cohort, Prediction};

pub(crate) fn cleveland() -> Cohort {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../data/cleveland.csv");
    let reader = sain_io::Reader::new().categorical(["cp", "restecg", "thal"]);
    reader.read(path).unwrap().labelled("disease").unwrap()
}

pub(crate) fn probability(prediction: &Prediction, class: &str) -> f64 {
    prediction.class().unwrap().probability(class)
}

pub(crate) fn rng(seed: u64) -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(seed)
}
