use std::sync::Arc;

use ndarray::{Array2, Array3, ArrayView2, Axis, s};
use rand::seq::SliceRandom;
use rayon::prelude::*;
use sain_core::{ClassEstimate, Error, Flag, Interval, Model, Prediction, Result, Schema, Stored, Table};
use sain_encode::FittedDense;
use sain_stats::{OutcomeBound, mean};

use super::diagnostics::{Diagnostics, Judge};
use super::sampler::Draws;
use crate::Predictive;
use crate::lanes::BLOCK;
use crate::network::Network;
use crate::predictive::normal_grid;
use crate::task::{Readout, Training, answer_blocks, class_position};

/// The training rows, evenly spread, on which convergence and relevance are judged.
const MOST_PROBES: usize = 10 * BLOCK;
const DRAWS_FOR_RELEVANCE: usize = 100;

sain_stats::stored_struct! {
    /// A fitted [`BayesNet`](crate::BayesNet): draws from the posterior of its weights.
    #[derive(Clone, Debug)]
    pub struct BayesNetModel {
        dense: FittedDense,
        readout: Readout,
        network: Network,
        draws: Draws,
        /// What each draw adds to the output to give a new patient's own number. The noise's quantiles
        /// are dealt out once, so that predicting needs no randomness.
        deviations: Vec<f64>,
        level: f64,
        diagnostics: Diagnostics,
        relevance: Vec<f64>,
    }
}

impl Stored for BayesNetModel {}

impl BayesNetModel {
    fn is_sound(&self) -> bool {
        let Draws { weights, noise, chains, .. } = &self.draws;
        let deviations = if let Readout::Number { .. } = self.readout { noise.len() } else { 0 };
        self.readout.is_sound()
            && self.network.suits(self.dense.width(), self.readout.outputs())
            && noise.len().checked_mul(self.network.weight_count()) == Some(weights.len())
            && (1..=noise.len() / 4).contains(chains)
            && noise.len() % (2 * chains) == 0
            && self.deviations.len() == deviations
    }
}

/// The posterior for one query.
#[derive(Clone, Debug, PartialEq)]
pub struct Posterior {
    classes: Option<Arc<[String]>>,
    /// Of each class's probability; or of the expected number, then of the patient's own.
    distributions: Vec<Predictive>,
    diagnostics: Diagnostics,
}

impl Posterior {
    /// The distribution of one class's probability.
    pub fn probability(&self, class: &str) -> Result<&Predictive> {
        let classes = self
            .classes
            .as_ref()
            .ok_or_else(|| Error::data("the model predicts a number", "ask for its value"))?;
        Ok(&self.distributions[class_position(classes, class)?])
    }

    /// The distribution of the mean number among patients like this one, which gives credible intervals.
    pub fn expected_value(&self) -> Result<&Predictive> {
        self.of_number(0)
    }

    /// The distribution of this patient's own number, noise included.
    pub fn value(&self) -> Result<&Predictive> {
        self.of_number(1)
    }

    fn of_number(&self, position: usize) -> Result<&Predictive> {
        match self.classes {
            None => Ok(&self.distributions[position]),
            Some(_) => Err(Error::data("the model predicts classes", "ask for the probability of one")),
        }
    }

    /// How well the chains agree on this query.
    pub fn diagnostics(&self) -> Diagnostics {
        self.diagnostics
    }
}

