//! Records divided among repositories that are searched apart, on any machines, and answer as one.

use std::collections::{HashMap, HashSet};

use sain_core::{Error, ErrorKind, RecordId, Result, Table, Target};
use sain_encode::FittedMetric;
use serde::{Deserialize, Serialize};

use crate::repository::with_outcome;
use crate::{Answer, Hit, Matches, Repository, Search};

/// A shard's number is the part of its ids above this many bits.
const ID_BITS: u32 = 32;
/// So every id is below 2⁵², which JSON and Python hold exactly.
const MOST_SHARDS: u32 = 1 << 20;

/// One shard's answer to one query, with what is needed to [combine](Search::combine) it safely. It serialises.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PartialAnswer {
    shard: u32,
    metric: String,
    search: String,
    answer: Answer,
}

impl PartialAnswer {
    /// What this shard found.
    pub fn answer(&self) -> &Answer {
        &self.answer
    }
}

impl Repository {
    /// One of several repositories under one metric. Shard `n` gives out the ids from `n × 2³²` on, to
    /// later additions too, so no two shards share one. The `target`'s columns are kept as the outcome.
    ///
    /// ```
    /// use sain_core::{Column, Table};
    /// use sain_encode::{Metric, Summary};
    /// use sain_index::{Repository, Search};
    ///
    /// let ages = |ages: &[f64]| Table::new([Column::numeric("age", ages.to_vec())]);
    /// let (north, south) = (ages(&[40.0, 55.0])?, ages(&[80.0, 62.0])?);
    /// let mut summary = Summary::of(&north)?;
    /// summary.merge(&Summary::of(&south)?)?;
    /// let metric = Metric::new().fit_summary(&summary)?;
    ///
    /// let (query, search) = (ages(&[60.0])?, Search::nearest(2));
    /// let mut parts = Repository::shard(metric.clone(), &north, 0, None)?.find_part(&query, &search)?;
    /// parts.extend(Repository::shard(metric, &south, 1, None)?.find_part(&query, &search)?);
    /// let answer = search.combine(parts)?;
    /// assert_eq!(Vec::from_iter(answer.neighbours.iter().map(|found| found.distance)), [0.05, 0.125]);
    /// # Ok::<(), sain_core::Error>(())
    /// ```
    pub fn shard(metric: FittedMetric, table: &Table, number: u32, target: Option<&Target>) -> Result<Self> {
        if number >= MOST_SHARDS {
            return Err(Error::parameter("the shard's number", number, format!("below {MOST_SHARDS}")));
        }
        let first = u64::from(number) << ID_BITS;
        let table = table.clone().with_ids((first..).take(table.len()).map(RecordId))?;
        let table = target.into_iter().try_fold(table, with_outcome)?;
        for name in target.iter().flat_map(|target| target.columns()) {
            if metric.schema().fields().iter().any(|field| field.name.eq_ignore_ascii_case(name)) {
                let error =
                    Error::data("the metric compares records on the outcome", "leave it out of the summary");
                return Err(error.in_column(name));
            }
        }
        if let Some(Target::Inferred(name)) = target {
            return Err(Error::ambiguous(
                "shards could infer different kinds of outcome",
                "say whether it is classes or numbers",
            )
            .in_column(name));
        }
        target.map(|target| target.observed(&table)).transpose()?;
        let mut shard = Self::with_metric(metric, &table)?;
        let catalogue = &mut shard.catalogue;
        (catalogue.shard, catalogue.target, catalogue.next_id) =
            (Some(number), target.cloned(), catalogue.next_id.max(first));
        Ok(shard)
    }

    /// Its number, if it is a [shard](Self::shard).
    pub fn shard_number(&self) -> Option<u32> {
        self.catalogue.shard
    }

    /// The same records under another metric with the same criteria. A removal may fit one shard's
    /// scales again; this puts the shards back under one metric.
    pub fn under(&self, metric: FittedMetric) -> Result<Self> {
        let names =
            |metric: &FittedMetric| Vec::from_iter(metric.schema().fields().iter().map(|it| it.name.clone()));
        if names(&metric) != names(self.metric()) {
            return Err(Error::data("the metric has other criteria", "fit it on this repository's columns"));
        }
        let mut catalogue = self.catalogue.clone();
        catalogue.set_metric(metric);
        Self::build(catalogue, &self.stored_table()?)
    }

    /// As [`Self::find`], for a shard whose answers are to be [combined](Search::combine).
    pub fn find_part(&self, queries: &Table, search: &Search) -> Result<Vec<PartialAnswer>> {
        let no_shard =
            || Error::data("the repository is no shard, so its ids may be another's", "build it as one");
        let (shard, metric, asked) =
            (self.shard_number().ok_or_else(no_shard)?, self.metric().fingerprint(), search.fingerprint()?);
        let part = |answer| PartialAnswer { shard, metric: metric.clone(), search: asked.clone(), answer };
        Ok(self.find(queries, search)?.into_iter().map(part).collect())
    }

    /// Refuses ids that belong to the next shard.
    pub(crate) fn check_id_range(&self) -> Result<()> {
        match self.catalogue.shard {
            Some(number)
                if self.catalogue.next_id
                    > u64::from(number).saturating_add(1).saturating_mul(1 << ID_BITS) =>
            {
                Err(Error::limit(1 << ID_BITS, "ids in one shard"))
            }
            _ => Ok(()),
        }
    }
}

impl Search {
    fn fingerprint(&self) -> Result<String> {
        let bytes = rmp_serde::to_vec_named(self).map_err(|error| Error::External(error.into()))?;
        Ok(format!("{:08x}", crc32fast::hash(&bytes)))
    }

    /// One query's answer from its [shards'](Repository::shard) answers, in any order. It has the bits of one search
    /// over all their records. It is an error if they differ in metric, search or query, or if a shard comes twice.
    pub fn combine(&self, parts: impl IntoIterator<Item = PartialAnswer>) -> Result<Answer> {
        let (parts, search) = (Vec::from_iter(parts), self.fingerprint()?);
        let first = parts
            .first()
            .ok_or_else(|| Error::too_few("no shard has answered", "give each shard's answer"))?;
        let mut seen = HashSet::new();
        for part in &parts {
            let fault =
                |problem: &str, remedy| Error::data(format!("shard {} {problem}", part.shard), remedy);
            if !seen.insert(part.shard) {
                return Err(Error::new(
                    ErrorKind::AlreadyExists,
                    format!("shard {} answers twice", part.shard),
                    "give each shard its own number",
                ));
            } else if part.metric != first.metric {
                return Err(fault(
                    &format!("has another metric than shard {}", first.shard),
                    "put all the shards under one",
                ));
            } else if part.search != search || part.answer.query != first.answer.query {
                return Err(fault("answers another search or query", "ask every shard the same"));
            }
        }
        let Matches { hits, flags } = self.merge(parts.iter().map(|part| {
            Matches {
                hits: part
                    .answer
                    .neighbours
                    .iter()
                    .map(|found| Hit { id: found.id, distance: found.distance })
                    .collect(),
                flags: part.answer.flags.clone(),
            }
        }))?;
        let (query, key) = (first.answer.query, first.answer.key.clone());
        let mut found: HashMap<_, _> =
            parts.into_iter().flat_map(|part| part.answer.neighbours).map(|it| (it.id, it)).collect();
        Ok(Answer {
            query,
            key,
            neighbours: hits.iter().filter_map(|hit| found.remove(&hit.id)).collect(),
            flags,
        })
    }
}
