use std::fmt;
use std::time::Instant;

use sain_core::{Cohort, Error, ErrorKind, Learner, Result, Task};
use serde::{Serialize, Serializer};

use crate::frame::Frame;
use crate::plan::Training;
use crate::run::{self, Tested};
use crate::{Evaluation, Evaluator, Measure, Score, Scores};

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
        self.learners.push((name.into(), Box::new(Entry { learner, size: serialised_size })));
        self
    }

    /// Adds a learner whose model does not implement `Serialize`, and so has no size.
    pub fn with_unsaved(mut self, name: impl Into<String>, learner: impl Learner + 'a) -> Self {
        self.learners.push((name.into(), Box::new(Entry { learner, size: |_| 0 })));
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
    /// The size of one fitted model, as MessagePack. It is 0, and null in JSON, where the model cannot be saved.
    #[serde(serialize_with = "null_if_zero")]
    pub model_bytes: usize,
    /// The most memory in use at once, if there is a [probe](Contenders::memory_probe).
    pub peak_bytes: Option<usize>,
}

fn null_if_zero<S: Serializer>(bytes: &usize, serializer: S) -> Result<S::Ok, S::Error> {
    Some(bytes).filter(|bytes| **bytes > 0).serialize(serializer)
}

/// A [`Learner`] with its model's type hidden.
trait Contender: Send + Sync {
    fn check(&self, cohort: &Cohort) -> Result<()>;
    fn run(
        &self,
        frame: &Frame,
        training: &Training,
        on_fit: &dyn Fn(usize) -> Result<()>,
    ) -> Result<(Tested, Cost)>;
}

struct Entry<L: Learner> {
    learner: L,
    size: fn(&L::Model) -> usize,
}

impl<L: Learner> Entry<L> {
    fn test(&self, frame: &Frame, training: &Cohort, rows: &[usize], cost: &mut Cost) -> Result<Tested> {
        let model = timed(&mut cost.fit_seconds, || self.learner.fit(training))?;
        if cost.model_bytes == 0 {
            cost.model_bytes = (self.size)(&model);
        }
        timed(&mut cost.predict_seconds, || run::predict(frame, &model, rows))
    }
}

impl<L: Learner> Contender for Entry<L> {
    fn check(&self, cohort: &Cohort) -> Result<()> {
        run::require_support(&self.learner, cohort)
    }

    /// Folds run one after another, so that none disturbs another's clock.
    fn run(
        &self,
        frame: &Frame,
        training: &Training,
        on_fit: &dyn Fn(usize) -> Result<()>,
    ) -> Result<(Tested, Cost)> {
        let mut cost = Cost::default();
        let split = match training {
            Training::Folds(split) => split,
            Training::Once(training) => {
                return Ok((
                    self.test(frame, training, &Vec::from_iter(0..frame.cohort.len()), &mut cost)?,
                    cost,
                ));
            }
        };
        if let Some(tested) = timed(&mut cost.predict_seconds, || run::shortcut(frame, &self.learner, split))?
        {
            // The learner's own leave-one-out made no model, so one is fitted for its cost.
            self.test(frame, &frame.cohort, &[], &mut cost)?;
            return Ok((tested, cost));
        }
        let mut tested = Tested::default();
        for (number, fold) in split.folds().iter().enumerate() {
            tested.add(
                self.test(frame, &frame.cohort.select(&fold.train()), fold.test(), &mut cost)?,
                split,
                number,
            );
            on_fit(number + 1)?;
        }
        Ok((tested, cost))
    }
}

fn timed<T>(seconds: &mut f64, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = work();
    *seconds += start.elapsed().as_secs_f64();
    result
}

/// Counts the bytes without keeping them, which would raise the peak of memory.
fn serialised_size<M: Serialize>(model: &M) -> usize {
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
    rmp_serde::encode::write_named(&mut counter, model).map_or(0, |()| counter.0)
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
    /// The same for each of the evaluation's subgroups, in their order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub subgroup_differences: Vec<Scores>,
    /// The same for each of its competing causes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cause_differences: Vec<Scores>,
    /// Its time and memory.
    #[serde(flatten)]
    pub cost: Cost,
}

