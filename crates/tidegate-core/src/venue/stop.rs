//! Whom a refusal stops, and for how long.

use super::caller::BanScope;
use super::charge::Charge;
use super::headers;
use super::quote::Quote;
use super::read::Parts;
use super::replies::Class;
use crate::ledger::bans::Sentence;
use crate::ledger::terms::Shape;
use crate::reply::Verdict;
use crate::time::{Span, UnixTime};

#[derive(Debug)]
pub(crate) enum Stop {
    Pause { charges: Vec<usize>, wait: Span, is_stated: bool },
    Ban(BanScope, Sentence),
}

impl Stop {
    pub(super) fn least_wait(&self) -> Span {
        match self {
            Stop::Pause { wait, .. } => *wait,
            Stop::Ban(_, sentence) => sentence.stated.unwrap_or(sentence.default),
        }
    }
}

impl Quote {
    /// `given` is a wait that the caller has put into the reply.
    pub(super) fn stop(&self, class: Class<'_>, given: Option<Span>, parts: &Parts<'_>) -> Stop {
        let (rules, rule) = (&self.venue.replies, class.rule);
        let stated = self
            .stated_waits(parts)
            .chain(given)
            .filter(|wait| Span::ZERO < *wait && *wait <= rules.longest_wait)
            .max();
        let default = rule.and_then(|rule| rule.wait);
        let guess = rule.is_some_and(|rule| rule.guess);
        let only_pauses = class.verdict == Verdict::RateLimited || rule.is_some_and(|rule| rule.bans_pools());
        // A guess about a stream host must not stop cancels on the REST host.
        if !only_pauses && !(guess && self.route.is_stream) {
            let default = default.unwrap_or(rules.first_ban);
            let scope = rule.and_then(|rule| rule.scope).unwrap_or(BanScope::Ip);
            return Stop::Ban(scope, Sentence { stated, default, longest: rules.longest_wait, guess });
        }
        let named = |at: &usize| rule.is_some_and(|rule| rule.pauses.contains(&self.charges[*at].pool.name));
        let mut charges: Vec<usize> = (0..self.charges.len()).filter(named).collect();
        if charges.is_empty() {
            let is_of_rest =
                |at: &usize| self.venue.pools.iter().any(|pool| pool.name == self.charges[*at].pool.name);
            charges.extend((0..self.charges.len()).filter(|at| !(self.route.is_stream && is_of_rest(at))));
        }
        let paused = || charges.iter().map(|at| &self.charges[*at]);
        let stated = stated.or_else(|| paused().filter_map(|charge| self.reset_of(charge, parts)).max());
        // Which pool was at fault is not known, and a wrong guess of a daily one would cost a day.
        let shortest = paused().map(|charge| cooldown(charge, parts.date)).min();
        Stop::Pause {
            wait: stated.or(default).or(shortest).unwrap_or(Span::secs(1)),
            is_stated: stated.is_some(),
            charges,
        }
    }

    fn stated_waits(&self, parts: &Parts<'_>) -> impl Iterator<Item = Span> {
        let in_body = self.venue.replies.until.iter().find_map(|lead| {
            let after = parts.signs.message.split_once(lead)?.1.trim_start();
            Some(UnixTime::parse(after.split(|c: char| !c.is_ascii_digit()).next()?)?.0 - parts.venue_now)
        });
        in_body
            .into_iter()
            .chain(parts.headers.and_then(|headers| headers::retry_after(headers, parts.venue_now)))
    }

    /// When the pool's own headers say that there is room again.
    fn reset_of(&self, charge: &Charge, parts: &Parts<'_>) -> Option<Span> {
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
