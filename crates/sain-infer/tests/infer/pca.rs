//! Principal components against reference values and the definition.

use approx::assert_abs_diff_eq;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use sain_core::ndarray::{Array2, Axis, ShapeBuilder, array, aview1, s};
use sain_core::{Column, Learner, Table};
use sain_infer::{Pca, PcaKnn, Projection};

pub(crate) fn noise(seed: u64, shape: (usize, usize)) -> Array2<f64> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    Array2::from_shape_simple_fn(shape, || rng.random_range(-1.0..1.0))
}

/// Correlated columns of uneven scale, far from 0.
pub(crate) fn uneven(shape: (usize, usize)) -> Array2<f64> {
    let units = Array2::from_shape_fn((1, shape.1), |(_, column)| 1.0 + (column % 7) as f64);
    (noise(1, (shape.0, 3)).dot(&noise(2, (3, shape.1))) + 0.3 * noise(3, shape)) * units + 1000.0
}

#[track_caller]
fn assert_close<'a>(
    a: impl IntoIterator<Item = &'a f64>,
    b: impl IntoIterator<Item = &'a f64>,
    tolerance: f64,
) {
    let (a, b) = (Vec::from_iter(a.into_iter().copied()), Vec::from_iter(b.into_iter().copied()));
    assert_abs_diff_eq!(a[..], b[..], epsilon = tolerance);
}

#[test]
#[ignore = "needs SAIN_DATA"]
fn khan_reference_values() {
    let path = format!("{}/khan-srbct/khan.csv", std::env::var("SAIN_DATA").unwrap());
    let pca = Pca::new().fit(&sain_io::Reader::new().ignore(["class", "split"]).read(path).unwrap()).unwrap();
    assert_close(&pca.projection().variances()[..3], &[292.250956, 242.889108, 209.860736], 1e-6);
    assert_close(&pca.projection().shares()[..3], &[0.1266252, 0.1052379, 0.0909275], 1e-7);
    assert_eq!(pca.projection().component_count(), 57);
}

#[test]
fn agrees_with_scikit_learn_signs_included() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../data/heart-failure.csv");
    let table = sain_io::Reader::new().ignore(["time", "DEATH_EVENT"]).read(path).unwrap();
    let pca = Pca::new().share(0.8).fit(&table).unwrap();
    assert_eq!(pca.projection().component_count(), 8);
    assert_close(&pca.projection().variances()[..3], &[1.662964847, 1.395413739, 1.266724427], 1e-9);
    assert_close(
        pca.projection().loadings().slice(s![0, ..3]),
        &[0.047747238, -0.229044433, 0.163307733],
        1e-9,
    );
    assert_close(
        pca.scores(&table).unwrap().slice(s![0, ..3]),
        &[0.868312115, 1.460471052, -1.016605789],
        1e-9,
    );
}

/// Its iterative solver is reliable only on standardised data and for few components.
#[test]
fn agrees_with_linfa_reduction_but_for_signs() {
    use linfa::traits::{Fit, Predict};
    for shape in [(300, 37), (60, 200)] {
        let matrix = uneven(shape);
        let standardised = (&matrix - matrix.mean_axis(Axis(0)).unwrap()) / matrix.std_axis(Axis(0), 1.0);
        let theirs =
            linfa_reduction::Pca::params(2).fit(&linfa::DatasetBase::from(standardised.clone())).unwrap();
        let ours = Pca::new().components(2).fit_matrix(matrix.view()).unwrap();
        let variances = theirs.singular_values().mapv(|value| value * value / (shape.0 - 1) as f64);
        assert_close(ours.variances(), &variances, 1e-6);
        let scores: Array2<f64> = theirs.predict(&standardised);
        assert_close(&ours.transform(matrix.view()).unwrap().mapv(f64::abs), &scores.mapv(f64::abs), 1e-3);
    }
}

#[test]
fn all_components_diagonalise_the_covariance_and_invert() {
    for (shape, standardise) in [((40, 100), true), ((20, 700), false), ((300, 37), true), ((30, 30), false)]
    {
        let matrix = uneven(shape);
        let projection =
            Pca::new().standardise(standardise).components(1000).fit_matrix(matrix.view()).unwrap();
        let (count, loadings) = (projection.component_count(), projection.loadings());
        let scores = projection.transform(matrix.view()).unwrap();
        assert_eq!(count, shape.1.min(shape.0 - 1));
        assert_close(&loadings.dot(&loadings.t()), &Array2::eye(count), 1e-9);
        let covariance = scores.t().dot(&scores) / (shape.0 - 1) as f64;
        assert_close(&covariance, &Array2::from_diag(&aview1(projection.variances())), 1e-9);
        assert_close(&projection.inverse_transform(scores.view()).unwrap(), &matrix, 1e-9);
        assert_abs_diff_eq!(projection.shares().iter().sum::<f64>(), 1.0, epsilon = 1e-12);
    }
}

