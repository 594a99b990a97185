//! Finds a call's route.

use std::collections::HashMap;
use std::sync::Arc;

use percent_encoding::percent_decode_str;

use super::document::Node;
use super::fields::Fields;
use super::pools::PoolRule;
use super::routes::Route;
use crate::values::Error;
use crate::values::names::{same, suggest};

#[derive(Debug)]
pub(crate) struct RouteTable {
    pub(crate) listed: Vec<Arc<Route>>,
    /// The routes at each method and path. Those with the most tests come first.
    exact: HashMap<String, Vec<Arc<Route>>>,
    /// Routes with wildcards, each with whether it is in `[routes]`. Those come before `[unlisted]`, and longer ones
    /// first.
    patterns: Vec<(String, Arc<Route>, bool)>,
    fallback: Arc<Route>,
}

impl RouteTable {
    pub(super) fn read(venue: &Node, pools: &[Arc<PoolRule>]) -> Result<RouteTable, Error> {
        let (mut listed, mut patterns) = (Vec::new(), Vec::new());
        let mut exact: HashMap<String, Vec<Arc<Route>>> = HashMap::new();
        for (section, is_listed) in [("routes", true), ("unlisted", false)] {
            for node in venue.entries_of(section)? {
                let route = Arc::new(Route::read(node, pools, venue)?);
                let key = key_of_name(&route.name);
                listed.extend(is_listed.then(|| Arc::clone(&route)));
                if key.contains(['*', '{']) || !is_listed {
                    patterns.push((key, route, is_listed));
                    continue;
                }
                let siblings = exact.entry(key).or_default();
                if let Some(other) = siblings.iter().find(|other| other.selector == route.selector) {
                    let name = &other.name;
                    return Err(
                        node.error(format!("this is the same route as \"{name}\"; spell it that way"))
                    );
                }
                siblings.push(route);
                siblings.sort_by_key(|route| std::cmp::Reverse(route.selector.0.len()));
            }
        }
        patterns.sort_by_key(|(_, route, is_listed)| (!is_listed, std::cmp::Reverse(route.name.len())));
        Ok(RouteTable { fallback: Arc::new(Route::fallback(&listed, pools)), listed, exact, patterns })
    }

    /// A listed route's name as the file spells it, from the spelling `given` at `node`.
    pub(super) fn listed_name(&self, given: &str, node: &Node) -> Result<String, Error> {
        let names = || self.listed.iter().map(|route| route.name.as_str());
        let known = names().find(|known| same(known, given)).map(str::to_owned);
        known.ok_or_else(|| node.error(format!("no route has this name; {}", suggest(given, names()))))
    }

    /// The route for a call, and whether it is a listed one.
    pub(crate) fn find(&self, key: &str, fields: &dyn Fields) -> (&Arc<Route>, bool) {
        let is_chosen = |route: &Route| route.selector.holds(fields);
        if let Some(route) = self.exact.get(key).into_iter().flatten().find(|route| is_chosen(route)) {
            return (route, true);
        }
        let pattern = self.patterns.iter().find(|(pattern, route, _)| fits(pattern, key) && is_chosen(route));
        // A venue that lists no routes means to charge every call alike.
        pattern.map_or((&self.fallback, self.listed.is_empty()), |(_, route, is_listed)| (route, *is_listed))
    }
}

/// Normalises a method and a path for look-up: lower case, percent-decoded, and with no empty segments.
pub(crate) fn lookup_key(method: Option<&str>, path: &str) -> String {
    let mut key = String::with_capacity(path.len() + 8);
    match method {
        Some(method) => {
            key.extend([method, " "]);
            let decoded = percent_decode_str(path).decode_utf8_lossy();
            for segment in decoded.split('/').filter(|segment| !segment.is_empty()) {
                key.extend(["/", segment]);
            }
        }
        None => key.push_str(path.trim()),
    }
    key.make_ascii_lowercase();
    key
}

pub(crate) fn key_of_name(name: &str) -> String {
    let name = name.split('?').next().unwrap_or(name);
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
