use std::f64::consts::PI;
use std::ops::Bound;

use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;
use sain_core::{
    ClassEstimate, Cohort, Configurable, DEFAULT_SEED, Error, Learner, Model, Parameter, Prediction,
    Progress, Result, Run, Schema, Stored, Table, Task,
};
use sain_encode::FittedDense;
use serde::{Deserialize, Serialize};

use crate::network::{Activation, Backprop, Block, MOST_UNITS, Network};
use crate::task::{Readout, Training, answer_blocks};

const BLOCKS_PER_STEP: usize = 4;
const MOST_WEIGHTS: usize = 10_000_000;

/// A multilayer perceptron for classes or numbers, trained by Adam on standardised inputs. By default
/// it has sigmoid layers of 10 and 5 units. It gives no interval; [`BayesNet`](crate::BayesNet) does.
///
/// ```
/// use sain_core::{Column, Learner, Model, Table, record};
/// let doses = || (0..40).map(f64::from);
/// let responses = doses().map(|dose| if dose < 20.0 { "no" } else { "yes" });
/// let table = Table::new([Column::numeric("dose", doses()), Column::nominal("response", responses)])?;
/// let model = sain_neural::Mlp::new().fit(&table.labelled("response")?)?;
/// assert_eq!(model.predict_one(&record! { "dose" => 33 })?.class().map(|class| class.label()), Some("yes"));
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Mlp {
    hidden: Vec<usize>,
    activation: Activation,
    penalty: f64,
    epochs: Option<usize>,
    learning_rate: f64,
    seed: u64,
    #[serde(skip)]
    progress: Progress,
}

impl Default for Mlp {
    fn default() -> Self {
        Self {
            hidden: vec![10, 5],
            activation: Activation::Sigmoid,
            penalty: 1.0,
            epochs: None,
            learning_rate: 0.02,
            seed: DEFAULT_SEED,
            progress: Progress::default(),
        }
    }
}

impl Mlp {
    /// The 10-5 sigmoid network.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the sizes of the hidden layers.
    pub fn hidden(self, sizes: impl IntoIterator<Item = usize>) -> Self {
        Self { hidden: sizes.into_iter().collect(), ..self }
    }

    /// Sets the hidden units' function.
    pub fn activation(self, activation: Activation) -> Self {
        Self { activation, ..self }
    }

    /// Sets `λ`, which adds `λ‖w‖² / 2` to the summed loss. Biases are not penalised. The default is 1.
    pub fn penalty(self, penalty: f64) -> Self {
        Self { penalty, ..self }
    }

    /// Sets the passes over the rows. The default is 30, or as many as make 1,000 steps of 128 rows.
    pub fn epochs(self, epochs: usize) -> Self {
        Self { epochs: Some(epochs), ..self }
    }

    /// Sets Adam's first step size, which then falls to 0 along a cosine. The default is 0.02.
    pub fn learning_rate(self, learning_rate: f64) -> Self {
        Self { learning_rate, ..self }
    }

    /// Seeds the first weights and the order of the rows.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Reports each epoch.
    pub fn progress(self, progress: Progress) -> Self {
        Self { progress, ..self }
    }

    fn train(&self, network: &Network, training: &Training) -> Result<Vec<f64>> {
        let mut random = sain_stats::stream(self.seed, 0);
        let (mut weights, penalised) = first_weights(network, &mut random);
        let mut order: Vec<usize> = (0..training.x.nrows()).collect();
        order.shuffle(&mut random);
        let mut blocks = training.blocks(&order);
        let weight_of = |blocks: &[Block]| blocks.iter().map(|block| block.total_weight).sum::<f64>();
        let total_weight = weight_of(&blocks);

        let steps_per_epoch = blocks.len().div_ceil(BLOCKS_PER_STEP);
        let epochs = self.epochs.unwrap_or(1000usize.div_ceil(steps_per_epoch).max(30));
        // Dividing by the mean batch's weight, not each one's own, gives a short last batch no extra say.
        let batch_weight = total_weight / steps_per_epoch as f64;
        let mut backprop = Backprop::new(network, training.readout.loss());
        let (mut adam, mut gradient) = (Adam::new(weights.len()), vec![0.0; weights.len()]);
        for epoch in 0..epochs {
            let rate = self.learning_rate * (1.0 + (PI * epoch as f64 / epochs as f64).cos()) / 2.0;
            blocks.shuffle(&mut random);
            for batch in blocks.chunks(BLOCKS_PER_STEP) {
                backprop.run(&weights, batch, &mut gradient);
                for ((slope, weight), penalised) in gradient.iter_mut().zip(&weights).zip(&penalised) {
                    *slope = *slope / batch_weight + penalised * self.penalty / total_weight * weight;
                }
                adam.step(&mut weights, &gradient, rate);
            }
            self.progress.report(epoch + 1, epochs)?;
        }
        Ok(weights)
    }
}

