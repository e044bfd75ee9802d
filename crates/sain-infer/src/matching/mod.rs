//! Matched controls for treated patients.

mod balance;
mod gauge;
mod order;
mod pairing;

use std::collections::HashMap;

use sain_core::{
    Column, Condition, Configurable, DEFAULT_SEED, Error, Parameter, Progress, RecordId, Result, Role, Run,
    Table,
};
use sain_encode::Metric;
use sain_index::Hit;
use sain_stats::Patients;
use serde::{Deserialize, Serialize};

pub use balance::{Balance, Gap};
use gauge::Gauge;
use pairing::{Pairing, Set};

/// Finds each treated patient up to k similar controls, and uses each control once.
///
/// Treated patients choose in turn, those with the nearest control first, and all get a first control
/// before any gets a second. Ties are settled by a seeded draw, never by the order of the rows.
///
/// ```
/// use sain_core::{Column, Table};
/// use sain_infer::Matching;
///
/// let table = Table::new([
///     Column::numeric("age", [60.0, 70.0, 30.0, 61.0, 68.0, 35.0]),
///     Column::nominal("statin", ["yes", "yes", "no", "no", "no", "no"]),
/// ])?;
/// let matched = Matching::new("statin=yes")?.fit(&table)?;
/// let pairs = Vec::from_iter(matched.sets.iter().map(|set| (set.treated.0, set.controls[0].id.0)));
/// assert_eq!(pairs, [(0, 3), (1, 4)]);
/// assert_eq!((matched.balance[0].before.control, matched.balance[0].after.control), (Some(48.5), Some(64.5)));
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Matching {
    treated: Condition,
    k: usize,
    caliper: Option<f64>,
    exact: Vec<String>,
    propensity: bool,
    metric: Metric,
    seed: u64,
    progress: Progress,
}

impl Matching {
    /// One control for each patient who meets a [`Condition`], such as `statin=yes`. The other patients are
    /// the controls, unless that cell is missing.
    pub fn new(treated: impl ToString) -> Result<Self> {
        let (treated, (exact, metric, progress)) = (treated.to_string().parse()?, Default::default());
        Ok(Self {
            treated,
            k: 1,
            caliper: None,
            exact,
            propensity: true,
            metric,
            seed: DEFAULT_SEED,
            progress,
        })
    }

    /// Sets the most controls for each treated patient.
    pub fn k(self, k: usize) -> Self {
        Self { k, ..self }
    }

    /// Sets how far a control may be from its treated patient, from 0 to 1.
    pub fn caliper(self, caliper: f64) -> Self {
        Self { caliper: Some(caliper), ..self }
    }

    /// Names columns in which a control must equal its treated patient. A missing cell equals nothing.
    pub fn exact<S: Into<String>>(mut self, columns: impl IntoIterator<Item = S>) -> Self {
        self.exact.extend(columns.into_iter().map(Into::into));
        self
    }

    /// Sets whether a propensity score counts as much as the distance, as it does by default where the sides
    /// differ by more than chance and the metric names no weights. The caliper then limits both.
    pub fn propensity(self, propensity: bool) -> Self {
        Self { propensity, ..self }
    }

    /// Sets the scales, weights and missing rule of the distance.
    pub fn metric(self, metric: Metric) -> Self {
        Self { metric, ..self }
    }

    /// Seeds the draw that settles ties.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Hears how many treated records have been searched for, and can stop the work.
    pub fn progress(self, progress: Progress) -> Self {
        Self { progress, ..self }
    }

