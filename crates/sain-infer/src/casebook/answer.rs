//! The walk from queries to neighbourhoods, and from those to answers.

use sain_core::{Prediction, Progress, Request, Result, Table};
use sain_encode::{Point, Points};
use sain_index::{Matches, Search};

use super::leave_out::LeaveOut;
use super::{Casebook, Pool, among};
use crate::settings::Reach;
use crate::vote::{Member, Places};

/// Queries are encoded and searched this many at a time.
const QUERIES_AT_ONCE: usize = 2048;

/// Which rows to answer.
#[derive(Clone, Copy)]
pub(crate) enum Asked<'a> {
    New(&'a Table, &'a Request),
    /// The table that the casebook was built from, each row against all the other patients.
    Own(&'a Table, &'a Progress),
}

/// Queries that are searched together.
pub(crate) struct Batch<'a> {
    pub(crate) table: Table,
    points: Points,
    pool: &'a Pool,
    left_out: Vec<&'a [usize]>,
}

/// One query on its way to an answer.
#[derive(Clone, Copy)]
pub(crate) struct Query<'a> {
    pub(crate) table: &'a Table,
    pub(crate) row: usize,
    pub(crate) point: Point<'a>,
    pub(super) pool: &'a Pool,
    /// The casebook's rows that may not inform its answer, in rising order.
    pub(super) left_out: &'a [usize],
}

/// What became of one query's neighbourhood.
pub(crate) struct Voted {
    /// `None` if the neighbourhood was empty.
    pub(crate) prediction: Option<Result<Prediction>>,
    /// The distance to the nearest record, if it happens to be known.
    pub(crate) nearest: Option<f64>,
}

impl Batch<'_> {
    pub(crate) fn query(&self, row: usize) -> Query<'_> {
        let (point, left_out) = (self.points.get(row), self.left_out[row]);
        Query { table: &self.table, row, point, pool: self.pool, left_out }
    }
}

