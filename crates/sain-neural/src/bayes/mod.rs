//! A Bayesian neural network, sampled by NUTS.

mod diagnostics;
mod model;
mod prior;
mod sampler;

use std::ops::Bound;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;
use sain_core::{Cohort, Configurable, DEFAULT_SEED, Error, Learner, Parameter, Progress, Result, Run, Task};
use sain_stats::Patients;
use serde::{Deserialize, Serialize};

pub use self::diagnostics::Diagnostics;
pub use self::model::{BayesNetModel, Posterior};
pub use self::prior::Prior;
use self::sampler::{Draws, Noise, Plan, Problem};
use crate::network::{Activation, MOST_UNITS, Network};
use crate::task::{Readout, Training};

/// Sampling takes time in proportion to rows times weights, and this limit is 300 times the Cleveland table's.
const MOST_ROW_WEIGHTS: u64 = 20_000_000;
const MOST_STORED_WEIGHTS: u64 = 64_000_000;

/// A Bayesian network of `tanh` units for classes or numbers. The output reads the hidden units and,
/// directly, the inputs: with no hidden layer it is Bayesian linear or logistic regression.
///
/// If the chains do not converge, they are run once more with smaller steps, three times as long.
/// If they still do not, every answer carries [`Flag::NotConverged`](sain_core::Flag::NotConverged).
///
/// ```
/// use sain_core::{Column, Learner, Model, Table, Target, record};
/// let doses = || (0..20).map(f64::from);
/// let levels = doses().map(|dose| 2.0 * dose + 6.0 * (5.0 * dose).sin());
/// let table = Table::new([Column::numeric("dose", doses()), Column::numeric("level", levels)])?;
/// let model = sain_neural::BayesNet::new().hidden([2]).fit(&table.cohort(&Target::numbers("level"))?)?;
/// assert!(model.diagnostics().has_converged());
/// let answer = model.predict_one(&record! { "dose" => 10 })?;
/// assert!(answer.number().and_then(|number| number.interval).is_some_and(|range| range.contains(20.0)));
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct BayesNet {
    hidden: Vec<usize>,
    prior: Prior,
    noise: Option<f64>,
    chains: usize,
    warm_up: usize,
    draws: usize,
    level: f64,
    seed: u64,
    #[serde(skip)]
    progress: Progress,
}

impl Default for BayesNet {
    fn default() -> Self {
        Self {
            hidden: vec![8],
            prior: Prior::new(),
            noise: None,
            chains: 4,
            warm_up: 300,
            draws: 500,
            level: 0.95,
            seed: DEFAULT_SEED,
            progress: Progress::default(),
        }
    }
}

impl BayesNet {
    /// One hidden layer of 8 units, a weakly informed prior, and 4 chains of 500 draws.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the sizes of the hidden layers: none, one or two.
    pub fn hidden(self, sizes: impl IntoIterator<Item = usize>) -> Self {
        Self { hidden: sizes.into_iter().collect(), ..self }
    }

    /// Sets the prior.
    pub fn prior(self, prior: Prior) -> Self {
        Self { prior, ..self }
    }

    /// Fixes the standard deviation of a numeric outcome about the network's output, which is otherwise learned.
    pub fn noise(self, noise: f64) -> Self {
        Self { noise: Some(noise), ..self }
    }

    /// Sets the number of chains, 2 or more.
    pub fn chains(self, chains: usize) -> Self {
        Self { chains, ..self }
    }

    /// Sets the transitions that tune each chain and are dropped. The default is 300.
    pub fn warm_up(self, warm_up: usize) -> Self {
        Self { warm_up, ..self }
    }

    /// Sets the draws kept from each chain, rounded up to an even number.
    pub fn draws(self, draws: usize) -> Self {
        Self { draws, ..self }
    }

    /// Sets the level of the intervals. The default is 0.95.
    pub fn level(self, level: f64) -> Self {
        Self { level, ..self }
    }

    /// Seeds the chains.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Reports the transitions of all chains together. A second run counts from 0 again.
    pub fn progress(self, progress: Progress) -> Self {
        Self { progress, ..self }
    }

