//! The one thread that does a watch's work in the journal.
//!
//! It takes jobs in the order in which they came, so a copy is always checked after the loss of its original is
//! written. All the jobs that are waiting go into one transaction, so a burst of orders shares one disk sync.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use tidegate_core::journal::{Delivery, JournalTxn};
use tidegate_core::{Error, Problem};

use super::job::{Checked, Job};
use super::tracked::Tracked;
use crate::Store;
use crate::journal::backend::Outlives;
use crate::runtime::fork::Work;
use crate::runtime::{lock, spawn};

const LARGEST_BATCH: usize = 100;
/// With more jobs than this waiting, the oldest is dropped.
const MOST_QUEUED: usize = 10_000;
/// A write that fails is tried again for this long. Left unwritten, an answered order would be in doubt.
const REWRITE_FOR: Duration = Duration::from_secs(30);
/// How often to try such writes again, and to note in the journal that slow replies are still awaited.
const TICK: Duration = Duration::from_millis(500);
const WARN_EVERY: Duration = Duration::from_secs(10);
/// A lost placement is remembered for as long as it can hold an order that may be an exit.
const LOSSES_MATTER_FOR: Duration = Duration::from_secs(15);
const MOST_LOSSES: usize = 32;

#[derive(Debug)]
pub(super) struct Recorder {
    pub(super) store: Store,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Debug, Default)]
struct State {
    /// Each job with the time at which it came.
    jobs: VecDeque<(Job, Instant)>,
    /// Whether a job has come that should not wait for the next tick.
    is_due: bool,
    /// The placements whose replies are still to come, by token.
    awaited: HashMap<u64, Arc<Tracked>>,
    /// The placements whose replies were lost, and whose bots are waiting for a search.
    searched: HashMap<u64, Arc<Tracked>>,
    /// The latest placements whose replies were lost, each with when.
    losses: VecDeque<(Arc<Tracked>, Instant)>,
    /// Since when the thread has been asking the journal without success.
    silent_since: Option<Instant>,
    warned_at: Option<Instant>,
    has_tried: bool,
    has_thread: bool,
    is_closed: bool,
}

impl Recorder {
    pub(super) fn new(store: Store) -> Recorder {
        Recorder { store, state: Mutex::default(), changed: Condvar::new() }
    }

    /// Notes that the placement has a live sender, until its results are submitted.
    pub(super) fn expect(&self, placement: &Arc<Tracked>) {
        lock(&self.state).awaited.insert(placement.token, Arc::clone(placement));
    }

    /// Forgets a placement that was held, and so has no result.
    pub(super) fn forget(&self, placement: &Tracked) {
        lock(&self.state).awaited.remove(&placement.token);
    }

    /// Whether a bot in this process is waiting for the placement's reply. A socket waits for longer than its bot may.
    pub(super) fn is_awaited(&self, token: u64) -> bool {
        lock(&self.state).awaited.get(&token).is_some_and(|placement| placement.listener.is_connected())
    }

    pub(super) fn in_flight(&self) -> Vec<Arc<Tracked>> {
        lock(&self.state).awaited.values().cloned().collect()
    }

    pub(super) fn set_searching(&self, placement: &Arc<Tracked>, is_searching: bool) {
        let searched = &mut lock(&self.state).searched;
        match is_searching {
            true => searched.insert(placement.token, Arc::clone(placement)),
            false => searched.remove(&placement.token),
        };
        self.changed.notify_one();
    }

    pub(super) fn submit(self: &Arc<Recorder>, job: Job) {
        let (now, mut state) = (Instant::now(), lock(&self.state));
        if let Job::Deliveries(placement, deliveries, _) = &job {
            state.awaited.remove(&placement.token);
            if deliveries.iter().any(Delivery::is_in_doubt) {
                state.losses.truncate(MOST_LOSSES);
                state.losses.push_front((Arc::clone(placement), now));
            }
        }
        // Writes that queue behind failed ones wait for the next tick with them.
        state.is_due |= job.has_caller() || state.jobs.is_empty();
        if state.jobs.len() >= MOST_QUEUED {
            state.jobs.pop_front();
        }
        state.jobs.push_back((job, now));
        self.changed.notify_one();
        if !state.has_thread {
            let recorder = Arc::clone(self);
            match spawn("tidegate-watch", move || recorder.run()) {
                Ok(_) => state.has_thread = true,
                Err(error) => {
                    drop(state);
                    self.fail(Vec::new(), &error);
                }
            }
        }
    }

    /// The thread ends once its work is done.
    pub(super) fn close(&self) {
        lock(&self.state).is_closed = true;
        self.changed.notify_one();
    }

    pub(super) fn is_idle(&self) -> bool {
        let state = lock(&self.state);
        state.jobs.is_empty() && state.silent_since.is_none()
    }

    pub(super) fn has_tried_the_journal(&self) -> bool {
        lock(&self.state).has_tried
    }

    pub(super) fn recent_losses(&self) -> Vec<Arc<Tracked>> {
        let state = lock(&self.state);
        let recent = state.losses.iter().take_while(|(_, at)| at.elapsed() < LOSSES_MATTER_FOR);
        recent.map(|(lost, _)| Arc::clone(lost)).collect()
    }

