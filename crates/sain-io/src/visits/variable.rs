//! What is kept of one variable for each patient. Times count from the as-of time, so none is above 0.

use std::collections::HashMap;

use foldhash::fast::RandomState;
use sain_core::{Cells, Column, Error, Field, Kind, Labels, Result, Role, Value, folded_label};

use crate::schema_file::Declaration;

/// The summaries of a number, in the order of [`Numbers::summaries`].
const SUMMARIES: [&str; 8] = ["first", "last", "mean", "min", "max", "slope", "count", "since"];

#[derive(Clone, Copy, Default)]
struct Numbers {
    count: f64,
    first: (f64, f64),
    last: (f64, f64),
    least: f64,
    greatest: f64,
    /// The sums take times from here, as close times far from 0 would cancel.
    origin: f64,
    values: f64,
    times: f64,
    squared_times: f64,
    products: f64,
}

impl Numbers {
    #[inline]
    fn add(&mut self, time: f64, value: f64) {
        if self.count == 0.0 {
            (self.first, self.last, self.origin) = ((time, value), (time, value), time);
            (self.least, self.greatest) = (value, value);
        }
        if time < self.first.0 {
            self.first = (time, value);
        }
        if time >= self.last.0 {
            self.last = (time, value);
        }
        self.least = if value < self.least { value } else { self.least };
        self.greatest = if value > self.greatest { value } else { self.greatest };
        let time = time - self.origin;
        self.count += 1.0;
        self.values += value;
        self.times += time;
        self.squared_times += time * time;
        self.products += time * value;
    }

    fn summaries(&self) -> [f64; 8] {
        if self.count == 0.0 {
            return SUMMARIES.map(|name| if name == "count" { 0.0 } else { f64::NAN });
        }
        let (mean_time, mean) = (self.times / self.count, self.values / self.count);
        let slope = match () {
            _ if self.first.0 == self.last.0 => f64::NAN,
            _ if self.least == self.greatest => 0.0,
            _ => (self.products - mean_time * self.values) / (self.squared_times - mean_time * self.times),
        };
        let mean = mean.clamp(self.least, self.greatest);
        [self.first.1, self.last.1, mean, self.least, self.greatest, slope, self.count, 0.0 - self.last.0]
    }
}

/// The latest category, and the codes of all that were seen, in rising order.
#[derive(Clone, Default)]
struct Categories {
    latest: Option<(f64, u32)>,
    seen: Vec<u32>,
}

pub(super) struct Variable {
    /// The name, and the kind of the latest value where that is no number.
    pub field: Field,
    pub declared: Declaration,
    pub gaps: Vec<f64>,
    numbers: Vec<Numbers>,
    categories: Vec<Categories>,
    others: Vec<Option<(f64, Value)>>,
    words: Vec<String>,
    codes: HashMap<String, u32, RandomState>,
}

/// A patient's entry, which the first value makes.
#[inline]
fn entry<T: Clone + Default>(entries: &mut Vec<T>, patient: u32) -> &mut T {
    if entries.len() <= patient as usize {
        entries.resize(patient as usize + 1, T::default());
    }
    &mut entries[patient as usize]
}

impl Variable {
    pub(super) fn new(field: Field, declared: Declaration) -> Self {
        let field = field.missing(&declared.missing);
        let (numbers, categories, others, words, codes) = Default::default();
        Self { gaps: field.missing_numbers(), field, declared, numbers, categories, others, words, codes }
    }

    #[inline]
    pub(super) fn add_number(&mut self, patient: u32, time: f64, value: f64) {
        entry(&mut self.numbers, patient).add(time, value);
    }

    /// Without a time, the word is only seen, and is never the latest.
    pub(super) fn add_word(&mut self, patient: u32, time: Option<f64>, word: &str) {
        let code = self.codes.get(word).copied().unwrap_or_else(|| {
            let code = *self.codes.entry(folded_label(word).into_owned()).or_insert_with(|| {
                self.words.push(word.to_owned());
                self.words.len() as u32 - 1
            });
            self.codes.insert(word.to_owned(), code);
            code
        });
        let categories = entry(&mut self.categories, patient);
        if let Err(at) = categories.seen.binary_search(&code) {
            categories.seen.insert(at, code);
        }
        if let Some(time) = time.filter(|&time| categories.latest.is_none_or(|(latest, _)| time >= latest)) {
            categories.latest = Some((time, code));
        }
    }

