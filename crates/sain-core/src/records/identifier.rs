//! Tells identifiers from measurements, and finds the rows that are one patient's.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::HashSet;

use super::naming::Naming;
use super::schema::Basis;
use crate::{Cells, Column, DisjointSets, Kind, Labels, Result, Role, Table, truth_of};

/// With fewer values than this, a column's values alone never make it an identifier.
const LEAST_EVIDENCE: usize = 20;
/// A word on more rows than this, on average, is taken for a site or a code unless its column's name says otherwise.
const MOST_ROWS_OF_A_NAME: usize = 12;

impl Column {
    /// Whether the name and the values together are those of an identifier, of personal details or of
    /// a date of birth. [`Table::identified`] also finds identifiers by their values alone.
    ///
    /// ```
    /// use sain_core::Column;
    /// assert!(Column::numeric("patient_nbr", [82.0, 17.0, 82.0, 17.0]).looks_like_id());
    /// assert!(!Column::numeric("admission_type_id", [1.0, 3.0, 1.0, 2.0]).looks_like_id());
    /// ```
    pub fn looks_like_id(&self) -> bool {
        let naming = Naming::of(self.field());
        if naming == Naming::Nothing || !self.kind().is_scalar() {
            return false;
        }
        let labels = self.as_labels();
        let (levels, counts) = (labels.levels(), labels.counts());
        let present: usize = counts.iter().sum();
        let has_fraction =
            |level: &String| level.contains('.') && level.parse().is_ok_and(|x: f64| x.fract() != 0.0);
        let is_flag = present > 2 && levels.iter().all(|level| truth_of(level).is_some());
        let is_mostly_distinct = present > 1 && levels.len() * 2 > present;
        let is_many = levels.len() >= LEAST_EVIDENCE;
        match naming {
            Naming::PersonId | Naming::BirthDate => true,
            _ if is_flag || levels.iter().any(has_fraction) => false,
            Naming::Person => {
                let has_digits = levels.iter().all(|level| level.contains(|c: char| c.is_ascii_digit()));
                is_mostly_distinct || levels.len() >= if has_digits { 3 } else { 5 }
            }
            Naming::Numbered => {
                let is_long = levels.len() > 5 * LEAST_EVIDENCE || !self.field().may_count_within_patients();
                is_mostly_distinct || is_many && is_long && is_evenly_spread(&counts)
            }
            _ => {
                let are_details = levels.len() >= 5 && levels.iter().all(|level| level.len() > 2);
                is_mostly_distinct || is_many || are_details || levels.iter().all(|level| level.contains('@'))
            }
        }
    }

