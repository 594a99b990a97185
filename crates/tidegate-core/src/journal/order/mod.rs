//! Makes an operation into at most one order.
//!
//! An operation is sent only by the step that finds it absent or `not_placed`, and makes it `pending`. It goes back to
//! `not_placed` only on proof: its own sender's sure failure, or a look-up inside its window.

pub(crate) mod capabilities;
pub(crate) mod record;
pub(crate) mod report;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use self::capabilities::Capabilities;
use self::record::{Order, OrderState, Record};
use self::report::{Setback, Sighting};
use super::evidence::{Miss, Window};
use super::pages::{Keep, Pages, parse};
use super::request::OrderRequest;
use super::{USUAL_KEEP, checked_id};
use crate::error::{Error, ErrorKind};
use crate::names::printable;
use crate::reply::Verdict;
use crate::time::{Span, UnixTime};

/// What the keys of orders start with.
pub const ORDERS: &str = "order/";

/// The operations of one position that are not settled.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Position {
    unsettled: BTreeSet<String>,
}

/// The rules for one account's orders at one venue. A `signer` is the fingerprint of the API key in use.
///
/// Each step fails on a damaged record, and then changes nothing.
#[derive(Clone, Debug)]
pub struct OrderDesk {
    capabilities: Capabilities,
    account: Option<String>,
    keep: Span,
}

/// What a caller that wants to place an order must do next.
#[derive(Debug)]
pub enum Leave {
    /// The order is journalled. Send it, so that it is not executed after this deadline, if there is one.
    Send(Order, Option<UnixTime>),
    /// The operation has been sent before.
    Exists(Order),
    /// The operation was found absent. Look once more, and then ask again.
    LookFirst(Order),
    /// This other operation on the position is not settled.
    Behind(Order),
}

/// Something learnt of an order.
#[derive(Clone, Debug)]
pub enum News {
    /// The reply to a send.
    Placed(Result<Sighting, Setback>),
    /// The result of a look-up, and when that began.
    LookedUp(Result<Sighting, Setback>, UnixTime),
    /// The reply to a cancel.
    Cancelled(Result<Sighting, Setback>),
    /// An event from a stream.
    Streamed(Sighting),
}

impl OrderDesk {
    /// Checks the settings. `account` is the caller's word that every key which it uses is that account's.
    pub fn new(
        capabilities: Capabilities,
        account: Option<String>,
        keep: Option<Span>,
    ) -> Result<OrderDesk, Error> {
        capabilities.check()?;
        account.as_deref().map(|name| checked_id("account's name", name)).transpose()?;
        let keep = keep.unwrap_or(USUAL_KEEP);
        if keep <= Span::ZERO {
            return Err(Error::config("keep_finished must be longer than zero"));
        }
        Ok(OrderDesk { capabilities, account, keep })
    }

    /// Refuses what cannot be placed, before anything is stored.
    pub fn check(&self, operation: &str, request: &OrderRequest) -> Result<(), Error> {
        key(operation)?;
        request.0.check(&self.capabilities.order_types)
    }

    /// The operation's order, if it has one here.
    pub fn get(&self, pages: &mut Pages, operation: &str) -> Result<Option<Order>, Error> {
        let record: Option<Record> = pages.get(&key(operation)?)?;
        record.map(|record| self.check_desk(&record).map(|()| Order::of(record))).transpose()
    }

    /// This desk's orders among listed records.
    pub fn among(&self, listed: &[(String, String)]) -> Result<Vec<Order>, Error> {
        let records = listed.iter().map(|(key, json)| parse::<Record>(key, json));
        let records = records.collect::<Result<Vec<_>, _>>()?;
        Ok(records.into_iter().filter(|record| self.check_desk(record).is_ok()).map(Order::of).collect())
    }

