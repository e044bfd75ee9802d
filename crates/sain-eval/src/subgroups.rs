use std::borrow::Cow;
use std::collections::HashMap;

use sain_core::{Cells, Column, Error, Kind, Labels, Result, Table};
use serde::Serialize;

use crate::scoring::curves::subgroup_calibration;
use crate::scoring::{Bootstrap, Sample, Scored};
use crate::{CalibrationBin, MeanRisk, Scores};

/// A numeric column with more values than this is cut at its quartiles.
const MOST_VALUES: usize = 10;
const MOST_SUBGROUPS: usize = 200;

/// The scores of the records that share a value of one column.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Subgroup {
    /// The column's name.
    pub column: String,
    /// The value, a range such as `40 to 55`, or `missing`.
    pub value: String,
    /// The number of records scored.
    pub records: usize,
    /// The number of patients that they belong to.
    pub patients: usize,
    /// Their scores.
    pub metrics: Scores,
    /// Their mean predicted and observed risk.
    pub mean_risk: Option<MeanRisk>,
    /// Their calibration curve, in up to five bins.
    pub calibration: Vec<CalibrationBin>,
    /// The value of the column's largest subgroup, which the others are compared with.
    pub reference: String,
    /// Their scores less the reference's. Empty for the reference itself.
    pub differences: Scores,
    #[serde(skip)]
    pub(crate) scored: Scored,
}

/// The column `name` of `source`, for the rows of `table`. Rows are matched by id.
pub(crate) fn column_for<'a>(table: &Table, source: &'a Table, name: &str) -> Result<Cow<'a, Column>> {
    let column = source.column(name)?;
    if source.ids() == table.ids() {
        return Ok(Cow::Borrowed(column));
    }
    let rows: HashMap<_, usize> = source.ids().iter().zip(0..).collect();
    let absent =
        |id| Error::data(format!("record {id} is absent"), "give the table that the cohort came from");
    let row = |id| rows.get(id).copied().ok_or_else(|| absent(id).in_column(name));
    Ok(Cow::Owned(column.select(&table.ids().iter().map(row).collect::<Result<Vec<_>>>()?)))
}

/// The rows of a cohort, divided by one column.
pub(crate) struct Division {
    column: String,
    values: Vec<String>,
    /// Each row's position in `values`.
    of_row: Vec<usize>,
}

impl Division {
    /// The scores of each value that some case has.
    pub(crate) fn score(&self, sample: &Sample, bootstrap: &Bootstrap) -> Result<Vec<Subgroup>> {
        let mut members = vec![Vec::new(); self.values.len()];
        sample.cases.iter().for_each(|&case| members[self.of_row[case.row]].push(case));
        let mut subgroups = Vec::new();
        for (at, members) in members.into_iter().enumerate().filter(|(_, members)| !members.is_empty()) {
            // Subgroups hold different patients, so their resamples are drawn apart.
            let bootstrap = Bootstrap { seed: bootstrap.seed.wrapping_add(at as u64), ..*bootstrap };
            let sample = sample.with_cases(members);
            let scored = sample.scored(&bootstrap)?;
            subgroups.push(Subgroup {
                column: self.column.clone(),
                value: self.values[at].clone(),
                records: sample.records(),
                patients: bootstrap.patients(&sample).len(),
                metrics: scored.scores.clone(),
                mean_risk: MeanRisk::of(&sample)?,
                calibration: subgroup_calibration(&sample, &bootstrap)?,
                reference: String::new(),
                differences: Scores::new(),
                scored,
            });
        }
        if let Some(largest) = subgroups.iter().rev().max_by_key(|subgroup| subgroup.records).cloned() {
            for subgroup in &mut subgroups {
                subgroup.reference.clone_from(&largest.value);
                if subgroup.value != largest.value {
                    subgroup.differences = subgroup.scored.differences(&largest.scored);
                }
            }
        }
        Ok(subgroups)
    }

    pub(crate) fn by(column: &Column) -> Result<Self> {
        let labels = match column.cells() {
            Cells::Numbers(numbers) => ranges(numbers, column.kind()),
            _ => column.to_labels(),
        };
        if labels.levels().len() > MOST_SUBGROUPS {
            return Err(Error::limit(MOST_SUBGROUPS as u64, "subgroups").in_column(column.name()));
        }
        let of_row = (0..labels.len()).map(|row| labels.code(row).unwrap_or(labels.levels().len())).collect();
        let values = labels.levels().iter().cloned().chain(["missing".to_owned()]).collect();
        Ok(Self { column: column.name().to_owned(), values, of_row })
    }
}

/// A label for each value or, where there are many, for each quarter of the rows.
fn ranges(numbers: &[f64], kind: &Kind) -> Labels {
    let sorted: Vec<f64> =
        sain_stats::rising_order(numbers).into_iter().map(|row| numbers[row] + 0.0).collect();
    let mut starts = sorted.clone();
    starts.dedup();
    if starts.len() > MOST_VALUES {
        starts = (0..4).map(|quarter| sorted[quarter * sorted.len() / 4]).collect();
        starts.dedup();
    }
    let name = |(at, &start): (usize, &f64)| {
        let end = starts.get(at + 1).map_or(sorted.len(), |next| sorted.partition_point(|x| x < next));
        let [first, last] = [start, sorted[end - 1]].map(|number| kind.print(&number.into()));
        if first == last { first } else { format!("{first} to {last}") }
    };
    let code = |x: &f64| {
        (starts.partition_point(|start| start <= x) as u32).checked_sub(1).unwrap_or(Labels::MISSING)
    };
    Labels::from_codes(
        &Vec::from_iter(starts.iter().enumerate().map(name)),
        numbers.iter().map(code).collect(),
    )
}
