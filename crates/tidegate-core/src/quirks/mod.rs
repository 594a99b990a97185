//! What a venue's file cannot say, in one small module for each venue.

mod binance;
pub(crate) mod kraken;
mod kraken_sockets;
mod okx;

use http::HeaderMap;
use serde_json::Value;

use crate::request::quote::Quote;
use crate::stream::aliases::{Alias, Aliases};
use crate::values::names::named;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Quirks {
    Binance,
    Kraken,
    Okx,
}

named!(pub(crate) Quirks, "venue with quirks", { Binance => "binance", Kraken => "kraken", Okx => "okx" });

impl Quirks {
    /// The one name under which a venue counts an instrument, however the call spells it.
    pub(crate) fn instrument(quirks: Option<Quirks>, name: &str) -> String {
        let name = name.to_uppercase();
        match quirks {
            Some(Quirks::Kraken) => kraken::pair(&name),
            Some(Quirks::Okx) => okx::counted_as(&name).to_owned(),
            Some(Quirks::Binance) | None => name,
        }
    }

    /// Whether the reply to this call must be read in full, for the aliases in it.
    pub(crate) fn lists_aliases(call: &Quote) -> bool {
        call.venue.quirks == Some(Quirks::Okx) && okx::lists_instruments(&call.route.name)
    }

    pub(crate) fn aliases_in(call: &Quote, reply: &Value) -> Vec<Alias> {
        match call.venue.quirks {
            Some(Quirks::Okx) if Quirks::lists_aliases(call) => okx::instrument_codes(reply),
            Some(Quirks::Kraken) => kraken_sockets::token(call, reply).into_iter().collect(),
            _ => Vec::new(),
        }
    }

    /// Puts REST's names into the body of a call that came over a socket.
    pub(crate) fn as_rest_body(quirks: Option<Quirks>, body: &mut Value, aliases: &Aliases) {
        match quirks {
            Some(Quirks::Okx) => okx::name_instruments(body, aliases),
            Some(Quirks::Kraken) => kraken_sockets::reword_orders(body),
            Some(Quirks::Binance) | None => {}
        }
    }

    /// Adds the headers that a socket's answer stands for. Gives its body too, where that is worded otherwise.
    pub(crate) fn as_rest_reply(
        quirks: Option<Quirks>,
        answer: &Value,
        headers: &mut HeaderMap,
    ) -> Option<Value> {
        if quirks == Some(Quirks::Binance) {
            binance::add_headers(answer, headers);
        }
        (quirks == Some(Quirks::Kraken)).then(|| kraken_sockets::rest_body(answer))
    }
}
