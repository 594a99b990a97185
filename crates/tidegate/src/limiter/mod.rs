//! The [`Limiter`]: it prices calls, submits them to its driver and hands out permits.

pub(crate) mod builder;
mod pending;
pub(crate) mod permit;
pub(crate) mod prepared;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard, RwLock};
use tidegate_core::scheduler::{Completion, Engine};
use tidegate_core::{
    Aliases, AuditEntry, Call, Defaults, Definition, Error, Outcome, ParsedReply, Pool, QuirkState, Quote,
    Reply, Route, Snapshot, Span, UnixTime, Venue, Verdict,
};

use self::pending::PendingCall;
use crate::embed::run_folder::FirstCallMark;
use crate::history::{History, VenueUse};
use crate::runtime::driver::{Driver, Waiting};
use crate::{Audit, LimiterBuilder, Permit, Prepared, Store};

/// Gives out permits for one venue. Clones share everything.
///
/// Dropping the last clone, or the last permit after it, writes what is pending to the store.
#[derive(Clone)]
pub struct Limiter(Arc<LimiterState>);

/// How the caller of an async method waits for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitMode {
    /// The caller is a task, so polling must never block.
    Async,
    /// The caller is a task on a Python event loop. Polling may write to a store on this machine, but never waits for it.
    EventLoop,
    /// The caller's thread is about to block anyway. Polling asks a store on this machine directly, since waking
    /// another thread to do so would only add delay.
    Blocking,
}

struct LimiterState {
    venue: RwLock<Arc<Venue>>,
    /// Counts changes to the venue, so that a prepared call can tell that its price is stale.
    rules_version: AtomicU64,
    defaults: Defaults,
    quirks: Mutex<QuirkState>,
    /// Other names for accounts and instruments, such as the token that a socket logs in with.
    aliases: Mutex<Aliases>,
    store: Store,
    driver: Arc<Driver>,
    audit: Option<Audit>,
    /// Whether every call is admitted at once, and only counted.
    is_observing: bool,
    /// The mark by which the proxy of `tidegate run` knows of this limiter.
    first_call_mark: Option<FirstCallMark>,
    /// Whether the history has yet to learn that this venue is called. It never learns that on a test's clock.
    is_use_unnoted: AtomicBool,
}

impl Limiter {
    /// Starts to make a limiter for a built-in venue, such as `binance`, or for one of your own.
    pub fn builder(venue: impl Into<String>) -> LimiterBuilder {
        LimiterBuilder::new(venue.into())
    }

    /// Waits until the call may be sent.
    ///
    /// It joins the queue when first polled. Dropping the future gives up its place and costs nothing.
    /// It never blocks the thread, whatever the store.
    ///
    /// # Errors
    /// If the call cannot be admitted within its [`max_wait`](Call::max_wait), which fails as soon as it is known; or
    /// if it is shed, withdrawn, invalid or can never fit. See [`ErrorKind`](crate::ErrorKind).
    pub async fn acquire(&self, call: Call) -> Result<Permit, Error> {
        let quote = self.quote(&call)?;
        // A long wait need not keep the body in memory.
        drop(call);
        self.admit(Arc::new(quote), WaitMode::Async).await
    }

    /// The same as [`acquire`](Limiter::acquire), for code that is not async.
    ///
    /// # Errors
    /// As for [`acquire`](Limiter::acquire).
    pub fn acquire_blocking(&self, call: Call) -> Result<Permit, Error> {
        let quote = Arc::new(self.quote(&call)?);
        self.at_once(&quote).map_or_else(|| self.block_for(quote), Ok)
    }

    /// Gives a permit only if the call may be sent now.
    ///
    /// This asks the store on the calling thread. In async code with a store on disk,
    /// prefer [`acquire`](Limiter::acquire) with a `max_wait` of zero.
    ///
    /// # Errors
    /// As for [`acquire`](Limiter::acquire). The error says when to come back.
    pub fn try_acquire(&self, call: Call) -> Result<Permit, Error> {
        self.acquire_blocking(call.max_wait(Duration::ZERO))
    }

    /// Prices a call once, to make it many times.
    ///
    /// # Errors
    /// If the call is invalid.
    pub fn prepare(&self, call: &Call) -> Result<Prepared, Error> {
        Prepared::new(self, call.clone())
    }

    /// Estimates how long the call would wait, behind those queued already. It reserves nothing.
    /// `None` means that a quota is spent, and only a report can make room.
    ///
    /// # Errors
    /// If the call is invalid or can never fit.
    pub fn wait_time(&self, call: &Call) -> Result<Option<Duration>, Error> {
        let quote = self.quote(call)?;
        let wait =
            self.0.driver.inspect(&quote, |engine, ledger, now| engine.estimate(&quote, ledger, now))?;
        Ok(wait.map(Span::duration))
    }

