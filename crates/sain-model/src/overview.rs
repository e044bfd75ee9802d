//! What the model learned, as its explanations of a sample of the training records show it.

use std::collections::BTreeMap;

use sain_core::{Column, CriterionEffect, Interval, Overview, PairEffect, Result, ShapePoint, Table, Value};
use sain_stats::{Moments, mean, rising_order, z_score};

use crate::answer::Slopes;
use crate::ensemble::AnyComponent;
use crate::model::Form;

/// The sample has at most this many rows, and fewer where it would hold more than this many amounts.
const MOST_ROWS: usize = 2000;
const MOST_AMOUNTS: usize = 1 << 22;
const LEAST_ROWS: usize = 100;
/// A number's shape has about this many points at most, each from at least this many rows.
const MOST_POINTS: usize = 20;
const LEAST_POINT_ROWS: usize = 5;
const MOST_CATEGORIES: usize = 40;
/// Penalties flatten a shape in every fold alike, so its band allows for an error of this share.
const SHRINKAGE: f64 = 0.1;
/// Pairs are measured on this many rows, and have one of this many of the most important criteria.
const PAIR_ROWS: usize = 256;
const PAIRED_CRITERIA: usize = 12;
const MOST_PAIRS: usize = 10;

/// One criterion's amount in each row of the sample, with its variance.
type Amounts = Vec<[f32; 2]>;

pub(crate) fn of(form: &Form, time: Option<f64>) -> Result<Overview> {
    let (records, criteria) = (&form.neighbourhood.records, form.order.len());
    let shown = form.reporter.shown(&form.base, time);
    // The records are stored in a random order.
    let count = (MOST_AMOUNTS / (criteria * shown.scores.len().max(1))).clamp(LEAST_ROWS, MOST_ROWS);
    let rows = Vec::from_iter(0..count.min(records.len()));
    let sample = records.select(&rows);

    let mut amounts = vec![Amounts::new(); shown.scores.len() * criteria];
    for batch in rows.chunks(form.batch_rows()) {
        let attribution = form.attribute(&records.select(batch))?;
        for ((_, slopes), amounts) in shown.scores.iter().zip(amounts.chunks_mut(criteria)) {
            amounts.iter_mut().for_each(|it| it.resize(it.len() + batch.len(), [0.0; 2]));
            for (at, &row) in batch.iter().enumerate() {
                for &(output, slope) in slopes {
                    let own = attribution.amounts(output, at).zip(attribution.variances(output, at));
                    for (sums, (amount, variance)) in amounts.iter_mut().zip(own) {
                        sums[row][0] += (slope * amount) as f32;
                        sums[row][1] += (slope * slope * variance) as f32;
                    }
                }
            }
        }
    }

    let mut overview = Overview::new(shown.scale);
    let (groups, mut importance) = (Vec::from_iter(sample.columns().iter().map(groups)), vec![0.0; criteria]);
    for ((class, _), amounts) in shown.scores.iter().zip(amounts.chunks(criteria)) {
        for (at, amounts) in amounts.iter().enumerate() {
            let own = amounts.iter().map(|it| f64::from(it[0].abs())).sum::<f64>() / amounts.len() as f64;
            let shape = groups[at].iter().map(|(value, rows)| point(form, value, rows, amounts)).collect();
            let name = sample.columns()[at].name().to_owned();
            overview.criteria.push(CriterionEffect { name, class: class.clone(), importance: own, shape });
            importance[at] += own;
        }
    }
    overview.criteria.sort_by(|a, b| b.importance.total_cmp(&a.importance));
    let slopes = Vec::from_iter(shown.scores.iter().map(|it| &it.1));
    overview.pairs = pairs(form, &sample.select(&rows[..rows.len().min(PAIR_ROWS)]), &slopes, &importance);
    overview.time = shown.time;
    Ok(overview)
}

