//! Refuses cells that read well but are no data: codes for a gap, and a closing row of totals.

use sain_core::{Cells, Column, Error, Kind, Result, Table};

#[rustfmt::skip]
const TOTALS: [&str; 30] = [
    "total", "totals", "grand total", "subtotal", "sum", "average", "mean", "gesamt", "summe", "ergebnis",
    "gesamtergebnis", "mittelwert", "totaal", "totale", "totalt", "total général", "total general", "somme",
    "moyenne", "suma", "razem", "celkem", "toplam", "yhteensä", "Összesen", "Итого", "Всего", "合計", "合计", "总计",
];

pub(super) fn is_total(cell: &str) -> bool {
    TOTALS.iter().any(|word| word.eq_ignore_ascii_case(cell.trim_end_matches(':')))
}

/// Whether the last row holds the sum of the others in at least half of its numbers.
pub(super) fn ends_in_sums(table: &Table) -> bool {
    let (mut numbers, mut sums, mut is_beyond_chance) = (0, 0, false);
    for column in table.columns().iter().filter(|column| *column.kind() == Kind::Numeric) {
        let Cells::Numbers(cells) = column.cells() else { continue };
        let Some((&last, earlier)) = cells.split_last().filter(|(last, _)| !last.is_nan()) else { continue };
        numbers += 1;
        let parts = || earlier.iter().filter(|x| !x.is_nan() && **x != 0.0);
        let is_sum =
            parts().all(|&x| 0.0 < x && x < last) && (parts().sum::<f64>() - last).abs() <= 1e-9 * last;
        if is_sum && parts().count() >= 5 {
            sums += 1;
            is_beyond_chance |= sums > 1 || last >= 100.0;
        }
    }
    is_beyond_chance && sums * 2 >= numbers
}

/// Like 99, -999 or 999.9.
fn is_nines(number: f64) -> bool {
    let size = number.abs();
    size >= 9.0
        && size % 10.0 >= 9.0
        && number != 9.0
        && size.to_string().bytes().all(|byte| b"9.".contains(&byte))
        && (size >= 99.0 || number == -9.0)
}

/// Refuses a run of nines that lies further from the other values than their whole range.
pub(crate) fn refuse_gap_code(column: &Column) -> Result<()> {
    let (Kind::Numeric, Cells::Numbers(numbers)) = (column.kind(), column.cells()) else { return Ok(()) };
    let range =
        |(low, high): (f64, f64), &x: &f64| (if x < low { x } else { low }, if x > high { x } else { high });
    let (least, greatest) = numbers.iter().fold((f64::INFINITY, f64::NEG_INFINITY), range);
    if !is_nines(least) && !is_nines(greatest) {
        return Ok(());
    }
    // 99 is an age and a saturation, and -9 a base excess, so they need more evidence.
    let others = || numbers.iter().filter(|x| !x.is_nan() && !is_nines(**x));
    let ((low, high), count) = (others().fold((f64::INFINITY, f64::NEG_INFINITY), range), others().count());
    let is_code = |code: &f64| {
        let is_implausible = match *code {
            -9.0 => low >= 0.0 && count >= 20,
            0.0..100.0 => high < 50.0 && count >= 5,
            _ => count >= 2,
        };
        is_nines(*code) && is_implausible && (low - code).max(code - high) > high - low
    };
    let Some(code) = [least, greatest].into_iter().find(is_code) else { return Ok(()) };
    let problem = format!(
        "{code} lies far from the other values, {low} to {high}, and looks like a code for a missing cell"
    );
    let error = Error::ambiguous(
        problem,
        "declare the column numeric in a schema file, or say that it means missing",
    );
    let row = numbers.iter().position(|&x| x == code).unwrap_or(0);
    Err(error.setting("na", format!("{}={code}", column.name())).in_column(column.name()).in_row(row))
}
