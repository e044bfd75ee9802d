//! The flags that say how a table file is read.

use std::path::{Path, PathBuf};

use clap::Args;
use sain::Schema;
use sain::io::{DateOrder, Decimal, SchemaFile};
use sain::prelude::*;

use super::one_of;
use crate::failure::Result;
use crate::output::notes;

const TASKS: [(&str, Task); 2] = [("classification", Task::Classification), ("regression", Task::Regression)];
const DECIMALS: [(&str, Decimal); 2] = [("point", Decimal::Point), ("comma", Decimal::Comma)];
const DATES: [(&str, DateOrder); 2] =
    [("day-first", DateOrder::DayFirst), ("month-first", DateOrder::MonthFirst)];

#[derive(Args)]
pub(crate) struct Reading {
    #[command(flatten)]
    pub(crate) outcome: Outcome,
    #[command(flatten)]
    pub(crate) columns: Columns,
    #[command(flatten)]
    pub(crate) layout: Layout,
}

#[derive(Args)]
#[command(next_help_heading = "Outcome")]
pub(crate) struct Outcome {
    /// The column of classes or numbers to predict
    #[arg(long, value_name = "COL", conflicts_with = "time")]
    target: Option<String>,
    /// What the target holds [default: inferred]
    #[arg(long, requires = "target", conflicts_with = "time", value_parser = one_of(&TASKS))]
    task: Option<Task>,
    /// The column of follow-up times
    #[arg(long, value_name = "COL")]
    time: Option<String>,
    /// The column that is 1, true, yes or dead for an event; or the values that mean one, as in status=2,3
    #[arg(long, value_name = "COL[=V,V]", requires = "time", conflicts_with = "target")]
    event: Option<String>,
    /// The column of competing causes, in which V is censoring [default V: 0]
    #[arg(long, value_name = "COL[=V]", requires = "time", conflicts_with_all = ["target", "event"])]
    cause: Option<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Columns")]
pub(crate) struct Columns {
    /// A schema file, as `sain inspect` writes it; flags override it [default: NAME.schema.toml beside the table]
    #[arg(long, value_name = "FILE")]
    pub(crate) schema: Option<PathBuf>,
    /// Columns of categories, however they are written
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    categorical: Vec<String>,
    /// Columns to leave out
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub(crate) ignore: Vec<String>,
    /// The columns whose names start so are one signal; repeatable
    #[arg(long, value_name = "PREFIX")]
    series: Vec<String>,
    /// The columns whose names start so are grey pixels, row by row; repeatable
    #[arg(long, value_name = "PREFIX:WxH", value_parser = pixels)]
    image: Vec<Pixels>,
    /// Columns of free text
    #[arg(long, value_name = "COL", value_delimiter = ',')]
    text: Vec<String>,
    /// Your own record key: shown in results, and no criterion
    #[arg(long, value_name = "COL")]
    pub(crate) key: Option<String>,
    /// Rows with one value stay in one fold; no criterion
    #[arg(long, value_name = "COL")]
    pub(crate) group: Option<String>,
}

#[derive(Clone)]
struct Pixels {
    prefix: String,
    width: usize,
    height: usize,
}

fn pixels(text: &str) -> std::result::Result<Pixels, &'static str> {
    let parsed = || {
        let (prefix, size) = text.rsplit_once(':')?;
        let (width, height) = size.split_once(['x', 'X'])?;
        let side = |side| super::at_least_one(side).ok();
        Some(Pixels { prefix: prefix.to_owned(), width: side(width)?, height: side(height)? })
    };
    parsed().ok_or("write a prefix and a size, such as p:28x28")
}

