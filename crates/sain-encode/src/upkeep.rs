//! How a fitted metric follows a repository whose records come and go.

use sain_core::{Flag, Kind, Result, Scale, Table};
use siphasher::sip::SipHasher24;

use crate::dictionary::Dictionary;
use crate::{Criterion, FittedMetric};

impl FittedMetric {
    /// The same settings and weights, with scales and dictionaries fitted anew on `table`.
    pub fn refit(&self, table: &Table) -> Result<Self> {
        let table = table.conform(self.schema())?;
        self.settings().fit_criteria(&table, self.parts.relative_weights.clone())
    }

    /// The same metric, with only the criteria that `table` holds fitted anew, under its fields.
    pub fn refit_some(&self, table: &Table) -> Result<Self> {
        let (mut parts, mut fields) = (self.parts.clone(), self.schema().fields().to_vec());
        let fresh = self.settings().fit_criteria(table, vec![1.0; table.columns().len()])?.parts;
        for (field, criterion) in fresh.schema.fields().iter().zip(fresh.criteria) {
            if let Some(at) = fields.iter().position(|known| known.name == field.name) {
                (fields[at], parts.criteria[at]) = (field.clone(), criterion);
            }
        }
        parts.schema = fields.into_iter().collect();
        parts.notes.clear();
        parts.try_into()
    }

    /// The same for two metrics that give the same distances, whichever categories each has met since.
    pub fn fingerprint(&self) -> String {
        let mut criteria = self.parts.criteria.clone();
        for criterion in &mut criteria {
            if let Criterion::Scalar(scalar) = criterion
                && let Some(dictionary) = scalar.dictionary_mut()
            {
                *dictionary = Dictionary::new(false);
            }
        }
        let fields = Vec::from_iter(self.schema().fields().iter().map(|field| (&field.name, &field.kind)));
        let bytes = rmp_serde::to_vec(&(fields, criteria, self.weights())).unwrap_or_default();
        format!("{:016x}", SipHasher24::new().hash(&bytes))
    }

    /// Whether it comes from release 0.1.0, which moved a value outside a scale to the scale's end.
    pub fn clamps(&self) -> bool {
        self.scalars().any(|(_, scalar)| scalar.clamps())
    }

    /// The same scales, on which a value outside keeps its place.
    pub fn without_clamps(mut self) -> Self {
        for criterion in &mut self.parts.criteria {
            if let Criterion::Scalar(scalar) = criterion {
                scalar.extends = true;
            }
        }
        self
    }

    /// Whether `cell` can be read from what was fitted for a scalar criterion, as the end of a range can.
    pub fn reveals(&self, criterion: usize, cell: f64) -> bool {
        let (Criterion::Scalar(scalar), field) =
            (&self.parts.criteria[criterion], &self.schema().fields()[criterion])
        else {
            return false;
        };
        let is_declared = match (field.scale, &field.kind) {
            (None, Kind::Ordinal(_)) => true,
            (scale, _) => matches!(scale.or(self.settings().scale), Some(Scale::Declared { .. })),
        };
        (!is_declared && scalar.scale_holds(cell)) || scalar.gap_rule_holds(cell)
    }

    /// One flag for each criterion in which the table has a value outside the scale, or a new category.
    pub fn novelties(&self, table: &Table) -> Result<Vec<Flag>> {
        let table = table.conform(self.schema())?;
        let novelties = self.scalars().filter_map(|(at, scalar)| {
            let column = &table.columns()[at];
            scalar.cells(column).iter().find_map(|&cell| scalar.flag(column.name(), cell))
        });
        Ok(novelties.collect())
    }

    /// Gives codes to the table's unseen categories. Scales stay as they are.
    pub fn learn_categories(&mut self, table: &Table) -> Result<()> {
        let table = table.conform(self.schema())?;
        for (criterion, column) in self.parts.criteria.iter_mut().zip(table.columns()) {
            if let (Criterion::Scalar(scalar), Some(labels)) = (criterion, column.labels())
                && let Some(dictionary) = scalar.dictionary_mut()
            {
                dictionary.extend(labels.levels());
            }
        }
        Ok(())
    }

    /// Erases each undeclared category for which `is_used(scalar criterion, code)` is false.
    pub fn forget_categories(&mut self, is_used: impl Fn(usize, usize) -> bool) {
        let fields = self.parts.schema.fields();
        for ((criterion, field), &slot) in self.parts.criteria.iter_mut().zip(fields).zip(&self.slots) {
            let declared = if let Kind::Expert { labels, .. } = &field.kind { labels.len() } else { 0 };
            if let Criterion::Scalar(scalar) = criterion
                && let Some(dictionary) = scalar.dictionary_mut()
            {
                dictionary.retain(|code| code < declared || is_used(slot, code));
            }
        }
    }
}
