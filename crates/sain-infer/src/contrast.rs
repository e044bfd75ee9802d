//! How well one criterion tells classes apart, for any kind of criterion.
//!
//! Means and variances follow from squared distances alone: a group's variance is half the mean
//! squared distance inside it, and the squared gap between two means is the mean squared distance
//! between the groups less their variances. That gives Welch's t for numbers, and the same
//! statistic for categories, signals, images and text.

use rayon::prelude::*;
use sain_core::{Cohort, Kind, evenly};
use sain_encode::{Criterion, FittedMetric, Point, Points};
use sain_stats::Patients;
use serde::{Deserialize, Serialize};

/// The numbers that scores depend on, which a model keeps. The defaults are those of the first models.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Limits {
    /// Criteria that are compared pair by pair are scored on a sample of about this many records.
    most_paired: usize,
    /// A side with fewer records than this has no variance of its own worth using.
    fewest_for_variance: f64,
    /// Nor has a side of n records whose variance is under this share of the repository's, over n.
    least_variance: f64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { most_paired: 160, fewest_for_variance: 2.5, least_variance: 0.25 }
    }
}

impl Limits {
    pub(crate) fn are_sound(&self) -> bool {
        (1..=1000).contains(&self.most_paired)
    }
}

/// How a criterion's power to tell two classes apart is measured.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Score {
    /// The size of Welch's t.
    #[default]
    Welch,
    /// The gap between the means over the sum of the standard deviations.
    SignalToNoise,
}

impl Score {
    /// Each score under its name as a parameter.
    pub const WORDS: [(&'static str, Self); 2] =
        [("welch", Self::Welch), ("signal-to-noise", Self::SignalToNoise)];
}

/// A record with its class, counted from 0.
#[derive(Clone, Copy)]
pub(crate) struct Case<'a> {
    pub(crate) point: Point<'a>,
    pub(crate) class: usize,
    pub(crate) weight: f64,
    /// How many people it stands for: less than 1 where a patient has several cases.
    pub(crate) people: f64,
}

impl<'a> Case<'a> {
    /// A cohort's rows, where a patient's count as one between them. `class` also gives a factor of the weight.
    pub(crate) fn of_rows(
        cohort: &Cohort,
        points: &'a Points,
        class: impl Fn(usize) -> (usize, f64),
    ) -> Vec<Self> {
        let case = |(row, people): (usize, f64)| {
            let (class, factor) = class(row);
            Self { point: points.get(row), class, weight: factor * people * cohort.weight(row), people }
        };
        let people = Patients::of(cohort).shared_weights(None);
        people.into_iter().enumerate().map(case).filter(|case| case.weight > 0.0).collect()
    }

    /// Its part of its patient's squared weight.
    fn squared_weight(&self) -> f64 {
        self.weight.powi(2) / self.people
    }
}

/// Weighted sums over one class's known values.
#[derive(Clone, Copy, Debug, Default)]
struct Sums {
    weight: f64,
    squared_weights: f64,
    /// The same over the records that were compared, whose weights stand in for the rest.
    squared_sample_weights: f64,
    /// Squared distances over ordered pairs inside the class.
    within: f64,
    /// Squared distances from the class to every record, its own included.
    to_all: f64,
}

impl Sums {
    fn size(&self) -> f64 {
        self.weight.powi(2) / self.squared_weights
    }

    fn sample_size(&self) -> f64 {
        self.weight.powi(2) / self.squared_sample_weights
    }

    fn spread(&self) -> f64 {
        (self.within / (2.0 * self.weight.powi(2))).max(0.0)
    }

    fn variance(&self) -> f64 {
        let size = self.sample_size();
        if size > 1.0 + 1e-9 { self.spread() * size / (size - 1.0) } else { 0.0 }
    }

