//! Why the command stops, and the exit code that says so.

use std::io;

use sain::{Error, ErrorKind, Setting};

use crate::output::tell;

pub(crate) type Result<T> = std::result::Result<T, Failure>;

#[derive(Debug)]
pub(crate) enum Failure {
    Usage(String),
    Library(Error),
    Output(io::Error),
}

impl Failure {
    pub(crate) fn usage(message: impl Into<String>) -> Self {
        Self::Usage(message.into())
    }

    /// Says what went wrong, unless the reader of the output has merely gone.
    pub(crate) fn report(self) -> u8 {
        let (code, message) = match self {
            Self::Output(error) if error.kind() == io::ErrorKind::BrokenPipe => return 0,
            Self::Output(error) => (1, format!("standard output: {error}")),
            Self::Usage(message) => (2, message),
            Self::Library(error) => {
                let is_usage = matches!(error.kind(), ErrorKind::Parameter | ErrorKind::Unsupported);
                let flag = |it: &Setting| format!("--{} {}", it.name, it.value).trim_end().to_owned();
                (if is_usage { 2 } else { 1 }, error.worded(flag))
            }
        };
        tell("error", &message);
        code
    }
}

/// Refuses the first of the flags that was given. The message is its name, then `reason`.
pub(crate) fn refuse<'a>(flags: impl IntoIterator<Item = (&'a str, bool)>, reason: &str) -> Result<()> {
    match flags.into_iter().find(|(_, is_given)| *is_given) {
        Some((flag, _)) => Err(Failure::usage(format!("{flag} {reason}"))),
        None => Ok(()),
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Library(error)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Output(error)
    }
}

impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        Self::Output(error.into())
    }
}
