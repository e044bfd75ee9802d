//! `sain predict --by`.

use sain::infer::{ByTreatment, TreatmentComparison};
use sain::report::Page;
use sain::{ModelFile, TreatmentAnswer, Treatments};

use super::{LISTED, Predict};
use crate::failure::{Result, refuse};
use crate::output::neighbours::{differences, query_title};
use crate::output::{Cell, Format, Grid, Output, cells, ends, notes, rounded};

impl Predict {
    pub(super) fn by_treatment(&self, column: &str, out: &mut Output, seed: u64) -> Result<()> {
        refuse(
            [("--by", ModelFile::is_stored_at(&self.data.path))],
            "needs the records; give a table or a repository",
        )?;
        let opened = self.data.open()?;
        let (table, cohort) = opened.labelled()?;
        let mut question = self.question()?;
        if self.explain || self.neighbours.is_some() {
            question = question.keys_from(&table).evidence(self.neighbours.unwrap_or(LISTED));
        }
        let by = self.reference.iter().fold(ByTreatment::new(column), ByTreatment::reference);
        let recipe =
            opened.recipe(&self.choice.recipe(seed)).listed(Some(self.neighbours.unwrap_or(0).max(LISTED)));
        let treatments = Treatments::fit(by, &recipe, &cohort, &question)?;
        notes(treatments.notes());
        let key = table.column_with_role(sain::Role::Key).map(|key| key.field());
        let queries = self
            .queries
            .read(opened.next_reader(), &treatments.schema().fields().iter().chain(key).cloned().collect())?;
        let answers = treatments.answer(&queries)?;

        self.report.write(|| {
            let named = Vec::from_iter(answers.iter().map(|answer| (title(&answer), answer.comparison)));
            Ok(Page::of_treatments(&named, cohort.target(), self.time_unit.as_deref()))
        })?;
        match out.format {
            Format::Json => answers.iter().try_for_each(|answer| out.json(&answer)),
            Format::Csv => {
                let table = answers.table()?;
                out.csv(&Vec::from_iter(table.columns().iter().map(|column| Cell::from(column.name()))))?;
                out.csv_rows(&table)
            }
            Format::Table => {
                answers.iter().try_for_each(|answer| tell(&answer, out))?;
                out.line(TreatmentComparison::CAVEAT)
            }
        }
    }
}

fn title(answer: &TreatmentAnswer) -> String {
    answer.arms.first().map_or(String::new(), |first| query_title(first.query, first.key))
}

fn tell(answer: &TreatmentAnswer, out: &mut Output) -> Result<()> {
    let TreatmentComparison { column, arms, caliper, .. } = answer.comparison;
    out.line(format!(
        "{}: the patients within a distance of {}, by {column}",
        title(answer),
        rounded(*caliper)
    ))?;
    let mut grid = Grid::new([column, "patients", "nearest", "mean distance", "outcome", "differ most in"]);
    for arm in arms {
        let likeness = arm.likeness.as_ref();
        let distances = cells![
            likeness.map(|it| it.patients),
            likeness.map(|it| it.nearest),
            likeness.map(|it| it.mean_distance)
        ];
        let differ = likeness.map_or(Cell::Empty, |it| differences(&it.differs_in));
        grid.push(
            [cells![&arm.value], distances, cells![arm.prediction.estimate.to_string(), differ]].concat(),
        );
    }
    out.grid(&grid)?;

    let reference = arms.first().map_or("", |arm| &arm.value);
    let mut grid =
        Grid::new([column, "", "in that arm", &format!("in arm {reference}"), "difference", "low", "high"]);
    for arm in arms {
        for it in &arm.differences {
            let figures = cells![
                &arm.value,
                it.compared.to_string(),
                it.value,
                it.reference,
                Cell::Signed(it.difference)
            ];
            grid.push([figures, ends(it.interval)].concat());
        }
    }
    out.section(format!("Differences from {column} {reference}"), &grid)?;

    let mut grid = Grid::new([column, "id", "key", "distance", "outcome"]);
    for (arm, answer) in arms.iter().zip(&answer.arms) {
        for (it, key) in answer.neighbours() {
            grid.push(cells![
                &arm.value,
                it.id.0,
                key,
                it.distance,
                it.outcome.as_ref().map(ToString::to_string)
            ]);
        }
    }
    out.section("Neighbours", &grid)?;
    out.line("")
}
