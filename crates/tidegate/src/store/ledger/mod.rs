//! One limiter's handle on its ledger, which steps the engine in the same way on every store.
//!
//! A step is a transaction that a [`Transport`] carries to the store. In memory and on SQLite it completes at once.
//! On Redis it stays in flight until the reply comes, and the engine waits for it. If the store refuses a step, the
//! engine is rewound and tries again. If the store fails, the step runs on the [`Fallback`]'s private copy.

mod cancel_bypass;
mod fallback;
mod transport;

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tidegate_core::scheduler::{Engine, Grant, UnwrittenHold};
use tidegate_core::{Error, Key, Ledger, Quote, Span, Time};

use self::cancel_bypass::UrgentWaiter;
pub(super) use self::fallback::Fallback;
use self::fallback::Outage;
pub(crate) use self::transport::PollContext;
use self::transport::Step;
pub(super) use self::transport::{Status, Transaction, Transport};
use super::backend::{Wanted, pause_for_lock, sorted};
use crate::runtime::clock::{AT_ONCE, Schedule};
use crate::runtime::oneshot::Oneshot;

/// How often a transport tries a store that has failed.
pub(super) const RETRY_EVERY: Duration = Duration::from_millis(250);
/// How long to wait for a locked store before going on without it.
const LOCK_TIMEOUT: Duration = Duration::from_millis(250);
/// The same when a cancel or an exit is waiting. It leaves room to decide within 50 ms.
const URGENT_LOCK_TIMEOUT: Duration = Duration::from_millis(30);
/// A cancel or an exit tries a locked store at least this often, and so gets the lock before other calls do.
const URGENT_LOCK_PAUSE: Duration = Duration::from_millis(1);

pub(crate) type Decision = Result<Grant, Error>;
/// Carries the decision on a call to the caller that waits for it.
pub(crate) type DecisionSlot = Arc<Oneshot<Decision>>;

/// Where a ledger is, which decides what a step costs.
#[derive(Clone, Debug)]
pub(crate) enum Location {
    Memory(Arc<Mutex<Ledger>>),
    /// A step blocks its thread on the disk, or on another process's lock.
    Disk,
    /// A step blocks nobody, but takes a round trip.
    Network,
}

/// The result of one [`LedgerHandle::poll`].
pub(crate) enum Progress {
    /// The engine's decisions stand, and the records that were asked for have been read.
    Done,
    /// A request is in flight, and the context's waker is woken by its reply.
    Pending,
    /// Nothing was written. The caller gives the engine any new inputs, and polls again.
    Retry,
    /// The store is locked, and this thread may not wait. Nothing was written, and a step is still due.
    WouldBlock,
    /// The limiter has joined a store whose clock is this far ahead. The caller shifts its own clock and its engine,
    /// and polls again.
    Shifted(Span),
}

#[derive(Debug)]
pub(crate) struct LedgerHandle {
    pub(crate) transport: Box<dyn Transport>,
    pub(crate) fallback: Fallback,
    /// When the engine next needs a step.
    step_at: Time,
    /// The records that callers are waiting to see afresh.
    wanted: Vec<Key>,
    is_waiting: bool,
    /// The engine's latest step, until the store has accepted or refused it.
    step: Option<Step>,
    locked_since: Option<Instant>,
    urgent_waiters: Vec<UrgentWaiter>,
    /// The holds of calls that bypassed the store, for the next step to write.
    unwritten_holds: Vec<UnwrittenHold>,
}

impl LedgerHandle {
    pub(super) fn new(transport: Box<dyn Transport>, fallback: Fallback) -> LedgerHandle {
        LedgerHandle {
            transport,
            fallback,
            step_at: Time::NEVER,
            wanted: Vec::new(),
            is_waiting: false,
            step: None,
            locked_since: None,
            urgent_waiters: Vec::new(),
            unwritten_holds: Vec::new(),
        }
    }

    /// Whether a request is in flight. Until its reply, the engine may be given new calls but no other change.
    pub(crate) fn is_waiting(&self) -> bool {
        self.is_waiting
    }

    /// Whether the store works, and its next step is likely to take only microseconds.
    pub(crate) fn is_ready(&self, now: Time) -> bool {
        !self.fallback.needs_write() && self.transport.is_ready(now)
    }

    /// Makes a step due, because the engine has a new input.
    pub(crate) fn request_step(&mut self) {
        self.step_at = AT_ONCE;
    }

    pub(crate) fn request_read(&mut self, keys: &[Key]) {
        self.wanted.extend(keys);
    }

