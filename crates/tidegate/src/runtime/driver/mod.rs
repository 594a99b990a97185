//! Runs the engine: carries inputs to it, steps it against the store, and carries decisions back.
//!
//! Callers only ever add to the inbox, which is never locked during I/O. Whoever then pumps decides for
//! everyone: the caller itself if that cannot block or it does not mind, and otherwise a thread that is
//! started when first needed. That thread is also the timer.

mod fast_path;
mod presend;
mod remote;

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};
use std::task::{Context, Poll};
use std::thread::Thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tidegate_core::scheduler::{Ending, Engine, Event, Grant, Notice, Ticket};
use tidegate_core::{Error, Health, Key, Ledger, Quote, Snapshot, Span, Time, VENUE_KEY, Venue};

use self::remote::{Backlog, ENDING_LINGERS};
use super::clock::{Clock, uptime};
use super::fork::Work;
use super::oneshot::{Oneshot, State};
use crate::Store;
use crate::store::handle::{LedgerHandle, NotYet, Patience};

/// How long to wait for a locked store before going on without it.
const STORE_PATIENCE: Duration = Duration::from_millis(250);
/// The same when a cancel is waiting, with room to decide within 50 ms.
const CANCEL_PATIENCE: Duration = Duration::from_millis(30);

type Decision = Result<Grant, Error>;
pub(crate) type Token = Arc<Oneshot<Decision>>;

#[derive(Debug)]
pub(crate) struct Driver {
    /// The ledger's, for the log.
    name: String,
    pub(crate) clock: Clock,
    /// Whether a step is quick enough to run wherever it is needed.
    steps_inline: bool,
    is_remote: bool,
    /// The ledger, if it is in memory.
    memory: Option<Arc<Mutex<Ledger>>>,
    tickets: AtomicU64,
    last_refusal: Arc<AtomicI64>,
    /// The uptime from which the limiter counts as degraded, unless the store is back by then.
    degraded_from: AtomicI64,
    inbox: Mutex<Inbox>,
    state: Mutex<DriverState>,
}

#[derive(Debug, Default)]
struct Inbox {
    inputs: Vec<Input>,
    wake_at: Option<Time>,
    /// When the thread will look at the inbox of its own accord.
    thread_wakes_at: Option<Time>,
    thread: Option<Thread>,
    closed: bool,
}

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "a box would cost every call an allocation")]
enum Input {
    Submit(Ticket, Arc<Quote>, Time, Token),
    Withdraw(Ticket, Arc<Quote>),
    Sent(Ticket, Time),
    End(Event),
    Adjust(fn(&mut Engine<Token>)),
    /// Has these records read, where reading takes a trip.
    Ask(Vec<Key>),
    /// An exit is about to wait for the answer.
    Hurry,
    Flush(Arc<Oneshot<()>>),
}

impl Input {
    fn ending(&self) -> Option<&Event> {
        if let Input::End(event) = self { Some(event) } else { None }
    }
}

#[derive(Debug)]
struct DriverState {
    engine: Engine<Token>,
    handle: LedgerHandle,
    backlog: Backlog,
}

/// What to hand out once the desk is unlocked.
#[derive(Default)]
struct Outbox {
    decisions: Vec<(Token, Decision)>,
    flushes: Vec<Arc<Oneshot<()>>>,
    notices: Vec<Notice>,
}

impl Outbox {
    fn commit(&mut self, engine: &mut Engine<Token>, flushes: &mut Vec<Arc<Oneshot<()>>>) {
        engine.commit(|slot, decision| self.decisions.push((slot, decision)));
        self.flushes.append(flushes);
        // A step that was run again has said the same again.
        for notice in engine.notices() {
            self.notices.retain(|told| (told.kind, &told.subject) != (notice.kind, &notice.subject));
            self.notices.push(notice);
        }
    }
}

