//! The state machine behind `Orders`, which turns an *operation* (the caller's id for one intended order) into at most
//! one order at the venue.
//!
//! An order may be sent only by the transaction that finds its operation absent or `not_placed`, and makes it
//! `pending`. It goes back to `not_placed` only on proof: a failure that surely changed nothing, or a look-up that
//! finds nothing after the request has expired. An order is *settled* once it is known whether it was placed.

pub(crate) mod batch;
pub(crate) mod capabilities;
pub(crate) mod edit;
mod event;
pub(super) mod index;
pub(crate) mod record;
pub(crate) mod report;

use self::batch::BatchMember;
use self::capabilities::Capabilities;
pub use self::event::OrderEvent;
use self::record::{Order, OrderRecord, OrderState};
use self::report::{Setback, Sighting};
use super::evidence::ProofWindow;
use super::hold::possible_exit_goes_at;
use super::request::OrderRequest;
use super::txn::{JournalTxn, parse};
use super::{DEFAULT_KEEP, checked_id};
use crate::values::names::printable;
use crate::values::{Error, ErrorKind, Span, UnixTime};

/// The prefix of order records' keys.
pub const ORDERS: &str = "order/";

/// The API key and host that a call is made with. A look-up proves absence only if it is made in the account, and at
/// the host, that the order was sent to.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Signer {
    /// The fingerprint of the API key.
    pub key: Option<String>,
    /// The host, if it is not the one that the venue's name implies.
    pub host: Option<String>,
}

/// The rules for one account's orders at one venue.
#[derive(Clone, Debug)]
pub struct OrderMachine {
    capabilities: Capabilities,
    account: Option<String>,
    keep: Span,
}

/// What a caller that wants to place an order must do next.
#[derive(Debug)]
pub enum SendDecision {
    /// The order is journalled. Send it, signed so that it cannot be executed after this deadline, if there is one.
    Send(Order, Option<UnixTime>),
    /// The operation has been sent before, and must not be sent again.
    Exists(Order),
    /// The operation counts as not placed only because it was not found. Look it up once more, and then ask again.
    LookFirst(Order),
    /// The order must wait, because this other order on its position is not settled.
    Blocked(Order),
    /// The same, but the order may be an exit, so it waits only this much longer.
    BlockedFor(Order, Span),
}

impl OrderMachine {
    /// Validates the settings. By naming an `account`, the caller promises that all its API keys belong to that
    /// account.
    pub fn new(
        capabilities: Capabilities,
        account: Option<String>,
        keep: Option<Span>,
    ) -> Result<OrderMachine, Error> {
        capabilities.check()?;
        account.as_deref().map(|name| checked_id("account's name", name)).transpose()?;
        let keep = keep.unwrap_or(DEFAULT_KEEP);
        if keep <= Span::ZERO {
            return Err(Error::config("keep_finished must be longer than zero"));
        }
        Ok(OrderMachine { capabilities, account, keep })
    }

    /// Validates an operation's id and its order, before anything is stored.
    pub fn check(&self, operation: &str, request: &OrderRequest) -> Result<(), Error> {
        key(operation)?;
        request.0.check(&self.capabilities.order_types)
    }

    /// The operation's order, if it has one. It is an error if that belongs to another venue or account.
    pub fn get(&self, txn: &mut JournalTxn, operation: &str) -> Result<Option<Order>, Error> {
        let record: Option<OrderRecord> = txn.get(&key(operation)?)?;
        record.map(|record| self.check_account(&record).map(|()| Order::of(record))).transpose()
    }

    /// This account's order with that client id, if the venue may still report a change to it.
    pub fn named(&self, txn: &mut JournalTxn, client_id: &str) -> Result<Option<Order>, Error> {
        let record = index::by_client_id(txn, client_id)?.filter(OrderRecord::may_still_change);
        Ok(record.filter(|record| self.check_account(record).is_ok()).map(Order::of))
    }

