//! Which criteria go with the outcome.

use sain_core::{Cohort, Outcome, Result};
use sain_encode::Metric;
use sain_stats::{RiskSets, quantile};
use serde::{Deserialize, Serialize};

use crate::Score;
use crate::contrast::{Case, contrasts};

/// A criterion's place in a ranking.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ranked {
    /// The criterion's name.
    pub criterion: String,
    /// Its score; more is more important.
    pub score: f64,
    /// Its score as a share of all the scores: an alternative weight. Equal shares if all are 0.
    pub weight: f64,
}

/// The criteria by falling score; ties keep their order.
pub(crate) fn ranked<'a>(scores: impl IntoIterator<Item = (&'a str, f64)>) -> Vec<Ranked> {
    let mut scores: Vec<(&str, f64)> = scores.into_iter().collect();
    scores.sort_by(|a, b| b.1.total_cmp(&a.1));
    let total: f64 = scores.iter().map(|(_, score)| score).sum();
    let weight = |score: f64| if total > 0.0 { score / total } else { 1.0 / scores.len() as f64 };
    scores
        .iter()
        .map(|&(name, score)| Ranked { criterion: name.into(), score, weight: weight(score) })
        .collect()
}

/// The supervised ranking: each criterion, of any kind, by how well it tells the outcomes apart.
///
/// Numbers are split at their median. Survival sets the records with more events than their follow-up
/// would lead one to expect against those with fewer, as the log-rank test does.
///
/// ```
/// use sain_core::{Column, Table};
/// let table = Table::new([
///     Column::numeric("noise", [0.9, 0.3, 0.6, 0.4, 0.8, 0.5]),
///     Column::numeric("marker", [0.1, 0.2, 0.3, 0.6, 0.7, 0.9]),
///     Column::nominal("class", ["A", "A", "A", "B", "B", "B"]),
/// ])?;
/// let ranking = sain_infer::Ranking::new().fit(&table.labelled("class")?)?;
/// assert_eq!((&*ranking[0].criterion, (ranking[0].score * 100.0).round()), ("marker", 506.0));
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ranking {
    score: Score,
    metric: Metric,
}

impl Ranking {
    /// Welch's t on range scales.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how criteria are scored.
    pub fn score(self, score: Score) -> Self {
        Self { score, ..self }
    }

    /// Sets the scales and distances. Weights and the missing rule play no part: gaps are left out.
    pub fn metric(self, metric: Metric) -> Self {
        Self { metric, ..self }
    }

    /// Every criterion, the most telling first.
    pub fn fit(&self, cohort: &Cohort) -> Result<Vec<Ranked>> {
        cohort.require(1)?;
        let metric = self.metric.fit(cohort.table())?;
        let points = metric.encode(cohort.table())?;
        let (classes, class_count) = classes_of(cohort)?;
        let cases = Case::of_rows(cohort, &points, |row| classes[row]);
        let contrasts = metric.checked(|| Ok(contrasts(&metric, &cases, class_count)))?;
        let scores = contrasts.iter().map(|contrast| contrast.mean_score(self.score, contrast.variance()));
        Ok(ranked(metric.schema().fields().iter().map(|field| field.name.as_str()).zip(scores)))
    }
}

/// Each row's class with how much it counts there, and the number of classes.
fn classes_of(cohort: &Cohort) -> Result<(Vec<(usize, f64)>, usize)> {
    Ok(match cohort.outcome() {
        Outcome::Classes(labels) => {
            (labels.codes().iter().map(|&code| (code as usize, 1.0)).collect(), labels.levels().len())
        }
        Outcome::Numbers(numbers) => {
            let median = quantile(numbers, cohort.weights(), 0.5);
            // Where the median is also the greatest value, nothing lies above it, so split just below.
            let split =
                if numbers.iter().any(|&number| number > median) { median } else { median.next_down() };
            (numbers.iter().map(|&number| (usize::from(number > split), 1.0)).collect(), 2)
        }
        Outcome::Survival { times, events } => {
            // Weighted by their martingale residuals, the two sides' means differ as the log-rank score does.
            let residuals =
                RiskSets::new(times, events, cohort.weights())?.martingale_residuals().into_iter();
            (residuals.map(|residual| (usize::from(residual > 0.0), residual.abs())).collect(), 2)
        }
    })
}
