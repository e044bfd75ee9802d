//! The flags that `evaluate` and `compare` share.

use std::path::PathBuf;

use clap::Args;
use sain::report::ValidationReport;
use sain::{ModelFile, Recipe, Study};

use super::{Data, Report, at_least_one, command_line, share};
use crate::failure::{Failure, Result};
use crate::output::notes;

fn column_and_value(text: &str) -> std::result::Result<(String, String), &'static str> {
    let parts = text.split_once('=').filter(|(column, value)| !column.is_empty() && !value.is_empty());
    parts
        .map(|(column, value)| (column.to_owned(), value.to_owned()))
        .ok_or("give a column and a value, such as year=2020")
}

#[derive(Args)]
#[command(next_help_heading = "Validation")]
pub(crate) struct Validation {
    /// The number of stratified folds, or `loo` to leave one out [default: 10]
    #[arg(long, value_name = "N|loo")]
    folds: Option<String>,
    /// Test once, on this share of the records
    #[arg(long, value_name = "SHARE", conflicts_with = "folds", value_parser = share)]
    hold_out: Option<f64>,
    /// Split this many times, each with another shuffle
    #[arg(long, value_name = "N", value_parser = at_least_one)]
    repeats: Option<usize>,
    /// Split groups and copies at random; scores are then too high wherever rows are related
    #[arg(long)]
    random_folds: bool,
    /// Fit on all of DATA, and score on this outside cohort instead of folds
    #[arg(long, visible_alias = "outside", value_name = "FILE", conflicts_with = "split_at")]
    test: Option<PathBuf>,
    /// Fit on the records before V, and score on those from V on; or, for a site, on V alone
    #[arg(long, value_name = "COL=V", value_parser = column_and_value)]
    split_at: Option<(String, String)>,
    /// The risk from which a record is called positive [default: the likeliest class]
    #[arg(long, value_name = "P", value_parser = share)]
    threshold: Option<f64>,
    /// The positive class [default: the one that names a finding, else the rarer]
    #[arg(long, value_name = "CLASS")]
    positive: Option<String>,
    /// Also score the records of each value of these columns, which may be ignored ones
    #[arg(long, visible_alias = "subgroup", value_name = "A,B", value_delimiter = ',')]
    subgroups: Vec<String>,
    /// The bootstrap resamples behind the intervals [default: 1000, fewer on large cohorts]
    #[arg(long, value_name = "N", value_parser = at_least_one)]
    resamples: Option<usize>,
    /// The unit of follow-up in the report, such as days [default: any in the time column's name]
    #[arg(long, value_name = "UNIT", requires = "report")]
    time_unit: Option<String>,
    #[command(flatten)]
    report: Report,
}

impl Validation {
    /// The settings, checked along with the report's path before any file is read.
    fn checked(&self, data: &Data) -> Result<sain::Validation> {
        let validation = sain::Validation {
            folds: self.folds.clone().map(Into::into),
            hold_out: self.hold_out,
            repeats: self.repeats,
            random_folds: self.random_folds,
            split_at: self.split_at.clone(),
            threshold: self.threshold,
            positive: self.positive.clone(),
            subgroups: self.subgroups.clone(),
            resamples: self.resamples,
            time_unit: self.time_unit.clone(),
        };
        validation.check(self.test.is_some())?;
        self.report.check(self.test.iter().chain([&data.path]))?;
        Ok(validation)
    }

    pub(crate) fn study(&self, data: &Data, recipe: &Recipe) -> Result<Study<'static>> {
        let validation = self.checked(data)?;
        let opened = data.open_with(|reader| validation.keeping(reader))?;
        let outside = self
            .test
            .as_ref()
            .map(|path| opened.outside(path, &validation.keeping_outside(opened.next_reader())))
            .transpose()?;
        let study = Study::new(&opened, outside.as_ref(), &validation, recipe)?;
        notes(study.notes());
        Ok(study)
    }

    pub(crate) fn study_of<'a>(
        &self,
        file: &'a ModelFile,
        data: &Data,
        recipe: &Recipe,
    ) -> Result<Study<'a>> {
        let untested =
            || Failure::usage("a saved model is scored on new patients; name their file with --test");
        let (validation, path) = (self.checked(data)?, self.test.as_ref().ok_or_else(untested)?);
        let reader = validation.keeping_outside(data.reading.layout.for_first(data.reading.reader()?));
        let study = Study::of_model(file, &file.outside(path, &reader)?, &validation, recipe)?;
        notes(study.notes());
        Ok(study)
    }

    pub(crate) fn write_report(&self, report: ValidationReport) -> Result<()> {
        self.report.write(|| Ok(report.command(command_line()).render()))
    }
}
