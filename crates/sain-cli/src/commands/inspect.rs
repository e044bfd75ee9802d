//! `sain inspect`.

use std::path::PathBuf;

use clap::Args;
use sain::io::{ColumnSummary, Summary};

use crate::args::Data;
use crate::failure::Result;
use crate::output::{Format, Grid, Output, cells, counted, notes};

#[derive(Args)]
pub(crate) struct Inspect {
    /// Write a schema file to edit, and to give to --schema
    #[arg(short, long, visible_alias = "write-schema", value_name = "FILE")]
    output: Option<PathBuf>,
    /// Overwrite that file
    #[arg(long, requires = "output")]
    force: bool,
    #[command(flatten)]
    data: Data,
}

impl Inspect {
    pub(crate) fn run(&self, out: &mut Output) -> Result<()> {
        let opened = self.data.open()?;
        let table = opened.table()?;
        if let Some(path) = &self.output {
            let reader = self.data.reading.layout.for_first(opened.reader.clone());
            let reader = opened.target().iter().fold(reader, sain::io::Reader::target);
            sain::save_schema(&reader.describe(&table), path, self.force)?;
            notes([format!("wrote the schema to {}", path.display())]);
        }
        let summary = Summary::of(&table);
        match out.format {
            Format::Json => return out.json(&summary),
            Format::Csv => {}
            Format::Table => {
                out.line(format!(
                    "{}, {}",
                    counted(summary.rows, "row"),
                    counted(summary.columns.len(), "column")
                ))?;
            }
        }
        let row = |column: &ColumnSummary| {
            let role = format!("{:?}", column.role).to_lowercase();
            cells![&column.name, &column.kind, role, column.missing, column.distinct, &column.values]
        };
        let header = ["column", "kind", "role", "missing", "distinct", "values"];
        out.grid(&Grid::new(header).with(summary.columns.iter().map(row)))
    }
}
