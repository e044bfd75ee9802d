use rayon::prelude::*;
use sain_core::{Cohort, Column, Configurable, Labels, Learner, Outcome, Parameter, Result, Run, Task};
use sain_stats::{Moments, RiskSets, pearson};
use serde::{Deserialize, Serialize};

use super::SelectionModel;

/// Keeps the criteria that correlate with the outcome, and optionally drops those that repeat a stronger one.
///
/// A criterion's strength is the size of Pearson's r over the rows that have it. Against
/// categories, on either side, it is the correlation ratio or Cramér's V, which equal that size for
/// two of them. Survival enters as martingale residuals. The strongest criterion is always kept,
/// and so are signals, images and text, which have no correlation.
///
/// ```
/// # fn wrap<L: sain_core::Learner>(learner: L) -> impl sain_core::Learner {
/// sain_eval::PearsonScreen::new(learner).least(0.2).most(50).redundancy(0.95)
/// # }
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PearsonScreen<L> {
    learner: L,
    least: f64,
    most: Option<usize>,
    redundancy: Option<f64>,
}

impl<L: Default> Default for PearsonScreen<L> {
    fn default() -> Self {
        Self::new(L::default())
    }
}

impl<L> PearsonScreen<L> {
    /// Keeps the criteria whose strength is at least 0.1.
    pub fn new(learner: L) -> Self {
        Self { learner, least: 0.1, most: None, redundancy: None }
    }

    /// Sets the least strength that is kept.
    pub fn least(self, least: f64) -> Self {
        Self { least, ..self }
    }

    /// Keeps at most this many of the criteria that have a strength.
    pub fn most(self, most: usize) -> Self {
        Self { most: Some(most), ..self }
    }

    /// Drops an ordered criterion whose correlation with a stronger one that is kept is above this in size.
    pub fn redundancy(self, correlation: f64) -> Self {
        Self { redundancy: Some(correlation), ..self }
    }

    fn kept(&self, cohort: &Cohort) -> Result<Vec<bool>> {
        let (columns, outcomes) = (cohort.table().columns(), Variable::of_outcome(cohort)?);
        let strength = |criterion: Variable| {
            outcomes.iter().map(|it| criterion.strength(it, cohort)).fold(0.0, f64::max)
        };
        let weakness = |column| Variable::of(column).map_or(f64::NAN, |criterion| -strength(criterion));
        let weaknesses: Vec<f64> = columns.par_iter().map(weakness).collect();
        let repeats = |a: usize, b: usize, limit: f64| {
            let both = columns[a].numbers().zip(columns[b].numbers());
            both.and_then(|(a, b)| pearson(&a, &b, cohort.weights())).is_some_and(|r| r.abs() > limit)
        };
        let mut chosen = Vec::new();
        for at in sain_stats::rising_order(&weaknesses) {
            if !chosen.is_empty() && (-weaknesses[at] < self.least || Some(chosen.len()) == self.most) {
                break;
            }
            if !self
                .redundancy
                .is_some_and(|limit| chosen.iter().any(|&stronger| repeats(at, stronger, limit)))
            {
                chosen.push(at);
            }
        }
        let mut kept: Vec<bool> = weaknesses.iter().map(|weakness| weakness.is_nan()).collect();
        chosen.into_iter().for_each(|at| kept[at] = true);
        Ok(kept)
    }
}

