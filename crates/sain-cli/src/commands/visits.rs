//! `sain visits`.

use std::path::PathBuf;

use clap::Args;
use sain::io::Visits;
use sain::{Export, Role};

use crate::args::Reading;
use crate::failure::{Failure, Result};
use crate::output::{Output, counted, notes};

#[derive(Args)]
pub(crate) struct Summarise {
    /// A table with a row for each visit or event; --key names its patient
    #[arg(value_name = "DATA")]
    path: PathBuf,
    /// The column of times or dates
    #[arg(long, value_name = "COL")]
    when: String,
    /// Rows up to this time count: a number, a date, or a column of --patients
    #[arg(long, value_name = "T", allow_hyphen_values = true)]
    as_of: String,
    /// Where to write the records as CSV; their schema file is written beside them
    #[arg(short, long, value_name = "OUT.csv")]
    output: PathBuf,
    /// Overwrite those files
    #[arg(long)]
    force: bool,
    /// The column that says what each row recorded [default: each column is a variable]
    #[arg(long, value_name = "COL")]
    variable: Option<String>,
    /// The column of that variable's values; of several, the first that is filled
    #[arg(long, value_name = "COL", value_delimiter = ',', requires = "variable")]
    value: Vec<String>,
    /// A table with one row for each patient, whose columns join the record
    #[arg(long, value_name = "FILE")]
    patients: Option<PathBuf>,
    /// Look back no further than this; with dates, in days
    #[arg(long, value_name = "LENGTH", visible_alias = "look-back")]
    window: Option<f64>,
    /// Count rows with no time as known
    #[arg(long)]
    undated: bool,
    /// Columns that were known at the time, though they seem to tell of the follow-up
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    keep: Vec<String>,
    #[command(flatten)]
    reading: Reading,
}

impl Summarise {
    pub(crate) fn run(&self, out: &mut Output) -> Result<()> {
        let key =
            self.reading.columns.key.as_ref().ok_or_else(|| Failure::usage("name the patient: --key COL"))?;
        let export = Export::to(&self.output).overwrite(self.force).made_from(&self.path);
        let export = self.patients.iter().fold(export, Export::made_from);
        export.check()?;

        let reader = self.reading.layout.for_first(self.reading.reader()?).beside(&self.path)?;
        let reader = self.keep.iter().fold(reader, |reader, name| reader.role(name, Role::Criterion));
        let mut visits = Visits::new(key, &self.when, &self.as_of).reader(reader);
        if let Some(variable) = &self.variable {
            visits = visits.long(variable, &self.value);
        }
        if self.undated {
            visits = visits.undated();
        }
        let visits = self.window.into_iter().fold(visits, Visits::window);
        let visits = self.patients.iter().try_fold(visits, Visits::read_patients)?;

        let records = visits.read(&self.path)?;
        notes(records.notes());
        export.save(&records, &visits.schema_file(&records))?;
        let (patients, criteria) = (records.len(), records.criteria().columns().len());
        let sentence = format!(
            "wrote {} with {criteria} criteria to {}",
            counted(patients, "patient"),
            self.output.display()
        );
        out.done(sentence, &[("patients", patients as u64), ("criteria", criteria as u64)])
    }
}
