//! The recipes that are source code. Each is a template, with the gateway's URLs filled in.
//!
//! One Binance client can call the spot, USD-M, COIN-M, Portfolio Margin and Options hosts, so a recipe for any of
//! them routes all five.

use tidegate::embed::Venue;

use super::{Recipe, Target};
use crate::Failure;

/// One programming language's templates for ccxt.
pub(super) struct Language {
    template: &'static str,
    error_table: &'static str,
    indent: &'static str,
}

pub(super) const PYTHON: Language = Language {
    template: include_str!("templates/ccxt.py.in"),
    error_table: include_str!("templates/error-table.py.in"),
    indent: "    ",
};

pub(super) const JAVASCRIPT: Language = Language {
    template: include_str!("templates/ccxt.mjs.in"),
    error_table: include_str!("templates/error-table.mjs.in"),
    indent: "  ",
};

pub(super) fn ccxt(target: &Target<'_>, language: &Language) -> Result<Recipe, Failure> {
    let route = |venue: &Venue| {
        let base_url = target.address.base_url(&venue.name);
        Some(format!(r#"{}"{}/": "{base_url}/","#, language.indent, origin(venue)?))
    };
    let routes = target.family().filter_map(route).collect::<Vec<_>>().join("\n");
    let error_table = if target.venue.clients.ccxt.errors_by_url { language.error_table } else { "" };
    let values = [("class", target.ccxt_class()?), ("routes", &routes), ("error_table", error_table)];
    fill(language.template, target, &values)
}

/// The recipe for a library that calls only one exchange. Its template is in that venue's file.
pub(super) fn library(target: &Target<'_>, name: &str) -> Result<Recipe, Failure> {
    let Some(library) = target.venue.clients.library(name) else {
        let served = target.all.iter().filter(|venue| venue.clients.library(name).is_some());
        let served = served.map(|venue| venue.name.as_str()).collect::<Vec<_>>().join(", ");
        return Err(Failure::usage(format!("{name} calls only {served}; try ccxt")));
    };
    let mut assignments = Vec::new();
    for venue in target.family() {
        for (variable, path) in venue.clients.library(name).iter().flat_map(|library| &library.urls) {
            assignments.push(format!(r#"{variable} = "{}{path}""#, target.address.base_url(&venue.name)));
        }
    }
    fill(&library.template, target, &[("urls", &assignments.join("\n"))])
}

pub(super) fn curl(target: &Target<'_>) -> Result<Recipe, Failure> {
    let time_path = target.venue.clients.time_path.as_deref().ok_or_else(|| target.no_recipe())?;
    fill(include_str!("templates/curl.sh.in"), target, &[("time_path", time_path)])
}

/// The URL that clients call when they do not use the gateway, with no slash at the end.
fn origin(venue: &Venue) -> Option<String> {
    Some(venue.access.live_host()?.to_string().trim_end_matches('/').to_owned())
}

/// Replaces each `{{name}}`. No value can hold `{{`, so no value is mistaken for a placeholder.
fn fill(template: &str, target: &Target<'_>, own_values: &[(&str, &str)]) -> Result<Recipe, Failure> {
    let (address, origin) = (&target.address, origin(target.venue).ok_or_else(|| target.no_recipe())?);
    let host = origin.rsplit("://").next().unwrap_or_default();
    let shared_values = [
        ("gateway", address.gateway.as_str()),
        ("base_url", &address.base_url(&target.venue.name)),
        ("origin", &origin),
        ("host", host),
        ("tld", host.rsplit('.').next().unwrap_or_default()),
        ("direct", target.still_direct()),
    ];
    let mut text = template.to_owned();
    for (name, value) in shared_values.iter().chain(own_values) {
        text = text.replace(&format!("{{{{{name}}}}}"), value);
    }
    let token_advice = "The gateway has a token: set TIDEGATE_TOKEN to it wherever this runs.";
    Ok(Recipe { text, advice: address.needs_token.then(|| token_advice.to_owned()).into_iter().collect() })
}
