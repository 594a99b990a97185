//! Reads the keys of a pool that say where a reply's body has the pool's real size and usage, or a higher cost.
//!
//! A reply teaches nothing unless it has every field that is named. A large body is read only as far as `at`, which
//! must lie in its first 4 MiB.

use super::document::Node;
use super::expr::parse::cost_rule;
use super::expr::{Condition, CostRule};
use super::route_table::RouteTable;
use crate::values::Error;

const KEYS: &[&str] = &["route", "at", "where", "limit", "refill", "used", "message"];

/// One entry of a pool's `reported_by`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum BodyReport {
    Route(Box<RouteReport>),
    /// A phrase in lower case, in which `{used}` and `{limit}` stand for numbers. Any reply's message may have it.
    Message(String),
}

/// Where the successful replies of one route have a pool's figures.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct RouteReport {
    pub(crate) route: String,
    /// The object with the figures, or a list of objects, of which `filter` chooses one.
    pub(crate) at: String,
    pub(crate) filter: Condition,
    pub(crate) limit: Option<CostRule>,
    pub(crate) refill: Option<CostRule>,
    pub(crate) used: Option<CostRule>,
}

impl BodyReport {
    pub(super) fn read(node: &Node, is_bucket: bool) -> Result<BodyReport, Error> {
        node.only(KEYS)?;
        if let Some(message) = node.get("message") {
            node.only(&["message"])?;
            let phrase = message.convert(
                "words and then {used} or {limit}, as in \"sent {used} of {limit}\"",
                |text| {
                    let words = text.replace("{used}", "").replace("{limit}", "");
                    (words != text && !words.contains(['{', '}']) && !text.starts_with('{'))
                        .then(|| text.to_lowercase())
                },
            );
            return phrase.map(BodyReport::Message);
        }
        let report = RouteReport {
            route: node.require("route", "\"GET /limits\"")?.string()?,
            at: node.read("at", Node::string)?.unwrap_or_else(|| "body".to_owned()),
            filter: node.read("where", Node::parsed)?.unwrap_or_default(),
            limit: node.read("limit", cost_rule)?,
            refill: node.read("refill", cost_rule)?,
            used: node.read("used", cost_rule)?,
        };
        if report.limit.is_none() && report.used.is_none() {
            return Err(node.error("say which field has the `limit`, or what is `used`"));
        }
        match node.get("refill") {
            Some(refill) if !is_bucket || report.limit.is_none() => {
                Err(refill.error("only a bucket has a refill, and it is read together with the `limit`"))
            }
            _ => Ok(BodyReport::Route(Box::new(report))),
        }
    }

    pub(crate) fn route(&self) -> Option<&str> {
        if let BodyReport::Route(report) = self { Some(&report.route) } else { None }
    }

    pub(super) fn has_limit(&self) -> bool {
        match self {
            BodyReport::Route(report) => report.limit.is_some(),
            BodyReport::Message(phrase) => phrase.contains("{limit}"),
        }
    }
}

/// A reply with this phrase in its message costs so many times the usual amount.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Penalty {
    pub(crate) phrase: String,
    pub(crate) times: u32,
}

impl Penalty {
    pub(super) fn read(node: &Node) -> Result<Penalty, Error> {
        node.only(&["message", "times"])?;
        Ok(Penalty {
            phrase: node.require("message", "\"expired\"")?.string()?.to_lowercase(),
            times: node.require("times", "5")?.count_up_to(1_000)?,
        })
    }
}

/// Checks that each route in a `reported_by` is listed. Pools are read before routes, so they cannot check it.
pub(super) fn check_routes(venue: &Node, routes: &RouteTable) -> Result<(), Error> {
    let reports = venue.entries_of("pools")?.iter().flat_map(|pool| pool.items_of("reported_by"));
    for route in reports.filter_map(|report| report.get("route")) {
        let listed = routes.listed_name(route.text()?, route)?;
        if listed != route.text()? {
            return Err(route.error(format!("write the route as it is listed: \"{listed}\"")));
        }
    }
    Ok(())
}
