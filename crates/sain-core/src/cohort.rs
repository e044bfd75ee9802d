use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use crate::target::Known;
use crate::{Error, Labels, Observed, Outcome, Result, Role, Table, Target, label_key};

/// Records with known outcomes: what a [`Learner`](crate::Learner) is fitted on.
///
/// Its table holds criteria alone, so ignored columns, keys and the outcome cannot reach a model.
///
/// ```
/// use sain_core::{Column, RecordId, Table, Target};
/// let table = Table::new([Column::numeric("age", [63.0, 41.0]), Column::numeric("psa", [f64::NAN, 2.5])])?;
/// let cohort = table.cohort(&Target::numbers("psa"))?;
/// assert_eq!(cohort.table().ids(), [RecordId(1)]);
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Cohort {
    table: Table,
    outcome: Outcome,
    target: Target,
    causes: Option<Labels>,
    groups: Option<Vec<usize>>,
    weights: Option<Vec<f64>>,
    /// A hash of each row's patient identifier, by which two cohorts are compared. It reaches no model.
    identities: Option<Vec<Option<u64>>>,
}

impl Cohort {
    /// The criteria of `table`, with an outcome for each row.
    pub fn new(table: &Table, outcome: Outcome) -> Result<Self> {
        one_per_row("outcomes", outcome.len(), table.len())?;
        let target = match outcome {
            Outcome::Classes(_) => Target::classes("outcome"),
            Outcome::Numbers(_) => Target::numbers("outcome"),
            Outcome::Survival { .. } => Target::survival("time", "event"),
        };
        let table = table.identified()?;
        let identities = table.patient_column().map(|column| hashed(&column.to_labels()));
        let (outcome, groups) = (outcome.checked()?, table.groups());
        Ok(Self { table: table.criteria(), outcome, target, causes: None, groups, weights: None, identities })
    }

    pub(crate) fn from_table(table: &Table, asked: &Target) -> Result<Self> {
        let target = asked.resolved(table)?;
        let known = target.read(table)?;
        target.check(table, &known)?;
        let Known { rows, outcome, causes } = known;
        let mut inputs = table.clone();
        for name in target.columns() {
            inputs = inputs.with_role(name, Role::Outcome)?;
        }
        let name = target.columns().join(" and ");
        if rows.len() < table.len() {
            let note = format!(
                "{} of {} rows have no {} and are left out",
                table.len() - rows.len(),
                table.len(),
                target.columns().join(" or no ")
            );
            inputs = inputs.select(&rows).with_note(note);
        }
        if *asked != target {
            inputs = inputs.with_note(format!("the values of {name} make this {}", outcome.task()));
        }
        if let Target::Survival { event: None, .. } = target {
            inputs = inputs.with_note("with no event column, every record is taken to have had the event");
        }
        let cohort = Self { target, ..Self::new(&inputs, outcome)? };
        if let Some(causes) = causes { cohort.with_causes(causes) } else { Ok(cohort) }
    }

    /// The same outcomes, groups and weights with other criteria, such as principal components.
    pub fn with_table(&self, table: &Table) -> Result<Self> {
        one_per_row("rows", table.len(), self.len())?;
        Ok(Self { table: table.criteria(), ..self.clone() })
    }

    /// Gives each row a group, such as its patient; a group is never split between folds.
    pub fn with_groups(self, groups: Vec<usize>) -> Result<Self> {
        one_per_row("groups", groups.len(), self.len())?;
        Ok(Self { groups: Some(groups), ..self })
    }

    /// Gives each row a positive weight, which counts like that many copies of it.
    pub fn with_weights(self, weights: Vec<f64>) -> Result<Self> {
        one_per_row("weights", weights.len(), self.len())?;
        match weights.iter().find(|weight| !(weight.is_finite() && **weight > 0.0)) {
            Some(weight) => Err(Error::parameter("a row's weight", weight, "finite and above 0")),
            None => Ok(Self { weights: Some(weights), ..self }),
        }
    }

    /// Names the cause of each event, so that the causes compete. A censored row has none.
    pub fn with_causes(self, causes: Labels) -> Result<Self> {
        one_per_row("causes", causes.len(), self.len())?;
        let Outcome::Survival { events, .. } = &self.outcome else {
            return Err(Error::unsupported("a cause", self.outcome.task()));
        };
        if let Some(row) = (0..self.len()).find(|&row| events[row] != causes.code(row).is_some()) {
            let remedy = "give each event a cause, and each censored row none";
            return Err(Error::data("the cause and the event disagree", remedy).in_row(row));
        }
        Ok(Self { causes: Some(causes.select(&Vec::from_iter(0..self.len())).sorted()), ..self })
    }

