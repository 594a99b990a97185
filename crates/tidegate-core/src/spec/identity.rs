//! Finds the account that a request names, groups keys into accounts, and labels IP addresses.
//!
//! `identity` wins over `key_header` and over a call's `api_key`. A part of a header is a JWT's claim, a part of
//! `scheme id=…,ts=…`, or the `user` of a Basic login.

use std::collections::HashMap;

use http::HeaderName;
use sha2::{Digest, Sha256};
use xxhash_rust::xxh3::xxh3_64;

use super::credentials::{jwt_claims, parts_of};
use super::document::Node;
use super::fields::{Fields, header_of};
use crate::values::Error;

const FINGERPRINT_BYTES: usize = 8;
const LONGEST_NAME: usize = 64;
/// The claims in which exchanges put the API key, in the order in which they are tried.
const KEY_CLAIMS: [&str; 7] = ["access_key", "api_key", "apiKey", "sub", "kid", "uid", "iss"];

/// Where a request names its account: a venue's `identity` and `key_header`.
#[derive(Debug)]
pub(crate) struct Identity {
    /// Each field that may name the account. If the field holds a credential with parts, the part that does.
    pub(super) sources: Vec<(String, Option<String>)>,
    pub(crate) key_header: Option<HeaderName>,
    /// Whether the calls that name no account count as one account for each bot, and not as one for all bots.
    pub(crate) falls_back_on_bot: bool,
}

impl Identity {
    pub(super) fn read(venue: &Node) -> Result<Identity, Error> {
        let source = |node: &Node| {
            if let Some(bot) = node.get("bot") {
                return node.only(&["bot"]).and_then(|()| bot.flag()).map(|_| None);
            }
            node.only(&["header", "field", "claim", "bot"])?;
            let field = match (node.read("header", Node::header_name)?, node.read("field", Node::string)?) {
                (Some(header), None) => format!("header:{header}"),
                (None, Some(field)) => field,
                _ => return Err(node.error("give either a `header` or a `field`")),
            };
            Ok(Some((field, node.read("claim", Node::string)?)))
        };
        Ok(Identity {
            sources: venue.read_items("identity", source)?.into_iter().flatten().collect(),
            falls_back_on_bot: venue
                .read_items("identity", |node| node.read("bot", Node::flag))?
                .contains(&Some(true)),
            key_header: venue.read("key_header", Node::header_name)?,
        })
    }

    /// The fingerprint of the account that the request names in one of the `identity` fields.
    pub(crate) fn stated_in(&self, request: &dyn Fields) -> Option<String> {
        self.sources.iter().find_map(|(field, claim)| {
            let value = request.text(field)?;
            match claim {
                Some(claim) => fingerprint(&parts_of(&value)?.text(claim)?),
                // ccxt writes some wallet addresses without their `0x`. In another field, such a value may be an API key.
                None if is_hex(&value, 40) && field.to_ascii_lowercase().ends_with("address") => {
                    fingerprint(&format!("0x{value}"))
                }
                None => fingerprint(&value),
            }
        })
    }

    pub(super) fn headers(&self) -> impl Iterator<Item = &str> {
        let stated = self.sources.iter().filter_map(|(field, _)| Some(header_of(field)?.0));
        stated.chain(self.key_header.as_ref().map(HeaderName::as_str))
    }
}

/// Tells accounts apart without revealing their credentials. `None` for an empty credential.
///
/// A JWT changes with each request, so the key inside it is used. All JWTs with none of the usual claims count as one
/// account, which is the cautious choice. A wallet address is the same in any letter case.
pub(crate) fn fingerprint(credential: &str) -> Option<String> {
    let credential = credential.trim();
    if let Some(claims) = jwt_claims(credential) {
        let key = KEY_CLAIMS.iter().find_map(|claim| fingerprint(&claims.text(claim)?));
        return key.or_else(|| Some(hashed("jwt")));
    }
    match credential.strip_prefix("0x") {
        _ if credential.is_empty() => None,
        Some(wallet) if is_hex(wallet, 40) => Some(hashed(&credential.to_ascii_lowercase())),
        _ => Some(hashed(credential)),
    }
}

pub(super) fn hashed(key: &str) -> String {
    let digest = Sha256::digest(key.as_bytes());
    let start = digest[..FINGERPRINT_BYTES].iter().fold(0u64, |start, byte| start << 8 | u64::from(*byte));
    format!("key-{start:016x}")
}

fn is_hex(text: &str, length: usize) -> bool {
    text.len() == length && text.bytes().all(|b| b.is_ascii_hexdigit())
}

/// The `[accounts]` of a venue: each grouped key's fingerprint, with the name of its account.
#[derive(Debug, Default)]
pub(crate) struct Accounts(HashMap<String, String>);

impl Accounts {
    pub(super) fn read(venue: &Node) -> Result<Accounts, Error> {
        let mut names = HashMap::new();
        for account in venue.entries_of("accounts")? {
            let name =
                checked_name("account", &account.name).map_err(|error| account.error(error))?.to_lowercase();
            for item in account.items() {
                let text = item.text()?.to_ascii_lowercase();
                // The error does not quote the value, because the user may have written the key itself.
                if !text.strip_prefix("key-").is_some_and(|digits| is_hex(digits, FINGERPRINT_BYTES * 2)) {
                    return Err(item.error("expected a fingerprint as `tidegate status` shows it (key- and 16 hex digits), never a key"));
                }
                if let Some(other) = names.insert(text, name.clone()) {
                    return Err(item.error(format!("this key is in account `{other}` already")));
                }
            }
        }
        Ok(Accounts(names))
    }

    /// The account's name if the key is grouped, or else the key's fingerprint.
    pub(crate) fn of_key<'a>(&'a self, fingerprint: &'a str) -> &'a str {
        self.0.get(fingerprint).map_or(fingerprint, String::as_str)
    }
}

/// A label for the address that a proxy gives its calls. Some providers choose that address by the user's name,
/// so a hash of the name is part of the label. The password never is.
pub fn proxy_label(url: &str) -> String {
    const LONGEST_HOST: usize = 40;
    let rest = url.trim().split_once("://").map_or(url.trim(), |(_, rest)| rest);
    let (login, address) = rest.rsplit_once('@').unwrap_or(("", rest));
    let address = address.split(['/', '?']).next().unwrap_or_default().to_ascii_lowercase();
    let user = login.split(':').next().unwrap_or_default();
    let shown: String = address.chars().filter(char::is_ascii_graphic).take(LONGEST_HOST).collect();
    if user.is_empty() && shown == address {
        return format!("proxy-{shown}");
    }
    format!("proxy-{shown}-{:08x}", xxh3_64(format!("{user}@{address}").as_bytes()) as u32)
}

/// Checks the name of a bot, an account or an IP.
pub fn checked_name<'a>(noun: &str, name: &'a str) -> Result<&'a str, Error> {
    let name = name.trim();
    if name.is_empty() || name.len() > LONGEST_NAME || name.contains(char::is_control) {
        return Err(Error::invalid(format!(
            "the {noun}'s name must have 1 to {LONGEST_NAME} bytes of printable text"
        )));
    }
    Ok(name)
}
