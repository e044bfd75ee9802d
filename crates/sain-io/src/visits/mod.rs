//! From dated rows to one record for each patient, as known at a given time.

mod events;
mod hindsight;
mod patients;
mod record;
mod variable;

use std::path::Path;

use events::Events;
use sain_core::{Column, Error, Field, Kind, Result, Role, Schema, Table, Target, Value};

use crate::schema_file::Declaration;
use crate::{Reader, SchemaFile};

/// Small enough to stay in the cache while it is summarised.
const PART_ROWS: usize = 1 << 15;

/// Turns visits or events into one record for each patient, from what was known at a given time.
///
/// A number `x` gives `x_first`, `x_last`, `x_mean`, `x_min`, `x_max`, `x_slope`, `x_count` and `x_since`.
/// A category gives `x_last`, and the set `x_seen`. No later row can reach the record.
///
/// ```
/// use sain_core::Target;
/// use sain_io::{Reader, Visits};
///
/// let visits = Reader::new().read_bytes("mrn,month,cd4,months,died\n7,0,300,20,1\n7,6,240,20,1\n7,12,90,20,1\n")?;
/// let records = Visits::new("mrn", "month", 6).target(&Target::survival("months", "died")).summarise(&visits)?;
/// let patient = records.record(0);
/// assert_eq!((patient.get("cd4_last"), patient.get("cd4_slope")), (Some(&240.into()), Some(&(-10).into())));
/// assert_eq!(patient.get("months"), Some(&14.into()));
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Visits {
    key: String,
    when: String,
    as_of: String,
    variable: Option<String>,
    values: Vec<String>,
    window: Option<f64>,
    takes_undated: bool,
    patients: Option<Table>,
    like: Option<Schema>,
    reader: Reader,
}

impl Visits {
    /// Rows whose column `key` names the patient, and whose column `when` holds a number or a date.
    /// Rows up to and including `as_of` count. It is a number, a date, or a column of the [patients](Self::patients).
    pub fn new(key: impl Into<String>, when: impl Into<String>, as_of: impl ToString) -> Self {
        Self {
            key: key.into(),
            when: when.into(),
            as_of: as_of.to_string(),
            variable: None,
            values: Vec::new(),
            window: None,
            takes_undated: false,
            patients: None,
            like: None,
            reader: Reader::new(),
        }
    }

    /// Each row is one event: the column `variable` says what was recorded, and the first of the columns
    /// `values` that is filled holds its value. An event with no value is a code that was seen.
    pub fn long<S: Into<String>>(
        self,
        variable: impl Into<String>,
        values: impl IntoIterator<Item = S>,
    ) -> Self {
        Self { variable: Some(variable.into()), values: values.into_iter().map(Into::into).collect(), ..self }
    }

    /// Looks back no further than this, in the unit of the times, which for dates is a day.
    pub fn window(self, length: f64) -> Self {
        Self { window: Some(length), ..self }
    }

    /// Counts a row with no time as recorded at the as-of time, as suits MEDS's static facts.
    /// By default such a row is left out, since it may be a later one.
    pub fn undated(self) -> Self {
        Self { takes_undated: true, ..self }
    }

    /// Takes the layout, limits, outcome and declarations of `reader`. A declaration may name a column of
    /// either table, or a variable. It replaces what [`Self::target`] has set.
    pub fn reader(self, reader: Reader) -> Self {
        Self { reader, ..self }
    }

    /// Names the outcome, which is in the patients' table or is repeated on a patient's rows. For survival,
    /// only patients still at risk are kept, and their time is counted from the as-of time.
    pub fn target(self, target: &Target) -> Self {
        Self { reader: self.reader.target(target), ..self }
    }

    /// Gives a record to just these patients, in this order, with the table's other columns beside the summaries.
    pub fn patients(self, patients: &Table) -> Self {
        Self { patients: Some(patients.clone()), ..self }
    }

    /// Reads the [patients](Self::patients) from a file, with the reader and outcome that are set so far.
    pub fn read_patients(self, path: impl AsRef<Path>) -> Result<Self> {
        let mut reader = self.reader.clone();
        (reader.declared.format.sheet, reader.declared.format.skip_rows) = (None, None);
        let patients = self.patients_reader(reader.beside(&path)?).read(path)?;
        Ok(self.patients(&patients))
    }

    /// The same from Arrow batches.
    #[cfg(feature = "arrow")]
    pub fn patients_from_arrow(self, batches: impl arrow_array::RecordBatchReader) -> Result<Self> {
        let patients = self.patients_reader(self.reader.clone()).read_arrow(batches)?;
        Ok(self.patients(&patients))
    }

    /// Gives the criteria of `schema`, such as a model's, even where these patients lack a variable.
    pub fn like(self, schema: &Schema) -> Self {
        Self { like: Some(schema.clone()), ..self }
    }

    /// The records of the rows in a table.
    pub fn summarise(&self, rows: &Table) -> Result<Table> {
        let mut rows =
            rows.clone().with_role(&self.key, Role::Key)?.with_role(&self.when, Role::Criterion)?;
        if self.variable.is_none() {
            rows = rows.identified()?;
        }
        let mut events = Events::new(self)?;
        events.add(&rows)?;
        record::records(events)
    }

