//! What the nearest records add: how they fared against the cohort, and against what their own
//! criteria foretold.

use rayon::prelude::*;
use sain_core::{Result, Share, Table};
use sain_encode::{FittedMetric, Point};
use sain_index::{Hit, Matches, Repository, Search};
use serde::{Deserialize, Serialize};

use crate::additive::{Findings, keep_largest};
use crate::lanes::{FOLDS, Lanes, reach};
use crate::problem::{Problem, Response, Slopes};
use crate::stack::{Blend, Term, blend};
use sain_index::Familiarity;

/// The most criteria in the distance.
const MOST_CRITERIA: usize = 32;
/// A neighbour is measured against the cohort's base, and against its own additive score.
const YARDSTICKS: usize = 2;
/// A neighbour's weight is its closeness to each of these powers: a wide kernel and a narrow one.
const POWERS: [f64; 2] = [0.5, 4.0];
const TERMS: usize = YARDSTICKS * POWERS.len();

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Neighbourhood {
    repository: Repository,
    /// The records with every criterion, where `repository` holds fewer.
    whole: Option<Repository>,
    /// The weight of each of the repository's criteria. They sum to 1.
    weights: Vec<f64>,
    k: usize,
    /// Each kernel's weight against each yardstick.
    trust: [f64; TERMS],
    /// By row, then output: the residual and the curvature against each yardstick.
    residuals: Vec<[[f32; 2]; YARDSTICKS]>,
    /// Under the learned weights, and under the given ones: a query can be odd in what matters, or as a whole.
    familiarity: [Familiarity; 2],
}

/// The neighbours' part of one answer.
pub(crate) struct Vote {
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
    pub(crate) fn fit(
        metric: FittedMetric,
        (table, groups): (&Table, Option<&[usize]>),
        (problem, sample): (&Problem, &Problem),
        findings: &Findings,
        k: usize,
    ) -> Result<(Self, Blend)> {
        let candidates = candidate_weights(findings, metric.weights());
        let (repository, whole, candidates) = narrowed(metric, table, candidates)?;
        let yardsticks = [problem.slopes(&problem.zeros()), problem.slopes(&findings.scores)];
        let own_rows = |fold| Vec::from_iter((0..sample.rows()).filter(|&row| sample.folds[row] == fold));
        let folds = Vec::from_iter((0..FOLDS).map(own_rows).map(|rows| (table.select(&rows), rows)));

        let try_weights = |weights: &[Lanes]| -> Result<Audition> {
            let search_fold = |(fold, (queries, _)): (usize, &(Table, _))| {
                search_others(&repository, queries, weights, (&problem.folds, fold), k)
            };
            let found: Vec<Result<Vec<Matches>>> = folds.par_iter().enumerate().map(search_fold).collect();
            let mut hits = vec![Vec::new(); sample.rows()];
            for (found, (_, rows)) in found.into_iter().zip(&folds) {
                rows.iter().zip(found?).for_each(|(&row, found)| hits[row] = found.hits);
            }
            Ok(audition(problem, sample, findings, &yardsticks, &hits, k))
        };
        let (mut best, mut weights) = (try_weights(&candidates[0])?, &candidates[0]);
        for rival in &candidates[1..] {
            let audition = try_weights(rival)?;
            if audition.loss < best.loss - 0.5 {
                (best, weights) = (audition, rival);
            }
        }
        let Audition { blend, nearest, .. } = best;

        let mut mean = Vec::from_iter(weights.iter().map(|weight| Lanes::splat(weight.mean() as f32)));
        keep_largest(&mut mean, MOST_CRITERIA);
        let total: f64 = mean.iter().map(|weight| weight.mean()).sum();
        let residual = |at: usize| {
            let at = at % problem.outputs() * problem.rows() + at / problem.outputs();
            // A row counts in every lane but its own fold's.
            let seen = |lanes: Lanes| (lanes.mean() * FOLDS as f64 / (FOLDS - 1) as f64) as f32;
            yardsticks.each_ref().map(|slopes| [seen(slopes.residuals[at]), seen(slopes.curvatures[at])])
        };
        let overall = Familiarity::fit(whole.as_ref().unwrap_or(&repository), groups)?;
        let neighbourhood = Self {
            repository,
            whole,
            weights: mean.iter().map(|weight| weight.mean() / total).collect(),
            k,
            trust: std::array::from_fn(|term| blend.weights[1 + term].mean()),
            residuals: (0..problem.rows() * problem.outputs()).map(residual).collect(),
            familiarity: [Familiarity::new(nearest), overall],
        };
        Ok((neighbourhood, blend))
    }

    pub(crate) fn repository(&self) -> &Repository {
        &self.repository
    }

    /// The criteria that have a weight.
    pub(crate) fn weights(&self) -> impl Iterator<Item = (&str, f64)> {
        let names = self.repository.metric().schema().fields().iter().map(|field| field.name.as_str());
        names.zip(self.weights.iter().copied()).filter(|(_, weight)| *weight > 0.0)
    }

    fn whole(&self) -> &Repository {
        self.whole.as_ref().unwrap_or(&self.repository)
    }

    pub(crate) fn notes(&self) -> &[String] {
        self.whole().metric().notes()
    }

    pub(crate) fn k(&self) -> usize {
        self.k
    }

