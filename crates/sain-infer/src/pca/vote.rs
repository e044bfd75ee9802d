//! The vote among the nearest rows of a numeric matrix.

use std::borrow::Cow;

use ndarray::{Array2, ArrayView2};
use sain_core::{Cohort, Condition, Error, Outcome, Prediction, RecordId, Request, Result, Table, Task};
use sain_stats::OutcomeBound;
use serde::{Deserialize, Serialize};

use super::nearest::{Near, PointIndex, TIE};
use crate::require_stored;
use crate::vote::{Member, Outcomes, Places, is_full};

/// Beyond this, the square of a coordinate may overflow.
const LARGEST_COORDINATE: f64 = 1e140;

/// How much each of the k neighbours counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ballot {
    /// All alike.
    Equal,
    /// `1 / d²`. Exact matches share the whole vote.
    InverseSquare,
}

impl Ballot {
    /// Each ballot under its name as a parameter.
    pub const WORDS: [(&'static str, Self); 2] =
        [("equal", Self::Equal), ("inverse-square", Self::InverseSquare)];
}

/// Points with outcomes, which vote on the queries nearest to them by Euclidean distance.
///
/// The search is exact. Records tied at the k-th place share it, so row order never decides a vote,
/// and a row of weight 2 fills two places. A patient with several records votes through the nearest.
/// A prediction lists at most k neighbours, with the distance `d / (d + s)` in [0, 1],
/// where `s` is the root mean square distance between two records.
///
/// ```
/// use sain_core::ndarray::array;
/// use sain_core::{Column, Table};
/// use sain_infer::{Ballot, Voters};
///
/// let table = Table::new([Column::numeric("x", [0.0, 1.0, 9.0]), Column::nominal("y", ["a", "b", "b"])])?;
/// let voters = Voters::new(array![[0.0], [1.0], [9.0]].view(), &table.labelled("y")?)?;
/// let answers = voters.predict(array![[0.25]].view(), 2, Ballot::InverseSquare)?;
/// assert!((answers[0].class().unwrap().probability("a") - 0.9).abs() < 1e-12);
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(into = "Form", try_from = "Form")]
pub struct Voters {
    /// `None` if no record meets the conditions.
    index: Option<PointIndex>,
    width: usize,
    /// The root mean square distance between two records.
    spread: f64,
    outcomes: Outcomes,
    is_squared: bool,
    /// What conditions are tested on.
    records: Option<Table>,
}

impl Voters {
    /// Voters at `points`, which has a row for each record of `cohort`. The outcome is a class or a number.
    pub fn new(points: ArrayView2<f64>, cohort: &Cohort) -> Result<Self> {
        cohort.require(1)?;
        if points.nrows() != cohort.len() || points.ncols() == 0 {
            let expected = format!("{} rows, one per record, and at least one column", cohort.len());
            return Err(Error::parameter("the shape of the points", format!("{:?}", points.dim()), expected));
        }
        if let Some(row) = points.rows().into_iter().position(|point| !is_measurable(point)) {
            return Err(Error::data("a coordinate is missing or too large", "mend or rescale it").in_row(row));
        }
        if cohort.outcome().task() == Task::Survival {
            return Err(Error::unsupported("a neighbour vote", Task::Survival));
        }
        let index = PointIndex::new(points, &Vec::from_iter((0..cohort.len()).map(|row| cohort.weight(row))));
        let (width, spread, outcomes) = (points.ncols(), index.spread(), Outcomes::new(cohort)?);
        Ok(Self { index: Some(index), width, spread, outcomes, is_squared: false, records: None })
    }

    /// Keeps the cohort's criteria, so that neighbours can be taken from the records [matching](Self::matching) a request.
    pub fn with_records(self, records: &Table) -> Self {
        Self { records: Some(records.clone()), ..self }
    }

    /// Takes the squared Euclidean distance as the distance, as Spearman's is between unit rank vectors.
    pub(super) fn squared(self, is_squared: bool) -> Self {
        Self { is_squared, ..self }
    }

    /// The number of coordinates of a point.
    pub fn width(&self) -> usize {
        self.width
    }

    /// Those that meet the request's conditions. Voters [without records](Self::with_records) refuse any.
    pub fn matching(&self, request: &Request) -> Result<Cow<'_, Self>> {
        let records = self.records.as_ref().filter(|_| !request.conditions.is_empty());
        let Some(records) = records else { return request.refuse_conditions().map(|()| Cow::Borrowed(self)) };
        let meets = Condition::filter(&request.conditions, &records.renumbered())?;
        let index = self.distinct_points().index(self.outcomes.cohort(), |row| meets(RecordId(row as u64)));
        let (outcomes, records) = (self.outcomes.clone(), self.records.clone());
        Ok(Cow::Owned(Self { index, outcomes, records, ..*self }))
    }

