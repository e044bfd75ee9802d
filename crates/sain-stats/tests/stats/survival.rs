use approx::assert_abs_diff_eq;
use sain_stats::{kaplan_meier, normal_quantile, variance};

const TIMES: [f64; 9] = [12.3, 15.0, 68.0, 1.4, 40.5, 97.2, 97.2, 55.7, 63.7];

#[test]
fn without_censoring_the_curve_is_the_papers() {
    let curve = kaplan_meier(&TIMES, &[true; 9], None, 97.2, 0.95).unwrap();
    assert_abs_diff_eq!(curve.expected_time(), 50.1111, epsilon = 1e-4);
    let shares = [curve.at_least(60.0), curve.at_least(68.0), curve.mass_at(97.2)];
    assert_abs_diff_eq!(shares[..], [4.0 / 9.0, 3.0 / 9.0, 2.0 / 9.0], epsilon = 1e-12);
    // Greenwood's variance of an uncensored mean is the sample's variance over n, divided by n.
    let reach = normal_quantile(0.975) * (variance(&TIMES, None) * 8.0 / 81.0).sqrt();
    assert_abs_diff_eq!(curve.interval.unwrap().high, curve.expected_time() + reach, epsilon = 1e-9);

    let six = [0.0, 1.0, 1.0, 0.0, 1.0, 1.0, 1.0, 1.0, 0.0];
    let curve = kaplan_meier(&TIMES, &[true; 9], Some(&six), 97.2, 0.95).unwrap();
    assert_abs_diff_eq!(curve.expected_time(), 62.2667, epsilon = 1e-4);
    assert_abs_diff_eq!(curve.at_least(45.0), 4.0 / 6.0, epsilon = 1e-12);
    assert_eq!(curve.at_least(100.0), 0.0);
}

#[test]
fn a_censored_curve_and_its_band_agree_with_scikit_survival() {
    let events = [1, 0, 1, 1, 0, 1, 0, 1, 1].map(|event| event == 1);
    let curve = kaplan_meier(&TIMES, &events, None, 97.2, 0.95).unwrap();
    let values = [curve.beyond(60.0), curve.beyond(68.0), curve.expected_time()];
    assert_abs_diff_eq!(values[..], [0.622222, 0.311111, 60.913333], epsilon = 1e-6);
    let step = curve.step_before(60.0).unwrap();
    let band = step.band.unwrap();
    assert_abs_diff_eq!(
        [band.low, band.high, step.at_risk][..],
        [0.213151813, 0.864475985, 5.0],
        epsilon = 1e-8
    );
}