    /// The variance, unless it is so small, or from so few, that it could make a score huge by accident.
    fn guarded_variance(&self, overall: f64, limits: Limits) -> f64 {
        match self.variance() {
            _ if self.size() < limits.fewest_for_variance => overall,
            variance if variance < limits.least_variance * overall / self.size() => overall / self.size(),
            variance => variance,
        }
    }

    /// How much sampling adds to the squared gap between means.
    fn sampling_excess(&self) -> f64 {
        self.variance() * (1.0 / self.sample_size() - 1.0 / self.size())
    }
}

/// One criterion's sums for each class.
pub(crate) struct Contrast {
    classes: Vec<Sums>,
    all: Sums,
    limits: Limits,
}

impl Contrast {
    pub(crate) fn new(
        metric: &FittedMetric,
        criterion: usize,
        cases: &[Case],
        class_count: usize,
        limits: Limits,
    ) -> Self {
        let known: Vec<&Case> =
            cases.iter().filter(|case| !metric.is_missing(criterion, case.point)).collect();
        let mut classes = vec![Sums::default(); class_count];
        for case in &known {
            classes[case.class].weight += case.weight;
            classes[case.class].squared_weights += case.squared_weight();
        }
        classes.iter_mut().for_each(|sums| sums.squared_sample_weights = sums.squared_weights);
        let is_expert = matches!(metric.schema().fields()[criterion].kind, Kind::Expert { .. });
        match metric.criteria().nth(criterion) {
            Some((Criterion::Scalar(scalar), slot)) if scalar.term().distance().is_ordered() => add_numbers(
                &mut classes,
                known.iter().map(|case| (scalar.coordinate(case.point.scalars[slot]), *case)),
            ),
            Some((Criterion::Scalar(_), slot)) if !is_expert => add_categories(
                &mut classes,
                known.iter().map(|case| (case.point.scalars[slot], *case)).collect(),
            ),
            _ => add_pairs(&mut classes, &known, limits.most_paired, |a, b| {
                metric.term(criterion, a, b).unwrap_or(0.0)
            }),
        }
        let total = |part: fn(&Sums) -> f64| classes.iter().map(part).sum();
        let all = Sums {
            weight: total(|sums| sums.weight),
            squared_weights: total(|sums| sums.squared_weights),
            squared_sample_weights: total(|sums| sums.squared_sample_weights),
            within: total(|sums| sums.to_all),
            to_all: total(|sums| sums.to_all),
        };
        Self { classes, all, limits }
    }

    /// The variance over all the classes together.
    pub(crate) fn variance(&self) -> f64 {
        self.all.variance()
    }

    /// One class against the rest, where the whole repository's variance is `overall`.
    /// `None` unless both sides have a known value.
    pub(crate) fn against_rest(&self, class: usize, score: Score, overall: f64) -> Option<f64> {
        let (own, all) = (self.classes[class], self.all);
        let rest = Sums {
            weight: all.weight - own.weight,
            squared_weights: all.squared_weights - own.squared_weights,
            squared_sample_weights: all.squared_sample_weights - own.squared_sample_weights,
            within: all.within - 2.0 * own.to_all + own.within,
            to_all: 0.0,
        };
        if own.weight <= 0.0 || rest.weight <= 0.0 || rest.squared_weights <= 0.0 {
            return None;
        }
        let between = (own.to_all - own.within) / (own.weight * rest.weight);
        let gap = between - own.spread() - rest.spread() - own.sampling_excess() - rest.sampling_excess();
        let overall = if overall > 0.0 { overall } else { self.variance() };
        let (a, b) =
            (own.guarded_variance(overall, self.limits), rest.guarded_variance(overall, self.limits));
        let noise = match score {
            Score::Welch => (a / own.size() + b / rest.size()).sqrt(),
            Score::SignalToNoise => a.sqrt() + b.sqrt(),
        };
        // A gap this small beside the distances is what rounding leaves of equal means.
        Some(if gap > between.abs() * 1e-12 && noise > 0.0 { gap.sqrt() / noise } else { 0.0 })
    }

