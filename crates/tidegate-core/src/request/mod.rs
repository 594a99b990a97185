//! Prices a call by the rules of its venue.

pub(crate) mod caller;
pub(crate) mod charge;
mod expiry;
pub(crate) mod inquiry;
pub(crate) mod order_names;
pub(crate) mod orders;
pub(crate) mod quote;
pub(crate) mod rank;
pub(crate) mod share;
pub(crate) mod tag;
