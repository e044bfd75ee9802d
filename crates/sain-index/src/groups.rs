//! Whose records they are, without the identifier that said so.

use sain_core::{Cells, Column, DisjointSets, Field, Kind, Labels, Result, Role, Table};

use crate::Repository;
use crate::repository::Location;
use crate::segment::{NOBODY, group_digest, pseudonym};

/// A key or group is a label, never a number that could lose digits.
pub(crate) fn stored_field(field: &Field, role: Role) -> Field {
    let mut field = field.clone().role(role);
    if role == Role::Group {
        field.kind = Kind::Nominal;
    }
    field
}

/// The columns besides the key that group an identified table's rows, or will once a patient comes again.
pub(crate) fn group_columns(table: &Table) -> Vec<Field> {
    let patient = table.patient_column().map(Column::field).filter(|field| field.is_guessed());
    let groups = |column: &&Column| match column.field().role {
        Role::Group => true,
        Role::Ignored => {
            patient == Some(column.field())
                || table.retain(|it| it.name() == column.name()).groups().is_some()
        }
        _ => false,
    };
    let as_labels = |column: &Column| {
        let mut field = column.field().clone();
        field.kind = Kind::Nominal;
        field
    };
    table.columns().iter().filter(groups).map(as_labels).collect()
}

impl Repository {
    /// The table with pseudonyms, such as `#07e1c5a4b2d98f36`, in the columns that are this repository's
    /// groups. An identifier always has the same pseudonym, so these can be compared with [`Self::table`]'s.
    ///
    /// ```
    /// use sain_core::{Column, Table};
    /// let visits = Table::new([Column::nominal("patient_id", ["A7", "A7", "B2"]), Column::numeric("cd4", [410.0, 380.0, 95.0])])?;
    /// let repository = sain_index::Repository::new(&visits)?;
    /// assert_eq!(repository.table()?.groups(), Some(vec![0, 0, 1]));
    /// assert_eq!(repository.table()?.column("patient_id")?.get(2), repository.pseudonymised(&visits)?.column("patient_id")?.get(2));
    /// # Ok::<(), sain_core::Error>(())
    /// ```
    pub fn pseudonymised(&self, table: &Table) -> Result<Table> {
        if self.catalogue.groups.is_empty() {
            return Ok(table.clone());
        }
        let column = |column: &Column| {
            let Some(group) =
                self.catalogue.groups.iter().find(|it| it.name.eq_ignore_ascii_case(column.name()))
            else {
                return Ok(column.clone());
            };
            let labels = column.with_field(stored_field(group, Role::Group))?.to_labels();
            let levels = Vec::from_iter(labels.levels().iter().map(|level| pseudonym(group_digest(level))));
            let mut field = column.field().clone();
            field.kind = Kind::Nominal;
            Column::new(field, Cells::Labels(Labels::from_codes(&levels, labels.codes().to_vec())))
        };
        table.with_columns(table.columns().iter().map(column).collect::<Result<Vec<_>>>()?)
    }

    /// Gives the stored groups the roles that they had, so that the table's own rules decide what groups it.
    pub(crate) fn with_original_groups(&self, table: Table) -> Result<Table> {
        if self.catalogue.groups.is_empty() {
            return Ok(table);
        }
        let column = |column: &Column| match self.catalogue.groups.iter().find(|it| it.name == column.name())
        {
            Some(original) => column.with_field(original.clone()),
            None => Ok(column.clone()),
        };
        table.with_columns(table.columns().iter().map(column).collect::<Result<Vec<_>>>()?)?.identified()
    }

    /// What [`Table::groups`] gives for these records, straight from their digests.
    pub(crate) fn groups_at(&self, locations: &[Location]) -> Option<Vec<usize>> {
        let is_declared = |field: &Field| field.role == Role::Group && !field.is_guessed();
        let declared =
            Vec::from_iter(self.catalogue.groups.iter().filter(|it| is_declared(it)).map(|it| &it.name));
        let (mut sets, mut is_grouped) = (None, !declared.is_empty());
        for (at, field) in self.catalogue.annotations().iter().enumerate() {
            if field.role == Role::Outcome || !(declared.is_empty() || declared.contains(&&field.name)) {
                continue;
            }
            let digest = |&(segment, rank): &Location| {
                self.segments[segment].annotations[at].identifiers().map_or(NOBODY, |it| it.digests[rank])
            };
            let mut rows =
                Vec::from_iter(locations.iter().map(digest).zip(0..).filter(|row| row.0 != NOBODY));
            rows.sort_unstable_by_key(|row| row.0);
            let sets = sets.get_or_insert_with(|| DisjointSets::new(locations.len()));
            for pair in rows.windows(2).filter(|pair| pair[0].0 == pair[1].0) {
                sets.join(pair[0].1, pair[1].1);
                is_grouped = true;
            }
        }
        sets.filter(|_| is_grouped).map(DisjointSets::numbered)
    }
}
