//! The recipe for freqtrade, which is a config file.
//!
//! Outside Binance, ccxt's limiter stays on only for the async client, which downloads the candles.

use serde_json::{Map, json};

use super::{Recipe, Target};
use crate::Failure;

const USAGE: &str = "\
The better way needs no file: `tidegate run -- freqtrade trade` paces every call
inside the bot, before it is signed. See docs/guides/freqtrade.md.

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
The gateway has a token, which freqtrade cannot keep secret: it logs its headers,
and sends them to the exchange too. Use `tidegate run --gateway URL` with
TIDEGATE_TOKEN set instead of this file, or guard the gateway with `allow`.";

pub(super) fn recipe(target: &Target<'_>) -> Result<Recipe, Failure> {
    let (clients, address) = (&target.venue.clients, &target.address);
    if let Some(reason) = &clients.freqtrade_unsupported {
        return Err(Failure::usage(reason));
    }
    let class = target.ccxt_class()?;
    let exchange_name = clients.freqtrade_name.as_deref().unwrap_or(class);
    let mut urls = Map::new();
    for venue in target.family() {
        for (key, path) in &venue.clients.ccxt.urls {
            let url = (address.base_url(&venue.name) + path).into();
            match key.split_once('.') {
                Some((group, name)) => {
                    if let Some(group) = urls.entry(group).or_insert_with(|| json!({})).as_object_mut() {
                        group.insert(name.to_owned(), url);
                    }
                }
                None => {
                    urls.insert(key.clone(), url);
                }
            }
        }
    }
    if urls.is_empty() {
        return Err(target.no_recipe());
    }
    // Where ccxt picks its exception classes by the URL, a config file cannot restore them. Private calls then stay
    // direct and need ccxt's limiter. Otherwise the sync client needs none, since it makes one call at a time.
    let is_public_only = clients.ccxt.errors_by_url;
    let ccxt_config = json!({ "enableRateLimit": is_public_only, "urls": { "api": urls } });
    // The async client asks for all candles at once. Unpaced, the last of them would outlast its timeout.
    let for_candles = json!({ "enableRateLimit": true });
    let exchange =
        json!({ "name": exchange_name, "ccxt_config": ccxt_config, "ccxt_async_config": for_candles });
    let config = json!({ "exchange": exchange });
    let reach = if is_public_only { PUBLIC_CALLS_ONLY } else { EVERY_CALL };
    let mut advice =
        vec![USAGE.to_owned(), reach.to_owned(), format!("Still direct: {}.", target.still_direct())];
    advice.extend(address.needs_token.then(|| TOKEN_ADVICE.to_owned()));
    Ok(Recipe { text: format!("{config:#}"), advice })
}