    fn standardised_noise(&self, readout: &Readout) -> Result<Noise> {
        match (readout, self.noise) {
            (Readout::Classes { .. }, None) => Ok(Noise::None),
            (Readout::Classes { .. }, Some(noise)) => {
                Err(Error::parameter("the noise", noise, "left unset for classes"))
            }
            (_, Some(noise)) if !(noise.is_finite() && noise > 0.0) => {
                Err(Error::parameter("the noise", noise, "finite and above 0"))
            }
            (Readout::Number { spread, .. }, Some(noise)) if *spread > 0.0 => {
                Ok(Noise::Known(noise / spread))
            }
            // A constant outcome is predicted as it is, whatever the draws, so they may as well be easy.
            (Readout::Number { spread: 0.0, .. }, _) => Ok(Noise::Known(1.0)),
            (Readout::Number { .. }, _) => Ok(Noise::Learned),
        }
    }

    fn sample(&self, problem: &Problem, plan: Plan) -> Result<Draws> {
        let (done, total) = (AtomicUsize::new(0), self.chains * plan.transitions());
        let tick = || self.progress.report(done.fetch_add(1, Ordering::Relaxed) + 1, total);
        let chains: Vec<Result<Draws>> =
            (0..self.chains).into_par_iter().map(|chain| problem.sample(plan, chain, tick)).collect();
        chains.into_iter().try_fold(Draws::default(), |all, chain| Ok(all.joined(chain?)))
    }
}

impl Configurable for BayesNet {
    fn parameters() -> Vec<Parameter<Self>> {
        let set_scale = |it: Self, scale| Self { prior: it.prior.scale(scale), ..it };
        let scales = (Bound::Excluded(0.0), Bound::Included(1e6));
        vec![
            Parameter::counts(
                "hidden",
                "The sizes of the hidden layers",
                1..=MOST_UNITS,
                |it: &Self| it.hidden.clone(),
                Self::hidden,
            ),
            Parameter::number(
                "prior-scale",
                "The prior's scale; 5 is vague",
                scales,
                |it: &Self| it.prior.scale,
                set_scale,
            ),
            Parameter::count("chains", "The number of chains", 2..=256, |it: &Self| it.chains, Self::chains),
            Parameter::count(
                "draws",
                "The draws kept from each chain",
                8..=1_000_000,
                |it: &Self| it.draws,
                Self::draws,
            ),
            Parameter::count(
                "warm-up",
                "The transitions that tune each chain",
                10..=1_000_000,
                |it: &Self| it.warm_up,
                Self::warm_up,
            ),
            Parameter::level(|it| it.level, Self::level),
        ]
    }

    fn for_run(self, run: &Run) -> Self {
        self.seed(run.seed).progress(run.progress.clone())
    }
}

impl Learner for BayesNet {
    type Model = BayesNetModel;

    fn fit(&self, cohort: &Cohort) -> Result<BayesNetModel> {
        self.check_parameters()?;
        if self.hidden.len() > 2 {
            return Err(Error::parameter("the number of hidden layers", self.hidden.len(), "at most 2"));
        }
        let mut training = Training::new(cohort, "bayes-net")?;
        // Taking a patient's visits as independent would make the posterior too sure.
        training.weights = Patients::of(cohort).shared_weights(cohort.weights());
        let network = Network::new(
            training.x.ncols(),
            &self.hidden,
            training.readout.outputs(),
            Activation::Tanh,
            true,
        )?;
        for (count, most, unit) in [
            (cohort.len(), MOST_ROW_WEIGHTS, "rows times weights in a Bayesian network"),
            (self.chains * self.draws, MOST_STORED_WEIGHTS, "draws times weights in a Bayesian network"),
        ] {
            if (count as u64).saturating_mul(network.weight_count() as u64) > most {
                return Err(Error::limit(most, unit));
            }
        }
        let problem = Problem {
            network: &network,
            blocks: training.blocks(&Vec::from_iter(0..cohort.len())),
            priors: self.prior.of_weights(&network, &training, cohort)?,
            noise: self.standardised_noise(&training.readout)?,
        };
        let run = |plan| {
            Ok(BayesNetModel::new(&training, &network, self.sample(&problem, plan)?, self.level, self.seed))
        };
        let (warm_up, draws) = (self.warm_up, self.draws.next_multiple_of(2));
        let plan = Plan { warm_up, draws, thinning: 1, acceptance: 0.9, seed: self.seed };
        match run(plan)? {
            model if model.diagnostics().has_converged() => Ok(model),
            _ => run(Plan { warm_up: 3 * warm_up, thinning: 3, acceptance: 0.97, ..plan }),
        }
    }

    fn supports(&self, task: Task) -> bool {
        matches!(task, Task::Classification | Task::Regression)
    }
}
