use rayon::prelude::*;
use sain_core::{Column, Error, Result, Scale, Schema, Table};
use sain_metric::{Distance, MissingRule};
use serde::{Deserialize, Serialize};

use crate::fitted::{Parts, Positions};
use crate::own::OwnDistance;
use crate::{ComplexCriterion, Criterion, FittedMetric, ScalarCriterion, Summary};

/// The settings of the distance between records. Each column's [`Field`](sain_core::Field) gives the rest.
///
/// It holds only the settings that were named, so it can be laid [over](Self::over) a method's own.
///
/// ```
/// use sain_core::{Column, Scale, Table};
/// use sain_encode::Metric;
/// use sain_metric::MissingRule;
///
/// let table = Table::new([Column::numeric("age", [40.0, 80.0]), Column::numeric("crp", [0.3, 210.0])])?;
/// let metric = Metric::new().scale(Scale::Rank).missing(MissingRule::Skip).weights([("crp", 3.0)]).fit(&table)?;
/// assert_eq!(**metric.weights(), [0.25, 0.75]);
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Metric {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) missing: Option<MissingRule>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) scale: Option<Scale>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    weights: Vec<(String, f64)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    own: Vec<(String, OwnDistance)>,
}

impl Metric {
    /// Names nothing. On its own that means range scales, the `worst` rule, and the fields' weights.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets what a missing cell adds.
    pub fn missing(self, missing: MissingRule) -> Self {
        Self { missing: Some(missing), ..self }
    }

    /// Sets the scale of the numeric criteria whose field names none.
    pub fn scale(self, scale: Scale) -> Self {
        Self { scale: Some(scale), ..self }
    }

    /// Sets the relative weights of the named criteria. The others keep their field's.
    pub fn weights<S: Into<String>>(mut self, weights: impl IntoIterator<Item = (S, f64)>) -> Self {
        self.weights.extend(weights.into_iter().map(|(name, weight)| (name.into(), weight)));
        self
    }

    /// Compares one criterion by a distance of your own. It is saved as the criterion's name, under
    /// which [`Distances`](crate::Distances) supplies it on opening.
    pub fn distance(self, criterion: impl Into<String>, distance: impl Distance + 'static) -> Self {
        let criterion = criterion.into();
        self.named_distance(&criterion, &criterion, distance)
    }

    /// As [`Self::distance`], but saved as `name`, which several criteria may share.
    pub fn named_distance(
        mut self,
        criterion: impl Into<String>,
        name: impl Into<String>,
        distance: impl Distance + 'static,
    ) -> Self {
        self.own.push((criterion.into(), OwnDistance::new(name.into(), distance)));
        self
    }

    /// `base`, changed only as far as these settings say.
    ///
    /// ```
    /// use sain_core::Scale;
    /// use sain_encode::Metric;
    /// let ranked = Metric::new().scale(Scale::Rank);
    /// assert_eq!(Metric::new().weights([("age", 2.0)]).over(&ranked), ranked.weights([("age", 2.0)]));
    /// ```
    pub fn over(&self, base: &Self) -> Self {
        Self {
            missing: self.missing.or(base.missing),
            scale: self.scale.or(base.scale),
            weights: [&base.weights[..], &self.weights].concat(),
            own: [&base.own[..], &self.own].concat(),
        }
    }

    /// The missing rule, if one was named.
    pub fn named_missing(&self) -> Option<MissingRule> {
        self.missing
    }

    /// The scale, if one was named.
    pub fn named_scale(&self) -> Option<Scale> {
        self.scale
    }

    /// The weights that were named. Of two for one criterion, the later holds.
    pub fn named_weights(&self) -> &[(String, f64)] {
        &self.weights
    }

    /// Fits and freezes the scales, dictionaries and encoders of the table's criteria.
    /// [Identifiers](Table::identified) are none. A setting for a criterion that
    /// [a selection dropped](Table::dropped_criteria) is passed over.
    pub fn fit(&self, table: &Table) -> Result<FittedMetric> {
        let table = table.identified()?.criteria();
        let (settings, weights) = self.resolved(&table.schema(), table.dropped_criteria())?;
        settings.fit_criteria(&table, weights)
    }

