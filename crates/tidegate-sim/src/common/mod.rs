//! Holds the parts from which a venue's simulator is built, with [`venue::Venue`] at the centre. Binance has its own
//! request handling, because one weight budget governs it, and uses only the helpers here.

pub(crate) mod call;
pub(crate) mod enforcer;
pub(crate) mod error;
pub(crate) mod keys;
pub(crate) mod market_data;
pub(crate) mod order_fields;
pub(crate) mod signer;
pub(crate) mod trader;
pub(crate) mod venue;
