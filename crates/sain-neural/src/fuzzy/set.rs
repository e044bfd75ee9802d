use serde::{Deserialize, Serialize};

/// How far each number belongs to a notion such as "old", from 0 to 1.
///
/// ```
/// use sain_neural::FuzzySet;
/// assert_eq!(FuzzySet::Triangle(40.0, 50.0, 70.0).membership(65.0), 0.25);
/// assert_eq!(FuzzySet::Rising(60.0, 80.0).membership(95.0), 1.0);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FuzzySet {
    /// The left foot, the peak and the right foot.
    Triangle(f64, f64, f64),
    /// The left foot, the two ends of the top, and the right foot.
    Trapezoid(f64, f64, f64, f64),
    /// A trapezoid open to the right: 0 up to the first number, and 1 from the second.
    Rising(f64, f64),
    /// A trapezoid open to the left: 1 up to the first number, and 0 from the second.
    Falling(f64, f64),
    /// A bell with this centre and standard deviation.
    Gaussian(f64, f64),
}

enum Outline {
    Corners([f64; 4]),
    Bell { centre: f64, spread: f64 },
}

impl FuzzySet {
    /// A bell is below 1e-13 beyond this many standard deviations.
    const BELL_REACH: i32 = 8;
    const BELL_KNOTS_PER_SPREAD: i32 = 32;

    fn outline(&self) -> Outline {
        const FAR: f64 = f64::INFINITY;
        match *self {
            Self::Triangle(left, peak, right) => Outline::Corners([left, peak, peak, right]),
            Self::Trapezoid(a, b, c, d) => Outline::Corners([a, b, c, d]),
            Self::Rising(foot, top) => Outline::Corners([foot, top, FAR, FAR]),
            Self::Falling(top, foot) => Outline::Corners([-FAR, -FAR, top, foot]),
            Self::Gaussian(centre, spread) => Outline::Bell { centre, spread },
        }
    }

    /// How far `value` belongs to the set.
    pub fn membership(&self, value: f64) -> f64 {
        match self.outline() {
            Outline::Corners([_, b, c, _]) if (b..=c).contains(&value) => 1.0,
            Outline::Corners([a, b, _, _]) if a < value && value < b => (value - a) / (b - a),
            Outline::Corners([_, _, c, d]) if c < value && value < d => (d - value) / (d - c),
            Outline::Corners(_) => 0.0,
            Outline::Bell { centre, spread } => (-0.5 * ((value - centre) / spread).powi(2)).exp(),
        }
    }

    pub(super) fn is_valid(&self) -> bool {
        match *self {
            Self::Triangle(a, b, c) => Self::Trapezoid(a, b, b, c).is_valid(),
            Self::Trapezoid(a, b, c, d) => [a, b, c, d].is_sorted() && a < d && (d - a).is_finite(),
            Self::Rising(a, b) | Self::Falling(a, b) => a <= b && (b - a).is_finite(),
            Self::Gaussian(centre, spread) => spread > 0.0 && (centre.abs() + 40.0 * spread).is_finite(),
        }
    }

    /// The ends of the stretch where membership is at least `height`, which is above 0.
    pub(super) fn cut(&self, height: f64) -> (f64, f64) {
        let towards =
            |top: f64, foot: f64| if top == foot { top } else { top + (foot - top) * (1.0 - height) };
        match self.outline() {
            Outline::Corners([a, b, c, d]) => (towards(b, a), towards(c, d)),
            Outline::Bell { centre, spread } => {
                let reach = spread * (-2.0 * height.ln()).sqrt();
                (centre - reach, centre + reach)
            }
        }
    }

    /// Points between which the set, clipped at `height`, is straight or all but straight.
    pub(super) fn knots(&self, height: f64) -> Vec<f64> {
        let (left, right) = self.cut(height);
        match self.outline() {
            Outline::Corners([a, _, _, d]) => vec![a, left, right, d],
            Outline::Bell { spread, .. } => (0..=Self::BELL_REACH * Self::BELL_KNOTS_PER_SPREAD)
                .map(|step| spread * f64::from(step) / f64::from(Self::BELL_KNOTS_PER_SPREAD))
                .flat_map(|offset| [left - offset, right + offset])
                .collect(),
        }
    }
}
