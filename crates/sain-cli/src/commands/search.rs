//! `sain search`.

use std::io::Write;

use clap::{ArgGroup, Args};
use sain::Condition;
use sain::encode::Point;
use sain::index::Matches;
use sain::prelude::*;

use crate::args::{Data, Distance, Queries, at_least_one, not_negative};
use crate::failure::Result;
use crate::output::neighbours::{Annotations, Shown, flags_cell, query_title};
use crate::output::{Cell, Format, Grid, Output, cells, counted};

/// The most hits held at once, were every answer as long as it can be.
const HITS_AT_ONCE: usize = 1 << 23;
/// Fewer queries than this would not fill the batches of every thread.
const FEWEST_QUERIES_AT_ONCE: usize = 32;
const SHARES_AT_ONCE: usize = 256;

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
        let search = &self.search(repository)?;
        let with_shares = self.explain || out.format == Format::Table;
        let mut printer = Printer {
            repository,
            search,
            explain: self.explain,
            queries: Annotations::of(&queries, None)?,
            records: Annotations::default(),
        };
        if out.format == Format::Csv {
            let header = ["query", "query_key", "rank"].into_iter().chain(Shown::HEADER).chain(["flags"]);
            out.csv(&header.map(Cell::from).chain(printer.share_names()).collect::<Vec<_>>())?;
        }
        let longest_answer = self.k.filter(|_| !self.ties).unwrap_or(usize::MAX).min(repository.len());
        let at_once = (HITS_AT_ONCE / longest_answer.max(1)).max(FEWEST_QUERIES_AT_ONCE);
        for rows in Vec::from_iter(0..queries.len()).chunks(at_once) {
            let part = if rows.len() == queries.len() { queries.clone() } else { queries.select(rows) };
            let found = repository.search(&part, search)?;
            let points = with_shares.then(|| repository.metric().encode(&part)).transpose()?;
            printer.annotate(&found)?;
            for (row, matches) in found.iter().enumerate() {
                let answer =
                    Answer { query: part.ids()[row], point: points.as_ref().map(|it| it.get(row)), matches };
                match out.format {
                    Format::Json => printer.json(out, answer),
                    Format::Csv => printer.csv(out, answer),
                    Format::Table => printer.table(out, answer),
                }?;
            }
        }
        Ok(())
    }

    fn search(&self, repository: &Repository) -> Result<Search> {
        let goal = self
            .k
            .map(Search::nearest)
            .or(self.delta.map(Search::within))
            .or(self.beyond.map(Search::beyond));
        let search = goal.unwrap_or_else(Search::ranking).weights(self.distance.weights.clone());
        let search = self.queries.batch.into_iter().fold(search, Search::batch);
        let search = if self.ties { search.with_ties() } else { search };
        if self.conditions.is_empty() {
            return Ok(search);
        }
        let tested = repository.columns(&Vec::from_iter(self.conditions.iter().map(Condition::column)))?;
        Ok(search.filter(Condition::filter(&self.conditions, &tested)?))
    }
}

#[derive(Clone, Copy)]
struct Answer<'a> {
    query: RecordId,
    /// The encoded query, if shares are wanted.
    point: Option<Point<'a>>,
    matches: &'a Matches,
}

struct Printer<'a> {
    repository: &'a Repository,
    search: &'a Search,
    explain: bool,
    queries: Annotations,
    records: Annotations,
}

impl Printer<'_> {
    fn annotate(&mut self, found: &[Matches]) -> Result<()> {
        if self.repository.schema().fields().iter().any(|field| field.role != Role::Criterion) {
            let mut ids: Vec<RecordId> = found.iter().flat_map(|it| &it.hits).map(|hit| hit.id).collect();
            ids.sort_unstable();
            ids.dedup();
            self.records = Annotations::of(&self.repository.annotations(&ids)?, self.repository.target())?;
        }
        Ok(())
    }

    fn share_names(&self) -> impl Iterator<Item = Cell> {
        let fields = self.repository.metric().schema().fields();
        fields.iter().filter(|_| self.explain).map(|field| Cell::from(&field.name))
    }

    /// Hands each hit to `show` with its rank, from 1.
    fn each(&self, answer: Answer, mut show: impl FnMut(usize, Shown) -> Result<()>) -> Result<()> {
        for (part, hits) in answer.matches.hits.chunks(SHARES_AT_ONCE).enumerate() {
            let shares =
                answer.point.map(|point| self.repository.shares(point, hits, self.search)).transpose()?;
            for (at, hit) in hits.iter().enumerate() {
                let shown = Shown {
                    id: hit.id,
                    distance: hit.distance,
                    key: self.records.key(hit.id),
                    outcome: self.records.outcome(hit.id),
                    weight: None,
                    shares: shares.as_ref().map_or(&[], |shares| &shares[at]),
                };
                show(part * SHARES_AT_ONCE + at + 1, shown)?;
            }
        }
        Ok(())
    }

    /// Written piece by piece, as one answer may hold every record.
    fn json(&self, out: &mut Output, answer: Answer) -> Result<()> {
        let stream = &mut out.stream;
        write!(stream, "{{\"query\":{}", answer.query.0)?;
        if let Some(key) = self.queries.key(answer.query) {
            write!(stream, ",\"key\":{}", serde_json::to_string(key)?)?;
        }
        stream.write_all(b",\"neighbours\":[")?;
        self.each(answer, |rank, shown| {
            if rank > 1 {
                stream.write_all(b",")?;
            }
            Ok(serde_json::to_writer(&mut *stream, &shown)?)
        })?;
        stream.write_all(b"]")?;
        if !answer.matches.flags.is_empty() {
            stream.write_all(b",\"flags\":")?;
            serde_json::to_writer(&mut *stream, &answer.matches.flags)?;
        }
        Ok(stream.write_all(b"}\n")?)
    }

    fn csv(&self, out: &mut Output, answer: Answer) -> Result<()> {
        let flags = flags_cell(&answer.matches.flags);
        self.each(answer, |rank, shown| {
            let mut row = cells![answer.query.0, self.queries.key(answer.query), rank];
            row.extend(shown.cells().into_iter().chain([flags.clone()]));
            row.extend(shown.shares.iter().map(|share| Cell::from(share.amount)));
            out.csv(&row)
        })
    }

    fn table(&self, out: &mut Output, answer: Answer) -> Result<()> {
        if answer.query.0 > 0 {
            out.line("")?;
        }
        let title = query_title(answer.query, self.queries.key(answer.query));
        out.line(format!("{title}: {}", counted(answer.matches.hits.len(), "record")))?;
        answer.matches.flags.iter().try_for_each(|flag| out.line(format!("  Caution: {flag}")))?;
        let summary = (!self.explain).then(|| Cell::from("differs most in"));
        let mut grid =
            Grid::new(Shown::HEADER.map(Cell::from).into_iter().chain(summary).chain(self.share_names()));
        self.each(answer, |_, shown| {
            let mut row = shown.cells();
            match self.explain {
                true => row.extend(shown.shares.iter().map(|share| Cell::from(share.amount))),
                false => row.push(shown.differences()),
            }
            grid.push(row);
            Ok(())
        })?;
        if answer.matches.hits.is_empty() { Ok(()) } else { out.grid(&grid) }
    }
}
