//! Columns whose source states their type. The type is believed, unless the user declares another kind.

use sain_core::{Cells, Column, Error, Field, Kind, Labels, Result, Role, Value, truth_of};

use super::finish::Convention;
use super::plan::Reading;
use super::sink::Sink;
use super::{Builder, Dictionary, rich};
use crate::format::normalise;
use crate::limits::within;

/// The cells of one column so far. Its kind says which of the three holds them.
#[derive(Default)]
pub(crate) struct Typed {
    /// Open until a batch has a type.
    pub kind: Option<Kind>,
    pub numbers: Vec<f64>,
    pub words: Dictionary,
    pub values: Vec<Value>,
    /// Whether the user wants labels, so that even bytes can be spelled out.
    pub wants_labels: bool,
    /// Whether its numbers are part of an embedding.
    pub is_embedded: bool,
}

impl Builder<'_> {
    /// Takes whole columns from here on, not cells of text.
    pub(crate) fn typed(mut self) -> Self {
        for planned in self.planned.iter().filter(|planned| planned.reading != Reading::Unread) {
            for &source in &planned.sources {
                let wants_labels =
                    planned.field.kind.holds_labels() || planned.reading == Reading::PossibleId;
                let is_embedded = planned.field.kind == Kind::Embedding;
                self.sinks[source] =
                    Sink::Typed(Box::new(Typed { wants_labels, is_embedded, ..Typed::default() }));
            }
        }
        self
    }

    pub(crate) fn continuing(self) -> Self {
        Self { is_continued: true, ..self }
    }

    pub(crate) fn rows(&self) -> usize {
        self.rows
    }

    /// Adds rows, whose cells `fill` gives for each column that is read, after those of so many rows.
    pub(crate) fn push_rows(
        &mut self,
        count: usize,
        mut fill: impl FnMut(usize, &mut Typed, usize) -> Result<()>,
    ) -> Result<()> {
        let limits = &self.reader.limits;
        within(self.rows + count, limits.rows, "rows")?;
        within(self.rows + count, self.most_rows, "")
            .map_err(|_| Error::limit(limits.cells as u64, "cells"))?;
        for (column, sink) in self.sinks.iter_mut().enumerate() {
            if let Sink::Typed(typed) = sink {
                fill(column, typed, self.rows).map_err(|error| error.in_column(&self.names[column]))?;
            }
        }
        self.rows += count;
        Ok(())
    }

    pub(super) fn typed_column(
        &self,
        typed: Typed,
        mut field: Field,
        reading: Reading,
        convention: Convention,
    ) -> Result<Column> {
        let Typed { kind, mut numbers, mut words, mut values, .. } = typed;
        let is_declared = matches!(reading, Reading::Declared | Reading::Identifier);
        let Some(kind) = kind else { return Column::from_values(field, vec![Value::Missing; self.rows]) };
        if kind.holds_numbers() {
            numbers.resize(self.rows, f64::NAN);
            // Spelling out the key of every event would cost more than summarising it.
            if self.reader.reads_only_declared && field.role == Role::Key && kind == Kind::Numeric {
                return Ok(Column::numeric(field.name, numbers));
            }
            if !is_declared {
                field.kind = kind.clone();
            } else if field.kind.holds_numbers() && field.kind != kind {
                return Err(Error::data(
                    format!("the column is {kind}, where {} is wanted", field.kind),
                    "convert it",
                ));
            }
            return Column::new(Field::new(&field.name, kind), Cells::Numbers(numbers))?.with_field(field);
        }
        if !kind.holds_labels() {
            values.resize(self.rows, Value::Missing);
            if !is_declared {
                field.kind = kind_of_lists(kind, &values);
            }
            let convert = |(row, value)| converted(value, &field).map_err(|error| error.in_row(row));
            let values = values.into_iter().enumerate().map(convert).collect::<Result<_>>()?;
            return Column::new(field, Cells::Values(values));
        }
        words.pad(self.rows, &self.reader.limits)?;
        if is_declared && !field.kind.holds_labels() && !matches!(field.kind, Kind::Text(_)) {
            let words = words.finish(&field.missing);
            return Column::new(field.clone(), self.cells(&field, words, convention)?);
        }
        let mut words = words.words(|word| Some(word.trim()).filter(|word| !word.is_empty()));
        words.levels.iter_mut().for_each(normalise);
        if !is_declared {
            let truths =
                || words.levels.iter().map(|word| truth_of(word).filter(|_| word.parse::<f64>().is_err()));
            let is_boolean = kind == Kind::Nominal
                && truths().all(|truth| truth.is_some())
                && [false, true].iter().all(|&one| truths().any(|truth| truth == Some(one)));
            field.kind = if is_boolean { Kind::Boolean } else { kind };
        }
        Column::new(field, Cells::Labels(Labels::from_codes(&words.levels, words.codes)))
    }
}

/// Lists of one length are embeddings, and others are signals.
fn kind_of_lists(kind: Kind, values: &[Value]) -> Kind {
    let mut lengths =
        values.iter().filter_map(|value| if let Value::Vector(it) = value { Some(it.len()) } else { None });
    let first = lengths.next();
    if lengths.any(|length| Some(length) != first) { Kind::Signal(Default::default()) } else { kind }
}

fn converted(value: Value, field: &Field) -> Result<Value> {
    match (&value, &field.kind) {
        (Value::Vector(numbers), Kind::Set) => Ok(Value::set(numbers.iter().map(f64::to_string))),
        (Value::Vector(numbers), _) if numbers.is_empty() => Ok(Value::Missing),
        (Value::Vector(numbers), _) => rich::from_numbers(field, numbers),
        (Value::Signal(rows), Kind::Image(_)) => {
            rich::image(rows.len(), &Vec::from_iter(rows.channels()).concat())
        }
        _ => Ok(value),
    }
}
