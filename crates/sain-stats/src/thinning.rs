//! Keeps a curve small however many events lie behind it, by leaving out its smallest steps.

use sain_core::SurvivalEstimate;

/// A curve with no more steps than this is kept whole. A longer one keeps about this many at most.
const MOST_STEPS: usize = 512;

/// Which of a falling curve's `count` steps to keep, given the `probability` after each.
///
/// A step is kept once the curve has fallen, since the last one kept, by more than a 512th of its whole
/// fall. So the thinned curve is exact at the steps kept, which include the last, and between them it is
/// at most 0.002 too high. Only a few steps of a long curve are looked at.
///
/// ```
/// let kept = sain_stats::steps_to_keep(100_000, |step| 0.85 - step as f64 * 5e-6);
/// assert!(kept[0] == 0 && kept.len() <= 513);
/// ```
pub fn steps_to_keep(count: usize, probability: impl Fn(usize) -> f64) -> Vec<usize> {
    if count <= MOST_STEPS {
        return Vec::from_iter(0..count);
    }
    let tolerance = (1.0 - probability(count - 1)) / MOST_STEPS as f64;
    let (mut kept, mut level, mut first) = (Vec::new(), 1.0, 0);
    while first < count {
        // Doubling, and then halving, finds the first step that has fallen far enough.
        let has_fallen = |step: usize| step == count - 1 || level - probability(step) > tolerance;
        let (mut last, mut stride) = (first, 1);
        while !has_fallen(last) {
            (first, last, stride) = (last + 1, (last + stride).min(count - 1), stride * 2);
        }
        while first < last {
            let middle = first.midpoint(last);
            if has_fallen(middle) { last = middle } else { first = middle + 1 }
        }
        kept.push(last);
        (level, first) = (probability(last), last + 1);
    }
    kept
}

/// A curve with only its [`steps_to_keep`]. No incidence moves by more than survival does.
pub fn thin_curve(mut curve: SurvivalEstimate) -> SurvivalEstimate {
    let kept = steps_to_keep(curve.steps.len(), |step| curve.steps[step].probability);
    curve.steps = kept.iter().map(|&step| curve.steps[step]).collect();
    for incidence in &mut curve.incidence {
        incidence.points = kept.iter().map(|&step| incidence.points[step]).collect();
    }
    curve
}
