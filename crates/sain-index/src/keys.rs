//! Records by the user's own key.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hasher};

use sain_core::{
    Column, Error, ErrorKind, Field, Record, RecordId, Result, Role, Table, folded_label, label_key,
};

use crate::Repository;
use crate::repository::Location;
use crate::segment::Identifiers;

/// A column of keys or groups: its place among the annotations, and its field.
type Identifying<'a> = (usize, &'a Field);

impl Repository {
    /// The record that has this [key](Role::Key), if any does. Several that share it are an error.
    ///
    /// ```
    /// use sain_core::{Role, Table, record};
    /// let table = Table::from_records(&[record! { "mrn" => 1007, "age" => 40 }, record! { "mrn" => 2113, "age" => 55 }])?;
    /// let mut repository = sain_index::Repository::new(&table.with_role("mrn", Role::Key)?)?;
    ///
    /// repository.upsert(&Table::from_records(&[record! { "mrn" => 1007, "age" => 41 }, record! { "mrn" => 3020, "age" => 50 }])?)?;
    /// assert_eq!(repository.get(1007)?, Some(record! { "age" => 41, "mrn" => "1007" }));
    /// repository.remove_keys(&["2113"])?;
    /// assert_eq!((repository.len(), repository.get(2113)?), (2, None));
    /// # Ok::<(), sain_core::Error>(())
    /// ```
    pub fn get(&self, key: impl ToString) -> Result<Option<Record>> {
        let Some(location) = self.sole_holder(self.key_column()?, &key.to_string())? else { return Ok(None) };
        Ok(Some(self.table_at(&[location], |field| field.role != Role::Group)?.record(0)))
    }

    /// The ids of the records that have this key, rising. There may be none.
    pub fn ids_of_key(&self, key: impl ToString) -> Result<Vec<RecordId>> {
        Ok(self.sorted_ids(self.holders(self.key_column()?, &key.to_string())))
    }

    /// The ids of all records whose key is one of `keys`, rising. A key that no record has is an error,
    /// and so is leaving out one that differs only by leading zeros.
    ///
    /// ```
    /// use sain_core::{Column, RecordId, Role, Table};
    /// let table = Table::new([Column::nominal("mrn", ["A7", "B2"]), Column::numeric("age", [40.0, 55.0])])?;
    /// let repository = sain_index::Repository::new(&table.with_role("mrn", Role::Key)?)?;
    /// assert_eq!(repository.ids_of_keys(&["B2"])?, [RecordId(1)]);
    /// # Ok::<(), sain_core::Error>(())
    /// ```
    pub fn ids_of_keys<S: AsRef<str>>(&self, keys: &[S]) -> Result<Vec<RecordId>> {
        let (column, mut found) = (self.key_column()?, Vec::new());
        let given: HashSet<&str> = keys.iter().map(|key| label_key(key.as_ref())).collect();
        for key in keys.iter().map(AsRef::as_ref) {
            let holders = self.holders(column, key);
            if holders.is_empty() {
                return Err(Error::new(
                    ErrorKind::UnknownRecord,
                    format!("no record has the key {key:?}"),
                    "check the key",
                ));
            }
            if let Some(other) =
                self.other_spellings(column, key).find(|other| !given.contains(other.as_str()))
            {
                let problem = format!("the key {other:?} differs from a given one only by leading zeros");
                return Err(Error::ambiguous(
                    problem,
                    "give it too if it is the same patient, or else use ids",
                ));
            }
            found.extend(holders);
        }
        Ok(self.sorted_ids(found))
    }

    /// Erases every record that has one of these [keys](Self::ids_of_keys), and returns their ids.
    pub fn remove_keys<S: AsRef<str>>(&mut self, keys: &[S]) -> Result<Vec<RecordId>> {
        let ids = self.ids_of_keys(keys)?;
        self.remove(&ids).map(|()| ids)
    }

