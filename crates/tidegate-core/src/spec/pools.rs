//! Reads the `[pools]` of a venue file. Each pool is one rate limit.
//!
//! A `per_field` batch's cost is split among its items' values. A route that costs 0 still stops while the pool is
//! paused. An `adaptive` step defaults to a twentieth of the limit. A limit that a config lowers takes the pool's
//! floor down with it.

use std::collections::BTreeSet;
use std::sync::Arc;

use http::HeaderName;

use super::document::Node;
use super::pool_reports::{BodyReport, Penalty};
use crate::ledger::{Adaptive, PoolLimits, Shape, StatedSize};
use crate::values::names::{fold, named, printable, same, suggest};
use crate::values::{Error, Span, Units};

const KEYS: &[&str] = &[
    "shape",
    "limit",
    "period",
    "refill",
    "floor",
    "target",
    "per",
    "per_field",
    "tiers",
    "used_header",
    "remaining_header",
    "limit_header",
    "reset_header",
    "window_end_header",
    "reset_format",
    "reported_by",
    "penalties",
    "generic_headers",
    "adaptive",
    "spare",
    "nonce",
    "falls",
    "bans",
    "open",
    "cooldown",
    "source",
    "checked",
];
/// A quota has no period, so this one is used to pace its claims and pauses.
const QUOTA_PERIOD: Span = Span::secs(60);
/// How long a connection still counts as open after its lease has expired.
const OPEN_PERIOD: Span = Span::millis(100);

/// What a pool has a separate counter for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Scope {
    Ip,
    Account,
    Key,
    Endpoint,
    Connection,
}

named!(pub(crate) Scope, "scope", {
    Ip => "ip",
    Account => "account",
    Key => "key",
    Endpoint => "endpoint",
    Connection => "connection",
});

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum UsageHeader {
    Used(HeaderName),
    Remaining(HeaderName),
}

/// How a header gives the moment at which a limit resets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ResetFormat {
    SecondsLeft,
    MillisecondsLeft,
    /// In any unit from seconds to nanoseconds, which the number's size shows beyond doubt.
    UnixTime,
}

named!(pub(crate) ResetFormat, "format", {
    SecondsLeft => "seconds_left",
    MillisecondsLeft => "milliseconds_left",
    UnixTime => "unix_time",
});

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PoolRule {
    pub(crate) name: String,
    pub(crate) limits: PoolLimits,
    pub(crate) per: Vec<Scope>,
    pub(crate) per_field: Vec<String>,
    pub(crate) report: Option<UsageHeader>,
    pub(crate) limit_header: Option<HeaderName>,
    pub(crate) reset_header: Option<HeaderName>,
    /// The header in which every reply says when an anchored window ends.
    pub(crate) window_end_header: Option<HeaderName>,
    pub(crate) reset_format: Option<ResetFormat>,
    pub(crate) generic_headers: bool,
    pub(crate) reported_by: Vec<BodyReport>,
    pub(crate) penalties: Vec<Penalty>,
    /// Whether the user has set the limit, in which case no reply may raise it.
    is_capped: bool,
    /// The refill, if the user has set it.
    refill_cap: Option<Units>,
    pub(crate) adaptive: Option<Adaptive>,
    /// The field that has a call's nonce, if the pool allows each key only one call in flight.
    pub(crate) nonce: Option<String>,
    /// Whether the venue's count can fall within a window.
    pub(crate) falls: bool,
    /// Whether the venue answers a breach with a ban, and not just a refusal.
    pub(crate) bans: bool,
    /// Whether the pool counts open connections, each of which holds a permit.
    pub(crate) counts_connections: bool,
    pub(crate) cooldown: Option<Span>,
}

impl PoolRule {
    /// Reads one pool. `venue` gives the tier and the default target.
    pub(super) fn read(node: &Node, venue: &Node) -> Result<PoolRule, Error> {
        node.only(KEYS)?;
        node.read("source", Node::text)?;
        node.read("checked", Node::text)?;
        let counts_connections = node.read("open", Node::flag)?.unwrap_or(false);
        let limits = read_limits(node, venue, counts_connections)?;
        let mut per: Vec<Scope> = node.read_items("per", Node::parsed)?;
        if node.get("per").is_none() {
            per.push(Scope::Ip);
        }
        per.sort();
        per.dedup();
        let header = |node: &Node| {
            node.convert("a header's name", |text| {
                text.replace("{period}", &limits.period.compact()).parse().ok()
            })
        };
        let (used, remaining) = (node.read("used_header", header)?, node.read("remaining_header", header)?);
        if used.is_some() && remaining.is_some() {
            return Err(node.error("give `used_header` or `remaining_header`, not both"));
        }
        check_window_end(node, limits.shape)?;
        let by_user = |key| node.get(key).filter(|figure| figure.replaced.is_some());
        Ok(PoolRule {
            name: pool_name(node)?,
            limits,
            per,
            per_field: node.strings_of("per_field")?,
            report: used.map(UsageHeader::Used).or(remaining.map(UsageHeader::Remaining)),
            limit_header: node.read("limit_header", header)?,
            reset_header: node.read("reset_header", header)?,
            generic_headers: node.read("generic_headers", Node::flag)?.unwrap_or(false),
            window_end_header: node.read("window_end_header", header)?,
            reset_format: node.read("reset_format", Node::parsed)?,
            reported_by: node
                .read_items("reported_by", |entry| BodyReport::read(entry, limits.shape == Shape::Bucket))?,
            penalties: node.read_items("penalties", Penalty::read)?,
            is_capped: by_user("limit").is_some(),
            refill_cap: by_user("refill").map(Node::positive_amount).transpose()?,
            adaptive: node.read("adaptive", |bounds| read_adaptive(bounds, &limits))?,
            nonce: node.read("nonce", Node::string)?,
            falls: node.read("falls", Node::flag)?.unwrap_or(false),
            bans: node.read("bans", Node::flag)?.unwrap_or(false),
            counts_connections,
            cooldown: node.read("cooldown", Node::positive_duration)?,
        })
    }

