//! What happened to similar patients under each treatment.

mod difference;

use std::collections::HashSet;

use sain_core::{
    Cohort, Configurable, Error, Labels, Outcome, Parameter, Prediction, Result, Run, Schema, Share, Table,
};
use serde::{Deserialize, Serialize};

use crate::casebook::{Casebook, Pool, Query, Voted, too_far};
use crate::settings::{Reach, Settings, settings_methods};
use crate::vote::Member;

pub use difference::{ArmDifference, Compared};

const DEFAULT_K: usize = 30;
const MOST_ARMS: usize = 20;
/// The caliper is chosen so that this share of the cohort's own patients find enough others within it.
const CALIPER_SHARE: f64 = 0.95;
const DIFFERENCES_LISTED: usize = 3;

/// For each value of a column, such as a treatment, the outcome among the nearest patients with that value.
///
/// This is no trial: see [`TreatmentComparison::CAVEAT`]. The column takes no part in the distance. Patients
/// beyond a caliper, which is learned from the cohort, are not similar, and an arm with nobody nearer abstains.
///
/// ```
/// use sain_core::{Column, Table, record};
/// use sain_infer::ByTreatment;
///
/// let table = Table::new([
///     Column::numeric("age", [60.0, 61.0, 62.0, 63.0, 64.0, 65.0, 20.0]),
///     Column::nominal("drug", ["new", "old", "new", "old", "new", "old", "none"]),
///     Column::nominal("died", ["no", "yes", "no", "yes", "yes", "yes", "no"]),
/// ])?;
/// let by_drug = ByTreatment::new("drug").reference("old").delta(0.1).fit(&table.labelled("died")?)?;
/// let found = by_drug.compare(&Table::from_records(&[record! { "age" => 62 }])?)?.remove(0);
/// let [old, new, none] = &found.arms[..] else { unreachable!() };
/// assert_eq!(old.prediction.class().map(|died| died.probability("yes")), Some(1.0));
/// assert_eq!(format!("{:.2}", new.differences[0].difference), "-0.67");
/// assert!(none.prediction.abstained().is_some());
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ByTreatment {
    settings: Settings,
    column: String,
    reference: Option<String>,
    times: Vec<f64>,
}

impl ByTreatment {
    /// Compares the values of `column`, each among its 30 nearest patients.
    pub fn new(column: impl Into<String>) -> Self {
        Self { settings: Settings::default(), column: column.into(), reference: None, times: Vec::new() }
            .k(DEFAULT_K)
    }

    settings_methods!();

    /// Sets the value that the others are compared with. The default is the first in the column's declared
    /// order, or else by number or alphabet.
    pub fn reference(self, value: impl Into<String>) -> Self {
        Self { reference: Some(value.into()), ..self }
    }

    /// Sets the times at which risks are compared. The default is the time by which half the events had come.
    pub fn at(self, times: impl IntoIterator<Item = f64>) -> Self {
        Self { times: times.into_iter().collect(), ..self }
    }

    /// Sets the time that life expectancy is restricted to. It is never past any arm's follow-up.
    pub fn horizon(mut self, horizon: f64) -> Self {
        self.settings.rules.horizon = Some(horizon);
        self
    }

    /// Prepares `cohort`, which has the column among its criteria. A record with no value there is in no arm.
    pub fn fit(&self, cohort: &Cohort) -> Result<FittedByTreatment> {
        self.check_parameters()?;
        if let Some(time) = self.times.iter().find(|time| !(time.is_finite() && **time >= 0.0)) {
            return Err(Error::parameter("a time", time, "finite and at least 0"));
        }
        let column = cohort.table().column(&self.column)?.name().to_owned();
        let arms = self.arms(cohort)?;
        let others = cohort.with_table(&cohort.table().retain(|other| other.name() != column))?;
        let mut book = Casebook::fit(&self.settings, &others)?;
        let (mut times, mut notes) = (self.times.clone(), book.notes());
        if let Outcome::Survival { times: followed, events } = cohort.outcome() {
            let last = |rows: &[usize]| rows.iter().map(|&row| followed[row]).fold(0.0, f64::max);
            let shared = arms.iter().map(|(_, rows)| last(rows)).fold(f64::INFINITY, f64::min);
            if book.rules.horizon.is_none_or(|horizon| horizon > shared) {
                book.rules.horizon = Some(shared);
                notes.push(format!(
                    "life expectancy is restricted to {shared}, where one arm's follow-up ends"
                ));
            }
            let mut ended =
                Vec::from_iter((0..cohort.len()).filter(|&row| events[row]).map(|row| followed[row]));
            ended.sort_unstable_by(f64::total_cmp);
            if times.is_empty() {
                times.extend(ended.get(ended.len() / 2).map(|time| time.min(shared)));
            }
        }
        let caliper = match book.rules.reach {
            Reach::Within(delta) => delta,
            Reach::Nearest(k) => caliper(&book, k.saturating_mul(2 * arms.len()))?,
        };
        let pool = |(value, rows): (String, Vec<usize>)| Ok((value, book.pool_of(&rows)?));
        let arms = arms.into_iter().map(pool).collect::<Result<_>>()?;
        Ok(FittedByTreatment {
            positive: cohort.outcome().positive_class(),
            book,
            column,
            arms,
            caliper,
            times,
            notes,
        })
    }