    /// Replaces the record that has a row's key, or adds the row if none has. Returns each row's id.
    /// Repeating it changes nothing. A key that is missing, or that several rows or records share, is an error.
    pub fn upsert(&mut self, table: &Table) -> Result<Vec<RecordId>> {
        self.change(|next| {
            let table = next.admitted(table)?;
            let column = next.key_column()?;
            let keys = table.column(&column.1.name)?.to_labels();
            let (mut seen, mut holders) = (HashSet::new(), Vec::new());
            for (row, key) in keys.iter().enumerate() {
                let at_fault = |error: Error| error.in_row(row).in_column(&column.1.name);
                let key =
                    key.ok_or_else(|| at_fault(Error::data("the key is missing", "give every row its key")))?;
                if !seen.insert(key) {
                    return Err(at_fault(Error::ambiguous(
                        format!("the key {key:?} is given twice"),
                        "keep one of its rows",
                    )));
                }
                let holder = next.sole_holder(column, key).map_err(at_fault)?;
                if let Some(other) = next.other_spellings(column, key).next().filter(|_| holder.is_none()) {
                    let problem =
                        format!("the key {key:?} differs from the stored {other:?} only by leading zeros");
                    return Err(at_fault(Error::ambiguous(
                        problem,
                        "spell it as it is stored, or add the row if it is another patient's",
                    )));
                }
                holders.push(holder);
            }
            let mut fresh = (next.catalogue.next_id..).map(RecordId);
            let ids = Vec::from_iter(
                holders.iter().filter_map(|it| it.map(|it| next.id_at(it)).or_else(|| fresh.next())),
            );
            let (is_stored, table) = (next.are_stored(column, &table)?, table.with_ids(ids.iter().copied())?);
            let changed = Vec::from_iter((0..table.len()).filter(|&row| !is_stored[row]));
            let replaced =
                Vec::from_iter(changed.iter().filter(|&&row| holders[row].is_some()).map(|&row| ids[row]));
            next.exchange(&replaced, &table.select(&changed)).map(|()| ids)
        })
    }