    /// The records of the rows in a file. Parquet is streamed, so that memory is taken by the result alone.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Table> {
        let reader = self.rows_reader(self.reader.clone().beside(&path)?);
        let mut events = Events::new(self)?;
        reader.read_in_parts(&path, PART_ROWS, |part| {
            events.add(&part).map_err(|error| error.in_file(&path))
        })?;
        record::records(events)
    }

    /// The records of the rows in a stream of Arrow batches, of which one at a time is held.
    #[cfg(feature = "arrow")]
    pub fn read_arrow(&self, batches: impl arrow_array::RecordBatchReader) -> Result<Table> {
        let mut events = Events::new(self)?;
        self.rows_reader(self.reader.clone())
            .read_arrow_in_parts(batches, PART_ROWS, &mut |part| events.add(&part))?;
        record::records(events)
    }

    /// The schema file of these records. With it beside them, a few patients' records serve as queries
    /// even if they lack some of a model's variables.
    pub fn schema_file(&self, records: &Table) -> SchemaFile {
        let mut schema = SchemaFile::of(records);
        (schema.target, schema.format.from_visits) = (self.reader.declared.target.clone(), Some(true));
        schema
    }

    fn rows_reader(&self, reader: Reader) -> Reader {
        let mut reader = self.sharing(reader).role(&self.when, Role::Criterion);
        if let Some(variable) = &self.variable {
            reader = reader.categorical([variable]);
            let mixed = Declaration { is_mixed: true, ..Declaration::default() };
            reader.declared.columns.extend(self.values.iter().map(|name| (name.clone(), mixed.clone())));
            reader.reads_only_declared = true;
        }
        reader
    }

    fn patients_reader(&self, reader: Reader) -> Reader {
        self.sharing(reader).role(&self.as_of, Role::Criterion)
    }

    /// A reader of one of the two tables, either of which may hold the outcome, as numbers or as dates.
    fn sharing(&self, mut reader: Reader) -> Reader {
        let target = reader.declared.target.take();
        reader.shares_declarations = true;
        let outcomes = target.iter().flat_map(Target::columns);
        outcomes.fold(reader, |reader, name| reader.role(name, Role::Outcome)).key(&self.key)
    }

    /// All that is declared about a column or a variable.
    fn declared(&self, name: &str) -> Declaration {
        let mut all = Declaration::default();
        for (_, later) in
            self.reader.declared.columns.iter().filter(|(own, _)| own.eq_ignore_ascii_case(name))
        {
            all.update(later);
            all.missing.extend_from_slice(&later.missing);
        }
        all
    }

    fn outcome_names(&self) -> Vec<&str> {
        self.reader.declared.target.iter().flat_map(Target::columns).collect()
    }

    /// Whether a column has a part in the recipe, and so is no criterion.
    fn uses(&self, name: &str) -> bool {
        let mut names = [&*self.key, &self.when, &self.as_of].into_iter().chain(self.outcome_names());
        names.any(|own| own.eq_ignore_ascii_case(name))
    }
}

/// The table with each criterion of `schema`. One that it lacks was never seen in these patients.
pub(crate) fn with_unseen(table: &Table, schema: &Schema) -> Result<Table> {
    let names: std::collections::HashSet<String> =
        table.columns().iter().map(|it| it.name().to_lowercase()).collect();
    let is_unseen =
        |field: &&Field| field.role == Role::Criterion && !names.contains(&field.name.to_lowercase());
    let mut columns = table.columns().to_vec();
    for field in schema.fields().iter().filter(is_unseen) {
        let value = match field.kind {
            Kind::Set => Value::set([""; 0]),
            Kind::Numeric if field.name.ends_with("_count") => 0.into(),
            _ => Value::Missing,
        };
        columns.push(Column::from_values(field.clone(), vec![value; table.len()])?);
    }
    match columns.get(table.columns().len()).map(|first| first.name().to_owned()) {
        Some(first) => {
            let count = columns.len() - table.columns().len();
            Ok(table.with_columns(columns)?.with_note(format!(
                "{count} criteria, such as {first:?}, are of variables that these visits lack"
            )))
        }
        None => Ok(table.clone()),
    }
}

/// A column as numbers or dates. One of words may hold either.
fn as_times(column: &Column) -> Result<Column> {
    if column.kind().holds_numbers() {
        return Ok(column.clone());
    }
    let converted = |kind| column.with_field(Field::new(column.name(), kind));
    converted(Kind::Numeric).or_else(|_| converted(Kind::Date))
}

/// Refuses to compare dates with numbers. A column with no value is either.
fn check_clock(times: &Column, are_dates: bool, other: &str) -> Result<()> {
    if (*times.kind() == Kind::Date) == are_dates || times.missing_count() == times.len() {
        return Ok(());
    }
    let problem = format!("it holds {} values, unlike {other}", times.kind());
    Err(Error::data(problem, "give all times as dates, or all as numbers from one start")
        .in_column(times.name()))
}
