//! Replies that may mean a block and may not, such as a firewall's 403 page. Each backs off only the bot that met it.

use serde::{Deserialize, Serialize};

use super::gate::Gate;
use super::peers::Recent;
use crate::values::time::{Span, Time};

const FIRST_GAP: Span = Span::millis(250);
/// The longest gap between probes, unless the venue's file gives one.
pub(crate) const LONGEST_GAP: Span = Span::secs(15);
/// After this many failed rounds, on more than one route, a guess covers all the bot's calls in its scope.
const WIDENS_AFTER: u32 = 4;
/// The gap between tries at a call that serves an exit and keeps failing. Without it, a bot's retry loop would feed a
/// firewall's count, and spend the budget that the exit needs once the venue is back.
pub(super) const RETRY_GAP: Span = Span::millis(200);
const MOST_ROUTES: usize = 16;
const FORGOTTEN_AFTER: Span = Span::secs(30);

/// A reply that may mean a block.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Suspicion {
    /// A wait that the reply stated.
    pub(crate) stated: Option<Span>,
    pub(crate) longest_gap: Span,
    /// It reads as a rate limit, and not as a closed door.
    pub(crate) is_for_rate: bool,
}

impl Suspicion {
    /// The gap before the next probe, after so many have failed.
    pub(crate) fn gap(&self, rounds: u32) -> Span {
        FIRST_GAP.doubled(rounds, self.longest_gap).max(self.stated.unwrap_or_default().min(self.longest_gap))
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Guess {
    /// Tells the bot and its process from all others.
    pub(crate) sender: u64,
    pub(crate) bot: String,
    /// What may be blocked, such as `ip=default`.
    pub(crate) scope: String,
    pub(crate) gate: Gate,
    pub(crate) is_for_rate: bool,
    routes: Vec<u64>,
    /// How often the bot has waited and then failed again. Calls that fail together count once.
    rounds: u32,
    first_failure: Time,
    last_failure: Time,
}

impl Guess {
    pub(crate) fn covers(&self, route: u64) -> bool {
        self.routes.contains(&route) || (self.rounds >= WIDENS_AFTER && self.routes.len() > 1)
    }

    /// Until when a call that serves an exit should wait.
    pub(crate) fn paces_until(&self, route: u64, now: Time) -> Option<Time> {
        let keeps_failing = self.rounds >= WIDENS_AFTER && self.routes.contains(&route);
        Some(self.last_failure + RETRY_GAP).filter(|until| keeps_failing && now < *until)
    }

    /// Takes in the failure of a call that left at `sent`. Returns whether it was the first.
    pub(crate) fn on_failure(&mut self, route: u64, suspicion: Suspicion, sent: Time, now: Time) -> bool {
        if !self.routes.contains(&route) && self.routes.len() < MOST_ROUTES {
            self.routes.push(route);
        }
        (self.last_failure, self.is_for_rate) = (now, suspicion.is_for_rate);
        let is_first = self.rounds == 0;
        if is_first {
            self.first_failure = now;
        }
        if is_first || sent >= self.gate.pause_end() {
            self.gate.pause(now + suspicion.gap(self.rounds));
            self.rounds = self.rounds.saturating_add(1);
        }
        is_first
    }

    /// Whether a call that left at `sent` and got through shows that there is no block.
    pub(crate) fn is_refuted_by(&self, sent: Time) -> bool {
        sent >= self.first_failure
    }
}

/// By a hash of the sender and the scope.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Guesses(pub(crate) Recent<u64, Guess>);

impl Guesses {
    pub(crate) fn age(&mut self, now: Time) {
        self.0.retain(|guess, _| now < guess.gate.pause_end() + FORGOTTEN_AFTER);
    }
}
