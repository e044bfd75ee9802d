//! Storing a table that is too large for memory, one segment at a time.

use std::path::Path;

use sain_core::{Error, RecordId, Result, Role, Table, Target};
use sain_encode::{Metric, Summary};

use super::manifest::Draft;
use super::{is_vacant, store};
use crate::Repository;
use crate::repository::{Catalogue, with_outcome};

/// Builds a stored repository from a table that comes in parts, and holds one part in memory at a time.
///
/// Several parts are read twice: to fit the metric from their [`Summary`], and to store them. The first
/// settles the kinds, the identifiers and the outcome. A lone part is read once, and fitted as any table is.
///
/// ```
/// use sain_core::{Column, Table};
/// use sain_index::{Indexer, Repository};
///
/// let (folder, parts) = (tempfile::tempdir()?, [[40.0, 55.0], [80.0, 62.0]]);
/// let path = folder.path().join("ages.sain");
/// Indexer::new().save(&path, |take| parts.iter().try_for_each(|&ages| take(Table::new([Column::numeric("age", ages)])?)))?;
/// assert_eq!(Repository::open(&path)?.len(), 4);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Indexer {
    metric: Metric,
    target: Option<Target>,
    overwrites: bool,
}

/// What an [`Indexer`] stored.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Indexed {
    /// The number of records.
    pub records: usize,
    /// The number of criteria.
    pub criteria: usize,
    /// What the user should know about how they were read and fitted.
    pub notes: Vec<String>,
}

/// What the first reading has seen.
enum Seen {
    Nothing,
    One(Table),
    Several(Outline),
}

struct Outline {
    summary: Summary,
    records: usize,
    /// The first part's columns that are no criteria.
    others: Table,
    target: Option<Target>,
}

impl Indexer {
    /// Parts of about this many rows each fill a segment.
    pub const PART_ROWS: usize = 1_020_000;

    /// The default metric, and no outcome.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the metric's settings.
    pub fn metric(self, metric: Metric) -> Self {
        Self { metric, ..self }
    }

    /// Keeps the target's columns as the outcome.
    pub fn target(self, target: &Target) -> Self {
        Self { target: Some(target.clone()), ..self }
    }

    /// Sets whether a repository that is there already is [replaced](Repository::save_over).
    pub fn overwrite(self, overwrites: bool) -> Self {
        Self { overwrites, ..self }
    }

    /// Stores the records that `read` hands over, part by part, under ids from 0.
    pub fn save(
        &self,
        path: impl AsRef<Path>,
        mut read: impl FnMut(&mut dyn FnMut(Table) -> Result<()>) -> Result<()>,
    ) -> Result<Indexed> {
        let (path, mut seen) = (path.as_ref(), Seen::Nothing);
        is_vacant(path, self.overwrites)?;
        read(&mut |part| {
            let mut outline = match std::mem::replace(&mut seen, Seen::Nothing) {
                Seen::Nothing => {
                    seen = Seen::One(part);
                    return Ok(());
                }
                Seen::One(first) => self.outline(first)?,
                Seen::Several(outline) => outline,
            };
            outline.summary.add(&part)?;
            outline.records += part.len();
            seen = Seen::Several(outline);
            Ok(())
        })?;
        match seen {
            Seen::Nothing => Err(Error::too_few("there is no table to index", "give at least one part")),
            Seen::One(table) => self.save_whole(path, &table.renumbered()),
            Seen::Several(outline) => self.save_parts(path, outline, read),
        }
    }

    fn outline(&self, first: Table) -> Result<Outline> {
        let first = self.target.iter().try_fold(first, with_outcome)?.identified()?;
        let target = self
            .target
            .as_ref()
            .map(|target| first.cohort(target).map(|it| it.target().clone()))
            .transpose()?;
        let others = first.retain(|column| column.field().role != Role::Criterion);
        Ok(Outline { summary: Summary::of(&first)?, records: first.len(), others, target })
    }

    fn save_whole(&self, path: &Path, table: &Table) -> Result<Indexed> {
        let repository = match &self.target {
            Some(target) => Repository::labelled(table, &self.metric, target)?,
            None => Repository::fit(table, &self.metric)?,
        };
        store(path, self.overwrites, |draft| draft.add_all(&repository))?;
        let notes = [table.notes(), repository.notes()].concat();
        Ok(Indexed { records: repository.len(), criteria: repository.metric().criteria().len(), notes })
    }

    fn save_parts(
        &self,
        path: &Path,
        outline: Outline,
        mut read: impl FnMut(&mut dyn FnMut(Table) -> Result<()>) -> Result<()>,
    ) -> Result<Indexed> {
        let Outline { summary, records, others, target } = outline;
        let metric = self.metric.fit_summary(&summary)?;
        let indexed = Indexed {
            records,
            criteria: metric.criteria().len(),
            notes: [others.notes(), metric.notes()].concat(),
        };
        let catalogue = Catalogue { target, ..Catalogue::new(metric, &others)? };
        drop((summary, others));
        let mut pending = Repository { catalogue, segments: Vec::new(), notes: Vec::new() };
        store(path, self.overwrites, |draft: &mut Draft| {
            read(&mut |part| {
                let ids = (pending.catalogue.next_id..).take(part.len()).map(RecordId);
                let part = part.conform(pending.schema())?.with_ids(ids)?;
                pending.target().map(|target| target.observed(&part)).transpose()?;
                pending.insert(&part)?;
                pending.segments.drain(..).try_for_each(|segment| draft.add(&segment).map(drop))
            })?;
            if pending.catalogue.next_id != records as u64 {
                return Err(Error::data("the table changed between its two readings", "index it again"));
            }
            Ok(pending.catalogue)
        })?;
        Ok(indexed)
    }
}
