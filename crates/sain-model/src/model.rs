//! The fitted default model: its stored form, and how it puts an answer together.

use std::collections::HashMap;
use std::sync::Arc;

use rayon::prelude::*;
use sain_core::{
    Error, Explanation, Labels, Model, Neighbour, Observed, Outcome, Overview, Prediction, RecordId, Request,
    Result, Schema, Share, Stored, Table,
};
use sain_index::{Matches, Search};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::answer::{Context, Explained, Reporter};
use crate::component::{Encoding, Records};
use crate::ensemble::{Attribution, Ensemble};
use crate::neighbours::{Index, Neighbourhood, Vote};
use crate::uncertainty::Uncertainty;
use crate::{overview, version_1};

/// Queries are answered in batches of at most this many rows, and this many amounts.
const BATCH_ROWS: usize = 256;
const BATCH_AMOUNTS: usize = 1 << 19;

/// A fitted [`Sain`](crate::Sain). It holds the training records, so treat it as patient data.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Form")]
pub struct SainModel {
    pub(crate) form: Form,
    pub(crate) index: Index,
}

/// The stored form, version 2: every number that an answer depends on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Form {
    /// The criteria in the user's order.
    pub schema: Schema,
    /// Their positions there, in the order that all the other fields follow.
    pub order: Vec<usize>,
    /// Each output's score for a record that is average in every criterion.
    pub base: Vec<f64>,
    pub encoding: Encoding,
    /// One for each draw of the inner folds. The model is their mean.
    pub ensembles: Vec<Ensemble>,
    pub neighbourhood: Neighbourhood,
    pub uncertainty: Uncertainty,
    pub reporter: Reporter,
    /// Each record's id, outcome and competing cause.
    pub ids: Vec<RecordId>,
    pub outcome: Outcome,
    pub causes: Option<Labels>,
    pub level: f64,
    /// Whether each neighbour carries the criteria's shares of its distance.
    pub shares: bool,
}

impl Form {
    fn is_sound(&self) -> bool {
        let (records, outputs, criteria) =
            (&self.neighbourhood.records, self.base.len(), self.schema.fields().len());
        let mut order = self.order.clone();
        order.sort_unstable();
        let none = records.select(&[]);
        outputs > 0
            && criteria > 0
            && order.into_iter().eq(0..criteria)
            && [records.columns().len(), self.encoding.scalars.len()] == [criteria; 2]
            && [self.ids.len(), self.outcome.len()] == [records.len(); 2]
            && self.uncertainty.gaps.len() == outputs * criteria
            && self.uncertainty.floors.len() == outputs
            && self.level > 0.0
            && self.level < 1.0
            && !self.ensembles.is_empty()
            && self.ensembles.iter().all(|it| it.is_sound(self.records(&none), outputs))
            && self.neighbourhood.is_sound(outputs)
            && self.reporter.is_sound(outputs, &self.outcome)
    }

    pub(crate) fn records<'a>(&'a self, table: &'a Table) -> Records<'a> {
        Records { table, encoding: &self.encoding }
    }

    /// What the ensembles say of `queries`, whose criteria are in the model's own order.
    pub(crate) fn attribute(&self, queries: &Table) -> Result<Attribution> {
        Attribution::new(&self.ensembles, self.records(queries), self.uncertainty.tree_spread)
    }

    pub(crate) fn batch_rows(&self) -> usize {
        (BATCH_AMOUNTS / (self.base.len() * self.order.len())).clamp(8, BATCH_ROWS) / 8 * 8
    }

    /// The position of each criterion's name in the user's order.
    fn positions(&self) -> HashMap<&str, usize> {
        self.schema.fields().iter().map(|field| field.name.as_str()).zip(0..).collect()
    }
}

impl TryFrom<Form> for SainModel {
    type Error = Error;

    fn try_from(form: Form) -> Result<Self> {
        if !form.is_sound() {
            return Err(Error::data("the parts of the default model do not agree", "fit it again"));
        }
        Ok(Self { index: Index::new(&form.neighbourhood)?, form })
    }
}

