//! Whom a refusal stops, and for how long.

use super::{ReplyParts, headers};
use crate::ledger::bans::BanDuration;
use crate::ledger::guesses::{LONGEST_GAP, Suspicion};
use crate::ledger::limits::Shape;
use crate::ledger::pool::Grounds;
use crate::request::charge::Charge;
use crate::request::quote::Quote;
use crate::spec::replies::Classification;
use crate::spec::reply_rule::{BanScope, ReplyRule};
use crate::values::reply::Verdict;
use crate::values::time::{Span, UnixTime};

#[derive(Debug)]
pub(crate) enum Stop {
    Pause {
        charges: Vec<usize>,
        wait: Span,
        /// The part of the wait that holds the calls which serve exits.
        evident: Span,
        grounds: Grounds,
    },
    Ban(BanScope, BanDuration),
    Guess(BanScope, Suspicion),
    /// The venue allows an address only `tolerated` such replies `within` a time.
    Offence {
        scope: BanScope,
        tolerated: u32,
        within: Span,
    },
}

impl Stop {
    pub(crate) fn binds_every_bot(&self) -> bool {
        matches!(self, Stop::Pause { .. } | Stop::Ban(..))
    }

    pub(crate) fn least_wait(&self) -> Option<Span> {
        match self {
            Stop::Pause { wait, .. } => Some(*wait),
            Stop::Ban(_, duration) => Some(duration.stated.unwrap_or(duration.default)),
            Stop::Guess(_, suspicion) => Some(suspicion.gap(0)),
            Stop::Offence { .. } => None,
        }
    }
}

impl Quote {
    /// `given` is a wait that the caller has put into the reply.
    pub(crate) fn stop(
        &self,
        class: Classification<'_>,
        given: Option<Span>,
        parts: &ReplyParts<'_>,
    ) -> Stop {
        let (rules, rule) = (&self.venue.replies, class.rule);
        let stated = self
            .stated_waits(parts)
            .chain(given)
            .filter(|wait| Span::ZERO < *wait && *wait <= rules.longest_wait)
            .max();
        let (wait, scope) =
            (rule.and_then(|rule| rule.wait), rule.and_then(|rule| rule.scope).unwrap_or(BanScope::Ip));
        let is_for_rate = class.verdict == Verdict::RateLimited;
        let guess =
            Stop::Guess(scope, Suspicion { stated, longest_gap: wait.unwrap_or(LONGEST_GAP), is_for_rate });
        match rule.and_then(|rule| rule.tolerated).zip(wait) {
            Some((tolerated, within)) => Stop::Offence { scope, tolerated, within },
            None if rule.is_some_and(|rule| rule.guess) => guess,
            None if is_for_rate || rule.is_some_and(ReplyRule::bans_pools) => {
                self.pause(rule, stated, parts).unwrap_or(guess)
            }
            None => Stop::Ban(
                scope,
                BanDuration { stated, default: wait.unwrap_or(rules.first_ban), longest: rules.longest_wait },
            ),
        }
    }

    /// `None` if the refusal says too little to stop anyone but its own bot.
    fn pause(&self, rule: Option<&ReplyRule>, stated: Option<Span>, parts: &ReplyParts<'_>) -> Option<Stop> {
        let named = rule.map(|rule| &rule.pauses[..]).unwrap_or_default();
        let those = |test: &dyn Fn(&String) -> bool| -> Vec<usize> {
            (0..self.charges.len()).filter(|at| test(&self.charges[*at].pool.name)).collect()
        };
        let mut charges = those(&|pool| named.contains(pool));
        if charges.is_empty() && self.route.is_stream {
            // A stream host's refusal says nothing of the pools that REST calls draw on.
            charges = those(&|pool| self.venue.pools.iter().all(|of_rest| of_rest.name != *pool));
        } else if named.is_empty() {
            charges = those(&|_| true);
        }
        let paused = || charges.iter().map(|at| &self.charges[*at]);
        let stated = stated.or_else(|| paused().filter_map(|charge| self.reset_of(charge, parts)).max());

        // A 429 without the venue's code may be a firewall's. A stream host has no codes for its handshakes, so there it
        // still rests the dials that no exit depends on.
        let has_codes = self.venue.replies.expects_json();
        let is_bare = parts.headers.is_some()
            && !parts.summary.has_code
            && !rule.is_some_and(ReplyRule::reads_the_body);
        if charges.is_empty() || (is_bare && has_codes && stated.is_none() && !self.route.is_stream) {
            return None;
        }
        // Which pool was at fault is not known, and a wrong guess of a daily one would cost a day.
        let shortest = |cooldown: &dyn Fn(&Charge) -> Span| paused().map(cooldown).min();
        let known = stated.or(rule.and_then(|rule| rule.wait));
        let wait = known.or_else(|| shortest(&|charge| cooldown(charge, parts.date)))?;
        let (evident, grounds) = match (stated, is_bare) {
            (Some(_), true) if has_codes && parts.has_body => (Span::ZERO, Grounds::StatedWait),
            (Some(_), _) => (wait, Grounds::StatedWait),
            (None, true) => (Span::ZERO, Grounds::Guess),
            (None, false) => {
                (known.or_else(|| shortest(&|charge| least_cooldown(charge, parts.date)))?, Grounds::Refusal)
            }
        };
        Some(Stop::Pause { charges, wait, evident, grounds })
    }

    fn stated_waits(&self, parts: &ReplyParts<'_>) -> impl Iterator<Item = Span> {
        let in_body = self.venue.replies.until.iter().find_map(|lead| {
            let after = parts.summary.message.split_once(lead)?.1.trim_start();
            Some(UnixTime::parse(after.split(|c: char| !c.is_ascii_digit()).next()?)?.0 - parts.venue_now)
        });
        in_body
            .into_iter()
            .chain(parts.headers.and_then(|headers| headers::retry_after(headers, parts.venue_now)))
    }

    /// When the pool's own headers say that there is room again.
    fn reset_of(&self, charge: &Charge, parts: &ReplyParts<'_>) -> Option<Span> {
        let (pool, headers) = (&charge.pool, parts.headers?);
        let own = pool.reset_header.as_ref().and_then(|name| headers::reset(headers, name, parts.venue_now));
        // A pool cannot need much longer than its period to empty.
        let own = own.filter(|wait| *wait <= pool.terms.horizon() * 2 + Span::secs(60));
        let generic = || headers::generic(headers, parts.venue_now).filter(|_| pool.generic_headers)?.reset;
        own.or_else(generic).filter(|wait| Span::ZERO < *wait && *wait <= self.venue.replies.longest_wait)
    }
}

/// How long a pool rests after a refusal that states no wait.
fn cooldown(charge: &Charge, date: Option<UnixTime>) -> Span {
    let terms = &charge.pool.terms;
    charge.pool.cooldown.unwrap_or(match (terms.shape, date) {
        (Shape::Fixed, Some(date)) => terms.period - Span(date.0.rem_euclid(terms.period.0)),
        _ => terms.horizon(),
    })
}

/// The same for a call that serves an exit. A refusal fills a bucket, so such a call waits only for its own cost to drain.
fn least_cooldown(charge: &Charge, date: Option<UnixTime>) -> Span {
    match (charge.pool.terms.shape, charge.pool.cooldown) {
        (Shape::Bucket, None) => Span::ZERO,
        _ => cooldown(charge, date),
    }
}
