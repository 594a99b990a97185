//! Lets code define pools and routes. A definition becomes the same tree as a file does, and is checked by the same
//! rules.

use std::time::Duration;

use super::document::Node;
use super::pools::PoolRule;
use super::{Venue, routes};
use crate::values::names::same;
use crate::values::{Error, Priority, Span};

/// A budget. Unless told otherwise it is counted once for the whole IP.
#[derive(Clone, Debug)]
#[must_use]
pub struct Pool {
    node: Node,
    per: Vec<&'static str>,
    per_field: Vec<String>,
}

impl Pool {
    /// `limit` in each `period`, in windows that start at whole multiples of it on the venue's clock.
    pub fn fixed(limit: impl Into<f64>, period: Duration) -> Pool {
        Pool::new("fixed", limit.into()).with("period", millis(period))
    }

    /// `limit` in any stretch of `period`. The safe choice when the shape is not known.
    pub fn sliding(limit: impl Into<f64>, period: Duration) -> Pool {
        Pool::new("sliding", limit.into()).with("period", millis(period))
    }

    /// A burst of `capacity`, of which `refill` comes back in each `period`.
    pub fn bucket(capacity: impl Into<f64>, refill: impl Into<f64>, period: Duration) -> Pool {
        Pool::new("bucket", capacity.into()).with("refill", refill.into()).with("period", millis(period))
    }

    /// An allowance that time does not refill; only a report does.
    pub fn quota(limit: impl Into<f64>) -> Pool {
        Pool::new("quota", limit.into())
    }

    fn new(shape: &str, limit: f64) -> Pool {
        let node = Node::table("", [Node::scalar("shape", shape), Node::scalar("limit", limit)]);
        Pool { node, per: vec!["ip"], per_field: Vec::new() }
    }

    fn with(mut self, key: &str, value: impl ToString) -> Pool {
        self.node.take(key);
        self.node.set(Node::scalar(key, value));
        self
    }

    /// Counts each account separately, across all IPs.
    pub fn per_account(mut self) -> Pool {
        self.per[0] = "account";
        self
    }

    /// Counts each route separately.
    pub fn per_endpoint(mut self) -> Pool {
        self.per.push("endpoint");
        self
    }

    /// Counts each value of a parameter separately, such as each instrument.
    pub fn per_field(mut self, field: impl Into<String>) -> Pool {
        self.per_field.push(field.into());
        self
    }

    /// Keeps this much for cancels alone.
    pub fn floor(self, amount: impl Into<f64>) -> Pool {
        self.with("floor", amount.into())
    }

    /// The header in which replies say how much is used.
    pub fn used_header(self, name: &str) -> Pool {
        self.with("used_header", name)
    }

    /// The header in which replies say how much is left.
    pub fn remaining_header(self, name: &str) -> Pool {
        self.with("remaining_header", name)
    }

    /// Also obeys the common `X-RateLimit-*` and `RateLimit` headers, if replies have them.
    pub fn generic_headers(self) -> Pool {
        self.with("generic_headers", true)
    }

    /// Treats the limit as a first guess. It falls on refusals, and rises by `step` after a run of successes.
    /// Never set `max` above a limit that the venue publishes.
    pub fn adaptive(mut self, min: impl Into<f64>, max: impl Into<f64>, step: impl Into<f64>) -> Pool {
        let bounds = [("min", min.into()), ("max", max.into()), ("step", step.into())];
        self.node.set(Node::table("adaptive", bounds.map(|(name, bound)| Node::scalar(name, bound))));
        self
    }

    /// How long to pause after a refusal that states no wait. The default is until the pool has emptied.
    pub fn cooldown(self, wait: Duration) -> Pool {
        self.with("cooldown", millis(wait))
    }
}

fn millis(duration: Duration) -> String {
    format!("{}ms", Span::from(duration).as_millis())
}

