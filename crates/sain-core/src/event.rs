//! Reads the column that tells events from censoring, and refuses one that could be read backwards.

use serde::{Deserialize, Serialize};

use crate::{Column, Error, Labels, Result, Role, Table, truth_of};

const MOST_CAUSES: usize = 32;
const VALUES_SHOWN: usize = 6;
const EVENT_WORDS: [&str; 5] = ["dead", "died", "death", "deceased", "event"];
const CENSORING_WORDS: [&str; 4] = ["alive", "living", "censored", "survived"];
/// In a column named so, 1 may well mean that there was no event. `cens` is the event by custom.
const REVERSED_NAMES: [&str; 7] = ["cnsr", "censor", "alive", "living", "survived", "survivor", "eventfree"];
/// Parts of the names that event columns have.
const EVENT_NAMES: [&str; 15] = [
    "event", "death", "dead", "died", "deceas", "mort", "expire", "vital", "cens", "outcome", "relaps",
    "recur", "failure", "failed", "progress",
];
/// Names that are an event column's only when they stand alone, or beside `status`.
const SHORT_EVENT_NAMES: [&str; 14] = [
    "", "stat", "fstat", "fustat", "os", "dfs", "pfs", "rfs", "dss", "surv", "survival", "cause", "fail",
    "delta",
];

/// How the event column of a survival outcome is written.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum EventCoding {
    /// 1, true, yes or dead is the event, and its opposite is censoring.
    #[default]
    Flag,
    /// These values are the event, and all others are censoring.
    Values(Vec<String>),
    /// Each value is a competing cause, except one.
    Causes {
        /// The value that means censoring.
        censored: String,
    },
}

impl EventCoding {
    /// Whether each of `rows` had an event, and its cause if causes compete.
    pub(crate) fn read(&self, column: &Column, rows: &[usize]) -> Result<(Vec<bool>, Option<Labels>)> {
        let labels = column.to_labels().select(rows);
        let is_event: Vec<bool> = match self {
            Self::Flag => {
                let flags: Option<_> = labels.levels().iter().map(|level| flag_of(level)).collect();
                flags.ok_or_else(|| unreadable_flag(column))?
            }
            Self::Values(values) => listed(&labels, values),
            Self::Causes { censored } => listed(&labels, &[censored]).into_iter().map(|it| !it).collect(),
        };
        let events: Vec<bool> = labels.codes().iter().map(|&code| is_event[code as usize]).collect();
        let causes = matches!(self, Self::Causes { .. })
            .then(|| Labels::new(labels.iter().zip(&events).map(|(label, &event)| label.filter(|_| event))));
        Ok((events, causes))
    }

    /// Refuses a whole column that this coding probably misreads.
    pub(crate) fn check(&self, column: &Column) -> Result<()> {
        let (labels, name) = (column.to_labels(), column.name());
        let (levels, held) = (labels.levels(), shown(&labels));
        let error = match self {
            Self::Flag if is_named_in_reverse(name) && levels.iter().any(|it| truth_of(it).is_some()) => {
                let problem = "by its name, 1 may mean that there was no event";
                Error::ambiguous(problem, "name the value that means the event")
                    .setting("event", format!("{name}=0"))
                    .setting("event", format!("{name}=1"))
            }
            Self::Values(values) if levels.len() > 1 && !listed(&labels, values).contains(&true) => {
                let problem = format!("no row is {}; the values are {held}", values.join(" or "));
                Error::data(problem, "name the value that means the event")
                    .setting("event", format!("{name}=VALUE"))
            }
            Self::Causes { .. } if levels.len() > MOST_CAUSES + 1 => {
                let problem =
                    format!("it has {} values, and there may be {MOST_CAUSES} causes", levels.len());
                Error::data(problem, "merge the rare causes")
            }
            // Codes from 1 up, with no 0 among them, are a cohort that was followed to the end.
            Self::Causes { censored }
                if !(censored.is_empty() || listed(&labels, &[censored]).contains(&true))
                    && (censored != "0" || levels.iter().any(|level| level.parse::<f64>().is_err())) =>
            {
                let problem =
                    format!("no row is {censored}, which was to mean censoring; the values are {held}");
                Error::ambiguous(
                    problem,
                    "name the value that means censoring, or an empty one if there is none",
                )
                .setting("cause", format!("{name}=VALUE"))
            }
            _ => return Ok(()),
        };
        Err(error.in_column(name))
    }
}

/// With no event column every row counts as an event, which is wrong if the table has such a column.
pub(crate) fn refuse_unnamed_event(table: &Table, time: &str) -> Result<()> {
    let time = table.column(time)?.name();
    for column in table.columns() {
        if column.name() == time || column.field().role == Role::Ignored || !column.kind().is_scalar() {
            continue;
        }
        let has_event_words =
            column.labels().is_some_and(|it| it.levels().iter().any(|level| word_flag(level).is_some()));
        let is_suspect = has_event_words || is_named_like_event(column.name());
        if is_suspect && (2..=VALUES_SHOWN).contains(&column.to_labels().levels().len()) {
            let problem = "it seems to say who had the event, and without it every row would count as one";
            let remedy = "name it as the event, or leave it out if every row had the event";
            let error = Error::ambiguous(problem, remedy).setting("event", column.name());
            return Err(error.setting("ignore", column.name()).in_column(column.name()));
        }
    }
    Ok(())
}

fn flag_of(label: &str) -> Option<bool> {
    word_flag(label).or_else(|| truth_of(label))
}

fn word_flag(label: &str) -> Option<bool> {
    let is_among = |words: &[&str]| words.iter().any(|word| word.eq_ignore_ascii_case(label));
    if is_among(&EVENT_WORDS) { Some(true) } else { is_among(&CENSORING_WORDS).then_some(false) }
}

fn unreadable_flag(column: &Column) -> Error {
    let (labels, name) = (column.to_labels(), column.name());
    let problem = format!("its values are {}, which do not say what is an event", shown(&labels));
    let error = match labels.levels().len() {
        ..=2 => Error::ambiguous(problem, "name the value that means the event"),
        _ => Error::ambiguous(problem, "read them as competing causes, or name all that mean the event")
            .setting("cause", name),
    };
    error.setting("event", format!("{name}=VALUE")).in_column(name)
}

/// For each level, whether it is one of `values`.
fn listed(labels: &Labels, values: &[impl AsRef<str>]) -> Vec<bool> {
    labels.positions_in(values).iter().map(Option::is_some).collect()
}

fn shown(labels: &Labels) -> String {
    let sorted = labels.sorted();
    let levels = sorted.levels();
    let more = if levels.len() > VALUES_SHOWN { ", ..." } else { "" };
    format!("{}{more}", levels[..levels.len().min(VALUES_SHOWN)].join(", "))
}

fn letters_of(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphabetic).collect::<String>().to_ascii_lowercase()
}

fn is_named_in_reverse(name: &str) -> bool {
    let letters = letters_of(name);
    !letters.contains("uncensor") && REVERSED_NAMES.iter().any(|part| letters.contains(part))
}

fn is_named_like_event(name: &str) -> bool {
    let letters = letters_of(name);
    let is_short = !letters.is_empty() && SHORT_EVENT_NAMES.contains(&&*letters.replace("status", ""));
    is_short || EVENT_NAMES.iter().chain(&REVERSED_NAMES).any(|part| letters.contains(part))
}
