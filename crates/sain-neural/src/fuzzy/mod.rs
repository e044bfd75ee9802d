//! Mamdani inference: max-min over if-then rules, on a patient's inputs and a model's prediction.

mod defuzzify;
mod rules;
mod set;

use std::collections::HashSet;
use std::fmt;
use std::ops::RangeInclusive;

use sain_core::{Error, Record, Result, Value, label_key};
use serde::{Deserialize, Serialize};

pub use self::defuzzify::Defuzzifier;
use self::rules::Rule;
pub use self::set::FuzzySet;
use crate::Predictive;

const MOST_SETS: usize = 64;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Variable {
    name: String,
    terms: Terms,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Terms {
    Sets(Vec<(String, FuzzySet)>),
    Predicted(Vec<(String, FuzzySet)>),
    Categories(Vec<String>),
}

fn named<S: Into<String>>(sets: impl IntoIterator<Item = (S, FuzzySet)>) -> Vec<(String, FuzzySet)> {
    sets.into_iter().map(|(name, set)| (name.into(), set)).collect()
}

fn repeated<'a>(names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let mut seen = HashSet::new();
    names.into_iter().find(|name| !seen.insert(*name))
}

impl Variable {
    fn sets(&self) -> &[(String, FuzzySet)] {
        match &self.terms {
            Terms::Sets(sets) | Terms::Predicted(sets) => sets,
            Terms::Categories(_) => &[],
        }
    }

    fn term_names(&self) -> Vec<&str> {
        match &self.terms {
            Terms::Categories(labels) => labels.iter().map(String::as_str).collect(),
            _ => self.sets().iter().map(|(name, _)| name.as_str()).collect(),
        }
    }

    fn set_fault(&self, (name, set): &(String, FuzzySet), expected: impl Into<String>) -> Error {
        Error::parameter(format!("the set {name:?} of {:?}", self.name), format!("{set:?}"), expected)
    }

    fn check(&self) -> Result<()> {
        let names = self.term_names();
        if names.is_empty() || self.sets().len() > MOST_SETS {
            let name = format!("the number of sets of {:?}", self.name);
            return Err(Error::parameter(name, names.len(), format!("from 1 to {MOST_SETS}")));
        }
        if let Some(name) = repeated(names) {
            return Err(Error::data(format!("{:?} has two sets called {name:?}", self.name), "rename one"));
        }
        match self.sets().iter().find(|(_, set)| !set.is_valid()) {
            Some(set) => Err(self.set_fault(set, "finite, with corners in rising order and a width above 0")),
            None => Ok(()),
        }
    }

    /// How far the patient belongs to each term. None if the input is missing.
    fn memberships(&self, patient: &Record, predicted: Option<&Predictive>) -> Result<Option<Vec<f64>>> {
        let sets = self.sets().iter().map(|(_, set)| set);
        if let Terms::Predicted(_) = self.terms {
            return Ok(
                predicted.map(|spread| sets.map(|set| spread.expectation(|x| set.membership(x))).collect())
            );
        }
        let fault = |problem: String, remedy: &str| Error::data(problem, remedy).in_column(&self.name);
        let value = patient.get(&self.name).ok_or_else(|| {
            fault("the patient has no such input".into(), "add it, as missing where it is not known")
        })?;
        match (&self.terms, value) {
            (_, Value::Missing) => Ok(None),
            (_, Value::Number(number)) if number.is_nan() => Ok(None),
            (Terms::Categories(labels), _) => {
                let label = value.to_string();
                let matches: Vec<f64> =
                    labels.iter().map(|known| f64::from(label_key(known) == label_key(&label))).collect();
                match matches.contains(&1.0) {
                    true => Ok(Some(matches)),
                    false => Err(fault(
                        format!("{label:?} is not among {}", labels.join(", ")),
                        "mend the cell, or declare the category",
                    )),
                }
            }
            (_, Value::Number(number)) if number.is_finite() => {
                Ok(Some(sets.map(|set| set.membership(*number)).collect()))
            }
            _ => Err(fault(
                format!("\"{value}\" is not a finite number"),
                "mend the cell, or declare the input a category",
            )),
        }
    }
}

