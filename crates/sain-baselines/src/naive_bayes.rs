use std::collections::BTreeMap;
use std::f64::consts::TAU;
use std::sync::Arc;

use ndarray::{Array2, ArrayView1};
use rayon::prelude::*;
use sain_core::{
    ClassEstimate, Cohort, Column, Configurable, Error, Labels, Learner, Model, Parameter, Prediction,
    Result, Run, Schema, Stored, Table, Task,
};
use sain_encode::{Dense, FittedDense, Scaling};
use sain_stats::{Moments, softmax};
use serde::{Deserialize, Serialize};

use crate::inputs::{labels_of, weights_of};

/// Without smoothing, a class's variance is at least this share of the column's.
const LEAST_VARIANCE: f64 = 1e-9;
/// A distance in standard deviations is cut off here, so that its square stays finite.
const FURTHEST: f64 = 1e100;

/// Naive Bayes for mixed tables: a normal density per number, and a frequency per category.
///
/// A missing cell or an unseen category is no evidence, so nothing is imputed. Signals, images and
/// text give a normal density per feature.
///
/// ```
/// use sain_baselines::NaiveBayes;
/// use sain_core::{Column, Learner, Model, Table, record};
///
/// let table = Table::new([
///     Column::nominal("obese", ["no", "no", "no", "yes"]),
///     Column::nominal("diabetic", ["no", "no", "yes", "yes"]),
/// ])?;
/// let model = NaiveBayes::new().smoothing(0.0).fit(&table.labelled("diabetic")?)?;
/// let answer = model.predict_one(&record! { "obese" => "no" })?;
/// assert!((answer.class().unwrap().probability("yes") - 1.0 / 3.0).abs() < 1e-12);
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct NaiveBayes {
    smoothing: f64,
}

impl Default for NaiveBayes {
    fn default() -> Self {
        Self { smoothing: 1.0 }
    }
}

/// Each row's class and weight.
struct Members<'a> {
    labels: &'a Labels,
    weights: Vec<f64>,
}

impl Members<'_> {
    fn class_count(&self) -> usize {
        self.labels.levels().len()
    }

    fn iter(&self) -> impl Iterator<Item = (usize, f64)> {
        self.labels.codes().iter().zip(&self.weights).map(|(&class, &weight)| (class as usize, weight))
    }
}

impl NaiveBayes {
    /// A smoothing of 1.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how many imagined records each class gets: that many of each category, and that many with
    /// the whole column's variance. With 0, frequencies are plain and variances are over n.
    pub fn smoothing(self, smoothing: f64) -> Self {
        Self { smoothing }
    }

    fn evidence(&self, table: &Table, column: &Column, members: &Members) -> Result<Evidence> {
        if let Some(labels) = column.labels() {
            return Ok(self.frequencies(labels, members));
        }
        if let Some(numbers) = column.numbers() {
            return Ok(Evidence::Number(self.normals(ndarray::aview1(&numbers), members)?));
        }
        let dense =
            Dense::new().scaling(Scaling::None).fit(&table.retain(|other| other.name() == column.name()))?;
        let features = features_of(&dense, table, column)?;
        let normals = features.columns().into_iter().map(|feature| self.normals(feature, members));
        Ok(Evidence::Features(Box::new(dense), normals.collect::<Result<_>>()?))
    }

