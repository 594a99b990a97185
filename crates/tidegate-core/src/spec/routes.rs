//! Reads one entry of the `[routes]` or `[unlisted]` of a venue file.

use std::sync::Arc;

use super::document::{Node, Value};
use super::expr::parse::{cost_rule, flag_rule, priority_rule};
use super::expr::{Cases, Condition, CostRule, Test};
use super::orders::OrderRules;
use super::pools::{PoolRule, Scope, index_of};
use super::share::Share;
use crate::ledger::Traffic;
use crate::values::{Error, Priority, Units};

const KEYS: &[&str] = &[
    "priority",
    "mutating",
    "serves_exits",
    "cost",
    "on_success",
    "defaults",
    "places",
    "cancels",
    "book",
    "items",
    "time",
    "ignore_usage",
    "plain_reply",
    "group",
    "share",
    "limit",
    "period",
    "per_field",
];
const METHODS: &[&str] = &["get", "post", "put", "delete", "patch", "head", "options", "*"];

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Route {
    /// `GET /api/v3/depth`, or a plain name.
    pub(crate) name: String,
    /// The condition after a `?` in the name, which chooses among the routes at one path.
    pub(super) selector: Condition,
    /// If `priority` or `mutating` is `None`, it is decided by the call's method.
    pub(crate) priority: Option<Cases<Priority>>,
    pub(crate) mutating: Option<bool>,
    /// Overrides whether an exit may depend on a call, which otherwise follows from its priority.
    pub(crate) serves_exits: Option<Cases<bool>>,
    /// The cost in each pool, by the pool's index in the venue.
    pub(crate) costs: Vec<(usize, CostRule)>,
    /// Whether the user wrote any of the costs, in which case no usage report may lower them.
    pub(crate) has_user_cost: bool,
    pub(crate) on_success: Vec<(usize, CostRule)>,
    pub(crate) defaults: Vec<(String, String)>,
    /// The fields by which a cancel can name the order that this call places.
    pub(crate) places: Vec<String>,
    /// The fields by which this call names the orders that it cancels.
    pub(crate) cancels: Vec<String>,
    /// Which of an instrument's order books the call concerns, if it has several: a fixed word, or the field that names
    /// it.
    pub(crate) book: Option<String>,
    /// Where the reply has its items' results.
    pub(crate) items: Vec<String>,
    /// Where the reply has the venue's time.
    pub(crate) time: Option<String>,
    pub(crate) ignore_usage: bool,
    /// Whether the reply may be something other than JSON in the venue's usual form.
    pub(crate) plain_reply: bool,
    /// The name of a circuit breaker that the route shares with others.
    pub(crate) group: Option<String>,
    pub(crate) share: Option<Share>,
    /// Whether the route stands for a dial, a subscription or the like, and not for a REST call.
    pub(crate) is_stream: bool,
    /// The pools that are counted per endpoint, with this endpoint's own limits.
    pub(crate) own_pools: Vec<Arc<PoolRule>>,
}

impl Route {
    pub(super) fn read(node: &Node, pools: &[Arc<PoolRule>], venue: &Node) -> Result<Route, Error> {
        node.only(KEYS)?;
        let one_of_each = || (0..pools.len()).map(|pool| (pool, CostRule::fixed(Units::ONE))).collect();
        let mut route = Route {
            name: route_name(node)?,
            selector: selector(node)?,
            priority: node.read("priority", priority_rule)?,
            mutating: node.read("mutating", Node::flag)?,
            serves_exits: node.read("serves_exits", flag_rule)?,
            costs: node.read("cost", |cost| costs(cost, pools))?.unwrap_or_else(one_of_each),
            has_user_cost: is_by_user(node.get("cost").unwrap_or(node)),
            on_success: node.read("on_success", |cost| costs(cost, pools))?.unwrap_or_default(),
            defaults: node.read_entries("defaults", |entry| Ok((entry.name.clone(), entry.string()?)))?,
            places: node.strings_of("places")?,
            cancels: node.strings_of("cancels")?,
            book: node.read("book", Node::string)?,
            items: node.strings_of("items")?,
            time: node.read("time", Node::string)?,
            ignore_usage: node.read("ignore_usage", Node::flag)?.unwrap_or(false),
            plain_reply: node.read("plain_reply", Node::flag)?.unwrap_or(false),
            group: node.read("group", super::plain_name)?,
            share: node.read("share", Share::read)?,
            is_stream: false,
            own_pools: Vec::new(),
        };
        route.own_pools = own_pools(node, route.costs.iter().map(|(at, _)| &*pools[*at]), venue)?;
        if let Some((at, _)) = route.on_success.iter().find(|(at, _)| route.cost_in(*at).is_none()) {
            return Err(node.error(format!("`on_success` names `{}`; give it a `cost` too", pools[*at].name)));
        }
        Ok(route)
    }

