use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::HashMap;

use serde::{Deserialize, Serialize};

/// ASCII as East Asian keyboards type it.
const FULL_WIDTH: std::ops::RangeInclusive<char> = '！'..='～';

/// The spelling under which two labels are the same, as keys or as categories.
///
/// Padding is dropped, `1.0` is `1`, and yes, no, true and false match in any letter case. Other
/// spellings stay apart, because codes such as `250.1` and `250.10`, or `7` and `007`, differ.
///
/// ```
/// use sain_core::label_key;
/// assert_eq!(label_key("1.0"), label_key("1"));
/// assert_ne!(label_key("250.1"), label_key("250.10"));
/// ```
pub fn label_key(label: &str) -> &str {
    let label = label.trim();
    if let Some((whole, fraction)) = label.split_once('.') {
        let digits = whole.strip_prefix('-').unwrap_or(whole);
        let is_whole = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
        return if is_whole && fraction.bytes().all(|byte| byte == b'0') { whole } else { label };
    }
    ["yes", "no", "true", "false"].into_iter().find(|word| word.eq_ignore_ascii_case(label)).unwrap_or(label)
}

/// The spelling under which two categories count as one. It is never used for keys.
///
/// Beyond [`label_key`], letter case, letter width, runs of spaces and a closing full stop do not count,
/// and `Y` and `true` are `yes`.
/// A genotype such as `Aa` or `B/b` keeps its case.
///
/// ```
/// use sain_core::folded_label;
/// assert_eq!((folded_label("Lung  Cancer"), folded_label("Y")), (folded_label("lung cancer"), folded_label("Yes")));
/// assert_ne!(folded_label("AA"), folded_label("aa"));
/// ```
pub fn folded_label(label: &str) -> Cow<'_, str> {
    let key = label_key(label);
    if key.contains(|c| FULL_WIDTH.contains(&c)) {
        let narrow =
            |c: char| if FULL_WIDTH.contains(&c) { char::from((c as u32 - 0xfee0) as u8) } else { c };
        return folded_label(&key.chars().map(narrow).collect::<String>()).into_owned().into();
    }
    match key.strip_suffix('.').filter(|word| word.ends_with(char::is_alphabetic)).map_or(key, label_key) {
        "y" | "Y" | "true" => "yes".into(),
        "n" | "N" | "false" => "no".into(),
        key if is_genotype(key) || !key.contains(|c: char| c.is_uppercase() || c.is_whitespace()) => {
            key.into()
        }
        key => key.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase().into(),
    }
}

/// Pairs of one letter. `II` and `ii` are far more often a stage.
fn is_genotype(label: &str) -> bool {
    if label.len() > 16 || matches!(label, "II" | "ii") {
        return false;
    }
    let letters: Vec<u8> = label.bytes().filter(|byte| !b"/| ".contains(byte)).collect();
    letters
        .chunks(2)
        .all(|pair| matches!(pair, [a, b] if a.is_ascii_alphabetic() && a.eq_ignore_ascii_case(b)))
}

/// Whether a label reads as yes (`yes`, `y`, `true`, `1`) or no (`no`, `n`, `false`, `0`).
///
/// ```
/// assert_eq!(sain_core::truth_of("TRUE"), Some(true));
/// assert_eq!(sain_core::truth_of("maybe"), None);
/// ```
pub fn truth_of(label: &str) -> Option<bool> {
    match label_key(label) {
        "yes" | "y" | "Y" | "true" | "1" => Some(true),
        "no" | "n" | "N" | "false" | "0" => Some(false),
        _ => None,
    }
}

/// A column of categories: each distinct label once, and a code per row.
///
/// ```
/// let labels = sain_core::Labels::new([Some("b"), None, Some("a"), Some("b")]);
/// assert_eq!(labels.levels(), ["b", "a"]);
/// assert_eq!((labels.code(3), labels.get(1)), (Some(0), None));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Labels {
    levels: Vec<String>,
    codes: Vec<u32>,
}

