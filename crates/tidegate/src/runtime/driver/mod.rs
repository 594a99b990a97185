//! Runs one limiter's engine: carries inputs to it, steps it against the store, and carries decisions back.
//!
//! Callers only add to the inbox, which is never locked during I/O. Whoever then calls [`Driver::run`] decides for
//! everyone: a caller, the runtime's background thread, or the thread that has a remote store's reply.
//!
//! Locks are taken in this order: `state`, then `inbox` or a ledger in memory. No lock is held while a caller is woken.

mod fast_path;
mod inbox;
mod presend;
mod waiting;

use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::task::{Wake, Waker};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use tidegate_core::scheduler::{Completion, Engine, Notice, Ticket, UrgentCall};
use tidegate_core::{Error, Key, Ledger, Problem, Quote, Snapshot, Span, Time, VENUE_KEY, Venue, title_of};

use self::inbox::{Barrier, Inbox, Input};
pub(crate) use self::waiting::Waiting;
use super::clock::{AT_ONCE, Clock};
use super::oneshot::Oneshot;
use super::uptime::uptime;
use crate::Store;
use crate::history::History;
use crate::store::ledger::{Decision, DecisionSlot, LedgerHandle, Location, PollContext, Progress};

/// How long the ending of a call waits for a new call to share its transaction with.
const LINGER: Duration = Duration::from_millis(1);
/// How often a caller that blocks on the store checks for a timeout, in case no background thread could be started.
const BLOCKED_POLL: Duration = Duration::from_millis(5);

#[derive(Debug)]
pub(crate) struct Driver {
    /// The ledger's name.
    pub(crate) name: String,
    /// `None` on a test's clock, which the history's thread does not follow.
    history: Option<History>,
    pub(crate) clock: Clock,
    location: Location,
    waker: Waker,
    tickets: AtomicU64,
    last_refusal: Arc<AtomicI64>,
    /// The uptime from which the limiter counts as degraded, unless the store is back by then.
    degraded_from: AtomicI64,
    inbox: Mutex<Inbox>,
    state: Mutex<DriverState>,
}

#[derive(Debug)]
struct DriverState {
    engine: Engine<DecisionSlot>,
    ledger: LedgerHandle,
    /// Inputs that came while a request was in flight, and that the engine cannot take in the middle of a step.
    deferred: Vec<Input>,
    /// The barriers that the step in progress releases.
    barriers: Vec<Barrier>,
    serves_exit: bool,
}

/// What a run hands out once it has unlocked the state.
#[derive(Default)]
struct Outbox {
    decisions: Vec<(DecisionSlot, Decision)>,
    barriers: Vec<Barrier>,
    notices: Vec<Notice>,
}

/// Runs the driver when woken. It is weak, so that dropping the driver ends its threads.
struct RunOnWake(Weak<Driver>);

impl Wake for RunOnWake {
    fn wake(self: Arc<Self>) {
        if let Some(driver) = self.0.upgrade() {
            driver.run();
        }
    }
}

impl Driver {
    pub(crate) fn new(
        name: String,
        store: &Store,
        clock: Clock,
        history: Option<History>,
        most_waiters: usize,
    ) -> Result<Arc<Driver>, Error> {
        let owner = store.new_owner();
        let (mut engine, ledger) =
            (Engine::new(owner, most_waiters), store.ledger_handle(&name, owner, &clock)?);
        let location = ledger.transport.location();
        if !matches!(location, Location::Memory(_)) {
            engine.batch_activity();
        }
        let state =
            DriverState { engine, ledger, deferred: Vec::new(), barriers: Vec::new(), serves_exit: false };
        let driver = Arc::new_cyclic(|driver| {
            let waker = Waker::from(Arc::new(RunOnWake(Weak::clone(driver))));
            Driver {
                name,
                history,
                location,
                tickets: AtomicU64::new(0),
                last_refusal: store.last_refusal(),
                degraded_from: AtomicI64::new(i64::MAX),
                inbox: Mutex::new(Inbox::new(clock.alarm(waker.clone()))),
                state: Mutex::new(state),
                waker,
                clock,
            }
        });
        // The first run starts the periodic checks of the store, or the attempts to reach it.
        driver.run();
        if let Some(history) = &driver.history {
            history.follow(&driver);
        }
        Ok(driver)
    }

    fn next_ticket(&self) -> Ticket {
        self.tickets.fetch_add(1, Ordering::Relaxed)
    }

    /// A count that rises with each call.
    pub(crate) fn calls(&self) -> u64 {
        self.tickets.load(Ordering::Relaxed)
    }

    /// Changes how the engine works, from its next step on.
    pub(crate) fn adjust(&self, change: fn(&mut Engine<DecisionSlot>)) {
        self.inbox.lock().push(Input::Adjust(change));
    }