impl Casebook {
    /// New queries, which conform to the metric, as one batch.
    pub(crate) fn batch<'a>(&self, table: Table, pool: &'a Pool) -> Result<Batch<'a>> {
        Ok(Batch { points: self.metric().encode(&table)?, pool, left_out: vec![&[]; table.len()], table })
    }

    /// Hands `reduce` each query's members as soon as they are found, so that large neighbourhoods are
    /// never all in memory. `adjust` may add to the search.
    pub(crate) fn find<T: Send>(
        &self,
        batch: &Batch,
        reach: Reach,
        adjust: impl FnOnce(Search) -> Search,
        reduce: impl Fn(usize, Vec<Member>) -> T + Sync,
    ) -> Result<Vec<T>> {
        let (search, k) = match reach {
            Reach::Nearest(k) => (Search::nearest(k), k),
            Reach::Within(delta) => (Search::within(delta), usize::MAX),
        };
        let search =
            among(search.with_ties().conditions(batch.pool.conditions.clone()), batch.pool.ids.as_ref());
        let rows_each = self.outcomes.rows_per_patient();
        let own_rows = if batch.left_out.iter().all(|rows| rows.is_empty()) { 0 } else { rows_each };
        let patient = |query: usize, id| {
            let row = self.row_of(id).filter(|row| batch.left_out[query].binary_search(row).is_err())?;
            Some(self.outcomes.patient(row))
        };
        let members = |query, matches: Matches| {
            let found = matches.hits.iter().filter_map(|hit| Some((self.row_of(hit.id)?, hit.distance)));
            reduce(query, self.outcomes.members(found, Places { k, tie: 0.0, weights_are_copies: false }))
        };
        let spare = k.saturating_mul(rows_each - 1).saturating_add(own_rows);
        self.repository.search_patients(&batch.table, &adjust(search), spare, patient, members)
    }

    /// One prediction per row, from `infer` on each neighbourhood that is not empty.
    pub(crate) fn answer(
        &self,
        asked: Asked,
        infer: impl Fn(Query, Vec<Member>) -> Result<Prediction> + Sync,
    ) -> Result<Vec<Prediction>> {
        self.answer_batches(asked, QUERIES_AT_ONCE, |batch| {
            self.find(
                batch,
                self.rules.reach,
                |search| search,
                |row, members| {
                    let nearest = members.first().map(|member| member.distance);
                    Voted { prediction: nearest.map(|_| infer(batch.query(row), members)), nearest }
                },
            )
        })
    }

    /// Like [`Self::answer`], where `vote` finds the neighbourhoods of `at_once` queries itself.
    pub(crate) fn answer_batches(
        &self,
        asked: Asked,
        at_once: usize,
        vote: impl Fn(&Batch) -> Result<Vec<Voted>>,
    ) -> Result<Vec<Prediction>> {
        let (Asked::New(queries, _) | Asked::Own(queries, _)) = asked;
        let queries = queries.conform(self.metric().schema())?;
        // Where queries repeat, so do the records, and every answer would count thousands of ties.
        let mut originals = queries.originals();
        let (pool, leave_out) = match asked {
            Asked::New(_, request) => (self.pool(&request.conditions)?, None),
            Asked::Own(..) => (self.pool(&[])?, Some(LeaveOut::new(&self.outcomes, &mut originals))),
        };
        let distinct = Vec::from_iter((0..queries.len()).filter(|&row| originals[row] == row));
        let mut predictions: Vec<Option<Prediction>> = vec![None; queries.len()];
        for (done, rows) in (0..).step_by(at_once).zip(distinct.chunks(at_once)) {
            let mut batch = self.batch(queries.select(rows), &pool)?;
            if let Some(leave_out) = &leave_out {
                batch.left_out = rows.iter().map(|&row| leave_out.rows(row)).collect();
            }
            let votes = self.metric().checked(|| vote(&batch))?;
            for (&row, prediction) in rows.iter().zip(self.qualify(&batch, votes)?) {
                predictions[row] = Some(prediction);
            }
            if let Asked::Own(_, progress) = asked {
                progress.report(done + rows.len(), distinct.len())?;
            }
        }
        for (row, &original) in originals.iter().enumerate().filter(|&(row, &original)| original != row) {
            predictions[row] = predictions[original].clone();
        }
        Ok(predictions.into_iter().flatten().collect())
    }

    /// Adds the flags, and gives a query with no neighbourhood its reason.
    pub(crate) fn qualify(&self, batch: &Batch, mut votes: Vec<Voted>) -> Result<Vec<Prediction>> {
        self.fill_in_nearest(batch, &mut votes)?;
        let familiarity = self.familiarity()?;
        let qualify = |(row, Voted { prediction, nearest })| {
            let mut prediction = match prediction {
                _ if batch.table.is_blank(row) => return Ok(Prediction::blank()),
                Some(prediction) => prediction?,
                None => Prediction::abstain(self.why_empty(batch.pool, nearest)),
            };
            prediction.flags.extend(nearest.and_then(|nearest| familiarity.flag(nearest)));
            // A local method may have raised the same flags already.
            for flag in batch.points.flags(row) {
                prediction.flags.retain(|known| known != flag);
                prediction.flags.push(flag.clone());
            }
            Ok(prediction)
        };
        votes.into_iter().enumerate().map(qualify).collect()
    }

    fn why_empty(&self, pool: &Pool, nearest: Option<f64>) -> String {
        match (nearest, self.rules.reach) {
            (Some(nearest), Reach::Within(delta)) => too_far(delta, nearest),
            _ if pool.conditions.is_empty() => "no record shares a known criterion with the query".into(),
            _ => "no record that meets the conditions can be compared with the query".into(),
        }
    }

    fn fill_in_nearest(&self, batch: &Batch, votes: &mut [Voted]) -> Result<()> {
        let rows = Vec::from_iter((0..votes.len()).filter(|&row| votes[row].nearest.is_none()));
        if !rows.is_empty() {
            let mut unknown = self.batch(batch.table.select(&rows), batch.pool)?;
            unknown.left_out = rows.iter().map(|&row| batch.left_out[row]).collect();
            let nearest = |_, members: Vec<Member>| members.first().map(|member| member.distance);
            for (&row, nearest) in
                rows.iter().zip(self.find(&unknown, Reach::Nearest(1), |it| it, nearest)?)
            {
                votes[row].nearest = nearest;
            }
        }
        Ok(())
    }
}

/// The reason to abstain. It gives `nearest` to as few decimals, from three, as show that it is past `delta`.
pub(crate) fn too_far(delta: f64, nearest: f64) -> String {
    let to_decimals = |decimals| (nearest * 10f64.powi(decimals)).round() / 10f64.powi(decimals);
    let shown = (3..12).map(to_decimals).find(|&shown| shown > delta).unwrap_or(nearest);
    format!("no record within {delta}; the nearest is at {shown}")
}
