use std::borrow::Cow;
use std::collections::HashSet;

use rayon::prelude::*;
use sain_core::{Cohort, Column, Error, ErrorKind, Field, RecordId, Result, Role, Schema, Table, Target};
use sain_encode::{Criterion, FittedMetric, Metric};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::groups::{group_columns, stored_field};
use crate::segment::{Kept, Segment};

/// All of a repository but its records.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Catalogue {
    pub(crate) metric: FittedMetric,
    /// The criteria, then the key, group and outcome columns.
    pub(crate) schema: Schema,
    /// The group columns as their table had them, which decides when they group its rows.
    #[serde(default)]
    pub(crate) groups: Vec<Field>,
    pub(crate) target: Option<Target>,
    pub(crate) next_id: u64,
    #[serde(default)]
    pub(crate) shard: Option<u32>,
}

impl Catalogue {
    /// For no records yet, with the key, group and outcome columns that `table` has.
    pub(crate) fn new(metric: FittedMetric, table: &Table) -> Result<Self> {
        let criteria: HashSet<&str> =
            metric.schema().fields().iter().map(|field| field.name.as_str()).collect();
        let has_others = table.columns().iter().any(|column| !criteria.contains(column.name()));
        let others = if has_others { table.identified()? } else { Table::default() };
        let others = others.retain(|column| !criteria.contains(column.name()));
        let groups = group_columns(&others);
        let annotations = others.columns().iter().map(Column::field).filter_map(|field| match field.role {
            Role::Key => Some(stored_field(field, Role::Key)),
            Role::Outcome => Some(field.clone()),
            _ => {
                groups.iter().any(|group| group.name == field.name).then(|| stored_field(field, Role::Group))
            }
        });
        let schema = metric.schema().fields().iter().cloned().chain(annotations).collect();
        Ok(Self { metric, schema, groups, target: None, next_id: 0, shard: None })
    }

    /// The key, group and outcome columns.
    pub(crate) fn annotations(&self) -> &[Field] {
        &self.schema.fields()[self.metric.criteria().len()..]
    }

    pub(crate) fn set_metric(&mut self, metric: FittedMetric) {
        self.schema = metric.schema().fields().iter().chain(self.annotations()).cloned().collect();
        self.metric = metric;
    }

    /// For one that was read from a file.
    pub(crate) fn is_consistent(&self) -> bool {
        self.schema.fields().starts_with(self.metric.schema().fields())
            && self.annotations().iter().all(|field| field.role != Role::Criterion)
    }
}

/// Records under a frozen metric, ready to be searched. Clones share the records.
///
/// It keeps the table's criteria, and its [key](Role::Key) and [outcome](Role::Outcome) columns. Of a
/// [group](Role::Group) it keeps only a digest. Nothing else that is [ignored](Table::identified) enters it.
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
    pub(crate) segments: Vec<Segment>,
    pub(crate) notes: Vec<String>,
}

/// Where a record lies: its segment, and its rank there.
pub(crate) type Location = (usize, usize);

/// A criterion and its slot, or `None` for an annotation.
type Slotted<'a> = Option<(&'a Criterion, usize)>;

impl Repository {
    /// The table's records under the default [`Metric`]. They keep the table's ids.
    pub fn new(table: &Table) -> Result<Self> {
        Self::fit(table, &Metric::new())
    }

    /// The table's records under `metric`, which is fitted on them.
    pub fn fit(table: &Table, metric: &Metric) -> Result<Self> {
        Self::fit_identified(table, &table.identified()?, metric)
    }

    fn fit_identified(table: &Table, identified: &Table, metric: &Metric) -> Result<Self> {
        let mut repository = Self::with_metric(metric.fit(identified)?, identified)?;
        repository
            .notes
            .extend(identified.notes().iter().filter(|note| !table.notes().contains(note)).cloned());
        repository.notes.extend_from_slice(repository.catalogue.metric.notes());
        Ok(repository)
    }

    /// The table's records under a fitted metric, which may come from other records.
    pub fn with_metric(metric: FittedMetric, table: &Table) -> Result<Self> {
        refuse_repeated_ids(table)?;
        Self::build(Catalogue::new(metric, table)?, table)
    }

    /// Fits `metric` on all but the `target` columns, which are kept as the outcome.
    pub fn labelled(table: &Table, metric: &Metric, target: &Target) -> Result<Self> {
        let table = with_outcome(table.clone(), target)?;
        let identified = table.identified()?;
        let target = identified.cohort(target)?.target().clone();
        let mut repository = Self::fit_identified(&table, &identified, metric)?;
        repository.catalogue.target = Some(target);
        Ok(repository)
    }

