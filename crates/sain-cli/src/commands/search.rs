//! `sain search`.

use clap::{ArgGroup, Args};
use sain::index::{Answer, Found};
use sain::prelude::*;
use sain::{Condition, Observed};

use crate::args::{Data, Distance, Queries, at_least_one, not_negative};
use crate::failure::Result;
use crate::output::neighbours::{differences, flags_cell, query_title};
use crate::output::{Cell, Format, Grid, Output, cells, counted};

const HEADER: [&str; 4] = ["id", "key", "distance", "outcome"];

#[derive(Args)]
#[command(group = ArgGroup::new("goal").required(true), allow_negative_numbers = true)]
pub(crate) struct Find {
    #[command(flatten)]
    queries: Queries,
    /// The N nearest records; a tie goes to the lower id
    #[arg(long, value_name = "N", group = "goal", value_parser = at_least_one)]
    k: Option<usize>,
    /// The records at most D away; distances lie in [0, 1]
    #[arg(long, value_name = "D", group = "goal", value_parser = not_negative)]
    delta: Option<f64>,
    /// The records more than D away
    #[arg(long, value_name = "D", group = "goal", value_parser = not_negative)]
    beyond: Option<f64>,
    /// Every record, nearest first
    #[arg(long, group = "goal")]
    all: bool,
    /// Also keep the records that tie with the last of --k
    #[arg(long, conflicts_with_all = ["delta", "beyond", "all"])]
    ties: bool,
    /// Only the records that meet a condition, such as 'age>=60' or 'cp=3,4'; repeatable
    #[arg(long = "where", value_name = "CONDITION")]
    conditions: Vec<Condition>,
    /// Give every criterion's share of each distance
    #[arg(long)]
    explain: bool,
    #[command(flatten)]
    distance: Distance,
    #[command(flatten)]
    data: Data,
}

impl Find {
    pub(crate) fn run(&self, out: &mut Output) -> Result<()> {
        self.queries.check(&self.data)?;
        let opened = self.data.open()?;
        let repository = &opened.repository(&self.distance)?;
        let queries = self.queries.read(opened.next_reader(), repository.schema())?;
        if out.format == Format::Json {
            return Ok(repository.write_json(&queries, &self.search(out.format), &mut out.stream)??);
        }
        let criteria = repository.metric().schema().fields().iter().filter(|_| self.explain);
        let share_names = Vec::from_iter(criteria.map(|field| Cell::from(&field.name)));
        let mut header = (out.format == Format::Csv).then(|| {
            let names = ["query", "query_key", "rank"].into_iter().chain(HEADER).chain(["flags"]);
            Vec::from_iter(names.map(Cell::from).chain(share_names.clone()))
        });
        repository.find_each(&queries, &self.search(out.format), |answer| match out.format {
            Format::Csv => {
                header.take().map_or(Ok(()), |header| out.csv(&header)).and_then(|()| csv(out, &answer))
            }
            _ => self.table(out, &answer, &share_names),
        })?;
        header.map_or(Ok(()), |header| out.csv(&header))
    }

    fn search(&self, format: Format) -> Search {
        let goal = self
            .k
            .map(Search::nearest)
            .or(self.delta.map(Search::within))
            .or(self.beyond.map(Search::beyond));
        let search = goal.unwrap_or_else(Search::ranking).weights(self.distance.weights.clone());
        let search =
            self.queries.batch.into_iter().fold(search, Search::batch).conditions(self.conditions.clone());
        let search = if self.ties { search.with_ties() } else { search };
        if self.explain || format == Format::Table { search.with_shares() } else { search }
    }

    fn table(&self, out: &mut Output, answer: &Answer, share_names: &[Cell]) -> Result<()> {
        if answer.query.0 > 0 {
            out.line("")?;
        }
        let title = query_title(answer.query, answer.key.as_deref());
        out.line(format!("{title}: {}", counted(answer.neighbours.len(), "record")))?;
        answer.flags.iter().try_for_each(|flag| out.line(format!("  Caution: {flag}")))?;
        let summary = (!self.explain).then(|| Cell::from("differs most in"));
        let mut grid =
            Grid::new(HEADER.map(Cell::from).into_iter().chain(summary).chain(share_names.to_vec()));
        for found in &answer.neighbours {
            let mut row = row(found);
            match self.explain {
                true => row.extend(found.shares.iter().map(|share| Cell::from(share.amount))),
                false => row.push(differences(&found.shares)),
            }
            grid.push(row);
        }
        if answer.neighbours.is_empty() { Ok(()) } else { out.grid(&grid) }
    }
}

fn row(found: &Found) -> Vec<Cell> {
    cells![found.id.0, found.key.as_deref(), found.distance, found.outcome.as_ref().map(Observed::to_string)]
}

fn csv(out: &mut Output, answer: &Answer) -> Result<()> {
    let flags = flags_cell(&answer.flags);
    for (rank, found) in (1usize..).zip(&answer.neighbours) {
        let mut cells = cells![answer.query.0, answer.key.as_deref(), rank];
        cells.extend(row(found).into_iter().chain([flags.clone()]));
        cells.extend(found.shares.iter().map(|share| Cell::from(share.amount)));
        out.csv(&cells)?;
    }
    Ok(())
}