    pub(crate) fn cost_in(&self, pool: usize) -> Option<&CostRule> {
        self.costs.iter().find(|(charged, _)| *charged == pool).map(|(_, rule)| rule)
    }

    /// The route of something done on a socket that has no REST equivalent, such as a dial or a subscription.
    pub(crate) fn for_stream(name: &str) -> Route {
        let name = name.to_owned();
        Route { name, mutating: Some(false), plain_reply: true, is_stream: true, ..Route::default() }
    }

    /// The route for a call that matches no other. In each pool it costs as much as the most costly listed route.
    pub(super) fn fallback(listed: &[Arc<Route>], pools: &[Arc<PoolRule>]) -> Route {
        let cost_in = |pool: usize| {
            let highest =
                listed.iter().filter_map(|route| route.cost_in(pool)?.highest()).max().unwrap_or_default();
            CostRule::fixed(highest.max(Units::ONE).min(pools[pool].limits.limit))
        };
        Route { costs: (0..pools.len()).map(|pool| (pool, cost_in(pool))).collect(), ..Route::default() }
    }

    /// The priority of the route's calls, if the file gives none.
    pub(super) fn priority_by_method(&self, orders: &OrderRules) -> Priority {
        let method = self.name.split_once(" /").map(|(method, _)| method);
        self.priority_by_path(&self.name.to_ascii_lowercase(), orders)
            .unwrap_or_else(|| default_priority(default_mutating(method, None)))
    }

    /// Guesses from its lookup key whether a call is a cancel, so that it does not wait behind reads. There is no guess
    /// if the file gives a priority, or shows that the route is a read or places orders.
    pub(crate) fn priority_by_path(&self, key: &str, orders: &OrderRules) -> Option<Priority> {
        if self.priority.is_some() || self.mutating == Some(false) || orders.placement(&self.name).is_some() {
            return None;
        }
        let deletes_an_order = key.starts_with("delete /") && key.contains("order");
        (deletes_an_order || (key.starts_with("post /") && key.contains("cancel")))
            .then_some(Priority::Cancel)
    }

    /// The typical cost in a pool, if the route can read a price that an exit needs.
    pub(super) fn cost_of_price(&self, pool: usize) -> Option<Units> {
        let serves_exit = self.serves_exits.as_ref()?.results().any(|serves| *serves);
        let is_price = self.priority.as_ref()?.results().any(|priority| priority.is_price(serves_exit));
        self.cost_in(pool).filter(|_| is_price).map(CostRule::typical)
    }

    /// Adds this route's priorities and typical cost to the traffic of one pool.
    pub(crate) fn add_to(&self, traffic: Traffic, pool: usize, orders: &OrderRules) -> Traffic {
        let Some(rule) = self.cost_in(pool) else { return traffic };
        let by_method = self.priority.is_none().then(|| self.priority_by_method(orders));
        let by_rule = self.priority.iter().flat_map(|cases| cases.results().copied());
        let priorities =
            by_rule.chain(by_method).chain(orders.can_exit_at(&self.name).then_some(Priority::Exit));
        let cost = rule.typical();
        priorities.fold(traffic, |traffic, priority| traffic.with(priority, cost))
    }
}

/// Whether a call changes something, where its route does not say.
pub(crate) fn default_mutating(method: Option<&str>, priority: Option<Priority>) -> bool {
    match method {
        Some(method) => !["GET", "HEAD", "OPTIONS"].iter().any(|safe| safe.eq_ignore_ascii_case(method)),
        None => priority.is_some_and(Priority::trades),
    }
}

