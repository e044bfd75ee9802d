use std::collections::HashMap;
use std::sync::Arc;

use sain_core::{Column, Error, ErrorKind, Result, Scale, Schema, Share, Table};
use sain_metric::{MissingRule, Total, Weights};
use serde::{Deserialize, Serialize};

use crate::{ComplexCriterion, Metric, Point, Points, ScalarCriterion};

/// Rows are turned from columns this many at a time, so that the writes stay in cache.
const TRANSPOSE_ROWS: usize = 64;

/// How one criterion of a [`FittedMetric`] is compared.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Criterion {
    /// By one number.
    Scalar(ScalarCriterion),
    /// By a run of words.
    Complex(ComplexCriterion),
}

impl Criterion {
    pub(crate) fn set_missing(&mut self, rule: MissingRule, column: &Column) -> Result<()> {
        match self {
            Self::Scalar(scalar) => scalar.set_missing(rule, column),
            Self::Complex(complex) => complex.set_missing(rule, column)?,
        }
        Ok(())
    }
}

/// The distance between records, with everything it learned frozen.
///
/// It serialises, so that shards can be searched apart under one metric.
///
/// ```
/// use sain_core::{Column, Table};
/// let table = Table::new([Column::numeric("age", [40.0, 80.0]), Column::numeric("chol", [200.0, f64::NAN])])?;
/// let metric = sain_encode::Metric::new().fit(&table)?;
/// let points = metric.encode(&table)?;
/// let shares = metric.shares(points.get(0), points.get(1));
/// assert_eq!((&*shares[1].criterion, shares[1].amount, shares[1].from_missing), ("chol", 0.5, true));
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Parts", into = "Parts")]
pub struct FittedMetric {
    pub(crate) parts: Parts,
    weights: Weights,
    names: Vec<Arc<str>>,
    /// Each criterion's position among the scalar, or among the complex, cells of a point.
    pub(crate) slots: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Parts {
    pub(crate) settings: Metric,
    pub(crate) schema: Schema,
    pub(crate) criteria: Vec<Criterion>,
    pub(crate) relative_weights: Vec<f64>,
    pub(crate) notes: Vec<String>,
    pub(crate) is_unfitted: bool,
    /// Release 0.1.0 wrote the default settings down as if they had been named.
    #[serde(default)]
    pub(crate) settings_are_named: bool,
}

impl TryFrom<Parts> for FittedMetric {
    type Error = Error;

    fn try_from(mut parts: Parts) -> Result<Self> {
        let count = parts.schema.fields().len();
        if parts.criteria.len() != count || parts.relative_weights.len() != count {
            let given = parts.relative_weights.len();
            return Err(Error::parameter(
                "the number of weights",
                given,
                format!("{count}, one per criterion"),
            ));
        }
        let rule = parts.settings.missing.unwrap_or_default();
        for (criterion, field) in parts.criteria.iter().zip(parts.schema.fields()) {
            let suits = match criterion {
                Criterion::Scalar(scalar) => scalar.suits(&field.kind, rule),
                Criterion::Complex(complex) => complex.is_valid(rule),
            };
            if !suits {
                return Err(Error::data("what was fitted does not suit the column", "fit it again")
                    .in_column(&field.name));
            }
        }
        if !std::mem::replace(&mut parts.settings_are_named, true) {
            parts.settings.missing.take_if(|rule| *rule == MissingRule::default());
            parts.settings.scale.take_if(|scale| *scale == Scale::default());
        }
        let mut seen = [0, 0];
        let slot = |criterion: &Criterion| {
            let seen = &mut seen[usize::from(matches!(criterion, Criterion::Complex(_)))];
            std::mem::replace(seen, *seen + 1)
        };
        Ok(Self {
            weights: Weights::new(&parts.relative_weights)?,
            names: parts.schema.fields().iter().map(|field| field.name.as_str().into()).collect(),
            slots: parts.criteria.iter().map(slot).collect(),
            parts,
        })
    }
}

impl From<FittedMetric> for Parts {
    fn from(metric: FittedMetric) -> Self {
        metric.parts
    }
}

impl FittedMetric {
    /// Whether it was fitted on no records, and so has no scales yet.
    pub fn is_unfitted(&self) -> bool {
        self.parts.is_unfitted
    }

