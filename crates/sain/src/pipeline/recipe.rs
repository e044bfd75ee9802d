//! A whole pipeline as plain data.

use std::collections::BTreeMap;

use sain_core::{
    Cohort, DEFAULT_SEED, Error, ErrorKind, Learner, ParameterValue, Prediction, Progress, Result, Run, Task,
};
use sain_encode::Metric;
use sain_infer::ByTreatment;
use serde::{Deserialize, Serialize};

use super::parameters::{Declared, Given};
use super::steps::Steps;
use crate::{AnyModel, Method};

/// Evaluation has a use for these whatever the method.
const SCORING_PARAMETERS: [&str; 2] = ["level", "horizon"];

const METRIC_SETTINGS: [&str; 4] = ["missing", "scale", "weights", "metric"];

/// A method by name, with its parameters, steps, metric and seed. It is a [`Learner`], and it serialises.
///
/// The command and every other front end fit through a recipe, so the same recipe gives the same bits in each.
///
/// ```
/// use sain::Recipe;
/// use sain::prelude::*;
///
/// # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../data/cleveland.csv");
/// let cohort = read_table(path)?.labelled("disease")?;
/// let recipe = Recipe::new().method("wwknn").set("k", 21).set("select", "pearson");
/// assert_eq!(recipe.label(), "wwknn + pearson screening");
/// let answer = recipe.fit(&cohort)?.predict_one(&cohort.table().record(1))?;
/// assert_eq!(answer.class().map(|classes| classes.label()), Some("yes"));
///
/// assert!(Recipe::new().method("logistic").set("k", 21).fit(&cohort).is_err());
/// # Ok::<(), sain::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Recipe {
    method: Option<String>,
    parameters: BTreeMap<String, ParameterValue>,
    metric: Metric,
    pub(crate) seed: u64,
    listed: Option<usize>,
    /// A repository's metric, which `metric` changes only as far as it says.
    #[serde(skip)]
    stored_metric: Metric,
    #[serde(skip)]
    pub(crate) progress: Progress,
}

impl Default for Recipe {
    fn default() -> Self {
        Self {
            method: None,
            parameters: BTreeMap::new(),
            metric: Metric::new(),
            seed: DEFAULT_SEED,
            listed: Run::default().listed,
            stored_metric: Metric::new(),
            progress: Progress::default(),
        }
    }
}

impl Recipe {
    /// The default model, with no steps.
    pub fn new() -> Self {
        Self::default()
    }

    /// Every parameter that [`Self::set`] takes, once for each method or step that has it.
    /// The switches that turn steps on have no owner.
    pub fn declared() -> Vec<Declared> {
        Method::all().iter().flat_map(Method::parameters).chain(Steps::declared()).collect()
    }

    /// Chooses a method by [name](Method::NAMES). The default is `sain`, or `delta` where the parameter `delta` is set.
    pub fn method(self, name: impl Into<String>) -> Self {
        Self { method: Some(name.into()), ..self }
    }

    /// Sets a [parameter](Self::declared) of the method or of a step, or turns a step on. Fitting checks it.
    pub fn set(mut self, name: &str, value: impl Into<ParameterValue>) -> Self {
        self.parameters.insert(name.replace('_', "-"), value.into());
        self
    }

    /// Changes the method's metric, as far as `metric` says.
    pub fn metric(self, metric: Metric) -> Self {
        Self { metric, ..self }
    }

    /// Sets the seed of the method and of every step.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Sets the most neighbours that an answer lists, which is 100 by default. `None` gives the same
    /// estimates with less of the evidence, which saves time and memory on many queries.
    pub fn listed(self, listed: Option<usize>) -> Self {
        Self { listed, ..self }
    }

    /// Reports the steps of fitting, and lets the caller stop it.
    pub fn progress(self, progress: Progress) -> Self {
        Self { progress, ..self }
    }

    /// The number that a parameter was set to, such as `level`.
    pub fn number(&self, name: &str) -> Option<f64> {
        self.parameters.get(name)?.to_string().parse().ok()
    }

    /// The method's name, and then its steps.
    pub fn label(&self) -> String {
        let steps = self.steps(&mut Given::new(&self.parameters)).unwrap_or_default();
        Vec::from_iter([self.name()].into_iter().chain(steps.names().map(|it| it as &str))).join(" + ")
    }

    /// The pipeline. A parameter that nothing in it takes is an error.
    pub fn build(&self) -> Result<Method> {
        let (method, left_over) = self.assemble()?;
        match left_over.first() {
            Some(name) => Err(self.does_not_apply(name, self.name())),
            None => Ok(method),
        }
    }

    /// The pipeline, once it is known to suit the outcome of `cohort`.
    pub fn build_for(&self, cohort: &Cohort) -> Result<Method> {
        self.check_outcome(cohort)?;
        self.build()
    }

    /// This recipe's pipeline around each of `methods`, under its label, for scoring on `cohort`.
    /// Each method takes the parameters that it has. One that none of them has is an error.
    pub fn contenders(&self, methods: &[impl AsRef<str>], cohort: &Cohort) -> Result<Vec<(String, Method)>> {
        let (mut contenders, mut left_over) = (Vec::new(), None::<Vec<String>>);
        for name in methods {
            let recipe = self.clone().method(name.as_ref());
            recipe.check_outcome(cohort)?;
            let (method, untaken) = recipe.assemble()?;
            contenders.push((recipe.label(), method));
            left_over.get_or_insert_with(|| untaken.clone()).retain(|name| untaken.contains(name));
        }
        match left_over.iter().flatten().find(|name| !SCORING_PARAMETERS.contains(&name.as_str())) {
            Some(name) => {
                Err(self.does_not_apply(name, &Vec::from_iter(methods.iter().map(AsRef::as_ref)).join(", ")))
            }
            None => Ok(contenders),
        }
    }

