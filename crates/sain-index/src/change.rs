//! Changes to a repository. Segments are never edited: a change puts new ones in their place.

use std::collections::{BTreeMap, HashSet};

use sain_core::{Column, Error, Field, Flag, Kind, RecordId, Result, Role, Table, Value};
use sain_metric::MissingRule;

use crate::Repository;
use crate::groups::stored_field;
use crate::segment::{MOST_ROWS, Segment};

impl Repository {
    /// Adds the table's rows under new ids, which it returns. A row that is stored already under its key is an error.
    ///
    /// Scales stay frozen, and new categories extend the dictionaries. A criterion that has no scale yet,
    /// as it was empty or constant, is fitted once the rows give it one.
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
        self.change(|next| {
            let ids = Vec::from_iter((next.catalogue.next_id..).take(table.len()).map(RecordId));
            let table = next.admitted(table)?.with_ids(ids.iter().copied())?;
            next.refuse_stored(&table)?;
            next.exchange(&[], &table).map(|()| ids)
        })
    }

    /// Gives the records with these ids the values of the table's rows, and [erases](Self::remove) their old
    /// ones. A row whose key is not its record's is an error.
    pub fn replace(&mut self, ids: &[RecordId], table: &Table) -> Result<()> {
        if ids.iter().collect::<HashSet<_>>().len() < ids.len() {
            return Err(Error::data("a record is replaced twice", "give each id once"));
        }
        if ids.len() != table.len() {
            return Err(Error::parameter(
                "the number of ids",
                ids.len(),
                format!("{}: one id per row", table.len()),
            ));
        }
        self.change(|next| {
            let table = next.admitted(table)?.with_ids(ids.iter().copied())?;
            next.refuse_other_patients(ids, &table)?;
            next.exchange(ids, &table)
        })
    }

    /// Erases the records with these ids, and the categories that were theirs alone. A scale that holds a
    /// value which only they had is fitted again. If an id is unknown, nothing is removed.
    pub fn remove(&mut self, ids: &[RecordId]) -> Result<()> {
        self.change(|next| next.exchange(ids, &next.records(&[])?))
    }

    /// Fits the scales and dictionaries anew on the present records. Ids stay.
    pub fn refit(&mut self) -> Result<()> {
        self.change(|next| {
            let records = next.stored_table()?;
            next.catalogue.set_metric(next.metric().refit(&records)?);
            next.rebuild(&records)
        })
    }

    /// The same records and scales under another missing rule.
    pub fn with_missing(mut self, rule: MissingRule) -> Result<Self> {
        if rule != self.metric().missing() {
            let table = if rule == MissingRule::Expected { self.stored_table()? } else { self.records(&[])? };
            self.catalogue.metric = self.catalogue.metric.with_missing(rule, &table)?;
        }
        Ok(self)
    }

    /// The criteria and outcomes that are numeric only for want of a value. They take the kind of the first that is added.
    pub fn undecided_columns(&self) -> Vec<&str> {
        let fields = self.schema().fields();
        let mut is_empty = vec![false; fields.len()];
        for (slot, (at, scalar)) in self.metric().scalars().enumerate() {
            is_empty[at] = !scalar.is_scaled() && self.distinct(slot).next().is_none();
        }
        for (at, is_empty) in is_empty[self.metric().criteria().len()..].iter_mut().enumerate() {
            *is_empty = self
                .segments
                .iter()
                .all(|it| (0..it.rows()).all(|rank| it.annotations[at].get(rank).is_missing()));
        }
        let undecided =
            fields.iter().zip(is_empty).filter(|(field, is_empty)| *is_empty && field.kind == Kind::Numeric);
        undecided.map(|(field, _)| field.name.as_str()).collect()
    }

    /// The known cells of a scalar criterion that is on no scale, with repeats.
    fn distinct(&self, slot: usize) -> impl Iterator<Item = f64> {
        self.segments.iter().flat_map(move |segment| &segment.roster.distinct[slot]).copied()
    }

    /// Leaves the repository as it was if `apply` fails.
    pub(crate) fn change<T>(&mut self, apply: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mut next = Self { notes: Vec::new(), ..self.clone() };
        next.upgrade()?;
        let result = apply(&mut next)?;
        *self = next;
        Ok(result)
    }

    /// Release 0.1.0 clamped values to their scales, and could hold keys as floats. The first change ends both.
    fn upgrade(&mut self) -> Result<()> {
        let is_float_key = |field: &Field| field.role == Role::Key && field.kind == Kind::Numeric;
        if self.metric().clamps() || self.schema().fields().iter().any(is_float_key) {
            let upgraded = |field: &Field| {
                if is_float_key(field) { stored_field(field, Role::Key) } else { field.clone() }
            };
            self.catalogue.schema = self.schema().fields().iter().map(upgraded).collect();
            self.catalogue.metric = self.metric().clone().without_clamps();
            self.rebuild(&self.stored_table()?)?;
        }
        Ok(())
    }

    /// Readies the repository for the table's rows, and gives them as they will be stored.
    pub(crate) fn admitted(&mut self, table: &Table) -> Result<Table> {
        // An identifier that was only ever left out need not come with later rows.
        let mut columns = table.columns().to_vec();
        for field in self
            .catalogue
            .groups
            .iter()
            .filter(|it| it.role == Role::Ignored && table.column(&it.name).is_err())
        {
            columns.push(Column::from_values(field.clone(), vec![Value::Missing; table.len()])?);
        }
        let table = self.pseudonymised(&table.with_columns(columns)?)?;

        let mut fields = self.schema().fields().to_vec();
        let mut stale = HashSet::new();
        for name in self.undecided_columns() {
            let column = table.column(name)?;
            if let Some(field) = fields.iter_mut().find(|field| field.name == name)
                && *column.kind() != field.kind
                && column.missing_count() < column.len()
            {
                (field.kind, field.span) = (column.kind().clone(), column.field().span.clone());
                stale.insert(field.name.clone());
            }
        }
        let schema = fields.into_iter().collect();
        let table = table.conform(&schema)?;
        self.target().map(|target| target.observed(&table)).transpose()?;
        for (slot, (at, _)) in
            self.metric().scalars().enumerate().filter(|(_, (_, scalar))| !scalar.is_scaled())
        {
            let column = &table.columns()[at];
            let numbers = column.numbers().filter(|_| column.kind().holds_numbers()).unwrap_or_default();
            let mut known = self.distinct(slot).chain(numbers.iter().copied()).filter(|cell| !cell.is_nan());
            if !numbers.is_empty() && known.next().is_some_and(|first| known.any(|cell| cell != first)) {
                stale.insert(column.name().to_owned());
            }
        }
        if stale.is_empty() && (table.is_empty() || !self.metric().is_unfitted()) {
            return Ok(table);
        }
        let old = self.stored_table()?.conform(&schema)?;
        let all = old.concat(&table)?;
        let metric = match all.criteria().retain(|column| stale.contains(column.name())) {
            some if some.columns().is_empty() => self.metric().clone(),
            some => self.metric().refit_some(&some)?,
        };
        self.catalogue.metric = if metric.is_unfitted() { metric.refit(&all)? } else { metric };
        self.catalogue.schema = schema;
        self.rebuild(&old).map(|()| table)
    }

    /// Erases the records with `ids`, and adds the [admitted](Self::admitted) rows under their own.
    pub(crate) fn exchange(&mut self, ids: &[RecordId], table: &Table) -> Result<()> {
        let (mut outside, mut unseen) = (Vec::new(), Vec::new());
        for flag in self.metric().novelties(table)? {
            match flag {
                Flag::OutOfRange(name) => outside.push(name),
                Flag::UnseenCategory(name) => unseen.push(name),
                _ => {}
            }
        }
        for (news, names) in
            [("values lie outside the fitted scales", outside), ("categories are new", unseen)]
        {
            self.notes.extend((!names.is_empty()).then(|| format!("{news}, in: {}", names.join(", "))));
        }
        let revealed = self.erase(ids)?;
        self.insert(table)?;
        if ids.is_empty() { Ok(()) } else { self.forget(revealed) }
    }

    /// Adds conformed rows under their own ids.
    pub(crate) fn insert(&mut self, table: &Table) -> Result<()> {
        self.catalogue.metric.learn_categories(table)?;
        let after_last = table.ids().iter().map(|id| id.0.saturating_add(1)).max().unwrap_or(0);
        self.catalogue.next_id = self.catalogue.next_id.max(after_last);
        self.check_id_range()?;
        let parts = table.len().div_ceil(MOST_ROWS);
        if parts == 1 && table.ids().is_sorted() {
            self.segments.push(Segment::build(self.metric(), table)?);
        } else {
            let mut rows = Vec::from_iter(0..table.len());
            rows.sort_by_key(|&row| table.ids()[row]);
            for rows in rows.chunks(table.len().div_ceil(parts.max(1)).max(1)) {
                self.segments.push(Segment::build(self.metric(), &table.select(rows))?);
            }
        }
        self.merge_small_segments()
    }

    fn rebuild(&mut self, records: &Table) -> Result<()> {
        self.segments.clear();
        self.insert(&records.conform(self.schema())?)
    }

    /// Keeps each segment over twice the size of all newer ones together. Then there are
    /// logarithmically many, and a record is rebuilt logarithmically often.
    fn merge_small_segments(&mut self) -> Result<()> {
        let (mut first, mut rows) = (self.segments.len(), 0);
        while let Some(older) = first.checked_sub(1).map(|at| self.segments[at].roster.count())
            && (rows == 0 || (older <= 2 * rows && older + rows <= MOST_ROWS))
        {
            (first, rows) = (first - 1, rows + older);
        }
        if self.segments.len() - first > 1 {
            let records = self.table_at(&self.locations_in(first..self.segments.len()), |_| true)?;
            self.segments.truncate(first);
            self.segments.push(Segment::build(self.metric(), &records)?);
        }
        Ok(())
    }

    /// Gives, for each scalar criterion, the erased cells that its fit reveals.
    fn erase(&mut self, ids: &[RecordId]) -> Result<Vec<Vec<f64>>> {
        let mut by_segment = BTreeMap::<usize, Vec<u32>>::new();
        self.locate(ids)?
            .into_iter()
            .for_each(|(at, rank)| by_segment.entry(at).or_default().push(rank as u32));
        let mut revealed = vec![Vec::new(); self.metric().scalars().count()];
        for (at, mut ranks) in by_segment.into_iter().rev() {
            ranks.sort_unstable();
            ranks.dedup();
            let (metric, segment) = (self.metric(), &self.segments[at]);
            let cells = &segment.load(metric)?.cells;
            for (slot, (criterion, _)) in metric.scalars().enumerate() {
                let erased =
                    ranks.iter().map(|&rank| segment.roster.position(rank as usize)).map(cells.column(slot));
                revealed[slot].extend(erased.filter(|&cell| metric.reveals(criterion, cell)));
            }
            let rest = match segment.without(metric, &ranks) {
                None if ranks.len() < segment.roster.count() => {
                    let mut rest = self.locations_in(at..at + 1);
                    rest.retain(|&(_, rank)| ranks.binary_search(&(rank as u32)).is_err());
                    Some(Segment::build(metric, &self.table_at(&rest, |_| true)?)?)
                }
                rest => rest,
            };
            self.segments.splice(at..=at, rest);
        }
        Ok(revealed)
    }

    /// Takes out of the metric what only erased records had put there.
    fn forget(&mut self, revealed: Vec<Vec<f64>>) -> Result<()> {
        let mut stale = Vec::new();
        for ((slot, (at, _)), mut cells) in self.metric().scalars().enumerate().zip(revealed) {
            for segment in &self.segments {
                if !cells.is_empty() {
                    segment.load(self.metric())?;
                    cells = segment.lacks(slot, cells);
                }
            }
            stale.extend((!cells.is_empty()).then(|| self.schema().fields()[at].name.clone()));
        }
        if self.is_empty() {
            self.catalogue.set_metric(self.metric().refit(&self.records(&[])?)?);
        } else if !stale.is_empty() {
            let records = self.stored_table()?;
            let metric =
                self.metric().refit_some(&records.retain(|it| stale.iter().any(|name| name == it.name())))?;
            self.catalogue.set_metric(metric);
            self.rebuild(&records)?;
            self.notes
                .push(format!("scales that held an erased value are fitted again: {}", stale.join(", ")));
        }
        let has = |segment: &Segment, slot: usize, code: usize| {
            segment.roster.distinct[slot].binary_search_by(|known| known.total_cmp(&(code as f64))).is_ok()
        };
        self.catalogue
            .metric
            .forget_categories(|slot, code| self.segments.iter().any(|it| has(it, slot, code)));
        Ok(())
    }
}