impl Driver {
    pub(crate) fn new(
        name: String,
        store: &Store,
        clock: Clock,
        most_waiters: usize,
    ) -> Result<Arc<Driver>, Error> {
        let owner = store.new_owner();
        let mut handle = store.handle(&name, owner, &clock)?;
        let degraded_from = handle.degraded_from();
        let driver = Arc::new(Driver {
            name,
            memory: handle.memory(),
            tickets: AtomicU64::new(0),
            last_refusal: store.last_refusal(),
            degraded_from: degraded_from.map_or(i64::MAX, |from| from.0).into(),
            steps_inline: handle.memory().is_some() || matches!(clock, Clock::Manual(_)),
            is_remote: matches!(handle, LedgerHandle::Remote(_)),
            state: Mutex::new(DriverState {
                engine: Engine::new(owner, most_waiters),
                handle,
                backlog: Backlog::default(),
            }),
            clock,
            inbox: Mutex::default(),
        });
        if !driver.steps_inline {
            driver.adjust(Engine::batch_activity);
        }
        if let Clock::Manual(clock) = &driver.clock {
            clock.drive(&driver);
        } else if driver.is_remote || degraded_from.is_some() {
            // This starts the watch on the ledger, or the attempts to reach it.
            driver.work();
        }
        Ok(driver)
    }

