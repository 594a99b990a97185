//! One upstream call for identical reads. The first to ask leads it, in a task that belongs to none of them.
//!
//! A follower never depends on its leader. If the leader is kept waiting, the follower asks for a permit too. If the
//! call fails or hangs, the follower makes another.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use http::Request;
use http::header::SET_COOKIE;
use http_body_util::Full;
use tidegate::embed::{Dispatch, Quote, SendTime, Sharing};
use tidegate::{Outcome, Reply, Verdict};
use tokio::sync::Semaphore;
use tokio::sync::watch::Receiver;
use tokio::time::{Instant, sleep_until, timeout};

use super::single_flight::{Flight, Landing, Role, Stage};
use crate::limits::read_slots::Seat;
use crate::proxy::refusal::{Refusal, Response};
use crate::proxy::round_trip::RoundTrip;
use crate::proxy::wait;
use crate::server::State;
use crate::server::backends::Backend;

const ALL_KEPT: usize = 64 << 20;
/// What a kept reply takes besides its body: its head holds on to the buffer that it was read into.
const OVERHEAD: usize = 16 << 10;

/// How far a read relies on other bots' calls.
struct Trust {
    /// How long it waits for a leader's permit, and then for the reply, before it acts for itself.
    patience: Duration,
    /// After waiting for so many calls in vain, it makes its own. Some replies can never be shared.
    disappointments: u32,
}

const USUAL_TRUST: Trust = Trust { patience: Duration::from_secs(3), disappointments: 2 };
const TRUST_FOR_EXITS: Trust = Trust { patience: Duration::from_millis(400), disappointments: 1 };

/// The memory for replies that are kept. One that does not fit still goes to those who were waiting for it.
#[derive(Debug)]
pub(crate) struct Shelf(Semaphore);

impl Default for Shelf {
    fn default() -> Shelf {
        Shelf(Semaphore::new(ALL_KEPT))
    }
}

/// One client's read, on a route that allows sharing.
pub(crate) struct SharedRead {
    request: Request<Full<Bytes>>,
    quote: Quote,
    sharing: Sharing,
    asked: Instant,
    trust: Trust,
    /// A flight has left on this read's own permit. It is set under that flight's lock.
    has_sent: AtomicBool,
    backend: Arc<Backend>,
    state: Arc<State>,
}

/// What came of one flight.
enum Attempt {
    Answered(Result<Response, Refusal>),
    /// This could be told without waiting for a reply.
    Useless,
    Disappointing,
    /// Its reply may yet come.
    Overdue(Receiver<Stage>),
}

impl SharedRead {
    pub(crate) fn new(
        request: Request<Full<Bytes>>,
        quote: Quote,
        sharing: Sharing,
        backend: &Arc<Backend>,
        state: &Arc<State>,
    ) -> Arc<SharedRead> {
        let trust = if quote.serves_exit() { TRUST_FOR_EXITS } else { USUAL_TRUST };
        let (asked, backend, state) = (Instant::now(), Arc::clone(backend), Arc::clone(state));
        Arc::new(SharedRead { request, quote, sharing, asked, trust, has_sent: false.into(), backend, state })
    }

    /// Dropping this future withdraws the call only if it has not left, and nobody else waits for it.
    pub(crate) async fn answer(self: Arc<Self>, mut seat: Option<Seat<'_>>) -> Result<Response, Refusal> {
        let (mut rejected, mut disappointments) = (None::<Flight>, 0);
        let mut overdue = FuturesUnordered::new();
        loop {
            let (role, flight, news) = self.backend.flights.board(&self.sharing, |flight| {
                disappointments >= self.trust.disappointments
                    || rejected.as_ref().is_some_and(|old| old.same_channel(flight))
            });
            let attempt = tokio::select! {
                attempt = self.attempt(role, &flight, news, &mut seat) => attempt,
                Some(landing) = first_landing(&mut overdue) => return Ok(self.copy(&landing)),
            };
            match attempt {
                // An overdue call has been charged, so its reply is worth more than a refusal.
                Attempt::Answered(Err(refusal)) => {
                    return first_landing(&mut overdue)
                        .await
                        .map(|landing| self.copy(&landing))
                        .ok_or(refusal);
                }
                Attempt::Answered(answer) => return answer,
                Attempt::Useless => {}
                Attempt::Disappointing => disappointments += 1,
                Attempt::Overdue(mut news) => {
                    disappointments += 1;
                    let read = &self;
                    overdue.push(async move { read.useful_landing(&mut news).await });
                }
            }
            rejected = Some(flight);
        }
    }

