//! Excel workbooks.

mod package;

use std::io::Cursor;

use calamine::{DataRef, Reader as _, SheetType, SheetVisible, Xlsx, XlsxCellReader};
use package::Package;
use sain_core::{Error, Result, Table};

use crate::Reader;
use crate::build::Builder;
use crate::limits::within;
use crate::source::damaged;
use crate::text::{Header, SAMPLE_ROWS};

/// The widest sheet that the format allows.
const MOST_COLUMNS: usize = 16_384;
const FIRST_ROUNDED: f64 = 1e15;

type Bytes<'a> = Cursor<&'a [u8]>;

pub(crate) fn read(reader: &Reader, bytes: Vec<u8>) -> Result<Table> {
    let package = Package::read(&bytes, &reader.limits)?;
    let mut workbook = Xlsx::new(Cursor::new(&bytes[..])).map_err(damaged)?;
    let (sheet, note) = choose_sheet(&mut workbook, reader)?;
    workbook.load_tables().map_err(damaged)?;
    let totals = package.totals_lines(&workbook.table_names_in_sheet(&sheet));
    let mut rows = Rows {
        cells: workbook.worksheet_cells_reader(&sheet).map_err(damaged)?,
        pending: None,
        ended: false,
    };

    let mut first_rows = Vec::new();
    let mut sample: Vec<(u64, Vec<String>)> = Vec::new();
    while first_rows.len() < SAMPLE_ROWS.saturating_add(reader.format().skip_rows.unwrap_or(0)) {
        let Some((line, row)) = rows.next()? else { break };
        if sample.last().is_some_and(|(last, _)| last + 1 < line) {
            sample.push((line - 1, Vec::new()));
        }
        sample.push((line, row.iter().map(|cell| cell.text.clone()).collect()));
        first_rows.push((line, row));
    }
    let width = sample.iter().map(|(_, row)| row.len()).max().unwrap_or(0);
    sample.iter_mut().for_each(|(_, row)| row.resize(width, String::new()));
    let header = Header::find(&sample, reader, false)?;
    let first_line = sample.get(header.first_data).map_or(u64::MAX, |(line, _)| *line);

    let mut builder = Builder::new(reader, header.names, header.notes)?;
    builder.note(note);
    // A number that is stored as text was typed by someone, in any convention.
    builder.doubt_points();
    let (mut last_line, mut count) = (first_line, 0);
    let keys = builder.key_columns();
    // For each column, the first line whose formula gives 0, and whether any gives something else.
    let mut formulas = vec![(None, false); width];
    let mut push = |(line, mut row): (u64, Vec<Cell>)| {
        if totals.contains(&line) {
            builder.note(Some(format!("line {line} is the totals row of a table, and is left out")));
            return Ok(());
        }
        for (column, cell) in row.iter().enumerate().take(width).filter(|(column, _)| builder.reads(*column))
        {
            match (cell.formula, cell.number) {
                (Formula::Unworked, _) => return Err(no_result(line, builder.name(column))),
                (Formula::Worked, Some(0.0)) => _ = formulas[column].0.get_or_insert(line),
                (Formula::Worked, _) => formulas[column].1 = true,
                (_, Some(number)) if number.abs() >= FIRST_ROUNDED && keys.contains(&column) => {
                    let problem = "the key is stored as a number, of which a spreadsheet keeps 15 digits";
                    return Err(Error::data(problem, "store keys as text")
                        .in_line(line)
                        .in_column(builder.name(column)));
                }
                _ => {}
            }
        }
        if line.saturating_sub(last_line) > 1 {
            builder.accepts(last_line + 1, &row[..0])?;
        }
        last_line = line;
        row.resize_with(row.len().max(width), Cell::default);
        if builder.accepts(line, &row)? {
            count += 1;
            reader.limits.check_shape(count, width, bytes.len())?;
            builder.start_row(line)?;
            for (column, cell) in row[..width].iter().enumerate() {
                match cell.number {
                    Some(number) => builder.push_number(column, number, &cell.text)?,
                    None => builder.push(column, &cell.text)?,
                }
            }
        }
        Ok::<(), Error>(())
    };
    first_rows.into_iter().filter(|(line, _)| *line >= first_line).try_for_each(&mut push)?;
    while let Some(row) = rows.next()? {
        push(row)?;
    }
    // XlsxWriter stores 0 for every formula, and asks the spreadsheet to work them all out.
    for (column, formulas) in formulas.into_iter().enumerate() {
        if let ((Some(line), false), true) = (formulas, package.awaits_calculation) {
            return Err(no_result(line, builder.name(column)));
        }
    }
    builder.finish()
}

