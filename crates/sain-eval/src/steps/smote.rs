use std::ops::Bound::{Excluded, Included};

use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;
use rayon::prelude::*;
use sain_core::{
    Cells, Cohort, Column, Configurable, DEFAULT_SEED, Error, Labels, Learner, Outcome, Parameter, RecordId,
    Result, Run, Table, Task,
};
use serde::{Deserialize, Serialize};

use sain_stats::Units;

/// Partners are sought among at most this many records of a class, which keeps the time linear.
const MOST_CANDIDATES: usize = 2048;
const MOST_MADE_UP: usize = 10_000_000;

/// SMOTE: tops up each smaller class with made-up records between a real one and a near one of
/// its class. It raises recall of rare classes and harms calibration.
///
/// Numbers are interpolated. Any other cell, and a number that either parent lacks, is copied from
/// the nearer parent, so categories and gaps come from the same class. Made-up records have
/// [synthetic ids](RecordId::is_synthetic), and count as the nearer parent's patient. The parents are
/// two different patients, unless the class has only one.
///
/// ```
/// use sain_core::{Column, Table};
/// let table = Table::new([
///     Column::numeric("age", [40.0, 45.0, 50.0, 55.0, 70.0, 80.0]),
///     Column::nominal("ill", ["no", "no", "no", "no", "yes", "yes"]),
/// ])?;
/// # let learner = ();
/// let balanced = sain_eval::Smote::new(learner).resample(&table.labelled("ill")?)?;
/// assert_eq!(balanced.len(), 8);
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Smote<L> {
    learner: L,
    k: usize,
    ratio: f64,
    seed: u64,
}

impl<L: Default> Default for Smote<L> {
    fn default() -> Self {
        Self::new(L::default())
    }
}

/// A made-up record, `position` of the way from one row to another.
struct Child {
    from: usize,
    to: usize,
    position: f64,
}

impl<L> Smote<L> {
    /// Fills every class to the size of the largest, with partners among the 5 nearest.
    pub fn new(learner: L) -> Self {
        Self { learner, k: 5, ratio: 1.0, seed: DEFAULT_SEED }
    }

    /// Sets how many of a record's nearest classmates can be its partner.
    pub fn k(self, k: usize) -> Self {
        Self { k, ..self }
    }

    /// Fills each class only to this share of the largest.
    pub fn ratio(self, ratio: f64) -> Self {
        Self { ratio, ..self }
    }

    /// Sets the seed.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The cohort followed by the made-up records. Never evaluate on it: evaluate this learner instead.
    pub fn resample(&self, cohort: &Cohort) -> Result<Cohort> {
        let Outcome::Classes(labels) = cohort.outcome() else {
            return Err(Error::unsupported("SMOTE", cohort.outcome().task()));
        };
        Smote { learner: (), k: self.k, ratio: self.ratio, seed: self.seed }.check_parameters()?;
        cohort.require(1)?;
        let patients = Units::of(cohort).0.of_row;
        let children = self.children(cohort.table(), labels, &patients)?;
        if children.is_empty() {
            return Ok(cohort.clone());
        }
        let nearer = children.iter().map(|child| if child.position < 0.5 { child.from } else { child.to });
        let nearer = Vec::from_iter((0..cohort.len()).chain(nearer));
        let column = |column: &Column| {
            let Cells::Numbers(numbers) = column.cells() else { return Ok(column.select(&nearer)) };
            let between = children.iter().zip(&nearer[cohort.len()..]).map(|(child, &nearer)| {
                let number = numbers[child.from] + child.position * (numbers[child.to] - numbers[child.from]);
                if number.is_finite() { number } else { numbers[nearer] }
            });
            Column::new(
                column.field().clone(),
                Cells::Numbers(numbers.iter().copied().chain(between).collect()),
            )
        };
        let known = cohort.table().ids();
        let first = known.iter().filter(|id| id.is_synthetic()).count() as u64;
        let ids = known.iter().copied().chain((first..).map(RecordId::synthetic).take(children.len()));
        let table = Table::new(cohort.table().columns().iter().map(column).collect::<Result<Vec<_>>>()?)?;
        cohort
            .select(&nearer)
            .with_table(&table.with_ids(ids)?)?
            .with_groups(nearer.iter().map(|&row| patients[row]).collect())
    }

