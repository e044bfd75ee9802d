//! Changes to a repository. Segments are never edited: a change builds new ones in their place.

use std::collections::HashSet;
use std::sync::Arc;

use rayon::prelude::*;
use sain_core::{Error, RecordId, Result, Role, Table, label_key};
use sain_metric::MissingRule;

use crate::Repository;
use crate::repository::{Catalogue, Location};
use crate::segment::{MOST_ROWS, Segment};

impl Repository {
    /// Adds the table's rows under new ids, which it returns. Scales stay frozen, and new
    /// categories extend the dictionaries. A metric that was fitted on no records is fitted on them.
    ///
    /// ```
    /// use sain_core::{Column, RecordId, Table};
    /// let ages = |ages: &[f64]| Table::new([Column::numeric("age", ages.to_vec())]);
    /// let mut repository = sain_index::Repository::new(&ages(&[40.0, 55.0])?)?;
    ///
    /// repository.remove(&[RecordId(1)])?;
    /// assert_eq!(repository.add(&ages(&[91.0])?)?, [RecordId(2)]);
    /// repository.replace(&[RecordId(0)], &ages(&[41.0])?)?;
    /// repository.refit()?;
    /// assert_eq!(repository.table()?.column("age")?.numbers().unwrap()[..], [41.0, 91.0]);
    /// # Ok::<(), sain_core::Error>(())
    /// ```
    pub fn add(&mut self, table: &Table) -> Result<Vec<RecordId>> {
        let first = self.catalogue.next_id;
        let table = table.clone().with_ids((first..first + table.len() as u64).map(RecordId))?;
        self.change(|next| {
            if next.metric().is_unfitted() {
                next.catalogue.metric = next.metric().refit(&table)?;
            }
            next.insert(&table)
        })?;
        Ok(table.ids().to_vec())
    }

    /// Gives the records with these ids the values of the table's rows, and erases their old ones.
    pub fn replace(&mut self, ids: &[RecordId], table: &Table) -> Result<()> {
        if ids.iter().collect::<HashSet<_>>().len() < ids.len() {
            return Err(Error::data("a record is replaced twice", "give each id once"));
        }
        let table = table.clone().with_ids(ids.iter().copied())?;
        self.change(|next| next.erase(ids).and_then(|()| next.insert(&table)))
    }

    /// Erases the records with these ids, and the categories that were theirs alone. If an id is
    /// unknown, nothing is removed. Fitted scales last until the next [refit](Self::refit).
    pub fn remove(&mut self, ids: &[RecordId]) -> Result<()> {
        self.change(|next| next.erase(ids))
    }

    /// The ids of all records whose [key](Role::Key) is one of `keys`. A key that no record has is
    /// an error, and so is leaving out one that differs only by leading zeros.
    ///
    /// ```
    /// use sain_core::{Column, RecordId, Role, Table};
    /// let table = Table::new([Column::nominal("mrn", ["A7", "B2"]), Column::numeric("age", [40.0, 55.0])])?;
    /// let repository = sain_index::Repository::new(&table.with_role("mrn", Role::Key)?)?;
    /// assert_eq!(repository.ids_of_keys(&["B2"])?, [RecordId(1)]);
    /// # Ok::<(), sain_core::Error>(())
    /// ```
    pub fn ids_of_keys<S: AsRef<str>>(&self, keys: &[S]) -> Result<Vec<RecordId>> {
        self.verify()?;
        let table = self.table_at(&self.locations(), |field| field.role == Role::Key)?;
        let keyless =
            || Error::data("the repository has no key column", "build it with a key (--key), or use ids");
        let stored = table.columns().first().ok_or_else(keyless)?.to_labels();
        let known: HashSet<&str> = stored.levels().iter().map(|key| label_key(key)).collect();
        if let Some(key) = keys.iter().map(AsRef::as_ref).find(|key| !known.contains(label_key(key))) {
            return Err(Error::data(format!("no record has the key {key:?}"), "check the key"));
        }
        let asked = stored.positions_in(keys);
        // A spreadsheet drops leading zeros, so one patient may be stored under both spellings.
        let bare: HashSet<&str> =
            keys.iter().map(|key| label_key(key.as_ref()).trim_start_matches('0')).collect();
        let is_alike = |key: &str| bare.contains(label_key(key).trim_start_matches('0'));
        if let Some((key, _)) =
            stored.levels().iter().zip(&asked).find(|(key, at)| at.is_none() && is_alike(key))
        {
            let problem = format!("the key {key:?} differs from a given one only by leading zeros");
            return Err(Error::data(problem, "give it too if it is the same patient, or else use ids"));
        }
        let rows = (0..table.len()).filter(|&row| stored.code(row).is_some_and(|code| asked[code].is_some()));
        Ok(rows.map(|row| table.ids()[row]).collect())
    }

