//! The ways to ask a repository, and how queries are spread over batches and threads.

use std::borrow::Cow;
use std::ops::Range;

use rayon::prelude::*;
use sain_core::{Error, Record, Result, Share, Table};
use sain_encode::{Point, Points};
use sain_metric::Weights;

use crate::repository::Location;
use crate::scan::{Query, Scan};
use crate::{Hit, Matches, Repository, Search};

/// Threads wait for each other after this many queries each, or a batch.
const LEAST_QUERIES_PER_THREAD: usize = 16;

impl Repository {
    /// Answers each row of `queries`. Criteria are matched by name, and other columns are ignored.
    /// Batches run on rayon's threads.
    pub fn search(&self, queries: &Table, search: &Search) -> Result<Vec<Matches>> {
        self.search_map(queries, search, |_, matches| matches)
    }

    /// Answers one query.
    pub fn search_one(&self, query: &Record, search: &Search) -> Result<Matches> {
        Ok(self.search(&Table::from_records(std::slice::from_ref(query))?, search)?.pop().unwrap_or_default())
    }

    /// As [`Self::search`], but hands each query's row and answer to `reduce` at once, so that
    /// large neighbourhoods are never all in memory.
    ///
    /// ```
    /// use sain_core::{Column, Table};
    /// use sain_index::{Repository, Search};
    /// let table = Table::new([Column::numeric("age", [40.0, 45.0, 80.0])])?;
    /// let counts = Repository::new(&table)?.search_map(&table, &Search::within(0.2), |_, matches| matches.hits.len())?;
    /// assert_eq!(counts, [2, 2, 1]);
    /// # Ok::<(), sain_core::Error>(())
    /// ```
    pub fn search_map<T: Send>(
        &self,
        queries: &Table,
        search: &Search,
        reduce: impl Fn(usize, Matches) -> T + Sync,
    ) -> Result<Vec<T>> {
        let (points, weights) = (self.metric().encode(queries)?, self.weights_for(search)?);
        let scan = Scan::new(self, search, &weights, points.len())?;
        self.metric().checked(|| Ok(answer_rows(&scan, &points, 0..points.len(), reduce)))
    }

    /// As [`Self::search`], but hands each query's row and answer to `take` in turn, a few batches at a time.
    pub(crate) fn search_each<E: From<Error>>(
        &self,
        queries: &Table,
        search: &Search,
        mut take: impl FnMut(usize, Matches) -> Result<(), E>,
    ) -> Result<(), E> {
        let (points, weights) = (self.metric().encode(queries)?, self.weights_for(search)?);
        let scan = Scan::new(self, search, &weights, points.len())?;
        let at_once =
            scan.batch_size(points.len()).max(LEAST_QUERIES_PER_THREAD) * rayon::current_num_threads();
        for first in (0..points.len()).step_by(at_once) {
            let rows = first..points.len().min(first + at_once);
            let all = self
                .metric()
                .checked(|| Ok(answer_rows(&scan, &points, rows.clone(), |_, matches| matches)))?;
            rows.zip(all).try_for_each(|(row, matches)| take(row, matches))?;
        }
        Ok(())
    }

    /// Answers each record against all the others, in the order of the [ids](Self::ids).
    ///
    /// ```
    /// use sain_core::{Column, RecordId, Table};
    /// use sain_index::{Repository, Search};
    /// let repository = Repository::new(&Table::new([Column::numeric("age", [40.0, 45.0, 80.0])])?)?;
    /// assert_eq!(repository.search_own(&Search::nearest(1))?[2].hits[0].id, RecordId(1));
    /// # Ok::<(), sain_core::Error>(())
    /// ```
    pub fn search_own(&self, search: &Search) -> Result<Vec<Matches>> {
        self.search_own_map(search, |_, matches| matches)
    }

