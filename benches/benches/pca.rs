//! PCA beside `linfa-reduction`, and `pca-knn` under 10 folds, on one thread.
//! `peers/pca.py` times scikit-learn on the same shapes.

mod factors;

use criterion::Criterion;
use factors::data;
use linfa::traits::Fit;
use sain_benches::on_threads;
use sain_core::{Cohort, Labels, Learner, Model, Outcome, Table};
use sain_infer::{Pca, PcaKnn};

fn pca(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("pca");
    group.sample_size(10);
    for (rows, columns) in [(200, 20_000), (100_000, 100), (2000, 1000)] {
        let matrix = data(rows, columns, 30);
        for (keep, pca) in [("10", Pca::new().components(10)), ("0.95", Pca::new())] {
            let fit = || pca.standardise(false).fit_matrix(matrix.view()).unwrap();
            assert!((10..=30).contains(&fit().component_count()));
            group.bench_function(format!("{rows}x{columns}/{keep}"), |bencher| bencher.iter(fit));
        }
        // Its iterative solver can stop at wrong components, so its time counts only where it agrees.
        let ours = Pca::new().standardise(false).components(10).fit_matrix(matrix.view()).unwrap();
        let dataset = linfa::DatasetBase::from(matrix);
        let fit = || linfa_reduction::Pca::params(10).fit(&dataset);
        let agrees =
            |theirs: &f64, ours: &f64| (theirs.powi(2) / (rows - 1) as f64 / ours - 1.0).abs() < 1e-3;
        match fit() {
            Ok(theirs)
                if theirs.singular_values().iter().zip(ours.variances()).all(|(a, b)| agrees(a, b)) =>
            {
                group.bench_function(format!("{rows}x{columns}/10/linfa"), |bencher| bencher.iter(fit));
            }
            _ => println!("linfa-reduction does not find the 10 components of {rows}x{columns}"),
        }
    }
}

fn cohort(rows: usize, columns: usize, factors: usize) -> Cohort {
    let names = (0..columns).map(|column| format!("g{column}"));
    let table = Table::from_array(names, data(rows, columns, factors).view()).unwrap();
    let labels = Labels::new((0..rows).map(|row| Some((row / 10 % 5).to_string())));
    Cohort::new(&table, Outcome::Classes(labels)).unwrap()
}

fn ten_folds(cohort: &Cohort) -> usize {
    let answered = |fold: usize| {
        let (test, train): (Vec<usize>, Vec<usize>) = (0..cohort.len()).partition(|row| row % 10 == fold);
        let answers =
            PcaKnn::new().fit(&cohort.select(&train)).unwrap().predict(&cohort.table().select(&test));
        answers.unwrap().iter().filter(|answer| answer.neighbours.len() == 5).count()
    };
    (0..10).map(answered).sum()
}

fn pca_knn(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("pca-knn");
    group.sample_size(10);
    for (rows, columns, factors) in [(281, 117, 30), (83, 2308, 30), (20_000, 100, 30), (50_000, 20, 5)] {
        let cohort = cohort(rows, columns, factors);
        let run = || assert_eq!(ten_folds(&cohort), rows);
        group.bench_function(format!("{rows}x{columns}"), |bencher| bencher.iter(run));
    }
}

/// One query alone, and a batch of 256, on a model of 2,308 columns.
fn queries(criterion: &mut Criterion) {
    let cohort = cohort(83 + 256, 2308, 30);
    let model = PcaKnn::new().fit(&cohort.select(&Vec::from_iter(0..83))).unwrap();
    let (batch, record) =
        (cohort.table().select(&Vec::from_iter(83..cohort.len())), cohort.table().record(83));
    criterion
        .bench_function("pca-knn/one query", |bencher| bencher.iter(|| model.predict_one(&record).unwrap()));
    criterion
        .bench_function("pca-knn/256 queries", |bencher| bencher.iter(|| model.predict(&batch).unwrap()));
}

fn main() {
    on_threads(1, || {
        let mut criterion = Criterion::default().configure_from_args();
        pca(&mut criterion);
        pca_knn(&mut criterion);
        queries(&mut criterion);
    });
}
