//! One account's orders in the journal, and this process's copy of those that are live.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use tidegate_core::journal::{
    BatchMember, Capabilities, EditDecision, EditRequest, ORDERS, Order, OrderEvent, OrderMachine,
    OrderRequest, OrderState, SendDecision, Setback, Sighting, Signer,
};
use tidegate_core::{Error, Time, UnixTime, Verdict};

use crate::journal::Journal;
use crate::journal::backend::Outlives;
use crate::{ManualClock, Store};

/// After a journal has kept a cancel or an exit waiting, it counts as stalled for this long.
const STALL_LASTS: Duration = Duration::from_secs(5);

/// What [`OrdersBuilder`](crate::OrdersBuilder) sets.
#[derive(Debug, Default)]
#[expect(missing_docs, reason = "the builder's methods say what they are")]
pub struct Settings {
    pub account: Option<String>,
    pub timeout: Option<Duration>,
    pub keep_finished: Option<Duration>,
    pub clock: Option<ManualClock>,
}

/// The methods that use the journal block.
#[derive(Debug)]
pub(super) struct OrderRepository {
    pub(super) machine: OrderMachine,
    pub(super) journal: Journal,
    pub(super) timeout: Option<Duration>,
    /// The live orders by operation, with when each was last looked up. A cancel uses this, so it never waits for the
    /// journal.
    live: Mutex<HashMap<String, (Order, Option<Time>)>>,
    stalled_until: Mutex<Option<Time>>,
}

/// What the venue has reported about an order.
#[derive(Clone)]
pub(super) enum VenueResponse {
    Event(OrderEvent),
    /// A look-up's result, and when it began on this process's clock.
    LookedUp(Result<Sighting, Setback>, Time),
}

impl OrderRepository {
    pub(super) fn open(
        store: &Store,
        capabilities: Capabilities,
        settings: Settings,
    ) -> Result<OrderRepository, Error> {
        let Settings { account, timeout, keep_finished, clock } = settings;
        let machine = OrderMachine::new(capabilities, account, keep_finished.map(Into::into))?;
        let journal = store.journal().open_to_write(store.clock(clock))?;
        Ok(OrderRepository {
            machine,
            journal,
            timeout,
            live: Mutex::default(),
            stalled_until: Mutex::default(),
        })
    }

    /// Journals an order before it is sent, which is a placement's only disk sync. The request may then be sent for as
    /// long as `within`.
    pub(super) fn begin(
        &self,
        operation: &str,
        request: &OrderRequest,
        signer: &Signer,
        within: Duration,
        has_looked: bool,
    ) -> Result<SendDecision, Error> {
        let decision = self.journal.update(Outlives::PowerCut, |txn| {
            self.machine.begin(txn, operation, request, signer, txn.wall + within.into(), has_looked)
        })?;
        let (SendDecision::Send(order, _)
        | SendDecision::Exists(order)
        | SendDecision::LookFirst(order)
        | SendDecision::Blocked(order)
        | SendDecision::BlockedFor(order, _)) = &decision;
        self.remember(order);
        Ok(decision)
    }

    /// Journals a batch's orders with one disk sync.
    pub(super) fn begin_batch(
        &self,
        batch: &[BatchMember],
        signer: &Signer,
        within: Duration,
    ) -> Result<Vec<(usize, Order, SendDecision)>, Error> {
        let decisions = self.journal.update(Outlives::PowerCut, |txn| {
            self.machine.begin_batch(txn, batch, signer, txn.wall + within.into())
        })?;
        for (_, order, _) in &decisions {
            self.remember(order);
        }
        Ok(decisions)
    }

    /// Journals an edit before its amendment or its cancel is sent.
    pub(super) fn begin_edit(
        &self,
        edit: &EditRequest,
        signer: &Signer,
        within: Duration,
    ) -> Result<EditDecision, Error> {
        let decision = self.journal.update(Outlives::PowerCut, |txn| {
            self.machine.begin_edit(txn, edit, signer, txn.wall + within.into())
        })?;
        let (EditDecision::Amend(order, _)
        | EditDecision::Cancel(order)
        | EditDecision::Place(order)
        | EditDecision::Exists(order)
        | EditDecision::LookFirst(order)) = &decision;
        self.remember(order);
        Ok(decision)
    }

