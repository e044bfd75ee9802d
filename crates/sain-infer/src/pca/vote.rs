//! The vote among the nearest rows of a numeric matrix.

use std::sync::Arc;

use ndarray::ArrayView2;
use sain_core::{
    ClassEstimate, Cohort, Error, Neighbour, NumberEstimate, Outcome, Prediction, RecordId, Result, Task,
};
use serde::{Deserialize, Serialize};

use super::nearest::{Near, PointIndex, TIE, kth};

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
/// and a row of weight 2 fills two places. A prediction lists at most k neighbours, with the distance
/// `d / (d + s)` in [0, 1], where `s` is the root mean square distance between two records.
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
pub struct Voters {
    index: PointIndex,
    ids: Vec<RecordId>,
    weights: Vec<f64>,
    outcome: Outcome,
    classes: Arc<[String]>,
    is_squared: bool,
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
        let classes = match cohort.outcome() {
            Outcome::Classes(labels) => labels.levels().into(),
            Outcome::Numbers(_) => Arc::default(),
            Outcome::Survival { .. } => return Err(Error::unsupported("a neighbour vote", Task::Survival)),
        };
        let weights: Vec<f64> = (0..cohort.len()).map(|row| cohort.weight(row)).collect();
        let (ids, outcome) = (cohort.table().ids().to_vec(), cohort.outcome().clone());
        Ok(Self {
            index: PointIndex::new(points, &weights),
            ids,
            weights,
            outcome,
            classes,
            is_squared: false,
        })
    }

    /// Takes the squared Euclidean distance as the distance, as Spearman's is between unit rank vectors.
    pub(super) fn squared(self, is_squared: bool) -> Self {
        Self { is_squared, ..self }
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
        if queries.ncols() != self.index.width() {
            let expected = format!("{}, as for the voters", self.index.width());
            return Err(Error::parameter("the number of columns", queries.ncols(), expected));
        }
        let Some(&most) = ks.iter().max() else { return Ok(Vec::new()) };
        let queries = queries.as_standard_layout();
        let points = || queries.as_slice().unwrap_or_default().chunks_exact(self.index.width());
        let measurable: Vec<&[f64]> = points().filter(|&point| is_measurable(point)).collect();
        let votes = |found: &[Near]| Vec::from_iter(ks.iter().map(|&k| self.vote(found, k, ballot)));
        let mut answers = self.index.search(&measurable, most as f64, votes).into_iter();

        let mut by_k = vec![Vec::new(); ks.len()];
        let too_far = || vec![Prediction::abstain("a value is missing, or too large to measure"); ks.len()];
        for point in points() {
            let answer = is_measurable(point).then(|| answers.next()).flatten().unwrap_or_else(too_far);
            by_k.iter_mut().zip(answer).for_each(|(predictions, prediction)| predictions.push(prediction));
        }
        Ok(by_k)
    }

    fn distance(&self, squared: f64) -> f64 {
        if self.is_squared { squared } else { squared.sqrt() }
    }

    /// The records within the k-th place.
    fn seats(&self, found: &[Near], k: usize, ballot: Ballot) -> Vec<Seat> {
        let kth = kth(found, k as f64).or(found.last().map(|near| near.squared)).unwrap_or(0.0);
        let slack = TIE * kth;
        let inside = found.partition_point(|near| near.squared < kth - slack);
        let found = &found[..found.partition_point(|near| near.squared <= kth + slack)];
        let mass = |part: &[Near]| part.iter().map(|near| near.mass).sum::<f64>();
        let tied_share = ((k as f64 - mass(&found[..inside])) / mass(&found[inside..])).min(1.0);

        let is_exact = |near: &Near| near.squared == 0.0;
        let mut seats = Vec::with_capacity(found.len());
        for (place, near) in found.iter().enumerate() {
            let distance = self.distance(near.squared);
            let closeness = match ballot {
                Ballot::Equal => 1.0,
                Ballot::InverseSquare if is_exact(&found[0]) => f64::from(is_exact(near)),
                Ballot::InverseSquare => (self.distance(found[0].squared) / distance).powi(2),
            };
            let share = if place < inside { 1.0 } else { tied_share };
            seats.extend(self.index.rows_of(near.point).iter().map(|&row| {
                let places = share * self.weights[row];
                Seat { row, distance, places, vote: places * closeness }
            }));
        }
        seats
    }

    fn vote(&self, found: &[Near], k: usize, ballot: Ballot) -> Prediction {
        let mut seats = self.seats(found, k, ballot);
        let total: f64 = seats.iter().map(|seat| seat.vote).sum();
        let mut prediction = match &self.outcome {
            Outcome::Classes(labels) => {
                let (mut votes, mut counts) = (vec![0.0; self.classes.len()], vec![0.0; self.classes.len()]);
                for seat in &seats {
                    let class = labels.codes()[seat.row] as usize;
                    votes[class] += seat.vote;
                    counts[class] += seat.places;
                }
                votes.iter_mut().for_each(|vote| *vote /= total);
                let estimate = ClassEstimate::new(Arc::clone(&self.classes), votes);
                Prediction::from(ClassEstimate { counts: Some(counts), ..estimate })
            }
            Outcome::Numbers(numbers) | Outcome::Survival { times: numbers, .. } => {
                let value = seats.iter().map(|seat| seat.vote / total * numbers[seat.row]).sum();
                Prediction::from(NumberEstimate { value, interval: None })
            }
        };
        let concentration: f64 =
            seats.iter().map(|seat| (seat.vote / total).powi(2) / self.weights[seat.row]).sum();
        prediction.support = Some(concentration.recip());

        seats.sort_by(|a, b| a.distance.total_cmp(&b.distance).then(a.row.cmp(&b.row)));
        let typical = self.distance(self.index.spread().powi(2));
        let neighbour = |seat: &Seat| Neighbour {
            id: self.ids[seat.row],
            // This form of d / (d + s) rounds monotonically, so the neighbours stay in order.
            distance: 1.0 / (1.0 + typical / seat.distance),
            outcome: self.outcome.get(seat.row),
            weight: seat.vote / total,
            contribution: None,
            shares: Vec::new(),
        };
        prediction.neighbours = seats.iter().take(k).map(neighbour).collect();
        prediction
    }
}

/// One record's part in a vote.
struct Seat {
    row: usize,
    distance: f64,
    /// How many of the k places it fills.
    places: f64,
    vote: f64,
}

fn is_measurable<'a>(point: impl IntoIterator<Item = &'a f64>) -> bool {
    point.into_iter().fold(true, |all, x| all & (x.abs() <= LARGEST_COORDINATE))
}