    fn frequencies(&self, labels: &Labels, members: &Members) -> Evidence {
        let mut counts = vec![BTreeMap::new(); labels.levels().len()];
        let mut totals = vec![0.0; members.class_count()];
        for (row, (class, weight)) in members.iter().enumerate() {
            if let Some(level) = labels.code(row) {
                *counts[level].entry(class).or_insert(0.0) += weight;
                totals[class] += weight;
            }
        }
        let held = counts.iter().zip(labels.levels()).filter(|(counts, _)| !counts.is_empty());
        let (counts, levels): (Vec<_>, Vec<String>) =
            held.map(|(counts, level)| (counts, level.clone())).unzip();
        let log_chance = |class: usize, count: f64| match totals[class] + self.smoothing * levels.len() as f64
        {
            0.0 => -(levels.len() as f64).ln(),
            // The floor lets the fewest impossibilities win when every class has one.
            total => ((count + self.smoothing) / total).max(f64::MIN_POSITIVE).ln(),
        };
        let seen = |counts: &BTreeMap<usize, f64>| {
            Vec::from_iter(counts.iter().map(|(&class, &count)| (class, log_chance(class, count))))
        };
        let (seen, unseen) = (
            counts.into_iter().map(seen).collect(),
            (0..totals.len()).map(|class| log_chance(class, 0.0)).collect(),
        );
        Evidence::Category { levels, seen, unseen }
    }

    /// A density per class, or none if the numbers do not vary.
    fn normals(&self, numbers: ArrayView1<f64>, members: &Members) -> Result<Vec<Normal>> {
        let (mut all, mut by_class) = (Moments::default(), vec![Moments::default(); members.class_count()]);
        for (&number, (class, weight)) in
            numbers.iter().zip(members.iter()).filter(|(number, _)| !number.is_nan())
        {
            all.add(number, weight);
            by_class[class].add(number, weight);
        }
        let overall = all.population_variance();
        if !overall.is_finite() {
            return Err(Error::data("the variance overflows", "mend the extreme values, or change the unit"));
        }
        let normal = |class: &Moments| {
            let class = if class.weight() > 0.0 { class } else { &all };
            let own = class.weight() / (class.weight() + self.smoothing);
            let variance =
                (own * class.population_variance() + (1.0 - own) * overall).max(LEAST_VARIANCE * overall);
            Normal { mean: class.mean(), deviation: variance.sqrt(), log_peak: -(TAU * variance).ln() / 2.0 }
        };
        let mut present = numbers.iter().filter(|number| !number.is_nan());
        let varies =
            present.next().is_some_and(|first| present.any(|number| number != first)) && overall.is_normal();
        Ok(if varies { by_class.iter().map(normal).collect() } else { Vec::new() })
    }
}

/// A matrix of one column's features, whose rows are NaN where it is missing.
fn features_of(dense: &FittedDense, table: &Table, column: &Column) -> Result<Array2<f64>> {
    let mut features = dense.transform(table)?;
    (0..table.len())
        .filter(|&row| column.is_missing(row))
        .for_each(|row| features.row_mut(row).fill(f64::NAN));
    Ok(features)
}

impl Configurable for NaiveBayes {
    fn parameters() -> Vec<Parameter<Self>> {
        vec![Parameter::number(
            "smoothing",
            "The imagined records of each class",
            0.0..,
            |it: &Self| it.smoothing,
            Self::smoothing,
        )]
    }

    fn for_run(self, _run: &Run) -> Self {
        self
    }
}

impl Learner for NaiveBayes {
    type Model = NaiveBayesModel;

    fn fit(&self, cohort: &Cohort) -> Result<NaiveBayesModel> {
        let members = Members { labels: labels_of("naive-bayes", cohort)?, weights: weights_of(cohort) };
        self.check_parameters()?;
        cohort.require(1)?;
        let table = cohort.table();
        let fit = |column: &Column| {
            self.evidence(table, column, &members).map_err(|error| error.in_column(column.name()))
        };
        let evidence: Vec<Result<Evidence>> = table.columns().par_iter().map(fit).collect();
        let totals = members.labels.totals(cohort.weights());
        let total: f64 = members.weights.iter().sum();
        Ok(NaiveBayesModel {
            known: FittedDense::for_flags(table)?,
            classes: members.labels.levels().into(),
            log_priors: totals.iter().map(|class| (class / total).ln()).collect(),
            evidence: evidence.into_iter().collect::<Result<_>>()?,
        })
    }