pub(crate) fn default_priority(mutating: bool) -> Priority {
    if mutating { Priority::Account } else { Priority::Market }
}

/// Applies a route's own `limit`, `period` and `per_field` to copies of the pools that are counted per endpoint.
fn own_pools<'a>(
    route: &Node,
    charged: impl Iterator<Item = &'a PoolRule>,
    venue: &Node,
) -> Result<Vec<Arc<PoolRule>>, Error> {
    let restated: Vec<&Node> =
        ["limit", "period", "per_field"].iter().filter_map(|key| route.get(key)).collect();
    let Some(first) = restated.first() else { return Ok(Vec::new()) };
    let nodes = charged
        .filter(|pool| pool.per.contains(&Scope::Endpoint))
        .filter_map(|pool| venue.get("pools")?.get(&pool.name));
    let mut nodes: Vec<Node> = nodes.cloned().collect();
    if nodes.is_empty() {
        return Err(first
            .error("this route draws on no pool with `per = \"endpoint\"`; set this on the pool instead"));
    }
    for figure in restated {
        if let Value::Table(_) = figure.value {
            figure.only(&nodes.iter().map(|pool| pool.name.as_str()).collect::<Vec<_>>())?;
        }
        for pool in &mut nodes {
            // A table gives each pool its own figure.
            let own = if let Value::Table(_) = figure.value { figure.get(&pool.name) } else { Some(figure) };
            if let Some(mut own) = own.cloned() {
                own.name.clone_from(&figure.name);
                // Only a figure from another, user-written file counts as an override, which no tier or header may
                // raise.
                if own.is_built_in() || pool.get(&figure.name).is_some_and(|usual| usual.file() == own.file())
                {
                    pool.take(&figure.name);
                }
                pool.set(own);
            }
        }
    }
    nodes.iter().map(|pool| PoolRule::read(pool, venue).map(Arc::new)).collect()
}

fn is_by_user(cost: &Node) -> bool {
    !cost.is_built_in() || cost.entries().is_ok_and(|entries| entries.iter().any(is_by_user))
}

fn route_name(node: &Node) -> Result<String, Error> {
    let name = node.name.trim();
    match name.split_once(char::is_whitespace).map(|(method, path)| (method, path.trim_start())) {
        _ if name.is_empty() || name.contains(char::is_control) => {
            Err(node.error("a route needs a printable name"))
        }
        _ if name.starts_with('/') => Err(node.error(format!("put the method first, as in \"GET {name}\""))),
        Some((method, path)) if METHODS.contains(&method.to_ascii_lowercase().as_str()) => {
            match path.starts_with('/') {
                true => Ok(format!("{} {path}", method.to_ascii_uppercase())),
                false => Err(node.error(format!("a path starts with a slash, as in \"{method} /{path}\""))),
            }
        }
        Some((_, path)) if path.starts_with('/') => {
            Err(node.error("the method must be GET, POST, PUT, DELETE, PATCH, HEAD, OPTIONS or *"))
        }
        _ => Ok(name.to_owned()),
    }
}

/// A field with no value is refused, because it is more likely a pasted query than a test.
fn selector(node: &Node) -> Result<Condition, Error> {
    let Some((_, text)) = node.name.split_once('?') else { return Ok(Condition::default()) };
    let hint = "after a `?` come the fields that choose this route, as in \"POST /info?type=l2Book\"";
    let has_values = |condition: &Condition| !condition.0.iter().any(|test| matches!(test, Test::Set(_)));
    text.parse().ok().filter(has_values).ok_or_else(|| node.error(hint))
}

fn costs(node: &Node, pools: &[Arc<PoolRule>]) -> Result<Vec<(usize, CostRule)>, Error> {
    let cost =
        |entry: &Node| Ok((index_of(pools, &entry.name).map_err(|e| entry.error(e))?, cost_rule(entry)?));
    let mut costs = match (&node.value, pools) {
        (Value::Table(entries), _) => entries.iter().map(cost).collect::<Result<_, Error>>()?,
        (_, [_]) => vec![(0, cost_rule(node)?)],
        _ => return Err(node.error("say which pool is charged, as in `{ weight = 5 }`")),
    };
    costs.sort_by_key(|(pool, _)| *pool);
    Ok(costs)
}
