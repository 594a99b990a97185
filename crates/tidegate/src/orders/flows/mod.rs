//! The steps behind each method of `Orders`. Rust runs them on an executor, and Python through a relay. This file has
//! what they share: the call's time limits, and look-ups.

mod batch;
mod cancel;
mod edit;
mod place;
mod reconcile;
mod recording;

use std::sync::Arc;
use std::time::Duration;

use tidegate_core::journal::{
    Order, OrderMachine, OrderState, Setback, Signer, no_such_operation, signer_of,
};
use tidegate_core::{Backoff, Error, Time, Verdict};

pub(super) use self::reconcile::Scope;
use super::relay::Relay;
use super::repository::{OrderRepository, VenueResponse};
use crate::adapter::{Adapter, Errand};
use crate::runtime;

const USUAL_TIMEOUT: Duration = Duration::from_secs(30);
/// How long look-ups may keep a bot from its next try at a cancel or an exit.
const BRIEF_SEARCH: Duration = Duration::from_secs(1);
/// How long a journalled order may wait for budget. Its deadline moves out by as much, and with it the time at which
/// "not found" can settle it.
const SEND_WITHIN: Duration = Duration::from_secs(10);
/// What the journal's disk sync and the signing may take, beyond a shorter wait.
const SEND_SLACK: Duration = Duration::from_secs(4);
/// Even with no time left, a request may wait this long.
const SHORTEST_WAIT: Duration = Duration::from_secs(1);

/// One call of a method of `Orders`.
pub(super) struct Flows<'a, A> {
    repository: &'a Arc<OrderRepository>,
    adapter: &'a A,
    /// Set for Python, which does its own sleeping and keeps blocking work off its event loop itself.
    relay: Option<&'a Relay>,
    timeout: Duration,
    end: Time,
    /// Whether the caller has chosen the timeout. If not, the search for a lost exit is brief.
    has_own_timeout: bool,
    /// Whether a look-up in flight is abandoned when the time is over.
    is_strict: bool,
}

impl<'a, A: Adapter> Flows<'a, A> {
    pub(super) fn new(
        repository: &'a Arc<OrderRepository>,
        adapter: &'a A,
        relay: Option<&'a Relay>,
        timeout: Option<Duration>,
    ) -> Self {
        let (has_own_timeout, timeout) = (timeout.is_some(), timeout.unwrap_or(USUAL_TIMEOUT));
        let end = repository.journal.clock.time() + timeout.into();
        Flows { repository, adapter, relay, timeout, end, has_own_timeout, is_strict: false }
    }

    /// A copy for a part of this call that must be over within `length`, even if a look-up hangs.
    fn strictly(&self, length: Duration) -> Self {
        Flows { end: self.repository.journal.clock.time() + length.into(), is_strict: true, ..*self }
    }

    /// A copy for finding out what became of an order that has been sent.
    fn search_for(&self, order: &Order) -> Self {
        let is_brief = order.request().is_exit() && !self.has_own_timeout;
        if is_brief { self.strictly(BRIEF_SEARCH) } else { Flows { ..*self } }
    }

    /// Looks a pending order up, at growing gaps, until it is settled or the time is over.
    async fn poll_while_pending(&self, mut order: Order) -> Order {
        let journal_gaps = Backoff::new(Duration::from_millis(2), Duration::from_millis(50));
        let (mut reads, mut look_ups) = (0, 0);
        while order.state() == OrderState::Pending {
            let operation = order.operation().to_owned();
            let Ok(Some((latest, now))) = self.journal(move |repository| repository.get(&operation)).await
            else {
                return self.refresh_and_cancel(order).await;
            };
            order = latest;
            let gap = if OrderMachine::was_just_sent(&order, now) {
                reads += 1;
                journal_gaps.delay(reads, order.operation())
            } else if order.state() == OrderState::Pending {
                order = self.refresh_and_cancel(order).await;
                look_ups += 1;
                let until_proof = OrderMachine::until_absence_counts(&order, now).map(|wait| wait.duration());
                gap(look_ups, &order).min(until_proof.unwrap_or(Duration::MAX))
            } else {
                break;
            };
            if order.state() != OrderState::Pending || !self.sleep(gap).await {
                break;
            }
        }
        order
    }

