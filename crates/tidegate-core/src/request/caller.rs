//! Who makes a call: the bot, and the IP, account and key whose budgets it spends.

use xxhash_rust::xxh3::xxh3_64;

use crate::spec::Venue;
use crate::spec::fields::Params;
use crate::values::call::{Account, Call};
use crate::values::error::Error;
use crate::values::names::named;

const LONGEST_NAME: usize = 64;
const UNNAMED: &str = "default";

/// Whom a ban stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BanScope {
    Ip,
    /// The IP's calls that need a key.
    Private,
    Account,
    Key,
}

named!(pub(crate) BanScope, "scope", { Ip => "ip", Private => "private", Account => "account", Key => "key" });

/// The labels are those that `tidegate status` shows. None holds a secret.
#[derive(Clone, Debug)]
pub(crate) struct Caller {
    pub(crate) bot: String,
    pub(crate) ip: String,
    pub(crate) account: String,
    /// The account's name stands in where the key is not known.
    pub(crate) key: String,
    /// Empty unless the call is made on a socket.
    pub(crate) connection: String,
    private: String,
    /// The call draws on a budget of its account or key.
    pub(crate) is_private: bool,
    has_identity: bool,
}

impl Caller {
    pub(crate) fn of(
        call: &Call,
        usual_bot: Option<&str>,
        venue: &Venue,
        params: &Params<'_>,
    ) -> Result<Caller, Error> {
        let hashed = |key: &str| (!key.is_empty()).then(|| crate::spec::identity::fingerprint(key));
        let fingerprint = match &call.account {
            Some(Account::Named(_)) => None,
            Some(Account::Key(key)) => hashed(key.trim()),
            Some(Account::Fingerprint(fingerprint)) => Some(fingerprint.clone()),
            None => venue.key_header.as_ref().and_then(|name| hashed(params.header(name.as_str())?)),
        };
        let account = match (&call.account, &fingerprint) {
            (Some(Account::Named(name)), _) => checked_name("account", name)?.to_lowercase(),
            (_, Some(fingerprint)) => venue.accounts.of_key(fingerprint).to_owned(),
            _ => UNNAMED.to_owned(),
        };
        let ip = venue.ip.as_deref().unwrap_or(UNNAMED);
        Ok(Caller {
            bot: checked_name("bot", call.bot.as_deref().or(usual_bot).unwrap_or(UNNAMED))?.to_owned(),
            ip: ["ip=", ip].concat(),
            private: ["ip=", ip, " private"].concat(),
            connection: (call.on_socket.as_ref())
                .map(|socket| format!("connection={:016x}", socket.connection))
                .unwrap_or_default(),
            has_identity: call.account.is_some() || fingerprint.is_some(),
            key: ["key=", fingerprint.as_ref().unwrap_or(&account)].concat(),
            account: ["account=", &account].concat(),
            is_private: false,
        })
    }

    /// What [`Account::Fingerprint`] takes to name this caller again.
    pub(crate) fn fingerprint(&self) -> &str {
        self.key.trim_start_matches("key=")
    }

    pub(crate) fn label(&self, scope: BanScope) -> &str {
        match scope {
            BanScope::Ip => &self.ip,
            BanScope::Private => &self.private,
            BanScope::Account => &self.account,
            BanScope::Key => &self.key,
        }
    }

    /// How a ban on `label` concerns this caller, if it does. A public call is stopped only with its whole IP.
    pub(crate) fn scope_named(&self, label: &str) -> Option<BanScope> {
        let scopes = [BanScope::Ip, BanScope::Private, BanScope::Account, BanScope::Key];
        let applies = |scope: &BanScope| match scope {
            BanScope::Ip => true,
            BanScope::Account => self.is_private || self.has_identity,
            BanScope::Private | BanScope::Key => self.is_private,
        };
        scopes.into_iter().filter(applies).find(|scope| self.label(*scope) == label)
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
///
/// # Errors
/// If it is empty, long or has control characters.
pub fn checked_name<'a>(noun: &str, name: &'a str) -> Result<&'a str, Error> {
    let name = name.trim();
    if name.is_empty() || name.len() > LONGEST_NAME || name.contains(char::is_control) {
        return Err(Error::invalid(format!(
            "the {noun}'s name must have 1 to {LONGEST_NAME} bytes of printable text"
        )));
    }
    Ok(name)
}