    /// Fits the scales and dictionaries anew on the present records. Ids stay.
    pub fn refit(&mut self) -> Result<()> {
        self.verify()?;
        let table = self.table()?;
        *self = Self::build(
            Catalogue { metric: self.metric().refit(&table)?, ..self.catalogue.clone() },
            &table,
        )?;
        Ok(())
    }

    /// The same records and scales under another missing rule.
    pub fn with_missing(mut self, rule: MissingRule) -> Result<Self> {
        if rule != self.metric().missing() {
            let table = if rule == MissingRule::Expected { self.table()? } else { self.records(&[])? };
            self.catalogue.metric = self.catalogue.metric.with_missing(rule, &table)?;
        }
        Ok(self)
    }

    pub(crate) fn verify(&self) -> Result<()> {
        self.segments.par_iter().try_for_each(|segment| segment.verify())
    }

    /// Leaves the repository as it was if `apply` fails.
    fn change(&mut self, apply: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let mut next = self.clone();
        apply(&mut next)?;
        *self = next;
        Ok(())
    }

    /// Adds rows under their own ids.
    pub(crate) fn insert(&mut self, table: &Table) -> Result<()> {
        let table = table.conform(self.schema())?;
        if let Some(target) = self.target() {
            table.cohort(target)?;
        }
        self.catalogue.metric.learn_categories(&table)?;
        let after_last = table.ids().iter().map(|id| id.0.saturating_add(1)).max().unwrap_or(0);
        self.catalogue.next_id = self.catalogue.next_id.max(after_last);
        let parts = table.len().div_ceil(MOST_ROWS);
        for part in 0..parts {
            let rows = part * table.len() / parts..(part + 1) * table.len() / parts;
            self.segments.push(Arc::new(Segment::build(self.metric(), &table, rows)?));
        }
        self.merge_small_segments()
    }

    /// Keeps each segment over twice the size of all newer ones together. Then there are
    /// logarithmically many, and a record is rebuilt logarithmically often.
    fn merge_small_segments(&mut self) -> Result<()> {
        let (mut first, mut rows) = (self.segments.len(), 0);
        while let Some(older) = first.checked_sub(1).map(|at| self.segments[at].len())
            && (rows == 0 || (older <= 2 * rows && older + rows <= MOST_ROWS))
        {
            (first, rows) = (first - 1, rows + older);
        }
        if self.segments.len() - first > 1 {
            let merged = self.rebuilt(first..self.segments.len(), &HashSet::new())?;
            self.segments.splice(first.., merged);
        }
        Ok(())
    }

    fn erase(&mut self, ids: &[RecordId]) -> Result<()> {
        let touched: HashSet<usize> = self.locate(ids)?.into_iter().map(|(segment, _)| segment).collect();
        let erased: HashSet<RecordId> = ids.iter().copied().collect();
        for at in (0..self.segments.len()).rev().filter(|at| touched.contains(at)) {
            let rest = self.rebuilt(at..at + 1, &erased)?;
            self.segments.splice(at..=at, rest);
        }
        let segments = &self.segments;
        self.catalogue
            .metric
            .forget_categories(|slot, code| segments.iter().any(|s| s.codebook().has_category(slot, code)));
        Ok(())
    }

    /// One segment of the records of `segments` that are not `erased`, if there are any.
    fn rebuilt(
        &self,
        segments: std::ops::Range<usize>,
        erased: &HashSet<RecordId>,
    ) -> Result<Option<Arc<Segment>>> {
        self.segments[segments.clone()].iter().try_for_each(|segment| segment.verify())?;
        let all = segments.flat_map(|at| (0..self.segments[at].len()).map(move |position| (at, position)));
        let rest: Vec<Location> = all.filter(|&location| !erased.contains(&self.id_at(location))).collect();
        if rest.is_empty() {
            return Ok(None);
        }
        Ok(Some(Arc::new(Segment::build(self.metric(), &self.table_at(&rest, |_| true)?, 0..rest.len())?)))
    }
}
