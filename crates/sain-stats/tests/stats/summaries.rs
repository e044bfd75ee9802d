use approx::assert_abs_diff_eq;
use sain_stats::{Moments, pearson, quantile, quantile_of_sorted, t_quantile, variance, welch};

#[test]
fn whole_weights_equal_repeated_rows() {
    let (a, b, weights) = ([7.0, 1.0, 4.0, 2.0], [3.0, 0.0, 5.0, 1.0], [1.0, 3.0, 2.0, 1.0]);
    let (many_a, many_b) = ([1.0, 1.0, 1.0, 2.0, 4.0, 4.0, 7.0], [0.0, 0.0, 0.0, 1.0, 5.0, 5.0, 3.0]);
    assert_abs_diff_eq!(variance(&a, Some(&weights)), variance(&many_a, None), epsilon = 1e-12);
    let correlation = pearson(&a, &b, Some(&weights)).unwrap();
    assert_abs_diff_eq!(correlation, pearson(&many_a, &many_b, None).unwrap(), epsilon = 1e-12);
    for share in (0..=20).map(|step| f64::from(step) / 20.0) {
        assert_abs_diff_eq!(
            quantile(&a, Some(&weights), share),
            quantile_of_sorted(&many_a, share),
            epsilon = 1e-12
        );
    }
}

#[test]
fn a_constant_has_no_spread_and_no_correlation() {
    assert_eq!(variance(&[0.1; 7], Some(&[0.3; 7])), 0.0);
    assert_eq!(pearson(&[0.1; 3], &[1.0, 2.0, 3.0], None), None);
    assert!(quantile(&[f64::NAN], None, 0.5).is_nan());
}

#[test]
fn t_tests_and_quantiles_agree_with_scipy() {
    let test = welch(&Moments::of(&[0.6, 0.7, 0.9], None), &Moments::of(&[0.1, 0.2, 0.3], None)).unwrap();
    assert_abs_diff_eq!([test.freedom, test.p_value()][..], [3.448275862, 0.010555091], epsilon = 1e-9);
    let quantiles = [1.0, 2.5, 300.0, 9000.0, 20000.0].map(|freedom| t_quantile(0.975, freedom));
    let expected = [12.706204736, 3.574654842, 1.967903011, 1.960227605, 1.960082605];
    assert_abs_diff_eq!(quantiles[..], expected, epsilon = 1e-7);
}
