//! The rules that change an open order at most once for each edit's id.
//!
//! An *amendment* changes the order in place. It counts as applied only when the venue shows the new figures, and as
//! not applied when a look-up still shows the old ones after the request has expired.
//!
//! A *replacement* is a new order under a new client id. It can be sent only after the venue has shown the old order as
//! cancelled, and it is for the amount that had not traded by then. So two orders are never live at once, and one that
//! has filled is not placed anew. A venue's own cancel-and-replace request cannot promise the right amount, because the
//! old order may trade in part while that request is on its way.

mod outcome;
mod stored;

pub(super) use self::outcome::Source;
pub(in crate::journal) use self::stored::Edit;
pub(super) use self::stored::Edits;
use self::stored::{Amendment, FormerTerms, PendingEdit, Replacement};
use super::record::{Order, OrderRecord, OrderState};
use super::{OrderMachine, Signer, conflict, index, is_same_account, no_such_operation};
use crate::journal::checked_id;
use crate::journal::evidence::ProofWindow;
use crate::journal::request::OrderRequest;
use crate::journal::terms::{OrderEdit, Terms};
use crate::journal::txn::JournalTxn;
use crate::values::names::printable;
use crate::values::{Error, UnixTime};

/// An edit that a caller asks for.
#[derive(Clone, Debug)]
pub struct EditRequest {
    /// The operation whose order is to change.
    pub operation: String,
    /// The caller's id for the edit, which is unique among that order's edits.
    pub id: String,
    /// What is to change.
    pub change: OrderEdit,
    /// Whether the adapter can make this change in place.
    pub can_amend: bool,
}

/// What a caller that wants to edit an order must do next.
#[derive(Debug)]
pub enum EditDecision {
    /// The edit is journalled. Send the amendment, signed so that it cannot be executed after this deadline.
    Amend(Order, UnixTime),
    /// The edit is journalled. Cancel the order, so that it can be replaced.
    Cancel(Order),
    /// The old order is cancelled, and its replacement is not placed. Place the operation again.
    Place(Order),
    /// Nothing is to be sent, because the edit has been sent before or the order is not open.
    Exists(Order),
    /// The order cannot be edited until it is known to be in this account. Look it up, and then ask again.
    LookFirst(Order),
}

impl OrderMachine {
    /// Validates an edit of this order, and returns the order's request as the edit would leave it.
    pub fn check_edit(&self, order: &Order, id: &str, change: &OrderEdit) -> Result<OrderRequest, Error> {
        let contents = &order.record.contents;
        checked_id("edit's id", id)?;
        let problem = match change.0 {
            _ if !self.capabilities.can_edit => "the adapter cannot edit orders",
            _ if order.request().order_type() == "market" => "a market order cannot be edited",
            change if change == Terms::default() => "an edit needs an amount, a price or a trigger price",
            Terms { price: Some(_), .. } if order.request().price().is_none() => {
                "the order has no price to edit"
            }
            Terms { trigger_price: Some(_), .. } if order.request().trigger_price().is_none() => {
                "the order has no trigger price to edit"
            }
            change => {
                let edited = contents.clone().with(change);
                return edited.check(&self.capabilities.order_types).map(|()| OrderRequest(edited));
            }
        };
        Err(Error::invalid(problem))
    }

    /// Journals the intent to edit, unless the edit was made before or the order is not open. An amendment may be sent
    /// until `send_by`, which is on the clock that signs it.
    pub fn begin_edit(
        &self,
        txn: &mut JournalTxn,
        request: &EditRequest,
        signer: &Signer,
        send_by: UnixTime,
    ) -> Result<EditDecision, Error> {
        let order =
            self.get(txn, &request.operation)?.ok_or_else(|| no_such_operation(&request.operation))?;
        drop(self.check_edit(&order, &request.id, &request.change)?);
        let (mut record, now) = (*order.record.clone(), txn.now);
        let edit = Edit { id: request.id.clone(), change: request.change.0 };
        let finished = index::finished_edit(txn, &request.operation, &edit.id)?;
        let pending = record.pending_edit().filter(|pending| pending.edit.id == edit.id);
        let known = finished.as_ref().or(pending.map(|pending| &pending.edit));
        if let Some(known) = known.filter(|known| **known != edit) {
            let field = format!("an edit `{}` to", printable(&edit.id));
            return Err(conflict(&record, &field, &known.change.to_string(), &edit.change.to_string()));
        }
        let is_sent = finished.is_some() || pending.is_some_and(|pending| pending.replacement.is_none());
        if record.awaits_replacement() {
            if finished.is_none() {
                record.history.note(now, format!("edit `{}`: {}", printable(&edit.id), edit.change));
                record.retarget(edit.change, edit, now);
                index::save(txn, &record)?;
            }
            let order = Order::of(record);
            let is_left = order.record.awaits_replacement();
            return Ok(if is_left { EditDecision::Place(order) } else { EditDecision::Exists(order) });
        }
        if is_sent || record.wants_cancel || !record.is_live() {
            return Ok(EditDecision::Exists(order));
        }
        if !record.state.is_settled() || !is_same_account(&record, signer) {
            return Ok(EditDecision::LookFirst(order));
        }
        self.journal_edit(txn, record, edit, request.can_amend, send_by)
    }