    async fn attempt(
        self: &Arc<Self>,
        role: Role,
        flight: &Flight,
        mut news: Receiver<Stage>,
        seat: &mut Option<Seat<'_>>,
    ) -> Attempt {
        let had_ended = has_ended(&news.borrow());
        let left_the_queue = match role {
            Role::Leader => self.lead(flight, &mut news).await,
            Role::Follower => self.follow(flight, &mut news).await,
        };
        if let Err(refusal) = left_the_queue {
            return Attempt::Answered(Err(refusal));
        }
        if self.has_sent.load(Relaxed) {
            *seat = None;
            return Attempt::Answered(match next(&mut news, has_ended).await {
                Stage::Landed(landing) => response(&landing),
                _ => Err(Refusal::shutting_down()),
            });
        }
        match &*news.borrow() {
            Stage::Out(send_time, left) if !self.sharing.may_join(send_time, (self.asked - *left).into()) => {
                return Attempt::Useless;
            }
            Stage::Out(..) => *seat = None,
            _ => {}
        }
        match timeout(self.trust.patience, self.useful_landing(&mut news)).await {
            Ok(Some(landing)) => Attempt::Answered(Ok(self.copy(&landing))),
            Ok(None) if had_ended => Attempt::Useless,
            Ok(None) => Attempt::Disappointing,
            Err(_) => Attempt::Overdue(news),
        }
    }

    /// Waits until the flight has left. The wait for its permit goes on for as long as anyone waits for it.
    async fn lead(self: &Arc<Self>, flight: &Flight, news: &mut Receiver<Stage>) -> Result<(), Refusal> {
        let (read, flight) = (Arc::clone(self), flight.clone());
        self.state.tasks.spawn(async move {
            let admitted = tokio::select! {
                biased;
                () = flight.closed() => Err(Refusal::hung_up()),
                admitted = read.dispatch() => admitted,
            };
            if let Err(refusal) = admitted.map(|dispatch| read.send(&flight, dispatch))
                && leave_queue(&flight, || Stage::Grounded(refusal))
            {
                read.backend.flights.forget(&read.sharing, &flight);
            }
        });
        match next(news, has_left).await {
            Stage::Grounded(refusal) => Err(refusal),
            _ => Ok(()),
        }
    }

    /// Waits until the flight has left or is grounded. Its leader may be held for reasons of its own, such as a long
    /// queue or a failure that only it has met, so a follower that has waited long asks for a permit too.
    async fn follow(self: &Arc<Self>, flight: &Flight, news: &mut Receiver<Stage>) -> Result<(), Refusal> {
        let own_dispatch = async {
            sleep_until(self.deadline().min(Instant::now() + self.trust.patience)).await;
            let admitted = self.dispatch().await;
            if admitted.is_err() {
                sleep_until(self.deadline()).await;
            }
            admitted
        };
        tokio::select! {
            biased;
            _ = next(news, has_left) => Ok(()),
            admitted = own_dispatch => admitted.map(|dispatch| self.send(flight, dispatch)),
        }
    }

    fn deadline(&self) -> Instant {
        self.asked + self.quote.max_wait().duration()
    }

    async fn dispatch(&self) -> Result<Dispatch, Refusal> {
        let mut quote = self.quote.clone();
        quote.hurry((self.deadline() - Instant::now()).into());
        wait(quote, &self.backend, &self.state).await
    }

    /// Sends the flight on this permit, or refunds the permit if another has come first.
    fn send(self: &Arc<Self>, flight: &Flight, dispatch: Dispatch) {
        let (Some(send_time), left) = (dispatch.send_time(), Instant::now()) else { return };
        let depart = || {
            self.has_sent.store(true, Relaxed);
            Stage::Out(send_time.clone(), left)
        };
        if !leave_queue(flight, depart) {
            return;
        }
        // On the heap, so that a reply that is kept does not keep the room that its call took.
        let call = Box::pin(Arc::clone(self).make_call(dispatch, send_time, left));
        let (flight, sharing) = (flight.clone(), self.sharing.clone());
        let (backend, state) = (Arc::clone(&self.backend), Arc::clone(&self.state));
        self.state.tasks.spawn(async move { land(&flight, call.await, &sharing, &backend, &state).await });
    }

