use std::io::{self, Write};

use sain_core::{Kind, Table, Value};

use crate::format::opens_formula;

/// Writes CSV in which no text runs as a formula when a spreadsheet opens it.
///
/// Text that starts with `=`, `+`, `-` or `@` and is no plain number gets a leading apostrophe, which a
/// [`Reader`](crate::Reader) takes off again.
///
/// ```
/// let mut bytes = Vec::new();
/// sain_io::CsvWriter::new(&mut bytes).row(["=1+1", "-2.5", "a,b"])?;
/// assert_eq!(bytes, b"'=1+1,-2.5,\"a,b\"\n");
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Debug)]
pub struct CsvWriter<W> {
    output: W,
    line: String,
}

impl<W: Write> CsvWriter<W> {
    /// A writer that hands `output` one whole row at a time.
    pub fn new(output: W) -> Self {
        Self { output, line: String::new() }
    }

    /// Writes one row.
    pub fn row<S: AsRef<str>>(&mut self, cells: impl IntoIterator<Item = S>) -> io::Result<()> {
        self.line.clear();
        for (position, cell) in cells.into_iter().enumerate() {
            if position > 0 {
                self.line.push(',');
            }
            let cell = cell.as_ref();
            let is_formula = opens_formula(cell) && !cell.parse().is_ok_and(f64::is_finite);
            let guard = if is_formula { "'" } else { "" };
            // Some spreadsheets part cells at a semicolon or tab, and the reader looks for them too.
            match cell.contains([',', '"', '\n', '\r', ';', '\t', '|']) {
                true => self.line.extend(["\"", guard, &cell.replace('"', "\"\""), "\""]),
                false => self.line.extend([guard, cell]),
            }
        }
        self.line.push_str(if self.line.is_empty() { "\"\"\n" } else { "\n" });
        self.output.write_all(self.line.as_bytes())
    }
}

/// Writes a table as CSV with a header, through a [`CsvWriter`]. [`SchemaFile::of`](crate::SchemaFile::of)
/// gives the schema that reads it back.
///
/// ```
/// use sain_core::{Column, Table};
/// let mut bytes = Vec::new();
/// sain_io::write_csv(&Table::new([Column::numeric("age", [63.0]), Column::nominal("hr", ["+"])])?, &mut bytes)?;
/// assert_eq!(bytes, b"age,hr\n63,'+\n");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn write_csv(table: &Table, output: impl Write) -> io::Result<()> {
    let mut writer = CsvWriter::new(io::BufWriter::new(output));
    writer.row(table.columns().iter().map(|column| column.name()))?;
    for row in 0..table.len() {
        // A row of empty cells would be read back as a blank row.
        let missing = if table.columns().iter().all(|column| column.is_missing(row)) { "NA" } else { "" };
        writer.row(table.columns().iter().map(|column| written(column.get(row), column.kind(), missing)))?;
    }
    writer.output.flush()
}

/// Whether a file that starts with these bytes is a table in text, and no schema, page or stored model.
pub fn is_start_of_csv(bytes: &[u8]) -> bool {
    let is_markup = bytes.trim_ascii_start().first().is_some_and(|first| b"<{[".contains(first));
    !is_markup && !bytes.contains(&0) && !crate::SchemaFile::is_start_of_one(bytes)
}

fn written(value: Value, kind: &Kind, missing: &str) -> String {
    let is_plain = |member: &String| !member.contains(['|', ';', ',', '[']);
    match &value {
        Value::Missing => missing.to_owned(),
        Value::Signal(signal) => format!("{:?}", signal.channels().collect::<Vec<_>>()),
        Value::Image(image) => {
            format!("{:?}", image.pixels().chunks(image.width().max(1)).collect::<Vec<_>>())
        }
        Value::Vector(numbers) => format!("{numbers:?}"),
        Value::Set(members) if members.is_empty() || !members.iter().all(is_plain) => {
            serde_json::Value::from(members.to_vec()).to_string()
        }
        _ => kind.print(&value),
    }
}