impl BayesNetModel {
    pub(super) fn new(training: &Training, network: &Network, draws: Draws, level: f64, seed: u64) -> Self {
        let mut deviations = Vec::new();
        if let Readout::Number { spread, .. } = training.readout {
            deviations.extend(normal_grid(draws.noise.len()));
            deviations.shuffle(&mut sain_stats::stream(seed, 0));
            deviations
                .iter_mut()
                .zip(&draws.noise)
                .for_each(|(deviation, noise)| *deviation *= noise * spread);
        }
        let perfect = Diagnostics {
            r_hat: 0.0,
            effective_draws: f64::MAX,
            divergences: draws.divergences,
            draws: draws.noise.len(),
        };
        let (dense, readout, network) = (training.dense.clone(), training.readout.clone(), network.clone());
        let model = Self {
            dense,
            readout,
            network,
            draws,
            deviations,
            level,
            diagnostics: perfect,
            relevance: Vec::new(),
        };

        let probes = training.x.slice(s![..;training.x.nrows().div_ceil(MOST_PROBES), ..]);
        let (judge, blocks) = (model.judge(), Vec::from_iter(probes.axis_chunks_iter(Axis(0), BLOCK)));
        let judge_block = |&rows| {
            model
                .answers(rows, 1)
                .outer_iter()
                .map(|answers| model.judged(&judge, answers))
                .collect::<Vec<_>>()
        };
        let worst = blocks.par_iter().flat_map_iter(judge_block).reduce(|| perfect, Diagnostics::worst);
        let diagnostics =
            if model.deviations.is_empty() { worst } else { worst.worst(judge.judge(&model.draws.noise)) };
        Self { diagnostics, relevance: model.measure_relevance(probes), ..model }
    }

    /// The worst diagnostics over the noise and the predictions for up to 320 training rows.
    pub fn diagnostics(&self) -> Diagnostics {
        self.diagnostics
    }

    /// Each criterion's relevance, greatest first: the root mean square change in the predicted
    /// probability or number when the criterion is held at its mean.
    pub fn relevance(&self) -> Vec<(&str, f64)> {
        let names = self.dense.schema().fields().iter().map(|field| field.name.as_str());
        let mut ranked: Vec<(&str, f64)> = names.zip(self.relevance.iter().copied()).collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        ranked
    }

    /// The posterior for each query. A blank row has none.
    pub fn posterior(&self, queries: &Table) -> Result<Vec<Option<Posterior>>> {
        let (classes, bound) = match &self.readout {
            Readout::Classes { labels, .. } => (Some(labels), OutcomeBound::None),
            Readout::Number { bound, .. } => (None, *bound),
        };
        let queries = queries.conform(self.schema())?;
        let posteriors = self.for_each_query(&queries, |mut series, diagnostics, flags| {
            series.iter_mut().flatten().for_each(|draw| *draw = bound.clamp(*draw));
            let distributions =
                series.into_iter().map(|draws| Predictive::new(draws, flags.clone())).collect();
            Posterior { classes: classes.cloned(), distributions, diagnostics }
        })?;
        Ok(posteriors
            .into_iter()
            .enumerate()
            .map(|(row, it)| (!queries.is_blank(row)).then_some(it))
            .collect())
    }

    /// Passes each query's draws, in the order of [`Posterior::distributions`], to `summarise`.
    fn for_each_query<T: Send>(
        &self,
        queries: &Table,
        summarise: impl Fn(Vec<Vec<f64>>, Diagnostics, Vec<Flag>) -> T + Sync,
    ) -> Result<Vec<T>> {
        let judge = self.judge();
        let of_query = |answers: ArrayView2<f64>| {
            let diagnostics = self.judged(&judge, answers);
            let has_converged = diagnostics.has_converged() && self.diagnostics.has_converged();
            let mut series: Vec<Vec<f64>> = answers.outer_iter().map(|draws| draws.to_vec()).collect();
            if let Readout::Number { .. } = self.readout {
                series.push(
                    series[0]
                        .iter()
                        .zip(&self.deviations)
                        .map(|(value, deviation)| value + deviation)
                        .collect(),
                );
            }
            summarise(series, diagnostics, Vec::from_iter((!has_converged).then_some(Flag::NotConverged)))
        };
        answer_blocks(&self.dense, queries, |rows| self.answers(rows, 1).outer_iter().map(of_query).collect())
    }

    /// For a block of rows, each number of the answer under every `step`-th draw: rows × numbers × draws.
    fn answers(&self, rows: ArrayView2<f64>, step: usize) -> Array3<f64> {
        let draws = self.draws.weights.chunks_exact(self.network.weight_count()).step_by(step);
        let mut answers = Array3::zeros((rows.nrows(), self.readout.width(), draws.len()));
        let (mut nodes, mut answer) = (self.network.nodes_of(rows), vec![0.0; self.readout.width()]);
        for (draw, weights) in draws.enumerate() {
            let outputs = self.network.outputs(weights, &mut nodes);
            for row in 0..rows.nrows() {
                self.readout.read(outputs, row, &mut answer);
                answer.iter().enumerate().for_each(|(at, &number)| answers[[row, at, draw]] = number);
            }
        }
        answers
    }

