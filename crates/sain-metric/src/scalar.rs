use std::fmt;
use std::str::FromStr;

use sain_core::{Error, Value};
use serde::{Deserialize, Serialize};

use crate::lattice::{Lattice, Rational};
use crate::spread::Spread;

/// A user's own distance for one criterion. Any suitable closure is one.
///
/// ```
/// use sain_core::Value;
/// use sain_metric::Distance;
///
/// let hours_apart = |a: &Value, b: &Value| {
///     let gap = (a.as_number().unwrap_or(0.0) - b.as_number().unwrap_or(0.0)).abs();
///     gap.min(24.0 - gap) / 12.0
/// };
/// assert_eq!(hours_apart.distance(&23.into(), &2.into()), 0.25);
/// ```
pub trait Distance: Send + Sync {
    /// The distance between two cells, neither of them missing. Anything outside [0, 1], or NaN, fails the search.
    fn distance(&self, a: &Value, b: &Value) -> f64;
}

impl<F: Fn(&Value, &Value) -> f64 + Send + Sync> Distance for F {
    fn distance(&self, a: &Value, b: &Value) -> f64 {
        self(a, b)
    }
}

/// What a missing cell adds to a distance.
///
/// ```
/// assert_eq!("skip".parse::<sain_metric::MissingRule>()?, sain_metric::MissingRule::Skip);
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum MissingRule {
    /// The furthest the missing value could be, and 0 if both are missing. This keeps the distance a metric.
    #[default]
    Worst,
    /// The criterion is left out and the other weights are rescaled, as in Gower's distance.
    Skip,
    /// The mean distance to the column's values.
    Expected,
}

impl fmt::Display for MissingRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Worst => "worst",
            Self::Skip => "skip",
            Self::Expected => "expected",
        })
    }
}

impl FromStr for MissingRule {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let rule =
            [Self::Worst, Self::Skip, Self::Expected].into_iter().find(|rule| rule.to_string() == name);
        rule.ok_or_else(|| Error::parameter("the missing rule", name, "worst, skip or expected"))
    }
}

/// The distance between two coordinates: scaled values for the ordered distances, and category
/// codes for the others. A scaled value may lie outside [0, 1], but no distance exceeds 1.
///
/// ```
/// use sain_metric::ScalarDistance;
/// assert_eq!(ScalarDistance::Difference.between(0.25, 0.75), Some(0.5));
/// assert_eq!(ScalarDistance::Difference.between(0.25, 9.0), Some(1.0));
/// assert_eq!(ScalarDistance::Presence.between(0.0, 0.0), None);
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ScalarDistance {
    /// The absolute difference.
    Difference,
    /// The distance of the [rational lattice](Rational) on [0, 1].
    Lattice,
    /// 0 if equal, else 1.
    Mismatch,
    /// As [`Self::Mismatch`] on 0 for absent and 1 for present, but two absences leave the criterion out.
    Presence,
    /// An expert's matrix. Codes outside it are as [`Self::Mismatch`].
    Matrix(Vec<Vec<f64>>),
}

impl ScalarDistance {
    /// Whether coordinates are scaled values, not category codes.
    pub fn is_ordered(&self) -> bool {
        matches!(self, Self::Difference | Self::Lattice)
    }