    /// The name of the method.
    pub fn name(&self) -> &str {
        self.method.as_deref().unwrap_or(if self.parameters.contains_key("delta") { "delta" } else { "sain" })
    }

    /// A comparison of treatments takes the parameters of a neighbourhood, and no method or step.
    pub(crate) fn by_treatment(&self, builder: ByTreatment) -> Result<ByTreatment> {
        let given = &mut Given::new(&self.parameters);
        let builder =
            given.configure(builder, &self.run())?.metric(self.metric.clone().over(&self.stored_metric));
        let subject = "a comparison of treatments, which counts the nearest records";
        match given.left_over().first() {
            Some(name) => Err(self.does_not_apply(name, subject)),
            None if self.method.as_ref().is_some_and(|method| method != "delta") => {
                Err(Error::inapplicable("method", format!("does not apply to {subject}")))
            }
            None => Ok(builder),
        }
    }

    fn run(&self) -> Run {
        let mut run = Run::default();
        (run.seed, run.listed, run.progress) = (self.seed, self.listed, self.progress.clone());
        run
    }

    pub(crate) fn over_stored(self, stored_metric: Metric) -> Self {
        Self { stored_metric, ..self }
    }

    pub(crate) fn given_metric(&self) -> &Metric {
        &self.metric
    }

    fn steps(&self, given: &mut Given) -> Result<Steps> {
        given.configure(Steps::default(), &Run::default())
    }

    /// The pipeline, and the names of the settings that nothing in it took.
    fn assemble(&self) -> Result<(Method, Vec<String>)> {
        let (method, given) = (self.name().parse::<Method>()?, &mut Given::new(&self.parameters));
        let (steps, has_metric) = (self.steps(given)?, method.has_metric());
        let has = |name: &str| self.parameters.contains_key(name);
        let rivals = [
            ("smote", "class-weights", steps.balances_twice()),
            ("k", "delta", has("k") && has("delta")),
            ("components", "variance", has("components") && has("variance")),
        ];
        if let Some((first, second, _)) = rivals.into_iter().find(|(.., are_both_set)| *are_both_set) {
            let error = Error::new(
                ErrorKind::Parameter,
                format!("{first} and {second} exclude each other"),
                "give one",
            );
            return Err(error.setting(first, "").setting(second, ""));
        }
        let metric = match steps.replaces_criteria() {
            true => self.metric.clone(),
            false => self.metric.clone().over(&self.stored_metric),
        };
        let method = steps.around(method.with_metric(metric), given, &self.run())?;
        let mut left_over = given.left_over();
        if !has_metric && self.metric != Metric::new() {
            let metric = &self.metric;
            let is_named = [
                metric.named_missing().is_some(),
                metric.named_scale().is_some(),
                !metric.named_weights().is_empty(),
            ];
            let first = is_named.into_iter().take_while(|is_named| !is_named).count();
            left_over.push(METRIC_SETTINGS[first].to_owned());
        }
        Ok((method, left_over))
    }

    fn check_outcome(&self, cohort: &Cohort) -> Result<()> {
        let (method, task) = (self.name().parse::<Method>()?, cohort.outcome().task());
        if !method.suits(cohort) {
            return Err(unsuited(&method, cohort));
        }
        let stray_horizon =
            (task != Task::Survival && self.parameters.contains_key("horizon")).then_some("horizon");
        match self.steps(&mut Given::new(&self.parameters))?.unsuited(task).or(stray_horizon) {
            Some(name) => Err(self.does_not_apply(name, &task.to_string())),
            None => Ok(()),
        }
    }

    fn does_not_apply(&self, name: &str, subject: &str) -> Error {
        let declared = Vec::from_iter(Self::declared().into_iter().filter(|declared| declared.name == name));
        let Some(known) =
            declared.first().map(|it| it.name).or(METRIC_SETTINGS.into_iter().find(|it| *it == name))
        else {
            let problem = format!("no method or step has a parameter {name:?}");
            return Error::new(ErrorKind::Parameter, problem, "check the spelling");
        };
        let owners = Vec::from_iter(declared.iter().map(|it| it.owner)).join(", ");
        let owners = if owners.is_empty() { owners } else { format!("; it is for {owners}") };
        Error::inapplicable(known, format!("does not apply to {subject}{owners}"))
    }
}

pub(crate) fn unsuited(method: &Method, cohort: &Cohort) -> Error {
    let outcome = if cohort.causes().is_some() {
        "competing risks".into()
    } else {
        cohort.outcome().task().to_string()
    };
    let others = Vec::from_iter(Method::all().iter().filter(|other| other.suits(cohort)).map(Method::name));
    Error::new(
        ErrorKind::Unsupported,
        format!("{method} does not do {outcome}"),
        format!("choose from {}", others.join(", ")),
    )
}

impl Learner for Recipe {
    type Model = AnyModel;

    fn fit(&self, cohort: &Cohort) -> Result<AnyModel> {
        self.build_for(cohort)?.fit(cohort)
    }

    fn supports(&self, task: Task) -> bool {
        self.build().map_or(true, |method| method.supports(task))
    }

    fn supports_causes(&self) -> bool {
        self.build().map_or(true, |method| method.supports_causes())
    }

    fn leave_one_out(&self, cohort: &Cohort) -> Option<Result<Vec<Prediction>>> {
        self.build_for(cohort).ok()?.leave_one_out(cohort)
    }
}
