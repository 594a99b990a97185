//! The order watch, and a view of a signed call that says which orders it places or looks up.

use std::time::{Duration, SystemTime};

use pyo3::prelude::*;
use tidegate::embed::journal::{self, OrderAction, OrderKind, Placement};
use tidegate::embed::{self, Quote};

use crate::call::{Call, Reply};
use crate::convert::OrRaise;
use crate::limiter::{Limiter, Store};
use crate::orders::seconds;
use crate::outcome::Outcome;
use crate::pending::Pending;
use crate::process::ProcessLocal;

/// How long a process that is ending waits for the results of its orders to be journalled.
const LAST_FLUSH: Duration = Duration::from_secs(2);

#[pyclass(frozen, module = "tidegate._native")]
pub(crate) struct SignedCall {
    quote: Quote,
    pub(crate) order_action: Option<OrderAction>,
}

#[pymethods]
impl SignedCall {
    #[new]
    fn new(py: Python<'_>, limiter: &Limiter, call: &Call) -> PyResult<SignedCall> {
        let quote = limiter.0.get()?.quote(&call.0).or_raise(py)?;
        Ok(SignedCall { order_action: quote.order_action(&call.0), quote })
    }

    #[getter]
    fn places(&self) -> bool {
        self.placement().is_some()
    }

    /// What its most urgent order does to a position, if it places any.
    #[getter]
    fn kind(&self) -> Option<&'static str> {
        self.placement().map(|placement| match placement.kind() {
            OrderKind::Entry => "entry",
            OrderKind::PossibleExit => "possible_exit",
            OrderKind::Exit => "exit",
            OrderKind::ReduceOnly => "reduce_only",
        })
    }

    /// Whether it looks an order up by its client id.
    #[getter]
    fn asks(&self) -> bool {
        matches!(self.order_action, Some(OrderAction::Lookup(_)))
    }

    #[getter]
    fn client_ids(&self) -> Vec<Option<&str>> {
        self.placement()
            .iter()
            .flat_map(|placement| &placement.orders)
            .map(|order| order.client_id.as_deref())
            .collect()
    }

    #[getter]
    fn expires(&self) -> Option<f64> {
        self.placement()?.expires.map(|expires| seconds(expires.into()))
    }

    /// Whether the venue's file knows a look-up that surely finds its orders.
    #[getter]
    fn can_be_found(&self) -> bool {
        self.placement().is_some_and(|placement| !placement.look_ups.is_empty())
    }

    /// What a reply to it means. No budget is touched.
    fn read(&self, reply: &Reply) -> Outcome {
        Outcome(self.quote.read(&reply.borrowed(), SystemTime::now().into()).0)
    }
}

impl SignedCall {
    fn placement(&self) -> Option<&Placement> {
        match &self.order_action {
            Some(OrderAction::Placement(placement)) => Some(placement),
            _ => None,
        }
    }
}

/// The order watch of one process. Its methods only wait for other threads, so they need not hold back a fork.
#[pyclass(frozen, module = "tidegate._native")]
pub(crate) struct Watch(pub(crate) ProcessLocal<embed::Watch>);

#[pymethods]
impl Watch {
    #[new]
    fn new(store: &Store) -> PyResult<Watch> {
        Ok(Watch(ProcessLocal::new(embed::Watch::new(store.0.get()?.clone()))))
    }

    /// The bot has been given the order that the hold is for.
    fn found(&self, hold: &Hold) -> PyResult<()> {
        self.0.get().map(|watch| watch.found(hold.0.clone()))
    }

    /// For a process that is ending. A forked child has nothing to flush of its parent's.
    fn flush(&self, py: Python<'_>) -> PyResult<()> {
        let Some(watch) = self.0.here().cloned() else { return Ok(()) };
        Pending::infallible(async move { watch.flush(LAST_FLUSH).await }).block(py)
    }
}

/// Why a placement must not be sent yet.
#[pyclass(frozen, module = "tidegate._native")]
pub(crate) struct Hold(pub(crate) journal::Hold);

#[pymethods]
impl Hold {
    /// The seconds for which it still lasts.
    #[getter]
    fn wait(&self) -> f64 {
        self.0.wait.duration().as_secs_f64()
    }

    /// The earlier order's client id, if that order can stand in for the copy.
    #[getter]
    fn client_id(&self) -> Option<&str> {
        self.0.client_id.as_deref()
    }

    /// When the earlier order was sent.
    #[getter]
    fn sent_at(&self) -> f64 {
        seconds(self.0.sent.into())
    }
}
