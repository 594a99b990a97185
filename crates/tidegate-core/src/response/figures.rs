//! Reads what a reply states about one pool: its size, its usage and when its window ends. The figures may come from
//! the caller, the headers or the body. One that is garbled or absurd counts as missing.
//!
//! Several pools may name the same headers, which then describe the pool that the call draws on. If it draws on
//! several, they describe the one whose limit is in `limit_header`, or else none.

use std::ops::RangeInclusive;

use http::HeaderMap;
use serde_json::Value;

use super::{ParsedCharge, ReplyParts, body, headers};
use crate::ledger::{Shape, StatedSize, TimeLeft};
use crate::request::charge::Charge;
use crate::request::quote::Quote;
use crate::spec::expr::CostRule;
use crate::spec::fields::{Fields, items_of};
use crate::spec::pool_reports::{BodyReport, RouteReport};
use crate::spec::pools::{PoolRule, UsageHeader};
use crate::values::names::same;
use crate::values::{Content, Figure, Reply, Span, Units};

/// Reported usage of more than this many times the limit is ignored.
const IMPLAUSIBLE_USAGE: u64 = 10;
/// A limit in a header of more than this many times the file's is ignored. The highest real tiers are about 120 times it.
const IMPLAUSIBLE_LIMIT: u64 = 500;
/// A limit in a body is ignored if it is this many times above or below the file's.
const IMPLAUSIBLE_CHANGE: u64 = 100;
/// An earned quota can grow to any size that trading can reach.
const MOST_EARNED: Units = Units::whole(1_000_000_000_000);

#[derive(Default)]
struct BodyFigures {
    limit: Option<Units>,
    refill: Option<Units>,
    used: Option<Units>,
}

impl Quote {
    /// The figures for one of the call's charges. `succeeded` is whether the reply is a success.
    pub(super) fn figures(
        &self,
        charge: &Charge,
        reply: &Reply<'_>,
        parts: &ReplyParts<'_>,
        succeeded: bool,
    ) -> ParsedCharge {
        let pool = &charge.pool;
        let headers = (parts.headers.filter(|_| parts.is_fresh && !self.route.ignore_usage))
            .filter(|headers| self.is_described_by(headers, charge));
        let amount = |name| headers::amount(headers?, name);
        let in_body = pool.reported_by.iter().find_map(|report| match report {
            BodyReport::Route(report) if succeeded && report.route == self.route.name => {
                in_reply(report, reply.content, parts.json.as_ref())
            }
            BodyReport::Route(_) => None,
            BodyReport::Message(phrase) => in_message(phrase, &parts.summary.message),
        });
        let in_body = in_body.filter(|figures| figures.are_plausible(pool)).unwrap_or_default();

        let is_sane =
            |limit: &Units| (Units::ONE..=pool.limits.limit.scale_down(IMPLAUSIBLE_LIMIT, 1)).contains(limit);
        let limit = in_body.limit.or_else(|| pool.limit_header.as_ref().and_then(amount).filter(is_sane));
        let size = limit.unwrap_or(pool.limits.limit);
        let used = |used: Units| (used, Units::ZERO);
        let remaining = |left: Units| (size - left, left - size);
        let stated = |wanted| {
            let mut figures = reply.figures.iter().filter(|(_, figure, _)| *figure == wanted);
            Units::from_f64(figures.rfind(|(name, ..)| same(name, &pool.name))?.2)
        };
        let by_caller = stated(Figure::Used).map(used).or(stated(Figure::Remaining).map(remaining));
        let by_body = || in_body.used.filter(|_| parts.is_fresh).map(used);
        let usage = by_caller.or_else(by_body).or_else(|| match pool.report.as_ref()? {
            UsageHeader::Used(name) => amount(name).map(used),
            UsageHeader::Remaining(name) => amount(name).map(remaining),
        });
        let generic = (headers.filter(|_| pool.generic_headers))
            .and_then(|headers| headers::generic(headers, parts.venue_now));
        let is_sane = |reset: &Span| self.venue.replies.is_plausible(*reset);
        let penalty = pool.penalties.iter().find(|penalty| parts.summary.message.contains(&penalty.phrase));
        ParsedCharge {
            cost: match penalty {
                Some(penalty) => charge.cost.scale_up(penalty.times.into(), 1),
                None if succeeded => self.cost_of_success(charge, parts),
                None => charge.cost,
            },
            stated_cost: stated(Figure::Cost),
            usage: usage.filter(|(used, _)| *used <= size.scale_down(IMPLAUSIBLE_USAGE, 1)),
            time_left: headers.and_then(|headers| time_left(pool, headers, parts)),
            size: limit.map(|limit| pool.within_caps(StatedSize { limit, refill: in_body.refill })),
            allowance: generic
                .map(|found| (found.remaining, found.reset.filter(is_sane).unwrap_or(pool.limits.horizon()))),
        }
    }