    /// As [`Self::fit`], for the records that a [`Summary`] describes.
    pub fn fit_summary(&self, summary: &Summary) -> Result<FittedMetric> {
        let (settings, weights) = self.resolved(&summary.schema, &[])?;
        settings.fit_columns(summary.schema.clone(), summary.columns(), weights, summary.records == 0)
    }

    /// These settings without those for `dropped` criteria, and each criterion's relative weight.
    fn resolved(&self, schema: &Schema, dropped: &[String]) -> Result<(Self, Vec<f64>)> {
        if schema.fields().is_empty() {
            return Err(Error::data("no criterion is left to compare records on", "ignore fewer columns"));
        }
        let positions = Positions::of(schema);
        let was_dropped = |name: &str| dropped.iter().any(|it| it.eq_ignore_ascii_case(name));
        let position = |name: &str| match positions.find(name) {
            Err(_) if was_dropped(name) => Ok(None),
            found => found.map(Some),
        };
        let mut weights: Vec<f64> = schema.fields().iter().map(|field| field.weight).collect();
        let mut settings = Self { weights: Vec::new(), own: Vec::new(), ..*self };
        for (name, weight) in &self.weights {
            let Some(at) = position(name)? else { continue };
            weights[at] = *weight;
            settings.weights.push((name.clone(), *weight));
        }
        for (name, own) in &self.own {
            settings.own.extend(position(name)?.map(|at| (schema.fields()[at].name.clone(), own.clone())));
        }
        if weights.iter().all(|&weight| weight == 0.0) && !dropped.is_empty() {
            return Err(Error::too_few(
                "no selected criterion has any weight",
                "give more criteria a weight",
            ));
        }
        Ok((settings, weights))
    }

    /// Fits every column of `table` as a criterion.
    pub(crate) fn fit_criteria(&self, table: &Table, relative_weights: Vec<f64>) -> Result<FittedMetric> {
        self.fit_columns(
            table.schema(),
            table.columns().par_iter().cloned().map(Ok),
            relative_weights,
            table.is_empty(),
        )
    }

    fn fit_columns(
        &self,
        schema: Schema,
        columns: impl IndexedParallelIterator<Item = Result<Column>>,
        relative_weights: Vec<f64>,
        is_unfitted: bool,
    ) -> Result<FittedMetric> {
        let fit = |column: Result<Column>| {
            let column = column?;
            let criterion = self.fit_column(&column).map_err(|error| error.in_column(column.name()))?;
            Ok((criterion, uninformative(&column)))
        };
        // Collecting first makes the error that of the first column, however the threads ran.
        let fitted: Vec<Result<_>> = columns.map(fit).collect();
        let (criteria, states): (Vec<_>, Vec<_>) = fitted.into_iter().collect::<Result<_>>()?;
        let notes = if is_unfitted { Vec::new() } else { notes(&schema, &states) };
        Parts {
            settings: self.clone(),
            schema,
            criteria,
            relative_weights,
            notes,
            is_unfitted,
            settings_are_named: true,
        }
        .try_into()
    }

    fn fit_column(&self, column: &Column) -> Result<Criterion> {
        let mut criterion = match self.own.iter().rfind(|(name, _)| name == column.name()) {
            None if column.kind().is_scalar() => {
                Criterion::Scalar(ScalarCriterion::fit(column, self.scale.unwrap_or_default())?)
            }
            own => Criterion::Complex(ComplexCriterion::fit(column, own.map(|(_, own)| own))?),
        };
        criterion.set_missing(self.missing.unwrap_or_default(), column).map(|()| criterion)
    }
}

/// Why a column tells no records apart, if it does not.
fn uninformative(column: &Column) -> Option<&'static str> {
    let mut known = column.values().filter(|value| !value.is_missing());
    let Some(first) = known.next() else { return Some("missing") };
    known.all(|value| value == first).then_some("constant")
}

fn notes(schema: &Schema, states: &[Option<&str>]) -> Vec<String> {
    const NAMES_SHOWN: usize = 12;
    let note = |state| {
        let fields = schema.fields().iter().zip(states).filter(|(_, its)| **its == Some(state));
        let names = Vec::from_iter(fields.map(|(field, _)| field.name.as_str()));
        let (shown, rest) = names.split_at(names.len().min(NAMES_SHOWN));
        let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
        (!shown.is_empty()).then(|| format!("{state} in every record: {}{more}", shown.join(", ")))
    };
    ["missing", "constant"].into_iter().filter_map(note).collect()
}
