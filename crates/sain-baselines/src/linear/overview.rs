//! What a linear model learned, in the criteria's own units.
//!
//! The matrix holds scaled numbers and an indicator for each category. Every figure here is a contrast:
//! a fixed mix of one criterion's slopes, such as one category's less another's, with that mix's variance.

use std::fmt::Write;
use std::ops::Range;

use ndarray::{Array1, Array2, ArrayView2, aview1, s};
use sain_core::{
    Coefficient, Cohort, Column, CriterionEffect, Interval, Kind, Overview, ScoreScale, ShapePoint, Table,
    Value, evenly,
};
use sain_encode::{DenseColumn, FittedDense};
use sain_stats::{Linear, Moments, rising_order, t_quantile, z_score};

/// A model with more slopes than this keeps no overview, which would dwarf the rest of it.
const MOST_COEFFICIENTS: usize = 100_000;
/// Importances and the values of a shape come from at most this many rows.
const MOST_ROWS: usize = 20_000;
/// A number's shape has each of its values if they are this few, and else its `QUANTILES`.
const FEW_VALUES: usize = 10;
const QUANTILES: [f64; 5] = [0.05, 0.25, 0.5, 0.75, 0.95];

/// One of a model's lines.
pub(super) struct Score {
    /// The left side of its equation.
    pub(super) name: String,
    pub(super) class: Option<String>,
    pub(super) line: Linear,
    pub(super) covariance: Option<Array2<f64>>,
}

/// The training records as the model saw them.
pub(super) struct Training<'a> {
    pub(super) dense: &'a FittedDense,
    /// The criteria that `dense` was fitted on.
    pub(super) table: &'a Table,
    /// The records of `matrix`, which may be a sample.
    pub(super) cohort: &'a Cohort,
    pub(super) matrix: ArrayView2<'a, f64>,
    pub(super) means: &'a [f64],
}

/// The contrasts of one criterion, which are the same for every score.
#[derive(Default)]
struct Contrasts {
    columns: Range<usize>,
    /// Each coefficient's name, reference category and contrast.
    terms: Vec<(String, Option<String>, Array1<f64>)>,
    /// The criterion's columns where every term is 0.
    origin: Array1<f64>,
    /// Values of the criterion, each with its columns.
    points: Vec<(Value, Array1<f64>)>,
    /// What the equation must say of the criterion.
    remarks: Vec<String>,
}

impl Contrasts {
    fn new(column: &Column, kinds: &[DenseColumn], first: usize) -> Self {
        let name = column.name();
        let unit = |at: usize| Array1::from_shape_fn(kinds.len(), |other| f64::from(other == at));
        let mut it = Self {
            columns: first..first + kinds.len(),
            origin: Array1::zeros(kinds.len()),
            ..Self::default()
        };
        let (mut reference, mut filled) = (unindicated(column, kinds), it.origin.clone());
        it.points.extend(reference.iter().map(|label| (label.as_str().into(), it.origin.clone())));
        for (at, kind) in kinds.iter().enumerate() {
            match *kind {
                DenseColumn::Number { centre, spread, fill } => {
                    let scaled = |number: f64| unit(at) * ((number - centre) / spread);
                    (it.origin, filled) = (scaled(0.0), scaled(fill));
                    it.terms.push((name.to_owned(), None, unit(at) / spread));
                    it.points.extend(typical_values(column).into_iter().map(|(value, x)| (value, scaled(x))));
                    it.remarks.extend(match column.kind() {
                        Kind::Date => Some(format!("{name} is in days since 1970")),
                        Kind::Ordinal(order) => Some(format!("{name} counts {} from 0", order.join(", "))),
                        _ => None,
                    });
                    if kinds.contains(&DenseColumn::Gap) {
                        it.remarks.push(format!("a missing {name} counts as {}", rounded(fill)));
                    }
                }
                DenseColumn::Category(label) => {
                    it.points.push((label.into(), unit(at)));
                    if reference.is_none() {
                        (reference, it.origin) = (Some(label.to_owned()), unit(at));
                    } else {
                        it.terms.push((format!("{name}={label}"), reference.clone(), unit(at) - &it.origin));
                    }
                }
                DenseColumn::Feature(feature) => {
                    it.terms.push((format!("{name}[{feature}]"), None, unit(at)))
                }
                DenseColumn::Gap => {
                    let contrast = if reference.is_some() { unit(at) - &it.origin } else { unit(at) };
                    it.terms.push((format!("{name} missing"), reference.clone(), contrast));
                    if !it.points.is_empty() {
                        it.points.push((Value::Missing, unit(at) + &filled));
                    }
                }
            }
        }
        it
    }
}

/// The category that has no column of its own, or a name for all those that have none.
fn unindicated(column: &Column, kinds: &[DenseColumn]) -> Option<String> {
    let levels =
        column.labels().filter(|_| matches!(kinds.first(), Some(DenseColumn::Category(_))))?.levels();
    let mut others = levels.iter().filter(|level| !kinds.contains(&DenseColumn::Category(level)));
    let first = others.next()?;
    Some(if others.next().is_some() { "rarer categories".to_owned() } else { first.clone() })
}

