//! The components that are linear in some features of each criterion: lines, curves, steps and views.

mod design;
mod ridge;
mod stumps;

use rand::rngs::ChaCha8Rng;
use sain_core::{Column, Kind, Result};
use sain_encode::{FeatureMatrix, Features, candidate_views};
use serde::{Deserialize, Serialize};

pub(crate) use design::Design;
pub(crate) use stumps::histogram;

use crate::component::{Component, Fit, Records, Sink};
use crate::lanes::{Lanes, add_scaled, dot};
use crate::likelihood::Problem;
use crate::scalar::{Bins, Shape};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Linear {
    pub basis: Basis,
    pub criteria: Vec<usize>,
    /// Each feature's mean in training.
    pub means: Vec<f32>,
    /// By output, then feature.
    pub coefficients: Vec<Lanes>,
    pub outputs: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Basis {
    Scalar(Shape),
    /// One view of a signal, image or text, fitted to each of the criteria.
    View(Kind, Vec<Features>),
}

pub(crate) enum Plan<'a> {
    Lines,
    /// With each criterion's relative prior variance.
    Curves(&'a [Lanes]),
    /// With the bins of each encoded criterion.
    Steps(&'a [Bins]),
    /// With the criteria that can be seen through it.
    View(Kind, Vec<usize>),
}

impl Plan<'_> {
    /// A plan for each view of the criteria that are no scalars and whose weight is above 0.
    pub(crate) fn views(columns: &[Column], weights: &[f64]) -> Vec<Self> {
        let mut views: Vec<(Kind, Vec<usize>)> = Vec::new();
        for at in (0..columns.len()).filter(|&at| weights[at] > 0.0 && !columns[at].kind().is_scalar()) {
            for kind in candidate_views(&columns[at]) {
                match views.iter_mut().find(|(known, _)| *known == kind) {
                    Some((_, criteria)) => criteria.push(at),
                    None => views.push((kind, vec![at])),
                }
            }
        }
        views.into_iter().map(|(kind, criteria)| Self::View(kind, criteria)).collect()
    }
}

impl Component for Linear {
    type Plan<'a> = Plan<'a>;

    fn fit(plan: Plan, records: Records, problem: &Problem, rng: &mut ChaCha8Rng) -> Result<Fit<Self>> {
        let mut criteria = records.encoding.criteria();
        let (basis, design, fitted) = match plan {
            Plan::Lines => {
                let design = scalar_design(records, Shape::Line, &criteria);
                let fitted = ridge::fit(problem, &design, None)?;
                (Basis::Scalar(Shape::Line), design, fitted)
            }
            Plan::Curves(variances) => {
                criteria.retain(|&at| variances[at].highest() > 0.0);
                let design = scalar_design(records, Shape::Curve, &criteria);
                let variances =
                    Vec::from_iter((0..design.features()).map(|at| variances[design.criterion(at)]));
                let fitted = ridge::fit(problem, &design, Some(&variances))?;
                (Basis::Scalar(Shape::Curve), design, fitted)
            }
            Plan::Steps(bins) => {
                let shapes = stumps::boost(problem, bins, rng);
                let mut is_used = shapes.iter().map(|shape| !shape.is_empty());
                criteria.retain(|_| is_used.next() == Some(true));
                let design = scalar_design(records, Shape::Steps, &criteria);
                let fitted = step_coefficients(problem, &design, &shapes);
                (Basis::Scalar(Shape::Steps), design, fitted)
            }
            Plan::View(kind, seen) => {
                let (mut design, mut extractors) = (Design::new(problem.rows()), Vec::new());
                for &criterion in &seen {
                    let column = viewed(&records.table.columns()[criterion], &kind)?;
                    let (features, matrix) = Features::fit_transform(&column)?;
                    push_matrix(&mut design, criterion, &features, &matrix);
                    extractors.push(features);
                }
                let fitted = ridge::fit(problem, &design, None)?;
                criteria = seen;
                (Basis::View(kind, extractors), design, fitted)
            }
        };

        let (means, _) = design.moments(&problem.weights);
        let (mut coefficients, mut intercepts) = (Vec::new(), Vec::new());
        let (mut scores, mut own) = (problem.zeros(), vec![Lanes::ZERO; problem.rows()]);
        let mut squares = vec![Lanes::ZERO; records.table.columns().len()];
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
        let importance = squares.iter().map(|&sum| (sum / problem.rows() as f32).map(f32::sqrt)).collect();
        let component = Self { basis, criteria, means, coefficients, outputs: problem.outputs() };
        Ok(Fit { component, intercepts, scores, importance })
    }

    fn name(&self) -> String {
        match &self.basis {
            Basis::Scalar(Shape::Line) => "lines".into(),
            Basis::Scalar(Shape::Curve) => "curves".into(),
            Basis::Scalar(Shape::Steps) => "steps".into(),
            Basis::View(Kind::Signal(view), _) => format!("signal {view}"),
            Basis::View(kind, _) => kind.to_string(),
        }
    }

    fn outputs(&self) -> usize {
        self.outputs
    }

    fn attribute(&self, queries: Records, add: &mut Sink) -> Result<()> {
        let design = self.design(queries)?;
        let mut own = vec![Lanes::ZERO; design.rows()];
        for (criterion, features) in design.criteria() {
            for (output, coefficients) in self.coefficients.chunks(design.features()).enumerate() {
                design.score(features.clone(), &self.means, coefficients, &mut own);
                add(criterion, output, &own);
            }
        }
        Ok(())
    }

    fn is_sound(&self, criteria: Records) -> bool {
        let has_extractors = match &self.basis {
            Basis::Scalar(_) => true,
            Basis::View(_, extractors) => {
                let features =
                    extractors.iter().try_fold(0_usize, |sum, it| sum.checked_add(it.feature_count()));
                extractors.len() == self.criteria.len() && features == Some(self.means.len())
            }
        };
        has_extractors
            && self.criteria.iter().all(|&at| at < criteria.table.columns().len())
            && self.outputs.checked_mul(self.means.len()) == Some(self.coefficients.len())
            && self.design(criteria).is_ok_and(|design| design.features() == self.means.len())
    }
}

impl Linear {
    /// The view through which it sees its criteria, unless they are scalars.
    pub(crate) fn view(&self) -> Option<&Kind> {
        if let Basis::View(kind, _) = &self.basis { Some(kind) } else { None }
    }

    fn design(&self, records: Records) -> Result<Design> {
        let (kind, extractors) = match &self.basis {
            Basis::Scalar(shape) => return Ok(scalar_design(records, *shape, &self.criteria)),
            Basis::View(kind, extractors) => (kind, extractors),
        };
        let mut design = Design::new(records.table.len());
        for (&criterion, features) in self.criteria.iter().zip(extractors) {
            let matrix = features.transform(&viewed(&records.table.columns()[criterion], kind)?)?;
            push_matrix(&mut design, criterion, features, &matrix);
        }
        Ok(design)
    }
}

fn scalar_design(Records { table, encoding }: Records, shape: Shape, criteria: &[usize]) -> Design {
    let mut design = Design::new(table.len());
    for &criterion in criteria {
        if let Some(scalar) = &encoding.scalars[criterion] {
            scalar.extend(&mut design, criterion, &table.columns()[criterion], shape, &encoding.sizes);
        }
    }
    design
}

/// The stumps' values as each output's coefficients, followed by its intercept.
fn step_coefficients(problem: &Problem, design: &Design, shapes: &[Vec<Lanes>]) -> Vec<Lanes> {
    let (means, _) = design.moments(&problem.weights);
    let mut fitted: Vec<Lanes> = Vec::new();
    for output in 0..problem.outputs() {
        let start = fitted.len();
        for shape in shapes {
            let count = shape.len() / problem.outputs();
            fitted.extend(&shape[output * count..][..count]);
        }
        fitted.push(fitted[start..].iter().zip(&means).map(|(&value, &share)| value * share).sum());
    }
    fitted
}

/// The column, seen through another view.
pub(crate) fn viewed(column: &Column, kind: &Kind) -> Result<Column> {
    let mut field = column.field().clone();
    field.kind = kind.clone();
    column.with_field(field)
}

fn push_matrix(design: &mut Design, criterion: usize, features: &Features, matrix: &FeatureMatrix) {
    match matrix {
        FeatureMatrix::Dense(dense) => {
            for values in dense.columns() {
                design.push_dense(criterion, values.iter().copied());
            }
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
