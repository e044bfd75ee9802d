//! The sum of what each criterion says alone: a blend of lines, curves, steps and views.

use rand::Rng;
use rayon::prelude::*;
use sain_core::{Column, Kind, Result, Table};
use sain_encode::{FeatureMatrix, Features, candidate_views};
use serde::{Deserialize, Serialize};

use crate::design::Design;
use crate::lanes::{FOLDS, Lanes, add_scaled, dot};
use crate::problem::Problem;
use crate::scalar::{Bins, Scalar, Shape};
use crate::stack::{Term, blend};
use crate::{interactions, ridge, stumps};

/// The most criteria that get a curve.
const MOST_CURVES: usize = 48;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Additive {
    scalars: Vec<Option<Scalar>>,
    parts: Vec<Part>,
    /// Each output's score for a record that is average in every criterion, measured from the base.
    intercepts: Vec<Lanes>,
}

/// A linear function of some criteria's features.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Part {
    basis: Basis,
    criteria: Vec<usize>,
    means: Vec<f32>,
    /// Output by output.
    coefficients: Vec<Lanes>,
    weight: Lanes,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Basis {
    Scalar(Shape),
    /// One view, fitted to each of the part's criteria.
    View(Kind, Vec<Features>),
}

/// A part, and what it makes of the training rows.
struct Trial {
    part: Part,
    intercepts: Vec<Lanes>,
    scores: Vec<Lanes>,
    /// The spread of each criterion's contribution.
    importance: Vec<Lanes>,
}

/// What the additive model leaves for the neighbours to work from.
pub(crate) struct Findings {
    pub scores: Vec<Lanes>,
    pub held_out: Vec<f32>,
    /// The spread of each criterion's contribution.
    pub importance: Vec<Lanes>,
    /// How strongly each criterion acts together with another.
    pub interactions: Vec<Lanes>,
}

/// What the additive model says of a batch of queries.
pub(crate) struct Reading {
    /// By row, then output, then criterion.
    pub contributions: Vec<f32>,
    /// By output, then row: each fold's score, measured from the base.
    pub scores: Vec<Lanes>,
    /// By output, then row: the variance among the parts' scores.
    pub discord: Vec<f32>,
}

impl Additive {
    /// Learns from the criteria whose weight is above 0. `step` is called after each of three steps.
    pub(crate) fn fit(
        table: &Table,
        weights: &[f64],
        problem: &Problem,
        rng: &mut (impl Rng + Send),
        step: &(impl Fn() -> Result<()> + Sync),
    ) -> Result<(Self, Findings)> {
        let columns = table.columns();
        let fit = |(column, &weight): (&Column, &f64)| (weight > 0.0).then(|| Scalar::fit(column)).flatten();
        let scalars: Vec<Option<Scalar>> = columns.par_iter().zip(weights).map(fit).collect();
        let used = Vec::from_iter((0..columns.len()).filter(|&at| scalars[at].is_some()));
        let bins: Vec<Bins> =
            scalars.iter().zip(columns).filter_map(|(s, c)| Some(s.as_ref()?.bins(c))).collect();
        let mut model = Self { scalars, parts: Vec::new(), intercepts: vec![Lanes::ZERO; problem.outputs()] };

        let mut trials = Vec::new();
        if !used.is_empty() {
            let (line, steps) = rayon::join(
                || model.try_ridge(table, problem, Shape::Line, used.clone(), None),
                || model.try_stumps(table, problem, &used, &bins, rng),
            );
            trials.extend([line?, steps?]);
            step()?;
            let emphasis = emphasis(&trials[0].importance, &trials[1].importance);
            let chosen = used.iter().copied().filter(|&at| emphasis[at].highest() > 0.0).collect();
            trials.push(model.try_ridge(table, problem, Shape::Curve, chosen, Some(&emphasis))?);
        } else {
            step()?;
        }
        step()?;
        let views = views_of(columns, weights)
            .into_par_iter()
            .map(|(kind, criteria)| try_view(table, problem, kind, criteria));
        trials.extend(views.collect::<Vec<_>>().into_iter().collect::<Result<Vec<_>>>()?);
        step()?;

        let mut findings = model.combine(problem, trials);
        let mut screened = Vec::from_iter(0..used.len());
        screened.sort_by(|&a, &b| {
            findings.importance[used[b]].mean().total_cmp(&findings.importance[used[a]].mean())
        });
        screened.truncate(interactions::capacity(problem));
        let (slopes, noise) = (problem.slopes(&findings.scores), problem.dispersion(&findings.held_out));
        let strengths = interactions::strengths(
            problem,
            &slopes,
            noise,
            &Vec::from_iter(screened.iter().map(|&at| &bins[at])),
        );
        screened.iter().zip(strengths).for_each(|(&at, strength)| findings.interactions[used[at]] = strength);
        Ok((model, findings))
    }

