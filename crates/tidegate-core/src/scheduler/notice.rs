//! The warnings that appear in the log and in snapshots, and their wording.

use serde::Serialize;

use crate::ledger::{BreakerRef, Guess, LearnedCost, Loop, Pool};
use crate::values::{Span, Time, Units};

/// Something that a person should know.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Notice {
    /// `unlisted_route`, `changed_cost`, `lowered_limit`, `disputed_limit`, `looping_bot`, `possible_block`,
    /// `rejected_key`, `low_quota` or `store_unreachable`. More may be added.
    pub kind: &'static str,
    /// The route, pool or store that it is about.
    pub subject: String,
    /// A sentence for people.
    pub text: String,
}

impl Notice {
    fn new(kind: &'static str, subject: &str, text: String) -> Notice {
        Notice { kind, subject: subject.to_owned(), text }
    }

    pub(crate) fn unlisted(route: &str) -> Notice {
        let text = format!("{route} is not in the venue's file, so it is charged a cautious default");
        Notice::new("unlisted_route", route, text)
    }

    pub(crate) fn overcharge(route: &str, listed: Units, seen: Units) -> Notice {
        let text = format!("{route} seems to cost {seen}, not {listed} as the venue's file says");
        Notice::new("changed_cost", route, text)
    }

    pub(crate) fn learned_cost(pool: &str, &LearnedCost { route, listed, cost }: &LearnedCost<'_>) -> Notice {
        let text = format!(
            "{route} is charged {cost} in pool `{pool}` where it is listed at {listed}, because the venue's usage reports \
             keep showing that cost"
        );
        Notice::new("changed_cost", route, text)
    }

    pub(crate) fn lowered_limit(pool: &Pool) -> Option<Notice> {
        let (name, limit, full) = (&pool.name, pool.lowered_limit()?, pool.unlowered_limits().limit);
        let text = format!(
            "the venue has refused calls below the limit of pool `{name}`, so that is lowered from {full} to {limit} and \
             will recover slowly; cancels and exits may still use all of it"
        );
        Some(Notice::new("lowered_limit", name, text))
    }

    pub(crate) fn disagreement(pool: &Pool, now: Time) -> Option<Notice> {
        let (name, looser, in_force) = (&pool.name, pool.agreement.overruled(now)?, pool.agreement.limits);
        let text =
            format!("processes on this store disagree about pool `{name}`: {in_force} holds, not {looser}");
        Some(Notice::new("disputed_limit", name, text))
    }

    pub(crate) fn low_quota(pool: &Pool) -> Option<Notice> {
        let ((left, is_stated), limit) = (pool.low_quota()?, pool.limits.limit);
        let subject = format!("{} {}", pool.name, pool.scope);
        let basis =
            if is_stated { "" } else { " by Tidegate's own count, though the venue may allow far more" };
        let text = format!(
            "pool `{}` of {} has about {left} of {limit} left{basis}; it never resets, and once it is spent the venue \
             takes one call every {}",
            pool.name, pool.scope, pool.limits.period
        );
        Some(Notice::new("low_quota", subject.trim_end(), text))
    }

    pub(crate) fn paused(pool: &str, wait: Span) -> Notice {
        Notice::new("paused", pool, format!("the venue refused a call; pool `{pool}` is paused for {wait}"))
    }

    pub(crate) fn banned(scope: &str, bot: &str, length: Span) -> Notice {
        let text = format!("{scope} counts as banned for {length}, after a call by bot `{bot}`");
        Notice::new("banned", scope, text)
    }

    pub(crate) fn looping(found: &Loop) -> Notice {
        let text =
            format!("{} repeats a call that the venue keeps rejecting, and is being slowed", found.who);
        Notice::new("looping_bot", &found.who, text)
    }

    pub(crate) fn guess(guess: &Guess) -> Notice {
        let Guess { bot, scope, .. } = guess;
        let text = format!(
            "a reply to bot `{bot}` may mean that {scope} is blocked; the bot is backed off until a call gets through, \
             but its cancels and exits still go"
        );
        Notice::new("possible_block", bot, text)
    }

    pub(crate) fn violation(scope: &str) -> Notice {
        let text = format!(
            "the venue has rejected {scope}, and locks out an address that goes on using it; check it"
        );
        Notice::new("rejected_key", scope, text)
    }

    pub(crate) fn breaker_opened(breaker: BreakerRef<'_>) -> Notice {
        let (bot, subject) = (breaker.bot, breaker.subject());
        let text = format!(
            "{subject} seems to be down for bot `{bot}`; it gets only probes, and calls that an exit needs"
        );
        Notice::new("outage", &subject, text)
    }

    #[doc(hidden)]
    pub fn store_unopened(store: &str, cause: &str) -> Notice {
        let text = format!(
            "degraded: {cause}; this process counts only its own calls, and joins the store as soon as it can"
        );
        Notice::new("store_unreachable", store, text)
    }

    #[doc(hidden)]
    pub fn store_unreachable(store: &str, cause: &str) -> Notice {
        let text = format!(
            "degraded: the store is out of reach ({cause}); this process keeps to its share of what was left"
        );
        Notice::new("store_unreachable", store, text)
    }
}
