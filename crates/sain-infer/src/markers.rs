//! The SAIN paper's tasks 4 to 6: exemplars, markers, alternative weights and their check.

use rayon::prelude::*;
use sain_core::{Column, Error, Record, Result, Table, Value};
use sain_encode::Metric;
use sain_stats::Patients;
use serde::{Deserialize, Serialize};

use crate::Ranked;
use crate::ranking::ranked;

/// Totals this close, relative to their size, are tied.
const TIE: f64 = 1e-9;

/// Finds the markers: the criteria in which the records lie furthest from an exemplar, a record
/// with the most desirable values. Outcomes play no part; [`Ranking`](crate::Ranking) uses them.
///
/// ```
/// use sain_core::{Column, Table};
/// let table = Table::new([
///     Column::numeric("chol", [180.0, 290.0, 300.0]),
///     Column::numeric("fitness", [9.0, 8.0, 1.0]),
/// ])?;
/// let found = sain_infer::Markers::new().low(["chol"]).high(["fitness"]).fit(&table)?;
/// assert_eq!(found.markers(), ["chol"]);
/// assert_eq!(found.exemplars[0].record.get("chol"), Some(&180.0.into()));
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Markers {
    low: Vec<String>,
    high: Vec<String>,
    exemplars: Vec<Record>,
    tolerance: f64,
    metric: Metric,
}

impl Default for Markers {
    fn default() -> Self {
        Self {
            low: Vec::new(),
            high: Vec::new(),
            exemplars: Vec::new(),
            tolerance: 2.0,
            metric: Metric::new(),
        }
    }
}

impl Markers {
    /// No direction or exemplar yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Names criteria whose least observed value is the desirable one.
    pub fn low<S: Into<String>>(mut self, criteria: impl IntoIterator<Item = S>) -> Self {
        self.low.extend(criteria.into_iter().map(Into::into));
        self
    }

    /// Names criteria whose greatest observed value is the desirable one.
    pub fn high<S: Into<String>>(mut self, criteria: impl IntoIterator<Item = S>) -> Self {
        self.high.extend(criteria.into_iter().map(Into::into));
        self
    }

    /// Adds an exemplar of your own. [`Self::low`] and [`Self::high`] fill in what it lacks, and
    /// its values for columns that are no criteria are dropped.
    pub fn exemplar(mut self, exemplar: Record) -> Self {
        self.exemplars.push(exemplar);
        self
    }

    /// Adds an exemplar for each row of a table. An empty cell has no desirable value.
    pub fn exemplars(self, table: &Table) -> Self {
        (0..table.len())
            .map(|row| table.retain(|it| !it.is_missing(row)).record(row))
            .fold(self, Self::exemplar)
    }

    /// Sets how many times greater or smaller than the given weight an alternative one may be
    /// before it is flagged. The default is 2.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    /// Sets the scales, the missing rule, and the given weights that are checked.
    pub fn metric(self, metric: Metric) -> Self {
        Self { metric, ..self }
    }

    /// Ranks the criteria that have a desirable value in every exemplar.
    pub fn fit(&self, table: &Table) -> Result<MarkerAnalysis> {
        if !(self.tolerance >= 1.0 && self.tolerance.is_finite()) {
            return Err(Error::parameter("the tolerance", self.tolerance, "finite and at least 1"));
        }
        if table.is_empty() {
            return Err(Error::too_few("there is no record to compare with an exemplar", "add records"));
        }
        let table = &table.identified()?;
        let (metric, exemplars) = (self.metric.fit(table)?, self.exemplar_table(table)?);
        let has_value = |at: &usize| exemplars.columns()[*at].missing_count() == 0;
        let (used, unused): (Vec<usize>, Vec<usize>) = (0..exemplars.columns().len()).partition(has_value);
        if used.is_empty() {
            let remedy = "say for which criteria low or high is desirable, or give an exemplar";
            return Err(Error::data("no criterion has a desirable value", remedy));
        }
        let name = |&at: &usize| exemplars.columns()[at].name();
        let (points, ideals) = (metric.encode(table)?, metric.encode(&exemplars)?);
        let people = Patients::new(table.len(), table.groups().as_deref()).shared_weights(None);
        let total = |criterion: usize, exemplar: usize| {
            let term =
                |row: usize| metric.term(criterion, ideals.get(exemplar), points.get(row)).unwrap_or(0.0);
            (0..points.len()).fold(0.0, |sum, row| sum + people[row] * term(row))
        };
        let of_exemplar = |row| used.par_iter().map(|&at| total(at, row)).collect();
        let totals: Vec<Vec<f64>> = metric.checked(|| Ok((0..exemplars.len()).map(of_exemplar).collect()))?;
        let mean = |at: usize| totals.iter().map(|each| each[at]).sum::<f64>() / totals.len() as f64;
        let ranking = ranked(used.iter().map(name).zip((0..used.len()).map(mean)));
        let shown = exemplars.retain(|column| column.missing_count() == 0);
        let exemplar = |(row, totals): (usize, &Vec<f64>)| Exemplar {
            record: shown.record(row),
            ranking: ranked(used.iter().map(name).zip(totals.iter().copied())),
        };
        let given = ranked(used.iter().map(|at| (name(at), metric.weights()[*at])));
        Ok(MarkerAnalysis {
            exemplars: totals.iter().enumerate().map(exemplar).collect(),
            check: WeightCheck::new(&ranking, &given, self.tolerance),
            ranking,
            left_out: unused.iter().map(|at| name(at).to_owned()).collect(),
        })
    }

