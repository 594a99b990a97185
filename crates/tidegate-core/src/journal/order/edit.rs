//! The rules that change an open order at most once for each edit's id.
//!
//! An *amendment* changes the order in place. It counts as applied only when the venue shows the new figures, and as
//! not applied when a look-up still shows the old ones after the request has expired.
//!
//! A *replacement* is a new order under a new client id. It can be sent only after the venue has shown the old order as
//! cancelled, and it is for the amount that had not traded by then. So two orders are never live at once, and one that
//! has filled is not placed anew. A venue's own cancel-and-replace request cannot promise the right amount, because the
//! old order may trade in part while that request is on its way.

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use super::record::{Order, OrderRecord, OrderState};
use super::report::{Setback, Sighting};
use super::{OrderMachine, Signer, conflict, index, is_same_account, no_such_operation};
use crate::journal::checked_id;
use crate::journal::evidence::{OVERDUE, ProofWindow};
use crate::journal::request::{Amount, OrderRequest};
use crate::journal::terms::{OrderEdit, Terms};
use crate::journal::txn::JournalTxn;
use crate::values::names::printable;
use crate::values::{Error, UnixTime, Verdict};

/// How many sets of former figures a record keeps.
const MOST_FORMER_TERMS: usize = 16;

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

/// The part of an order's record that exists once the order has been edited. The field names are part of the stored
/// format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Edits {
    /// The figures that the operation was placed with. A repeat of `place` is compared with these.
    original: Terms,
    /// How much had traded in the orders that were replaced. It is `None` until there has been a replacement.
    filled_before: Option<Amount>,
    pending: Option<PendingEdit>,
    /// The latest edit that must never be sent again. [`index::save`] gives it a record of its own.
    pub(super) finished: Option<Edit>,
    /// The figures that recent amendments have changed, oldest first. A look-up that lags may still show them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    former: Vec<FormerTerms>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct FormerTerms {
    terms: Terms,
    /// When the amendment that changed them was confirmed.
    until: UnixTime,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(in crate::journal) struct Edit {
    pub(super) id: String,
    change: Terms,
}

/// An edit whose outcome is not known. It has both an amendment and a replacement if it was asked for while an earlier
/// edit's amendment was in doubt. Replacing the order is then the only way to stop that amendment from landing last.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct PendingEdit {
    edit: Edit,
    /// All the figures that the order is to have.
    target: Terms,
    amendment: Option<Amendment>,
    replacement: Option<Replacement>,
    sent: UnixTime,
    /// From when a look-up that shows the order unchanged proves that the edit was not applied.
    settles: UnixTime,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Amendment {
    attempt: u32,
    terms: Terms,
    /// If the amendment moves the order back to figures that it has just had, a look-up that lags shows them whether
    /// or not the amendment has arrived. Unless the venue has acknowledged it, look-ups then count only from this time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    provable_from: Option<UnixTime>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Replacement {
    client_id: String,
    first_attempt: u32,
    /// How many cancels have been journalled that are not known to have failed. With none, an order that turns out to
    /// be cancelled was cancelled by someone else, and is not replaced.
    cancels: u32,
}

/// Where a sighting comes from.
#[derive(Clone, Copy)]
pub(super) enum Source {
    Reply,
    ReplyToCancel,
    /// A look-up that began at this time.
    LookUp(UnixTime),
    Stream,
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
                client_id: capabilities.id_format.id_of(&seed, &record.contents.clone().with(target)),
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

impl OrderRecord {
    fn pending_edit(&self) -> Option<&PendingEdit> {
        self.edits.as_ref()?.pending.as_ref()
    }

    fn pending_edit_mut(&mut self) -> Option<&mut PendingEdit> {
        self.edits.as_mut()?.pending.as_mut()
    }

    fn amendment(&self) -> Option<Amendment> {
        self.pending_edit()?.amendment
    }

    pub(super) fn has_pending_edit(&self) -> bool {
        self.pending_edit().is_some()
    }

    pub(super) fn was_just_edited(&self, now: UnixTime) -> bool {
        self.reason.is_none() && self.pending_edit().is_some_and(|pending| now - pending.sent < OVERDUE)
    }

    pub(super) fn is_replacement(&self) -> bool {
        self.edits.as_ref().is_some_and(|edits| edits.filled_before.is_some())
    }