/// What calls to one path or name cost. With no cost given, they cost 1 in every pool.
#[derive(Clone, Debug)]
#[must_use]
pub struct Route(Node);

impl Route {
    /// A route whose calls have this priority.
    pub fn new(priority: Priority) -> Route {
        Route(Node::table("", [Node::scalar("priority", priority)]))
    }

    /// A fixed cost in one pool.
    pub fn cost(self, pool: &str, cost: impl Into<f64>) -> Route {
        self.with(Node::table("cost", [Node::scalar(pool, cost.into())]))
    }

    /// A cost that follows the call's parameters, written as in a venue file: `["limit <= 100 => 5", "25"]`.
    pub fn cost_cases(self, pool: &str, cases: impl IntoIterator<Item = impl ToString>) -> Route {
        self.with(Node::table("cost", [Node::list(pool, cases)]))
    }

    /// The final cost of a call that succeeds, which may follow the reply's JSON: `["20 + count(body) / 20"]`.
    pub fn on_success(self, pool: &str, cases: impl IntoIterator<Item = impl ToString>) -> Route {
        self.with(Node::table("on_success", [Node::list(pool, cases)]))
    }

    /// The circuit breaker that the route is behind. The default follows its priority.
    pub fn group(self, name: &str) -> Route {
        self.with(Node::scalar("group", name))
    }

    /// Marks the call as one that changes something, so that a lost reply makes its outcome ambiguous. That is the
    /// default for any method but `GET`, and for a named route that places or cancels.
    pub fn mutating(self) -> Route {
        self.with(Node::scalar("mutating", true))
    }

    /// Marks the call as one that changes nothing.
    pub fn read_only(self) -> Route {
        self.with(Node::scalar("mutating", false))
    }

    fn with(mut self, entry: Node) -> Route {
        self.0.set(entry);
        self
    }
}

/// A pool or a route, with its name.
#[derive(Clone, Debug)]
pub struct Definition {
    section: &'static str,
    node: Node,
}

impl Definition {
    /// Names a pool.
    pub fn pool(name: &str, Pool { mut node, per, per_field }: Pool) -> Definition {
        node.name = name.to_owned();
        node.set(Node::list("per", per));
        node.set(Node::list("per_field", per_field));
        Definition { section: "pools", node }
    }

    /// Names a route.
    pub fn route(name: &str, Route(mut node): Route) -> Definition {
        node.name = name.to_owned();
        Definition { section: "routes", node }
    }

    /// Whether this is a pool. Pools must be defined before the routes that name them.
    pub fn is_pool(&self) -> bool {
        self.section == "pools"
    }
}

impl Venue {
    /// A copy of this venue with one more pool or route. `None` if the venue already has exactly that definition.
    ///
    /// # Errors
    /// If the definition is wrong, or the name is taken by a different one.
    pub fn define(&self, definition: &Definition) -> Result<Option<Venue>, Error> {
        let layer = Node::table("", [Node::table(definition.section, [definition.node.clone()])]).rooted();
        let node = &layer.entries_of(definition.section)?[0];
        if self.source.0.get(definition.section).and_then(|section| section.get(&node.name)).is_none() {
            let mut source = self.source.0.clone();
            source.overlay(layer);
            return Venue::read(source, self.quirks).map(Some);
        }
        let is_same = if definition.is_pool() {
            let pool = PoolRule::read(node, &self.source.0)?;
            self.pools.iter().any(|known| **known == pool)
        } else {
            let route = routes::Route::read(node, &self.pools, &self.source.0)?;
            let existing = self.routes.listed.iter().find(|known| same(&known.name, &route.name));
            existing.is_some_and(|existing| {
                **existing
                    == routes::Route {
                        name: existing.name.clone(),
                        has_user_cost: existing.has_user_cost,
                        ..route
                    }
            })
        };
        if is_same {
            Ok(None)
        } else {
            Err(node.error("this is defined already, in another way; choose another name"))
        }
    }
}