    /// The criteria, in the order of the weights and shares.
    pub fn schema(&self) -> &Schema {
        &self.parts.schema
    }

    /// The settings it was fitted with.
    pub fn settings(&self) -> &Metric {
        &self.parts.settings
    }

    /// What a missing cell adds.
    pub fn missing(&self) -> MissingRule {
        self.parts.settings.missing.unwrap_or_default()
    }

    /// Each criterion's weight.
    pub fn weights(&self) -> &Weights {
        &self.weights
    }

    /// The columns that were constant or empty when it was fitted.
    pub fn notes(&self) -> &[String] {
        &self.parts.notes
    }

    /// The same scales with other relative weights, one per criterion.
    pub fn with_weights(&self, relative: &[f64]) -> Result<Self> {
        Parts { relative_weights: relative.to_vec(), ..self.parts.clone() }.try_into()
    }

    /// The weights with the named criteria's relative weights replaced.
    pub fn weights_with(&self, named: &[(String, f64)]) -> Result<Weights> {
        let (mut weights, positions) = (self.parts.relative_weights.clone(), Positions::of(self.schema()));
        for (name, weight) in named {
            weights[positions.find(name)?] = *weight;
        }
        Weights::new(&weights)
    }

    /// The same scales under another missing rule. The `expected` rule takes its means from `table`.
    pub fn with_missing(mut self, rule: MissingRule, table: &Table) -> Result<Self> {
        let table = table.conform(self.schema())?;
        self.parts.settings.missing = Some(rule);
        for (criterion, column) in self.parts.criteria.iter_mut().zip(table.columns()) {
            criterion.set_missing(rule, column)?;
        }
        Ok(self)
    }

    /// Runs `work`, and fails if meanwhile a user's own distance gave NaN or a number outside [0, 1].
    /// A search does this itself. Wrap it around other uses of [`Self::distance`] and [`Self::term`].
    pub fn checked<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let owns = || self.complexes().filter_map(|(at, complex)| Some((at, complex.own()?)));
        let counts: Vec<u64> = owns().map(|(_, own)| own.fault_count()).collect();
        let result = work();
        match owns().zip(counts).find(|((_, own), count)| own.fault_count() != *count) {
            Some(((at, own), _)) => Err(own.fault().in_column(&self.names[at])),
            None => result,
        }
    }

    /// How each criterion is compared, with its position among a point's scalar or complex cells.
    pub fn criteria(&self) -> impl ExactSizeIterator<Item = (&Criterion, usize)> {
        self.parts.criteria.iter().zip(self.slots.iter().copied())
    }

    /// The scalar criteria, each with its position in the schema.
    pub fn scalars(&self) -> impl Iterator<Item = (usize, &ScalarCriterion)> {
        let criteria = self.parts.criteria.iter().enumerate();
        criteria.filter_map(
            |(at, criterion)| {
                if let Criterion::Scalar(scalar) = criterion { Some((at, scalar)) } else { None }
            },
        )
    }

    /// The complex criteria, each with its position in the schema.
    pub fn complexes(&self) -> impl Iterator<Item = (usize, &ComplexCriterion)> {
        let criteria = self.parts.criteria.iter().enumerate();
        criteria.filter_map(|(at, criterion)| {
            if let Criterion::Complex(complex) = criterion { Some((at, complex)) } else { None }
        })
    }

    /// Encodes each row. Criteria are matched by name, and other columns are ignored.
    pub fn encode(&self, table: &Table) -> Result<Points> {
        let table = table.conform(self.schema())?;
        let columns: Vec<_> =
            self.scalars().map(|(at, scalar)| (at, scalar, scalar.cells(&table.columns()[at]))).collect();
        let (rows, scalar_count) = (table.len(), columns.len());
        let complex_count = self.slots.len() - scalar_count;
        let (mut scalars, mut flags) = (vec![0.0; rows * scalar_count], vec![Vec::new(); rows]);
        for start in (0..rows).step_by(TRANSPOSE_ROWS) {
            for (slot, (at, scalar, cells)) in columns.iter().enumerate() {
                for row in start..rows.min(start + TRANSPOSE_ROWS) {
                    scalars[row * scalar_count + slot] = cells[row];
                    if let Some(flag) = scalar.flag(&self.names[*at], cells[row]) {
                        flags[row].push(flag);
                    }
                }
            }
        }
        let mut complexes = vec![Vec::new(); rows * complex_count];
        for (slot, (at, complex)) in self.complexes().enumerate() {
            for (row, cell) in complex.cells(&table.columns()[at])?.into_iter().enumerate() {
                complexes[row * complex_count + slot] = cell;
            }
        }
        Ok(Points { scalars, complexes, flags, scalar_count, complex_count })
    }

