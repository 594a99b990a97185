//! A bounded pool of threads for work that waits for a store.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use tidegate_core::{Error, ErrorKind, Quote};

use super::clock::Clock;
use super::oneshot::Oneshot;
use super::{lock, spawn};

/// Usual work may take this many threads. One more is kept for urgent work.
const MOST_USUAL: usize = 4;
const IDLE_LIFE: Duration = Duration::from_secs(5);

/// Whether work goes ahead of the queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Urgency {
    Usual,
    /// The work is for a cancel, or for an order that may be an exit.
    Urgent,
}

impl Urgency {
    pub(crate) fn of(quote: &Quote) -> Urgency {
        if quote.serves_exit() && !quote.is_read() { Urgency::Urgent } else { Urgency::Usual }
    }
}

/// Threads start when work comes, and end when they are idle. Clones share them.
#[derive(Clone, Default)]
pub(crate) struct Workers(Arc<WorkerPool>);

#[derive(Default)]
struct WorkerPool {
    state: Mutex<WorkerState>,
    has_work: Condvar,
}

pub(crate) type BlockingJob = Box<dyn FnOnce() + Send>;

#[derive(Default)]
struct WorkerState {
    urgent: VecDeque<BlockingJob>,
    usual: VecDeque<BlockingJob>,
    threads: usize,
    busy: usize,
}

impl Workers {
    /// Starts `work`, which runs to its end even if nobody waits for its result. With a manual clock it runs on the
    /// caller's thread.
    pub(crate) fn start<T: Send + 'static>(
        &self,
        clock: &Clock,
        urgency: Urgency,
        work: impl FnOnce() -> Result<T, Error> + Send + 'static,
    ) -> Arc<Oneshot<Result<T, Error>>> {
        let result = Oneshot::new();
        let filled = Arc::clone(&result);
        let job = move || match catch_unwind(AssertUnwindSafe(work)) {
            Ok(result) => drop(filled.fill(result)),
            Err(panic) => {
                filled.fill(Err(Error::new(ErrorKind::Store, "a step on the store has panicked")));
                resume_unwind(panic)
            }
        };
        if let Err(error) = clock.offload(self, urgency, Box::new(job)) {
            result.fill(Err(error));
        }
        result
    }

    pub(super) fn queue(&self, urgency: Urgency, job: BlockingJob) -> Result<(), Error> {
        let mut state = lock(&self.0.state);
        let wanted = state.busy + state.urgent.len() + state.usual.len() + 1;
        if state.threads < wanted.min(MOST_USUAL + 1) {
            let pool = Arc::clone(&self.0);
            match spawn("tidegate-worker", move || pool.work()) {
                Ok(_) => state.threads += 1,
                Err(error) if state.threads == 0 => return Err(error),
                Err(_) => {}
            }
        }
        match urgency {
            Urgency::Urgent => state.urgent.push_back(job),
            Urgency::Usual => state.usual.push_back(job),
        }
        self.0.has_work.notify_one();
        Ok(())
    }
}

impl WorkerPool {
    fn work(&self) {
        let mut state = lock(&self.state);
        loop {
            let waited = self.has_work.wait_timeout_while(state, IDLE_LIFE, |state| state.next().is_none());
            state = waited.unwrap_or_else(PoisonError::into_inner).0;
            let Some(job) = state.next().and_then(VecDeque::pop_front) else { break };
            state.busy += 1;
            drop(state);
            let _ = catch_unwind(AssertUnwindSafe(job));
            state = lock(&self.state);
            state.busy -= 1;
        }
        state.threads -= 1;
    }
}

impl WorkerState {
    /// The queue whose first job may start now.
    fn next(&mut self) -> Option<&mut VecDeque<BlockingJob>> {
        match self.urgent.is_empty() {
            false => Some(&mut self.urgent),
            true => (self.busy < MOST_USUAL && !self.usual.is_empty()).then_some(&mut self.usual),
        }
    }
}

impl std::fmt::Debug for Workers {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Workers")
    }
}

#[cfg(test)]
mod tests {
    use std::sync::RwLock;

    use super::*;
    use crate::runtime::system_clock;
    use crate::runtime::uptime::Origin;

    #[test]
    fn stuck_work_takes_a_bounded_number_of_threads_and_leaves_one_for_urgent_work() {
        let (workers, clock) = (Workers::default(), system_clock(Origin::default()));
        let store = Arc::new(RwLock::new(()));
        let stuck = store.write().unwrap();
        let start = |_| {
            let store = Arc::clone(&store);
            workers.start(&clock, Urgency::Usual, move || Ok(store.read().is_ok()))
        };
        let waiting: Vec<_> = (0..100).map(start).collect();

        assert_eq!(workers.start(&clock, Urgency::Urgent, || Ok(7)).block().unwrap(), 7);
        assert_eq!(lock(&workers.0.state).threads, MOST_USUAL + 1);
        drop(stuck);
        assert!(waiting.iter().all(|result| result.block().unwrap()));
    }
}
