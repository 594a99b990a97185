//! Reads when a signed call expires.

use super::quote::Quote;
use crate::spec::fields::Params;
use crate::values::{Call, UnixTime};

impl Quote {
    /// When the venue stops accepting `call`, by the clock that signed it. It must be the call that this quote was
    /// made from.
    pub fn expiry(&self, call: &Call) -> Option<UnixTime> {
        self.expiry_in(&self.params(call))
    }

    pub(super) fn expiry_in(&self, params: &Params<'_>) -> Option<UnixTime> {
        self.venue.signatures.iter().filter_map(|rule| rule.expiry(params)).min()
    }
}
