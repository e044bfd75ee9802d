//! Label transfer: a vote by kind of data.

use std::collections::BTreeMap;
use std::mem::discriminant;
use std::sync::Arc;

use rayon::prelude::*;
use sain_core::{
    Cohort, Configurable, Error, Field, Learner, Model, Parameter, Prediction, RecordId, Request, Result,
    Run, Schema, Stored, Table, Task,
};
use sain_encode::{Point, Points};
use sain_index::Search;
use serde::{Deserialize, Serialize};

use crate::casebook::{Asked, Batch, Casebook, Query, Voted, among};
use crate::require_stored;
use crate::settings::{Settings, settings_methods};
use crate::vote::{Member, sort_by_distance};

/// The most members that a batch would hold, were every record a neighbour of every query.
const MEMBERS_AT_ONCE: usize = 1 << 20;

/// Splits a record by kind of data. Each kind names the labels of its own closest records, and the
/// most frequent label wins. A kind that the query lacks has no say, and a record that lacks it is not named.
///
/// Numbers and categories together are one kind; signals, images, text, distributions and so on
/// are one each. The listed neighbours carry their distances over the whole record.
///
/// ```
/// use sain_core::{Column, Learner, Model, Table, record};
/// let table = Table::new([
///     Column::numeric("pulse", [60.0, 110.0]),
///     Column::numeric("steps", [9000.0, 500.0]),
///     Column::numeric("calls", [8.0, 0.0]),
///     Column::nominal("mood", ["calm", "low"]),
/// ])?;
/// let transfer = sain_infer::LabelTransfer::new().k(1).kind(["pulse"]).kind(["steps"]);
/// let answer = transfer.fit(&table.labelled("mood")?)?.predict_one(&record! { "pulse" => 65, "steps" => 700, "calls" => 1 })?;
/// assert_eq!(answer.class().map(|moods| moods.probability("low")), Some(2.0 / 3.0));
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LabelTransfer {
    settings: Settings,
    kinds: Vec<Vec<String>>,
}

impl LabelTransfer {
    /// Each kind names its 11 closest records.
    pub fn new() -> Self {
        Self::default()
    }

    settings_methods!();

    /// Makes the named criteria a kind of their own, such as all that one device measures.
    pub fn kind<S: Into<String>>(mut self, criteria: impl IntoIterator<Item = S>) -> Self {
        self.kinds.push(criteria.into_iter().map(Into::into).collect());
        self
    }

    /// Each kind's criteria, as positions in the schema.
    fn split(&self, table: &Table) -> Result<Vec<Vec<usize>>> {
        let schema = table.schema();
        let mut free: Vec<(usize, &Field)> = schema.fields().iter().enumerate().collect();
        let mut kinds = Vec::new();
        for names in &self.kinds {
            let take = |name: &String| {
                let name = table.column(name)?.name();
                let twice = || Error::data("the criterion is in two kinds", "name it once").in_column(name);
                Ok(free.remove(free.iter().position(|(_, field)| field.name == name).ok_or_else(twice)?).0)
            };
            kinds.push(names.iter().map(take).collect::<Result<_>>()?);
        }
        let family = |field: &Field| (!field.kind.is_scalar()).then(|| discriminant(&field.kind));
        while let Some(&(_, first)) = free.first() {
            kinds.push(
                free.extract_if(.., |(_, field)| family(field) == family(first)).map(|(at, _)| at).collect(),
            );
        }
        Ok(kinds)
    }
}

impl Configurable for LabelTransfer {
    fn parameters() -> Vec<Parameter<Self>> {
        Settings::parameters(false, |it: &Self| &it.settings, |it, settings| Self { settings, ..it })
    }

    fn for_run(self, run: &Run) -> Self {
        Self { settings: self.settings.for_run(run), ..self }
    }
}

impl Learner for LabelTransfer {
    type Model = LabelTransferModel;

    fn fit(&self, cohort: &Cohort) -> Result<LabelTransferModel> {
        self.check_parameters()?;
        if !self.supports(cohort.outcome().task()) {
            return Err(Error::unsupported("label transfer", cohort.outcome().task()));
        }
        let book = Casebook::fit(&self.settings, cohort)?;
        let mut kinds = self.split(cohort.table())?;
        kinds.iter_mut().for_each(|kind| kind.retain(|&criterion| book.metric().weights()[criterion] > 0.0));
        kinds.retain(|kind| !kind.is_empty());
        LabelTransferModel::try_from(Form { book, kinds })
    }

