//! Venue behaviour that a venue file cannot describe, in one module for each venue that has any.

mod binance;
mod kraken;
mod okx;
pub(crate) mod order_ages;

use crate::spec::document::Node;
use crate::spec::quirks::Quirks;
use crate::values::Error;

#[derive(Debug)]
struct NoQuirks;

impl Quirks for NoQuirks {}

/// The implementation that a venue's `quirks` key names.
pub(crate) fn of(venue: &Node) -> Result<&'static dyn Quirks, Error> {
    let Some(name) = venue.get("quirks") else { return Ok(&NoQuirks) };
    match name.text()? {
        "binance" => Ok(&binance::Binance),
        "kraken" => Ok(&kraken::Kraken),
        "okx" => Ok(&okx::Okx),
        _ => Err(name.error("no quirks module has this name")),
    }
}
