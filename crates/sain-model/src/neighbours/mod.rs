//! What the nearest records add: how they fared against the cohort, and against what their own criteria foretold.

mod fit;

use sain_core::{Condition, Result, Share, Table};
use sain_encode::{FittedMetric, Point};
use sain_index::{Familiarity, Hit, Matches, Repository, Search};
use serde::{Deserialize, Serialize};

pub(crate) use fit::{Evidence, residuals};

/// A neighbour's outcome is compared with two references: the cohort's base, and its own additive score.
pub(crate) const REFERENCES: usize = 2;
/// A wide kernel and a narrow one.
pub(crate) const KERNELS: usize = 2;

/// One row's gradient and hessian of one output, at each reference.
pub(crate) type Residual = [[f32; 2]; REFERENCES];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Neighbourhood {
    /// The training records, numbered from 0.
    pub records: Table,
    /// Each record's patient, by number. Empty if each record is one.
    pub patients: Vec<usize>,
    /// The distance over all criteria, under the user's weights.
    pub overall: FittedMetric,
    /// The distance over the criteria that matter, and their learned weights, which sum to 1.
    pub learned: FittedMetric,
    pub weights: Vec<f64>,
    pub kernels: Kernels,
    /// The weight in the score of each reference, then kernel.
    pub coefficients: [f64; REFERENCES * KERNELS],
    /// By row, then output. Only the outputs that are constant in time have them.
    pub residuals: Vec<Residual>,
    /// Under the learned distance and the overall one: a query can be odd in what matters, or as a whole.
    pub familiarity: [Familiarity; 2],
    /// The overall distance is measured to this many of the first records.
    pub familiarity_rows: usize,
}

/// How neighbours are weighted by their distance.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Kernels {
    /// The most neighbours.
    pub k: usize,
    /// A neighbour's weight in each kernel is its closeness to this power.
    pub powers: [f64; KERNELS],
    /// Added to the neighbours' hessian, so that a few of them cannot claim a large step.
    pub penalty: f64,
}

/// The search structures, which are rebuilt and never stored.
#[derive(Clone, Debug)]
pub(crate) struct Index {
    learned: Repository,
    overall: Repository,
    /// About how many of the nearest records will repeat a patient.
    repeats: usize,
}

/// The neighbours' part of one answer.
pub(crate) struct Vote {
    /// The neighbours that count, nearest first.
    pub hits: Vec<Hit>,
    /// Their weights in each kernel.
    pub kernels: [Vec<f64>; KERNELS],
    /// Each one's share of the weight.
    pub weights: Vec<f64>,
    /// By output, then neighbour.
    contributions: Vec<f64>,
}

impl Vote {
    /// What each neighbour adds to an output. It is empty for one that they do not move.
    pub(crate) fn contributions(&self, output: usize) -> &[f64] {
        self.contributions.get(output * self.hits.len()..(output + 1) * self.hits.len()).unwrap_or_default()
    }
}

impl Index {
    pub(crate) fn new(it: &Neighbourhood) -> Result<Self> {
        let records = it.records.renumbered();
        let first = records.select(&Vec::from_iter(0..it.familiarity_rows.min(records.len())));
        let patients = it.patients.iter().max().map_or(records.len(), |last| last + 1);
        Ok(Self {
            learned: Repository::with_metric(it.learned.clone(), &records)?,
            overall: Repository::with_metric(it.overall.clone(), &first)?,
            repeats: it.kernels.k * records.len() / patients - it.kernels.k,
        })
    }

    /// The criteria's shares of each hit's distance, for those that have a weight.
    pub(crate) fn shares(
        &self,
        query: Point,
        hits: &[Hit],
        search: &Search,
        weights: &[f64],
    ) -> Result<Vec<Vec<Share>>> {
        let mut shares = self.learned.shares(query, hits, search)?;
        for shares in &mut shares {
            let mut weights = weights.iter();
            shares.retain(|_| weights.next().is_some_and(|&weight| weight > 0.0));
        }
        Ok(shares)
    }
}

impl Neighbourhood {
    /// Whether its lists agree in length, given the number of outputs.
    pub(crate) fn is_sound(&self, outputs: usize) -> bool {
        let rows = self.records.len();
        (1..=rows).contains(&self.kernels.k)
            && self.weights.len() == self.learned.schema().fields().len()
            && (self.patients.is_empty() || self.patients.len() == rows)
            && self.patients.iter().all(|&patient| patient < rows)
            && self.residuals.len().is_multiple_of(rows)
            && self.residuals.len() / rows <= outputs
    }

    /// The criteria that have a weight.
    pub(crate) fn weights(&self) -> impl Iterator<Item = (&str, f64)> {
        let names = self.learned.schema().fields().iter().map(|field| field.name.as_str());
        names.zip(self.weights.iter().copied()).filter(|(_, weight)| *weight > 0.0)
    }

