//! The two lipid tables of J.-C. Franchitti's lecture on healthcare applications: triglyceride,
//! cholesterol, HDL, LDL and whether the patient has hyperlipaemia.

use approx::assert_abs_diff_eq;
use sain_core::Result;
use sain_stats::ndarray::{aview2, s};
use sain_stats::{FittedLogistic, Logistic};

const SEPARABLE: [[f64; 5]; 14] = [
    [3.62, 7.0, 2.75, 3.13, 1.0],
    [1.65, 6.06, 1.1, 5.15, 1.0],
    [1.81, 6.62, 1.62, 4.8, 1.0],
    [2.26, 5.58, 1.67, 3.49, 1.0],
    [2.65, 5.89, 1.29, 3.83, 1.0],
    [1.88, 5.4, 1.27, 3.83, 1.0],
    [5.57, 6.12, 0.98, 3.4, 1.0],
    [6.13, 1.0, 4.14, 1.65, 0.0],
    [5.97, 1.06, 4.67, 2.82, 0.0],
    [6.27, 1.17, 4.43, 1.22, 0.0],
    [4.87, 1.47, 3.04, 2.22, 0.0],
    [6.2, 1.53, 4.16, 2.84, 0.0],
    [5.54, 1.36, 3.63, 1.01, 0.0],
    [3.24, 1.35, 1.82, 0.97, 0.0],
];
const OVERLAPPING: [[f64; 5]; 20] = [
    [3.07, 5.45, 0.9, 4.02, 1.0],
    [0.57, 3.59, 1.43, 2.14, 0.0],
    [2.24, 6.0, 1.27, 4.43, 1.0],
    [1.95, 6.18, 1.57, 4.16, 1.0],
    [0.87, 4.96, 1.36, 3.61, 0.0],
    [8.11, 5.08, 0.73, 2.05, 1.0],
    [1.33, 5.73, 1.88, 3.71, 1.0],
    [7.77, 3.84, 0.53, 1.63, 1.0],
    [8.84, 6.09, 0.95, 2.28, 0.0],
    [4.17, 5.87, 1.33, 3.61, 1.0],
    [1.52, 6.11, 1.29, 4.58, 1.0],
    [1.11, 4.62, 1.63, 2.85, 0.0],
    [1.67, 5.11, 1.64, 3.06, 0.0],
    [0.87, 3.45, 1.25, 1.92, 0.0],
    [0.61, 4.05, 1.87, 2.05, 0.0],
    [9.96, 4.57, 0.53, 1.73, 1.0],
    [1.38, 5.61, 1.77, 3.62, 0.0],
    [1.65, 5.1, 1.77, 3.16, 0.0],
    [1.22, 5.71, 1.53, 3.93, 1.0],
    [1.65, 5.24, 1.47, 3.41, 1.0],
];

fn fit(rows: &[[f64; 5]], penalty: f64) -> Result<FittedLogistic> {
    let classes: Vec<usize> = rows.iter().map(|row| row[4] as usize).collect();
    Logistic::new().penalty(penalty).fit(aview2(rows).slice(s![.., ..4]), &classes, 2, None)
}

#[test]
fn the_penalised_fit_has_the_reference_values() {
    let fit = fit(&SEPARABLE, 1.0).unwrap();
    assert_abs_diff_eq!(fit.lines[0].intercept, -2.611242, epsilon = 1e-6);
    assert_abs_diff_eq!(fit.lines[0].slopes[..], [-0.324669, 1.001241, -0.354649, 0.406700], epsilon = 1e-6);
    assert_abs_diff_eq!(fit.probabilities(&[3.16, 5.20, 0.97, 3.49])[1], 0.933679, epsilon = 1e-6);
}

#[test]
fn the_unpenalised_fit_has_the_reference_values() {
    let fit = fit(&OVERLAPPING, 0.0).unwrap();
    assert_abs_diff_eq!(fit.lines[0].intercept, -26.6457, epsilon = 1e-4);
    assert_abs_diff_eq!(fit.lines[0].slopes[..], [5.2370, -12.0960, 9.4448, 19.4054], epsilon = 1e-4);
}

#[test]
fn separable_classes_have_no_unpenalised_fit() {
    assert!(fit(&SEPARABLE, 0.0).unwrap_err().to_string().contains("give a penalty"));
}