    /// Settles a call that has ended. It never waits for the store.
    pub(crate) fn report(&self, completion: Completion) {
        if self.settle_directly(&completion) {
            return;
        }
        let now = self.clock.time();
        // Other processes must learn of a refusal at once.
        if matches!(self.location, Location::Memory(_)) || now < self.last_refusal() + LINGER.into() {
            return self.send(Input::End(completion));
        }
        self.inbox.lock().push(Input::End(completion));
        self.run_in_background(now + LINGER.into());
    }

    fn send(&self, input: Input) {
        self.inbox.lock().push(input);
        self.wake();
    }

    /// Has the driver run soon, and never waits for the store.
    pub(crate) fn wake(&self) {
        match self.location {
            Location::Disk => self.run_in_background(AT_ONCE),
            _ => self.run(),
        }
    }

    /// Has the inbox processed by `due`. If the runtime has no background, this thread does it now.
    fn run_in_background(&self, due: Time) {
        let is_scheduled = self.inbox.lock().process_by(due);
        if !is_scheduled {
            self.run();
        }
    }

    /// Processes the inbox and the queue on this thread. It waits for a store on disk, but not for a remote one.
    pub(crate) fn run(&self) {
        self.run_locked(self.state.lock(), false);
    }

    /// Runs on the calling event loop if nothing stands in the way, and otherwise in the background. One write to a
    /// file takes the loop less time than a handover to another thread and back.
    pub(crate) fn run_or_wake(&self) {
        match self.state.try_lock() {
            Some(state) if !state.engine.has_waiters() && state.ledger.is_ready(self.clock.time()) => {
                self.run_locked(state, true);
            }
            state => {
                drop(state);
                self.wake();
            }
        }
    }

    fn run_locked(&self, mut state: MutexGuard<'_, DriverState>, is_event_loop: bool) {
        let mut outbox = Outbox::default();
        let now = self.poll_ledger(&mut state, &mut outbox, is_event_loop);
        let degraded_from = state.ledger.fallback.degraded_from();
        self.degraded_from.store(degraded_from.map_or(i64::MAX, |from| from.0), Ordering::Relaxed);
        let schedule = state.ledger.schedule(&state.engine, now);
        self.inbox.lock().reschedule(schedule);
        drop(state);

        // Waking a task or logging can run the bot's own code, so no lock is held from here on.
        let mut undelivered = Vec::new();
        for (slot, decision) in outbox.decisions {
            undelivered.extend(slot.fill(decision).and_then(Result::ok));
        }
        for barrier in outbox.barriers {
            barrier.done.fill(());
        }
        for grant in undelivered {
            self.refund(grant);
        }
        self.log(outbox.notices);
    }

    /// Goes on until the engine's decisions stand or a request is in flight. Returns the time at which it stopped.
    fn poll_ledger(&self, state: &mut DriverState, outbox: &mut Outbox, is_event_loop: bool) -> Time {
        loop {
            let was_waiting = state.ledger.is_waiting();
            let deferred = if was_waiting { Vec::new() } else { std::mem::take(&mut state.deferred) };
            let inputs = self.inbox.lock().take();
            state.accept_all(deferred.into_iter().chain(inputs));
            let context = PollContext {
                clock: &self.clock,
                waker: &self.waker,
                serves_exit: state.serves_exit,
                must_reach_store: state.barriers.iter().any(|barrier| barrier.must_reach_store),
                is_event_loop,
            };
            match state.ledger.poll(&mut state.engine, &context) {
                Progress::Done => {
                    state.commit(outbox);
                    // After a reply, the inputs that came meanwhile still need their step.
                    if !was_waiting {
                        return self.clock.time();
                    }
                }
                Progress::Pending => {
                    let (ended, now) = (state.deferred.iter().filter_map(Input::ending), self.clock.now());
                    state.ledger.bypass(&mut state.engine, ended, now, &mut outbox.decisions);
                    return now.time;
                }
                Progress::Retry => {}
                Progress::WouldBlock => return self.clock.time(),
                Progress::Shifted(by) => {
                    state.accept_all(self.shift_clock(by));
                    state.engine.shift(by);
                    state.ledger.disallow_bypasses();
                }
            }
        }
    }

    /// Moves the limiter's clock to a new store's. Returns the inputs whose times are still on the old clock.
    fn shift_clock(&self, by: Span) -> Vec<Input> {
        let mut inbox = self.inbox.lock();
        self.clock.shift(by);
        self.last_refusal.fetch_min(self.clock.time().0, Ordering::Relaxed);
        inbox.take()
    }

    fn log(&self, notices: Vec<Notice>) {
        for notice in notices {
            tracing::warn!("{}: {}", title_of(&self.name), notice.text);
            self.sample_soon();
        }
    }

