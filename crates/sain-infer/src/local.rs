//! A user's own model, fitted inside each query's neighbourhood.

use sain_core::{
    ClassEstimate, Cohort, Configurable, Error, Estimate, Interval, Learner, Model, Outcome, Parameter,
    Prediction, Request, Result, Run, Schema, Table, Task, label_key,
};
use serde::{Deserialize, Serialize};

use crate::casebook::{Asked, Casebook, Query};
use crate::settings::{Settings, settings_methods};
use crate::vote::Member;

/// One query with its nearest records, of which there is at least one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Neighbourhood {
    /// The query, as a table of one row.
    pub query: Table,
    /// The neighbours, nearest first. Records that share the k-th place have a part of its weight.
    pub cohort: Cohort,
    /// Each neighbour's distance.
    pub distances: Vec<f64>,
}

/// What [`Local`] does inside a neighbourhood. [`Refit`] makes one of any [`Learner`].
pub trait LocalMethod: Clone + Send + Sync + 'static {
    /// The answer for the query. Classes that it leaves out get probability 0, and [`Local`] adds
    /// the neighbours, support and flags.
    fn infer(&self, neighbourhood: &Neighbourhood) -> Result<Prediction>;

    /// Whether the method predicts this kind of outcome.
    fn supports(&self, _task: Task) -> bool {
        true
    }

    /// Whether the method tells competing causes of an event apart.
    fn supports_causes(&self) -> bool {
        false
    }
}

/// Fits a learner on each neighbourhood. Where the neighbours all have one class, that is the answer.
///
/// ```
/// use sain_infer::{Local, Refit, Wwknn};
/// let within_the_nearest_50 = Local::new(Refit(Wwknn::new().k(9))).k(50);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Refit<L>(pub L);

impl<L: Learner + Clone + 'static> LocalMethod for Refit<L> {
    fn infer(&self, Neighbourhood { query, cohort, .. }: &Neighbourhood) -> Result<Prediction> {
        if let Outcome::Classes(labels) = cohort.outcome()
            && labels.levels().len() == 1
        {
            return Ok(ClassEstimate::new(labels.levels(), vec![1.0]).into());
        }
        self.0.fit(cohort)?.predict_one(&query.record(0))
    }

    fn supports(&self, task: Task) -> bool {
        self.0.supports(task)
    }

    fn supports_causes(&self) -> bool {
        self.0.supports_causes()
    }
}

/// A personalised model: finds each query's neighbourhood, and lets a [`LocalMethod`] answer from it.
///
/// ```
/// use sain_core::{Column, Learner, Model, NumberEstimate, Outcome, Prediction, Result, Table, Target, record};
/// use sain_infer::{Local, LocalMethod, Neighbourhood};
///
/// #[derive(Clone)]
/// struct WorstCase;
///
/// impl LocalMethod for WorstCase {
///     fn infer(&self, near: &Neighbourhood) -> Result<Prediction> {
///         let Outcome::Numbers(days) = near.cohort.outcome() else { return Ok(Prediction::abstain("no number")) };
///         Ok(NumberEstimate { value: days.iter().copied().fold(0.0, f64::max), interval: None }.into())
///     }
/// }
///
/// let table = Table::new([Column::numeric("age", [40.0, 45.0, 80.0]), Column::numeric("stay", [2.0, 5.0, 30.0])])?;
/// let model = Local::new(WorstCase).k(2).fit(&table.cohort(&Target::numbers("stay"))?)?;
/// assert_eq!(model.predict_one(&record! { "age" => 41 })?.number().map(|stay| stay.value), Some(5.0));
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Local<M> {
    settings: Settings,
    method: M,
}

impl<M: LocalMethod> Local<M> {
    /// `method` inside the 11 nearest records.
    pub fn new(method: M) -> Self {
        Self { settings: Settings::default(), method }
    }

    settings_methods!();
}

impl<M: LocalMethod> Configurable for Local<M> {
    fn parameters() -> Vec<Parameter<Self>> {
        Settings::parameters(false, |it: &Self| &it.settings, |it, settings| Self { settings, ..it })
    }

    fn for_run(self, run: &Run) -> Self {
        Self { settings: self.settings.for_run(run), ..self }
    }
}

