//! Finds the bots and routes whose latest calls fail often enough to be a problem.
//!
//! A run of failures is over after five good replies in a row, or about a minute after the last failure. For a bot
//! that calls seldom that is five minutes.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::AddAssign;

use crate::ledger::{Activity, Fault, Row};
use crate::scheduler::faults::CLOCK_TOLERANCE;
use crate::values::{Span, Verdict};

pub(super) const UNAVAILABLE_FOR_LEGAL_REASONS: u16 = 451;
const MOST_BOTS_NAMED: usize = 3;

#[derive(Clone, Copy, Default)]
struct Tally {
    failed: u64,
    calls: u64,
}

impl Tally {
    /// A few failures are normal. They are a problem if nothing else happens, or if they are many and a large share.
    fn is_failing(self) -> bool {
        (self.failed >= 3 && self.failed >= self.calls) || (self.failed >= 5 && self.failed * 4 >= self.calls)
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, more: Tally) {
        *self = Tally { failed: self.failed + more.failed, calls: self.calls + more.calls };
    }
}

pub(super) fn is_rejected_timestamp(fault: &Fault) -> bool {
    matches!(fault, Fault::Rejected { verdict: Verdict::ClockSkew, .. })
}

pub(super) fn has_rejected_timestamp(row: &Row) -> bool {
    row.outcomes.faults().any(|(fault, _)| is_rejected_timestamp(fault))
}

/// Whether a single call with this fault shows that the next will fail too. A script that makes one call an hour would
/// otherwise never be seen to fail.
fn is_conclusive(row: &Row, fault: &Fault) -> bool {
    match *fault {
        Fault::Rejected { status, .. } => status == Some(UNAVAILABLE_FOR_LEGAL_REASONS),
        Fault::WrongClock(ahead) => {
            ahead.max(Span::ZERO - ahead) > CLOCK_TOLERANCE && has_rejected_timestamp(row)
        }
        _ => false,
    }
}

/// The calls that have lately met one kind of fault.
pub(super) struct Failures<'a> {
    tally: Tally,
    bots: BTreeSet<&'a str>,
    routes: BTreeSet<&'a str>,
    /// The bot that has met it most, and the latest fault of that bot's.
    pub(super) bot: &'a str,
    pub(super) fault: &'a Fault,
}

impl<'a> Failures<'a> {
    /// `None` unless the faults that `is_counted` accepts make a route fail for one bot, or a whole bot, or the venue.
    pub(super) fn find(activity: &'a Activity, is_counted: impl Fn(&Fault) -> bool) -> Option<Failures<'a>> {
        let faults = |row: &'a Row| row.outcomes.faults().filter(|(fault, _)| is_counted(fault));
        let (fault, _) = activity.rows.values().flat_map(faults).next()?;
        // A call that was never sent shows nothing about the venue.
        let tally = |row: &'a Row| Tally {
            failed: faults(row).map(|(_, count)| count).sum(),
            calls: row.outcomes.sent() + if fault.is_refusal() { row.outcomes.refused() } else { 0 },
        };
        let (mut of_venue, mut of_bots) = (Tally::default(), BTreeMap::<&str, Tally>::new());
        for row in activity.rows.values() {
            of_venue += tally(row);
            *of_bots.entry(&row.bot).or_default() += tally(row);
        }
        let is_failing = |row: &&'a Row| {
            let is_frequent = [tally(row), of_bots[&*row.bot], of_venue].into_iter().any(Tally::is_failing);
            faults(row).any(|(fault, _)| is_frequent || is_conclusive(row, fault))
        };
        let rows: Vec<&Row> = activity.rows.values().filter(is_failing).collect();
        let worst = *rows.iter().max_by_key(|row| tally(row).failed)?;
        let (fault, _) = faults(worst).max_by_key(|(_, count)| *count)?;
        let mut total = Tally::default();
        for row in &rows {
            total += tally(row);
        }
        let (bots, routes) = rows.iter().map(|row| (&*row.bot, &*row.route)).unzip();
        Some(Failures { tally: total, bots, routes, bot: &worst.bot, fault })
    }

    /// As in "317 of the last 546 calls by bot `grid` to GET /depth".
    pub(super) fn calls(&self) -> String {
        let Tally { failed, calls } = self.tally;
        let route = match self.routes.first() {
            _ if self.routes.len() > 1 => format!(" to {} routes", self.routes.len()),
            Some(&"*") | None => String::new(),
            Some(route) => format!(" to {route}"),
        };
        match calls.max(failed) {
            1 => format!("the last call by {}{route}", self.bots()),
            calls => format!("{failed} of the last {calls} calls by {}{route}", self.bots()),
        }
    }

    pub(super) fn bots(&self) -> String {
        name_bots(&self.bots)
    }
}

/// As in "bot `a`", or "bots `a`, `b`, `c` and 2 more".
pub(super) fn name_bots(bots: &BTreeSet<&str>) -> String {
    let names: Vec<_> = bots.iter().take(MOST_BOTS_NAMED).map(|bot| format!("`{bot}`")).collect();
    let (names, more) = (names.join(", "), bots.len().saturating_sub(MOST_BOTS_NAMED));
    match bots.len() {
        1 => format!("bot {names}"),
        _ if more == 0 => format!("bots {names}"),
        _ => format!("bots {names} and {more} more"),
    }
}
