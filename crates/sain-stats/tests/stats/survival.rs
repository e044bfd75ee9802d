use approx::assert_abs_diff_eq;
use sain_core::Labels;
use sain_stats::{
    RiskSets, aalen_johansen, kaplan_meier, log_log_band, normal_quantile, thin_curve, variance,
};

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

#[test]
fn a_curve_stops_at_follow_up_and_no_interval_is_of_no_width() {
    for events in [[true, false, false], [false, true, false], [false, false, true]] {
        let curve = kaplan_meier(&[10.0, 20.0, 60.0], &events, None, 240.0, 0.8).unwrap();
        assert_eq!((curve.horizon, curve.at(61.0)), (60.0, None));
        for interval in curve.interval.into_iter().chain([curve.steps[0].band.unwrap()]) {
            assert!(interval.level == 0.8 && interval.high - interval.low > 0.4, "{interval}");
        }
    }
}

#[test]
fn incidences_and_their_errors_agree_with_lifelines_and_sum_to_one_with_survival() {
    let times = Vec::from_iter((1..=30).map(f64::from));
    let causes = Labels::new((0..30).map(|row| [None, Some("1"), Some("2")][row * 7 / 3 % 3]));
    let curve = aalen_johansen(&times, &causes, None, 30.0, 0.95).unwrap();
    for (cause, incidence, error) in [("1", 0.225637931, 0.081652569), ("2", 0.279017241, 0.090954126)] {
        let found = curve.incidence_at(cause, 20.0).unwrap();
        let free = log_log_band(1.0 - incidence, normal_quantile(0.975) * error, 0.95).unwrap();
        let band = found.band.unwrap();
        let expected = [incidence, 1.0 - free.high, 1.0 - free.low];
        assert_abs_diff_eq!([found.probability, band.low, band.high][..], expected, epsilon = 1e-8);
    }
    for (at, step) in curve.steps.iter().enumerate() {
        let points = Vec::from_iter(curve.incidence.iter().map(|it| it.points[at]));
        assert_abs_diff_eq!(
            step.probability + points[0].probability + points[1].probability,
            1.0,
            epsilon = 1e-12
        );
        assert!(points.iter().all(|point| point.band.is_some_and(|band| band.high > band.low + 0.01)));
    }
}

#[test]
fn thinning_keeps_early_deaths_and_exact_numbers_at_risk() {
    let times = Vec::from_iter((0..8000).map(|row| f64::from(if row < 1200 { row % 3 } else { row })));
    let whole = kaplan_meier(&times, &[true; 8000], None, 8000.0, 0.95).unwrap();
    let thin = thin_curve(whole.clone());
    assert!(thin.steps.len() <= 513);
    assert_abs_diff_eq!(thin.beyond(2.5), 0.85, epsilon = 1e-12);
    assert!(whole.steps.iter().all(|step| (thin.beyond(step.time) - step.probability).abs() <= 0.002));
    assert!(thin.steps.iter().skip(3).all(|step| step.at_risk == 8000.0 - step.time));
}

#[test]
fn the_partial_likelihood_and_its_derivatives_follow_efrons_formula() {
    let rows = || 0..24usize;
    let times = Vec::from_iter(rows().map(|row| (row * 5 % 7) as f64));
    let events = Vec::from_iter(rows().map(|row| row % 4 != 0));
    let weights = Vec::from_iter(rows().map(|row| 0.5 + (row % 3) as f64));
    let direction = Vec::from_iter(rows().map(|row| (row as f64 * 2.1).cos()));
    let scores = |step: f64| Vec::from_iter(rows().map(|row| (row as f64).sin() + step * direction[row]));
    let plain_loss = |scores: Vec<f64>| {
        let (risk, mut loss) = (|row: usize| weights[row] * scores[row].exp(), 0.0);
        for time in (0..7).map(f64::from) {
            let dead = Vec::from_iter(rows().filter(|&row| events[row] && times[row] == time));
            let at_risk: f64 = rows().filter(|&row| times[row] >= time).map(risk).sum();
            let mean =
                |of: &dyn Fn(usize) -> f64| dead.iter().map(|&row| of(row)).sum::<f64>() / dead.len() as f64;
            for (turn, &row) in dead.iter().enumerate() {
                loss += mean(&|row| weights[row]) * (at_risk - turn as f64 * mean(&risk)).ln();
                loss -= weights[row] * scores[row];
            }
        }
        loss
    };
    let sets = RiskSets::new(&times, &events, Some(&weights)).unwrap();
    let (likelihood, mut product) = (sets.likelihood(&scores(0.0)).unwrap(), direction.clone());
    likelihood.times_hessian(&mut product);
    let [below, at, above] = [-1e-3, 0.0, 1e-3].map(|step| plain_loss(scores(step)));
    let along = |vector: &[f64]| sain_stats::dot(vector, &direction);
    assert_abs_diff_eq!(likelihood.loss, at, epsilon = 1e-10);
    assert_abs_diff_eq!(along(&likelihood.gradient()), (above - below) / 2e-3, epsilon = 1e-5);
    assert_abs_diff_eq!(along(&product), (above - 2.0 * at + below) / 1e-6, epsilon = 1e-5);
}
