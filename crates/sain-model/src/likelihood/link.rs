//! How a score stands for a number.

use serde::{Deserialize, Serialize};

/// The expected number at each score, in standard deviations from the cohort's mean. Both are 0 together, with slope 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Link {
    Identity,
    /// For a skewed outcome that is never negative: the hyperbola `(u + √(u² + bend)) / 2`, in units of the mean.
    /// It nears 0 from above and rises to a straight line. With a bend of 4, effects near the mean multiply.
    Positive {
        /// The cohort's mean over its standard deviation.
        ratio: f64,
        bend: f64,
    },
}

impl Link {
    #[inline]
    pub(crate) fn mean(self, score: f64) -> f64 {
        let Self::Positive { ratio, bend } = self else { return score };
        (hyperbola(score / ratio, bend).0 - 1.0) * ratio
    }

    /// The slope of the mean, which the outcome's variance is taken to follow.
    #[inline]
    pub(crate) fn slope(self, score: f64) -> f64 {
        let Self::Positive { ratio, bend } = self else { return 1.0 };
        hyperbola(score / ratio, bend).1
    }
}

/// The height and the slope, moved and stretched so that both are 1 at 0.
#[inline]
fn hyperbola(x: f64, bend: f64) -> (f64, f64) {
    let stretch = 1.0 + bend / 4.0;
    let u = 1.0 - bend / 4.0 + x * stretch;
    let root = (u * u + bend).sqrt();
    let height = (u + root) / 2.0;
    (height, height / root * stretch)
}
