//! What happened to similar patients under each treatment, in the shapes of a model's answers.

use sain_core::{Cohort, Column, Field, Kind, Result, Schema, Table, TextView};
use sain_infer::{Arm, ByTreatment, FittedByTreatment, TreatmentComparison};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use super::json::known;
use super::{Answer, Answers, Question, ends, keys_of};
use crate::{ModelFile, Recipe};

/// The records, ready to say what happened to a patient's nearest ones under each value of a column.
///
/// ```
/// use sain::infer::ByTreatment;
/// use sain::prelude::*;
/// use sain::{Question, Recipe, Treatments};
///
/// # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../data/heart-failure.csv");
/// let cohort = read_table(path)?.ignore(["time"])?.labelled("DEATH_EVENT")?;
/// let question = Question::new();
/// let treatments = Treatments::fit(ByTreatment::new("smoking"), &Recipe::new().set("k", 25), &cohort, &question)?;
/// let table = treatments.answer(&cohort.table().select(&[40]))?.table()?;
/// assert_eq!((table.len(), table.column("arm")?.get(1)), (2, "1".into()));
/// # Ok::<(), sain::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Treatments<'a> {
    fitted: ModelFile<FittedByTreatment>,
    question: &'a Question,
}

impl<'a> Treatments<'a> {
    /// Fits `by` with the recipe's `k` or `delta`, `level`, `horizon` and metric, and the question's times.
    pub fn fit(by: ByTreatment, recipe: &Recipe, cohort: &Cohort, question: &'a Question) -> Result<Self> {
        question.request.refuse_conditions()?;
        let fitted = ModelFile::new(recipe.by_treatment(by.at(question.at.clone()))?.fit(cohort)?, cohort);
        question.check(fitted.task, &fitted.classes)?;
        Ok(Self { fitted, question })
    }

    /// The criteria that a query must have. The treatment is not among them.
    pub fn schema(&self) -> &Schema {
        self.fitted.model.schema()
    }

    /// What the user should know about the fit.
    pub fn notes(&self) -> &[String] {
        self.fitted.model.notes()
    }

    /// Compares the arms for every query.
    pub fn answer(&self, queries: &Table) -> Result<TreatmentAnswers<'_>> {
        let (ModelFile { model, task, classes, causes, positive, .. }, question) =
            (&self.fitted, self.question);
        let comparisons = model.compare(queries)?;
        let arms =
            || comparisons.iter().enumerate().flat_map(|(row, it)| it.arms.iter().map(move |arm| (row, arm)));
        let queries = queries.select(&Vec::from_iter(arms().map(|(row, _)| row)));
        let arms = Answers {
            task: *task,
            classes,
            causes,
            question,
            positive: question.named_class(classes).or(positive.as_ref()).map(String::as_str),
            keys: keys_of(&queries),
            queries,
            predictions: arms().map(|(_, arm)| arm.prediction.clone()).collect(),
            verdicts: None,
        };
        Ok(TreatmentAnswers { comparisons, arms })
    }
}

/// The comparisons for a table of queries.
#[derive(Clone, Debug)]
pub struct TreatmentAnswers<'a> {
    comparisons: Vec<TreatmentComparison>,
    arms: Answers<'a>,
}

