//! Errors and settings, across the boundary.

use pyo3::exceptions::{PyArithmeticError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};
use pythonize::depythonize;
use serde::de::DeserializeOwned;
use std::io;

/// A Python exception, which `?` also makes from the libraries' errors.
pub struct Error(PyErr);

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A `ValueError`.
pub fn invalid<T>(message: impl Into<String>) -> Result<T> {
    Err(PyValueError::new_err(message.into()).into())
}

/// Carries an exception through the library, to be raised again unchanged.
pub fn carried(error: PyErr) -> normsgd::Error {
    normsgd::Error::External(Box::new(error))
}

impl From<normsgd::Error> for Error {
    fn from(error: normsgd::Error) -> Self {
        Self(match error {
            normsgd::Error::External(cause) => match cause.downcast::<PyErr>() {
                Ok(exception) => *exception,
                Err(cause) => PyRuntimeError::new_err(cause.to_string()),
            },
            normsgd::Error::Numerical(message) => PyArithmeticError::new_err(message),
            error => PyValueError::new_err(error.to_string()),
        })
    }
}

impl From<normsgd_io::Error> for Error {
    fn from(error: normsgd_io::Error) -> Self {
        match error {
            normsgd_io::Error::Library(error) => error.into(),
            // From the kind, Python picks a subclass such as `FileNotFoundError`.
            normsgd_io::Error::Io { ref cause, .. } => {
                Self(io::Error::new(cause.kind(), error.to_string()).into())
            }
            error => Self(PyValueError::new_err(error.spelled(as_keyword))),
        }
    }
}

/// An option that a message names, if Python has it.
pub fn as_keyword(name: &str, value: &str) -> Option<String> {
    const KEYWORDS: [&str; 6] =
        ["categorical", "drop", "first-id", "keep-case", "missing", "numeric"];
    KEYWORDS.contains(&name).then(|| format!("{}={value}", name.replace('-', "_")))
}

macro_rules! from_exceptions {
    ($($source:ty),*) => {$(
        impl From<$source> for Error {
            fn from(error: $source) -> Self {
                Self(error.into())
            }
        }
    )*};
}
from_exceptions!(PyErr, numpy::AsSliceError, pythonize::PythonizeError);

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        error.0
    }
}

/// A struct of settings from keywords. An error names the keyword.
pub fn settings<T: DeserializeOwned>(keywords: &Bound<PyDict>) -> Result<T> {
    depythonize(keywords).or_else(|error| {
        for (name, value) in keywords {
            let alone = [(&name, &value)].into_py_dict(keywords.py())?;
            if let Err(cause) = depythonize::<T>(&alone) {
                // Of serde's explanations, only the list of choices means anything in Python.
                let cause = cause.to_string();
                let choices = cause.find(", expected one of").map_or("", |at| &cause[at..]);
                return invalid(format!(
                    "{name} cannot be {:.80}{choices}",
                    value.repr()?.to_string()
                ));
            }
        }
        Err(error.into())
    })
}
