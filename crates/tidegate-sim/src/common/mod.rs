//! What the simulators of OKX, Bybit, Bitget and Kraken have in common, in no venue's words.

pub(crate) mod call;
pub(crate) mod enforcer;
pub(crate) mod error;
pub(crate) mod keys;
pub(crate) mod market_data;
pub(crate) mod order_fields;
pub(crate) mod signer;
pub(crate) mod trader;
pub(crate) mod venue;