    /// A result that a power cut loses leaves the order `pending`, and a look-up finds it again. So it needs no sync.
    pub(super) fn record(
        &self,
        order: &Order,
        response: &VenueResponse,
        signer: &Signer,
    ) -> Result<Order, Error> {
        let recorded = self.journal.update(Outlives::Process, |txn| {
            if self.skips_journal(order) {
                return Ok(self.apply_unrecorded(order, response, signer));
            }
            self.machine.learn(txn, order, &response.dated(|began| self.journal.date(began, txn)), signer)
        })?;
        *self.stalled_until.lock() = None;
        self.remember(&recorded);
        Ok(recorded)
    }

    pub(super) fn mark_stalled(&self) {
        *self.stalled_until.lock() = Some(self.journal.clock.time() + STALL_LASTS.into());
    }

    /// While the journal is stalled, updates to an open order are not written, or every cancel in a row would wait.
    /// Reconciling finds out later how the order ended.
    pub(super) fn skips_journal(&self, order: &Order) -> bool {
        let is_stalled = self.stalled_until.lock().is_some_and(|until| self.journal.clock.time() < until);
        is_stalled && order.state() == OrderState::Open
    }

    /// The order as it would be if the response had been journalled. The journal still has it as unsettled, so it is
    /// reconciled later.
    pub(super) fn apply_unrecorded(&self, order: &Order, response: &VenueResponse, signer: &Signer) -> Order {
        let now = self.journal.clock.now();
        let event = response.dated(|began| now.wall + (began - now.time));
        self.machine.apply_unrecorded(order, &event, signer, now.wall)
    }

    pub(super) fn get(&self, operation: &str) -> Result<Option<(Order, UnixTime)>, Error> {
        let found =
            self.journal.read(|txn| Ok(self.machine.get(txn, operation)?.map(|order| (order, txn.now))))?;
        if let Some((order, _)) = &found {
            self.remember(order);
        }
        Ok(found)
    }

    pub(super) fn get_each(&self, operations: &[String]) -> Result<Vec<Option<Order>>, Error> {
        self.journal.read(|txn| operations.iter().map(|operation| self.machine.get(txn, operation)).collect())
    }

    /// Every order that is open or unsettled, and every missing stop, with those longest not looked up first.
    pub(super) fn all_live(&self) -> Result<Vec<Order>, Error> {
        let before: Vec<String> = self.live.lock().keys().cloned().collect();
        let mut orders = self.machine.among(&self.journal.listed(ORDERS)?.0)?;
        let mut live = self.live.lock();
        let looked_up: HashMap<_, _> =
            before.into_iter().filter_map(|name| live.remove_entry(&name)).collect();
        let looked_up = |order: &Order| looked_up.get(order.operation()).and_then(|(_, at)| *at);
        live.extend(
            orders.iter().map(|order| (order.operation().to_owned(), (order.clone(), looked_up(order)))),
        );
        orders.sort_by_key(looked_up);
        Ok(orders)
    }

    pub(super) fn named(&self, client_id: &str) -> Result<Option<Order>, Error> {
        self.journal.read(|txn| self.machine.named(txn, client_id))
    }

    /// The live order as this process last saw it. The journal is not asked.
    pub(super) fn known(&self, operation: &str) -> Option<Order> {
        self.live.lock().get(operation).map(|(order, _)| order.clone())
    }

    pub(super) fn mark_looked_up(&self, order: &Order, at: Time) {
        if let Some((_, looked_up)) = self.live.lock().get_mut(order.operation()) {
            *looked_up = Some(at);
        }
    }

    fn remember(&self, order: &Order) {
        let mut live = self.live.lock();
        let looked_up = live.remove(order.operation()).and_then(|(_, at)| at);
        if OrderMachine::is_live(order) {
            live.insert(order.operation().to_owned(), (order.clone(), looked_up));
        }
    }
}

impl VenueResponse {
    /// Why a look-up showed neither the order nor its absence.
    pub(super) fn failure(&self) -> Option<&Setback> {
        let VenueResponse::LookedUp(Err(error), _) = self else { return None };
        (error.verdict() != Verdict::NotFound).then_some(error)
    }

    fn dated(&self, date: impl FnOnce(Time) -> UnixTime) -> OrderEvent {
        match self {
            VenueResponse::Event(event) => event.clone(),
            VenueResponse::LookedUp(result, began) => OrderEvent::LookedUp(result.clone(), date(*began)),
        }
    }
}
