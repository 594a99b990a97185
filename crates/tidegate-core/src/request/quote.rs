//! Prices a call: its route, its priority, and what it costs in which pools.

use std::sync::Arc;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::caller::Caller;
use super::charge::{Charge, caller_amount};
use super::rank::Rank;
use super::tag::Tag;
use crate::ledger::{BreakerRef, CostCase, Key, Owner, Shape, Traffic};
use crate::spec::fields::{Fields, Params};
use crate::spec::pools::{PoolRule, Scope, index_of};
use crate::spec::quirks::OrderEffect;
use crate::spec::route_table::{key_of_name, lookup_key};
use crate::spec::routes::Route;
use crate::spec::share::Share;
use crate::spec::{Pace, Venue};
use crate::values::names::printable;
use crate::values::redact::without_secrets;
use crate::values::{Call, Error, OnSocket, Priority, Span, Subject, Units, UnixTime, split_target};

/// Orders wait less long by default, because the market may have moved by the time that a late order is sent.
const ORDER_WAIT: Span = Span::secs(30);
const OTHER_WAIT: Span = Span::secs(300);
/// How many instruments one batch may name. No venue takes nearly so many.
const MOST_COUNTERS: usize = 200;

/// A priced call. It holds no part of the request that could be secret.
#[derive(Clone, Debug)]
pub struct Quote {
    pub(crate) venue: Arc<Venue>,
    pub(crate) route: Arc<Route>,
    /// The call's method and path, if the venue's file does not list them.
    pub(crate) unlisted: Option<String>,
    pub(crate) priority: Priority,
    pub(crate) mutating: bool,
    pub(crate) serves_exit: bool,
    /// The call reads a list of markets, which serves an exit only because some clients take their prices from it.
    pub(crate) is_market_list: bool,
    pub(crate) charges: Vec<Charge>,
    pub(crate) caller: Caller,
    pub(crate) bot_id: u64,
    /// A hash of the bot, the key and the route.
    pub(crate) endpoint_id: u64,
    /// A hash of the bot, the key, the route, and the order's instrument, side and type.
    pub(crate) likeness: u64,
    /// A hash of the orders that the call places, without their client ids.
    pub(crate) content: u64,
    /// Waiting calls are grouped by this hash, which adds the priority, the pools and any nonce to `likeness`.
    pub(crate) lane: u64,
    /// Hashes of the names of the orders that the call places, and of those that it cancels. Both are sorted.
    pub(crate) places: Vec<u64>,
    pub(crate) cancels: Vec<u64>,
    /// Whether the call places an order, and its frontend will report the moment at which it is really sent.
    pub(crate) is_send_deferred: bool,
    /// Whether its sender will ask again by itself if it is refused, so that the refusal is not one that its bot sees.
    pub(crate) is_from_peer: bool,
    pub(crate) max_wait: Span,
    /// The client's own timeout. A ban or a pause that would outlast it refuses the call at once.
    pub(crate) client_timeout: Option<Span>,
    pub(crate) signature_expires: Option<UnixTime>,
    /// The nonce of a call that is signed already.
    pub(crate) nonce: Option<u64>,
    pub(crate) order_effect: Option<Box<OrderEffect>>,
    pub(crate) tag: Option<Box<Tag>>,
}