impl<M: LocalMethod> Learner for Local<M> {
    type Model = LocalModel<M>;

    fn fit(&self, cohort: &Cohort) -> Result<Self::Model> {
        self.check_parameters()?;
        if !self.supports(cohort.outcome().task()) {
            return Err(Error::unsupported("the local method", cohort.outcome().task()));
        }
        Ok(LocalModel { book: Casebook::fit(&self.settings, cohort)?, method: self.method.clone() })
    }

    fn supports(&self, task: Task) -> bool {
        self.method.supports(task)
    }

    fn supports_causes(&self) -> bool {
        self.method.supports_causes()
    }

    fn leave_one_out(&self, cohort: &Cohort) -> Option<Result<Vec<Prediction>>> {
        Some(
            self.fit(cohort)
                .and_then(|model| model.answer(Asked::Own(cohort.table(), &self.settings.progress))),
        )
    }
}

/// A fitted [`Local`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LocalModel<M> {
    book: Casebook,
    method: M,
}

impl<M: LocalMethod> LocalModel<M> {
    fn infer(&self, query: Query, members: &[Member]) -> Result<Prediction> {
        let mut cohort = self.book.cohort(members)?;
        // The cohort's groups say which rows are one patient's, so each has that patient's whole vote.
        let weights = Vec::from_iter(members.iter().map(|member| member.vote / member.people));
        if cohort.weights().is_some() || weights.iter().any(|&weight| weight != 1.0) {
            cohort = cohort.with_weights(weights)?;
        }
        let distances = members.iter().map(|member| member.distance).collect();
        let neighbourhood = Neighbourhood { query: query.table.select(&[query.row]), cohort, distances };
        let mut prediction = self.method.infer(&neighbourhood)?;
        if let (Estimate::Class(estimate), Outcome::Classes(labels)) =
            (&mut prediction.estimate, self.book.outcomes.cohort().outcome())
        {
            widen(estimate, labels.levels(), self.book.outcomes.support(members), self.book.rules.level)?;
        }
        // A method that lists neighbours of its own may have an explanation that sums over them.
        if prediction.neighbours.is_empty() {
            self.book.add_evidence(&mut prediction, query, members, None)?;
        }
        Ok(prediction)
    }

    fn answer(&self, asked: Asked) -> Result<Vec<Prediction>> {
        self.book.answer(asked, |query, members| self.infer(query, &members))
    }
}

/// Restates an estimate over all of `classes`. One that no neighbour has gets the interval of 0 in `support`.
fn widen(estimate: &mut ClassEstimate, classes: &[String], support: f64, level: f64) -> Result<()> {
    fn spread<T: Copy>(values: &[T], sources: &[Option<usize>], absent: T) -> Vec<T> {
        sources.iter().map(|source| source.and_then(|at| values.get(at).copied()).unwrap_or(absent)).collect()
    }
    let source = |class: &String| estimate.classes.iter().position(|own| label_key(own) == label_key(class));
    let sources: Vec<Option<usize>> = classes.iter().map(source).collect();
    if sources.iter().flatten().count() != estimate.probabilities.len() {
        return Err(Error::External("the local method's probabilities are not one per known class".into()));
    }
    let unseen: Interval = sain_stats::wilson(0.0, support, level);
    estimate.classes = classes.into();
    estimate.probabilities = spread(&estimate.probabilities, &sources, 0.0);
    estimate.counts = estimate.counts.as_ref().map(|counts| spread(counts, &sources, 0.0));
    estimate.intervals = estimate.intervals.as_ref().map(|intervals| spread(intervals, &sources, unseen));
    Ok(())
}

impl<M: LocalMethod> Model for LocalModel<M> {
    fn schema(&self) -> &Schema {
        self.book.metric().schema()
    }

    fn predict(&self, queries: &Table) -> Result<Vec<Prediction>> {
        self.predict_with(queries, &Request::new())
    }

    fn predict_with(&self, queries: &Table, request: &Request) -> Result<Vec<Prediction>> {
        self.answer(Asked::New(queries, request))
    }

    fn notes(&self) -> Vec<String> {
        self.book.notes()
    }
}