    /// The route that a frontend should call now, because a pool of this call wants a fresh figure from the venue. Once
    /// any process has a permit for that route, no other is told to. It reads the store on the calling thread.
    #[doc(hidden)]
    pub fn wanted_report(&self, call: &Call) -> Result<Option<String>, Error> {
        let quote = self.quote(call)?;
        Ok(self.0.driver.inspect(&quote, |engine, ledger, now| engine.wanted_report(&quote, ledger, now)))
    }

    /// Applies usage or a refusal that came without a permit, for example from a stream or from other code. Nothing is
    /// charged for the call, unless the reply states a [`cost`](Reply::cost).
    ///
    /// ```
    /// # use tidegate::{Call, Limiter, Reply, Verdict};
    /// # let limiter = Limiter::builder("binance").build()?;
    /// limiter.report(&Call::any(), Reply::of(Verdict::Ok).used("weight", 4200))?;
    /// assert_eq!(limiter.snapshot()?.pool("weight").map(|pool| pool.used), Some(4200.0));
    /// # Ok::<(), tidegate::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the call is invalid, or the reply has a senseless figure or names a pool that the call does not touch.
    pub fn report(&self, call: &Call, reply: Reply<'_>) -> Result<Outcome, Error> {
        let quote = self.quote(call)?;
        quote.check_figures(&reply)?;
        let (outcome, parsed) = self.learn_from(&quote, &reply);
        self.0.driver.report(Completion::report(Arc::new(quote), parsed, self.0.driver.clock.time()));
        Ok(outcome)
    }

    /// How the venue's budgets stand, over all processes on the store. It reads the store on the calling thread.
    ///
    /// # Errors
    /// If the store cannot be read.
    pub fn snapshot(&self) -> Result<Snapshot, Error> {
        let (venue, driver) = (self.venue(), &self.0.driver);
        let name = venue.ledger_name();
        driver.adjust(Engine::publish);
        driver.sync(Vec::new());
        match driver.degraded_snapshot(&name, &venue) {
            Some(snapshot) => Ok(snapshot),
            None => self.0.store.snapshot(&name, Some(&venue), &driver.clock),
        }
    }

    /// Lifts the venue's pauses and bans by hand, and closes its breakers. Returns how many there were.
    ///
    /// # Errors
    /// If the store cannot be written.
    pub fn resume(&self) -> Result<usize, Error> {
        self.0.driver.sync(Vec::new());
        let lifted = self.0.store.resume_at(&self.venue().ledger_name(), &self.0.driver.clock)?;
        // This makes the engine run again, and so admit the calls that the pauses held.
        self.0.driver.adjust(Engine::publish);
        self.0.driver.sync(Vec::new());
        Ok(lifted)
    }

    /// Waits until every call that has ended is in the store, or the store has proved out of reach.
    ///
    /// [`Permit::finish`] does not wait for that, so use this before you end the process abruptly.
    pub async fn flush(&self) {
        self.0.driver.flush().await;
    }

    /// The same as [`flush`](Limiter::flush), for code that is not async. This also writes the figures by bot and
    /// route, which otherwise follow within a second.
    pub fn flush_blocking(&self) {
        self.0.driver.adjust(Engine::publish);
        self.0.driver.flush_blocking();
    }

    /// Adds a pool to a running limiter. Defining the same one again is harmless.
    ///
    /// # Errors
    /// If the pool is wrong, or the name is taken by a different one. Nothing changes then.
    pub fn define_pool(&self, name: &str, pool: Pool) -> Result<(), Error> {
        self.define(&Definition::pool(name, pool))
    }

    /// Adds a route to a running limiter. Defining the same one again is harmless.
    ///
    /// # Errors
    /// If the route is wrong, or the name is taken by a different one. Nothing changes then.
    pub fn define_route(&self, name: &str, route: Route) -> Result<(), Error> {
        self.define(&Definition::route(name, route))
    }

    fn define(&self, definition: &Definition) -> Result<(), Error> {
        let mut venue = self.0.venue.upgradable_read();
        if let Some(extended) = venue.define(definition)? {
            venue.with_upgraded(|venue| *venue = Arc::new(extended));
            self.0.rules_version.fetch_add(1, Ordering::Release);
        }
        Ok(())
    }

    /// Brings the store's history up to date with this limiter's ledger, and returns it as seen from this limiter's
    /// clock. It is for a [`ManualClock`](crate::ManualClock), on which nothing happens in the background.
    #[doc(hidden)]
    pub fn record_history(&self) -> History {
        self.flush_blocking();
        let history = self.0.store.history().on(&self.0.driver.clock);
        history.record(&self.0.driver.name);
        history
    }

    /// Whether the store could not be opened, or has been out of reach for a second. It never blocks.
    ///
    /// Other processes' calls cannot be seen meanwhile, so a frontend keeps to its client's own pace.
    #[doc(hidden)]
    pub fn is_degraded(&self) -> bool {
        self.0.driver.is_degraded()
    }

