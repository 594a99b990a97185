//! The order watch, and what it reads in a signed call.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use tidegate::embed::journal::{self, Earlier, OrderAction, OrderKind, Placement};
use tidegate::embed::{self, Quote};

use crate::call::{Call, Reply};
use crate::convert::{OrRaise, duration};
use crate::limiter::{Limiter, Store};
use crate::orders::seconds;
use crate::pending::Pending;
use crate::permit::Outcome;
use crate::process::Owned;

/// How long a process that is ending waits for the fates of its orders to be journalled.
const LAST_FLUSH: Duration = Duration::from_secs(2);

#[pyclass(frozen, module = "tidegate._native")]
pub(crate) struct SignedCall {
    quote: Quote,
    order_action: Option<OrderAction>,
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

/// Its calls only wait for other threads, so they need not hold back a fork.
#[pyclass(frozen, module = "tidegate._native")]
pub(crate) struct Watch(pub(crate) Owned<embed::Watch>);

#[pymethods]
impl Watch {
    #[new]
    fn new(store: &Store) -> PyResult<Watch> {
        Ok(Watch(Owned::new(embed::Watch::new(store.0.get()?.clone()))))
    }

    /// `None` unless the call places orders at a venue whose watch is on.
    fn ticket(&self, call: &SignedCall) -> PyResult<Option<Ticket>> {
        let (watch, placement) = (self.0.get()?, call.placement().filter(|placement| placement.is_watched));
        Ok(placement.map(|placement| Ticket(Owned::new((watch.clone(), placement.clone(), Arc::default())))))
    }

    fn looked_up(&self, call: &SignedCall, reply: &Reply, took: f64) -> PyResult<()> {
        let (watch, took) = (self.0.get()?, duration("took", took)?);
        if let Some(OrderAction::Lookup(lookup)) = &call.order_action
            && let Some(answer) = lookup.answer(&reply.borrowed(), call.read(reply).0.verdict())
        {
            watch.looked_up(lookup.clone(), answer, took);
        }
        Ok(())
    }

    /// The bot has been given the order that the hold is for.
    fn found(&self, hold: &Hold) -> PyResult<()> {
        self.0.get().map(|watch| watch.found(hold.0.clone()))
    }

    /// For a process that is ending. A forked child has nothing to flush of its parent's.
    fn flush(&self, py: Python<'_>) -> PyResult<()> {
        let Some(watch) = self.0.here().cloned() else { return Ok(()) };
        let flush = Pending::new(async move {
            watch.flush(LAST_FLUSH).await;
            Ok(None)
        });
        flush.block(py).map(drop)
    }
}

type Passage = Arc<OnceLock<Result<embed::Ticket, journal::Hold>>>;

/// One placement's way through the watch.
#[pyclass(frozen, module = "tidegate._native")]
pub(crate) struct Ticket(Owned<(embed::Watch, Placement, Passage)>);

#[pymethods]
impl Ticket {
    /// Is decided once the placement has passed, or has a `hold`. If it `has_waited`, an exit has no hold again.
    fn admit(&self, has_waited: bool) -> PyResult<Pending> {
        let (watch, placement, passage) = self.0.get()?.clone();
        Ok(Pending::new(async move {
            let passed = match has_waited {
                true => Ok(watch.pass(placement, embed::Listener::default(), Duration::ZERO).await?),
                false => watch.try_pass(placement).await,
            };
            let _ = passage.set(passed);
            Ok(None)
        }))
    }

    #[getter]
    fn hold(&self) -> PyResult<Option<Hold>> {
        Ok(self.0.get()?.2.get().and_then(|passage| passage.as_ref().err()).cloned().map(Hold))
    }

    fn leaving(&self) -> PyResult<()> {
        self.passed().map(embed::Ticket::leaving)
    }

    fn replied(&self, outcome: &Outcome) -> PyResult<bool> {
        Ok(self.passed()?.replied(&outcome.0, true))
    }

    fn lost(&self, cause: &str) -> PyResult<()> {
        self.passed().map(|ticket| ticket.lost(cause))
    }

    fn not_sent(&self) -> PyResult<()> {
        self.passed().map(embed::Ticket::not_sent)
    }

    fn found(&self) -> PyResult<()> {
        self.passed().map(embed::Ticket::found)
    }

    fn flush(&self) -> PyResult<Pending> {
        let flush = self.passed()?.flush();
        Ok(Pending::new(async move {
            flush.await;
            Ok(None)
        }))
    }
}

impl Ticket {
    fn passed(&self) -> PyResult<&embed::Ticket> {
        let passed = self.0.get()?.2.get().and_then(|passage| passage.as_ref().ok());
        passed.ok_or_else(|| PyValueError::new_err("this placement has not passed the watch"))
    }
}

/// Why a placement must not be sent yet.
#[pyclass(frozen, module = "tidegate._native")]
pub(crate) struct Hold(journal::Hold);

#[pymethods]
impl Hold {
    /// The seconds for which it still lasts.
    #[getter]
    fn wait(&self) -> f64 {
        self.0.wait.duration().as_secs_f64()
    }

    /// Whether the earlier order is known to have reached the venue.
    #[getter]
    fn is_placed(&self) -> bool {
        self.0.earlier == Earlier::Placed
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

    /// Raises the error of an order that is refused for it.
    fn refuse(&self, py: Python<'_>) -> PyResult<()> {
        Err(self.0.refusal()).or_raise(py)
    }
}