impl Standing {
    fn new(name: &str, evaluation: Evaluation, cost: Cost, reference: Option<&Evaluation>) -> Self {
        let (mut differences, mut subgroup_differences, mut cause_differences) = Default::default();
        if let Some(reference) = reference {
            differences = evaluation.scored.differences(&reference.scored);
            let subgroups = evaluation.subgroups.iter().zip(&reference.subgroups);
            subgroup_differences =
                subgroups.map(|(ours, theirs)| ours.scored.differences(&theirs.scored)).collect();
            let causes = evaluation.causes.iter().zip(&reference.causes);
            cause_differences =
                causes.map(|(ours, theirs)| ours.scored.differences(&theirs.scored)).collect();
        }
        Self { name: name.to_owned(), evaluation, differences, subgroup_differences, cause_differences, cost }
    }

    /// This method's score less `other`'s, of the same comparison, with an interval from the same resamples of both.
    pub fn difference(&self, other: &Self, measure: Measure) -> Option<Score> {
        self.evaluation.scored.difference(&other.evaluation.scored, measure)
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

impl Comparison {
    /// Every method's notes, each once, under the names of the methods that have it unless all do. Then who was skipped.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        for note in self.methods.iter().flat_map(|method| &method.evaluation.notes) {
            let holders = self.methods.iter().filter(|method| method.evaluation.notes.contains(note));
            let names = Vec::from_iter(holders.map(|method| method.name.as_str()));
            let note = if names.len() == self.methods.len() {
                note.clone()
            } else {
                format!("{}: {note}", names.join(", "))
            };
            if !notes.contains(&note) {
                notes.push(note);
            }
        }
        notes.extend(
            self.skipped.iter().map(|Skipped { name, reason }| format!("{name} is skipped: {reason}")),
        );
        notes
    }
}

impl Evaluator {
    /// Evaluates each contender on the same records. One that fails is listed, and fails the whole only if all do.
    pub fn compare(&self, contenders: &Contenders, cohort: &Cohort) -> Result<Comparison> {
        let ((plan, training), task) = (self.plan(cohort)?, cohort.outcome().task());
        let fits = if let Training::Folds(split) = &training { split.folds().len() } else { 1 };
        let (mut methods, mut skipped, mut first_error) = (Vec::<Standing>::new(), Vec::new(), None);
        let peak = || contenders.memory_probe.as_ref().map(|probe| probe());
        for (at, (name, learner)) in contenders.learners.iter().enumerate() {
            let on_fit = |done| self.progress.report(at * fits + done, contenders.learners.len() * fits);
            on_fit(0)?;
            peak();
            match learner.check(cohort).and_then(|()| learner.run(&plan.frame, &training, &on_fit)) {
                Ok((tested, cost)) => {
                    let cost = Cost { peak_bytes: peak(), ..cost };
                    let reference = methods.first().map(|first| &first.evaluation);
                    methods.push(Standing::new(name, self.finish(&plan, tested)?, cost, reference));
                }
                Err(error) if error.kind() == ErrorKind::Cancelled => return Err(error),
                Err(error) => {
                    skipped.push(Skipped { name: name.clone(), reason: error.to_string() });
                    first_error.get_or_insert(error);
                }
            }
            on_fit(fits)?;
        }
        let none_ran =
            || first_error.unwrap_or_else(|| Error::parameter("the number of methods", 0, "at least 1"));
        let scores = &methods.first().ok_or_else(none_ran)?.evaluation.metrics;
        let ranking = if task == Task::Survival { Measure::HarrellC } else { Measure::Auc };
        let measure = if scores.contains_key(&ranking) { ranking } else { Measure::default_for(task) };
        Ok(Comparison { measure, methods, skipped })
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
            let (fit, predict) = (cost.fit_seconds, cost.predict_seconds);
            let size = if cost.model_bytes > 0 {
                format!("{:.1}", cost.model_bytes as f64 / 1e3)
            } else {
                String::new()
            };
            write!(
                f,
                "\n{name:width$}  {score:<27}  {difference:<27}  {fit:>8.3}  {predict:>9.3}  {size:>9}"
            )?;
        }
        self.skipped
            .iter()
            .try_for_each(|Skipped { name, reason }| write!(f, "\n{name} is skipped: {reason}"))
    }
}
