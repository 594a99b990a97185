//! OKX counts all the options of one family together, and on a socket it knows an instrument by a number.

use serde_json::Value;

use crate::spec::fields::Fields;
use crate::stream::aliases::{Alias, Aliases};

/// `BTC-USD-270326-60000-C` is counted as `BTC-USD`. Any other instrument is counted as itself.
pub(super) fn counted_as(instrument: &str) -> &str {
    match instrument.rsplitn(4, '-').collect::<Vec<_>>()[..] {
        ["C" | "P", _strike, _expiry, family] => family,
        _ => instrument,
    }
}

pub(super) fn lists_instruments(route: &str) -> bool {
    matches!(route, "GET /api/v5/public/instruments" | "GET /api/v5/account/instruments")
}

pub(super) fn instrument_codes(reply: &Value) -> Vec<Alias> {
    let alias = |row: &Value| Some(Alias::new(&row.text("instIdCode")?, row["instId"].as_str()?));
    reply["data"].as_array().into_iter().flatten().filter_map(alias).collect()
}

/// A number that no list has explained is counted as an instrument of its own.
pub(super) fn name_instruments(body: &mut Value, aliases: &Aliases) {
    if let Value::Array(orders) = body {
        orders.iter_mut().for_each(|order| name_instruments(order, aliases));
    } else if let Some(code) = body.text("instIdCode") {
        let name =
            aliases.meaning_of(&code).map(str::to_owned).or_else(|| body.text("instId")).unwrap_or(code);
        body.as_object_mut().map(|fields| fields.insert("instId".to_owned(), name.into()));
    }
}
