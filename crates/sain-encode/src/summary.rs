//! What fitting needs to know of records that are never all in one place.

use std::collections::BTreeMap;

use rayon::prelude::*;
use sain_core::{Cells, Column, Error, Field, Labels, Result, Role, Schema, Table};
use serde::{Deserialize, Serialize};

use crate::rich::{SAMPLED_RECORDS, sample};

/// With more distinct numbers than this, neighbouring ones are counted together.
const MOST_BUCKETS: usize = 1 << 13;
/// A criterion is fitted on at most this many cells, taken evenly from its distribution.
const MOST_CELLS: u64 = 1 << 17;
/// As many signals, images or vectors as any encoder learns from.
const SAMPLED_MEDIA: usize = 512;

/// Each criterion's distribution, from which [`Metric::fit_summary`](crate::Metric::fit_summary) fits a metric.
///
/// Summaries of parts [merge](Self::merge) into the summary of the whole. Ranges and categories are exact.
/// Ranks, percentiles and the `expected` rule are exact up to 8,192 distinct values in 131,072 records, and close beyond.
/// A summary holds patients' values, and whole signals, images and texts, so guard it as you do the records.
///
/// ```
/// use sain_core::{Column, Table};
/// use sain_encode::{Metric, Summary};
///
/// let table = Table::new([Column::numeric("age", [40.0, 55.0, 80.0, 62.0])])?;
/// let mut summary = Summary::of(&table.select(&[0, 1]))?;
/// summary.merge(&Summary::of(&table.select(&[2, 3]))?)?;
/// assert_eq!(Metric::new().fit_summary(&summary)?.fingerprint(), Metric::new().fit(&table)?.fingerprint());
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub(crate) schema: Schema,
    pub(crate) records: u64,
    criteria: Vec<Distribution>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Distribution {
    Numbers(Histogram),
    Labels(BTreeMap<String, u64>),
    /// The cells with the lowest hashes, which are the same however the records are divided.
    Sample(Cells),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Histogram {
    /// Numbers share a bucket if they differ only in this many last bits.
    shift: u32,
    /// Each bucket's least and greatest number, and its count, rising.
    buckets: Vec<(f64, f64, u64)>,
}

impl Histogram {
    fn of(numbers: &[f64]) -> Self {
        let mut sorted = Vec::from_iter(numbers.iter().filter(|x| !x.is_nan()).map(|x| x + 0.0));
        sorted.sort_unstable_by(f64::total_cmp);
        let buckets = sorted.chunk_by(|a, b| a == b).map(|tie| (tie[0], tie[0], tie.len() as u64)).collect();
        Self { shift: 0, buckets }.coarsened()
    }

    fn merged(&self, other: &Self) -> Self {
        let mut buckets = [&self.buckets[..], &other.buckets].concat();
        buckets.sort_by(|a, b| a.0.total_cmp(&b.0));
        Self { shift: self.shift.max(other.shift), buckets }.coarsened()
    }

    /// Takes the least shift that leaves few enough buckets. That depends on the numbers alone, not on their order.
    fn coarsened(self) -> Self {
        let runs =
            |shift: u32| self.buckets.chunk_by(move |a, b| a.0.to_bits() >> shift == b.0.to_bits() >> shift);
        let shifts = Vec::from_iter(self.shift.min(u64::BITS - 1)..u64::BITS);
        let shift = shifts
            [shifts.partition_point(|&shift| runs(shift).nth(MOST_BUCKETS).is_some()).min(shifts.len() - 1)];
        let joined = |a: (f64, f64, u64), b: (f64, f64, u64)| (a.0, a.1.max(b.1), a.2.saturating_add(b.2));
        Self { shift, buckets: runs(shift).filter_map(|run| run.iter().copied().reduce(joined)).collect() }
    }

    /// Numbers with this distribution, the least and the greatest among them.
    fn cells(&self) -> Vec<f64> {
        let mut cells = Vec::new();
        for (&(low, high, _), count) in self.buckets.iter().zip(thinned(self.buckets.iter().map(|it| it.2))) {
            cells.extend(
                (0..count).map(|at| (low + (high - low) * at as f64 / (count - 1).max(1) as f64).min(high)),
            );
        }
        if let (Some(&(least, ..)), Some(&(_, greatest, _)), [first, .., last]) =
            (self.buckets.first(), self.buckets.last(), &mut cells[..])
        {
            (*first, *last) = (least, greatest);
        }
        cells
    }
}

/// The counts, scaled down to about [`MOST_CELLS`] in all.
fn thinned(counts: impl Iterator<Item = u64> + Clone) -> impl Iterator<Item = usize> {
    let (total, mut before) = (counts.clone().map(u128::from).sum::<u128>().max(1), 0);
    let scaled = move |count: u128| count * total.min(MOST_CELLS.into()) / total;
    counts.map(move |count| {
        before += u128::from(count);
        (scaled(before) - scaled(before - u128::from(count))) as usize
    })
}

impl Distribution {
    fn of(column: &Column) -> Self {
        match column.cells() {
            Cells::Numbers(numbers) => Self::Numbers(Histogram::of(numbers)),
            Cells::Labels(labels) => {
                let counts = labels.levels().iter().cloned().zip(labels.counts()).filter(|it| it.1 > 0);
                Self::Labels(counts.map(|(label, count)| (label, count as u64)).collect())
            }
            Cells::Values(_) => {
                let is_words = matches!(column.kind(), sain_core::Kind::Text(_) | sain_core::Kind::Set);
                let values = sample(column, if is_words { SAMPLED_RECORDS } else { SAMPLED_MEDIA });
                Self::Sample(Cells::Values(values.into_iter().cloned().collect()))
            }
        }
    }

    fn merged(&self, other: &Self, field: &Field) -> Result<Self> {
        Ok(match (self, other) {
            (Self::Numbers(ours), Self::Numbers(theirs)) => Self::Numbers(ours.merged(theirs)),
            (Self::Labels(ours), Self::Labels(theirs)) => {
                let mut all = ours.clone();
                for (label, &count) in theirs {
                    let sum = all.entry(label.clone()).or_default();
                    *sum = sum.saturating_add(count);
                }
                Self::Labels(all)
            }
            _ => Self::of(&self.column(field)?.concat(&other.column(field)?)?),
        })
    }

    fn column(&self, field: &Field) -> Result<Column> {
        let cells = match self {
            Self::Numbers(histogram) => Cells::Numbers(histogram.cells()),
            Self::Labels(counts) => {
                let rows = (0..)
                    .zip(thinned(counts.values().copied()))
                    .flat_map(|(code, count)| vec![code; count.max(1)]);
                Cells::Labels(Labels::from_codes(&Vec::from_iter(counts.keys()), rows.collect()))
            }
            Self::Sample(cells) => cells.clone(),
        };
        Column::new(field.clone(), cells)
    }
}

impl Summary {
    /// A summary of no records yet, over the schema's criteria. Give every part the same schema, so that
    /// none guesses the kinds and the identifiers for itself.
    pub fn new(schema: &Schema) -> Self {
        let schema: Schema =
            schema.fields().iter().filter(|field| field.role == Role::Criterion).cloned().collect();
        let empty = |field: &Field| match &field.kind {
            kind if kind.holds_numbers() => Distribution::Numbers(Histogram::default()),
            kind if kind.holds_labels() => Distribution::Labels(BTreeMap::new()),
            _ => Distribution::Sample(Cells::Values(Vec::new())),
        };
        Self { criteria: schema.fields().iter().map(empty).collect(), records: 0, schema }
    }

    /// The summary of a table's criteria.
    pub fn of(table: &Table) -> Result<Self> {
        let mut summary = Self::new(&table.identified()?.schema());
        summary.add(table).map(|()| summary)
    }

    /// Takes in more records. Criteria are matched by name, and other columns are ignored.
    pub fn add(&mut self, table: &Table) -> Result<()> {
        let criteria = table.conform(&self.schema)?.columns().par_iter().map(Distribution::of).collect();
        self.merge(&Self { schema: self.schema.clone(), records: table.len() as u64, criteria })
    }

    /// Takes in the summary of other records with the same criteria.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        if self.schema != other.schema || self.criteria.len() != other.criteria.len() {
            return Err(Error::data(
                "the summaries have different criteria",
                "start them all from one schema",
            ));
        }
        let pairs = self.criteria.par_iter().zip(&other.criteria).zip(self.schema.fields());
        self.criteria =
            pairs.map(|((ours, theirs), field)| ours.merged(theirs, field)).collect::<Result<_>>()?;
        self.records = self.records.saturating_add(other.records);
        Ok(())
    }

    /// For each criterion, cells that are distributed as its known ones are.
    pub(crate) fn columns(&self) -> impl IndexedParallelIterator<Item = Result<Column>> {
        self.criteria.par_iter().zip(self.schema.fields()).map(|(criterion, field)| {
            let column = criterion.column(field)?;
            Table::new([column.clone()]).map(|_| column)
        })
    }
}
