//! A `sain` model under linfa's cross-validation, and the `sain` metric under linfa's search.
//!
//! `cargo run --example linfa --features linfa`

use linfa::prelude::{Dataset, ToConfusionMatrix};
use linfa_nn::{LinearSearch, NearestNeighbour};
use sain::encode::Metric;
use sain::infer::PcaKnn;
use sain::io::Reader;
use sain::linfa::{Adapter, LinfaTarget, MetricDistance};
use sain::ndarray::Array1;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../data/cleveland.csv");
    let cohort = Reader::new().categorical(["cp", "restecg", "thal"]).read(path)?.labelled("disease")?;
    let distance = MetricDistance::new(Metric::new().fit(cohort.table())?)?;
    let points = distance.points(cohort.table())?;

    let index = LinearSearch::new().from_batch(&points, distance)?;
    let nearest: Vec<usize> = index.k_nearest(points.row(0), 4)?.iter().map(|hit| hit.1).collect();
    println!("Nearest to record 0: {:?}", &nearest[1..]);

    // The points keep their gaps and raw values, so each fold learns its own medians and scales.
    let is_ill =
        (0..cohort.len()).map(|row| cohort.outcome().get(row).and_then(bool::from_observed) == Some(true));
    let mut dataset = Dataset::new(points.clone(), Array1::from_iter(is_ill));
    let ks = [1, 5, 15];
    let learners = ks.map(|k| Adapter::new(PcaKnn::new().k(k)).categorical([2, 6, 12]));
    let accuracies = dataset.cross_validate_single(5, &learners, |predicted, truth| {
        Ok(predicted.confusion_matrix(truth)?.accuracy())
    })?;
    for (k, accuracy) in ks.iter().zip(accuracies) {
        println!("pca-knn with k = {k}: accuracy {accuracy:.3} over 5 folds");
    }
    Ok(())
}
