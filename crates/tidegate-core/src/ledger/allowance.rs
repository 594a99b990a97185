//! What an API's generic headers promise: so many more calls before such a time, whatever the shape behind it.

use serde::{Deserialize, Serialize};

use crate::values::time::{Span, Time};

/// Resets are stated in whole seconds, so two replies can put the same one this far apart.
const SAME_RESET: Span = Span::millis(1_500);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Allowance {
    /// Calls that are out have been taken off already.
    pub(crate) left: u64,
    pub(crate) until: Time,
}

impl Allowance {
    /// Replies come in any order, so within one window only a call that overlapped no other can raise what is left.
    /// `since` calls were admitted after the one that `stated` answers, and may have arrived after it.
    pub(crate) fn updated(known: Option<Allowance>, stated: Allowance, since: u64, alone: bool) -> Allowance {
        match known {
            Some(known) if !alone && stated.until + SAME_RESET < known.until => known,
            Some(known) if !alone && stated.until < known.until + SAME_RESET => {
                Allowance { left: stated.left.min(known.left), until: stated.until.max(known.until) }
            }
            _ => Allowance { left: stated.left.saturating_sub(since), ..stated },
        }
    }
}
