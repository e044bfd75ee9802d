//! A casebook in a model file.

use std::sync::Arc;

use sain_core::{Labels, Outcome, RecordId, Result};
use sain_index::{Familiarity, Repository};
use sain_stats::OutcomeBound;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Casebook;
use crate::require_stored;
use crate::settings::Rules;
use crate::vote::Outcomes;

#[derive(Serialize, Deserialize)]
struct Form {
    settings: Rules,
    repository: Repository,
    /// Each row's id in the repository.
    stored: Arc<[RecordId]>,
    /// Each row's id as the user knows it.
    ids: Vec<RecordId>,
    outcome: Outcome,
    weights: Option<Vec<f64>>,
    #[serde(default)]
    patients: Option<Vec<usize>>,
    #[serde(default)]
    causes: Option<Labels>,
    #[serde(default)]
    bound: OutcomeBound,
    familiarity: Familiarity,
    notes: Vec<String>,
}

impl Form {
    fn checked(self) -> Result<Casebook> {
        self.settings.check()?;
        let outcomes =
            Outcomes::from_parts(self.ids, self.outcome, self.weights, self.patients, self.causes)?;
        let known = self.repository.ids();
        let has_rows = !self.stored.is_empty() && self.stored.len() == outcomes.cohort().len();
        let are_known = self.stored.iter().all(|id| known.binary_search(id).is_ok());
        require_stored(
            has_rows && are_known && self.stored.is_sorted_by(|a, b| a < b),
            "records and outcomes",
        )?;
        let book = Casebook::new(self.settings, self.repository.anonymous(), self.stored, outcomes);
        Ok(Casebook { bound: self.bound, familiarity: self.familiarity.into(), notes: self.notes, ..book })
    }
}

impl Serialize for Casebook {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let cohort = self.outcomes.cohort();
        let form = Form {
            settings: self.rules,
            repository: self.repository.clone(),
            stored: Arc::clone(&self.stored),
            ids: cohort.table().ids().to_vec(),
            outcome: cohort.outcome().clone(),
            weights: cohort.weights().map(<[_]>::to_vec),
            patients: self.outcomes.patients().map(<[_]>::to_vec),
            causes: cohort.causes().cloned(),
            bound: self.bound,
            familiarity: *self.familiarity().map_err(serde::ser::Error::custom)?,
            notes: self.notes.clone(),
        };
        form.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Casebook {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Form::deserialize(deserializer)?.checked().map_err(serde::de::Error::custom)
    }
}
