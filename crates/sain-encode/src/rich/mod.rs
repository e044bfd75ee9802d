use sain_core::{Column, Error, Result, Value};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum RichCriterion {}

pub(crate) struct Probe;

impl RichCriterion {
    pub(crate) fn fit(column: &Column) -> Result<Self> {
        Err(Error::data(format!("{} criteria have no distance", column.kind()), "ignore the column"))
    }

    pub(crate) fn encode(&self, _: &Value) -> Result<Vec<u64>> {
        match *self {}
    }

    pub(crate) fn cost(&self) -> f64 {
        match *self {}
    }

    pub(crate) fn probe(&self, _: &[u64]) -> Probe {
        match *self {}
    }

    pub(crate) fn distance(&self, _: &mut Probe, _: &[u64], _: f64) -> f64 {
        match *self {}
    }

    pub(crate) fn features(&self, _: &[u64]) -> Vec<f64> {
        match *self {}
    }

    pub(crate) fn feature_count(&self) -> usize {
        match *self {}
    }
}
