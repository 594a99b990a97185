//! Prices a call: its route, its priority, and what it costs in which pools.

use std::fmt::Write;
use std::sync::Arc;

use serde::Serialize;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::Venue;
use super::fields::{Fields, Params};
use super::pools::{PoolRule, Scope, index_of};
use super::routes::{Route, default_mutating, default_priority, key_of_name, lookup_key};
use crate::call::{Account, Call, Priority, Subject, split_target};
use crate::error::{Error, ErrorKind};
use crate::ledger::pool::Ask;
use crate::ledger::terms::Shape;
use crate::ledger::{CallId, Key};
use crate::names::printable;
use crate::time::{Span, UnixTime};
use crate::units::Units;

/// An order that has waited long is no longer the order that was meant.
const ORDER_WAIT: Span = Span::secs(30);
const OTHER_WAIT: Span = Span::secs(300);
const LONGEST_NAME: usize = 64;
const UNNAMED: &str = "default";

/// A priced call. It holds no part of the request that could be secret.
#[derive(Debug)]
pub struct Quote {
    pub(crate) venue: Arc<Venue>,
    pub(crate) route: Arc<Route>,
    /// The call's method and path, if the venue's file does not list them.
    pub(crate) unlisted: Option<String>,
    pub(crate) priority: Priority,
    pub(crate) mutating: bool,
    pub(crate) charges: Vec<Charge>,
    pub(crate) bot: String,
    pub(crate) bot_id: u64,
    /// The same for calls that share a bot, a priority, an account and their pools.
    pub(crate) lane: u64,
    pub(crate) ip_scope: String,
    pub(crate) account_scope: String,
    /// Hashes of the names of the orders that the call places, and of those that it cancels.
    pub(crate) places: Vec<u64>,
    pub(crate) cancels: Vec<u64>,
    pub(crate) max_wait: Span,
    pub(crate) signature_expires: Option<UnixTime>,
}

/// What a call costs in one pool.
#[derive(Debug)]
pub(crate) struct Charge {
    pub(crate) pool: Arc<PoolRule>,
    pub(crate) key: Key,
    pub(crate) scope: String,
    pub(crate) cost: Units,
    /// Which of the route's `on_success` rules gives the final cost.
    pub(crate) on_success: Option<usize>,
    top: Priority,
}

/// What a caller's own settings add to each call.
#[derive(Clone, Debug, Default)]
pub struct Defaults {
    /// The bot, for calls that name none.
    pub bot: Option<String>,
    /// The longest wait, for calls that give none.
    pub max_wait: Option<Span>,
}

impl Venue {
    /// Prices a call.
    ///
    /// # Errors
    /// If the call names a pool that does not exist, or has a senseless cost or name.
    pub fn quote(self: &Arc<Venue>, call: &Call, defaults: &Defaults) -> Result<Quote, Error> {
        let (method, path, key) = match &call.subject {
            Subject::Http { method, target } => {
                let (method, path) = (method.trim(), split_target(target).0);
                if method.is_empty() || !method.bytes().all(|b| b.is_ascii_alphabetic() || b == b'-') {
                    return Err(Error::invalid(format!("`{}` is not an HTTP method", printable(method))));
                }
                (Some(method), path, lookup_key(Some(method), path))
            }
            Subject::Named(name) if name.trim().is_empty() => {
                return Err(Error::invalid("the route's name is empty"));
            }
            Subject::Named(name) => {
                (name.split_once(" /").map(|(method, _)| method), name.as_str(), key_of_name(name))
            }
            Subject::Any => (None, "", String::new()),
        };
        let (route, listed) =
            if let Subject::Any = call.subject { (&self.any_route, true) } else { self.routes.find(&key) };
        let params = Params::new(call, &route.defaults);
        let by_rule = route.priority.as_ref().map(|cases| cases.choose(&params));
        let mutating = route.mutating.unwrap_or_else(|| default_mutating(method, by_rule.or(call.priority)));
        let priority = call.priority.or(by_rule).unwrap_or_else(|| default_priority(mutating));
        let bot = checked_name("bot", call.bot.as_deref().or(defaults.bot.as_deref()).unwrap_or(UNNAMED))?;
        let account_scope = format!("account={}", self.account_of(call, &params)?);
        let names = |fields: &[String]| {
            let values = fields.iter().flat_map(|field| params.texts(field));
            values
                .map(|value| xxh3_64_with_seed(value.as_bytes(), xxh3_64(account_scope.as_bytes())))
                .collect()
        };
        let shown = || match &call.subject {
            Subject::Http { method, .. } => printable(&format!("{} {path}", method.to_ascii_uppercase())),
            _ => printable(path),
        };
        let usual_wait = if priority == Priority::Order { ORDER_WAIT } else { OTHER_WAIT };
        let mut quote = Quote {
            venue: Arc::clone(self),
            route: Arc::clone(route),
            unlisted: (!listed).then(shown),
            priority,
            mutating,
            charges: Vec::with_capacity(route.costs.len()),
            bot_id: xxh3_64(bot.as_bytes()),
            bot: bot.to_owned(),
            lane: 0,
            ip_scope: format!("ip={}", self.ip),
            places: names(&route.places),
            cancels: names(&route.cancels),
            account_scope,
            max_wait: call.max_wait.map(Span::from).or(defaults.max_wait).unwrap_or(usual_wait),
            signature_expires: self
                .signature
                .as_ref()
                .filter(|_| call.signed)
                .and_then(|rule| rule.expiry(&params)),
        };
        let endpoint = if listed && !route.name.is_empty() { &route.name } else { &key };
        quote.charge(call, endpoint, &params)?;
        Ok(quote)
    }

