use csv_core::ReadRecordResult;
use sain_core::{Error, Result};

use super::lines::{Lines, break_length, count_breaks};
use crate::limits::within;

/// A row of delimited text. An empty line has no cells.
pub(super) enum Row<'a> {
    /// A line with no quotes, which the builder parses in place.
    Plain(&'a str),
    Cells(Vec<&'a str>),
}

/// Splits one row with quotes into its cells.
pub(super) struct Splitter {
    parser: csv_core::Reader,
    text: Vec<u8>,
    ends: Vec<usize>,
    count: usize,
}

impl Splitter {
    pub(super) fn new(delimiter: u8) -> Self {
        let parser = csv_core::ReaderBuilder::new().delimiter(delimiter).build();
        Self { parser, text: vec![0; 256], ends: vec![0; 16], count: 0 }
    }

    /// Splits the row that `window` starts with and gives its length without the line break,
    /// or nothing if a quote is still open at the window's end.
    pub(super) fn split(&mut self, window: &str, most_cells: usize) -> Result<Option<usize>> {
        self.parser.reset();
        self.count = 0;
        let (mut read, mut written) = (0, 0);
        loop {
            // The last line of a file may lack its line break.
            let input = if read < window.len() { &window.as_bytes()[read..] } else { b"\n" };
            let (state, more_read, more_written, more_cells) =
                self.parser.read_record(input, &mut self.text[written..], &mut self.ends[self.count..]);
            (read, written, self.count) = (read + more_read, written + more_written, self.count + more_cells);
            within(self.count, most_cells, "columns")?;
            match state {
                ReadRecordResult::OutputFull => self.text.resize(self.text.len() * 2, 0),
                ReadRecordResult::OutputEndsFull => self.ends.resize(self.ends.len() * 2, 0),
                ReadRecordResult::Record => return Ok(Some(read - 1)),
                _ if read > window.len() => return Ok(None),
                _ => {}
            }
        }
    }

    pub(super) fn cells(&self) -> Vec<&str> {
        let ends = &self.ends[..self.count];
        // Only ASCII was taken out of valid text.
        let text = str::from_utf8(&self.text[..ends.last().copied().unwrap_or(0)]).unwrap_or_default();
        let starts = [0].iter().chain(ends);
        starts.zip(ends).map(|(&start, &end)| unquoted(text.get(start..end).unwrap_or_default())).collect()
    }
}

/// The parser keeps quotes that follow padding, as in `a, "b"`.
fn unquoted(cell: &str) -> &str {
    let inner = || cell.strip_prefix(' ')?.trim().strip_prefix('"')?.strip_suffix('"');
    inner().filter(|inner| !inner.contains('"')).unwrap_or(cell)
}

/// The rows of delimited text. A space as the delimiter stands for any run of spaces.
pub(super) struct Rows<'a> {
    lines: Lines<'a>,
    delimiter: u8,
    splitter: Option<Splitter>,
    /// The line that closes the table, if the format has one.
    end: Option<&'static str>,
}

impl<'a> Rows<'a> {
    pub(super) fn new(lines: Lines<'a>, delimiter: u8, end: Option<&'static str>) -> Self {
        Self { lines, delimiter, splitter: None, end }
    }

    pub(super) fn next(&mut self) -> Result<Option<(u64, Row<'_>)>> {
        if self.lines.window().is_empty() && !self.lines.extend()? {
            return Ok(None);
        }
        if self.end.is_some_and(|end| self.lines.window().starts_with(end)) {
            return Ok(None);
        }
        let (line, window) = (self.lines.line(), self.lines.window().as_bytes());
        let end = memchr::memchr3(b'\n', b'\r', b'"', window).unwrap_or(window.len());
        if window.get(end) == Some(&b'"') {
            return self
                .next_quoted()
                .map(|cells| Some((line, Row::Cells(cells))))
                .map_err(|e| e.in_line(line));
        }
        self.lines.check_row(end)?;
        let (length, most) =
            (end + break_length(&window[end..]), self.lines.limits.columns.saturating_add(1));
        let text = &self.lines.consume(length, 1)[..end];
        Ok(Some((
            line,
            match self.delimiter {
                b' ' => Row::Cells(text.split_ascii_whitespace().take(most).collect()),
                _ if text.bytes().all(|byte| byte == b' ') => Row::Cells(Vec::new()),
                _ => Row::Plain(text),
            },
        )))
    }

    fn next_quoted(&mut self) -> Result<Vec<&str>> {
        let unclosed =
            || Error::data("a quote is not closed", "close it, and double each quote inside a cell");
        let splitter = self.splitter.get_or_insert_with(|| Splitter::new(self.delimiter));
        let end = loop {
            if let Some(end) = splitter.split(self.lines.window(), self.lines.limits.columns)? {
                break end;
            }
            self.lines.check_row(self.lines.window().len())?;
            if !self.lines.extend()? {
                return Err(unclosed());
            }
        };
        self.lines.check_row(end)?;
        let (written, rest) = self.lines.window().split_at(end);
        let (cells, breaks) = (splitter.cells(), count_breaks(written.as_bytes()));
        if breaks > 0 {
            // The parser forgives a stray quote, which would swallow the rows up to the next one.
            let mut unchecked = written;
            for cell in cells.iter().filter(|cell| cell.contains(['\n', '\r'])) {
                unchecked = unchecked
                    .split_once(&format!("\"{}\"", cell.replace('"', "\"\"")))
                    .ok_or_else(unclosed)?
                    .1;
            }
        }
        self.lines.consume(end + break_length(rest.as_bytes()), breaks + 1);
        Ok(cells)
    }

    /// The first rows, fewer of them if they are wide.
    pub(super) fn sample(&mut self, most: usize) -> Result<Vec<(u64, Vec<String>)>> {
        let (delimiter, most_cells) = (char::from(self.delimiter), self.lines.limits.columns);
        let (mut sample, mut wide_rows) = (Vec::new(), 0);
        while sample.len() < most && wide_rows < 6 {
            let Some((line, row)) = self.next()? else { break };
            let cells = match row {
                Row::Plain(text) => text.split(delimiter).take(most_cells.saturating_add(1)).collect(),
                Row::Cells(cells) => cells,
            };
            within(cells.len(), most_cells, "columns").map_err(|error| error.in_line(line))?;
            wide_rows += usize::from(cells.iter().filter(|cell| !cell.is_empty()).count() > 16);
            // One empty line stands for a run of them.
            if !(cells.is_empty() && sample.last().is_none_or(|(_, last): &(_, Vec<_>)| last.is_empty())) {
                sample.push((line, cells.into_iter().map(str::to_owned).collect()));
            }
        }
        Ok(sample)
    }

    pub(super) fn encoding_note(&self) -> Option<String> {
        self.lines.encoding_note()
    }
}
