//! Columns of dates and times.

use sain_core::{DateReadings, Error, Result};

use super::dictionary::Words;
use crate::DateOrder;
use crate::format::quoted;

/// A cell's value if the day comes first, and if the month does.
fn readings(cell: &str) -> [Option<f64>; 2] {
    let readings = DateReadings::of(cell);
    [readings.day_first, readings.month_first]
}

/// Whether the cells that read as dates are rather titres such as `1:40`, or seasons such as `2009-10`.
pub(super) fn only_resemble_dates(cells: &[String]) -> bool {
    let is_titre = |cell: &String| cell.trim_start_matches(['<', '>', '=', ' ']).starts_with("1:");
    let is_season = |cell: &String| {
        let Some((year, next)) = cell.split_once(['-', '/']) else { return false };
        matches!((year.parse::<u32>(), next.parse::<u32>()), (Ok(year), Ok(next)) if (year % 100 + 1) % 100 == next)
    };
    let mut dates = cells.iter().filter(|cell| is_date(cell));
    dates.clone().all(is_titre) || dates.all(is_season)
}

/// Whether a cell is a date, or would be with a year of four digits.
pub(super) fn is_date(cell: &str) -> bool {
    let with_century = || {
        let date = cell.split(' ').next()?;
        let (start, year) = date.split_at(date.rfind(['/', '-', '.'])? + 1);
        // With points, short parts are more often a version or an enzyme's number.
        let is_short_date = year.len() == 2 && (date.len() >= 8 || date.contains('/'));
        is_short_date.then(|| format!("{start}20{year}"))
    };
    readings(cell) != [None; 2] || with_century().is_some_and(|cell| readings(&cell) != [None; 2])
}

/// Reads a column of dates. Its cells must settle whether the day or the month comes first, unless `order` does.
pub(super) fn read(words: &Words, order: Option<DateOrder>) -> Result<Vec<f64>> {
    let both = words.convert([Some(f64::NAN); 2], |cell| match readings(cell) {
        [None, None] => Err(Error::data(
            format!("{} is not a date with a year of four digits", quoted(cell)),
            "write it like 2024-12-31, or declare the column categorical",
        )
        .setting("categorical", "")),
        both => Ok(both),
    })?;
    let cell = |row: usize| quoted(&words.levels[words.codes[row] as usize]);
    let shown = || both.iter().find_map(|both| both.iter().position(Option::is_none)).map(|unfit| 1 - unfit);
    let side = order.map(|order| usize::from(order == DateOrder::MonthFirst)).or_else(shown);
    let value = |(row, both): (usize, &[Option<f64>; 2])| {
        let value = match side {
            Some(side) => both[side].ok_or_else(|| {
                let problem = format!("{} has its day and month in another order than expected", cell(row));
                Error::data(problem, "write every date like 2024-12-31")
            }),
            None => both[0].filter(|value| value.is_nan() || both[0] == both[1]).ok_or_else(|| {
                let problem = format!("{} may have the day or the month first", cell(row));
                Error::ambiguous(problem, "say which")
                    .setting("dates", "day-first")
                    .setting("dates", "month-first")
            }),
        };
        value.map_err(|error| error.in_row(row))
    };
    both.iter().enumerate().map(value).collect()
}
