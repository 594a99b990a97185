//! The steps of placing, cancelling and reconciling. Rust runs them on an executor, and Python through a relay.

mod batch;
mod edit;

use std::sync::Arc;
use std::time::Duration;

use tidegate_core::journal::{
    Order, OrderEvent, OrderMachine, OrderRequest, OrderState, SendDecision, Setback, Sighting, Signer,
    no_such_operation, signer_of,
};
use tidegate_core::{Backoff, Error, ErrorKind, Time, Verdict, printable};

use super::relay::Relay;
use super::repository::{OrderRepository, VenueResponse};
use crate::adapter::{Adapter, Errand};
use crate::journal::Journal;
use crate::runtime::{self, Urgency};

const USUAL_TIMEOUT: Duration = Duration::from_secs(30);
/// How long look-ups may keep a bot from its next try at a cancel or an exit.
const BRIEF_SEARCH: Duration = Duration::from_secs(1);
/// How long the result of a cancel or an exit waits to be journalled.
const BRIEF_WRITE: Duration = Duration::from_millis(500);
/// How long a journalled order may wait for budget. Its deadline moves out by as much, and with it the time at which
/// "not found" can settle it.
const SEND_WITHIN: Duration = Duration::from_secs(10);
/// What the journal's disk sync and the signing may take, beyond a shorter wait.
const SEND_SLACK: Duration = Duration::from_secs(4);
/// Even with no time left, a request may wait this long.
const SHORTEST_WAIT: Duration = Duration::from_secs(1);
/// Look-ups cost budget, so a periodic round takes only so many open orders.
const OPEN_ORDERS_PER_ROUND: usize = 5;
/// A round begins no look-up after this long, so that a venue that hangs cannot hold up a bot's start.
const LONGEST_ROUND: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scope {
    All,
    Round,
}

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

    pub(super) async fn place(&self, operation: &str, request: OrderRequest) -> Result<Order, Error> {
        self.repository.machine.check(operation, &request)?;
        let (mut has_looked, mut waited_for) = (false, None);
        let urgency = if request.may_exit() { Urgency::Urgent } else { Urgency::Usual };
        let order = loop {
            let (operation, request, signer) = (operation.to_owned(), request.clone(), self.signer());
            let (max_wait, within) = self.send_times();
            let begin = move |repository: &OrderRepository| {
                repository.begin(&operation, &request, &signer, within, has_looked)
            };
            match self.journal_with(urgency, begin).await? {
                SendDecision::Send(order, deadline) => {
                    break self.send(Errand::placement(order, deadline, max_wait)).await;
                }
                SendDecision::Exists(order) => break self.replay(order).await?,
                // The order has been proven absent, so a look-up that fails is no reason to keep the bot in its
                // position.
                SendDecision::LookFirst(order) if urgency == Urgency::Urgent => {
                    self.record(&order, self.strictly(BRIEF_SEARCH).query_venue(&order).await).await?;
                    has_looked = true;
                }
                SendDecision::LookFirst(order) => {
                    self.look_once_more(&order).await?;
                    has_looked = true;
                }
                SendDecision::Blocked(other) => {
                    let send = Some((other.operation().to_owned(), other.sent_at()));
                    if std::mem::replace(&mut waited_for, send.clone()) == send {
                        return Err(Error::new(
                            ErrorKind::Store,
                            "the journal cannot be written, so nothing is placed",
                        ));
                    }
                    self.wait_for(other).await?;
                }
                SendDecision::BlockedFor(other, hold) => self.wait_out(other, hold.duration()).await?,
            }
        };
        Ok(self.cancel_if_wanted(order).await)
    }

    /// A venue that lagged may show the order by now, so without its answer nothing is sent again.
    async fn look_once_more(&self, order: &Order) -> Result<(), Error> {
        let mut look_ups = 0;
        loop {
            let response = self.query_venue(order).await;
            let failure = response
                .failure()
                .filter(|_| !OrderMachine::is_resolved_by_operator(order))
                .map(Setback::to_string);
            self.record(order, response).await?;
            let Some(failure) = failure else { return Ok(()) };
            look_ups += 1;
            if !self.sleep(gap(look_ups, order)).await {
                let message = format!(
                    "operation `{}` must be looked up once more before it is sent again, and that fails: {failure}",
                    printable(order.operation())
                );
                return Err(Error::new(ErrorKind::Unsettled, message));
            }
        }
    }

    async fn send(&self, call: Errand) -> Order {
        let reply = self.adapter.place(&call).await;
        let order =
            self.record_or_assume(&call.order, VenueResponse::Event(OrderEvent::Placed(reply.clone()))).await;
        let search = self.search_for(&order);
        if OrderMachine::needs_lookup(&order, &reply) {
            search.refresh(order).await
        } else {
            search.poll_while_pending(order).await
        }
    }

    /// Answers a repeat of an operation that is in the journal. Two accounts that run one strategy on one store must
    /// not take each other's orders for their own, nor must a live bot take a simulator's.
    async fn replay(&self, order: Order) -> Result<Order, Error> {
        let was_unknown = order.state() == OrderState::Unknown;
        let search = self.search_for(&order);
        let mut order = search.poll_while_pending(order).await;
        if self.is_foreign(&order) {
            order = self.refresh_and_cancel(order).await;
        } else if was_unknown {
            order = search.refresh_and_cancel(order).await;
        }
        if self.is_foreign(&order) {
            let message = format!(
                "operation `{}` was sent with another API key or to another host, and is not found here; \
                 it is {} there",
                printable(order.operation()),
                order.state()
            );
            return Err(Error::new(ErrorKind::OrderConflict, message));
        }
        Ok(order)
    }

    fn is_foreign(&self, order: &Order) -> bool {
        order.state() != OrderState::NotPlaced && !OrderMachine::is_same_account(order, &self.signer())
    }

    async fn wait_for(&self, other: Order) -> Result<(), Error> {
        let other = if other.state() == OrderState::Unknown {
            self.refresh_and_cancel(other).await
        } else {
            self.poll_while_pending(other).await
        };
        // With no time left this call could only go round again, for as long as others keep the position busy.
        if other.state().is_settled() && (self.timeout.is_zero() || !self.time_left().is_zero()) {
            return Ok(());
        }
        Err(unsettled(&other))
    }

    /// Helps to settle another operation for as long as it holds a possible exit.
    async fn wait_out(&self, other: Order, hold: Duration) -> Result<(), Error> {
        let is_too_long = self.time_left() < hold;
        let wait = self.strictly(hold.min(self.time_left()));
        let other = wait.poll_while_pending(other).await;
        if other.state().is_settled() {
            return Ok(());
        }
        wait.sleep(hold).await;
        if is_too_long { Err(unsettled(&other)) } else { Ok(()) }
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

    pub(super) async fn cancel(&self, operation: &str) -> Result<Order, Error> {
        let mut order = self.known(operation).await?;
        if OrderMachine::awaits_replacement(&order) {
            let nothing_to_cancel = OrderEvent::Cancelled(Err(Setback::not_found()));
            order = self.record_or_assume(&order, VenueResponse::Event(nothing_to_cancel)).await;
        }
        let (mut verdict, mut tries) = (Verdict::Transient, 0);
        while OrderMachine::is_live(&order) {
            if verdict != Verdict::Ok {
                let client_id = order.client_id().to_owned();
                (order, verdict) = self.send_cancel(order).await;
                // An edit has replaced the order, so the cancel must go to the replacement.
                if order.client_id() != client_id {
                    verdict = Verdict::Transient;
                    continue;
                }
            }
            let is_hopeless = matches!(verdict, Verdict::Auth | Verdict::Permanent);
            // A look-up can wait long for budget, so a cancel that has merely failed is sent again without one.
            let is_answered = is_hopeless || matches!(verdict, Verdict::Ok | Verdict::NotFound);
            // With no venue file, "no such order" may read as ambiguous each time.
            if OrderMachine::is_live(&order) && is_answered {
                order = self.refresh(order).await;
            } else if OrderMachine::is_live(&order) && verdict == Verdict::Ambiguous && tries > 0 {
                order = self.strictly(BRIEF_SEARCH).refresh(order).await;
            }
            tries += 1;
            if !OrderMachine::is_live(&order) || is_hopeless || !self.sleep(gap(tries, &order)).await {
                break;
            }
        }
        Ok(order)
    }

    async fn send_cancel(&self, order: Order) -> (Order, Verdict) {
        let reply = self.adapter.cancel(&self.adapter_call(order.clone())).await;
        let verdict = reply.as_ref().map_or_else(|error| error.verdict(), |_| Verdict::Ok);
        let response = VenueResponse::Event(OrderEvent::Cancelled(reply));
        (self.record_or_assume(&order, response).await, verdict)
    }

    pub(super) async fn get(&self, operation: &str) -> Result<Option<Order>, Error> {
        let operation = operation.to_owned();
        Ok(self.journal(move |repository| repository.get(&operation)).await?.map(|(order, _)| order))
    }

    pub(super) async fn look_up(&self, operation: &str) -> Result<Option<Order>, Error> {
        Ok(match self.get(operation).await? {
            Some(order) if OrderMachine::may_still_change(&order) => {
                Some(self.refresh_and_cancel(order).await)
            }
            finished => finished,
        })
    }

    pub(super) async fn reconcile(&self, scope: Scope) -> Result<Vec<Order>, Error> {
        let orders = self.journal(OrderRepository::all_live).await?;
        let (open, unsettled): (Vec<_>, Vec<_>) = orders
            .into_iter()
            .partition(|order| order.state() == OrderState::Open && !OrderMachine::needs_cancel(order));
        let most_open = if scope == Scope::All { usize::MAX } else { OPEN_ORDERS_PER_ROUND };
        let time_for_each = if scope == Scope::All { self.timeout } else { LONGEST_ROUND };
        let (round, mut reconciled) =
            (Flows::new(self.repository, self.adapter, self.relay, Some(LONGEST_ROUND)), Vec::new());
        for order in unsettled.into_iter().chain(open.into_iter().take(most_open)) {
            if scope == Scope::Round && round.time_left().is_zero() {
                break;
            }
            let flows = Flows::new(self.repository, self.adapter, self.relay, Some(time_for_each));
            reconciled.push(flows.reconcile_one(order).await?);
        }
        Ok(reconciled)
    }

    async fn reconcile_one(&self, order: Order) -> Result<Order, Error> {
        let was_overdue = OrderMachine::needs_cancel(&order);
        // A missing stop is listed only so that it is reported. The venue has nothing to show of it.
        let is_absent = OrderMachine::is_missing_stop(&order) && !OrderMachine::may_still_change(&order);
        let mut order = self.cancel_if_wanted(order).await;
        if !is_absent {
            order = self.record(&order, self.query_venue(&order).await).await?;
        }
        if OrderMachine::awaits_replacement(&order) {
            edit::warn_unreplaced(&order, &"repeat the edit, or cancel the operation");
        }
        Ok(if was_overdue { order } else { self.cancel_if_wanted(order).await })
    }

    pub(super) async fn observe(&self, client_id: &str, sighting: Sighting) -> Result<Option<Order>, Error> {
        let client_id = client_id.to_owned();
        let Some(order) = self.journal(move |repository| repository.named(&client_id)).await? else {
            return Ok(None);
        };
        // Streams report a stop that triggers as filled or as cancelled, while the order that it became may still be
        // open. So a stop's event proves only that the stop exists, and a look-up shows how it stands.
        let is_stop = order.request().trigger_price().is_some();
        let sighting = if is_stop { Sighting::accepted() } else { sighting };
        let order = self.record(&order, VenueResponse::Event(OrderEvent::Streamed(sighting))).await?;
        Ok(Some(if is_stop {
            self.refresh_and_cancel(order).await
        } else {
            self.cancel_if_wanted(order).await
        }))
    }

    async fn refresh_and_cancel(&self, order: Order) -> Order {
        self.cancel_if_wanted(self.refresh(order).await).await
    }

    async fn cancel_if_wanted(&self, order: Order) -> Order {
        if OrderMachine::needs_cancel(&order) { self.send_cancel(order).await.0 } else { order }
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

    /// Returns the order as the response leaves it, even if the journal cannot be written: the response is still true,
    /// and the caller needs it.
    async fn record_or_assume(&self, order: &Order, response: VenueResponse) -> Order {
        if self.repository.skips_journal(order) {
            return self.repository.apply_unrecorded(order, &response, &self.signer());
        }
        let is_urgent =
            order.request().may_exit() || matches!(response, VenueResponse::Event(OrderEvent::Cancelled(_)));
        let recorded = match is_urgent {
            true => self.record_briefly(order, response.clone()).await,
            false => self.record(order, response.clone()).await,
        };
        recorded.unwrap_or_else(|error| {
            tracing::warn!("news of operation `{}` is not journalled: {error}", printable(order.operation()));
            self.repository.apply_unrecorded(order, &response, &self.signer())
        })
    }

    async fn record(&self, order: &Order, response: VenueResponse) -> Result<Order, Error> {
        let (order, signer) = (order.clone(), self.signer());
        self.journal(move |repository| repository.record(&order, &response, &signer)).await
    }

    /// [`record`](Flows::record), but it stops waiting for a journal that does not answer soon.
    async fn record_briefly(&self, order: &Order, response: VenueResponse) -> Result<Order, Error> {
        let (repository, order, signer) = (Arc::clone(self.repository), order.clone(), self.signer());
        let Journal { workers, clock, .. } = &self.repository.journal;
        let result =
            workers.start(clock, Urgency::Urgent, move || repository.record(&order, &response, &signer));
        let recorded = match self.relay {
            Some(_) => result.wait_until_filled(BRIEF_WRITE).then(|| result.block()),
            None => runtime::within(BRIEF_WRITE, result.recv()).await,
        };
        recorded.unwrap_or_else(|| {
            self.repository.mark_stalled();
            Err(Error::new(ErrorKind::Store, "the journal does not answer"))
        })
    }

    async fn journal<T: Send + 'static>(
        &self,
        work: impl FnOnce(&OrderRepository) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        self.journal_with(Urgency::Usual, work).await
    }

    async fn journal_with<T: Send + 'static>(
        &self,
        urgency: Urgency,
        work: impl FnOnce(&OrderRepository) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (repository, Journal { workers, clock, .. }) =
            (Arc::clone(self.repository), &self.repository.journal);
        match self.relay {
            Some(_) => work(&repository),
            None => workers.start(clock, urgency, move || work(&repository)).recv().await,
        }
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

fn unsettled(other: &Order) -> Error {
    let (name, state) = (printable(other.operation()), other.state());
    let message =
        format!("operation `{name}` on this position is {state}; until it settles, only exits are placed");
    Error::new(ErrorKind::Unsettled, message)
}

/// How long to wait after this many tries. A stop that an edit is cancelling may be gone already, and its replacement
/// waits for the next look-up, so its gaps stay short.
fn gap(tries: u32, order: &Order) -> Duration {
    let is_urgent = order.request().trigger_price().is_some() && OrderMachine::is_being_replaced(order);
    let longest = Duration::from_secs(if is_urgent { 1 } else { 8 });
    Backoff::new(Duration::from_millis(250), longest).delay(tries, order.operation())
}