    fn account_of(&self, call: &Call, params: &Params<'_>) -> Result<String, Error> {
        let key = match &call.account {
            Some(Account::Named(name)) => return checked_name("account", name).map(str::to_lowercase),
            Some(Account::Key(key)) => Some(key.trim()),
            None => self.key_header.as_ref().and_then(|name| params.header(name.as_str())),
        };
        Ok(key
            .filter(|key| !key.is_empty())
            .map_or_else(|| UNNAMED.to_owned(), |key| self.accounts.of_key(key)))
    }
}

impl Quote {
    fn charge(&mut self, call: &Call, endpoint: &str, params: &Params<'_>) -> Result<(), Error> {
        let (venue, route) = (&self.venue, &self.route);
        let mut given = Vec::new();
        for (pool, cost) in &call.costs {
            given.push((index_of(&venue.pools, pool).map_err(Error::invalid)?, caller_amount(pool, *cost)?));
        }
        for (at, pool) in venue.pools.iter().enumerate() {
            let given = given.iter().rev().find(|(pool, _)| *pool == at).map(|(_, cost)| *cost);
            let by_rule = || route.costs.iter().find(|(pool, _)| *pool == at)?.1.cost(params);
            let Some(cost) = given.or_else(by_rule) else { continue };
            // A guess at an unlisted route's cost is no reason to refuse it for good.
            let cost =
                if self.unlisted.is_some() && given.is_none() { cost.min(pool.terms.limit) } else { cost };
            let (scope, key) = self.scope_in(pool, endpoint, params);
            let on_success = route.on_success.iter().position(|(pool, _)| *pool == at && given.is_none());
            let top = if pool.per.contains(&Scope::Endpoint) {
                route.top_priority()
            } else {
                venue.top_priorities[at]
            };
            self.charges.push(Charge { pool: Arc::clone(pool), key, scope, cost, on_success, top });
        }
        let caller = xxh3_64_with_seed(self.account_scope.as_bytes(), self.bot_id ^ self.priority as u64);
        self.lane = self.keys().fold(caller, |lane, key| xxh3_64_with_seed(&key.to_le_bytes(), lane));
        Ok(())
    }

    /// Which of a pool's counters the call draws on: for people, and as a key.
    fn scope_in(&self, pool: &PoolRule, endpoint: &str, params: &Params<'_>) -> (String, Key) {
        let (mut label, mut key) = (String::new(), xxh3_64(pool.name.as_bytes()));
        let mut add = |part: &str| {
            key = xxh3_64_with_seed(part.as_bytes(), key);
            let _ = write!(label, "{}{}", if label.is_empty() { "" } else { " " }, printable(part));
        };
        for scope in &pool.per {
            add(match scope {
                Scope::Ip => &self.ip_scope,
                Scope::Account => &self.account_scope,
                Scope::Endpoint => endpoint,
            });
        }
        for field in &pool.per_field {
            add(&format!("{field}={}", params.text(field).unwrap_or_default().to_uppercase()));
        }
        (label, key)
    }

