//! Answers as a table, in which every probability has a column of its own name.

use std::collections::HashSet;

use sain_core::{Column, CurvePoint, Field, Flag, Interval, Kind, Result, Table, Task, TextView};

use super::{Answer, Answers};

/// A number and its interval.
type Figure = Option<(f64, Option<Interval>)>;

impl Answers<'_> {
    /// A row for each query. The columns depend on the model and the question alone, so parts can be stacked.
    ///
    /// | Outcome | Columns; each figure is followed by its `_low` and `_high` |
    /// |---|---|
    /// | Classes | `label`, `probability_CLASS` for each class, `set` |
    /// | Numbers | `value`, with `low` and `high` |
    /// | Survival | `survival_TIME` and `incidence_CAUSE_TIME` for each time, `median_time`, `expected_time` |
    /// | Any | `query`, `key`, `support`, `flags`, `abstained`; if asked for, `grade`, `reasons`, `neighbours` |
    pub fn table(&self) -> Result<Table> {
        let mut table = Columns { answers: self, columns: Vec::new(), names: HashSet::new() };
        table.numbers("query".into(), |it| Some(it.query.0 as f64));
        table.texts("key", |it| it.key.map(str::to_owned))?;
        match self.task {
            Task::Classification => table.classes()?,
            Task::Regression => {
                table.numbers("value".into(), |it| Some(it.prediction.number()?.value));
                table.numbers("low".into(), |it| Some(it.prediction.number()?.interval?.low));
                table.numbers("high".into(), |it| Some(it.prediction.number()?.interval?.high));
            }
            Task::Survival => table.curves(),
        }
        if self.verdicts.is_some() {
            table.texts("grade", |it| it.verdict?.grade.clone())?;
            table.numbers("grade_value".into(), |it| it.verdict?.value);
        }
        table.numbers("support".into(), |it| it.prediction.support);
        table.texts("flags", |it| joined(it.prediction.flags.iter().map(Flag::to_string), "; "))?;
        table.texts("abstained", |it| it.prediction.abstained().map(str::to_owned))?;
        if let Some(shown) = self.question.shown {
            table.texts("reasons", |it| {
                joined(
                    it.reasons().iter().take(shown).map(|it| format!("{}: {:+}", it.criterion, it.amount)),
                    "|",
                )
            })?;
            table.texts("neighbours", |it| {
                joined(it.neighbours().map(|(it, key)| key.map_or(it.id.to_string(), str::to_owned)), "|")
            })?;
        }
        Table::new(table.columns)
    }
}

fn joined(parts: impl Iterator<Item = String>, separator: &str) -> Option<String> {
    Some(Vec::from_iter(parts).join(separator)).filter(|text| !text.is_empty())
}

struct Columns<'a> {
    answers: &'a Answers<'a>,
    columns: Vec<Column>,
    names: HashSet<String>,
}

impl Columns<'_> {
    fn classes(&mut self) -> Result<()> {
        self.texts("label", |it| Some(it.prediction.class()?.label().to_owned()))?;
        for (position, class) in self.answers.classes.iter().enumerate() {
            self.figures(format!("probability_{class}"), |it| {
                let estimate = it.prediction.class()?;
                // A step that fits on part of the records may not have met every class.
                let at = match estimate.classes.get(position) == Some(class) {
                    true => Some(position),
                    false => estimate.classes.iter().position(|known| known == class),
                };
                Some(at.map_or((0.0, None), |at| {
                    (estimate.probabilities[at], estimate.intervals.as_ref().map(|all| all[at]))
                }))
            });
        }
        self.texts("set", |it| Some(it.prediction.class()?.set.as_ref()?.join("|")))
    }

    fn curves(&mut self) {
        let figure = |point: CurvePoint| (point.probability, point.band);
        for &time in &self.answers.question.at {
            self.figures(format!("survival_{time}"), |it| it.prediction.survival()?.at(time).map(figure));
            for cause in self.answers.causes {
                let name = format!("incidence_{cause}_{time}");
                self.figures(name, |it| it.prediction.survival()?.incidence_at(cause, time).map(figure));
            }
        }
        self.numbers("median_time".into(), |it| it.prediction.survival()?.median());
        self.figures("expected_time".into(), |it| {
            it.prediction.survival().map(|it| (it.expected_time(), it.interval))
        });
        self.numbers("event_free_until".into(), |it| Some(it.prediction.survival()?.own_time?.low));
    }

    fn figures(&mut self, name: String, figure: impl Fn(Answer) -> Figure) {
        let figures = Vec::from_iter(self.answers.iter().map(figure));
        let (low, high) = (format!("{name}_low"), format!("{name}_high"));
        self.numbers(name, |it| Some(figures[it.row]?.0));
        self.numbers(low, |it| Some(figures[it.row]?.1?.low));
        self.numbers(high, |it| Some(figures[it.row]?.1?.high));
    }

    fn numbers(&mut self, mut name: String, number: impl Fn(Answer) -> Option<f64>) {
        // The classes `risk` and `risk_low` would both claim `probability_risk_low`.
        while !self.names.insert(name.clone()) {
            name.push('_');
        }
        self.columns
            .push(Column::numeric(name, self.answers.iter().map(|it| number(it).unwrap_or(f64::NAN))));
    }

    fn texts(&mut self, name: &str, text: impl Fn(Answer) -> Option<String>) -> Result<()> {
        let field = Field::new(name, Kind::Text(TextView::default()));
        self.columns.push(Column::from_values(field, self.answers.iter().map(text))?);
        Ok(())
    }
}
