//! Collects the cells of any format into typed columns.

mod checks;
mod dates;
mod dictionary;
mod finish;
mod infer;
mod names;
mod numbers;
mod plan;
mod rich;
mod sink;
#[cfg(any(feature = "jsonl", feature = "xlsx"))]
mod stored;
#[cfg(feature = "arrow")]
mod typed;
mod units;

pub(crate) use checks::refuse_gap_code;
#[cfg(feature = "arrow")]
pub(crate) use dictionary::Dictionary;
pub(crate) use numbers::is_number;
use plan::Planned;
use sain_core::{Error, Result};
use sink::Sink;
#[cfg(feature = "arrow")]
pub(crate) use typed::Typed;

use crate::Reader;
use crate::format::{normalise, quoted, unpadded};
use crate::limits::within;

/// A table under construction.
pub(crate) struct Builder<'a> {
    reader: &'a Reader,
    names: Vec<String>,
    /// One for each column of the file.
    sinks: Vec<Sink>,
    planned: Vec<Planned>,
    /// The cells a row must have. Unnamed columns at the end need none.
    least_cells: usize,
    most_rows: usize,
    rows: usize,
    /// Each row that does not follow on the line after its predecessor, and its line.
    line_jumps: Vec<(usize, u64)>,
    last_line: u64,
    blank_rows: usize,
    /// The first of the blank lines since the last row.
    gap: Option<u64>,
    /// Lines of one cell, set apart from the table: a footnote, unless more data follows.
    footer: Option<u64>,
    /// Whether `1.234` may be a thousand and more, as it often is where semicolons part the cells.
    doubts_points: bool,
    /// Whether `1,3` may be a list, as it may be where semicolons do not part the cells.
    doubts_commas: bool,
    /// Whether the table follows on another, which has settled what the columns are.
    is_continued: bool,
    /// Whether people typed or saved the rows, so that they may repeat the header or end in totals.
    is_sheet: bool,
    /// How many rows open with a word such as `Total`, and the last of them with its word.
    totals: (usize, Option<(usize, String)>),
    repeated_headers: usize,
    notes: Vec<String>,
}

