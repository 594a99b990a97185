//! A call that has been checked and priced.

use pyo3::prelude::*;
use tidegate::embed::Key;

use crate::call::Call;
use crate::process::ProcessLocal;
use crate::watch::Watch;

#[pyclass(frozen, module = "tidegate._native")]
pub(crate) struct Prepared(pub(crate) ProcessLocal<tidegate::Prepared>);

#[pymethods]
impl Prepared {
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

    fn is_mutating(&self) -> PyResult<bool> {
        Ok(self.0.get()?.first_quote().price().mutating)
    }

    /// The hook says when a list of markets is read for an exit, so no other such list counts.
    fn serves_exit(&self) -> PyResult<bool> {
        Ok(!self.0.get()?.first_quote().may_rely_on_others())
    }

    fn keeps_own_pace(&self) -> PyResult<bool> {
        Ok(self.0.get()?.first_quote().keeps_own_pace())
    }

    /// Whether the call that it was made from places an order, or its reply may show one that is in doubt.
    fn concerns_orders(&self, call: &Call, watch: &Watch) -> PyResult<bool> {
        Ok(watch.0.get()?.order_action(self.0.get()?.first_quote(), &call.0).is_some())
    }

    /// The keys of the call's pools.
    fn pools(&self) -> PyResult<Vec<Key>> {
        Ok(self.0.get()?.first_quote().keys().collect())
    }
}
