use std::collections::{HashMap, HashSet};

use maud::{Markup, html};
use sain_core::{
    Cohort, Error, Field, Interval, Outcome, Prediction, Result, Schema, SurvivalEstimate, Table, Target,
    positive_by_name,
};
use sain_infer::Ranked;

use super::answer::Wording;
use super::shown::Shown;
use super::side_by_side::side_by_side;
use super::{Page, cut_short, figures, plain, settings, table};
use crate::plot::{self, Effects};
use crate::text::{cell, listing, shorten};
use crate::time::TimeUnit;

const MOST_SUMMARISED: usize = 1000;

/// A page that explains any model's answers for one patient or several.
///
/// It shows what the predictions hold. With the [cohort](Self::cohort) it also draws the neighbours'
/// values, and compares the patient with all the records. Only the model's criteria appear, and none that is like an id.
///
/// ```
/// use sain_core::{Column, Learner, Model, Table};
/// use sain_report::PatientReport;
///
/// let table = Table::new([Column::numeric("age", [40.0, 47.0, 80.0]), Column::nominal("ill", ["no", "no", "yes"])])?;
/// let (cohort, queries) = (table.labelled("ill")?, Table::new([Column::numeric("age", [43.0])])?);
/// let model = sain_infer::Delta::new().k(2).fit(&cohort)?;
/// let answers = model.predict(&queries)?;
/// let page = PatientReport::new(model.schema(), &queries, &answers).cohort(&cohort).render()?;
/// assert!(page.to_string().contains("Risk of ill “yes”: 0%"));
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct PatientReport<'a> {
    schema: &'a Schema,
    queries: &'a Table,
    predictions: &'a [Prediction],
    cohort: Option<&'a Cohort>,
    target: Option<&'a Target>,
    positive: Option<&'a str>,
    names: Vec<Option<String>>,
    grades: Vec<String>,
    ranking: &'a [Ranked],
    votes: &'a [Vec<(usize, Prediction)>],
    times: Vec<f64>,
    time_unit: Option<&'a str>,
    detailed: usize,
    settings: Vec<(String, String)>,
}

/// What is the same in every patient's part of the page.
struct Context<'a> {
    shown: Shown<'a>,
    wording: Wording<'a>,
    /// The listed neighbours' records.
    records: Option<Table>,
    /// The whole cohort's curve.
    curve: Option<SurvivalEstimate>,
}

impl<'a> PatientReport<'a> {
    /// A report of a model's `predictions` for `queries`; `schema` is [the model's](sain_core::Model::schema).
    pub fn new(schema: &'a Schema, queries: &'a Table, predictions: &'a [Prediction]) -> Self {
        let (cohort, target, positive, names, grades, ranking, votes, times, time_unit, settings) =
            Default::default();
        Self {
            schema,
            queries,
            predictions,
            cohort,
            target,
            positive,
            names,
            grades,
            ranking,
            votes,
            times,
            time_unit,
            detailed: 20,
            settings,
        }
    }

    /// Gives the cohort that the model was fitted on.
    pub fn cohort(self, cohort: &'a Cohort) -> Self {
        Self { cohort: Some(cohort), target: Some(cohort.target()), ..self }
    }

    /// Names the outcome, where there is no cohort to do so.
    pub fn target(self, target: &'a Target) -> Self {
        Self { target: Some(target), ..self }
    }

    /// Of two classes, names the one whose risk is told. The default is the one that names a finding, else the rarer.
    pub fn positive(self, class: &'a str) -> Self {
        Self { positive: Some(class), ..self }
    }

    /// Names each patient, by a key for one. A query without a name goes by its number.
    pub fn names<S: Into<String>>(self, names: impl IntoIterator<Item = Option<S>>) -> Self {
        Self { names: names.into_iter().map(|name| name.map(Into::into)).collect(), ..self }
    }

    /// Gives each patient's fuzzy verdict. Its first line is the grade, and the others are the rules that fired.
    pub fn grades(self, verdicts: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { grades: verdicts.into_iter().map(|verdict| verdict.to_string()).collect(), ..self }
    }

    /// Orders the criteria by this [ranking](sain_infer::Ranking), where the model does not say what each contributed.
    pub fn ranking(self, ranking: &'a [Ranked]) -> Self {
        Self { ranking, ..self }
    }

    /// Compares each answer with a plain vote at several k, as [`Delta::sweep`](sain_infer::Delta::sweep) gives them.
    pub fn votes(self, votes: &'a [Vec<(usize, Prediction)>]) -> Self {
        Self { votes, ..self }
    }

    /// Has no effect, as the report fits nothing.
    #[deprecated(note = "give `votes` from a `Delta` with this metric")]
    pub fn metric<M>(self, _metric: M) -> Self {
        self
    }

