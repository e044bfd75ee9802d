//! Standardised differences between the treated and their controls.

use rayon::prelude::*;
use sain_core::{Column, Table};
use sain_stats::Moments;
use serde::{Deserialize, Serialize};

use super::Side;
use super::pairing::Set;

/// Only a criterion's most frequent categories get a line.
const MOST_CATEGORIES: usize = 30;

/// How the treated and the controls differ in one number, or in how common one category is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Balance {
    /// The criterion. For a category it is `criterion=category`, and for a gap `criterion missing`.
    pub name: String,
    /// Among all the treated, and all who could have been controls.
    pub before: Gap,
    /// Among the matched. The controls of one treated patient share a weight of 1.
    pub after: Gap,
}

impl Balance {
    /// By convention, sides whose standardised difference is no larger than this are balanced.
    pub const LIMIT: f64 = 0.1;

    /// Whether the matched sides are balanced.
    pub fn is_balanced(&self) -> bool {
        self.after.standardised.map_or(self.after.treated == self.after.control, |it| it.abs() <= Self::LIMIT)
    }
}

/// The two sides' means, or their shares of a category. A side with no known value has none.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    /// The treated patients'.
    pub treated: Option<f64>,
    /// The controls'.
    pub control: Option<f64>,
    /// Their difference, over the root of the mean of the two sides' variances before matching. There is
    /// none if the sides differ and neither varies.
    pub standardised: Option<f64>,
}

/// The lines of every number and category among `criteria`.
pub(super) fn table(criteria: &Table, before: [&Side; 2], sets: &[Set]) -> Vec<Balance> {
    let before =
        before.map(|side| Vec::from_iter(side.rows.iter().copied().zip(side.weights.iter().copied())));
    let mut after = [Vec::new(), Vec::new()];
    for set in sets {
        after[0].push((set.treated, 1.0));
        after[1].extend(set.controls.iter().map(|&(row, _)| (row, 1.0 / set.controls.len() as f64)));
    }
    let of_column = |column: &Column| {
        let mut lines = Vec::new();
        for_each_line(column, |name, value| lines.push(line(name, value, &before, &after)));
        lines
    };
    criteria.columns().par_iter().flat_map_iter(of_column).collect()
}

/// Whether some criterion is unbalanced before matching, by more than three standard errors.
pub(super) fn sides_differ(criteria: &Table, sides: [&Side; 2]) -> bool {
    const FEWEST_PATIENTS: usize = 20;
    let error = sides.iter().map(|side| (side.patients as f64).recip()).sum::<f64>().sqrt();
    let differs =
        |line: Balance| line.before.standardised.is_some_and(|it| it.abs() > Balance::LIMIT.max(3.0 * error));
    sides.iter().all(|side| side.patients >= FEWEST_PATIENTS)
        && table(criteria, sides, &[]).into_iter().any(differs)
}

/// Gives each line's name, and each row's value there, which is NaN if it is unknown.
fn for_each_line(column: &Column, mut take: impl FnMut(String, &dyn Fn(usize) -> f64)) {
    if let Some(labels) = column.labels() {
        let (levels, counts) = (labels.levels(), labels.counts());
        let mut codes = Vec::from_iter((0..levels.len()).filter(|&code| counts[code] > 0));
        codes.sort_by_key(|&code| (std::cmp::Reverse(counts[code]), &levels[code]));
        codes.truncate(MOST_CATEGORIES);
        codes.sort_by_key(|&code| &levels[code]);
        // Of two categories, either says it all.
        for &code in &codes[usize::from(codes.len() == 2)..] {
            let is_own = |row| labels.code(row).map_or(f64::NAN, |own| f64::from(own == code));
            take(format!("{}={}", column.name(), levels[code]), &is_own);
        }
    } else if let Some(numbers) = column.numbers() {
        take(column.name().to_owned(), &|row| numbers[row]);
    }
    if column.missing_count() > 0 {
        take(format!("{} missing", column.name()), &|row| f64::from(column.is_missing(row)));
    }
}

/// Each side's rows with their weights.
type Sides = [Vec<(usize, f64)>; 2];

fn line(name: String, value: &dyn Fn(usize) -> f64, before: &Sides, after: &Sides) -> Balance {
    let mut is_share = true;
    let mut moments = |rows: &Vec<(usize, f64)>| {
        let mut moments = Moments::default();
        for &(row, weight) in rows {
            let value = value(row);
            is_share &= value == 0.0 || value == 1.0 || value.is_nan();
            moments.add(value, weight);
        }
        moments
    };
    let (before, after) = (before.each_ref().map(&mut moments), after.each_ref().map(&mut moments));
    // A share's variance is p(1 − p), as in Austin (2009).
    let variance = if is_share { Moments::population_variance } else { Moments::variance };
    let spread = variance(&before[0]).midpoint(variance(&before[1])).sqrt();
    let gap = |sides: [Moments; 2]| {
        let [treated, control] = sides.map(|side| (side.weight() > 0.0).then(|| side.mean()));
        let standardised = treated.zip(control).map(|(a, b)| if a == b { 0.0 } else { (a - b) / spread });
        Gap { treated, control, standardised: standardised.filter(|it| it.is_finite()) }
    };
    Balance { name, before: gap(before), after: gap(after) }
}
