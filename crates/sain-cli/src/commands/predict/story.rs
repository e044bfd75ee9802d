//! A prediction told in full, for people: the answer, the reasons and the neighbours.

use sain::io::Summary;
use sain::neural::Verdict;
use sain::prelude::*;
use sain::{ClassEstimate, Estimate, Explanation, Interval, ScoreScale, SurvivalEstimate};

use super::rows::{ends, reasons};
use super::{Answer, View};
use crate::failure::Result;
use crate::output::neighbours::{Shown, query_title};
use crate::output::{Cell, Grid, Output, cells, percent, rounded};

const CLASSES_SHOWN: usize = 10;
const LONGEST_VALUE: usize = 30;
/// The length of the strongest reason's bar.
const BAR_WIDTH: f64 = 16.0;

impl View<'_> {
    pub(super) fn tell(&self, answer: &Answer, out: &mut Output) -> Result<()> {
        let prediction = answer.prediction;
        if answer.query.0 > 0 {
            out.line("")?;
        }
        out.line(format!(
            "{}: {}",
            query_title(answer.query, answer.key),
            self.headline(&prediction.estimate)
        ))?;
        if let Some(set) = prediction.class().and_then(|it| it.set.as_ref()) {
            out.line(format!("  {} conformal set: {{{}}}", self.level(), set.join(", ")))?;
        }
        if let Some(support) = prediction.support {
            out.line(format!("  Support: {support:.1} effective records"))?;
        }
        prediction.flags.iter().try_for_each(|flag| out.line(format!("  Caution: {flag}")))?;
        match &prediction.estimate {
            Estimate::Class(it) if it.counts.is_some() || it.classes.len() > 2 => {
                out.section("Classes", &classes(it))?
            }
            Estimate::Survival(curve) => self.curve(curve, out)?,
            _ => {}
        }
        answer.verdict.iter().try_for_each(|verdict| grade(verdict, out))?;
        prediction.explanation.iter().try_for_each(|explanation| self.reasons(answer, explanation, out))?;
        self.nearest(answer, out)
    }

    fn level(&self) -> String {
        percent(self.fitted.level)
    }

    fn headline(&self, estimate: &Estimate) -> String {
        let within = |interval: Option<Interval>| {
            interval.map_or(String::new(), |it| {
                format!(" ({} interval {} to {})", self.level(), rounded(it.low), rounded(it.high))
            })
        };
        let outcome = self.fitted.target.columns()[0];
        match estimate {
            Estimate::Class(it) => {
                let interval = within(it.intervals.as_ref().map(|intervals| intervals[it.likeliest()]));
                format!(
                    "{outcome} = {}, probability {:.3}{interval}",
                    it.label(),
                    it.probabilities[it.likeliest()]
                )
            }
            Estimate::Number(it) => format!("{outcome} = {}{}", rounded(it.value), within(it.interval)),
            Estimate::Survival(it) => {
                let (expected, interval) = (rounded(it.expected_time()), within(it.interval));
                format!("expected {outcome} {expected}{interval}, counted up to {}", it.horizon)
            }
            Estimate::Abstained(reason) => format!("no answer: {reason}"),
        }
    }

    fn curve(&self, curve: &SurvivalEstimate, out: &mut Output) -> Result<()> {
        out.line(format!(
            "  Median: {}",
            curve.median().map_or("not reached".to_owned(), |time| time.to_string())
        ))?;
        if let Some(time) = curve.borrowed_after {
            out.line(format!(
                "  After {time}, the curve follows all the records, as no neighbour is followed longer"
            ))?;
        }
        let quarters = [0.25, 0.5, 0.75, 1.0].map(|share| share * curve.horizon);
        let row = |&time: &f64| {
            let band = curve.step_before(time).and_then(|step| step.band);
            [cells![time, curve.at_least(time)], ends(band)].concat()
        };
        let times = if self.at.is_empty() { &quarters } else { self.at };
        out.section(
            "Survival",
            &Grid::new(["time", "P(T ≥ time)", "low", "high"]).with(times.iter().map(row)),
        )
    }

    fn reasons(&self, answer: &Answer, explanation: &Explanation, out: &mut Output) -> Result<()> {
        let (reasons, neighbours) = (reasons(answer.prediction), &answer.prediction.neighbours);
        let (shown, rest) = reasons.split_at(reasons.len().min(self.most_shown));
        let (patients, row) = answer.patient;
        let mut parts: Vec<(String, Option<String>, f64)> = Vec::new();
        for share in shown {
            let value = patients.column(&share.criterion).ok().map(|column| cell_text(column, row));
            parts.push((share.criterion.to_string(), value, share.amount));
        }
        if !rest.is_empty() {
            parts.push((format!("{} more", rest.len()), None, rest.iter().map(|share| share.amount).sum()));
        }
        if neighbours.iter().any(|it| it.contribution.is_some()) {
            let total = neighbours.iter().filter_map(|it| it.contribution).sum();
            parts.push((format!("{} neighbours", neighbours.len()), None, total));
        }
        let strongest = parts.iter().fold(f64::MIN_POSITIVE, |most, part| most.max(part.2.abs()));
        let mut grid = Grid::new(["", "patient", "adds", ""]);
        grid.push(vec!["base".into(), Cell::Empty, Cell::Signed(explanation.base), Cell::Empty]);
        for (name, value, amount) in parts {
            let bar = if amount < 0.0 { "-" } else { "+" }
                .repeat((BAR_WIDTH * amount.abs() / strongest).round() as usize);
            grid.push(vec![name.into(), value.into(), Cell::Signed(amount), bar.into()]);
        }
        grid.push(vec!["total".into(), Cell::Empty, Cell::Signed(explanation.score), Cell::Empty]);
        let class = explanation.class.as_deref().unwrap_or_default();
        let scale = match explanation.scale {
            ScoreScale::LogOdds => format!("the log-odds of {class}"),
            ScoreScale::Probability => format!("the probability of {class}"),
            ScoreScale::LogValue => "the log of the value".to_owned(),
            ScoreScale::Value => "the value".to_owned(),
            ScoreScale::LogHazard => "the log-hazard; more means an earlier event".to_owned(),
        };
        out.section(format!("Reasons, as parts of {scale}"), &grid)
    }

    fn nearest(&self, answer: &Answer, out: &mut Output) -> Result<()> {
        let all = &answer.prediction.neighbours;
        let mut grid = Grid::new(Shown::HEADER.into_iter().chain(["weight", "adds", "differs most in"]));
        for (shown, neighbour) in self.neighbours(answer.prediction).zip(all) {
            let adds = neighbour.contribution.map_or(Cell::Empty, Cell::Signed);
            grid.push([shown.cells(), vec![neighbour.weight.into(), adds, shown.differences()]].concat());
        }
        match all.len() > self.most_shown {
            true => out.section(
                format!("Neighbours, the nearest {} of {} listed", self.most_shown, all.len()),
                &grid,
            ),
            false => out.section("Neighbours", &grid),
        }
    }
}

