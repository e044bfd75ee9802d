use std::borrow::Cow;

use ndarray::Array2;
use rayon::prelude::*;
use sain_core::{Cells, Column, Error, Field, Flag, Kind, Prediction, Result, Role, Schema, Table};
use serde::{Deserialize, Serialize};

use crate::dictionary::Dictionary;
use crate::rich::RichCriterion;

/// Only a criterion's most frequent categories get a column, so that the matrix stays narrow.
const MOST_CATEGORIES: usize = 100;
/// Features of signals, images and text take their centres and spreads from about this many rows.
const FEATURE_SAMPLE: usize = 2000;
/// Numbers are filled this many rows at a time, so that the writes stay in the cache.
const ROW_BAND: usize = 64;

/// How [`Dense`] scales numbers. Indicators of categories stay 0 or 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Scaling {
    /// To mean 0 and standard deviation 1, with n − 1.
    #[default]
    Standard,
    /// From the least training value at 0 to the greatest at 1.
    Unit,
    /// Not at all.
    None,
}

/// Turns a mixed table with gaps into a matrix of finite numbers.
///
/// A missing number becomes the training median, beside an indicator if the training column had
/// gaps. Each of a criterion's 100 most frequent categories gets an indicator, as does a gap; a
/// criterion with two categories and no gap gets one. Signals, images and text give their features.
///
/// ```
/// use sain_core::{Column, Table};
/// use sain_encode::{Dense, Scaling};
///
/// let table = Table::new([Column::numeric("age", [40.0, f64::NAN, 80.0])])?;
/// let dense = Dense::new().scaling(Scaling::None).fit(&table)?;
/// assert_eq!(dense.transform(&table)?.row(1).to_vec(), [60.0, 1.0]);
/// assert_eq!(dense.names(), ["age", "age is missing"]);
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Dense {
    scaling: Scaling,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Affine {
    centre: f64,
    spread: f64,
}

impl Affine {
    fn fit(scaling: Scaling, values: impl ExactSizeIterator<Item = f64> + Clone) -> Result<Self> {
        let count = values.len() as f64;
        let scaling = if count == 0.0 { Scaling::None } else { scaling };
        let (low, high) = values
            .clone()
            .take_while(|_| scaling != Scaling::None)
            .fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), x| (low.min(x), high.max(x)));
        let (centre, spread) = match scaling {
            Scaling::None => (0.0, 1.0),
            _ if low == high => (low, 1.0),
            Scaling::Unit => (low, high - low),
            Scaling::Standard => {
                let mean = values.clone().sum::<f64>() / count;
                (mean, (values.map(|x| (x - mean).powi(2)).sum::<f64>() / (count - 1.0)).sqrt())
            }
        };
        match centre.is_finite() && spread.is_normal() {
            true => Ok(Self { centre, spread }),
            false => {
                Err(Error::data("the values cannot be scaled", "mend the extreme ones, or change the unit"))
            }
        }
    }

    /// The bound keeps sums of squares finite however wild a query is.
    fn apply(self, x: f64) -> f64 {
        ((x - self.centre) / self.spread).clamp(-1e100, 1e100)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Values {
    Number {
        fill: f64,
        affine: Affine,
        range: (f64, f64),
    },
    Categories {
        indicated: Dictionary,
        seen: Dictionary,
    },
    Features {
        criterion: Box<RichCriterion>,
        fills: Vec<f64>,
        affines: Vec<Affine>,
    },
    /// A signal, image or text in a fit that is for the flags alone.
    Unencoded,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Part {
    values: Values,
    marks_gaps: bool,
}

impl Dense {
    /// Standardises numbers.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how numbers are scaled.
    pub fn scaling(self, scaling: Scaling) -> Self {
        Self { scaling }
    }

    /// Learns the medians, scales and categories of the table's criteria.
    pub fn fit(&self, table: &Table) -> Result<FittedDense> {
        FittedDense::of_parts(table, |column| self.part(column))
    }

    fn part(&self, column: &Column) -> Result<Part> {
        let marks_gaps = column.missing_count() > 0;
        let values = match (column.numbers().filter(|_| column.kind() != &Kind::Boolean), column.labels()) {
            (Some(numbers), _) => {
                let fill = median(&numbers);
                let filled = numbers.iter().map(|&x| if x.is_nan() { fill } else { x });
                let range = filled.clone().fold((fill, fill), |(low, high), x| (low.min(x), high.max(x)));
                Values::Number { fill, affine: Affine::fit(self.scaling, filled)?, range }
            }
            (None, Some(labels)) => {
                let mut levels: Vec<(usize, &String)> =
                    labels.counts().into_iter().zip(labels.levels()).collect();
                levels.sort_by(|a, b| b.0.cmp(&a.0).then(a.1.cmp(b.1)));
                let mut kept: Vec<String> =
                    levels.iter().take(MOST_CATEGORIES).map(|level| level.1.clone()).collect();
                kept.sort();
                let [mut indicated, mut seen] =
                    [(); 2].map(|()| Dictionary::new(column.kind() == &Kind::Boolean));
                indicated.extend(&kept[usize::from(kept.len() == 2 && !marks_gaps)..]);
                seen.extend(labels.levels());
                Values::Categories { indicated, seen }
            }
            (None, None) => {
                let criterion = Box::new(RichCriterion::fit(column)?);
                let rows = (0..column.len()).step_by(column.len().div_ceil(FEATURE_SAMPLE).max(1));
                let sample: Vec<Vec<f64>> =
                    features(&criterion, column, rows.collect())?.into_iter().flatten().collect();
                let feature = |at: usize| sample.iter().map(move |row| row[at]);
                let each = 0..criterion.feature_count();
                let fills =
                    each.clone().map(|at| feature(at).sum::<f64>() / sample.len().max(1) as f64).collect();
                let affines = each.map(|at| Affine::fit(self.scaling, feature(at))).collect::<Result<_>>()?;
                Values::Features { criterion, fills, affines }
            }
        };
        Ok(Part { values, marks_gaps })
    }
}

/// Each row's code, which is negative for a category that `dictionary` lacks, and NaN for a gap.
fn codes(dictionary: &Dictionary, column: &Column) -> Vec<f64> {
    let labels = column.to_labels();
    labels.spread(&Vec::from_iter(labels.levels().iter().map(|level| dictionary.code(level))))
}

fn median(numbers: &[f64]) -> f64 {
    let mut known = numbers.to_vec();
    known.retain(|x| !x.is_nan());
    let count = known.len();
    if count == 0 {
        return 0.0;
    }
    let (lower, &mut middle, _) = known.select_nth_unstable_by(count / 2, f64::total_cmp);
    if count % 2 == 1 { middle } else { lower.iter().copied().fold(f64::MIN, f64::max).midpoint(middle) }
}

fn features(criterion: &RichCriterion, column: &Column, rows: Vec<usize>) -> Result<Vec<Option<Vec<f64>>>> {
    let of_row = |row: usize| {
        let encoded = (!column.is_missing(row)).then(|| criterion.encode(&column.get(row))).transpose();
        Ok(encoded
            .map_err(|error| error.in_row(row).in_column(column.name()))?
            .map(|words| criterion.features(&words)))
    };
    rows.into_par_iter().map(of_row).collect::<Vec<Result<_>>>().into_iter().collect()
}

impl Part {
    fn width(&self) -> usize {
        usize::from(self.marks_gaps)
            + match &self.values {
                Values::Number { .. } => 1,
                Values::Categories { indicated, .. } => indicated.labels().len(),
                Values::Features { affines, .. } => affines.len(),
                Values::Unencoded => 0,
            }
    }

    /// Whether a stored part can encode a column of this kind.
    fn suits(&self, kind: &Kind) -> bool {
        match &self.values {
            Values::Categories { indicated, .. } => indicated.labels().iter().all(Option::is_some),
            Values::Features { criterion, fills, affines } => {
                !kind.holds_numbers() && [fills.len(), affines.len()] == [criterion.feature_count(); 2]
            }
            Values::Number { .. } | Values::Unencoded => true,
        }
    }

    /// Calls `set(row, column within this part, value)` for each cell that may not be 0, numbers apart.
    fn fill(&self, column: &Column, mut set: impl FnMut(usize, usize, f64)) -> Result<()> {
        match &self.values {
            Values::Number { .. } | Values::Unencoded => {}
            Values::Categories { indicated, .. } => {
                let cells = codes(indicated, column).into_iter().enumerate();
                cells.filter(|&(_, code)| code >= 0.0).for_each(|(row, code)| set(row, code as usize, 1.0));
            }
            Values::Features { criterion, fills, affines } => {
                for (row, features) in
                    features(criterion, column, (0..column.len()).collect())?.iter().enumerate()
                {
                    let cells = features.as_ref().unwrap_or(fills).iter().zip(affines).enumerate();
                    cells.for_each(|(at, (&x, affine))| set(row, at, affine.apply(x)));
                }
            }
        }
        if self.marks_gaps {
            (0..column.len())
                .filter(|&row| column.is_missing(row))
                .for_each(|row| set(row, self.width() - 1, 1.0));
        }
        Ok(())
    }
}

/// What one column of a [`FittedDense`]'s matrix holds of its criterion.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DenseColumn<'a> {
    /// Its number, less `centre` and divided by `spread`.
    Number {
        /// The value that becomes 0.
        centre: f64,
        /// The difference that becomes 1.
        spread: f64,
        /// The value that a gap is given.
        fill: f64,
    },
    /// 1 where it has this category.
    Category(&'a str),
    /// This feature of a signal, image or text.
    Feature(usize),
    /// 1 where it is missing.
    Gap,
}

/// A fitted [`Dense`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "StoredDense")]
pub struct FittedDense {
    schema: Schema,
    parts: Vec<Part>,
    #[serde(skip_serializing)]
    sources: Vec<usize>,
}

#[derive(Deserialize)]
struct StoredDense {
    schema: Schema,
    parts: Vec<Part>,
}

impl TryFrom<StoredDense> for FittedDense {
    type Error = Error;

    fn try_from(StoredDense { schema, parts }: StoredDense) -> Result<Self> {
        let fields = schema.fields();
        if parts.len() != fields.len()
            || !parts.iter().zip(fields).all(|(part, field)| part.suits(&field.kind))
        {
            return Err(Error::data("the matrix's columns do not fit its criteria", "fit the model again"));
        }
        let sources =
            parts.iter().enumerate().flat_map(|(at, part)| std::iter::repeat_n(at, part.width())).collect();
        Ok(Self { schema, parts, sources })
    }
}

impl FittedDense {
    fn of_parts(table: &Table, part: impl Fn(&Column) -> Result<Part> + Sync) -> Result<Self> {
        let criteria = Vec::from_iter(table.columns().iter().filter(|it| it.field().role == Role::Criterion));
        let fit = |column: &&Column| part(column).map_err(|error| error.in_column(column.name()));
        let parts: Vec<Result<Part>> = criteria.par_iter().map(fit).collect();
        let schema = criteria.iter().map(|column| column.field().clone()).collect();
        StoredDense { schema, parts: parts.into_iter().collect::<Result<_>>()? }.try_into()
    }

    /// Learns only what [`Self::qualify`] needs, for a model that has no use for the matrix.
    pub fn for_flags(table: &Table) -> Result<Self> {
        Self::of_parts(table, |column| match column.cells() {
            Cells::Values(_) => Ok(Part { values: Values::Unencoded, marks_gaps: false }),
            _ => Dense::new().scaling(Scaling::None).part(column),
        })
    }

    /// The number of columns of the matrix.
    pub fn width(&self) -> usize {
        self.sources.len()
    }

    /// The criteria that a table must have.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// For each column of the matrix, the position of its criterion in the schema.
    pub fn sources(&self) -> &[usize] {
        &self.sources
    }

    /// What each column of the matrix holds.
    pub fn columns(&self) -> Vec<DenseColumn<'_>> {
        let mut columns = Vec::with_capacity(self.width());
        for part in &self.parts {
            match &part.values {
                &Values::Number { fill, affine: Affine { centre, spread }, .. } => {
                    columns.push(DenseColumn::Number { centre, spread, fill });
                }
                Values::Categories { indicated, .. } => {
                    columns.extend(indicated.labels().iter().flatten().map(|it| DenseColumn::Category(it)));
                }
                Values::Features { affines, .. } => {
                    columns.extend((0..affines.len()).map(DenseColumn::Feature))
                }
                Values::Unencoded => {}
            }
            columns.extend(part.marks_gaps.then_some(DenseColumn::Gap));
        }
        columns
    }

    /// A name for each column of the matrix.
    pub fn names(&self) -> Vec<String> {
        let name = |(column, &source): (DenseColumn, &usize)| {
            let name = &self.schema.fields()[source].name;
            match column {
                DenseColumn::Number { .. } => name.clone(),
                DenseColumn::Category(label) => format!("{name} = {label}"),
                DenseColumn::Feature(at) => format!("{name}[{at}]"),
                DenseColumn::Gap => format!("{name} is missing"),
            }
        };
        self.columns().into_iter().zip(&self.sources).map(name).collect()
    }

    /// Completes a model's answers to `queries`. Values that training never saw are flagged, and a
    /// blank query's answer becomes an abstention.
    pub fn qualify(&self, queries: &Table, mut answers: Vec<Prediction>) -> Result<Vec<Prediction>> {
        let queries = self.conformed(queries)?;
        for (part, column) in self.parts.iter().zip(queries.columns()) {
            match (&part.values, column.cells()) {
                (&Values::Number { range: (low, high), .. }, Cells::Numbers(numbers)) => {
                    let odd = answers.iter_mut().zip(numbers).filter(|&(_, &x)| x < low || x > high);
                    odd.for_each(|(answer, _)| answer.flags.push(Flag::OutOfRange(column.name().to_owned())));
                }
                (Values::Categories { seen, .. }, _) => {
                    let odd = answers.iter_mut().zip(codes(seen, column)).filter(|&(_, code)| code < 0.0);
                    odd.for_each(|(answer, _)| {
                        answer.flags.push(Flag::UnseenCategory(column.name().to_owned()))
                    });
                }
                _ => {}
            }
        }
        let blank = answers.iter_mut().zip(0..queries.len()).filter(|&(_, row)| queries.is_blank(row));
        blank.for_each(|(answer, _)| *answer = Prediction::blank());
        Ok(answers)
    }

    /// `table` with these criteria alone. Copying thousands of fields would cost more than answering a query.
    fn conformed<'a>(&self, table: &'a Table) -> Result<Cow<'a, Table>> {
        let is_ready = |(column, field): (&Column, &Field)| {
            let own = column.field();
            let has_gap_codes_applied = field.missing.is_empty() || own.missing == field.missing;
            own.name == field.name
                && own.kind == field.kind
                && own.role == field.role
                && has_gap_codes_applied
        };
        let (columns, fields) = (table.columns(), self.schema.fields());
        match columns.len() == fields.len() && columns.iter().zip(fields).all(is_ready) {
            true => Ok(Cow::Borrowed(table)),
            false => table.conform(&self.schema).map(Cow::Owned),
        }
    }

    /// One query's row of the matrix and its flags, from its named numbers, which is quicker than through a table.
    /// It is `None` unless every criterion is a number that is given, in the schema's order.
    pub fn transform_numbers<'a>(
        &self,
        mut cells: impl Iterator<Item = (&'a str, Option<f64>)>,
    ) -> Option<(Vec<f64>, Vec<Flag>)> {
        let (mut row, mut flags) = (Vec::with_capacity(self.width()), Vec::new());
        for (part, field) in self.parts.iter().zip(self.schema.fields()) {
            let Values::Number { affine, range: (low, high), .. } = part.values else { return None };
            let x = cells.find(|(name, _)| *name == field.name)?.1?;
            if !(x.is_finite() && matches!(field.kind, Kind::Numeric) && field.missing.is_empty()) {
                return None;
            }
            row.push(affine.apply(x));
            if part.marks_gaps {
                row.push(0.0);
            }
            if x < low || x > high {
                flags.push(Flag::OutOfRange(field.name.clone()));
            }
        }
        Some((row, flags))
    }

    /// A row-major matrix with a row per record. Criteria are matched by name.
    pub fn transform(&self, table: &Table) -> Result<Array2<f64>> {
        let table = self.conformed(table)?;
        let (rows, width) = (table.len(), self.sources.len());
        let mut matrix = Array2::zeros((rows, width));
        let cells = matrix.as_slice_mut().unwrap_or_default();
        let (mut first, mut numeric) = (0, Vec::new());
        for (part, column) in self.parts.iter().zip(table.columns()) {
            part.fill(column, |row, at, value| cells[row * width + first + at] = value)?;
            if let Values::Number { fill, affine, .. } = part.values {
                numeric.push((first, column.numbers().unwrap_or_default(), fill, affine));
            }
            first += part.width();
        }
        cells.par_chunks_mut((ROW_BAND * width).max(1)).enumerate().for_each(|(band, cells)| {
            for (at, numbers, fill, affine) in &numeric {
                for (row, &x) in cells.chunks_exact_mut(width).zip(numbers.iter().skip(band * ROW_BAND)) {
                    row[*at] = affine.apply(if x.is_nan() { *fill } else { x });
                }
            }
        });
        Ok(matrix)
    }
}