    fn identifying(&self, role: Role) -> Option<Identifying<'_>> {
        self.catalogue.annotations().iter().enumerate().find(|(_, field)| field.role == role)
    }

    fn key_column(&self) -> Result<Identifying<'_>> {
        let keyless = || {
            Error::data("the repository has no key column", "use ids, or build it again with a key")
                .setting("key", "")
        };
        self.identifying(Role::Key).ok_or_else(keyless)
    }

    fn parts(&self, (at, _): Identifying) -> impl Iterator<Item = (usize, &Identifiers)> + use<'_> {
        self.segments
            .iter()
            .enumerate()
            .filter_map(move |(index, it)| Some((index, it.annotations[at].identifiers()?)))
    }

    fn holders(&self, column: Identifying, label: &str) -> Vec<Location> {
        self.parts(column).flat_map(|(at, part)| part.rows_of(label).map(move |rank| (at, rank))).collect()
    }

    fn sole_holder(&self, column: Identifying, key: &str) -> Result<Option<Location>> {
        match self.holders(column, key)[..] {
            [] => Ok(None),
            [holder] => Ok(Some(holder)),
            ref all => Err(Error::ambiguous(
                format!("{} records have the key {key:?}", all.len()),
                "name the record by its id",
            )),
        }
    }

    fn sorted_ids(&self, locations: Vec<Location>) -> Vec<RecordId> {
        let mut ids = Vec::from_iter(locations.into_iter().map(|location| self.id_at(location)));
        ids.sort_unstable();
        ids.dedup();
        ids
    }

    /// A spreadsheet drops leading zeros, so one patient may be stored under several spellings.
    fn other_spellings(&self, column: Identifying, key: &str) -> impl Iterator<Item = String> {
        const MOST_ZEROS: usize = 40;
        let (key, longest) =
            (label_key(key), self.parts(column).map(|(_, part)| part.longest()).max().unwrap_or(0));
        let bare = key.trim_start_matches('0');
        let spellings = (0..=longest.saturating_sub(bare.len()).min(MOST_ZEROS))
            .map(move |zeros| "0".repeat(zeros) + bare);
        spellings.filter(move |other| other != key && !self.holders(column, other).is_empty())
    }

    /// Whether a record with the same identifier has all of each row's values.
    fn are_stored(&self, column: Identifying, table: &Table) -> Result<Vec<bool>> {
        let labels = table.column(&column.1.name)?.to_labels();
        let holders = Vec::from_iter(labels.levels().iter().flat_map(|label| self.holders(column, label)));
        if holders.is_empty() {
            return Ok(vec![false; table.len()]);
        }
        let stored: HashSet<u64> = fingerprints(&self.table_at(&holders, |_| true)?).into_iter().collect();
        Ok(fingerprints(table).iter().map(|row| stored.contains(row)).collect())
    }

    /// Refuses to add what was added before, and notes new rows under old keys. Without a key, two of a
    /// patient's visits may well be alike, so only a table that is stored whole is refused.
    pub(crate) fn refuse_stored(&mut self, table: &Table) -> Result<()> {
        let Some(column) = self.identifying(Role::Key).or(self.identifying(Role::Group)) else {
            return Ok(());
        };
        let (is_stored, name) = (self.are_stored(column, table)?, &column.1.name);
        let count = is_stored.iter().filter(|&&is_stored| is_stored).count();
        if let Some(row) =
            is_stored.iter().position(|&is| is).filter(|_| column.1.role == Role::Key || count == table.len())
        {
            let problem =
                format!("{count} of the {} rows are stored already under their {name}", table.len());
            return Err(Error::new(ErrorKind::AlreadyExists, problem, "leave those rows out").in_row(row));
        }
        if column.1.role == Role::Key {
            let keys = table.column(name)?.to_labels();
            let counts = keys.levels().iter().zip(keys.counts());
            let repeated =
                counts.filter(|(key, count)| *count > 1 || !self.holders(column, key).is_empty()).count();
            let note = format!(
                "{repeated} of the added keys now have several records, which count as one patient's"
            );
            self.notes.extend((repeated > 0).then_some(note));
        }
        Ok(())
    }

    /// Refuses to give a record another patient's row.
    pub(crate) fn refuse_other_patients(&self, ids: &[RecordId], table: &Table) -> Result<()> {
        let Some((_, field)) = self.identifying(Role::Key).or(self.identifying(Role::Group)) else {
            return Ok(());
        };
        let old = self
            .table_at(&self.locate(ids)?, |stored| stored.name == field.name)?
            .column(&field.name)?
            .to_labels();
        let new = table.column(&field.name)?.to_labels();
        let differs = |row: &usize| {
            old.get(*row).is_some_and(|old| new.get(*row).map(label_key) != Some(label_key(old)))
        };
        let Some(row) = (0..ids.len()).find(differs) else { return Ok(()) };
        let problem = format!("the row's {} is not that of record {}", field.name, ids[row]);
        Err(Error::data(problem, "check the id, or else remove the record and add the row").in_row(row))
    }
}

/// A hash of each row, which is the same however its categories are spelled.
fn fingerprints(table: &Table) -> Vec<u64> {
    let mut hashers = vec![DefaultHasher::new(); table.len()];
    table.columns().iter().for_each(|column| hash_column(column, &mut hashers));
    hashers.iter().map(Hasher::finish).collect()
}

fn hash_column(column: &Column, hashers: &mut [DefaultHasher]) {
    let (numbers, is_key) = (column.numbers(), column.field().role == Role::Key);
    for (row, hasher) in hashers.iter_mut().enumerate() {
        match (
            numbers.as_ref().map(|numbers| numbers[row]),
            column.labels().and_then(|labels| labels.get(row)),
        ) {
            (Some(number), _) if !number.is_nan() => hasher.write_u64((number + 0.0).to_bits()),
            (_, Some(key)) if is_key => hasher.write(label_key(key).as_bytes()),
            (_, Some(label)) => hasher.write(folded_label(label).as_bytes()),
            _ => hasher.write(&rmp_serde::to_vec(&column.get(row)).unwrap_or_default()),
        }
        hasher.write_u8(0xFF);
    }
}