    pub(super) fn awaits_replacement(&self) -> bool {
        self.state == OrderState::NotPlaced && self.is_replacement()
    }

    pub(super) fn is_missing_stop(&self) -> bool {
        self.awaits_replacement() && self.contents.trigger_price.is_some()
    }

    pub(super) fn filled_before(&self) -> Decimal {
        self.edits.as_ref().and_then(|edits| edits.filled_before).unwrap_or_default().0
    }

    pub(super) fn original_request(&self) -> OrderRequest {
        let original = self.edits.as_ref().map(|edits| edits.original).unwrap_or_default();
        OrderRequest(self.contents.clone().with(original))
    }

    /// The operation's terms as the order that is now at the venue has them.
    fn at_venue(&self, terms: Terms) -> Terms {
        let rest = |whole: Amount| Amount(whole.0.saturating_sub(self.filled_before()).normalize());
        Terms { amount: terms.amount.map(rest), ..terms }
    }

    /// Applies a sighting to both the order and its pending edit. `then` is the record as it was when the call that
    /// gave the sighting was made.
    pub(super) fn see(&mut self, sighting: &Sighting, source: Source, then: &OrderRecord, now: UnixTime) {
        let how = match source {
            Source::Reply => "the reply",
            Source::ReplyToCancel => "the reply to a cancel",
            Source::LookUp(_) => "a look-up",
            Source::Stream => "a stream",
        };
        // An open order's figures count only if they were asked for after the amendment was sent, since an order can be
        // moved back to where it was. The figures of an order that has ended are final.
        let has_ended = !matches!(sighting.state, None | Some(OrderState::Open));
        let began = match source {
            Source::LookUp(began) => Some(sighting.venue_time.map_or(began, |time| began.min(time.into()))),
            _ => None,
        };
        let is_recent = |amendment: &Amendment| {
            let may_lag = began.zip(amendment.provable_from).is_some_and(|(began, from)| began < from);
            then.amendment().is_some_and(|sent| sent.attempt == amendment.attempt)
                && !matches!(source, Source::Stream)
                && !may_lag
        };
        let amendment = self.amendment().filter(|amendment| has_ended || is_recent(amendment));
        let is_amended = amendment.and_then(|amendment| {
            sighting.terms.show_change(self.at_venue(self.contents.terms()), self.at_venue(amendment.terms))
        });
        if let (Some(amendment), Some(true)) = (amendment, is_amended) {
            self.confirm(amendment, now, how);
        }

        let replacement = self.pending_edit().and_then(|pending| pending.replacement.as_ref());
        let is_replaced = sighting.state == Some(OrderState::Cancelled)
            && replacement.is_some_and(|replacement| replacement.cancels > 0);
        // The replacement's amount depends on how much has traded. That needs a look-up if a reply omits it, and also
        // after a stream's event, because a client may complete such an event from a cache that lacks the last fill.
        let shows_all_fills = match source {
            Source::Reply | Source::ReplyToCancel => sighting.filled.is_some(),
            Source::LookUp(_) => true,
            Source::Stream => false,
        };
        if is_replaced && !shows_all_fills {
            return;
        }
        self.apply_sighting(sighting, now, how);
        if is_replaced {
            self.replace(now);
        } else if !self.is_live() {
            self.drop_edit();
        } else if let (Some(began), Some(pending)) = (began, self.pending_edit())
            && pending.settles <= began
            && (pending.amendment.is_none() || is_amended == Some(false))
        {
            self.drop_edit();
            let reason = "its edit was not applied, and the request has expired".to_owned();
            self.set_state(OrderState::Open, Some(reason), now, how);
        }
    }

    fn confirm(&mut self, amendment: Amendment, now: UnixTime, how: &str) {
        let former = FormerTerms { terms: self.contents.terms(), until: now };
        self.contents = self.contents.clone().with(amendment.terms);
        self.history.note(now, format!("{how}: amended to {}", amendment.terms));
        let Some(edits) = &mut self.edits else { return };
        edits.former.push(former);
        if edits.former.len() > MOST_FORMER_TERMS {
            // An entry with no figures matches every amendment, so it can stand for all the older ones.
            edits.former.remove(0);
            edits.former[0].terms = Terms::default();
        }
        match &mut edits.pending {
            Some(pending) if pending.replacement.is_some() => pending.amendment = None,
            pending => (edits.finished, self.reason) = (pending.take().map(|pending| pending.edit), None),
        }
    }