    /// Keeps the latest of a date, a recording or a text.
    pub(super) fn add_other(&mut self, patient: u32, time: f64, value: Value) {
        let latest = entry(&mut self.others, patient);
        if latest.as_ref().is_none_or(|(latest, _)| time >= *latest) {
            *latest = Some((time, value));
        }
    }

    /// The cells that its columns will have, at least.
    pub(super) fn cells(&self) -> usize {
        self.numbers.len() * SUMMARIES.len() + self.categories.len() * 2 + self.others.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.cells() == 0
    }

    /// Whether some patient has two different values.
    pub(super) fn varies(&self) -> bool {
        self.numbers.iter().any(|it| it.least < it.greatest)
            || self.categories.iter().any(|it| it.seen.len() > 1)
    }

    /// The latest value of each of these patients, under the variable's own name.
    pub(super) fn latest(&self, patients: &[usize]) -> Result<Column> {
        let field = |kind| Field::new(&self.field.name, kind).role(Role::Criterion);
        if self.holds_numbers() {
            let last = |&patient: &usize| {
                self.numbers.get(patient).filter(|it| it.count > 0.0).map_or(f64::NAN, |it| it.last.1)
            };
            return Column::new(field(Kind::Numeric), Cells::Numbers(patients.iter().map(last).collect()));
        }
        if self.field.kind.holds_labels() || !self.words.is_empty() {
            let word = |&patient: &usize| Some(&self.words[self.categories.get(patient)?.latest?.1 as usize]);
            let kind = Some(self.field.kind.clone()).filter(Kind::holds_labels).unwrap_or(Kind::Nominal);
            return Column::new(field(kind), Cells::Labels(Labels::new(patients.iter().map(word))));
        }
        let value = |&patient: &usize| self.others.get(patient).cloned().flatten().map(|(_, value)| value);
        Column::from_values(field(self.field.kind.clone()), patients.iter().map(value))
    }

    fn holds_numbers(&self) -> bool {
        self.field.kind == Kind::Numeric && self.words.is_empty()
    }

    /// Its summaries. Where no patient's value ever changes, those that only repeat the last are ignored.
    pub(super) fn columns(self, patients: &[usize], counts_tell: bool) -> Result<Vec<Column>> {
        if let (false, Some(word)) = (self.numbers.is_empty(), self.words.first()) {
            let problem =
                format!("the variable {:?} has both numbers and words, such as {word:?}", self.field.name);
            let remedy =
                "mend the values, say that the word means missing, or declare the variable categorical";
            let error = Error::data(problem, remedy).setting("na", format!("{}={word}", self.field.name));
            return Err(error.setting("categorical", &self.field.name));
        }
        let varies = self.varies();
        let field = |summary: &str, kind: Kind| {
            let tells = varies || summary == "last" || counts_tell && matches!(summary, "count" | "since");
            let role = if tells || self.field.kind == Kind::Set { Role::Criterion } else { Role::Ignored };
            Field::new(format!("{}_{summary}", self.field.name), kind).role(role).weight(self.field.weight)
        };
        if self.holds_numbers() {
            let mut cells = SUMMARIES.map(|_| Vec::with_capacity(patients.len()));
            for &patient in patients {
                let summaries = self.numbers.get(patient).copied().unwrap_or_default().summaries();
                cells.iter_mut().zip(summaries).for_each(|(cells, summary)| cells.push(summary));
            }
            let column = |(summary, cells)| Column::new(field(summary, Kind::Numeric), Cells::Numbers(cells));
            return SUMMARIES.into_iter().zip(cells).map(column).collect();
        }
        let mut columns = Vec::new();
        if self.field.kind != Kind::Set {
            let latest = self.latest(patients)?;
            columns.push(latest.with_field(field("last", latest.kind().clone()))?);
        }
        if self.field.kind.holds_labels() || self.field.kind == Kind::Set || !self.words.is_empty() {
            let seen = |&patient: &usize| {
                let codes = self.categories.get(patient).into_iter().flat_map(|it| &it.seen);
                Value::set(codes.map(|&code| &self.words[code as usize]))
            };
            columns.push(Column::from_values(field("seen", Kind::Set), patients.iter().map(seen))?);
        }
        Ok(columns)
    }
}
