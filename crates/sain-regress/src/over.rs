use sain_core::{
    Cohort, DEFAULT_SEED, Error, Learner, Model, Outcome, Prediction, Progress, Result, Schema, Stored,
    Table, Task,
};
use sain_stats::{Moments, check_level, stream};
use serde::{Deserialize, Serialize};

use crate::Form;
use crate::doubling::{dealt, pairs};
use crate::validation::{Margin, Split, Validation, targets};

const MOST_ANCHORS: usize = 256;
const MOST_PAIRS: usize = 10_000_000;
const QUERIES_PER_BATCH: usize = 32;

/// Input doubling over any regressor, which sees each criterion twice: as `NAME (first)` and
/// `NAME (second)`. It is fitted once more for each inner fold, to find the prediction interval.
///
/// A regressor that tunes itself is told to hold pairs out by their first row. Their second rows
/// still overlap, so prefer one with fixed settings.
///
/// ```
/// use sain_core::{Column, Learner, Model, Table, Target, record};
/// use sain_regress::{InputDoubling, Rbf};
///
/// let table = Table::new([Column::numeric("dose", [1.0, 2.0, 4.0]), Column::numeric("level", [3.0, 5.0, 9.0])])?;
/// let line = Rbf::paper().centres(0).linear(true).linear_penalty(0.0);
/// let model = InputDoubling::over(line).fit(&table.cohort(&Target::numbers("level"))?)?;
/// assert!(model.predict_one(&record! { "dose" => 3 })?.number().is_some_and(|level| (level.value - 7.0).abs() < 1e-9));
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DoublingOver<L> {
    learner: L,
    form: Form,
    pairs: usize,
    level: f64,
    seed: u64,
    #[serde(skip)]
    progress: Progress,
}

impl<L: Learner> DoublingOver<L> {
    pub(crate) fn new(learner: L) -> Self {
        Self {
            learner,
            form: Form::default(),
            pairs: 20_000,
            level: 0.95,
            seed: DEFAULT_SEED,
            progress: Progress::default(),
        }
    }

    /// Sets the form.
    pub fn form(self, form: Form) -> Self {
        Self { form, ..self }
    }

    /// Sets the most pairs to train on; past it they are sampled. The default is 20,000.
    pub fn pairs(self, pairs: usize) -> Self {
        Self { pairs, ..self }
    }

    /// Sets the level of the prediction intervals. The default is 0.95.
    pub fn level(self, level: f64) -> Self {
        Self { level, ..self }
    }

    /// Seeds the sampling of pairs and the inner folds. The regressor keeps its own seed.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Reports each inner fold, then the last fit.
    pub fn progress(self, progress: Progress) -> Self {
        Self { progress, ..self }
    }

    fn fit_pairs(&self, cohort: &Cohort) -> Result<Differences<L::Model>> {
        let (y, table) = (targets(cohort, "input-doubling")?, cohort.table());
        let mut random = stream(self.seed, 0);
        let pairs = pairs(cohort.len(), self.pairs, &mut random);
        let (first, second): (Vec<usize>, Vec<usize>) = pairs.iter().copied().unzip();
        let differences = Outcome::Numbers(pairs.iter().map(|&(i, k)| y[i] - y[k]).collect());
        let groups = first.iter().map(|&row| cohort.groups().map_or(row, |groups| groups[row])).collect();
        let mut doubled =
            Cohort::new(&side_by_side(&table.select(&first), &table.select(&second))?, differences)?
                .with_groups(groups)?;
        if let Some(weights) = cohort.weights() {
            doubled = doubled.with_weights(pairs.iter().map(|&(i, k)| weights[i] * weights[k]).collect())?;
        }
        let kept = dealt(cohort.len(), MOST_ANCHORS.min(cohort.len()), &mut random);
        Ok(Differences {
            model: self.learner.fit(&doubled)?,
            form: self.form,
            anchors: table.select(&kept).renumbered(),
            outcomes: kept.iter().map(|&row| (y[row], cohort.weight(row))).collect(),
        })
    }
}

fn side_by_side(first: &Table, second: &Table) -> Result<Table> {
    let mut columns = Vec::new();
    for (table, side) in [(first, "first"), (second, "second")] {
        for column in table.columns() {
            let mut field = column.field().clone();
            field.name = format!("{} ({side})", field.name);
            columns.push(column.with_field(field)?);
        }
    }
    Table::new(columns)
}