    /// One criterion's unweighted term, or `None` if it is left out.
    ///
    /// # Panics
    /// If there is no such criterion, or a point comes from another metric.
    #[inline]
    pub fn term(&self, criterion: usize, a: Point, b: Point) -> Option<f64> {
        let slot = self.slots[criterion];
        match &self.parts.criteria[criterion] {
            Criterion::Scalar(scalar) => {
                scalar.term().between(scalar.coordinate(a.scalars[slot]), scalar.coordinate(b.scalars[slot]))
            }
            Criterion::Complex(complex) => complex.probe(&a.complexes[slot]).term(&b.complexes[slot], 1.0),
        }
    }

    /// A known value of an ordered criterion on its scale, which takes the fitted values to [0, 1].
    pub fn unit(&self, criterion: usize, point: Point) -> Option<f64> {
        let Criterion::Scalar(scalar) = self.parts.criteria.get(criterion)? else { return None };
        let unit = scalar.coordinate(point.scalars[self.slots[criterion]]);
        (scalar.term().distance().is_ordered() && !unit.is_nan()).then_some(unit)
    }

    /// Whether a point's cell of one criterion is missing.
    pub fn is_missing(&self, criterion: usize, point: Point) -> bool {
        match self.parts.criteria[criterion] {
            Criterion::Scalar(_) => point.scalars[self.slots[criterion]].is_nan(),
            Criterion::Complex(_) => point.complexes[self.slots[criterion]].is_empty(),
        }
    }

    /// The distance, or `None` if the two share no criterion.
    pub fn distance(&self, a: Point, b: Point) -> Option<f64> {
        self.distance_with(&self.weights, a, b)
    }

    /// The distance under other weights, one per criterion.
    pub fn distance_with(&self, weights: &Weights, a: Point, b: Point) -> Option<f64> {
        let mut total = Total::default();
        weights
            .iter()
            .enumerate()
            .for_each(|(criterion, &weight)| total.add(weight, self.term(criterion, a, b)));
        total.distance(weights)
    }

    /// Each criterion's part of the distance. They sum to it, but for its rounding.
    pub fn shares(&self, a: Point, b: Point) -> Vec<Share> {
        self.shares_with(&self.weights, a, b)
    }

    /// Each criterion's part of the distance under other weights, one per criterion.
    pub fn shares_with(&self, weights: &Weights, a: Point, b: Point) -> Vec<Share> {
        let terms: Vec<Option<f64>> =
            (0..weights.len()).map(|criterion| self.term(criterion, a, b)).collect();
        let mut total = Total::default();
        weights.iter().zip(&terms).for_each(|(&weight, &term)| total.add(weight, term));
        let shared = total.shared(weights).max(f64::MIN_POSITIVE);
        let share = |(criterion, term): (usize, &Option<f64>)| Share {
            criterion: Arc::clone(&self.names[criterion]),
            amount: weights[criterion] * term.unwrap_or(0.0) / shared,
            from_missing: self.is_missing(criterion, a) || self.is_missing(criterion, b),
        };
        terms.iter().enumerate().map(share).collect()
    }
}

/// Finds the criteria that settings name, in constant time.
pub(crate) struct Positions<'a>(&'a Schema, HashMap<&'a str, usize>);

impl<'a> Positions<'a> {
    pub(crate) fn of(schema: &'a Schema) -> Self {
        Self(schema, schema.fields().iter().map(|field| field.name.as_str()).zip(0..).collect())
    }

    pub(crate) fn find(&self, name: &str) -> Result<usize> {
        let loosely = || self.0.fields().iter().position(|field| field.name.eq_ignore_ascii_case(name));
        self.1.get(name).copied().or_else(loosely).ok_or_else(|| {
            let problem = "a weight or distance is given, but this is no criterion";
            Error::new(ErrorKind::UnknownColumn, problem, "check the name").in_column(name)
        })
    }
}