    pub(crate) fn trust(&self) -> f64 {
        self.trust.iter().sum()
    }

    pub(crate) fn search(&self) -> Search {
        search(&self.repository, &self.weights, self.k)
    }

    /// For each hit, the shares of the criteria that have a weight.
    pub(crate) fn shares(&self, query: Point, hits: &[Hit], search: &Search) -> Result<Vec<Vec<Share>>> {
        let mut shares = self.repository.shares(query, hits, search)?;
        for shares in &mut shares {
            let mut weights = self.weights.iter();
            shares.retain(|_| weights.next().is_some_and(|&weight| weight > 0.0));
            shares.shrink_to_fit();
        }
        Ok(shares)
    }

    /// Each query's nearest records, with its flags.
    pub(crate) fn find(&self, queries: &Table, search: &Search) -> Result<Vec<Matches>> {
        let mut found = self.repository.search(queries, search)?;
        let overall = self.whole().search(queries, &Search::nearest(1))?;
        for (found, overall) in found.iter_mut().zip(overall) {
            let flag = |(familiarity, hits): (&Familiarity, &Vec<Hit>)| {
                familiarity.flag(hits.first().map_or(f64::INFINITY, |hit| hit.distance))
            };
            let unfamiliar = self.familiarity.iter().zip([&found.hits, &overall.hits]).find_map(flag);
            found.flags = overall.flags.into_iter().chain(unfamiliar).collect();
        }
        Ok(found)
    }

    pub(crate) fn vote(&self, hits: &[Hit], outputs: usize) -> Vote {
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
    Search::nearest(k + 1).weights(names.zip(weights.iter().copied()))
}

/// A repository of only the criteria that some candidate weighs, which is faster to search; one
/// of all the criteria, if that left some out; and the candidates' weights for those kept.
fn narrowed(
    metric: FittedMetric,
    table: &Table,
    candidates: Vec<Vec<Lanes>>,
) -> Result<(Repository, Option<Repository>, Vec<Vec<Lanes>>)> {
    let is_used = |&at: &usize| candidates.iter().any(|weights| weights[at].highest() > 0.0);
    let used = Vec::from_iter((0..table.columns().len()).filter(is_used));
    let whole = Repository::with_metric(metric, table)?;
    if used.len() < table.columns().len() {
        let kept = table.with_columns(used.iter().map(|&at| table.columns()[at].clone()))?;
        // This fails only if the settings name a criterion that was left out, and then all are kept.
        if let Ok(narrow) = whole.metric().settings().fit(&kept) {
            let candidates = candidates.iter().map(|all| used.iter().map(|&at| all[at]).collect());
            return Ok((Repository::with_metric(narrow, &kept)?, Some(whole), candidates.collect()));
        }
    }
    Ok((whole, None, candidates))
}

/// For each query, which is of `fold`, the nearest records of the other folds.
fn search_others(
    repository: &Repository,
    queries: &Table,
    weights: &[Lanes],
    (folds, fold): (&[usize], usize),
    k: usize,
) -> Result<Vec<Matches>> {
    let weights = Vec::from_iter(weights.iter().map(|weight| f64::from(weight.0[fold])));
    // Looking a little deeper is faster than a filter, and is enough for nearly every query.
    let mut found = repository.search(queries, &search(repository, &weights, k + k / 4 + 4))?;
    for found in &mut found {
        found.hits.retain(|hit| folds[hit.id.0 as usize] != fold);
        found.hits.truncate(k + 1);
    }
    let short = Vec::from_iter((0..found.len()).filter(|&row| found[row].hits.len() <= k));
    if !short.is_empty() {
        let folds = folds.to_vec();
        let filtered = search(repository, &weights, k).filter(move |id| folds[id.0 as usize] != fold);
        let again = repository.search(&queries.select(&short), &filtered)?;
        short.iter().zip(again).for_each(|(&row, again)| found[row] = again);
    }
    Ok(found)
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
    let alone = scaled(findings.importance.clone());
    let mut candidates = vec![alone];
    let mut together = findings.interactions.clone();
    keep_largest(&mut together, 8);
    // Worth a second search only if about half the folds found a pair.
    if reach(&together).mean() > 0.4 {
        let joint = together.iter().zip(&candidates[0]).map(|(&together, &alone)| together + alone * 0.15);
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
    // Averaging with a plain vote steadies probabilities, but only adds noise to numbers and hazards.
    let vote = if matches!(sample.response, Response::Classes { .. }) { 0.15 } else { 0.0 };
    let mut terms = vec![Term {
        scores: additive.copied().collect(),
        expected: 1.0 - vote / 2.0,
        precision: 50.0,
        least: 0.0,
    }];
    // The wide kernel always has a say. A negative expectation keeps the narrow one out until the data ask for it.
    let beliefs: [_; TERMS] = [(vote, vote / 2.0), (-0.1, 0.0), (0.1, 0.1), (-0.1, 0.0)];
    let scores = vec![0.0; terms[0].scores.len()];
    terms.extend(beliefs.map(|(expected, least)| Term {
        scores: scores.clone(),
        expected,
        precision: 15.0,
        least,
    }));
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
    let blend = blend(sample, &terms, 0.02);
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
        let mut weights = Vec::from_iter(inside.map(|closeness| closeness.powf(power)));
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