    /// Matches on the table's criteria, less the treatment. Give any outcome the [role](Role::Outcome) first.
    ///
    /// A patient with several records is matched through one of them, and is no control if any is treated.
    pub fn fit(&self, table: &Table) -> Result<Matched> {
        self.check_parameters()?;
        let table = table.identified()?;
        let table = table.select(&order::shuffled(&table, self.seed));
        let patients = table.groups().unwrap_or_else(|| Vec::from_iter(0..table.len()));
        let (treated, controls) = self.sides(&table, &patients)?;

        let treatment = table.column(self.treated.column())?.name();
        let criteria = table.criteria().retain(|column| column.name() != treatment);
        if criteria.columns().is_empty() {
            return Err(Error::too_few("no criterion is left to match on", "ignore fewer columns"));
        }
        let exact = self.exact.iter().map(|name| table.column(name)).collect::<Result<Vec<_>>>()?;
        // Exact columns add nothing to any pair's distance, and would only dilute it.
        let inexact = criteria.retain(|column| exact.iter().all(|it| it.name() != column.name()));
        let measured = if inexact.columns().is_empty() { &criteria } else { &inexact };
        let [treated, controls] = [treated, controls].map(|rows| Side::new(rows, &patients));
        let may_score =
            self.propensity && self.metric.named_weights().is_empty() && measured.columns().len() > 1;
        let sides = (may_score && balance::sides_differ(measured, [&treated, &controls]))
            .then_some([&treated.rows[..], &controls.rows]);
        let gauge = Gauge::new(measured, &self.metric, sides)?;

        let mut pairing = Pairing::new(self, &gauge, &patients, treated.rows.len());
        let mut sets = Vec::new();
        for [treated, controls] in strata(&criteria, &exact, [&treated.rows, &controls.rows])? {
            sets.extend(pairing.pair(&treated, &controls)?);
        }
        sets.sort_by(|a, b| a.controls[0].1.total_cmp(&b.controls[0].1).then(a.treated.cmp(&b.treated)));

        let unmatched = treated.rows.iter().filter(|&&row| !pairing.is_used(row));
        let mut unmatched = Vec::from_iter(unmatched.map(|&row| table.ids()[row]));
        unmatched.sort_unstable();
        let hit = |&(row, distance): &(usize, f64)| Hit { id: table.ids()[row], distance };
        let set = |set: &Set| MatchedSet {
            treated: table.ids()[set.treated],
            controls: set.controls.iter().map(hit).collect(),
        };
        let mut matched = Matched {
            treated: treated.patients,
            controls: controls.patients,
            balance: balance::table(&criteria, [&treated, &controls], &sets),
            sets: sets.iter().map(set).collect(),
            unmatched,
            notes: gauge.metric.notes().to_vec(),
        };
        if gauge.has_propensity() {
            matched.notes.push(
                "the sides differ, so controls are chosen by a propensity score and the distance together"
                    .into(),
            );
        }
        matched.add_notes(&table, table.len() - treated.rows.len() - controls.rows.len());
        Ok(matched)
    }

    /// The rows of the treated, and of the patients who never were.
    fn sides(&self, table: &Table, patients: &[usize]) -> Result<(Vec<usize>, Vec<usize>)> {
        let (column, meets) = (table.column(self.treated.column())?, self.treated.test(table)?);
        let treated = Vec::from_iter((0..table.len()).filter(|&row| meets[row]));
        let mut was_treated = vec![false; table.len()];
        treated.iter().for_each(|&row| was_treated[patients[row]] = true);
        let controls = Vec::from_iter(
            (0..table.len()).filter(|&row| !was_treated[patients[row]] && !column.is_missing(row)),
        );
        let problem = match (treated.is_empty(), controls.is_empty()) {
            (true, _) => format!("no record has {}", self.treated),
            (_, true) => {
                format!("every patient has a record with {}, so none can be a control", self.treated)
            }
            _ => return Ok((treated, controls)),
        };
        Err(Error::too_few(problem, "check the value that means treated").in_column(column.name()))
    }
}

impl Configurable for Matching {
    fn parameters() -> Vec<Parameter<Self>> {
        vec![
            Parameter::count(
                "k",
                "The most controls for each treated patient",
                1..=1000,
                |it: &Self| it.k,
                Self::k,
            ),
            Parameter::number(
                "caliper",
                "How far a control may be",
                0.0..=1.0,
                |it: &Self| it.caliper,
                Self::caliper,
            ),
        ]
    }

    fn for_run(self, run: &Run) -> Self {
        self.seed(run.seed).progress(run.progress.clone())
    }
}