    async fn make_call(
        self: Arc<Self>,
        dispatch: Dispatch,
        send_time: SendTime,
        left: Instant,
    ) -> Arc<Landing> {
        let (request, backend, state) = (self.request.clone(), &*self.backend, &*self.state);
        let answered = RoundTrip { request, dispatch, client: None, backend, state }.run().await;
        let outcome = answered.as_ref().ok().and_then(|done| done.outcome.as_ref());
        let (verdict, states_a_limit) =
            (outcome.map(Outcome::verdict), outcome.is_some_and(Outcome::states_a_limit));
        let answer = answered.map(|done| done.response.into_parts());
        let answer = answer.map(|(head, body)| (head, body.into_inner().unwrap_or_default()));
        let took = left.elapsed().into();
        Arc::new(Landing { send_time, left, took, answer, verdict, states_a_limit, lasts: OnceLock::new() })
    }

    /// The flight's reply, if it will do for this read.
    async fn useful_landing(&self, news: &mut Receiver<Stage>) -> Option<Arc<Landing>> {
        let Stage::Landed(landing) = next(news, has_ended).await else { return None };
        landing.will_do(&self.quote, &self.sharing, self.asked).then_some(landing)
    }

    fn copy(&self, landing: &Landing) -> Response {
        let mut response = response(landing)
            .unwrap_or_else(|refusal| refusal.into_response(Some(&self.backend.venue.answers)));
        let age = u64::try_from(landing.left.elapsed().as_millis()).unwrap_or(u64::MAX);
        response.headers_mut().insert("tidegate-shared", age.into());
        response.headers_mut().remove(SET_COOKIE);
        let reply = Reply::new(response.status().as_u16(), response.headers(), "");
        self.backend.limiter.count_shared(self.quote.clone(), &reply, landing.verdict, self.asked.elapsed());
        response
    }
}

/// Gives the reply to those who wait, and keeps a good one for as long as it is of use.
async fn land(flight: &Flight, landing: Arc<Landing>, sharing: &Sharing, backend: &Backend, state: &State) {
    let size = landing.answer.as_ref().map_or(0, |(_, body)| body.len()) + OVERHEAD;
    let is_worth_keeping = landing.verdict == Some(Verdict::Ok);
    let room = u32::try_from(size)
        .ok()
        .filter(|_| is_worth_keeping)
        .and_then(|size| state.shelf.0.try_acquire_many(size).ok());
    if room.is_none() {
        backend.flights.forget(sharing, flight);
    }
    let stale_at = landing.left + sharing.keep.duration();
    flight.send_replace(Stage::Landed(landing));
    if room.is_some() {
        state.draining.run_until_cancelled(sleep_until(stale_at)).await;
        backend.flights.forget(sharing, flight);
    }
}

/// Moves a flight on to `stage`. False if it had left the queue already.
fn leave_queue(flight: &Flight, stage: impl FnOnce() -> Stage) -> bool {
    flight.send_if_modified(|current| {
        let is_queued = !has_left(current);
        if is_queued {
            *current = stage();
        }
        is_queued
    })
}

async fn first_landing(
    overdue: &mut FuturesUnordered<impl Future<Output = Option<Arc<Landing>>>>,
) -> Option<Arc<Landing>> {
    overdue.filter_map(std::future::ready).next().await
}

fn has_left(stage: &Stage) -> bool {
    !matches!(stage, Stage::Queued)
}

fn has_ended(stage: &Stage) -> bool {
    matches!(stage, Stage::Landed(_) | Stage::Grounded(_))
}

async fn next(news: &mut Receiver<Stage>, is_awaited: fn(&Stage) -> bool) -> Stage {
    news.wait_for(is_awaited).await.map_or(Stage::Queued, |stage| stage.clone())
}

fn response(landing: &Landing) -> Result<Response, Refusal> {
    landing.answer.clone().map(|(head, body)| Response::from_parts(head, Full::new(body)))
}
