//! Many answers as one table for people, who see one class alone, as there may be hundreds.

use sain::{Answers, Column, ModelFile};

use crate::failure::Result;
use crate::output::{Cell, cells, ends, row_of};

/// The header, and then a row for each answer.
pub(super) fn rows(file: &ModelFile, answers: &Answers) -> Result<Vec<Vec<Cell>>> {
    let table = answers.table()?.retain(|column| !column.name().starts_with("probability_"));
    let short = |column: &Column| {
        let end = ["low", "high"].into_iter().find(|end| column.name().ends_with(&format!("_{end}")));
        Cell::from(end.unwrap_or(column.name()))
    };
    let mut rows = vec![Vec::from_iter(table.columns().iter().map(short))];
    rows.extend(answers.iter().map(|it| [cells![it.query.0], row_of(&table, it.row).split_off(1)].concat()));
    if file.classes.is_empty() {
        return Ok(rows);
    }
    let told = answers.positive().map_or("probability".to_owned(), |class| format!("P({class})"));
    let mut figures = vec![cells![told, "low", "high"]];
    for estimate in answers.iter().map(|it| it.prediction.class()) {
        let figure = estimate.map(|it| {
            let positive = it.classes.iter().position(|class| Some(class.as_str()) == answers.positive());
            let told = positive.unwrap_or(it.likeliest());
            (it.probabilities[told], it.intervals.as_ref().map(|all| all[told]))
        });
        figures.push([cells![figure.map(|it| it.0)], ends(figure.and_then(|it| it.1))].concat());
    }
    let after_label = table.columns().iter().take_while(|column| column.name() != "label").count() + 1;
    for (row, figures) in rows.iter_mut().zip(figures) {
        row.splice(after_label..after_label, figures);
    }
    Ok(rows)
}