    /// A row per exemplar, with the table's criteria; a cell with no desirable value is missing.
    fn exemplar_table(&self, table: &Table) -> Result<Table> {
        let criteria = table.criteria();
        let mut extremes = Record::default();
        for (names, sign) in [(&self.low, 1.0), (&self.high, -1.0)] {
            for name in names {
                let column = criteria.column(name)?;
                if sign < 0.0 && self.low.iter().any(|low| low.eq_ignore_ascii_case(name)) {
                    return Err(
                        Error::data("both low and high are called desirable", "choose one").in_column(name)
                    );
                }
                extremes = extremes.with(column.name(), extreme(column, sign)?);
            }
        }
        let mut exemplars = vec![extremes; self.exemplars.len().max(1)];
        for (full, given) in exemplars.iter_mut().zip(&self.exemplars) {
            for (name, value) in given.iter().filter(|(_, value)| !value.is_missing()) {
                *full = std::mem::take(full).with(table.column(name)?.name(), value.clone());
            }
        }
        let column = |column: &Column| {
            let values =
                exemplars.iter().map(|exemplar| exemplar.get(column.name()).cloned().unwrap_or_default());
            Column::from_values(column.field().clone(), values)
        };
        Table::new(criteria.columns().iter().map(column).collect::<Result<Vec<_>>>()?)
    }
}

/// The value that is least once multiplied by `sign`.
fn extreme(column: &Column, sign: f64) -> Result<Value> {
    let unordered = || {
        let problem = format!("a {} criterion has no low or high", column.kind());
        Error::data(problem, "give its desirable value in an exemplar").in_column(column.name())
    };
    let numbers = column.numbers().ok_or_else(unordered)?;
    let known = (0..numbers.len()).filter(|&row| !numbers[row].is_nan());
    let row = known.min_by(|&a, &b| (sign * numbers[a]).total_cmp(&(sign * numbers[b])));
    Ok(row.map(|row| column.get(row)).unwrap_or_default())
}

fn leaders(ranking: &[Ranked]) -> Vec<&str> {
    let tied = ranking.iter().take_while(|entry| entry.score >= ranking[0].score * (1.0 - TIE));
    tied.map(|entry| entry.criterion.as_str()).collect()
}

/// What [`Markers`] finds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MarkerAnalysis {
    /// The criteria by their total distance from the exemplar, or its mean over several. Their
    /// [weights](Ranked::weight) are the paper's alternative weights.
    pub ranking: Vec<Ranked>,
    /// Each exemplar, with the ranking that it gives alone.
    pub exemplars: Vec<Exemplar>,
    /// The alternative weights against the given ones.
    pub check: WeightCheck,
    /// The criteria that have no desirable value, and so no rank.
    pub left_out: Vec<String>,
}

impl MarkerAnalysis {
    /// The criterion with the greatest total, and any tied with it.
    pub fn markers(&self) -> Vec<&str> {
        leaders(&self.ranking)
    }
}

/// The markers and the supervised ranking, whichever were asked for. It serialises as the JSON of `sain markers`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct MarkerAnswer {
    /// The criterion furthest from the exemplar, and any tied with it.
    pub markers: Option<Vec<String>>,
    /// What [`Markers`] found.
    pub exemplar: Option<MarkerAnalysis>,
    /// What [`Ranking`](crate::Ranking) found.
    pub supervised: Option<Vec<Ranked>>,
}

impl MarkerAnswer {
    /// The two results together.
    pub fn new(exemplar: Option<MarkerAnalysis>, supervised: Option<Vec<Ranked>>) -> Self {
        let markers = exemplar.as_ref().map(|it| it.markers().into_iter().map(str::to_owned).collect());
        Self { markers, exemplar, supervised }
    }

    /// What the user should know.
    pub fn notes(&self) -> Vec<String> {
        let left_out =
            self.exemplar.iter().map(|it| it.left_out.join(", ")).filter(|names| !names.is_empty());
        left_out.map(|names| format!("not ranked, as they have no desirable value: {names}")).collect()
    }
}

/// A record with the most desirable values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exemplar {
    /// Its values.
    pub record: Record,
    /// The criteria by the records' total distance from it.
    pub ranking: Vec<Ranked>,
}

impl Exemplar {
    /// The criterion with the greatest total, and any tied with it.
    pub fn markers(&self) -> Vec<&str> {
        leaders(&self.ranking)
    }
}

/// Alternative weights against given ones. A large gap questions the data, the exemplar or the given weights.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WeightCheck {
    /// Each ranked criterion, in the ranking's order.
    pub criteria: Vec<WeightGap>,
    /// The share of all weight that would have to move to turn one set into the other, from 0 to 1.
    pub overall: f64,
    /// Whether more than a quarter of it would.
    pub is_large: bool,
}

impl WeightCheck {
    const LARGE: f64 = 0.25;

    fn new(alternative: &[Ranked], given: &[Ranked], tolerance: f64) -> Self {
        let given: std::collections::HashMap<&str, f64> =
            given.iter().map(|e| (&*e.criterion, e.weight)).collect();
        let gap = |entry: &Ranked| {
            let (given, alternative) = (given[entry.criterion.as_str()], entry.weight);
            let is_large = given.max(alternative) > given.min(alternative) * tolerance * (1.0 + TIE);
            WeightGap { criterion: entry.criterion.clone(), given, alternative, is_large }
        };
        let criteria: Vec<WeightGap> = alternative.iter().map(gap).collect();
        let overall = criteria.iter().map(|gap| (gap.given - gap.alternative).abs()).sum::<f64>() / 2.0;
        Self { criteria, overall, is_large: overall > Self::LARGE }
    }
}

/// One criterion's two weights, each as a share among the ranked criteria.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WeightGap {
    /// The criterion's name.
    pub criterion: String,
    /// The metric's weight.
    pub given: f64,
    /// The weight from the exemplars.
    pub alternative: f64,
    /// Whether they differ by more than the [tolerance](Markers::tolerance).
    pub is_large: bool,
}
