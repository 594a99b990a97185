//! The order watch, and what it reads in a signed call.

use std::time::SystemTime;

use pyo3::prelude::*;
use tidegate::doors;
use tidegate_core::Quote;
use tidegate_core::journal::{Concern, Placing};

use crate::call::{Call, Reply};
use crate::convert::{OrRaise, duration};
use crate::limiter::{Limiter, Store};
use crate::orders::seconds;
use crate::permit::Outcome;
use crate::process::Owned;

#[pyclass(frozen, module = "tidegate._native")]
pub(crate) struct SignedCall {
    quote: Quote,
    concern: Option<Concern>,
}

#[pymethods]
impl SignedCall {
    #[new]
    fn new(py: Python<'_>, limiter: &Limiter, call: &Call) -> PyResult<SignedCall> {
        let quote = limiter.0.get()?.quote(&call.0).or_raise(py)?;
        Ok(SignedCall { concern: quote.concern(&call.0), quote })
    }

    #[getter]
    fn places(&self) -> bool {
        self.placing().is_some()
    }

    /// Whether it looks an order up by its client id.
    #[getter]
    fn asks(&self) -> bool {
        matches!(self.concern, Some(Concern::Asking(_)))
    }

    #[getter]
    fn client_ids(&self) -> Vec<Option<&str>> {
        self.placing()
            .iter()
            .flat_map(|placing| &placing.orders)
            .map(|order| order.client_id.as_deref())
            .collect()
    }

    #[getter]
    fn expires(&self) -> Option<f64> {
        self.placing()?.expires.map(|expires| seconds(expires.into()))
    }

    /// Whether the venue's file knows a look-up that surely finds its orders.
    #[getter]
    fn can_be_found(&self) -> bool {
        self.placing().is_some_and(|placing| !placing.look_ups.is_empty())
    }

    /// What a reply to it means. No budget is touched.
    fn read(&self, reply: &Reply) -> Outcome {
        Outcome(self.quote.read(&reply.borrowed(), SystemTime::now().into()).0)
    }
}

impl SignedCall {
    fn placing(&self) -> Option<&Placing> {
        match &self.concern {
            Some(Concern::Placing(placing)) => Some(placing),
            _ => None,
        }
    }
}

/// Its calls only wait for other threads, so they need not hold back a fork.
#[pyclass(frozen, module = "tidegate._native")]
pub(crate) struct Watch(pub(crate) Owned<doors::Watch>);

#[pymethods]
impl Watch {
    #[new]
    fn new(store: &Store) -> PyResult<Watch> {
        Ok(Watch(Owned::new(doors::Watch::new(store.0.get()?.clone()))))
    }

    fn admit(&self, py: Python<'_>, call: &SignedCall) -> PyResult<Option<Ticket>> {
        let (watch, placing) = (self.0.get()?, call.placing().filter(|placing| placing.is_watched).cloned());
        let ticket = py.detach(|| placing.map(|placing| watch.pass(placing)).transpose()).or_raise(py)?;
        Ok(ticket.map(|ticket| Ticket(Owned::new(ticket))))
    }

    fn looked_up(&self, py: Python<'_>, call: &SignedCall, reply: &Reply, took: f64) -> PyResult<()> {
        let (watch, took) = (self.0.get()?, duration("took", took)?);
        if let Some(Concern::Asking(asking)) = &call.concern
            && let Some(answer) = asking.answer(&reply.borrowed(), call.read(reply).0.verdict())
        {
            py.detach(|| watch.looked_up(asking.clone(), answer, took));
        }
        Ok(())
    }
}

#[pyclass(frozen, module = "tidegate._native")]
pub(crate) struct Ticket(Owned<doors::Ticket>);

#[pymethods]
impl Ticket {
    fn leaving(&self) -> PyResult<()> {
        self.0.get().map(doors::Ticket::leaving)
    }

    fn replied(&self, outcome: &Outcome) -> PyResult<bool> {
        Ok(self.0.get()?.replied(&outcome.0, true))
    }

    fn lost(&self, cause: &str) -> PyResult<()> {
        self.0.get().map(|ticket| ticket.lost(cause))
    }

    fn known(&self) -> PyResult<()> {
        self.0.get().map(doors::Ticket::known)
    }

    fn flush(&self, py: Python<'_>) -> PyResult<()> {
        self.0.get().map(|ticket| py.detach(|| ticket.flush()))
    }
}
