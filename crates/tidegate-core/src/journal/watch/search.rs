//! Decides for how long the hook keeps a bot waiting while it searches for an order whose reply was lost.
//!
//! A bot that is told of a failure may order again, so the search for an entry lasts until its request can no longer be
//! executed. A bot that may be leaving a position must soon be free to try again, so that search is brief.

use crate::journal::hold::{AFTER_EXPIRY, LONGEST_TRANSIT};
use crate::request::orders::Placement;
use crate::spec::orders::OrderKind;
use crate::values::Span;

/// The time for finding an order that may be an exit. The docs promise at most one second.
const BRIEF: Span = Span::millis(850);
/// How long after its request has expired an entry is still searched for, since look-ups can lag.
const LAG_ALLOWANCE: Span = Span::secs(5);
/// A search goes on for at most this long, however long its request is valid.
const LONGEST: Span = Span::secs(35);
const SHORT_PAUSE: Span = Span::millis(500);
const LONG_PAUSE: Span = Span::secs(1);
/// A larger batch gets longer pauses, so that its look-ups come no faster than this many for each `LONG_PAUSE`.
const ORDERS_PER_PAUSE: usize = 5;
/// A look-up that hangs is given up after this long, so that a new one can notice when the network is back.
const LONGEST_LOOK_UP: Span = Span::secs(5);

/// The schedule of one search. Its times count from when the request was sent.
#[derive(Clone, Debug)]
pub struct SearchPlan {
    limit: Limit,
    is_costly: bool,
    pause: Span,
    rounds: u32,
    last_began: Span,
}

#[derive(Clone, Copy, Debug)]
enum Limit {
    /// The search is over by this time, and has at most this many rounds.
    Strict { ends: Span, most_rounds: u32 },
    /// The last round begins at `ends`. If look-ups get no answer then, they go on until `ends_if_unanswered`.
    UntilExpiry { ends: Span, ends_if_unanswered: Span },
}

/// One look-up of each order that is still missing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SearchRound {
    /// How long to wait before it.
    pub pause: Span,
    /// How long it may take.
    pub time_limit: Span,
}

impl SearchPlan {
    /// The search for an entry. A costly one has only a first and a last round, since even a look-up that fails is
    /// charged to a budget that the bot may need for an exit.
    pub fn until_expiry(placement: &Placement, is_costly: bool) -> SearchPlan {
        let lifetime = placement.lifetime().unwrap_or(LONGEST_TRANSIT);
        let ends = lifetime.min(LONGEST_TRANSIT) + LAG_ALLOWANCE;
        let ends_if_unanswered = if is_costly { ends } else { (lifetime + LAG_ALLOWANCE).min(LONGEST) };
        let limit = Limit::UntilExpiry { ends, ends_if_unanswered };
        let batches = placement.orders.len().div_ceil(ORDERS_PER_PAUSE).try_into().unwrap_or(i64::MAX);
        SearchPlan { pause: LONG_PAUSE * batches, ..SearchPlan::new(limit, is_costly) }
    }

    /// The search for any other order, which begins `elapsed` after the send. Each look-up delays the bot's next try, so
    /// there are fewer if a copy would be harmless or if an earlier try has just failed.
    pub fn brief(kind: OrderKind, elapsed: Span, is_costly: bool, has_just_failed: bool) -> SearchPlan {
        let most_rounds = match (kind, has_just_failed) {
            (OrderKind::ReduceOnly, true) => 0,
            (OrderKind::ReduceOnly, _) | (_, true) => 1,
            _ => 2 - u32::from(is_costly),
        };
        SearchPlan::new(Limit::Strict { ends: elapsed + BRIEF, most_rounds }, is_costly)
    }

    /// The search for a possible exit, while the hook finds out whether it closes a position. It lasts no longer than the
    /// order's copy would be held, and like that hold it does not come back while tries keep failing.
    pub fn until_hold_ends(placement: &Placement, elapsed: Span, has_just_failed: bool) -> SearchPlan {
        let hold_ends = placement.lifetime().unwrap_or(LONGEST_TRANSIT).min(LONGEST_TRANSIT) + AFTER_EXPIRY;
        let limit = match has_just_failed {
            true => Limit::Strict { ends: elapsed + BRIEF, most_rounds: 1 },
            false => Limit::Strict { ends: hold_ends.max(elapsed + BRIEF), most_rounds: u32::MAX },
        };
        SearchPlan::new(limit, false)
    }

    fn new(limit: Limit, is_costly: bool) -> SearchPlan {
        SearchPlan { limit, is_costly, pause: SHORT_PAUSE, rounds: 0, last_began: Span::ZERO }
    }

    /// The next round, or `None` if the search is over. `was_answered` is whether every look-up of the last round got a
    /// clear answer.
    pub fn next_round(&mut self, elapsed: Span, was_answered: bool) -> Option<SearchRound> {
        let pause = match self.rounds {
            0 => Span::ZERO,
            1 => SHORT_PAUSE,
            _ => self.pause,
        };
        let round = match self.limit {
            Limit::Strict { ends, most_rounds } => {
                let time_limit = (ends - elapsed - pause).min(LONGEST_LOOK_UP);
                (self.rounds < most_rounds && time_limit > Span::ZERO)
                    .then_some(SearchRound { pause, time_limit })?
            }
            Limit::UntilExpiry { ends, ends_if_unanswered } => {
                if self.last_began >= if was_answered { ends } else { ends_if_unanswered } {
                    return None;
                }
                let pause = match ends - elapsed {
                    left if left <= Span::ZERO => pause,
                    left if self.is_costly && self.rounds > 0 => left,
                    left => pause.min(left),
                };
                SearchRound { pause, time_limit: LONGEST_LOOK_UP }
            }
        };
        (self.rounds, self.last_began) = (self.rounds.saturating_add(1), elapsed + round.pause);
        Some(round)
    }
}
