use sain_core::{Interval, NumberEstimate};
use serde::{Deserialize, Serialize};

/// What is known of the values that a numeric outcome can take.
///
/// ```
/// use sain_core::Interval;
/// let days = sain_stats::OutcomeBound::of(&[1.0, 4.0, 12.0]);
/// let estimate = days.estimate(-0.5, Some(Interval::around(-0.5, 3.0, 0.95)));
/// assert_eq!((estimate.value, estimate.interval), (0.0, Some(Interval::new(0.0, 3.0, 0.95))));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OutcomeBound {
    /// Any number.
    #[default]
    None,
    /// 0 or more, as a length of stay or a dose is.
    NeverNegative,
}

impl OutcomeBound {
    /// The bound that all the training outcomes keep.
    pub fn of(outcomes: &[f64]) -> Self {
        if outcomes.iter().any(|&outcome| outcome < 0.0) { Self::None } else { Self::NeverNegative }
    }

    /// The nearest value that the outcome can take.
    pub fn clamp(self, value: f64) -> f64 {
        if self == Self::NeverNegative && value < 0.0 { 0.0 } else { value }
    }

    /// A value and its interval, within the bound. Where the value is raised, the interval's upper end
    /// rises with it, so the interval keeps some width and every possible outcome that it held.
    pub fn estimate(self, value: f64, interval: Option<Interval>) -> NumberEstimate {
        let raised = self.clamp(value);
        let within = |it: Interval| Interval::new(self.clamp(it.low), it.high + (raised - value), it.level);
        NumberEstimate { value: raised, interval: interval.map(within) }
    }
}