/// The sets, rules and cut-offs of a fuzzy system. [`Self::build`] checks them.
///
/// Rules stand one to a line, and `#` starts a comment. `not` binds tighter than `and`, and `and` than
/// `or`; brackets group. `with 0.5` at the end weakens a rule. A name that holds a space or is a
/// keyword goes in double quotes.
///
/// ```
/// use sain_core::record;
/// use sain_neural::{Fuzzy, FuzzySet::*, Predictive};
///
/// let system = Fuzzy::new()
///     .input("age", [("old", Rising(60.0, 80.0))])
///     .predicted("risk", [("low", Falling(0.2, 0.6)), ("high", Rising(0.2, 0.6))])
///     .output("concern", 0.0..=10.0, [("slight", Falling(0.0, 5.0)), ("grave", Rising(5.0, 10.0))])
///     .rules(
///         "if risk is low and age is not old then concern is slight
///          if risk is high then concern is grave",
///     )
///     .cut_offs("watch", [(5.0, "treat")])
///     .build()?;
/// let risk = Predictive::from_draws([0.4, 0.5, 0.6])?;
/// let verdict = system.infer(&record! { "age" => 85 }, Some(&risk))?;
/// assert_eq!(verdict.grade.as_deref(), Some("treat"));
/// assert_eq!((verdict.fired.len(), verdict.fired[0].line), (1, 2));
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Fuzzy {
    inputs: Vec<Variable>,
    output: Option<(Variable, (f64, f64))>,
    rules: String,
    defuzzifier: Defuzzifier,
    lowest_grade: Option<String>,
    cut_offs: Vec<(f64, String)>,
}

impl Fuzzy {
    /// A system with nothing in it yet.
    pub fn new() -> Self {
        Self::default()
    }

    fn with_input(mut self, name: impl Into<String>, terms: Terms) -> Self {
        self.inputs.push(Variable { name: name.into(), terms });
        self
    }

    /// Adds one of the patient's numbers, with its named sets.
    pub fn input<S: Into<String>>(
        self,
        name: impl Into<String>,
        sets: impl IntoIterator<Item = (S, FuzzySet)>,
    ) -> Self {
        self.with_input(name, Terms::Sets(named(sets)))
    }

    /// Adds one of the patient's categories, with all its labels. Each is wholly true or false.
    pub fn category<S: Into<String>>(
        self,
        name: impl Into<String>,
        labels: impl IntoIterator<Item = S>,
    ) -> Self {
        self.with_input(name, Terms::Categories(labels.into_iter().map(Into::into).collect()))
    }

    /// Names the model's prediction and its sets. Its membership of a set is the mean over its distribution.
    pub fn predicted<S: Into<String>>(
        self,
        name: impl Into<String>,
        sets: impl IntoIterator<Item = (S, FuzzySet)>,
    ) -> Self {
        self.with_input(name, Terms::Predicted(named(sets)))
    }

    /// Names what the rules conclude, its range, and its sets, each of which must peak in the range.
    pub fn output<S: Into<String>>(
        self,
        name: impl Into<String>,
        range: RangeInclusive<f64>,
        sets: impl IntoIterator<Item = (S, FuzzySet)>,
    ) -> Self {
        let variable = Variable { name: name.into(), terms: Terms::Sets(named(sets)) };
        Self { output: Some((variable, range.into_inner())), ..self }
    }

    /// Sets the rules: at most 1 MiB of text.
    pub fn rules(self, rules: impl Into<String>) -> Self {
        Self { rules: rules.into(), ..self }
    }

    /// Sets how the conclusions become one number. The default is the centroid.
    pub fn defuzzifier(self, defuzzifier: Defuzzifier) -> Self {
        Self { defuzzifier, ..self }
    }

    /// Grades that number: `lowest`, then each further grade from its cut-off upwards, the cut-off included.
    pub fn cut_offs<S: Into<String>>(
        self,
        lowest: impl Into<String>,
        higher: impl IntoIterator<Item = (f64, S)>,
    ) -> Self {
        let cut_offs = higher.into_iter().map(|(from, grade)| (from, grade.into())).collect();
        Self { lowest_grade: Some(lowest.into()), cut_offs, ..self }
    }

