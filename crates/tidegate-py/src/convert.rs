//! Errors, durations and mappings, between Python and Rust.

use std::time::Duration;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyList, PyString, PyTuple};

/// Stands in for `math.inf`.
const A_CENTURY: Duration = Duration::from_secs(100 * 365 * 86_400);

pub(crate) trait OrRaise<T> {
    /// Turns an error into a `tidegate.Error`.
    fn or_raise(self, py: Python<'_>) -> PyResult<T>;
}

impl<T> OrRaise<T> for Result<T, tidegate::Error> {
    fn or_raise(self, py: Python<'_>) -> PyResult<T> {
        self.or_else(|error| {
            let retry_after = error.retry_after().map(|wait| wait.as_secs_f64());
            let details = (error.to_string(), error.kind().as_str(), error.pool(), retry_after);
            Err(PyErr::from_value(py.import("tidegate._api.errors")?.call_method1("error_of", details)?))
        })
    }
}

pub(crate) fn duration(name: &str, seconds: f64) -> PyResult<Duration> {
    Duration::try_from_secs_f64(seconds.clamp(f64::MIN, A_CENTURY.as_secs_f64()))
        .map_err(|_| PyValueError::new_err(format!("{name} must be zero or more seconds, not {seconds}")))
}

pub(crate) fn optional_duration(name: &str, seconds: Option<f64>) -> PyResult<Option<Duration>> {
    seconds.map(|seconds| duration(name, seconds)).transpose()
}

#[pyfunction]
pub(crate) fn checked_seconds(name: &str, seconds: &Bound<'_, PyAny>) -> PyResult<f64> {
    let seconds = seconds.extract().map_err(|_| wrong_type(name, "a number of seconds", seconds))?;
    duration(name, seconds).map(|duration| duration.as_secs_f64())
}

#[pyfunction]
pub(crate) fn checked_name<'a>(py: Python<'_>, noun: &str, name: &'a str) -> PyResult<&'a str> {
    tidegate::embed::checked_name(noun, name).or_raise(py)
}

#[pyfunction]
pub(crate) fn proxy_label(url: &str) -> String {
    tidegate::embed::proxy_label(url)
}

pub(crate) fn wrong_type(name: &str, expected: &str, given: &Bound<'_, PyAny>) -> PyErr {
    let given = given.get_type().name().map(|name| name.to_string()).unwrap_or_default();
    PyTypeError::new_err(format!("{name} must be {expected}, not {given}"))
}

/// The entries of anything that has `items()`, as the headers of every HTTP client do.
pub(crate) fn entries<'py>(
    name: &str,
    mapping: Option<Bound<'py, PyAny>>,
) -> PyResult<Vec<(String, Bound<'py, PyAny>)>> {
    let Some(mapping) = mapping else { return Ok(Vec::new()) };
    let items = mapping.getattr("items").map_err(|_| wrong_type(name, "a mapping", &mapping))?;
    let entry = |item: PyResult<Bound<'py, PyAny>>| {
        let (key, value): (Bound<'py, PyAny>, _) = item?.extract()?;
        let key = key.cast::<PyString>().map_err(|_| wrong_type(&format!("a key of {name}"), "str", &key))?;
        Ok((key.to_string_lossy().into_owned(), value))
    };
    items.call0()?.try_iter()?.map(entry).collect()
}

/// A mapping from pools to numbers.
pub(crate) fn amounts(name: &str, mapping: Option<Bound<'_, PyAny>>) -> PyResult<Vec<(String, f64)>> {
    let amount = |(pool, value): (String, Bound<'_, PyAny>)| match value.extract() {
        Ok(amount) => Ok((pool, amount)),
        Err(_) => Err(wrong_type(&format!("{name}[{pool:?}]"), "a number", &value)),
    };
    entries(name, mapping)?.into_iter().map(amount).collect()
}

/// A value as it would be written into a request. A list or a dict becomes JSON.
pub(crate) fn text(value: &Bound<'_, PyAny>) -> PyResult<String> {
    let is_json = value.is_instance_of::<PyList>()
        || value.is_instance_of::<PyTuple>()
        || value.is_instance_of::<PyDict>()
        || value.is_instance_of::<PyBool>();
    if is_json {
        return value.py().import("json")?.call_method1("dumps", (value,))?.extract();
    }
    Ok(if value.is_none() { String::new() } else { value.str()?.to_string_lossy().into_owned() })
}

pub(crate) fn body_bytes(body: Option<Bound<'_, PyAny>>) -> PyResult<Vec<u8>> {
    let Some(body) = body else { return Ok(Vec::new()) };
    match (body.cast::<PyString>(), body.cast::<PyBytes>()) {
        (Ok(text), _) => Ok(text.to_string_lossy().into_owned().into_bytes()),
        (_, Ok(bytes)) => Ok(bytes.as_bytes().to_vec()),
        _ => Err(wrong_type("body", "str or bytes", &body)),
    }
}
