//! What an order's record stores about its edits.

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::journal::evidence::OVERDUE;
use crate::journal::order::record::{OrderRecord, OrderState};
use crate::journal::request::{Amount, OrderRequest};
use crate::journal::terms::Terms;
use crate::values::UnixTime;

/// The part of an order's record that exists once the order has been edited. The field names are part of the stored
/// format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(in crate::journal::order) struct Edits {
    /// The figures that the operation was placed with. A repeat of `place` is compared with these.
    pub(super) original: Terms,
    /// How much had traded in the orders that were replaced. It is `None` until there has been a replacement.
    pub(super) filled_before: Option<Amount>,
    pub(super) pending: Option<PendingEdit>,
    /// The latest edit that must never be sent again. [`index::save`] gives it a record of its own.
    pub(in crate::journal::order) finished: Option<Edit>,
    /// The figures that recent amendments have changed, oldest first. A look-up that lags may still show them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) former: Vec<FormerTerms>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct FormerTerms {
    pub(super) terms: Terms,
    /// When the amendment that changed them was confirmed.
    pub(super) until: UnixTime,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(in crate::journal) struct Edit {
    pub(in crate::journal::order) id: String,
    pub(super) change: Terms,
}

/// An edit whose outcome is not known. It has both an amendment and a replacement if it was asked for while an earlier
/// edit's amendment was in doubt. Replacing the order is then the only way to stop that amendment from landing last.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct PendingEdit {
    pub(super) edit: Edit,
    /// All the figures that the order is to have.
    pub(super) target: Terms,
    pub(super) amendment: Option<Amendment>,
    pub(super) replacement: Option<Replacement>,
    pub(super) sent: UnixTime,
    /// From when a look-up that shows the order unchanged proves that the edit was not applied.
    pub(super) settles: UnixTime,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Amendment {
    pub(super) attempt: u32,
    pub(super) terms: Terms,
    /// If the amendment moves the order back to figures that it has just had, a look-up that lags shows them whether
    /// or not the amendment has arrived. Unless the venue has acknowledged it, look-ups then count only from this time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) provable_from: Option<UnixTime>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Replacement {
    pub(super) client_id: String,
    pub(super) first_attempt: u32,
    /// How many cancels have been journalled that are not known to have failed. With none, an order that turns out to
    /// be cancelled was cancelled by someone else, and is not replaced.
    pub(super) cancels: u32,
}

impl OrderRecord {
    pub(super) fn pending_edit(&self) -> Option<&PendingEdit> {
        self.edits.as_ref()?.pending.as_ref()
    }

    pub(super) fn pending_edit_mut(&mut self) -> Option<&mut PendingEdit> {
        self.edits.as_mut()?.pending.as_mut()
    }

    pub(super) fn amendment(&self) -> Option<Amendment> {
        self.pending_edit()?.amendment
    }

    pub(in crate::journal::order) fn has_pending_edit(&self) -> bool {
        self.pending_edit().is_some()
    }

    pub(in crate::journal::order) fn was_just_edited(&self, now: UnixTime) -> bool {
        self.reason.is_none() && self.pending_edit().is_some_and(|pending| now - pending.sent < OVERDUE)
    }

    pub(in crate::journal::order) fn is_replacement(&self) -> bool {
        self.edits.as_ref().is_some_and(|edits| edits.filled_before.is_some())
    }

    pub(in crate::journal::order) fn awaits_replacement(&self) -> bool {
        self.state == OrderState::NotPlaced && self.is_replacement()
    }

    pub(in crate::journal::order) fn is_missing_stop(&self) -> bool {
        self.awaits_replacement() && self.contents.trigger_price.is_some()
    }

    pub(in crate::journal::order) fn filled_before(&self) -> Decimal {
        self.edits.as_ref().and_then(|edits| edits.filled_before).unwrap_or_default().0
    }

    pub(in crate::journal::order) fn original_request(&self) -> OrderRequest {
        let original = self.edits.as_ref().map(|edits| edits.original).unwrap_or_default();
        OrderRequest(self.contents.clone().with(original))
    }

    /// The operation's terms as the order that is now at the venue has them.
    pub(super) fn at_venue(&self, terms: Terms) -> Terms {
        let rest = |whole: Amount| Amount(whole.0.saturating_sub(self.filled_before()).normalize());
        Terms { amount: terms.amount.map(rest), ..terms }
    }
}