    /// Checks the sets and reads the rules. A bad rule's error gives its line and character.
    pub fn build(&self) -> Result<FuzzySystem> {
        let Some((output, (low, high))) = self.output.clone() else {
            return Err(Error::parameter("the output", "not given", "given, with its range and sets"));
        };
        if !(low < high && (high - low).is_finite()) {
            return Err(Error::parameter(
                "the output's range",
                format!("{low} to {high}"),
                "finite, low end first",
            ));
        }
        let variables = || self.inputs.iter().chain([&output]);
        variables().try_for_each(Variable::check)?;
        if let Some(name) = repeated(variables().map(|variable| variable.name.as_str())) {
            return Err(Error::data(format!("two variables are called {name:?}"), "rename one"));
        }
        let peaks_outside = |(_, set): &&(String, FuzzySet)| set.cut(1.0).0 > high || set.cut(1.0).1 < low;
        if let Some(set) = output.sets().iter().find(peaks_outside) {
            return Err(output.set_fault(set, format!("one that peaks from {low} to {high}")));
        }
        let cuts: Vec<f64> = self.cut_offs.iter().map(|(from, _)| *from).collect();
        if !(cuts.is_sorted_by(|a, b| a < b) && cuts.iter().all(|cut| (low..=high).contains(cut))) {
            let expected = format!("rising, and from {low} to {high}");
            return Err(Error::parameter("the list of cut-offs", format!("{cuts:?}"), expected));
        }
        let rules = rules::parse(&self.rules, &self.inputs, &output)?;
        Ok(FuzzySystem { settings: self.clone(), output, range: (low, high), rules })
    }
}

/// A checked [`Fuzzy`] system, ready to judge patients.
#[derive(Clone, Debug)]
pub struct FuzzySystem {
    settings: Fuzzy,
    output: Variable,
    range: (f64, f64),
    rules: Vec<Rule>,
}

impl FuzzySystem {
    /// Applies the rules to one patient and to what a model predicted for them, if it did.
    ///
    /// A rule fires only as far as it holds whatever the missing inputs may be.
    pub fn infer(&self, patient: &Record, predicted: Option<&Predictive>) -> Result<Verdict> {
        let Fuzzy { inputs, defuzzifier, lowest_grade, cut_offs, .. } = &self.settings;
        let memberships: Vec<_> =
            inputs.iter().map(|input| input.memberships(patient, predicted)).collect::<Result<_>>()?;
        let mut clipped: Vec<_> = self.output.sets().iter().map(|(_, set)| (*set, 0.0)).collect();
        let mut fired = Vec::new();
        for rule in &self.rules {
            let strength = rule.weight * rule.condition.truth(&memberships, 0.0);
            if strength > 0.0 {
                clipped[rule.conclusion].1 = strength.max(clipped[rule.conclusion].1);
                fired.push(FiredRule { line: rule.line, text: rule.text.clone(), strength });
            }
        }
        fired.sort_by(|a, b| b.strength.total_cmp(&a.strength));
        clipped.retain(|(_, strength)| *strength > 0.0);
        let value = defuzzifier.apply(&clipped, self.range);
        // A centroid that is on a cut-off on paper may be computed just below it.
        let slack = 1e-12 * (self.range.1 - self.range.0);
        let grade_of = |value: f64| {
            let reached = cut_offs.iter().rfind(|(from, _)| value >= from - slack);
            reached.map(|(_, grade)| grade).or(lowest_grade.as_ref()).cloned()
        };
        let gaps = inputs.iter().zip(&memberships).filter(|(_, memberships)| memberships.is_none());
        Ok(Verdict {
            value,
            grade: value.and_then(grade_of),
            fired,
            missing: gaps.map(|(input, _)| input.name.clone()).collect(),
            flags: predicted.map_or(Vec::new(), |predicted| predicted.flags().to_vec()),
        })
    }
}

/// A rule that holds for a patient.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FiredRule {
    /// Its line in the rules, from 1.
    pub line: u64,
    /// The rule as written.
    pub text: String,
    /// How far it holds, times its weight.
    pub strength: f64,
}

/// What a [`FuzzySystem`] concludes for one patient.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    /// The defuzzified output. None if no rule fired.
    pub value: Option<f64>,
    /// The grade that the cut-offs give that value.
    pub grade: Option<String>,
    /// The rules that fired, strongest first.
    pub fired: Vec<FiredRule>,
    /// The inputs that were missing.
    pub missing: Vec<String>,
    /// The prediction's flags, such as that its sampler did not converge.
    pub flags: Vec<sain_core::Flag>,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.value, &self.grade) {
            (Some(value), Some(grade)) => write!(f, "{grade} ({value:.3})")?,
            (Some(value), None) => write!(f, "{value:.3}")?,
            (None, _) => f.write_str("no rule fired")?,
        }
        self.missing.iter().try_for_each(|input| write!(f, "; {input} is missing"))?;
        self.flags.iter().try_for_each(|flag| write!(f, "; {flag}"))?;
        self.fired.iter().try_for_each(|rule| write!(f, "\n  {:.2}  {}", rule.strength, rule.text))
    }
}