    fn cost_of_success(&self, charge: &Charge, parts: &ReplyParts<'_>) -> Units {
        let Some((_, rule)) = charge.on_success.and_then(|at| self.route.on_success.get(at)) else {
            return charge.cost;
        };
        rule.constant().or_else(|| rule.cost(parts.json.as_ref()?)).unwrap_or(charge.cost)
    }

    /// Whether the headers are about this charge's counter. Some venues have one set of headers for whichever counter a
    /// call draws on. If it draws on several, only the stated limit can show which one is meant.
    fn is_described_by(&self, headers: &HeaderMap, charge: &Charge) -> bool {
        let pool = &charge.pool;
        let is_rival = |other: &&Charge| {
            let shares_a_header = (pool.report.is_some() && other.pool.report == pool.report)
                || (pool.limit_header.is_some() && other.pool.limit_header == pool.limit_header);
            other.key != charge.key && shares_a_header && !other.cost.is_zero()
        };
        let mut rivals = self.charges.iter().filter(is_rival);
        let has_stated_limit = |pool: &PoolRule| {
            pool.limit_header.as_ref().and_then(|name| headers::amount(headers, name))
                == Some(pool.limits.limit)
        };
        !charge.is_report_only && rivals.all(|rival| has_stated_limit(pool) && !has_stated_limit(&rival.pool))
    }
}

fn time_left(pool: &PoolRule, headers: &HeaderMap, parts: &ReplyParts<'_>) -> Option<TimeLeft> {
    let left =
        headers::time_left(headers, pool.window_end_header.as_ref()?, pool.reset_format?, parts.stamp)?;
    (Span::ZERO <= left.most && left.least <= pool.limits.period).then_some(left)
}

impl BodyFigures {
    fn are_plausible(&self, pool: &PoolRule) -> bool {
        let around = |usual: Units| -> RangeInclusive<Units> {
            let most = match pool.limits.shape {
                Shape::Earned => MOST_EARNED,
                _ => usual.scale_down(IMPLAUSIBLE_CHANGE, 1),
            };
            usual.scale_up(1, IMPLAUSIBLE_CHANGE)..=most
        };
        self.limit.is_none_or(|limit| limit >= Units::ONE && around(pool.limits.limit).contains(&limit))
            && self.refill.is_none_or(|refill| around(pool.limits.refill).contains(&refill))
    }
}

/// `None` unless the reply has every figure that the file names. `parsed` is the body, if that has been parsed.
fn in_reply(report: &RouteReport, content: Content<'_>, parsed: Option<&Value>) -> Option<BodyFigures> {
    let Content::Http { headers, body, .. } = content else { return None };
    let part = parsed.is_none().then(|| body::read_part(headers, body, &report.at)).flatten();
    let mut figures = None;
    parsed.or(part.as_ref())?.visit(&report.at, &mut |found| {
        let Some(item) = items_of(found).iter().find(|item| report.filter.holds(*item)) else { return };
        let read =
            |rule: &Option<CostRule>| rule.as_ref().map_or(Some(None), |rule| rule.exact(item).map(Some));
        if let (Some(limit), Some(refill), Some(used)) =
            (read(&report.limit), read(&report.refill), read(&report.used))
        {
            figures.get_or_insert(BodyFigures { limit, refill, used });
        }
    });
    figures
}

fn in_message(phrase: &str, message: &str) -> Option<BodyFigures> {
    let (mut pieces, mut figures) = (phrase.split('{'), BodyFigures::default());
    let (_, mut rest) = message.split_once(pieces.next()?)?;
    for piece in pieces {
        let (name, words) = piece.split_once('}')?;
        let (digits, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
        *if name == "used" { &mut figures.used } else { &mut figures.limit } = Some(Units::parse(digits)?);
        rest = after.strip_prefix(words)?;
    }
    Some(figures)
}