#[test]
fn threads_batches_and_memory_order_change_no_bit() {
    for shape in [(40_000, 20), (20, 40_000)] {
        let (matrix, pca) = (uneven(shape), Pca::new().components(3));
        let on = |threads: usize, matrix: &Array2<f64>| -> Projection {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| pca.fit_matrix(matrix.view()).unwrap())
        };
        let mut by_column = Array2::zeros(shape.f());
        by_column.assign(&matrix);
        let projection = on(1, &matrix);
        assert_eq!(projection, on(3, &by_column));
        let together = projection.transform(by_column.view()).unwrap();
        assert_eq!(projection.transform(matrix.slice(s![9..10, ..])).unwrap().row(0), together.row(9));
        assert_close(&together.var_axis(Axis(0), 1.0), projection.variances(), 1e-7);
    }
}

#[test]
fn repeated_and_constant_columns_add_no_component() {
    let mut matrix = uneven((50, 2)).select(Axis(1), &[0, 1, 0, 1, 1]);
    matrix.column_mut(4).fill(0.1);
    let projection = Pca::new().share(1.0).fit_matrix(matrix.view()).unwrap();
    assert_eq!(projection.component_count(), 2);
    assert_close(projection.loadings().column(4), &[0.0, 0.0], 1e-12);

    let flat = Pca::new().fit_matrix(matrix.slice(s![..1, ..])).unwrap();
    assert_eq!((flat.variances(), flat.shares()), (&[0.0][..], vec![0.0]));
}

#[test]
fn a_table_is_inverted_to_its_own_units_and_indicators_are_not_scaled() {
    let table = Table::new([
        Column::numeric("age", [40.0, 50.0, f64::NAN, 80.0]),
        Column::nominal("sex", ["f", "m", "m", "m"]),
    ]);
    let (table, pca) =
        table.and_then(|table| Ok((table.clone(), Pca::new().share(1.0).fit(&table)?))).unwrap();
    assert_eq!(pca.names(), ["age", "age is missing", "sex = m"]);
    assert_close(pca.projection().scales(), &[300f64.sqrt(), 1.0, 1.0], 1e-12);
    let back = pca.projection().inverse_transform(pca.scores(&table).unwrap().view()).unwrap();
    assert_close(back.row(2), &[50.0, 1.0, 1.0], 1e-9);
}

#[test]
fn a_weight_counts_like_copies() {
    for shape in [(30, 4), (8, 20)] {
        let cohort = crate::pca_knn::cohort(&uneven(shape), |row| row % 2);
        let weighted =
            cohort.clone().with_weights((0..shape.0).map(|row| (1 + row % 3) as f64).collect()).unwrap();
        let copied = cohort.select(&Vec::from_iter((0..shape.0).flat_map(|row| vec![row; 1 + row % 3])));
        let [a, b] =
            [weighted, copied].map(|cohort| PcaKnn::new().fit(&cohort).unwrap().pca().projection().clone());
        assert_close(a.variances(), b.variances(), 1e-9);
        assert_close(a.loadings(), b.loadings(), 1e-9);
    }
}

#[test]
fn bad_input_is_named() {
    let problem = |pca: Pca, matrix: Array2<f64>| pca.fit_matrix(matrix.view()).unwrap_err().to_string();
    assert!(
        problem(Pca::new(), array![[1.0, 2.0], [3.0, f64::NAN]]).starts_with("row 1: NaN in matrix column 1")
    );
    assert!(
        problem(Pca::new(), array![[1.0, 2.0], [1e200, 3.0]]).starts_with("row 1: 1e200 in matrix column 0")
    );
    assert!(problem(Pca::new(), Array2::zeros((0, 3))).contains("0 by 3"));
    assert!(problem(Pca::new().components(0), uneven((3, 3))).contains("components"));
    assert!(problem(Pca::new().share(95.0), uneven((3, 3))).contains("variance is 95"));
    let projection = Pca::new().fit_matrix(uneven((9, 3)).view()).unwrap();
    assert!(projection.transform(uneven((1, 4)).view()).is_err());
    assert!(projection.inverse_transform(uneven((1, 4)).view()).is_err());
}

#[cfg(feature = "lapack")]
#[test]
fn lapack_agrees_with_the_rust_solver() {
    for (shape, pca) in [((500, 60), Pca::new()), ((40, 900), Pca::new().standardise(false).share(1.0))] {
        let matrix = uneven(shape);
        let rust = pca.fit_matrix(matrix.view()).unwrap();
        let lapack = pca.solver(sain_infer::PcaSolver::Lapack).fit_matrix(matrix.view()).unwrap();
        assert_ne!(rust, lapack, "two algorithms never agree to the last bit");
        assert_close(rust.variances(), lapack.variances(), 1e-9);
        assert_close(rust.loadings(), lapack.loadings(), 1e-9);
    }
}
