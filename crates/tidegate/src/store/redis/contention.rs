//! Back-off and turns for writers whose compare-and-sets conflict.
//!
//! Plain compare-and-set goes to the quickest, so a distant host would never win. After two conflicts a writer takes
//! a short turn, in which no other writes.
//!
//! Busy writers get more done one after another than all at once, as each then needs one round trip for a step. So a
//! busy writer pauses when another gets in first, and for longer each time that it happens.

use std::time::Duration;

use tidegate_core::{Span, Time};

use crate::runtime::unique_number;

const CONFLICTS_BEFORE_TURN: u32 = 2;
/// What a turn allows beyond two round trips, and the most that it can last.
const TURN_SLACK: Duration = Duration::from_millis(20);
const LONGEST_TURN: Duration = Duration::from_secs(1);
const SHORTEST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(24);
/// A writer is busy if this many of its steps in a row came within `IDLE_GAP` of the last.
const BUSY_AFTER: u32 = 8;
const IDLE_GAP: Duration = Duration::from_millis(2);
/// After this long without a pause, the next pause is the shortest again.
const PAUSE_RESETS_AFTER: Duration = Duration::from_millis(100);
/// After so many timeouts' worth of conflicts, the store counts as failed.
const TIMEOUTS_OF_CONFLICT: i64 = 5;

#[derive(Debug, Default)]
pub(super) struct Contention {
    pub(super) round_trip: Duration,
    run: Option<ConflictRun>,
    last_won: Time,
    busy_steps: u32,
    /// The last pause, and when it began.
    pause: (Duration, Time),
}

/// The conflicts that one write has met so far.
#[derive(Clone, Copy, Debug)]
struct ConflictRun {
    conflicts: u32,
    since: Time,
    latest: Time,
}

impl Contention {
    pub(super) fn begin(&mut self, now: Time) {
        if self.run.is_none() {
            let was_idle = self.last_won + IDLE_GAP.into() < now;
            self.busy_steps = if was_idle { 0 } else { self.busy_steps.saturating_add(1) };
        }
    }

    pub(super) fn won(&mut self, now: Time) {
        (self.run, self.last_won) = (None, now);
    }

    /// Returns whether the writer should make way for a while.
    pub(super) fn lost(&mut self, now: Time) -> bool {
        let run = self.run.get_or_insert(ConflictRun { conflicts: 0, since: now, latest: now });
        (run.conflicts, run.latest) = (run.conflicts + 1, now);
        run.conflicts == 1 && self.busy_steps >= BUSY_AFTER && self.round_trip < LONGEST_PAUSE
    }

    /// Forgets a run of conflicts that was abandoned, and ends one that has gone on too long. Returns whether it ended
    /// one.
    pub(super) fn gives_up(&mut self, now: Time, timeout: Span) -> bool {
        self.run.take_if(|run| run.latest + timeout < now);
        self.run.take_if(|run| run.since + timeout * TIMEOUTS_OF_CONFLICT < now).is_some()
    }

    /// Since when the writer has been trying, if one more conflict earns it a turn.
    pub(super) fn claim(&self) -> Option<Time> {
        self.run.filter(|run| run.conflicts + 1 >= CONFLICTS_BEFORE_TURN).map(|run| run.since)
    }

    pub(super) fn turn_length(&self) -> Duration {
        (self.round_trip * 2 + TURN_SLACK).min(LONGEST_TURN)
    }

    /// How long to make way, or to stay away from another writer's turn.
    pub(super) fn pause(&mut self, now: Time) -> Duration {
        let (last, began) = self.pause;
        let doubled = if now < began + PAUSE_RESETS_AFTER.into() { last * 2 } else { Duration::ZERO };
        self.pause = (doubled.clamp(SHORTEST_PAUSE, LONGEST_PAUSE), now);
        self.pause.0 * (50 + (unique_number() % 50) as u32) / 100
    }
}