    /// The cause of each event, where causes compete. It is missing in a censored row.
    /// The [outcome](Self::outcome) then has the first event of any cause.
    pub fn causes(&self) -> Option<&Labels> {
        self.causes.as_ref()
    }

    /// What happened to one record, with its cause.
    pub fn observed(&self, row: usize) -> Option<Observed> {
        self.outcome.observed(self.causes(), row)
    }

    /// Each row's patient, numbered from 0 in the order of first appearance. Without groups, each row is one.
    pub fn patients(&self) -> Vec<usize> {
        let Some(groups) = self.groups() else { return (0..self.len()).collect() };
        let mut numbers = HashMap::new();
        let number = |group| {
            let next = numbers.len();
            *numbers.entry(group).or_insert(next)
        };
        groups.iter().map(number).collect()
    }

    /// The number of patients, which is the number of rows unless they are grouped.
    pub fn patient_count(&self) -> usize {
        self.patients().into_iter().max().map_or(0, |last| last + 1)
    }

    /// The rows of `other` that belong to this cohort's patients, by the identifiers of the tables they came from.
    ///
    /// ```
    /// use sain_core::{Column, Table};
    /// let cohort = |ids: [&str; 2]| {
    ///     let (age, ill) = (Column::numeric("age", [40.0, 70.0]), Column::nominal("ill", ["no", "yes"]));
    ///     Table::new([Column::nominal("patient_id", ids), age, ill])?.labelled("ill")
    /// };
    /// assert_eq!(cohort(["A", "B"])?.shared_rows(&cohort(["C", "A"])?), [1]);
    /// # Ok::<(), sain_core::Error>(())
    /// ```
    pub fn shared_rows(&self, other: &Self) -> Vec<usize> {
        let (Some(ours), Some(theirs)) = (&self.identities, &other.identities) else { return Vec::new() };
        let ours: HashSet<u64> = ours.iter().flatten().copied().collect();
        (0..theirs.len())
            .filter(|&row| theirs[row].is_some_and(|identity| ours.contains(&identity)))
            .collect()
    }

    /// The criteria, with the records' ids and the notes from reading them.
    pub fn table(&self) -> &Table {
        &self.table
    }

    /// Each record's outcome.
    pub fn outcome(&self) -> &Outcome {
        &self.outcome
    }

    /// The columns the outcome came from. Never [`Target::Inferred`].
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// Each row's group, if rows are grouped.
    pub fn groups(&self) -> Option<&[usize]> {
        self.groups.as_deref()
    }

    /// Each row's weight, if rows are weighted.
    pub fn weights(&self) -> Option<&[f64]> {
        self.weights.as_deref()
    }

    /// One row's weight, which is 1 unless rows are weighted.
    pub fn weight(&self, row: usize) -> f64 {
        self.weights().and_then(|weights| weights.get(row).copied()).unwrap_or(1.0)
    }

    /// The number of records.
    pub fn len(&self) -> usize {
        self.table.len()
    }

    /// Whether there are no records.
    pub fn is_empty(&self) -> bool {
        self.table.is_empty()
    }

    /// Refuses a cohort with no criterion, or with fewer than `least` records.
    pub fn require(&self, least: usize) -> Result<()> {
        if self.table.columns().is_empty() {
            return Err(Error::data("no criterion is left to learn from", "ignore fewer columns"));
        }
        if self.len() < least {
            let problem = format!("{} records have an outcome, and the method needs {least}", self.len());
            return Err(Error::too_few(problem, "add records, or check the outcome column"));
        }
        Ok(())
    }

    /// The given rows, in that order, with their ids.
    ///
    /// # Panics
    /// If a row is past the end.
    pub fn select(&self, rows: &[usize]) -> Self {
        Self {
            table: self.table.select(rows),
            outcome: self.outcome.select(rows),
            target: self.target.clone(),
            causes: self.causes().map(|causes| causes.select(rows)),
            groups: self.groups().map(|groups| rows.iter().map(|&row| groups[row]).collect()),
            identities: self.identities.as_ref().map(|all| rows.iter().map(|&row| all[row]).collect()),
            weights: self.weights().map(|weights| rows.iter().map(|&row| weights[row]).collect()),
        }
    }
}

fn hashed(identifiers: &Labels) -> Vec<Option<u64>> {
    let hasher = BuildHasherDefault::<DefaultHasher>::default();
    identifiers.iter().map(|identifier| Some(hasher.hash_one(label_key(identifier?)))).collect()
}

fn one_per_row(what: &str, given: usize, rows: usize) -> Result<()> {
    match given == rows {
        true => Ok(()),
        false => {
            Err(Error::parameter(format!("the number of {what}"), given, format!("{rows}, one per record")))
        }
    }
}