    /// The vote of each query's `k` nearest records. A query that holds NaN gets an abstention.
    pub fn predict(&self, queries: ArrayView2<f64>, k: usize, ballot: Ballot) -> Result<Vec<Prediction>> {
        Ok(self.sweep(queries, &[k], ballot)?.remove(0))
    }

    /// For each k, every query's vote, from one search.
    pub(super) fn sweep(
        &self,
        queries: ArrayView2<f64>,
        ks: &[usize],
        ballot: Ballot,
    ) -> Result<Vec<Vec<Prediction>>> {
        if ks.contains(&0) {
            return Err(Error::parameter("k", 0, "at least 1"));
        }
        if queries.ncols() != self.width {
            let expected = format!("{}, as for the voters", self.width);
            return Err(Error::parameter("the number of columns", queries.ncols(), expected));
        }
        let reason = match self.index {
            Some(_) => "a value is missing, or too large to measure",
            None => "no record meets the conditions",
        };
        let queries = queries.as_standard_layout();
        let points = Vec::from_iter(queries.as_slice().unwrap_or_default().chunks_exact(self.width));

        // Where queries repeat, so do the records, and every answer would count thousands of ties.
        let mut rows = Vec::from_iter((0..points.len()).filter(|&row| is_measurable(points[row])));
        rows.sort_unstable_by(|&a, &b| points[a].partial_cmp(points[b]).unwrap_or(std::cmp::Ordering::Equal));
        let copies = Vec::from_iter(rows.chunk_by(|&a, &b| points[a] == points[b]));
        let answers = self.votes(&Vec::from_iter(copies.iter().map(|rows| points[rows[0]])), ks, ballot);

        let mut by_k = vec![vec![None; points.len()]; ks.len()];
        for (rows, answers) in copies.iter().zip(answers) {
            for (predictions, answer) in by_k.iter_mut().zip(answers.into_iter().flatten()) {
                rows[1..].iter().for_each(|&row| predictions[row] = Some(answer.clone()));
                predictions[rows[0]] = Some(answer);
            }
        }
        let or_abstain = |answer: Option<Prediction>| answer.unwrap_or_else(|| Prediction::abstain(reason));
        Ok(by_k.into_iter().map(|answers| answers.into_iter().map(or_abstain).collect()).collect())
    }

    /// Each query's vote at each k. One whose nearest records are of too few patients is asked again for more.
    fn votes(&self, queries: &[&[f64]], ks: &[usize], ballot: Ballot) -> Vec<Option<Vec<Prediction>>> {
        let mut answers = vec![None; queries.len()];
        let (Some(index), Some(&most)) = (&self.index, ks.iter().max()) else { return answers };
        let mut depth = most as f64 * self.outcomes.rows_per_patient() as f64;
        let mut asked = Vec::from_iter(0..queries.len());
        while !asked.is_empty() {
            let vote = |found: &[Near]| {
                let is_all =
                    found.len() == index.len() || self.outcomes.patients().is_none() || depth.is_infinite();
                let vote = |&k: &usize| {
                    let members = self.members(index, found, k);
                    (is_all || is_full(&members, k)).then(|| self.vote(members, k, ballot))
                };
                ks.iter().map(vote).collect::<Option<Vec<Prediction>>>()
            };
            let found = index.search(&Vec::from_iter(asked.iter().map(|&at| queries[at])), depth, vote);
            asked.iter().zip(found).for_each(|(&at, answer)| answers[at] = answer);
            asked.retain(|&at| answers[at].is_none());
            depth *= 4.0;
        }
        answers
    }

    /// The members, at their squared distances.
    fn members(&self, index: &PointIndex, found: &[Near], k: usize) -> Vec<Member> {
        let mut rows = Vec::with_capacity(found.len());
        for tied in found.chunk_by(|a, b| a.squared == b.squared) {
            let first = rows.len();
            rows.extend(
                tied.iter().flat_map(|near| index.rows_of(near.point).iter().map(|&row| (row, near.squared))),
            );
            rows[first..].sort_unstable_by_key(|&(row, _)| row);
        }
        self.outcomes.members(rows.into_iter(), Places { k, tie: TIE, weights_are_copies: true })
    }

    fn vote(&self, mut members: Vec<Member>, k: usize, ballot: Ballot) -> Prediction {
        let distance = |squared: f64| if self.is_squared { squared } else { squared.sqrt() };
        let nearest = members.first().map_or(0.0, |member| distance(member.distance));
        for member in &mut members {
            member.distance = distance(member.distance);
            member.vote *= match ballot {
                Ballot::Equal => 1.0,
                Ballot::InverseSquare if nearest == 0.0 => f64::from(member.distance == 0.0),
                Ballot::InverseSquare => (nearest / member.distance).powi(2),
            };
        }
        let mut prediction = self.outcomes.vote(&members, None, OutcomeBound::None);
        prediction.neighbours = self.outcomes.neighbours(&members, std::iter::repeat_n(Vec::new(), k));
        let typical = distance(self.spread.powi(2));
        for neighbour in &mut prediction.neighbours {
            // This form of d / (d + s) rounds monotonically, so the neighbours stay in order.
            neighbour.distance = 1.0 / (1.0 + typical / neighbour.distance);
        }
        prediction
    }

