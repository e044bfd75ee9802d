//! A prediction told in full, for people: the answer, the reasons and the neighbours.

use sain::neural::Verdict;
use sain::prelude::*;
use sain::{
    Answer, Answers, ClassEstimate, CurvePoint, Estimate, Explanation, Interval, ModelFile, SurvivalEstimate,
};

use crate::failure::Result;
use crate::output::neighbours::{differences, query_title};
use crate::output::{Cell, Grid, Output, cells, ends, percent, rounded, score_name};

const CLASSES_SHOWN: usize = 10;
const LONGEST_VALUE: usize = 30;
/// The length of the strongest reason's bar.
const BAR_WIDTH: f64 = 16.0;

pub(super) struct Story<'a> {
    pub(super) file: &'a ModelFile,
    pub(super) answers: &'a Answers<'a>,
    pub(super) times: &'a [f64],
    pub(super) most_shown: usize,
}

fn within(interval: Option<Interval>) -> String {
    interval.map_or(String::new(), |it| {
        format!(" ({} interval {} to {})", percent(it.level), rounded(it.low), rounded(it.high))
    })
}

impl Story<'_> {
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
        if let Some((set, level)) = prediction.class().and_then(|it| it.set.as_ref().zip(it.set_level)) {
            out.line(format!("  {} conformal set: {{{}}}", percent(level), set.join(", ")))?;
        }
        if let Some(support) = prediction.support {
            out.line(format!("  Support: {support:.1} effective patients"))?;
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

    fn headline(&self, estimate: &Estimate) -> String {
        let outcome = self.file.target.columns()[0];
        match estimate {
            Estimate::Class(it) => {
                let positive =
                    it.classes.iter().position(|class| Some(class.as_str()) == self.answers.positive());
                let told = positive.unwrap_or(it.likeliest());
                let (class, probability) = (&it.classes[told], rounded(it.probabilities[told]));
                let interval = within(it.intervals.as_ref().map(|intervals| intervals[told]));
                match told == it.likeliest() {
                    true => format!("{outcome} = {class}, probability {probability}{interval}"),
                    false => format!("the risk of {outcome} = {class} is {probability}{interval}"),
                }
            }
            Estimate::Number(it) => format!("{outcome} = {}{}", rounded(it.value), within(it.interval)),
            Estimate::Survival(it) => match it.median() {
                Some(median) => format!("median {outcome} {median}"),
                None => format!("more likely than not to have no event by {outcome} {}", it.follow_up),
            },
            Estimate::Abstained(reason) => format!("no answer: {reason}"),
        }
    }

    fn curve(&self, curve: &SurvivalEstimate, out: &mut Output) -> Result<()> {
        let quarters = [0.25, 0.5, 0.75, 1.0].map(|share| share * curve.horizon);
        let times = if self.times.is_empty() { &quarters } else { self.times };
        let grid = |name: &str, point_at: &dyn Fn(f64) -> Option<CurvePoint>| {
            let row = |&time: &f64| {
                let point = point_at(time);
                let remark = point.is_none().then_some("past follow-up");
                [
                    cells![time, point.map(|it| it.probability)],
                    ends(point.and_then(|it| it.band)),
                    cells![remark],
                ]
                .concat()
            };
            Grid::new(["time", name, "low", "high", ""]).with(times.iter().map(row))
        };
        out.section("Survival", &grid("P(T > time)", &|time| curve.at(time)))?;
        for cause in curve.incidence.iter().map(|it| &it.cause) {
            out.section(
                format!("Cause {cause}"),
                &grid("risk by then", &|time| curve.incidence_at(cause, time)),
            )?;
        }
        out.line("")?;
        out.line(format!(
            "  Up to {}, patients like this one average {} without the event{}",
            curve.horizon,
            rounded(curve.expected_time()),
            within(curve.interval).replace("interval", "interval of that average:")
        ))?;
        if let Some(bound) = curve.own_time {
            out.line(format!(
                "  This patient's own time is at least {}, with {} confidence",
                bound.low,
                percent(bound.level)
            ))?;
        }
        if let Some(time) = curve.borrowed_after {
            out.line(format!(
                "  After {time}, the curve follows all the records, as no neighbour is followed longer"
            ))?;
        }
        Ok(())
    }

    fn reasons(&self, answer: &Answer, explanation: &Explanation, out: &mut Output) -> Result<()> {
        let (reasons, neighbours) = (answer.reasons(), &answer.prediction.neighbours);
        let (shown, rest) = reasons.split_at(reasons.len().min(self.most_shown));
        let (patients, row) = (self.answers.queries(), answer.row);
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
        let scale = score_name(explanation.scale, explanation.class.as_deref(), explanation.time);
        out.section(format!("Reasons, as parts of {scale}"), &grid)
    }

    fn nearest(&self, answer: &Answer, out: &mut Output) -> Result<()> {
        let all = &answer.prediction.neighbours;
        let mut grid = Grid::new(["id", "key", "distance", "outcome", "weight", "adds", "differs most in"]);
        for (it, key) in answer.neighbours() {
            let (id, outcome) =
                ((!it.id.is_synthetic()).then_some(it.id.0), it.outcome.as_ref().map(ToString::to_string));
            let adds = it.contribution.map_or(Cell::Empty, Cell::Signed);
            grid.push(cells![id, key, it.distance, outcome, it.weight, adds, differences(&it.shares)]);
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
        value => column.kind().print(&value).chars().take(LONGEST_VALUE).collect(),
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
