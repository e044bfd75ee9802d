//! Searches that say who was found: keys, outcomes, values and shares beside the ids and distances.

use sain_core::{Column, Error, Field, Flag, Kind, Observed, Record, RecordId, Result, Role, Share, Table};
use serde::{Deserialize, Serialize};

use crate::search::Goal;
use crate::{Matches, Repository, Search};

/// The most hits held at once, were every answer as long as it can be.
const HITS_AT_ONCE: usize = 1 << 23;
/// Fewer queries than this would not fill the batches of every thread.
const FEWEST_QUERIES_AT_ONCE: usize = 32;

/// A record that was [found](Repository::find).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Found {
    /// The record.
    pub id: RecordId,
    /// Its distance, in [0, 1], rounded to 12 decimals.
    pub distance: f64,
    /// Its key, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// What happened to it, if the repository is labelled and that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Observed>,
    /// Each criterion's part of the distance, if the search [asked](Search::with_shares).
    #[serde(default, skip_serializing_if = "Vec::is_empty", with = "named_shares")]
    pub shares: Vec<Share>,
    /// Its criteria, key and outcome, if the search [asked](Search::with_records).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub record: Option<Record>,
}

/// Shares under the names that the JSON gives their parts.
mod named_shares {
    use std::sync::Arc;

    use sain_core::Share;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    #[derive(Serialize, Deserialize)]
    struct Named {
        name: Arc<str>,
        share: f64,
        missing: bool,
    }

    pub(super) fn serialize<S: Serializer>(shares: &[Share], serializer: S) -> Result<S::Ok, S::Error> {
        let named =
            |it: &Share| Named { name: it.criterion.clone(), share: it.amount, missing: it.from_missing };
        serializer.collect_seq(shares.iter().map(named))
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Share>, D::Error> {
        let share = |it: Named| Share { criterion: it.name, amount: it.share, from_missing: it.missing };
        Ok(Vec::<Named>::deserialize(deserializer)?.into_iter().map(share).collect())
    }
}

/// What was found for one query. It serialises as a line of `sain search --format json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Answer {
    /// The query's id in its table.
    pub query: RecordId,
    /// The query's own key, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// The records, nearest first. Equally distant ones are in the order of their ids.
    pub neighbours: Vec<Found>,
    /// The query's values outside the fitted range, and its unseen categories.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub flags: Vec<Flag>,
}

impl Answer {
    /// A row for each record that was found, with the columns `query`, `query_key`, `rank` (from 1), `id`,
    /// `key`, `distance`, `outcome` and `flags`. Shares follow as `share_age`, `share_sex` and so on.
    pub fn table(answers: &[Self]) -> Result<Table> {
        let rows = Vec::from_iter(answers.iter().flat_map(|answer| {
            (1..).zip(&answer.neighbours).map(move |(rank, found)| (answer, rank, found))
        }));
        type Row<'a> = (&'a Answer, u32, &'a Found);
        let numbers = |name: &str, cell: &dyn Fn(&Row) -> f64| Column::numeric(name, rows.iter().map(cell));
        let words = |name: &str, cell: &dyn Fn(&Row) -> Option<String>| {
            Column::from_values(Field::new(name, Kind::Nominal), rows.iter().map(cell))
        };
        let mut columns = vec![
            numbers("query", &|row| row.0.query.0 as f64),
            words("query_key", &|row| row.0.key.clone())?,
            numbers("rank", &|row| row.1.into()),
            numbers("id", &|row| row.2.id.0 as f64),
            words("key", &|row| row.2.key.clone())?,
            numbers("distance", &|row| row.2.distance),
            words("outcome", &|row| row.2.outcome.as_ref().map(Observed::to_string))?,
            words("flags", &|row| {
                row.0.flags.iter().map(Flag::to_string).reduce(|all, flag| all + "; " + &flag)
            })?,
        ];
        for (at, share) in rows.first().map_or(&[][..], |row| &row.2.shares).iter().enumerate() {
            let amount = |row: &Row| row.2.shares.get(at).map_or(f64::NAN, |share| share.amount);
            columns.push(numbers(&format!("share_{}", share.criterion), &amount));
        }
        Table::new(columns)
    }
}

