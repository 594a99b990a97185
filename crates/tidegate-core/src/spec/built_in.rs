//! The venue files that ship with Tidegate.

use std::sync::OnceLock;

use super::document::{BUILT_IN, Node};
use crate::values::error::Error;

macro_rules! files {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../venues/", $name, ".toml")))),*]
    };
}

const VENUES: &[(&str, &str)] = files![
    "binance",
    "binance-usdm",
    "binance-coinm",
    "binance-us",
    "okx",
    "bybit",
    "bitget",
    "kraken",
    "kraken-futures"
];
/// What several venues have in common, and each venue's orders and streams. These are no venues themselves.
const PARTS: &[(&str, &str)] = files![
    "parts/binance",
    "parts/binance-spot",
    "parts/binance-futures",
    "orders/binance-spot",
    "orders/binance-futures",
    "orders/binance",
    "orders/binance-usdm",
    "orders/binance-coinm",
    "orders/binance-us",
    "orders/okx",
    "orders/bybit",
    "orders/bitget",
    "orders/kraken",
    "orders/kraken-futures",
    "streams/binance-common",
    "streams/binance-spot",
    "streams/binance-futures",
    "streams/binance",
    "streams/binance-usdm",
    "streams/binance-coinm",
    "streams/binance-us",
    "streams/okx",
    "streams/bybit",
    "streams/bitget",
    "streams/kraken",
    "streams/kraken-futures"
];

pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    VENUES.iter().map(|(name, _)| *name)
}

/// The file of that name, without what it extends. Each is parsed once, when first needed.
pub(crate) fn file(name: &str) -> Result<Option<&'static Node>, Error> {
    static PARSED: [OnceLock<Result<Node, Error>>; VENUES.len() + PARTS.len()] =
        [const { OnceLock::new() }; VENUES.len() + PARTS.len()];
    let Some(((_, text), parsed)) =
        VENUES.iter().chain(PARTS).zip(&PARSED).find(|((known, _), _)| *known == name)
    else {
        return Ok(None);
    };
    parsed
        .get_or_init(|| Node::parse(&format!("{BUILT_IN}{name}.toml"), text))
        .as_ref()
        .map(Some)
        .map_err(Error::clone)
}
