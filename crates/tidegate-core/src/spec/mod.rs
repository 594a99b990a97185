//! Reads a venue file, with all its overrides, into the rules by which calls are priced and replies are classified.

pub(crate) mod abilities;
pub(crate) mod access;
pub(crate) mod aliases;
pub(crate) mod built_in;
pub(crate) mod clients;
mod credentials;
pub(crate) mod define;
pub(crate) mod document;
pub(crate) mod expr;
pub(crate) mod fields;
pub(crate) mod identity;
pub(crate) mod orders;
pub(crate) mod outline;
pub(crate) mod pool_reports;
pub(crate) mod pools;
pub(crate) mod probes;
pub(crate) mod quirks;
pub(crate) mod replies;
pub(crate) mod reply_rule;
pub(crate) mod route_table;
pub(crate) mod routes;
pub(crate) mod share;
pub(crate) mod signature;
pub(crate) mod streams;

use std::sync::Arc;

use http::HeaderName;

use self::access::{Access, Answers};
use self::clients::Clients;
use self::document::{Node, Value};
use self::expr::CostRule;
use self::identity::{Accounts, Identity, checked_name, proxy_label};
use self::pools::PoolRule;
use self::quirks::Quirks;
use self::replies::ReplyRules;
use self::route_table::RouteTable;
use self::routes::Route;
use self::signature::SignatureRule;
use self::streams::StreamRules;
use crate::ledger::Traffic;
use crate::values::names::named;
use crate::values::{CircuitRules, Error, Span, Units};

const KEYS: &[&str] = &[
    "name",
    "title",
    "extends",
    "aliases",
    "budget",
    "hosts",
    "key_header",
    "identity",
    "arrival_bound",
    "pools",
    "routes",
    "unlisted",
    "reply",
    "ban",
    "signature",
    "answers",
    "breaker",
    "orders",
    "streams",
    "clients",
    "upstream",
    "tier",
    "accounts",
    "ip",
    "target",
    "pace",
    "proxy",
    "source_address",
    "ca_file",
];
/// The keys that the top of a config file sets for every venue.
pub(crate) const SHARED_KEYS: &[&str] = &["ip", "target", "pace", "proxy", "source_address", "ca_file"];

/// One venue, ready to price calls and read replies.
#[derive(Debug)]
pub struct Venue {
    /// The venue's canonical name.
    pub name: String,
    /// The name under which the venue's state is kept. Venues that share their limits have the same one.
    pub budget: String,
    /// How a gateway connects to the venue.
    pub access: Access,
    /// The bodies with which a gateway answers in the venue's place.
    pub answers: Answers,
    /// How the venue's orders are described and looked up.
    pub orders: orders::OrderRules,
    /// What is known of the libraries that call the venue.
    pub clients: Clients,
    /// How long after its send a call can still arrive.
    pub(crate) arrival_bound: Span,
    pub(crate) pools: Vec<Arc<PoolRule>>,
    /// For each pool, the priorities and typical costs of the calls that draw on it.
    pub(crate) traffic: Vec<Traffic>,
    pub(crate) routes: RouteTable,
    pub(crate) any_route: Arc<Route>,
    pub(crate) replies: ReplyRules,
    pub(crate) streams: StreamRules,
    pub(crate) identity: Identity,
    pub(crate) signatures: Vec<SignatureRule>,
    /// `None` if the breakers are switched off.
    pub(crate) breaker: Option<CircuitRules>,
    pub(crate) quirks: &'static dyn Quirks,
    pub(crate) accounts: Accounts,
    /// The user's label for the IP address that calls are sent from, or one derived from the proxy.
    pub(crate) ip: Option<String>,
    pub(crate) pace: Pace,
    source: Source,
}

/// How fast a bot may read from a pool that reports no usage and punishes a breach with a ban.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pace {
    /// No faster than the bot's own limiter allowed.
    Own,
    Full,
}

named!(Pace, "pace", { Own => "own", Full => "full" });

/// The tree that a venue was read from. It is left out of debug output, as it may hold a proxy's password.
struct Source(Node);

impl std::fmt::Debug for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("..")
    }
}