/// Glorot's uniform start, and for each weight 1 if it is penalised and 0 if it is a bias.
fn first_weights(network: &Network, random: &mut ChaCha8Rng) -> (Vec<f64>, Vec<f64>) {
    let mut pairs = Vec::new();
    for layer in network.layers() {
        let bound = (6.0 / (layer.sources.len() + layer.units.len()) as f64).sqrt();
        let is_weight = (0..layer.weights.len()).map(|at| f64::from(at % (layer.sources.len() + 1) != 0));
        pairs.extend(is_weight.map(|is_weight| (is_weight * random.random_range(-bound..bound), is_weight)));
    }
    pairs.into_iter().unzip()
}

/// Kingma and Ba's optimiser, with their decay rates.
struct Adam {
    means: Vec<f64>,
    squares: Vec<f64>,
    /// The two decay rates, each raised to the number of steps taken.
    decayed: (f64, f64),
}

impl Adam {
    fn new(size: usize) -> Self {
        Self { means: vec![0.0; size], squares: vec![0.0; size], decayed: (1.0, 1.0) }
    }

    fn step(&mut self, weights: &mut [f64], gradient: &[f64], rate: f64) {
        // The weight of a dead unit or an empty column decays for ever, and subnormal numbers are slow.
        let flushed = |x: f64| if x.abs() < 1e-100 { 0.0 } else { x };
        self.decayed = (flushed(self.decayed.0 * 0.9), flushed(self.decayed.1 * 0.999));
        let rate = rate * (1.0 - self.decayed.1).sqrt() / (1.0 - self.decayed.0);
        let moments = self.means.iter_mut().zip(&mut self.squares);
        for ((weight, slope), (mean, square)) in weights.iter_mut().zip(gradient).zip(moments) {
            *mean = flushed(0.9 * *mean + 0.1 * slope);
            *square = flushed(0.999 * *square + 0.001 * slope * slope);
            *weight = flushed(*weight - rate * *mean / (square.sqrt() + 1e-8));
        }
    }
}

impl Configurable for Mlp {
    fn parameters() -> Vec<Parameter<Self>> {
        vec![
            Parameter::counts(
                "hidden",
                "The sizes of the hidden layers",
                1..=MOST_UNITS,
                |it: &Self| it.hidden.clone(),
                Self::hidden,
            ),
            Parameter::number("penalty", "The ridge penalty", 0.0.., |it: &Self| it.penalty, Self::penalty),
            Parameter::count(
                "epochs",
                "The passes over the records",
                1..=1_000_000,
                |it: &Self| it.epochs,
                Self::epochs,
            ),
            Parameter::number(
                "learning-rate",
                "The size of each step of training",
                (Bound::Excluded(0.0), Bound::Included(1.0)),
                |it: &Self| it.learning_rate,
                Self::learning_rate,
            ),
        ]
    }

    fn for_run(self, run: &Run) -> Self {
        self.seed(run.seed).progress(run.progress.clone())
    }
}

impl Learner for Mlp {
    type Model = MlpModel;

    fn fit(&self, cohort: &Cohort) -> Result<MlpModel> {
        self.check_parameters()?;
        let training = Training::new(cohort, "mlp")?;
        let network = Network::new(
            training.x.ncols(),
            &self.hidden,
            training.readout.outputs(),
            self.activation,
            false,
        )?;
        if network.weight_count() > MOST_WEIGHTS {
            return Err(Error::limit(MOST_WEIGHTS as u64, "weights in a perceptron"));
        }
        let weights = self.train(&network, &training)?;
        if !weights.iter().all(|weight| weight.is_finite()) {
            return Err(Error::data(
                "the perceptron's weights overflow",
                "lower the penalty or the rows' weights",
            ));
        }
        Ok(MlpModel { dense: training.dense, readout: training.readout, network, weights })
    }

    fn supports(&self, task: Task) -> bool {
        matches!(task, Task::Classification | Task::Regression)
    }
}

sain_stats::stored_struct! {
    /// A fitted [`Mlp`].
    #[derive(Clone, Debug)]
    pub struct MlpModel {
        dense: FittedDense,
        readout: Readout,
        network: Network,
        weights: Vec<f64>,
    }
}

impl Stored for MlpModel {}

impl MlpModel {
    fn is_sound(&self) -> bool {
        self.readout.is_sound()
            && self.network.suits(self.dense.width(), self.readout.outputs())
            && self.weights.len() == self.network.weight_count()
    }
}

impl Model for MlpModel {
    fn schema(&self) -> &Schema {
        self.dense.schema()
    }

    fn predict(&self, queries: &Table) -> Result<Vec<Prediction>> {
        let answers = answer_blocks(&self.dense, queries, |rows| {
            let mut nodes = self.network.nodes_of(rows);
            let outputs = self.network.outputs(&self.weights, &mut nodes);
            let answer = |row| {
                let mut answer = vec![0.0; self.readout.width()];
                self.readout.read(outputs, row, &mut answer);
                match &self.readout {
                    Readout::Classes { labels, .. } => ClassEstimate::new(labels.clone(), answer).into(),
                    Readout::Number { bound, .. } => bound.estimate(answer[0], None).into(),
                }
            };
            (0..rows.nrows()).map(answer).collect()
        })?;
        self.dense.qualify(queries, answers)
    }
}