/// The values used for calls that do not give their own.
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
        let (method, path, key) = locate(call)?;
        let on_stream = call.on_socket.as_ref().filter(|socket| !socket.has_rest_route);
        let stream_route = on_stream.map(|_| Arc::new(Route::for_stream(path)));
        let (route, listed) = match (&stream_route, &call.subject) {
            (Some(route), _) => (route, true),
            (None, Subject::Any) => (&self.any_route, true),
            _ => self.routes.find(&key, &Params::new(call, &[])),
        };
        let params = Params::new(call, &route.defaults).on_route(&route.name);
        let caller = Caller::of(call, defaults.bot.as_deref(), self, &params)?;
        let params = params.with_account(caller.has_identity);
        // A venue that lists no routes charges every call to one unnamed route, which is not the call's own.
        let has_own_route = listed && !route.name.is_empty();
        let by_path = route.priority_by_path(&key, &self.orders);
        let Rank { priority, mutating, serves_exit, content } =
            self.rank(call, method, route, by_path, &params);
        let is_known_read = route.mutating.is_some() || (has_own_route && method.is_some());
        let mutating = mutating || (call.is_operation && !is_known_read);
        let (bot_id, account_id) = (xxh3_64(caller.bot.as_bytes()), xxh3_64(caller.account.as_bytes()));
        let names = |fields| self.order_names(fields, route, &params, account_id);
        let order_fields = self.orders.rejection_key_fields.iter().filter(|_| priority.places());
        let kind_of_order = order_fields.filter_map(|field| params.text(field));
        let endpoint = if has_own_route { &route.name } else { &without_secrets(&key) };
        let endpoint_id = [caller.key.as_str(), endpoint]
            .iter()
            .fold(bot_id, |hash, part| xxh3_64_with_seed(part.as_bytes(), hash));
        let shown = || match &call.subject {
            Subject::Http { method, .. } => {
                printable(&format!("{} {}", method.to_ascii_uppercase(), without_secrets(path)))
            }
            _ => printable(split_target(path).0),
        };
        let usual_wait = if priority.places() { ORDER_WAIT } else { OTHER_WAIT };
        let signatures = self.signatures.iter().filter(|_| call.signed);
        let places = names(&route.places);
        let mut quote = Quote {
            venue: Arc::clone(self),
            route: Arc::clone(route),
            unlisted: (!listed).then(shown),
            priority,
            mutating,
            serves_exit,
            is_market_list: !call.serves_exit && route.share.as_ref().is_some_and(Share::keeps_lists),
            content,
            client_timeout: call.client_timeout.map(Span::from),
            charges: Vec::with_capacity(route.costs.len()),
            caller,
            bot_id,
            endpoint_id,
            likeness: kind_of_order.fold(endpoint_id, |hash, part| xxh3_64_with_seed(part.as_bytes(), hash)),
            lane: 0,
            is_send_deferred: call.is_send_deferred && !places.is_empty(),
            places,
            cancels: names(&route.cancels),
            max_wait: call.max_wait.map(Span::from).or(defaults.max_wait).unwrap_or(usual_wait),
            signature_expires: signatures.filter_map(|rule| rule.expiry(&params)).min(),
            is_from_peer: false,
            nonce: None,
            tag: None,
            order_effect: self.quirks.order_effect(&key, call, &params).map(Box::new),
        };
        quote.charge(call, endpoint, &params)?;
        Ok(quote)
    }

    /// Chooses among the venues on one host: the first whose file lists the call's route, or else the first of all.
    pub fn choose<T>(
        on_host: impl Iterator<Item = T>,
        venue_of: fn(&T) -> &Arc<Venue>,
        call: &Call,
    ) -> Option<T> {
        let lists_route = |one: &T| {
            venue_of(one).quote(call, &Defaults::default()).is_ok_and(|quote| quote.unlisted.is_none())
        };
        on_host.reduce(|best, next| if !lists_route(&best) && lists_route(&next) { next } else { best })
    }
}

/// A call's method if it has one, its path or name, and the key to look its route up by.
fn locate(call: &Call) -> Result<(Option<&str>, &str, String), Error> {
    match &call.subject {
        Subject::Http { method, target } => {
            let (method, path) = (method.trim(), split_target(target).0);
            if method.is_empty() || !method.bytes().all(|b| b.is_ascii_alphabetic() || b == b'-') {
                return Err(Error::invalid(format!("`{}` is not an HTTP method", printable(method))));
            }
            Ok((Some(method), path, lookup_key(Some(method), path)))
        }
        Subject::Named(name) if name.trim().is_empty() => Err(Error::invalid("the route's name is empty")),
        Subject::Named(name) => {
            Ok((name.split_once(" /").map(|(method, _)| method), name, key_of_name(name)))
        }
        Subject::Any => Ok((None, "", String::new())),
    }
}

