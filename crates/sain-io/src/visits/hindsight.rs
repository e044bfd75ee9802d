//! Finds the columns that hold one value for each patient, but were filled in after the follow-up.

use sain_core::{Column, Kind};

#[rustfmt::skip]
const LATER_WORDS: [&str; 13] = [
    "death", "died", "dead", "deceased", "mortality", "surviv", "futime", "followup", "lenfol", "lengthofstay",
    "outcome", "censor", "discharge",
];
const EARLIER_WORDS: [&str; 10] =
    ["since", "history", "family", "prior", "prev", "father", "mother", "deadspace", "studied", "baseline"];
/// Agreement among fewer patients may be chance.
pub(super) const LEAST_PATIENTS: usize = 20;

/// Which of the `columns` tell of the follow-up, whose length may be known.
///
/// Besides those that are named so, a study with several outcomes has for each a time, which equals
/// the follow-up where nothing happened, and a flag, which is set where that time is shorter.
pub(super) fn find(columns: &[Column], follow_up: Option<&[f64]>) -> Vec<bool> {
    let numbers: Vec<_> =
        columns.iter().map(|it| it.numbers().filter(|_| *it.kind() != Kind::Date)).collect();
    let mut is_later: Vec<bool> = columns.iter().map(is_named_so).collect();
    let total = |numbers: &[f64]| numbers.iter().filter(|x| !x.is_nan()).sum::<f64>();
    let named_times = numbers
        .iter()
        .zip(&is_later)
        .filter_map(|(numbers, &is_later)| numbers.as_deref().filter(|_| is_later));
    let longest = named_times.filter(|it| !is_flag(it)).max_by(|a, b| total(a).total_cmp(&total(b)));
    let Some(follow_up) = follow_up.or(longest).filter(|it| it.len() >= LEAST_PATIENTS) else {
        return is_later;
    };

    let flags: Vec<usize> =
        (0..columns.len()).filter(|&at| numbers[at].as_deref().is_some_and(is_flag)).collect();
    let mut pairs = Vec::new();
    for (at, times) in numbers.iter().enumerate() {
        let Some(times) = times.as_deref().filter(|times| !is_flag(times)) else { continue };
        let count =
            |test: fn(&f64, &f64) -> bool| times.iter().zip(follow_up).filter(|(a, b)| test(a, b)).count();
        if count(f64::eq) * 5 < times.len() || count(f64::gt) * 20 > times.len() {
            continue;
        }
        is_later[at] = true;
        for &flag in &flags {
            let found = numbers[flag].as_deref().and_then(|flags| disagreements(flags, times, follow_up));
            pairs.extend(found.map(|count| (count, at, flag)));
        }
    }
    // Each time has one flag. A condition at entry, which agrees with it less well, stays.
    pairs.sort_unstable();
    let mut is_paired = vec![false; columns.len()];
    for (_, time, flag) in pairs {
        if !is_paired[time] && !is_paired[flag] {
            (is_paired[time], is_paired[flag], is_later[flag]) = (true, true, true);
        }
    }
    is_later
}

fn is_named_so(column: &Column) -> bool {
    let name = column.name().to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let is_time = *column.kind() == Kind::Numeric
        && (name.starts_with("time") && !name.starts_with("times") || name == "los");
    (is_time || LATER_WORDS.iter().any(|word| name.contains(word)))
        && !EARLIER_WORDS.iter().any(|word| name.contains(word))
}

fn is_flag(numbers: &[f64]) -> bool {
    numbers.iter().all(|&x| x == 0.0 || x == 1.0 || x.is_nan())
}

/// How many patients have the flag or a shorter time but not both, unless the flag tells little of the time.
fn disagreements(flags: &[f64], times: &[f64], follow_up: &[f64]) -> Option<usize> {
    let mut counts = [[0; 2]; 2];
    for ((&flag, time), end) in flags.iter().zip(times).zip(follow_up).filter(|((flag, _), _)| !flag.is_nan())
    {
        counts[usize::from(flag == 1.0)][usize::from(time < end)] += 1;
    }
    let agreeing =
        |flag: usize| counts[flag][flag] as f64 / (counts[flag][0] + counts[flag][1]).max(1) as f64;
    ((agreeing(0) + agreeing(1)) / 2.0 >= 0.75).then_some(counts[0][1] + counts[1][0])
}