    /// The mean over the classes present of each one against the rest; 0 with only one.
    pub(crate) fn mean_score(&self, score: Score, overall: f64) -> f64 {
        let scores = (0..self.classes.len()).filter_map(|class| self.against_rest(class, score, overall));
        let (sum, count) = scores.fold((0.0, 0.0), |(sum, count), score| (sum + score, count + 1.0));
        sum / f64::max(count, 1.0)
    }
}

fn add_numbers<'a>(classes: &mut [Sums], values: impl Iterator<Item = (f64, &'a Case<'a>)>) {
    let (mut powers, mut origin) = (vec![(0.0, 0.0); classes.len()], None);
    for (value, case) in values {
        // Measuring from one of the values keeps equal values at exactly 0.
        let value = value - *origin.get_or_insert(value);
        powers[case.class].0 += case.weight * value;
        powers[case.class].1 += case.weight * value * value;
    }
    let weight: f64 = classes.iter().map(|sums| sums.weight).sum();
    let (all_first, all_second) =
        powers.iter().fold((0.0, 0.0), |(a, b), (first, second)| (a + first, b + second));
    for (sums, (first, second)) in classes.iter_mut().zip(powers) {
        sums.within = 2.0 * (sums.weight * second - first * first);
        sums.to_all = weight * second + sums.weight * all_second - 2.0 * first * all_first;
    }
}

fn add_categories(classes: &mut [Sums], mut codes: Vec<(f64, &Case)>) {
    let weight_of = |codes: &[(f64, &Case)]| codes.iter().map(|(_, case)| case.weight).sum::<f64>();
    if codes.iter().all(|(code, _)| *code == codes[0].0) {
        return;
    }
    let weight = weight_of(&codes);
    codes.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.class.cmp(&b.1.class)));
    for category in codes.chunk_by(|a, b| a.0 == b.0) {
        let in_category = weight_of(category);
        for run in category.chunk_by(|a, b| a.1.class == b.1.class) {
            let (sums, in_both) = (&mut classes[run[0].1.class], weight_of(run));
            sums.within += in_both * (sums.weight - in_both);
            sums.to_all += in_both * (weight - in_category);
        }
    }
}

fn add_pairs(classes: &mut [Sums], known: &[&Case], most: usize, distance: impl Fn(Point, Point) -> f64) {
    let present = classes.iter().filter(|sums| sums.weight > 0.0).count();
    let quota = if known.len() <= most { most } else { (most / present).max(3) };
    let mut known = known.to_vec();
    known.sort_by_key(|case| case.class);
    let mut sample: Vec<Case> = Vec::new();
    for class in known.chunk_by(|a, b| a.class == b.class) {
        let sums = &mut classes[class[0].class];
        let taken: Vec<&Case> = evenly(class.len(), quota).map(|at| class[at]).collect();
        let stands_for = sums.weight / taken.iter().map(|case| case.weight).sum::<f64>();
        sums.squared_sample_weights =
            taken.iter().map(|case| case.squared_weight() * stands_for.powi(2)).sum();
        sample.extend(taken.iter().map(|&&case| Case { weight: case.weight * stands_for, ..case }));
    }
    for (at, a) in sample.iter().enumerate() {
        for b in &sample[..at] {
            let squared = a.weight * b.weight * distance(a.point, b.point).powi(2);
            classes[a.class].to_all += squared;
            classes[b.class].to_all += squared;
            if a.class == b.class {
                classes[a.class].within += 2.0 * squared;
            }
        }
    }
}

/// Every criterion's contrast, in parallel.
pub(crate) fn contrasts(metric: &FittedMetric, cases: &[Case], class_count: usize) -> Vec<Contrast> {
    let criteria = (0..metric.schema().fields().len()).into_par_iter();
    criteria
        .map(|criterion| Contrast::new(metric, criterion, cases, class_count, Limits::default()))
        .collect()
}
