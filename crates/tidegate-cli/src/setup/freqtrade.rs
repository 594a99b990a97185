//! The recipe for freqtrade. A config file cannot restore ccxt's error table,
//! so Binance's private calls stay direct.

use serde_json::{Map, json};

use super::Recipe;
use super::address::Address;
use super::hosts::Host;
use crate::Failure;

/// The keys of ccxt's `urls.api` to route: the venue, the keys and their path. Binance's carry no signed call.
const ROUTED_URLS: [(&str, &[&str], &str); 16] = [
    ("binance", &["public"], "/api/v3"),
    ("binance-usdm", &["fapiPublic"], "/fapi/v1"),
    ("binance-usdm", &["fapiPublicV2"], "/fapi/v2"),
    ("binance-usdm", &["fapiPublicV3"], "/fapi/v3"),
    ("binance-usdm", &["fapiData"], "/futures/data"),
    ("binance-coinm", &["dapiPublic"], "/dapi/v1"),
    ("binance-coinm", &["dapiData"], "/futures/data"),
    ("binance-us", &["public"], "/api/v3"),
    ("okx", &["rest"], ""),
    ("bybit", &["public", "private", "spot", "futures", "v2"], ""),
    ("bitget", &BITGET_KEYS, ""),
    ("kraken", &["public", "private"], ""),
    ("kraken-futures", &["public", "private"], "/derivatives/api/"),
    ("kraken-futures", &["charts"], "/api/charts/"),
    ("kraken-futures", &["history"], "/api/history/"),
    ("kraken-futures", &["feeschedules"], "/api/feeschedules/"),
];

const BITGET_KEYS: [&str; 12] =
    ["spot", "mix", "user", "p2p", "broker", "margin", "common", "tax", "convert", "copy", "earn", "uta"];

const USAGE: &str = "\
The better way needs no file: `tidegate run -- freqtrade trade` paces every call
inside the bot, before it is signed. See docs/python.md.

To use the gateway instead, save this as tidegate.json and name it after your own config:
  freqtrade trade -c config.json -c tidegate.json";

const PUBLIC_CALLS_ONLY: &str = "\
Only public calls (candles, tickers, markets) go through the gateway. Orders,
cancels and other private calls go straight to the exchange, paced by ccxt alone:
they get no priority, and a ban does not hold them back. Do not add their URLs
here. ccxt would raise other exceptions for them, and freqtrade would miss the
emergency exit after a refused stop-loss.";

const EVERY_CALL: &str = "\
Public and private calls go through the gateway. ccxt's own limiter is off for
orders and cancels, and still paces the candle downloads.";

const TOKEN_ADVICE: &str = "\
The gateway has a token, which is not in this file. Pass it when starting:
  env \"FREQTRADE__EXCHANGE__CCXT_CONFIG__HEADERS__Tidegate-Token=$TIDEGATE_TOKEN\" freqtrade ...
freqtrade will then log it, and send it with any call that stays direct. To avoid
both, guard the gateway with `allow` instead of a token.";

pub(super) fn recipe(host: &Host, address: &Address) -> Result<Recipe, Failure> {
    let exchange_name = match host.venue {
        // Futures is a trading mode there, not an exchange.
        "binance-usdm" => "binance",
        "binance-coinm" => {
            return Err(Failure::usage("freqtrade does not trade COIN-M; its futures are binance-usdm"));
        }
        _ => host.ccxt_class,
    };
    let mut urls = Map::new();
    for (venue, keys, path) in ROUTED_URLS.iter().filter(|(venue, ..)| host.relative(venue).is_some()) {
        let url = address.base_url(venue) + path;
        urls.extend(keys.iter().map(|key| ((*key).to_owned(), url.as_str().into())));
    }
    // Calls that stay direct need ccxt's limiter. The others, made one at a time by the sync client, do not.
    let ccxt_config = json!({ "enableRateLimit": host.is_binance(), "urls": { "api": urls } });
    // The async client asks for all candles at once. Unpaced, the last of them would outlast its timeout.
    let for_candles = json!({ "enableRateLimit": true });
    let exchange =
        json!({ "name": exchange_name, "ccxt_config": ccxt_config, "ccxt_async_config": for_candles });
    let config = json!({ "exchange": exchange });
    let reach = if host.is_binance() { PUBLIC_CALLS_ONLY } else { EVERY_CALL };
    let mut advice =
        vec![USAGE.to_owned(), reach.to_owned(), format!("Still direct: {}.", host.left_direct())];
    advice.extend(address.needs_token.then(|| TOKEN_ADVICE.to_owned()));
    Ok(Recipe { text: format!("{config:#}"), advice })
}
