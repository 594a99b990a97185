//! The public `Outcome` class, whose comments are its docstrings.

use pyo3::prelude::*;

/// What a reply meant.
#[pyclass(frozen, eq, module = "tidegate")]
#[derive(PartialEq)]
pub(crate) struct Outcome(pub(crate) tidegate::Outcome);

#[pymethods]
impl Outcome {
    /// The verdict on the call as a whole, such as "ok". It is "ambiguous" if any item's is.
    #[getter]
    fn verdict(&self) -> &'static str {
        self.0.verdict().as_str()
    }

    /// The least seconds to wait, after a refusal or a ban.
    #[getter]
    fn retry_after(&self) -> Option<f64> {
        self.0.retry_after().map(|wait| wait.as_secs_f64())
    }

    /// A verdict for each item of a batch, or for each leg of a cancel-and-replace. Otherwise empty.
    #[getter]
    fn items(&self) -> Vec<&'static str> {
        self.0.items().iter().map(|verdict| verdict.as_str()).collect()
    }

    fn __repr__(&self) -> String {
        let wait = self.retry_after().map_or_else(|| "None".to_owned(), |seconds| seconds.to_string());
        format!("Outcome(verdict={:?}, retry_after={wait}, items={:?})", self.verdict(), self.items())
    }
}