    /// The search for neighbours among the records that meet `conditions`.
    pub(crate) fn search(&self, conditions: &[Condition]) -> Result<Search> {
        let search = self.search_under(&self.weights);
        match conditions {
            [] => Ok(search),
            _ => Ok(search.filter(Condition::filter(conditions, &self.records.renumbered())?)),
        }
    }

    /// One patient beyond the `k`-th marks the edge of the neighbourhood.
    fn search_under(&self, weights: &[f64]) -> Search {
        let names = self.learned.schema().fields().iter().map(|field| field.name.as_str());
        Search::nearest(self.kernels.k + 1).weights(names.zip(weights.iter().copied()))
    }

    fn patient(&self, row: usize) -> usize {
        self.patients.get(row).copied().unwrap_or(row)
    }

    /// Each query's nearest patients, each through their nearest record, with the query's flags.
    pub(crate) fn find(&self, index: &Index, queries: &Table, search: &Search) -> Result<Vec<Matches>> {
        let patient = |_, id: sain_core::RecordId| Some(self.patient(id.0 as usize));
        let mut found =
            index.learned.search_patients(queries, search, index.repeats, patient, |_, found| found)?;
        let overall = index.overall.search(queries, &Search::nearest(1))?;
        for (found, overall) in found.iter_mut().zip(overall) {
            let flag = |(familiarity, hits): (&Familiarity, &Vec<Hit>)| {
                familiarity.flag(hits.first().map_or(f64::INFINITY, |hit| hit.distance))
            };
            let unfamiliar = self.familiarity.iter().zip([&found.hits, &overall.hits]).find_map(flag);
            found.flags = overall.flags.into_iter().chain(unfamiliar).collect();
        }
        Ok(found)
    }

    pub(crate) fn vote(&self, hits: &[Hit]) -> Vote {
        let (kernels, outputs) = (self.kernels.weights(hits), self.residuals.len() / self.records.len());
        let (hits, total) = (hits[..kernels[0].len()].to_vec(), self.coefficients.iter().sum::<f64>());
        let (mut weights, mut contributions) = (vec![0.0; hits.len()], vec![0.0; hits.len() * outputs]);
        for (term, coefficient) in self.coefficients.iter().enumerate().filter(|_| !hits.is_empty()) {
            let (kernel, reference) = (&kernels[term % KERNELS], term / KERNELS);
            let scale = coefficient / total / kernel.iter().sum::<f64>();
            weights.iter_mut().zip(kernel).for_each(|(weight, own)| *weight += scale * own);
            for (output, contributions) in contributions.chunks_mut(hits.len()).enumerate() {
                let steps = self
                    .kernels
                    .steps(&hits, kernel, |row| self.residuals[row * outputs + output][reference]);
                contributions.iter_mut().zip(steps).for_each(|(sum, step)| *sum += coefficient * step);
            }
        }
        Vote { hits, kernels, weights, contributions }
    }
}

impl Kernels {
    /// Each kernel's weights for the hits inside the edge, which sum to their effective number.
    ///
    /// Closeness falls from 1 at the nearest record to 0 at the edge, so equally distant records count
    /// equally, and which of them the search returned last does not matter.
    pub(crate) fn weights(&self, hits: &[Hit]) -> [Vec<f64>; KERNELS] {
        let (Some(nearest), Some(last)) = (hits.first(), hits.last()) else { return Default::default() };
        let mut width = last.distance - nearest.distance;
        if hits.len() <= self.k {
            width += width / hits.len() as f64;
        }
        let closeness =
            |hit: &Hit| if width > 0.0 { 1.0 - (hit.distance - nearest.distance) / width } else { 1.0 };
        self.powers.map(|power| {
            let inside = hits.iter().take(self.k).map(closeness).take_while(|&closeness| closeness > 0.0);
            let mut weights = Vec::from_iter(inside.map(|closeness| closeness.powf(power)));
            let scale = sain_stats::effective_size(&weights) / weights.iter().sum::<f64>();
            weights.iter_mut().for_each(|weight| *weight *= scale);
            weights
        })
    }

    /// Each neighbour's part of one damped Newton step from its reference towards the neighbours' outcomes.
    fn steps(
        &self,
        hits: &[Hit],
        kernel: &[f64],
        residual: impl Fn(usize) -> [f32; 2] + Clone,
    ) -> impl Iterator<Item = f64> {
        let weigh =
            move |(hit, weight): (&Hit, &f64)| residual(hit.id.0 as usize).map(|it| weight * f64::from(it));
        let weighted = hits.iter().zip(kernel).map(weigh);
        let hessian = self.penalty + weighted.clone().map(|[_, hessian]| hessian).sum::<f64>();
        weighted.map(move |[gradient, _]| gradient / hessian)
    }
}
