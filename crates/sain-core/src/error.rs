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

/// What went wrong, where, and what to do about it.
///
/// ```
/// let error = sain_core::Error::data("\"12O\" is not a number", "mend the cell").in_column("chol").in_row(3);
/// assert_eq!(error.to_string(), "row 3, column \"chol\": \"12O\" is not a number; mend the cell");
/// ```
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The data cannot be used as it is.
    #[error("{place}{problem}; {remedy}")]
    Data {
        /// Where the fault lies.
        place: Box<Place>,
        /// What is wrong.
        problem: String,
        /// What the user can do.
        remedy: String,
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
    /// A failure inside a user's own learner, distance or encoder.
    #[error(transparent)]
    External(Box<dyn std::error::Error + Send + Sync>),
}

impl Error {
    /// A fault in the data. Add its place with [`Self::in_row`] and its siblings.
    pub fn data(problem: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::Data { place: Box::default(), problem: problem.into(), remedy: remedy.into() }
    }

    /// A setting outside what it accepts.
    pub fn parameter(name: impl Into<String>, given: impl fmt::Display, expected: impl Into<String>) -> Self {
        Self::Parameter { name: name.into(), given: given.to_string(), expected: expected.into() }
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
