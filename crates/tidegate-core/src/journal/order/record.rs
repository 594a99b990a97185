//! The journal record of one order placed through `Orders`, and how replies, look-ups and stream events change it.
//! [`Order`] is the caller's read-only view of the record.

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use super::edit::Edits;
use super::report::{Setback, Sighting};
use crate::journal::evidence::{Miss, OVERDUE, ProofWindow};
use crate::journal::history::History;
use crate::journal::item::{JournalItem, JournalItemKind, NO_REPLY, Resolution};
use crate::journal::request::{Amount, Contents, OrderRequest};
use crate::journal::terms::Terms;
use crate::values::names::{named, printable, stored_by_name};
use crate::values::{Error, Span, UnixTime, Verdict};

/// What has become of an order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OrderState {
    /// It may have been sent, and it is not yet known whether it was placed. Or the same holds for an edit of it.
    Pending,
    /// It is on the book, perhaps partly filled, or it is a stop that waits for its trigger.
    Open,
    /// It has traded in full.
    Filled,
    /// It was cancelled or has expired, perhaps partly filled.
    Cancelled,
    /// The venue turned it down for good.
    Rejected,
    /// It is surely not at the venue. Placing the operation again sends it again.
    NotPlaced,
    /// It could not be found out whether it was placed. It is still looked for, and `tidegate guard resolve` settles
    /// it.
    Unknown,
}

named!(pub OrderState, "state", {
    Pending => "pending",
    Open => "open",
    Filled => "filled",
    Cancelled => "cancelled",
    Rejected => "rejected",
    NotPlaced => "not_placed",
    Unknown => "unknown",
});
stored_by_name!(OrderState);

impl OrderState {
    /// Whether it is known if the order was placed, which is so in every state but `pending` and `unknown`.
    pub fn is_settled(self) -> bool {
        !matches!(self, OrderState::Pending | OrderState::Unknown)
    }
}

/// An operation's order, as the journal had it at one moment.
#[derive(Clone, Debug, PartialEq)]
pub struct Order {
    pub(super) record: Box<OrderRecord>,
    request: OrderRequest,
}

impl Order {
    pub(super) fn of(record: OrderRecord) -> Order {
        Order { request: OrderRequest(record.contents.clone()), record: Box::new(record) }
    }

    pub(super) fn with_terms(self, terms: Terms) -> Order {
        Order { request: OrderRequest(self.request.0.with(terms)), ..self }
    }

    /// The caller's id for the operation.
    pub fn operation(&self) -> &str {
        &self.record.operation
    }

    /// What has become of it.
    pub fn state(&self) -> OrderState {
        match self.record.state {
            OrderState::Open if self.record.has_pending_edit() => OrderState::Pending,
            state => state,
        }
    }

    /// The id under which it is sent. It derives from the operation and its contents, and changes if an edit replaces
    /// the order.
    pub fn client_id(&self) -> &str {
        &self.record.client_id
    }

    /// The venue's own id, once that is known.
    pub fn order_id(&self) -> Option<&str> {
        self.record.order_id.as_deref()
    }

    /// How much is known to have traded, including in orders that edits have replaced.
    pub fn filled(&self) -> Decimal {
        self.record.filled.0
    }

    /// Why it is not placed, rejected or unsettled, or why its last edit or cancel failed, in words.
    pub fn reason(&self) -> Option<&str> {
        self.record.reason.as_deref()
    }

    /// When it was last about to be sent.
    pub fn sent_at(&self) -> std::time::SystemTime {
        self.record.window.sent.into()
    }

    /// What was asked for, with the figures of every edit that has been applied.
    pub fn request(&self) -> &OrderRequest {
        &self.request
    }
}

/// The reason of an order that an operator has declared not placed. Stored records are compared with this text, so it
/// must not change.
pub(super) const BY_AN_OPERATOR: &str = "so says an operator";