    /// The order as this process last saw it, or else as the journal has it.
    pub(super) async fn known(&self, operation: &str) -> Result<Order, Error> {
        match self.repository.known(operation) {
            Some(order) => Ok(order),
            None => self.get(operation).await?.ok_or_else(|| no_such_operation(operation)),
        }
    }

    pub(super) async fn get(&self, operation: &str) -> Result<Option<Order>, Error> {
        let operation = operation.to_owned();
        Ok(self.journal(move |repository| repository.get(&operation)).await?.map(|(order, _)| order))
    }

    async fn refresh_and_cancel(&self, order: Order) -> Order {
        self.cancel_if_wanted(self.refresh(order).await).await
    }

    async fn refresh(&self, order: Order) -> Order {
        self.record_or_assume(&order, self.query_venue(&order).await).await
    }

    async fn query_venue(&self, order: &Order) -> VenueResponse {
        let (began, signer) = (self.repository.journal.clock.time(), self.signer());
        self.repository.mark_looked_up(order, began);
        let call = self.adapter_call(order.clone());
        let result = match call.time_limit {
            Some(Duration::ZERO) => None,
            // Python enforces the limit itself.
            Some(limit) if self.relay.is_none() => {
                runtime::unless(self.repository.journal.clock.io_timeout(limit), self.adapter.look_up(&call))
                    .await
            }
            _ => Some(self.adapter.look_up(&call).await),
        };
        let result =
            result.unwrap_or_else(|| Err(Setback::new(Verdict::Transient, "no answer came in time")));
        // Nobody can tell which account has answered.
        let changed = Setback::new(Verdict::Transient, "the API key or the host changed during the look-up");
        VenueResponse::LookedUp(if self.signer() == signer { result } else { Err(changed) }, began)
    }

    /// Returns false at once if the time is over.
    async fn sleep(&self, length: Duration) -> bool {
        let (clock, length) = (&self.repository.journal.clock, length.min(self.time_left()));
        match self.relay {
            _ if self.time_left().is_zero() => return false,
            Some(relay) => relay.sleep(clock.fast_forward(length)).await,
            None => runtime::sleep(clock, length).await,
        }
        true
    }

    fn adapter_call(&self, order: Order) -> Errand {
        let time_limit = self.is_strict.then(|| self.time_left());
        Errand { time_limit, ..Errand::new(OrderMachine::at_venue(order), None, self.max_wait()) }
    }

    /// How long a request that is about to be journalled may wait for budget, and within what time it must be sent.
    fn send_times(&self) -> (Duration, Duration) {
        let max_wait = self.max_wait().min(SEND_WITHIN);
        (max_wait, (max_wait + SEND_SLACK).min(SEND_WITHIN))
    }

    fn max_wait(&self) -> Duration {
        self.time_left().max(SHORTEST_WAIT)
    }

    fn time_left(&self) -> Duration {
        (self.end - self.repository.journal.clock.time()).duration()
    }

    /// A Rust adapter has its host in its venue's name. ccxt's URLs can change at any time.
    fn signer(&self) -> Signer {
        Signer {
            key: self.adapter.api_key().map(|key| signer_of(&key)),
            host: self.relay.and_then(Relay::host),
        }
    }
}

/// How long to wait after this many tries. A stop that an edit is cancelling may be gone already, and its replacement
/// waits for the next look-up, so its gaps stay short.
fn gap(tries: u32, order: &Order) -> Duration {
    let is_urgent = order.request().trigger_price().is_some() && OrderMachine::is_being_replaced(order);
    let longest = Duration::from_secs(if is_urgent { 1 } else { 8 });
    Backoff::new(Duration::from_millis(250), longest).delay(tries, order.operation())
}
