use rayon::prelude::*;
use sain_core::{Column, Error, Result, Scale, Table};
use sain_metric::{Distance, MissingRule};
use serde::{Deserialize, Serialize};

use crate::fitted::{Parts, Positions};
use crate::own::OwnDistance;
use crate::{ComplexCriterion, Criterion, FittedMetric, ScalarCriterion};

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
        let schema = table.schema();
        if schema.fields().is_empty() {
            return Err(Error::data("no criterion is left to compare records on", "ignore fewer columns"));
        }
        let positions = Positions::of(&schema);
        let was_dropped =
            |name: &str| table.dropped_criteria().iter().any(|it| it.eq_ignore_ascii_case(name));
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
        if weights.iter().all(|&weight| weight == 0.0) && !table.dropped_criteria().is_empty() {
            return Err(Error::too_few(
                "no selected criterion has any weight",
                "give more criteria a weight",
            ));
        }
        settings.fit_criteria(&table, weights)
    }

    /// Fits every column of `table` as a criterion.
    pub(crate) fn fit_criteria(&self, table: &Table, relative_weights: Vec<f64>) -> Result<FittedMetric> {
        let fit = |column: &Column| {
            let own = self.own.iter().rfind(|(name, _)| name == column.name()).map(|(_, own)| own);
            let mut criterion = match own {
                None if column.kind().is_scalar() => {
                    Criterion::Scalar(ScalarCriterion::fit(column, self.scale.unwrap_or_default())?)
                }
                own => Criterion::Complex(ComplexCriterion::fit(column, own)?),
            };
            criterion.set_missing(self.missing.unwrap_or_default(), column).map(|()| criterion)
        };
        let columns = table.columns().par_iter();
        let fitted: Vec<Result<Criterion>> =
            columns.map(|column| fit(column).map_err(|error| error.in_column(column.name()))).collect();
        let parts = Parts {
            settings: self.clone(),
            schema: table.schema(),
            criteria: fitted.into_iter().collect::<Result<_>>()?,
            relative_weights,
            notes: uninformative_columns(table),
            is_unfitted: table.is_empty(),
            settings_are_named: true,
        };
        parts.try_into()
    }
}

fn uninformative_columns(table: &Table) -> Vec<String> {
    const NAMES_SHOWN: usize = 12;
    let (mut empty, mut constant) = (Vec::new(), Vec::new());
    for column in table.columns().iter().filter(|_| !table.is_empty()) {
        let mut known = column.values().filter(|value| !value.is_missing());
        match known.next() {
            None => empty.push(column.name()),
            Some(first) if known.all(|value| value == first) => constant.push(column.name()),
            Some(_) => {}
        }
    }
    let note = |(state, names): (&str, Vec<&str>)| {
        let more = names
            .len()
            .checked_sub(NAMES_SHOWN + 1)
            .map_or(String::new(), |n| format!(" and {} more", n + 1));
        (!names.is_empty()).then(|| {
            format!("{state} in every record: {}{more}", names[..names.len().min(NAMES_SHOWN)].join(", "))
        })
    };
    [("missing", empty), ("constant", constant)].into_iter().filter_map(note).collect()
}
