//! Reads a receiver's URL, and recognises the service that it belongs to.
//!
//! Whoever has such a URL can post to it, so nothing here shows more of one than its host.

use std::fmt;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::uri::PathAndQuery;
use http::{HeaderValue, Uri};
use percent_encoding::percent_decode_str;
use xxhash_rust::xxh3::xxh3_64;

use crate::history::ReceiverId;
use crate::values::Error;

const NTFY_PREFIX: &str = "ntfy+";
const LONGEST_NTFY_TOPIC: usize = 64;

/// A checked URL from `notify`. It is displayed as its service and its host.
#[derive(Clone)]
pub struct ReceiverUrl {
    pub(super) service: Service,
    origin: Uri,
    pub(super) target: PathAndQuery,
    pub(super) authorization: Option<HeaderValue>,
}

/// The format in which a receiver takes alerts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Service {
    Webhook,
    Slack,
    Discord,
    Telegram,
    Ntfy,
}

impl ReceiverUrl {
    /// How many receivers there may be. Each has a record in the event log, and a thread while it is sent an alert.
    pub const MOST: usize = 10;

    /// # Errors
    /// What is wrong with the URL, without quoting any of it.
    pub fn parse(text: &str) -> Result<ReceiverUrl, Error> {
        let wrong = |problem: &str| Err(Error::config(problem));
        let (scheme, rest) = text.trim().split_once("://").unwrap_or_default();
        let scheme = scheme.to_ascii_lowercase();
        let is_marked_as_ntfy = scheme.starts_with(NTFY_PREFIX);
        let scheme = scheme.strip_prefix(NTFY_PREFIX).unwrap_or(&scheme);
        if !matches!(scheme, "http" | "https") {
            return wrong("expected a URL that starts with https://, http:// or ntfy+https://");
        }
        if rest.contains(char::is_whitespace) || rest.contains(",http") {
            return wrong("a URL cannot have a space in it, and several go in a list: [\"URL\", \"URL\"]");
        }
        if rest.contains(['<', '>', '{', '}', '…']) {
            return wrong("the URL still has a placeholder; put the value itself there, with no brackets");
        }
        // A `#` would cut a password or a token short without a word.
        let url = format!("{scheme}://{rest}").parse::<Uri>().ok();
        let Some((url, (login, origin))) = url
            .filter(|_| rest.is_ascii() && !rest.contains('#'))
            .and_then(|url| split_login(scheme, url.authority()?.as_str()).map(|parts| (url, parts)))
        else {
            return wrong(
                "this is not a valid URL; check its host and port, and percent-encode any special character in a \
                 password, such as %23 for #",
            );
        };

        let owner = Service::of_host(origin.host().unwrap_or_default());
        let service = if is_marked_as_ntfy { Service::Ntfy } else { Service::of(&origin, &url) };
        if owner.is_some_and(|owner| owner != service) || !service.fits(&url) {
            let service = owner.unwrap_or(service);
            return wrong(&format!("a URL for {} has the form {}", service.name(), service.form()));
        }
        if owner.is_some() && scheme == "http" {
            return wrong(&format!("a URL for {} starts with https://", service.name()));
        }
        let query = url.query().map(|query| format!("?{query}")).unwrap_or_default();
        // A plain webhook's server may tell a path with a final slash from one without.
        let path = if service == Service::Webhook { url.path() } else { url.path().trim_end_matches('/') };
        let target =
            format!("{path}{query}").parse().map_err(|_| Error::config("this is not a valid URL"))?;
        Ok(ReceiverUrl { service, origin, target, authorization: login.as_deref().and_then(basic_auth) })
    }

    /// The scheme, host and port to connect to.
    pub fn origin(&self) -> &Uri {
        &self.origin
    }

    /// The same number wherever this URL is configured. A login is no part of it, so that machines with logins of
    /// their own still send one alert between them.
    pub fn id(&self) -> ReceiverId {
        xxh3_64(format!("{}{}", self.origin, self.target).as_bytes())
    }
}

