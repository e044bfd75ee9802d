//! Takes in the rows, part by part, and passes on only those that were known at the as-of time.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use sain_core::{Cells, Column, Error, Field, Kind, Result, Role, Table, Value, folded_label};

use super::patients::{NOBODY, Patients};
use super::variable::Variable;
use super::{Visits, as_times, check_clock};
use crate::limits::within;

/// A microsecond in days. One instant may be rounded so differently by a text and by Arrow.
const SAME_INSTANT: f64 = 1.2e-11;

/// A row that counts.
#[derive(Clone, Copy)]
struct Event {
    row: u32,
    patient: u32,
    /// From the patient's as-of time.
    time: f64,
}

/// The rows that did not count, by their reason.
#[derive(Default)]
pub(super) struct LeftOut {
    pub later: usize,
    pub undated: usize,
    pub nobodys: usize,
}

pub(super) struct Events<'a> {
    pub visits: &'a Visits,
    pub patients: Patients,
    /// The patients who have a known row, in the order of their first.
    pub known: Vec<usize>,
    is_known: Vec<bool>,
    pub variables: Vec<Variable>,
    by_name: HashMap<String, usize>,
    /// The events that have no value.
    pub codes: Variable,
    /// The outcome and the group, where they are repeated on the rows: a value for each patient.
    pub repeated: Vec<(Field, Vec<Value>)>,
    /// Every column and variable that was met, in lower case.
    pub names: HashSet<String>,
    pub left_out: LeftOut,
    pub notes: Vec<String>,
    rows: usize,
}

impl<'a> Events<'a> {
    pub(super) fn new(visits: &'a Visits) -> Result<Self> {
        if let Some(window) = visits.window.filter(|window| window.is_nan() || *window < 0.0) {
            return Err(Error::parameter("the window", window, "0 or more"));
        }
        let codes = Field::new(visits.variable.clone().unwrap_or_default(), Kind::Set);
        Ok(Self {
            visits,
            patients: Patients::new(visits)?,
            known: Vec::new(),
            is_known: Vec::new(),
            variables: Vec::new(),
            by_name: HashMap::new(),
            codes: Variable::new(codes, Default::default()),
            repeated: Vec::new(),
            names: HashSet::new(),
            left_out: LeftOut::default(),
            notes: Vec::new(),
            rows: 0,
        })
    }

    pub(super) fn add(&mut self, part: &Table) -> Result<()> {
        if self.rows == 0 {
            self.names.extend(part.columns().iter().map(|column| column.name().to_lowercase()));
            self.notes = part.notes().to_vec();
        }
        let patients = self.patients.of(part.column(&self.visits.key)?)?;
        let events = self.known_rows(part, &patients)?;
        self.add_repeated(part, &patients)?;
        match &self.visits.variable {
            Some(variable) => self.add_long(part, part.column(variable)?, &events)?,
            None => self.add_wide(part, &events),
        }
        self.rows += part.len();
        let cells = self.variables.iter().map(Variable::cells).sum();
        within(cells, self.visits.reader.limits.cells, "cells")
    }

    /// The one place that looks at a row's time.
    fn known_rows(&mut self, part: &Table, patients: &[u32]) -> Result<Vec<Event>> {
        let times = as_times(part.column(&self.visits.when)?)?;
        check_clock(&times, self.patients.are_dated, "the as-of time")?;
        let slack = if self.patients.are_dated { SAME_INSTANT } else { 0.0 };
        let earliest = -self.visits.window.unwrap_or(f64::INFINITY) - slack;
        self.is_known.resize(self.patients.len(), false);
        let (times, mut events) = (times.numbers().unwrap_or_default(), Vec::with_capacity(part.len()));
        let mut start = 0;
        for run in patients.chunk_by(|a, b| a == b) {
            let (patient, rows) = (run[0], start..start + run.len());
            start = rows.end;
            let Some(&as_of) = self.patients.as_of.get(patient as usize) else {
                self.left_out.nobodys += run.len();
                continue;
            };
            let mut is_known = false;
            for (row, &when) in rows.clone().zip(&times[rows]) {
                let time = if when.is_nan() && self.visits.takes_undated { 0.0 } else { when - as_of };
                if time <= slack {
                    is_known = true;
                    if time >= earliest {
                        events.push(Event {
                            row: row as u32,
                            patient,
                            time: if time < -slack { time } else { 0.0 },
                        });
                    }
                } else if when.is_nan() {
                    self.left_out.undated += 1;
                } else {
                    self.left_out.later += 1;
                }
            }
            if is_known && !std::mem::replace(&mut self.is_known[patient as usize], true) {
                self.known.push(patient as usize);
            }
        }
        Ok(events)
    }

