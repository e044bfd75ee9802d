//! The adapters for linfa.

use linfa::Dataset;
use linfa::traits::{Fit, Predict};
use linfa_nn::distance::Distance;
use linfa_nn::{CommonNearestNeighbour, NearestNeighbour};
use sain::encode::{Dense, Metric, Scaling};
use sain::infer::{Pca, PcaKnn};
use sain::io::Reader;
use sain::linfa::{Adapter, MetricDistance, to_cohort, to_dataset};
use sain::ndarray::{Axis, array};
use sain::{Cohort, Column, Field, Kind, Learner, Model, Table, Value};

fn cleveland() -> Cohort {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../data/cleveland.csv");
    Reader::new().categorical(["cp", "restecg", "thal"]).read(path).unwrap().labelled("disease").unwrap()
}

#[test]
fn the_metric_finds_the_reference_neighbours_under_linfa() {
    let cohort = cleveland();
    let distance = MetricDistance::new(Metric::new().fit(cohort.table()).unwrap()).unwrap();
    let points = distance.points(cohort.table()).unwrap();
    let nearest = |index: CommonNearestNeighbour, rows: &[usize], row: usize| -> Vec<usize> {
        let batch = points.select(Axis(0), rows);
        let index = index.from_batch(&batch, distance.clone()).unwrap();
        index.k_nearest(points.row(row), 3).unwrap().iter().map(|hit| rows[hit.1]).collect()
    };
    let complete = Vec::from_iter((0..303).filter(|&row| !points.row(row).sum().is_nan()));
    assert_eq!(nearest(CommonNearestNeighbour::LinearSearch, &Vec::from_iter(0..303), 87), [87, 89, 253]);
    assert_eq!(nearest(CommonNearestNeighbour::BallTree, &complete, 0), [0, 124, 196]);
    let by_column = points.t().as_standard_layout().into_owned();
    assert!((distance.distance(by_column.column(0), points.row(124)) - 0.18317518).abs() < 1e-8);

    let codes = Column::from_values(Field::new("codes", Kind::Set), [Value::set(["I10"])]).unwrap();
    let metric = Metric::new().fit(&Table::new([codes]).unwrap()).unwrap();
    assert!(MetricDistance::new(metric).unwrap_err().to_string().contains("codes"));
}

#[test]
fn an_adapted_model_answers_as_the_model_does() {
    let cohort = cleveland().with_weights((0..303).map(|row| f64::from(1 + row % 2)).collect()).unwrap();
    let dense = Dense::new().scaling(Scaling::None).fit(cohort.table()).unwrap();
    let dataset = to_dataset::<String>(&cohort, &dense).unwrap();
    let back = to_cohort(&dataset).unwrap();
    assert_eq!((back.outcome(), back.weights()), (cohort.outcome(), cohort.weights()));
    assert_eq!(back.table().column("age").unwrap(), cohort.table().column("age").unwrap());

    let queries = &dataset.records + 0.4;
    let direct =
        PcaKnn::new().fit(&back).unwrap().predict(&Table::from_array(dense.names(), queries.view()).unwrap());
    let labels =
        Vec::from_iter(direct.unwrap().iter().map(|answer| answer.class().unwrap().label().to_owned()));
    assert_eq!(Adapter::new(PcaKnn::new()).fit(&dataset).unwrap().predict(&queries).to_vec(), labels);
    assert_eq!(to_dataset::<bool>(&cohort, &dense).unwrap().targets.iter().filter(|&&ill| ill).count(), 139);
    assert!(to_dataset::<usize>(&cohort, &dense).unwrap_err().to_string().contains("usize"));
}

#[test]
fn numbers_codes_zero_weights_and_abstentions() {
    let dataset = Dataset::new(array![[1.0], [2.0], [9.0], [8.0]], array![10.0, 20.0, 60.0, 999.0]);
    let dataset = dataset.with_weights(array![1.0, 1.0, 1.0, 0.0]);
    let adapter = Adapter::new(PcaKnn::new().k(1).pca(Pca::new().share(1.0)));
    let model = adapter.fit(&dataset).unwrap();
    assert_eq!(model.predict(&array![[8.0], [f64::NAN]]), array![60.0, 30.0]);
    assert!(model.predictions(&array![[1.0, 2.0]]).is_err());
    // As a code, 8 is no nearer to 9 than to the others.
    let coded = adapter.clone().categorical([0]).fit(&dataset).unwrap().predict(&array![[8.0]]);
    assert!((coded[0] - 30.0).abs() < 1e-9);
    assert!(adapter.categorical([1]).fit(&dataset).is_err());
}
