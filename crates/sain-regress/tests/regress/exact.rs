//! Against the definitions, computed the slow way.

use approx::assert_abs_diff_eq;
use ndarray::{Array1, Array2, ArrayView1, Axis, concatenate, s};
use sain_core::Learner;
use sain_encode::Scaling;
use sain_regress::{Form, InputDoubling, Rbf, Units};
use sain_stats::{Cholesky, mean};

use crate::{cohort, curved, simulated, table, values};

/// Solves the normal equations of a design whose columns have these penalties.
fn ridge(design: &Array2<f64>, y: &[f64], penalties: &[f64]) -> Array1<f64> {
    let products = design.t().dot(design) + Array2::from_diag(&ArrayView1::from(penalties));
    Cholesky::new(products.view()).unwrap().solve(design.t().dot(&ArrayView1::from(y)).view()).unwrap()
}

fn with_ones(x: &Array2<f64>) -> Array2<f64> {
    concatenate![Axis(1), Array2::ones((x.nrows(), 1)), x.view()]
}

fn line() -> Rbf {
    Rbf::paper().centres(0).linear(true).linear_penalty(0.0)
}

#[test]
fn doubling_a_line_is_ordinary_least_squares() {
    let ((x, y), (queries, _)) = (simulated(30, 4, 1, 0.5, curved), simulated(8, 4, 2, 0.0, curved));
    let expected = with_ones(&queries).dot(&ridge(&with_ones(&x), &y, &[0.0; 5])).to_vec();
    let (cohort, queries) = (cohort(&x, &y), table(&queries));
    for form in [Form::Additive, Form::Earlier] {
        let factored = InputDoubling::new().network(line()).form(form).fit(&cohort).unwrap();
        let spelled_out = InputDoubling::over(line()).form(form).fit(&cohort).unwrap();
        assert_abs_diff_eq!(values(&factored, &queries)[..], expected[..], epsilon = 1e-10);
        assert_abs_diff_eq!(values(&spelled_out, &queries)[..], expected[..], epsilon = 1e-10);
    }
}

fn unit(units: Units, a: ArrayView1<f64>, centre: ArrayView1<f64>) -> f64 {
    let ratio = (&a - &centre).pow2().sum() / 0.6f64.powi(2);
    if units == Units::Gaussian { (-ratio / 2.0).exp() } else { (1.0 + ratio).sqrt() }
}

/// With a centre on every row or pair, nothing is left to chance.
fn saturated(units: Units) -> Rbf {
    Rbf::new().scaling(Scaling::None).units(units).centres(100).width(0.6).penalty(0.01).linear_penalty(0.3)
}

#[test]
fn the_plain_network_is_ridge_regression_on_its_units() {
    let ((x, y), (queries, _)) = (simulated(12, 2, 3, 0.2, curved), simulated(5, 2, 4, 0.0, curved));
    for units in [Units::Gaussian, Units::Multiquadric] {
        let design = |rows: &Array2<f64>| {
            let radial =
                Array2::from_shape_fn((rows.nrows(), 12), |(row, at)| unit(units, rows.row(row), x.row(at)));
            concatenate![Axis(1), with_ones(rows), radial]
        };
        let weights = ridge(&design(&x), &y, &[&[0.0, 0.3, 0.3][..], &[0.01; 12]].concat());
        let model = saturated(units).fit(&cohort(&x, &y)).unwrap();
        assert_abs_diff_eq!(
            values(&model, &table(&queries))[..],
            design(&queries).dot(&weights).to_vec()[..],
            epsilon = 1e-9
        );
    }
}

#[test]
fn the_factored_fit_equals_training_on_all_pairs() {
    const N: usize = 7;
    let ((x, y), (queries, _)) = (simulated(N, 2, 5, 0.2, curved), simulated(5, 2, 6, 0.0, curved));
    let pairs = Array2::from_shape_fn((N * N, 4), |(pair, at)| x[[[pair / N, pair % N][at / 2], at % 2]]);
    let differences: Vec<f64> = (0..N * N).map(|pair| y[pair / N] - y[pair % N]).collect();
    for units in [Units::Gaussian, Units::Multiquadric] {
        let features = |a: ArrayView1<f64>, b: ArrayView1<f64>| -> Array1<f64> {
            let pair = concatenate![Axis(0), a, b];
            let radial = pairs.outer_iter().map(|centre| unit(units, pair.view(), centre));
            [1.0, a[0] - b[0], a[1] - b[1]].into_iter().chain(radial).collect()
        };
        let mut design = Array2::zeros((N * N, 3 + N * N));
        for (mut row, pair) in design.outer_iter_mut().zip(pairs.outer_iter()) {
            row.assign(&features(pair.slice(s![..2]), pair.slice(s![2..])));
        }
        // Each row is in 2n pairs, and the penalties are stated against the error summed over rows.
        let penalties = [&[0.0, 0.3, 0.3][..], &[0.01; N * N]].concat();
        let weights =
            ridge(&design, &differences, &Vec::from_iter(penalties.iter().map(|p| p * 2.0 * N as f64)));
        for form in [Form::Additive, Form::Earlier] {
            let answer = |u: ArrayView1<f64>| {
                let forth: f64 = x.outer_iter().map(|a| features(u, a).dot(&weights)).sum();
                let back: f64 = x.outer_iter().map(|a| features(a, u).dot(&weights)).sum();
                mean(&y, None) + if form == Form::Additive { (forth - back) / 2.0 } else { forth } / N as f64
            };
            let model =
                InputDoubling::new().network(saturated(units)).form(form).fit(&cohort(&x, &y)).unwrap();
            let expected: Vec<f64> = queries.outer_iter().map(answer).collect();
            // No outcome is negative, so no answer is.
            let expected = Vec::from_iter(expected.iter().map(|value| value.max(0.0)));
            assert_abs_diff_eq!(values(&model, &table(&queries))[..], expected[..], epsilon = 1e-9);
        }
    }
}

#[test]
fn a_weight_counts_like_copies_of_the_row() {
    let (x, y) = simulated(15, 2, 7, 0.3, curved);
    let learner = InputDoubling::new().network(line().scaling(Scaling::None).linear_penalty(2.0));
    let weighted =
        cohort(&x, &y).with_weights((0..15).map(|row| if row == 4 { 3.0 } else { 1.0 }).collect()).unwrap();
    let copied = cohort(&x, &y).select(&Vec::from_iter((0..15).chain([4, 4])));
    let [a, b] = [weighted, copied].map(|cohort| values(&learner.fit(&cohort).unwrap(), &table(&x)));
    assert_abs_diff_eq!(a[..], b[..], epsilon = 1e-10);
}
