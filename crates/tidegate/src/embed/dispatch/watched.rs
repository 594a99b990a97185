//! The order watch's part in a dispatch. A placement is journalled before it is sent, and its result afterwards. The
//! reply to any other call can settle an order that is in doubt.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tidegate_core::journal::{
    Delivery, Hold, Inquiry, Lookup, LookupResult, OrderAction, OrderKind, OrderReports, Placement,
};
use tidegate_core::scheduler::Completion;
use tidegate_core::{Error, Outcome, Quote, Reply, Verdict};

use super::{Dispatch, End, Progress};
use crate::embed::watch::{Listener, PlacementHandle, Watch, WatchedOrder};
use crate::runtime::oneshot::Oneshot;

#[derive(Debug)]
pub(super) struct WatchedCall {
    role: Role,
    listener: Listener,
    is_recorded: bool,
}

#[derive(Debug)]
enum Role {
    Placement(WatchedOrder),
    /// A placement that was sent without waiting for the journal. Another task journals it, and waits for its result.
    Observed(Placement, Arc<Oneshot<Vec<Delivery>>>),
    Lookup {
        watch: Watch,
        lookup: Lookup,
        /// A time at which the look-up had not been sent yet.
        began: Instant,
        result: Option<LookupResult>,
    },
    Inquiry {
        watch: Watch,
        inquiry: Inquiry,
        reports: Option<OrderReports>,
    },
}

impl Dispatch {
    /// Puts a request that is signed already under the order watch. The copy of an exit waits here until its hold
    /// ends, or for `max_hold`, and then passes. `listener` stands for the bot that waits for the reply.
    ///
    /// # Errors
    /// As for [`Watch::pass`]. The request is then refunded, and must not be sent.
    pub async fn journal(
        &mut self,
        watch: &Watch,
        action: OrderAction,
        listener: Listener,
        max_hold: Duration,
    ) -> Result<(), Error> {
        let watch = watch.clone();
        let role = match action {
            OrderAction::Placement(placement) if !placement.is_watched => return Ok(()),
            OrderAction::Placement(placement) => {
                let passed = watch.pass(placement, listener.clone(), max_hold).await;
                Role::Placement(passed.map_err(|error| self.refuse(error))?)
            }
            OrderAction::Lookup(lookup) => {
                Role::Lookup { watch, lookup, began: Instant::now(), result: None }
            }
            OrderAction::Inquiry(inquiry) => Role::Inquiry { watch, inquiry, reports: None },
        };
        self.watch_as(role, listener);
        Ok(())
    }

    /// [`journal`](Dispatch::journal), for a frontend that can sign an order again. If the order is to wait, it is
    /// refunded and its hold is returned, so that the frontend can look for the earlier order meanwhile. The frontend
    /// then comes back with that hold as `waited`, and the order does not wait again.
    ///
    /// # Errors
    /// If the earlier order has been placed, and the frontend has not found it. Also if this order is no exit, since
    /// its hold is then too long to block a bot for, unless `is_retry` says that the bot has asked its client to try
    /// again.
    pub async fn try_journal(
        &mut self,
        watch: &Watch,
        action: OrderAction,
        is_retry: bool,
        waited: Option<Hold>,
    ) -> Result<Option<Hold>, Error> {
        let placement = match action {
            OrderAction::Placement(placement) if placement.is_watched => placement,
            other => {
                return self.journal(watch, other, Listener::default(), Duration::ZERO).await.map(|()| None);
            }
        };
        let may_wait = waited.is_none() && (is_retry || placement.kind() == OrderKind::Exit);
        let (listener, max_hold) = (Listener::default(), waited.as_ref().map(|_| Duration::ZERO));
        match watch.try_pass(placement, listener.clone(), max_hold, waited).await {
            Ok(order) => self.watch_as(Role::Placement(order), listener),
            Err(hold) if may_wait => {
                self.settle(End::NotSent);
                return Ok(Some(hold));
            }
            Err(hold) => return Err(self.refuse(hold.refusal())),
        }
        Ok(None)
    }