    pub(super) fn read_for_rest(node: &Node, venue: &Node) -> Result<PoolRule, Error> {
        match PoolRule::read(node, venue)? {
            pool if pool.counts_connections || pool.per.contains(&Scope::Connection) => {
                Err(node.error("a pool that counts connections belongs under `[streams.pools]`"))
            }
            pool => Ok(pool),
        }
    }

    pub(crate) fn is_private(&self) -> bool {
        self.per.iter().any(|per| matches!(per, Scope::Account | Scope::Key))
    }

    /// Whether the venue's replies report the pool's usage.
    pub(crate) fn reports(&self) -> bool {
        self.report.is_some() || self.generic_headers
    }

    /// Whether the pool's usage reports can show what a route costs. A sliding window's count also falls, so there every
    /// call that draws on a counter must cost the same.
    pub(crate) fn shows_costs(&self, is_constant: bool) -> bool {
        let is_comparable = match self.limits.shape {
            Shape::Fixed | Shape::Anchored => true,
            Shape::Sliding => is_constant && self.per.contains(&Scope::Endpoint),
            Shape::Bucket | Shape::Quota | Shape::Earned => false,
        };
        is_comparable && self.report.is_some() && !self.falls
    }

    /// Whether refusals below the limit may lower it. An adaptive pool has its own rule for that, and a limit that every
    /// reply states needs none.
    pub(crate) fn may_be_lowered(&self) -> bool {
        self.adaptive.is_none()
            && self.limit_header.is_none()
            && self.nonce.is_none()
            && !self.counts_connections
    }

    /// The highest limit that the pool can ever have, if that is known.
    pub(crate) fn largest(&self) -> Option<Units> {
        let is_stated = self.limit_header.is_some() || self.reported_by.iter().any(BodyReport::has_limit);
        let is_open_ended = self.limits.shape.is_quota() || (is_stated && !self.is_capped);
        (!is_open_ended).then(|| self.adaptive.map_or(self.limits.limit, |bounds| bounds.max))
    }

    /// A size that the venue has stated, lowered to what the user has set.
    pub(crate) fn within_caps(&self, stated: StatedSize) -> StatedSize {
        let capped = |amount: Units, cap: Option<Units>| cap.map_or(amount, |cap| amount.min(cap));
        let limit = capped(stated.limit, self.largest());
        StatedSize { limit, refill: stated.refill.map(|refill| capped(refill, self.refill_cap)) }
    }

    /// The routes whose replies have the pool's figures in their bodies.
    pub(crate) fn reporting_routes(&self) -> impl Iterator<Item = &str> {
        self.reported_by.iter().filter_map(BodyReport::route)
    }

    /// Whether a call must name a route or a field to tell which of this pool's counters it draws on.
    pub(crate) fn needs_route(&self) -> bool {
        self.per.contains(&Scope::Endpoint) || !self.per_field.is_empty() || self.nonce.is_some()
    }
}

/// An anchored window is known only from replies, so it needs the headers that describe it.
fn check_window_end(pool: &Node, shape: Shape) -> Result<(), Error> {
    if shape == Shape::Anchored {
        pool.require("window_end_header", "\"X-RateLimit-Reset\"")?;
        pool.require("reset_format", "\"milliseconds_left\"")?;
        if pool.get("used_header").is_none() {
            pool.require("remaining_header", "\"X-RateLimit-Remaining\"")?;
        }
        return Ok(());
    }
    match (pool.get("window_end_header"), pool.get("reset_format"), pool.get("reset_header")) {
        (Some(header), ..) => Err(header.error("this needs `shape = \"anchored\"`; or use `reset_header`")),
        (None, Some(format), None) => Err(format.error("this has no effect without a `reset_header`")),
        _ => Ok(()),
    }
}

fn pool_name(node: &Node) -> Result<String, Error> {
    let is_plain = |c: char| c.is_alphanumeric() || "_-.:/ ".contains(c);
    if node.name.trim().is_empty() || node.name.len() > 64 || !node.name.chars().all(is_plain) {
        return Err(node.error("a pool's name has 1 to 64 letters, digits, spaces or any of _ - . : /"));
    }
    Ok(fold(&node.name))
}