impl TreatmentAnswers<'_> {
    /// The comparison for each query.
    pub fn comparisons(&self) -> &[TreatmentComparison] {
        &self.comparisons
    }

    /// Every query's answer under every arm, query by query.
    pub fn arms(&self) -> &Answers<'_> {
        &self.arms
    }

    /// One answer for each query.
    pub fn iter(&self) -> impl Iterator<Item = TreatmentAnswer<'_>> {
        let mut answers = self.arms.iter();
        let answer = move |comparison| TreatmentAnswer::new(comparison, &mut answers);
        self.comparisons.iter().map(answer)
    }

    /// A row for each query and arm: the columns of [`Answers::table`], how alike the arm's records are,
    /// each difference from the reference arm, and the caveat.
    pub fn table(&self) -> Result<Table> {
        let (table, arms) = (self.arms.table()?, || self.comparisons.iter().flat_map(|it| &it.arms));
        let text = |name| Field::new(name, Kind::Text(TextView::default()));
        let numbers = |name: String, number: &dyn Fn(&Arm) -> Option<f64>| {
            Column::numeric(name, arms().map(|arm| number(arm).unwrap_or(f64::NAN)))
        };
        let mut columns = table.columns().to_vec();
        columns.insert(2, Column::from_values(text("arm"), arms().map(|arm| arm.value.as_str()))?);
        columns.push(numbers("patients".into(), &|arm| Some(arm.likeness.as_ref()?.patients as f64)));
        columns.push(numbers("mean_distance".into(), &|arm| Some(arm.likeness.as_ref()?.mean_distance)));
        let mut compared = Vec::new();
        for difference in arms().flat_map(|arm| &arm.differences) {
            if compared.contains(&&difference.compared) {
                continue;
            }
            compared.push(&difference.compared);
            let name = format!("difference in {}", difference.compared).replace(' ', "_");
            let of =
                |arm: &Arm| arm.differences.iter().find(|it| it.compared == difference.compared).cloned();
            columns.push(numbers(name.clone(), &|arm| Some(of(arm)?.difference)));
            columns.push(numbers(format!("{name}_low"), &|arm| Some(of(arm)?.interval?.low)));
            columns.push(numbers(format!("{name}_high"), &|arm| Some(of(arm)?.interval?.high)));
        }
        columns.push(Column::from_values(text("caveat"), arms().map(|_| TreatmentComparison::CAVEAT))?);
        Table::new(columns)
    }
}

/// One query's comparison. It serialises as the JSON that the command prints.
#[derive(Clone, Debug)]
pub struct TreatmentAnswer<'a> {
    /// The arms, the first of which is the reference.
    pub comparison: &'a TreatmentComparison,
    /// The query's answer under each of them.
    pub arms: Vec<Answer<'a>>,
}

impl<'a> TreatmentAnswer<'a> {
    fn new(comparison: &'a TreatmentComparison, answers: &mut impl Iterator<Item = Answer<'a>>) -> Self {
        Self { comparison, arms: answers.take(comparison.arms.len()).collect() }
    }
}

impl Serialize for TreatmentAnswer<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (comparison, mut map) = (self.comparison, serializer.serialize_map(None)?);
        known(&mut map, "query", self.arms.first().map(|it| it.query))?;
        known(&mut map, "key", self.arms.first().and_then(|it| it.key))?;
        map.serialize_entry("by", &comparison.column)?;
        map.serialize_entry("caliper", &comparison.caliper)?;
        let arms = comparison.arms.iter().zip(&self.arms).map(|(arm, answer)| WrittenArm(arm, answer));
        map.serialize_entry("arms", &Vec::from_iter(arms))?;
        map.serialize_entry("caveat", &comparison.caveat)?;
        map.end()
    }
}

struct WrittenArm<'a>(&'a Arm, &'a Answer<'a>);

#[derive(Serialize)]
struct Difference<'a> {
    #[serde(flatten)]
    compared: &'a sain_infer::Compared,
    value: f64,
    reference: f64,
    difference: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    interval: Option<[f64; 2]>,
}

impl Serialize for WrittenArm<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (Self(arm, answer), mut map) = (self, serializer.serialize_map(None)?);
        map.serialize_entry("arm", &arm.value)?;
        answer.write_prediction(&mut map)?;
        known(&mut map, "likeness", arm.likeness.as_ref())?;
        let differences = arm.differences.iter().map(|it| Difference {
            compared: &it.compared,
            value: it.value,
            reference: it.reference,
            difference: it.difference,
            interval: it.interval.map(ends),
        });
        known(&mut map, "differences", (!arm.differences.is_empty()).then(|| Vec::from_iter(differences)))?;
        map.end()
    }
}
