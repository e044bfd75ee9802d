//! Turns the collected cells into columns, once the whole file has shown its conventions.

use sain_core::{Cells, Column, Error, Field, Kind, Labels, Result, Role, Table, Target, truth_of};

use super::dictionary::Words;
use super::numbers::{Numbers, is_number, mark_of};
use super::plan::{Planned, Reading};
use super::sink::{Sink, not_a_number};
use super::{Builder, checks, dates, infer, rich};
use crate::Decimal;
use crate::format::{normalise, quoted};

/// What the numbers of the whole file show.
#[derive(Clone, Copy)]
pub(super) struct Convention {
    /// The decimal mark, where all columns agree on it.
    mark: Option<Decimal>,
    has_points: bool,
}

impl Builder<'_> {
    pub(crate) fn finish(mut self) -> Result<Table> {
        let table = self.table().map_err(|error| self.with_line(error))?;
        if self.blank_rows > 0 {
            self.notes.push(format!("{} blank rows are skipped and get no id", self.blank_rows));
        }
        if self.repeated_headers > 0 {
            self.notes.push(format!("{} rows repeat the header and are skipped", self.repeated_headers));
        }
        self.notes
            .extend(self.footer.map(|line| format!("the text from line {line} on is skipped as a footnote")));
        let table = self.notes.iter().fold(table, Table::with_note);
        match &self.reader.expected {
            Some((schema, _)) if self.reader.fills_unseen => crate::visits::with_unseen(&table, schema),
            _ if self.guesses() && !self.is_continued => table.identified(),
            _ => Ok(table),
        }
    }

    /// The fields of queries are settled, and a matrix holds neither identifiers nor codes for a gap.
    fn guesses(&self) -> bool {
        let reader = self.reader;
        !(reader.expected.is_some() || reader.is_grid || reader.has_row_names || reader.reads_only_declared)
    }

    fn table(&mut self) -> Result<Table> {
        if let (1, Some((row, word))) = &self.totals
            && row + 1 == self.rows
            && *row > usize::from(!self.reader.reads_queries())
        {
            return Err(summary_row(&format!(", {word:?},"), *row));
        }
        let convention = self.convention()?;
        let mut columns = Vec::with_capacity(self.planned.len());
        let mut inferred = Vec::new();
        for planned in std::mem::take(&mut self.planned) {
            let name = planned.field.name.clone();
            let is_inferred =
                matches!(planned.reading, Reading::Inferred | Reading::PossibleId | Reading::Outcome);
            inferred.extend((is_inferred && self.guesses()).then_some(columns.len()));
            columns.push(self.column(planned, convention).map_err(|error| error.in_column(&name))?);
        }
        if columns.is_empty() {
            return Err(Error::data("no column is left to read", "ignore fewer columns"));
        }
        let table = Table::new(columns)?;
        if self.is_sheet && !self.reader.is_grid && checks::ends_in_sums(&table) {
            return Err(summary_row("", self.rows - 1));
        }
        for column in inferred.into_iter().map(|at| &table.columns()[at]).filter(|it| !it.looks_like_id()) {
            checks::refuse_gap_code(column)?;
        }
        Ok(table)
    }

    fn convention(&mut self) -> Result<Convention> {
        let numbers = |sink: &Sink| match sink {
            Sink::Numbers(numbers) | Sink::Undecided(numbers, ..) => {
                Some((numbers.mark(), numbers.has_points()))
            }
            _ => None,
        };
        let has_points = self.sinks.iter().filter_map(numbers).any(|(_, has_points)| has_points);
        let mut marks: Vec<Decimal> = self.sinks.iter().filter_map(|sink| numbers(sink)?.0).collect();
        for planned in self.planned.iter().filter(|planned| planned.reading == Reading::Inferred) {
            match &self.sinks[planned.sources[0]] {
                Sink::Words(dictionary) => {
                    let Some(levels) = dictionary.spellings_if(&planned.field.missing, is_number) else {
                        continue;
                    };
                    if !infer::holds_lists(&levels, has_points && self.doubts_commas) {
                        marks.extend(levels.iter().find_map(|level| mark_of(level)));
                    }
                }
                Sink::Numbers(numbers)
                    if numbers.mark() == Some(Decimal::Comma) && has_points && self.doubts_commas =>
                {
                    let problem = "its commas may part lists, as other columns have decimal points";
                    let error = Error::ambiguous(problem, "write points, or declare the column categorical");
                    return Err(error.setting("categorical", "").in_column(&planned.field.name));
                }
                _ => {}
            }
        }
        let declared = self.reader.format().decimal;
        if marks.contains(&Decimal::Comma) && declared.is_none() {
            self.notes.push("commas in numbers are read as decimal marks".into());
            self.doubts_points = true;
        }
        let shown = marks.first().copied().filter(|first| marks.iter().all(|mark| mark == first));
        Ok(Convention { mark: declared.or(shown), has_points })
    }

    fn column(&mut self, planned: Planned, convention: Convention) -> Result<Column> {
        let Planned { mut field, sources, reading } = planned;
        if reading == Reading::Gathered {
            return self.gathered(field, &sources, convention);
        }
        let mut words = match std::mem::replace(&mut self.sinks[sources[0]], Sink::Skip) {
            Sink::Numbers(numbers) | Sink::Undecided(numbers, ..) => {
                return Column::new(
                    field,
                    Cells::Numbers(numbers.finish(convention.mark, self.doubts_points)?),
                );
            }
            Sink::Words(dictionary) => dictionary.finish(&field.missing),
            Sink::Skip => {
                let field = Field::new(field.name, Kind::Nominal).role(field.role);
                return Column::new(field, Cells::Labels(Labels::from_codes(&[""; 0], vec![0; self.rows])));
            }
            #[cfg(feature = "arrow")]
            Sink::Typed(typed) => return self.typed_column(*typed, field, reading, convention),
        };
        if reading == Reading::PossibleId {
            let id = Field::new(&field.name, Kind::Nominal).missing(&field.missing);
            words.levels.iter_mut().for_each(normalise);
            let id = Column::new(id, Cells::Labels(Labels::from_codes(&words.levels, words.codes.clone())))?;
            if id.looks_like_id() {
                return Ok(id);
            }
        }
        if reading == Reading::Mixed {
            let has_commas = words.levels.iter().any(|level| level.contains(','));
            let is_numeric = has_commas && words.levels.iter().all(|level| is_number(level));
            field.kind = if is_numeric { Kind::Numeric } else { Kind::Nominal };
        } else if !matches!(reading, Reading::Declared | Reading::Identifier) {
            infer::settle(&mut field, &words, convention.has_points && self.doubts_commas)?;
            if field.kind == Kind::Nominal && field.role == Role::Criterion {
                self.notes.extend(infer::doubt(&field.name, &words));
            }
            self.notes.extend(
                field.unit.iter().map(|unit| format!("column {:?} is read as numbers in {unit}", field.name)),
            );
        }
        if reading == Reading::Outcome && field.kind == Kind::Numeric {
            let numbers =
                Column::new(field.clone(), Cells::Numbers(self.numbers(&field, &words, convention)?))?;
            match Target::inferred(&field.name).resolved(&Table::new([numbers.clone()])?)? {
                Target::Classes(_) => (field.kind, field.unit) = (Kind::Nominal, None),
                _ => return Ok(numbers),
            }
        }
        let cells = self.cells(&field, words, convention)?;
        Column::new(field, cells)
    }

    fn gathered(&mut self, field: Field, sources: &[usize], convention: Convention) -> Result<Column> {
        let mut members = Vec::with_capacity(sources.len());
        for &source in sources {
            let member = Field::new(&self.names[source], Kind::Numeric).missing(&field.missing);
            let planned = Planned { field: member, sources: vec![source], reading: Reading::Declared };
            members.push(
                self.column(planned, convention).map_err(|error| error.in_column(&self.names[source]))?,
            );
        }
        let members: Vec<_> = members.iter().filter_map(Column::numbers).collect();
        let values = rich::gathered(&field, &members, &mut self.notes)?;
        Column::new(field, Cells::Values(values))
    }

    pub(super) fn cells(&self, field: &Field, mut words: Words, convention: Convention) -> Result<Cells> {
        Ok(match &field.kind {
            Kind::Numeric => Cells::Numbers(self.numbers(field, &words, convention)?),
            Kind::Date => Cells::Numbers(dates::read(&words, self.reader.format().dates)?),
            kind if kind.holds_labels() => {
                if *kind == Kind::Boolean && !self.reader.reads_queries() {
                    let fault = |cell: &str| {
                        Error::data(format!("{} is neither yes nor no", quoted(cell)), "mend the cell")
                    };
                    words.convert((), |cell| truth_of(cell).map(drop).ok_or_else(|| fault(cell)))?;
                }
                for level in &mut words.levels {
                    normalise(level);
                    respell_code(level, convention.mark);
                }
                Cells::Labels(Labels::from_codes(&words.levels, words.codes))
            }
            _ => Cells::Values(rich::written(field, &words, self.reader)?),
        })
    }

    fn numbers(&self, field: &Field, words: &Words, convention: Convention) -> Result<Vec<f64>> {
        let own_mark = words.holds_stored_numbers.then_some(Decimal::Point).or(self.reader.format().decimal);
        let mut numbers = Numbers::new(own_mark, &[], true);
        let cells: Vec<&str> = words.levels.iter().map(|level| field.without_unit(level)).collect();
        for (row, &code) in words.codes.iter().enumerate() {
            let cell = cells.get(code as usize).copied().unwrap_or_default();
            if !(numbers.push(cell).map_err(|error| error.in_row(row))? || numbers.push_truth(cell)) {
                let other_unit =
                    |unit| Error::data(format!("{} is not a number in {unit}", quoted(cell)), "convert it");
                return Err(field.unit.as_ref().map_or_else(|| not_a_number(cell), other_unit).in_row(row));
            }
        }
        numbers.finish(convention.mark, self.doubts_points)
    }

    fn with_line(&self, error: Error) -> Error {
        let Error::Data { place, .. } = &error else { return error };
        let line = place.row.and_then(|row| {
            let (start, line) =
                self.line_jumps[..self.line_jumps.partition_point(|jump| jump.0 <= row)].last()?;
            Some(line + (row - start) as u64)
        });
        line.into_iter().fold(error, Error::in_line)
    }
}

/// A spreadsheet's closing row of sums would pass for a patient.
fn summary_row(word: &str, row: usize) -> Error {
    let problem = format!("the last row{word} looks like a summary of the others");
    Error::data(problem, "delete it, or move it up if it is a record").in_row(row)
}

/// A spreadsheet with decimal commas writes the codes `1.0` and `250.1` as `1,0` and `250,1`.
fn respell_code(label: &mut String, mark: Option<Decimal>) {
    let Some((whole, fraction)) = label.split_once(',') else { return };
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    if is_digits(whole.trim_start_matches('-'))
        && is_digits(fraction)
        && (mark == Some(Decimal::Comma) || matches!(fraction, "0" | "00"))
    {
        *label = label.replace(',', ".");
    }
}
