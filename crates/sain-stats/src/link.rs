use crate::{Linear, dot};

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

/// One class's log-odds against all the others, given their softmax scores, and its slope in each score.
///
/// ```
/// assert_eq!(sain_stats::log_odds(&[0.0, 0.0, 0.0], 0), (-(2f64.ln()), vec![1.0, -0.5, -0.5]));
/// ```
///
/// # Panics
/// Unless `class` has a score.
pub fn log_odds(scores: &[f64], class: usize) -> (f64, Vec<f64>) {
    let mut slopes = scores.to_vec();
    slopes[class] = f64::NEG_INFINITY;
    let log_odds = scores[class] - softmax(&mut slopes);
    slopes.iter_mut().for_each(|slope| *slope = -*slope);
    slopes[class] = 1.0;
    (log_odds, slopes)
}

/// The line that meets a convex or concave function both at `base` and at `scores`, given its value and slopes
/// at any point. With it, whatever adds up to the scores adds up to the function too.
///
/// ```
/// use sain_stats::{log_odds, secant};
/// let line = secant(&[0.0, 0.0, 0.0], &[2.0, 1.0, 0.0], |scores| log_odds(scores, 0));
/// assert!((line.score(&[2.0, 1.0, 0.0]) - (2.0 - (1f64.exp() + 1.0).ln())).abs() < 1e-12);
/// ```
pub fn secant(base: &[f64], scores: &[f64], tangent: impl Fn(&[f64]) -> (f64, Vec<f64>)) -> Linear {
    let ((before, first), (after, second)) = (tangent(base), tangent(scores));
    // The change lies between those that the two tangents give, so one mix of them is exact.
    let [by_first, by_second] = [&first, &second].map(|slopes| dot(slopes, scores) - dot(slopes, base));
    let gap = by_first - by_second;
    let mix = if gap == 0.0 { 0.0 } else { ((after - before - by_second) / gap).clamp(0.0, 1.0) };
    let slopes =
        Vec::from_iter(first.iter().zip(&second).map(|(first, second)| second + mix * (first - second)));
    Linear { intercept: before - dot(&slopes, base), slopes }
}

pub(crate) fn highest(scores: &[f64]) -> f64 {
    scores.iter().copied().fold(f64::NEG_INFINITY, f64::max)
}
