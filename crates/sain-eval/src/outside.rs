//! A cohort that a model was not fitted on, beside the one that it was.

use std::collections::HashSet;
use std::fmt;

use sain_core::{Cohort, Column, Flag, Labels, Outcome, Result, Table, folded_label};
use sain_stats::{Moments, Units, wilson};
use serde::Serialize;

use crate::Case;

/// A category of fewer records is not named, as it could point to a patient.
const FEWEST_NAMED: usize = 5;
const MOST_LEVELS: usize = 8;
/// How sure it must be that more rows match than chance allows.
const CERTAINTY: f64 = 0.999;

/// How the tested cohort stands to the one that the model was fitted on.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Outside {
    /// The number of training records. A saved model does not say.
    pub training_records: Option<usize>,
    /// The rows of training patients, which were left out of the test.
    pub left_out: usize,
    /// The tested records that the model flagged as unlike its own, out of their range or with an unseen category.
    pub unfamiliar: usize,
    /// The two cohorts side by side: the outcome, then each number and the commoner categories.
    pub columns: Vec<Shift>,
}

/// One column, or one of its categories, in both cohorts.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Shift {
    /// The column's name.
    pub column: String,
    /// The category, of which the figures are then shares. Otherwise they are means.
    pub category: Option<String>,
    /// The figure in the training cohort, unless every cell is missing there.
    pub training: Option<f64>,
    /// The figure in the tested cohort.
    pub tested: Option<f64>,
    /// Tested less training, in pooled standard deviations.
    pub standardised_difference: Option<f64>,
    /// The share of missing cells in the training cohort.
    pub training_missing: f64,
    /// The share of missing cells in the tested cohort.
    pub tested_missing: f64,
}

impl Outside {
    pub(crate) fn new(training: &Cohort, tested: &Cohort, left_out: usize) -> Result<Self> {
        let criteria = tested.table().conform(&training.table().schema())?;
        let ours = outcome_columns(training).into_iter().chain(training.table().columns().iter().cloned());
        let theirs = outcome_columns(tested).into_iter().chain(criteria.columns().iter().cloned());
        let columns = ours.zip(theirs).flat_map(|(training, tested)| shifts(&training, &tested)).collect();
        Ok(Self { training_records: Some(training.len()), left_out, unfamiliar: 0, columns })
    }

    pub(crate) fn with_flags_of(&self, cases: &[Case]) -> Self {
        let is_unfamiliar =
            |flag: &Flag| matches!(flag, Flag::Unfamiliar | Flag::OutOfRange(_) | Flag::UnseenCategory(_));
        Self {
            unfamiliar: cases.iter().filter(|case| case.flags.iter().any(is_unfamiliar)).count(),
            ..self.clone()
        }
    }
}

impl fmt::Display for Outside {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.training_records.iter().try_for_each(|records| write!(f, "fitted on {records} records; "))?;
        write!(f, "the model flagged {} of the tested ones as unfamiliar", self.unfamiliar)
    }
}

fn outcome_columns(cohort: &Cohort) -> Vec<Column> {
    let names = cohort.target().columns();
    let nominal =
        |name: &str, labels: &Labels| Column::nominal(name, labels.iter().map(|it| it.unwrap_or("censored")));
    match cohort.outcome() {
        Outcome::Classes(labels) => vec![nominal(names[0], labels)],
        Outcome::Numbers(numbers) => vec![Column::numeric(names[0], numbers.iter().copied())],
        Outcome::Survival { times, events } => {
            let plain = Labels::new(events.iter().map(|event| event.then_some("event")));
            let ends = nominal(names.get(1).unwrap_or(&"event"), cohort.causes().unwrap_or(&plain));
            vec![ends, Column::numeric(names[0], times.iter().copied())]
        }
    }
}