    /// This account's orders among the records that a store has listed, each as a key and its JSON.
    pub fn among(&self, listed: &[(String, String)]) -> Result<Vec<Order>, Error> {
        let records = listed.iter().map(|(key, json)| parse::<OrderRecord>(key, json));
        let records = records.collect::<Result<Vec<_>, _>>()?;
        Ok(records.into_iter().filter(|record| self.check_account(record).is_ok()).map(Order::of).collect())
    }

    /// Journals the intent to send, unless the operation was sent before or its position has an unsettled order. The
    /// request may be sent until `send_by`, which is on the clock that signs it. `has_looked` is whether the caller has
    /// just obeyed [`SendDecision::LookFirst`].
    pub fn begin(
        &self,
        txn: &mut JournalTxn,
        operation: &str,
        request: &OrderRequest,
        signer: &Signer,
        send_by: UnixTime,
        has_looked: bool,
    ) -> Result<SendDecision, Error> {
        let member = BatchMember { has_looked, ..BatchMember::new(operation.to_owned(), request.clone(), 1) };
        self.begin_beside(txn, &member, &|_| false, signer, send_by)
    }

    /// [`begin`](Self::begin) for an order that does not wait for the operations in its own batch.
    fn begin_beside(
        &self,
        txn: &mut JournalTxn,
        member: &BatchMember,
        is_in_batch: &dyn Fn(&str) -> bool,
        signer: &Signer,
        send_by: UnixTime,
    ) -> Result<SendDecision, Error> {
        let request = &member.request;
        let known = self.get(txn, &member.operation)?;
        if let Some(order) = &known {
            check_contents(&order.record, request)?;
            if order.state() != OrderState::NotPlaced {
                return Ok(SendDecision::Exists(order.clone()));
            }
            if order.record.is_only_missing && !member.has_looked {
                return Ok(SendDecision::LookFirst(order.clone()));
            }
        }
        let deadline = self.capabilities.lifetime_of(&request.0).map(|lifetime| send_by + lifetime);
        let mut record = self.new_record(txn, member, signer, deadline);
        if let Some(earlier) = known.map(|order| *order.record) {
            if earlier.is_replacement() {
                (record.client_id, record.contents) = (earlier.client_id, earlier.contents);
                (record.filled, record.edits) = (earlier.filled, earlier.edits);
            }
            record.attempt = earlier.attempt.saturating_add(1);
            (record.is_only_missing, record.history) = (earlier.is_only_missing, earlier.history);
        }
        // A replacement only takes the place of an order that was already on the book.
        if !request.is_exit() && !record.is_replacement() {
            for other in index::unsettled_on_position(txn, &record, is_in_batch)? {
                let wait = possible_exit_goes_at(&other.window) - txn.now;
                if !request.may_exit() {
                    return Ok(SendDecision::Blocked(Order::of(other)));
                } else if wait > Span::ZERO {
                    return Ok(SendDecision::BlockedFor(Order::of(other), wait));
                }
            }
        }
        let to = signer.host.as_ref().map(|host| format!(" to {}", printable(host))).unwrap_or_default();
        record.history.note(txn.now, format!("about to be sent{to}, as {}", record.client_id));
        index::save(txn, &record)?;
        Ok(SendDecision::Send(Order::of(record), deadline))
    }

    fn new_record(
        &self,
        txn: &JournalTxn,
        member: &BatchMember,
        signer: &Signer,
        deadline: Option<UnixTime>,
    ) -> OrderRecord {
        let Capabilities { venue, lag, remembers, .. } = &self.capabilities;
        OrderRecord {
            operation: member.operation.clone(),
            state: OrderState::Pending,
            reason: None,
            venue: venue.clone(),
            account: self.account.clone(),
            signer: signer.key.clone(),
            host: signer.host.clone(),
            client_id: self.capabilities.client_id(&member.operation, &member.request.0),
            order_id: None,
            contents: member.request.0.clone(),
            filled: Default::default(),
            attempt: 1,
            window: ProofWindow::new(txn, deadline, *lag, *remembers),
            was_seen: false,
            is_only_missing: false,
            missing_since: None,
            wants_cancel: false,
            may_be_cancelled: false,
            keep_us: self.keep,
            edits: None,
            history: Default::default(),
        }
    }