    fn judge(&self) -> Judge {
        Judge::new(self.draws.noise.len(), self.draws.chains, self.draws.divergences)
    }

    fn judged(&self, judge: &Judge, answers: ArrayView2<f64>) -> Diagnostics {
        // Of two classes, either probability has the ranks of the other reversed.
        let of_number = |at: usize| judge.judge(&answers.row(at).to_vec());
        (1..self.readout.outputs()).map(of_number).fold(of_number(0), Diagnostics::worst)
    }

    fn measure_relevance(&self, probes: ArrayView2<f64>) -> Vec<f64> {
        // An odd step does not fall in with the alternation of antithetic draws.
        let step = (self.draws.noise.len() / DRAWS_FOR_RELEVANCE) | 1;
        let predicted = |rows: &Array2<f64>| -> Vec<f64> {
            let means = |block| self.answers(block, step).mean_axis(Axis(2)).unwrap_or_default();
            rows.axis_chunks_iter(Axis(0), BLOCK).flat_map(means).collect()
        };
        let whole = predicted(&probes.to_owned());
        let without = |criterion: usize| {
            let mut rows = probes.to_owned();
            let columns = rows.columns_mut().into_iter().zip(self.dense.sources());
            columns
                .filter(|(_, source)| **source == criterion)
                .for_each(|(mut column, _)| column.fill(column.mean().unwrap_or(0.0)));
            let squares: f64 = predicted(&rows).iter().zip(&whole).map(|(a, b)| (a - b).powi(2)).sum();
            // Probability that one class loses another gains, and is counted once.
            (squares / (probes.nrows() * self.readout.width().min(2)) as f64).sqrt()
        };
        (0..self.dense.schema().fields().len()).into_par_iter().map(without).collect()
    }

    /// The central interval of all draws or, where chains disagree, the span of every chain's own.
    fn interval(&self, draws: &[f64], has_converged: bool) -> Interval {
        let length = if has_converged { draws.len() } else { draws.len() / self.draws.chains };
        let parts =
            draws.chunks(length).map(|part| Predictive::new(part.to_vec(), Vec::new()).interval(self.level));
        let empty = Interval { low: f64::INFINITY, high: f64::NEG_INFINITY, level: self.level };
        let span =
            parts.fold(empty, |a, b| Interval { low: a.low.min(b.low), high: a.high.max(b.high), ..a });
        // A few extreme draws can pull a tiny probability's mean past its upper quantile.
        let centre = mean(draws, None);
        Interval { low: span.low.min(centre), high: span.high.max(centre), ..span }
    }
}

impl Model for BayesNetModel {
    fn schema(&self) -> &Schema {
        self.dense.schema()
    }

    fn predict(&self, queries: &Table) -> Result<Vec<Prediction>> {
        let answers = self.for_each_query(queries, |series, _, flags| {
            let interval = |draws: &Vec<f64>| self.interval(draws, flags.is_empty());
            let mut prediction: Prediction = match &self.readout {
                Readout::Number { bound, .. } => {
                    bound.estimate(mean(&series[0], None), series.last().map(interval)).into()
                }
                Readout::Classes { labels, .. } => {
                    let probabilities = series.iter().map(|draws| mean(draws, None)).collect();
                    let intervals = Some(series.iter().map(interval).collect());
                    ClassEstimate { intervals, ..ClassEstimate::new(labels.clone(), probabilities) }.into()
                }
            };
            prediction.flags.extend(flags);
            prediction
        })?;
        self.dense.qualify(queries, answers)
    }

    fn notes(&self) -> Vec<String> {
        let verdict = match self.diagnostics.has_converged() {
            true => "the chains converged",
            false => {
                "the chains did not converge, so do not rely on the answers; take more draws, fewer hidden units or a narrower prior"
            }
        };
        let leaders: Vec<&str> = self.relevance().into_iter().take(5).map(|(name, _)| name).collect();
        vec![format!("{}: {verdict}", self.diagnostics), format!("most relevant: {}", leaders.join(", "))]
    }
}