    /// Puts a call in the inbox. The caller then nudges or pumps.
    pub(crate) fn submit(self: &Arc<Self>, quote: Arc<Quote>) -> Waiting<'_> {
        let (slot, now) = (Arc::new(Oneshot::new()), self.clock.time());
        let mut inbox = self.inbox.lock();
        let ticket = self.next_ticket();
        inbox.inputs.push(Input::Submit(ticket, Arc::clone(&quote), now, Arc::clone(&slot)));
        Waiting { driver: self, ticket, quote, slot }
    }

    fn next_ticket(&self) -> Ticket {
        self.tickets.fetch_add(1, Ordering::Relaxed)
    }

    /// Changes how the engine works from its next step on.
    pub(crate) fn adjust(&self, change: fn(&mut Engine<Token>)) {
        self.inbox.lock().inputs.push(Input::Adjust(change));
    }

    pub(crate) fn report(self: &Arc<Self>, event: Event) {
        if self.settle_directly(&event) {
            return;
        }
        let mut inbox = self.inbox.lock();
        inbox.inputs.push(Input::End(event));
        let wake_at = inbox.wake_at;
        let may_linger = self.is_remote && self.clock.is_real() && self.set_alarm(&mut inbox, wake_at);
        drop(inbox);
        if !may_linger {
            self.wake();
        }
    }

    pub(crate) async fn flush(self: &Arc<Self>) {
        let slot = Arc::new(Oneshot::new());
        self.send(Input::Flush(Arc::clone(&slot)));
        std::future::poll_fn(|context| slot.poll(context)).await;
    }

    pub(crate) fn flush_blocking(self: &Arc<Self>) {
        if !self.is_remote {
            self.inbox.lock().inputs.push(Input::Flush(Arc::new(Oneshot::new())));
        }
        self.step_blocking();
    }

    fn send(self: &Arc<Self>, input: Input) {
        self.inbox.lock().inputs.push(input);
        self.wake();
    }

    /// Has the inbox seen to, without waiting for the store.
    pub(crate) fn wake(self: &Arc<Self>) {
        if self.is_remote && self.clock.is_real() {
            self.work();
        } else if self.steps_inline || !self.rouse_thread(&mut self.inbox.lock()) {
            self.step_blocking();
        }
    }

    /// Has the inbox seen to, for a caller that is about to block until its own call is decided.
    pub(crate) fn step_if_local(self: &Arc<Self>) {
        if self.is_remote { self.wake() } else { self.step_blocking() }
    }

    /// Sees to the inbox and the queue, and waits for the store.
    pub(crate) fn step_blocking(self: &Arc<Self>) {
        if self.is_remote { self.await_store(Vec::new()) } else { self.work() }
    }

    /// Sees to the inbox and the queue on this thread. It waits for a store only if that is on this machine.
    fn work(self: &Arc<Self>) {
        let mut outbox = Outbox::default();
        let mut state = self.state.lock();
        let wake_at = match &mut *state {
            DriverState { engine, handle: LedgerHandle::Remote(remote), backlog } => {
                self.work_remote(engine, remote, backlog, &mut outbox)
            }
            state => {
                let mut flushes = Vec::new();
                let wake_at = self.step(state, &mut flushes);
                outbox.commit(&mut state.engine, &mut flushes);
                wake_at
            }
        };
        self.degraded_from
            .store(state.handle.degraded_from().map_or(i64::MAX, |from| from.0), Ordering::Relaxed);
        self.set_alarm(&mut self.inbox.lock(), wake_at);
        drop(state);
        let Outbox { decisions, flushes, notices } = outbox;

        // Waking a task or logging can run other people's code, so no lock is held from here on.
        for (slot, decision) in decisions {
            if let Some(Ok(grant)) = slot.fill(decision) {
                self.report(grant.ended(Ending::NotSent(Health::Unknown), self.clock.time()));
            }
        }
        for flush in flushes {
            flush.fill(());
        }
        self.log(notices);
    }

    fn log(&self, notices: Vec<Notice>) {
        for notice in notices {
            tracing::warn!("{}: {}", self.name, notice.text);
        }
    }

    fn step(
        &self,
        DriverState { engine, handle, .. }: &mut DriverState,
        flushes: &mut Vec<Arc<Oneshot<()>>>,
    ) -> Option<Time> {
        let mut locked_since = None;
        loop {
            let inputs = std::mem::take(&mut self.inbox.lock().inputs);
            feed(engine, inputs, flushes);
            let waited = locked_since.map_or(Duration::ZERO, |since: Instant| since.elapsed());
            let is_spent =
                waited >= STORE_PATIENCE || (waited >= CANCEL_PATIENCE && engine.has_urgent_waiter());
            // A flush waits again for a store that is known to be stuck only as the process ends.
            let patience = match flushes.is_empty() {
                _ if is_spent => Patience::Spent,
                false if !self.is_degraded() || self.inbox.lock().closed => Patience::Ample,
                _ => Patience::Left,
            };
            match handle.step(engine, &self.clock, patience) {
                Ok(wake_at) => return wake_at,
                Err(NotYet::Shifted(by)) => {
                    feed(engine, self.shift_clock(by), flushes);
                    engine.shift(by);
                }
                Err(NotYet::Locked) => {
                    locked_since.get_or_insert_with(Instant::now);
                    std::thread::sleep(
                        (waited / 8).clamp(Duration::from_micros(50), Duration::from_millis(1)),
                    );
                }
            }
        }
    }

    /// Moves the clock to another store's. Returns the inputs that are still on the old one.
    fn shift_clock(&self, by: Span) -> Vec<Input> {
        let mut inbox = self.inbox.lock();
        self.clock.shift(by);
        inbox.thread_wakes_at = None;
        self.last_refusal.fetch_min(self.clock.time().0, Ordering::Relaxed);
        std::mem::take(&mut inbox.inputs)
    }

    /// Returns whether the thread will wake in time.
    fn set_alarm(self: &Arc<Self>, inbox: &mut Inbox, wake_at: Option<Time>) -> bool {
        let lingering = (self.is_remote && self.clock.is_real() && !inbox.inputs.is_empty())
            .then(|| self.clock.time() + ENDING_LINGERS);
        inbox.wake_at = wake_at.into_iter().chain(lingering).min();
        let is_sooner = inbox.wake_at.is_some_and(|new| inbox.thread_wakes_at.is_none_or(|old| new < old));
        !is_sooner || (self.clock.is_real() && self.rouse_thread(inbox))
    }

    pub(crate) fn is_degraded(&self) -> bool {
        let from = self.degraded_from.load(Ordering::Relaxed);
        from != i64::MAX && from <= uptime().0
    }

    pub(crate) fn wake_at(&self) -> Option<Time> {
        self.inbox.lock().wake_at
    }

    /// Returns whether there is a thread to rouse.
    fn rouse_thread(self: &Arc<Self>, inbox: &mut Inbox) -> bool {
        if inbox.thread.is_none() && !inbox.closed {
            let driver = Arc::clone(self);
            let spawned = std::thread::Builder::new().name("tidegate".to_owned()).spawn(move || driver.run());
            let spawned = spawned.inspect_err(|error| tracing::error!("cannot start a thread: {error}"));
            inbox.thread = spawned.ok().map(|handle| handle.thread().clone());
        }
        inbox.thread.as_ref().map(Thread::unpark).is_some()
    }

    /// Sleeps by parking: a `parking_lot` condvar would list this thread in a table that a forked child inherits.
    fn run(self: Arc<Self>) {
        loop {
            let work = Work::begin();
            let mut inbox = self.inbox.lock();
            let (is_closed, wake_at) = (inbox.closed, inbox.wake_at);
            let has_inputs = !self.is_remote && !inbox.inputs.is_empty();
            inbox.thread_wakes_at = wake_at;
            drop(inbox);
            let sleep = wake_at.map(|at| (at - self.clock.time()).duration());
            if is_closed {
                // This may close a connection, which is work too.
                return drop(self);
            } else if has_inputs || sleep == Some(Duration::ZERO) {
                self.work();
            } else {
                drop(work);
                sleep.map_or_else(std::thread::park, std::thread::park_timeout);
            }
        }
    }

    /// Writes what is pending, and lets the thread end.
    pub(crate) fn close(self: &Arc<Self>) {
        let mut inbox = self.inbox.lock();
        inbox.closed = true;
        self.rouse_thread(&mut inbox);
        drop(inbox);
        self.flush_blocking();
    }

    pub(crate) fn estimate(self: &Arc<Self>, quote: &Quote) -> Result<Option<Span>, Error> {
        self.look(quote, |engine, ledger, now| engine.estimate(quote, ledger, now))
    }

    /// Shows `look` the records that concern a call, with all that has happened so far.
    fn look<R>(
        self: &Arc<Self>,
        quote: &Quote,
        look: impl FnOnce(&Engine<Token>, &mut Ledger, Time) -> R,
    ) -> R {
        if self.is_remote {
            self.inbox.lock().inputs.extend(quote.serves_exit().then_some(Input::Hurry));
            self.await_store(quote.keys().collect())
        } else {
            self.work()
        }
        let DriverState { engine, handle, .. } = &mut *self.state.lock();
        handle.look(quote, |ledger| look(engine, ledger, self.clock.time()))
    }

    /// The view from this process, if it is cut off from its store.
    pub(crate) fn degraded_snapshot(self: &Arc<Self>, name: &str, venue: &Venue) -> Option<Snapshot> {
        if self.is_remote {
            self.await_store(vec![VENUE_KEY]);
        }
        self.state.lock().handle.degraded_snapshot(name, venue, self.clock.time())
    }
}

