//! The send protocol: the steps around one request, written once for every frontend.
//!
//! A frontend only describes the request and does the I/O. A [`Dispatch`] does the rest, in this order:
//!
//! | Step | What it does |
//! |---|---|
//! | [`begin`](Dispatch::begin) | Waits for budget, and holds the cost |
//! | [`journal`](Dispatch::journal) | Only under the order watch: records the order, or stops a copy of one in doubt |
//! | [`commit`](Dispatch::commit) | Checks again for a ban or the order's cancel. The frontend then sends at once |
//! | [`complete`](Dispatch::complete) | Settles the cost, records what became of the order, and stores a ban |

mod watched;

use std::sync::Arc;
use std::time::Duration;

use tidegate_core::{Call, Error, Outcome, Quote, Reply, SendTime, Verdict};

use self::watched::WatchedCall;
use crate::limiter::WaitMode;
use crate::{Limiter, Permit, runtime};

/// How long the reply to a cancel or an exit waits for a ban to be stored. The write goes on afterwards.
const EXIT_FLUSH_TIMEOUT: Duration = Duration::from_millis(500);

/// How one try at sending a request ended.
#[derive(Debug)]
pub enum End<'a> {
    /// The venue's whole reply has come.
    Reply(Reply<'a>),
    /// A reply's head has come, and its body was cut off for this reason. The head can still announce a ban.
    CutOff(Reply<'a>, &'a str),
    /// No byte left, and the venue is not to blame. The cost is refunded.
    NotSent,
    /// No connection could be made. The cost is refunded, and the circuit breaker counts a failure.
    Unreachable,
    /// The request timed out or lost its connection, for this reason. The circuit breaker counts a failure.
    Lost(&'a str),
    /// The request may have left, but its sender failed or gave up, for this reason. No breaker counts that.
    Abandoned(&'a str),
}

/// What is known of a request after all of its tries so far.
#[derive(Debug)]
enum Progress {
    NotSent,
    /// It may have taken effect, and no reply says so. The text is the reason.
    Unanswered(String),
    Answered(Outcome),
}

/// One request, from its permit until its result is stored.
///
/// Dropping it before [`commit`](Dispatch::commit) refunds the cost. Dropping it afterwards is an [`End::Abandoned`].
#[derive(Debug)]
#[must_use]
pub struct Dispatch {
    limiter: Limiter,
    quote: Arc<Quote>,
    /// The permit of the present try, until that is settled.
    permit: Option<Permit>,
    /// Whether the present try is committed and not yet settled.
    is_in_flight: bool,
    progress: Progress,
    /// Whether a reply has announced a ban or a limit that may not be in the store yet.
    has_unstored_ban: bool,
    watched: Option<Box<WatchedCall>>,
}

impl Dispatch {
    /// Waits until the request may be sent. Dropping the future costs nothing.
    ///
    /// # Errors
    /// As for [`Limiter::acquire`].
    pub async fn begin(limiter: &Limiter, quote: impl Into<Arc<Quote>>) -> Result<Dispatch, Error> {
        limiter.admit(quote.into(), WaitMode::Async).await.map(Dispatch::new)
    }

    /// Takes over a permit that has been waited for already.
    pub fn new(permit: Permit) -> Dispatch {
        Dispatch {
            limiter: permit.limiter.clone(),
            quote: Arc::clone(permit.grant().quote()),
            permit: Some(permit),
            is_in_flight: false,
            progress: Progress::NotSent,
            has_unstored_ban: false,
            watched: None,
        }
    }

    /// [`begin`](Dispatch::begin), for a task that has no use for the price.
    pub(crate) async fn begin_call(limiter: &Limiter, call: Call) -> Result<Dispatch, Error> {
        let quote = limiter.quote(&call)?;
        // A long wait need not keep the body in memory.
        drop(call);
        Dispatch::begin(limiter, quote).await
    }

    /// The request's price.
    pub fn quote(&self) -> &Quote {
        &self.quote
    }

    /// When the present try was admitted, unless it has been settled.
    pub fn send_time(&self) -> Option<SendTime> {
        self.permit.as_ref().map(|permit| permit.grant().send_time())
    }

    /// The last check before the request is sent. From here on it counts as one that may have left.
    ///
    /// # Errors
    /// If a ban, a pause or the order's cancel has come since its permit. It is then refunded and must not be sent.
    pub async fn commit(&mut self) -> Result<(), Error> {
        self.recheck().await?;
        self.is_in_flight = true;
        Ok(())
    }

    /// The check of [`commit`](Dispatch::commit) alone, for a request that may still be withdrawn afterwards.
    pub(crate) async fn recheck(&mut self) -> Result<(), Error> {
        let Some(permit) = &self.permit else { return Ok(()) };
        permit.recheck().await.map_err(|error| self.refuse(error))
    }

    /// [`commit`](Dispatch::commit), for something that has been checked, or is sent even during a ban.
    pub fn commit_unchecked(mut self) -> Dispatch {
        self.is_in_flight = true;
        self
    }

    /// Refunds a request that will not be sent because of `error`, and counts it as refused. Returns the error.
    pub fn refuse(&mut self, error: Error) -> Error {
        if let Some(permit) = self.permit.take() {
            permit.refuse(error.kind());
        }
        error
    }

    /// Books the cost that `cost` states now, for a pool that spaces sends and so must not wait for replies.
    pub fn prepay(&mut self, cost: Reply<'_>) {
        if let Some(permit) = &mut self.permit {
            permit.prepay(cost);
        }
    }

    /// Ends the request, and returns what its reply or its reply's head means. This is [`settle`](Dispatch::settle)
    /// and then [`flush`](Dispatch::flush). If the future is dropped, the result is still stored, a little later.
    pub async fn complete(mut self, end: End<'_>) -> Option<Outcome> {
        let outcome = self.settle(end);
        self.flush().await;
        outcome
    }

    /// Ends the present try without waiting for anything. A try that has ended already is left as it is.
    pub fn settle(&mut self, end: End<'_>) -> Option<Outcome> {
        if self.has_ended() {
            return None;
        }
        let unanswered = |cause: &str| Progress::Unanswered(cause.to_owned());
        let (end_permit, progress): (fn(Permit), _) = match end {
            End::Reply(reply) => return Some(self.settle_reply(reply)),
            End::CutOff(head, cause) => {
                let outcome = self.read(head);
                self.advance(unanswered(cause));
                return Some(outcome);
            }
            End::NotSent => (Permit::not_sent, Progress::NotSent),
            End::Unreachable => (Permit::unreachable, Progress::NotSent),
            End::Lost(cause) => (Permit::lost, unanswered(cause)),
            End::Abandoned(cause) => (drop, unanswered(cause)),
        };
        if let Some(permit) = self.permit.take() {
            end_permit(permit);
        }
        self.advance(progress);
        None
    }

    /// [`settle`](Dispatch::settle), for a whole reply.
    pub fn settle_reply(&mut self, reply: Reply<'_>) -> Outcome {
        let outcome = self.read(reply.clone());
        if let Some(watched) = &mut self.watched {
            watched.read(&self.quote, &reply, &outcome);
        }
        self.advance(Progress::Answered(outcome.clone()));
        outcome
    }

    /// Takes over the permit of `next`, for an HTTP client that sends the same bytes again by itself. The order watch
    /// sees all the tries as one request.
    pub fn retry_with(&mut self, mut next: Dispatch) {
        self.permit = next.permit.take();
    }

    /// Whether the present try has been settled.
    pub fn has_ended(&self) -> bool {
        !self.is_in_flight && self.permit.is_none()
    }

    /// Whether a try may have taken effect, and no reply has made that clear.
    pub fn is_in_doubt(&self) -> bool {
        self.progress.verdict() == Verdict::Ambiguous
    }

    /// Ends the request if it is still open, and gives the order watch its result. It waits for nothing.
    pub fn close(&mut self) {
        self.settle(match self.is_in_flight {
            true => End::Abandoned("its sender gave up waiting for the reply"),
            false => End::NotSent,
        });
        if let Some(watched) = &mut self.watched {
            watched.record(&self.progress);
        }
    }

    /// [Closes](Dispatch::close) the request, and waits until a ban or an order in doubt is in the store. A bot that
    /// learns of either may at once restart, or send a copy through another process.
    pub async fn flush(&mut self) {
        self.close();
        if std::mem::take(&mut self.has_unstored_ban) {
            // On the heap, so that a request which meets no ban does not pay for the room.
            Box::pin(flush_ban(&self.limiter, self.quote.serves_exit())).await;
        }
        if self.is_in_doubt() {
            self.flush_order().await;
        }
    }

    fn read(&mut self, reply: Reply<'_>) -> Outcome {
        let outcome = match self.permit.take() {
            Some(permit) => permit.finish(reply),
            None => self.limiter.learn_from(&self.quote, &reply).0,
        };
        self.has_unstored_ban |= outcome.states_a_limit();
        outcome
    }

    fn advance(&mut self, progress: Progress) {
        self.is_in_flight = false;
        // The failure of a second try says nothing of a first one that may have taken effect.
        if !self.is_in_doubt() || progress.verdict() == Verdict::Ok {
            self.progress = progress;
        }
    }
}

/// Waits until a ban is in the store, but only briefly if a cancel or an exit may be waiting too.
pub(super) async fn flush_ban(limiter: &Limiter, may_delay_exit: bool) {
    let limit = if may_delay_exit { EXIT_FLUSH_TIMEOUT } else { Duration::MAX };
    runtime::unless(limiter.driver().clock.io_timeout(limit), limiter.flush()).await;
}

impl Drop for Dispatch {
    fn drop(&mut self) {
        self.close();
    }
}

impl Progress {
    fn verdict(&self) -> Verdict {
        match self {
            Progress::NotSent => Verdict::Transient,
            Progress::Unanswered(_) => Verdict::Ambiguous,
            Progress::Answered(outcome) => outcome.verdict(),
        }
    }
}
