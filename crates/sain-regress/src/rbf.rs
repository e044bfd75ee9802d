use sain_core::{Cohort, Configurable, DEFAULT_SEED, Error, Learner, Parameter, Progress, Result, Run, Task};
use sain_encode::Scaling;

use serde::{Deserialize, Serialize};

use crate::{Placement, RbfModel, Units};

const MOST_CENTRES: usize = 2000;
const MOST_RESTARTS: usize = 1000;
const UNITS: [(&str, Units); 2] = [("gaussian", Units::Gaussian), ("multiquadric", Units::Multiquadric)];

/// A radial basis function network with a linear term and a directly solved ridge output.
///
/// The scaling, the number of centres, the width and the two penalties are tuned unless they are set.
/// Tuning averages over a grid of them, each setting weighted by its error on held-out rows.
///
/// ```
/// use sain_core::{Column, Learner, Model, Table, Target, record};
/// use sain_regress::{Rbf, Units};
///
/// let ages = || (20..60).map(f64::from);
/// let table = Table::new([Column::numeric("age", ages()), Column::numeric("mass", ages().map(f64::sqrt))])?;
/// let model = Rbf::new().units(Units::Multiquadric).centres(8).fit(&table.cohort(&Target::numbers("mass"))?)?;
/// assert!(model.predict_one(&record! { "age" => 36 })?.number().is_some_and(|mass| (mass.value - 6.0).abs() < 0.01));
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Rbf {
    pub(crate) scaling: Option<Scaling>,
    pub(crate) centres: Option<usize>,
    pub(crate) placement: Placement,
    pub(crate) units: Units,
    pub(crate) width: Option<f64>,
    pub(crate) penalty: Option<f64>,
    pub(crate) linear: bool,
    pub(crate) linear_penalty: Option<f64>,
    pub(crate) restarts: usize,
    pub(crate) level: f64,
    pub(crate) seed: u64,
    #[serde(skip)]
    pub(crate) progress: Progress,
}

impl Default for Rbf {
    fn default() -> Self {
        Self {
            scaling: None,
            centres: None,
            placement: Placement::default(),
            units: Units::default(),
            width: None,
            penalty: None,
            linear: true,
            linear_penalty: None,
            restarts: 1,
            level: 0.95,
            seed: DEFAULT_SEED,
            progress: Progress::default(),
        }
    }
}

impl Rbf {
    /// Gaussian units and a linear term, with everything else tuned.
    pub fn new() -> Self {
        Self::default()
    }

    /// The network of Izonin and others (2021): inputs scaled to [0, 1], 15 Gaussian units of width 0.8 at
    /// k-means centres, and no linear term. A slight penalty stands in for their limit of 200 epochs.
    pub fn paper() -> Self {
        Self::new()
            .scaling(Scaling::Unit)
            .centres(15)
            .placement(Placement::KMeans)
            .width(0.8)
            .penalty(1e-3)
            .linear(false)
    }

    /// Fixes how inputs are scaled. Otherwise they are standardised, with and without tamed tails and
    /// learned relevance.
    pub fn scaling(self, scaling: Scaling) -> Self {
        Self { scaling: Some(scaling), ..self }
    }

    /// Fixes the number of centres, which is at most one per row or pair. With 0, the linear term is all.
    pub fn centres(self, centres: usize) -> Self {
        Self { centres: Some(centres), ..self }
    }

    /// Sets how centres are placed.
    pub fn placement(self, placement: Placement) -> Self {
        Self { placement, ..self }
    }

    /// Sets the units' function.
    pub fn units(self, units: Units) -> Self {
        Self { units, ..self }
    }

    /// Fixes the units' width σ, on the scaled inputs.
    pub fn width(self, width: f64) -> Self {
        Self { width: Some(width), ..self }
    }

    /// Fixes the ridge penalty on the units' weights, against the squared error summed over rows.
    pub fn penalty(self, penalty: f64) -> Self {
        Self { penalty: Some(penalty), ..self }
    }

    /// Sets whether there is a linear term beside the units.
    pub fn linear(self, linear: bool) -> Self {
        Self { linear, ..self }
    }

    /// Fixes the ridge penalty on the linear term, which may be 0.
    pub fn linear_penalty(self, penalty: f64) -> Self {
        Self { linear_penalty: Some(penalty), ..self }
    }

    /// Averages this many networks for each setting, each with its own centres. The default is 1.
    pub fn restarts(self, restarts: usize) -> Self {
        Self { restarts, ..self }
    }

    /// Sets the level of the prediction intervals. The default is 0.95.
    pub fn level(self, level: f64) -> Self {
        Self { level, ..self }
    }

    /// Seeds the centres and the inner folds.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Reports each inner fold, then the last fit.
    pub fn progress(self, progress: Progress) -> Self {
        Self { progress, ..self }
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.check_parameters()?;
        if let Some(penalty) = self.linear_penalty.filter(|penalty| !(penalty.is_finite() && *penalty >= 0.0))
        {
            return Err(Error::parameter("the linear term's penalty", penalty, "finite and 0 or more"));
        }
        if self.centres == Some(0) && !self.linear {
            return Err(Error::parameter("centres", 0, "1 or more where there is no linear term"));
        }
        Ok(())
    }
}

impl Configurable for Rbf {
    fn parameters() -> Vec<Parameter<Self>> {
        let is_paper = |it: &Self| it.placement == Placement::KMeans && !it.linear;
        let set_paper = |it: Self, is_on| {
            if is_on { Self::paper().level(it.level).seed(it.seed).progress(it.progress) } else { it }
        };
        vec![
            Parameter::switch("paper", "Start from the paper's settings, untuned", is_paper, set_paper),
            Parameter::count(
                "centres",
                "The number of centres",
                0..=MOST_CENTRES,
                |it: &Self| it.centres,
                Self::centres,
            ),
            Parameter::number("width", "The units' width", 1e-9..=1e9, |it: &Self| it.width, Self::width),
            Parameter::word("units", "The units' function", &UNITS, |it: &Self| it.units, Self::units),
            Parameter::count(
                "restarts",
                "The networks averaged for each setting",
                1..=MOST_RESTARTS,
                |it: &Self| it.restarts,
                Self::restarts,
            ),
            Parameter::number(
                "penalty",
                "The ridge penalty",
                1e-12..=1e12,
                |it: &Self| it.penalty,
                Self::penalty,
            ),
            Parameter::level(|it| it.level, Self::level),
        ]
    }

    fn for_run(self, run: &Run) -> Self {
        self.seed(run.seed).progress(run.progress.clone())
    }
}

impl Learner for Rbf {
    type Model = RbfModel;

    fn fit(&self, cohort: &Cohort) -> Result<RbfModel> {
        RbfModel::fit(self, None, cohort)
    }

    fn supports(&self, task: Task) -> bool {
        task == Task::Regression
    }
}
