//! Components with their weights, and what they say of some queries.

use sain_core::{Kind, Result};
use serde::{Deserialize, Serialize};

use crate::component::{Component, Records, Sink};
use crate::lanes::{Lanes, add_scaled};
use crate::linear::Linear;
use crate::trees::Trees;

/// The blend from one draw of the inner folds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Ensemble {
    pub parts: Vec<Part>,
    /// Each output's score for a record that is average in every criterion, measured from the base.
    pub intercepts: Vec<Lanes>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Part {
    pub component: AnyComponent,
    /// For each of the component's outputs, the outputs of the ensemble that it adds to, and its weight there.
    pub routes: Vec<Vec<(usize, Lanes)>>,
}

/// A new [`Component`] is listed here, and fitted in `stacking.rs`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum AnyComponent {
    Linear(Linear),
    Trees(Box<Trees>),
}

macro_rules! dispatch {
    ($any:expr, $component:ident => $body:expr) => {
        match $any {
            AnyComponent::Linear($component) => $body,
            AnyComponent::Trees($component) => $body,
        }
    };
}

impl Part {
    /// The weight of the component's first output.
    pub(crate) fn weight(&self) -> f64 {
        self.routes.first().and_then(|routes| routes.first()).map_or(0.0, |(_, weight)| weight.mean())
    }

    pub(crate) fn name(&self) -> String {
        let name = dispatch!(&self.component, component => component.name());
        let is_change =
            self.routes.first().and_then(|routes| routes.first()).is_some_and(|route| route.0 > 0);
        if is_change { format!("{name} over time") } else { name }
    }

    /// The view of signals, images or text that it reads, and the criteria seen through it.
    pub(crate) fn view(&self) -> Option<(&Kind, &[usize])> {
        let AnyComponent::Linear(linear) = &self.component else { return None };
        Some((linear.view()?, &linear.criteria))
    }

    /// Hands on each criterion's amounts with the output and the weight of each of their routes.
    fn attribute(&self, queries: Records, mut add: impl FnMut(usize, usize, Lanes, &[Lanes])) -> Result<()> {
        let sink: &mut Sink = &mut |criterion, own, amounts| {
            self.routes[own].iter().for_each(|&(output, weight)| add(criterion, output, weight, amounts));
        };
        dispatch!(&self.component, component => component.attribute(queries, sink))
    }
}

impl Ensemble {
    pub(crate) fn is_sound(&self, criteria: Records, outputs: usize) -> bool {
        let is_sound = |part: &Part| {
            part.routes.iter().flatten().all(|route| route.0 < outputs)
                && dispatch!(&part.component, it => it.outputs() == part.routes.len() && it.is_sound(criteria))
        };
        self.intercepts.len() == outputs && self.parts.iter().all(is_sound)
    }

    /// Multiplies every score by `factor`, and adds `shifts` to the outputs.
    pub(crate) fn rescale(&mut self, factor: Lanes, shifts: &[Lanes]) {
        for (_, weight) in self.parts.iter_mut().flat_map(|part| part.routes.iter_mut().flatten()) {
            *weight = *weight * factor;
        }
        for (intercept, &shift) in self.intercepts.iter_mut().zip(shifts) {
            *intercept = *intercept * factor + shift;
        }
    }

    fn intercepts_for(&self, rows: usize) -> Vec<Lanes> {
        self.intercepts.iter().flat_map(|&intercept| std::iter::repeat_n(intercept, rows)).collect()
    }

    /// Each fold's scores from the `wanted` parts, by output and then row.
    pub(crate) fn scores(&self, queries: Records, wanted: fn(&Part) -> bool) -> Result<Vec<Lanes>> {
        let rows = queries.table.len();
        let mut scores = self.intercepts_for(rows);
        for part in self.parts.iter().filter(|part| wanted(part)) {
            part.attribute(queries, |_, output, weight, amounts| {
                add_scaled(&mut scores[output * rows..], weight, amounts)
            })?;
        }
        Ok(scores)
    }
}

