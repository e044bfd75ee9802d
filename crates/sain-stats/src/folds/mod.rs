//! Splitting a cohort into training and test rows.

mod deal;
mod units;

use std::fmt;

use sain_core::{Cohort, DEFAULT_SEED, Error, Result};
use serde::{Deserialize, Serialize};

pub use units::Units;

const MOST_FOLDS: usize = 1000;
const MOST_REPEATS: usize = 1000;

/// The way rows are set aside for testing.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Scheme {
    /// This many folds, each tested once.
    KFold(usize),
    /// One test set with this share of the rows.
    HoldOut(f64),
    /// Each record, or group, on its own.
    LeaveOneOut,
}

/// How to split a cohort. The default is 10 stratified folds.
///
/// Rows of one [group](Cohort::groups) stay in one fold. So do rows that agree on every criterion,
/// unless the table is so coarse that different patients could agree by chance.
///
/// ```
/// use sain_core::{Column, Table};
/// use sain_stats::Folds;
///
/// let table = Table::new([
///     Column::numeric("age", (40..52).map(f64::from)),
///     Column::nominal("ill", ["yes", "no", "no"].repeat(4)),
/// ])?;
/// let cohort = table.labelled("ill")?;
/// for fold in Folds::k_fold(4).split(&cohort)?.folds() {
///     let (train, test) = (cohort.select(&fold.train()), cohort.select(fold.test()));
///     assert_eq!((train.len(), test.len()), (9, 3));
/// }
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Folds {
    /// How the rows are divided.
    pub scheme: Scheme,
    repeats: usize,
    stratified: bool,
    grouped: bool,
    seed: u64,
}

impl Default for Folds {
    fn default() -> Self {
        Self { scheme: Scheme::KFold(10), repeats: 1, stratified: true, grouped: true, seed: DEFAULT_SEED }
    }
}

impl Folds {
    /// 10 stratified folds.
    pub fn new() -> Self {
        Self::default()
    }

    /// `count` stratified folds, or one for each record or group if there are fewer of those.
    pub fn k_fold(count: usize) -> Self {
        Self { scheme: Scheme::KFold(count), ..Self::default() }
    }

    /// One stratified test set with about this share of the rows.
    pub fn hold_out(share: f64) -> Self {
        Self { scheme: Scheme::HoldOut(share), ..Self::default() }
    }

    /// A fold for each record, or for each group.
    pub fn leave_one_out() -> Self {
        Self { scheme: Scheme::LeaveOneOut, ..Self::default() }
    }

    /// Splits this many times, each with another shuffle. Leave-one-out is never repeated.
    pub fn repeats(self, repeats: usize) -> Self {
        Self { repeats, ..self }
    }

    /// Shuffles with no regard to the outcome.
    pub fn unstratified(self) -> Self {
        Self { stratified: false, ..self }
    }

    /// Random folds, which split groups and copies. Scores are then too high wherever rows are related.
    pub fn ungrouped(self) -> Self {
        Self { grouped: false, ..self }
    }

    /// Sets the seed of the shuffle.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The way rows are set aside.
    pub fn scheme(&self) -> Scheme {
        self.scheme
    }

    /// The seed of the shuffle.
    pub fn shuffle_seed(&self) -> u64 {
        self.seed
    }

    /// Splits `cohort`, which needs at least two records or groups.
    pub fn split(&self, cohort: &Cohort) -> Result<Split> {
        self.check()?;
        let (units, mut notes) =
            if self.grouped { Units::of(cohort) } else { Units::ignoring_groups(cohort) };
        if units.len() < 2 {
            let problem = format!("{} records in {} groups cannot be split", cohort.len(), units.len());
            return Err(Error::too_few(problem, "add records, or group by a column with more values"));
        }
        let scheme = match self.scheme {
            Scheme::KFold(count) if count >= units.len() => {
                notes.push(format!(
                    "{count} folds of {} records or groups leave one out at a time",
                    units.len()
                ));
                Scheme::LeaveOneOut
            }
            Scheme::KFold(count) if count > MOST_FOLDS => {
                let expected = format!("at most {MOST_FOLDS}; beyond that, use leave-one-out");
                return Err(Error::parameter("the number of folds", count, expected));
            }
            scheme => scheme,
        };
        let repeats = if scheme == Scheme::LeaveOneOut { 1 } else { self.repeats };
        let mut folds = Vec::new();
        for repeat in 0..repeats {
            let mut rng = crate::random::stream(self.seed, repeat);
            let mut dealt = |shares: &[f64]| deal::deal(cohort, &units, shares, self.stratified, &mut rng);
            let tests = match scheme {
                Scheme::KFold(count) => dealt(&vec![1.0; count]),
                Scheme::HoldOut(share) => dealt(&[1.0 - share, share]).split_off(1),
                Scheme::LeaveOneOut => units.members(),
            };
            folds.extend(tests.into_iter().map(|test| Fold { repeat, rows: cohort.len(), test }));
        }
        Ok(Split { scheme, folds, units, notes })
    }

    fn check(&self) -> Result<()> {
        match self.scheme {
            Scheme::KFold(count @ ..2) => Err(Error::parameter("the number of folds", count, "at least 2")),
            Scheme::HoldOut(share) if !(share > 0.0 && share < 1.0) => {
                Err(Error::parameter("the share held out", share, "above 0 and below 1"))
            }
            _ if !(1..=MOST_REPEATS).contains(&self.repeats) => Err(Error::parameter(
                "the number of repeats",
                self.repeats,
                format!("from 1 to {MOST_REPEATS}"),
            )),
            _ => Ok(()),
        }
    }
}

impl fmt::Display for Folds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stratified = if self.stratified { "stratified " } else { "" };
        match self.scheme {
            Scheme::KFold(count) => write!(f, "{count} {stratified}folds")?,
            Scheme::HoldOut(share) => write!(f, "a {stratified}hold-out of {:.0}%", share * 100.0)?,
            Scheme::LeaveOneOut => f.write_str("leave-one-out")?,
        }
        if self.repeats > 1 && self.scheme != Scheme::LeaveOneOut {
            write!(f, ", repeated {} times", self.repeats)?;
        }
        f.write_str(if self.grouped { "" } else { ", ignoring groups" })
    }
}

/// The folds of one cohort.
#[derive(Clone, Debug, PartialEq)]
pub struct Split {
    /// How the rows are divided.
    pub scheme: Scheme,
    folds: Vec<Fold>,
    /// The sets of rows that are never split.
    pub units: Units,
    notes: Vec<String>,
}

impl Split {
    /// Every fold of every repeat. None has an empty side.
    pub fn folds(&self) -> &[Fold] {
        &self.folds
    }

    /// What the user should know, such as how many copies were kept together.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }
}

/// The rows to test on; the rest are for training.
#[derive(Clone, Debug, PartialEq)]
pub struct Fold {
    repeat: usize,
    rows: usize,
    test: Vec<usize>,
}

impl Fold {
    /// The test rows, in rising order.
    pub fn test(&self) -> &[usize] {
        &self.test
    }

    /// The training rows, in rising order.
    pub fn train(&self) -> Vec<usize> {
        let mut test = self.test.iter().peekable();
        (0..self.rows).filter(|row| test.next_if_eq(&row).is_none()).collect()
    }

    /// The repeat that the fold belongs to, from 0.
    pub fn repeat(&self) -> usize {
        self.repeat
    }
}
