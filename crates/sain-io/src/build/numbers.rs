//! Numbers as people write them, with either decimal mark and with grouped thousands.

use sain_core::{Error, Result, truth_of};

use crate::Decimal;
use crate::format::{is_missing, quoted, unpadded};

/// What a number's spelling says of the decimal mark.
#[derive(Clone, Copy, PartialEq)]
enum Evidence {
    Nothing,
    Shows(Decimal),
    /// `1,234` or `1.234`: read as if this were the decimal mark, though it may group thousands.
    Doubtful(Decimal),
}

/// A column of numbers, and what its cells have shown of the decimal mark.
#[derive(Default)]
pub(super) struct Numbers {
    values: Vec<f64>,
    mark: Option<Decimal>,
    /// The rows written like `1.234` or `1,234` before the mark was known.
    doubtful: Vec<(u32, Decimal)>,
    /// The declared spellings of a missing cell. Those that are plain numbers are left to the column's field.
    gaps: Vec<String>,
    takes_truths: bool,
}

impl Numbers {
    /// A column that is declared numeric also takes yes and no, as 1 and 0.
    pub(super) fn new(mark: Option<Decimal>, gaps: &[String], is_declared: bool) -> Self {
        Self { mark, gaps: gaps.to_vec(), takes_truths: is_declared, ..Self::default() }
    }

    pub(super) fn values(&self) -> &[f64] {
        &self.values
    }

    pub(super) fn reserve(&mut self, count: usize) {
        self.values.reserve(count);
    }

    pub(super) fn mark(&self) -> Option<Decimal> {
        self.mark
    }

    pub(super) fn has_points(&self) -> bool {
        self.mark == Some(Decimal::Point) || self.doubtful.iter().any(|(_, mark)| *mark == Decimal::Point)
    }

    /// Takes the plain number that `rest` starts with, if it is the whole cell, and gives its length.
    #[inline(always)]
    pub(super) fn push_plain(&mut self, rest: &[u8], delimiter: u8) -> Option<usize> {
        let (value, length) = fast_float2::parse_partial::<f64, _>(rest).ok()?;
        let is_cell = rest.get(length).is_none_or(|&next| next == delimiter);
        let is_settled =
            || self.mark == Some(Decimal::Point) || rest[..length].iter().all(|&byte| byte != b'.');
        (is_cell && value.is_finite() && is_settled()).then(|| {
            self.values.push(value);
            length
        })
    }

    /// Takes a number or a gap, and says whether the cell was one.
    pub(super) fn push(&mut self, cell: &str) -> Result<bool> {
        if cell.is_empty() {
            self.values.push(f64::NAN);
            return Ok(true);
        }
        if self.push_plain(cell.as_bytes(), 0).is_some() {
            return Ok(true);
        }
        let cell = unpadded(cell);
        let parsed =
            if is_missing(cell, &self.gaps) { Some((f64::NAN, Evidence::Nothing)) } else { parse(cell) };
        let Some((mut value, evidence)) = parsed else { return Ok(false) };
        if value.is_infinite() {
            return Err(Error::data(
                format!("{} is not finite", quoted(cell)),
                "mend the cell, or leave it empty",
            ));
        }
        match (evidence, self.mark) {
            (Evidence::Shows(shown), Some(mark)) if shown != mark => {
                let problem =
                    format!("{} has another decimal mark than the rest of its column", quoted(cell));
                let remedy = "mend the cell, or declare the column categorical";
                return Err(Error::data(problem, remedy).setting("categorical", ""));
            }
            (Evidence::Shows(shown), _) => self.mark = Some(shown),
            (Evidence::Doubtful(written), None) => self.doubtful.push((self.values.len() as u32, written)),
            (Evidence::Doubtful(written), Some(mark)) if written != mark => value = as_thousands(value),
            _ => {}
        }
        self.values.push(value);
        Ok(true)
    }

    /// Takes a number that the format stores as one, unless it needs the care that text gets.
    #[cfg(any(feature = "jsonl", feature = "xlsx"))]
    pub(super) fn push_value(&mut self, value: f64) -> bool {
        let is_plain = value.is_finite();
        self.values.extend(is_plain.then_some(value));
        is_plain
    }

    pub(super) fn push_truth(&mut self, cell: &str) -> bool {
        let truth = truth_of(cell).filter(|_| self.takes_truths);
        self.values.extend(truth.map(f64::from));
        truth.is_some()
    }