/// An authority's `user:password`, if it has one, and the origin that is left.
fn split_login(scheme: &str, authority: &str) -> Option<(Option<String>, Uri)> {
    let (login, address) = match authority.rsplit_once('@') {
        Some((login, address)) => (Some(login.to_owned()), address),
        None => (None, authority),
    };
    let origin: Uri = format!("{scheme}://{}", address.to_ascii_lowercase()).parse().ok()?;
    let host = origin.host().filter(|host| !host.is_empty())?;
    // With a `/` in a password, the login would pass for a host and a port.
    (host.len() == address.len() || origin.port_u16().is_some_and(|port| port > 0)).then_some((login, origin))
}

fn basic_auth(login: &str) -> Option<HeaderValue> {
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let decoded: Vec<u8> = percent_decode_str(&format!("{user}:{password}")).collect();
    let mut value = HeaderValue::try_from(format!("Basic {}", BASE64_STANDARD.encode(decoded))).ok()?;
    value.set_sensitive(true);
    Some(value)
}

fn segments(url: &Uri) -> Vec<&str> {
    url.path().split('/').filter(|segment| !segment.is_empty()).collect()
}

impl Service {
    /// The service that a host belongs to, and whose form any URL there must have.
    fn of_host(host: &str) -> Option<Service> {
        match host.strip_prefix("ptb.").or(host.strip_prefix("canary.")).unwrap_or(host) {
            "hooks.slack.com" => Some(Service::Slack),
            "discord.com" | "discordapp.com" => Some(Service::Discord),
            "api.telegram.org" => Some(Service::Telegram),
            "ntfy.sh" => Some(Service::Ntfy),
            _ => None,
        }
    }

    /// The path decides, so that a compatible server on another host is recognised too. An ntfy topic can be any word,
    /// so there the host decides.
    fn of(origin: &Uri, url: &Uri) -> Service {
        let is_number = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
        match segments(url)[..] {
            [.., "services", team, hook, _] if team.starts_with(['T', 'E']) && hook.starts_with('B') => {
                Service::Slack
            }
            [.., "api", "webhooks", id, _] | [.., "api", _, "webhooks", id, _] if is_number(id) => {
                Service::Discord
            }
            [.., bot, method] if bot.starts_with("bot") && method.eq_ignore_ascii_case("sendMessage") => {
                Service::Telegram
            }
            _ if origin.host().is_some_and(|host| host.starts_with("ntfy.")) => Service::Ntfy,
            _ => Service::Webhook,
        }
    }

    /// Whether a URL of this service has all that the service needs.
    fn fits(self, url: &Uri) -> bool {
        let mut query = form_urlencoded::parse(url.query().unwrap_or_default().as_bytes());
        let is_topic = |topic: &&str| {
            topic.len() <= LONGEST_NTFY_TOPIC
                && topic.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b))
        };
        match self {
            Service::Telegram => query.any(|(name, value)| name == "chat_id" && !value.is_empty()),
            Service::Ntfy => segments(url).last().is_some_and(is_topic),
            Service::Webhook | Service::Slack | Service::Discord => true,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Service::Webhook => "the webhook",
            Service::Slack => "Slack",
            Service::Discord => "Discord",
            Service::Telegram => "Telegram",
            Service::Ntfy => "ntfy",
        }
    }

    fn form(self) -> &'static str {
        match self {
            Service::Webhook => "https://HOST/PATH",
            Service::Slack => "https://hooks.slack.com/services/T…/B…/TOKEN",
            Service::Discord => "https://discord.com/api/webhooks/ID/TOKEN",
            Service::Telegram => "https://api.telegram.org/botTOKEN/sendMessage?chat_id=CHAT",
            Service::Ntfy => {
                "https://ntfy.sh/TOPIC, where the topic has up to 64 letters, digits, `-` and `_`"
            }
        }
    }
}

/// As in `Slack at hooks.slack.com`.
impl fmt::Display for ReceiverUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let address = self.origin.authority().map_or("", |authority| authority.as_str());
        write!(f, "{} at {address}", self.service.name())
    }
}

impl fmt::Debug for ReceiverUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ReceiverUrl({self})")
    }
}