/// Some of an ordered criterion's values, in rising order, each with its number.
fn typical_values(column: &Column) -> Vec<(Value, f64)> {
    let (numbers, rows) =
        (column.numbers().unwrap_or_default(), Vec::from_iter(evenly(column.len(), MOST_ROWS)));
    let order = rising_order(&Vec::from_iter(rows.iter().map(|&row| numbers[row])));
    let mut rows = Vec::from_iter(order.into_iter().map(|at| rows[at]));
    if rows.chunk_by(|&a, &b| numbers[a] == numbers[b]).count() > FEW_VALUES {
        rows = QUANTILES.map(|share| rows[(share * rows.len() as f64) as usize]).to_vec();
    }
    rows.dedup_by_key(|row| numbers[*row]);
    rows.into_iter().map(|row| (column.get(row), numbers[row])).collect()
}

/// To six significant digits.
fn rounded(number: f64) -> String {
    let short = format!("{number:.5e}").parse().unwrap_or(number);
    if short == 0.0 || (1e-5..1e9).contains(&f64::abs(short)) {
        short.to_string()
    } else {
        format!("{short:e}")
    }
}

impl Training<'_> {
    /// The overview of `count` scores. Their intervals have this many degrees of `freedom`, which may be infinite.
    pub(super) fn overview(
        &self,
        scale: ScoreScale,
        scores: impl ExactSizeIterator<Item = Score>,
        level: f64,
        freedom: f64,
    ) -> Option<Overview> {
        if scores.len() * self.dense.width() > MOST_COEFFICIENTS {
            return None;
        }
        let errors =
            if freedom.is_infinite() { z_score(level) } else { t_quantile(0.5 + level / 2.0, freedom) };
        let (kinds, sources) = (self.dense.columns(), self.dense.sources());
        let of_criterion = |(at, column): (usize, &Column)| {
            let [first, end] = [at, at + 1].map(|at| sources.partition_point(|&source| source < at));
            Contrasts::new(column, &kinds[first..end], first)
        };
        let criteria = Vec::from_iter(self.table.columns().iter().enumerate().map(of_criterion));

        let mut overview = Overview::new(scale);
        for Score { name, class, line, covariance } in scores {
            let (mut intercept, mut terms) = (line.intercept, String::new());
            let importances = self.importances(&line, &criteria);
            for ((column, contrasts), importance) in
                self.table.columns().iter().zip(&criteria).zip(importances)
            {
                let at = contrasts.columns.clone();
                let (slopes, means) = (aview1(&line.slopes[at.clone()]), aview1(&self.means[at.clone()]));
                let covariance = covariance.as_ref().map(|all| all.slice(s![at.clone(), at.clone()]));
                let estimate = |contrast: &Array1<f64>| {
                    let value = slopes.dot(contrast);
                    let margin = covariance.map(|it| errors * it.dot(contrast).dot(contrast).max(0.0).sqrt());
                    (
                        value,
                        margin
                            .filter(|it| it.is_finite())
                            .map(|margin| Interval::around(value, margin, level)),
                    )
                };
                intercept += slopes.dot(&contrasts.origin);
                for (name, reference, contrast) in contrasts.terms.iter().cloned() {
                    let (value, interval) = estimate(&contrast);
                    _ = write!(
                        terms,
                        " {} {} × [{name}]",
                        if value < 0.0 { '-' } else { '+' },
                        rounded(value.abs())
                    );
                    overview.coefficients.push(Coefficient {
                        name,
                        reference,
                        class: class.clone(),
                        value,
                        interval,
                    });
                }
                let point = |(value, columns): &(Value, Array1<f64>)| {
                    let (contribution, interval) = estimate(&(columns - &means));
                    ShapePoint { value: value.clone(), contribution, interval }
                };
                let (name, shape) = (column.name().to_owned(), contrasts.points.iter().map(point).collect());
                overview.criteria.push(CriterionEffect { name, class: class.clone(), importance, shape });
            }
            let remarks: String =
                criteria.iter().flat_map(|it| &it.remarks).flat_map(|it| ["; ", it]).collect();
            overview.equations.push(format!("{name} = {}{terms}{remarks}", rounded(intercept)));
        }
        overview.criteria.sort_by(|a, b| b.importance.total_cmp(&a.importance));
        Some(overview)
    }

    /// The mean size of each criterion's contribution.
    fn importances(&self, line: &Linear, criteria: &[Contrasts]) -> Vec<f64> {
        let mut sizes = vec![Moments::default(); criteria.len()];
        for row in evenly(self.matrix.nrows(), MOST_ROWS) {
            let part = |at: usize| line.slopes[at] * (self.matrix[[row, at]] - self.means[at]);
            for (size, contrasts) in sizes.iter_mut().zip(criteria) {
                size.add(contrasts.columns.clone().map(part).sum::<f64>().abs(), self.cohort.weight(row));
            }
        }
        sizes.iter().map(Moments::mean).collect()
    }
}
