//! A prediction as one row of a table.

use sain::{Interval, Prediction, Share, Task};

use super::{Answer, View};
use crate::output::neighbours::flags_cell;
use crate::output::{Cell, Format, cells};

pub(super) fn ends(interval: Option<Interval>) -> Vec<Cell> {
    cells![interval.map(|it| it.low), interval.map(|it| it.high)]
}

/// The criteria that move the score, the strongest first.
pub(super) fn reasons(prediction: &Prediction) -> Vec<&Share> {
    let criteria = prediction.explanation.iter().flat_map(|explanation| &explanation.criteria);
    let mut reasons: Vec<&Share> = criteria.filter(|share| share.amount != 0.0).collect();
    reasons.sort_by(|a, b| b.amount.abs().total_cmp(&a.amount.abs()));
    reasons
}

impl View<'_> {
    /// People see the likeliest class alone, as there may be hundreds.
    fn classes(&self, format: Format) -> &[String] {
        if format == Format::Csv { &self.fitted.classes } else { &[] }
    }

    pub(super) fn header(&self, format: Format) -> Vec<Cell> {
        let mut header = cells!["query", "key"];
        header.extend(match self.fitted.task {
            Task::Classification => cells!["label", "probability", "low", "high", "set"],
            Task::Regression => cells!["value", "low", "high"],
            Task::Survival => cells!["expected_time", "low", "high", "median_time"],
        });
        header.extend(self.classes(format).iter().map(|class| Cell::from(format!("probability_{class}"))));
        header.extend(self.at.iter().map(|time| Cell::from(format!("survival_{time}"))));
        header.extend(if self.is_graded { cells!["grade", "grade_value"] } else { Vec::new() });
        header.extend(cells!["support", "flags", "abstained"]);
        header.extend(if self.has_evidence { cells!["reasons", "neighbours"] } else { Vec::new() });
        header
    }

    pub(super) fn row(&self, answer: &Answer, format: Format) -> Vec<Cell> {
        let prediction = answer.prediction;
        let (class, number, curve) = (prediction.class(), prediction.number(), prediction.survival());
        let mut row = cells![answer.query.0, answer.key];
        match self.fitted.task {
            Task::Classification => {
                row.extend(cells![
                    class.map(|it| it.label()),
                    class.map(|it| it.probabilities[it.likeliest()])
                ]);
                row.extend(ends(class.and_then(|it| Some(it.intervals.as_ref()?[it.likeliest()]))));
                row.push(class.and_then(|it| Some(it.set.as_ref()?.join("|"))).into());
            }
            Task::Regression => {
                row.push(number.map(|it| it.value).into());
                row.extend(ends(number.and_then(|it| it.interval)));
            }
            Task::Survival => {
                row.push(curve.map(|it| it.expected_time()).into());
                row.extend(ends(curve.and_then(|it| it.interval)));
                row.push(curve.and_then(|it| it.median()).into());
            }
        }
        row.extend(self.classes(format).iter().map(|label| class.map(|it| it.probability(label)).into()));
        row.extend(self.at.iter().map(|&time| curve.map(|it| it.at_least(time)).into()));
        row.extend(answer.verdict.into_iter().flat_map(|it| cells![it.grade.as_ref(), it.value]));
        row.extend([prediction.support.into(), flags_cell(&prediction.flags), prediction.abstained().into()]);
        if self.has_evidence {
            let reasons = reasons(prediction).into_iter().take(self.most_shown);
            let reasons = reasons.map(|share| format!("{}: {:+}", share.criterion, share.amount));
            let neighbours =
                self.neighbours(prediction).map(|it| it.key.map_or(it.id.to_string(), str::to_owned));
            row.extend(cells![Vec::from_iter(reasons).join("|"), Vec::from_iter(neighbours).join("|")]);
        }
        row
    }
}