impl Labels {
    /// The code of a missing cell in [`Self::codes`].
    pub const MISSING: u32 = u32::MAX;

    /// Collects labels, where `None` is missing. Levels keep their first spelling and order.
    pub fn new<S: AsRef<str>>(cells: impl IntoIterator<Item = Option<S>>) -> Self {
        let mut levels = Vec::new();
        let mut known = HashMap::<String, u32>::new();
        let mut code_of = |label: &str| match known.get(label_key(label)) {
            Some(&code) => code,
            None => {
                known.insert(label_key(label).to_owned(), levels.len() as u32);
                levels.push(label.trim().to_owned());
                levels.len() as u32 - 1
            }
        };
        let codes =
            cells.into_iter().map(|cell| cell.map_or(Self::MISSING, |s| code_of(s.as_ref()))).collect();
        Self { levels, codes }
    }

    /// Builds a column from codes into `levels`, merging levels that share a [`label_key`].
    /// A code past the levels is missing.
    pub fn from_codes<S: AsRef<str>>(levels: &[S], mut codes: Vec<u32>) -> Self {
        let merged = Self::new(levels.iter().map(Some));
        if merged.levels.len() == levels.len() {
            let count = levels.len() as u32;
            codes.iter_mut().for_each(|code| *code = if *code < count { *code } else { Self::MISSING });
        } else {
            codes
                .iter_mut()
                .for_each(|code| *code = merged.codes.get(*code as usize).copied().unwrap_or(Self::MISSING));
        }
        Self { levels: merged.levels, codes }
    }

    /// Whole numbers are written without a fraction, so that they match however they were spelled.
    pub(crate) fn from_numbers(numbers: &[f64]) -> Self {
        let mut levels = Vec::new();
        let mut known = HashMap::new();
        let mut code_of = |number: f64| {
            *known.entry(number.to_bits()).or_insert_with(|| {
                levels.push(number.to_string());
                levels.len() as u32 - 1
            })
        };
        // Adding zero turns -0 into 0.
        let codes =
            numbers.iter().map(|&x| if x.is_nan() { Self::MISSING } else { code_of(x + 0.0) }).collect();
        Self { levels, codes }
    }

    /// The distinct labels.
    pub fn levels(&self) -> &[String] {
        &self.levels
    }

    /// Each row's position in [`Self::levels`], or [`Self::MISSING`].
    pub fn codes(&self) -> &[u32] {
        &self.codes
    }

    /// One row's position in [`Self::levels`].
    #[inline]
    pub fn code(&self, row: usize) -> Option<usize> {
        self.codes.get(row).map(|&code| code as usize).filter(|&code| code < self.levels.len())
    }

    /// One row's label.
    pub fn get(&self, row: usize) -> Option<&str> {
        self.code(row).map(|code| self.levels[code].as_str())
    }

