//! A repository with its outcomes, and the walk from queries to neighbourhoods that every method shares.

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;
use sain_core::{Cohort, Error, Neighbour, Outcome, Prediction, RecordId, Result, Table, Target};
use sain_encode::{FittedMetric, Point, Points};
use sain_index::{Hit, Repository, Search};
use sain_metric::Weights;
use serde::{Deserialize, Serialize};

use crate::Familiarity;
use crate::neighbourhood::{Member, Reach, Settings, queries_at_once};
use crate::survival::Baseline;
use crate::vote;

/// The records that vote, with what happened to them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Casebook {
    pub(crate) settings: Settings,
    pub(crate) repository: Repository,
    /// Each row's id in the repository, in rising order. Records with no outcome have no row.
    stored: Arc<[RecordId]>,
    /// Each row's id as the user knows it.
    pub(crate) ids: Vec<RecordId>,
    pub(crate) outcome: Outcome,
    weights: Option<Vec<f64>>,
    baseline: Option<Baseline>,
    familiarity: Familiarity,
    notes: Vec<String>,
    #[serde(skip)]
    points: OnceLock<Points>,
}

/// One query on its way to an answer.
#[derive(Clone, Copy)]
pub(crate) struct Query<'a> {
    pub(crate) table: &'a Table,
    pub(crate) row: usize,
    pub(crate) point: Point<'a>,
    /// The casebook's row that this query is, and that therefore may not inform its answer.
    pub(crate) own_row: Option<usize>,
}

