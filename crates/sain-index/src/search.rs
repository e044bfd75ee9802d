use std::collections::HashSet;
use std::fmt;
use std::ops::Not;
use std::sync::Arc;

use sain_core::{Condition, Error, Flag, RecordId, Result};
use sain_metric::rounded;
use serde::{Deserialize, Serialize, Serializer};

use crate::Engine;
use crate::collector::Collector;

/// A record and its distance from a query. A [`Found`](crate::Found) has its key and values too.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hit {
    /// The record.
    pub id: RecordId,
    /// Its distance, in [0, 1], rounded to 12 decimals.
    pub distance: f64,
}

/// The answer to one query. Answers from several shards [merge](Search::merge).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Matches {
    /// The records, nearest first. Equally distant ones are in the order of their ids.
    pub hits: Vec<Hit>,
    /// The query's values outside the fitted range, and its unseen categories.
    pub flags: Vec<Flag>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Goal {
    Nearest(usize),
    Within(f64),
    Beyond(f64),
}

#[derive(Clone)]
pub(crate) struct Filter(pub(crate) Arc<dyn Fn(RecordId) -> bool + Send + Sync>);

impl fmt::Debug for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Filter")
    }
}

impl Serialize for Filter {
    fn serialize<S: Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
        Err(serde::ser::Error::custom("a filter is code, and cannot be sent; give conditions instead"))
    }
}

/// What to look for. A record that shares no criterion with the query is never a hit.
///
/// Unless it has a [filter](Self::filter) it serialises, as `{"goal":{"nearest":5},"conditions":["age>=60"]}`.
///
/// ```
/// use sain_core::{Column, RecordId, Table, record};
/// use sain_index::{Repository, Search};
///
/// let table = Table::new([Column::numeric("age", [40.0, 50.0, 80.0]), Column::numeric("bmi", [20.0, 30.0, 25.0])])?;
/// let (repository, patient) = (Repository::new(&table)?, record! { "age" => 40, "bmi" => 20 });
/// let search = Search::within(0.25).weights([("bmi", 0.0)]).filter(|id| id != RecordId(0));
/// assert_eq!(repository.search_one(&patient, &search)?.hits[0].distance, 0.25);
/// assert_eq!(repository.search_one(&patient, &Search::beyond(0.7))?.hits[0].id, RecordId(2));
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Search {
    pub(crate) goal: Goal,
    #[serde(rename = "ties", default, skip_serializing_if = "Not::not")]
    pub(crate) keeps_ties: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) weights: Vec<(String, f64)>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) conditions: Vec<Condition>,
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub(crate) filter: Option<Filter>,
    #[serde(rename = "shares", default, skip_serializing_if = "Not::not")]
    pub(crate) wants_shares: bool,
    #[serde(rename = "records", default, skip_serializing_if = "Not::not")]
    pub(crate) wants_records: bool,
    #[serde(skip)]
    pub(crate) batch: Option<usize>,
    #[serde(skip)]
    pub(crate) engine: Engine,
}

impl Search {
    fn new(goal: Goal) -> Self {
        Self {
            goal,
            keeps_ties: false,
            weights: Vec::new(),
            conditions: Vec::new(),
            filter: None,
            wants_shares: false,
            wants_records: false,
            batch: None,
            engine: Engine::default(),
        }
    }

    /// The `k` nearest records, or all if there are fewer. A tie at the last place goes to the lower id.
    pub fn nearest(k: usize) -> Self {
        Self::new(Goal::Nearest(k))
    }

    /// The δ-neighbourhood: every record at most `delta` away.
    pub fn within(delta: f64) -> Self {
        Self::new(Goal::Within(delta))
    }

    /// The complement of the δ-neighbourhood: every record more than `delta` away.
    pub fn beyond(delta: f64) -> Self {
        Self::new(Goal::Beyond(delta))
    }

    /// Every record, nearest first.
    pub fn ranking() -> Self {
        Self::within(1.0)
    }

    /// Also keeps every record that ties with the k-th.
    pub fn with_ties(self) -> Self {
        Self { keeps_ties: true, ..self }
    }

    /// Makes [`Repository::find`](crate::Repository::find) give each criterion's share of each distance.
    pub fn with_shares(self) -> Self {
        Self { wants_shares: true, ..self }
    }

    /// Makes [`Repository::find`](crate::Repository::find) give each record's values.
    pub fn with_records(self) -> Self {
        Self { wants_records: true, ..self }
    }

