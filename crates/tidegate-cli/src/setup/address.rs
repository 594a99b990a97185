//! Works out the gateway's URL for a recipe. No URL from here holds a character that needs quoting in any recipe.

use http::Uri;
use percent_encoding::utf8_percent_encode;
use tidegate::Config;
use tidegate::embed::{GatewaySettings, checked_name};

use crate::Failure;
use crate::local::registry::url_of;
use crate::proxy::ESCAPED_IN_NAMES;
use crate::settings::{listen_address, variable};

const MARKS_IN_URLS: &str = "-._~:/[]%";

#[derive(Debug)]
pub(super) struct Address {
    /// The gateway's URL, with no slash at the end.
    pub(super) gateway: String,
    pub(super) needs_token: bool,
    /// `@NAME` for a named bot, and otherwise empty.
    bot_suffix: String,
}

impl Address {
    pub(super) fn new(gateway: Option<&str>, bot: Option<&str>, config: &Config) -> Result<Address, Failure> {
        let settings = &config.settings().gateway;
        let bot = bot.map(|name| checked_name("bot", name)).transpose();
        let bot = bot.map_err(|error| Failure::usage(format!("--bot: {error}")))?;
        let suffix = |name| format!("@{}", utf8_percent_encode(name, ESCAPED_IN_NAMES));
        Ok(Address {
            gateway: gateway.map_or_else(|| listening_url(settings), checked_url)?,
            needs_token: settings.token.is_some() || variable("TIDEGATE_TOKEN").is_some(),
            bot_suffix: bot.map(suffix).unwrap_or_default(),
        })
    }

    /// The URL that replaces the venue's own `https://HOST`.
    pub(super) fn base_url(&self, venue: &str) -> String {
        format!("{}/{venue}{}", self.gateway, self.bot_suffix)
    }
}

fn listening_url(settings: &GatewaySettings) -> Result<String, Failure> {
    let listen = listen_address(settings)?;
    if listen.port() == 0 {
        return Err(Failure::usage(
            "the gateway picks a new port at each start; give its URL with --gateway",
        ));
    }
    Ok(url_of(listen))
}

/// The error does not quote a wrong URL, which may hold a password.
fn checked_url(given: &str) -> Result<String, Failure> {
    let given = given.trim();
    let is_plain = given.chars().all(|c| c.is_ascii_alphanumeric() || MARKS_IN_URLS.contains(c));
    let tidied = given.parse::<Uri>().ok().filter(|_| is_plain).and_then(|url| {
        let scheme = url.scheme_str().filter(|scheme| matches!(*scheme, "http" | "https"))?;
        let authority = url.authority().filter(|authority| !authority.host().is_empty())?;
        let has_valid_port =
            authority == authority.host() || authority.port_u16().is_some_and(|port| port > 0);
        has_valid_port.then(|| format!("{scheme}://{authority}{}", url.path().trim_end_matches('/')))
    });
    tidied.ok_or_else(|| {
        Failure::usage("--gateway: give a URL such as http://127.0.0.1:8418, with no login, query or quotes")
    })
}
