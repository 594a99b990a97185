//! A call that has been checked and priced, and the ways to get its permit.

use pyo3::prelude::*;
use tidegate::embed::{Key, WaitMode};

use crate::call::Call;
use crate::convert::OrRaise;
use crate::pending::Pending;
use crate::permit::Permit;
use crate::process::{ProcessLocal, detached};

#[pyclass(frozen, module = "tidegate._native")]
pub(crate) struct Prepared(pub(crate) ProcessLocal<tidegate::Prepared>);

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
            None => crate::pending::block_on(py, call.acquire_as(WaitMode::Blocking))?
                .map(Permit::new)
                .or_raise(py),
        }
    }

    fn try_acquire(&self, py: Python<'_>) -> PyResult<Permit> {
        let call = self.0.get()?;
        detached(py, || call.try_acquire()).map(Permit::new).or_raise(py)
    }

    fn has_nonce_order(&self) -> PyResult<bool> {
        Ok(self.0.get()?.first_quote().has_nonce_order())
    }

    fn priority(&self) -> PyResult<&'static str> {
        Ok(self.0.get()?.first_quote().priority().as_str())
    }

    fn route(&self) -> PyResult<&str> {
        Ok(self.0.get()?.first_quote().route_name())
    }

    fn is_read(&self) -> PyResult<bool> {
        Ok(self.0.get()?.first_quote().is_read())
    }

    fn serves_exit(&self) -> PyResult<bool> {
        Ok(self.0.get()?.first_quote().serves_exit())
    }

    fn keeps_own_pace(&self) -> PyResult<bool> {
        Ok(self.0.get()?.first_quote().keeps_own_pace())
    }

    /// Whether the call that it was made from places an order or looks one up.
    fn concerns_orders(&self, call: &Call) -> PyResult<bool> {
        Ok(self.0.get()?.first_quote().order_action(&call.0).is_some())
    }

    /// The keys of the call's pools.
    fn pools(&self) -> PyResult<Vec<Key>> {
        Ok(self.0.get()?.first_quote().keys().collect())
    }
}