    /// Each value with its rows, the reference first.
    fn arms(&self, cohort: &Cohort) -> Result<Vec<(String, Vec<usize>)>> {
        let column = cohort.table().column(&self.column)?;
        let labels = column.to_labels();
        let mut arms = Vec::from_iter(labels.levels().iter().map(|value| (value.clone(), Vec::new())));
        for (row, code) in (0..labels.len()).filter_map(|row| Some((row, labels.code(row)?))) {
            arms[code].1.push(row);
        }
        arms.retain(|(_, rows)| !rows.is_empty());
        if !(2..=MOST_ARMS).contains(&arms.len()) {
            let problem = format!("it has {} values, and from 2 to {MOST_ARMS} can be compared", arms.len());
            return Err(Error::data(problem, "name a column of treatments, or group its values")
                .in_column(column.name()));
        }
        let numbers = column.numbers();
        let number = |rows: &[usize]| numbers.as_ref().map_or(0.0, |numbers| numbers[rows[0]]);
        arms.sort_by(|a, b| number(&a.1).total_cmp(&number(&b.1)).then_with(|| a.0.cmp(&b.0)));
        if let Some(reference) = &self.reference {
            let values = Vec::from_iter(arms.iter().map(|(value, _)| value.as_str()));
            let unknown =
                || Error::parameter("the reference", reference, format!("one of {}", values.join(", ")));
            let at = Labels::new([Some(reference)]).positions_in(&values)[0].ok_or_else(unknown)?;
            arms[..=at].rotate_right(1);
        }
        Ok(arms)
    }
}

/// The distance within which nearly every patient has `enough` others, or a quarter of a small cohort.
fn caliper(book: &Casebook, enough: usize) -> Result<f64> {
    let distances = book.distances_to_others(enough.min(book.outcomes.patient_count() / 4).max(1))?;
    let caliper = sain_stats::quantile(&distances, None, CALIPER_SHARE);
    Ok(if caliper.is_nan() { 1.0 } else { (caliper * 1000.0).ceil() / 1000.0 })
}

impl Configurable for ByTreatment {
    fn parameters() -> Vec<Parameter<Self>> {
        Settings::parameters(true, |it: &Self| &it.settings, |it, settings| Self { settings, ..it })
    }

    fn for_run(self, run: &Run) -> Self {
        Self { settings: self.settings.for_run(run), ..self }
    }
}

/// A fitted [`ByTreatment`].
#[derive(Clone, Debug)]
pub struct FittedByTreatment {
    book: Casebook,
    column: String,
    arms: Vec<(String, Pool)>,
    caliper: f64,
    /// Of two classes, the one whose risk is compared.
    positive: Option<usize>,
    times: Vec<f64>,
    notes: Vec<String>,
}

impl FittedByTreatment {
    /// The criteria that a query must have. The treatment is not among them.
    pub fn schema(&self) -> &Schema {
        self.book.metric().schema()
    }

    /// What the user should know about the fit.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// One comparison for each row of `queries`.
    pub fn compare(&self, queries: &Table) -> Result<Vec<TreatmentComparison>> {
        let queries = queries.conform(self.schema())?;
        let comparison = TreatmentComparison {
            column: self.column.clone(),
            caliper: self.caliper,
            arms: Vec::new(),
            caveat: TreatmentComparison::CAVEAT.into(),
        };
        let mut comparisons = vec![comparison; queries.len()];
        for (value, pool) in &self.arms {
            for (comparison, (prediction, likeness)) in
                comparisons.iter_mut().zip(self.answer(&queries, pool)?)
            {
                let differences = comparison.arms.first().map_or_else(Vec::new, |reference| {
                    difference::between(&prediction, &reference.prediction, self.positive, &self.times)
                });
                comparison.arms.push(Arm { value: value.clone(), prediction, likeness, differences });
            }
        }
        Ok(comparisons)
    }