    fn as_labels(&self) -> Cow<'_, Labels> {
        self.labels().map_or_else(|| Cow::Owned(self.to_labels()), Cow::Borrowed)
    }

    fn repeats(&self) -> bool {
        self.as_labels().counts().into_iter().any(|count| count > 1)
    }

    /// The cells, if all are there, are whole numbers, and each `follows` on the one before.
    fn whole_numbers(&self, follows: impl Fn(&f64, &f64) -> bool) -> Option<&[f64]> {
        let (Kind::Numeric, Cells::Numbers(numbers)) = (self.kind(), self.cells()) else { return None };
        let fits =
            |pair: &[f64]| follows(&pair[0], &pair[1]) && pair.iter().all(|number| number.fract() == 0.0);
        (numbers.len() >= LEAST_EVIDENCE && numbers.windows(2).all(fits)).then_some(numbers)
    }

    /// A measurement that often rises by one also has ties, and a row number has none.
    fn is_row_number(&self, is_first: bool) -> bool {
        let Some(numbers) = self.whole_numbers(f64::ne).filter(|_| !self.field().is_named_like_ladder())
        else {
            return false;
        };
        let rises = numbers.windows(2).filter(|pair| pair[0] < pair[1]).count();
        let falls = numbers.len() - 1 - rises;
        let mut sorted = numbers.to_vec();
        sorted.sort_unstable_by(f64::total_cmp);
        if sorted.windows(2).any(|pair| pair[0] == pair[1]) {
            return false;
        }
        let steps_of_one = sorted.windows(2).filter(|pair| pair[1] - pair[0] == 1.0).count();
        let is_in_order = rises.min(falls) * 10 <= numbers.len();
        if self.field().is_named_like_row_number() {
            return is_in_order || steps_of_one * 2 >= numbers.len();
        }
        let counts_from_one = sorted[0] == 1.0 && steps_of_one + 1 == numbers.len();
        steps_of_one + 1 >= LEAST_EVIDENCE && (is_in_order || is_first && counts_from_one)
    }

    /// Whether it numbers runs of rows, as 1, 1, 1, 2, 2, 3 or as `P01`, `P01`, `P02`, and another of the
    /// `columns` stays the same within each run, as a patient's sex does.
    fn numbers_patients(&self, columns: &[Column]) -> bool {
        let serials: Cow<[f64]> = match (self.whole_numbers(f64::le), self.labels().and_then(serial_numbers))
        {
            (Some(numbers), _) => numbers.into(),
            (_, Some(serials)) => serials.into(),
            _ => return false,
        };
        if !serials.is_sorted() || self.field().is_named_like_ladder() {
            return false;
        }
        let counts: Vec<usize> = serials.chunk_by(|a, b| a == b).map(<[f64]>::len).collect();
        let steps_of_one = serials.windows(2).filter(|pair| pair[1] - pair[0] == 1.0).count();
        let is_constant_in_runs = |other: &Column| {
            let mut changes = 0;
            for row in 1..serials.len() {
                match (other.get(row - 1) == other.get(row), serials[row - 1] == serials[row]) {
                    (false, true) => return false,
                    (false, false) => changes += 1,
                    _ => {}
                }
            }
            // A column that seldom changes may be derived from this one, and one that never repeats may name it.
            changes * 4 >= counts.len() && other.as_labels().levels().len() < counts.len()
        };
        steps_of_one >= LEAST_EVIDENCE.max(counts.len() / 2)
            && serials.len() >= counts.len() + 2 * LEAST_EVIDENCE
            && is_evenly_spread(&counts)
            && columns.iter().filter(|other| other.kind().is_scalar()).any(is_constant_in_runs)
    }

    /// Whether many words each stand on a few rows, in any order, and a measurement among the `columns`
    /// stays the same on those rows, as a patient's age at entry does.
    fn names_patients(&self, columns: &[Column]) -> bool {
        let (Kind::Nominal, Some(labels)) = (self.kind(), self.labels()) else { return false };
        let (levels, counts) = (labels.levels(), labels.counts());
        let rows: usize = counts.iter().sum();
        let is_fixed_for_each = |other: &Column| {
            let Cells::Numbers(numbers) = other.cells() else { return false };
            let (mut firsts, mut repeats) = (vec![None; levels.len()], 0);
            for (row, &number) in numbers.iter().enumerate().filter(|(_, number)| !number.is_nan()) {
                let Some(code) = labels.code(row) else { continue };
                match firsts[code].replace(number) {
                    Some(earlier) if earlier != number => return false,
                    earlier => repeats += usize::from(earlier.is_some()),
                }
            }
            let distinct: HashSet<u64> = firsts.iter().flatten().map(|number| number.to_bits()).collect();
            repeats >= LEAST_EVIDENCE && distinct.len() * 2 >= LEAST_EVIDENCE
        };
        levels.len() >= LEAST_EVIDENCE
            && rows <= levels.len() * MOST_ROWS_OF_A_NAME
            && is_evenly_spread(&counts)
            && !self.field().is_named_like_code()
            && !levels.iter().all(|level| is_diagnosis_code(level))
            && columns.iter().any(is_fixed_for_each)
    }

    /// Whether nine in ten patients have a word of their own.
    fn hardly_repeats(&self, groups: Option<&[usize]>) -> bool {
        let (Kind::Nominal, Some(labels)) = (self.kind(), self.labels()) else { return false };
        let levels = labels.levels();
        let are_codes =
            || levels.iter().all(|level| is_diagnosis_code(level)) && serial_numbers(labels).is_none();
        if levels.len() < LEAST_EVIDENCE || are_codes() {
            return false;
        }
        let cells = (0..self.len()).filter_map(|row| Some((row, labels.code(row)?)));
        let uses = match groups {
            Some(groups) => cells.map(|(row, code)| (groups[row], code)).collect::<HashSet<_>>().len(),
            None => cells.count(),
        };
        levels.len() * 10 >= uses * 9
    }

    fn guessed_as(&self, role: Role) -> Result<Self> {
        let mut field = self.field().clone().role(role);
        field.basis = Basis::Guessed;
        self.with_field(field)
    }

    /// Of several identifiers the patient's has the best name, and then the fewest values.
    fn standing(&self) -> (Naming, Reverse<usize>) {
        (Naming::of(self.field()).min(Naming::Person), Reverse(self.as_labels().levels().len()))
    }

    fn is_open(&self) -> bool {
        let field = self.field();
        (field.basis, field.role) == (Basis::Open, Role::Criterion)
            && matches!(field.kind, Kind::Numeric | Kind::Date | Kind::Nominal)
    }

    fn has_declared(&self, role: Role) -> bool {
        self.field().role == role && self.field().basis != Basis::Guessed
    }
}