impl Quote {
    fn charge(&mut self, call: &Call, endpoint: &str, params: &Params<'_>) -> Result<(), Error> {
        let (venue, route) = (Arc::clone(&self.venue), Arc::clone(&self.route));
        let mut given = Vec::new();
        for (pool, cost) in &call.costs {
            given.push((index_of(&venue.pools, pool).map_err(Error::invalid)?, caller_amount(pool, *cost)?));
        }
        let is_exempt =
            |pool: &PoolRule| call.on_socket.is_some() && venue.streams.without.contains(&pool.name);
        for (at, pool) in venue.pools.iter().enumerate().filter(|(_, pool)| !is_exempt(pool)) {
            let given = given.iter().rev().find(|(pool, _)| *pool == at).map(|(_, cost)| *cost);
            let by_rule = || route.cost_in(at)?.cost(params);
            let Some(cost) = given.or_else(by_rule) else {
                if !pool.needs_route() && pool.reporting_routes().any(|name| name == route.name) {
                    let blank = Charge::new(pool, &self.caller, endpoint, &[], venue.traffic[at]);
                    self.charges.push(Charge { is_report_only: true, ..blank });
                }
                continue;
            };
            let pool = route.own_pools.iter().find(|own| own.name == pool.name).unwrap_or(pool);
            // The cost of an unlisted route is a guess, so it must not be so high that the call can never fit.
            let cost =
                if self.unlisted.is_some() && given.is_none() { cost.min(pool.limits.limit) } else { cost };
            let on_success = route.on_success.iter().position(|(pool, _)| *pool == at && given.is_none());
            let traffic = match pool.per.contains(&Scope::Endpoint) {
                // All calls to this endpoint have one priority, so there is no other priority to keep a reserve for.
                true if route.priority.is_none() => Traffic::default(),
                true => route.add_to(Traffic::default(), at, &venue.orders),
                false => venue.traffic[at],
            };
            let counters = self.counters(pool, params)?;
            let items = counters.iter().map(|(_, items)| items).sum();
            let is_constant = route.cost_in(at).is_some_and(|rule| rule.constant().is_some());
            let is_plain = on_success.is_none() && counters.len() == 1 && call.on_socket.is_none();
            // A learned cost is an inference, which must not delay a cancel or an order that may close a position.
            let may_exit = self.serves_exit && !self.is_read();
            let can_learn = pool.shows_costs(is_constant)
                && is_plain
                && !may_exit
                && !route.ignore_usage
                && !cost.is_zero();
            // An unlisted route's cost may depend on parameters that we do not know.
            let may_lower = given.is_none()
                && !route.has_user_cost
                && self.unlisted.is_none()
                && pool.limits.shape != Shape::Sliding;
            let case = can_learn.then(|| CostCase::new(endpoint, cost, may_lower));
            for (fields, share) in counters {
                let blank = Charge::new(pool, &self.caller, endpoint, &fields, traffic);
                self.charges.push(Charge { cost: cost.scale_up(share, items), case, on_success, ..blank });
            }
            self.caller.is_private |= pool.is_private();
            if let Some(field) = pool.nonce.as_ref().filter(|_| call.signed) {
                self.nonce = params.text(field).and_then(|nonce| nonce.parse().ok());
            }
        }
        if let Some(socket) = &call.on_socket {
            self.charge_socket(&venue, socket, endpoint)?;
        }
        self.choose_lane();
        Ok(())
    }

    fn charge_socket(&mut self, venue: &Venue, socket: &OnSocket, endpoint: &str) -> Result<(), Error> {
        for (name, cost) in &socket.costs {
            let (pool, traffic) = match venue.pools.iter().position(|pool| pool.name == *name) {
                Some(at) => (&venue.pools[at], venue.traffic[at]),
                None => {
                    let at = index_of(&venue.streams.pools, name).map_err(Error::invalid)?;
                    (&venue.streams.pools[at], Traffic::default().with(Priority::Cancel, Units::ZERO))
                }
            };
            let blank = Charge::new(pool, &self.caller, endpoint, &[], traffic);
            match self.charges.iter_mut().find(|charge| charge.key == blank.key) {
                Some(charge) => charge.cost += *cost,
                None => self.charges.push(Charge { cost: *cost, is_renewal: socket.is_renewal, ..blank }),
            }
            self.caller.is_private |= pool.is_private();
        }
        Ok(())
    }

    /// The fields of `call`, without its route's defaults. It must be the call that this quote was made from.
    pub(crate) fn params<'a>(&'a self, call: &'a Call) -> Params<'a> {
        Params::new(call, &[]).on_route(&self.route.name).with_account(self.caller.has_identity)
    }

    /// How long after its send the call can still arrive.
    pub(crate) fn arrival_bound(&self) -> Span {
        if self.route.is_stream { self.venue.streams.arrival_bound } else { self.venue.arrival_bound }
    }

    /// The counters of a pool that the call draws on: the values of the pool's `per_field`, each with the number of
    /// items that have them. A batch can name several instruments.
    fn counters(&self, pool: &PoolRule, params: &Params<'_>) -> Result<Vec<(Vec<String>, u64)>, Error> {
        let values_of = |field: &String| {
            let values =
                field.split('|').map(|name| params.texts(name.trim())).find(|values| !values.is_empty());
            let values = values.unwrap_or_else(|| vec![String::new()]);
            values.into_iter().map(|value| self.venue.quirks.canonical_instrument(value.to_uppercase()))
        };
        let [field] = &pool.per_field[..] else {
            let firsts = pool.per_field.iter().filter_map(|field| values_of(field).next());
            return Ok(vec![(firsts.collect(), 1)]);
        };
        let mut counters: Vec<(Vec<String>, u64)> = Vec::new();
        for value in values_of(field) {
            match counters.iter_mut().find(|(known, _)| known[0] == value) {
                Some((_, items)) => *items += 1,
                None => counters.push((vec![value], 1)),
            }
            if counters.len() > MOST_COUNTERS {
                return Err(Error::invalid(format!(
                    "the call names more than {MOST_COUNTERS} values of `{field}`"
                )));
            }
        }
        Ok(counters)
    }