    pub(crate) fn build(catalogue: Catalogue, table: &Table) -> Result<Self> {
        let mut repository = Self { catalogue, segments: Vec::new(), notes: Vec::new() };
        repository.insert(&table.conform(repository.schema())?)?;
        Ok(repository)
    }

    /// The frozen metric.
    pub fn metric(&self) -> &FittedMetric {
        &self.catalogue.metric
    }

    /// Every stored column: the criteria, then the key, group and outcome columns. Added records must have them all.
    pub fn schema(&self) -> &Schema {
        &self.catalogue.schema
    }

    /// The outcome that it was [labelled](Self::labelled) with.
    pub fn target(&self) -> Option<&Target> {
        self.catalogue.target.as_ref()
    }

    /// What the user should know about how it was built, or about the last change.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// The number of records.
    pub fn len(&self) -> usize {
        self.segments.iter().map(|segment| segment.roster.count()).sum()
    }

    /// Whether there are no records.
    pub fn is_empty(&self) -> bool {
        self.segments.is_empty()
    }

    /// Every record's id, in rising order.
    pub fn ids(&self) -> Vec<RecordId> {
        self.locations().into_iter().map(|location| self.id_at(location)).collect()
    }

    /// Every record, in the order of the ids. Groups are [pseudonyms](Self::pseudonymised).
    pub fn table(&self) -> Result<Table> {
        self.with_original_groups(self.stored_table()?)
    }

    pub(crate) fn stored_table(&self) -> Result<Table> {
        self.table_at(&self.locations(), |_| true)
    }

    /// The named columns alone of every record, in the order of the ids.
    pub fn columns<S: AsRef<str>>(&self, names: &[S]) -> Result<Table> {
        let wanted = names.iter().map(|name| Ok(self.field(name.as_ref())?.name.as_str()));
        let wanted: HashSet<&str> = wanted.collect::<Result<_>>()?;
        self.table_at(&self.locations(), |field| wanted.contains(field.name.as_str()))
    }

    /// The records with these ids, in that order. Groups are [pseudonyms](Self::pseudonymised).
    pub fn records(&self, ids: &[RecordId]) -> Result<Table> {
        self.table_at(&self.locate(ids)?, |_| true)
    }

    /// The key and outcome columns alone of the records with these ids, in that order.
    pub fn annotations(&self, ids: &[RecordId]) -> Result<Table> {
        self.table_at(&self.locate(ids)?, |field| matches!(field.role, Role::Key | Role::Outcome))
    }

    /// The records that have an outcome, grouped by patient as their table was, ready for any learner.
    pub fn cohort(&self) -> Result<Cohort> {
        let unlabelled =
            || Error::data("the repository was built without an outcome", "name the outcome's column");
        self.table()?.cohort(self.target().ok_or_else(unlabelled)?)
    }

    /// The outcomes, ids and groups of the records that have an outcome, without reading their criteria.
    pub fn outcomes(&self, target: &Target) -> Result<Cohort> {
        let mut locations = self.locations();
        let cohort = self.table_at(&locations, |field| field.role == Role::Outcome)?.cohort(target)?;
        if cohort.len() < locations.len() {
            locations = self.locate(cohort.table().ids())?;
        }
        self.groups_at(&locations).into_iter().try_fold(cohort, Cohort::with_groups)
    }

    /// The same records without their keys and groups, for a model to hold. Nothing is copied.
    pub fn anonymous(&self) -> Self {
        let is_kept = |field: &Field| !matches!(field.role, Role::Key | Role::Group);
        let mut view = self.clone();
        view.catalogue.schema =
            self.schema().fields().iter().filter(|field| is_kept(field)).cloned().collect();
        view.catalogue.groups.clear();
        for segment in &mut view.segments {
            let mut fields = self.catalogue.annotations().iter();
            segment.annotations.retain(|_| fields.next().is_some_and(is_kept));
            segment.source = None;
        }
        view
    }

    /// The stored column that [`Table::column`] would find.
    pub(crate) fn field(&self, name: &str) -> Result<&Field> {
        let exactly = self.schema().field(name).map(Ok);
        exactly.unwrap_or_else(|| self.field(self.records(&[])?.column(name)?.name()))
    }

    pub(crate) fn id_at(&self, (segment, rank): Location) -> RecordId {
        self.segments[segment].roster.id(rank)
    }

    /// A record's segment, and its position there.
    pub(crate) fn position(&self, (segment, rank): Location) -> (usize, usize) {
        (segment, self.segments[segment].roster.position(rank))
    }

    /// Every record's location, in the order of the ids.
    pub(crate) fn locations(&self) -> Vec<Location> {
        self.locations_in(0..self.segments.len())
    }