/// No value holds more than a tenth of the rows.
fn is_evenly_spread(counts: &[usize]) -> bool {
    counts.iter().max().is_some_and(|most| most * 10 <= counts.iter().sum())
}

/// Each row's number, where all labels are one prefix and a number.
fn serial_numbers(labels: &Labels) -> Option<Vec<f64>> {
    let prefix = labels.levels().first()?.trim_end_matches(|c: char| c.is_ascii_digit());
    let number = |level: &String| Some(level.strip_prefix(prefix)?.parse::<u64>().ok()? as f64);
    Some(labels.spread(&labels.levels().iter().map(number).collect::<Option<Vec<f64>>>()?))
}

/// Like `I10`, `E11.9` or `250.01`.
fn is_diagnosis_code(label: &str) -> bool {
    let (stem, detail) = label.split_once('.').unwrap_or((label, ""));
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    stem.len() == 3 && stem.get(1..).is_some_and(is_digits) && detail.len() <= 4
}

impl Table {
    /// The same table as a model or repository should see it.
    ///
    /// Identifiers, row numbers, personal details and words that hardly ever repeat are no longer criteria.
    /// The identifier that stands for the patient becomes the [group](Role::Group) if it repeats. Categories
    /// that differ only in letter case [become one](Labels::merged). Each change has a note.
    ///
    /// A column that was declared keeps its role. Each column is judged once, so a second call changes
    /// nothing, even on some of the rows.
    ///
    /// ```
    /// use sain_core::{Column, Table};
    /// let table = Table::new([Column::numeric("patient_id", [7.0, 7.0, 9.0]), Column::numeric("cd4", [410.0, 380.0, 95.0])])?
    ///     .identified()?;
    /// assert_eq!((table.criteria().columns().len(), table.groups()), (1, Some(vec![0, 0, 1])));
    /// # Ok::<(), sain_core::Error>(())
    /// ```
    pub fn identified(&self) -> Result<Self> {
        if self.is_identified {
            return Ok(self.clone());
        }
        let mut table = self.clone();
        table.leave_out_identifiers()?;
        table.choose_group()?;
        let groups = table.groups();
        for at in 0..table.columns.len() {
            let column = &table.columns[at];
            if column.is_open() && column.hardly_repeats(groups.as_deref()) {
                table.leave_out(at, "holds words that hardly ever repeat", "as categories or as text ")?;
            } else {
                table.settle(at)?;
            }
        }
        table.is_identified = true;
        Ok(table)
    }

    fn leave_out_identifiers(&mut self) -> Result<()> {
        for at in 0..self.columns.len() {
            let column = &self.columns[at];
            if column.is_open() && column.looks_like_id() {
                let is_birth = Naming::of(column.field()) == Naming::BirthDate;
                self.leave_out(
                    at,
                    if is_birth { "is a date of birth" } else { "looks like an identifier" },
                    "",
                )?;
            }
        }
        // The values alone are too little to take a table's last criterion.
        let mut criteria =
            self.columns.iter().filter(|column| column.field().role == Role::Criterion).count();
        for at in 0..self.columns.len() {
            let column = &self.columns[at];
            if criteria < 2 || !column.is_open() {
                continue;
            } else if column.is_row_number(at == 0) {
                self.leave_out(at, "numbers the rows", "")?;
                criteria -= 1;
            } else if column.numbers_patients(&self.columns) || column.names_patients(&self.columns) {
                self.leave_out(at, "looks like an identifier", "")?;
                self.columns[at] = self.columns[at].guessed_as(Role::Group)?;
                criteria -= 1;
            }
        }
        Ok(())
    }

    fn leave_out(&mut self, at: usize, reason: &str, way: &str) -> Result<()> {
        self.columns[at] = self.columns[at].guessed_as(Role::Ignored)?;
        let name = self.columns[at].name();
        self.notes.push(format!("column {name:?} {reason} and is left out; declare it {way}to use it"));
        Ok(())
    }

