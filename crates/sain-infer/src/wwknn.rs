//! Weighted variables, weighted samples k nearest neighbours.

use sain_core::{
    Cohort, Configurable, Error, Learner, Model, Outcome, Parameter, Prediction, Request, Result, Run,
    Schema, Stored, Table, Task,
};
use sain_encode::Points;
use sain_metric::Weights;
use serde::{Deserialize, Serialize};

use crate::Score;
use crate::casebook::{Asked, Casebook, Query};
use crate::contrast::{Case, Contrast, Limits, contrasts};
use crate::require_stored;
use crate::settings::{Settings, settings_methods};
use crate::vote::{Member, sort_by_distance, weigh_by_distance};

/// Which records the criteria are scored on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Scope {
    /// Each query's own neighbourhood.
    #[default]
    Local,
    /// The whole repository.
    Global,
}

/// Kasabov's wwkNN: the neighbours vote by their distance under the criteria that tell their classes apart.
///
/// A prediction's neighbours carry their distances and shares under those weights.
///
/// ```
/// use sain_core::{Column, Learner, Model, Table, record};
/// use sain_infer::Wwknn;
///
/// let table = Table::new([
///     Column::numeric("marker", [0.1, 0.2, 0.3, 0.6, 0.7, 0.9]),
///     Column::numeric("noise", [0.9, 0.3, 0.6, 0.4, 0.8, 0.5]),
///     Column::nominal("class", ["A", "A", "A", "B", "B", "B"]),
/// ])?;
/// let model = Wwknn::new().k(6).fit(&table.labelled("class")?)?;
/// let answer = model.predict_one(&record! { "marker" => 0.4, "noise" => 0.5 })?;
/// assert_eq!(answer.class().map(|classes| classes.label()), Some("A"));
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Wwknn {
    settings: Settings,
    score: Score,
    scope: Scope,
}

impl Wwknn {
    /// Welch's t inside the 11 nearest records.
    pub fn new() -> Self {
        Self::default()
    }

    settings_methods!();

    /// Sets how criteria are scored.
    pub fn score(self, score: Score) -> Self {
        Self { score, ..self }
    }

    /// Sets which records criteria are scored on.
    pub fn scope(self, scope: Scope) -> Self {
        Self { scope, ..self }
    }
}

impl Configurable for Wwknn {
    fn parameters() -> Vec<Parameter<Self>> {
        let mut parameters =
            Settings::parameters(false, |it: &Self| &it.settings, |it, settings| Self { settings, ..it });
        parameters.extend([
            Parameter::word(
                "score",
                "How criteria are scored",
                &Score::WORDS,
                |it: &Self| it.score,
                Self::score,
            ),
            Parameter::word(
                "scope",
                "Which records criteria are scored on",
                &[("local", Scope::Local), ("global", Scope::Global)],
                |it: &Self| it.scope,
                Self::scope,
            ),
        ]);
        parameters
    }

    fn for_run(self, run: &Run) -> Self {
        Self { settings: self.settings.for_run(run), ..self }
    }
}

impl Learner for Wwknn {
    type Model = WwknnModel;

    fn fit(&self, cohort: &Cohort) -> Result<WwknnModel> {
        self.check_parameters()?;
        let Outcome::Classes(labels) = cohort.outcome() else {
            return Err(Error::unsupported("wwknn", cohort.outcome().task()));
        };
        let book = Casebook::fit(&self.settings, cohort)?;
        // Local scores take only variances from here, and those must know nothing of the classes.
        let class = |row: usize| if self.scope == Scope::Global { labels.codes()[row] as usize } else { 0 };
        let points = book.points()?;
        let cases = Case::of_rows(cohort, points, |row| (class(row), 1.0));
        let contrasts =
            book.metric().checked(|| Ok(contrasts(book.metric(), &cases, labels.levels().len())))?;
        let variances = contrasts.iter().map(Contrast::variance).collect();
        let scores = contrasts.iter().map(|contrast| contrast.mean_score(self.score, contrast.variance()));
        let global = (self.scope == Scope::Global).then(|| rescaled(book.metric().weights(), scores));
        Ok(WwknnModel { book, score: self.score, variances, global, limits: Limits::default() })
    }

    fn supports(&self, task: Task) -> bool {
        task == Task::Classification
    }

