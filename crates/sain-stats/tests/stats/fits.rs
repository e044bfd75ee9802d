use approx::assert_abs_diff_eq;
use sain_stats::ndarray::{Array2, Axis, array};
use sain_stats::{Cholesky, Cox, Eigen, Logistic, Ridge, gram};

const SHAPES: [(usize, usize); 2] = [(40, 3), (12, 30)];

/// Uneven, weighted data that a formula gives in any language.
struct Data {
    x: Array2<f64>,
    weights: Vec<f64>,
    targets: Vec<f64>,
    classes: Vec<usize>,
}

fn data(shape: (usize, usize)) -> Data {
    let cell = |(i, j)| (((i + 1) * (j + 2)) as f64 * 0.7 + (j * j) as f64).sin() * (1 + j % 3) as f64;
    let (x, rows) = (Array2::from_shape_fn(shape, cell), || 0..shape.0);
    Data {
        weights: rows().map(|i| (1 + i % 3) as f64).collect(),
        targets: rows().map(|i| (i as f64 * 1.3).cos() + x[[i, 0]]).collect(),
        classes: rows().map(|i| (i * 7 / 3 + usize::from(x[[i, 0]] > 0.0)) % 4).collect(),
        x,
    }
}

#[test]
fn ridge_agrees_with_scikit_learn_on_tall_and_wide_data() {
    let expected = [
        [0.021067885, 0.875089658, -0.006235634, 0.06871662],
        [0.047447037, 0.136724781, -0.014285549, 0.023847817],
    ];
    for (Data { x, weights, targets, .. }, expected) in SHAPES.map(data).into_iter().zip(expected) {
        let line = Ridge::new(x.view(), Some(&weights)).unwrap().fit(&targets, 2.0).unwrap();
        assert_abs_diff_eq!(line.intercept, expected[0], epsilon = 1e-8);
        assert_abs_diff_eq!(line.slopes[..3], expected[1..], epsilon = 1e-8);
    }
}

#[test]
fn leave_one_out_residuals_equal_those_of_refitting() {
    for Data { x, weights, targets, .. } in SHAPES.map(data) {
        let best = Ridge::new(x.view(), Some(&weights)).unwrap().best(&targets, &[0.1, 3.0, 1e4]).unwrap();
        for row in 0..targets.len() {
            let mut without = weights.clone();
            without[row] = 0.0;
            let line = Ridge::new(x.view(), Some(&without)).unwrap().fit(&targets, best.penalty).unwrap();
            assert_abs_diff_eq!(
                best.residuals[row],
                targets[row] - line.scores(x.view())[row],
                epsilon = 1e-9
            );
        }
    }
}

#[test]
fn logistic_regression_agrees_with_scikit_learn_on_tall_and_wide_data() {
    let expected = [
        ([0.216031249, 0.285720972, 0.229682589, 0.26856519], 0.555294348),
        ([0.007649278, 0.800747163, 0.185071873, 0.006531686], 0.583452951),
    ];
    for (Data { x, weights, classes, .. }, (of_four, of_two)) in SHAPES.map(data).into_iter().zip(expected) {
        let (first, logistic) = (x.row(0).to_vec(), Logistic::new().penalty(0.5));
        let path = logistic.path(x.view(), &classes, 4, Some(&weights), &[0.01, 0.5, 30.0]).unwrap();
        assert_abs_diff_eq!(path[1].probabilities(&first)[..], of_four, epsilon = 1e-7);
        let odd: Vec<usize> = classes.iter().map(|class| class % 2).collect();
        let fit = logistic.fit(x.view(), &odd, 2, Some(&weights)).unwrap();
        assert_abs_diff_eq!(fit.probabilities(&first)[1], of_two, epsilon = 1e-7);
    }
}

