//! Fuzzy rules from a file, applied to any model's answers.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::str::FromStr;

use sain_core::{Error, Field, Kind, Prediction, Result, Table};
use sain_neural::{Defuzzifier, Fuzzy, FuzzySet, FuzzySystem, Predictive, Quantity, Verdict};
use serde::Deserialize;
use toml::Spanned;

use crate::{AnyModel, ModelFile};

const MOST_BYTES: u64 = 4 << 20;

type Sets = BTreeMap<String, FuzzySet>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    rules: Spanned<String>,
    #[serde(default)]
    inputs: BTreeMap<String, Sets>,
    #[serde(default)]
    categories: BTreeMap<String, Vec<String>>,
    predicted: Predicted,
    output: Output,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Predicted {
    name: String,
    class: Option<String>,
    within: Option<f64>,
    sets: Sets,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Output {
    name: String,
    range: (f64, f64),
    sets: Sets,
    #[serde(default)]
    defuzzifier: Defuzzifier,
    /// The value at which each grade starts.
    #[serde(default)]
    grades: BTreeMap<String, f64>,
}

/// A [`FuzzySystem`] as a person writes it in TOML, with the number of a prediction that it judges:
/// the probability of a `class`, the risk of the event `within` a time, or else the predicted value.
///
/// ```
/// use sain::prelude::*;
/// use sain::{Grading, Method, ModelFile};
///
/// let grading: Grading = r#"
///     rules = """
///     if risk is low and age is not old then concern is slight
///     if risk is high then concern is grave
///     """
///     [inputs]
///     age.old.rising = [60, 80]
///     [predicted]
///     name = "risk"
///     class = "yes"
///     sets = { low.falling = [0.2, 0.6], high.rising = [0.2, 0.6] }
///     [output]
///     name = "concern"
///     range = [0, 10]
///     sets = { slight.falling = [0, 5], grave.rising = [5, 10] }
///     grades = { watch = 0, treat = 5 }
/// "#.parse()?;
/// # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../data/cleveland.csv");
/// let cohort = read_table(path)?.labelled("disease")?;
/// let fitted = ModelFile::new(Method::from(Delta::new()).fit(&cohort)?, &cohort);
/// let patients = cohort.table().select(&[1]);
/// let verdicts = grading.grade(&fitted, &patients, &fitted.model.predict(&patients)?)?;
/// assert_eq!(verdicts[0].grade.as_deref(), Some("treat"));
/// # Ok::<(), sain::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Grading {
    system: FuzzySystem,
    inputs: Vec<Field>,
    predicted: Predicted,
}

impl FromStr for Grading {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lines_before = |at: usize| text.bytes().take(at).filter(|&byte| byte == b'\n').count();
        let Written { rules, inputs, categories, predicted, output } =
            toml::from_str(text).map_err(|error| {
                let line = error.span().map_or(0, |span| lines_before(span.start)) as u64 + 1;
                Error::data(error.message().trim(), "mend the rules file").in_line(line)
            })?;
        // Empty lines in front give each rule the number of its line in the file. TOML drops a line
        // break that directly follows the opening quotes.
        let opening = text[rules.span()].trim_start_matches(['"', '\'']);
        let skipped = lines_before(rules.span().start) + usize::from(opening.starts_with(['\r', '\n']));
        let numbers = inputs.keys().map(|name| Field::new(name, Kind::Numeric));
        let fields = numbers.chain(categories.keys().map(|name| Field::new(name, Kind::Nominal))).collect();