    /// How long the journal has been asked without answering.
    pub(super) fn silent_for(&self) -> Duration {
        lock(&self.state).silent_since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    pub(super) fn warn(&self, error: &Error) {
        let (now, mut state) = (Instant::now(), lock(&self.state));
        if state.warned_at.is_none_or(|last| now - last >= WARN_EVERY) {
            state.warned_at = Some(now);
            drop(state);
            tracing::warn!("orders pass unwatched, so a copy would not be held: {error}");
            self.store.history().report(Problem::journal_failing(error).lasting(WARN_EVERY * 3));
        }
    }

    fn run(self: Arc<Recorder>) {
        let mut next_tick = Instant::now() + TICK;
        while let Some(batch) = self.next_batch(&mut next_tick) {
            let results = self.perform(&batch);
            lock(&self.state).has_tried = true;
            match results {
                Ok(results) => self.finish(&batch, results),
                Err(error) => self.fail(batch, &error),
            }
        }
        // The last owner of a store closes its connections, which must not happen during a fork.
        let _work = Work::begin();
        drop(self);
    }

    /// Waits for work. `None` ends the thread.
    fn next_batch(&self, next_tick: &mut Instant) -> Option<Vec<(Job, Instant)>> {
        let mut state = lock(&self.state);
        loop {
            let now = Instant::now();
            if *next_tick <= now {
                *next_tick = now + TICK;
                state.tick(now);
            }
            if state.is_due && !state.jobs.is_empty() {
                let size = state.jobs.len().min(LARGEST_BATCH);
                state.is_due = size < state.jobs.len();
                state.silent_since.get_or_insert(now);
                return Some(state.jobs.drain(..size).collect());
            }
            state.silent_since = None;
            if state.is_closed && state.jobs.is_empty() {
                state.has_thread = false;
                return None;
            }
            state = if state.jobs.is_empty() && state.awaited.is_empty() && state.searched.is_empty() {
                self.changed.wait(state).unwrap_or_else(PoisonError::into_inner)
            } else {
                self.changed.wait_timeout(state, *next_tick - now).unwrap_or_else(PoisonError::into_inner).0
            };
        }
    }

    /// A damaged record fails only the job that needs it.
    fn perform(&self, batch: &[(Job, Instant)]) -> Result<Vec<Checked>, Error> {
        let _work = Work::begin_after_forks();
        let journal = self.store.open_journal()?;
        let is_awaited = |token| self.is_awaited(token);
        let jobs = || batch.iter().map(|(job, _)| job);
        let run = |txn: &mut JournalTxn| jobs().map(|job| job.run(txn, &is_awaited)).collect::<Vec<_>>();

        // A read needs no lock, so an exit is checked even while another process keeps the journal locked.
        if !jobs().any(Job::is_write) {
            let (results, writes) = journal.read(|txn| Ok((run(txn), txn.take_writes())))?;
            if writes.is_empty() {
                return Ok(results);
            }
        }
        let outlives = if jobs().any(Job::needs_sync) { Outlives::PowerCut } else { Outlives::Process };
        journal.update(outlives, |txn| Ok(run(txn)))
    }

    fn finish(&self, batch: &[(Job, Instant)], results: Vec<Checked>) {
        lock(&self.state).silent_since = None;
        for ((job, _), result) in batch.iter().zip(results) {
            job.answer(result.inspect_err(|error| self.warn(error)));
        }
        if !self.recent_losses().is_empty() {
            self.store.history().read_journal_soon();
        }
    }

    /// Lets every caller go on without the journal, and keeps the other jobs for the next tick.
    fn fail(&self, batch: Vec<(Job, Instant)>, error: &Error) {
        self.warn(error);
        let (now, mut state) = (Instant::now(), lock(&self.state));
        let jobs = batch.into_iter().chain(std::mem::take(&mut state.jobs));
        let (callers, mut kept): (VecDeque<_>, VecDeque<_>) = jobs.partition(|(job, _)| job.has_caller());
        kept.retain(|(_, came)| now - *came < REWRITE_FOR);
        (state.jobs, state.is_due) = (kept, false);
        drop(state);
        for (job, _) in callers {
            job.answer(Err(error.clone()));
        }
    }
}

impl State {
    /// Notes in the journal which bots are still waiting, for a slow reply or for a search. Without that, other
    /// processes could not tell that their sender is alive.
    fn tick(&mut self, now: Instant) {
        let is_slow =
            |placement: &&Arc<Tracked>| placement.listener.is_connected() && now - placement.arrived >= TICK;
        let note = |placement: &Arc<Tracked>| {
            let deliveries = vec![Delivery::Awaited; placement.placement.orders.len()];
            (Job::Deliveries(Arc::clone(placement), deliveries, now), now)
        };
        // A journal that is failing has enough to catch up on.
        if self.silent_since.is_none() && self.jobs.len() < LARGEST_BATCH {
            self.jobs.extend(self.awaited.values().filter(is_slow).chain(self.searched.values()).map(note));
        }
        self.is_due = true;
    }
}