    fn supports(&self, task: Task) -> bool {
        task == Task::Classification
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Normal {
    mean: f64,
    deviation: f64,
    log_peak: f64,
}

/// How likely one criterion's values are in each class.
#[derive(Clone, Debug, Serialize, Deserialize)]
enum Evidence {
    Number(Vec<Normal>),
    /// Log chances: for each level in the classes that have it, and for each class of a level it lacks.
    Category {
        levels: Vec<String>,
        seen: Vec<Vec<(usize, f64)>>,
        unseen: Vec<f64>,
    },
    Features(Box<FittedDense>, Vec<Vec<Normal>>),
}

sain_stats::stored_struct! {
    /// A fitted [`NaiveBayes`].
    #[derive(Clone, Debug)]
    pub struct NaiveBayesModel {
        /// What the criteria were in training, for the flags.
        known: FittedDense,
        classes: Arc<[String]>,
        log_priors: Vec<f64>,
        evidence: Vec<Evidence>,
    }
}

impl Stored for NaiveBayesModel {}

impl NaiveBayesModel {
    fn is_sound(&self) -> bool {
        let classes = self.classes.len();
        let is_sound = |evidence: &Evidence| match evidence {
            Evidence::Category { levels, seen, unseen } => {
                seen.len() == levels.len()
                    && unseen.len() == classes
                    && seen.iter().flatten().all(|&(class, _)| class < classes)
            }
            Evidence::Number(_) | Evidence::Features(..) => true,
        };
        classes > 0
            && self.log_priors.len() == classes
            && self.evidence.len() == self.known.schema().fields().len()
            && self.evidence.iter().all(is_sound)
    }
}

impl NaiveBayesModel {
    /// The classes, in sorted order.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// For each query and class, `ln(P(class) · Π P(value | class))`.
    pub fn log_joint(&self, queries: &Table) -> Result<Vec<Vec<f64>>> {
        let queries = queries.conform(self.schema())?;
        let mut joint = vec![self.log_priors.clone(); queries.len()];
        for (column, evidence) in queries.columns().iter().zip(&self.evidence) {
            match evidence {
                Evidence::Number(normals) => {
                    add_densities(&mut joint, ndarray::aview1(&column.numbers().unwrap_or_default()), normals)
                }
                Evidence::Features(dense, normals) => {
                    let features = features_of(dense, &queries, column)?;
                    let each = features.columns().into_iter().zip(normals);
                    each.for_each(|(feature, normals)| add_densities(&mut joint, feature, normals));
                }
                Evidence::Category { levels, seen, unseen } => {
                    let labels = column.to_labels();
                    let (positions, mut chances) = (labels.positions_in(levels), unseen.clone());
                    for (row, joint) in joint.iter_mut().enumerate() {
                        let Some(level) = labels.code(row).and_then(|code| positions[code]) else { continue };
                        chances.copy_from_slice(unseen);
                        seen[level].iter().for_each(|&(class, chance)| chances[class] = chance);
                        joint.iter_mut().zip(&chances).for_each(|(joint, chance)| *joint += chance);
                    }
                }
            }
        }
        Ok(joint)
    }
}

fn add_densities(joint: &mut [Vec<f64>], numbers: ArrayView1<f64>, normals: &[Normal]) {
    for (joint, number) in joint.iter_mut().zip(numbers).filter(|(_, number)| !number.is_nan()) {
        for (joint, normal) in joint.iter_mut().zip(normals) {
            let distance = ((number - normal.mean) / normal.deviation).abs().min(FURTHEST);
            *joint += normal.log_peak - distance * distance / 2.0;
        }
    }
}

impl Model for NaiveBayesModel {
    fn schema(&self) -> &Schema {
        self.known.schema()
    }

    fn predict(&self, queries: &Table) -> Result<Vec<Prediction>> {
        let answer = |mut scores: Vec<f64>| {
            softmax(&mut scores);
            ClassEstimate::new(Arc::clone(&self.classes), scores).into()
        };
        self.known.qualify(queries, self.log_joint(queries)?.into_iter().map(answer).collect())
    }
}