fn no_result(line: u64, column: &str) -> Error {
    let remedy = "open the workbook in a spreadsheet program and save it again, or ignore the column";
    Error::data("a formula has no stored result", remedy).in_line(line).in_column(column)
}

/// The named sheet, else the first visible one that is no cover page of a single row or column.
fn choose_sheet(workbook: &mut Xlsx<Bytes>, reader: &Reader) -> Result<(String, Option<String>)> {
    let wanted = reader.format().sheet.as_ref();
    let sheets = workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
    let sheets = sheets.filter(|sheet| wanted.is_some() || sheet.visible == SheetVisible::Visible);
    let names: Vec<String> = sheets.map(|sheet| sheet.name.clone()).collect();
    let is_table = |name: &&String| {
        let extent = workbook.worksheet_cells_reader(name).map(|cells| cells.dimensions());
        extent.is_ok_and(|extent| extent.end.0 > extent.start.0 && extent.end.1 > extent.start.1)
    };
    let chosen = match wanted {
        Some(wanted) => names.iter().find(|name| wanted.to_lowercase() == name.to_lowercase()),
        None => names.iter().find(is_table).or(names.first()),
    };
    let listed = names.join(", ");
    let chosen = chosen
        .ok_or_else(|| Error::data(format!("there is no such sheet among {listed}"), "check its name"))?;
    let note = || format!("of the sheets {listed}, {chosen:?} is read; name a sheet to read another");
    Ok((chosen.clone(), (wanted.is_none() && names.len() > 1).then(note)))
}

#[derive(Default)]
struct Cell {
    text: String,
    number: Option<f64>,
    formula: Formula,
}

#[derive(Clone, Copy, Default)]
enum Formula {
    #[default]
    None,
    Worked,
    /// A program that writes formulas leaves it to the spreadsheet to work them out.
    Unworked,
}

impl AsRef<str> for Cell {
    fn as_ref(&self) -> &str {
        &self.text
    }
}

impl From<DataRef<'_>> for Cell {
    fn from(value: DataRef) -> Self {
        let number = |number: f64| Self { text: number.to_string(), number: Some(number), ..Self::default() };
        let text = match value {
            DataRef::Int(whole) => return number(whole as f64),
            DataRef::Float(value) => return number(value),
            // A duration is a number of days.
            DataRef::DateTime(time) if time.is_duration() => return number(time.as_f64()),
            DataRef::DateTime(time) if time.as_f64() < 1.0 => {
                let (.., hour, minute, second, milli) = time.to_ymd_hms_milli();
                format!("{hour:02}:{minute:02}:{second:02}.{milli:03}")
            }
            DataRef::DateTime(instant) => match instant.to_ymd_hms_milli() {
                (year, month, day, 0, 0, 0, 0) => format!("{year}-{month:02}-{day:02}"),
                (year, month, day, hour, minute, second, milli) => {
                    format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}.{milli:03}")
                }
            },
            DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text,
            DataRef::SharedString(text) => text.to_owned(),
            DataRef::Bool(truth) => truth.to_string(),
            DataRef::Error(error) => error.to_string(),
            DataRef::Empty => String::new(),
        };
        Self { text, ..Self::default() }
    }
}

/// A sheet's rows that hold anything, with their numbers as the spreadsheet shows them.
struct Rows<'a, 'b> {
    cells: XlsxCellReader<'a, Bytes<'b>>,
    pending: Option<((u32, u32), Cell)>,
    ended: bool,
}

impl Rows<'_, '_> {
    fn next(&mut self) -> Result<Option<(u64, Vec<Cell>)>> {
        let (mut current, mut row) = (None, Vec::new());
        while let Some(((index, column), cell)) = self.next_cell()? {
            if *current.get_or_insert(index) != index {
                self.pending = Some(((index, column), cell));
                break;
            }
            let column = column as usize;
            within(column + 1, MOST_COLUMNS, "columns in a sheet")?;
            row.resize_with(row.len().max(column + 1), Cell::default);
            row[column] = cell;
        }
        Ok(current.map(|index| (u64::from(index) + 1, row)))
    }

    fn next_cell(&mut self) -> Result<Option<((u32, u32), Cell)>> {
        while self.pending.is_none() && !self.ended {
            let Some(cell) = self.cells.next_cell_with_formula().map_err(damaged)? else {
                self.ended = true;
                break;
            };
            self.pending = match (cell.value, cell.formula) {
                (DataRef::Empty, None) => None,
                (DataRef::Empty, Some(_)) => {
                    Some((cell.pos, Cell { formula: Formula::Unworked, ..Cell::default() }))
                }
                (value, Some(_)) => Some((cell.pos, Cell { formula: Formula::Worked, ..value.into() })),
                (value, None) => Some((cell.pos, value.into())),
            };
        }
        Ok(self.pending.take())
    }
}