    fn sample_soon(&self) {
        if let Some(history) = &self.history {
            history.sample_soon(&self.name);
        }
    }

    /// Waits until the store has every input so far, or has proved out of reach.
    pub(crate) async fn flush(&self) {
        let done = self.add_barrier(Vec::new(), !self.is_degraded());
        self.wake();
        done.recv().await;
    }

    pub(crate) fn flush_blocking(&self) {
        self.block_on(&self.add_barrier(Vec::new(), !self.is_degraded()));
    }

    /// The last flush. It waits even for a store that is known to be stuck, since there will be no other chance.
    pub(crate) fn close(&self) {
        self.block_on(&self.add_barrier(Vec::new(), true));
        if self.calls() > 0 {
            self.sample_soon();
        }
    }

    /// Blocks until every input so far has been stepped, and these records have been read.
    pub(crate) fn sync(&self, keys: Vec<Key>) {
        self.block_on(&self.add_barrier(keys, false));
    }

    fn add_barrier(&self, keys: Vec<Key>, must_reach_store: bool) -> Arc<Oneshot<()>> {
        let done = Oneshot::new();
        self.inbox.lock().push(Input::Barrier(Barrier { keys, must_reach_store, done: Arc::clone(&done) }));
        done
    }

    fn block_on(&self, done: &Oneshot<()>) {
        self.run();
        while !done.wait_until_filled(BLOCKED_POLL) {
            self.run();
        }
    }

    /// Shows `inspect` the engine and the records that concern a call, both up to date. It waits for the store.
    pub(crate) fn inspect<R>(
        &self,
        quote: &Quote,
        inspect: impl FnOnce(&Engine<DecisionSlot>, &mut Ledger, Time) -> R,
    ) -> R {
        if quote.serves_exit() {
            self.inbox.lock().push(Input::ServesExit);
        }
        self.sync(quote.keys().collect());
        let DriverState { engine, ledger, .. } = &mut *self.state.lock();
        ledger.inspect(quote, |ledger| inspect(engine, ledger, self.clock.time()))
    }

    pub(crate) fn is_degraded(&self) -> bool {
        let from = self.degraded_from.load(Ordering::Relaxed);
        from != i64::MAX && from <= uptime().0
    }

    /// This process's own view of the ledger, if the store turns out to be out of reach.
    pub(crate) fn degraded_snapshot(&self, name: &str, venue: &Venue) -> Option<Snapshot> {
        self.sync(vec![VENUE_KEY]);
        self.state.lock().ledger.fallback.snapshot(name, Some(venue), self.clock.now())
    }

    /// The problems that only this process can know of, if it is degraded. It does not ask the store.
    pub(crate) fn problems_while_degraded(&self) -> Option<Vec<Problem>> {
        let snapshot = || self.state.lock().ledger.fallback.snapshot(&self.name, None, self.clock.now());
        Some(self.is_degraded().then(snapshot)??.problems)
    }
}

impl DriverState {
    fn accept_all(&mut self, inputs: impl IntoIterator<Item = Input>) {
        for input in inputs {
            self.accept(input);
        }
    }

    fn accept(&mut self, input: Input) {
        match input {
            Input::Submit(ticket, quote, at, slot) => {
                if let Some(call) = UrgentCall::of(ticket, &quote, at) {
                    self.ledger.allow_bypass(call, Arc::clone(&slot), at);
                }
                if quote.serves_exit() {
                    self.accept(Input::ServesExit);
                }
                self.engine.submit(ticket, quote, at, slot);
            }
            Input::Sent(ticket, at) => self.engine.sent(ticket, at),
            // This holds for the request in flight, and again for the one that follows it.
            Input::ServesExit => {
                self.serves_exit = true;
                return self.deferred.extend(self.ledger.is_waiting().then_some(input));
            }
            input if self.ledger.is_waiting() => return self.deferred.push(input),
            Input::Withdraw(ticket, quote) => self.engine.withdraw(ticket, &quote),
            Input::End(completion) => self.engine.end(completion),
            Input::Adjust(change) => change(&mut self.engine),
            Input::Barrier(barrier) => {
                self.ledger.request_read(&barrier.keys);
                return self.barriers.push(barrier);
            }
        }
        self.ledger.request_step();
    }

    fn commit(&mut self, outbox: &mut Outbox) {
        self.engine.commit(|slot, decision| outbox.decisions.push((slot, decision)));
        outbox.barriers.append(&mut self.barriers);
        self.serves_exit = false;
        // A step that was run again has raised the same notices again.
        for notice in self.engine.notices() {
            outbox.notices.retain(|old| (old.kind, &old.subject) != (notice.kind, &notice.subject));
            outbox.notices.push(notice);
        }
    }
}
