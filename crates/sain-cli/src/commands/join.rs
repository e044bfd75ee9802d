//! `sain join`.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use sain::io::{Expression, SchemaFile};
use sain::prelude::*;
use sain::{Export, Join, Joined};

use crate::args::Layout;
use crate::failure::{Result, refuse};
use crate::output::{Format, Output, notes};

#[derive(Clone, Copy, ValueEnum)]
enum Matrix {
    /// A row per gene, keeping the probe with the highest mean
    Genes,
    /// Transposed: a row per sample, under the key `sample`
    Samples,
}

#[derive(Args)]
pub(crate) struct Combine {
    /// The table whose rows the result follows, such as a ClinVar export
    left: PathBuf,
    /// The table whose columns are added, such as an expression matrix
    right: PathBuf,
    /// The key column of both tables, or LEFT=RIGHT where their names differ
    #[arg(long, value_name = "KEY")]
    on: String,
    /// Where to write the joined table as CSV
    #[arg(short, long, value_name = "OUT.csv")]
    output: PathBuf,
    /// Where to write its schema, which makes the key the group [default: OUT.schema.toml]
    #[arg(long, value_name = "FILE")]
    write_schema: Option<PathBuf>,
    /// Overwrite those files
    #[arg(long)]
    force: bool,
    /// Split key cells at this text, so that a row joins once per key; repeatable
    #[arg(long, value_name = "TEXT")]
    split: Vec<String>,
    /// Keep the left table's rows that find no partner
    #[arg(long)]
    keep_unmatched: bool,
    /// The most rows of the result [default: ten times the keys of both tables]
    #[arg(long, value_name = "N")]
    most_rows: Option<usize>,
    /// Read the right table as an expression matrix with genes in rows
    #[arg(long, value_name = "ROWS")]
    expression: Option<Matrix>,
    /// A schema file for the left table
    #[arg(long, value_name = "FILE")]
    left_schema: Option<PathBuf>,
    /// A schema file for the right table
    #[arg(long, value_name = "FILE")]
    right_schema: Option<PathBuf>,
    #[command(flatten)]
    layout: Layout,
}

impl Combine {
    pub(crate) fn run(&self, out: &mut Output) -> Result<()> {
        let export =
            Export::to(&self.output).overwrite(self.force).made_from(&self.left).made_from(&self.right);
        let export = self.write_schema.iter().fold(export, Export::schema_at);
        refuse(
            [("standard input", self.left == Path::new("-") && self.right == self.left)],
            "can hold one table only",
        )?;
        export.check()?;
        let (left_key, right_key) = self.on.split_once('=').unwrap_or((&self.on, &self.on));
        let left = self.layout.for_first(self.reader(&self.left_schema)?).key(left_key).read(&self.left)?;
        let reader = self.reader(&self.right_schema)?;
        let right = match self.expression {
            None => reader.key(right_key).read(&self.right),
            Some(Matrix::Genes) => Expression::new().reader(reader).one_row_per_gene().read(&self.right),
            Some(Matrix::Samples) => Expression::new().reader(reader).transposed().read(&self.right),
        }?;
        for (path, table) in [(&self.left, &left), (&self.right, &right)] {
            notes(table.notes().iter().map(|note| format!("{}: {note}", path.display())));
        }
        let join = self.split.iter().fold(Join::on(left_key, right_key), Join::split);
        let join = self.most_rows.into_iter().fold(join, Join::most_rows);
        let Joined { table, report } =
            if self.keep_unmatched { join.keep_unmatched() } else { join }.apply(&left, &right)?;

        notes(
            table.notes().iter().filter(|note| !left.notes().contains(note) && !right.notes().contains(note)),
        );
        export.save(&table, &SchemaFile::of(&table))?;
        notes([format!(
            "{} says that rows with one {left_key} stay in one fold",
            export.schema_path().display()
        )]);
        match out.format {
            Format::Json => out.json(&report),
            Format::Table => report.to_string().lines().try_for_each(|line| out.line(line)),
            Format::Csv => {
                let counts = [
                    ("rows", report.rows),
                    ("keys", report.keys),
                    ("left_matched", report.left.matched),
                    ("left_unmatched", report.left.unmatched + report.left.keyless + report.left.several),
                    ("right_matched", report.right.matched),
                    ("right_unmatched", report.right.unmatched + report.right.keyless + report.right.several),
                ];
                out.done(String::new(), &counts.map(|(name, count)| (name, count as u64)))
            }
        }
    }

    fn reader(&self, schema: &Option<PathBuf>) -> Result<Reader> {
        let declared = schema.as_ref().map(SchemaFile::read).transpose()?;
        Ok(self.layout.for_any(declared.map_or_else(Reader::new, Reader::from_schema_file)))
    }
}
