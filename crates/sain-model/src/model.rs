//! The fitted default model, and how it puts an answer together.

use std::sync::Arc;

use rayon::prelude::*;
use sain_core::{Explanation, Model, Neighbour, Outcome, Prediction, RecordId, Result, Schema, Share, Table};
use sain_index::{Hit, Matches};
use serde::{Deserialize, Serialize};

use crate::additive::{Additive, Reading};
use crate::answer::{Lens, Reporter, Score};
use crate::neighbours::{Neighbourhood, Vote};

/// Queries are answered in batches of at most this many rows, or of this many contributions.
const BATCH: (usize, usize) = (256, 1 << 22);

/// Penalties pull every fold's score towards the base alike. This share of the way is held in doubt.
const SHRINKAGE: f64 = 0.15;

/// A fitted [`Sain`](crate::Sain). It holds the training records, so treat it as patient data.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SainModel {
    pub(crate) schema: Schema,
    pub(crate) names: Vec<Arc<str>>,
    /// Each output's score for a record that is average in every criterion.
    pub(crate) base: Vec<f64>,
    pub(crate) additive: Additive,
    pub(crate) neighbourhood: Neighbourhood,
    pub(crate) reporter: Reporter,
    /// The user's id of each of the repository's records.
    pub(crate) ids: Vec<RecordId>,
    pub(crate) outcome: Outcome,
    pub(crate) level: f64,
    pub(crate) shares: bool,
}

impl SainModel {
    /// The criteria that the distance uses, with their learned weights, which sum to 1.
    pub fn weights(&self) -> impl Iterator<Item = (&str, f64)> {
        self.neighbourhood.weights()
    }

    /// The parts that the score blends, such as `lines` or `neighbours`, each with its weight.
    pub fn parts(&self) -> impl Iterator<Item = (String, f64)> {
        self.additive.parts().chain([("neighbours".to_owned(), self.neighbourhood.trust())])
    }

    /// The most neighbours behind an answer.
    pub fn k(&self) -> usize {
        self.neighbourhood.k()
    }

    fn predict_batch(&self, queries: &Table) -> Result<Vec<Prediction>> {
        let reading = self.additive.read(queries)?;
        let search = self.neighbourhood.search();
        let found = self.neighbourhood.find(queries, &search)?;
        let metric = self.neighbourhood.repository().metric();
        let points = self.shares.then(|| metric.encode(queries)).transpose()?;
        let answer = |(row, found): (usize, Matches)| {
            if queries.is_blank(row) {
                return Ok(Prediction::blank());
            }
            let vote = self.neighbourhood.vote(&found.hits, self.base.len());
            let width = self.base.len() * self.names.len();
            let amounts = &reading.contributions[row * width..][..width];
            let scores = self.scores(&reading, row, amounts, &vote);
            let (mut prediction, lens) = self.reporter.report(&scores, self.level);
            prediction.flags.extend(found.flags);
            prediction.support =
                Some(if vote.hits.is_empty() { 0.0 } else { sain_stats::effective_size(&vote.weights) });
            prediction.neighbours = self.neighbours(&vote, lens.as_ref());
            if let Some(points) = &points {
                let shares = self.neighbourhood.shares(points.get(row), &vote.hits, &search)?;
                prediction.neighbours.iter_mut().zip(shares).for_each(|(near, shares)| near.shares = shares);
            }
            prediction.explanation = lens.map(|lens| self.explanation(lens, amounts, queries, row));
            Ok(prediction)
        };
        found.into_iter().enumerate().map(answer).collect()
    }

    fn scores(&self, reading: &Reading, row: usize, amounts: &[f32], vote: &Vote) -> Vec<Score> {
        let (rows, count) = (reading.scores.len() / self.base.len(), vote.hits.len());
        let score = |(output, (&base, amounts)): (usize, (&f64, &[f32]))| {
            let (pulls, at) = (&vote.contributions[output * count..][..count], output * rows + row);
            let total = base
                + amounts.iter().map(|&amount| f64::from(amount)).sum::<f64>()
                + pulls.iter().sum::<f64>();
            let doubt = f64::from(reading.discord[at])
                + pulls.iter().map(|pull| pull * pull).sum::<f64>()
                + (SHRINKAGE * (total - base)).powi(2);
            Score { base, total, wobble: reading.scores[at] - reading.scores[at].mean() as f32, doubt }
        };
        self.base.iter().zip(amounts.chunks(self.names.len())).enumerate().map(score).collect()
    }

    fn neighbours(&self, vote: &Vote, lens: Option<&Lens>) -> Vec<Neighbour> {
        let neighbour = |(at, hit): (usize, &Hit)| {
            let pulls = vote.contributions[at..].iter().step_by(vote.hits.len());
            Neighbour {
                id: self.ids[hit.id.0 as usize],
                distance: hit.distance,
                outcome: self.outcome.get(hit.id.0 as usize),
                weight: vote.weights[at],
                contribution: lens
                    .map(|lens| lens.factors.iter().zip(pulls).map(|(factor, pull)| factor * pull).sum()),
                shares: Vec::new(),
            }
        };
        vote.hits.iter().enumerate().map(neighbour).collect()
    }

    fn explanation(&self, lens: Lens, amounts: &[f32], queries: &Table, row: usize) -> Explanation {
        let share = |(at, name): (usize, &Arc<str>)| {
            let by_output = amounts[at..].iter().step_by(self.names.len());
            Share {
                criterion: Arc::clone(name),
                amount: lens
                    .factors
                    .iter()
                    .zip(by_output)
                    .map(|(factor, &amount)| factor * f64::from(amount))
                    .sum(),
                from_missing: queries.columns()[at].is_missing(row),
            }
        };
        let criteria = self.names.iter().enumerate().map(share).collect();
        Explanation {
            scale: lens.scale,
            class: lens.class,
            time: None,
            score: lens.score,
            base: lens.base,
            criteria,
        }
    }
}

impl sain_core::Stored for SainModel {}

impl Model for SainModel {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn predict(&self, queries: &Table) -> Result<Vec<Prediction>> {
        let queries = queries.conform(&self.schema)?;
        let size = (BATCH.1 / (self.base.len() * self.names.len())).clamp(1, BATCH.0);
        let rows = Vec::from_iter(0..queries.len());
        let batches: Vec<_> =
            rows.par_chunks(size).map(|rows| self.predict_batch(&queries.select(rows))).collect();
        Ok(batches.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    fn notes(&self) -> Vec<String> {
        let used = self.weights().count();
        let mut notes = self.neighbourhood.notes().to_vec();
        notes.push(format!(
            "the neighbours are the {} nearest records on {used} of {} criteria",
            self.k(),
            self.names.len()
        ));
        notes
    }
}
