//! Finds the criteria that matter in pairs, which no sum of single criteria can show.

use rayon::prelude::*;

use crate::lanes::Lanes;
use crate::likelihood::{Derivatives, Problem};
use crate::linear::histogram;
use crate::scalar::Bins;
use crate::stacking::Stack;

/// Each criterion is cut into this many coarse bins.
const SIDE: usize = 4;
const MOST_ROWS: usize = 20_000;
const MOST_CRITERIA: usize = 128;

/// For each criterion, how much more of the additive score's residuals its best pair explains than chance
/// would among so many pairs, as a spread; 0 for most. `bins` are those of the `encoded` criteria.
pub(crate) fn strengths(
    problem: &Problem,
    derivatives: &Derivatives,
    additive: &Stack,
    encoded: &[usize],
    bins: &[Bins],
) -> Vec<Lanes> {
    let mut screened = Vec::from_iter(encoded.iter().copied().zip(bins));
    screened.sort_by(|a, b| additive.importance[b.0].mean().total_cmp(&additive.importance[a.0].mean()));
    // So many can be screened in pairs in about the time of the other steps.
    screened.truncate((MOST_CRITERIA / problem.constant_outputs()).max(16));
    let (criteria, bins): (Vec<usize>, Vec<&Bins>) = screened.into_iter().unzip();
    let mut strengths = vec![Lanes::ZERO; additive.importance.len()];
    let found = best_pairs(problem, derivatives, problem.dispersion(&additive.out_of_fold), &bins);
    criteria.into_iter().zip(found).for_each(|(at, strength)| strengths[at] = strength);
    strengths
}

fn best_pairs(
    problem: &Problem,
    derivatives: &Derivatives,
    dispersion: f32,
    criteria: &[&Bins],
) -> Vec<Lanes> {
    let rows = problem.rows().min(MOST_ROWS);
    let coarse: Vec<Vec<u16>> = criteria.iter().map(|bins| coarsen(bins, rows)).collect();
    let pairs = (criteria.len() * criteria.len().saturating_sub(1) / 2).max(2);
    let log_pairs = (pairs as f32).ln();
    let excess = |first: &[u16], second: &[u16], cells: &mut Vec<u16>| {
        cells.clear();
        cells.extend(first.iter().zip(second).map(|(first, second)| first * SIDE as u16 + second));
        let (mut explained, mut freedom) = (Lanes::ZERO, Lanes::ZERO);
        let mut totals = [[Lanes::ZERO; 2]; SIDE * SIDE];
        for start in (0..problem.constant_outputs()).map(|output| output * problem.rows()) {
            histogram(cells, &derivatives.gradients[start..], &derivatives.hessians[start..], &mut totals);
            for [gradient, hessian] in totals {
                explained += gradient * gradient / ((hessian + 1.0) * dispersion);
                freedom += hessian / (hessian + 1.0);
            }
        }
        // The additive model has used up the margins. The bound is near a chi-squared's upper quantile.
        let freedom = freedom * 0.6;
        explained - freedom - (freedom * log_pairs).map(f32::sqrt) * 1.4 - log_pairs
    };
    let with_earlier = |first: usize| {
        let mut cells = Vec::new();
        Vec::from_iter(coarse[..first].iter().map(|second| excess(&coarse[first], second, &mut cells)))
    };
    let excesses: Vec<Vec<Lanes>> = (0..coarse.len()).into_par_iter().map(with_earlier).collect();
    let mut best = vec![Lanes::ZERO; criteria.len()];
    for (first, excesses) in excesses.iter().enumerate() {
        for (second, &excess) in excesses.iter().enumerate() {
            best[first] = best[first].zip(excess, f32::max);
            best[second] = best[second].zip(excess, f32::max);
        }
    }
    best.iter().map(|excess| excess.map(f32::sqrt)).collect()
}

/// Quarters of ordered bins, or the commonest categories and the rest.
fn coarsen(bins: &Bins, rows: usize) -> Vec<u16> {
    let mut counts = vec![0; bins.count];
    bins.codes[..rows].iter().for_each(|&bin| counts[usize::from(bin)] += 1);
    let (known, mut below) = (counts[..bins.ordered].iter().sum::<usize>().max(1), 0);
    let quarter = |(bin, count): (usize, usize)| {
        below += count;
        match bins.ordered {
            ordered if ordered == 0 || bins.count <= SIDE => bin,
            ordered if bin < ordered => (2 * below - count) * SIDE / (2 * known),
            _ => SIDE / 2,
        }
    };
    let coarse = Vec::from_iter(counts.into_iter().enumerate().map(quarter));
    bins.codes[..rows].iter().map(|&bin| coarse[usize::from(bin)].min(SIDE - 1) as u16).collect()
}
