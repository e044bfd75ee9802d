use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;

use rayon::prelude::*;
use sain_core::{Cohort, Column, Error, Field, RecordId, Result, Role, Schema, Table, Target};
use sain_encode::{Criterion, FittedMetric, Metric};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::segment::Segment;

/// All of a repository but its records.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Catalogue {
    pub(crate) metric: FittedMetric,
    /// The criteria, then the key and outcome columns.
    pub(crate) schema: Schema,
    pub(crate) target: Option<Target>,
    pub(crate) next_id: u64,
}

/// Records under a frozen metric, ready to be searched. Clones share the records.
///
/// It keeps the table's criteria, and its [key](Role::Key) and [outcome](Role::Outcome) columns.
/// Ignored and group columns never enter it.
///
/// ```
/// use sain_core::{Column, RecordId, Table, Target};
/// use sain_index::Repository;
///
/// let table = Table::new([Column::numeric("age", [40.0, 55.0]), Column::nominal("disease", ["no", "yes"])])?;
/// let repository = Repository::labelled(&table, &sain_encode::Metric::new(), &Target::classes("disease"))?;
/// assert_eq!(repository.metric().schema().fields().len(), 1);
/// assert_eq!(repository.records(&[RecordId(1)])?.column("disease")?.get(0).as_text(), Some("yes"));
/// assert_eq!(repository.cohort()?.len(), 2);
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Repository {
    pub(crate) catalogue: Catalogue,
    pub(crate) segments: Vec<Arc<Segment>>,
    /// The segments' columns, where the schema has fewer.
    pub(crate) laid_out: Option<Schema>,
}

/// Where a record lies: its segment, and its position there.
pub(crate) type Location = (usize, usize);

impl Repository {
    /// The table's records under the default [`Metric`]. They keep the table's ids.
    pub fn new(table: &Table) -> Result<Self> {
        Self::with_metric(Metric::new().fit(table)?, table)
    }

    /// The table's records under a fitted metric, which may come from other records.
    pub fn with_metric(metric: FittedMetric, table: &Table) -> Result<Self> {
        let is_kept = |field: &&Field| matches!(field.role, Role::Key | Role::Outcome);
        let extras = table.columns().iter().map(Column::field).filter(is_kept);
        let schema = metric.schema().fields().iter().chain(extras).cloned().collect();
        Self::build(Catalogue { metric, schema, target: None, next_id: 0 }, table)
    }

    /// Fits `metric` on all but the `target` columns, which are kept as the outcome.
    pub fn labelled(table: &Table, metric: &Metric, target: &Target) -> Result<Self> {
        let target = table.cohort(target)?.target().clone();
        let table = target
            .columns()
            .into_iter()
            .try_fold(table.clone(), |table, name| table.with_role(name, Role::Outcome))?;
        let mut repository = Self::with_metric(metric.fit(&table)?, &table)?;
        repository.catalogue.target = Some(target);
        Ok(repository)
    }

    pub(crate) fn build(catalogue: Catalogue, table: &Table) -> Result<Self> {
        let mut repository = Self { catalogue, segments: Vec::new(), laid_out: None };
        repository.insert(table)?;
        Ok(repository)
    }

    /// The frozen metric.
    pub fn metric(&self) -> &FittedMetric {
        &self.catalogue.metric
    }

    /// Every stored column: the criteria, then the key and outcome columns. Added records must have them all.
    pub fn schema(&self) -> &Schema {
        &self.catalogue.schema
    }

    /// The outcome that it was [labelled](Self::labelled) with.
    pub fn target(&self) -> Option<&Target> {
        self.catalogue.target.as_ref()
    }

    /// The number of records.
    pub fn len(&self) -> usize {
        self.segments.iter().map(|segment| segment.len()).sum()
    }

    /// Whether there are no records.
    pub fn is_empty(&self) -> bool {
        self.segments.is_empty()
    }

    /// Every record's id, in rising order.
    pub fn ids(&self) -> Vec<RecordId> {
        self.locations().into_iter().map(|location| self.id_at(location)).collect()
    }

    /// Every record, in the order of the ids.
    pub fn table(&self) -> Result<Table> {
        self.table_at(&self.locations(), |_| true)
    }

    /// The named columns alone of every record, in the order of the ids.
    pub fn columns<S: AsRef<str>>(&self, names: &[S]) -> Result<Table> {
        let empty = self.records(&[])?;
        let wanted: HashSet<&str> =
            names.iter().map(|name| empty.column(name.as_ref()).map(Column::name)).collect::<Result<_>>()?;
        self.table_at(&self.locations(), |field| wanted.contains(field.name.as_str()))
    }

