//! The `[routes]` and `[unlisted]` of a venue's file, and finding a call's route among them.

use std::collections::HashMap;
use std::sync::Arc;

use percent_encoding::percent_decode_str;

use super::pools::{PoolRule, index_of};
use super::rule::{Cases, CostRule, Sum};
use super::rule_syntax::{cost_rule, priority_rule};
use crate::call::Priority;
use crate::document::{Node, Value};
use crate::error::Error;
use crate::units::Units;

const KEYS: &[&str] = &[
    "priority",
    "mutating",
    "cost",
    "on_success",
    "defaults",
    "places",
    "cancels",
    "items",
    "time",
    "ignore_usage",
];
const METHODS: &[&str] = &["get", "post", "put", "delete", "patch", "head", "options", "*"];

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Route {
    /// `GET /api/v3/depth`, or a plain name.
    pub(crate) name: String,
    /// Left out, these two follow the call's method.
    pub(crate) priority: Option<Cases<Priority>>,
    pub(crate) mutating: Option<bool>,
    /// By the pool's index in its venue.
    pub(crate) costs: Vec<(usize, CostRule)>,
    pub(crate) on_success: Vec<(usize, CostRule)>,
    pub(crate) defaults: Vec<(String, String)>,
    /// The fields by which a cancel can name the order that this call places.
    pub(crate) places: Vec<String>,
    /// The fields by which this call names the orders that it cancels.
    pub(crate) cancels: Vec<String>,
    /// Where the reply has its items' results.
    pub(crate) items: Vec<String>,
    /// Where the reply has the venue's time.
    pub(crate) time: Option<String>,
    pub(crate) ignore_usage: bool,
}

impl Route {
    pub(super) fn read(node: &Node, pools: &[Arc<PoolRule>]) -> Result<Route, Error> {
        node.only(KEYS)?;
        let one_of_each =
            || (0..pools.len()).map(|pool| (pool, Cases::always(Some(Sum::Number(Units::ONE))))).collect();
        let defaults =
            node.entries_of("defaults")?.iter().map(|entry| Ok((entry.name.clone(), entry.string()?)));
        let route = Route {
            name: route_name(node)?,
            priority: node.read("priority", priority_rule)?,
            mutating: node.read("mutating", Node::flag)?,
            costs: node.read("cost", |cost| costs(cost, pools))?.unwrap_or_else(one_of_each),
            on_success: node.read("on_success", |cost| costs(cost, pools))?.unwrap_or_default(),
            defaults: defaults.collect::<Result<_, Error>>()?,
            places: node.strings_of("places")?,
            cancels: node.strings_of("cancels")?,
            items: node.strings_of("items")?,
            time: node.read("time", Node::string)?,
            ignore_usage: node.read("ignore_usage", Node::flag)?.unwrap_or(false),
        };
        match route.on_success.iter().find(|(pool, _)| route.costs.iter().all(|(charged, _)| charged != pool))
        {
            Some((pool, _)) => {
                Err(node.error(format!("`on_success` names `{}`; give it a `cost` too", pools[*pool].name)))
            }
            None => Ok(route),
        }
    }

    /// For a call that matches nothing: in each pool, the most that any listed route costs.
    fn dearest(listed: &[Arc<Route>], pools: &[Arc<PoolRule>]) -> Route {
        let cost_in = |pool: usize| {
            let rules = listed.iter().flat_map(|route| &route.costs).filter(|(charged, _)| *charged == pool);
            let dearest = rules.filter_map(|(_, rule)| rule.dearest()).max().unwrap_or_default();
            Cases::always(Some(Sum::Number(dearest.max(Units::ONE).min(pools[pool].terms.limit))))
        };
        Route { costs: (0..pools.len()).map(|pool| (pool, cost_in(pool))).collect(), ..Route::default() }
    }

    /// The highest priority that the route can give a call.
    pub(super) fn top_priority(&self) -> Priority {
        let by_method =
            || default_priority(default_mutating(self.name.split_once(" /").map(|(method, _)| method), None));
        self.priority.as_ref().and_then(|cases| cases.results().copied().min()).unwrap_or_else(by_method)
    }
}

/// Whether a call changes something, where its route does not say.
pub(super) fn default_mutating(method: Option<&str>, priority: Option<Priority>) -> bool {
    match method {
        Some(method) => !["GET", "HEAD", "OPTIONS"].iter().any(|safe| safe.eq_ignore_ascii_case(method)),
        None => priority.is_some_and(Priority::trades),
    }
}

pub(super) fn default_priority(mutating: bool) -> Priority {
    if mutating { Priority::Account } else { Priority::Market }
}