/// What the mean of some ensembles says of a batch of queries.
pub(crate) struct Attribution {
    pub rows: usize,
    criteria: usize,
    /// Each criterion's part of each score, by output, then criterion, then row.
    amounts: Vec<f32>,
    /// The variance of each of those, from how it moves between the folds.
    variances: Vec<f32>,
    /// By output, then row: how far each fold's score lies from the mean.
    pub deviations: Vec<Lanes>,
    /// By output, then row: the variance among the components that read the scalar criteria.
    pub disagreement: Vec<f32>,
}

impl Attribution {
    /// `tree_spread` is how much of the trees' spread between the folds counts in variances.
    pub(crate) fn new(ensembles: &[Ensemble], queries: Records, tree_spread: f32) -> Result<Self> {
        let (rows, criteria) = (queries.table.len(), queries.table.columns().len());
        let scores = rows * ensembles[0].intercepts.len();
        let mut attribution = Self {
            rows,
            criteria,
            amounts: vec![0.0; scores * criteria],
            variances: vec![0.0; scores * criteria],
            deviations: vec![Lanes::ZERO; scores],
            disagreement: vec![0.0; scores],
        };
        for ensemble in ensembles {
            attribution.add(ensemble, (ensembles.len() as f32).recip(), queries, tree_spread)?;
        }
        Ok(attribution)
    }

    fn add(&mut self, ensemble: &Ensemble, share: f32, queries: Records, tree_spread: f32) -> Result<()> {
        let rows = self.rows;
        let (mut scores, mut by_criterion) =
            (ensemble.intercepts_for(rows), vec![Lanes::ZERO; self.amounts.len()]);
        let mut rivals = Vec::new();
        for part in &ensemble.parts {
            let spread = if matches!(part.component, AnyComponent::Trees(_)) { tree_spread } else { 1.0 };
            let mut own = vec![0.0; scores.len()];
            part.attribute(queries, |criterion, output, weight, amounts| {
                let start = (output * self.criteria + criterion) * rows;
                add_scaled(&mut scores[output * rows..], weight * spread, amounts);
                add_scaled(&mut by_criterion[start..], weight * spread, amounts);
                for ((sum, own), &amount) in
                    self.amounts[start..].iter_mut().zip(&mut own[output * rows..]).zip(amounts)
                {
                    let amount = (amount * weight).mean() as f32;
                    *sum += amount * share;
                    *own += amount;
                }
            })?;
            if part.view().is_none() {
                let mut weights = vec![0.0; ensemble.intercepts.len()];
                for &(output, weight) in part.routes.iter().filter_map(|routes| routes.first()) {
                    weights[output] = weight.mean() as f32;
                }
                rivals.push((weights, own));
            }
        }
        for (variance, amounts) in self.variances.iter_mut().zip(by_criterion) {
            *variance += amounts.jackknife() as f32 * share;
        }
        for (at, scores) in scores.into_iter().enumerate() {
            self.deviations[at] += (scores - scores.mean() as f32) * share.sqrt();
            let present =
                || rivals.iter().map(|(weights, own)| (weights[at / rows], own[at])).filter(|it| it.0 > 0.0);
            let (total, joint) =
                present().fold((0.0, 0.0), |sum, (weight, own)| (sum.0 + weight, sum.1 + own));
            let squares =
                present().map(|(weight, own)| weight / total * (own * total / weight - joint).powi(2));
            self.disagreement[at] += squares.sum::<f32>() * share;
        }
        Ok(())
    }

    /// Each criterion's part of one score.
    pub(crate) fn amounts(&self, output: usize, row: usize) -> impl Iterator<Item = f64> {
        self.across_criteria(&self.amounts, output, row)
    }

    /// The variance of each criterion's part of one score.
    pub(crate) fn variances(&self, output: usize, row: usize) -> impl Iterator<Item = f64> {
        self.across_criteria(&self.variances, output, row)
    }

    fn across_criteria<'a>(
        &self,
        all: &'a [f32],
        output: usize,
        row: usize,
    ) -> impl Iterator<Item = f64> + use<'a> {
        let values = all[output * self.criteria * self.rows + row..].iter().step_by(self.rows);
        values.take(self.criteria).map(|&value| value.into())
    }
}