    /// The keys of the pools that the call touches.
    pub fn keys(&self) -> impl Iterator<Item = Key> {
        self.charges.iter().map(|charge| charge.key)
    }

    /// Checks what can be told without the store.
    ///
    /// # Errors
    /// If the call costs more than a pool can hold.
    pub fn check_fits(&self) -> Result<(), Error> {
        // A quota may have earned more than its file says.
        let mut bounded = self.charges.iter().filter(|charge| charge.pool.terms.shape != Shape::Quota);
        bounded.try_for_each(|charge| charge.check_fits(charge.pool.terms.limit))
    }

    pub(crate) fn is_within(&self, scope: &str) -> bool {
        scope == self.ip_scope || scope == self.account_scope
    }

    /// Whether the call is neither an order nor a cancel.
    pub fn is_read(&self) -> bool {
        !self.priority.trades()
    }

    /// Lets the call wait no longer than this.
    pub fn hurry(&mut self, wait: Span) {
        self.max_wait = self.max_wait.min(wait);
    }

    /// Who is asking.
    pub fn bot(&self) -> &str {
        &self.bot
    }

    /// The route's name, or the method and path of an unlisted call. Safe to log.
    pub fn route_name(&self) -> &str {
        self.unlisted.as_deref().unwrap_or(&self.route.name)
    }

    /// The call's price, as `tidegate cost` shows it.
    pub fn price(&self) -> Price {
        let cost = |charge: &Charge| Cost {
            pool: charge.pool.name.clone(),
            cost: charge.cost.to_f64(),
            limit: charge.pool.terms.limit.to_f64(),
            period_ms: charge.pool.terms.period_ms(),
            scope: charge.scope.clone(),
        };
        Price {
            known: self.unlisted.is_none(),
            route: self.route_name().to_owned(),
            priority: self.priority,
            mutating: self.mutating,
            costs: self.charges.iter().map(cost).collect(),
        }
    }
}

impl Charge {
    pub(crate) fn ask(&self, call: CallId, priority: Priority) -> Ask {
        Ask { call, priority, cost: self.cost, top: self.top }
    }

    /// What the call costs whatever its reply.
    pub(crate) fn sure_cost(&self) -> Units {
        if self.on_success.is_some() { Units::ZERO } else { self.cost }
    }

    pub(crate) fn check_fits(&self, limit: Units) -> Result<(), Error> {
        if self.cost <= limit {
            return Ok(());
        }
        let (cost, pool) = (self.cost, &self.pool.name);
        let message = format!("the call costs {cost} in pool `{pool}`, which holds only {limit}");
        Err(Error::new(ErrorKind::NeverFits, message).in_pool(Some(pool)))
    }
}

pub(super) fn caller_amount(pool: &str, amount: f64) -> Result<Units, Error> {
    let problem = || format!("{amount} is no amount for pool `{}`; it must be zero or more", printable(pool));
    Units::from_f64(amount).ok_or_else(|| Error::invalid(problem()))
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

/// What a call costs, and who goes before it.
#[derive(Debug, Serialize)]
pub struct Price {
    /// Whether the venue's file lists the route.
    pub known: bool,
    /// The route's name.
    pub route: String,
    /// The call's priority.
    pub priority: Priority,
    /// Whether the call changes anything.
    pub mutating: bool,
    /// One entry for each pool touched.
    pub costs: Vec<Cost>,
}

/// What a call costs in one pool.
#[derive(Debug, Serialize)]
pub struct Cost {
    /// The pool's name.
    pub pool: String,
    /// What is held until the reply.
    #[serde(serialize_with = "crate::snapshot::amount")]
    pub cost: f64,
    /// The pool's size.
    #[serde(serialize_with = "crate::snapshot::amount")]
    pub limit: f64,
    /// `None` for a quota.
    pub period_ms: Option<u64>,
    /// Which of the pool's counters is charged.
    pub scope: String,
}