    fn try_ridge(
        &self,
        table: &Table,
        problem: &Problem,
        shape: Shape,
        criteria: Vec<usize>,
        emphasis: Option<&[Lanes]>,
    ) -> Result<Trial> {
        let basis = Basis::Scalar(shape);
        let design = self.design(table, &basis, &criteria)?;
        let variances = emphasis
            .map(|emphasis| Vec::from_iter((0..design.features()).map(|at| emphasis[design.criterion(at)])));
        let fitted = ridge::fit(problem, &design, variances.as_deref())?;
        Ok(Trial::new(problem, basis, criteria, &design, &fitted, self.scalars.len()))
    }

    fn try_stumps(
        &self,
        table: &Table,
        problem: &Problem,
        used: &[usize],
        bins: &[Bins],
        rng: &mut impl Rng,
    ) -> Result<Trial> {
        let shapes = stumps::boost(problem, bins, rng);
        let criteria = Vec::from_iter(
            used.iter().zip(&shapes).filter(|(_, shape)| !shape.is_empty()).map(|(&at, _)| at),
        );
        let basis = Basis::Scalar(Shape::Steps);
        let design = self.design(table, &basis, &criteria)?;
        let (means, _) = design.moments(&problem.weights);
        let mut fitted = Vec::new();
        for output in 0..problem.outputs() {
            let start = fitted.len();
            for shape in &shapes {
                let count = shape.len() / problem.outputs();
                fitted.extend(&shape[output * count..][..count]);
            }
            fitted.push(
                fitted[start..].iter().zip(&means).map(|(&value, &share): (&Lanes, _)| value * share).sum(),
            );
        }
        Ok(Trial::new(problem, basis, criteria, &design, &fitted, self.scalars.len()))
    }

    /// Weighs the parts by their held-out scores. Parts that read the same criteria are expected to
    /// share a weight of 1, and the better ones to take more of it.
    fn combine(&mut self, problem: &Problem, trials: Vec<Trial>) -> Findings {
        let held_out = Vec::from_iter(trials.iter().map(|trial| problem.held_out(&trial.scores)));
        let losses = Vec::from_iter(held_out.iter().map(|scores| problem.loss(scores)));
        let subject = |at: usize| match trials[at].part.basis {
            Basis::Scalar(_) => None,
            Basis::View(..) => trials[at].part.criteria.first(),
        };
        let term = |(at, scores): (usize, Vec<f32>)| {
            // Views differ widely in worth, so the best one leads. The shapes of a number do best averaged.
            let is_view = subject(at).is_some();
            let patience = if is_view { 1.0 } else { 20.0 };
            let rivals = (0..trials.len()).filter(|&other| subject(other) == subject(at));
            let odds_against: f64 = rivals.map(|other| ((losses[at] - losses[other]) / patience).exp()).sum();
            let expected = odds_against.recip() as f32;
            let variance = if is_view { 0.002 + 0.1 * expected * expected } else { 0.07 };
            Term { scores, expected, precision: variance.recip(), least: 0.0 }
        };
        let blend = blend(problem, &Vec::from_iter(held_out.into_iter().enumerate().map(term)), 0.1);
        let mut scores =
            Vec::from_iter(blend.intercepts.iter().flat_map(|&at| std::iter::repeat_n(at, problem.rows())));
        let mut importance = vec![Lanes::ZERO; self.scalars.len()];
        self.intercepts = blend.intercepts;
        for (trial, weight) in trials.into_iter().zip(blend.weights) {
            add_scaled(&mut scores, weight, &trial.scores);
            add_scaled(&mut importance, weight.map(|weight| weight.max(0.02)), &trial.importance);
            add_scaled(&mut self.intercepts, weight, &trial.intercepts);
            if weight.highest() > 0.0 {
                self.parts.push(Part { weight, ..trial.part });
            }
        }
        Findings {
            scores,
            held_out: blend.held_out,
            interactions: vec![Lanes::ZERO; importance.len()],
            importance,
        }
    }