impl Serialize for SainModel {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.form.serialize(serializer)
    }
}

impl Stored for SainModel {
    const VERSION: u32 = 2;

    fn migrate<'de, D: Deserializer<'de>>(_version: u32, form: D) -> Result<Self, D::Error> {
        let form = version_1::Form::deserialize(form)?.migrate();
        form.and_then(Self::try_from).map_err(serde::de::Error::custom)
    }
}

/// What the answers to one call share.
struct Call {
    search: Search,
    time: Option<f64>,
    /// The criteria, in the user's order.
    names: Vec<Arc<str>>,
    /// The order in which a neighbour's shares follow the user's.
    share_order: Vec<usize>,
}

impl SainModel {
    /// The criteria that the distance uses, with their learned weights, which sum to 1.
    pub fn weights(&self) -> impl Iterator<Item = (&str, f64)> {
        let (mut weights, positions) =
            (Vec::from_iter(self.form.neighbourhood.weights()), self.form.positions());
        weights.sort_by_key(|(name, _)| positions.get(name));
        weights.into_iter()
    }

    /// The parts that the score blends, such as `lines`, `trees` or `neighbours`, each with its weight.
    pub fn parts(&self) -> impl Iterator<Item = (String, f64)> {
        let mut parts: Vec<(String, f64)> = Vec::new();
        for part in self.form.ensembles.iter().flat_map(|ensemble| &ensemble.parts) {
            let (name, weight) = (part.name(), part.weight() / self.form.ensembles.len() as f64);
            match parts.iter_mut().find(|known| known.0 == name) {
                Some(known) => known.1 += weight,
                None => parts.push((name, weight)),
            }
        }
        parts
            .into_iter()
            .chain([("neighbours".to_owned(), self.form.neighbourhood.coefficients.iter().sum())])
    }

    /// The most neighbours behind an answer.
    pub fn k(&self) -> usize {
        self.form.neighbourhood.kernels.k
    }

    fn predict_batch(&self, queries: &Table, call: &Call) -> Result<Vec<Prediction>> {
        let Self { form, index } = self;
        let attribution = form.attribute(queries)?;
        let found = form.neighbourhood.find(index, queries, &call.search)?;
        let points = form.shares.then(|| form.neighbourhood.learned.encode(queries)).transpose()?;
        let answer = |(row, found): (usize, Matches)| {
            let is_gap = Vec::from_iter(queries.columns().iter().map(|column| column.is_missing(row)));
            if is_gap.iter().all(|&is_gap| is_gap) {
                return Ok(Prediction::blank());
            }
            let vote = form.neighbourhood.vote(&found.hits);
            let score = |(output, &base): (usize, &f64)| {
                form.uncertainty.score(&attribution, (output, row), base, vote.contributions(output), &is_gap)
            };
            let scores = Vec::from_iter(form.base.iter().enumerate().map(score));
            let context = Context { level: form.level, time: call.time, vote: &vote, outcome: &form.outcome };
            let (mut prediction, explained) = form.reporter.report(&scores, &context);
            prediction.flags.extend(found.flags);
            prediction.support = Some(sain_stats::effective_size(&vote.weights));
            prediction.neighbours = self.neighbours(&vote, explained.as_ref());
            if let Some(points) = &points {
                let shares =
                    index.shares(points.get(row), &vote.hits, &call.search, &form.neighbourhood.weights)?;
                for (neighbour, shares) in prediction.neighbours.iter_mut().zip(shares) {
                    neighbour.shares = call.share_order.iter().map(|&at| shares[at].clone()).collect();
                }
            }
            prediction.explanation =
                explained.map(|it| self.explanation(it, &attribution, row, &is_gap, &call.names));
            Ok(prediction)
        };
        found.into_iter().enumerate().map(answer).collect()
    }

