//! A call that has been checked and priced, and the ways to get its permit.

use pyo3::prelude::*;
use tidegate_core::Key;

use crate::convert::OrRaise;
use crate::pending::Pending;
use crate::permit::Permit;
use crate::process::{Owned, detached};

#[pyclass(frozen, module = "tidegate._native")]
pub(crate) struct Prepared(pub(crate) Owned<tidegate::Prepared>);

#[pymethods]
impl Prepared {
    /// A permit, if neither a wait nor a store stands in the way.
    fn at_once(&self) -> PyResult<Option<Permit>> {
        Ok(self.0.get()?.at_once().map(Permit::new))
    }

    /// The call joins the queue when the result is first polled.
    fn pending(&self) -> PyResult<Pending> {
        let call = self.0.get()?.clone();
        Ok(Pending::new(async move { Ok(Some(Permit::new(call.acquire().await?))) }))
    }

    /// Waits without the GIL. A signal handler that raises ends the wait, at no cost.
    fn block(&self, py: Python<'_>) -> PyResult<Permit> {
        let call = self.0.get()?;
        match call.at_once() {
            Some(permit) => Ok(Permit::new(permit)),
            None => crate::pending::block_on(py, call.acquire_in_person())?.map(Permit::new).or_raise(py),
        }
    }

    fn try_acquire(&self, py: Python<'_>) -> PyResult<Permit> {
        let call = self.0.get()?;
        detached(py, || call.try_acquire()).map(Permit::new).or_raise(py)
    }

    /// The call's priority and the keys of its pools, unless it is an order or a cancel.
    fn read_lane(&self) -> PyResult<Option<(&'static str, Vec<Key>)>> {
        let quote = self.0.get()?.first_quote();
        Ok(quote.is_read().then(|| (quote.priority().as_str(), quote.keys().collect())))
    }
}