impl<'a> Builder<'a> {
    pub(crate) fn new(reader: &'a Reader, mut names: Vec<String>, mut notes: Vec<String>) -> Result<Self> {
        within(names.len(), reader.limits.columns, "columns")?;
        names.iter_mut().for_each(normalise);
        let planned = plan::plan(reader, &names, &mut notes)?;
        let mut sinks: Vec<Sink> = names.iter().map(|_| Sink::Skip).collect();
        for column in &planned {
            column.sources.iter().for_each(|&source| sinks[source] = column.sink(reader.format()));
        }
        let read = sinks.iter().filter(|sink| !matches!(sink, Sink::Skip)).count();
        Ok(Self {
            reader,
            least_cells: names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1),
            most_rows: reader.limits.rows.min(reader.limits.cells / read.max(1)).min(u32::MAX as usize),
            names,
            sinks,
            planned,
            rows: 0,
            line_jumps: Vec::new(),
            last_line: 0,
            blank_rows: 0,
            gap: None,
            footer: None,
            doubts_points: false,
            doubts_commas: false,
            is_continued: false,
            is_sheet: false,
            totals: (0, None),
            repeated_headers: 0,
            notes,
        })
    }

    pub(crate) fn doubt_points(&mut self) {
        self.doubts_points = true;
    }

    pub(crate) fn doubt_commas(&mut self) {
        self.doubts_commas = self.reader.format().decimal.is_none();
        for sink in &mut self.sinks {
            if let Sink::Undecided(_, spellings) = sink {
                spellings.may_be_lists = self.doubts_commas;
            }
        }
    }

    #[cfg(any(feature = "parquet", feature = "xlsx"))]
    pub(crate) fn reads(&self, column: usize) -> bool {
        !matches!(self.sinks[column], Sink::Skip)
    }

    #[cfg(feature = "xlsx")]
    pub(crate) fn name(&self, column: usize) -> &str {
        &self.names[column]
    }

    /// The file's columns that say whose row it is.
    #[cfg(feature = "xlsx")]
    pub(crate) fn key_columns(&self) -> Vec<usize> {
        use sain_core::Role;
        let is_key = |it: &&Planned| {
            matches!(it.field.role, Role::Key | Role::Group) || it.field.is_named_like_patient()
        };
        self.planned.iter().filter(is_key).map(|it| it.sources[0]).collect()
    }

    pub(crate) fn note(&mut self, note: Option<String>) {
        self.notes.extend(note);
    }

    /// Adds a line that holds no quotes. Splitting and parsing in one pass is what makes reading fast.
    pub(crate) fn push_line(&mut self, line: u64, text: &str, delimiter: u8) -> Result<()> {
        let bytes = text.as_bytes();
        let may_be_blank = bytes.iter().all(|&byte| byte == delimiter || !byte.is_ascii_graphic());
        // Most rows open with a number, and are neither a header nor totals.
        let opens_oddly = !bytes.first().is_some_and(u8::is_ascii_digit) && {
            let first = text.split(char::from(delimiter)).map(unpadded).find(|cell| !cell.is_empty());
            first.is_some_and(|first| {
                checks::is_total(first) || self.names.iter().take(2).any(|name| name == first)
            })
        };
        if may_be_blank || opens_oddly || self.gap.is_some() || bytes.len() > self.reader.limits.cell_bytes {
            let cells = text.split(char::from(delimiter)).take(self.reader.limits.columns.saturating_add(1));
            return self.push_cells(line, &cells.collect::<Vec<_>>());
        }
        self.start_row(line)?;
        let (mut start, mut count) = (0, 0);
        for sink in &mut self.sinks {
            let Some(rest) = bytes.get(start..) else { break };
            let length = match sink.push_plain(text, start, delimiter) {
                Some(length) => length,
                None => {
                    let length = rest.iter().position(|&byte| byte == delimiter).unwrap_or(rest.len());
                    if let Err(error) = sink.push(&text[start..start + length], self.reader) {
                        // A cell in the wrong column is better explained by the row's width.
                        self.check_width(line, &text.split(char::from(delimiter)).collect::<Vec<_>>())?;
                        return Err(self.placed(error, line, count));
                    }
                    length
                }
            };
            (start, count) = (start + length + 1, count + 1);
        }
        if count < self.sinks.len() || start < bytes.len() {
            self.check_width(line, &text.split(char::from(delimiter)).collect::<Vec<_>>())?;
            (count..self.sinks.len()).try_for_each(|column| self.push(column, ""))?;
        }
        Ok(())
    }

    /// Adds a row of text, where a row of no cells is an empty line.
    pub(crate) fn push_cells(&mut self, line: u64, cells: &[impl AsRef<str>]) -> Result<()> {
        if self.accepts(line, cells)? {
            self.start_row(line)?;
            for column in 0..self.sinks.len() {
                self.push(column, cells.get(column).map_or("", AsRef::as_ref))?;
            }
        }
        Ok(())
    }

    /// Whether a row is data, not a blank row, a footnote or the header again.
    pub(crate) fn accepts(&mut self, line: u64, cells: &[impl AsRef<str>]) -> Result<bool> {
        let is_empty = |cell: &_| unpadded(AsRef::as_ref(cell)).is_empty();
        let is_one_column = self.sinks.len() == 1;
        if cells.iter().all(is_empty) {
            // Every query gets an answer, and a lone column's `""` is a missing value.
            let is_row =
                cells.len() >= self.least_cells.max(1) && (self.reader.reads_queries() || is_one_column);
            if !is_row {
                self.blank_rows += usize::from(!cells.is_empty());
                self.gap.get_or_insert(line);
                return Ok(false);
            }
        } else if self.gap.is_some() && self.least_cells > 2 && cells[1..].iter().all(is_empty) {
            let first = unpadded(cells[0].as_ref());
            if first.contains(' ') && !is_number(first) {
                self.footer.get_or_insert(line);
                return Ok(false);
            }
        }
        if let Some(line) = self.footer {
            let error = Error::data("a line of text stands among the rows", "keep one table in a file");
            return Err(error.in_line(line));
        }
        self.is_sheet = true;
        let filled = || cells.iter().map(|cell| unpadded(cell.as_ref())).filter(|cell| !cell.is_empty());
        let names = self.names.iter().filter(|name| !name.is_empty());
        if self.least_cells > 1 && filled().eq(names) && !filled().all(is_number) {
            self.repeated_headers += 1;
            return Ok(false);
        }
        if let Some(word) = filled().next().filter(|first| checks::is_total(first)) {
            self.totals = (self.totals.0 + 1, Some((self.rows, word.to_owned())));
        }
        self.check_width(line, cells)?;
        let gap = self.gap.take().unwrap_or(line);
        if is_one_column && self.reader.reads_queries() {
            for line in gap..line {
                self.start_row(line)?;
                self.push(0, "")?;
            }
        }
        Ok(true)
    }

    fn check_width(&self, line: u64, cells: &[impl AsRef<str>]) -> Result<()> {
        let surplus =
            cells.iter().skip(self.least_cells).map(|cell| unpadded(cell.as_ref())).find(|c| !c.is_empty());
        let counts = || format!("the row has {} cells for {} columns", cells.len(), self.least_cells);
        let error = match surplus {
            Some(cell) => Error::data(
                format!("{}, and {} is left over", counts(), quoted(cell)),
                "name every column, and put quotes round a cell that holds the delimiter",
            ),
            None if cells.len() < self.least_cells => {
                Error::data(counts(), "give every column a cell, empty where it is not known")
            }
            None => return Ok(()),
        };
        Err(error.in_line(line))
    }

    /// Opens a row, whose cells follow. Line 0 is that of a format without lines.
    pub(crate) fn start_row(&mut self, line: u64) -> Result<()> {
        if self.rows == self.most_rows {
            let limits = &self.reader.limits;
            let error = within(self.rows + 1, limits.rows, "rows").err();
            return Err(error.unwrap_or(Error::limit(limits.cells as u64, "cells")));
        }
        if line > 0 && (self.rows == 0 || line != self.last_line + 1) {
            self.line_jumps.push((self.rows, line));
        }
        self.last_line = line;
        self.rows += 1;
        Ok(())
    }

    /// Adds a cell of text to the open row.
    pub(crate) fn push(&mut self, column: usize, cell: &str) -> Result<()> {
        within(cell.len(), self.reader.limits.cell_bytes, "bytes in a cell")
            .and_then(|()| self.sinks[column].push(cell, self.reader))
            .map_err(|error| self.placed(error, self.last_line, column))
    }

    fn placed(&self, error: Error, line: u64, column: usize) -> Error {
        let error = error.in_row(self.rows - 1).in_column(&self.names[column]);
        if line > 0 { error.in_line(line) } else { error }
    }
}
