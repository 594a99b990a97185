//! The recipes that are code: a template each, with the gateway's URLs filled in.

use super::Recipe;
use super::address::Address;
use super::hosts::Host;

/// Each of python-binance's URLs that has a venue: the attribute, the venue and the path.
const PYTHON_BINANCE_URLS: [(&str, &str, &str); 8] = [
    ("API_URL", "binance", "/api"),
    ("MARGIN_API_URL", "binance", "/sapi"),
    ("FUTURES_URL", "binance-usdm", "/fapi"),
    ("FUTURES_DATA_URL", "binance-usdm", "/futures/data"),
    ("FUTURES_COIN_URL", "binance-coinm", "/dapi"),
    ("FUTURES_COIN_DATA_URL", "binance-coinm", "/futures/data"),
    ("API_URL", "binance-us", "/api"),
    ("MARGIN_API_URL", "binance-us", "/sapi"),
];

pub(super) fn ccxt_python(host: &Host, address: &Address) -> Recipe {
    let routes = ccxt_routes(host, address, "    ");
    let error_table = if host.is_binance() { include_str!("templates/error-table.py.in") } else { "" };
    fill(
        include_str!("templates/ccxt.py.in"),
        host,
        address,
        &[("routes", &routes), ("error_table", error_table)],
    )
}

pub(super) fn ccxt_js(host: &Host, address: &Address) -> Recipe {
    let routes = ccxt_routes(host, address, "  ");
    let error_table = if host.is_binance() { include_str!("templates/error-table.mjs.in") } else { "" };
    fill(
        include_str!("templates/ccxt.mjs.in"),
        host,
        address,
        &[("routes", &routes), ("error_table", error_table)],
    )
}

/// The entries of a map from each original prefix to the gateway's, alike in Python and JavaScript.
fn ccxt_routes(host: &Host, address: &Address, indent: &str) -> String {
    let entry =
        |host: &Host| format!(r#"{indent}"https://{}/": "{}/","#, host.name, address.base_url(host.venue));
    host.family().map(entry).collect::<Vec<_>>().join("\n")
}

pub(super) fn python_binance(host: &Host, address: &Address) -> Recipe {
    let assignments: Vec<String> = PYTHON_BINANCE_URLS
        .iter()
        .filter(|(_, venue, _)| host.relative(venue).is_some())
        .map(|(attribute, venue, path)| {
            format!(r#"BaseClient.{attribute} = "{}{path}""#, address.base_url(venue))
        })
        .collect();
    let tld = host.name.rsplit('.').next().unwrap_or_default();
    let values = [("urls", &*assignments.join("\n")), ("tld", tld)];
    fill(include_str!("templates/python-binance.py.in"), host, address, &values)
}

pub(super) fn pybit(host: &Host, address: &Address) -> Recipe {
    fill(include_str!("templates/pybit.py.in"), host, address, &[])
}

pub(super) fn curl(host: &Host, address: &Address) -> Recipe {
    fill(include_str!("templates/curl.sh.in"), host, address, &[])
}

/// Replaces each `{{name}}`. No value can hold `{{`, so none is taken for a name in its turn.
fn fill(template: &str, host: &Host, address: &Address, own_values: &[(&str, &str)]) -> Recipe {
    let base_url = address.base_url(host.venue);
    let shared_values = [
        ("gateway", address.gateway.as_str()),
        ("base_url", &base_url),
        ("host", host.name),
        ("class", host.ccxt_class),
        ("time_path", host.time_path),
        ("direct", host.left_direct()),
    ];
    let values = shared_values.iter().chain(own_values);
    let text = values
        .fold(template.to_owned(), |text, (name, value)| text.replace(&format!("{{{{{name}}}}}"), value));
    let token_advice = "The gateway has a token: set TIDEGATE_TOKEN to it wherever this runs.";
    Recipe { text, advice: address.needs_token.then(|| token_advice.to_owned()).into_iter().collect() }
}