    /// Whether the order is known to be in the account that `signer` signs for.
    pub fn is_same_account(order: &Order, signer: &Signer) -> bool {
        is_same_account(&order.record, signer)
    }

    /// Whether the order is open or unsettled.
    pub fn is_live(order: &Order) -> bool {
        order.record.is_live()
    }

    /// Whether an operator has declared the order not placed. That stands even if no look-up can be made.
    pub fn is_resolved_by_operator(order: &Order) -> bool {
        order.reason() == Some(record::BY_AN_OPERATOR)
    }

    /// Whether a cancel has been asked for, and the order is still on the book.
    pub fn needs_cancel(order: &Order) -> bool {
        order.record.wants_cancel && order.record.state == OrderState::Open
    }

    /// Whether the order is live, or could yet turn up though it counts as absent or rejected.
    pub fn may_still_change(order: &Order) -> bool {
        order.record.may_still_change()
    }

    /// Whether to look the order up after the reply to its send. That is worth its cost if the reply does not say how
    /// the order stands, or is a rejection, which could be a timeout under a code that the venue file lacks.
    pub fn needs_lookup(order: &Order, reply: &Result<Sighting, Setback>) -> bool {
        match reply {
            Ok(reply) => {
                order.state() == OrderState::Open
                    && (reply.state.is_none() || order.request().order_type() == "market")
            }
            Err(_) => order.state() == OrderState::Rejected,
        }
    }

    /// How long until "not found" can prove that the order was not placed, if that time is still to come.
    pub fn until_absence_counts(order: &Order, now: UnixTime) -> Option<Span> {
        order.record.window.opens().filter(|opens| now < *opens).map(|opens| opens - now)
    }

    /// Whether the order counts as not placed only because it was not found, so that it needs one more look-up.
    pub fn is_only_missing(order: &Order) -> bool {
        order.state() == OrderState::NotPlaced && order.record.is_only_missing
    }

    /// Whether the order has only just been sent, so that its own reply is likely to come before a look-up's.
    pub fn was_just_sent(order: &Order, now: UnixTime) -> bool {
        order.record.was_just_sent(now)
    }

    fn check_account(&self, record: &OrderRecord) -> Result<(), Error> {
        let name = |account: &Option<String>| account.clone().unwrap_or_else(|| "unnamed".to_owned());
        if record.venue != self.capabilities.venue {
            return Err(conflict(record, "venue", &record.venue, &self.capabilities.venue));
        }
        if record.account != self.account {
            return Err(conflict(record, "account", &name(&record.account), &name(&self.account)));
        }
        Ok(())
    }
}

fn is_same_account(record: &OrderRecord, signer: &Signer) -> bool {
    record.host == signer.host && (record.account.is_some() || record.signer == signer.key)
}

fn check_contents(record: &OrderRecord, request: &OrderRequest) -> Result<(), Error> {
    let (known, given) = (record.original_request().0.identity_fields(), request.0.identity_fields());
    match known.iter().zip(&given).find(|(known, given)| known != given) {
        Some(((field, known), (_, given))) => Err(conflict(record, field, known, given)),
        None => Ok(()),
    }
}

fn conflict(record: &OrderRecord, field: &str, known: &str, given: &str) -> Error {
    let [operation, known, given] = [&record.operation, known, given].map(printable);
    let message = format!(
        "operation `{operation}` is in the journal with {field} {known}, not {given}; another order needs a new id"
    );
    Error::new(ErrorKind::OrderConflict, message)
}

/// The error for an operation that the journal does not have.
pub fn no_such_operation(operation: &str) -> Error {
    Error::invalid(format!("the journal has no operation `{}`", printable(operation)))
}

fn key(operation: &str) -> Result<String, Error> {
    Ok(format!("{ORDERS}{}", checked_id("operation's id", operation)?))
}
