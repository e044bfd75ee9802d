//! An evaluation or a comparison, from the records and a recipe to the scores and the report.

use std::collections::HashSet;
use std::path::Path;

use sain_core::{
    Cohort, Error, Field, Kind, Model, ParameterValue, Result, Role, Schema, Table, Target, Task,
};
use sain_eval::{Comparison, Contenders, Evaluation, Evaluator, Folds};
use sain_index::{check_output, write_output};
use sain_io::Reader;
use serde::{Deserialize, Serialize};

use crate::{Dataset, Method, ModelFile, Recipe};

const PREDICTIONS: &str = "a table of an evaluation's predictions";

/// How a [`Study`] tests a method. The default is 10 stratified folds. The level, the horizon and the seed are the recipe's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Validation {
    /// The number of folds, or the word `loo` to leave one patient out at a time.
    pub folds: Option<ParameterValue>,
    /// The share of the records to test on once, in place of folds.
    pub hold_out: Option<f64>,
    /// How many times to split, each with another shuffle.
    pub repeats: Option<usize>,
    /// Whether folds may split a patient's rows. Scores are then too high.
    pub random_folds: bool,
    /// The column and the value of a [split by time or site](Evaluator::split_at), in place of folds.
    pub split_at: Option<(String, String)>,
    /// The risk from which a record is called positive.
    pub threshold: Option<f64>,
    /// The positive class.
    pub positive: Option<String>,
    /// The columns whose values are also scored on their own.
    pub subgroups: Vec<String>,
    /// The number of bootstrap resamples.
    pub resamples: Option<usize>,
    /// The unit of follow-up in the report, such as `days`.
    pub time_unit: Option<String>,
}

impl Validation {
    /// `reader`, changed so that it reads the columns of the subgroups and of a split even where it ignores them.
    /// An ignored one stays no criterion.
    pub fn keeping(&self, reader: Reader) -> Reader {
        let ignored = reader.declared_as(Role::Ignored);
        let is_ignored = |name: &&String| ignored.iter().any(|other| other.eq_ignore_ascii_case(name));
        let kept = Vec::from_iter(self.subgroups.iter().filter(is_ignored));
        // The evaluator leaves the split's column out itself, and needs to know whether it holds numbers.
        let split = self.split_at.as_ref().map(|(column, _)| column).filter(is_ignored);
        let reader = kept.into_iter().fold(reader, |reader, name| reader.role(name, Role::Outcome));
        split.into_iter().fold(reader, |reader, name| reader.role(name, Role::Criterion))
    }

    /// `reader`, changed so that it reads the subgroups' columns of an outside cohort, which need not be the model's.
    pub fn keeping_outside(&self, reader: Reader) -> Reader {
        self.subgroups.iter().fold(reader, |reader, name| reader.role(name, Role::Outcome))
    }

    /// Refuses settings that contradict each other, or an outside cohort if there is one.
    pub fn check(&self, has_outside: bool) -> Result<()> {
        let given = [
            ("folds", self.folds.is_some()),
            ("hold-out", self.hold_out.is_some()),
            ("repeats", self.repeats.is_some()),
            ("random-folds", self.random_folds),
            ("split-at", self.split_at.is_some()),
        ];
        let refuse = |names: &[&str], reason| match given
            .iter()
            .find(|(name, is_given)| *is_given && names.contains(name))
        {
            Some((name, _)) => Err(Error::inapplicable(name, format!("does not apply {reason}"))),
            None => Ok(()),
        };
        let names = given.map(|(name, _)| name);
        if has_outside {
            refuse(&names, "with an outside cohort")?;
        } else if self.split_at.is_some() {
            refuse(&names[..4], "to a split by time or site")?;
        } else if self.folds.is_some() {
            refuse(&["hold-out"], "with folds")?;
        }
        if self.folds()? == Folds::leave_one_out() {
            refuse(&["repeats"], "to leave-one-out")
        } else {
            Ok(())
        }
    }

    fn folds(&self) -> Result<Folds> {
        let Some(text) = self.folds.as_ref().map(ToString::to_string) else {
            return Ok(self.hold_out.map_or_else(Folds::new, Folds::hold_out));
        };
        match text.parse() {
            Ok(count @ 2..) => Ok(Folds::k_fold(count)),
            _ if text == "loo" => Ok(Folds::leave_one_out()),
            _ => Err(Error::parameter("the number of folds", text, "2 or more, or loo")),
        }
    }

