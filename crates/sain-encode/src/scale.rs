use sain_core::{Error, Result, Scale};
use serde::{Deserialize, Serialize};

use crate::valid::Valid;

/// A rank scale follows the distribution function through about this many points.
const RANK_KNOTS: usize = 256;
const ROBUST_TAIL: f64 = 0.01;

/// Coordinates stop here, so that the difference of two is finite.
pub(crate) const FARTHEST: f64 = 1e300;

/// A frozen map that takes the fitted values to [0, 1], and goes on in a straight line beyond them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum FittedScale {
    Linear { low: f64, high: f64 },
    Rank { values: Vec<f64>, ranks: Vec<f64> },
}

impl FittedScale {
    /// `None` for a constant or empty column, which has no scale.
    pub(crate) fn fit(scale: Scale, numbers: &[f64]) -> Result<Option<Self>> {
        let (low, high) = match scale {
            Scale::Declared { low, high } => (low, high),
            _ => numbers
                .iter()
                .fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), &x| (low.min(x), high.max(x))),
        };
        if low >= high && !matches!(scale, Scale::Declared { .. }) {
            return Ok(None);
        }
        if !is_usable(low, high) {
            let problem = format!("the range from {low:e} to {high:e} cannot be scaled");
            return Err(Error::data(problem, "mend the extreme values, or change the column's unit"));
        }
        Ok(Some(match scale {
            Scale::Range | Scale::Declared { .. } => Self::Linear { low, high },
            Scale::Rank => Self::rank(&sorted_known(numbers)),
            Scale::Robust => {
                let sorted = sorted_known(numbers);
                let inner = (quantile(&sorted, ROBUST_TAIL), quantile(&sorted, 1.0 - ROBUST_TAIL));
                // A rare flag has equal percentiles, and must still tell its values apart.
                let (low, high) = if is_usable(inner.0, inner.1) { inner } else { (low, high) };
                Self::Linear { low, high }
            }
        }))
    }

    /// Tied values share their middle rank, and the ends are stretched to 0 and 1.
    fn rank(sorted: &[f64]) -> Self {
        let (mut values, mut ranks) = (Vec::new(), Vec::<f64>::new());
        let (mut below, mut next_knot) = (0, 0);
        for tie in sorted.chunk_by(|a, b| a == b) {
            let through = below + tie.len();
            if through > next_knot || through == sorted.len() {
                values.push(tie[0]);
                ranks.push((below + through) as f64);
                next_knot = below + sorted.len() / RANK_KNOTS;
            }
            below = through;
        }
        let (first, last) = (ranks[0], ranks[ranks.len() - 1]);
        Self::Rank { values, ranks: ranks.iter().map(|rank| (rank - first) / (last - first)).collect() }
    }

    /// NaN stays NaN.
    #[inline]
    pub(crate) fn unit(&self, x: f64) -> f64 {
        match self {
            Self::Linear { low, high } => ((x - low) * (high - low).recip()).clamp(-FARTHEST, FARTHEST),
            Self::Rank { values, ranks } => ranks_of(values, ranks, [x])[0],
        }
    }

    /// [`Self::unit`] of each.
    #[inline]
    pub(crate) fn units<const N: usize>(&self, cells: [f64; N]) -> [f64; N] {
        match self {
            Self::Linear { .. } => cells.map(|x| self.unit(x)),
            Self::Rank { values, ranks } => ranks_of(values, ranks, cells),
        }
    }

    /// The values that become 0 and 1.
    #[inline]
    pub(crate) fn ends(&self) -> (f64, f64) {
        match self {
            Self::Linear { low, high } => (*low, *high),
            Self::Rank { values, .. } => (values[0], values[values.len() - 1]),
        }
    }

    pub(crate) fn holds(&self, x: f64) -> bool {
        match self {
            Self::Linear { low, high } => x == *low || x == *high,
            Self::Rank { values, .. } => values.get(values.partition_point(|&value| value < x)) == Some(&x),
        }
    }
}

/// The cells' binary searches go in step, so that each waits for memory while the others do.
#[inline]
fn ranks_of<const N: usize>(values: &[f64], ranks: &[f64], mut cells: [f64; N]) -> [f64; N] {
    let (mut lefts, mut span) = ([0; N], values.len());
    while span > 1 {
        let half = span / 2;
        for (left, &x) in lefts.iter_mut().zip(&cells) {
            *left = std::hint::select_unpredictable(values[*left + half] <= x, *left + half, *left);
        }
        span -= half;
    }
    let (first, last) = (values[0], values[values.len() - 1]);
    for (x, at) in cells.iter_mut().zip(lefts) {
        *x = match (values.get(at..at + 2), ranks.get(at..at + 2)) {
            _ if *x < first => ((*x - first) / (last - first)).max(-FARTHEST),
            (Some(&[left, right]), Some(&[low, high])) => {
                let rank = low + (*x - left) / (right - left) * (high - low);
                // Unlike `min`, this keeps a NaN.
                if rank > high { high } else { rank }
            }
            _ => (1.0 + (*x - last) / (last - first)).min(FARTHEST),
        };
    }
    cells
}

impl Valid for FittedScale {
    fn is_valid(&self) -> bool {
        if let Self::Rank { values, ranks } = self
            && !(values.len() == ranks.len()
                && (ranks.first(), ranks.last()) == (Some(&0.0), Some(&1.0))
                && values.is_sorted_by(|a, b| a < b)
                && ranks.is_sorted())
        {
            return false;
        }
        is_usable(self.ends().0, self.ends().1)
    }
}

fn is_usable(low: f64, high: f64) -> bool {
    low < high && (high - low).is_finite() && (high - low).recip().is_finite()
}

pub(crate) fn sorted_known(numbers: &[f64]) -> Vec<f64> {
    let mut sorted: Vec<f64> = numbers.iter().copied().filter(|x| !x.is_nan()).collect();
    sorted.sort_unstable_by(f64::total_cmp);
    sorted
}

/// Interpolates between order statistics, of which there is at least one.
pub(crate) fn quantile(sorted: &[f64], share: f64) -> f64 {
    let position = share * (sorted.len() - 1) as f64;
    let (left, right) = (sorted[position.floor() as usize], sorted[position.ceil() as usize]);
    left + position.fract() * (right - left)
}
