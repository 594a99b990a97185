//! What the hook needs to search for a lost order: within the bot's call, and later in the background.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use tidegate::embed::journal::{self, OrderKind};
use tidegate::embed::{PlacementHandle, Span, UnixTime};

use crate::convert::duration;
use crate::pending::Pending;
use crate::process::{ProcessLocal, lock};

/// A call that places orders, once it has been signed.
#[pyclass(frozen, module = "tidegate._native")]
pub(crate) struct Placement {
    pub(crate) placement: journal::Placement,
    /// `None` if a gateway carries the call, and so watches it.
    handle: ProcessLocal<Option<PlacementHandle>>,
    sent: Instant,
}

impl Placement {
    pub(crate) fn watched(handle: PlacementHandle) -> Placement {
        let placement = handle.placement().clone();
        Placement { placement, handle: ProcessLocal::new(Some(handle)), sent: Instant::now() }
    }

    pub(crate) fn unwatched(placement: journal::Placement) -> Placement {
        Placement { placement, handle: ProcessLocal::new(None), sent: Instant::now() }
    }

    fn handle(&self) -> Option<&PlacementHandle> {
        self.handle.here()?.as_ref()
    }

    fn search(&self, plan: journal::SearchPlan) -> SearchPlan {
        SearchPlan { plan: plan.into(), sent: self.sent }
    }
}

#[pymethods]
impl Placement {
    #[getter]
    fn route(&self) -> &str {
        &self.placement.route
    }

    #[getter]
    fn kind(&self) -> &'static str {
        name_of(self.placement.kind())
    }

    #[getter]
    fn client_ids(&self) -> Vec<Option<&str>> {
        self.placement.orders.iter().map(|order| order.client_id.as_deref()).collect()
    }

    /// The positions of the orders that have had no clear reply, or none yet. `None` if only a gateway knows.
    fn unanswered(&self) -> Option<Vec<usize>> {
        self.handle().map(PlacementHandle::unanswered)
    }

    fn set_searching(&self, is_searching: bool) {
        if let Some(handle) = self.handle() {
            handle.set_searching(is_searching);
        }
    }

    /// Records that the bot is being given the orders at these positions.
    fn found(&self, py: Python<'_>, positions: Vec<usize>) -> PyResult<Option<Pending>> {
        let Some(handle) = self.handle().cloned() else { return Ok(None) };
        for at in positions {
            handle.found(at);
        }
        Pending::start(py, async move {
            handle.flush().await;
            Ok(())
        })
    }

    fn search_until_expiry(&self, is_costly: bool) -> SearchPlan {
        self.search(journal::SearchPlan::until_expiry(&self.placement, is_costly))
    }

    fn search_briefly(&self, is_costly: bool, has_just_failed: bool) -> SearchPlan {
        let (kind, elapsed) = (self.placement.kind(), self.sent.elapsed().into());
        self.search(journal::SearchPlan::brief(kind, elapsed, is_costly, has_just_failed))
    }

    fn search_until_hold_ends(&self, has_just_failed: bool) -> SearchPlan {
        let elapsed = self.sent.elapsed().into();
        self.search(journal::SearchPlan::until_hold_ends(&self.placement, elapsed, has_just_failed))
    }
}

#[pyclass(frozen, module = "tidegate._native")]
pub(crate) struct SearchPlan {
    plan: Mutex<journal::SearchPlan>,
    sent: Instant,
}

#[pymethods]
impl SearchPlan {
    /// The seconds to wait before the next round and the seconds that it may take, or `None` if the search is over.
    fn next_round(&self, was_answered: bool) -> Option<(f64, f64)> {
        let round = lock(&self.plan).next_round(self.sent.elapsed().into(), was_answered)?;
        Some((round.pause.duration().as_secs_f64(), round.time_limit.duration().as_secs_f64()))
    }
}

/// An order that the journal has as unsettled.
#[pyclass(frozen, module = "tidegate._native")]
pub(crate) struct Doubt(pub(crate) journal::Doubt);

#[pymethods]
impl Doubt {
    #[getter]
    fn key(&self) -> &str {
        self.0.key()
    }

    #[getter]
    fn ledger(&self) -> &str {
        self.0.ledger()
    }

    #[getter]
    fn account(&self) -> &str {
        self.0.account()
    }

    #[getter]
    fn route(&self) -> Option<&str> {
        self.0.route()
    }

    #[getter]
    fn client_id(&self) -> Option<&str> {
        self.0.order().client_id.as_deref()
    }

    /// The venue's name for the instrument, in upper case.
    #[getter]
    fn instrument(&self) -> &str {
        self.0.order().symbol()
    }

    #[getter]
    fn search_hint(&self) -> Option<&str> {
        self.0.order().search_hint.as_deref()
    }

    #[getter]
    fn sent_at(&self) -> f64 {
        crate::orders::seconds(self.0.sent().into())
    }
}

/// When a search began, given for how many seconds it has run, and the venue's time as seconds since 1970.
pub(crate) fn times_of_miss(
    took: f64,
    venue_time: Option<f64>,
) -> PyResult<(Option<Instant>, Option<UnixTime>)> {
    let since_1970 = |seconds| Duration::try_from_secs_f64(seconds).unwrap_or_default();
    let venue_time = venue_time.map(|seconds| UnixTime(0) + Span::from(since_1970(seconds)));
    Ok((Instant::now().checked_sub(duration("took", took)?), venue_time))
}

pub(crate) fn name_of(kind: OrderKind) -> &'static str {
    match kind {
        OrderKind::Entry => "entry",
        OrderKind::PossibleExit => "possible_exit",
        OrderKind::Exit => "exit",
        OrderKind::ReduceOnly => "reduce_only",
    }
}
