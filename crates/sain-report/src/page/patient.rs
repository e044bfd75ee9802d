use std::collections::{HashMap, HashSet};

use maud::{Markup, html};
use sain_core::{
    Cohort, Error, Field, Learner, Model, Outcome, Prediction, Result, Schema, SurvivalEstimate, Table,
    Target,
};
use sain_encode::Metric;
use sain_infer::{Delta, Ranking};

use super::answer::Wording;
use super::shown::Shown;
use super::side_by_side::side_by_side;
use super::{Page, cut_short, figures, plain, settings, table};
use crate::plot;

const SWEEP: [usize; 8] = [1, 3, 5, 10, 15, 25, 50, 100];
const MOST_SUMMARISED: usize = 1000;

/// A page that explains any model's answers for one patient or several.
///
/// It shows what the predictions hold. With the [cohort](Self::cohort) it also draws the neighbours'
/// values and how the answer moves with k. Only the model's criteria appear, and none that is like an id.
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
/// assert!(page.to_string().contains("Most likely ill: “no”"));
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct PatientReport<'a> {
    schema: &'a Schema,
    queries: &'a Table,
    predictions: &'a [Prediction],
    cohort: Option<&'a Cohort>,
    target: Option<&'a Target>,
    metric: Metric,
    level: f64,
    times: Vec<f64>,
    detailed: usize,
    settings: Vec<(String, String)>,
}

/// What the cohort adds to every patient's part of the page.
#[derive(Default)]
struct Context {
    /// The listed neighbours' records.
    records: Option<Table>,
    /// Each criterion's place in the supervised ranking.
    ranks: HashMap<String, usize>,
    /// For each patient, the plain vote at each k.
    sweeps: Vec<Vec<(usize, Prediction)>>,
    curve: Option<SurvivalEstimate>,
}

