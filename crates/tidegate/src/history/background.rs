//! The thread that keeps the history up to date, and the inbox from which it learns what to look at.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, PoisonError, Weak};
use std::time::{Duration, Instant};

use tidegate_core::Problem;
use tidegate_core::history::ReceiverId;

use super::alerts::{Receiver, SentAlert};
use super::writer::{Round, RoundResult, Writer};
use super::{History, Medium};
use crate::runtime::driver::Driver;
use crate::runtime::fork::Work;
use crate::runtime::{lock, spawn};

/// How often the thread checks whether any limiter has been used.
const TICK: Duration = Duration::from_secs(1);
/// A ledger is sampled for this long after the last call, whose reply may be slow to come.
const IN_USE_FOR: Duration = Duration::from_secs(60);
/// The least time between two rounds, however urgent, as a multiple of how long the first took.
const REST_PER_ROUND: u32 = 4;
const LEAST_REST: Duration = Duration::from_millis(100);
const MOST_REST: Duration = Duration::from_secs(1);
const READ_JOURNAL_EVERY: Duration = Duration::from_secs(3);
/// Reading the journal parses every open order, so one with very many is read less often.
const PAUSE_PER_JOURNAL_ENTRY: Duration = Duration::from_millis(2);
const WRITE_USAGE_EVERY: Duration = Duration::from_secs(30);
/// How long a process that is ending waits for its last round and its alerts.
const FINISH_TIMEOUT: Duration = Duration::from_secs(3);
/// The same where it has no alerts to send, and the store is a server that may be hanging.
const FINISH_TIMEOUT_FOR_A_SERVER: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(super) struct Inbox {
    pub(super) is_on: bool,
    pub(super) is_observed: bool,
    /// The venues that this process has called, for the observer.
    pub(super) uses: Vec<super::VenueUse>,
    has_thread: bool,
    /// Whether the store has been dropped, and so the thread is to end after its last round.
    is_closing: bool,
    /// Whether the next round should not wait for its usual time.
    pub(super) is_urgent: bool,
    /// The limiters, each with the count of its calls when it was last looked at.
    drivers: Vec<(Weak<Driver>, u64)>,
    /// The ledgers to sample, each with until when.
    in_use: BTreeMap<String, Instant>,
    /// `None` if the journal is to be read in the next round.
    pub(super) journal_due: Option<Instant>,
    usage_due: Option<Instant>,
    /// The problems that this process reports in every round, and those that it reports once.
    pub(super) standing: Vec<Problem>,
    pub(super) passing: Vec<Problem>,
    pub(super) receivers: Vec<Arc<dyn Receiver>>,
    pub(super) sending: BTreeSet<ReceiverId>,
    pub(super) sent: Vec<SentAlert>,
    pub(super) next_warning: BTreeMap<ReceiverId, Instant>,
    /// How many times [`History::finish`] has been called, and how many of those calls have had all that they wait for.
    finishes: (u64, u64),
}

impl Inbox {
    pub(super) fn new(is_on: bool) -> Inbox {
        Inbox { is_on, ..Inbox::default() }
    }

    pub(super) fn follow(&mut self, driver: &Arc<Driver>) {
        self.drivers.retain(|(driver, _)| driver.strong_count() > 0);
        self.drivers.push((Arc::downgrade(driver), 0));
    }

    pub(super) fn mark_in_use(&mut self, ledger: &str) {
        self.in_use.insert(ledger.to_owned(), Instant::now() + IN_USE_FOR);
    }

    fn is_finishing(&self) -> bool {
        self.finishes.0 > self.finishes.1
    }
}

impl History {
    /// Changes the inbox, and has the thread look at it.
    pub(super) fn update<T>(&self, change: impl FnOnce(&mut Inbox) -> T) -> T {
        let mut inbox = lock(&self.shared.inbox);
        let result = change(&mut inbox);
        if inbox.is_on && !inbox.has_thread && !inbox.is_closing {
            let history = self.clone();
            inbox.has_thread = spawn("tidegate-history", move || history.run()).is_ok();
        }
        self.shared.changed.notify_all();
        result
    }

    /// For a process that is about to end: records what is pending, ends the problems that it has reported, and gives
    /// its alerts a few seconds to be sent. An alert that is still unsent then is left to the store's other processes.
    pub fn finish(&self) {
        self.finish_with(|_| {});
    }

    fn finish_with(&self, change: impl FnOnce(&mut Inbox)) {
        let mut inbox = lock(&self.shared.inbox);
        change(&mut inbox);
        if !inbox.has_thread {
            return;
        }
        let is_brief = inbox.receivers.is_empty() && self.shared.medium == Medium::Network;
        let timeout = if is_brief { FINISH_TIMEOUT_FOR_A_SERVER } else { FINISH_TIMEOUT };
        (inbox.finishes.0, inbox.is_urgent, inbox.usage_due) = (inbox.finishes.0 + 1, true, None);
        self.shared.changed.notify_all();
        let wanted = inbox.finishes.0;
        let waited =
            self.shared.changed.wait_timeout_while(inbox, timeout, |inbox| inbox.finishes.1 < wanted);
        let (mut inbox, _) = waited.unwrap_or_else(PoisonError::into_inner);
        inbox.finishes.1 = inbox.finishes.1.max(wanted);
    }

    /// [`finish`](History::finish), for a store that is dropped. The connections are closed, and the thread ends.
    pub(crate) fn close(&self) {
        self.finish_with(|inbox| inbox.is_closing = true);
        self.shared.changed.notify_all();
        // A thread that is still waiting for the store closes its connection itself.
        drop((
            self.shared.writer.try_lock().map(|mut writer| writer.take()),
            lock(&self.shared.reader).take(),
        ));
    }