    /// Settles doubtful cells by the column's own mark, else by the mark of the file's other columns.
    pub(super) fn finish(mut self, file_mark: Option<Decimal>, doubts_points: bool) -> Result<Vec<f64>> {
        let has_commas = self.doubtful.iter().any(|(_, written)| *written == Decimal::Comma);
        // Commas elsewhere may part lists, so 1.015 becomes 1015 only beside such a number as 987.
        let is_hundreds = |x: &f64| x.fract() == 0.0 && (100.0..1000.0).contains(&x.abs());
        let has_hundreds = || {
            let doubtful = self.doubtful.iter().map(|&(row, _)| &self.values[row as usize]);
            self.values.iter().filter(|x| is_hundreds(x)).count()
                > doubtful.filter(|x| is_hundreds(x)).count()
        };
        let is_trusted = |mark: &Decimal| *mark == Decimal::Point || !self.has_points() || has_hundreds();
        let usual = (!doubts_points && !has_commas).then_some(Decimal::Point);
        let mark = self.mark.or_else(|| file_mark.filter(is_trusted)).or(usual);
        for (row, written) in self.doubtful {
            let value = &mut self.values[row as usize];
            match mark {
                Some(mark) if mark == written => {}
                Some(_) => *value = as_thousands(*value),
                None => {
                    let cell =
                        format!("{value:.3}").replace('.', if written == Decimal::Comma { "," } else { "." });
                    let problem = format!("{cell:?} may be {value} or {}", as_thousands(*value));
                    let error = Error::ambiguous(problem, "name the decimal mark").in_row(row as usize);
                    return Err(error.setting("decimal", "point").setting("decimal", "comma"));
                }
            }
        }
        self.values.shrink_to_fit();
        Ok(self.values)
    }
}

fn as_thousands(value: f64) -> f64 {
    (value * 1000.0).round()
}

/// Whether a cell is a number under either decimal mark.
pub(crate) fn is_number(cell: &str) -> bool {
    parse(unpadded(cell)).is_some()
}

/// The decimal mark that a number shows beyond doubt.
pub(super) fn mark_of(cell: &str) -> Option<Decimal> {
    if let (_, Evidence::Shows(mark)) = parse(cell)? { Some(mark) } else { None }
}

fn parse(cell: &str) -> Option<(f64, Evidence)> {
    const SPACERS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];
    let unsigned = cell.strip_prefix(['-', '+', '−']).unwrap_or(cell);
    let sign = if cell.starts_with(['-', '−']) { -1.0 } else { 1.0 };
    if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.' || c == ',') {
        let is_infinite = ["inf", "infinity"].iter().any(|word| word.eq_ignore_ascii_case(unsigned));
        return is_infinite.then_some((f64::INFINITY, Evidence::Nothing));
    }
    let plain = |text: &str| fast_float2::parse::<f64, _>(text).ok().map(|value| sign * value);
    let is_grouped = |whole: &str, spacers: &[char]| {
        let mut groups = whole.split(spacers);
        let has_digits = |group: &str, least| {
            (least..=3).contains(&group.len()) && group.bytes().all(|b| b.is_ascii_digit())
        };
        groups.next().is_some_and(|first| has_digits(first, 1) && !first.starts_with('0'))
            && groups.all(|g| has_digits(g, 3))
    };
    let under = |mark: char, grouper: char| {
        let (whole, fraction) = unsigned.split_once(mark).unwrap_or((unsigned, ""));
        if !whole.contains(|c| c == grouper || SPACERS.contains(&c)) {
            return if mark == '.' { plain(unsigned) } else { plain(&unsigned.replacen(mark, ".", 1)) };
        }
        (is_grouped(whole, &[grouper]) || is_grouped(whole, &SPACERS))
            .then(|| plain(&format!("{}.{fraction}", whole.replace(|c: char| !c.is_ascii_digit(), ""))))?
    };
    match (under('.', ','), under(',', '.')) {
        (Some(value), Some(_)) if unsigned.contains('.') => Some((value, Evidence::Doubtful(Decimal::Point))),
        (Some(_), Some(value)) if unsigned.contains(',') => Some((value, Evidence::Doubtful(Decimal::Comma))),
        (Some(value), Some(_)) => Some((value, Evidence::Nothing)),
        (Some(value), None) => Some((value, Evidence::Shows(Decimal::Point))),
        (None, Some(value)) => Some((value, Evidence::Shows(Decimal::Comma))),
        (None, None) => None,
    }
}