    fn evaluator(&self, recipe: &Recipe, tested: &Table) -> Result<Evaluator> {
        let folds = self.repeats.into_iter().fold(self.folds()?, Folds::repeats);
        let evaluator = Evaluator::new().folds(if self.random_folds { folds.ungrouped() } else { folds });
        let evaluator =
            self.split_at.iter().fold(evaluator, |it, (column, value)| it.split_at(column, value));
        let evaluator = self.positive.iter().fold(evaluator, Evaluator::positive);
        let evaluator = self.threshold.into_iter().fold(evaluator, Evaluator::threshold);
        let evaluator = self.resamples.into_iter().fold(evaluator, Evaluator::resamples);
        let evaluator = recipe.number("level").into_iter().fold(evaluator, Evaluator::level);
        let evaluator = recipe.number("horizon").into_iter().fold(evaluator, Evaluator::horizon);
        Ok(evaluator
            .seed(recipe.seed)
            .progress(recipe.progress.clone())
            .subgroups(&self.subgroups)
            .subgroup_source(tested))
    }
}

#[derive(Clone, Debug)]
enum Subject<'a> {
    Recipe(Box<(Recipe, Cohort)>),
    Saved(&'a ModelFile),
}

/// The validation of a recipe or a saved model. Every front end evaluates and compares through one.
///
/// ```
/// use sain::eval::Measure;
/// use sain::prelude::*;
/// use sain::{Dataset, Recipe, Study, Validation};
///
/// # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../data/cleveland.csv");
/// let data = Dataset::open(path, &Reader::new().target(&Target::inferred("disease")))?;
/// let validation = Validation { folds: Some(5.into()), threshold: Some(0.3), ..Validation::default() };
/// let study = Study::new(&data, None, &validation, &Recipe::new().method("logistic"))?;
/// assert!(study.evaluate()?.metrics[&Measure::Recall].value > 0.8);
/// # Ok::<(), sain::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Study<'a> {
    subject: Subject<'a>,
    label: String,
    evaluator: Evaluator,
    /// The cohort that holds the tested records, and the table that it came from.
    tested: Cohort,
    table: Table,
    notes: Vec<String>,
    #[cfg_attr(not(feature = "report"), expect(dead_code))]
    time_unit: Option<String>,
}

impl<'a> Study<'a> {
    /// A study of `recipe` on `data`: within it, or else on an [`outside`](Dataset::outside) cohort.
    /// The recipe's progress hears of each fold.
    pub fn new(
        data: &Dataset,
        outside: Option<&Dataset>,
        validation: &Validation,
        recipe: &Recipe,
    ) -> Result<Self> {
        validation.check(outside.is_some())?;
        let table = data.table_beside(outside)?;
        let cohort = data.cohort_of(&table)?;
        let mut notes =
            Vec::from_iter(cohort.table().notes().iter().filter(|it| !table.notes().contains(it)).cloned());
        let (table, tested) = match outside {
            Some(outside) => {
                tested(outside, Some(data), &cohort.table().schema(), cohort.target(), &mut notes)?
            }
            None => (table, cohort.clone()),
        };
        let evaluator = validation.evaluator(recipe, &table)?;
        let evaluator = if outside.is_some() { evaluator.outside(&tested) } else { evaluator };
        let inner = data.recipe(recipe).listed(None).progress(recipe.progress.only_cancelling());
        let (subject, time_unit) = (Subject::Recipe(Box::new((inner, cohort))), validation.time_unit.clone());
        Ok(Self { subject, label: recipe.label(), evaluator, tested, table, notes, time_unit })
    }

    /// A study of a saved model on an [`outside`](ModelFile::outside) cohort. Of `recipe` it takes only
    /// the level, the horizon and the seed. The very cohort that the model was fitted on is refused.
    pub fn of_model(
        file: &'a ModelFile,
        outside: &Dataset,
        validation: &Validation,
        recipe: &Recipe,
    ) -> Result<Self> {
        validation.check(true)?;
        let mut notes = Vec::new();
        let (table, tested) = tested(outside, None, file.model.schema(), &file.target, &mut notes)?;
        let (known, checksums) =
            (HashSet::<&u64>::from_iter(&file.fingerprint), super::fingerprint::of(&tested));
        if !checksums.is_empty() && checksums.iter().all(|checksum| known.contains(checksum)) {
            let error = Error::data(
                "these are the records that the model was fitted on",
                "test it on other patients",
            );
            return Err(outside.located(error));
        }
        let validation = Validation {
            positive: validation.positive.clone().or(file.positive.clone()),
            ..validation.clone()
        };
        let (evaluator, label) = (validation.evaluator(recipe, &table)?, "the saved model".to_owned());
        Ok(Self {
            subject: Subject::Saved(file),
            label,
            evaluator,
            tested,
            table,
            notes,
            time_unit: validation.time_unit,
        })
    }

    /// The name of what is evaluated.
    pub fn label(&self) -> &str {
        &self.label
    }