    /// Leaves one guessed group at most, and none beside a declared one.
    fn choose_group(&mut self) -> Result<()> {
        let is_declared = self.columns.iter().any(|column| column.has_declared(Role::Group));
        let has_person = self.columns.iter().any(|column| match column.field().role {
            Role::Key => true,
            Role::Ignored | Role::Group => column.field().is_named_like_patient(),
            _ => false,
        });
        // Two patients may share a name, so it stands in only where they have no identifier.
        let weakest = if has_person { Naming::Numbered } else { Naming::Contact };
        let guessed: Vec<usize> = (0..self.columns.len())
            .filter(|&at| self.columns[at].field().basis == Basis::Guessed)
            .filter(|&at| matches!(self.columns[at].field().role, Role::Ignored | Role::Group))
            .collect();
        let candidates = guessed.iter().copied().filter(|&at| match &self.columns[at] {
            _ if is_declared => false,
            column if column.field().role == Role::Group => true,
            column => Naming::of(column.field()) >= weakest && column.repeats(),
        });
        let chosen = candidates.min_by_key(|&at| Reverse(self.columns[at].standing()));
        for at in guessed {
            let role = if Some(at) == chosen { Role::Group } else { Role::Ignored };
            if self.columns[at].field().role != role {
                self.columns[at] = self.columns[at].guessed_as(role)?;
            }
        }
        if !is_declared {
            let note = |column: &&Column| format!("rows that share a {} are one patient's", column.name());
            let notes: Vec<String> = self.grouping_columns().iter().map(note).collect();
            self.notes.retain(|earlier| !notes.contains(earlier));
            self.notes.extend(notes);
        }
        Ok(())
    }

    /// Closes the guessing about a column, and gives each of its categories one spelling.
    fn settle(&mut self, at: usize) -> Result<()> {
        let column = &mut self.columns[at];
        let mut field = column.field().clone();
        if field.basis == Basis::Open {
            field.basis = Basis::Settled;
            *column = column.with_field(field.clone())?;
        }
        if matches!(field.role, Role::Criterion | Role::Outcome)
            && matches!(field.kind, Kind::Nominal | Kind::Boolean)
            && let Some(Cow::Owned(merged)) = column.labels().map(Labels::merged)
        {
            self.notes.push(format!(
                "column {:?} spells some categories in several ways, which count as one",
                field.name
            ));
            *column = Column::new(field, Cells::Labels(merged))?;
        }
        Ok(())
    }

    /// The column that says whose row it is, whether or not it repeats: the group, else the key, else
    /// the identifier that [was left out](Self::identified) and is named most like a patient's.
    pub fn patient_column(&self) -> Option<&Column> {
        let left_out = self.columns.iter().filter(|column| {
            column.field().role == Role::Ignored
                && column.field().is_named_like_patient()
                && column.looks_like_id()
        });
        let grouping = self.grouping_columns().into_iter().min_by_key(|column| Reverse(column.standing()));
        grouping
            .or_else(|| self.column_with_role(Role::Key))
            .or_else(|| left_out.min_by_key(|column| Reverse(column.standing())))
    }

    /// A declared group stands alone. A patient's identifier groups the rows even if it is ignored.
    fn grouping_columns(&self) -> Vec<&Column> {
        let is_declared = self.columns.iter().any(|column| column.has_declared(Role::Group));
        let groups = |column: &&Column| match column.field().role {
            _ if is_declared => column.has_declared(Role::Group),
            Role::Group => true,
            Role::Key => column.repeats(),
            Role::Ignored => {
                column.has_declared(Role::Ignored)
                    && column.field().is_named_like_patient()
                    && column.looks_like_id()
                    && column.repeats()
            }
            Role::Criterion | Role::Outcome => false,
        };
        self.columns.iter().filter(groups).collect()
    }

    /// Each row's patient, numbered from 0 in the order of first appearance, if the table has a
    /// [group](Role::Group) or a key that repeats. A row with neither shares its number with nobody.
    pub fn groups(&self) -> Option<Vec<usize>> {
        let columns = self.grouping_columns();
        if columns.is_empty() {
            return None;
        }
        let mut sets = DisjointSets::new(self.len());
        columns.into_iter().for_each(|column| sets.join_equal(&column.as_labels()));
        Some(sets.numbered())
    }
}