    pub(crate) fn locations_in(&self, segments: std::ops::Range<usize>) -> Vec<Location> {
        let mut locations = Vec::new();
        for at in segments.clone() {
            locations.extend(self.segments[at].roster.present_ranks().map(|rank| (at, rank)));
        }
        if !self.segments[segments].is_sorted_by(|a, b| a.roster.id(a.rows() - 1) < b.roster.id(0)) {
            locations.sort_by_key(|&location| self.id_at(location));
        }
        locations
    }

    pub(crate) fn locate(&self, ids: &[RecordId]) -> Result<Vec<Location>> {
        let locate = |&id: &RecordId| {
            let found =
                self.segments.iter().enumerate().find_map(|(at, it)| Some((at, it.roster.rank_of(id)?)));
            let remedy = "check the id; a removed record's is never reused";
            found.ok_or_else(|| {
                Error::new(ErrorKind::UnknownRecord, format!("no record has the id {id}"), remedy)
            })
        };
        ids.iter().map(locate).collect()
    }

    /// A segment's part of the column `at` in the schema, which is no scalar criterion.
    pub(crate) fn kept<'a>(&self, segment: &'a Segment, at: usize) -> Result<&'a Kept> {
        let metric = self.metric();
        Ok(match metric.criteria().nth(at) {
            Some((_, slot)) => &segment.load(metric)?.originals[slot],
            None => &segment.annotations[at - metric.criteria().len()],
        })
    }

    pub(crate) fn table_at(&self, locations: &[Location], wanted: impl Fn(&Field) -> bool) -> Result<Table> {
        let (metric, mut is_touched) = (self.metric(), vec![false; self.segments.len()]);
        locations.iter().for_each(|location| is_touched[location.0] = true);
        let touched = || self.segments.iter().zip(&is_touched).map(|(segment, &is)| is.then_some(segment));
        let criteria = metric.criteria().map(Some).chain(std::iter::repeat(None));
        let columns = Vec::from_iter(
            self.schema().fields().iter().zip(criteria).enumerate().filter(|(_, it)| wanted(it.0)),
        );
        let mut positions = Vec::new();
        if columns.iter().any(|(_, (_, criterion))| criterion.is_some()) {
            touched().flatten().try_for_each(|segment| segment.load(metric).map(drop))?;
            positions.extend(locations.iter().map(|&location| self.position(location)));
        }
        let column = |(at, (field, criterion)): (usize, (&Field, Slotted))| {
            let Some((Criterion::Scalar(scalar), slot)) = criterion else {
                let parts =
                    touched().map(|segment| segment.map(|segment| self.kept(segment, at)).transpose());
                return Kept::gathered(field, &parts.collect::<Result<Vec<_>>>()?, locations);
            };
            let mut cells = Vec::with_capacity(positions.len());
            for run in positions.chunk_by(|a, b| a.0 == b.0) {
                cells.extend(
                    run.iter().map(|place| place.1).map(self.segments[run[0].0].body().cells.column(slot)),
                );
            }
            scalar.column(field, cells)
        };
        // Waking other threads would take longer than reading a few records.
        let least_run = (1 << 14) / locations.len().max(1) + 1;
        let columns: Result<Vec<Column>> =
            columns.into_par_iter().with_min_len(least_run).map(column).collect();
        Table::of_ids(locations.iter().map(|&location| self.id_at(location))).with_columns(columns?)
    }
}

pub(crate) fn with_outcome(table: Table, target: &Target) -> Result<Table> {
    target.columns().into_iter().try_fold(table, |table, name| table.with_role(name, Role::Outcome))
}

fn refuse_repeated_ids(table: &Table) -> Result<()> {
    let mut seen = HashSet::new();
    match table.ids().is_sorted_by(|a, b| a < b) {
        false if let Some(row) = table.ids().iter().position(|id| !seen.insert(id)) => {
            let problem = format!("the id {} is used twice", table.ids()[row]);
            Err(Error::new(ErrorKind::AlreadyExists, problem, "renumber the table").in_row(row))
        }
        _ => Ok(()),
    }
}

/// The serialised form holds plain records, so it does not depend on the byte layout. The search is built anew.
#[derive(Serialize, Deserialize)]
struct Contents<'a> {
    catalogue: Cow<'a, Catalogue>,
    records: Table,
}

impl Serialize for Repository {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let records = self.stored_table().map_err(serde::ser::Error::custom)?;
        Contents { catalogue: Cow::Borrowed(&self.catalogue), records }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Repository {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Contents { catalogue, records } = Contents::deserialize(deserializer)?;
        if !catalogue.is_consistent() {
            return Err(serde::de::Error::custom("the repository's columns differ from its metric's"));
        }
        let built =
            refuse_repeated_ids(&records).and_then(|()| Self::build(catalogue.into_owned(), &records));
        built.map_err(serde::de::Error::custom)
    }
}
