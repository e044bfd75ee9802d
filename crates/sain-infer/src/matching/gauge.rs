//! How near a control is: its distance, and where the sides differ, its propensity to be treated too.
//!
//! Among twenty criteria, the one that decided the treatment is a twentieth of the distance, and matching on
//! the distance alone would leave it unbalanced. So the propensity score is given as much say as all of them.

use sain_core::{Column, Field, Kind, Result, Scale, Table};
use sain_encode::{Dense, FittedMetric, Metric, Points};
use sain_index::Search;
use sain_metric::rounded;
use sain_stats::{Logistic, logit};

/// The score is learned from at most this many rows of each side.
const SAMPLE: usize = 5000;
const SCORE: &str = "(propensity score)";

pub(super) struct Gauge {
    /// What is searched: the criteria, and the score if there is one.
    pub(super) table: Table,
    pub(super) metric: FittedMetric,
    propensity: Option<Propensity>,
}

struct Propensity {
    /// Each row's log-odds of treatment, scaled to run from 0 to 1.
    scores: Vec<f64>,
    /// The metric of the criteria alone, and the rows under it.
    plain: FittedMetric,
    points: Points,
}

impl Gauge {
    /// With the rows of the two `sides`, which are in a random order, it learns a propensity score.
    pub(super) fn new(criteria: &Table, metric: &Metric, sides: Option<[&[usize]; 2]>) -> Result<Self> {
        let plain = metric.fit(criteria)?;
        let Some(scores) = sides.map(|sides| scores(criteria, sides)).transpose()?.flatten() else {
            return Ok(Self { table: criteria.clone(), metric: plain, propensity: None });
        };
        let weight = criteria.columns().iter().map(|column| column.field().weight).sum();
        let field =
            Field::new(SCORE, Kind::Numeric).scale(Scale::Declared { low: 0.0, high: 1.0 }).weight(weight);
        let score = Column::numeric(SCORE, scores.iter().copied()).with_field(field)?;
        let table = criteria.with_columns(criteria.columns().iter().cloned().chain([score]))?;
        let propensity = Propensity { scores, points: plain.encode(criteria)?, plain };
        Ok(Self { metric: metric.fit(&table)?, table, propensity: Some(propensity) })
    }

    pub(super) fn has_propensity(&self) -> bool {
        self.propensity.is_some()
    }

    /// `search`, on the criteria alone.
    pub(super) fn without_propensity(&self, search: Search) -> Search {
        search.weights(self.has_propensity().then_some((SCORE, 0.0)))
    }

    /// The distance of two rows that a search `found`, and the gap between their scores.
    pub(super) fn apart(&self, a: usize, b: usize, found: f64) -> Option<(f64, f64)> {
        let Some(Propensity { scores, plain, points }) = &self.propensity else { return Some((found, 0.0)) };
        Some((plain.distance(points.get(a), points.get(b))?, rounded((scores[a] - scores[b]).abs())))
    }
}

/// From a ridge logistic regression on the numbers and categories, unless they say nothing.
fn scores(criteria: &Table, [treated, controls]: [&[usize]; 2]) -> Result<Option<Vec<f64>>> {
    let inputs = criteria.retain(|column| column.kind().is_scalar() && column.field().weight > 0.0);
    if inputs.columns().is_empty() {
        return Ok(None);
    }
    let [treated, controls] = [treated, controls].map(|rows| &rows[..rows.len().min(SAMPLE)]);
    let sample = inputs.select(&[controls, treated].concat());
    let classes = Vec::from_iter((0..sample.len()).map(|row| usize::from(row >= controls.len())));
    let dense = Dense::new().fit(&sample)?;
    let fitted = Logistic::new().penalty(1.0).fit(dense.transform(&sample)?.view(), &classes, 2, None)?;

    let mut scores = Vec::with_capacity(inputs.len());
    for rows in Vec::from_iter(0..inputs.len()).chunks(4096) {
        for row in dense.transform(&inputs.select(rows))?.rows() {
            scores.push(logit(fitted.probabilities(&row.to_vec())[1].clamp(1e-9, 1.0 - 1e-9)));
        }
    }
    let (low, high) = scores.iter().fold((f64::MAX, f64::MIN), |(low, high), &x| (low.min(x), high.max(x)));
    Ok((high > low).then(|| scores.iter().map(|score| (score - low) / (high - low)).collect()))
}
