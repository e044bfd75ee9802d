//! What the nearest records add: how they fared against the cohort, and against what their own
//! criteria foretold.

use rayon::prelude::*;
use sain_core::{RecordId, Result, Share, Table};
use sain_encode::{FittedMetric, Point};
use sain_index::{Hit, Matches, Repository, Search};
use serde::{Deserialize, Serialize};

use super::additive::{Findings, keep_largest};
use super::lanes::{FOLDS, Lanes};
use super::problem::{Problem, Slopes};
use super::stack::{Blend, Term, blend};
use crate::familiarity::Familiarity;

/// The most criteria in the distance.
const MOST_CRITERIA: usize = 64;
/// A neighbour is measured against the cohort's base, and against its own additive score.
const YARDSTICKS: usize = 2;
/// A neighbour's weight is its closeness to each of these powers: a wide kernel and a narrow one.
const POWERS: [i32; 2] = [1, 4];
const TERMS: usize = YARDSTICKS * POWERS.len();

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Neighbourhood {
    repository: Repository,
    /// Each criterion's weight in the distance. They sum to 1.
    weights: Vec<f64>,
    k: usize,
    /// Each kernel's weight against each yardstick.
    trust: [f64; TERMS],
    /// By row, then output: the residual and the curvature against each yardstick.
    residuals: Vec<[[f32; 2]; YARDSTICKS]>,
    familiarity: Familiarity,
}

/// The neighbours' part of one answer.
pub(super) struct Vote {
    /// The neighbours that count, nearest first.
    pub hits: Vec<Hit>,
    /// Each one's share of the kernels' weight.
    pub weights: Vec<f64>,
    /// By output, then neighbour.
    pub contributions: Vec<f64>,
}

/// How the neighbours and the additive score did together on held-out rows.
struct Audition {
    blend: Blend,
    loss: f64,
    nearest: Vec<f64>,
}

impl Neighbourhood {
    /// Chooses the distance and the trust in the neighbours on the rows of `sample`, which come first
    /// in `table`. The blend's first weight is the additive score's.
    pub(super) fn fit(
        metric: FittedMetric,
        table: &Table,
        (problem, sample): (&Problem, &Problem),
        findings: &Findings,
        k: usize,
    ) -> Result<(Self, Blend)> {
        let candidates = candidate_weights(findings, metric.weights());
        let repository = Repository::with_metric(metric, table)?;
        let yardsticks = [problem.slopes(&problem.zeros()), problem.slopes(&findings.scores)];
        let own_rows = |fold| Vec::from_iter((0..sample.rows()).filter(|&row| sample.folds[row] == fold));
        let folds = Vec::from_iter((0..FOLDS).map(own_rows).map(|rows| (table.select(&rows), rows)));

        let mut best: Option<(Audition, &Vec<Lanes>)> = None;
        for weights in &candidates {
            let search_fold = |(fold, (queries, _)): (usize, &(Table, _))| {
                let weights = Vec::from_iter(weights.iter().map(|weight| f64::from(weight.0[fold])));
                let folds = problem.folds.clone();
                let is_known = move |id: RecordId| folds[id.0 as usize] != fold;
                repository.search(queries, &search(&repository, &weights, k).filter(is_known))
            };
            let found: Vec<Result<Vec<Matches>>> = folds.par_iter().enumerate().map(search_fold).collect();
            let mut hits = vec![Vec::new(); sample.rows()];
            for (found, (_, rows)) in found.into_iter().zip(&folds) {
                rows.iter().zip(found?).for_each(|(&row, found)| hits[row] = found.hits);
            }
            let audition = audition(problem, sample, findings, &yardsticks, &hits, k);
            if best.as_ref().is_none_or(|(best, _)| audition.loss < best.loss - 0.5) {
                best = Some((audition, weights));
            }
        }
        let (Audition { blend, nearest, .. }, weights) = best.expect("there is always a first candidate");

        let mut mean = Vec::from_iter(weights.iter().map(|weight| Lanes::splat(weight.mean() as f32)));
        keep_largest(&mut mean, MOST_CRITERIA);
        let total: f64 = mean.iter().map(|weight| weight.mean()).sum();
        let residual = |at: usize| {
            let at = at % problem.outputs() * problem.rows() + at / problem.outputs();
            // A row counts in every lane but its own fold's.
            let seen = |lanes: Lanes| (lanes.mean() * FOLDS as f64 / (FOLDS - 1) as f64) as f32;
            yardsticks.each_ref().map(|slopes| [seen(slopes.residuals[at]), seen(slopes.curvatures[at])])
        };
        let neighbourhood = Self {
            repository,
            weights: mean.iter().map(|weight| weight.mean() / total).collect(),
            k,
            trust: std::array::from_fn(|term| blend.weights[1 + term].mean()),
            residuals: (0..problem.rows() * problem.outputs()).map(residual).collect(),
            familiarity: Familiarity::new(nearest),
        };
        Ok((neighbourhood, blend))
    }

