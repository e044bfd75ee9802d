//! The feed-forward network and its gradient, which the perceptron and the Bayesian network share.

use std::ops::Range;

use fearless_simd::{Level, Simd, dispatch};
use ndarray::ArrayView2;
use sain_core::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::lanes::{BLOCK, Lanes, PartialSum, Wide};

pub(crate) const MOST_UNITS: usize = 4096;

/// What a hidden unit does to its weighted sum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Activation {
    /// `1 / (1 + e⁻ˣ)`, from 0 to 1.
    Sigmoid,
    /// The hyperbolic tangent, from −1 to 1.
    Tanh,
}

/// Units that each read the same stretch of earlier nodes. Each unit's weights are a bias and then
/// one per source.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Layer {
    pub(crate) sources: Range<usize>,
    pub(crate) units: Range<usize>,
    pub(crate) weights: Range<usize>,
}

/// The shape of a network. Nodes are numbered: inputs, then hidden units, then outputs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Network {
    pub(crate) inputs: usize,
    pub(crate) hidden: Vec<Layer>,
    pub(crate) output: Layer,
    activation: Activation,
}

impl Network {
    /// With `is_direct`, the outputs read the inputs and every hidden layer, not only the last.
    pub(crate) fn new(
        inputs: usize,
        hidden: &[usize],
        outputs: usize,
        activation: Activation,
        is_direct: bool,
    ) -> Result<Self> {
        if let Some(size) = hidden.iter().find(|size| !(1..=MOST_UNITS).contains(size)) {
            return Err(Error::parameter("a hidden layer's size", size, format!("from 1 to {MOST_UNITS}")));
        }
        let mut weight_count = 0;
        let mut layer = |sources: Range<usize>, size: usize| {
            let start = weight_count;
            weight_count += size * (sources.len() + 1);
            Layer { units: sources.end..sources.end + size, sources, weights: start..weight_count }
        };
        let mut last = 0..inputs;
        let mut layers = Vec::new();
        for &size in hidden {
            let next = layer(last, size);
            last = next.units.clone();
            layers.push(next);
        }
        let output = layer(if is_direct { 0..last.end } else { last }, outputs);
        Ok(Self { inputs, hidden: layers, output, activation })
    }

    /// Whether a stored shape is one that [`Self::new`] gives for these inputs and outputs.
    pub(crate) fn suits(&self, inputs: usize, outputs: usize) -> bool {
        let hidden = Vec::from_iter(self.hidden.iter().map(|layer| layer.units.len()));
        let is_direct = self.output.sources.start == 0;
        Self::new(inputs, &hidden, outputs, self.activation, is_direct).is_ok_and(|built| built == *self)
    }

    pub(crate) fn weight_count(&self) -> usize {
        self.output.weights.end
    }

    pub(crate) fn layers(&self) -> impl DoubleEndedIterator<Item = &Layer> {
        self.hidden.iter().chain([&self.output])
    }

    /// Up to a block of rows as this network's nodes, with room for the units.
    pub(crate) fn nodes_of(&self, rows: ArrayView2<f64>) -> Vec<Lanes> {
        let mut nodes = vec![Lanes::default(); self.output.units.end];
        rows.indexed_iter().for_each(|((row, column), &value)| nodes[column].set(row, value));
        nodes
    }

    /// Fills in the units of `nodes`, and returns the outputs.
    pub(crate) fn outputs<'a>(&self, weights: &[f64], nodes: &'a mut [Lanes]) -> &'a [Lanes] {
        dispatch!(Level::new(), simd => self.forward(simd, weights, nodes));
        &nodes[self.output.units.clone()]
    }

    #[inline(always)]
    fn forward<S: Simd>(&self, simd: S, weights: &[f64], nodes: &mut [Lanes]) {
        for (depth, layer) in self.layers().enumerate() {
            let units = weights[layer.weights.clone()].chunks_exact(layer.sources.len() + 1);
            for (node, unit) in layer.units.clone().zip(units) {
                let mut sum = Wide::splat(simd, unit[0]);
                for (source, &weight) in nodes[layer.sources.clone()].iter().zip(&unit[1..]) {
                    sum = sum + source.load(simd) * weight;
                }
                let one = sum.filled(1.0);
                let value = match self.activation {
                    _ if depth == self.hidden.len() => sum,
                    Activation::Sigmoid => one / ((sum * -1.0).exp() + 1.0),
                    Activation::Tanh => one - sum.filled(2.0) / ((sum * 2.0).exp() + 1.0),
                };
                nodes[node] = value.store();
            }
        }
    }
}