    /// Samples a ledger now, on this thread. That is how a limiter on a test's clock, which has no background, records
    /// its history.
    pub(crate) fn record(&self, ledger: &str) {
        let round = Round {
            ledgers: [ledger.to_owned()].into(),
            reads_journal: true,
            writes_usage: true,
            ..Round::default()
        };
        self.perform(&round);
    }

    fn run(self) {
        // Files that first appeared at a ban could be left behind by someone who deletes the folder because of that ban.
        if self.shared.medium == Medium::Disk {
            let _work = Work::begin_after_forks();
            self.with_writer(Writer::open);
        }
        let (mut usual_at, mut earliest) = (Instant::now(), Instant::now());
        while self.wait(earliest) {
            let started = Instant::now();
            let _work = Work::begin_after_forks();
            self.run_observer();
            let Some((round, finishes)) = self.plan(usual_at <= started) else { continue };
            let result = self.perform(&round);
            let ended = Instant::now();
            usual_at = started + result.pause;
            earliest = ended + ((ended - started) * REST_PER_ROUND).clamp(LEAST_REST, MOST_REST);
            self.conclude(round, result, finishes);
        }
        // The last owner of a store closes its connections, which must not happen during a fork.
        let _work = Work::begin();
        drop(self);
    }

    /// Waits for the next tick, or for something urgent. Returns false once the store has been dropped.
    fn wait(&self, earliest: Instant) -> bool {
        let (tick, mut inbox) = (Instant::now() + TICK, lock(&self.shared.inbox));
        loop {
            let due = match (inbox.is_urgent, inbox.is_finishing()) {
                (true, true) => Instant::now(),
                (false, false) => tick,
                _ => earliest,
            };
            let sleep = due.saturating_duration_since(Instant::now());
            let is_over = inbox.is_closing && !inbox.is_finishing();
            if is_over || sleep.is_zero() {
                return !is_over;
            }
            inbox = self.shared.changed.wait_timeout(inbox, sleep).unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    /// The round that is due, if any is, and the count of finishes that it serves.
    fn plan(&self, is_usual_time: bool) -> Option<(Round, u64)> {
        let has_journal = self.shared.journal.upgrade().is_some_and(|journal| journal.is_open());
        let (now, mut guard) = (Instant::now(), lock(&self.shared.inbox));
        let inbox = &mut *guard;
        let mut drivers = Vec::new();
        for (driver, calls) in &mut inbox.drivers {
            let Some(driver) = driver.upgrade() else { continue };
            if std::mem::replace(calls, driver.calls()) != *calls || driver.is_degraded() {
                inbox.in_use.insert(driver.name.clone(), now + IN_USE_FOR);
            }
            drivers.push(driver);
        }
        inbox.in_use.retain(|_, until| now < *until);
        // The problems of a process that is ending end with it. One that it has only just found is still recorded.
        if inbox.is_finishing() {
            inbox.passing.extend(inbox.standing.drain(..).map(|problem| problem.lasting(Duration::ZERO)));
        }
        let is_journal_due = inbox.journal_due.is_none_or(|due| due <= now);
        let is_forced = std::mem::take(&mut inbox.is_urgent) || inbox.is_finishing();
        let is_idle = |receiver: &&Arc<dyn Receiver>| !inbox.sending.contains(&receiver.id());
        let round = (is_forced || is_usual_time).then(|| Round {
            ledgers: inbox.in_use.keys().cloned().collect(),
            reads_journal: is_journal_due && has_journal,
            writes_usage: inbox.usage_due.is_none_or(|due| due <= now),
            reports: inbox.standing.iter().cloned().chain(inbox.passing.drain(..)).collect(),
            has_receivers: !inbox.receivers.is_empty(),
            receivers: inbox.receivers.iter().filter(is_idle).map(|receiver| receiver.id()).collect(),
            sent: std::mem::take(&mut inbox.sent),
        });
        let finishes = inbox.finishes.0;
        drop(guard);

        let mut round = round?;
        for driver in drivers {
            if let Some(problems) = driver.problems_while_degraded() {
                round.ledgers.remove(&driver.name);
                round.reports.extend(problems);
            }
        }
        Some((round, finishes))
    }

    fn perform(&self, round: &Round) -> RoundResult {
        self.with_writer(|writer| writer.perform(self, round))
    }

    fn with_writer<T>(&self, work: impl FnOnce(&mut Writer) -> T) -> T {
        work(lock(&self.shared.writer).get_or_insert_with(|| Writer::new(&self.shared)))
    }

    fn conclude(&self, round: Round, result: RoundResult, finishes: u64) {
        for (id, alert) in result.alerts {
            let receiver =
                lock(&self.shared.inbox).receivers.iter().find(|receiver| receiver.id() == id).cloned();
            if let Some(receiver) = receiver {
                self.send(receiver, alert);
            }
        }
        self.update(|inbox| {
            let now = Instant::now();
            if result.has_failed {
                inbox.sent.extend(round.sent);
            }
            if let Some(entries) = result.journal_entries {
                inbox.journal_due = Some(now + READ_JOURNAL_EVERY + PAUSE_PER_JOURNAL_ENTRY * entries);
            }
            // Until some spending is on record, as in a process's first seconds, each round writes what there is.
            if round.writes_usage && result.has_seen_spending && inbox.finishes.0 == finishes {
                inbox.usage_due = Some(now + WRITE_USAGE_EVERY);
            }
            if inbox.sending.is_empty() && inbox.sent.is_empty() && !result.has_more_alerts {
                inbox.finishes.1 = inbox.finishes.1.max(finishes);
            }
        });
    }
}
