//! How a neighbour is shown, in a search and in a prediction alike.

use std::collections::HashMap;

use sain::{Flag, Observed, RecordId, Role, Share, Table, Target};
use serde::{Serialize, Serializer};

use super::{Cell, cells};
use crate::failure::Result;

const DIFFERENCES_SHOWN: usize = 3;

#[derive(Serialize)]
pub(crate) struct Shown<'a> {
    pub(crate) id: RecordId,
    pub(crate) distance: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) key: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) outcome: Option<&'a Observed>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) weight: Option<f64>,
    #[serde(skip_serializing_if = "<[_]>::is_empty", serialize_with = "named_shares")]
    pub(crate) shares: &'a [Share],
}

fn named_shares<S: Serializer>(shares: &[Share], serializer: S) -> std::result::Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Named<'a> {
        name: &'a str,
        share: f64,
        missing: bool,
    }
    let named = shares.iter().map(|s| Named { name: &s.criterion, share: s.amount, missing: s.from_missing });
    serializer.collect_seq(named)
}

impl Shown<'_> {
    pub(crate) const HEADER: [&'static str; 4] = ["id", "key", "distance", "outcome"];

    pub(crate) fn cells(&self) -> Vec<Cell> {
        cells![
            (!self.id.is_synthetic()).then_some(self.id.0),
            self.key,
            self.distance,
            self.outcome.map(Observed::to_string)
        ]
    }

    pub(crate) fn differences(&self) -> Cell {
        differences(self.shares)
    }
}

/// The criteria that make up most of the distance, such as `age 41%, chol (missing) 30%`.
pub(crate) fn differences(shares: &[Share]) -> Cell {
    let mut shares: Vec<&Share> = shares.iter().filter(|share| share.amount > 0.0).collect();
    let total: f64 = shares.iter().map(|share| share.amount).sum();
    shares.sort_by(|a, b| b.amount.total_cmp(&a.amount));
    let phrases = shares.iter().take(DIFFERENCES_SHOWN).map(|share| {
        let gap = if share.from_missing { " (missing)" } else { "" };
        format!("{}{gap} {:.0}%", share.criterion, 100.0 * share.amount / total)
    });
    Cell::from((!shares.is_empty()).then(|| phrases.collect::<Vec<_>>().join(", ")))
}

/// The keys and outcomes of some records.
#[derive(Default)]
pub(crate) struct Annotations {
    keys: HashMap<RecordId, String>,
    outcomes: HashMap<RecordId, Observed>,
}

impl Annotations {
    pub(crate) fn of(table: &Table, target: Option<&Target>) -> Result<Self> {
        let mut annotations = Self::default();
        if let Some(column) = table.column_with_role(Role::Key) {
            let keys = column.to_labels();
            let known = table.ids().iter().zip(keys.iter());
            annotations.keys = known.filter_map(|(&id, key)| Some((id, key?.to_owned()))).collect();
        }
        if let Some(target) = target {
            let known = table.ids().iter().zip(target.observed(table)?);
            annotations.outcomes = known.filter_map(|(&id, outcome)| Some((id, outcome?))).collect();
        }
        Ok(annotations)
    }

    pub(crate) fn key(&self, id: RecordId) -> Option<&str> {
        self.keys.get(&id).map(String::as_str)
    }

    pub(crate) fn outcome(&self, id: RecordId) -> Option<&Observed> {
        self.outcomes.get(&id)
    }
}

/// "Query 0", with its key if it has one.
pub(crate) fn query_title(query: RecordId, key: Option<&str>) -> String {
    key.map_or_else(|| format!("Query {query}"), |key| format!("Query {query} ({key})"))
}

pub(crate) fn flags_cell(flags: &[Flag]) -> Cell {
    Cell::from((!flags.is_empty()).then(|| Vec::from_iter(flags.iter().map(Flag::to_string)).join("; ")))
}