/// The slopes are those of `ties="efron"`, and the baseline is Efron's sum written out in NumPy.
#[test]
fn cox_agrees_with_scikit_survival_on_tall_and_wide_data() {
    let expected = [
        ([-1.296079615, 0.020249292, -0.031411378], 0.759161269),
        ([-0.493720219, -0.142310626, 0.009515951], 0.999728253),
    ];
    for (Data { x, targets, .. }, (slopes, survival)) in SHAPES.map(data).into_iter().zip(expected) {
        let times: Vec<f64> = targets.iter().map(|y| (3.0 * (y + 3.0)).round()).collect();
        let events: Vec<bool> = (0..times.len()).map(|row| row % 4 != 0).collect();
        let fit = Cox::new().penalty(0.5).fit(x.view(), &times, &events, None).unwrap();
        assert_abs_diff_eq!(fit.line.slopes[..3], slopes, epsilon = 1e-6);
        let curve = fit.baseline.curve(fit.line.scores(x.view())[0], 20.0);
        assert_abs_diff_eq!(curve.beyond(10.0), survival, epsilon = 1e-6);
    }
}

#[test]
fn an_offset_along_a_column_comes_off_its_slope() {
    let Data { x, classes, targets, .. } = data(SHAPES[0]);
    let (odd, offsets) = (Vec::from_iter(classes.iter().map(|class| class % 2)), x.column(1).to_vec());
    let slope =
        |logistic: Logistic| logistic.penalty(0.0).fit(x.view(), &odd, 2, None).unwrap().lines[0].slopes[1];
    assert_abs_diff_eq!(
        slope(Logistic::new().offsets(&offsets)),
        slope(Logistic::new()) - 1.0,
        epsilon = 1e-7
    );
    let slope =
        |cox: Cox| cox.penalty(0.0).fit(x.view(), &targets, &[true; 40], None).unwrap().line.slopes[1];
    assert_abs_diff_eq!(slope(Cox::new().offsets(&offsets)), slope(Cox::new()) - 1.0, epsilon = 1e-7);
}

#[test]
fn degenerate_inputs_have_a_defined_result() {
    for x in [Array2::from_elem((3, 2), 0.1), Array2::zeros((3, 0)), Array2::ones((3, 9))] {
        let row = x.row(0).to_vec();
        assert_eq!(Ridge::new(x.view(), None).unwrap().fit(&[1.0, 2.0, 6.0], 0.0).unwrap().score(&row), 3.0);
        let fit = Logistic::new().fit(x.view(), &[0, 2, 2], 3, None).unwrap();
        assert_abs_diff_eq!(fit.probabilities(&row)[..], [1.0 / 3.0, 0.0, 2.0 / 3.0], epsilon = 1e-9);
        assert_eq!(Logistic::new().fit(x.view(), &[0; 3], 1, None).unwrap().probabilities(&row), [1.0]);
        let censored = Cox::new().fit(x.view(), &[0.0, 1.0, 1.0], &[false; 3], None).unwrap();
        assert_eq!(censored.baseline.curve(censored.line.score(&row), 1.0).expected_time(), 1.0);
    }
    for x in [array![[f64::NAN], [1.0]], array![[1e200], [-1e200]], Array2::zeros((0, 1))] {
        assert!(Ridge::new(x.view(), None).is_err());
        assert!(Logistic::new().fit(x.view(), &[0, 1][..x.nrows()], 2, None).is_err());
    }
}

#[test]
fn decompositions_rebuild_their_matrix() {
    let x = data((150, 140)).x;
    let matrix = gram(x.view()) + Array2::<f64>::eye(140);
    let close = |a: Array2<f64>, b: &Array2<f64>| (a - b).iter().all(|gap| gap.abs() < 1e-8);
    assert!(close(x.t().dot(&x) + Array2::<f64>::eye(140), &matrix));
    let Eigen { values, vectors } = Eigen::new(matrix.view()).unwrap();
    assert!(close((&vectors * &values).dot(&vectors.t()), &matrix));
    let factor = Cholesky::new(matrix.view()).unwrap();
    assert!(close(factor.inverse().dot(&matrix), &Array2::eye(140)));
    let solved = factor.solve(matrix.sum_axis(Axis(1)).view()).unwrap();
    assert!(solved.iter().all(|one| (one - 1.0).abs() < 1e-8));
    assert_abs_diff_eq!(factor.log_determinant(), values.mapv(f64::ln).sum(), epsilon = 1e-8);
    assert!(Cholesky::new(array![[1.0, 2.0], [2.0, 1.0]].view()).is_err());
}