/// The field names are part of the stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(in crate::journal) struct OrderRecord {
    pub(super) operation: String,
    pub(super) state: OrderState,
    pub(super) reason: Option<String>,
    pub(super) venue: String,
    pub(super) account: Option<String>,
    /// The fingerprint of the latest API key that is known to belong to the account.
    pub(super) signer: Option<String>,
    /// The host where the order was sent or last found, if it is not the one that the venue's name implies.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) host: Option<String>,
    pub(super) client_id: String,
    pub(super) order_id: Option<String>,
    #[serde(rename = "order")]
    pub(super) contents: Contents,
    pub(super) filled: Amount,
    /// How many times it or an edit of it has been sent.
    pub(super) attempt: u32,
    pub(super) window: ProofWindow,
    /// The venue has shown the order, so it can never again count as not placed.
    pub(super) was_seen: bool,
    /// A send was judged not placed only because it was not found. If the venue lags, the order may still turn up.
    pub(super) is_only_missing: bool,
    /// Since when look-ups have missed an order that was open.
    pub(super) missing_since: Option<UnixTime>,
    pub(super) wants_cancel: bool,
    /// A cancel may have reached the order. Some venues then change its client id, so not finding it proves nothing.
    pub(super) may_be_cancelled: bool,
    /// How long the record is kept once it is finished, by the settings of its last writer.
    pub(super) keep_us: Span,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) edits: Option<Edits>,
    pub(super) history: History,
}

impl OrderRecord {
    /// A reader of format 1 would take a stop for a plain order, and could place a replaced order anew.
    pub(super) fn format(&self) -> u32 {
        if self.contents.trigger_price.is_some() || self.edits.is_some() { 2 } else { 1 }
    }

    pub(super) fn is_live(&self) -> bool {
        !self.state.is_settled() || self.state == OrderState::Open
    }

    /// Whether the venue may still report something new. That includes an order that was rejected without being shown,
    /// since the rejection may have been a timeout under a code that the venue file lacks.
    pub(super) fn may_still_change(&self) -> bool {
        self.is_live() || self.is_only_missing || (self.state == OrderState::Rejected && !self.was_seen)
    }

    pub(super) fn was_just_sent(&self, now: UnixTime) -> bool {
        let is_unanswered = self.state == OrderState::Pending && self.reason.is_none();
        (is_unanswered && now - self.window.sent < OVERDUE) || self.was_just_edited(now)
    }

    /// Changes the state and its reason, and logs that. `how` names the source of the information.
    pub(super) fn set_state(&mut self, state: OrderState, reason: Option<String>, now: UnixTime, how: &str) {
        if (state, &reason) != (self.state, &self.reason) {
            let because = reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
            self.history.note(now, format!("{how}: {state}{because}"));
            (self.state, self.reason) = (state, reason);
        }
    }

    /// Applies what the venue showed of the order. Reports arrive in any order, so the state only moves forward: from
    /// unsettled to open, to cancelled or rejected, to filled.
    pub(super) fn apply_sighting(&mut self, sighting: &Sighting, now: UnixTime, how: &str) {
        let progress = |state| match state {
            OrderState::Open => 1,
            OrderState::Cancelled | OrderState::Rejected => 2,
            OrderState::Filled => 3,
            _ => 0,
        };
        let state = sighting.state.unwrap_or(OrderState::Open);
        let is_same_rejection = (state, self.state) == (OrderState::Rejected, OrderState::Rejected);
        if (!self.was_seen && !is_same_rejection) || progress(state) > progress(self.state) {
            self.set_state(state, None, now, how);
        }
        let whole = (state == OrderState::Filled).then_some(self.contents.amount);
        let shown =
            sighting.filled.map(|filled| Amount(filled.0.saturating_add(self.filled_before()).normalize()));
        self.filled = self.filled.max(shown.or(whole).unwrap_or_default());
        self.order_id = self.order_id.take().or_else(|| sighting.order_id.as_deref().map(printable));
        (self.was_seen, self.is_only_missing, self.missing_since) = (true, false, None);
    }