#[derive(Args)]
#[command(next_help_heading = "File layout (inferred unless given)")]
pub(crate) struct Layout {
    /// The first row is data; columns are named c1, c2 and so on
    #[arg(long)]
    no_header: bool,
    /// The character between cells, or `tab`
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    delimiter: Option<char>,
    /// The decimal mark
    #[arg(long, value_name = "MARK", value_parser = one_of(&DECIMALS))]
    decimal: Option<Decimal>,
    /// How to read a date such as 01/02/2024
    #[arg(long, value_name = "ORDER", value_parser = one_of(&DATES))]
    dates: Option<DateOrder>,
    /// The text's encoding, such as windows-1250
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// Further spellings of a missing cell, such as -999, or sbp=0 for one column; repeatable
    #[arg(long, value_name = "[COL=]A,B", allow_hyphen_values = true)]
    na: Vec<String>,
    /// The sheet of the first table, if it is a workbook
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// Lines to skip at the top of the first table
    #[arg(long, value_name = "N")]
    skip_rows: Option<usize>,
}

fn delimiter(text: &str) -> std::result::Result<char, &'static str> {
    if matches!(text, "tab" | "\\t") {
        Ok('\t')
    } else {
        text.parse().map_err(|_| "give one character, or `tab`")
    }
}

impl Outcome {
    fn target(&self) -> Result<Option<Target>> {
        let (time, event, cause) = (self.time.as_deref(), self.event.as_deref(), self.cause.as_deref());
        Ok(Target::named(self.target.as_deref(), self.task, time, event, cause)?)
    }
}

impl Layout {
    /// `reader`, with all that holds for every table of the command.
    pub(crate) fn for_any(&self, reader: Reader) -> Reader {
        let reader = if self.no_header { reader.header(false) } else { reader };
        let reader = self.delimiter.into_iter().fold(reader, Reader::delimiter);
        let reader = self.decimal.into_iter().fold(reader, Reader::decimal);
        let reader = self.dates.into_iter().fold(reader, Reader::dates);
        let mut reader = self.encoding.iter().fold(reader, Reader::encoding);
        for list in &self.na {
            let mut column = None;
            for item in list.split(',') {
                let named = item.split_once('=').filter(|(name, _)| !name.is_empty());
                column = named.map(|(name, _)| name).or(column);
                let spelling = [named.map_or(item, |(_, spelling)| spelling)];
                reader = match column {
                    Some(column) => reader.missing_in(column, spelling),
                    None => reader.missing(spelling),
                };
            }
        }
        reader
    }

    /// `reader`, with the first table's place in its file.
    pub(crate) fn for_first(&self, reader: Reader) -> Reader {
        self.skip_rows.into_iter().fold(self.sheet.iter().fold(reader, Reader::sheet), Reader::skip_rows)
    }
}

impl Reading {
    /// A reader of any of the command's tables.
    pub(crate) fn reader(&self) -> Result<Reader> {
        self.reader_with(self.columns.schema.as_deref())
    }

    fn reader_with(&self, schema: Option<&Path>) -> Result<Reader> {
        let Columns { categorical, ignore, series, image, text, key, group, .. } = &self.columns;
        let declared = schema.map(SchemaFile::read).transpose()?;
        let reader = self
            .layout
            .for_any(declared.map_or_else(Reader::new, Reader::from_schema_file))
            .categorical(categorical);
        let reader = text.iter().fold(series.iter().fold(reader, Reader::series), Reader::text);
        let reader = image.iter().fold(reader, |reader, it| reader.image(&it.prefix, it.width, it.height));
        let reader = key.iter().fold(group.iter().fold(reader.ignore(ignore), Reader::group), Reader::key);
        Ok(self.outcome.target()?.iter().fold(reader, Reader::target))
    }

    /// Kinds are stored with a repository or model. Flags may repeat them, but not change them.
    pub(crate) fn require_kinds_of(&self, schema: &Schema) -> Result<()> {
        self.reader_with(None)?.check_kinds(schema)?;
        if self.columns.schema.is_some() {
            notes([
                "the stored kinds and weights hold; --schema gives only the outcome and the files' layout",
            ]);
        }
        Ok(())
    }

    /// The same for roles, where stored columns are used as they are.
    pub(crate) fn require_roles_of(&self, schema: &Schema) -> Result<()> {
        Ok(self.reader_with(None)?.check_roles(schema)?)
    }
}