fn cell_text(column: &Column, row: usize) -> String {
    match column.get(row) {
        Value::Missing => "missing".to_owned(),
        // A date is held as a count of days, and a summary writes it out.
        Value::Number(_) if *column.kind() == Kind::Date => {
            let summary = Table::new([column.select(&[row])]).map(|table| Summary::of(&table));
            summary
                .ok()
                .and_then(|it| Some(it.columns[0].values.split_once(" to ")?.0.to_owned()))
                .unwrap_or_default()
        }
        value => value.to_string().chars().take(LONGEST_VALUE).collect(),
    }
}

fn classes(estimate: &ClassEstimate) -> Grid {
    let mut order: Vec<usize> = (0..estimate.classes.len()).collect();
    order.sort_by(|&a, &b| estimate.probabilities[b].total_cmp(&estimate.probabilities[a]));
    let row = |class: usize| {
        let count = estimate.counts.as_ref().map(|counts| counts[class]);
        let count =
            count.map(|count| if count.fract() == 0.0 { Cell::Count(count as u64) } else { count.into() });
        let interval = ends(estimate.intervals.as_ref().map(|intervals| intervals[class]));
        [cells![&estimate.classes[class], estimate.probabilities[class]], interval, cells![count]].concat()
    };
    Grid::new(["class", "probability", "low", "high", "neighbours"])
        .with(order.into_iter().take(CLASSES_SHOWN).map(row))
}

fn grade(verdict: &Verdict, out: &mut Output) -> Result<()> {
    out.line("")?;
    let text = format!("Fuzzy rules: {verdict}");
    text.lines().try_for_each(|line| out.line(line))
}
