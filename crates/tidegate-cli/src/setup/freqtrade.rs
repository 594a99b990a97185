//! The recipe for freqtrade. A config file cannot restore ccxt's error table, so private calls stay direct.

use serde_json::{Map, json};

use super::Recipe;
use super::address::Address;
use super::hosts::Host;
use crate::Failure;

/// The keys of ccxt's `urls.api` that carry no signed call: the key, the venue and the path.
const PUBLIC_URLS: [(&str, &str, &str); 8] = [
    ("public", "binance", "/api/v3"),
    ("fapiPublic", "binance-usdm", "/fapi/v1"),
    ("fapiPublicV2", "binance-usdm", "/fapi/v2"),
    ("fapiPublicV3", "binance-usdm", "/fapi/v3"),
    ("fapiData", "binance-usdm", "/futures/data"),
    ("dapiPublic", "binance-coinm", "/dapi/v1"),
    ("dapiData", "binance-coinm", "/futures/data"),
    ("public", "binance-us", "/api/v3"),
];

const USAGE: &str = "\
Save this as tidegate.json, and name it after your own config:
  freqtrade trade -c config.json -c tidegate.json

Only public calls (candles, tickers, markets) go through the gateway. Orders,
cancels and other private calls go straight to the exchange, paced by ccxt alone:
they get no priority, and a ban does not hold them back. Do not add their URLs
here. ccxt would raise other exceptions for them, and freqtrade would miss the
emergency exit after a refused stop-loss.";

const TOKEN_ADVICE: &str = "\
The gateway has a token, which is not in this file. Pass it when starting:
  env \"FREQTRADE__EXCHANGE__CCXT_CONFIG__HEADERS__Tidegate-Token=$TIDEGATE_TOKEN\" freqtrade ...
freqtrade will then log it, and send it to the exchange too. To avoid both, guard
the gateway with `allow` instead of a token.";

pub(super) fn recipe(host: &Host, address: &Address) -> Result<Recipe, Failure> {
    let exchange_name = match host.venue {
        // Futures is a trading mode there, not an exchange.
        "binance-usdm" => "binance",
        "binance-coinm" => {
            return Err(Failure::usage("freqtrade does not trade COIN-M; its futures are binance-usdm"));
        }
        _ => host.ccxt_class,
    };
    let urls: Map<_, _> = PUBLIC_URLS
        .iter()
        .filter(|(_, venue, _)| host.relative(venue).is_some())
        .map(|(key, venue, path)| ((*key).to_owned(), (address.base_url(venue) + path).into()))
        .collect();
    let ccxt_config = json!({ "enableRateLimit": true, "urls": { "api": urls } });
    let config = json!({ "exchange": { "name": exchange_name, "ccxt_config": ccxt_config } });
    let mut advice = vec![USAGE.to_owned(), format!("Also direct: {}.", host.left_direct())];
    advice.extend(address.needs_token.then(|| TOKEN_ADVICE.to_owned()));
    Ok(Recipe { text: format!("{config:#}"), advice })
}
