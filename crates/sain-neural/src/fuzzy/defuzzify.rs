use serde::{Deserialize, Serialize};

use super::FuzzySet;

/// How the union of the rules' clipped output sets becomes one number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Defuzzifier {
    /// The centre of its area.
    #[default]
    Centroid,
    /// The least value at which it is highest.
    SmallestOfMaxima,
    /// The mean of the values at which it is highest.
    MeanOfMaxima,
    /// The greatest value at which it is highest.
    LargestOfMaxima,
}

/// An output set, and the strength above 0 at which the rules clip it.
pub(super) type Clipped = (FuzzySet, f64);

impl Defuzzifier {
    /// The crisp value within `range`, in which every set peaks. None if there is no set.
    pub(super) fn apply(self, sets: &[Clipped], range: (f64, f64)) -> Option<f64> {
        let tops = highest_stretches(sets, range);
        let (first, last) = (tops.first()?, tops.last()?);
        Some(match self {
            // The area is 0 only where it underflows.
            Self::Centroid => centroid(sets, range).unwrap_or_else(|| middle(&tops)),
            Self::SmallestOfMaxima => first.0,
            Self::MeanOfMaxima => middle(&tops),
            Self::LargestOfMaxima => last.1,
        })
    }
}

/// The disjoint stretches, left to right, on which the union is highest.
fn highest_stretches(sets: &[Clipped], (low, high): (f64, f64)) -> Vec<(f64, f64)> {
    let height = sets.iter().fold(0.0, |height, set| set.1.max(height));
    // Strengths that are equal on paper, such as 0.3 and 1 - 0.7, must tie.
    let highest = sets.iter().filter(|(_, strength)| *strength >= height * (1.0 - 1e-12));
    let mut cuts: Vec<(f64, f64)> = highest
        .map(|(set, _)| set.cut(height))
        .map(|(left, right)| (left.max(low), right.min(high)))
        .collect();
    cuts.sort_by(|a, b| a.0.total_cmp(&b.0));
    cuts.dedup_by(|next, kept| {
        let overlaps = next.0 <= kept.1;
        if overlaps {
            kept.1 = kept.1.max(next.1);
        }
        overlaps
    });
    cuts
}

/// The mean over the stretches by length or, where all are single points, of those points.
fn middle(stretches: &[(f64, f64)]) -> f64 {
    let length: f64 = stretches.iter().map(|(left, right)| right - left).sum();
    let share = |stretch: f64| if length > 0.0 { stretch / length } else { 1.0 / stretches.len() as f64 };
    stretches.iter().map(|&(left, right)| share(right - left) * left.midpoint(right)).sum()
}

/// Splits the range wherever a set bends or two sets cross, so the union is straight on each piece
/// and two-point Gauss-Legendre quadrature is exact. Its nodes also avoid vertical edges.
fn centroid(sets: &[Clipped], (low, high): (f64, f64)) -> Option<f64> {
    let clipped = |(set, strength): &Clipped, x: f64| set.membership(x).min(*strength);
    let nodes = |left: f64, right: f64| {
        let offset = (right - left) / 12f64.sqrt();
        [left.midpoint(right) - offset, left.midpoint(right) + offset]
    };
    let mut knots: Vec<f64> = sets.iter().flat_map(|(set, strength)| set.knots(*strength)).collect();
    knots.retain(|&knot| low < knot && knot < high);
    knots.extend([low, high]);
    knots.sort_by(f64::total_cmp);

    let mut crossings = Vec::new();
    for piece in knots.windows(2) {
        let [x0, x1] = nodes(piece[0], piece[1]);
        let lines: Vec<[f64; 2]> = sets.iter().map(|set| [clipped(set, x0), clipped(set, x1)]).collect();
        for (position, a) in lines.iter().enumerate() {
            let crossing = |b: &[f64; 2]| x0 + (x1 - x0) * (a[0] - b[0]) / ((a[0] - b[0]) - (a[1] - b[1]));
            crossings
                .extend(lines[..position].iter().map(crossing).filter(|&x| piece[0] < x && x < piece[1]));
        }
    }
    knots.extend(crossings);
    knots.sort_by(f64::total_cmp);

    let (mut area, mut moment) = (0.0, 0.0);
    for piece in knots.windows(2) {
        for x in nodes(piece[0], piece[1]) {
            let height = sets.iter().fold(0.0, |height, set| clipped(set, x).max(height));
            let mass = height * (piece[1] - piece[0]) / (high - low);
            area += mass;
            moment += mass * (x - low) / (high - low);
        }
    }
    (area > 0.0).then(|| low + (high - low) * (moment / area))
}