    fn journal_edit(
        &self,
        txn: &mut JournalTxn,
        mut record: OrderRecord,
        edit: Edit,
        can_amend: bool,
        send_by: UnixTime,
    ) -> Result<EditDecision, Error> {
        let (now, current, capabilities) = (txn.now, record.contents.terms(), &self.capabilities);
        let edits = record.edits.get_or_insert(Edits {
            original: current,
            filled_before: None,
            pending: None,
            finished: None,
            former: Vec::new(),
        });
        edits.former.retain(|former| now < former.until + capabilities.lag);
        let earlier = edits.pending.take();
        let target = earlier.as_ref().map_or(current, |earlier| earlier.target).with(edit.change);
        if earlier.is_none() && target == current {
            edits.finished = Some(edit);
            record.set_state(OrderState::Open, None, now, "an edit");
            index::save(txn, &record)?;
            return Ok(EditDecision::Exists(Order::of(record)));
        }
        // The new edit includes the earlier one's figures, so the earlier one must not be sent again.
        if let Some(earlier) = earlier.as_ref().filter(|earlier| earlier.edit.id != edit.id) {
            edits.finished = Some(earlier.edit.clone());
        }
        let is_like_target = |former: &&FormerTerms| former.terms.show_change(current, target) != Some(false);
        let provable_from =
            edits.former.iter().rfind(is_like_target).map(|former| former.until + capabilities.lag);
        record.attempt = record.attempt.saturating_add(1);
        let (attempt, deadline) = (record.attempt, capabilities.expiry.map(|lifetime| send_by + lifetime));
        let window = ProofWindow::new(txn, deadline, capabilities.lag, capabilities.remembers);
        let settles = window.opens().unwrap_or(window.gives_up_at());
        let is_in_place = can_amend && earlier.is_none() && target.amount > Some(record.filled);
        let amend_by = deadline.filter(|_| is_in_place);
        let name = printable(&edit.id);
        let mut pending =
            PendingEdit { edit, target, amendment: None, replacement: None, sent: now, settles };
        if amend_by.is_some() {
            pending.amendment = Some(Amendment { attempt, terms: target, provable_from });
            record.history.note(now, format!("edit `{name}`: about to be amended to {target}"));
        } else {
            let replaced = earlier.as_ref().and_then(|earlier| earlier.replacement.as_ref());
            let seed = format!("{}\n{}", record.operation, pending.edit.id);
            pending.replacement = Some(Replacement {
                client_id: capabilities.client_id(&seed, &record.contents.clone().with(target)),
                first_attempt: replaced.map_or(attempt, |earlier| earlier.first_attempt),
                cancels: replaced.map_or(1, |earlier| earlier.cancels.saturating_add(1)),
            });
            if let Some(earlier) = earlier {
                (pending.amendment, pending.settles) = (earlier.amendment, settles.max(earlier.settles));
            }
            record
                .history
                .note(now, format!("edit `{name}`: about to be cancelled, and replaced with {target}"));
        }
        record.reason = None;
        if let Some(edits) = &mut record.edits {
            edits.pending = Some(pending);
        }
        index::save(txn, &record)?;
        Ok(match amend_by {
            Some(deadline) => EditDecision::Amend(Order::of(record), deadline),
            None => EditDecision::Cancel(Order::of(record)),
        })
    }

    /// Whether an edit has cancelled the order, and its replacement is not placed.
    pub fn awaits_replacement(order: &Order) -> bool {
        order.record.awaits_replacement()
    }

    /// The same for a stop, whose position is then unprotected. Such an order stays in the journal's lists.
    pub fn is_missing_stop(order: &Order) -> bool {
        order.record.is_missing_stop()
    }

    /// Whether an edit is waiting for the order to be cancelled.
    pub fn is_being_replaced(order: &Order) -> bool {
        order.record.pending_edit().is_some_and(|pending| pending.replacement.is_some())
    }

    /// What the operation was placed with, before any edit.
    pub fn original_request(order: &Order) -> OrderRequest {
        order.record.original_request()
    }

    /// The order as an adapter must see it. After a replacement, its amount leaves out what earlier orders traded.
    pub fn at_venue(order: Order) -> Order {
        let terms = order.record.at_venue(order.record.contents.terms());
        order.with_terms(terms)
    }

    /// The same, with the figures that its amendment is to give it.
    pub fn as_amended(order: Order) -> Order {
        let terms =
            order.record.amendment().map_or(order.record.contents.terms(), |amendment| amendment.terms);
        let terms = order.record.at_venue(terms);
        order.with_terms(terms)
    }
}
