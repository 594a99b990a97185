//! How one writer gets through when others write too.
//!
//! Plain compare-and-set goes to the quickest, so a distant host would never win. After two conflicts a writer takes
//! a short turn, in which no other writes. Those that keep meeting such turns stay away for longer and longer, since
//! a crowd gets less done than a few.

use std::time::Duration;

use tidegate_core::{Span, Time};

use crate::store::unique_number;

const CONFLICTS_BEFORE_TURN: u32 = 2;
/// What a turn allows beyond two round trips, and the most that it can last.
const TURN_SLACK: Duration = Duration::from_millis(20);
const LONGEST_TURN: Duration = Duration::from_secs(1);
const SHORTEST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(24);
/// With no other's turn met for this long, the crowd has gone.
const CROWD_LINGERS: Span = Span(100_000);
/// After so many timeouts' worth of conflicts, the store counts as failed.
const TIMEOUTS_OF_CONFLICT: i64 = 5;

#[derive(Debug, Default)]
pub(super) struct Contention {
    pub(super) round_trip: Duration,
    struggle: Option<Struggle>,
    /// The last pause, and when it began.
    pause: (Duration, Time),
}

/// A run of conflicts.
#[derive(Clone, Copy, Debug)]
struct Struggle {
    conflicts: u32,
    since: Time,
    latest: Time,
}

impl Contention {
    pub(super) fn won(&mut self) {
        self.struggle = None;
    }

    pub(super) fn lost(&mut self, now: Time) {
        let struggle = self.struggle.get_or_insert(Struggle { conflicts: 0, since: now, latest: now });
        (struggle.conflicts, struggle.latest) = (struggle.conflicts + 1, now);
    }

    /// Forgets a struggle that was dropped, and ends one that has gone on too long. Returns whether it did that.
    pub(super) fn gives_up(&mut self, now: Time, timeout: Span) -> bool {
        self.struggle.take_if(|struggle| struggle.latest + timeout < now);
        self.struggle.take_if(|struggle| struggle.since + timeout * TIMEOUTS_OF_CONFLICT < now).is_some()
    }

    /// Since when the writer has been trying, if one more conflict earns it a turn.
    pub(super) fn claim(&self) -> Option<Time> {
        self.struggle.filter(|run| run.conflicts + 1 >= CONFLICTS_BEFORE_TURN).map(|run| run.since)
    }

    pub(super) fn turn_length(&self) -> Duration {
        (self.round_trip * 2 + TURN_SLACK).min(LONGEST_TURN)
    }

    /// How long to stay away from another writer's turn.
    pub(super) fn pause(&mut self, now: Time) -> Duration {
        let (last, began) = self.pause;
        let doubled = if now < began + CROWD_LINGERS { last * 2 } else { Duration::ZERO };
        self.pause = (doubled.clamp(SHORTEST_PAUSE, LONGEST_PAUSE), now);
        self.pause.0 * (50 + (unique_number() % 50) as u32) / 100
    }
}