    fn neighbours(&self, vote: &Vote, explained: Option<&Explained>) -> Vec<Neighbour> {
        let contribution = |at: usize, it: &Explained| {
            let by_output = it
                .slopes
                .iter()
                .enumerate()
                .filter_map(|(output, slope)| Some(slope * vote.contributions(output).get(at)?));
            by_output.chain(it.by_neighbour.get(at).copied()).sum()
        };
        let neighbour = |(at, hit): (usize, &sain_index::Hit)| {
            let row = hit.id.0 as usize;
            let mut outcome = self.form.outcome.get(row);
            if let (Some(Observed::Survival { cause, .. }), Some(causes)) = (&mut outcome, &self.form.causes)
            {
                *cause = causes.get(row).map(str::to_owned);
            }
            Neighbour {
                id: self.form.ids[row],
                distance: hit.distance,
                outcome,
                weight: vote.weights[at],
                contribution: explained.map(|it| contribution(at, it)),
                shares: Vec::new(),
            }
        };
        vote.hits.iter().enumerate().map(neighbour).collect()
    }

    fn explanation(
        &self,
        it: Explained,
        attribution: &Attribution,
        row: usize,
        is_gap: &[bool],
        names: &[Arc<str>],
    ) -> Explanation {
        let share = |name| Share { criterion: Arc::clone(name), amount: 0.0, from_missing: false };
        let mut criteria = Vec::from_iter(names.iter().map(share));
        for (output, slope) in it.slopes.iter().enumerate() {
            for (&at, amount) in self.form.order.iter().zip(attribution.amounts(output, row)) {
                criteria[at].amount += slope * amount;
            }
        }
        self.form.order.iter().zip(is_gap).for_each(|(&at, &is_gap)| criteria[at].from_missing = is_gap);
        Explanation {
            scale: it.scale,
            class: it.class,
            time: it.time,
            score: it.score,
            base: it.base,
            criteria,
        }
    }
}

impl Model for SainModel {
    fn schema(&self) -> &Schema {
        &self.form.schema
    }

    fn predict(&self, queries: &Table) -> Result<Vec<Prediction>> {
        self.predict_with(queries, &Request::new())
    }

    fn predict_with(&self, queries: &Table, request: &Request) -> Result<Vec<Prediction>> {
        let form = &self.form;
        let queries = queries.conform(&form.schema)?;
        let queries = queries.with_columns(form.order.iter().map(|&at| queries.columns()[at].clone()))?;
        let (positions, weighted) = (form.positions(), Vec::from_iter(form.neighbourhood.weights()));
        let mut share_order = Vec::from_iter(0..weighted.len());
        share_order.sort_by_key(|&at| positions.get(weighted[at].0));
        let call = Call {
            search: form.neighbourhood.search(&request.conditions)?,
            time: checked_time(request.explained_at)?,
            names: form.schema.fields().iter().map(|field| field.name.as_str().into()).collect(),
            share_order,
        };
        let rows = Vec::from_iter(0..queries.len());
        let answer = |rows: &[usize]| self.predict_batch(&queries.select(rows), &call);
        let batches: Vec<_> = rows.par_chunks(form.batch_rows()).map(answer).collect();
        Ok(batches.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    fn notes(&self) -> Vec<String> {
        let (used, all) = (self.form.neighbourhood.weights().count(), self.form.order.len());
        let mut notes = self.form.neighbourhood.overall.notes().to_vec();
        let nearest = if self.form.neighbourhood.patients.is_empty() { "records" } else { "patients" };
        notes.push(format!(
            "the neighbours are the {} nearest {nearest} on {used} of {all} criteria",
            self.k()
        ));
        notes
    }

    fn overview(&self, time: Option<f64>) -> Result<Option<Overview>> {
        let mut overview = overview::of(&self.form, checked_time(time)?)?;
        overview.distance = self.weights().map(|(name, weight)| (name.to_owned(), weight)).collect();
        overview.distance.sort_by(|a, b| b.1.total_cmp(&a.1));
        Ok(Some(overview))
    }
}

fn checked_time(time: Option<f64>) -> Result<Option<f64>> {
    match time {
        Some(time) if time.is_nan() || time < 0.0 => {
            Err(Error::parameter("the time of an explanation", time, "0 or more"))
        }
        time => Ok(time),
    }
}