/// Training rows in the form the network reads. Lanes past the last row weigh 0.
pub(crate) struct Block {
    inputs: Vec<Lanes>,
    /// The wanted value of each output.
    wanted: Vec<Lanes>,
    weights: Lanes,
    pub(crate) total_weight: f64,
}

impl Block {
    pub(crate) fn split(
        x: ArrayView2<f64>,
        wanted: ArrayView2<f64>,
        weights: &[f64],
        order: &[usize],
    ) -> Vec<Self> {
        let gather = |rows: &[usize], cell: &dyn Fn(usize) -> f64| {
            let mut lanes = Lanes::default();
            rows.iter().enumerate().for_each(|(lane, &row)| lanes.set(lane, cell(row)));
            lanes
        };
        let block = |rows: &[usize]| Self {
            inputs: x.columns().into_iter().map(|column| gather(rows, &|row| column[row])).collect(),
            wanted: wanted.columns().into_iter().map(|column| gather(rows, &|row| column[row])).collect(),
            weights: gather(rows, &|row| weights[row]),
            total_weight: rows.iter().map(|&row| weights[row]).sum(),
        };
        order.chunks(BLOCK).map(block).collect()
    }
}

/// How far the outputs are from what is wanted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Loss {
    /// Half the squared error.
    Squared,
    /// Minus the log of the softmax. A lone output is the log-odds against a class whose score is 0.
    CrossEntropy,
}

/// Computes the weighted loss and its gradient, reusing its buffers.
pub(crate) struct Backprop<'a> {
    network: &'a Network,
    loss: Loss,
    nodes: Vec<Lanes>,
    /// The loss's derivative by each node.
    errors: Vec<Lanes>,
    sums: Vec<PartialSum>,
}

impl<'a> Backprop<'a> {
    pub(crate) fn new(network: &'a Network, loss: Loss) -> Self {
        let nodes = vec![Lanes::default(); network.output.units.end];
        Self {
            network,
            loss,
            errors: nodes.clone(),
            nodes,
            sums: vec![PartialSum::default(); network.weight_count()],
        }
    }

    /// The loss summed over `blocks`. Its gradient overwrites the start of `gradient`.
    pub(crate) fn run(&mut self, weights: &[f64], blocks: &[Block], gradient: &mut [f64]) -> f64 {
        dispatch!(Level::new(), simd => self.run_with(simd, weights, blocks, gradient))
    }

    #[inline(always)]
    fn run_with<S: Simd>(&mut self, simd: S, weights: &[f64], blocks: &[Block], gradient: &mut [f64]) -> f64 {
        let mut loss = PartialSum::default();
        for block in blocks {
            self.nodes[..self.network.inputs].copy_from_slice(&block.inputs);
            self.network.forward(simd, weights, &mut self.nodes);
            loss.add(simd, self.output_errors(simd, block) * block.weights.load(simd));
            self.backward(simd, weights);
        }
        for (slope, sum) in gradient.iter_mut().zip(&mut self.sums) {
            *slope = sum.take();
        }
        loss.take()
    }

    /// Sets the outputs' errors, and returns each row's loss.
    #[inline(always)]
    fn output_errors<S: Simd>(&mut self, simd: S, block: &Block) -> Wide<S> {
        let units = self.network.output.units.clone();
        let (outputs, errors) = (&self.nodes[units.clone()], &mut self.errors[units]);
        let (zero, weights) = (Wide::splat(simd, 0.0), block.weights.load(simd));
        if self.loss == Loss::Squared {
            let error = outputs[0].load(simd) - block.wanted[0].load(simd);
            errors[0] = (error * weights).store();
            return error * error * 0.5;
        }
        let is_lone = outputs.len() == 1;
        let mut highest = if is_lone { zero } else { outputs[0].load(simd) };
        for output in outputs {
            highest = highest.max(output.load(simd));
        }
        let mut total = if is_lone { (zero - highest).exp() } else { zero };
        for (output, error) in outputs.iter().zip(&mut *errors) {
            let share = (output.load(simd) - highest).exp();
            (*error, total) = (share.store(), total + share);
        }
        let mut logs = total.store();
        for row in 0..BLOCK {
            logs.set(row, logs.get(row).ln());
        }
        let mut loss = logs.load(simd) + highest;
        for ((output, error), wanted) in outputs.iter().zip(errors).zip(&block.wanted) {
            loss = loss - output.load(simd) * wanted.load(simd);
            *error = ((error.load(simd) / total - wanted.load(simd)) * weights).store();
        }
        loss
    }

