//! The order watch, and a view of a signed call that says which orders it places.

use std::time::{Duration, SystemTime};

use pyo3::prelude::*;
use tidegate::embed::journal::{self, OrderAction, Placement};
use tidegate::embed::{self, Quote};

use crate::call::{Call, Reply};
use crate::convert::OrRaise;
use crate::limiter::{Limiter, Store};
use crate::orders::seconds;
use crate::outcome::Outcome;
use crate::pending::Pending;
use crate::process::{ProcessLocal, detached};
use crate::search::{self, Doubt};

/// How long a process that is ending waits for the results of its orders to be journalled.
const LAST_FLUSH: Duration = Duration::from_secs(2);

#[pyclass(frozen, module = "tidegate._native")]
pub(crate) struct SignedCall {
    quote: Quote,
    pub(crate) order_action: OrderAction,
    /// When any call expires, such as an amendment. `expires` is only for placements.
    #[pyo3(get)]
    valid_until: Option<f64>,
}

#[pymethods]
impl SignedCall {
    #[new]
    fn new(py: Python<'_>, limiter: &Limiter, call: &Call) -> PyResult<SignedCall> {
        let quote = limiter.0.get()?.quote(&call.0).or_raise(py)?;
        let inquiry = || OrderAction::Inquiry(quote.inquiry(&call.0));
        let order_action = quote.order_action(&call.0).unwrap_or_else(inquiry);
        let valid_until = quote.expiry(&call.0).map(|expires| seconds(expires.into()));
        Ok(SignedCall { order_action, valid_until, quote })
    }

    #[getter]
    fn places(&self) -> bool {
        self.placement().is_some()
    }

    /// Whether it is an order, an amendment or a cancel.
    #[getter]
    fn trades(&self) -> bool {
        !self.quote.is_read()
    }

    /// What its most urgent order does to a position, if it places any.
    #[getter]
    fn kind(&self) -> Option<&'static str> {
        self.placement().map(|placement| search::name_of(placement.kind()))
    }

    #[getter]
    fn route(&self) -> &str {
        self.quote.route_name()
    }

    /// Its orders, for a call that a gateway carries and watches.
    fn unwatched_placement(&self) -> Option<search::Placement> {
        self.placement().cloned().map(search::Placement::unwatched)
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

    /// The JSON of each item's result in a reply to it, in the sequence of the outcome's `items`.
    fn items(&self, body: &str) -> Vec<String> {
        self.quote.reply_items(body)
    }
}

impl SignedCall {
    fn placement(&self) -> Option<&Placement> {
        match &self.order_action {
            OrderAction::Placement(placement) => Some(placement),
            _ => None,
        }
    }
}

/// The order watch of one process.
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

    /// Reads the journal's unsettled orders.
    fn refresh(&self, py: Python<'_>) -> PyResult<Vec<Doubt>> {
        let watch = self.0.get()?;
        Ok(detached(py, || watch.refresh()).or_raise(py)?.into_iter().map(Doubt).collect())
    }

    /// What to log about an orphan. Each process gets it once.
    fn take_orphan_notice(&self, doubt: &Doubt) -> PyResult<Option<String>> {
        Ok(self.0.get()?.take_orphan_notice(&doubt.0))
    }

    /// Whether this process is to make the order's next background search now.
    fn claim_search(&self, py: Python<'_>, doubt: &Doubt, is_costly: bool) -> PyResult<bool> {
        let watch = self.0.get()?;
        detached(py, || watch.claim_search(&doubt.0, is_costly)).or_raise(py)
    }

    /// Records that a search which `took` these seconds has missed the order everywhere that it could be.
    fn search_missed(&self, doubt: &Doubt, took: f64, venue_time: Option<f64>) -> PyResult<()> {
        if let (Some(began), venue_time) = search::times_of_miss(took, venue_time)? {
            self.0.get()?.search_missed(doubt.0.clone(), began, venue_time);
        }
        Ok(())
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