    pub(super) fn repository(&self) -> &Repository {
        &self.repository
    }

    pub(super) fn weights(&self) -> &[f64] {
        &self.weights
    }

    pub(super) fn k(&self) -> usize {
        self.k
    }

    pub(super) fn trust(&self) -> f64 {
        self.trust.iter().sum()
    }

    pub(super) fn search(&self) -> Search {
        search(&self.repository, &self.weights, self.k)
    }

    /// For each hit, the shares of the criteria that have a weight.
    pub(super) fn shares(&self, query: Point, hits: &[Hit], search: &Search) -> Result<Vec<Vec<Share>>> {
        let mut shares = self.repository.shares(query, hits, search)?;
        for shares in &mut shares {
            let mut weights = self.weights.iter();
            shares.retain(|_| weights.next().is_some_and(|&weight| weight > 0.0));
            shares.shrink_to_fit();
        }
        Ok(shares)
    }

    /// Each query's nearest records, with its flags.
    pub(super) fn find(&self, queries: &Table, search: &Search) -> Result<Vec<Matches>> {
        let mut found = self.repository.search(queries, search)?;
        for found in &mut found {
            let nearest = found.hits.first().map_or(f64::INFINITY, |hit| hit.distance);
            found.flags.extend(self.familiarity.flag(nearest));
        }
        Ok(found)
    }

    pub(super) fn vote(&self, hits: &[Hit], outputs: usize) -> Vote {
        let kernels = kernels(hits, self.k);
        let hits = hits[..kernels[0].len()].to_vec();
        let (mut weights, mut contributions) = (vec![0.0; hits.len()], vec![0.0; hits.len() * outputs]);
        for (term, trust) in self.trust.iter().enumerate().filter(|_| !hits.is_empty()) {
            let (kernel, yardstick) = (&kernels[term % POWERS.len()], term / POWERS.len());
            let scale = trust / self.trust() / kernel.iter().sum::<f64>();
            weights.iter_mut().zip(kernel).for_each(|(weight, own)| *weight += scale * own);
            for (output, contributions) in contributions.chunks_mut(hits.len()).enumerate() {
                let residual = |row: usize| self.residuals[row * outputs + output][yardstick];
                contributions
                    .iter_mut()
                    .zip(pulls(&hits, kernel, residual))
                    .for_each(|(sum, pull)| *sum += trust * pull);
            }
        }
        Vote { hits, weights, contributions }
    }
}

/// One record beyond the `k`-th marks the edge of the neighbourhood.
fn search(repository: &Repository, weights: &[f64], k: usize) -> Search {
    let names = repository.metric().schema().fields().iter().map(|field| field.name.as_str());
    Search::nearest(k.saturating_add(1)).weights(names.zip(weights.iter().copied()))
}

/// The weights to try, each learned without its lane's fold and multiplied by the `given` weights.
fn candidate_weights(findings: &Findings, given: &[f64]) -> Vec<Vec<Lanes>> {
    let scaled = |learned: Vec<Lanes>| {
        let mut weights =
            Vec::from_iter(learned.iter().zip(given).map(|(&own, &given)| (own + 1e-9) * given as f32));
        keep_largest(&mut weights, MOST_CRITERIA);
        weights
            .iter_mut()
            .for_each(|weight| *weight = weight.map(|weight| if weight < 0.03 { 0.0 } else { weight }));
        weights
    };
    let alone = scaled(findings.importance.iter().map(|spread| spread.map(|x| x.powf(1.0_f32))).collect());
    let mut candidates = vec![alone];
    let mut together = findings.interactions.clone();
    keep_largest(&mut together, 8);
    if super::lanes::reach(&together).mean() > 0.4 {
        let joint =
            together.iter().zip(&candidates[0]).map(|(&together, &alone)| together + alone * 0.15_f32);
        candidates.push(scaled(joint.collect()));
    }
    candidates
}