    fn children(&self, table: &Table, labels: &Labels, patients: &[usize]) -> Result<Vec<Child>> {
        // Classes come in the order they first appear, so that their names play no part.
        let classes = Units::new(labels.codes().iter().map(|&code| code as usize)).members();
        let target = (classes.iter().map(Vec::len).max().unwrap_or(0) as f64 * self.ratio).round() as usize;
        if classes.iter().map(|rows| target.saturating_sub(rows.len())).sum::<usize>() > MOST_MADE_UP {
            return Err(Error::limit(MOST_MADE_UP as u64, "made-up records"));
        }
        let (mut children, mut rng) = (Vec::new(), sain_stats::stream(self.seed, 0));
        let spaces: Vec<Space> = table.columns().iter().filter_map(Space::of).collect();
        for rows in classes.into_iter().filter(|rows| rows.len() < target) {
            children.extend(self.top_up(rows, target, &spaces, patients, &mut rng));
        }
        Ok(children)
    }

    fn top_up(
        &self,
        mut rows: Vec<usize>,
        target: usize,
        spaces: &[Space],
        patients: &[usize],
        rng: &mut ChaCha8Rng,
    ) -> Vec<Child> {
        rows.shuffle(rng);
        let (wanted, candidates) = (target - rows.len(), &rows[..rows.len().min(MOST_CANDIDATES)]);
        let cells: Vec<Vec<f32>> =
            spaces.iter().map(|s| candidates.iter().map(|&row| s.cells[row]).collect()).collect();
        let k = self.k;
        let nearest = |&row: &usize| {
            let mut distances = vec![0.0; candidates.len()];
            spaces
                .iter()
                .zip(&cells)
                .for_each(|(space, cells)| space.add_distances(row, cells, &mut distances));
            let mut others: Vec<(u32, usize)> = (distances.iter().zip(candidates))
                .filter(|(_, other)| patients[**other] != patients[row])
                .map(|(distance, &other)| (distance.to_bits(), other))
                .collect();
            if others.len() > k {
                others.select_nth_unstable(k);
                others.truncate(k);
            }
            others.sort_unstable();
            others.into_iter().map(|pair| pair.1).collect::<Vec<_>>()
        };
        let partners: Vec<Vec<usize>> = rows[..rows.len().min(wanted)].par_iter().map(nearest).collect();
        let child = |(&from, partners): (&usize, &Vec<usize>)| {
            // The only patient of a class can only be copied.
            let to = if partners.is_empty() { from } else { partners[rng.random_range(0..partners.len())] };
            Child { from, to, position: rng.random() }
        };
        rows.iter().zip(&partners).cycle().take(wanted).map(child).collect()
    }
}

/// One scalar criterion, as cells whose difference, capped at 1, is their distance.
struct Space {
    /// Numbers in [0, 1], and categories 2 apart. A gap is a category of its own.
    cells: Vec<f32>,
}

impl Space {
    const GAP: f32 = -2.0;

    fn of(column: &Column) -> Option<Self> {
        let cells: Vec<f64> = match column.numbers() {
            Some(numbers) => {
                let [low, high] = [f64::min, f64::max].map(|end| numbers.iter().copied().fold(f64::NAN, end));
                numbers.iter().map(|x| (x - low) / (high - low).max(f64::MIN_POSITIVE)).collect()
            }
            None => column
                .labels()
                .map(|l| l.spread(&Vec::from_iter((0..l.levels().len()).map(|at| 2.0 * at as f64))))?,
        };
        Some(Self {
            cells: cells.into_iter().map(|x| if x.is_nan() { Self::GAP } else { x as f32 }).collect(),
        })
    }

    fn add_distances(&self, row: usize, others: &[f32], distances: &mut [f32]) {
        let own = self.cells[row];
        for (distance, other) in distances.iter_mut().zip(others) {
            let gap = (own - other).abs();
            *distance += if gap < 1.0 { gap } else { 1.0 };
        }
    }
}

impl<L: 'static> Configurable for Smote<L> {
    fn parameters() -> Vec<Parameter<Self>> {
        vec![
            Parameter::count(
                "smote-k",
                "The nearest classmates among which a record's partner is drawn",
                1..=MOST_CANDIDATES,
                |it: &Self| it.k,
                Self::k,
            ),
            Parameter::number(
                "smote-ratio",
                "The share of the largest class that the others are filled to",
                (Excluded(0.0), Included(1.0)),
                |it: &Self| it.ratio,
                Self::ratio,
            ),
        ]
    }

    fn for_run(self, run: &Run) -> Self {
        self.seed(run.seed)
    }
}

impl<L: Learner> Learner for Smote<L> {
    type Model = L::Model;

    fn fit(&self, cohort: &Cohort) -> Result<L::Model> {
        self.learner.fit(&self.resample(cohort)?)
    }

    fn supports(&self, task: Task) -> bool {
        task == Task::Classification && self.learner.supports(task)
    }
}
