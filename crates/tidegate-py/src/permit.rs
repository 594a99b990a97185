//! A permit that Python may hold on to after it has ended, and the outcome of its reply.

use std::sync::Mutex;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use tidegate::Verdict;

use crate::call::Reply;
use crate::convert::OrRaise;
use crate::process::{ProcessLocal, lock};

#[pyclass(frozen, module = "tidegate._native")]
pub(crate) struct Permit(ProcessLocal<Mutex<Option<tidegate::Permit>>>);

impl Permit {
    pub(crate) fn new(permit: tidegate::Permit) -> Permit {
        Permit(ProcessLocal::new(Mutex::new(Some(permit))))
    }

    fn take(&self) -> PyResult<tidegate::Permit> {
        lock(self.0.get()?).take().ok_or_else(|| PyValueError::new_err("this permit has ended already"))
    }
}

#[pymethods]
impl Permit {
    /// With no reply, the call simply succeeded.
    fn finish(&self, py: Python<'_>, reply: Option<&Reply>) -> PyResult<Outcome> {
        let reply = reply.map_or_else(|| tidegate::Reply::of(Verdict::Ok), Reply::borrowed);
        // The library only logs a wrong figure. Here it is an error, which leaves the permit open.
        let checked = lock(self.0.get()?).as_ref().map(|permit| permit.grant().quote().check_figures(&reply));
        checked.transpose().or_raise(py)?;
        Ok(Outcome(self.take()?.finish(reply)))
    }

    fn not_sent(&self) -> PyResult<()> {
        self.take().map(tidegate::Permit::not_sent)
    }

    fn unreachable(&self) -> PyResult<()> {
        self.take().map(tidegate::Permit::unreachable)
    }

    fn lost(&self) -> PyResult<()> {
        self.take().map(tidegate::Permit::lost)
    }

    /// Ends it as maybe sent, unless it has ended or is another process's.
    fn close(&self) {
        drop(self.0.here().and_then(|permit| lock(permit).take()));
    }
}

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