    fn supports(&self, task: Task) -> bool {
        task == Task::Classification
    }

    fn leave_one_out(&self, cohort: &Cohort) -> Option<Result<Vec<Prediction>>> {
        Some(
            self.fit(cohort)
                .and_then(|model| model.answer(Asked::Own(cohort.table(), &self.settings.progress))),
        )
    }
}

/// A fitted [`LabelTransfer`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Form")]
pub struct LabelTransferModel {
    book: Casebook,
    kinds: Vec<Vec<usize>>,
    /// For each kind, the records that have any of it, unless all do.
    #[serde(skip)]
    holders: Vec<Option<Arc<[RecordId]>>>,
}

#[derive(Deserialize)]
struct Form {
    book: Casebook,
    kinds: Vec<Vec<usize>>,
}

impl TryFrom<Form> for LabelTransferModel {
    type Error = Error;

    fn try_from(Form { book, kinds }: Form) -> Result<Self> {
        let criteria = book.metric().weights().len();
        let are_known =
            kinds.len() <= criteria && kinds.iter().flatten().all(|&criterion| criterion < criteria);
        require_stored(are_known, "kinds of data")?;
        let points = book.points()?;
        let holders = |kind: &Vec<usize>| {
            book.ids_of(&Vec::from_iter((0..book.len()).filter(|&row| holds(&book, points.get(row), kind))))
        };
        Ok(Self { holders: kinds.iter().map(holders).collect(), kinds, book })
    }
}

fn holds(book: &Casebook, point: Point, kind: &[usize]) -> bool {
    kind.iter().any(|&criterion| !book.metric().is_missing(criterion, point))
}

impl LabelTransferModel {
    /// The records that any kind names, each once, with a vote for every time it is named.
    fn gather(&self, batch: &Batch) -> Result<Vec<BTreeMap<usize, Member>>> {
        let mut named = vec![BTreeMap::<usize, Member>::new(); batch.table.len()];
        for (kind, holders) in self.kinds.iter().zip(&self.holders) {
            let fields = self.schema().fields().iter().zip(self.book.metric().weights().iter()).enumerate();
            let weights = fields.map(|(at, (field, &weight))| {
                (field.name.as_str(), if kind.contains(&at) { weight } else { 0.0 })
            });
            let of_kind = |search: Search| among(search.weights(weights), holders.as_ref());
            let found = self.book.find(batch, self.book.rules.reach, of_kind, |_, members| members)?;
            for (row, members) in found.into_iter().enumerate() {
                if !holds(&self.book, batch.query(row).point, kind) {
                    continue;
                }
                for member in members {
                    let known =
                        named[row].entry(member.row).or_insert(Member { place: 0.0, vote: 0.0, ..member });
                    known.place += member.place;
                    known.vote += member.vote;
                }
            }
        }
        Ok(named)
    }

    fn vote(&self, query: Query, mut members: Vec<Member>, points: &Points) -> Result<Prediction> {
        for member in &mut members {
            member.distance = self.book.metric().distance(query.point, points.get(member.row)).unwrap_or(1.0);
        }
        sort_by_distance(&mut members);
        self.book.vote(query, &members, None)
    }

    fn answer(&self, asked: Asked) -> Result<Vec<Prediction>> {
        let points = self.book.points()?;
        let at_once = (MEMBERS_AT_ONCE / self.book.len()).clamp(32, 2048);
        self.book.answer_batches(asked, at_once, |batch| {
            let vote = |(row, named): (usize, BTreeMap<usize, Member>)| {
                let members: Vec<Member> = named.into_values().collect();
                let prediction = (!members.is_empty()).then(|| self.vote(batch.query(row), members, points));
                Voted { prediction, nearest: None }
            };
            Ok(self.gather(batch)?.into_par_iter().enumerate().map(vote).collect())
        })
    }
}

impl Stored for LabelTransferModel {}

impl Model for LabelTransferModel {
    fn schema(&self) -> &Schema {
        self.book.metric().schema()
    }

    fn predict(&self, queries: &Table) -> Result<Vec<Prediction>> {
        self.predict_with(queries, &Request::new())
    }

    fn predict_with(&self, queries: &Table, request: &Request) -> Result<Vec<Prediction>> {
        self.answer(Asked::New(queries, request))
    }

    fn notes(&self) -> Vec<String> {
        let mut notes = self.book.notes();
        notes.push(format!("kinds of data that vote: {}", self.kinds.len()));
        notes
    }
}