enum Variable<'a> {
    Ordered(std::borrow::Cow<'a, [f64]>),
    Categories(&'a Labels),
}

impl<'a> Variable<'a> {
    fn of(column: &'a Column) -> Option<Self> {
        column.numbers().map(Self::Ordered).or(column.labels().map(Self::Categories))
    }

    /// The outcome, or each of its competing causes.
    fn of_outcome(cohort: &'a Cohort) -> Result<Vec<Self>> {
        let (times, events) = match cohort.outcome() {
            Outcome::Classes(labels) => return Ok(vec![Self::Categories(labels)]),
            Outcome::Numbers(numbers) => return Ok(vec![Self::Ordered(numbers.into())]),
            Outcome::Survival { times, events } => (times, events),
        };
        let residuals = |events: &[bool]| {
            Ok(Self::Ordered(RiskSets::new(times, events, cohort.weights())?.martingale_residuals().into()))
        };
        let Some(causes) = cohort.causes() else { return Ok(vec![residuals(events)?]) };
        let events_of = |cause| Vec::from_iter((0..cohort.len()).map(|row| causes.code(row) == Some(cause)));
        (0..causes.levels().len()).map(|cause| residuals(&events_of(cause))).collect()
    }

    /// From 0 to 1; 0 where either is constant.
    fn strength(&self, other: &Self, cohort: &Cohort) -> f64 {
        let strength = match (self, other) {
            (Self::Ordered(a), Self::Ordered(b)) => pearson(a, b, cohort.weights()).map_or(0.0, f64::abs),
            (Self::Ordered(numbers), Self::Categories(labels))
            | (Self::Categories(labels), Self::Ordered(numbers)) => {
                correlation_ratio(numbers, labels, cohort)
            }
            (Self::Categories(a), Self::Categories(b)) => cramers_v(a, b, cohort),
        };
        if strength.is_finite() { strength } else { 0.0 }
    }
}

fn correlation_ratio(numbers: &[f64], labels: &Labels, cohort: &Cohort) -> f64 {
    let (mut all, mut by_level) = (Moments::default(), vec![Moments::default(); labels.levels().len()]);
    for (row, level) in (0..labels.len()).filter_map(|row| Some((row, labels.code(row)?))) {
        all.add(numbers[row], cohort.weight(row));
        by_level[level].add(numbers[row], cohort.weight(row));
    }
    let present = by_level.iter().filter(|level| level.weight() > 0.0);
    let between: f64 = present.map(|level| level.weight() * (level.mean() - all.mean()).powi(2)).sum();
    (between / (all.weight() * all.population_variance())).sqrt()
}

fn cramers_v(a: &Labels, b: &Labels, cohort: &Cohort) -> f64 {
    let (mut of_a, mut of_b) = (vec![0.0; a.levels().len()], vec![0.0; b.levels().len()]);
    let mut cells = std::collections::BTreeMap::<(usize, usize), f64>::new();
    for (row, (i, j)) in (0..a.len()).filter_map(|row| Some((row, a.code(row).zip(b.code(row))?))) {
        of_a[i] += cohort.weight(row);
        of_b[j] += cohort.weight(row);
        *cells.entry((i, j)).or_default() += cohort.weight(row);
    }
    let phi_squared = cells.iter().map(|(&(i, j), n)| n * n / (of_a[i] * of_b[j])).sum::<f64>() - 1.0;
    let levels = |totals: &[f64]| totals.iter().filter(|&&total| total > 0.0).count();
    (phi_squared / levels(&of_a).min(levels(&of_b)).saturating_sub(1) as f64).sqrt()
}

impl<L: 'static> Configurable for PearsonScreen<L> {
    fn parameters() -> Vec<Parameter<Self>> {
        vec![
            Parameter::number(
                "least-correlation",
                "The least correlation with the outcome that keeps a criterion",
                0.0..=1.0,
                |it: &Self| it.least,
                Self::least,
            ),
            Parameter::count(
                "most-criteria",
                "The most criteria that screening keeps",
                1..=usize::MAX,
                |it: &Self| it.most,
                Self::most,
            ),
            Parameter::number(
                "redundancy",
                "The correlation with a stronger criterion above which one is dropped",
                0.0..=1.0,
                |it: &Self| it.redundancy,
                Self::redundancy,
            ),
        ]
    }

    fn for_run(self, _run: &Run) -> Self {
        self
    }
}

impl<L: Learner> Learner for PearsonScreen<L> {
    type Model = SelectionModel<L::Model>;

    fn fit(&self, cohort: &Cohort) -> Result<Self::Model> {
        let Self { least, most, redundancy, .. } = *self;
        PearsonScreen { learner: (), least, most, redundancy }.check_parameters()?;
        cohort.require(1)?;
        SelectionModel::fit(&self.learner, cohort, &self.kept(cohort)?)
    }

    fn supports(&self, task: Task) -> bool {
        self.learner.supports(task)
    }

    fn supports_causes(&self) -> bool {
        self.learner.supports_causes()
    }
}