    fn design(&self, table: &Table, basis: &Basis, criteria: &[usize]) -> Result<Design> {
        let mut design = Design::new(table.len());
        for (at, &criterion) in criteria.iter().enumerate() {
            let column = &table.columns()[criterion];
            match (basis, &self.scalars[criterion]) {
                (Basis::Scalar(shape), Some(scalar)) => scalar.extend(&mut design, criterion, column, *shape),
                (Basis::Scalar(_), None) => {}
                (Basis::View(kind, features), _) => {
                    let matrix = features[at].transform(&viewed(column, kind)?)?;
                    extend(&mut design, criterion, &features[at], &matrix);
                }
            }
        }
        Ok(design)
    }

    /// Multiplies every score by `factor`, and adds `shifts` to the outputs.
    pub(crate) fn rescale(&mut self, factor: Lanes, shifts: &[Lanes]) {
        self.parts.iter_mut().for_each(|part| part.weight = part.weight * factor);
        self.intercepts
            .iter_mut()
            .zip(shifts)
            .for_each(|(intercept, &shift)| *intercept = *intercept * factor + shift);
    }

    pub(crate) fn intercepts(&self) -> impl Iterator<Item = f64> {
        self.intercepts.iter().map(|intercept| intercept.mean())
    }

    /// The view of a criterion that earned the most weight.
    pub(crate) fn best_view(&self, criterion: usize) -> Option<&Kind> {
        let views = self.parts.iter().filter_map(|part| match &part.basis {
            Basis::View(kind, _) if part.criteria.contains(&criterion) => Some((kind, part.weight.mean())),
            _ => None,
        });
        views.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(kind, _)| kind)
    }

    /// Each part's name and weight.
    pub(crate) fn parts(&self) -> impl Iterator<Item = (String, f64)> {
        self.parts.iter().map(|part| {
            let name = match &part.basis {
                Basis::Scalar(Shape::Line) => "lines".into(),
                Basis::Scalar(Shape::Curve) => "curves".into(),
                Basis::Scalar(Shape::Steps) => "steps".into(),
                Basis::View(Kind::Signal(view), _) => format!("signal {view}"),
                Basis::View(kind, _) => kind.to_string(),
            };
            (name, part.weight.mean())
        })
    }

    pub(crate) fn read(&self, queries: &Table) -> Result<Reading> {
        let (rows, outputs, width) = (queries.len(), self.intercepts.len(), self.scalars.len());
        let mut contributions = vec![0.0; rows * outputs * width];
        let mut scores = Vec::from_iter(self.intercepts.iter().flat_map(|&at| std::iter::repeat_n(at, rows)));
        let (mut opinions, mut own) = (Vec::new(), vec![Lanes::ZERO; rows]);
        for part in &self.parts {
            let design = self.design(queries, &part.basis, &part.criteria)?;
            let mut opinion = vec![0.0; rows * outputs];
            for (criterion, features) in design.criteria() {
                for (output, coefficients) in part.coefficients.chunks(design.features()).enumerate() {
                    design.score(features.clone(), &part.means, coefficients, &mut own);
                    add_scaled(&mut scores[output * rows..], part.weight, &own);
                    for (row, &own) in own.iter().enumerate() {
                        let amount = (own * part.weight).mean() as f32;
                        contributions[(row * outputs + output) * width + criterion] += amount;
                        opinion[output * rows + row] += amount;
                    }
                }
            }
            if matches!(part.basis, Basis::Scalar(_)) {
                opinions.push((part.weight.mean() as f32, opinion));
            }
        }
        let total: f32 = opinions.iter().map(|(weight, _)| weight).sum();
        let discord = |at: usize| {
            let joint: f32 = opinions.iter().map(|(_, opinion)| opinion[at]).sum();
            opinions
                .iter()
                .map(|(weight, opinion)| weight / total * (opinion[at] * total / weight - joint).powi(2))
                .sum()
        };
        Ok(Reading { contributions, scores, discord: (0..rows * outputs).map(discord).collect() })
    }
}

