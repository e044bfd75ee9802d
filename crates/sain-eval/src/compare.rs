use std::fmt;
use std::time::Instant;

use sain_core::{Cohort, Error, Learner, Result, Task};
use serde::Serialize;

use crate::case::Frame;
use crate::scoring::Scored;
use crate::{Case, Evaluation, Evaluator, Measure, Score, Scores, Split, run};

/// Compares methods on the same 10 stratified folds. [`Evaluator::compare`] has the settings.
pub fn compare(contenders: &Contenders, cohort: &Cohort) -> Result<Comparison> {
    Evaluator::new().compare(contenders, cohort)
}

/// Named learners of any types. The first that can be fitted is the reference for the others.
///
/// ```
/// # use sain_core::{Cohort, Learner, Result};
/// # use serde::Serialize;
/// use sain_eval::{ClassWeights, Contenders, compare};
///
/// fn report(learner: &impl Learner<Model: Serialize>, cohort: &Cohort) -> Result<()> {
///     let contenders = Contenders::new().with("plain", learner).with("balanced", ClassWeights::new(learner));
///     println!("{}", compare(&contenders, cohort)?);
///     Ok(())
/// }
/// ```
#[derive(Default)]
pub struct Contenders<'a> {
    learners: Vec<(String, Box<dyn Contender + 'a>)>,
    memory_probe: Option<Box<dyn Fn() -> usize + Send + Sync + 'a>>,
}

impl<'a> Contenders<'a> {
    /// No learners yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a learner.
    pub fn with(mut self, name: impl Into<String>, learner: impl Learner<Model: Serialize> + 'a) -> Self {
        self.learners.push((name.into(), Box::new(learner)));
        self
    }

    /// Measures [`Cost::peak_bytes`], which only the program that owns the allocator can. `probe`
    /// returns the most bytes in use since its last call, beyond those in use at that call.
    pub fn memory_probe(self, probe: impl Fn() -> usize + Send + Sync + 'a) -> Self {
        Self { memory_probe: Some(Box::new(probe)), ..self }
    }
}

impl fmt::Debug for Contenders<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.learners.iter().map(|(name, _)| name)).finish()
    }
}

/// What a method took. Unlike scores, times differ from run to run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Cost {
    /// The time to fit, summed over the folds.
    pub fit_seconds: f64,
    /// The time to predict, summed over the folds. It includes a learner's own leave-one-out.
    pub predict_seconds: f64,
    /// The size of one fitted model, as MessagePack.
    pub model_bytes: usize,
    /// The most memory in use at once, if there is a [probe](Contenders::memory_probe).
    pub peak_bytes: Option<usize>,
}

/// A [`Learner`] with its model's type hidden.
trait Contender: Send + Sync {
    fn suits(&self, task: Task) -> bool;
    fn run(&self, frame: &Frame, split: &Split, on_fold: &dyn Fn(usize)) -> Result<(Vec<Case>, Cost)>;
}

impl<L: Learner<Model: Serialize>> Contender for L {
    fn suits(&self, task: Task) -> bool {
        self.supports(task)
    }

    /// Folds run one after another, so that none disturbs another's clock.
    fn run(&self, frame: &Frame, split: &Split, on_fold: &dyn Fn(usize)) -> Result<(Vec<Case>, Cost)> {
        let (mut cases, mut cost) = (Vec::new(), Cost::default());
        let shortcut = timed(&mut cost.predict_seconds, || run::shortcut(frame, self, split))?;
        for number in 0..split.folds().len() {
            cases.extend(run::fold_cases(split, number, &shortcut, |train, test| {
                let training = frame.cohort.select(train);
                let model = timed(&mut cost.fit_seconds, || self.fit(&training))?;
                if cost.model_bytes == 0 {
                    cost.model_bytes = serialised_size(&model)?;
                }
                timed(&mut cost.predict_seconds, || run::predict(frame, &model, test))
            })?);
            on_fold(number + 1);
        }
        if cost.model_bytes == 0 {
            // The learner's own leave-one-out served every fold, so no model exists yet.
            let model = timed(&mut cost.fit_seconds, || self.fit(frame.cohort))?;
            cost.model_bytes = serialised_size(&model)?;
        }
        Ok((cases, cost))
    }
}

fn timed<T>(seconds: &mut f64, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = work();
    *seconds += start.elapsed().as_secs_f64();
    result
}

