/// The weight, mean and spread of some numbers, gathered in one stable pass. NaN is skipped.
///
/// ```
/// let moments = sain_stats::Moments::of(&[1.0, 4.0, f64::NAN], Some(&[2.0, 1.0, 1.0]));
/// assert_eq!((moments.weight(), moments.mean(), moments.variance()), (3.0, 2.0, 3.0));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Moments {
    weight: f64,
    mean: f64,
    squares: f64,
}

impl Moments {
    /// The moments of `values`.
    pub fn of(values: &[f64], weights: Option<&[f64]>) -> Self {
        let mut moments = Self::default();
        weighted(values, weights).for_each(|(value, weight)| moments.add(value, weight));
        moments
    }

    /// Takes in one more number.
    #[inline]
    pub fn add(&mut self, value: f64, weight: f64) {
        if weight > 0.0 && !value.is_nan() {
            *self = self.merged(&Self { weight, mean: value, squares: 0.0 });
        }
    }

    /// The moments of both sets of numbers together.
    #[inline]
    pub fn merged(&self, other: &Self) -> Self {
        if other.weight == 0.0 {
            return *self;
        }
        let (weight, gap) = (self.weight + other.weight, other.mean - self.mean);
        let step = gap * (other.weight / weight);
        Self {
            weight,
            mean: self.mean + step,
            squares: self.squares + other.squares + self.weight * gap * step,
        }
    }

    /// The total weight: the count, if there are no weights.
    pub fn weight(&self) -> f64 {
        self.weight
    }

    /// The mean; NaN if there are no numbers.
    pub fn mean(&self) -> f64 {
        if self.weight > 0.0 { self.mean } else { f64::NAN }
    }

    /// The variance over n − 1; 0 if the total weight is 1 or less.
    pub fn variance(&self) -> f64 {
        if self.weight > 1.0 { self.squares / (self.weight - 1.0) } else { 0.0 }
    }

    /// The variance over n; 0 if there are no numbers.
    pub fn population_variance(&self) -> f64 {
        if self.weight > 0.0 { self.squares / self.weight } else { 0.0 }
    }
}

/// Each present value with its positive weight.
fn weighted(values: &[f64], weights: Option<&[f64]>) -> impl Iterator<Item = (f64, f64)> {
    let pair = move |(row, &value): (usize, &f64)| (value, weight_of(weights, row));
    values.iter().enumerate().map(pair).filter(|&(value, weight)| !value.is_nan() && weight > 0.0)
}

fn weight_of(weights: Option<&[f64]>, row: usize) -> f64 {
    weights.map_or(1.0, |weights| weights.get(row).copied().unwrap_or(0.0))
}

/// The mean of the values that are not NaN; NaN if there are none.
///
/// ```
/// assert_eq!(sain_stats::mean(&[1.0, 5.0], Some(&[3.0, 1.0])), 2.0);
/// ```
pub fn mean(values: &[f64], weights: Option<&[f64]>) -> f64 {
    Moments::of(values, weights).mean()
}

/// The variance over n − 1 of the values that are not NaN; 0 for fewer than two.
///
/// ```
/// assert_eq!(sain_stats::variance(&[1.0, 3.0], None), 2.0);
/// ```
pub fn variance(values: &[f64], weights: Option<&[f64]>) -> f64 {
    Moments::of(values, weights).variance()
}

/// Kish's effective number of records, `(Σw)² / Σw²`.
///
/// ```
/// assert_eq!(sain_stats::effective_size(&[0.5, 0.5, 0.0]), 2.0);
/// ```
pub fn effective_size(weights: &[f64]) -> f64 {
    let squares = crate::dot(weights, weights);
    if squares > 0.0 { weights.iter().sum::<f64>().powi(2) / squares } else { 0.0 }
}