    fn distinct_points(&self) -> DistinctPoints {
        let mut all =
            DistinctPoints { points: Vec::new(), rows: Vec::new(), starts: vec![0], spread: self.spread };
        if let Some(index) = &self.index {
            // In the order of the rows, so that the stored form does not depend on how the search is arranged.
            let mut points = Vec::from_iter(0..index.len());
            points.sort_by_cached_key(|&point| index.rows_of(point).iter().min());
            for point in points {
                all.points.extend_from_slice(index.point(point));
                all.rows.extend_from_slice(index.rows_of(point));
                all.starts.push(all.rows.len());
            }
        }
        all
    }
}

/// Voters in a model file.
#[derive(Serialize, Deserialize)]
struct Form {
    index: DistinctPoints,
    ids: Vec<RecordId>,
    weights: Option<Vec<f64>>,
    outcome: Outcome,
    is_squared: bool,
    #[serde(default)]
    patients: Option<Vec<usize>>,
    #[serde(default)]
    records: Option<Table>,
}

#[derive(Serialize, Deserialize)]
struct DistinctPoints {
    /// One point after another.
    points: Vec<f64>,
    /// The rows that lie at point `i` are `rows[starts[i]..starts[i + 1]]`.
    rows: Vec<usize>,
    starts: Vec<usize>,
    spread: f64,
}

impl DistinctPoints {
    fn width(&self) -> usize {
        self.points.len().checked_div(self.starts.len().saturating_sub(1)).unwrap_or(0)
    }

    fn are_sound(&self, rows: usize) -> bool {
        let has_shape = self.width() > 0 && self.points.len() == self.width() * (self.starts.len() - 1);
        let has_starts =
            self.starts.is_sorted_by(|a, b| a < b) && self.starts.last() == Some(&self.rows.len());
        let has_rows = self.rows.len() == rows && self.rows.iter().all(|&row| row < rows);
        has_shape
            && has_starts
            && has_rows
            && is_measurable(&self.points)
            && self.spread.is_normal()
            && self.spread > 0.0
    }

    /// The search among the rows to `keep`, if there are any.
    fn index(&self, cohort: &Cohort, keep: impl Fn(usize) -> bool) -> Option<PointIndex> {
        let (mut cells, mut copies, mut masses) = (Vec::new(), Vec::new(), Vec::new());
        for (point, ends) in self.points.chunks_exact(self.width().max(1)).zip(self.starts.windows(2)) {
            let rows = Vec::from_iter(self.rows[ends[0]..ends[1]].iter().copied().filter(|&row| keep(row)));
            if !rows.is_empty() {
                cells.extend_from_slice(point);
                masses.push(rows.iter().map(|&row| cohort.weight(row)).sum());
                copies.push(rows);
            }
        }
        let matrix = Array2::from_shape_vec((copies.len(), self.width()), cells).ok()?;
        (!copies.is_empty()).then(|| PointIndex::new(matrix.view(), &masses).standing_for(&copies))
    }
}

impl From<Voters> for Form {
    fn from(voters: Voters) -> Self {
        let cohort = voters.outcomes.cohort();
        Self {
            index: voters.distinct_points(),
            ids: cohort.table().ids().to_vec(),
            weights: cohort.weights().map(<[_]>::to_vec),
            outcome: cohort.outcome().clone(),
            is_squared: voters.is_squared,
            patients: voters.outcomes.patients().map(<[_]>::to_vec),
            records: voters.records,
        }
    }
}

impl TryFrom<Form> for Voters {
    type Error = Error;

    fn try_from(Form { index, ids, weights, outcome, is_squared, patients, records }: Form) -> Result<Self> {
        let has_records = records.as_ref().is_none_or(|records| records.len() == ids.len());
        let is_sound = index.are_sound(ids.len()) && has_records && outcome.task() != Task::Survival;
        require_stored(is_sound, "points and outcomes")?;
        let outcomes = Outcomes::from_parts(ids, outcome, weights, patients, None)?;
        let (width, spread) = (index.width(), index.spread);
        Ok(Self {
            index: index.index(outcomes.cohort(), |_| true),
            width,
            spread,
            outcomes,
            is_squared,
            records,
        })
    }
}

fn is_measurable<'a>(point: impl IntoIterator<Item = &'a f64>) -> bool {
    point.into_iter().fold(true, |all, x| all & (x.abs() <= LARGEST_COORDINATE))
}