    /// [`journal`](Dispatch::journal), for a frontend that only observes. The order does not wait: run the returned
    /// future in the background. It journals the order, or counts it as one that would have been refused.
    pub fn observe(&mut self, watch: &Watch, placement: Placement) -> impl Future<Output = ()> + use<> {
        let (watch, limiter, quote) = (watch.clone(), self.limiter.clone(), Arc::clone(&self.quote));
        let (result, listener) = (Oneshot::new(), Listener::default());
        self.watch_as(Role::Observed(placement.clone(), Arc::clone(&result)), listener.clone());
        async move {
            match watch.pass(placement, listener, Duration::ZERO).await {
                Ok(order) => order.record(result.recv().await),
                Err(error) => {
                    let (venue, driver) = (&limiter.venue().name, limiter.driver());
                    tracing::warn!("{venue}: an order was sent that would have been refused with: {error}");
                    driver.report(Completion::would_refuse(quote, error.kind(), driver.clock.time()));
                }
            }
        }
    }

    /// Whether the order watch follows this request.
    pub fn is_watched(&self) -> bool {
        self.watched.is_some()
    }

    /// Says that the bot has stopped waiting for the reply. Its order is in doubt from now on, even if the venue
    /// confirms it, since the bot may be sending a copy already.
    pub fn caller_left(&mut self, cause: &str) {
        let Some(watched) = self.watched.as_ref().filter(|watched| watched.listener.is_connected()) else {
            return;
        };
        watched.listener.disconnect();
        if let Role::Placement(order) = &watched.role {
            order.lost(cause);
        }
    }

    /// The request's orders, if it places any and the watch has let it through.
    pub fn placement(&self) -> Option<&PlacementHandle> {
        if let Role::Placement(order) = &self.watched.as_ref()?.role { Some(order.handle()) } else { None }
    }

    /// Waits, briefly, until what has been recorded of the order is in the journal.
    pub async fn flush_order(&self) {
        if let Some(placement) = self.placement() {
            // On the heap, so that a request which is no order does not pay for the room.
            Box::pin(placement.flush()).await;
        }
    }

    fn watch_as(&mut self, role: Role, listener: Listener) {
        let earlier = self.watched.replace(Box::new(WatchedCall { role, listener, is_recorded: false }));
        // An order that was dropped with no result would count as never sent.
        if let Some(mut earlier) = earlier {
            earlier.record(&self.progress);
        }
    }
}

impl WatchedCall {
    pub(super) fn read(&mut self, quote: &Quote, reply: &Reply<'_>, outcome: &Outcome) {
        match &mut self.role {
            Role::Placement(order) if outcome.verdict() == Verdict::Ok && self.listener.is_connected() => {
                order.handle().watch.confirmed(quote.confirmed_orders(reply));
            }
            Role::Placement(_) | Role::Observed(..) => {}
            Role::Lookup { lookup, result, .. } => *result = lookup.result(reply, outcome),
            Role::Inquiry { inquiry, reports, .. } => *reports = inquiry.reports(reply, outcome),
        }
    }

    /// Hands the request's result to the watch, once.
    pub(super) fn record(&mut self, progress: &Progress) {
        if std::mem::replace(&mut self.is_recorded, true) {
            return;
        }
        let has_reached_bot = self.listener.is_connected();
        let deliveries = |placement: &Placement| match progress {
            Progress::NotSent => vec![Delivery::NotPlaced; placement.orders.len()],
            Progress::Unanswered(cause) => vec![Delivery::InDoubt(cause.clone()); placement.orders.len()],
            Progress::Answered(outcome) => placement.deliveries(outcome, has_reached_bot),
        };
        match &mut self.role {
            Role::Placement(order) => order.record(deliveries(order.handle().placement())),
            Role::Observed(placement, result) => drop(result.fill(deliveries(placement))),
            // An answer that the bot has not seen cannot keep it from sending a copy.
            _ if !has_reached_bot => {}
            Role::Lookup { watch, lookup, began, result } => {
                if let Some(result) = result.take() {
                    watch.looked_up(lookup.clone(), result, *began);
                }
            }
            Role::Inquiry { watch, reports, .. } => {
                if let Some(reports) = reports.take() {
                    watch.shown(reports, None);
                }
            }
        }
    }
}
