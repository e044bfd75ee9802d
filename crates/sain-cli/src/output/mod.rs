//! Results go to standard output in one of three formats, and notes to standard error.

mod grid;
pub(crate) mod neighbours;
mod progress;

use std::borrow::Cow;
use std::io::{self, BufWriter, StdoutLock, Write};
use std::path::Path;

use clap::ValueEnum;
use sain::io::CsvWriter;
use sain::{Column, Interval, ScoreScale, Table};
use serde::Serialize;

pub(crate) use self::grid::{Cell, Grid, cells, rounded, row_of};
pub(crate) use self::progress::Bar;
use crate::failure::{Failure, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    /// For people
    #[default]
    Table,
    /// For spreadsheets
    Csv,
    /// For programs: one object per line, at full precision
    Json,
}

pub(crate) struct Output {
    pub(crate) format: Format,
    pub(crate) stream: BufWriter<StdoutLock<'static>>,
}

impl Output {
    pub(crate) fn new(format: Format) -> Self {
        Self { format, stream: BufWriter::with_capacity(1 << 16, io::stdout().lock()) }
    }

    pub(crate) fn json(&mut self, object: &impl Serialize) -> Result<()> {
        serde_json::to_writer(&mut self.stream, object)?;
        Ok(self.stream.write_all(b"\n")?)
    }

    pub(crate) fn csv(&mut self, row: &[Cell]) -> Result<()> {
        Ok(CsvWriter::new(&mut self.stream).row(row.iter().map(Cell::exact))?)
    }

    /// The rows of a table of numbers and text as CSV.
    pub(crate) fn csv_rows(&mut self, table: &Table) -> Result<()> {
        // With a thousand classes nearly every cell is a number, which needs no quoting.
        let (numbers, mut text) = (Vec::from_iter(table.columns().iter().map(Column::numbers)), Vec::new());
        for row in 0..table.len() {
            for (at, column) in table.columns().iter().enumerate() {
                self.stream.write_all(if at == 0 { b"" } else { b"," })?;
                match numbers[at].as_ref().map(|numbers| numbers[row]) {
                    Some(number) if number.is_nan() => {}
                    Some(number) if number == f64::from(number as i32) => {
                        serde_json::to_writer(&mut self.stream, &(number as i32))?
                    }
                    Some(number) => serde_json::to_writer(&mut self.stream, &number)?,
                    None if column.is_missing(row) => {}
                    None => {
                        text.clear();
                        CsvWriter::new(&mut text).row([column.get(row).to_string()])?;
                        self.stream.write_all(text.trim_ascii_end())?;
                    }
                }
            }
            self.stream.write_all(b"\n")?;
        }
        Ok(())
    }

    /// One line for people.
    pub(crate) fn line(&mut self, text: impl AsRef<str>) -> Result<()> {
        Ok(writeln!(self.stream, "{}", printable(text.as_ref()))?)
    }

    /// The grid as CSV if that is the format, and otherwise aligned for people.
    pub(crate) fn grid(&mut self, grid: &Grid) -> Result<()> {
        match self.format {
            Format::Csv => grid.rows().iter().try_for_each(|row| self.csv(row)),
            _ => grid.aligned().try_for_each(|line| self.line(line)),
        }
    }

    /// An empty line, a title and a grid, unless the grid has no rows.
    pub(crate) fn section(&mut self, title: impl AsRef<str>, grid: &Grid) -> Result<()> {
        if grid.rows().len() > 1 {
            self.line("")?;
            self.line(title)?;
            self.grid(grid)?;
        }
        Ok(())
    }

    /// What a command did: a sentence for people, and named counts for programs.
    pub(crate) fn done(&mut self, sentence: String, counts: &[(&str, u64)]) -> Result<()> {
        match self.format {
            Format::Table => self.line(sentence),
            Format::Json => self.json(&Ordered(counts.iter().copied())),
            Format::Csv => {
                self.csv(&Vec::from_iter(counts.iter().map(|(name, _)| Cell::from(*name))))?;
                self.csv(&Vec::from_iter(counts.iter().map(|(_, count)| Cell::from(*count))))
            }
        }
    }

    pub(crate) fn finish(&mut self) -> Result<()> {
        Ok(self.stream.flush()?)
    }
}

/// Pairs as a JSON object, in their own order.
pub(crate) struct Ordered<I>(pub(crate) I);

impl<K: Serialize, V: Serialize, I: Iterator<Item = (K, V)> + Clone> Serialize for Ordered<I> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.clone())
    }
}

/// Text that cannot move the cursor, recolour the terminal or reorder the line.
fn printable(text: &str) -> Cow<'_, str> {
    let is_control =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if text.contains(is_control) { text.replace(is_control, " ").into() } else { text.into() }
}

/// A message on standard error. Failing to show it must not stop the work.
pub(crate) fn tell(kind: &str, message: &str) {
    let lines: Vec<_> = message.lines().map(printable).collect();
    let _ = writeln!(io::stderr(), "{kind}: {}", lines.join("\n  "));
}

pub(crate) fn notes(notes: impl IntoIterator<Item = impl AsRef<str>>) {
    notes.into_iter().for_each(|note| tell("note", note.as_ref()));
}

/// "95%", "97.5%".
pub(crate) fn percent(share: f64) -> String {
    format!("{}%", (share * 1e6).round() / 1e4)
}

pub(crate) fn ends(interval: Option<Interval>) -> Vec<Cell> {
    cells![interval.map(|it| it.low), interval.map(|it| it.high)]
}

/// What contributions add up to, such as "the log-odds of yes".
pub(crate) fn score_name(scale: ScoreScale, class: Option<&str>, time: Option<f64>) -> String {
    let of_class = class.map_or(String::new(), |class| format!(" of {class}"));
    let by_time = time.map_or(String::new(), |time| format!(" by time {time}"));
    match scale {
        ScoreScale::LogOdds => format!("the log-odds{of_class}"),
        ScoreScale::Probability => format!("the probability{of_class}"),
        ScoreScale::Value => "the value".to_owned(),
        ScoreScale::LogValue => "the log of the value".to_owned(),
        ScoreScale::LogHazard => format!("the log-hazard{of_class}{by_time}; more means an earlier event"),
    }
}

/// "1 record", "2 records".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Refuses to overwrite a file that the user may have made by hand.
pub(crate) fn require_new(path: &Path, force: bool) -> Result<()> {
    match path.is_file() && !force {
        true => {
            let error =
                sain::Error::data("it exists already", "choose another name, or overwrite it with --force");
            Err(Failure::from(error.in_file(path)))
        }
        false => Ok(()),
    }
}