    /// Journals the intent to send, unless the operation or its position forbids that.
    /// The request may be sent until `send_by`, which is on the clock that signs it.
    pub fn begin(
        &self,
        pages: &mut Pages,
        operation: &str,
        request: &OrderRequest,
        signer: Option<&str>,
        send_by: UnixTime,
        has_looked: bool,
    ) -> Result<Leave, Error> {
        let known = self.get(pages, operation)?;
        if let Some(order) = &known {
            check_contents(&order.record, request)?;
            if order.state() != OrderState::NotPlaced {
                return Ok(Leave::Exists(order.clone()));
            }
            if order.record.is_only_missing && !has_looked {
                return Ok(Leave::LookFirst(order.clone()));
            }
        }
        let Capabilities { venue, id_format, expiry, lag, remembers, .. } = &self.capabilities;
        let deadline = expiry.map(|lifetime| send_by + lifetime);
        let earlier = known.map(|order| *order.record);
        let mut record = Record {
            operation: operation.to_owned(),
            state: OrderState::Pending,
            reason: None,
            venue: venue.clone(),
            account: self.account.clone(),
            signer: signer.map(str::to_owned),
            client_id: id_format.id_of(operation, &request.0),
            order_id: None,
            contents: request.0.clone(),
            filled: Default::default(),
            attempt: earlier.as_ref().map_or(1, |earlier| earlier.attempt.saturating_add(1)),
            window: Window::new(pages, deadline, *lag, *remembers),
            was_seen: false,
            is_only_missing: false,
            missing_since: None,
            wants_cancel: false,
            history: earlier.map(|earlier| earlier.history).unwrap_or_default(),
        };
        let position: Position = pages.get(&position_key(&record))?.unwrap_or_default();
        for other in position.unsettled.iter().filter(|_| !request.0.is_exit) {
            if let Some(other) = pages.get::<Record>(&key(other)?)?.filter(|other| !other.state.is_settled())
            {
                return Ok(Leave::Behind(Order::of(other)));
            }
        }
        record.history.note(pages.now, format!("about to be sent, as {}", record.client_id));
        save(pages, &record, self.keep)?;
        Ok(Leave::Send(Order::of(record), deadline))
    }

    /// Journals news of an order, which is given as it was known when the call was made.
    pub fn learn(
        &self,
        pages: &mut Pages,
        order: &Order,
        news: &News,
        signer: Option<&str>,
    ) -> Result<Order, Error> {
        let stored: Option<Record> = pages.get(&key(order.operation())?)?;
        // A journal that has lost the order gets it back.
        let known = stored.clone().unwrap_or_else(|| (*order.record).clone());
        let record = self.apply(known, order.record.attempt, news, signer, pages.now);
        if stored.as_ref() != Some(&record) {
            save(pages, &record, self.keep)?;
        }
        Ok(Order::of(record))
    }

    /// What [`learn`](Self::learn) would give, for when the journal cannot be written.
    pub fn suppose(&self, order: &Order, news: &News, signer: Option<&str>, now: UnixTime) -> Order {
        Order::of(self.apply((*order.record).clone(), order.record.attempt, news, signer, now))
    }

    fn apply(
        &self,
        mut record: Record,
        attempt: u32,
        news: &News,
        signer: Option<&str>,
        now: UnixTime,
    ) -> Record {
        match news {
            News::Placed(Ok(sighting)) => record.see(sighting, now, "the reply"),
            News::Placed(Err(setback)) => record.fail(attempt, setback, now),
            News::Streamed(sighting) => record.see(sighting, now, "a stream"),
            News::LookedUp(Ok(sighting), _) => {
                record.see(sighting, now, "a look-up");
                record.signer = signer.map(str::to_owned);
            }
            News::LookedUp(Err(setback), _) if setback.verdict != Verdict::NotFound => {
                record.lose_patience(now, Some(format!("it cannot be looked up: {setback}")));
            }
            News::LookedUp(Err(_), _) if !is_signers(&record, signer) => {
                record.lose_patience(
                    now,
                    Some("it was sent with another key, perhaps another account's".to_owned()),
                );
            }
            News::LookedUp(Err(setback), began) => {
                let miss = Miss { began: *began, venue_time: setback.venue_time.map(UnixTime::from) };
                record.miss(miss, self.capabilities.lag, now);
                record.lose_patience(now, None);
            }
            News::Cancelled(result) => {
                if record.is_live() && !std::mem::replace(&mut record.wants_cancel, true) {
                    record.history.note(now, "asked to be cancelled");
                }
                match result {
                    // A bare acknowledgement does not say how the order ended.
                    Ok(sighting) if sighting.state.is_some() => {
                        record.see(sighting, now, "the reply to a cancel")
                    }
                    Err(setback) if record.state == OrderState::Open => {
                        record.turn(
                            OrderState::Open,
                            Some(format!("its cancel failed: {setback}")),
                            now,
                            "a cancel",
                        );
                    }
                    _ => {}
                }
            }
        }
        record
    }