    #[doc(hidden)]
    pub fn venue(&self) -> Arc<Venue> {
        Arc::clone(&self.0.venue.read())
    }

    pub(crate) fn rules_version(&self) -> u64 {
        self.0.rules_version.load(Ordering::Acquire)
    }

    /// A call's price by the venue's file alone. [`quote`](Limiter::quote) adds what holds for just one call.
    pub(crate) fn price(&self, call: &Call) -> Result<Quote, Error> {
        let venue = self.0.venue.read();
        if let Some(mark) = &self.0.first_call_mark {
            mark.make_once(&venue.name);
        }
        venue.quote(call, &self.0.defaults)
    }

    #[doc(hidden)]
    pub fn quote(&self, call: &Call) -> Result<Quote, Error> {
        let mut quote = self.price(call)?;
        if QuirkState::concerns(&quote) {
            self.0.quirks.lock().reprice(&mut quote, self.0.driver.clock.time());
        }
        if let Some(audit) = &self.0.audit {
            quote.tag(audit.next_request_id(), call);
        }
        Ok(quote)
    }

    pub(crate) fn learn_from(&self, quote: &Quote, reply: &Reply<'_>) -> (Outcome, ParsedReply) {
        let clock = &self.0.driver.clock;
        let (outcome, parsed) = quote.read(reply, clock.wall());
        if QuirkState::concerns(quote) {
            self.0.quirks.lock().learn(quote, &parsed, clock.now());
        }
        if outcome.retry_after().is_some() {
            self.0.driver.note_refusal();
        }
        if parsed.has_aliases() {
            self.aliases().learn(&parsed);
        }
        (outcome, parsed)
    }

    pub(crate) fn aliases(&self) -> MutexGuard<'_, Aliases> {
        self.0.aliases.lock()
    }

    pub(crate) async fn admit(&self, quote: Arc<Quote>, mode: WaitMode) -> Result<Permit, Error> {
        if let Some(permit) = self.at_once(&quote) {
            return Ok(permit);
        }
        let (pending, waiting) = self.submit(quote)?;
        match mode {
            WaitMode::Async => self.0.driver.wake(),
            WaitMode::EventLoop => self.0.driver.run_or_wake(),
            WaitMode::Blocking => self.0.driver.run(),
        }
        pending.decided(waiting.await)
    }

    pub(crate) fn at_once(&self, quote: &Arc<Quote>) -> Option<Permit> {
        self.note_use(quote);
        let grant = self.0.driver.admit_directly(quote)?;
        Some(Permit::new(self.clone(), grant))
    }

    pub(crate) fn block_for(&self, quote: Arc<Quote>) -> Result<Permit, Error> {
        let (pending, waiting) = self.submit(quote)?;
        self.0.driver.run();
        pending.decided(waiting.block())
    }

    fn note_use(&self, quote: &Quote) {
        if self.0.is_use_unnoted.load(Ordering::Relaxed) {
            self.0.is_use_unnoted.store(false, Ordering::Relaxed);
            self.0.store.history().note_use(VenueUse::new(&self.venue(), quote.bot()));
        }
    }

    fn submit(&self, quote: Arc<Quote>) -> Result<(PendingCall<'_>, Waiting<'_>), Error> {
        self.note_use(&quote);
        let mut pending = PendingCall::new(self, &quote);
        match quote.check_fits() {
            Err(error) if !self.0.is_observing => Err(pending.refused(error)),
            _ => Ok((pending, self.0.driver.submit(quote))),
        }
    }

    /// Counts a call that a frontend has answered with another call's reply.
    #[doc(hidden)]
    pub fn count_shared(&self, quote: Quote, reply: &Reply<'_>, verdict: Option<Verdict>, wait: Duration) {
        self.record(|time| AuditEntry::shared(&quote, reply, verdict, wait.into(), time));
        self.0.driver.report(Completion::shared(Arc::new(quote), wait.into(), self.0.driver.clock.time()));
    }

    /// Prices further calls by new rules for the same ledger. Those that wait keep their places.
    #[doc(hidden)]
    pub fn replace_venue(&self, venue: Arc<Venue>) {
        *self.0.venue.write() = venue;
        self.0.rules_version.fetch_add(1, Ordering::Release);
    }

    #[doc(hidden)]
    pub fn audit(&self) -> Option<&Audit> {
        self.0.audit.as_ref()
    }

    pub(crate) fn record(&self, entry: impl FnOnce(UnixTime) -> AuditEntry) {
        if let Some(audit) = &self.0.audit {
            audit.record(entry(self.0.driver.clock.wall()));
        }
    }

    pub(crate) fn driver(&self) -> &Arc<Driver> {
        &self.0.driver
    }
}

impl Drop for LimiterState {
    fn drop(&mut self) {
        self.driver.adjust(Engine::publish);
        self.driver.close();
    }
}

impl fmt::Debug for Limiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Limiter").field("venue", &self.venue().name).field("store", &self.0.store).finish()
    }
}
