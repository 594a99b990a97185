//! How replies, look-ups and stream events settle an edit that has been sent.

use super::stored::{Amendment, Edit, FormerTerms, PendingEdit};
use crate::journal::order::record::{OrderRecord, OrderState};
use crate::journal::order::report::{Setback, Sighting};
use crate::journal::terms::Terms;
use crate::values::{UnixTime, Verdict};

/// How many sets of former figures a record keeps.
const MOST_FORMER_TERMS: usize = 16;

/// Where a sighting comes from.
#[derive(Clone, Copy)]
pub(in crate::journal::order) enum Source {
    Reply,
    ReplyToCancel,
    /// A look-up that began at this time.
    LookUp(UnixTime),
    Stream,
}

impl OrderRecord {
    /// Applies a sighting to both the order and its pending edit. `then` is the record as it was when the call that
    /// gave the sighting was made.
    pub(in crate::journal::order) fn see(
        &mut self,
        sighting: &Sighting,
        source: Source,
        then: &OrderRecord,
        now: UnixTime,
    ) {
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
    pub(super) fn retarget(&mut self, change: Terms, edit: Edit, now: UnixTime) {
        self.contents = self.contents.clone().with(change);
        if let Some(edits) = &mut self.edits {
            edits.finished = Some(edit);
        }
        if self.filled >= self.contents.amount {
            let reason = "its new amount has already traded, so it is not replaced".to_owned();
            self.set_state(OrderState::Cancelled, Some(reason), now, "an edit");
        }
    }

    pub(in crate::journal::order) fn drop_edit(&mut self) -> Option<Edit> {
        Some(self.edits.as_mut()?.pending.take()?.edit)
    }

    /// Stops a pending edit from replacing the order, because the caller wants the order gone.
    pub(in crate::journal::order) fn drop_replacement(&mut self) {
        if let Some(pending) = self.pending_edit_mut() {
            pending.replacement = None;
            if pending.amendment.is_none() {
                self.drop_edit();
            }
        }
    }

    /// Notes that the venue has accepted the amendment or the cancel that had the number `attempt`.
    pub(in crate::journal::order) fn acknowledge_edit(&mut self, attempt: u32, now: UnixTime) {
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
    pub(in crate::journal::order) fn fail_edit(&mut self, attempt: u32, setback: &Setback, now: UnixTime) {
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