    /// What the user should know about the outcome, and about how an outside cohort was read.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Scores the recipe or the model.
    pub fn evaluate(&self) -> Result<Evaluation> {
        match &self.subject {
            Subject::Saved(file) => self.evaluator.validate_saved(&file.model, &self.tested),
            Subject::Recipe(both) => {
                let (recipe, cohort) = &**both;
                self.evaluator.evaluate(&recipe.contenders(&[recipe.name()], cohort)?[0].1, cohort)
            }
        }
    }

    /// Scores the recipe's steps and settings around each of `methods`, or with none named, around
    /// [all that suit](Method::compared_on). `memory_probe` is as for [`Contenders::memory_probe`].
    pub fn compare(&self, methods: &[&str], memory_probe: Option<fn() -> usize>) -> Result<Comparison> {
        let Subject::Recipe(both) = &self.subject else {
            return Err(Error::inapplicable(
                "methods",
                "need records to be fitted on, and not a saved model",
            ));
        };
        let (recipe, cohort) = &**both;
        let usual = Vec::from_iter(Method::compared_on(cohort).iter().map(Method::name));
        let mut contenders = memory_probe.into_iter().fold(Contenders::new(), Contenders::memory_probe);
        for (label, method) in recipe.contenders(if methods.is_empty() { &usual } else { methods }, cohort)? {
            contenders = contenders.with(label, method);
        }
        self.evaluator.compare(&contenders, cohort)
    }

    /// The [predictions](Evaluation::predictions) of this study's `evaluation`, with the records' keys if they have any.
    pub fn predictions(&self, evaluation: &Evaluation) -> Result<Table> {
        evaluation.predictions_with_keys(&self.table)
    }

    /// Writes them as CSV that only its owner can read. It replaces such a file at `path`, and no other.
    pub fn save_predictions(&self, evaluation: &Evaluation, path: impl AsRef<Path>) -> Result<()> {
        let mut csv = Vec::new();
        sain_io::write_csv(&self.predictions(evaluation)?, &mut csv)
            .map_err(|error| Error::io(&path, error))?;
        write_output(path, &csv, PREDICTIONS, holds_predictions)
    }

    /// Fails, before any long work, where [`Self::save_predictions`] would refuse `path`.
    pub fn check_predictions_path(path: impl AsRef<Path>) -> Result<()> {
        check_output(path, PREDICTIONS, holds_predictions)
    }
}

#[cfg(feature = "report")]
impl Study<'_> {
    /// The report of this study's `evaluation`.
    pub fn report<'r>(&'r self, evaluation: &'r Evaluation) -> sain_report::ValidationReport<'r> {
        self.in_unit(sain_report::ValidationReport::new(&self.label, evaluation, &self.tested))
    }

    /// The report of this study's `comparison`.
    pub fn comparison_report<'r>(&'r self, comparison: &'r Comparison) -> sain_report::ValidationReport<'r> {
        self.in_unit(sain_report::ValidationReport::of_comparison(comparison, &self.tested))
    }

    fn in_unit<'r>(&self, report: sain_report::ValidationReport<'r>) -> sain_report::ValidationReport<'r> {
        self.time_unit.iter().fold(report, |report, unit| report.time_unit(unit))
    }
}

fn holds_predictions(start: &[u8]) -> bool {
    start.starts_with(Evaluation::PREDICTION_COLUMNS.join(",").as_bytes())
}

/// An outside cohort and its table. It has the training `criteria`, whatever would have been guessed of it alone.
fn tested(
    outside: &Dataset,
    training: Option<&Dataset>,
    criteria: &Schema,
    target: &Target,
    notes: &mut Vec<String>,
) -> Result<(Table, Cohort)> {
    let outside = outside.clone().with_target(target.clone());
    let table = outside.table_beside(training)?;
    let conformed = table.conform(criteria).map_err(|error| outside.located(error))?;
    let others = table
        .columns()
        .iter()
        .filter(|column| column.field().role != Role::Criterion && criteria.field(column.name()).is_none());
    let cohort =
        outside.cohort_of(&table.with_columns(conformed.columns().iter().chain(others).cloned())?)?;
    notes.extend(cohort.table().notes().iter().map(|note| format!("in the outside cohort, {note}")));
    Ok((table, cohort))
}

impl ModelFile {
    /// Opens an outside cohort to test the model on. A file is read with the model's kinds and spellings of a gap.
    pub fn outside(&self, path: impl AsRef<Path>, reader: &Reader) -> Result<Dataset> {
        Dataset::open(path, &reader.clone().outside(&self.outside_schema()))
    }

    /// What [`Reader::outside`] needs in order to read an outside cohort for the model.
    pub fn outside_schema(&self) -> Schema {
        let outcome = self.target.columns().into_iter().enumerate().map(|(at, name)| {
            let is_number = at == 0 && self.task != Task::Classification;
            Field::new(name, if is_number { Kind::Numeric } else { Kind::Nominal }).role(Role::Outcome)
        });
        self.model.schema().fields().iter().cloned().chain(outcome).collect()
    }
}
