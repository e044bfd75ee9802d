//! `sain match`.

use std::path::PathBuf;

use clap::Args;
use sain::index::{check_output, write_output};
use sain::infer::{Balance, Matched, Matching};
use sain::io::write_csv;
use sain::prelude::*;
use sain::report::Page;

use crate::args::{Data, Distance, Report};
use crate::failure::Result;
use crate::output::{Bar, Format, Grid, Output, cells, counted, notes, require_new};

const KIND: &str = "a table of matched rows";

#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub(crate) struct Pair {
    /// Who is treated, such as statin=yes; the other patients are the controls
    #[arg(long, value_name = "COL=V")]
    treated: String,
    /// The most controls for each treated patient [default: 1]
    #[arg(long, value_name = "N")]
    k: Option<usize>,
    /// How far a control may be; distances lie in [0, 1]
    #[arg(long, value_name = "D")]
    caliper: Option<f64>,
    /// Columns in which a control must equal its treated patient
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    exact: Vec<String>,
    /// Match on the distance alone, even where the sides differ enough for a propensity score
    #[arg(long)]
    no_propensity: bool,
    /// Where to write the matched rows, after a column `pair`
    #[arg(short, long, value_name = "OUT.csv")]
    output: PathBuf,
    /// Overwrite earlier matched rows
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    report: Report,
    #[command(flatten)]
    distance: Distance,
    #[command(flatten)]
    data: Data,
}

fn holds_matched_rows(start: &[u8]) -> bool {
    start.starts_with(b"pair,")
}

impl Pair {
    pub(crate) fn run(&self, out: &mut Output, seed: u64) -> Result<()> {
        let mut matching =
            Matching::new(&self.treated)?.exact(&self.exact).propensity(!self.no_propensity).seed(seed);
        if let Some(k) = self.k {
            matching = matching.k(k);
        }
        if let Some(caliper) = self.caliper {
            matching = matching.caliper(caliper);
        }
        self.report.check([&self.data.path])?;
        check_output(&self.output, KIND, holds_matched_rows)?;
        require_new(&self.output, self.force)?;
        let opened = self.data.open()?;
        let (table, bar) = (opened.table()?, Bar::new("matching"));
        let metric = opened.metric(&self.distance.over(Metric::new()));
        let matched = matching.metric(metric).progress(bar.progress()).fit(&table)?;
        drop(bar);

        let mut csv = Vec::new();
        write_csv(&matched.rows(&table)?, &mut csv)?;
        write_output(&self.output, &csv, KIND, holds_matched_rows)?;
        notes(&matched.notes);
        self.report.write(|| Ok(Page::of_balance(&table, &matched)))?;
        match out.format {
            Format::Json => out.json(&matched),
            Format::Csv => out.grid(&balance(&matched, CSV_HEADER)),
            Format::Table => {
                let (treated, controls) =
                    (counted(matched.treated, "treated patient"), counted(matched.controls, "control"));
                out.line(format!(
                    "Matched {} of {treated} to {} of {controls}",
                    matched.sets.len(),
                    matched.controls_used()
                ))?;
                let title = format!(
                    "Means or shares, and standardised differences; up to {} is balanced",
                    Balance::LIMIT
                );
                out.section(title, &balance(&matched, HEADER))
            }
        }
    }
}

const HEADER: [&str; 7] =
    ["criterion", "treated", "controls", "before", "matched treated", "matched controls", "after"];
const CSV_HEADER: [&str; 7] = [
    "criterion",
    "treated_before",
    "control_before",
    "standardised_before",
    "treated_after",
    "control_after",
    "standardised_after",
];

fn balance(matched: &Matched, header: [&str; 7]) -> Grid {
    Grid::new(header).with(matched.balance.iter().map(|Balance { name, before, after, .. }| {
        cells![
            name,
            before.treated,
            before.control,
            before.standardised,
            after.treated,
            after.control,
            after.standardised
        ]
    }))
}
