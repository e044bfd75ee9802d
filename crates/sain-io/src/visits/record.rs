//! Puts the patients' records together.

use sain_core::{Cells, Column, Error, ErrorKind, Field, Kind, Result, Role, Table, Target, Value};

use super::events::Events;
use super::variable::Variable;
use super::{Visits, as_times, check_clock, hindsight, with_unseen};
use crate::build::refuse_gap_code;

pub(super) fn records(mut events: Events) -> Result<Table> {
    let visits = events.visits;
    let mut notes = std::mem::take(&mut events.notes);
    let own = own_columns(&mut events)?;
    check_names(&events, &own)?;
    notes.extend(events.patients.table.iter().flat_map(Table::notes).cloned());
    notes.retain(|note| !note.starts_with("rows that share"));

    let mut patients = match &events.patients.table {
        Some(table) => (0..table.len()).collect(),
        None => std::mem::take(&mut events.known),
    };
    let as_of = &events.patients.as_of;
    let mut keep = |is_kept: &dyn Fn(usize) -> bool, reason: &str| {
        let before = patients.len();
        patients.retain(|&patient| is_kept(patient));
        notes.extend(
            (patients.len() < before)
                .then(|| format!("{} patients {reason} and are left out", before - patients.len())),
        );
    };
    keep(&|patient| !as_of[patient].is_nan(), "have no as-of time");
    let follow_up = follow_up(&events, &own)?;
    if let Some(ends) = follow_up.as_ref().and_then(Column::numbers) {
        keep(
            &|patient| ends[patient].is_nan() || ends[patient] > as_of[patient],
            "are no longer at risk at the as-of time",
        );
    }
    if patients.is_empty() {
        return Err(Error::too_few("no patient is known, and at risk, at the as-of time", "check that time")
            .setting("as-of", ""));
    }
    let as_of: Vec<f64> = patients.iter().map(|&patient| as_of[patient]).collect();
    let (own, follow_up) = (own.select(&patients), follow_up.map(|ends| ends.select(&patients)));
    let ends = follow_up.as_ref().and_then(Column::numbers);

    let mut variables = std::mem::take(&mut events.variables);
    if visits.variable.is_some() {
        variables.retain(|variable| !variable.is_empty());
        variables.sort_by(|a, b| a.field.name.cmp(&b.field.name));
    }
    let facts = own.retain(|it| it.field().role == Role::Criterion && !visits.uses(it.name()));
    let later = later_names(&events, &facts, &variables, &patients, ends.as_deref())?;
    if !later.is_empty() {
        notes.push(format!(
            "these may not have been known at the as-of time, and are left out unless declared: {}",
            later.join(", ")
        ));
    }
    // A few patients' columns all look fixed, and a model that was fitted on many may need them.
    let place = |name: &str, columns: Vec<Column>| match later.iter().any(|later| later == name) {
        false => Ok(columns),
        true if patients.len() >= hindsight::LEAST_PATIENTS => Ok(Vec::new()),
        true => columns
            .iter()
            .map(|it| it.with_field(it.field().clone().role(Role::Ignored)))
            .collect::<Result<_>>(),
    };

    let keys = patients.iter().map(|&patient| &events.patients.keys[patient]);
    let mut columns =
        vec![Column::from_values(Field::new(&visits.key, Kind::Nominal).role(Role::Key), keys)?];
    columns.extend(
        own.columns().iter().filter(|it| it.field().role == Role::Group && !visits.uses(it.name())).cloned(),
    );
    for fact in facts.columns() {
        columns.extend(place(fact.name(), vec![known_part(fact, &as_of, events.patients.are_dated)?])?);
    }
    for variable in variables {
        let (name, is_declared) = (variable.field.name.clone(), variable.declared.kind.is_some());
        let summaries = variable.columns(&patients, visits.variable.is_some())?;
        if visits.variable.is_some() && !is_declared && visits.like.is_none() {
            refuse_gap_codes(&name, &summaries)?;
        }
        columns.extend(place(&name, summaries)?);
    }
    if !events.codes.is_empty() {
        columns.extend(events.codes.columns(&patients, true)?);
    }
    for (at, name) in visits.outcome_names().into_iter().enumerate() {
        let column = own.column(name)?;
        columns.push(match ends.as_ref().filter(|_| at == 0) {
            Some(ends) => {
                let times = ends.iter().zip(&as_of).map(|(end, start)| end - start).collect();
                Column::new(
                    Field::new(column.name(), Kind::Numeric).role(Role::Outcome),
                    Cells::Numbers(times),
                )?
            }
            None => column.with_field(column.field().clone().role(Role::Outcome))?,
        });
    }

    let left_out = &events.left_out;
    for (count, reason) in [
        (left_out.later, "are later than the as-of time"),
        (left_out.undated, "have no time"),
        (left_out.nobodys, "have no key, or are not of these patients,"),
    ] {
        notes.extend((count > 0).then(|| format!("{count} rows {reason} and are left out")));
    }
    let table = notes.into_iter().fold(Table::new(columns)?, Table::with_note);
    visits.like.iter().try_fold(table, |table, schema| with_unseen(&table, schema))
}