fn route_name(node: &Node) -> Result<String, Error> {
    let name = node.name.trim();
    match name.split_once(char::is_whitespace).map(|(method, path)| (method, path.trim_start())) {
        _ if name.is_empty() || name.contains(char::is_control) => {
            Err(node.error("a route needs a printable name"))
        }
        _ if name.starts_with('/') => Err(node.error(format!("put the method first, as in \"GET {name}\""))),
        _ if name.contains('?') => Err(node.error("leave the query out; costs can follow its parameters")),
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

fn costs(node: &Node, pools: &[Arc<PoolRule>]) -> Result<Vec<(usize, CostRule)>, Error> {
    let mut costs = match (&node.value, pools) {
        (Value::Table(entries), _) => (entries.iter())
            .map(|entry| {
                Ok((index_of(pools, &entry.name).map_err(|problem| entry.error(problem))?, cost_rule(entry)?))
            })
            .collect::<Result<_, Error>>()?,
        (_, [_]) => vec![(0, cost_rule(node)?)],
        _ => return Err(node.error("say which pool is charged, as in `{ weight = 5 }`")),
    };
    costs.sort_by_key(|(pool, _)| *pool);
    Ok(costs)
}

/// The form in which a route and the calls to it are equal: lower case, decoded, with no empty segments.
pub(super) fn lookup_key(method: Option<&str>, path: &str) -> String {
    let mut key = String::with_capacity(path.len() + 8);
    match method {
        Some(method) => {
            key.extend([method, " "]);
            let decoded = percent_decode_str(path).decode_utf8_lossy();
            key.extend(
                decoded.split('/').filter(|segment| !segment.is_empty()).flat_map(|segment| ["/", segment]),
            );
        }
        None => key.push_str(path.trim()),
    }
    key.make_ascii_lowercase();
    key
}

pub(super) fn key_of_name(name: &str) -> String {
    match name.trim().split_once(' ') {
        Some((method, path)) if path.trim_start().starts_with('/') => {
            lookup_key(Some(method), path.trim_start())
        }
        _ => lookup_key(None, name),
    }
}

/// `*` is any method, or the rest of a path; `{name}` is any one segment.
fn fits(pattern: &str, key: &str) -> bool {
    let (mut wanted, mut given) = (pattern.split('/'), key.split('/'));
    loop {
        match (wanted.next(), given.next()) {
            (None, None) | (Some("*"), _) => return true,
            (Some("* "), Some(method)) if method.ends_with(' ') => {}
            (Some(part), Some(segment)) if part == segment || part.starts_with('{') => {}
            _ => return false,
        }
    }
}

#[derive(Debug)]
pub(crate) struct Routes {
    pub(crate) listed: Vec<Arc<Route>>,
    exact: HashMap<String, Arc<Route>>,
    /// Each with whether it is listed. Listed ones come first, and within each kind the longest.
    patterns: Vec<(String, Arc<Route>, bool)>,
    fallback: Arc<Route>,
}

impl Routes {
    pub(super) fn read(venue: &Node, pools: &[Arc<PoolRule>]) -> Result<Routes, Error> {
        let (mut listed, mut exact, mut patterns) = (Vec::new(), HashMap::new(), Vec::new());
        for (section, is_listed) in [("routes", true), ("unlisted", false)] {
            for node in venue.entries_of(section)? {
                let route = Arc::new(Route::read(node, pools)?);
                let key = key_of_name(&route.name);
                listed.extend(is_listed.then(|| Arc::clone(&route)));
                if key.contains(['*', '{']) || !is_listed {
                    patterns.push((key, route, is_listed));
                } else if let Some(twin) = exact.insert(key, route) {
                    return Err(
                        node.error(format!("this is the same route as \"{}\"; spell it that way", twin.name))
                    );
                }
            }
        }
        patterns.sort_by_key(|(key, _, is_listed)| (!is_listed, std::cmp::Reverse(key.len())));
        Ok(Routes { fallback: Arc::new(Route::dearest(&listed, pools)), listed, exact, patterns })
    }

    /// The route for a call, and whether it is a listed one.
    pub(super) fn find(&self, key: &str) -> (&Arc<Route>, bool) {
        if let Some(route) = self.exact.get(key) {
            return (route, true);
        }
        let pattern = self.patterns.iter().find(|(pattern, ..)| fits(pattern, key));
        // A venue that lists no routes means to charge every call alike.
        pattern.map_or((&self.fallback, self.listed.is_empty()), |(_, route, is_listed)| (route, *is_listed))
    }
}
