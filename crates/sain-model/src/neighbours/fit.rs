//! Chooses the distance, and the neighbours' weight in the score, on out-of-fold rows.

use rayon::prelude::*;
use sain_core::{Cohort, RecordId, Result};
use sain_encode::FittedMetric;
use sain_index::{Familiarity, Hit};

use super::{Index, KERNELS, Kernels, Neighbourhood, REFERENCES, Residual};
use crate::blend::{Blend, Prior, Term, blend};
use crate::lanes::{FOLDS, Lanes, keep_largest, largest_size};
use crate::likelihood::{Derivatives, Problem, Response};
use crate::tuning::TUNING;

/// A criterion with less than this share of the greatest weight is left out of the distance.
const LEAST_WEIGHT: f32 = 0.03;
/// The most criteria that get weight for acting in pairs, and what is then left of their weight for acting alone.
const MOST_PAIRED: usize = 8;
const ALONE_SHARE: f32 = 0.15;

/// What the components found on one draw of the inner folds.
pub(crate) struct Evidence {
    /// The fold of every record.
    pub folds: Vec<usize>,
    /// The first records, from which the components learned, with their scores and derivatives.
    pub problem: Problem,
    pub out_of_fold: Vec<f32>,
    pub references: [Derivatives; REFERENCES],
    /// The residuals of every record, as the mean over the folds.
    pub residuals: Vec<Residual>,
    /// How much each criterion matters, and how strongly it acts together with another.
    pub importance: Vec<Lanes>,
    pub interactions: Vec<Lanes>,
}

/// How the neighbours and the components did together on out-of-fold rows.
pub(crate) struct Trial {
    /// Its first weight is the components'.
    pub blend: Blend,
    loss: f64,
    /// Each searched row's nearest patients in the other folds.
    pub hits: Vec<Vec<Hit>>,
}

/// The residuals of a problem's rows, by row and then output.
pub(crate) fn residuals(problem: &Problem, references: &[Derivatives; REFERENCES]) -> Vec<Residual> {
    let mean = |lanes: Lanes| lanes.per_row() as f32;
    let cells = (0..problem.rows())
        .flat_map(|row| (0..problem.constant_outputs()).map(move |at| at * problem.rows() + row));
    cells.map(|at| references.each_ref().map(|it| [mean(it.gradients[at]), mean(it.hessians[at])])).collect()
}

impl Neighbourhood {
    /// Gives a trial for each draw of the folds.
    pub(crate) fn fit(
        cohort: &Cohort,
        overall: FittedMetric,
        k: usize,
        draws: &[Evidence],
    ) -> Result<(Self, Index, Vec<Trial>)> {
        let records = cohort.table().renumbered();
        let most = if records.len() > TUNING.most_rows {
            TUNING.large_distance_criteria
        } else {
            TUNING.most_distance_criteria
        };
        // By candidate, then draw, then criterion.
        let mut candidates = candidate_weights(draws, overall.weights(), most);
        // A repository of only the criteria that some candidate weighs is faster to search.
        let is_used = Vec::from_iter(
            (0..records.columns().len())
                .map(|at| candidates.iter().flatten().any(|it| it[at].highest() > 0.0)),
        );
        let mut kept = is_used.iter();
        let learned = overall.settings().fit(&records.retain(|_| kept.next() == Some(&true)))?;
        for weights in candidates.iter_mut().flatten() {
            let mut kept = is_used.iter();
            weights.retain(|_| kept.next() == Some(&true));
        }

        // The repository arranges its records by its metric's own weights.
        let learned = learned.with_weights(&mean_weights(&candidates[0], most))?;

        let mut residuals = vec![Residual::default(); draws[0].residuals.len()];
        for draw in draws {
            let (sums, own) = (
                residuals.as_flattened_mut().as_flattened_mut(),
                draw.residuals.as_flattened().as_flattened(),
            );
            sums.iter_mut().zip(own).for_each(|(sum, own)| *sum += own / draws.len() as f32);
        }
        let patients = if cohort.patient_count() < cohort.len() { cohort.patients() } else { Vec::new() };
        let mut it = Self {
            records,
            patients,
            overall,
            learned,
            weights: Vec::new(),
            kernels: Kernels { k, powers: [0.5, 4.0], penalty: 1.0 },
            coefficients: Default::default(),
            residuals,
            familiarity: Default::default(),
            familiarity_rows: TUNING.familiarity_rows.max(TUNING.familiarity_cells / is_used.len()),
        };
        let index = Index::new(&it)?;

        let (mut least, mut best) = (f64::INFINITY, Vec::new());
        for candidate in &candidates {
            let trials = draws.iter().zip(candidate).map(|(draw, weights)| it.trial(&index, draw, weights));
            let trials = trials.collect::<Result<Vec<_>>>()?;
            let loss = trials.iter().map(|trial| trial.loss).sum::<f64>() / draws.len() as f64;
            if best.is_empty() || loss < least - TUNING.pairing_cost {
                (least, best, it.weights) = (loss, trials, mean_weights(candidate, most));
            }
        }
        let coefficient =
            |term: usize| best.iter().map(|trial| trial.blend.weights[1 + term].mean()).sum::<f64>();
        it.coefficients = std::array::from_fn(|term| coefficient(term) / draws.len() as f64);
        let nearest = best[0].hits.iter().filter_map(|hits| Some(hits.first()?.distance));
        it.familiarity = [Familiarity::new(nearest), Familiarity::fit(&index.overall, cohort.groups())?];
        Ok((it, index, best))
    }