impl<L: Learner> Learner for DoublingOver<L> {
    type Model = DoublingOverModel<L::Model>;

    fn fit(&self, cohort: &Cohort) -> Result<Self::Model> {
        check_level(self.level)?;
        if !(1..=MOST_PAIRS).contains(&self.pairs) {
            return Err(Error::parameter("pairs", self.pairs, format!("from 1 to {MOST_PAIRS}")));
        }
        let y = targets(cohort, "input-doubling")?;
        let validation = Validation::new(cohort, self.seed);
        let (mut residuals, steps) = (Vec::new(), validation.splits.len() + 1);
        for (fold, Split { train, test }) in validation.splits.iter().enumerate() {
            let values = self.fit_pairs(&cohort.select(train))?.values(&cohort.table().select(test))?;
            residuals.extend(test.iter().zip(values).map(|(&row, value)| y[row] - value));
            self.progress.report(fold + 1, steps)?;
        }
        let differences = self.fit_pairs(cohort)?;
        self.progress.report(steps, steps)?;
        Ok(DoublingOverModel {
            schema: cohort.table().schema(),
            differences,
            margin: validation.margin(residuals, cohort, self.level),
        })
    }

    fn supports(&self, task: Task) -> bool {
        task == Task::Regression && self.learner.supports(task)
    }
}

/// A model of the difference between two rows' outcomes, and the rows that a query is compared with.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Differences<M> {
    model: M,
    form: Form,
    anchors: Table,
    /// Each anchor's outcome and weight.
    outcomes: Vec<(f64, f64)>,
}

impl<M: Model> Differences<M> {
    /// NaN where the regressor abstains on the query's pair with every anchor.
    fn values(&self, queries: &Table) -> Result<Vec<f64>> {
        let difference = |first: &Table, second: &Table| -> Result<Vec<f64>> {
            let answers = self.model.predict(&side_by_side(first, second)?)?;
            Ok(answers.iter().map(|answer| answer.number().map_or(f64::NAN, |number| number.value)).collect())
        };
        let (mut values, count) = (Vec::new(), self.anchors.len());
        for batch in Vec::from_iter(0..queries.len()).chunks(QUERIES_PER_BATCH) {
            let (own, others): (Vec<usize>, Vec<usize>) =
                batch.iter().flat_map(|&query| (0..count).map(move |anchor| (query, anchor))).unzip();
            let (own, others) = (queries.select(&own), self.anchors.select(&others));
            let mut gaps = difference(&own, &others)?;
            if self.form == Form::Additive {
                gaps.iter_mut()
                    .zip(difference(&others, &own)?)
                    .for_each(|(gap, back)| *gap = (*gap - back) / 2.0);
            }
            for gaps in gaps.chunks(count) {
                let mut estimates = Moments::default();
                let answered = gaps.iter().zip(&self.outcomes).filter(|(gap, _)| !gap.is_nan());
                answered.for_each(|(gap, (outcome, weight))| estimates.add(outcome + gap, *weight));
                values.push(estimates.mean());
            }
        }
        Ok(values)
    }
}

sain_stats::stored_struct! {
    /// A fitted [`DoublingOver`]. It holds up to 256 training rows to compare queries with.
    #[derive(Clone, Debug)]
    pub struct DoublingOverModel<M> {
        schema: Schema,
        differences: Differences<M>,
        margin: Margin,
    }
}

impl<M: Stored> Stored for DoublingOverModel<M> {}

impl<M> DoublingOverModel<M> {
    fn is_sound(&self) -> bool {
        let Differences { anchors, outcomes, .. } = &self.differences;
        !outcomes.is_empty() && anchors.len() == outcomes.len()
    }
}

impl<M: Model> Model for DoublingOverModel<M> {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn predict(&self, queries: &Table) -> Result<Vec<Prediction>> {
        let queries = queries.conform(&self.schema)?;
        let answer = |(row, value): (usize, f64)| match value {
            _ if queries.is_blank(row) => Prediction::blank(),
            _ if value.is_nan() => {
                Prediction::abstain("the regressor abstains on every pair with this query")
            }
            _ => self.margin.around(value),
        };
        Ok(self.differences.values(&queries)?.into_iter().enumerate().map(answer).collect())
    }

    fn notes(&self) -> Vec<String> {
        self.margin.notes()
    }
}
