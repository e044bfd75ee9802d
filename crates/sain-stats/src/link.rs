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

/// One class's log-odds against all the others, as a line in the classes' softmax scores that is exact both
/// at `base` and at `scores`. With it, whatever adds up to the scores adds up to the log-odds too.
///
/// ```
/// let line = sain_stats::log_odds_line(&[0.0, 0.0, 0.0], &[2.0, 1.0, 0.0], 0);
/// assert!((line.score(&[2.0, 1.0, 0.0]) - (2.0 - (1f64.exp() + 1.0).ln())).abs() < 1e-12);
/// ```
///
/// # Panics
/// Unless `class` is below the length of both.
pub fn log_odds_line(base: &[f64], scores: &[f64], class: usize) -> Linear {
    let tangent = |scores: &[f64]| {
        let mut slopes = scores.to_vec();
        slopes[class] = f64::NEG_INFINITY;
        let log_odds = scores[class] - softmax(&mut slopes);
        slopes.iter_mut().for_each(|slope| *slope = -*slope);
        slopes[class] = 1.0;
        (log_odds, slopes)
    };
    let ((before, first), (after, second)) = (tangent(base), tangent(scores));
    // The log-odds are concave, so their change lies between those that the two tangents give.
    let [most, least] = [&first, &second].map(|slopes| dot(slopes, scores) - dot(slopes, base));
    let mix = if most > least { ((after - before - least) / (most - least)).clamp(0.0, 1.0) } else { 0.0 };
    let slopes =
        Vec::from_iter(first.iter().zip(&second).map(|(first, second)| second + mix * (first - second)));
    Linear { intercept: before - dot(&slopes, base), slopes }
}

pub(crate) fn highest(scores: &[f64]) -> f64 {
    scores.iter().copied().fold(f64::NEG_INFINITY, f64::max)
}
