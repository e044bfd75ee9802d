use std::fmt;
use std::path::{Path, PathBuf};

/// The result of anything in `sain` that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Where in the input a fault lies. Every part is optional.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// The file that was being read.
    pub file: Option<PathBuf>,
    /// The line of that file, counted from 1 as an editor shows it.
    pub line: Option<u64>,
    /// The data row, counted from 0 like record ids.
    pub row: Option<usize>,
    /// The column's name.
    pub column: Option<String>,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            self.file.as_ref().map(|file| file.display().to_string()),
            self.line.map(|line| format!("line {line}")),
            self.row.map(|row| format!("row {row}")),
            self.column.as_ref().map(|column| format!("column {column:?}")),
        ];
        let parts: Vec<String> = parts.into_iter().flatten().collect();
        if parts.is_empty() { Ok(()) } else { write!(f, "{}: ", parts.join(", ")) }
    }
}

/// The kind of an [`Error`], for a program to act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The data cannot be used as it is, for a reason that has no kind of its own.
    Data,
    /// There are too few records, patients, classes or events for the method.
    TooFewRecords,
    /// No column has the name.
    UnknownColumn,
    /// No record has the id or key.
    UnknownRecord,
    /// The record, key or file is there already.
    AlreadyExists,
    /// The input can be read in several ways, and a setting must say which.
    Ambiguous,
    /// A setting is outside what it accepts, or does not apply.
    Parameter,
    /// The method does not predict this kind of outcome.
    Unsupported,
    /// The input is past a stated limit.
    Limit,
    /// The operating system refused to read or write a file.
    Io,
    /// A stored repository or model is not as it was written.
    Damaged,
    /// A stored repository or model comes from a later release.
    NewerFormat,
    /// The [`Progress`](crate::Progress) callback stopped the work.
    Cancelled,
    /// A user's own learner, distance or encoder failed.
    External,
}

/// A setting that gets past an error. Each front end words it in its own terms, as a flag or a keyword.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setting {
    /// Its name, in lower case with hyphens, such as `skip-rows`.
    pub name: &'static str,
    /// A value to give it, or nothing where none can be suggested.
    pub value: String,
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.name.replace('-', "_");
        if self.value.is_empty() { write!(f, "`{name}`") } else { write!(f, "`{name}`: {}", self.value) }
    }
}

fn in_brackets(settings: &[Setting], word: impl Fn(&Setting) -> String) -> String {
    let worded: Vec<String> = settings.iter().map(word).collect();
    if worded.is_empty() { String::new() } else { format!(" ({})", worded.join(" or ")) }
}

/// What went wrong, where, and what to do about it.
///
/// ```
/// use sain_core::{Error, ErrorKind};
/// let error = Error::data("\"12O\" is not a number", "mend the cell").in_column("chol").in_row(3);
/// assert_eq!(error.to_string(), "row 3, column \"chol\": \"12O\" is not a number; mend the cell");
///
/// let error = Error::ambiguous("1,015 has two readings", "name the decimal mark").setting("decimal", "comma");
/// assert_eq!(error.kind(), ErrorKind::Ambiguous);
/// let message = error.worded(|setting| format!("--{} {}", setting.name, setting.value));
/// assert_eq!(message, "1,015 has two readings; name the decimal mark (--decimal comma)");
/// ```
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The data cannot be used as it is.
    #[error("{place}{problem}; {remedy}{}", in_brackets(settings, Setting::to_string))]
    #[non_exhaustive]
    Data {
        /// The kind of fault.
        kind: ErrorKind,
        /// Where the fault lies.
        place: Box<Place>,
        /// What is wrong.
        problem: String,
        /// What the user can do.
        remedy: String,
        /// The settings that do it. Any one of them serves.
        settings: Vec<Setting>,
    },
    /// A setting is outside what it accepts.
    #[error("{name} is {given}, but must be {expected}")]
    Parameter {
        /// The setting.
        name: String,
        /// The value it was given.
        given: String,
        /// The values it accepts.
        expected: String,
    },
    /// A setting was given where it has no use.
    #[error("{setting} {reason}")]
    Inapplicable {
        /// The setting.
        setting: Setting,
        /// The rest of the sentence, such as "does not apply to svm".
        reason: String,
    },
    /// A method was asked for a kind of outcome that it does not predict.
    #[error("{method} does not do {task}; choose another method")]
    Unsupported {
        /// The method's name.
        method: String,
        /// What it was asked to do.
        task: crate::Task,
    },
    /// The input is past a stated limit.
    #[error("{place}more than the limit of {limit} {unit}; split or reduce the input")]
    Limit {
        /// Where the limit was passed.
        place: Box<Place>,
        /// The most that is accepted.
        limit: u64,
        /// What the limit counts.
        unit: &'static str,
    },
    /// The operating system refused to read or write a file.
    #[error("{}: {source}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// The system's reason.
        source: std::io::Error,
    },
    /// A stored repository or model is not as it was written.
    #[error("{} is damaged ({detail}); restore it from a backup or build it again", path.display())]
    Damaged {
        /// The file.
        path: PathBuf,
        /// What was found.
        detail: String,
    },
    /// A stored repository or model comes from a later release.
    #[error("{} has format version {found}, and this release reads up to {supported}; upgrade sain", path.display())]
    NewerFormat {
        /// The file.
        path: PathBuf,
        /// Its format version.
        found: u32,
        /// The newest version this release reads.
        supported: u32,
    },
    /// The [`Progress`](crate::Progress) callback stopped the work.
    #[error("the work was cancelled")]
    Cancelled,
    /// A failure inside a user's own learner, distance or encoder.
    #[error(transparent)]
    External(Box<dyn std::error::Error + Send + Sync>),
}

