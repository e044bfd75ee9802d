use crate::{Patients, rising_order};

/// The size that a new patient's error stays within, at a given level, judged from held-out errors.
///
/// A new error is as likely to take any rank among the `n + 1`, so this is the error of rank
/// `⌈(n + 1) · level⌉`. Here `n` counts patients: the rows of one patient share one place.
///
/// ```
/// use sain_stats::ConformalQuantile;
/// let errors = Vec::from_iter((1..=20).map(f64::from));
/// assert_eq!(ConformalQuantile::new(&errors, None, None, 0.9).value, Some(19.0));
///
/// let five_patients = Vec::from_iter((0..20).map(|row| row / 4));
/// let quantile = ConformalQuantile::new(&errors, None, Some(&five_patients), 0.9);
/// assert_eq!((quantile.value, quantile.patients), (None, 5));
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ConformalQuantile {
    /// The quantile, unless there are too few patients for the level, or it is infinite.
    pub value: Option<f64>,
    /// The patients who have an error.
    pub patients: usize,
}

impl ConformalQuantile {
    /// The quantile of `errors`, which are sizes and have no sign. NaN is skipped.
    ///
    /// # Panics
    /// If there are fewer `weights` or `groups` than errors.
    pub fn new(errors: &[f64], weights: Option<&[f64]>, groups: Option<&[usize]>, level: f64) -> Self {
        let order = rising_order(errors);
        let groups = groups.map(|groups| Vec::from_iter(order.iter().map(|&row| groups[row])));
        let weights = weights.map(|weights| Vec::from_iter(order.iter().map(|&row| weights[row])));
        let patients = Patients::new(order.len(), groups.as_deref());
        let (shares, count) = (patients.shared_weights(weights.as_deref()), patients.len() as f64);

        // The small step keeps a product such as 20 × 0.95 from being rounded up to 20.
        let rank = ((count + 1.0) * level - 1e-9).ceil().max(1.0);
        let mut unmet = shares.iter().sum::<f64>() * rank / count * (1.0 - 1e-10);
        let mut value = None;
        for (&row, share) in order.iter().zip(shares) {
            unmet -= share;
            if unmet <= 0.0 {
                value = Some(errors[row]).filter(|error| error.is_finite());
                break;
            }
        }
        Self { value, patients: patients.len() }
    }

    /// The fewest patients who give a quantile at this level: 19 for 0.95.
    pub fn patients_needed(level: f64) -> usize {
        (level / (1.0 - level) - 1e-9).ceil().max(1.0) as usize
    }
}
