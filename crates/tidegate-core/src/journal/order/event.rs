//! The rules that apply a reply, a look-up or a stream's event to an order's record.

use super::edit::Source;
use super::record::{Order, OrderRecord, OrderState};
use super::report::{Setback, Sighting};
use super::{OrderMachine, Signer, index, is_same_account, key};
use crate::journal::evidence::Miss;
use crate::journal::txn::JournalTxn;
use crate::values::{Error, UnixTime, Verdict};

/// New information about an order.
#[derive(Clone, Debug)]
pub enum OrderEvent {
    /// The reply to a send.
    Placed(Result<Sighting, Setback>),
    /// The result of a look-up, and when that began.
    LookedUp(Result<Sighting, Setback>, UnixTime),
    /// The reply to a cancel.
    Cancelled(Result<Sighting, Setback>),
    /// The reply to an edit's request: an amendment, or the cancel before a replacement.
    Edited(Result<Sighting, Setback>),
    /// An event from a stream.
    Streamed(Sighting),
}

impl OrderMachine {
    /// Applies an event to an order's record. `order` is the order as it was known when the call was made.
    pub fn learn(
        &self,
        txn: &mut JournalTxn,
        order: &Order,
        event: &OrderEvent,
        signer: &Signer,
    ) -> Result<Order, Error> {
        let stored: Option<OrderRecord> = txn.get(&key(order.operation())?)?;
        // If the journal has lost the record, it is restored from the caller's copy.
        let known = stored.clone().unwrap_or_else(|| (*order.record).clone());
        let mut record = self.apply(known, &order.record, event, signer, txn.now);
        if stored.as_ref() != Some(&record) {
            record.keep_us = self.keep;
            index::save(txn, &record)?;
        }
        if let Some(replaced) = stored.filter(|stored| stored.client_id != record.client_id) {
            index::save_client_id(txn, &replaced, Some(txn.now))?;
        }
        Ok(Order::of(record))
    }

    /// What [`learn`](Self::learn) would return, for when the journal cannot be written. A look-up that finds nothing
    /// then proves nothing, since another process may have sent the order again.
    pub fn apply_unrecorded(
        &self,
        order: &Order,
        event: &OrderEvent,
        signer: &Signer,
        now: UnixTime,
    ) -> Order {
        match event {
            OrderEvent::LookedUp(Err(_), _) => order.clone(),
            _ => Order::of(self.apply((*order.record).clone(), &order.record, event, signer, now)),
        }
    }

    /// `then` is the record as it was when the call was made.
    fn apply(
        &self,
        mut record: OrderRecord,
        then: &OrderRecord,
        event: &OrderEvent,
        signer: &Signer,
        now: UnixTime,
    ) -> OrderRecord {
        if matches!(event, OrderEvent::Cancelled(_)) && (record.is_live() || record.awaits_replacement()) {
            record.drop_replacement();
            if !std::mem::replace(&mut record.wants_cancel, true) {
                record.history.note(now, "asked to be cancelled");
            }
        }
        match event {
            // The event is about an order that an edit has replaced since.
            _ if then.client_id != record.client_id => {}
            OrderEvent::Placed(Ok(sighting)) => record.see(sighting, Source::Reply, then, now),
            OrderEvent::Placed(Err(setback)) => record.fail(then.attempt, setback, now),
            OrderEvent::Edited(Ok(sighting)) => {
                record.see(sighting, Source::Reply, then, now);
                record.acknowledge_edit(then.attempt, now);
            }
            OrderEvent::Edited(Err(setback)) => record.fail_edit(then.attempt, setback, now),
            OrderEvent::Streamed(sighting) => record.see(sighting, Source::Stream, then, now),
            OrderEvent::LookedUp(Ok(sighting), began) => {
                record.see(sighting, Source::LookUp(*began), then, now);
                (record.signer, record.host) = (signer.key.clone(), signer.host.clone());
            }
            OrderEvent::LookedUp(Err(setback), _) if setback.verdict != Verdict::NotFound => {
                record.give_up_if_overdue(now, Some(format!("it cannot be looked up: {setback}")));
            }
            OrderEvent::LookedUp(Err(_), _) if !is_same_account(&record, signer) => {
                let cause = "it was sent with another key or to another host, so perhaps in another account";
                record.give_up_if_overdue(now, Some(cause.to_owned()));
            }
            OrderEvent::LookedUp(Err(setback), began) => {
                let miss = Miss { began: *began, venue_time: setback.venue_time.map(UnixTime::from) };
                record.miss(miss, self.capabilities.lag, now);
                record.give_up_if_overdue(now, None);
            }
            OrderEvent::Cancelled(result) => {
                record.may_be_cancelled |= !record.state.is_settled()
                    && result.as_ref().err().is_none_or(|setback| setback.verdict == Verdict::Ambiguous);
                match result {
                    // A bare acknowledgement does not say how the order ended.
                    Ok(sighting) if sighting.state.is_some() => {
                        record.see(sighting, Source::ReplyToCancel, then, now)
                    }
                    Err(setback) if record.state == OrderState::Open => {
                        let reason = format!("its cancel failed: {setback}");
                        record.set_state(OrderState::Open, Some(reason), now, "a cancel");
                    }
                    _ => {}
                }
            }
        }
        // Otherwise a repeat of the edit would place an order that the caller has cancelled.
        if record.wants_cancel && record.awaits_replacement() {
            record.set_state(OrderState::Cancelled, None, now, "a cancel");
        }
        record
    }
}
