//! The library's errors as Python's usual exceptions, which name keywords.

use pyo3::exceptions::{PyKeyError, PyKeyboardInterrupt, PyOSError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use sain::{Error, ErrorKind, Setting};

/// These settings of a file's layout are given as part of `schema=`.
const LAYOUT: [&str; 6] = ["dates", "decimal", "delimiter", "encoding", "sheet", "skip-rows"];

pub(crate) type Result<T> = std::result::Result<T, Failure>;

pub(crate) struct Failure(PyErr);

fn keyword(Setting { name, value }: &Setting) -> String {
    let value = match value.as_str() {
        "" => String::new(),
        number if number.parse::<f64>().is_ok() => number.to_owned(),
        word => format!("{word:?}"),
    };
    match *name {
        "force" => "force=True".to_owned(),
        "no-header" => r#"schema={"format": {"header": False}}"#.to_owned(),
        name if LAYOUT.contains(&name) => {
            format!(r#"schema={{"format": {{"{name}": {}}}}}"#, if value.is_empty() { "..." } else { &value })
        }
        name => format!("{}={value}", name.replace('-', "_")),
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let message = error.worded(keyword);
        Self(match (error.kind(), &error) {
            // From the number, Python picks the subclass, such as FileNotFoundError.
            (_, Error::Io { path, source }) => match source.raw_os_error().filter(|_| cfg!(unix)) {
                Some(number) => {
                    PyOSError::new_err((number, source.kind().to_string(), path.clone().into_os_string()))
                }
                None => std::io::Error::new(source.kind(), message).into(),
            },
            (ErrorKind::AlreadyExists, Error::Data { settings, .. })
                if settings.iter().any(|it| it.name == "force") =>
            {
                std::io::Error::new(std::io::ErrorKind::AlreadyExists, message).into()
            }
            (ErrorKind::UnknownRecord, _) => PyKeyError::new_err(message),
            (ErrorKind::Cancelled, _) => PyKeyboardInterrupt::new_err(message),
            (ErrorKind::External, _) => PyRuntimeError::new_err(message),
            _ => PyValueError::new_err(message),
        })
    }
}

impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        // The place would be one in JSON that the user never saw.
        let message = error.to_string();
        Self(PyValueError::new_err(message.split(" at line ").next().unwrap_or_default().to_owned()))
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        failure.0
    }
}