    /// Applies the failure of send number `attempt`. It is ignored if it comes late, after another send or a sighting.
    pub(super) fn fail(&mut self, attempt: u32, setback: &Setback, now: UnixTime) {
        if attempt != self.attempt || self.was_seen || self.state.is_settled() {
            return;
        }
        let state = match setback.verdict {
            Verdict::Permanent | Verdict::NotFound => OrderState::Rejected,
            Verdict::RateLimited
            | Verdict::Banned
            | Verdict::Transient
            | Verdict::ClockSkew
            | Verdict::Auth => OrderState::NotPlaced,
            Verdict::Ambiguous | Verdict::Duplicate | Verdict::Ok => self.state,
        };
        // A duplicate client id means that an order of this operation exists, whatever a look-up says.
        self.was_seen = setback.verdict == Verdict::Duplicate;
        self.set_state(state, Some(setback.to_string()), now, "the reply");
    }

    /// Applies a look-up, made in the order's own account, that found nothing.
    pub(super) fn miss(&mut self, miss: Miss, lag: Span, now: UnixTime) {
        if self.state == OrderState::Open {
            if miss.began - *self.missing_since.get_or_insert(now) > lag {
                let reason = "it was open, and the venue no longer shows it".to_owned();
                self.set_state(OrderState::Unknown, Some(reason), now, "a look-up");
            }
        } else if self.may_be_cancelled {
            let cause = "a cancel may have ended it, and the venue may no longer find it by its client id";
            self.give_up_if_overdue(now, Some(cause.to_owned()));
        } else if !self.state.is_settled() && !self.was_seen && self.window.proves_absence(miss, now) {
            self.is_only_missing = true;
            let reason = "not found after the request had expired".to_owned();
            self.set_state(OrderState::NotPlaced, Some(reason), now, "a look-up");
        }
    }

    /// Marks a pending order `unknown` once it has been looked for long enough. `cause` is what kept look-ups from
    /// working.
    pub(super) fn give_up_if_overdue(&mut self, now: UnixTime, cause: Option<String>) {
        if self.state == OrderState::Pending && self.window.gives_up_at() <= now {
            let reason = cause.unwrap_or_else(|| self.window.why_inconclusive(now).to_owned());
            self.set_state(OrderState::Unknown, Some(reason), now, "a look-up");
        }
    }

    pub(in crate::journal) fn into_item(self, key: &str, now: UnixTime) -> JournalItem {
        let was_just_sent = self.was_just_sent(now);
        let choices = if self.is_live() {
            vec![Resolution::Open, Resolution::Filled, Resolution::Cancelled, Resolution::NotPlaced]
        } else if self.is_missing_stop() {
            vec![Resolution::Cancelled]
        } else {
            Vec::new()
        };
        let reason =
            self.reason.clone().unwrap_or(if self.state.is_settled() { "" } else { NO_REPLY }.into());
        JournalItem {
            needs_attention: (!self.state.is_settled() && !was_just_sent) || self.is_missing_stop(),
            choices,
            order: Some(self.contents.to_string()),
            venue: Some(self.venue),
            account: self.account.or(self.signer),
            client_id: Some(self.client_id),
            order_id: self.order_id,
            absence_counts_from: self.window.opens(),
            state: self.state.as_str(),
            reason,
            ..JournalItem::new(key, JournalItemKind::Order, &self.operation, self.history)
        }
    }

    pub(in crate::journal) fn resolve(
        &mut self,
        resolution: Resolution,
        note: &str,
        now: UnixTime,
    ) -> Result<(), Error> {
        let sighting = match resolution {
            Resolution::Open => Sighting::open(),
            Resolution::Filled => Sighting::filled(),
            Resolution::Cancelled => Sighting::cancelled(),
            _ if self.order_id.is_some() => {
                return Err(Error::invalid(
                    "the venue has shown this order, so it was placed; it is filled or cancelled",
                ));
            }
            _ => {
                self.window.check_expired(now)?;
                (self.was_seen, self.is_only_missing) = (false, true);
                self.set_state(OrderState::NotPlaced, Some(BY_AN_OPERATOR.to_owned()), now, note);
                return Ok(());
            }
        };
        self.was_seen = false;
        self.drop_edit();
        self.apply_sighting(&sighting, now, note);
        Ok(())
    }
}