    /// Every row's label.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Option<&str>> {
        (0..self.len()).map(|row| self.get(row))
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.codes.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.codes.is_empty()
    }

    /// How many rows hold each level.
    pub fn counts(&self) -> Vec<usize> {
        let mut counts = vec![0; self.levels.len()];
        (0..self.len()).filter_map(|row| self.code(row)).for_each(|code| counts[code] += 1);
        counts
    }

    /// The summed weight of the rows that hold each level. Without `weights`, every row weighs 1.
    pub fn totals(&self, weights: Option<&[f64]>) -> Vec<f64> {
        let mut totals = vec![0.0; self.levels.len()];
        for (row, code) in (0..self.len()).filter_map(|row| Some((row, self.code(row)?))) {
            totals[code] += weights.and_then(|weights| weights.get(row)).unwrap_or(&1.0);
        }
        totals
    }

    /// For each level here, its position in `known`: that of the same [`label_key`], or else of the same
    /// [`folded_label`]. This suits categories, but not keys.
    pub fn positions_in<S: AsRef<str>>(&self, known: &[S]) -> Vec<Option<usize>> {
        let known = || known.iter().map(S::as_ref).enumerate();
        let exact: HashMap<&str, usize> = known().map(|(at, label)| (label_key(label), at)).collect();
        let mut folded: Option<HashMap<Cow<str>, usize>> = None;
        let position = |level: &String| {
            let fold_all = || known().rev().map(|(at, label)| (folded_label(label), at)).collect();
            let exact = exact.get(label_key(level)).copied();
            exact.or_else(|| folded.get_or_insert_with(fold_all).get(&*folded_label(level)).copied())
        };
        self.levels.iter().map(position).collect()
    }

    /// The same rows, where levels that share a [`folded_label`] are one, under their commonest spelling.
    /// Among nothing but yes and no, so are `1` and `yes`.
    ///
    /// ```
    /// let labels = sain_core::Labels::new(["dead", "Dead", "Alive", "Dead"].map(Some));
    /// assert_eq!(labels.merged().levels(), ["Dead", "Alive"]);
    /// ```
    pub fn merged(&self) -> Cow<'_, Self> {
        let are_truths = self.levels.iter().all(|level| truth_of(level).is_some());
        let mut spellings: HashMap<Cow<str>, Vec<usize>> = HashMap::new();
        for (code, level) in self.levels.iter().enumerate() {
            let word = truth_of(level).filter(|_| are_truths).map(|truth| if truth { "yes" } else { "no" });
            spellings.entry(folded_label(word.unwrap_or(level))).or_default().push(code);
        }
        if spellings.len() == self.levels.len() {
            return Cow::Borrowed(self);
        }
        let (counts, mut levels) = (self.counts(), self.levels.clone());
        for codes in spellings.values() {
            let best = codes.iter().min_by_key(|&&code| (Reverse(counts[code]), &self.levels[code]));
            for (&code, &best) in codes.iter().zip(best.into_iter().cycle()) {
                levels[code].clone_from(&self.levels[best]);
            }
        }
        Cow::Owned(Self::from_codes(&levels, self.codes.clone()))
    }

    /// Gives each row the number of its level, and NaN where it is missing.
    pub fn spread(&self, by_level: &[f64]) -> Vec<f64> {
        self.codes.iter().map(|&code| by_level.get(code as usize).copied().unwrap_or(f64::NAN)).collect()
    }

    /// The given rows. Levels that none of them holds are dropped, so a fold learns nothing of the rest.
    pub fn select(&self, rows: &[usize]) -> Self {
        let mut codes: Vec<u32> = rows
            .iter()
            .map(|&row| self.codes[row])
            .map(|code| if (code as usize) < self.levels.len() { code } else { Self::MISSING })
            .collect();
        let mut renumbered = vec![Self::MISSING; self.levels.len()];
        codes.iter().filter(|&&code| code != Self::MISSING).for_each(|&code| renumbered[code as usize] = 0);
        let mut levels = Vec::new();
        for (level, code) in self.levels.iter().zip(&mut renumbered).filter(|(_, code)| **code == 0) {
            *code = levels.len() as u32;
            levels.push(level.clone());
        }
        codes
            .iter_mut()
            .filter(|code| **code != Self::MISSING)
            .for_each(|code| *code = renumbered[*code as usize]);
        Self { levels, codes }
    }

    /// The same rows with [merged](Self::merged) levels in a fixed order: numbers by value, then words.
    pub(crate) fn sorted(&self) -> Self {
        let number = |level: &str| level.parse::<f64>().unwrap_or(f64::INFINITY);
        let merged = self.merged();
        let mut levels = merged.levels.clone();
        levels.sort_by(|a, b| number(a).total_cmp(&number(b)).then_with(|| label_key(a).cmp(label_key(b))));
        let positions = merged.positions_in(&levels);
        let position = |row| merged.code(row).and_then(|code| positions[code]);
        let codes =
            (0..self.len()).map(|row| position(row).map_or(Self::MISSING, |code| code as u32)).collect();
        Self { levels, codes }
    }
}
