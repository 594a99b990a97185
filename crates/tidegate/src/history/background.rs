//! The thread that keeps the history up to date, and the inbox from which it learns what to look at.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, PoisonError, Weak};
use std::time::{Duration, Instant};

use tidegate_core::Problem;
use tidegate_core::history::ReceiverId;

use super::alerts::{Receiver, SentAlert};
use super::finish::Finishes;
use super::writer::{Round, RoundResult, Writer};
use super::{History, Medium};
use crate::journal::JournalSource;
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
/// How many problems of its own one process can report at once.
const MOST_REPORTED: usize = 32;

#[derive(Default)]
pub(super) struct Inbox {
    pub(super) is_on: bool,
    pub(super) is_observed: bool,
    /// The venues that this process has called, for the observer.
    pub(super) uses: Vec<super::VenueUse>,
    pub(super) has_thread: bool,
    /// Once the store has been dropped, the thread ends as soon as it has finished, and by this time at the latest.
    pub(super) ends_by: Option<Instant>,
    /// Keeps the journal of a dropped store open for the last round, where the drop does not wait for that round.
    pub(super) kept_journal: Option<Arc<JournalSource>>,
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
    passing: Vec<Problem>,
    pub(super) receivers: Vec<Arc<dyn Receiver>>,
    pub(super) sending: BTreeSet<ReceiverId>,
    pub(super) sent: Vec<SentAlert>,
    pub(super) next_warning: BTreeMap<ReceiverId, Instant>,
    pub(super) finishes: Finishes,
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

    pub(super) fn report(&mut self, problem: Problem) {
        let list = if problem.ends_in.is_some() { &mut self.passing } else { &mut self.standing };
        if list.len() < MOST_REPORTED && !list.iter().any(|known| known.is_same(&problem)) {
            list.push(problem);
            self.is_urgent = true;
        }
    }

    /// Has the next round start at once, and leave nothing for later.
    pub(super) fn request_finish(&mut self) {
        self.finishes.requested += 1;
        (self.is_urgent, self.journal_due, self.usage_due) = (true, None, None);
    }

    fn is_finishing(&self) -> bool {
        self.finishes.is_pending()
    }
}

