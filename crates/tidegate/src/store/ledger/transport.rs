//! The interface between a ledger handle and a store. Memory, SQLite and Redis each implement it in their own folder.

use std::fmt::Debug;
use std::ops::DerefMut;
use std::task::Waker;
use std::time::Duration;

use tidegate_core::scheduler::{Checkpoint, Engine, UnwrittenHold};
use tidegate_core::{Key, Ledger, Span, Time};

use super::fallback::Fallback;
use super::{DecisionSlot, Location};
use crate::runtime::clock::Clock;
use crate::store::backend::{Wanted, sorted};

pub(crate) struct PollContext<'a> {
    pub(crate) clock: &'a Clock,
    /// Runs the driver again when a reply comes.
    pub(crate) waker: &'a Waker,
    /// An exit depends on the result, so a silent store is given up on sooner.
    pub(crate) serves_exit: bool,
    /// A flush depends on the result, so a locked store is waited for even if it has failed before.
    pub(crate) must_reach_store: bool,
    /// The thread is a bot's event loop, which must not wait for another process's lock.
    pub(crate) is_event_loop: bool,
}

/// How a request to the store stands.
#[derive(Debug, PartialEq)]
pub(crate) enum Status {
    Done,
    Pending,
    /// Another process changed the records first. The transport has their new values.
    Conflict,
    /// Another process is writing.
    Locked,
    /// The store is out of reach, for this cause.
    Failed(String),
}

/// Carries transactions to one ledger. The default methods suit a store that answers at once.
pub(crate) trait Transport: Debug + Send {
    fn location(&self) -> Location;

    /// Applies the transaction to the records as last seen or read, and starts to write the result atomically.
    fn write(&mut self, transaction: &mut Transaction<'_>) -> Status;

    /// A ledger in which these records are as the store last had them.
    fn last_seen(&mut self, keys: &[Key]) -> Box<dyn DerefMut<Target = Ledger> + '_>;

    /// A copy of the records as last seen, and as the write in flight will leave them.
    fn copy(&mut self, _: Wanted<'_>) -> Ledger {
        self.last_seen(&[]).clone()
    }

    /// Whether a step would now be one write to a file that is open, with no other work on the disk.
    fn is_ready(&self, _now: Time) -> bool {
        false
    }

    /// Looks after the connection between requests. On joining a store, it returns how far that store's clock is ahead.
    fn maintain(&mut self, _: &mut Fallback, _: &PollContext<'_>) -> Option<Span> {
        None
    }

    /// Starts to read records, where that takes a round trip. It is called whenever there is nothing to write.
    fn read(&mut self, _: &[Key], _: &PollContext<'_>) -> Status {
        Status::Done
    }

    /// Reads records where that takes no round trip, into the private copy if there is one.
    fn refresh(&mut self, _: Vec<Key>, _private_copy: Option<&mut Ledger>) {}

    /// Takes the reply to a request that was [`Status::Pending`].
    fn poll(&mut self, _: &mut Fallback, _: &PollContext<'_>) -> Status {
        Status::Done
    }

    /// When the request in flight times out, or else when the connection next needs looking after.
    fn wake_at(&self, _: &Fallback, _now: Time) -> Time {
        Time::NEVER
    }

    /// How long the next reply is likely to take.
    fn round_trip(&self) -> Duration {
        Duration::ZERO
    }
}

/// One step of the engine, together with everything else that this process has yet to write.
pub(crate) struct Transaction<'a> {
    pub(super) engine: &'a mut Engine<DecisionSlot>,
    pub(crate) fallback: &'a mut Fallback,
    pub(super) clock: &'a Clock,
    pub(super) wanted: &'a [Key],
    pub(super) unwritten_holds: &'a mut Vec<UnwrittenHold>,
    pub(super) step: &'a mut Step,
}

/// What is needed to finish a step or to take it back.
#[derive(Debug, Default)]
pub(super) struct Step {
    pub(super) checkpoint: Option<Checkpoint>,
    pub(super) wake_at: Option<Time>,
    /// The holds in this step whose calls have been sent already.
    pub(super) holds: Vec<UnwrittenHold>,
}

impl Transaction<'_> {
    /// Makes the transaction able to be taken back, and names the records that it reads and may change.
    pub(crate) fn begin(&mut self) -> Vec<Key> {
        self.step.checkpoint = Some(self.engine.checkpoint());
        let held = self.unwritten_holds.iter().flat_map(UnwrittenHold::keys);
        sorted(self.engine.keys().chain(self.wanted.iter().copied()).chain(held).chain(self.fallback.keys()))
    }

    /// Changes the ledger, and returns the time at which it did.
    pub(crate) fn apply(&mut self, ledger: &mut Ledger) -> Time {
        let now = self.clock.now();
        self.fallback.write_back(ledger, now.time);
        for hold in self.unwritten_holds.drain(..) {
            hold.apply(ledger, now.time);
            self.step.holds.push(hold);
        }
        self.step.wake_at = self.engine.step(ledger, now);
        now.time
    }
}
