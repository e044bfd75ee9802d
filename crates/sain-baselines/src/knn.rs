use ndarray::{Array2, Axis};
use rayon::prelude::*;
use sain_core::{
    Cohort, Configurable, DEFAULT_SEED, Learner, Model, Outcome, Parameter, Prediction, Request, Result, Run,
    Schema, Stored, Table, Task,
};
use sain_encode::{FittedDense, Scaling};
use sain_infer::{Ballot, Voters};
use sain_stats::{Patients, sample_rows, stream};
use serde::{Deserialize, Serialize};

use crate::inputs::{Outputs, encode, predict_matrix};
use crate::sample::sample_note;

/// A vote among the k records nearest by Euclidean distance on standardised inputs.
///
/// Records tied at the k-th place share it. For a number it gives their mean.
///
/// ```
/// use sain_baselines::Knn;
/// use sain_core::{Column, Learner, Model, Table, record};
///
/// let table = Table::new([Column::numeric("ldl", [1.6, 2.2, 3.8, 5.1]), Column::nominal("ill", ["0", "0", "1", "1"])])?;
/// let answer = Knn::new().k(3).fit(&table.labelled("ill")?)?.predict_one(&record! { "ldl" => 4.0 })?;
/// assert_eq!(answer.class().unwrap().probability("1"), 2.0 / 3.0);
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Knn {
    k: usize,
    ballot: Ballot,
    scaling: Scaling,
}

impl Default for Knn {
    fn default() -> Self {
        Self { k: 10, ballot: Ballot::Equal, scaling: Scaling::Standard }
    }
}

impl Knn {
    /// Ten neighbours with equal votes.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the number of neighbours.
    pub fn k(self, k: usize) -> Self {
        Self { k, ..self }
    }

    /// Sets how much each neighbour counts.
    pub fn ballot(self, ballot: Ballot) -> Self {
        Self { ballot, ..self }
    }

    /// Sets how numbers are scaled.
    pub fn scaling(self, scaling: Scaling) -> Self {
        Self { scaling, ..self }
    }
}

impl Configurable for Knn {
    fn parameters() -> Vec<Parameter<Self>> {
        vec![
            Parameter::count("k", "The number of neighbours", 1..=usize::MAX, |it: &Self| it.k, Self::k),
            Parameter::word(
                "ballot",
                "How much each neighbour counts",
                &Ballot::WORDS,
                |it: &Self| it.ballot,
                Self::ballot,
            ),
        ]
    }

    fn for_run(self, _run: &Run) -> Self {
        self
    }
}

impl Learner for Knn {
    type Model = KnnModel;

    fn fit(&self, cohort: &Cohort) -> Result<KnnModel> {
        Outputs::of("knn", cohort)?;
        self.check_parameters()?;
        let (dense, matrix) = encode(cohort, self.scaling)?;
        Ok(KnnModel {
            settings: *self,
            dense,
            voters: Voters::new(matrix.view(), cohort)?.with_records(cohort.table()),
        })
    }

    fn supports(&self, task: Task) -> bool {
        matches!(task, Task::Classification | Task::Regression)
    }
}

sain_stats::stored_struct! {
    /// A fitted [`Knn`].
    #[derive(Clone, Debug)]
    pub struct KnnModel {
        settings: Knn,
        dense: FittedDense,
        voters: Voters,
    }
}

impl Stored for KnnModel {}

impl KnnModel {
    fn is_sound(&self) -> bool {
        self.settings.check_parameters().is_ok() && self.voters.width() == self.dense.width()
    }
}

impl Model for KnnModel {
    fn schema(&self) -> &Schema {
        self.dense.schema()
    }

    fn predict(&self, queries: &Table) -> Result<Vec<Prediction>> {
        self.predict_with(queries, &Request::new())
    }

    fn predict_with(&self, queries: &Table, request: &Request) -> Result<Vec<Prediction>> {
        let (voters, Knn { k, ballot, .. }) = (self.voters.matching(request)?, self.settings);
        predict_matrix(&self.dense, queries, |matrix| voters.predict(matrix, k, ballot))
    }
}

/// The mean of many [`Knn`] votes, each on its own random columns (Ho's random subspaces).
///
/// ```
/// use sain_baselines::SubspaceKnn;
/// use sain_core::{Column, Learner, Model, Table, record};
///
/// let table = Table::new([
///     Column::numeric("ldl", [1.6, 2.2, 3.8, 5.1]),
///     Column::numeric("hdl", [4.1, 3.0, 1.3, 1.1]),
///     Column::nominal("ill", ["0", "0", "1", "1"]),
/// ])?;
/// let model = SubspaceKnn::new().k(1).fit(&table.labelled("ill")?)?;
/// assert_eq!(model.predict_one(&record! { "ldl" => 4.0, "hdl" => 1.5 })?.class().unwrap().label(), "1");
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SubspaceKnn {
    k: usize,
    members: usize,
    columns: Option<usize>,
    max_rows: usize,
    seed: u64,
}

impl Default for SubspaceKnn {
    fn default() -> Self {
        Self { k: 10, members: 30, columns: None, max_rows: 10_000, seed: DEFAULT_SEED }
    }
}

impl SubspaceKnn {
    /// Thirty members of ten neighbours each.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets each member's number of neighbours.
    pub fn k(self, k: usize) -> Self {
        Self { k, ..self }
    }

