/// The probability that has these log-odds.
///
/// ```
/// assert_eq!((sain_stats::sigmoid(0.0), sain_stats::sigmoid(-1000.0)), (0.5, 0.0));
/// ```
#[inline]
pub fn sigmoid(log_odds: f64) -> f64 {
    1.0 / (1.0 + (-log_odds).exp())
}

/// The log-odds of a probability; infinite at 0 and 1.
///
/// ```
/// assert_eq!(sain_stats::logit(0.75), 3f64.ln());
/// ```
#[inline]
pub fn logit(probability: f64) -> f64 {
    (probability / (1.0 - probability)).ln()
}

/// `ln(1 + eˣ)`, without overflow.
///
/// ```
/// assert_eq!(sain_stats::softplus(1000.0), 1000.0);
/// ```
#[inline]
pub fn softplus(x: f64) -> f64 {
    x.max(0.0) + (-x.abs()).exp().ln_1p()
}

/// `ln Σ eˣ`, without overflow.
///
/// ```
/// assert_eq!(sain_stats::log_sum_exp(&[1000.0, 1000.0]), 1000.0 + 2f64.ln());
/// ```
pub fn log_sum_exp(scores: &[f64]) -> f64 {
    let highest = highest(scores);
    match highest.is_finite() {
        true => highest + scores.iter().map(|score| (score - highest).exp()).sum::<f64>().ln(),
        false => highest,
    }
}

/// Turns scores into probabilities in place, and returns their [`log_sum_exp`].
///
/// ```
/// let mut scores = [1000.0, 1000.0];
/// sain_stats::softmax(&mut scores);
/// assert_eq!(scores, [0.5, 0.5]);
/// ```
pub fn softmax(scores: &mut [f64]) -> f64 {
    let highest = highest(scores);
    for score in scores.iter_mut() {
        // The comparison keeps infinite scores from giving NaN.
        *score = if *score == highest { 1.0 } else { (*score - highest).exp() };
    }
    let total: f64 = scores.iter().sum();
    scores.iter_mut().for_each(|score| *score /= total);
    highest + total.ln()
}

pub(crate) fn highest(scores: &[f64]) -> f64 {
    scores.iter().copied().fold(f64::NEG_INFINITY, f64::max)
}
