//! How far a score may lie from the truth.

use sain_core::Result;
use sain_stats::{pearson, variance};
use serde::{Deserialize, Serialize};

use crate::answer::Score;
use crate::component::Records;
use crate::ensemble::{AnyComponent, Attribution, Ensemble};
use crate::likelihood::{Problem, Response};
use crate::tuning::TUNING;

/// The spread of the criteria's parts is measured on this many rows.
const SAMPLE_ROWS: usize = 128;

/// The sources of a score's variance.
///
/// The spread between the 8 folds shows where a query is unusual, but it is unsteady, and blind to what all the folds
/// miss alike. So most of the variance is a floor that all queries share, whose size was set by simulation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Uncertainty {
    /// For each output, the variance that every query has.
    pub floors: Vec<f64>,
    /// The factor of the whole score's jackknife, and of the sum of each criterion's, which is steadier.
    pub joint: f64,
    pub separate: f64,
    /// How much of the trees' spread counts in those.
    pub tree_spread: f32,
    /// The factor of the variance among the components. Only models of release 0.1.0 use it.
    pub components: f64,
    /// The factor of the neighbours' squared contributions.
    pub neighbours: f64,
    /// The share of the way from the base that penalties may have held back.
    pub shrinkage: f64,
    /// By output, then criterion: what a gap adds, as the variance of the part that it hides.
    pub gaps: Vec<f32>,
}

impl Uncertainty {
    pub(crate) fn fit(ensembles: &[Ensemble], records: Records, problem: &Problem) -> Result<Self> {
        let (criteria, outputs) = (records.table.columns().len(), problem.outputs());
        let table = records.table.select(&Vec::from_iter(0..records.table.len().min(SAMPLE_ROWS)));
        let (sample, rows) = (Records { table: &table, ..records }, table.len());
        let attribution = Attribution::new(ensembles, sample, TUNING.tree_spread)?;

        let (mut separate, mut gaps) = (0.0, vec![0.0; outputs * criteria]);
        for (output, gaps) in gaps.chunks_mut(criteria).enumerate() {
            for row in 0..rows {
                separate += attribution.variances(output, row).sum::<f64>();
                gaps.iter_mut()
                    .zip(attribution.amounts(output, row))
                    .for_each(|(gap, amount)| *gap += amount.powi(2) as f32);
            }
        }
        // Where training had many gaps too, the model has learned what a gap means.
        let known = Vec::from_iter(
            records.table.columns().iter().map(|it| 1.0 - it.missing_count() as f32 / it.len() as f32),
        );
        gaps.iter_mut()
            .zip(known.iter().cycle())
            .for_each(|(gap, known)| *gap *= TUNING.gap_variance * known / rows as f32);
        // The separate jackknives overlook that correlated criteria err in opposite ways, so they are scaled to the joint one.
        let joint: f64 = attribution.deviations.iter().map(|deviations| deviations.jackknife()).sum();
        let agreement = if separate > 0.0 { joint / separate } else { 1.0 };

        let mut trees = vec![0.0; outputs * rows];
        for ensemble in ensembles {
            let own = ensemble.scores(sample, |part| matches!(part.component, AnyComponent::Trees(_)))?;
            trees.iter_mut().zip(own).for_each(|(mean, own)| *mean += own.mean() / ensembles.len() as f64);
        }
        let (hessians, mut floors) = (problem.derivatives(&problem.zeros()).hessians, vec![0.0; outputs]);
        for (output, floor) in floors.iter_mut().enumerate().take(problem.constant_outputs()) {
            let information: f64 =
                hessians[output * problem.rows()..][..problem.rows()].iter().map(|&it| it.per_row()).sum();
            let trees = &trees[output * rows..][..rows];
            let linear = Vec::from_iter(
                (0..rows).map(|row| attribution.amounts(output, row).sum::<f64>() - trees[row]),
            );
            // Where the trees find what the linear components cannot, more of the kind is likely to be unfound.
            let unexplained =
                variance(trees, None) * (1.0 - pearson(trees, &linear, None).unwrap_or(0.0).powi(2));
            let (factor, half) = (TUNING.unfound_variance, TUNING.unfound_half);
            let estimation = if matches!(problem.response, Response::Hazards(_)) {
                TUNING.hazard_variance
            } else {
                TUNING.class_variance
            };
            *floor = estimation * (records.encoding.criteria().len().max(1) as f64).ln_1p()
                / (information + 1.0)
                + factor * unexplained / (unexplained + half);
        }
        Ok(Self {
            floors,
            joint: TUNING.joint_variance,
            separate: TUNING.separate_variance * agreement,
            tree_spread: TUNING.tree_spread,
            components: 0.0,
            neighbours: TUNING.neighbour_variance,
            shrinkage: TUNING.shrinkage,
            gaps,
        })
    }

    /// One output's score for a row of `attribution`, given what its neighbours add and which criteria it lacks.
    pub(crate) fn score(
        &self,
        attribution: &Attribution,
        (output, row): (usize, usize),
        base: f64,
        neighbours: &[f64],
        is_gap: &[bool],
    ) -> Score {
        let total = base + attribution.amounts(output, row).sum::<f64>() + neighbours.iter().sum::<f64>();
        let gaps = self.gaps[output * is_gap.len()..].iter().zip(is_gap);
        let gap_variance = gaps.filter(|it| *it.1).map(|it| f64::from(*it.0)).sum::<f64>();
        let at = output * attribution.rows + row;
        let variance = self.floors[output]
            + self.separate * attribution.variances(output, row).sum::<f64>()
            + self.components * f64::from(attribution.disagreement[at])
            + self.neighbours * neighbours.iter().map(|amount| amount * amount).sum::<f64>()
            + (self.shrinkage * (total - base)).powi(2)
            + gap_variance;
        Score {
            base,
            total,
            deviations: attribution.deviations[at] * self.joint.sqrt() as f32,
            variance,
            gap_variance,
        }
    }
}