    /// Sets the number of members.
    pub fn members(self, members: usize) -> Self {
        Self { members, ..self }
    }

    /// Sets how many of the p columns a member sees. The default is half, up to the greater of 32 and √p.
    pub fn columns(self, columns: usize) -> Self {
        Self { columns: Some(columns), ..self }
    }

    /// Sets the most records that a member holds, 10,000 by default. Past it, each draws its own.
    pub fn max_rows(self, max_rows: usize) -> Self {
        Self { max_rows, ..self }
    }

    /// Sets the seed of the draws.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }
}

impl Configurable for SubspaceKnn {
    fn parameters() -> Vec<Parameter<Self>> {
        vec![
            Parameter::count("k", "The number of neighbours", 1..=usize::MAX, |it: &Self| it.k, Self::k),
            Parameter::count(
                "members",
                "The number of votes that are averaged",
                1..=1000,
                |it: &Self| it.members,
                Self::members,
            ),
            Parameter::count(
                "tried-columns",
                "The columns that each split or member tries",
                1..=usize::MAX,
                |it: &Self| it.columns,
                Self::columns,
            ),
            Parameter::count(
                "max-rows",
                "The most records that are used at once",
                1..=usize::MAX,
                |it: &Self| it.max_rows,
                Self::max_rows,
            ),
        ]
    }

    fn for_run(self, run: &Run) -> Self {
        self.seed(run.seed)
    }
}

impl Learner for SubspaceKnn {
    type Model = SubspaceKnnModel;

    fn fit(&self, cohort: &Cohort) -> Result<SubspaceKnnModel> {
        let outputs = Outputs::of("subspace-knn", cohort)?;
        self.check_parameters()?;
        let (dense, matrix) = encode(cohort, Scaling::Standard)?;
        let width = matrix.ncols();
        let seen = self.columns.unwrap_or(width.div_ceil(2).min(width.isqrt().max(32)));
        // Voters need the outcomes alone, and selecting rows of every criterion would be slow.
        let first = cohort.table().columns()[0].name();
        let outcomes = cohort.with_table(&cohort.table().retain(|column| column.name() == first))?;
        let patients = Patients::of(cohort);
        let member = |member: usize| {
            let mut generator = stream(self.seed, member);
            let columns = sample_rows(&mut generator, width, seen);
            let rows = patients.sample(&mut generator, self.max_rows);
            let points =
                Array2::from_shape_fn((rows.len(), columns.len()), |(i, j)| matrix[[rows[i], columns[j]]]);
            let drawn = outcomes.select(&rows);
            let classes = match (drawn.outcome(), &outputs) {
                (Outcome::Classes(labels), Outputs::Classes(all)) => {
                    labels.positions_in(all).into_iter().flatten().collect()
                }
                _ => Vec::new(),
            };
            Ok(Member { voters: Voters::new(points.view(), &drawn)?, columns, classes })
        };
        let members = (0..self.members).into_par_iter().map(member).collect::<Result<_>>()?;
        let note = sample_note("each member", self.max_rows, cohort.len());
        Ok(SubspaceKnnModel { dense, outputs, k: self.k, members, note })
    }

    fn supports(&self, task: Task) -> bool {
        matches!(task, Task::Classification | Task::Regression)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Member {
    voters: Voters,
    columns: Vec<usize>,
    /// Where its classes stand among the cohort's, as its records may lack some.
    classes: Vec<usize>,
}

sain_stats::stored_struct! {
    /// A fitted [`SubspaceKnn`].
    #[derive(Clone, Debug)]
    pub struct SubspaceKnnModel {
        dense: FittedDense,
        outputs: Outputs,
        k: usize,
        members: Vec<Member>,
        note: Option<String>,
    }
}

impl Stored for SubspaceKnnModel {}

impl SubspaceKnnModel {
    fn is_sound(&self) -> bool {
        let is_sound = |member: &Member| {
            member.voters.width() == member.columns.len()
                && member.columns.iter().all(|&column| column < self.dense.width())
                && member.classes.iter().all(|&class| class < self.outputs.count())
        };
        self.outputs.count() > 0 && !self.members.is_empty() && self.members.iter().all(is_sound)
    }
}

impl Model for SubspaceKnnModel {
    fn schema(&self) -> &Schema {
        self.dense.schema()
    }

    fn predict(&self, queries: &Table) -> Result<Vec<Prediction>> {
        predict_matrix(&self.dense, queries, |matrix| {
            let mut sums = vec![vec![0.0; self.outputs.count()]; matrix.nrows()];
            for member in &self.members {
                let points = matrix.select(Axis(1), &member.columns);
                for (sums, vote) in
                    sums.iter_mut().zip(member.voters.predict(points.view(), self.k, Ballot::Equal)?)
                {
                    let shares = vote.class().map_or(&[][..], |estimate| &estimate.probabilities);
                    member.classes.iter().zip(shares).for_each(|(&class, share)| sums[class] += share);
                    sums[0] += vote.number().map_or(0.0, |number| number.value);
                }
            }
            Ok(sums.into_iter().map(|sums| self.outputs.mean_prediction(sums, self.members.len())).collect())
        })
    }

    fn notes(&self) -> Vec<String> {
        Vec::from_iter(self.note.clone())
    }
}
