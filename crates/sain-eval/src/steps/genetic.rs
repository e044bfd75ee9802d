use std::collections::BTreeMap;

use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use rayon::prelude::*;
use sain_core::{
    Cohort, Configurable, DEFAULT_SEED, Error, ErrorKind, Learner, Parameter, Progress, Result, Run, Task,
};
use serde::{Deserialize, Serialize};

use super::inner::Inner;
use super::{SelectionModel, with_criteria};
use crate::{Folds, Measure};

/// The best subsets that pass unchanged to the next generation.
const ELITE: usize = 2;
const TOURNAMENT: usize = 3;
const MOST_SUBSETS: usize = 1_000_000;

/// Whether each criterion is in.
type Subset = Vec<bool>;

/// Selects one subset of the criteria for the whole cohort with a genetic algorithm. A subset's
/// fitness is the learner's score on inner folds, so a fit costs up to
/// `population × generations × folds` fits of the learner.
///
/// ```
/// # fn wrap<L: sain_core::Learner>(learner: L) -> impl sain_core::Learner {
/// use sain_eval::{GeneticSelection, Smote};
/// GeneticSelection::new(Smote::new(learner)).generations(20)
/// # }
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GeneticSelection<L> {
    learner: L,
    population: usize,
    generations: usize,
    folds: Folds,
    measure: Option<Measure>,
    seed: u64,
    #[serde(skip)]
    progress: Progress,
}

impl<L: Default> Default for GeneticSelection<L> {
    fn default() -> Self {
        Self::new(L::default())
    }
}

impl<L> GeneticSelection<L> {
    /// 10 generations of 16 subsets, scored on 3 inner folds.
    pub fn new(learner: L) -> Self {
        let (folds, progress) = (Folds::k_fold(3), Progress::default());
        Self { learner, population: 16, generations: 10, folds, measure: None, seed: DEFAULT_SEED, progress }
    }

    /// Sets the number of subsets in a generation.
    pub fn population(self, population: usize) -> Self {
        Self { population, ..self }
    }

    /// Sets the number of generations.
    pub fn generations(self, generations: usize) -> Self {
        Self { generations, ..self }
    }

    /// Sets the inner folds.
    pub fn folds(self, folds: Folds) -> Self {
        Self { folds, ..self }
    }

    /// Sets the fitness, in place of [`Measure::default_for`] the task.
    pub fn measure(self, measure: Measure) -> Self {
        Self { measure: Some(measure), ..self }
    }

    /// Sets the seed of the search and of the inner folds.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, folds: self.folds.seed(seed), ..self }
    }

    /// Reports each finished generation.
    pub fn progress(self, progress: Progress) -> Self {
        Self { progress, ..self }
    }

    fn check(&self) -> Result<()> {
        GeneticSelection::new(())
            .population(self.population)
            .generations(self.generations)
            .check_parameters()?;
        let subsets = self.population.saturating_mul(self.generations);
        if subsets > MOST_SUBSETS {
            return Err(Error::parameter(
                "population times generations",
                subsets,
                format!("at most {MOST_SUBSETS}"),
            ));
        }
        Ok(())
    }
}

impl<L: 'static> Configurable for GeneticSelection<L> {
    fn parameters() -> Vec<Parameter<Self>> {
        vec![
            Parameter::count(
                "population",
                "The subsets of criteria in a generation",
                ELITE + 1..=MOST_SUBSETS,
                |it: &Self| it.population,
                Self::population,
            ),
            Parameter::count(
                "generations",
                "The generations of the genetic search",
                1..=MOST_SUBSETS,
                |it: &Self| it.generations,
                Self::generations,
            ),
        ]
    }

    fn for_run(self, run: &Run) -> Self {
        self.seed(run.seed).progress(run.progress.clone())
    }
}

impl<L: Learner> GeneticSelection<L> {
    fn search(&self, cohort: &Cohort, inner: &Inner) -> Result<Subset> {
        let (criteria, mut rng) = (cohort.table().columns().len(), sain_stats::stream(self.seed, 0));
        // The first generation runs from all the criteria down to a few.
        let founder = |at: usize| {
            let share = 1.0 - at as f64 / self.population as f64;
            not_empty((0..criteria).map(|_| rng.random_bool(share)).collect(), &mut rng)
        };
        let mut population: Vec<Subset> = (0..self.population).map(founder).collect();
        let mut losses = BTreeMap::<Subset, f64>::new();
        for generation in 0..self.generations {
            if generation > 0 {
                let children: Vec<Subset> =
                    (ELITE..self.population).map(|_| child(&population, &mut rng)).collect();
                population.truncate(ELITE);
                population.extend(children);
            }
            population.sort_unstable();
            population.dedup();
            let fresh: Vec<&Subset> =
                population.iter().filter(|subset| !losses.contains_key(*subset)).collect();
            let scored: Vec<Result<f64>> =
                fresh.par_iter().map(|subset| self.loss(subset, cohort, inner)).collect();
            for (subset, loss) in fresh.into_iter().zip(scored) {
                losses.insert(subset.clone(), loss?);
            }
            // Single precision keeps rounding from deciding between subsets that are equally good.
            let rank =
                |subset: &Subset| (losses[subset] as f32, subset.iter().filter(|&&is_in| is_in).count());
            population.sort_by(|a, b| rank(a).0.total_cmp(&rank(b).0).then(rank(a).1.cmp(&rank(b).1)));
            self.progress.report(generation + 1, self.generations)?;
        }
        let best = population.swap_remove(0);
        Ok(if losses[&best].is_finite() { best } else { vec![true; criteria] })
    }

    /// A subset that the learner cannot use, such as one empty column, is the worst there is.
    fn loss(&self, subset: &[bool], cohort: &Cohort, inner: &Inner) -> Result<f64> {
        match inner.score(&self.learner, &with_criteria(cohort, subset)?) {
            Err(error) if error.kind() == ErrorKind::TooFewRecords => Ok(f64::INFINITY),
            score => Ok(inner.measure.loss(score?)),
        }
    }
}

/// Uniform crossover of two tournament winners, then about one mutation. `ranked` has the best first.
fn child(ranked: &[Subset], rng: &mut ChaCha8Rng) -> Subset {
    let mut winner =
        || &ranked[(0..TOURNAMENT).map(|_| rng.random_range(0..ranked.len())).min().unwrap_or(0)];
    let (mother, father) = (winner(), winner());
    let mutation = 1.0 / mother.len().max(2) as f64;
    let gene =
        |(&a, &b): (&bool, &bool)| (if rng.random_bool(0.5) { a } else { b }) ^ rng.random_bool(mutation);
    not_empty(mother.iter().zip(father).map(gene).collect(), rng)
}

fn not_empty(mut subset: Subset, rng: &mut ChaCha8Rng) -> Subset {
    if !subset.contains(&true) {
        let criterion = rng.random_range(0..subset.len());
        subset[criterion] = true;
    }
    subset
}

impl<L: Learner> Learner for GeneticSelection<L> {
    type Model = SelectionModel<L::Model>;

    fn fit(&self, cohort: &Cohort) -> Result<Self::Model> {
        self.check()?;
        crate::run::require_support(self, cohort)?;
        let subset = match Inner::new(cohort, &self.folds, self.measure)? {
            Some(inner) => self.search(cohort, &inner)?,
            None => vec![true; cohort.table().columns().len()],
        };
        SelectionModel::fit(&self.learner, cohort, &subset)
    }

    fn supports(&self, task: Task) -> bool {
        self.learner.supports(task)
    }

    fn supports_causes(&self) -> bool {
        self.learner.supports_causes()
    }
}