fn shifts(training: &Column, tested: &Column) -> Vec<Shift> {
    let missing = |column: &Column| column.missing_count() as f64 / column.len() as f64;
    let shift = |category: Option<&str>, values: [&[f64]; 2]| {
        let [ours, theirs] = values.map(|values| Moments::of(values, None));
        let spread = ours.variance().midpoint(theirs.variance()).sqrt();
        let finite = |figure: f64| figure.is_finite().then_some(figure);
        Shift {
            column: training.name().to_owned(),
            category: category.map(str::to_owned),
            training: finite(ours.mean()),
            tested: finite(theirs.mean()),
            standardised_difference: finite((theirs.mean() - ours.mean()) / spread),
            training_missing: missing(training),
            tested_missing: missing(tested),
        }
    };
    let Some((ours, theirs)) = training.labels().zip(tested.labels()) else {
        let numbers = training.numbers().zip(tested.numbers());
        return Vec::from_iter(numbers.map(|(ours, theirs)| shift(None, [&ours, &theirs])));
    };
    let mut levels: Vec<(usize, &String)> =
        [ours, theirs].iter().flat_map(|it| it.counts().into_iter().zip(it.levels())).collect();
    levels.sort_by_key(|&(count, _)| std::cmp::Reverse(count));
    let mut seen = HashSet::new();
    levels.retain(|&(count, level)| count >= FEWEST_NAMED && seen.insert(folded_label(level)));
    levels.truncate(MOST_LEVELS);
    levels.sort_by_key(|&(_, level)| level);
    let of_level = |(_, level): (usize, &String)| {
        let marks = |labels: &Labels| {
            labels.spread(&Vec::from_iter(
                labels.positions_in(&[level]).iter().map(|it| f64::from(it.is_some())),
            ))
        };
        shift(Some(level), [&marks(ours), &marks(theirs)])
    };
    levels.into_iter().map(of_level).collect()
}

/// The rows of `tested` that are of no patient in `training`, by identifier or as a copy of a row.
pub(crate) fn new_rows(training: &Cohort, tested: &Cohort) -> Result<Vec<usize>> {
    let (start, both) = (training.len(), training.table().concat(tested.table())?);
    let mut known = training.shared_rows(tested);
    known.extend(
        Units::copies(&both)
            .into_iter()
            .filter(|&(row, first)| first < start && row >= start)
            .map(|it| it.0 - start),
    );
    known.extend(repeated_beyond_chance(training, tested, &both)?);
    let patients = Units::of(tested).0;
    let known: HashSet<usize> = known.into_iter().map(|row| patients.of_row[row]).collect();
    Ok((0..tested.len()).filter(|&row| !known.contains(&patients.of_row[row])).collect())
}

/// In a coarse table no single match shows a copy, but too many do. A new patient matches some training
/// row, outcome included, about as often as a training row matches another.
fn repeated_beyond_chance(training: &Cohort, tested: &Cohort, both: &Table) -> Result<Vec<usize>> {
    let mut columns = both.columns().to_vec();
    let outcomes = |cohort: &Cohort| {
        Vec::from_iter((0..cohort.len()).filter_map(|row| Some(cohort.observed(row)?.to_string())))
    };
    columns.push(Column::nominal(
        training.target().columns()[0].to_owned() + " as observed",
        [outcomes(training), outcomes(tested)].concat(),
    ));
    let originals = both.with_columns(columns)?.originals();
    let (ours, theirs) = originals.split_at(training.len());
    let matched = Vec::from_iter((0..theirs.len()).filter(|&row| theirs[row] < ours.len()));

    // Rows of one patient match each other for another reason than chance, so each patient counts once.
    let pairs: HashSet<(usize, usize)> = ours.iter().copied().zip(training.patients()).collect();
    let mut holders = vec![0; ours.len()];
    pairs.iter().for_each(|&(original, _)| holders[original] += 1);
    let by_chance =
        wilson(ours.iter().filter(|&&it| holders[it] > 1).count() as f64, ours.len() as f64, CERTAINTY);
    let found = wilson(matched.len() as f64, theirs.len() as f64, CERTAINTY);
    let is_same_file = ours == theirs;
    Ok(if is_same_file || found.low > by_chance.high { matched } else { Vec::new() })
}