    /// Has no effect, as each interval carries its level.
    #[deprecated(note = "each interval carries its level")]
    pub fn level(self, _level: f64) -> Self {
        self
    }

    /// Names the times for which to state the risk. The default is three round ones within follow-up.
    pub fn at(self, times: impl IntoIterator<Item = f64>) -> Self {
        Self { times: times.into_iter().collect(), ..self }
    }

    /// Names the unit of time, such as `days`. The default is any that the name of the time's column holds.
    pub fn time_unit(self, unit: &'a str) -> Self {
        Self { time_unit: Some(unit), ..self }
    }

    /// Sets how many patients get a full account; the rest get a line each, up to 1,000. The default is 20.
    pub fn detailed(self, patients: usize) -> Self {
        Self { detailed: patients, ..self }
    }

    /// Adds a line to the table of settings, such as the method or the seed.
    pub fn setting(mut self, name: impl Into<String>, value: impl ToString) -> Self {
        self.settings.push((name.into(), value.to_string()));
        self
    }

    /// For survival, the one of the page's times that the reasons are best [asked for](sain_core::Request::explained_at).
    pub fn main_time(&self) -> Option<f64> {
        self.predictions.iter().find_map(Prediction::survival).map(|_| self.wording().main_time)
    }

    /// Lays out the page.
    pub fn render(&self) -> Result<Page> {
        let count = self.queries.len();
        if self.predictions.len() != count {
            let expected = format!("{count}, one per query");
            return Err(Error::parameter("the number of predictions", self.predictions.len(), expected));
        }
        let queries =
            self.queries.select(&Vec::from_iter(0..count.min(self.detailed))).conform(self.schema)?;
        let context = self.context(queries.len())?;
        let name = |row: usize| self.names.get(row).cloned().flatten().map(|name| shorten(&name, 80));
        let summary = |row: usize| {
            let (prediction, name) = (&self.predictions[row], name(row).unwrap_or(row.to_string()));
            let link =
                html! { @if row < queries.len() { a href={ "#query-" (row) } { (name) } } @else { (name) } };
            let flags =
                prediction.flags.iter().map(ToString::to_string).filter(|flag| context.shown.allows(flag));
            let grade = self.grades.get(row).map(|grade| plain(grade.lines().next().unwrap_or("")));
            [link, plain(context.wording.brief(prediction))]
                .into_iter()
                .chain(grade)
                .chain([plain(listing(&Vec::from_iter(flags)))])
                .collect()
        };
        let headings =
            ["Patient", "Answer"].into_iter().chain(self.grades.first().map(|_| "Grade")).chain(["Flags"]);
        let summaries = |rows: std::ops::Range<usize>| table(headings.clone(), rows.map(summary));
        let title = name(0)
            .filter(|_| count == 1)
            .map_or("Patient report".into(), |name| format!("Patient report: {name}"));
        Ok(Page::new(title).with(html! {
            @if count > 1 { section { (summaries(0..queries.len())) (cut_short(queries.len(), count, "queries in full")) } }
            @for row in 0..queries.len() {
                section.patient id={ "query-" (row) } {
                    @if count > 1 { h2 { @if let Some(name) = name(row) { "Patient " (name) } @else { "Query " (row) } } }
                    (self.account(row, &queries, &context))
                }
            }
            @if queries.len() < count {
                h2 { "The other queries" }
                (summaries(queries.len()..count.min(MOST_SUMMARISED)))
                (cut_short(MOST_SUMMARISED, count, "queries"))
            }
            @if !self.settings.is_empty() { h2 { "Settings" } (settings(&self.settings)) }
        }))
    }

