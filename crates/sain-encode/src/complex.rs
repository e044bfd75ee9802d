use rayon::prelude::*;
use sain_core::{Column, Error, Result, Value};
use sain_metric::MissingRule;
use serde::{Deserialize, Serialize};

use crate::own::OwnDistance;
use crate::rich::{Probe, RichCriterion};

/// The `expected` rule takes its mean over the pairs of about this many records.
const EXPECTED_SAMPLE: usize = 48;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Comparison {
    Rich(Box<RichCriterion>),
    Own(OwnDistance),
}

/// What a criterion's words hold and how they are compared, for an index that bounds the distances.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Geometry {
    /// Pairs of `f32`. A Euclidean distance `d` makes the term `d / (d + typical)`.
    Point {
        /// The distance between a typical pair.
        typical: f64,
    },
    /// The number of bits, then the bits. The term is the share that differ.
    Bits,
    /// A [`SparseVector`](sain_metric::SparseVector). The term is one less the cosine, and at most 1.
    Text,
    /// The number of members, then their hashes. The term is Jaccard's distance.
    Set,
    /// Anything else.
    Other,
}

/// A fitted criterion whose cell is a run of words: a signal, image, text or the like, or any
/// column with a user's own distance. No words is missing.
///
/// The index reads these to abandon costly distances early; most users need only [`FittedMetric`](crate::FittedMetric).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ComplexCriterion {
    comparison: Comparison,
    one_missing: Option<f64>,
    both_missing: Option<f64>,
}

impl ComplexCriterion {
    pub(crate) fn fit(column: &Column, own: Option<&OwnDistance>) -> Result<Self> {
        let comparison = match own {
            Some(own) => Comparison::Own(own.fresh()),
            None => Comparison::Rich(Box::new(RichCriterion::fit(column)?)),
        };
        Ok(Self { comparison, one_missing: Some(1.0), both_missing: Some(0.0) })
    }

    /// A mean from one record to all others would need their contents, which removal must be able
    /// to erase. So `expected` takes the mean between two records for one gap too.
    pub(crate) fn set_missing(&mut self, rule: MissingRule, column: &Column) -> Result<()> {
        (self.one_missing, self.both_missing) = match rule {
            MissingRule::Worst => (Some(1.0), Some(0.0)),
            MissingRule::Skip => (None, None),
            MissingRule::Expected => {
                let known: Vec<usize> = (0..column.len()).filter(|&row| !column.is_missing(row)).collect();
                let rows: Vec<usize> =
                    known.iter().copied().step_by(known.len().div_ceil(EXPECTED_SAMPLE).max(1)).collect();
                let sample = self.cells(&column.select(&rows))?;
                let faults = self.own().map(OwnDistance::fault_count);
                let from = |query: &Vec<u64>| {
                    let mut probe = self.probe(query);
                    sample.iter().filter_map(|record| probe.term(record, 1.0)).sum::<f64>()
                };
                let mean = sample.iter().map(from).sum::<f64>() / sample.len().pow(2).max(1) as f64;
                if let Some(own) = self.own().filter(|own| Some(own.fault_count()) != faults) {
                    return Err(own.fault());
                }
                (Some(if sample.is_empty() { 1.0 } else { mean }), Some(mean))
            }
        };
        Ok(())
    }

    pub(crate) fn is_valid(&self, rule: MissingRule) -> bool {
        let suits =
            |gap: Option<f64>| gap.map_or(rule == MissingRule::Skip, |gap| (0.0..=1.0).contains(&gap));
        suits(self.one_missing) && suits(self.both_missing)
    }

    /// One cell, from a value of this criterion's kind.
    pub fn cell(&self, value: &Value) -> Result<Vec<u64>> {
        match &self.comparison {
            _ if value.is_missing() => Ok(Vec::new()),
            Comparison::Rich(rich) => rich.encode(value),
            Comparison::Own(_) => packed(value),
        }
    }

    /// The cells of a column that is conformed to this criterion's field.
    pub fn cells(&self, column: &Column) -> Result<Vec<Vec<u64>>> {
        let encode = |row| self.cell(&column.get(row));
        let cells: Vec<Result<Vec<u64>>> = (0..column.len()).into_par_iter().map(encode).collect();
        cells
            .into_iter()
            .enumerate()
            .map(|(row, cell)| cell.map_err(|e| e.in_row(row).in_column(column.name())))
            .collect()
    }

    pub(crate) fn own(&self) -> Option<&OwnDistance> {
        if let Comparison::Own(own) = &self.comparison { Some(own) } else { None }
    }

    /// Whether a cell is the given vector at length 1, and so is quickly made again.
    pub fn is_direction(&self) -> bool {
        matches!(&self.comparison, Comparison::Rich(rich) if rich.is_direction())
    }

    /// What its words hold.
    pub fn geometry(&self) -> Geometry {
        if let Comparison::Rich(rich) = &self.comparison { rich.geometry() } else { Geometry::Other }
    }

    /// The term for a record that lacks the criterion, or `None` if it is then left out.
    pub fn gap(&self, is_query_missing: bool) -> Option<f64> {
        if is_query_missing { self.both_missing } else { self.one_missing }
    }

    /// A rough time for one distance, in nanoseconds, by which cheap criteria go first.
    pub fn cost(&self) -> f64 {
        if let Comparison::Rich(rich) = &self.comparison { rich.cost() } else { f64::MAX }
    }

    /// Prepares a query's cell to be compared with many records.
    pub fn probe(&self, query: &[u64]) -> ComplexProbe<'_> {
        let prepared = match &self.comparison {
            _ if query.is_empty() => Prepared::Missing,
            Comparison::Rich(rich) => Prepared::Rich(rich, rich.probe(query)),
            Comparison::Own(own) => Prepared::Own(own, unpacked(query)),
        };
        ComplexProbe { criterion: self, prepared }
    }
}

enum Prepared<'a> {
    Missing,
    Rich(&'a RichCriterion, Probe),
    Own(&'a OwnDistance, Value),
}

/// One query's cell of a [`ComplexCriterion`], ready to be compared.
pub struct ComplexProbe<'a> {
    criterion: &'a ComplexCriterion,
    prepared: Prepared<'a>,
}

impl ComplexProbe<'_> {
    /// Whether the criterion is left out for this record.
    pub fn leaves_out(&self, record: &[u64]) -> bool {
        self.criterion.one_missing.is_none()
            && (record.is_empty() || matches!(self.prepared, Prepared::Missing))
    }

    /// The unweighted term, or `None` if the criterion is left out. A term above `limit` may be
    /// replaced by any lower bound that is also above it.
    pub fn term(&mut self, record: &[u64], limit: f64) -> Option<f64> {
        match (&mut self.prepared, record.is_empty()) {
            (Prepared::Missing, true) => self.criterion.both_missing,
            (Prepared::Missing, false) | (_, true) => self.criterion.one_missing,
            (Prepared::Rich(rich, probe), false) => Some(rich.distance(probe, record, limit)),
            (Prepared::Own(own, query), false) => Some(own.between(query, &unpacked(record))),
        }
    }
}

fn packed(value: &Value) -> Result<Vec<u64>> {
    let bytes = rmp_serde::to_vec(value).map_err(|error| Error::External(error.into()))?;
    Ok(bytemuck::pod_collect_to_vec(&bytes))
}

fn unpacked(words: &[u64]) -> Value {
    rmp_serde::from_slice(bytemuck::cast_slice(words)).unwrap_or_default()
}
