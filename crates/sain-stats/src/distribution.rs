use sain_core::Interval;
use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

use crate::Moments;

/// Past this many degrees of freedom, t's quantile comes from its expansion around the normal's.
const NEARLY_NORMAL: f64 = 1e4;

/// `P(Z ≤ z)` for the standard normal distribution.
///
/// ```
/// assert_eq!(sain_stats::normal_cdf(0.0), 0.5);
/// ```
pub fn normal_cdf(z: f64) -> f64 {
    Normal::standard().cdf(z)
}

/// The standard normal quantile; NaN outside [0, 1].
///
/// ```
/// assert!((sain_stats::normal_quantile(0.975) - 1.959963984540054).abs() < 1e-9);
/// ```
pub fn normal_quantile(share: f64) -> f64 {
    if (0.0..=1.0).contains(&share) { Normal::standard().inverse_cdf(share) } else { f64::NAN }
}

/// How many standard errors an interval at this level reaches to either side.
///
/// ```
/// assert!((sain_stats::z_score(0.95) - 1.959963984540054).abs() < 1e-9);
/// ```
pub fn z_score(level: f64) -> f64 {
    normal_quantile(0.5 + level / 2.0)
}

/// The quantile of Student's t; NaN outside [0, 1] or without positive degrees of freedom.
///
/// ```
/// assert!((sain_stats::t_quantile(0.975, 9.0) - 2.262157162798205).abs() < 1e-9);
/// ```
pub fn t_quantile(share: f64, freedom: f64) -> f64 {
    let z = normal_quantile(share);
    match StudentsT::new(0.0, 1.0, freedom) {
        Err(_) => f64::NAN,
        Ok(_) if !z.is_finite() => z,
        Ok(_) if freedom > NEARLY_NORMAL => z + (z.powi(3) + z) / (4.0 * freedom),
        Ok(t) => t.inverse_cdf(share),
    }
}

/// The two-sided p-value of a t statistic.
///
/// ```
/// assert!((sain_stats::t_p_value(2.262157162798205, 9.0) - 0.05).abs() < 1e-9);
/// ```
pub fn t_p_value(t: f64, freedom: f64) -> f64 {
    match StudentsT::new(0.0, 1.0, freedom) {
        Ok(distribution) if !t.is_nan() => 2.0 * distribution.cdf(-t.abs()),
        _ => f64::NAN,
    }
}

/// The interval `centre ± t · standard_error`.
///
/// ```
/// assert_eq!(sain_stats::t_interval(10.0, 1.0, 9.0, 0.95).to_string(), "7.738 to 12.262");
/// ```
pub fn t_interval(centre: f64, standard_error: f64, freedom: f64, level: f64) -> Interval {
    let reach = t_quantile(0.5 + level / 2.0, freedom) * standard_error;
    Interval::around(centre, reach, level)
}

/// Wilson's interval for a share of `successes` in `trials`; all of [0, 1] without trials.
///
/// ```
/// assert_eq!(sain_stats::wilson(2.0, 7.0, 0.95).to_string(), "0.082 to 0.641");
/// ```
pub fn wilson(successes: f64, trials: f64, level: f64) -> Interval {
    if trials <= 0.0 {
        return Interval { low: 0.0, high: 1.0, level };
    }
    let (z, share) = (z_score(level), (successes / trials).clamp(0.0, 1.0));
    let centre = (share * trials + z * z / 2.0) / (trials + z * z);
    let reach = z * (share * (1.0 - share) * trials + z * z / 4.0).sqrt() / (trials + z * z);
    Interval { low: (centre - reach).max(0.0).min(share), high: (centre + reach).min(1.0).max(share), level }
}

/// The result of a t test.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TTest {
    /// The statistic, which is positive when the first mean is the greater.
    pub t: f64,
    /// Its degrees of freedom.
    pub freedom: f64,
}

impl TTest {
    /// The two-sided p-value.
    pub fn p_value(&self) -> f64 {
        t_p_value(self.t, self.freedom)
    }
}

/// Welch's test of two means; `None` unless each side has more than one record and one has spread.
///
/// ```
/// use sain_stats::{Moments, welch};
/// let test = welch(&Moments::of(&[0.6, 0.7, 0.9], None), &Moments::of(&[0.1, 0.2, 0.3], None));
/// assert!(test.is_some_and(|test| (test.t - 5.05964426).abs() < 1e-8));
/// ```
pub fn welch(a: &Moments, b: &Moments) -> Option<TTest> {
    let (of_a, of_b) = (a.variance() / a.weight(), b.variance() / b.weight());
    let total = of_a + of_b;
    (a.weight() > 1.0 && b.weight() > 1.0 && total > 0.0).then(|| TTest {
        t: (a.mean() - b.mean()) / total.sqrt(),
        freedom: 1.0
            / ((of_a / total).powi(2) / (a.weight() - 1.0) + (of_b / total).powi(2) / (b.weight() - 1.0)),
    })
}