    /// Starts the step or the read that is due, or takes the reply to the one in flight.
    pub(crate) fn poll(&mut self, engine: &mut Engine<DecisionSlot>, context: &PollContext<'_>) -> Progress {
        let was_waiting = self.is_waiting;
        if !was_waiting && let Some(by) = self.transport.maintain(&mut self.fallback, context) {
            self.fallback.shift(by, context.clock.time());
            self.request_step();
            return Progress::Shifted(by);
        }
        let mut status = if was_waiting { Status::Pending } else { self.start(engine, context) };
        if status == Status::Pending {
            status = self.transport.poll(&mut self.fallback, context);
        }
        self.is_waiting = status == Status::Pending;
        let outage = match status {
            Status::Pending => return Progress::Pending,
            Status::Done => return self.on_success(),
            Status::Conflict => None,
            Status::Locked if context.is_event_loop => {
                self.rewind(engine);
                return Progress::WouldBlock;
            }
            Status::Locked => self.wait_for_lock(engine, context).err(),
            Status::Failed(cause) => Some(Outage { cause, may_be_brief: false }),
        };
        self.rewind(engine);
        let Some(outage) = outage else { return Progress::Retry };
        self.refresh(sorted(engine.keys()));
        self.fallback.enter_degraded(&outage, || self.transport.copy(Wanted::All));
        if was_waiting {
            // Calls may have ended meanwhile, and a ban in their replies must be known before anything is decided.
            return Progress::Retry;
        }
        let now = context.clock.now();
        if self.is_step_due(engine, now.time) {
            self.step_at = self.fallback.step(engine, &std::mem::take(&mut self.unwritten_holds), now);
        }
        self.finish()
    }

    fn start(&mut self, engine: &mut Engine<DecisionSlot>, context: &PollContext<'_>) -> Status {
        for waiter in &mut self.urgent_waiters {
            waiter.is_in_step = true;
        }
        if !self.is_step_due(engine, context.clock.time()) && !self.fallback.needs_write() {
            return self.transport.read(&self.wanted, context);
        }
        let mut transaction = Transaction {
            engine,
            fallback: &mut self.fallback,
            clock: context.clock,
            wanted: &self.wanted,
            unwritten_holds: &mut self.unwritten_holds,
            step: self.step.insert(Step::default()),
        };
        self.step_at = Time::NEVER;
        self.transport.write(&mut transaction)
    }

    fn is_step_due(&mut self, engine: &Engine<DecisionSlot>, now: Time) -> bool {
        if !engine.has_work() {
            self.step_at = Time::NEVER;
        }
        self.step_at <= now || !self.unwritten_holds.is_empty()
    }

    fn on_success(&mut self) -> Progress {
        match self.step.take() {
            Some(step) => {
                self.step_at = self.step_at.min(step.wake_at.unwrap_or(Time::NEVER));
                self.fallback.on_written();
            }
            // The read has shown that the store lost something, so the store is not up to date yet.
            None if self.fallback.needs_write() => return Progress::Retry,
            None => {}
        }
        self.finish()
    }

    fn finish(&mut self) -> Progress {
        self.wanted.clear();
        self.locked_since = None;
        self.urgent_waiters.retain(|waiter| !waiter.is_in_step);
        Progress::Done
    }

    /// Takes back a step that the store has not written.
    fn rewind(&mut self, engine: &mut Engine<DecisionSlot>) {
        let Some(step) = self.step.take() else { return };
        if let Some(checkpoint) = step.checkpoint {
            engine.rewind(checkpoint);
        }
        self.unwritten_holds.extend(step.holds);
        self.request_step();
    }

    /// Sleeps briefly, or gives the reason for going on without the store.
    fn wait_for_lock(
        &mut self,
        engine: &Engine<DecisionSlot>,
        context: &PollContext<'_>,
    ) -> Result<(), Outage> {
        let waited = self.locked_since.get_or_insert_with(Instant::now).elapsed();
        let is_urgent = engine.has_urgent_waiter();
        let is_over = waited >= if is_urgent { URGENT_LOCK_TIMEOUT } else { LOCK_TIMEOUT };
        if is_over || (self.fallback.degraded_from().is_some() && !context.must_reach_store) {
            let cause = "another process keeps it locked".to_owned();
            return Err(Outage { cause, may_be_brief: waited < LOCK_TIMEOUT });
        }
        let pause = pause_for_lock(waited);
        std::thread::sleep(if is_urgent { pause.min(URGENT_LOCK_PAUSE) } else { pause });
        Ok(())
    }

    /// When to poll again, if neither an input nor a reply comes first.
    pub(crate) fn schedule(&self, engine: &Engine<DecisionSlot>, now: Time) -> Schedule {
        let transport_at = self.transport.wake_at(&self.fallback, now);
        if self.is_waiting {
            Schedule { due: transport_at.min(self.next_bypass_at(now)), housekeeping: Time::NEVER }
        } else if engine.has_waiters() {
            Schedule { due: self.step_at, housekeeping: transport_at }
        } else {
            Schedule { due: Time::NEVER, housekeeping: self.step_at.min(transport_at) }
        }
    }

    /// Shows `inspect` the records that concern a call. Nothing is written.
    pub(crate) fn inspect<R>(&mut self, quote: &Quote, inspect: impl FnOnce(&mut Ledger) -> R) -> R {
        let keys = sorted(quote.keys());
        self.refresh(keys.clone());
        match self.fallback.private_copy() {
            Some(copy) => inspect(copy),
            None => inspect(&mut self.transport.last_seen(&keys)),
        }
    }

    /// Reads records afresh, since a store that cannot be written can often still be read. A store that has lost
    /// records is not read, because it knows less than this process does.
    fn refresh(&mut self, keys: Vec<Key>) {
        if self.fallback.lost.is_none() {
            self.transport.refresh(keys, self.fallback.private_copy());
        }
    }
}
