use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use sain_core::{Cohort, Column, Field, Kind, Prediction, Scale, Table};

pub(crate) const GAP: f64 = f64::NAN;

pub(crate) fn heart(file: &str) -> Table {
    let path = format!("{}/../../data/{file}.csv", env!("CARGO_MANIFEST_DIR"));
    sain_io::Reader::new().categorical(["cp", "restecg", "thal"]).read(path).unwrap()
}

pub(crate) fn cleveland() -> Cohort {
    heart("cleveland").labelled("disease").unwrap()
}

/// A numeric criterion whose range is declared to be 0 to 1.
pub(crate) fn unit(name: &str, values: impl IntoIterator<Item = f64>) -> Column {
    let field = Field::new(name, Kind::Numeric).scale(Scale::Declared { low: 0.0, high: 1.0 });
    Column::from_values(field, values).unwrap()
}

/// A cohort with a class for each letter of `classes`.
pub(crate) fn labelled(criteria: impl IntoIterator<Item = Column>, classes: &str) -> Cohort {
    let class = Column::nominal("class", classes.chars().map(String::from));
    Table::new(criteria.into_iter().chain([class])).unwrap().labelled("class").unwrap()
}

pub(crate) fn probability(prediction: &Prediction, class: &str) -> f64 {
    prediction.class().unwrap().probability(class)
}

pub(crate) fn ids(prediction: &Prediction) -> Vec<u64> {
    prediction.neighbours.iter().map(|neighbour| neighbour.id.0).collect()
}

pub(crate) fn rng(seed: u64) -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(seed)
}
