//! The library's errors as exceptions, and its losses as warnings.

use ptframe::ErrorKind;
use pyo3::create_exception;
use pyo3::exceptions::{PyException, PyUserWarning};
use pyo3::prelude::*;

create_exception!(
    ptframe,
    Error,
    PyException,
    "There is no result. The text names the cause."
);
create_exception!(ptframe, OptionsError, Error, "A setting is wrong.");
create_exception!(ptframe, InputError, Error, "The recording cannot be read.");
create_exception!(ptframe, PluginError, Error, "No plugin takes the trace.");
create_exception!(
    ptframe,
    QueryError,
    Error,
    "The trace has no answer to the question."
);
create_exception!(
    ptframe,
    DecodeWarning,
    PyUserWarning,
    "A result is incomplete."
);

pub fn exception(error: ptframe::Error) -> PyErr {
    let message = error.to_string();
    match error.kind() {
        ErrorKind::Options => OptionsError::new_err(message),
        ErrorKind::Input => InputError::new_err(message),
        ErrorKind::Plugin => PluginError::new_err(message),
        ErrorKind::Query => QueryError::new_err(message),
        _ => Error::new_err(message),
    }
}

/// Warns of each text, after the name of its recording.
pub fn warn(py: Python, recording: &str, texts: &[String]) -> PyResult<()> {
    let warnings = py.import("warnings")?;
    for text in texts {
        let arguments = (
            format!("{recording}: {text}"),
            py.get_type::<DecodeWarning>(),
        );
        warnings.call_method1("warn", arguments)?;
    }
    Ok(())
}
