//! Backoff after replies that may or may not mean a block, such as a firewall's 403 page.
//!
//! Such a reply is only grounds for a *guess*, so it pauses just the bot that got it, and at first just that route.
//! After each pause one call goes out as a probe. The pause doubles while probes fail, and a call that gets through
//! ends the guess. Calls that serve an exit are never paused, only spaced out.

use serde::{Deserialize, Serialize};

use super::gate::Gate;
use super::peers::Recent;
use crate::values::{Span, Time};

const FIRST_GAP: Span = Span::millis(250);
/// The longest pause between probes, unless the venue file sets another.
pub(crate) const LONGEST_GAP: Span = Span::secs(15);
/// After this many failed rounds, on more than one route, a guess covers all of the bot's calls in its scope.
const WIDENS_AFTER: u32 = 4;
/// The gap between tries of a call that serves an exit and keeps failing. Without it, a bot's retry loop could provoke
/// a firewall further, and spend the budget that the exit needs once the venue is back.
pub(super) const RETRY_GAP: Span = Span::millis(200);
const MOST_ROUTES: usize = 16;
const FORGOTTEN_AFTER: Span = Span::secs(30);

/// What one reply that may mean a block tells us.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SuspectedBlock {
    /// The wait that the reply stated, if any.
    pub(crate) stated: Option<Span>,
    pub(crate) longest_gap: Span,
    /// The reply looks like a rate limit rather than a denial of access.
    pub(crate) is_for_rate: bool,
}

impl SuspectedBlock {
    /// The pause before the next probe, after `rounds` failed rounds.
    pub(crate) fn gap(&self, rounds: u32) -> Span {
        FIRST_GAP.doubled(rounds, self.longest_gap).max(self.stated.unwrap_or_default().min(self.longest_gap))
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Guess {
    /// A hash of the bot and its process.
    pub(crate) sender: u64,
    pub(crate) bot: String,
    /// What may be blocked, such as `ip=default`.
    pub(crate) scope: String,
    pub(crate) gate: Gate,
    pub(crate) is_for_rate: bool,
    /// Hashes of the routes that have failed.
    routes: Vec<u64>,
    /// How many pauses there have been. Calls that were in flight together and all failed count once.
    rounds: u32,
    first_failure: Time,
    last_failure: Time,
}

impl Guess {
    /// Whether the pause applies to calls to this route.
    pub(crate) fn covers(&self, route: u64) -> bool {
        self.routes.contains(&route) || (self.rounds >= WIDENS_AFTER && self.routes.len() > 1)
    }

    /// Until when a call that serves an exit should wait, if its route keeps failing.
    pub(crate) fn paces_until(&self, route: u64, now: Time) -> Option<Time> {
        let keeps_failing = self.rounds >= WIDENS_AFTER && self.routes.contains(&route);
        Some(self.last_failure + RETRY_GAP).filter(|until| keeps_failing && now < *until)
    }

    /// Records the failure of a call sent at `sent`. Returns whether it is the first failure of this guess.
    pub(crate) fn on_failure(
        &mut self,
        route: u64,
        suspected: SuspectedBlock,
        sent: Time,
        now: Time,
    ) -> bool {
        if !self.routes.contains(&route) && self.routes.len() < MOST_ROUTES {
            self.routes.push(route);
        }
        (self.last_failure, self.is_for_rate) = (now, suspected.is_for_rate);
        let is_first = self.rounds == 0;
        if is_first {
            self.first_failure = now;
        }
        if is_first || sent >= self.gate.pause_end() {
            self.gate.pause(now + suspected.gap(self.rounds));
            self.rounds = self.rounds.saturating_add(1);
        }
        is_first
    }

    /// Whether the success of a call sent at `sent` shows that there is no block. An older call shows nothing.
    pub(crate) fn is_refuted_by(&self, sent: Time) -> bool {
        sent >= self.first_failure
    }
}

/// A venue's guesses, keyed by a hash of the sender and the scope.
pub(crate) type Guesses = Recent<u64, Guess>;

impl Guesses {
    pub(crate) fn age(&mut self, now: Time) {
        self.retain(|guess, _| now < guess.gate.pause_end() + FORGOTTEN_AFTER);
    }
}