    #[inline(always)]
    fn backward<S: Simd>(&mut self, simd: S, weights: &[f64]) {
        let network = self.network;
        self.errors[network.inputs..network.output.units.start].fill(Lanes::default());
        for layer in network.layers().rev() {
            let width = layer.sources.len() + 1;
            let units = weights[layer.weights.clone()].chunks_exact(width);
            let sums = self.sums[layer.weights.clone()].chunks_exact_mut(width);
            for ((node, unit), sums) in layer.units.clone().zip(units).zip(sums) {
                let (error, value) = (self.errors[node].load(simd), self.nodes[node].load(simd));
                let error = match network.activation {
                    _ if node >= network.output.units.start => error,
                    Activation::Sigmoid => error * (value - value * value),
                    Activation::Tanh => error - error * value * value,
                };
                sums[0].add(simd, error);
                for (source, sum) in self.nodes[layer.sources.clone()].iter().zip(&mut sums[1..]) {
                    sum.add(simd, error * source.load(simd));
                }
                for source in layer.sources.start.max(network.inputs)..layer.sources.end {
                    let weight = unit[1 + source - layer.sources.start];
                    self.errors[source] = (self.errors[source].load(simd) + error * weight).store();
                }
            }
        }
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use ndarray::Array2;

    use super::*;

    pub(crate) fn wobble(step: usize) -> f64 {
        (step as f64 * 12.9898).sin()
    }

    /// 45 weighted rows of 3 inputs, so the second block is part empty.
    pub(crate) fn blocks(outputs: usize) -> Vec<Block> {
        let x = Array2::from_shape_fn((45, 3), |(row, column)| 2.0 * wobble(row * row + 7 * column));
        let wanted = Array2::from_shape_fn((45, outputs), |(row, output)| f64::from(row % 3 == output));
        let weights: Vec<f64> = (0..45).map(|row| 1.5 + wobble(row)).collect();
        Block::split(x.view(), wanted.view(), &weights, &Vec::from_iter(0..45))
    }

    pub(crate) fn assert_gradient(size: usize, mut function: impl FnMut(&[f64], &mut [f64]) -> f64) {
        let point: Vec<f64> = (0..size).map(|position| wobble(position * position + 1)).collect();
        let (mut gradient, mut unused) = (vec![0.0; size], vec![0.0; size]);
        function(&point, &mut gradient);
        for position in 0..size {
            let [above, below] = [1e-5, -1e-5].map(|step| {
                let mut moved = point.clone();
                moved[position] += step;
                function(&moved, &mut unused)
            });
            approx::assert_relative_eq!(
                gradient[position],
                (above - below) / 2e-5,
                epsilon = 1e-5,
                max_relative = 1e-6
            );
        }
    }

    #[test]
    fn gradients_match_finite_differences() {
        for (loss, outputs) in [(Loss::Squared, 1), (Loss::CrossEntropy, 1), (Loss::CrossEntropy, 3)] {
            for hidden in [&[][..], &[4], &[4, 2]] {
                for (activation, is_direct) in [(Activation::Sigmoid, false), (Activation::Tanh, true)] {
                    let network = Network::new(3, hidden, outputs, activation, is_direct).unwrap();
                    let (mut backprop, blocks) = (Backprop::new(&network, loss), blocks(outputs));
                    assert_gradient(network.weight_count(), |at, gradient| {
                        backprop.run(at, &blocks, gradient)
                    });
                }
            }
        }
    }

    #[test]
    fn the_output_follows_the_formula() {
        let sigmoid = sain_stats::sigmoid as fn(f64) -> f64;
        for (activation, function) in [(Activation::Tanh, f64::tanh as _), (Activation::Sigmoid, sigmoid)] {
            let function: fn(f64) -> f64 = function;
            let network = Network::new(2, &[1], 1, activation, false).unwrap();
            let mut nodes = network.nodes_of(ndarray::array![[0.5, -2.0]].view());
            let output = network.outputs(&[0.1, 0.4, 0.3, 7.0, 2.0], &mut nodes)[0].get(0);
            approx::assert_abs_diff_eq!(output, 7.0 + 2.0 * function(0.1 + 0.2 - 0.6), epsilon = 1e-11);
        }
    }

    #[test]
    fn every_instruction_set_gives_the_same_bits() {
        let network = Network::new(3, &[4, 2], 3, Activation::Tanh, true).unwrap();
        let weights: Vec<f64> = (0..network.weight_count()).map(wobble).collect();
        let [best, baseline] = [Level::new(), Level::baseline()].map(|level| {
            let (mut backprop, mut gradient) = (Backprop::new(&network, Loss::CrossEntropy), weights.clone());
            (dispatch!(level, simd => backprop.run_with(simd, &weights, &blocks(3), &mut gradient)), gradient)
        });
        assert_eq!(best, baseline);
    }
}