    fn add_repeated(&mut self, part: &Table, patients: &[u32]) -> Result<()> {
        let has_own =
            |name: &str| self.patients.table.as_ref().is_some_and(|table| table.column(name).is_ok());
        let is_outcome =
            |name: &str| self.visits.outcome_names().iter().any(|own| own.eq_ignore_ascii_case(name));
        let is_group = |field: &Field| {
            field.role == Role::Group && (!field.is_guessed() || field.is_named_like_patient())
        };
        let columns = part
            .columns()
            .iter()
            .filter(|it| !has_own(it.name()) && (is_outcome(it.name()) || is_group(it.field())));
        for (at, column) in columns.enumerate() {
            if at == self.repeated.len() {
                self.repeated.push((column.field().clone(), Vec::new()));
            }
            let (values, must_agree) = (&mut self.repeated[at].1, is_outcome(column.name()));
            values.resize(self.patients.len(), Value::Missing);
            for (row, &patient) in patients.iter().enumerate() {
                let is_again = row > 0 && patients[row - 1] == patient && is_same(column, row - 1, row);
                if is_again || patient == NOBODY || column.is_missing(row) {
                    continue;
                }
                match (&mut values[patient as usize], column.get(row)) {
                    (known @ Value::Missing, value) => *known = value,
                    (Value::Text(a), Value::Text(b)) if folded_label(a) == folded_label(&b) => {}
                    (known, value) if *known == value || !must_agree => {}
                    _ => {
                        let remedy = "repeat each patient's final outcome, or give it in a table of patients";
                        let error = Error::data("the outcome differs between one patient's rows", remedy);
                        return Err(error
                            .setting("patients", "")
                            .in_column(column.name())
                            .in_row(self.rows + row));
                    }
                }
            }
        }
        Ok(())
    }

    /// The position of a variable, unless it is left out.
    fn variable(&mut self, name: &str, field: impl FnOnce() -> Field) -> Option<usize> {
        if let Some(&at) = self.by_name.get(&*folded_label(name)) {
            return Some(at);
        }
        self.names.insert(name.to_lowercase());
        let declared = self.visits.declared(name);
        if self.visits.uses(name) || declared.role.is_some_and(|role| role != Role::Criterion) {
            return None;
        }
        let mut field = field();
        field.kind = declared.kind.clone().filter(Kind::holds_labels).unwrap_or(field.kind);
        self.by_name.insert(folded_label(name).into_owned(), self.variables.len());
        self.variables.push(Variable::new(field, declared));
        Some(self.variables.len() - 1)
    }

    fn add_wide(&mut self, part: &Table, events: &[Event]) {
        for column in part.criteria().columns() {
            let Some(at) = self.variable(column.name(), || column.field().clone()) else { continue };
            let variable = &mut self.variables[at];
            for &Event { row, patient, time } in
                events.iter().filter(|it| !column.is_missing(it.row as usize))
            {
                let row = row as usize;
                match (column.cells(), &variable.field.kind) {
                    (Cells::Numbers(numbers), Kind::Numeric) => {
                        variable.add_number(patient, time, numbers[row])
                    }
                    // A later date, such as that of a discharge, was not yet known.
                    (Cells::Numbers(days), Kind::Date)
                        if self.patients.are_dated && days[row] > self.patients.as_of[patient as usize] => {}
                    (Cells::Labels(labels), _) => {
                        variable.add_word(patient, Some(time), labels.get(row).unwrap_or_default())
                    }
                    (_, kind) => match column.get(row) {
                        Value::Set(members) => {
                            members.iter().for_each(|it| variable.add_word(patient, None, it))
                        }
                        value if kind.holds_labels() => {
                            variable.add_word(patient, Some(time), &value.to_string())
                        }
                        value => variable.add_other(patient, time, value),
                    },
                }
            }
        }
    }

