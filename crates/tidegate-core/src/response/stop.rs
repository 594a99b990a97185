//! Decides which calls a refusal pauses or bans, and for how long.

use super::{ReplyParts, headers};
use crate::ledger::guesses::LONGEST_GAP;
use crate::ledger::{BanDuration, PauseBasis, Shape, SuspectedBlock};
use crate::request::charge::Charge;
use crate::request::quote::Quote;
use crate::spec::replies::Classification;
use crate::spec::reply_rule::{BanScope, ReplyRule};
use crate::values::{Span, UnixTime, Verdict};

#[derive(Debug)]
pub(crate) enum Stop {
    Pause {
        charges: Vec<usize>,
        wait: Span,
        /// The part of the wait that rests on evidence, and so also holds the calls that serve exits.
        evident: Span,
        basis: PauseBasis,
    },
    Ban(BanScope, BanDuration),
    Guess(BanScope, SuspectedBlock),
    /// The venue punishes an address that gets more than `tolerated` such replies `within` this time.
    Violation {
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
            Stop::Guess(_, suspected) => Some(suspected.gap(0)),
            Stop::Violation { .. } => None,
        }
    }
}

impl Quote {
    /// The pause or ban that a refusal calls for. `given` is a wait that the caller has put into the reply.
    pub(crate) fn stop(
        &self,
        class: Classification<'_>,
        given: Option<Span>,
        parts: &ReplyParts<'_>,
    ) -> Stop {
        let (rules, rule) = (&self.venue.replies, class.rule);
        let stated = self.stated_waits(parts).chain(given).filter(|wait| rules.is_plausible(*wait)).max();
        let (wait, scope) =
            (rule.and_then(|rule| rule.wait), rule.and_then(|rule| rule.scope).unwrap_or(BanScope::Ip));
        let is_for_rate = class.verdict == Verdict::RateLimited;
        let longest_gap = wait.unwrap_or(LONGEST_GAP);
        let guess = Stop::Guess(scope, SuspectedBlock { stated, longest_gap, is_for_rate });
        match rule.and_then(|rule| rule.tolerated).zip(wait) {
            Some((tolerated, within)) => Stop::Violation { scope, tolerated, within },
            None if rule.is_some_and(|rule| rule.guess) => guess,
            None if is_for_rate || rule.is_some_and(ReplyRule::bans_pools) => {
                self.pause(rule, stated, parts).unwrap_or(guess)
            }
            None => Stop::Ban(
                scope,
                BanDuration {
                    stated,
                    default: wait.unwrap_or(rules.default_ban),
                    longest: rules.longest_wait,
                },
            ),
        }
    }

    /// Pauses the pools that the refusal concerns. `None` if the refusal is too vague to stop any bot but its own.
    fn pause(&self, rule: Option<&ReplyRule>, stated: Option<Span>, parts: &ReplyParts<'_>) -> Option<Stop> {
        let named = rule.map(|rule| &rule.pauses[..]).unwrap_or_default();
        let those = |test: &dyn Fn(&String) -> bool| -> Vec<usize> {
            // Only a rule that names an earned quota is evidence that it is spent.
            let may_be_meant = |charge: &Charge| {
                !charge.is_report_only
                    && (charge.pool.limits.shape != Shape::Earned || named.contains(&charge.pool.name))
            };
            let charges = self.charges.iter().enumerate();
            charges
                .filter(|(_, charge)| may_be_meant(charge) && test(&charge.pool.name))
                .map(|(at, _)| at)
                .collect()
        };
        let mut charges = those(&|pool| named.contains(pool));
        if charges.is_empty() && self.route.is_stream {
            // A refusal from a stream host does not concern the pools that REST calls draw on.
            charges = those(&|pool| self.venue.pools.iter().all(|of_rest| of_rest.name != *pool));
        } else if named.is_empty() {
            charges = those(&|_| true);
        }
        let paused = || charges.iter().map(|at| &self.charges[*at]);
        let stated = stated.or_else(|| paused().filter_map(|charge| self.reset_of(charge, parts)).max());

        // A 429 without the venue's error code may come from a firewall. Stream hosts send no codes on a handshake, so
        // there such a 429 still pauses the dials that no exit depends on.
        let has_codes = self.venue.replies.expects_json();
        let is_bare = parts.headers.is_some()
            && !parts.summary.has_code
            && !rule.is_some_and(ReplyRule::reads_the_body);
        if charges.is_empty() || (is_bare && has_codes && stated.is_none() && !self.route.is_stream) {
            return None;
        }
        // The shortest cooldown is used. Which pool was exceeded is not known, and wrongly choosing a daily one would
        // cost a day.
        let shortest = |cooldown: &dyn Fn(&Charge) -> Span| paused().map(cooldown).min();
        let known = stated.or(rule.and_then(|rule| rule.wait));
        let wait = known.or_else(|| shortest(&|charge| cooldown(charge, parts.date)))?;
        let (evident, basis) = match (stated, is_bare) {
            (Some(_), true) if has_codes && parts.has_body => (Span::ZERO, PauseBasis::StatedWait),
            (Some(_), _) => (wait, PauseBasis::StatedWait),
            (None, true) => (Span::ZERO, PauseBasis::Guess),
            (None, false) => (
                known.or_else(|| shortest(&|charge| least_cooldown(charge, parts.date)))?,
                PauseBasis::Refusal,
            ),
        };
        Some(Stop::Pause { charges, wait, evident, basis })
    }

    fn stated_waits(&self, parts: &ReplyParts<'_>) -> impl Iterator<Item = Span> {
        let in_body = self.venue.replies.until.iter().find_map(|lead| {
            let after = parts.summary.message.split_once(lead)?.1.trim_start();
            Some(UnixTime::parse(after.split(|c: char| !c.is_ascii_digit()).next()?)?.0 - parts.venue_now)
        });
        let in_header = parts.headers.and_then(|headers| headers::retry_after(headers, parts.venue_now));
        in_body.into_iter().chain(in_header)
    }

    /// When the pool's own headers say that there is room again.
    fn reset_of(&self, charge: &Charge, parts: &ReplyParts<'_>) -> Option<Span> {
        let (pool, headers) = (&charge.pool, parts.headers?);
        let name = pool.reset_header.as_ref().or(pool.window_end_header.as_ref());
        let own = name.and_then(|name| headers::reset(headers, name, pool.reset_format, parts.venue_now));
        // A reset that is much further off than the pool's period is ignored as a mistake.
        let own = own.filter(|wait| *wait <= pool.limits.horizon() * 2 + Span::secs(60));
        let generic = || headers::generic(headers, parts.venue_now).filter(|_| pool.generic_headers)?.reset;
        own.or_else(generic).filter(|wait| self.venue.replies.is_plausible(*wait))
    }
}

/// How long a pool is paused after a refusal that states no wait.
fn cooldown(charge: &Charge, date: Option<UnixTime>) -> Span {
    let limits = &charge.pool.limits;
    charge.pool.cooldown.unwrap_or(match (limits.shape, date) {
        (Shape::Fixed, Some(date)) => limits.period - Span(date.0.rem_euclid(limits.period.0)),
        _ => limits.horizon(),
    })
}

/// The cooldown for a call that serves an exit. A refusal marks a bucket as full, so such a call needs to wait only
/// until its own cost has drained.
fn least_cooldown(charge: &Charge, date: Option<UnixTime>) -> Span {
    match (charge.pool.limits.shape, charge.pool.cooldown) {
        (Shape::Bucket, None) => Span::ZERO,
        _ => cooldown(charge, date),
    }
}