impl Repository {
    /// As [`Self::search`], but each record comes with its key and outcome.
    ///
    /// ```
    /// use sain_core::{Column, Role, Table, record};
    /// use sain_index::{Repository, Search};
    ///
    /// let table = Table::new([Column::nominal("mrn", ["A7", "B2"]), Column::numeric("age", [40.0, 80.0])])?;
    /// let repository = Repository::new(&table.with_role("mrn", Role::Key)?)?;
    /// let answer = repository.find_one(&record! { "age" => 70 }, &Search::nearest(1).with_records())?;
    /// assert_eq!((answer.neighbours[0].key.as_deref(), answer.neighbours[0].distance), (Some("B2"), 0.25));
    /// assert_eq!(answer.neighbours[0].record, Some(record! { "age" => 80, "mrn" => "B2" }));
    /// # Ok::<(), sain_core::Error>(())
    /// ```
    pub fn find(&self, queries: &Table, search: &Search) -> Result<Vec<Answer>> {
        let mut answers = Vec::with_capacity(queries.len());
        self.find_each(queries, search, |answer| {
            answers.push(answer);
            Ok::<(), Error>(())
        })?;
        Ok(answers)
    }

    /// As [`Self::find`], for one query.
    pub fn find_one(&self, query: &Record, search: &Search) -> Result<Answer> {
        Ok(self.find(&Table::from_records(std::slice::from_ref(query))?, search)?.remove(0))
    }

    /// As [`Self::find`], but hands each answer to `take` in turn, so that they are never all in memory.
    pub fn find_each<E: From<Error>>(
        &self,
        queries: &Table,
        search: &Search,
        mut take: impl FnMut(Answer) -> Result<(), E>,
    ) -> Result<(), E> {
        let longest = match search.checked_goal()? {
            Goal::Nearest(k) if !search.keeps_ties => k.min(self.len()),
            _ => self.len(),
        };
        let own_key = self.catalogue.annotations().iter().find(|field| field.role == Role::Key);
        let keys = queries
            .column_with_role(Role::Key)
            .or_else(|| queries.column(&own_key?.name).ok())
            .map(Column::to_labels);
        for rows in Vec::from_iter(0..queries.len())
            .chunks((HITS_AT_ONCE / longest.max(1)).max(FEWEST_QUERIES_AT_ONCE))
        {
            let part = if rows.len() == queries.len() { queries.clone() } else { queries.select(rows) };
            let all = self.search(&part, search)?;
            let points = search.wants_shares.then(|| self.metric().encode(&part)).transpose()?;
            let details = Details::of(self, &all, search)?;
            for (at, Matches { hits, flags }) in all.into_iter().enumerate() {
                let shares =
                    points.as_ref().map(|points| self.shares(points.get(at), &hits, search)).transpose()?;
                let mut shares = shares.into_iter().flatten();
                let neighbours = hits
                    .iter()
                    .map(|hit| details.found(hit.id, hit.distance, shares.next().unwrap_or_default()));
                let key = keys.as_ref().and_then(|keys| keys.get(rows[at])).map(str::to_owned);
                take(Answer { query: part.ids()[at], key, neighbours: neighbours.collect(), flags })?;
            }
        }
        Ok(())
    }
}

/// What some hits' records hold, in the order of their ids.
#[derive(Default)]
struct Details {
    table: Table,
    outcomes: Vec<Option<Observed>>,
    wants_records: bool,
}

impl Details {
    fn of(repository: &Repository, all: &[Matches], search: &Search) -> Result<Self> {
        let is_wanted = |field: &Field| {
            field.role != Role::Group && (search.wants_records || field.role != Role::Criterion)
        };
        if !repository.schema().fields().iter().any(is_wanted) {
            return Ok(Self::default());
        }
        let mut ids = Vec::from_iter(all.iter().flat_map(|matches| &matches.hits).map(|hit| hit.id));
        ids.sort_unstable();
        ids.dedup();
        let table = repository.table_at(&repository.locate(&ids)?, is_wanted)?;
        let outcomes =
            repository.target().map(|target| target.observed(&table)).transpose()?.unwrap_or_default();
        Ok(Self { table, outcomes, wants_records: search.wants_records })
    }

    fn found(&self, id: RecordId, distance: f64, shares: Vec<Share>) -> Found {
        let mut found = Found { id, distance, key: None, outcome: None, shares, record: None };
        if let Ok(row) = self.table.ids().binary_search(&id) {
            let key = self.table.column_with_role(Role::Key).map(|keys| keys.get(row));
            found.key = key.filter(|key| !key.is_missing()).map(|key| key.to_string());
            found.outcome = self.outcomes.get(row).cloned().flatten();
            found.record = self.wants_records.then(|| self.table.record(row));
        }
        found
    }
}
