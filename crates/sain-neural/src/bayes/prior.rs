use sain_core::{Cohort, Error, Result};
use sain_stats::variance;
use serde::{Deserialize, Serialize};

use crate::network::Network;
use crate::task::{Readout, Training};

/// What is believed of a [`BayesNet`](crate::BayesNet)'s weights before the data: independent
/// Gaussians, centred on 0 unless an effect is given. The hidden units' weights on the output share a
/// log-normal gain, so the data decide how far the network departs from a line.
///
/// ```
/// // Each year of age is thought to add 0.03 to the log-odds, give or take 0.01.
/// let learner = sain_neural::BayesNet::new().prior(sain_neural::Prior::new().effect("age", 0.03, 0.01));
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Prior {
    pub(super) scale: f64,
    effects: Vec<(String, f64, f64)>,
}

impl Default for Prior {
    fn default() -> Self {
        Self { scale: 1.0, effects: Vec::new() }
    }
}

impl Prior {
    /// A weakly informed prior: effects are thought to be of the size usual in clinical data.
    pub fn new() -> Self {
        Self::default()
    }

    /// A vague prior, of scale 5.
    pub fn vague() -> Self {
        Self::new().scale(5.0)
    }

    /// Multiplies the standard deviations of the output's weights. The default is 1.
    pub fn scale(self, scale: f64) -> Self {
        Self { scale, ..self }
    }

    /// Believes that one more unit of an ordered or yes-or-no criterion directly adds `mean` to the
    /// predicted number, or to the log-odds of the positive class of two, with standard deviation `spread`.
    /// Hidden units can still add to that effect.
    pub fn effect(mut self, criterion: impl Into<String>, mean: f64, spread: f64) -> Self {
        self.effects.push((criterion.into(), mean, spread));
        self
    }

    /// The mean and standard deviation of each weight.
    pub(super) fn of_weights(
        &self,
        network: &Network,
        training: &Training,
        cohort: &Cohort,
    ) -> Result<Vec<(f64, f64)>> {
        // Dividing by the root of the fan-in keeps a unit's sum the same size however many feed it.
        let shared = |spread: f64, sources: usize| spread / (sources as f64).sqrt();
        let mut spreads = Vec::with_capacity(network.weight_count());
        for layer in &network.hidden {
            let mut unit = vec![shared(1.5, layer.sources.len()); layer.sources.len() + 1];
            unit[0] = 1.0;
            spreads.extend(unit.repeat(layer.units.len()));
        }
        let hidden_units = network.output.units.start - network.inputs;
        // A standardised number varies less than log-odds do.
        let size = self.scale * if let Readout::Number { .. } = training.readout { 0.5 } else { 1.0 };
        let mut unit = vec![2.5 * size];
        unit.resize(1 + network.inputs, size * shared(2.5, network.inputs).min(1.0));
        unit.resize(1 + network.inputs + hidden_units, size * shared(1.0, hidden_units));
        spreads.extend(unit.repeat(network.output.units.len()));

        let mut priors: Vec<(f64, f64)> = spreads.into_iter().map(|spread| (0.0, spread)).collect();
        for (criterion, mean, spread) in &self.effects {
            let (column, per_unit) = weight_per_unit(criterion, training, cohort)?;
            let prior = (mean * per_unit, spread * per_unit.abs());
            if !(prior.0.is_finite() && prior.1.is_finite() && *spread > 0.0) {
                let given = format!("{mean} give or take {spread}");
                return Err(Error::parameter(
                    format!("the effect of {criterion:?}"),
                    given,
                    "finite, with a spread above 0",
                ));
            }
            priors[network.output.weights.start + 1 + column] = prior;
        }
        Ok(priors)
    }
}

/// The criterion's column of the matrix, and the weight on it that makes an effect of 1 in the user's units.
fn weight_per_unit(criterion: &str, training: &Training, cohort: &Cohort) -> Result<(usize, f64)> {
    let fault =
        |problem: &str| Error::data(problem, "leave this effect out of the prior").in_column(criterion);
    let per_output = match (&training.readout, cohort.outcome().positive_class()) {
        (Readout::Number { spread, .. }, _) => {
            if *spread > 0.0 {
                1.0 / spread
            } else {
                0.0
            }
        }
        (Readout::Classes { class_of_output, .. }, Some(positive)) => {
            if class_of_output[0] == positive {
                1.0
            } else {
                -1.0
            }
        }
        _ => return Err(fault("an effect needs an outcome of two classes or a number")),
    };
    let column = cohort.table().column(criterion)?;
    let values =
        column.numbers().ok_or_else(|| fault("an effect needs an ordered or yes-or-no criterion"))?;
    let fields = training.dense.schema().fields();
    let known: Vec<usize> = (0..values.len()).filter(|&row| !values[row].is_nan()).collect();
    let raw: Vec<f64> = known.iter().map(|&row| values[row]).collect();
    // The matrix holds the criterion shifted and scaled, and a yes-or-no one perhaps reversed.
    let position = training.dense.sources().iter().position(|&source| fields[source].name == column.name());
    let scaled = position.and_then(|position| {
        let coded: Vec<f64> = known.iter().map(|&row| training.x[[row, position]]).collect();
        let sign = sain_stats::pearson(&raw, &coded, None)?.signum();
        Some((position, per_output * sign * (variance(&raw, None) / variance(&coded, None)).sqrt()))
    });
    scaled.ok_or_else(|| fault("the criterion is constant, so the data cannot show its unit"))
}