    fn trial(&self, index: &Index, draw: &Evidence, weights: &[Lanes]) -> Result<Trial> {
        let sample = draw.problem.head(draw.problem.rows().min(TUNING.most_searched_rows));
        let search_fold = |fold: usize| {
            let rows = Vec::from_iter((0..sample.rows()).filter(|&row| draw.folds[row] == fold));
            let search =
                self.search_under(&Vec::from_iter(weights.iter().map(|weight| f64::from(weight.0[fold]))));
            let patient =
                |_, id: RecordId| (draw.folds[id.0 as usize] != fold).then(|| self.patient(id.0 as usize));
            let spare = index.repeats + (index.repeats + self.kernels.k) / 4 + 4;
            index.learned.search_patients(
                &self.records.select(&rows),
                &search,
                spare,
                patient,
                |at, found| (rows[at], found.hits),
            )
        };
        let mut hits = vec![Vec::new(); sample.rows()];
        for found in (0..FOLDS).into_par_iter().map(search_fold).collect::<Vec<_>>() {
            found?.into_iter().for_each(|(row, found)| hits[row] = found);
        }
        let blend = blend(&sample, &self.terms(draw, &hits), 0.02);
        Ok(Trial { loss: sample.loss(&blend.out_of_fold), blend, hits })
    }

    /// The components' scores of the searched rows, and their neighbours' from each reference and kernel.
    fn terms(&self, draw: &Evidence, hits: &[Vec<Hit>]) -> Vec<Term> {
        let (fitted, outputs) = (draw.problem.rows(), draw.problem.constant_outputs());
        // Averaging with a plain vote steadies probabilities, but only adds noise to numbers and hazards.
        let vote =
            if matches!(draw.problem.response, Response::Classes { .. }) { TUNING.vote_weight } else { 0.0 };
        let scores =
            Vec::from_iter(draw.out_of_fold.chunks(fitted).flat_map(|scores| &scores[..hits.len()]).copied());
        // The wide kernel always has a say. A negative expectation keeps the narrow one out until the data ask for it.
        let beliefs =
            [(vote, vote / 2.0), (-0.1, 0.0), (TUNING.residual_weight, TUNING.residual_weight), (-0.1, 0.0)];
        let term = |(expected, least)| Term {
            scores: vec![0.0; scores.len()],
            prior: Prior { expected, precision: 15.0, least },
        };
        let mut terms = Vec::from(beliefs.map(term));
        for (row, near) in hits.iter().enumerate() {
            let (kernels, lane) = (self.kernels.weights(near), draw.folds[row]);
            for (at, term) in terms.iter_mut().enumerate() {
                let (kernel, reference) = (&kernels[at % KERNELS], &draw.references[at / KERNELS]);
                for output in 0..outputs {
                    let residual = |other: usize| match other < fitted {
                        true => [&reference.gradients, &reference.hessians]
                            .map(|all| all[output * fitted + other].0[lane]),
                        false => draw.residuals[other * outputs + output][at / KERNELS],
                    };
                    term.scores[output * hits.len() + row] =
                        self.kernels.steps(near, kernel, residual).sum::<f64>() as f32;
                }
            }
        }
        terms.insert(0, Term { scores, prior: Prior::new(1.0 - vote / 2.0, 0.02) });
        terms
    }
}

/// The weights to try, each learned without its lane's fold and multiplied by the `given` weights.
fn candidate_weights(draws: &[Evidence], given: &[f64], most: usize) -> Vec<Vec<Vec<Lanes>>> {
    let scaled = |learned: &[Lanes]| {
        let mut weights =
            Vec::from_iter(learned.iter().zip(given).map(|(&own, &given)| (own + 1e-9) * given as f32));
        keep_largest(&mut weights, most);
        Vec::from_iter(
            weights.iter().map(|it| it.map(|weight| if weight < LEAST_WEIGHT { 0.0 } else { weight })),
        )
    };
    let (mut alone, mut together, mut found) = (Vec::new(), Vec::new(), 0.0);
    for draw in draws {
        let (own, mut paired) = (scaled(&draw.importance), draw.interactions.clone());
        keep_largest(&mut paired, MOST_PAIRED);
        found += largest_size(&paired).mean() / draws.len() as f64;
        together.push(scaled(&Vec::from_iter(
            paired.iter().zip(&own).map(|(&paired, &own)| paired + own * ALONE_SHARE),
        )));
        alone.push(own);
    }
    // Worth a second search only if about half the folds found a pair.
    if found > 0.4 { vec![alone, together] } else { vec![alone] }
}

/// The mean over draws and folds, scaled to sum to 1.
fn mean_weights(draws: &[Vec<Lanes>], most: usize) -> Vec<f64> {
    let sum = |at: usize| Lanes::splat(draws.iter().map(|weights| weights[at].mean() as f32).sum());
    let mut weights = Vec::from_iter((0..draws[0].len()).map(sum));
    keep_largest(&mut weights, most);
    let total: f64 = weights.iter().map(|weight| weight.mean()).sum();
    weights.iter().map(|weight| weight.mean() / total).collect()
}
