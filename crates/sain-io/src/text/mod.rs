//! Delimited text: from bytes to lines, from lines to rows, and from rows to a table.

mod delimiter;
mod layout;
mod lines;
mod preamble;
mod rows;

pub(crate) use layout::{Header, SAMPLE_ROWS};
pub(crate) use lines::Lines;
use rows::{Row, Rows};
use sain_core::{Result, Table};

use crate::Reader;
use crate::build::Builder;

pub(crate) fn read(reader: &Reader, mut lines: Lines) -> Result<Table> {
    let above = preamble::skip(&mut lines, reader)?;
    let delimiter = delimiter::find(&mut lines, above.delimiter, reader)?;
    // R leaves out the cell above the row names. With bare commas, a surplus cell is more likely a slip.
    let may_omit_first_name = matches!(delimiter, b' ' | b'\t') || lines.window().starts_with('"');
    let mut rows = Rows::new(lines, delimiter, above.end);
    let mut sample = rows.sample(SAMPLE_ROWS)?;
    preamble::settle_last_comment(&mut sample, above.comments, reader);
    let header = Header::find(&sample, reader, may_omit_first_name)?;
    let mut builder = Builder::new(reader, header.names, header.notes)?;
    if delimiter == b';' {
        builder.doubt_points();
    } else {
        builder.doubt_commas();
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