impl Trial {
    /// `fitted` holds each output's coefficients, followed by its intercept.
    fn new(
        problem: &Problem,
        basis: Basis,
        criteria: Vec<usize>,
        design: &Design,
        fitted: &[Lanes],
        width: usize,
    ) -> Self {
        let (means, _) = design.moments(&problem.weights);
        let (mut coefficients, mut intercepts) = (Vec::new(), Vec::new());
        let (mut scores, mut squares) = (problem.zeros(), vec![Lanes::ZERO; width]);
        let mut own = vec![Lanes::ZERO; problem.rows()];
        for (scores, fitted) in scores.chunks_mut(problem.rows()).zip(fitted.chunks(design.features() + 1)) {
            coefficients.extend(&fitted[..design.features()]);
            intercepts.push(fitted[design.features()]);
            scores.fill(fitted[design.features()]);
            for (criterion, features) in design.criteria() {
                design.score(features, &means, fitted, &mut own);
                add_scaled(scores, Lanes::splat(1.0), &own);
                squares[criterion] += dot(&own, &own);
            }
        }
        let importance =
            squares.iter().map(|&squares| (squares / problem.rows() as f32).map(f32::sqrt)).collect();
        let part = Part { basis, criteria, means, coefficients, weight: Lanes::splat(1.0) };
        Self { part, intercepts, scores, importance }
    }
}

/// Each criterion's prior variance for the curves: high where lines or steps found it to matter.
fn emphasis(lines: &[Lanes], steps: &[Lanes]) -> Vec<Lanes> {
    let mut joint = Vec::from_iter(lines.iter().zip(steps).map(|(&line, &steps)| line + steps));
    keep_largest(&mut joint, MOST_CURVES);
    joint
}

/// Scales each lane so that its largest is 1, and sets all but its `most` largest to 0.
pub(crate) fn keep_largest(values: &mut [Lanes], most: usize) {
    for lane in 0..FOLDS {
        let mut order = Vec::from_iter(0..values.len());
        order.sort_by(|&a, &b| values[b].0[lane].total_cmp(&values[a].0[lane]));
        let largest = order.first().map_or(0.0, |&at| values[at].0[lane]).max(f32::MIN_POSITIVE);
        for (place, at) in order.into_iter().enumerate() {
            values[at].0[lane] = if place < most { values[at].0[lane] / largest } else { 0.0 };
        }
    }
}

/// Each view, with the criteria that can be seen through it.
fn views_of(columns: &[Column], weights: &[f64]) -> Vec<(Kind, Vec<usize>)> {
    let mut views: Vec<(Kind, Vec<usize>)> = Vec::new();
    for at in (0..columns.len()).filter(|&at| weights[at] > 0.0 && !columns[at].kind().is_scalar()) {
        for kind in candidate_views(&columns[at]) {
            match views.iter_mut().find(|(known, _)| *known == kind) {
                Some((_, criteria)) => criteria.push(at),
                None => views.push((kind, vec![at])),
            }
        }
    }
    views
}

pub(crate) fn viewed(column: &Column, kind: &Kind) -> Result<Column> {
    let mut field = column.field().clone();
    field.kind = kind.clone();
    column.with_field(field)
}

fn try_view(table: &Table, problem: &Problem, kind: Kind, criteria: Vec<usize>) -> Result<Trial> {
    let (mut design, mut fitted) = (Design::new(table.len()), Vec::new());
    for &criterion in &criteria {
        let (features, matrix) = Features::fit_transform(&viewed(&table.columns()[criterion], &kind)?)?;
        extend(&mut design, criterion, &features, &matrix);
        fitted.push(features);
    }
    let coefficients = ridge::fit(problem, &design, None)?;
    Ok(Trial::new(
        problem,
        Basis::View(kind, fitted),
        criteria,
        &design,
        &coefficients,
        table.columns().len(),
    ))
}

fn extend(design: &mut Design, criterion: usize, features: &Features, matrix: &FeatureMatrix) {
    match matrix {
        FeatureMatrix::Dense(dense) => {
            dense
                .columns()
                .into_iter()
                .for_each(|values| design.push_dense(criterion, values.iter().copied()));
        }
        FeatureMatrix::Sparse(sparse) => {
            let cells = (0..sparse.len()).flat_map(|row| {
                let (positions, values) = sparse.row(row);
                positions.iter().zip(values).map(move |(&feature, &value)| (row, feature as usize, value))
            });
            design.push_sparse(criterion, features.feature_count(), cells);
        }
    }
}