impl<'a> PatientReport<'a> {
    /// A report of a model's `predictions` for `queries`; `schema` is [the model's](Model::schema).
    pub fn new(schema: &'a Schema, queries: &'a Table, predictions: &'a [Prediction]) -> Self {
        let (cohort, target, metric, times, settings) = Default::default();
        Self {
            schema,
            queries,
            predictions,
            cohort,
            target,
            metric,
            level: 0.95,
            times,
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

    /// Sets the distance of the plain vote that the answer is compared with.
    pub fn metric(self, metric: Metric) -> Self {
        Self { metric, ..self }
    }

    /// Says at what level the model gave its intervals. The default is 0.95.
    pub fn level(self, level: f64) -> Self {
        Self { level, ..self }
    }

    /// Names times for which to state the chance of survival.
    pub fn at(self, times: impl IntoIterator<Item = f64>) -> Self {
        Self { times: times.into_iter().collect(), ..self }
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

    /// Lays out the page.
    pub fn render(&self) -> Result<Page> {
        let count = self.queries.len();
        if self.predictions.len() != count {
            let expected = format!("{count}, one per query");
            return Err(Error::parameter("the number of predictions", self.predictions.len(), expected));
        }
        sain_stats::check_level(self.level)?;
        let queries =
            self.queries.select(&Vec::from_iter(0..count.min(self.detailed))).conform(self.schema)?;
        let shown = Shown::new(self.schema, self.cohort.map(Cohort::table));
        let context =
            self.cohort.map_or_else(|| Ok(Context::default()), |cohort| self.context(cohort, &queries))?;
        let outcome = self.target.and_then(|target| target.columns().first().copied());
        let wording = Wording { outcome, level: self.level, times: &self.times };
        let summary = |row: usize| {
            let prediction = &self.predictions[row];
            let name =
                html! { @if row < queries.len() { a href={ "#query-" (row) } { (row) } } @else { (row) } };
            let flags = prediction.flags.iter().map(ToString::to_string).filter(|flag| shown.allows(flag));
            vec![name, plain(Wording::brief(prediction)), plain(crate::text::listing(&Vec::from_iter(flags)))]
        };
        let summaries = |rows: std::ops::Range<usize>| table(["Query", "Answer", "Flags"], rows.map(summary));
        Ok(Page::new("Patient report").with(html! {
            @if count > 1 { section { (summaries(0..queries.len())) (cut_short(queries.len(), count, "queries in full")) } }
            @for row in 0..queries.len() {
                section.patient id={ "query-" (row) } {
                    @if count > 1 { h2 { "Query " (row) } }
                    (self.account(row, &queries, &shown, &context, &wording))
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

    fn context(&self, cohort: &Cohort, queries: &Table) -> Result<Context> {
        let cohort = cohort.with_table(&cohort.table().conform(self.schema)?)?;
        let predictions = &self.predictions[..queries.len()];
        let listed: HashSet<_> =
            predictions.iter().flat_map(|each| &each.neighbours).map(|near| near.id).collect();
        let rows: Vec<usize> =
            (0..cohort.len()).filter(|&row| listed.contains(&cohort.table().ids()[row])).collect();
        let ranking = Ranking::new().metric(self.metric.clone()).fit(&cohort)?;
        let horizon = predictions.iter().find_map(|each| each.survival()).map(|curve| curve.horizon);
        let vote = Delta::new().metric(self.metric.clone()).level(self.level);
        let vote = horizon.into_iter().filter(|&horizon| horizon > 0.0).fold(vote, Delta::horizon);
        let (mut vote, mut sweeps) = (vote.fit(&cohort)?, vec![Vec::new(); queries.len()]);
        for k in SWEEP.into_iter().filter(|&k| k <= cohort.len()) {
            vote = vote.with_k(k)?;
            for (sweep, mut prediction) in sweeps.iter_mut().zip(vote.predict(queries)?) {
                prediction.neighbours.drain(..prediction.neighbours.len().saturating_sub(1));
                sweep.extend(prediction.abstained().is_none().then_some((k, prediction)));
            }
        }
        let curve = match (cohort.outcome(), horizon) {
            (Outcome::Survival { times, events }, Some(horizon)) => {
                Some(sain_stats::kaplan_meier(times, events, cohort.weights(), horizon, self.level)?)
            }
            _ => None,
        };
        let ranks = ranking.into_iter().map(|entry| entry.criterion).zip(0..).collect();
        Ok(Context { records: Some(cohort.table().select(&rows)), ranks, sweeps, curve })
    }

    fn account(
        &self,
        row: usize,
        queries: &Table,
        shown: &Shown,
        context: &Context,
        wording: &Wording,
    ) -> Markup {
        let (patient, prediction) = (queries.record(row), &self.predictions[row]);
        let fields = by_importance(shown, prediction, &context.ranks);
        let names: Vec<&str> = fields.iter().map(|field| field.name.as_str()).collect();
        let records = context.records.as_ref();
        let (chosen, contributed) = match prediction.explanation {
            Some(_) => (
                "The criteria that contributed most, of those in which they differ.",
                "The bars add up exactly, from the base score to this patient's.",
            ),
            None => (
                "The criteria that best tell outcomes apart, of those in which they differ.",
                "Short bars are what they have in common.",
            ),
        };
        let sweep = context.sweeps.get(row).filter(|sweep| sweep.len() > 1);
        let plots = [
            (prediction.survival().map(|curve| plot::survival(curve, context.curve.as_ref())), ""),
            (plot::contributions_of(prediction, &|name| shown.allows(name)), contributed),
            (records.and_then(|records| plot::neighbours(&patient, prediction, records, &names)), chosen),
            (records.and_then(|records| plot::profile(&patient, prediction, records, &names)), ""),
            (
                sweep.map(|sweep| plot::sensitivity(sweep, prediction)),
                "A cross-check by equal votes of the most similar records. A level line means that the choice of k matters little.",
            ),
            (prediction.class().map(plot::probabilities), ""),
        ];
        html! {
            (wording.cards(prediction, &patient, shown))
            (figures(plots.into_iter().filter_map(|(plot, caption)| Some((plot?, caption)))))
            @if prediction.neighbours.is_empty() {
                h3 { "The patient" }
                @if prediction.abstained().is_none() { p.note { "This method lists no neighbours." } }
            } @else {
                h3 { "The patient beside the nearest records" }
                @if records.is_none() { p.note { "The records' own values were not available to this report." } }
            }
            (side_by_side(&patient, prediction, records, &fields))
        }
    }
}

/// By the size of their contributions, where the model gives them, and then by their ranks.
fn by_importance<'a>(
    shown: &Shown<'a>,
    prediction: &Prediction,
    ranks: &HashMap<String, usize>,
) -> Vec<&'a Field> {
    let shares = prediction.explanation.iter().flat_map(|explanation| &explanation.criteria);
    let sizes: HashMap<&str, f64> = shares.map(|share| (&*share.criterion, share.amount.abs())).collect();
    let size = |field: &Field| sizes.get(field.name.as_str()).copied().unwrap_or(0.0);
    let mut fields = shown.fields.clone();
    fields.sort_by(|a, b| size(b).total_cmp(&size(a)).then(ranks.get(&a.name).cmp(&ranks.get(&b.name))));
    fields
}