/// Which rows to answer.
#[derive(Clone, Copy)]
pub(crate) enum Asked<'a> {
    New(&'a Table),
    /// The table that the casebook was built from, each row against all the others.
    Own(&'a Table),
}

impl Casebook {
    pub(crate) fn fit(settings: &Settings, cohort: &Cohort) -> Result<Self> {
        cohort.require(1)?;
        settings.progress.report(0, 1)?;
        let table = cohort.table().renumbered();
        let repository = Repository::with_metric(settings.metric.fit(&table)?, &table)?;
        Self::new(settings, repository, table.ids().to_vec(), cohort)
    }

    /// Over a repository as it is, which holds the target's columns.
    pub(crate) fn over(settings: &Settings, repository: Repository, target: &Target) -> Result<Self> {
        for name in target.columns() {
            if repository.metric().schema().fields().iter().any(|field| field.name.eq_ignore_ascii_case(name))
            {
                let problem = "the repository compares records on this column, so it cannot be their outcome";
                let remedy = "build the repository again, naming the outcome";
                return Err(Error::data(problem, remedy).in_column(name));
            }
        }
        let cohort = repository.annotations(&repository.ids())?.cohort(target)?;
        if cohort.is_empty() {
            return Err(Error::data("no record has an outcome", "add records, or check the target"));
        }
        let mut book = Self::new(settings, repository, cohort.table().ids().to_vec(), &cohort)?;
        book.notes.extend_from_slice(cohort.table().notes());
        Ok(book)
    }

    fn new(
        settings: &Settings,
        repository: Repository,
        stored: Vec<RecordId>,
        cohort: &Cohort,
    ) -> Result<Self> {
        settings.progress.report(1, 1)?;
        Ok(Self {
            settings: settings.clone(),
            familiarity: Familiarity::fit(&repository, cohort.groups())?,
            notes: repository.metric().notes().to_vec(),
            repository,
            stored: stored.into(),
            ids: cohort.table().ids().to_vec(),
            outcome: cohort.outcome().clone(),
            weights: cohort.weights().map(<[f64]>::to_vec),
            baseline: Baseline::fit(cohort, settings.horizon)?,
            points: OnceLock::new(),
        })
    }

    pub(crate) fn metric(&self) -> &FittedMetric {
        self.repository.metric()
    }

    pub(crate) fn notes(&self) -> Vec<String> {
        let reach = format!("the neighbourhood is {}", self.settings.reach);
        self.notes.iter().cloned().chain([reach]).collect()
    }

    pub(crate) fn len(&self) -> usize {
        self.stored.len()
    }

    pub(crate) fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    pub(crate) fn row_of(&self, id: RecordId) -> Option<usize> {
        match self.stored.get(id.0 as usize) == Some(&id) {
            true => Some(id.0 as usize),
            false => self.stored.binary_search(&id).ok(),
        }
    }

    /// Every row, encoded, for the methods that measure their neighbours again. The first call does
    /// the work, so make it before spreading over threads.
    pub(crate) fn points(&self) -> Result<&Points> {
        if let Some(points) = self.points.get() {
            return Ok(points);
        }
        let points = self.metric().encode(&self.repository.records(&self.stored)?)?;
        Ok(self.points.get_or_init(|| points))
    }

    /// The members' criteria, under the ids that the user knows.
    pub(crate) fn records(&self, members: &[Member]) -> Result<Table> {
        let stored: Vec<RecordId> = members.iter().map(|member| self.stored[member.row]).collect();
        self.repository.records(&stored)?.with_ids(members.iter().map(|member| self.ids[member.row]))
    }

    /// Each query's hits among the records with an outcome, less the query's own row.
    pub(crate) fn search(
        &self,
        queries: &Table,
        search: Search,
        own_from: Option<usize>,
    ) -> Result<Vec<Vec<Hit>>> {
        let found = match self.len() < self.repository.len() {
            true => {
                let stored = Arc::clone(&self.stored);
                self.repository
                    .search(queries, &search.filter(move |id| stored.binary_search(&id).is_ok()))?
            }
            false => self.repository.search(queries, &search)?,
        };
        let mut found: Vec<Vec<Hit>> = found.into_iter().map(|matches| matches.hits).collect();
        for (hits, own) in found.iter_mut().zip(own_from.into_iter().flat_map(|first| &self.stored[first..]))
        {
            hits.retain(|hit| hit.id != *own);
        }
        Ok(found)
    }

    pub(crate) fn members(&self, hits: &[Hit]) -> Vec<Member> {
        let member = |(hit, place): (&Hit, f64)| {
            let row = self.row_of(hit.id)?;
            Some(Member { row, distance: hit.distance, place, vote: place * self.weight(row) })
        };
        hits.iter().zip(self.settings.reach.places(hits)).filter_map(member).collect()
    }

    /// One prediction per row, from `infer` on each neighbourhood that is not empty.
    pub(crate) fn answer(
        &self,
        asked: Asked,
        infer: impl Fn(Query, Vec<Member>) -> Result<Prediction> + Sync,
    ) -> Result<Vec<Prediction>> {
        let gather = |queries: &Table, own_from: Option<usize>| {
            let search = self.settings.reach.search(usize::from(own_from.is_some()));
            let found = self.search(queries, search, own_from)?.into_par_iter();
            Ok(found.map(|hits| (self.members(&hits), hits.first().map(|hit| hit.distance))).collect())
        };
        self.answer_from(asked, gather, infer)
    }

    /// Like [`Self::answer`], where `gather` finds the neighbourhoods of some queries, and the
    /// distance to each one's nearest record if it happens to know it.
    pub(crate) fn answer_from(
        &self,
        asked: Asked,
        gather: impl Fn(&Table, Option<usize>) -> Result<Vec<(Vec<Member>, Option<f64>)>>,
        infer: impl Fn(Query, Vec<Member>) -> Result<Prediction> + Sync,
    ) -> Result<Vec<Prediction>> {
        let (Asked::New(queries) | Asked::Own(queries)) = asked;
        let queries = queries.conform(self.metric().schema())?;
        // Where queries repeat, so do the records, and every answer would count thousands of ties.
        let originals = match asked {
            Asked::New(_) => queries.originals(),
            Asked::Own(_) => Vec::from_iter(0..queries.len()),
        };
        let mut predictions: Vec<Prediction> = Vec::with_capacity(queries.len());
        let copy_until = |predictions: &mut Vec<Prediction>, end: usize| {
            (predictions.len()..end).for_each(|row| predictions.push(predictions[originals[row]].clone()));
        };
        let distinct = Vec::from_iter((0..queries.len()).filter(|&row| originals[row] == row));
        for rows in distinct.chunks(queries_at_once(self.len())) {
            let own_from = matches!(asked, Asked::Own(_)).then_some(rows[0]);
            if own_from.is_some() {
                self.settings.progress.report(rows[0], queries.len())?;
            }
            let table = &queries.select(rows);
            let points = self.metric().encode(table)?;
            let mut gathered = gather(table, own_from)?;
            self.fill_in_nearest(table, own_from, &mut gathered)?;
            let answer = |(row, (members, nearest)): (usize, (Vec<Member>, Option<f64>))| {
                let query =
                    Query { table, row, point: points.get(row), own_row: own_from.map(|from| from + row) };
                let mut prediction = match (members.is_empty(), nearest, self.settings.reach) {
                    _ if table.is_blank(row) => return Ok(Prediction::blank()),
                    (false, ..) => infer(query, members)?,
                    (true, Some(nearest), Reach::Within(delta)) => Prediction::abstain(format!(
                        "no record within {delta}; the nearest is at {}",
                        just_past(delta, nearest)
                    )),
                    (true, ..) => Prediction::abstain("no record shares a known criterion with the query"),
                };
                prediction.flags.extend(nearest.and_then(|nearest| self.familiarity.flag(nearest)));
                // A local method may have raised the same flags already.
                for flag in points.flags(row) {
                    prediction.flags.retain(|known| known != flag);
                    prediction.flags.push(flag.clone());
                }
                Ok(prediction)
            };
            // Collected before the `?`, so that the error is the first row's for any thread count.
            let answers: Vec<Result<Prediction>> = gathered.into_par_iter().enumerate().map(answer).collect();
            for (&row, answer) in rows.iter().zip(answers) {
                copy_until(&mut predictions, row);
                predictions.push(answer?);
            }
        }
        copy_until(&mut predictions, queries.len());
        Ok(predictions)
    }

    fn fill_in_nearest(
        &self,
        queries: &Table,
        own_from: Option<usize>,
        gathered: &mut [(Vec<Member>, Option<f64>)],
    ) -> Result<()> {
        let rows: Vec<usize> = (0..gathered.len()).filter(|&row| gathered[row].1.is_none()).collect();
        if !rows.is_empty() {
            for (&row, hits) in
                rows.iter().zip(self.search(&queries.select(&rows), Search::nearest(2), None)?)
            {
                let own = own_from.map(|from| self.stored[from + row]);
                gathered[row].1 = hits.iter().find(|hit| Some(hit.id) != own).map(|hit| hit.distance);
            }
        }
        Ok(())
    }

    /// What the members' votes say of the query, with their distances split under `weights`, or else the metric's.
    pub(crate) fn vote(
        &self,
        query: Query,
        members: &[Member],
        weights: Option<&Weights>,
    ) -> Result<Prediction> {
        let level = self.settings.level;
        let prediction = match (&self.outcome, &self.baseline) {
            (Outcome::Classes(labels), _) => vote::classes(labels, members, level),
            (Outcome::Numbers(numbers), _) => vote::numbers(numbers, members, level),
            (Outcome::Survival { times, events }, Some(baseline)) => {
                let left_out = query.own_row.map(|row| (times[row], events[row], self.weight(row)));
                baseline.estimate(times, events, members, left_out, level)?.into()
            }
            (Outcome::Survival { .. }, None) => {
                Prediction::abstain("no record has had the event, so there is no time to estimate")
            }
        };
        self.with_evidence(prediction, query, members, weights)
    }

    /// Adds the support and the listed neighbours.
    pub(crate) fn with_evidence(
        &self,
        mut prediction: Prediction,
        query: Query,
        members: &[Member],
        weights: Option<&Weights>,
    ) -> Result<Prediction> {
        let total: f64 = members.iter().map(|member| member.vote).sum();
        let listed = &members[..members.len().min(self.settings.listed)];
        let shares = match weights {
            Some(weights) => {
                let points = self.points()?;
                let shares =
                    |member: &Member| self.metric().shares_with(weights, query.point, points.get(member.row));
                listed.iter().map(shares).collect()
            }
            None => {
                let hit = |member: &Member| Hit { id: self.stored[member.row], distance: member.distance };
                self.repository.shares(
                    query.point,
                    &Vec::from_iter(listed.iter().map(hit)),
                    &Search::ranking(),
                )?
            }
        };
        let neighbour = |(member, shares): (&Member, _)| Neighbour {
            id: self.ids[member.row],
            distance: member.distance,
            outcome: self.outcome.get(member.row),
            weight: member.vote / total,
            contribution: None,
            shares,
        };
        prediction.support = Some(vote::support(members));
        prediction.neighbours = listed.iter().zip(shares).map(neighbour).collect();
        Ok(prediction)
    }
}

/// `distance` to as few decimals, from three, as still show that it is past `delta`.
fn just_past(delta: f64, distance: f64) -> f64 {
    let to_decimals = |decimals| (distance * 10f64.powi(decimals)).round() / 10f64.powi(decimals);
    (3..12).map(to_decimals).find(|&shown| shown > delta).unwrap_or(distance)
}