    fn answer(&self, queries: &Table, pool: &Pool) -> Result<Vec<(Prediction, Option<Likeness>)>> {
        let batch = self.book.batch(queries.clone(), pool)?;
        let vote = |row: usize, mut members: Vec<Member>| {
            let nearest = members.first().map(|member| member.distance);
            members.retain(|member| member.distance <= sain_metric::rounded(self.caliper));
            let query = batch.query(row);
            let prediction = match (nearest, members.is_empty()) {
                (None, _) => None,
                (Some(nearest), true) => Some(Ok(Prediction::abstain(too_far(self.caliper, nearest)))),
                (Some(_), false) => Some(self.book.vote(query, &members, None)),
            };
            (Voted { prediction, nearest }, self.likeness(query, &members))
        };
        let found = self.book.find(&batch, self.book.rules.reach, |search| search, vote)?;
        let (votes, likenesses): (Vec<Voted>, Vec<_>) = found.into_iter().unzip();
        let with_likeness = |(mut prediction, likeness): (Prediction, Result<Option<Likeness>>)| {
            // That flag is set against the whole cohort, in which the nearest record is nearer than in one arm.
            prediction.flags.retain(|flag| *flag != sain_core::Flag::Unfamiliar);
            let likeness = likeness?.filter(|_| prediction.abstained().is_none());
            Ok((prediction, likeness))
        };
        self.book.qualify(&batch, votes)?.into_iter().zip(likenesses).map(with_likeness).collect()
    }

    fn likeness(&self, query: Query, members: &[Member]) -> Result<Option<Likeness>> {
        let Some(nearest) = members.first() else { return Ok(None) };
        let total: f64 = members.iter().map(|member| member.vote).sum();
        let (mut means, mut mean_distance) = (Vec::<Share>::new(), 0.0);
        for (member, shares) in members.iter().zip(self.book.shares(query, members, None)?) {
            if means.is_empty() {
                means.extend(shares.iter().map(|share| Share {
                    amount: 0.0,
                    from_missing: false,
                    ..share.clone()
                }));
            }
            // What is unknown is not a difference.
            for (mean, share) in means.iter_mut().zip(shares).filter(|(_, share)| !share.from_missing) {
                mean.amount += share.amount * member.vote / total;
            }
            mean_distance += member.distance * member.vote / total;
        }
        means.retain(|mean| mean.amount > 0.0);
        means.sort_by(|a, b| b.amount.total_cmp(&a.amount));
        means.truncate(DIFFERENCES_LISTED);
        let patients: HashSet<usize> =
            members.iter().map(|member| self.book.outcomes.patient(member.row)).collect();
        Ok(Some(Likeness {
            patients: patients.len(),
            nearest: nearest.distance,
            mean_distance,
            differs_in: means,
        }))
    }
}

/// What happened to the patients like one query, under each value of a column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TreatmentComparison {
    /// The column.
    pub column: String,
    /// Patients further from the query than this took no part.
    pub caliper: f64,
    /// An arm for each value. The first is the reference.
    pub arms: Vec<Arm>,
    /// [`Self::CAVEAT`], so that it goes wherever the figures go.
    pub caveat: String,
}

impl TreatmentComparison {
    /// What to say beside every comparison.
    pub const CAVEAT: &'static str = "This is not a trial. The treatments were chosen, not drawn by lot, so the \
        arms may differ in ways that were not recorded. A difference in outcome need not be the treatment's effect.";
}

/// The similar patients who had one value of the column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Arm {
    /// The value.
    pub value: String,
    /// What happened to them, or an abstention if nobody is near.
    pub prediction: Prediction,
    /// How like the query they are, unless the arm abstains.
    pub likeness: Option<Likeness>,
    /// This arm's figures less the reference's. There are none if either abstains.
    pub differences: Vec<ArmDifference>,
}

/// How like a query an arm's patients are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Likeness {
    /// How many took part.
    pub patients: usize,
    /// The distance to the nearest.
    pub nearest: f64,
    /// Their mean distance.
    pub mean_distance: f64,
    /// The known criteria that make up most of that mean, the largest first.
    pub differs_in: Vec<Share>,
}