    /// The records with these ids, in that order.
    pub fn records(&self, ids: &[RecordId]) -> Result<Table> {
        self.table_at(&self.locate(ids)?, |_| true)
    }

    /// The key and outcome columns alone of the records with these ids, in that order.
    pub fn annotations(&self, ids: &[RecordId]) -> Result<Table> {
        self.table_at(&self.locate(ids)?, |field| field.role != Role::Criterion)
    }

    /// The records that have an outcome, ready for any learner.
    pub fn cohort(&self) -> Result<Cohort> {
        let unlabelled =
            || Error::data("the repository was built without an outcome", "name the outcome's column");
        self.table()?.cohort(self.target().ok_or_else(unlabelled)?)
    }

    /// The outcomes, ids and groups of the records that have an outcome, without reading their criteria.
    pub fn outcomes(&self, target: &Target) -> Result<Cohort> {
        self.table_at(&self.locations(), |field| field.role != Role::Criterion)?.cohort(target)
    }

    /// The same records without their keys and groups, for a model to hold. Nothing is copied.
    pub fn anonymous(&self) -> Self {
        let is_kept = |field: &&Field| !matches!(field.role, Role::Key | Role::Group);
        let mut view = self.clone();
        view.laid_out.get_or_insert_with(|| self.schema().clone());
        view.catalogue.schema = self.schema().fields().iter().filter(is_kept).cloned().collect();
        view
    }

    pub(crate) fn id_at(&self, (segment, position): Location) -> RecordId {
        self.segments[segment].id(position)
    }

    /// Every record's location, in the order of the ids.
    pub(crate) fn locations(&self) -> Vec<Location> {
        let of_segment =
            |at: usize| self.segments[at].positions().iter().map(move |&position| (at, position as usize));
        let mut locations: Vec<Location> = (0..self.segments.len()).flat_map(of_segment).collect();
        if !self.segments.is_sorted_by(|a, b| a.id_range().end() <= b.id_range().start()) {
            locations.sort_by_cached_key(|&location| self.id_at(location));
        }
        locations
    }

    pub(crate) fn locate(&self, ids: &[RecordId]) -> Result<Vec<Location>> {
        let locate = |&id: &RecordId| {
            for (at, segment) in
                self.segments.iter().enumerate().filter(|(_, segment)| segment.id_range().contains(&id))
            {
                segment.verify()?;
                if let Some(position) = segment.position_of(id) {
                    return Ok((at, position));
                }
            }
            Err(Error::data(
                format!("no record has the id {id}"),
                "check the id; a removed record's is never reused",
            ))
        };
        ids.iter().map(locate).collect()
    }

    /// Reads the records at `locations`, whose segments are verified.
    pub(crate) fn table_at(
        &self,
        locations: &[Location],
        wanted: impl Fn(&Field) -> bool + Sync,
    ) -> Result<Table> {
        let mut criteria = self.metric().criteria();
        let mut kept_count = 0;
        let mut source = |field| match criteria.next() {
            Some((Criterion::Scalar(scalar), slot)) => (field, Some(scalar), slot),
            _ => {
                kept_count += 1;
                (field, None, kept_count - 1)
            }
        };
        let sources: Vec<(&Field, _, usize)> =
            self.laid_out.as_ref().unwrap_or(self.schema()).fields().iter().map(&mut source).collect();
        let columns = sources
            .into_par_iter()
            .filter(|source| {
                wanted(source.0)
                    && (source.0.role == Role::Criterion || self.schema().field(&source.0.name).is_some())
            })
            .map(|(field, scalar, slot)| {
                let records =
                    locations.iter().map(|&(segment, position)| (&self.segments[segment], position));
                match scalar {
                    Some(scalar) => scalar.column(
                        field,
                        records.map(|(segment, position)| segment.cells(position)[slot]).collect(),
                    ),
                    None => {
                        let values: Result<Vec<_>> =
                            records.map(|(segment, position)| segment.kept(slot, position)).collect();
                        Column::from_values(field.clone(), values?)
                    }
                }
            });
        let ids = locations.iter().map(|&location| self.id_at(location));
        Table::of_ids(ids).with_columns(columns.collect::<Result<Vec<_>>>()?)
    }
}

/// The serialised form holds records, not segments, so it does not depend on the byte layout.
#[derive(Serialize, Deserialize)]
struct Contents<'a> {
    catalogue: Cow<'a, Catalogue>,
    records: Table,
}

impl Serialize for Repository {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let records = self.table().map_err(serde::ser::Error::custom)?;
        Contents { catalogue: Cow::Borrowed(&self.catalogue), records }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Repository {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let contents = Contents::deserialize(deserializer)?;
        Self::build(contents.catalogue.into_owned(), &contents.records).map_err(serde::de::Error::custom)
    }
}