    fn add_long(&mut self, part: &Table, names: &Column, events: &[Event]) -> Result<()> {
        let names = names.labels().map_or_else(|| Cow::Owned(names.to_labels()), Cow::Borrowed);
        let variable = |name: &String| self.variable(name, || Field::new(name, Kind::Numeric));
        let variables: Vec<Option<usize>> = names.levels().iter().map(variable).collect();
        let sources = self.visits.values.iter().map(|name| Source::of(part.column(name)?));
        let sources: Vec<Source> = sources.collect::<Result<_>>()?;
        // Nearly all events are a plain number in the first column, and take the short way.
        let is_plain = |&at: &usize| {
            self.variables[at].gaps.is_empty() && self.variables[at].field.kind == Kind::Numeric
        };
        let plain: Vec<Option<usize>> = variables.iter().map(|at| at.filter(is_plain)).collect();
        let (codes, numbers) =
            (names.codes(), if let [Source::Numbers(it), ..] = sources[..] { it } else { &[] });
        for &Event { row, patient, time } in events {
            let row = row as usize;
            if let (Some(&Some(at)), Some(&number)) = (plain.get(codes[row] as usize), numbers.get(row))
                && !number.is_nan()
            {
                self.variables[at].add_number(patient, time, number);
                continue;
            }
            let Some((code, at)) = names.code(row).and_then(|code| Some((code, variables[code]?))) else {
                continue;
            };
            let variable = &mut self.variables[at];
            match sources.iter().find_map(|source| source.get(row)) {
                None => self.codes.add_word(patient, None, &names.levels()[code]),
                Some((number, _)) if variable.gaps.contains(&number) => {}
                Some((number, _)) if !number.is_nan() && matches!(variable.field.kind, Kind::Numeric) => {
                    variable.add_number(patient, time, number);
                }
                Some((_, Some(word))) if variable.field.means_missing(word) => {}
                Some((_, Some(word))) => variable.add_word(patient, Some(time), word),
                Some((number, None)) => variable.add_word(patient, Some(time), &number.to_string()),
            }
        }
        Ok(())
    }
}

fn is_same(column: &Column, a: usize, b: usize) -> bool {
    match column.cells() {
        Cells::Numbers(numbers) => numbers[a] == numbers[b],
        Cells::Labels(labels) => labels.codes()[a] == labels.codes()[b],
        Cells::Values(_) => false,
    }
}

/// A column of values, which may mix numbers and words.
enum Source<'a> {
    Numbers(&'a [f64]),
    /// The words, and each one's number or NaN.
    Words(&'a sain_core::Labels, Vec<f64>),
}

impl<'a> Source<'a> {
    fn of(column: &'a Column) -> Result<Self> {
        let number = |word: &String| word.parse().ok().filter(|x: &f64| x.is_finite()).unwrap_or(f64::NAN);
        match column.cells() {
            Cells::Numbers(numbers) if *column.kind() == Kind::Numeric => Ok(Self::Numbers(numbers)),
            Cells::Labels(labels) => Ok(Self::Words(labels, labels.levels().iter().map(number).collect())),
            _ => Err(Error::data(format!("the values are {}", column.kind()), "give numbers or words")
                .in_column(column.name())),
        }
    }

    #[inline]
    fn get(&self, row: usize) -> Option<(f64, Option<&'a str>)> {
        match self {
            Self::Numbers(numbers) => (!numbers[row].is_nan()).then(|| (numbers[row], None)),
            Self::Words(labels, numbers) => {
                labels.code(row).map(|code| (numbers[code], Some(&*labels.levels()[code])))
            }
        }
    }
}
