//! Turns the collected cells into columns, once the whole file has shown its conventions.

use sain_core::{Cells, Column, Error, Field, Kind, Labels, Result, Table, Target, truth_of};

use super::dictionary::Words;
use super::numbers::Numbers;
use super::plan::{Planned, Reading};
use super::sink::{Sink, not_a_number};
use super::{Builder, dates, infer, rich};
use crate::Decimal;
use crate::format::{normalise, quoted};

impl Builder<'_> {
    pub(crate) fn finish(mut self) -> Result<Table> {
        let table = self.table().map_err(|error| self.with_line(error))?;
        if self.blank_rows > 0 {
            self.notes.push(format!("{} blank rows are skipped and get no id", self.blank_rows));
        }
        self.notes
            .extend(self.footer.map(|line| format!("the text from line {line} on is skipped as a footnote")));
        let table = self.notes.into_iter().fold(table, Table::with_note);
        // The fields of queries are settled, and a matrix holds no identifiers.
        match self.reader.expected.is_some() || self.reader.is_grid || self.reader.has_row_names {
            true => Ok(table),
            false => table.identified(),
        }
    }

    fn table(&mut self) -> Result<Table> {
        let marks = self.sinks.iter().filter_map(|sink| match sink {
            Sink::Numbers(numbers) | Sink::Undecided(numbers, ..) => numbers.mark(),
            _ => None,
        });
        let marks: Vec<Decimal> = marks.collect();
        let mark = marks.first().copied().filter(|first| marks.iter().all(|mark| mark == first));
        if marks.contains(&Decimal::Comma) && self.reader.format().decimal.is_none() {
            self.notes.push("commas in numbers are read as decimal marks, and 1.234 as 1234".into());
            self.doubts_points = true;
        }
        let mut columns = Vec::with_capacity(self.planned.len());
        for planned in std::mem::take(&mut self.planned) {
            let name = planned.field.name.clone();
            let mark = self.reader.format().decimal.or(mark);
            columns.push(self.column(planned, mark).map_err(|error| error.in_column(&name))?);
        }
        if columns.is_empty() {
            return Err(Error::data("no column is left to read", "ignore fewer columns"));
        }
        Table::new(columns)
    }

    fn column(&mut self, planned: Planned, mark: Option<Decimal>) -> Result<Column> {
        let Planned { mut field, sources, reading } = planned;
        if reading == Reading::Gathered {
            let (mut members, gaps) = (Vec::with_capacity(sources.len()), field.missing_numbers());
            for source in sources {
                if let Sink::Numbers(numbers) = std::mem::replace(&mut self.sinks[source], Sink::Skip) {
                    let numbers = numbers.finish(mark, self.doubts_points);
                    let mut numbers = numbers.map_err(|error| error.in_column(&self.names[source]))?;
                    numbers.iter_mut().filter(|x| gaps.contains(x)).for_each(|x| *x = f64::NAN);
                    members.push(numbers);
                }
            }
            let values = rich::gathered(&field, &members, &mut self.notes)?;
            return Column::new(field, Cells::Values(values));
        }
        let mut words = match std::mem::replace(&mut self.sinks[sources[0]], Sink::Skip) {
            Sink::Numbers(numbers) | Sink::Undecided(numbers, ..) => {
                return Column::new(field, Cells::Numbers(numbers.finish(mark, self.doubts_points)?));
            }
            Sink::Words(dictionary) => dictionary.finish(&field.missing),
            Sink::Skip => Words { codes: vec![Labels::MISSING; self.rows], ..Words::default() },
        };
        if sources[0] == 0 {
            self.refuse_total(&words)?;
        }
        if reading == Reading::PossibleId {
            let id = Field::new(&field.name, Kind::Nominal).missing(&field.missing);
            words.levels.iter_mut().for_each(normalise);
            let id = Column::new(id, Cells::Labels(Labels::from_codes(&words.levels, words.codes.clone())))?;
            if id.looks_like_id() {
                return Ok(id);
            }
        }
        if !matches!(reading, Reading::Declared | Reading::Identifier) {
            field.kind = infer::kind_of(&words)?;
            if field.kind == Kind::Nominal && reading != Reading::Outcome {
                self.notes.extend(infer::doubt(&field.name, &words));
            }
        }
        if reading == Reading::Outcome && field.kind == Kind::Numeric {
            let numbers = Column::new(field.clone(), Cells::Numbers(self.numbers(&words, mark)?))?;
            match Target::inferred(&field.name).resolved(&Table::new([numbers.clone()])?)? {
                Target::Classes(_) => field.kind = Kind::Nominal,
                _ => return Ok(numbers),
            }
        }
        let cells = self.cells(&field, words, mark)?;
        Column::new(field, cells)
    }

    fn cells(&self, field: &Field, mut words: Words, mark: Option<Decimal>) -> Result<Cells> {
        Ok(match &field.kind {
            Kind::Numeric => Cells::Numbers(self.numbers(&words, mark)?),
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
                    respell_code(level, mark);
                }
                Cells::Labels(Labels::from_codes(&words.levels, words.codes))
            }
            _ => Cells::Values(rich::written(field, &words, self.reader)?),
        })
    }

    fn numbers(&self, words: &Words, mark: Option<Decimal>) -> Result<Vec<f64>> {
        let own_mark = words.holds_stored_numbers.then_some(Decimal::Point).or(self.reader.format().decimal);
        let mut numbers = Numbers::new(own_mark, &[], false);
        for (row, &code) in words.codes.iter().enumerate() {
            let cell = words.levels.get(code as usize).map_or("", String::as_str);
            if !numbers.push(cell).map_err(|error| error.in_row(row))? {
                return Err(not_a_number(cell).in_row(row));
            }
        }
        numbers.finish(mark, self.doubts_points)
    }

    /// A spreadsheet's closing row of sums would pass for a patient.
    fn refuse_total(&self, words: &Words) -> Result<()> {
        let Some((last, earlier)) = words.codes.split_last() else { return Ok(()) };
        let is_total = |label: &&String| {
            ["total", "totals", "grand total", "sum", "average", "mean"]
                .contains(&label.trim_end_matches(':').to_lowercase().as_str())
        };
        match words.levels.get(*last as usize).filter(is_total) {
            Some(label) if !self.reader.reads_queries() && earlier.len() > 1 && !earlier.contains(last) => {
                let problem = format!("the last row, {label:?}, looks like a summary of the others");
                Err(Error::data(problem, "delete it, or move it up if it is a record").in_row(earlier.len()))
            }
            _ => Ok(()),
        }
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
