//! Works out who makes a call: the bot, and the IP address, account and key whose budgets the call spends.

use crate::spec::Venue;
use crate::spec::fields::Params;
use crate::spec::identity::{checked_name, fingerprint};
use crate::spec::reply_rule::BanScope;
use crate::values::{Account, Call, Error};

pub(crate) const UNNAMED: &str = "default";

/// The labels of a call's bot and scopes, as `tidegate status` shows them. None of them holds a secret.
#[derive(Clone, Debug)]
pub(crate) struct Caller {
    pub(crate) bot: String,
    pub(crate) ip: String,
    pub(crate) account: String,
    /// The key's fingerprint, or the account's name if the key is not known.
    pub(crate) key: String,
    /// Empty unless the call is made on a socket.
    pub(crate) connection: String,
    private: String,
    /// Whether the call draws on a pool that is counted per account or per key.
    pub(crate) is_private: bool,
    pub(crate) has_identity: bool,
}

impl Caller {
    pub(crate) fn of(
        call: &Call,
        usual_bot: Option<&str>,
        venue: &Venue,
        params: &Params<'_>,
    ) -> Result<Caller, Error> {
        let in_key_header = || fingerprint(params.header(venue.identity.key_header.as_ref()?.as_str())?);
        // A venue's `identity` beats a key that the caller gives, so that every frontend charges the same account.
        let fingerprint = match &call.account {
            Some(Account::Named(_)) => None,
            Some(Account::Key(key)) => venue.identity.stated_in(params).or_else(|| fingerprint(key)),
            Some(Account::Fingerprint(fingerprint)) => Some(fingerprint.clone()),
            None => venue.identity.stated_in(params).or_else(in_key_header),
        };
        let bot = checked_name("bot", call.bot.as_deref().or(usual_bot).unwrap_or(UNNAMED))?;
        let account = match (&call.account, &fingerprint) {
            (Some(Account::Named(name)), _) => checked_name("account", name)?.to_lowercase(),
            (_, Some(fingerprint)) => venue.accounts.of_key(fingerprint).to_owned(),
            _ if venue.identity.falls_back_on_bot => format!("bot-{bot}"),
            _ => UNNAMED.to_owned(),
        };
        let ip = venue.ip.as_deref().unwrap_or(UNNAMED);
        Ok(Caller {
            bot: bot.to_owned(),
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

    /// The value with which [`Account::Fingerprint`] names this caller's key.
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

    /// The scope in which a ban on `label` applies to this caller, if it applies. Only a ban on the whole IP stops a
    /// public call that names no account.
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