fn read_limits(pool: &Node, venue: &Node, counts_connections: bool) -> Result<PoolLimits, Error> {
    let shape = pool.read("shape", Node::parsed)?.unwrap_or(Shape::Sliding);
    for tier in pool.entries_of("tiers")? {
        tier.only(&["limit", "refill"])?;
        tier.entries()?.iter().try_for_each(|figure| figure.positive_amount().map(drop))?;
    }
    let tier = venue.read("tier", Node::text)?.and_then(|tier| pool.get("tiers")?.get(tier));
    // A figure that the user has overridden beats the tier's.
    let figure =
        |key| pool.get(key).filter(|own| own.replaced.is_some()).or_else(|| tier?.get(key)).or(pool.get(key));

    let limit_node = figure("limit").map_or_else(|| pool.require("limit", "100"), Ok)?;
    let limit = limit_node.positive_amount()?;
    let period = match (shape, pool.get("period")) {
        (Shape::Sliding, None) if counts_connections => OPEN_PERIOD,
        _ if counts_connections => {
            return Err(pool.error("a pool of open connections has no `shape` and no `period`"));
        }
        (Shape::Quota, Some(period)) => {
            return Err(period.error("time does not refill a quota; remove this line"));
        }
        (Shape::Quota, None) => QUOTA_PERIOD,
        _ => pool.require("period", "\"1m\"")?.positive_duration()?,
    };
    let refill = match (shape, figure("refill")) {
        (Shape::Bucket, Some(refill)) => refill.positive_amount()?,
        (_, Some(refill)) => return Err(refill.error("only a bucket has a refill; add `shape = \"bucket\"`")),
        (_, None) => limit,
    };
    let target = pool.get("target").or(venue.get("target")).map_or(Ok(Units::ONE), Node::fraction)?;
    let within_target = |amount: Units| amount.scale_down(target.0, Units::ONE.0).max(Units::LEAST);
    let spare = pool.read("spare", Node::amount)?.unwrap_or_default();
    let usable = within_target(limit - spare.min(limit.scale_down(1, 2)));
    let floor = pool.read("floor", |floor| read_floor(floor, limit_node, usable))?.unwrap_or_default();
    Ok(PoolLimits { shape, limit, usable, floor, refill: within_target(refill), period })
}

fn read_adaptive(node: &Node, limits: &PoolLimits) -> Result<Adaptive, Error> {
    node.only(&["min", "max", "step"])?;
    let bound = |name, example| node.require(name, example)?.positive_amount();
    let (min, max) = (bound("min", "1")?, bound("max", "100")?);
    if limits.shape.is_quota() || !(min..=max).contains(&limits.limit) {
        return Err(node.error(
            "an adaptive pool has a period, and starts at a `limit` between its `min` and its `max`",
        ));
    }
    let step = node.read("step", Node::positive_amount)?.unwrap_or(limits.limit.scale_up(1, 20));
    Ok(Adaptive { min, max, step })
}

/// Reads a pool's floor. An inherited floor shrinks with a limit that the user has lowered, but keeps room for one
/// cancel.
fn read_floor(node: &Node, limit: &Node, usable: Units) -> Result<Units, Error> {
    let mut floor = node.amount()?;
    if let Some(original) = limit.replaced.as_ref().filter(|_| node.file() != limit.file()) {
        let scaled = floor.scale_up(limit.amount()?.0, original.positive_amount()?.0);
        floor = floor.min(Units::whole(scaled.0.div_ceil(Units::ONE.0))).min(usable.scale_down(1, 2));
    }
    if floor >= usable {
        return Err(
            node.error(format!("a floor of {floor} leaves nothing of {usable} for other calls; lower it"))
        );
    }
    Ok(floor)
}

/// The index of the pool with this name, or an error that suggests the nearest name.
pub(crate) fn index_of(pools: &[Arc<PoolRule>], name: &str) -> Result<usize, String> {
    let names = || pools.iter().map(|pool| pool.name.as_str());
    let missing = || format!("there is no pool `{}`; {}", printable(name), suggest(name, names()));
    names().position(|known| same(known, name)).ok_or_else(missing)
}

/// The name of the pool that a value refers to, as the pool itself spells it.
pub(super) fn name_among(pools: &[Arc<PoolRule>], node: &Node) -> Result<String, Error> {
    let at = index_of(pools, node.text()?).map_err(|problem| node.error(problem))?;
    Ok(pools[at].name.clone())
}

pub(super) fn check_tier(venue: &Node) -> Result<(), Error> {
    let Some(chosen) = venue.get("tier") else { return Ok(()) };
    let pools = venue.entries_of("pools")?.iter();
    let tiers = pools.flat_map(|pool| pool.entries_of("tiers").unwrap_or_default());
    let tiers: BTreeSet<&str> = tiers.map(|tier| tier.name.as_str()).collect();
    let name = chosen.text()?;
    match tiers.iter().any(|tier| same(tier, name)) {
        true => Ok(()),
        false => Err(chosen.error(format!("no pool has this tier; {}", suggest(name, tiers)))),
    }
}
