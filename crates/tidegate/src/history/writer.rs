//! One round of work on the history: it samples ledgers and the journal, updates the event log, claims the alerts that
//! are due, and writes usage.
//!
//! A failing store is itself an event, and bans go on happening meanwhile. So the event log has two fallbacks, and is
//! carried back to the store once that works again.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use tidegate_core::history::{
    Alert, Archive, Event, EventLog, ReceiverId, Source, UsageHour, UsageSamples, Venues,
};
use tidegate_core::{Error, Problem, ProblemKind, Span, UnixTime};

use super::alerts::SentAlert;
use super::backend::{HistoryBackend, Transaction};
use super::{History, Shared};
use crate::store::{fallback_histories, warn_loudly};

/// A round that loses its compare-and-set this often in a row leaves the work to those that won.
const MOST_TRIES: usize = 20;
/// The processes on a ledger sample it about once a second between them, and each at least this often.
const MOST_SECONDS_BETWEEN_SAMPLES: u64 = 10;
/// A sample reads every pool, so a ledger with very many is sampled less often.
const PAUSE_PER_POOL: Duration = Duration::from_millis(2);
const PAUSE_WHILE_IDLE: Duration = Duration::from_secs(1);
/// A store that is locked, or is being replaced, works again well within this time.
const WARN_AFTER: Duration = Duration::from_secs(3);
/// A fallback's log is gone before a later outage.
const FALLBACK_LASTS: Duration = Duration::from_secs(120);

/// What one round is to do.
#[derive(Default)]
pub(super) struct Round {
    /// Ledgers that have an event going on are sampled as well.
    pub(super) ledgers: BTreeSet<String>,
    pub(super) reads_journal: bool,
    pub(super) writes_usage: bool,
    pub(super) reports: Vec<Problem>,
    pub(super) has_receivers: bool,
    /// The receivers that are free for another alert.
    pub(super) receivers: Vec<ReceiverId>,
    pub(super) sent: Vec<SentAlert>,
}

#[derive(Default)]
pub(super) struct RoundResult {
    /// The alerts that this process has claimed, and must send.
    pub(super) alerts: Vec<(ReceiverId, Alert)>,
    pub(super) has_more_alerts: bool,
    /// Whether no log could be written, so that the round's news has to wait for the next.
    pub(super) has_failed: bool,
    /// How long after this round's start the next is due.
    pub(super) pause: Duration,
    /// How many entries the journal has, if it was read.
    pub(super) journal_entries: Option<u32>,
    pub(super) has_seen_spending: bool,
}

pub(super) struct Writer {
    /// The store, and then its fallbacks.
    backends: Vec<Box<dyn HistoryBackend>>,
    /// The log as it was last seen, and in which of the backends.
    latest: (EventLog, usize),
    /// What the last round reported, and which must be withdrawn once it is missing.
    reported: Vec<Problem>,
    samples: UsageSamples,
    /// Since when the store's history has been failing, and whether that has been logged.
    failing: Option<(Instant, bool)>,
}

impl Writer {
    pub(super) fn new(shared: &Shared) -> Writer {
        Writer {
            backends: [(shared.connect)()].into_iter().chain(fallback_histories(&shared.url)).collect(),
            latest: Default::default(),
            reported: Vec::new(),
            samples: UsageSamples::default(),
            failing: None,
        }
    }

    /// Opens the store's history, and creates it if need be. After a failure, the next round tries again.
    pub(super) fn open(&mut self) {
        let _ = self.backends[0].swap(&[], UnixTime::default());
    }

    pub(super) fn perform(&mut self, history: &History, round: &Round) -> RoundResult {
        let has_news = round.reads_journal || !(round.ledgers.is_empty() && round.reports.is_empty());
        let is_in_step = self.reported.is_empty() && self.latest.1 == 0;
        let mut result = RoundResult { pause: PAUSE_WHILE_IDLE, ..RoundResult::default() };
        if has_news || round.has_receivers || !is_in_step {
            result =
                self.update_somewhere(history, round).unwrap_or(RoundResult { has_failed: true, ..result });
        }
        if round.writes_usage && self.latest.1 == 0 {
            // Samples that cannot be written are kept for the next time.
            let _ = self.write_usage(history);
        }
        result
    }