    fn context(&self, detailed: usize) -> Result<Context<'a>> {
        let shown = Shown::new(self.schema, self.cohort.map(Cohort::table));
        let mut context = Context { shown, wording: self.wording(), records: None, curve: None };
        if let Some(cohort) = self.cohort {
            let neighbours = self.predictions[..detailed].iter().flat_map(|each| &each.neighbours);
            let listed: HashSet<_> = neighbours.map(|near| near.id).collect();
            let records = cohort.table().filter(|row| listed.contains(&cohort.table().ids()[row]));
            context.records = Some(records.conform(self.schema)?);
            if let Outcome::Survival { .. } = cohort.outcome() {
                context.curve =
                    Some(sain_stats::observed_curve(cohort, f64::INFINITY, Interval::DEFAULT_LEVEL)?);
            }
        }
        Ok(context)
    }

    fn wording(&self) -> Wording<'a> {
        let classes = self.predictions.iter().find_map(Prediction::class).map_or(&[][..], |it| &it.classes);
        let labels = self.cohort.and_then(|cohort| match cohort.outcome() {
            outcome @ Outcome::Classes(labels) => Some((labels, outcome.positive_class()?)),
            _ => None,
        });
        let default = labels
            .map(|(labels, at)| &labels.levels()[at])
            .or(positive_by_name(classes).map(|at| &classes[at]));
        let positive = self.positive.or(default.map(String::as_str)).filter(|_| classes.len() == 2);
        let share = |class: &str| {
            labels.map(|(labels, _)| {
                labels.iter().filter(|it| *it == Some(class)).count() as f64 / labels.len() as f64
            })
        };

        let unit = TimeUnit::new(self.time_unit, self.target);
        let end = self.predictions.iter().find_map(Prediction::survival).map_or(0.0, |curve| curve.horizon);
        let times = if self.times.is_empty() { unit.round_times(end) } else { self.times.clone() };
        Wording {
            outcome: self
                .target
                .and_then(|target| target.columns().pop())
                .map_or("outcome".into(), |name| shorten(name, 60)),
            names_event: matches!(self.target, Some(Target::Survival { event: Some(name), .. }) if name != "event"),
            positive: positive.map(|class| (class, share(class))),
            main_time: self.times.first().or(times.get(1)).map_or(end, |time| time.min(end)),
            times,
            unit,
        }
    }

    fn account(&self, row: usize, queries: &Table, context: &Context) -> Markup {
        let (Context { shown, wording, .. }, records) = (context, context.records.as_ref());
        let (patient, unit, told) =
            (queries.record(row), &wording.unit, wording.told(&self.predictions[row]));
        let prediction = &self.predictions[row].clone().explained_for(told.class);
        let fields = by_importance(shown, prediction, self.ranking);
        let names: Vec<&str> = fields.iter().map(|field| field.name.as_str()).collect();
        let value = |name: &str| {
            let scalar =
                self.schema.field(name).filter(|field| field.kind.is_scalar()).zip(patient.get(name));
            shown
                .allows(name)
                .then(|| scalar.map_or(String::new(), |(field, value)| cell(value, &field.kind)))
        };
        let effects = Effects::of(prediction, Some(told.time), unit);
        let (reasons, caption) = match &effects {
            Some(effects) => (plot::reasons(prediction, effects, &value), effects.caption()),
            None => {
                (plot::differences(prediction, &value), "Short bars are what they have in common.".into())
            }
        };
        let votes = self.votes.get(row).filter(|votes| !told.is_level(votes));
        // Where every neighbour had the same class, their places say nothing of what tells the classes apart.
        let outcomes = Vec::from_iter(prediction.neighbours.iter().map(|near| &near.outcome));
        let mixed =
            records.filter(|_| prediction.class().is_none() || outcomes.iter().any(|it| *it != outcomes[0]));
        let plots = [
            (prediction.survival().and_then(|curve| plot::incidence(curve, unit)), ""),
            (prediction.survival().map(|curve| plot::survival_in(curve, context.curve.as_ref(), unit)), ""),
            (prediction.class().filter(|_| wording.positive.is_none()).map(plot::probabilities), ""),
            (reasons, &caption),
            (
                mixed.and_then(|records| plot::neighbours(&patient, prediction, records, &names)),
                "The leading criteria in which they differ.",
            ),
            (records.and_then(|records| plot::profile(&patient, prediction, records, &names)), ""),
            (
                votes.map(|votes| plot::sensitivity_of(votes, prediction, told, unit)),
                "A cross-check by equal votes of the most similar records. A level line means that the choice of k matters little.",
            ),
        ];
        html! {
            (wording.cards(prediction, self.grades.get(row), &patient, shown))
            (figures(plots.into_iter().filter_map(|(plot, caption)| Some((plot?, caption)))))
            @if prediction.neighbours.is_empty() {
                h3 { "The patient" }
                @if prediction.abstained().is_none() { p.note { "This method lists no neighbours." } }
            } @else {
                h3 { "The patient beside the nearest records" }
                @if records.is_none() { p.note { "The records' own values were not available to this report." } }
            }
            (side_by_side(&patient, prediction, records, &fields, effects.as_ref(), unit))
        }
    }
}

/// By the size of their contributions, where the model gives them, and then by their ranks.
fn by_importance<'a>(shown: &Shown<'a>, prediction: &Prediction, ranking: &[Ranked]) -> Vec<&'a Field> {
    let shares = prediction.explanation.iter().flat_map(|explanation| &explanation.criteria);
    let sizes: HashMap<&str, f64> = shares.map(|share| (&*share.criterion, share.amount.abs())).collect();
    let ranks: HashMap<&String, usize> = ranking.iter().map(|entry| &entry.criterion).zip(0..).collect();
    let size = |field: &Field| sizes.get(field.name.as_str()).copied().unwrap_or(0.0);
    let mut fields = shown.fields.clone();
    fields.sort_by(|a, b| size(b).total_cmp(&size(a)).then(ranks.get(&a.name).cmp(&ranks.get(&b.name))));
    fields
}
