//! Principal components, alone, as a step before any model, and before a vote of neighbours.

mod knn;
mod nearest;
mod products;
mod projection;
mod scores;
mod step;
mod vote;

use std::ops::Bound;

use ndarray::{Array2, ArrayView2};
use sain_core::{Choice, Column, Configurable, Error, Kind, Parameter, Result, Run, Schema, Table};
use sain_encode::{Dense, FittedDense, Scaling};
use serde::{Deserialize, Serialize};

pub use knn::{PcaDistance, PcaKnn, PcaKnnModel};
pub use projection::Projection;
pub use step::{WithPca, WithPcaModel};
pub use vote::{Ballot, Voters};

/// What finds the components. The solvers agree to about nine digits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum PcaSolver {
    /// The eigenvectors of the covariance matrix, or of the Gram matrix of wide data, in pure Rust.
    #[default]
    Rust,
    /// LAPACK's singular value decomposition of the data, which keeps more digits of faint components.
    #[cfg(feature = "lapack")]
    Lapack,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Keep {
    Count(usize),
    Share(f64),
}

/// Principal component analysis of a mixed table or a matrix, tall or wide.
///
/// By default it standardises the numbers and keeps the components that explain 95% of the variance.
///
/// ```
/// use sain_core::{Column, Table};
/// use sain_infer::Pca;
///
/// let table = Table::new([
///     Column::numeric("height", [150.0, 160.0, 170.0, 180.0]),
///     Column::numeric("weight", [52.0, 58.0, 71.0, 79.0]),
/// ])?;
/// let pca = Pca::new().components(1).fit(&table)?;
/// assert!(pca.projection().shares()[0] > 0.99);
/// assert_eq!(pca.transform(&table)?.columns()[0].name(), "pc1");
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pca {
    keep: Keep,
    standardise: bool,
    solver: PcaSolver,
}

impl Default for Pca {
    fn default() -> Self {
        Self { keep: Keep::Share(0.95), standardise: true, solver: PcaSolver::default() }
    }
}

impl Pca {
    /// Standardises, and keeps 95% of the variance.
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps this many components, or all that the data has if that is fewer: at most n − 1.
    pub fn components(self, count: usize) -> Self {
        Self { keep: Keep::Count(count), ..self }
    }

    /// Keeps the fewest components that explain this share of the variance, above 0 and at most 1.
    pub fn share(self, share: f64) -> Self {
        Self { keep: Keep::Share(share), ..self }
    }

    /// Sets whether numbers are divided by their standard deviation. They are always centred.
    /// A table's indicators of categories and gaps are never scaled, as a rare one would become huge.
    pub fn standardise(self, standardise: bool) -> Self {
        Self { standardise, ..self }
    }

    /// Sets the solver.
    pub fn solver(self, solver: PcaSolver) -> Self {
        Self { solver, ..self }
    }

    /// A learner that fits these components and then `learner` on their scores.
    pub fn before<L>(self, learner: L) -> WithPca<L> {
        WithPca::new(self, learner)
    }

    /// The components of a matrix of finite numbers, in any memory order, with a row per record.
    pub fn fit_matrix(&self, matrix: ArrayView2<f64>) -> Result<Projection> {
        Projection::fit(self, matrix, None, |_| self.standardise)
    }

    /// The components of a table's criteria, with gaps and categories treated as by [`Dense`].
    pub fn fit(&self, table: &Table) -> Result<FittedPca> {
        Ok(self.fit_weighted(&table.identified()?.criteria(), None)?.0)
    }

    /// The components of a table of criteria alone, and the matrix they were fitted on.
    fn fit_weighted(&self, table: &Table, weights: Option<&[f64]>) -> Result<(FittedPca, Array2<f64>)> {
        let dense = Dense::new().scaling(Scaling::None).fit(table)?;
        let (matrix, sources) = (dense.transform(table)?, dense.sources());
        let is_indicator = |at: usize| {
            let is_category = |kind: &Kind| kind.holds_labels() && !matches!(kind, Kind::Ordinal(_));
            let column = &table.columns()[sources[at]];
            let ends_criterion =
                at > 0 && sources[at - 1] == sources[at] && sources.get(at + 1) != Some(&sources[at]);
            is_category(column.kind()) || (ends_criterion && column.missing_count() > 0)
        };
        let projection =
            Projection::fit(self, matrix.view(), weights, |at| self.standardise && !is_indicator(at))?;
        Ok((FittedPca { dense, projection }, matrix))
    }
}

impl Configurable for Pca {
    fn parameters() -> Vec<Parameter<Self>> {
        vec![
            Parameter::count(
                "components",
                "The number of principal components to keep",
                1..=usize::MAX,
                |it: &Self| if let Keep::Count(count) = it.keep { Some(count) } else { None },
                Self::components,
            ),
            Parameter::number(
                "variance",
                "The share of variance that the components explain, in place of their number",
                (Bound::Excluded(0.0), Bound::Included(1.0)),
                |it: &Self| if let Keep::Share(share) = it.keep { Some(share) } else { None },
                Self::share,
            ),
        ]
    }

    fn for_run(self, _run: &Run) -> Self {
        self
    }
}

/// Principal components fitted on a table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Form")]
pub struct FittedPca {
    dense: FittedDense,
    projection: Projection,
}

#[derive(Deserialize)]
struct Form {
    dense: FittedDense,
    projection: Projection,
}

impl TryFrom<Form> for FittedPca {
    type Error = Error;

    fn try_from(Form { dense, projection }: Form) -> Result<Self> {
        crate::require_stored(dense.sources().len() == projection.means().len(), "criteria and loadings")?;
        Ok(Self { dense, projection })
    }
}

impl FittedPca {
    /// The criteria that a table must have.
    pub fn schema(&self) -> &Schema {
        self.dense.schema()
    }

    /// The loadings, variances and inverse transform, over the columns that [`Self::names`] lists.
    pub fn projection(&self) -> &Projection {
        &self.projection
    }

    /// What each column of the loadings stands for, such as `age` or `sex = male`.
    pub fn names(&self) -> Vec<String> {
        self.dense.names()
    }

    /// Each row's score on each component. Criteria are matched by name.
    pub fn scores(&self, table: &Table) -> Result<Array2<f64>> {
        self.projection.transform(self.dense.transform(table)?.view())
    }

    /// The scores as the criteria `pc1`, `pc2` and so on, with the rows' ids. A blank row stays blank.
    pub fn transform(&self, table: &Table) -> Result<Table> {
        let table = table.conform(self.schema())?;
        let mut scores = self.scores(&table)?;
        (0..table.len())
            .filter(|&row| table.is_blank(row))
            .for_each(|row| scores.row_mut(row).fill(f64::NAN));
        let columns = scores.columns().into_iter().zip(1..);
        table.with_columns(columns.map(|(scores, at)| Column::numeric(format!("pc{at}"), scores.to_vec())))
    }

    fn choice(&self) -> Choice {
        Choice::new("components", self.projection.component_count())
    }

    fn note(&self) -> String {
        let (count, share) =
            (self.projection.component_count(), self.projection.shares().iter().sum::<f64>());
        format!("principal components kept: {count}, with {:.1}% of the variance", 100.0 * share)
    }
}

// An empty block declares nothing unsafe. It names the library for the linker, which spares a build
// script and lets `cargo check` and `cargo doc` run without LAPACK.
#[cfg(feature = "lapack")]
#[allow(unsafe_code)]
#[link(name = "lapack")]
unsafe extern "C" {}