    fn update_somewhere(&mut self, history: &History, round: &Round) -> Option<RoundResult> {
        // Only alerts need the processes of a machine to agree, so one that sends none keeps the log in its own memory.
        let last = self.backends.len() - 1;
        let uses = |at: &usize| [0, last].contains(at) || round.has_receivers;
        for at in (usize::from(self.backends[0].is_silent())..=last).filter(uses) {
            match (0..MOST_TRIES).find_map(|_| self.update_log(at, history, round).transpose())? {
                Ok(result) => {
                    self.failing.take_if(|_| at == 0);
                    return Some(result);
                }
                // A limiter that is cut off from the store has warned of that already.
                Err(error) if at == 0 && round.reports.is_empty() => self.warn_if_lasting(&error),
                Err(_) => {}
            }
        }
        None
    }

    fn warn_if_lasting(&mut self, error: &Error) {
        let (since, has_warned) = self.failing.get_or_insert((Instant::now(), false));
        if since.elapsed() >= WARN_AFTER && !std::mem::replace(has_warned, true) {
            warn_loudly(Problem::history_failing(error).text);
        }
    }

    /// One try at bringing the log in one of the backends up to date. `None` if another process wrote first.
    ///
    /// The log is read before the ledgers. So what is written was never seen earlier than what it replaces.
    fn update_log(
        &mut self,
        at: usize,
        history: &History,
        round: &Round,
    ) -> Result<Option<RoundResult>, Error> {
        let (clock, mut result) =
            (&history.clock, RoundResult { pause: PAUSE_WHILE_IDLE, ..RoundResult::default() });
        let mut transaction = Transaction::new(clock);
        let mut log: EventLog = transaction.get(&mut *self.backends[at], clock, EventLog::KEY)?;
        let now = transaction.now;
        // A fallback's log expires while nothing in it changes, as during a long ban.
        if at != self.latest.1 || (at != 0 && log == EventLog::default()) {
            log.adopt(&self.latest.0);
        }
        if at < self.latest.1 {
            // Another process may have claimed or sent an alert in the fallback since this one last looked there.
            let fallback = &mut *self.backends[self.latest.1];
            log.adopt(&Transaction::new(clock).get(fallback, clock, EventLog::KEY).unwrap_or_default());
        }

        let used = round.ledgers.iter().cloned().map(Source::Ledger);
        let sources =
            used.chain(round.reads_journal.then_some(Source::Journal)).chain(log.open_sources().cloned());
        for source in sources.collect::<BTreeSet<_>>() {
            if let Some(problems) = self.sample(&source, (&log, now), history, &mut result) {
                let problems: Vec<_> =
                    problems.into_iter().map(|problem| history.localize(problem)).collect();
                log.observe(&source, &problems, now);
            }
        }
        for problem in self.reported.iter().filter(|old| !round.reports.iter().any(|new| new.is_same(old))) {
            log.withdraw(problem, now);
        }
        for problem in &round.reports {
            log.report(&history.localize(problem.clone()), now);
        }
        log.expire(now);

        for (receiver, alert, delivery) in &round.sent {
            log.finish(*receiver, alert, *delivery, now);
        }
        result.alerts = round.receivers.iter().filter_map(|id| Some((*id, log.claim(*id, now)?))).collect();
        result.has_more_alerts = round.receivers.iter().any(|id| log.has_alert_for(*id, now));
        // Many processes each sample seldom, and may all do so at the same moment. An alert must not wait for that.
        if let Some(wait) = round.receivers.iter().filter_map(|id| log.next_alert_in(*id, now)).min() {
            result.pause = result.pause.min(wait.duration());
        }

        if at == 0 {
            self.archive(log.retire(now), history, &mut transaction)?;
        } else {
            log.trim(now);
        }
        if self.backends[at].is_silent() {
            return Err(history.silence());
        }
        transaction.put(
            EventLog::KEY,
            &log,
            if at == 0 { Archive::LASTS } else { Span::from(FALLBACK_LASTS) },
        );
        if !transaction.commit(&mut *self.backends[at])? {
            return Ok(None);
        }
        self.log_wrong_clocks(&log, round);
        self.reported = round.reports.iter().filter(|problem| problem.ends_in.is_none()).cloned().collect();
        self.latest = (log, at);
        Ok(Some(result))
    }

