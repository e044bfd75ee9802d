use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use sain_stats::ndarray::{Array1, Array2, array};
use sain_stats::{Eigen, gram};

#[track_caller]
fn check(matrix: Array2<f64>) {
    let Eigen { values, vectors } = Eigen::new(matrix.view()).unwrap();
    let greatest = |cells: Array2<f64>| cells.abs().into_iter().max_by(f64::total_cmp).unwrap_or(0.0);
    assert!(
        greatest(matrix.dot(&vectors) - &vectors * &values) <= 1e-13 * greatest(matrix.clone()),
        "{matrix}"
    );
    assert!(greatest(gram(vectors.view()) - Array2::<f64>::eye(values.len())) < 1e-13, "{matrix}");
    assert!(values.iter().is_sorted_by(|a, b| a >= b));
}

#[test]
fn unevenly_scaled_and_rank_deficient_matrices_are_decomposed_to_rounding_error() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    for (rows, columns, trials) in [(9, 2, 200), (40, 3, 500), (40, 6, 1500), (3, 12, 200), (20, 40, 20)] {
        for _ in 0..trials {
            let x = Array2::from_shape_simple_fn((rows, columns), || rng.random_range(-1.0..1.0));
            let spread = rng.random_range(0.5..8.0);
            let scales = Array1::from_shape_simple_fn(columns, || 10f64.powf(-spread * rng.random::<f64>()));
            check(gram((x * scales).view()));
        }
    }
}

#[test]
fn special_matrices_are_decomposed() {
    check(Array2::zeros((0, 0)));
    check(array![[-3.0]]);
    check(array![[1.0, 1e-15], [1e-15, 1.3]]);
    check(array![[0.0, 1e-200], [1e-200, 0.0]]);
    check(Array2::eye(5));
    check(Array2::from_elem((30, 30), 1e200));
    // Wilkinson's matrix, whose eigenvalues come in very close pairs.
    check(Array2::from_shape_fn(
        (21, 21),
        |(i, j)| if i == j { i.abs_diff(10) } else { (i.abs_diff(j) == 1).into() } as f64,
    ));
}