    /// Sets `lane`. Calls with a nonce are admitted in the order of their nonces, not of their arrival, so each gets
    /// its own.
    pub(crate) fn choose_lane(&mut self) {
        let parts = self.keys().chain([self.priority as u64, self.serves_exit.into()]).chain(self.nonce);
        self.lane = parts.fold(self.likeness, |lane, part| xxh3_64_with_seed(&part.to_le_bytes(), lane));
    }

    pub(crate) fn cancels_any(&self, placed: &[u64]) -> bool {
        placed.iter().any(|name| self.cancels.binary_search(name).is_ok())
    }

    /// The keys of the pools that the call touches.
    pub fn keys(&self) -> impl Iterator<Item = Key> {
        self.charges.iter().map(|charge| charge.key)
    }

    /// The key of the pool that allows this call's API key only one call in flight.
    pub(crate) fn turn_key(&self) -> Option<Key> {
        self.charges.iter().find(|charge| charge.pool.nonce.is_some()).map(|charge| charge.key)
    }

    /// The circuit breaker that the call is behind. Stream calls have none: an outage of one stream host says nothing
    /// about the REST API, or about the host that a feed falls back on.
    pub(crate) fn breaker(&self, owner: Owner) -> Option<BreakerRef<'_>> {
        if self.route.is_stream {
            return None;
        }
        let by_priority = match self.priority {
            Priority::Cancel | Priority::Exit | Priority::Order => "trading",
            Priority::Account => "account",
            Priority::Market | Priority::History => "market",
        };
        let (ip, sender) = (&self.caller.ip, self.sender(owner));
        let (group, routes) = match &self.route.group {
            Some(group) => (group.as_str(), xxh3_64(group.as_bytes())),
            None => (by_priority, self.endpoint_id),
        };
        let id = xxh3_64_with_seed(ip.as_bytes(), sender ^ routes);
        let rules = self.venue.breaker.as_ref()?;
        Some(BreakerRef { id, ip, group, bot: self.bot(), route: self.route_name(), rules })
    }

    /// A hash that identifies one bot in one run of one process. A bot's stream calls get another hash than its REST
    /// calls, because they go to other hosts.
    pub(crate) fn sender(&self, owner: Owner) -> u64 {
        xxh3_64_with_seed(&owner.to_le_bytes(), self.bot_id ^ u64::from(self.route.is_stream))
    }

    /// Whether the call is refused if it costs more than a pool holds. A pool's size may be a guess at the account's
    /// tier, so a cancel or an exit is sent anyway.
    pub(crate) fn must_fit(&self) -> bool {
        !self.priority.is_urgent()
    }

    /// Checks, without the store, that the call can ever be admitted.
    pub fn check_fits(&self) -> Result<(), Error> {
        (self.charges.iter().filter(|_| self.must_fit()))
            .try_for_each(|charge| charge.pool.largest().map_or(Ok(()), |most| charge.check_fits(most)))
    }

    /// Whether the call's key may have only one call in flight, so that the call must be signed after its wait.
    pub fn has_nonce_order(&self) -> bool {
        self.turn_key().is_some()
    }

    /// The call's priority.
    pub fn priority(&self) -> Priority {
        self.priority
    }

    /// Whether the call is a cancel, an exit, a possible exit, or a read that an exit needs. Only evidence may delay
    /// such a call: a budget that is spent, or a limit that the venue has stated.
    pub fn serves_exit(&self) -> bool {
        self.serves_exit
    }

    /// Whether the bot's own limiter should still pace the call. That is so for a read on a pool that reports no usage
    /// and punishes a breach with a ban.
    pub fn keeps_own_pace(&self) -> bool {
        let is_blind = |charge: &Charge| charge.pool.bans && !charge.pool.reports();
        self.venue.pace == Pace::Own && self.is_read() && self.charges.iter().any(is_blind)
    }

    /// Whether the call is anything but an order, an exit or a cancel.
    pub fn is_read(&self) -> bool {
        !self.priority.trades()
    }

    /// Lets the call wait no longer than this.
    pub fn limit_wait(&mut self, wait: Span) {
        self.max_wait = self.max_wait.min(wait);
    }

    /// The name of the bot that makes the call.
    pub fn bot(&self) -> &str {
        &self.caller.bot
    }

    /// The route's name, or the method and path of an unlisted call. Safe to log.
    pub fn route_name(&self) -> &str {
        self.unlisted.as_deref().unwrap_or(&self.route.name)
    }
}