    /// A source's problems now. `None` if it cannot be read, so that nothing is known of them.
    fn sample(
        &mut self,
        source: &Source,
        (log, date): (&EventLog, UnixTime),
        history: &History,
        result: &mut RoundResult,
    ) -> Option<Vec<Problem>> {
        let mut problems = None;
        let read = match source {
            Source::Process => return None,
            _ if self.backends[0].is_silent() => return None,
            Source::Journal => history.journal_problems().map(|(found, entries)| {
                (problems, result.journal_entries) = (Some(found), Some(entries));
            }),
            Source::Ledger(name) => self.backends[0].inspect(name, &mut |ledger| {
                let now = history.clock.now();
                let snapshot = ledger.snapshot(name, None, now);
                self.samples.add(ledger, &snapshot, now);
                let turn = Duration::from_secs(snapshot.processes.min(MOST_SECONDS_BETWEEN_SAMPLES));
                let pools = u32::try_from(snapshot.pools.len()).unwrap_or(u32::MAX);
                result.pause = result.pause.max(turn).max(PAUSE_PER_POOL * pools);
                result.has_seen_spending |= !snapshot.usage.is_empty();
                problems = Some([snapshot.problems, log.lost_bans(name, ledger, date)].concat());
            }),
        };
        read.ok().and(problems)
    }

    fn archive(
        &mut self,
        retired: Vec<Event>,
        history: &History,
        transaction: &mut Transaction,
    ) -> Result<(), Error> {
        let mut by_day = BTreeMap::<String, Vec<Event>>::new();
        for event in retired {
            by_day.entry(Archive::key_of(&event)).or_default().push(event);
        }
        for (key, events) in by_day {
            let mut archive: Archive = transaction.get(&mut *self.backends[0], &history.clock, &key)?;
            for event in events {
                archive.add(event);
            }
            transaction.put(&key, &archive, Archive::LASTS);
        }
        Ok(())
    }

    /// Other problems are logged where they arise. This one shows only over several replies.
    fn log_wrong_clocks(&self, log: &EventLog, round: &Round) {
        for event in
            log.events().filter(|event| event.kind == ProblemKind::WrongClock && event.ended.is_none())
        {
            let is_ours = event.venue.as_ref().is_some_and(|venue| round.ledgers.contains(venue));
            if is_ours && self.latest.0.events().all(|known| known.id() != event.id()) {
                tracing::warn!("{} {}", event.text, event.advice.as_deref().unwrap_or_default());
            }
        }
    }

    fn write_usage(&mut self, history: &History) -> Result<(), Error> {
        let (backend, clock) = (&mut *self.backends[0], &history.clock);
        if self.samples.0.is_empty() || backend.is_silent() || !backend.has_room()? {
            return Ok(());
        }
        for _ in 0..MOST_TRIES + self.samples.0.len() {
            let Some(((hour, ledger), sampled)) = self.samples.0.first_key_value() else { break };
            let (key, mut transaction) = (UsageHour::key(ledger, *hour), Transaction::new(clock));
            let mut usage: UsageHour = transaction.get(backend, clock, &key)?;
            if usage == UsageHour::default() {
                let mut venues: Venues = transaction.get(backend, clock, Venues::KEY)?;
                venues.add(ledger, *hour);
                transaction.put(Venues::KEY, &venues, UsageHour::LASTS);
            }
            usage.merge(sampled);
            transaction.put(&key, &usage, UsageHour::LASTS);
            if transaction.commit(backend)? {
                self.samples.0.pop_first();
            }
        }
        Ok(())
    }
}