    /// Makes the record stand for the replacement of the order that has just been cancelled.
    fn replace(&mut self, now: UnixTime) {
        let Some(edits) = &mut self.edits else { return };
        let Some(PendingEdit { edit, target, replacement: Some(replacement), .. }) = edits.pending.take()
        else {
            return;
        };
        edits.filled_before = Some(self.filled);
        edits.former.clear();
        self.retarget(target, edit, now);
        if self.filled < self.contents.amount {
            (self.client_id, self.order_id, self.was_seen) = (replacement.client_id, None, false);
            self.may_be_cancelled = false;
            let reason = "an edit has cancelled it, and its replacement is not sent yet".to_owned();
            self.set_state(OrderState::NotPlaced, Some(reason), now, "an edit");
        }
    }

    /// Changes the figures of an order that is off the book, which finishes the edit.
    fn retarget(&mut self, change: Terms, edit: Edit, now: UnixTime) {
        self.contents = self.contents.clone().with(change);
        if let Some(edits) = &mut self.edits {
            edits.finished = Some(edit);
        }
        if self.filled >= self.contents.amount {
            let reason = "its new amount has already traded, so it is not replaced".to_owned();
            self.set_state(OrderState::Cancelled, Some(reason), now, "an edit");
        }
    }

    pub(super) fn drop_edit(&mut self) -> Option<Edit> {
        Some(self.edits.as_mut()?.pending.take()?.edit)
    }

    /// Stops a pending edit from replacing the order, because the caller wants the order gone.
    pub(super) fn drop_replacement(&mut self) {
        if let Some(pending) = self.pending_edit_mut() {
            pending.replacement = None;
            if pending.amendment.is_none() {
                self.drop_edit();
            }
        }
    }

    /// Notes that the venue has accepted the amendment or the cancel that had the number `attempt`.
    pub(super) fn acknowledge_edit(&mut self, attempt: u32, now: UnixTime) {
        let amendment = self.pending_edit_mut().and_then(|pending| pending.amendment.as_mut());
        if let Some(amendment) = amendment.filter(|amendment| amendment.attempt == attempt) {
            amendment.provable_from = None;
        }
        self.note_unconfirmed_edit(&"the venue has only acknowledged it", now);
    }

    /// Notes that the request of a pending edit has had its reply, so that nobody waits for that any longer.
    fn note_unconfirmed_edit(&mut self, cause: &dyn std::fmt::Display, now: UnixTime) {
        if self.has_pending_edit() {
            self.set_state(self.state, Some(format!("its edit is not confirmed: {cause}")), now, "the reply");
        }
    }

    /// Applies the failure of the amendment or the cancel that had the number `attempt`.
    pub(super) fn fail_edit(&mut self, attempt: u32, setback: &Setback, now: UnixTime) {
        let Some(pending) = self.pending_edit_mut() else { return };
        let is_amendment = pending.amendment.is_some_and(|amendment| amendment.attempt == attempt);
        let is_sure = !matches!(setback.verdict, Verdict::Ambiguous | Verdict::Duplicate | Verdict::Ok);
        match &mut pending.replacement {
            _ if is_amendment => pending.amendment = pending.amendment.filter(|_| !is_sure),
            Some(replacement) if replacement.first_attempt <= attempt => {
                replacement.cancels = replacement.cancels.saturating_sub(is_sure.into());
            }
            _ => return,
        }
        if pending.amendment.is_some() || pending.replacement.as_ref().is_some_and(|it| it.cancels > 0) {
            return self.note_unconfirmed_edit(setback, now);
        }
        let is_rejected =
            is_amendment && pending.replacement.is_none() && setback.verdict == Verdict::Permanent;
        let edit = self.drop_edit();
        if let Some(edits) = self.edits.as_mut().filter(|_| is_rejected) {
            edits.finished = edit;
        }
        let outcome = if is_rejected { "was rejected" } else { "was not applied" };
        self.set_state(self.state, Some(format!("its edit {outcome}: {setback}")), now, "the reply");
    }
}