    /// Whether the order is known to be in the account that `signer` signs for.
    pub fn is_signers(order: &Order, signer: Option<&str>) -> bool {
        is_signers(&order.record, signer)
    }

    /// Whether the venue may yet have news of the order.
    pub fn is_live(order: &Order) -> bool {
        order.record.is_live()
    }

    /// Whether a cancel has been asked for, and the order is still on the book.
    pub fn needs_cancel(order: &Order) -> bool {
        order.record.wants_cancel && order.state() == OrderState::Open
    }

    /// Whether the order counts as not placed only because it was not found.
    pub fn is_only_missing(order: &Order) -> bool {
        order.record.is_only_missing
    }

    /// Whether a look-up is worth its cost after the reply to a send: the reply does not say how the order stands, or
    /// it is a rejection, which could be a timeout under a code that the venue's file lacks.
    pub fn needs_a_look(order: &Order, reply: &Result<Sighting, Setback>) -> bool {
        match reply {
            Ok(reply) => {
                order.state() == OrderState::Open
                    && (reply.state.is_none() || order.request().order_type() == "market")
            }
            Err(_) => order.state() == OrderState::Rejected,
        }
    }

    /// How long until "not found" can settle the order, if that is still to come.
    pub fn until_absence_counts(order: &Order, now: UnixTime) -> Option<Span> {
        order.record.window.opens().filter(|opens| now < *opens).map(|opens| opens - now)
    }

    /// Whether the order has only just left, so that its sender's reply is likely to come before a look-up's.
    pub fn is_just_out(order: &Order, now: UnixTime) -> bool {
        order.record.is_just_out(now)
    }

    fn check_desk(&self, record: &Record) -> Result<(), Error> {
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

fn is_signers(record: &Record, signer: Option<&str>) -> bool {
    record.account.is_some() || record.signer.as_deref() == signer
}

fn check_contents(record: &Record, request: &OrderRequest) -> Result<(), Error> {
    match record.contents.terms().into_iter().zip(request.0.terms()).find(|(known, given)| known != given) {
        Some(((term, known), (_, given))) => Err(conflict(record, term, &known, &given)),
        None => Ok(()),
    }
}

fn conflict(record: &Record, term: &str, known: &str, given: &str) -> Error {
    let [operation, known, given] = [&record.operation, known, given].map(printable);
    let message =
        format!("operation `{operation}` is in the journal with {term} {known}, not {given}; use a new id");
    Error::new(ErrorKind::OrderConflict, message)
}

fn key(operation: &str) -> Result<String, Error> {
    Ok(format!("{ORDERS}{}", checked_id("operation's id", operation)?))
}

fn position_key(record: &Record) -> String {
    let name = record.contents.position.as_ref().unwrap_or(&record.contents.symbol);
    format!("position/{}", serde_json::json!([record.venue, record.account, name]))
}

/// Writes an order, and keeps its position in step with it.
pub(super) fn save(pages: &mut Pages, record: &Record, keep: Span) -> Result<(), Error> {
    let (position_key, now) = (position_key(record), pages.now);
    let mut position: Position = pages.get(&position_key)?.unwrap_or_default();
    let has_changed = match record.state.is_settled() {
        true => position.unsettled.remove(&record.operation),
        false => position.unsettled.insert(record.operation.clone()),
    };
    if has_changed {
        let keep = if position.unsettled.is_empty() { Keep::Until(now) } else { Keep::Unlisted };
        pages.put(&position_key, &position, keep)?;
    }
    pages.put(
        &key(&record.operation)?,
        record,
        if record.is_live() { Keep::Listed } else { Keep::Until(now + keep) },
    )
}