impl History {
    /// Changes the inbox, and has the thread look at it.
    pub(super) fn update<T>(&self, change: impl FnOnce(&mut Inbox) -> T) -> T {
        let mut inbox = lock(&self.shared.inbox);
        let result = change(&mut inbox);
        if inbox.is_on && !inbox.has_thread && inbox.ends_by.is_none() {
            self.finish_at_exit();
            let history = self.clone();
            inbox.has_thread = spawn("tidegate-history", move || history.run()).is_ok();
        }
        self.shared.changed.notify_all();
        result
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
            let Some((round, finish)) = self.plan(usual_at <= started) else { continue };
            let result = self.perform(&round);
            let ended = Instant::now();
            usual_at = started + result.pause;
            earliest = ended + ((ended - started) * REST_PER_ROUND).clamp(LEAST_REST, MOST_REST);
            self.conclude(round, result, finish);
        }
        // Connections must not be closed during a fork.
        let _work = Work::begin();
        self.shared.disconnect();
        self.update(|inbox| {
            inbox.has_thread = false;
            inbox.kept_journal.take()
        });
        drop(self);
    }

    /// Waits for the next tick, or for something urgent. Returns false once the thread is to end.
    fn wait(&self, earliest: Instant) -> bool {
        let (tick, mut inbox) = (Instant::now() + TICK, lock(&self.shared.inbox));
        loop {
            let due = match (inbox.is_urgent, inbox.is_finishing()) {
                (true, true) => Instant::now(),
                (false, false) => tick,
                _ => earliest,
            };
            let sleep = due.saturating_duration_since(Instant::now());
            let is_over = inbox.ends_by.is_some_and(|end| !inbox.is_finishing() || end <= Instant::now());
            if is_over || sleep.is_zero() {
                return !is_over;
            }
            inbox = self.shared.changed.wait_timeout(inbox, sleep).unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    /// The round that is due, if any is, and the latest request to finish that it serves.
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
        let is_forced = std::mem::take(&mut inbox.is_urgent) || inbox.is_finishing();
        let is_idle = |receiver: &&Arc<dyn Receiver>| !inbox.sending.contains(&receiver.id());
        // The next time is set before the round, so that a request which comes during the round is not overwritten.
        let take_turn = |due: &mut Option<Instant>, every| {
            due.is_none_or(|due| due <= now).then(|| *due = Some(now + every)).is_some()
        };
        let round = (is_forced || is_usual_time).then(|| Round {
            ledgers: inbox.in_use.keys().cloned().collect(),
            reads_journal: has_journal && take_turn(&mut inbox.journal_due, READ_JOURNAL_EVERY),
            writes_usage: take_turn(&mut inbox.usage_due, WRITE_USAGE_EVERY),
            reports: inbox.standing.iter().cloned().chain(inbox.passing.drain(..)).collect(),
            has_receivers: !inbox.receivers.is_empty(),
            receivers: inbox.receivers.iter().filter(is_idle).map(|receiver| receiver.id()).collect(),
            sent: std::mem::take(&mut inbox.sent),
        });
        let finish = inbox.finishes.requested;
        drop(guard);

        let mut round = round?;
        for driver in drivers {
            if let Some(problems) = driver.problems_while_degraded() {
                round.ledgers.remove(&driver.name);
                round.reports.extend(problems);
            }
        }
        Some((round, finish))
    }

    fn perform(&self, round: &Round) -> RoundResult {
        self.with_writer(|writer| writer.perform(self, round))
    }

    fn with_writer<T>(&self, work: impl FnOnce(&mut Writer) -> T) -> T {
        work(lock(&self.shared.writer).get_or_insert_with(|| Writer::new(&self.shared)))
    }

    fn conclude(&self, round: Round, result: RoundResult, finish: u64) {
        for (id, alert) in result.alerts {
            let receiver =
                lock(&self.shared.inbox).receivers.iter().find(|receiver| receiver.id() == id).cloned();
            if let Some(receiver) = receiver {
                self.send(receiver, alert);
            }
        }
        self.update(|inbox| {
            if result.has_failed {
                inbox.sent.extend(round.sent);
                for problem in round.reports.into_iter().filter(|problem| problem.ends_in.is_some()) {
                    inbox.report(problem);
                }
                inbox.journal_due.take_if(|_| round.reads_journal);
                return;
            }
            if let (Some(due), Some(entries)) = (&mut inbox.journal_due, result.journal_entries) {
                *due = Instant::now() + READ_JOURNAL_EVERY + PAUSE_PER_JOURNAL_ENTRY * entries;
            }
            // Until some spending is on record, as in a process's first seconds, each round writes what there is.
            if round.writes_usage && !result.has_seen_spending {
                inbox.usage_due = None;
            }
            inbox.finishes.recorded = finish;
            if inbox.sending.is_empty() && inbox.sent.is_empty() && !result.has_more_alerts {
                inbox.finishes.done = inbox.finishes.done.max(finish);
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use tidegate_core::ProblemKind;

    use super::*;
    use crate::Store;

    /// The history of a store in memory has no thread, so a test can take its steps.
    fn next_round(history: &History, meanwhile: impl FnOnce(), result: RoundResult) -> (usize, bool) {
        let (round, finish) = history.plan(true).unwrap();
        let planned = (round.reports.len(), round.reads_journal);
        meanwhile();
        history.conclude(round, result, finish);
        planned
    }

    #[test]
    fn a_round_that_cannot_write_leaves_its_reports_to_the_next() {
        let store = Store::memory();
        store.history().report(Problem::new(ProblemKind::HeldExit, "", "Held.").lasting(TICK));
        let reports = [true, false, false].map(|has_failed| {
            next_round(store.history(), || {}, RoundResult { has_failed, ..RoundResult::default() }).0
        });
        assert_eq!(reports, [1, 1, 0]);
    }

    #[test]
    fn the_journal_is_read_again_for_a_doubt_or_an_exit_that_comes_during_a_round() {
        let store = Store::memory();
        let (history, _journal) = (store.history(), store.open_journal().unwrap());
        let steps: [&dyn Fn(); 4] =
            [&|| history.read_journal_soon(), &|| history.update(Inbox::request_finish), &|| {}, &|| {}];
        let read = || RoundResult { journal_entries: Some(100_000), ..RoundResult::default() };
        assert_eq!(steps.map(|step| next_round(history, step, read()).1), [true, true, true, false]);
    }
}