impl Venue {
    pub(crate) fn read(node: Node, quirks: &'static dyn Quirks) -> Result<Venue, Error> {
        check_keys(&node)?;
        node.read("title", Node::text)?;
        node.read("target", Node::fraction)?;
        pools::check_tier(&node)?;
        let name = plain_name(node.require("name", "\"my-exchange\"")?)?;
        let pools = node.read_entries("pools", |pool| PoolRule::read_for_rest(pool, &node).map(Arc::new))?;
        let routes = RouteTable::read(&node, &pools)?;
        pool_reports::check_routes(&node, &routes)?;
        let streams = StreamRules::read(&node, &pools, &routes)?;
        let free = |at| (at, CostRule::fixed(Units::ZERO));
        let touched_by_any = (0..pools.len()).filter(|at| !pools[*at].needs_route()).map(free).collect();
        let ip =
            |node: &Node| checked_name("IP", node.text()?).map(str::to_lowercase).map_err(|e| node.error(e));
        let signatures = node.read_items("signature", SignatureRule::read)?;
        let orders = node.read("orders", |orders| orders::OrderRules::read(orders, &routes, &signatures))?;
        let orders = orders.unwrap_or_default();
        let traffic = |at: usize| {
            let all =
                routes.listed.iter().fold(Traffic::default(), |sum, route| route.add_to(sum, at, &orders));
            let price = routes.listed.iter().filter_map(|route| route.cost_of_price(at)).min();
            price.map_or(all, |cost| all.with_price(cost, &pools[at].limits))
        };
        Ok(Venue {
            budget: node.read("budget", plain_name)?.unwrap_or_else(|| name.clone()),
            clients: Clients::read(&node, &name, &routes, &orders, &signatures)?,
            name,
            access: Access::read(&node)?,
            answers: node.read("answers", Answers::read)?.unwrap_or_default(),
            arrival_bound: node.read("arrival_bound", Node::positive_duration)?.unwrap_or(Span::secs(5)),
            traffic: (0..pools.len()).map(traffic).collect(),
            any_route: Arc::new(Route { costs: touched_by_any, ..Route::default() }),
            replies: ReplyRules::read(&node, &[&pools[..], &streams.pools].concat(), &routes)?,
            streams,
            identity: Identity::read(&node)?,
            signatures,
            orders,
            breaker: node.get("breaker").map_or(Ok(Some(CircuitRules::for_routes())), read_breaker)?,
            quirks,
            accounts: Accounts::read(&node)?,
            ip: node.read("ip", ip)?,
            pace: node.read("pace", Node::parsed)?.unwrap_or(Pace::Own),
            routes,
            pools,
            source: Source(node),
        })
    }

    /// The name of the ledger for this venue at its host: live, test and overridden hosts each have their own.
    pub fn ledger_name(&self) -> String {
        self.access.ledger_name(&self.budget)
    }

    /// Whether a request that ccxt signs will expire, so that an order which is not found afterwards was never placed.
    pub fn ccxt_requests_expire(&self) -> bool {
        self.clients.ccxt.deadline.is_some()
            || self.signatures.iter().any(|rule| rule.deadline_field().is_none())
    }

    /// Whether the venue's file says where a reply has its error code, so that an error inside a 200 is recognised.
    pub fn reads_error_codes(&self) -> bool {
        self.replies.expects_json()
    }

    /// The label of the IP address that calls are sent from, if it has one.
    pub fn ip_label(&self) -> Option<&str> {
        self.ip.as_deref()
    }

    /// The same venue, as it is called by a process with another label.
    #[must_use]
    pub fn with_ip_label(self, ip: Option<String>) -> Venue {
        Venue { ip, ..self }
    }

    /// Labels the IP address after the venue's `proxy`, unless the user has given a label. It is for frontends that
    /// connect through that proxy.
    #[must_use]
    pub fn through_its_proxy(self) -> Venue {
        let by_proxy = self.access.proxy.as_ref().map(|url| proxy_label(&url.to_string()));
        Venue { ip: self.ip.or(by_proxy), ..self }
    }

    /// The request header that every signed call has, if the venue's file names one and has no `identity`.
    pub fn key_header(&self) -> Option<&HeaderName> {
        self.identity.key_header.as_ref().filter(|_| self.identity.sources.is_empty())
    }

    /// The request headers that a frontend must add to a call, because pricing reads them.
    pub fn request_headers(&self) -> impl Iterator<Item = &str> {
        let signed = self.signatures.iter().flat_map(SignatureRule::fields);
        self.identity.headers().chain(signed.filter_map(|field| Some(fields::header_of(field)?.0)))
    }
}

pub(crate) fn check_keys(venue: &Node) -> Result<(), Error> {
    venue.only_or_built_in(KEYS, &["quirks"])
}

/// `breaker = false`, or a table of thresholds.
fn read_breaker(node: &Node) -> Result<Option<CircuitRules>, Error> {
    let usual = CircuitRules::for_routes();
    if let Value::Scalar(_) = node.value {
        return Ok(node.flag()?.then_some(usual));
    }
    node.only(&["failures", "successes", "probes", "probe_interval", "open_for", "longest"])?;
    let count = |key| node.read(key, |count| count.convert("a whole number", |text| text.parse().ok()));
    let rules = CircuitRules {
        failures: count("failures")?.unwrap_or(usual.failures),
        successes: count("successes")?.unwrap_or(usual.successes),
        probes: count("probes")?.unwrap_or(usual.probes),
        probe_interval: node.read("probe_interval", Node::duration)?.unwrap_or(usual.probe_interval),
        open_for: node.read("open_for", Node::duration)?.unwrap_or(usual.open_for),
        longest: node.read("longest", Node::duration)?.unwrap_or(usual.longest),
        ..usual
    };
    rules.check().map(Some).map_err(|error| node.error(error))
}

/// Reads a name that is safe to put in a URL, such as a venue's.
pub(crate) fn plain_name(node: &Node) -> Result<String, Error> {
    node.convert("a name of 1 to 64 ASCII letters, digits, dots or dashes", |text| {
        let is_plain = text.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_.".contains(&b));
        (is_plain && (1..=64).contains(&text.len())).then(|| text.to_ascii_lowercase().replace('_', "-"))
    })
}