/// What each patient has once: the columns of the patients' table, and those repeated on the rows.
fn own_columns(events: &mut Events) -> Result<Table> {
    let mut columns = events.patients.table.as_ref().map_or(Vec::new(), |table| table.columns().to_vec());
    for column in columns.iter_mut().filter(|it| it.field().role == Role::Criterion) {
        let role = events.visits.declared(column.name()).role.unwrap_or(Role::Criterion);
        *column = column.with_field(column.field().clone().role(role))?;
    }
    for (field, mut values) in events.repeated.drain(..) {
        values.resize(events.patients.len(), Value::Missing);
        columns.push(Column::from_values(field, values)?);
    }
    Table::of_ids((0..events.patients.len() as u64).map(sain_core::RecordId)).with_columns(columns)
}

/// Each declaration and outcome must be of some column or variable, so that a slip of the pen lets nothing in.
fn check_names(events: &Events, own: &Table) -> Result<()> {
    let reader = &events.visits.reader;
    let declared = reader.declared.columns[reader.from_file..]
        .iter()
        .filter(|(_, it)| !it.is_prefix)
        .map(|(name, _)| &**name);
    let is_unknown = |name: &&str| !events.names.contains(&name.to_lowercase()) && own.column(name).is_err();
    let outcomes = events.visits.outcome_names().into_iter().filter(|name| own.column(name).is_err());
    // A new patient may lack a variable that was declared for the cohort.
    let is_strict = events.patients.len() >= hindsight::LEAST_PATIENTS || events.visits.variable.is_none();
    match outcomes.chain(declared.filter(is_unknown).filter(|_| is_strict)).next() {
        Some(name) => Err(Error::new(
            ErrorKind::UnknownColumn,
            format!("neither table has a column {name:?}"),
            "check the spelling",
        )),
        None => Ok(()),
    }
}

/// When each patient's follow-up ended, on the clock of the rows.
fn follow_up(events: &Events, own: &Table) -> Result<Option<Column>> {
    let Some(Target::Survival { time, .. }) = &events.visits.reader.declared.target else { return Ok(None) };
    let ends = as_times(own.column(time)?)?;
    check_clock(&ends, events.patients.are_dated, "the rows' times")?;
    Ok(Some(ends))
}

/// The facts and fixed variables that seem to tell of the follow-up, and the dates that cannot be checked.
fn later_names(
    events: &Events,
    facts: &Table,
    variables: &[Variable],
    patients: &[usize],
    ends: Option<&[f64]>,
) -> Result<Vec<String>> {
    let mut columns = facts.columns().to_vec();
    if events.visits.variable.is_none() {
        for variable in variables.iter().filter(|variable| !variable.varies()) {
            columns.push(variable.latest(patients)?);
        }
    }
    let is_later = hindsight::find(&columns, ends);
    let is_unchecked = |column: &Column| *column.kind() == Kind::Date && !events.patients.are_dated;
    let suspects =
        columns.iter().zip(is_later).filter(|(column, is_later)| *is_later || is_unchecked(column));
    Ok(suspects
        .map(|(column, _)| column.name().to_owned())
        .filter(|name| !is_kept(events.visits, name))
        .collect())
}

fn is_kept(visits: &Visits, name: &str) -> bool {
    visits.declared(name).role == Some(Role::Criterion)
}

/// A fact without its dates that lie after the as-of time.
fn known_part(fact: &Column, as_of: &[f64], are_dated: bool) -> Result<Column> {
    let (Kind::Date, Cells::Numbers(days), true) = (fact.kind(), fact.cells(), are_dated) else {
        return Ok(fact.clone());
    };
    let known = days.iter().zip(as_of).map(|(&day, &as_of)| if day <= as_of { day } else { f64::NAN });
    Column::new(fact.field().clone(), Cells::Numbers(known.collect()))
}

/// One column of values holds many variables, so the reader could not tell a code from an extreme.
fn refuse_gap_codes(name: &str, summaries: &[Column]) -> Result<()> {
    let extremes = summaries.iter().filter(|it| it.name().ends_with("_min") || it.name().ends_with("_max"));
    let values = extremes.filter_map(Column::numbers).flat_map(|numbers| numbers.into_owned());
    refuse_gap_code(&Column::numeric(name, values))
}