    /// Replaces the named criteria's relative weights for this search alone.
    pub fn weights<S: Into<String>>(mut self, weights: impl IntoIterator<Item = (S, f64)>) -> Self {
        self.weights.extend(weights.into_iter().map(|(name, weight)| (name.into(), weight)));
        self
    }

    /// Considers only the records that meet a [`Condition`] on a criterion, key or outcome. Repeatable.
    ///
    /// ```
    /// use sain_core::{Column, RecordId, Table, record};
    /// use sain_index::{Repository, Search};
    ///
    /// let mut repository = Repository::new(&Table::new([Column::numeric("age", [40.0, 58.0, 80.0])])?)?;
    /// let search = Search::nearest(1).matching("age>=60")?;
    /// repository.add(&Table::new([Column::numeric("age", [63.0])])?)?;
    /// assert_eq!(repository.search_one(&record! { "age" => 58 }, &search)?.hits[0].id, RecordId(3));
    /// # Ok::<(), sain_core::Error>(())
    /// ```
    pub fn matching(self, condition: impl ToString) -> Result<Self> {
        Ok(self.conditions([condition.to_string().parse()?]))
    }

    /// As [`Self::matching`], for conditions that are parsed already.
    pub fn conditions(mut self, conditions: impl IntoIterator<Item = Condition>) -> Self {
        self.conditions.extend(conditions);
        self
    }

    /// Considers only the records that `accepts` accepts.
    pub fn filter(self, accepts: impl Fn(RecordId) -> bool + Send + Sync + 'static) -> Self {
        Self { filter: Some(Filter(Arc::new(accepts))), ..self }
    }

    /// Sets how many queries share one pass over the records. It changes the speed alone.
    pub fn batch(self, queries: usize) -> Self {
        Self { batch: Some(queries), ..self }
    }

    /// Sets the code that runs the search. It changes the speed alone.
    pub fn engine(self, engine: Engine) -> Self {
        Self { engine, ..self }
    }

    /// Combines one query's answers from repositories that share a metric and have distinct ids. The result
    /// has the bits of one search over all of them. [`Self::combine`] also checks that the metric is the same.
    ///
    /// ```
    /// use sain_core::{Column, Table, record};
    /// use sain_index::{Repository, Search};
    ///
    /// let table = Table::new([Column::numeric("age", [40.0, 55.0, 80.0, 62.0])])?;
    /// let whole = Repository::new(&table)?;
    /// let (search, patient) = (Search::nearest(2), record! { "age" => 60 });
    /// let shard = |rows| Repository::with_metric(whole.metric().clone(), &table.select(rows))?.search_one(&patient, &search);
    /// assert_eq!(search.merge([shard(&[0, 1])?, shard(&[2, 3])?])?, whole.search_one(&patient, &search)?);
    /// # Ok::<(), sain_core::Error>(())
    /// ```
    pub fn merge(&self, parts: impl IntoIterator<Item = Matches>) -> Result<Matches> {
        let mut collector = Collector::new(self.checked_goal()?, self.keeps_ties);
        let mut flags: Option<Vec<Flag>> = None;
        let mut seen = HashSet::new();
        for part in parts {
            if let Some(hit) = part.hits.iter().find(|hit| !seen.insert(hit.id)) {
                return Err(Error::data(
                    format!("two answers have the id {}", hit.id),
                    "build the repositories as shards",
                ));
            }
            part.hits.into_iter().for_each(|hit| collector.offer(hit));
            // A category is unseen only if no shard has it.
            flags.get_or_insert_with(|| part.flags.clone()).retain(|flag| part.flags.contains(flag));
        }
        Ok(Matches { hits: collector.finish(), flags: flags.unwrap_or_default() })
    }

    /// δ is rounded as distances are, so that a record at exactly 1/3 lies within δ = 1/3.
    pub(crate) fn checked_goal(&self) -> Result<Goal> {
        match self.goal {
            _ if self.batch == Some(0) => Err(Error::parameter("the batch size", 0, "at least 1")),
            Goal::Nearest(0) => Err(Error::parameter("k", 0, "at least 1")),
            Goal::Within(delta) | Goal::Beyond(delta) if !(0.0..=1.0).contains(&delta) => {
                Err(Error::parameter("delta", delta, "from 0 to 1, as every distance is"))
            }
            Goal::Within(delta) => Ok(Goal::Within(rounded(delta))),
            Goal::Beyond(delta) => Ok(Goal::Beyond(rounded(delta))),
            nearest => Ok(nearest),
        }
    }
}
