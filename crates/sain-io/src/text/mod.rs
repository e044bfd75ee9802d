//! Delimited text: from bytes to lines, from lines to rows, and from rows to a table.

mod layout;
mod lines;
mod rows;

pub(crate) use layout::{Header, SAMPLE_ROWS};
pub(crate) use lines::Lines;
use rows::{Row, Rows};
use sain_core::{Result, Table};

use crate::Reader;
use crate::build::Builder;

pub(crate) fn read(reader: &Reader, mut lines: Lines) -> Result<Table> {
    let delimiter = layout::delimiter(&mut lines, reader)?;
    let mut rows = Rows::new(lines, delimiter);
    let sample = rows.sample(SAMPLE_ROWS + reader.format().skip_rows.unwrap_or(0))?;
    let header = Header::find(&sample, reader)?;
    let mut builder = Builder::new(reader, header.names, header.notes)?;
    if delimiter == b';' {
        builder.doubt_points();
    }
    for (line, cells) in &sample[header.first_data..] {
        builder.push_cells(*line, cells)?;
    }
    while let Some((line, row)) = rows.next()? {
        match row {
            Row::Plain(text) => builder.push_line(line, text, delimiter)?,
            Row::Cells(cells) => builder.push_cells(line, &cells)?,
        }
    }
    builder.note(rows.encoding_note());
    builder.finish()
}