/// The rows behind each point of a criterion's shape, and the value that stands for them.
fn groups(column: &Column) -> Vec<(Value, Vec<usize>)> {
    let mut groups: Vec<(Value, Vec<usize>)> = Vec::new();
    match (column.numbers(), column.labels()) {
        (Some(numbers), labels) => {
            let order = rising_order(&numbers);
            let ties = Vec::from_iter(order.chunk_by(|&a, &b| numbers[a] == numbers[b]));
            let is_few = labels.is_some() || ties.len() <= MOST_POINTS;
            let size = if is_few { 1 } else { order.len().div_ceil(MOST_POINTS).max(LEAST_POINT_ROWS) };
            for tied in ties {
                match groups.last_mut() {
                    Some((_, rows)) if rows.len() < size && tied.len() < size => rows.extend(tied),
                    _ => groups.push((Value::Missing, tied.to_vec())),
                }
            }
            for (value, rows) in &mut groups {
                let middle = || mean(&Vec::from_iter(rows.iter().map(|&row| numbers[row])), None);
                *value = if is_few { column.get(rows[0]) } else { Value::Number(middle()) };
            }
        }
        (None, Some(labels)) => {
            let mut by_label: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
            for (row, label) in labels.iter().enumerate() {
                label.into_iter().for_each(|label| by_label.entry(label).or_default().push(row));
            }
            groups.extend(by_label.into_values().map(|rows| (column.get(rows[0]), rows)));
            groups.sort_by_key(|group| std::cmp::Reverse(group.1.len()));
            groups.truncate(MOST_CATEGORIES);
        }
        (None, None) => return groups,
    }
    let gaps = Vec::from_iter((0..column.len()).filter(|&row| column.is_missing(row)));
    groups.extend((!gaps.is_empty()).then_some((Value::Missing, gaps)));
    groups
}

fn point(form: &Form, value: &Value, rows: &[usize], amounts: &Amounts) -> ShapePoint {
    let [amount, variance] =
        [0, 1].map(|at| Moments::of(&Vec::from_iter(rows.iter().map(|&row| amounts[row][at].into())), None));
    let variance =
        variance.mean() + amount.variance() / amount.weight() + (SHRINKAGE * amount.mean()).powi(2);
    let interval = (variance > 0.0)
        .then(|| Interval::around(amount.mean(), z_score(form.level) * variance.sqrt(), form.level));
    ShapePoint { value: value.clone(), contribution: amount.mean(), interval }
}

/// What two criteria add together is shared equally by their Shapley values. So it is twice what one of them loses
/// when the other takes no part. Only the trees can lose anything.
fn pairs(form: &Form, sample: &Table, scores: &[&Slopes], importance: &[f64]) -> Vec<PairEffect> {
    let (rows, criteria) = (sample.len(), importance.len());
    let shapley = |unknown: Option<usize>| {
        let mut amounts: BTreeMap<(usize, usize), Vec<f64>> = BTreeMap::new();
        for part in form.ensembles.iter().flat_map(|ensemble| &ensemble.parts) {
            let AnyComponent::Trees(trees) = &part.component else { continue };
            trees.shapley(sample, unknown, &mut |criterion, own, by_row| {
                for &(output, weight) in &part.routes[own] {
                    for (score, slopes) in scores.iter().enumerate() {
                        let Some((_, slope)) = slopes.iter().find(|it| it.0 == output) else { continue };
                        let sums = amounts.entry((criterion, score)).or_insert_with(|| vec![0.0; rows]);
                        sums.iter_mut()
                            .zip(by_row)
                            .for_each(|(sum, &amount)| *sum += slope * (amount * weight).mean());
                    }
                }
            });
        }
        amounts
    };
    let (full, mut leading) = (shapley(None), rising_order(importance));
    leading.reverse();
    leading.truncate(PAIRED_CRITERIA);
    let mut pairs = Vec::new();
    for (place, &first) in leading.iter().enumerate() {
        let mut losses = vec![0.0; criteria];
        for ((&(second, _), with), without) in full.iter().zip(shapley(Some(first)).values()) {
            losses[second] +=
                with.iter().zip(without).map(|(with, without)| (with - without).abs()).sum::<f64>();
        }
        for (second, loss) in losses.into_iter().enumerate().filter(|it| !leading[..=place].contains(&it.0)) {
            let strength = 2.0 * loss / (rows * scores.len() * form.ensembles.len()) as f64;
            // Less than this is rounding.
            if strength > 1e-4 * importance[first] {
                pairs.push(PairEffect {
                    names: [first, second].map(|at| sample.columns()[at].name().to_owned()),
                    strength,
                });
            }
        }
    }
    pairs.sort_by(|a, b| b.strength.total_cmp(&a.strength));
    pairs.truncate(MOST_PAIRS);
    pairs
}