/// Tells the engine of inputs, where the store is on this machine.
fn feed(engine: &mut Engine<Token>, inputs: Vec<Input>, flushes: &mut Vec<Arc<Oneshot<()>>>) {
    for input in inputs {
        match input {
            Input::Submit(ticket, quote, at, slot) => engine.submit(ticket, quote, at, slot),
            Input::Withdraw(ticket, quote) => engine.withdraw(ticket, &quote),
            Input::Sent(ticket, at) => engine.sent(ticket, at),
            Input::End(event) => engine.end(event),
            Input::Adjust(change) => change(engine),
            Input::Ask(_) | Input::Hurry => {}
            Input::Flush(slot) => flushes.push(slot),
        }
    }
}

/// A call's place in the queue. Dropping it withdraws the call, or refunds it if it had just been admitted.
pub(crate) struct Waiting<'a> {
    driver: &'a Arc<Driver>,
    ticket: Ticket,
    quote: Arc<Quote>,
    slot: Token,
}

impl Waiting<'_> {
    pub(crate) fn block(self) -> Decision {
        self.slot.block()
    }
}

impl Future for Waiting<'_> {
    type Output = Decision;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Decision> {
        self.slot.poll(context)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        match self.slot.close() {
            State::Waiting(_) => self.driver.send(Input::Withdraw(self.ticket, Arc::clone(&self.quote))),
            State::Filled(Ok(grant)) => {
                self.driver.report(grant.ended(Ending::NotSent(Health::Unknown), self.driver.clock.time()))
            }
            State::Filled(Err(_)) | State::Closed => {}
        }
    }
}