impl Error {
    /// A fault in the data. Add its place with [`Self::in_row`] and its siblings.
    pub fn data(problem: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::new(ErrorKind::Data, problem, remedy)
    }

    /// A fault of the given kind, with its remedy.
    pub fn new(kind: ErrorKind, problem: impl Into<String>, remedy: impl Into<String>) -> Self {
        let (problem, remedy) = (problem.into(), remedy.into());
        Self::Data { kind, place: Box::default(), problem, remedy, settings: Vec::new() }
    }

    /// Too few records, patients, classes or events. A step that fits on part of a cohort may pass over it.
    pub fn too_few(problem: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::new(ErrorKind::TooFewRecords, problem, remedy)
    }

    /// Input that can be read in several ways. Name the [setting](Self::setting) that says which.
    pub fn ambiguous(problem: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::new(ErrorKind::Ambiguous, problem, remedy)
    }

    /// Names a setting that carries out the remedy, with a value for it or `""`.
    pub fn setting(mut self, name: &'static str, value: impl fmt::Display) -> Self {
        if let Self::Data { settings, .. } = &mut self {
            settings.push(Setting { name, value: value.to_string() });
        }
        self
    }

    /// The kind of failure.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Data { kind, .. } => *kind,
            Self::Parameter { .. } | Self::Inapplicable { .. } => ErrorKind::Parameter,
            Self::Unsupported { .. } => ErrorKind::Unsupported,
            Self::Limit { .. } => ErrorKind::Limit,
            Self::Io { .. } => ErrorKind::Io,
            Self::Damaged { .. } => ErrorKind::Damaged,
            Self::NewerFormat { .. } => ErrorKind::NewerFormat,
            Self::Cancelled => ErrorKind::Cancelled,
            Self::External(_) => ErrorKind::External,
        }
    }

    /// The message, with each setting as `word` gives it.
    pub fn worded(&self, word: impl Fn(&Setting) -> String) -> String {
        match self {
            Self::Data { place, problem, remedy, settings, .. } => {
                format!("{place}{problem}; {remedy}{}", in_brackets(settings, word))
            }
            Self::Inapplicable { setting, reason } => format!("{} {reason}", word(setting)),
            other => other.to_string(),
        }
    }

    /// A setting outside what it accepts.
    pub fn parameter(name: impl Into<String>, given: impl fmt::Display, expected: impl Into<String>) -> Self {
        Self::Parameter { name: name.into(), given: given.to_string(), expected: expected.into() }
    }

    /// A setting given where it has no use. `reason` follows its name, as in "does not apply to svm".
    pub fn inapplicable(name: &'static str, reason: impl Into<String>) -> Self {
        Self::Inapplicable { setting: Setting { name, value: String::new() }, reason: reason.into() }
    }

    /// A method asked for a kind of outcome that it does not predict.
    pub fn unsupported(method: impl Into<String>, task: crate::Task) -> Self {
        Self::Unsupported { method: method.into(), task }
    }

    /// Input past a stated limit.
    pub fn limit(limit: u64, unit: &'static str) -> Self {
        Self::Limit { place: Box::default(), limit, unit }
    }

    /// A failed read or write of `path`.
    pub fn io(path: impl AsRef<Path>, source: std::io::Error) -> Self {
        Self::Io { path: path.as_ref().to_owned(), source }
    }

    /// Names the file, unless one is named already.
    pub fn in_file(self, file: impl AsRef<Path>) -> Self {
        self.placed(|place| _ = place.file.get_or_insert_with(|| file.as_ref().to_owned()))
    }

    /// Names the line, unless one is named already.
    pub fn in_line(self, line: u64) -> Self {
        self.placed(|place| _ = place.line.get_or_insert(line))
    }

    /// Names the row, unless one is named already.
    pub fn in_row(self, row: usize) -> Self {
        self.placed(|place| _ = place.row.get_or_insert(row))
    }

    /// Names the column, unless one is named already.
    pub fn in_column(self, column: &str) -> Self {
        self.placed(|place| _ = place.column.get_or_insert_with(|| column.to_owned()))
    }

    fn placed(mut self, update: impl FnOnce(&mut Place)) -> Self {
        if let Self::Data { place, .. } | Self::Limit { place, .. } = &mut self {
            update(place);
        }
        self
    }
}