    /// The distance between two known coordinates, or `None` if the criterion is left out.
    #[inline]
    pub fn between(&self, a: f64, b: f64) -> Option<f64> {
        let mismatch = f64::from(a != b);
        match self {
            Self::Difference => Some((a - b).abs().min(1.0)),
            Self::Lattice => {
                let (inside, distance) = ([a, b].map(|x| x.clamp(0.0, 1.0)), (a - b).abs().min(1.0));
                let lattice = Rational::UNIT.distance(&inside[0], &inside[1]);
                // The lattice ends at 0 and 1, and must not make two values beyond an end equal.
                Some(if inside == [a, b] { lattice } else { lattice.max(distance) })
            }
            Self::Mismatch => Some(mismatch),
            Self::Presence => (a != 0.0 || b != 0.0).then_some(mismatch),
            Self::Matrix(_) if a < 0.0 || b < 0.0 => Some(mismatch),
            Self::Matrix(rows) => {
                Some(rows.get(a as usize).and_then(|row| row.get(b as usize)).map_or(mismatch, |&d| d))
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Gap {
    Worst,
    Skip,
    Expected(Spread),
}

/// A scalar distance with a rule for missing cells, which are NaN.
///
/// ```
/// use sain_metric::{MissingRule, ScalarDistance, ScalarTerm};
/// let term = ScalarTerm::fit(ScalarDistance::Difference, MissingRule::Expected, [0.0, 1.0]);
/// assert_eq!(term.between(0.25, f64::NAN), Some(0.5));
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScalarTerm {
    distance: ScalarDistance,
    gap: Gap,
}

impl ScalarTerm {
    /// The distance under the `worst` rule.
    pub fn worst(distance: ScalarDistance) -> Self {
        Self { distance, gap: Gap::Worst }
    }

    /// The distance under `rule`. Only the `expected` rule reads the column's coordinates.
    pub fn fit(distance: ScalarDistance, rule: MissingRule, column: impl IntoIterator<Item = f64>) -> Self {
        let gap = match rule {
            MissingRule::Worst => Gap::Worst,
            MissingRule::Skip => Gap::Skip,
            MissingRule::Expected => Gap::Expected(Spread::fit(&distance, column.into_iter())),
        };
        Self { distance, gap }
    }

    /// The distance between known coordinates.
    pub fn distance(&self) -> &ScalarDistance {
        &self.distance
    }

    /// Whether the `expected` rule's frozen distribution has a point at this coordinate.
    pub fn holds(&self, coordinate: f64) -> bool {
        matches!(&self.gap, Gap::Expected(spread) if spread.share_at(coordinate) > 0.0)
    }

    /// Whether it follows `rule`, and every term lies in [0, 1]. Only one that was read from a file can fail.
    pub fn is_valid(&self, rule: MissingRule) -> bool {
        let is_in_range = match &self.distance {
            ScalarDistance::Matrix(rows) => rows.iter().flatten().all(|term| (0.0..=1.0).contains(term)),
            _ => true,
        };
        is_in_range
            && match &self.gap {
                Gap::Worst => rule == MissingRule::Worst,
                Gap::Skip => rule == MissingRule::Skip,
                Gap::Expected(spread) => rule == MissingRule::Expected && spread.is_valid(),
            }
    }

    /// The unweighted term, or `None` if the criterion is left out.
    #[inline]
    pub fn between(&self, a: f64, b: f64) -> Option<f64> {
        let known = match (a.is_nan(), b.is_nan()) {
            (false, false) => return self.distance.between(a, b),
            (true, true) => None,
            (true, false) => Some(b),
            (false, true) => Some(a),
        };
        match (&self.gap, known) {
            (Gap::Skip, _) => None,
            (Gap::Worst, None) => Some(0.0),
            // This is max(x, 1 − x), in the form that a vector scan shares with the absolute difference.
            (Gap::Worst, Some(x)) => {
                Some(if self.distance.is_ordered() { (0.5 + (x - 0.5).abs()).min(1.0) } else { 1.0 })
            }
            (Gap::Expected(spread), None) => Some(spread.between_two),
            (Gap::Expected(spread), Some(x)) => Some(spread.mean_from(&self.distance, x)),
        }
    }

    /// A lower bound of the term between `query` and any known coordinate from `low` to `high`,
    /// or `None` if the criterion is left out for all of them. On a scale, 0 and 1 stand for all that lies beyond them.
    pub fn least(&self, query: f64, low: f64, high: f64) -> Option<f64> {
        let query = if self.distance.is_ordered() { query.clamp(0.0, 1.0) } else { query };
        if low == high {
            return self.between(query, low);
        }
        let nearest_to = |x: f64| self.between(query, x.max(low).min(high));
        match (query.is_nan(), &self.gap, &self.distance) {
            (true, Gap::Skip, _) => None,
            (true, Gap::Worst, _) => nearest_to(0.5),
            (true, Gap::Expected(spread), ScalarDistance::Difference) => nearest_to(spread.median()),
            (false, _, ScalarDistance::Difference | ScalarDistance::Mismatch) => nearest_to(query),
            // Away from the query itself, the lattice distance only rises or only falls.
            (false, _, ScalarDistance::Lattice) if !(low..=high).contains(&query) => {
                Some(self.between(query, low)?.min(self.between(query, high)?))
            }
            _ => Some(0.0),
        }
    }
}