        let fuzzy =
            Fuzzy::new().rules("\n".repeat(skipped) + rules.get_ref()).defuzzifier(output.defuzzifier);
        let fuzzy = inputs.into_iter().fold(fuzzy, |fuzzy, (name, sets)| fuzzy.input(name, sets));
        let fuzzy = categories.into_iter().fold(fuzzy, |fuzzy, (name, labels)| fuzzy.category(name, labels));
        let fuzzy = fuzzy.predicted(&predicted.name, predicted.sets.clone());
        let mut fuzzy = fuzzy.output(output.name, output.range.0..=output.range.1, output.sets);
        let mut grades: Vec<(f64, String)> =
            output.grades.into_iter().map(|(name, from)| (from, name)).collect();
        grades.sort_by(|a, b| a.0.total_cmp(&b.0));
        if let Some(((from, lowest), higher)) = grades.split_first() {
            if *from > output.range.0 {
                let remedy = format!("start it at {}, where the output's range does", output.range.0);
                return Err(Error::data(format!("the lowest grade starts at {from}"), remedy));
            }
            fuzzy = fuzzy.cut_offs(lowest, higher.to_vec());
        }
        Ok(Self { system: fuzzy.build()?, inputs: fields, predicted })
    }
}

impl Grading {
    /// Reads a rules file of at most 4 MiB.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let (path, mut text) = (path.as_ref(), String::new());
        let read = File::open(path).and_then(|file| file.take(MOST_BYTES + 1).read_to_string(&mut text));
        let size = read.map_err(|error| Error::io(path, error))? as u64;
        let parsed =
            if size > MOST_BYTES { Err(Error::limit(MOST_BYTES, "bytes of rules")) } else { text.parse() };
        parsed.map_err(|error| error.in_file(path))
    }

    /// The columns that the rules ask of a patient. They need not be the model's criteria.
    pub fn inputs(&self) -> &[Field] {
        &self.inputs
    }

    /// The time within which the rules judge the risk of the event, if they do.
    pub fn within(&self) -> Option<f64> {
        self.predicted.within
    }

    /// A verdict on each of `patients`, from the `predictions` that the model gave for them.
    /// A Bayesian network's own posterior is judged, and any other model's interval.
    pub fn grade(
        &self,
        fitted: &ModelFile,
        patients: &Table,
        predictions: &[Prediction],
    ) -> Result<Vec<Verdict>> {
        if predictions.len() != patients.len() {
            let expected = format!("{}, one per patient", patients.len());
            return Err(Error::parameter("the number of predictions", predictions.len(), expected));
        }
        let quantity = self.quantity(fitted)?;
        let inputs = patients.conform(&self.inputs.iter().cloned().collect())?;
        let judge = |row: usize| {
            let predicted = match (&fitted.model, quantity) {
                (AnyModel::BayesNet(network), _) => {
                    let posterior = network.posterior(&patients.select(&[row]))?.pop().flatten();
                    let predictive = posterior.as_ref().map(|posterior| match quantity {
                        Quantity::Probability(class) => posterior.probability(class),
                        _ => posterior.value(),
                    });
                    predictive.transpose()?.cloned()
                }
                _ => Predictive::of(&predictions[row], quantity)?,
            };
            let verdict = self.system.infer(&inputs.record(row), predicted.as_ref());
            verdict.map_err(|error| error.in_row(patients.ids()[row].0 as usize))
        };
        (0..patients.len()).map(judge).collect()
    }

    fn quantity(&self, fitted: &ModelFile) -> Result<Quantity<'_>> {
        use sain_core::{Task::*, label_key};
        let is_known = |class: &str| fitted.classes.iter().any(|known| label_key(known) == label_key(class));
        let remedy = match (fitted.task, &self.predicted.class, self.predicted.within) {
            (Classification, Some(class), None) if is_known(class) => {
                return Ok(Quantity::Probability(class));
            }
            (Survival, None, Some(time)) => return Ok(Quantity::RiskWithin(time)),
            (Regression, None, None) => return Ok(Quantity::Value),
            (Classification, ..) => format!("give it a `class`, one of {}", fitted.classes.join(", ")),
            (Survival, ..) => "give it a time `within`, and no `class`".to_owned(),
            (Regression, ..) => "give it neither `class` nor `within`".to_owned(),
        };
        Err(Error::data(format!("the rules' [predicted] does not fit this {} model", fitted.task), remedy))
    }
}
