//! Numbers the patients, and knows the time up to which each one's rows count.

use std::collections::HashMap;

use foldhash::fast::RandomState;
use sain_core::{Cells, Column, DateReadings, Error, Kind, Result, Role, Table, label_key};

use super::{Visits, as_times};

/// The number of a row that is nobody's, or is of a patient who was not asked for.
pub(super) const NOBODY: u32 = u32::MAX;

pub(super) struct Patients {
    /// The patients' own table, which closes their list.
    pub table: Option<Table>,
    pub keys: Vec<String>,
    /// Each patient's as-of time, or NaN.
    pub as_of: Vec<f64>,
    /// Whether the times are dates.
    pub are_dated: bool,
    common_as_of: f64,
    by_key: HashMap<String, u32, RandomState>,
    /// The same for keys that come as numbers, which saves spelling them.
    by_bits: HashMap<u64, u32, RandomState>,
}

impl Patients {
    pub(super) fn new(visits: &Visits) -> Result<Self> {
        let table =
            visits.patients.clone().map(|table| table.with_role(&visits.key, Role::Key)?.identified());
        let table = table.transpose()?;
        let own_times =
            table.as_ref().and_then(|table| table.column(&visits.as_of).ok()).map(as_times).transpose()?;
        let number = visits.as_of.trim().parse().ok().filter(|number: &f64| number.is_finite());
        let (common_as_of, are_dated) = match (&own_times, number, DateReadings::of(&visits.as_of).clear()) {
            (Some(times), ..) => (f64::NAN, *times.kind() == Kind::Date),
            (_, Some(number), _) => (number, false),
            (.., Some(day)) => (day, true),
            _ => {
                let expected = "a number, a date such as 2024-12-31, or a column of the patients";
                return Err(Error::parameter("the as-of time", &visits.as_of, expected));
            }
        };
        let mut patients = Self {
            table: None,
            keys: Vec::new(),
            as_of: Vec::new(),
            are_dated,
            common_as_of,
            by_key: HashMap::default(),
            by_bits: HashMap::default(),
        };
        if let Some(table) = &table {
            let keys = table.column(&visits.key)?;
            if let Some(row) =
                patients.of(keys)?.into_iter().zip(0..).position(|(patient, row)| patient != row)
            {
                let error =
                    Error::data("the key is missing or repeats", "give the patients' table one row for each");
                return Err(error.in_column(keys.name()).in_row(row));
            }
        }
        if let Some(times) = own_times.as_ref().and_then(Column::numbers) {
            patients.as_of = times.into_owned();
        }
        Ok(Self { table, ..patients })
    }

    pub(super) fn len(&self) -> usize {
        self.keys.len()
    }

    /// Each row's patient.
    pub(super) fn of(&mut self, keys: &Column) -> Result<Vec<u32>> {
        let Cells::Numbers(numbers) = keys.cells() else {
            let labels = keys.to_labels();
            let mut by_level = vec![None; labels.levels().len()];
            let patient = |row| match labels.code(row) {
                Some(code) => *by_level[code].get_or_insert_with(|| self.named(&labels.levels()[code])),
                None => NOBODY,
            };
            return Ok((0..labels.len()).map(patient).collect());
        };
        let mut patients = Vec::with_capacity(numbers.len());
        for run in numbers.chunk_by(|a, b| a == b) {
            let patient = match self.by_bits.get(&run[0].to_bits()) {
                Some(&patient) => patient,
                None => self.numbered(keys, patients.len(), run[0])?,
            };
            patients.resize(patients.len() + run.len(), patient);
        }
        Ok(patients)
    }

    #[cold]
    fn numbered(&mut self, keys: &Column, row: usize, number: f64) -> Result<u32> {
        let key = keys.select(&[row]).with_field(keys.field().clone().role(Role::Key))?.to_labels();
        let patient = key.get(0).map_or(NOBODY, |key| self.named(key));
        self.by_bits.insert(number.to_bits(), patient);
        Ok(patient)
    }

    fn named(&mut self, key: &str) -> u32 {
        match self.by_key.get(label_key(key)) {
            Some(&patient) => patient,
            None if self.table.is_some() => NOBODY,
            None => {
                self.by_key.insert(label_key(key).to_owned(), self.keys.len() as u32);
                self.keys.push(key.to_owned());
                self.as_of.push(self.common_as_of);
                self.keys.len() as u32 - 1
            }
        }
    }
}