/// The value below which `share` of the rest lie, skipping NaN; NaN if there are none.
///
/// It interpolates as NumPy does by default, and whole weights equal repeated values. Weights are
/// first scaled up until the least is 1, so small ones do not collapse the range.
///
/// ```
/// assert_eq!(sain_stats::quantile(&[4.0, 1.0, 2.0, 3.0], None, 0.5), 2.5);
/// assert_eq!(sain_stats::quantile(&[1.0, 9.0], Some(&[2.0, 1.0]), 0.75), 5.0);
/// ```
pub fn quantile(values: &[f64], weights: Option<&[f64]>, share: f64) -> f64 {
    let mut pairs: Vec<(f64, f64)> = weighted(values, weights).collect();
    pairs.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
    let unit = pairs.iter().fold(1.0, |least, pair| pair.1.min(least));
    let mut total = 0.0;
    for pair in &mut pairs {
        total += pair.1 / unit;
        pair.1 = total;
    }
    let Some(&(greatest, _)) = pairs.last() else { return f64::NAN };
    // The answer is the mean of the sorted values over one unit of weight from `start`.
    let start = share.clamp(0.0, 1.0) * (total - 1.0);
    let at = pairs.partition_point(|pair| pair.1 <= start);
    match (pairs.get(at), pairs.get(at + 1)) {
        (Some(low), Some(high)) => low.0 + (start + 1.0 - low.1).max(0.0) * (high.0 - low.0),
        _ => greatest,
    }
}

/// The [`quantile`] of unweighted values that are in rising order already.
///
/// ```
/// assert_eq!(sain_stats::quantile_of_sorted(&[1.0, 2.0, 4.0], 0.75), 3.0);
/// ```
pub fn quantile_of_sorted(sorted: &[f64], share: f64) -> f64 {
    let position = share.clamp(0.0, 1.0) * sorted.len().saturating_sub(1) as f64;
    match (sorted.get(position as usize), sorted.get(position.ceil() as usize)) {
        (Some(&low), Some(&high)) if low == high => low,
        (Some(low), Some(high)) => low + position.fract() * (high - low),
        _ => f64::NAN,
    }
}

/// The positions of the values that are not NaN, by rising value and then by position.
///
/// ```
/// assert_eq!(sain_stats::rising_order(&[3.0, f64::NAN, 1.0]), [2, 0]);
/// ```
pub fn rising_order(values: &[f64]) -> Vec<usize> {
    // Adding zero turns -0 into 0.
    let mut pairs: Vec<(f64, usize)> =
        values.iter().map(|value| value + 0.0).zip(0..).filter(|pair| !pair.0.is_nan()).collect();
    pairs.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    pairs.into_iter().map(|pair| pair.1).collect()
}

/// Each value's rank from 1, where ties share their mean rank. NaN stays NaN.
///
/// ```
/// assert_eq!(sain_stats::ranks(&[9.0, 2.0, 9.0], None), [2.5, 1.0, 2.5]);
/// ```
pub fn ranks(values: &[f64], weights: Option<&[f64]>) -> Vec<f64> {
    let (mut ranks, mut below) = (vec![f64::NAN; values.len()], 0.0);
    for tied in rising_order(values).chunk_by(|&a, &b| values[a] == values[b]) {
        let weight: f64 = tied.iter().map(|&row| weight_of(weights, row)).sum();
        tied.iter().for_each(|&row| ranks[row] = below + (weight + 1.0) / 2.0);
        below += weight;
    }
    ranks
}

/// Pearson's correlation over the rows where both are present; `None` if either is constant there.
///
/// ```
/// assert_eq!(sain_stats::pearson(&[1.0, 2.0, 3.0], &[6.0, 4.0, 2.0], None).map(f64::round), Some(-1.0));
/// ```
pub fn pearson(a: &[f64], b: &[f64], weights: Option<&[f64]>) -> Option<f64> {
    let (mut of_a, mut of_b, mut product) = (Moments::default(), Moments::default(), 0.0);
    for (row, (&x, &y)) in a.iter().zip(b).enumerate().filter(|(_, (x, y))| !x.is_nan() && !y.is_nan()) {
        let (weight, gap) = (weight_of(weights, row), x - of_a.mean);
        of_a.add(x, weight);
        of_b.add(y, weight);
        product += weight * gap * (y - of_b.mean);
    }
    let correlation = product / (of_a.squares.sqrt() * of_b.squares.sqrt());
    correlation.is_finite().then(|| correlation.clamp(-1.0, 1.0))
}