    /// One search, for local scores. Global ones would have seen the record's own class, so they are refitted.
    fn leave_one_out(&self, cohort: &Cohort) -> Option<Result<Vec<Prediction>>> {
        (self.scope == Scope::Local)
            .then(|| self.fit(cohort)?.answer(Asked::Own(cohort.table(), &self.settings.progress)))
    }
}

/// The starting weights times the scores, or the starting weights where that leaves nothing.
fn rescaled(starting: &Weights, scores: impl Iterator<Item = f64>) -> Weights {
    let relative: Vec<f64> = starting.iter().zip(scores).map(|(weight, score)| weight * score).collect();
    Weights::new(&relative).unwrap_or_else(|_| starting.clone())
}

/// A fitted [`Wwknn`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Form")]
pub struct WwknnModel {
    book: Casebook,
    score: Score,
    variances: Vec<f64>,
    global: Option<Weights>,
    limits: Limits,
}

#[derive(Deserialize)]
struct Form {
    book: Casebook,
    score: Score,
    variances: Vec<f64>,
    global: Option<Weights>,
    #[serde(default)]
    limits: Limits,
}

impl TryFrom<Form> for WwknnModel {
    type Error = Error;

    fn try_from(Form { book, score, variances, global, limits }: Form) -> Result<Self> {
        let criteria = book.metric().weights().len();
        let has_each = variances.len() == criteria && global.as_ref().is_none_or(|it| it.len() == criteria);
        require_stored(has_each && limits.are_sound(), "scores of the criteria")?;
        Ok(Self { book, score, variances, global, limits })
    }
}

impl WwknnModel {
    fn weights_among(&self, members: &[Member], points: &Points) -> Weights {
        if let Some(global) = &self.global {
            return global.clone();
        }
        let metric = self.book.metric();
        let Outcome::Classes(labels) = self.book.outcomes.cohort().outcome() else {
            return metric.weights().clone();
        };
        // Classes are numbered as they turn up, so that the work does not grow with those absent.
        let mut present = Vec::new();
        let case = |member: &Member| {
            let code = labels.codes()[member.row];
            let class = present.iter().position(|&known| known == code).unwrap_or_else(|| {
                present.push(code);
                present.len() - 1
            });
            Case { point: points.get(member.row), class, weight: member.vote, people: member.people }
        };
        let cases: Vec<Case> = members.iter().map(case).collect();
        let score = |(criterion, &overall): (usize, &f64)| match present.len() > 1
            && metric.weights()[criterion] > 0.0
        {
            true => Contrast::new(metric, criterion, &cases, present.len(), self.limits)
                .mean_score(self.score, overall),
            false => 0.0,
        };
        rescaled(metric.weights(), self.variances.iter().enumerate().map(score))
    }

    fn vote(&self, query: Query, members: Vec<Member>, points: &Points) -> Result<Prediction> {
        let weights = self.weights_among(&members, points);
        let mut remeasured = Vec::with_capacity(members.len());
        for member in &members {
            let distance = self.book.metric().distance_with(&weights, query.point, points.get(member.row));
            remeasured.extend(distance.map(|distance| Member { distance, ..*member }));
        }
        // Under the skip rule the query may know none of the criteria that got a weight.
        let weights = (!remeasured.is_empty()).then_some(&weights);
        let mut members = if remeasured.is_empty() { members } else { remeasured };
        sort_by_distance(&mut members);
        weigh_by_distance(&mut members);
        self.book.vote(query, &members, weights)
    }

    fn answer(&self, asked: Asked) -> Result<Vec<Prediction>> {
        let points = self.book.points()?;
        self.book.answer(asked, |query, members| self.vote(query, members, points))
    }

    /// The weights that each query's vote uses, in the order of the [schema](Model::schema).
    pub fn weights(&self, queries: &Table) -> Result<Vec<Vec<f64>>> {
        let (pool, points) = (self.book.pool(&[])?, self.book.points()?);
        let batch = self.book.batch(queries.conform(self.schema())?, &pool)?;
        let weights = |_, members: Vec<Member>| self.weights_among(&members, points).to_vec();
        self.book.find(&batch, self.book.rules.reach, |search| search, weights)
    }
}

impl Stored for WwknnModel {}

impl Model for WwknnModel {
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
