//! The order watch keeps a lost reply from becoming a second order, for bots that do not use `Orders`. It journals each
//! placement and its result, and holds back a copy of an order that is in doubt. The rules are the core's.
//!
//! No call touches the journal itself. Each hands a job to the watch's one thread, and waits for the answer only as
//! long as its kind of order allows. So a slow journal delays no exit, and a held order occupies no thread.

mod doubts;
mod job;
mod order;
mod recorder;
mod tracked;

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tidegate_core::journal::{EarlierOrder, Hold, Lookup, LookupResult, OrderKind, Placement};
use tidegate_core::{Error, ErrorKind, Problem};

use self::doubts::Doubts;
use self::job::Job;
pub use self::order::{Listener, PlacementHandle, WatchedOrder};
use self::recorder::Recorder;
use self::tracked::Tracked;
use crate::runtime::oneshot::Oneshot;
use crate::{Store, runtime};

/// How long an entry waits for the journal before it goes without it.
const ENTRY_TIMEOUT: Duration = Duration::from_secs(2);
/// The same for an order that may be an exit.
const EXIT_TIMEOUT: Duration = Duration::from_millis(25);
/// The same for a possible exit that is likely to be held anyway, or that is the first order of a restarted bot.
const COPY_TIMEOUT: Duration = Duration::from_millis(500);
/// How often an order that waits asks the journal again.
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Watches the orders of one process. A method blocks its thread only if it says so.
#[derive(Clone, Debug)]
pub struct Watch(Arc<Handle>);

/// Ends the recorder's thread when the last clone of the watch is dropped.
#[derive(Debug)]
struct Handle {
    recorder: Arc<Recorder>,
    doubts: Mutex<Doubts>,
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.recorder.close();
    }
}

impl Watch {
    /// The journal is opened when it is first needed.
    pub fn new(store: Store) -> Watch {
        Watch(Arc::new(Handle { recorder: Arc::new(Recorder::new(store)), doubts: Mutex::default() }))
    }

    /// Journals a placement that is about to be sent. If the journal fails, that is logged and the order passes.
    ///
    /// The copy of an exit is not refused. It waits until its hold ends, but no longer than `timeout`, and then passes.
    /// Dropping the future leaves no order in doubt.
    ///
    /// # Errors
    /// [`ErrorKind::InDoubt`] if it may be the copy of an entry or a possible exit, or if it is the copy of an exit
    /// that has turned out to be placed.
    pub async fn pass(
        &self,
        placement: Placement,
        listener: Listener,
        timeout: Duration,
    ) -> Result<WatchedOrder, Error> {
        self.try_pass(placement, listener, Some(timeout), None).await.map_err(|hold| hold.refusal())
    }

    /// Takes in the result of a look-up that began at `began`, once that result has reached its bot.
    pub(crate) fn looked_up(&self, lookup: Lookup, result: LookupResult, began: Instant) {
        match result {
            LookupResult::Found(reports) => self.shown(reports, Some(lookup.key())),
            LookupResult::Missed(time) => {
                self.recorder().submit(Job::LookUpMissed(Box::new(lookup), time, began))
            }
        }
    }

    /// The bot has been given the order that this hold is for.
    pub fn found(&self, hold: Hold) {
        self.recorder().submit(Job::Found(hold.key, hold.token));
    }

    /// Waits until all that has been recorded so far is in the journal, but no longer than `timeout`.
    pub async fn flush(&self, timeout: Duration) {
        if !self.recorder().is_idle() {
            let done = Oneshot::new();
            self.recorder().submit(Job::Flush(Arc::clone(&done)));
            self.answer(&done, timeout).await;
        }
    }

    /// Journals the placement, or returns what holds it. With no `max_exit_hold`, an exit's hold is returned too, for
    /// a caller that waits it out itself because it can sign the order again. `waited` is the hold that such
    /// a caller has waited out.
    pub(crate) async fn try_pass(
        &self,
        placement: Placement,
        listener: Listener,
        max_exit_hold: Option<Duration>,
        mut waited: Option<Hold>,
    ) -> Result<WatchedOrder, Hold> {
        let (kind, order) = (placement.kind(), WatchedOrder::new(self.clone(), placement, listener));
        let max_exit_hold = max_exit_hold.filter(|_| kind == OrderKind::Exit);
        let tracked = Arc::clone(&order.0.tracked);
        loop {
            let hold = match kind {
                OrderKind::ReduceOnly => None,
                _ => match self.check(&tracked, waited.take()).await {
                    // An entry is journalled in the step that checks it.
                    Ok(None) if kind == OrderKind::Entry => return Ok(order),
                    checked => checked.unwrap_or_default(),
                },
            };
            let has_waited_enough = |timeout| tracked.arrived.elapsed() >= timeout;
            let is_lost = |hold: &Hold| hold.earlier != EarlierOrder::Unanswered;
            if kind == OrderKind::Exit
                && max_exit_hold != Some(Duration::ZERO)
                && hold.as_ref().is_some_and(is_lost)
            {
                let Placement { venue, bot, .. } = &tracked.placement;
                self.recorder().store.history().report(Problem::exit_held_as_copy(venue, bot));
            }
            match hold {
                Some(hold) if hold.earlier == EarlierOrder::Placed => return Err(order.refuse(hold)),
                Some(_) if max_exit_hold.is_some_and(has_waited_enough) => break,
                Some(hold) if hold.earlier == EarlierOrder::Unanswered => {}
                Some(hold) if max_exit_hold.is_some() => waited = Some(hold),
                Some(hold) => return Err(order.refuse(hold)),
                None => break,
            }
            runtime::really_sleep(POLL_INTERVAL).await;
        }
        self.recorder().submit(Job::Record(tracked, Instant::now()));
        Ok(order)
    }

    /// Asks the journal what holds the placement. A failure has been logged, if it matters.
    async fn check(&self, tracked: &Arc<Tracked>, waited: Option<Hold>) -> Result<Option<Hold>, Error> {
        let (recorder, placement, answer) = (self.recorder(), &tracked.placement, Oneshot::new());
        let timeout = match placement.kind() {
            OrderKind::Entry => ENTRY_TIMEOUT,
            OrderKind::PossibleExit if !recorder.has_tried_the_journal() => COPY_TIMEOUT,
            _ if recorder.recent_losses().iter().any(|lost| placement.repeats(&lost.placement)) => {
                COPY_TIMEOUT
            }
            _ => EXIT_TIMEOUT,
        };
        recorder.submit(Job::Check { placement: Arc::clone(tracked), waited, answer: Arc::clone(&answer) });
        self.answer(&answer, timeout).await.unwrap_or_else(|| {
            let error = Error::new(ErrorKind::Store, "the journal does not answer");
            if recorder.silent_for() >= COPY_TIMEOUT {
                recorder.warn(&error);
            }
            Err(error)
        })
    }

    /// Waits for a job's answer. The time for which the journal has been unresponsive already counts against `timeout`,
    /// so a journal that is stuck delays only the first call.
    async fn answer<T>(&self, slot: &Oneshot<T>, timeout: Duration) -> Option<T> {
        let timeout = timeout.saturating_sub(self.recorder().silent_for());
        runtime::within(timeout, slot.recv()).await
    }

    fn recorder(&self) -> &Arc<Recorder> {
        &self.0.recorder
    }
}