fn audition(
    problem: &Problem,
    sample: &Problem,
    findings: &Findings,
    yardsticks: &[Slopes; YARDSTICKS],
    hits: &[Vec<Hit>],
    k: usize,
) -> Audition {
    let additive = findings.held_out.chunks(problem.rows()).flat_map(|scores| &scores[..sample.rows()]);
    let additive =
        Term { scores: additive.copied().collect(), expected: 1.0_f32, precision: 50.0_f32, least: 0.0 };
    let expected = [0.0_f32, -0.1_f32, 0.1_f32, -0.1_f32];
    let least = [0.0_f32, 0.0, 0.1_f32, 0.0];
    let mut terms = vec![additive];
    let term = |at: usize| Term {
        scores: sample.zeros().iter().map(|_| 0.0).collect(),
        expected: expected[at],
        precision: 15.0_f32,
        least: least[at],
    };
    terms.extend((0..TERMS).map(term));
    for (row, hits) in hits.iter().enumerate() {
        let (kernels, lane) = (kernels(hits, k), sample.folds[row]);
        for (at, term) in terms[1..].iter_mut().enumerate() {
            let (kernel, slopes) = (&kernels[at % POWERS.len()], &yardsticks[at / POWERS.len()]);
            for output in 0..problem.outputs() {
                let start = output * problem.rows();
                let residual = |row: usize| {
                    [slopes.residuals[start + row].0[lane], slopes.curvatures[start + row].0[lane]]
                };
                term.scores[output * sample.rows() + row] = pulls(hits, kernel, residual).sum::<f64>() as f32;
            }
        }
    }
    let blend = blend(sample, &terms, 0.02_f32);
    let nearest = hits.iter().filter_map(|hits| Some(hits.first()?.distance)).collect();
    Audition { loss: sample.loss(&blend.held_out), blend, nearest }
}

/// Each kernel's weights for the hits inside the edge, which sum to their effective number.
///
/// Closeness falls from 1 at the nearest record to 0 at the edge, so equally distant records count
/// equally, and which of them the search returned last does not matter.
fn kernels(hits: &[Hit], k: usize) -> [Vec<f64>; POWERS.len()] {
    let (Some(nearest), Some(last)) = (hits.first(), hits.last()) else { return Default::default() };
    let mut width = last.distance - nearest.distance;
    if hits.len() <= k {
        width += width / hits.len() as f64;
    }
    let closeness =
        |hit: &Hit| if width > 0.0 { 1.0 - (hit.distance - nearest.distance) / width } else { 1.0 };
    POWERS.map(|power| {
        let inside = hits.iter().take(k).map(closeness).take_while(|&closeness| closeness > 0.0);
        let mut weights = Vec::from_iter(
            inside.map(|closeness| closeness.powf(if power == 1 { 0.5_f32 } else { 4.0_f32 } as f64)),
        );
        let scale = sain_stats::effective_size(&weights) / weights.iter().sum::<f64>();
        weights.iter_mut().for_each(|weight| *weight *= scale);
        weights
    })
}

/// Each neighbour's part of one damped Newton step from its yardstick towards the neighbours' outcomes.
fn pulls(
    hits: &[Hit],
    kernel: &[f64],
    residual: impl Fn(usize) -> [f32; 2] + Clone,
) -> impl Iterator<Item = f64> {
    let weighted = hits
        .iter()
        .zip(kernel)
        .map(move |(hit, weight)| residual(hit.id.0 as usize).map(|x| weight * f64::from(x)));
    let firmness = 1.0 + weighted.clone().map(|[_, curvature]| curvature).sum::<f64>();
    weighted.map(move |[residual, _]| residual / firmness)
}