/// Counts the bytes without keeping them, which would raise the peak of memory.
fn serialised_size(model: &impl Serialize) -> Result<usize> {
    struct Counter(usize);
    impl std::io::Write for Counter {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0 += bytes.len();
            Ok(bytes.len())
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    let mut counter = Counter(0);
    rmp_serde::encode::write_named(&mut counter, model).map_err(|error| Error::External(error.into()))?;
    Ok(counter.0)
}

/// One method's results in a [`Comparison`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Standing {
    /// The method's name.
    pub name: String,
    /// Its scores, curves and predictions.
    #[serde(flatten)]
    pub evaluation: Evaluation,
    /// Its scores less the reference's, with paired intervals. Empty for the reference itself.
    pub differences: Scores,
    /// Its time and memory.
    #[serde(flatten)]
    pub cost: Cost,
    #[serde(skip)]
    scored: Scored,
}

impl Standing {
    /// This method's score less `other`'s, of the same comparison, with an interval from the same resamples of both.
    pub fn difference(&self, other: &Self, measure: Measure) -> Option<Score> {
        let position = |standing: &Self| standing.scored.measures.iter().position(|&known| known == measure);
        self.scored.replicates.difference(position(self)?, &other.scored.replicates, position(other)?)
    }
}

/// A method that has no [`Standing`].
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Skipped {
    /// The method's name.
    pub name: String,
    /// The task it does not do, or the error it gave.
    pub reason: String,
}

/// Several methods on the same folds. It displays as a table.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The measure that the table leads with.
    pub measure: Measure,
    /// The methods that ran, in the order given. There is at least one, and the first is the reference.
    pub methods: Vec<Standing>,
    /// The methods that did not.
    pub skipped: Vec<Skipped>,
}

impl Evaluator {
    /// Evaluates each contender on the same folds. One that fails is listed, and fails the whole only if all do.
    pub fn compare(&self, contenders: &Contenders, cohort: &Cohort) -> Result<Comparison> {
        let (plan, split) = self.plan_folds(cohort)?;
        let (task, folds) = (cohort.outcome().task(), split.folds().len());
        let (suited, unsuited): (Vec<_>, Vec<_>) =
            contenders.learners.iter().partition(|(_, l)| l.suits(task));
        let skip = |name: &String, reason: String| Skipped { name: name.clone(), reason };
        let mut skipped: Vec<_> =
            unsuited.iter().map(|(name, _)| skip(name, format!("it does not do {task}"))).collect();
        let (mut methods, mut first_error) = (Vec::<Standing>::new(), None);
        let peak = || contenders.memory_probe.as_ref().map(|probe| probe());
        for (at, (name, learner)) in suited.iter().enumerate() {
            let on_fold = |done| _ = self.progress.report(at * folds + done, suited.len() * folds);
            on_fold(0);
            peak();
            match learner.run(&plan.frame, &split, &on_fold) {
                Ok((cases, cost)) => {
                    let cost = Cost { peak_bytes: peak(), ..cost };
                    let (evaluation, scored) = self.finish(&plan, cases)?;
                    let mut standing =
                        Standing { name: name.clone(), evaluation, differences: Scores::new(), cost, scored };
                    let paired = |&measure| Some((measure, standing.difference(methods.first()?, measure)?));
                    standing.differences = standing.evaluation.metrics.keys().filter_map(paired).collect();
                    methods.push(standing);
                }
                Err(error) => {
                    on_fold(folds);
                    skipped.push(skip(name, error.to_string()));
                    first_error.get_or_insert(error);
                }
            }
        }
        let none_ran = || first_error.unwrap_or_else(|| Error::unsupported("each of the methods", task));
        let scores = &methods.first().ok_or_else(none_ran)?.evaluation.metrics;
        let ranking =
            [Measure::Auc, Measure::HarrellC].into_iter().find(|measure| scores.contains_key(measure));
        Ok(Comparison { measure: ranking.unwrap_or(Measure::default_for(task)), methods, skipped })
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (measure, reference) = (self.measure, self.methods.first().map_or("", |first| &first.name));
        let width = self.methods.iter().map(|method| method.name.chars().count()).fold(6, usize::max);
        let against = format!("less {reference}");
        write!(
            f,
            "{:width$}  {measure:<27}  {against:<27}  {:>8}  {:>9}  {:>9}",
            "method", "fit s", "predict s", "model kB"
        )?;
        for Standing { name, evaluation, differences, cost, .. } in &self.methods {
            let [score, difference] = [&evaluation.metrics, differences]
                .map(|scores| scores.get(&measure).map_or(String::new(), Score::to_string));
            let (fit, predict, size) =
                (cost.fit_seconds, cost.predict_seconds, cost.model_bytes as f64 / 1e3);
            write!(
                f,
                "\n{name:width$}  {score:<27}  {difference:<27}  {fit:>8.3}  {predict:>9.3}  {size:>9.1}"
            )?;
        }
        self.skipped
            .iter()
            .try_for_each(|Skipped { name, reason }| write!(f, "\n{name} is skipped: {reason}"))
    }
}