/// The treated and control rows that agree in the `exact` columns, for each combination that has both.
fn strata(criteria: &Table, exact: &[&Column], sides: [&[usize]; 2]) -> Result<Vec<[Vec<usize>; 2]>> {
    let mut strata = vec![0; criteria.len()];
    for &column in exact {
        let (values, mut known) = (criteria.with_columns([column.clone()])?.originals(), HashMap::new());
        for (row, stratum) in strata.iter_mut().enumerate() {
            *stratum = *known.entry((*stratum, values[row])).or_insert(row);
        }
    }
    let mut members = std::collections::BTreeMap::<usize, [Vec<usize>; 2]>::new();
    for (side, rows) in sides.into_iter().enumerate() {
        for &row in rows {
            if !criteria.is_blank(row) && !exact.iter().any(|column| column.is_missing(row)) {
                members.entry(strata[row]).or_default()[side].push(row);
            }
        }
    }
    Ok(members.into_values().filter(|sides| sides.iter().all(|rows| !rows.is_empty())).collect())
}

/// The treated or the controls. A patient's rows share a weight of 1.
struct Side {
    rows: Vec<usize>,
    weights: Vec<f64>,
    patients: usize,
}

impl Side {
    fn new(rows: Vec<usize>, patients: &[usize]) -> Self {
        let own = Patients::new(rows.len(), Some(&Vec::from_iter(rows.iter().map(|&row| patients[row]))));
        Self { rows, weights: own.shared_weights(None), patients: own.len() }
    }
}

/// What [`Matching`] finds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Matched {
    /// The number of treated patients, matched or not.
    pub treated: usize,
    /// The number of patients who could have been controls.
    pub controls: usize,
    /// Each matched patient with their controls, the closest match first.
    pub sets: Vec<MatchedSet>,
    /// The records of the treated patients who got no control.
    pub unmatched: Vec<RecordId>,
    /// How the two sides differ in each criterion, before and after.
    pub balance: Vec<Balance>,
    /// What the user should know.
    #[serde(skip)]
    pub notes: Vec<String>,
}

/// A treated patient with their controls.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MatchedSet {
    /// The treated patient's record.
    pub treated: RecordId,
    /// The controls' records, nearest first.
    pub controls: Vec<Hit>,
}

impl Matched {
    /// The number of controls that were used.
    pub fn controls_used(&self) -> usize {
        self.sets.iter().map(|set| set.controls.len()).sum()
    }

    /// The matched rows of the table that was matched, after a column `pair` that numbers the sets from 1.
    ///
    /// Ignored columns and identifiers are left out, but for a key. Without one, `row` gives each record's id.
    pub fn rows(&self, table: &Table) -> Result<Table> {
        let table =
            table.identified()?.retain(|column| !matches!(column.field().role, Role::Ignored | Role::Group));
        let positions: HashMap<RecordId, usize> = table.ids().iter().copied().zip(0..).collect();
        let (mut rows, mut pairs) = (Vec::new(), Vec::new());
        for (set, pair) in self.sets.iter().zip(1_u32..) {
            for id in [set.treated].into_iter().chain(set.controls.iter().map(|hit| hit.id)) {
                let unknown =
                    || Error::data(format!("no record has the id {id}"), "give the table that was matched");
                rows.push(*positions.get(&id).ok_or_else(unknown)?);
                pairs.push(f64::from(pair));
            }
        }
        let table = table.select(&rows);
        let mut columns = vec![Column::numeric("pair", pairs)];
        if table.column_with_role(Role::Key).is_none() && table.column("row").is_err() {
            columns.push(Column::numeric("row", table.ids().iter().map(|id| id.0 as f64)));
        }
        table.with_columns(columns.into_iter().chain(table.columns().iter().cloned()))
    }

    fn add_notes(&mut self, table: &Table, left_out: usize) {
        if table.column_with_role(Role::Outcome).is_none() {
            self.notes.push("no outcome is named, so every column is matched on; one that came after treatment must not be".into());
        }
        if left_out > 0 {
            self.notes.push(format!("{left_out} rows are left out, as their treatment is unknown or their patient was treated in another row"));
        }
        if self.sets.len() < self.treated {
            let count = self.treated - self.sets.len();
            self.notes.push(format!(
                "{count} of {} treated patients got no control, so results hold only for the others",
                self.treated
            ));
        }
        let unbalanced = self.balance.iter().filter(|balance| !balance.is_balanced()).count();
        if unbalanced > 0 && !self.sets.is_empty() {
            self.notes.push(format!(
                "{unbalanced} standardised differences are still above {}; a smaller caliper may help",
                Balance::LIMIT
            ));
        }
    }
}
