//! Follows the standard rate-limit headers (`RateLimit-Remaining` and the like). They state an *allowance*: how many
//! more calls may be made before a reset time, whatever algorithm the server uses.

use serde::{Deserialize, Serialize};

use crate::values::{Span, Time};

/// Resets are stated in whole seconds, so two replies can give times this far apart for the same reset.
const SAME_RESET: Span = Span::millis(1_500);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Allowance {
    /// How many more calls may be admitted. Calls in flight are already subtracted.
    pub(crate) left: u64,
    pub(crate) until: Time,
}

impl Allowance {
    /// Combines the `known` allowance with one that a reply has `stated`.
    ///
    /// Replies arrive in any order, so before a reset only a call that overlapped no other (`alone`) can raise what is
    /// left. `since` calls were admitted after the one that was answered, and the server may not have counted them yet.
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