    /// As [`Self::search_own`], but hands each record's rank among the ids, and its answer, to `reduce` at once.
    pub fn search_own_map<T: Send>(
        &self,
        search: &Search,
        reduce: impl Fn(usize, Matches) -> T + Sync,
    ) -> Result<Vec<T>> {
        let weights = self.weights_for(search)?;
        let scan = Scan::new(self, search, &weights, self.len())?;
        // In stored order the queries of a batch are alike, and so visit the same blocks.
        let mut records: Vec<((usize, usize), usize)> =
            self.locations().into_iter().map(|it| self.position(it)).zip(0..).collect();
        records.sort_unstable();
        let answer = |records: &[((usize, usize), usize)]| {
            let cells: Vec<_> = records
                .iter()
                .map(|&((at, position), _)| self.segments[at].cells(self.metric(), position))
                .collect();
            let batch = records.iter().zip(&cells).map(|(&(own, _), (scalars, complexes))| Query {
                point: Point { scalars, complexes },
                own: Some(own),
            });
            let answers = records.iter().zip(scan.answer(&batch.collect::<Vec<_>>()));
            answers
                .map(|(&(_, rank), hits)| (rank, reduce(rank, Matches { hits, flags: Vec::new() })))
                .collect::<Vec<_>>()
        };
        let mut answers: Vec<(usize, T)> = self.metric().checked(|| {
            Ok(records.par_chunks(scan.batch_size(records.len())).flat_map_iter(answer).collect())
        })?;
        answers.sort_unstable_by_key(|&(rank, _)| rank);
        Ok(answers.into_iter().map(|(_, answer)| answer).collect())
    }

    /// For each hit of a query, every criterion's share of the distance under the search's weights.
    ///
    /// ```
    /// use sain_core::{Column, Table};
    /// use sain_index::{Repository, Search};
    /// let table = Table::new([Column::numeric("age", [40.0, 80.0]), Column::nominal("sex", ["f", "f"])])?;
    /// let (repository, search) = (Repository::new(&table)?, Search::ranking());
    /// let (points, matches) = (repository.metric().encode(&table)?, repository.search(&table, &search)?);
    /// let shares = repository.shares(points.get(0), &matches[0].hits, &search)?;
    /// assert_eq!([shares[1][0].amount, shares[1][1].amount], [0.5, 0.0]);
    /// # Ok::<(), sain_core::Error>(())
    /// ```
    pub fn shares(&self, query: Point, hits: &[Hit], search: &Search) -> Result<Vec<Vec<Share>>> {
        let metric = self.metric();
        if (query.scalars.len(), query.complexes.len())
            != (metric.scalars().count(), metric.complexes().count())
        {
            return Err(Error::data(
                "the query was encoded for other criteria",
                "encode it with this repository's metric",
            ));
        }
        let (weights, ids) = (self.weights_for(search)?, hits.iter().map(|hit| hit.id).collect::<Vec<_>>());
        let shares = |location: Location| {
            let (at, position) = self.position(location);
            let (scalars, complexes) = self.segments[at].cells(metric, position);
            metric.shares_with(&weights, query, Point { scalars: &scalars, complexes: &complexes })
        };
        metric.checked(|| Ok(self.locate(&ids)?.into_iter().map(shares).collect()))
    }

    fn weights_for(&self, search: &Search) -> Result<Cow<'_, Weights>> {
        Ok(match search.weights.is_empty() {
            true => Cow::Borrowed(self.metric().weights()),
            false => Cow::Owned(self.metric().weights_with(&search.weights)?),
        })
    }
}

fn answer_rows<'a, T: Send>(
    scan: &Scan<'a>,
    points: &'a Points,
    rows: Range<usize>,
    reduce: impl Fn(usize, Matches) -> T + Sync,
) -> Vec<T> {
    let (batch_size, end) = (scan.batch_size(points.len()), rows.end);
    let answer = |first: usize| {
        let rows = first..end.min(first + batch_size);
        let batch = Vec::from_iter(rows.clone().map(|row| Query { point: points.get(row), own: None }));
        let answers = rows.zip(scan.answer(&batch));
        answers.map(|(row, hits)| reduce(row, Matches { hits, flags: points.flags(row).to_vec() }))
    };
    // Handing a lone batch to another thread would only add the time that it takes to wake.
    match rows.len() <= batch_size {
        true => rows.step_by(batch_size).flat_map(answer).collect(),
        false => rows.into_par_iter().step_by(batch_size).flat_map_iter(answer).collect(),
    }
}
