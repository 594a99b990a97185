//! One client's part in a shared read: it leads a flight or follows one. The upstream call runs in a task of its own,
//! so it survives any one client's hang-up.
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
use tidegate::{Reply, Verdict};
use tokio::sync::watch::Receiver;
use tokio::time::{Instant, sleep_until, timeout};

use super::candle_cache::{self, TailCall};
use super::single_flight::{Flight, FlightResult, Role, Stage};
use crate::limits::read_slots::ReadSlot;
use crate::proxy::refusal::{Refusal, Response};
use crate::proxy::round_trip::{Answered, RoundTrip};
use crate::proxy::wait;
use crate::server::State;
use crate::server::backends::Backend;

/// The memory for cached replies. A reply that does not fit still goes to the reads that were waiting for it.
pub(crate) const CACHE_BYTES: usize = 64 << 20;

/// How long a follower relies on other bots' calls before it makes its own.
struct FollowLimits {
    /// How long it waits for a leader's permit, and then again for the reply.
    timeout: Duration,
    /// It leads its own flight after this many have failed it. Some replies can never be shared.
    failed_flights: u32,
}

const USUAL_LIMITS: FollowLimits = FollowLimits { timeout: Duration::from_secs(3), failed_flights: 2 };
const LIMITS_FOR_EXITS: FollowLimits =
    FollowLimits { timeout: Duration::from_millis(400), failed_flights: 1 };

/// One client's read, on a route that allows sharing.
pub(crate) struct SharedRead {
    request: Request<Full<Bytes>>,
    quote: Quote,
    sharing: Sharing,
    asked: Instant,
    /// When the bot made the read, if its client says that it has waited since.
    made: Option<Instant>,
    limits: FollowLimits,
    /// Whether a flight was sent on this read's own permit. It is set under that flight's lock.
    has_sent: AtomicBool,
    backend: Arc<Backend>,
    state: Arc<State>,
}

/// The budget for a read's call, which asks only for the `tail` of its candles if there is one.
struct Admission {
    dispatch: Box<Dispatch>,
    tail: Option<TailCall>,
}

/// What one flight has given this read.
enum FlightOutcome {
    Answered(Result<Response, Refusal>),
    /// The flight is too old for this read, which was clear without waiting.
    Unusable,
    Failed,
    /// The flight is slow. This read goes on without it, but still takes its reply if that comes first.
    Overdue(Receiver<Stage>),
}

impl SharedRead {
    pub(crate) fn new(
        request: Request<Full<Bytes>>,
        quote: Quote,
        sharing: Sharing,
        waited: Option<Duration>,
        backend: &Arc<Backend>,
        state: &Arc<State>,
    ) -> Arc<SharedRead> {
        let limits = if quote.may_rely_on_others() { USUAL_LIMITS } else { LIMITS_FOR_EXITS };
        let (asked, backend, state) = (Instant::now(), Arc::clone(backend), Arc::clone(state));
        Arc::new(SharedRead {
            request,
            quote,
            sharing,
            asked,
            made: waited.and_then(|waited| asked.checked_sub(waited)),
            limits,
            has_sent: false.into(),
            backend,
            state,
        })
    }

    /// Dropping this future withdraws the call only if it has not left, and nobody else waits for it.
    pub(crate) async fn answer(self: Arc<Self>, mut slot: Option<ReadSlot<'_>>) -> Result<Response, Refusal> {
        if let Some(made) = self.made.filter(|_| self.quote.may_rely_on_others())
            && let Some(result) = self.backend.flights.recent_replies.since(made, &self.sharing)
        {
            return Ok(self.copy(&result));
        }
        let (mut rejected, mut failed_flights) = (None::<Flight>, 0);
        let mut overdue = FuturesUnordered::new();
        loop {
            let (role, flight, updates) = self.backend.flights.join(&self.sharing, |flight| {
                failed_flights >= self.limits.failed_flights
                    || rejected.as_ref().is_some_and(|old| old.same_channel(flight))
            });
            let outcome = tokio::select! {
                outcome = self.take_part(role, &flight, updates, &mut slot) => outcome,
                Some(result) = first_result(&mut overdue) => return Ok(self.copy(&result)),
            };
            match outcome {
                // An overdue call has been charged, so its reply is worth more than a refusal.
                FlightOutcome::Answered(Err(refusal)) => {
                    return first_result(&mut overdue).await.map(|result| self.copy(&result)).ok_or(refusal);
                }
                FlightOutcome::Answered(answer) => return answer,
                FlightOutcome::Unusable => {}
                FlightOutcome::Failed => failed_flights += 1,
                FlightOutcome::Overdue(mut updates) => {
                    failed_flights += 1;
                    let read = &self;
                    overdue.push(async move { read.useful_result(&mut updates).await });
                }
            }
            rejected = Some(flight);
        }
    }

    async fn take_part(
        self: &Arc<Self>,
        role: Role,
        flight: &Flight,
        mut updates: Receiver<Stage>,
        slot: &mut Option<ReadSlot<'_>>,
    ) -> FlightOutcome {
        let had_ended = has_ended(&updates.borrow());
        let dequeued = match role {
            Role::Leader => self.lead(flight, &mut updates).await,
            Role::Follower => self.follow(flight, &mut updates).await,
        };
        if let Err(refusal) = dequeued {
            return FlightOutcome::Answered(Err(refusal));
        }
        if self.has_sent.load(Relaxed) {
            *slot = None;
            return FlightOutcome::Answered(match next(&mut updates, has_ended).await {
                Stage::Done(result) => response(&result),
                _ => Err(Refusal::shutting_down()),
            });
        }
        match &*updates.borrow() {
            Stage::InFlight(send_time, sent_at)
                if !self.sharing.may_join(send_time, (self.asked - *sent_at).into()) =>
            {
                return FlightOutcome::Unusable;
            }
            Stage::InFlight(..) => *slot = None,
            _ => {}
        }
        match timeout(self.limits.timeout, self.useful_result(&mut updates)).await {
            Ok(Some(result)) => FlightOutcome::Answered(Ok(self.copy(&result))),
            Ok(None) if had_ended => FlightOutcome::Unusable,
            Ok(None) => FlightOutcome::Failed,
            Err(_) => FlightOutcome::Overdue(updates),
        }
    }

    /// Starts the flight's wait for budget, and waits until the flight is sent. That wait goes on for as long as any
    /// read wants the flight.
    async fn lead(self: &Arc<Self>, flight: &Flight, updates: &mut Receiver<Stage>) -> Result<(), Refusal> {
        let (read, flight) = (Arc::clone(self), flight.clone());
        self.state.tasks.spawn(async move {
            let admitted = tokio::select! {
                biased;
                () = flight.closed() => Err(Refusal::hung_up()),
                admitted = read.admit() => admitted,
            };
            if let Err(refusal) = admitted.map(|admission| read.send(&flight, admission))
                && mark_sent_or_refused(&flight, || Stage::Refused(refusal))
            {
                read.backend.flights.forget(&read.sharing, &flight);
            }
        });
        match next(updates, is_past_queue).await {
            Stage::Refused(refusal) => Err(refusal),
            _ => Ok(()),
        }
    }

    /// Waits until the flight is sent or refused. Its leader may be held for reasons of its own, such as a long queue
    /// or a failure that only it has met, so a follower that has waited long asks for a permit too.
    async fn follow(self: &Arc<Self>, flight: &Flight, updates: &mut Receiver<Stage>) -> Result<(), Refusal> {
        let own_dispatch = async {
            sleep_until(self.deadline().min(Instant::now() + self.limits.timeout)).await;
            let admitted = self.admit().await;
            if admitted.is_err() {
                sleep_until(self.deadline()).await;
            }
            admitted
        };
        tokio::select! {
            biased;
            _ = next(updates, is_past_queue) => Ok(()),
            admitted = own_dispatch => admitted.map(|admission| self.send(flight, admission)),
        }
    }

    fn deadline(&self) -> Instant {
        self.asked + self.quote.max_wait().duration()
    }

    async fn admit(&self) -> Result<Admission, Refusal> {
        let series = self.sharing.series.as_ref();
        let tail =
            series.and_then(|series| TailCall::plan(series, &self.request, &self.quote, &self.backend));
        let quote = tail.as_ref().map_or(&self.quote, |tail| &tail.quote).clone();
        Ok(Admission { dispatch: self.dispatch(quote).await?, tail })
    }

    async fn dispatch(&self, mut quote: Quote) -> Result<Box<Dispatch>, Refusal> {
        quote.limit_wait((self.deadline() - Instant::now()).into());
        wait(Arc::new(quote), &self.backend, &self.state).await
    }

    /// Sends the flight on this permit, or refunds the permit if another has come first.
    fn send(self: &Arc<Self>, flight: &Flight, admission: Admission) {
        let (Some(send_time), sent_at) = (admission.dispatch.send_time(), Instant::now()) else { return };
        let depart = || {
            self.has_sent.store(true, Relaxed);
            Stage::InFlight(send_time.clone(), sent_at)
        };
        if !mark_sent_or_refused(flight, depart) {
            return;
        }
        // The call is boxed, so that the task which caches its reply does not keep the call's memory.
        let call = Box::pin(Arc::clone(self).make_call(admission, send_time, sent_at));
        let (flight, sharing) = (flight.clone(), self.sharing.clone());
        let (backend, state) = (Arc::clone(&self.backend), Arc::clone(&self.state));
        self.state.tasks.spawn(async move { publish(&flight, call.await, &sharing, &backend, &state).await });
    }

    async fn make_call(
        self: Arc<Self>,
        admission: Admission,
        send_time: SendTime,
        sent_at: Instant,
    ) -> Arc<FlightResult> {
        let answered = self.fetch(admission).await;
        let outcome = answered.as_ref().ok().and_then(|done| done.outcome.clone());
        let answer = answered.map(|done| done.response.into_parts());
        let answer = answer.map(|(head, body)| (head, body.into_inner().unwrap_or_default()));
        let took = sent_at.elapsed().into();
        let result =
            Arc::new(FlightResult { send_time, sent_at, took, answer, outcome, lasts: OnceLock::new() });
        // If this read has waited, other bots are likely to be holding the same one.
        if self.made.is_some() && result.verdict() == Some(Verdict::Ok) {
            self.backend.flights.recent_replies.offer(&self.sharing, &result);
        }
        result
    }

    async fn round_trip(
        &self,
        request: &Request<Full<Bytes>>,
        dispatch: Box<Dispatch>,
    ) -> Result<Answered, Refusal> {
        let request = &mut request.clone();
        RoundTrip { request, dispatch, client: None, backend: &self.backend, state: &self.state }.run().await
    }

    /// Gets the whole reply to this read. If a tail does not fit the kept candles, the venue is asked for them all.
    async fn fetch(&self, Admission { mut dispatch, tail }: Admission) -> Result<Answered, Refusal> {
        let backend = &*self.backend;
        if let Some(tail) = tail {
            let answered = self.round_trip(&tail.request, dispatch).await?;
            if let Some(whole) = tail.complete(answered, backend).await {
                return Ok(whole);
            }
            dispatch = self.dispatch(self.quote.clone()).await?;
        }
        let answered = self.round_trip(&self.request, dispatch).await?;
        if let Some(series) = &self.sharing.series {
            candle_cache::keep(series, &answered, backend).await;
        }
        Ok(answered)
    }

    /// The flight's result, if it can answer this read.
    async fn useful_result(&self, updates: &mut Receiver<Stage>) -> Option<Arc<FlightResult>> {
        let Stage::Done(result) = next(updates, has_ended).await else { return None };
        result.satisfies(&self.quote, &self.sharing, self.asked).then_some(result)
    }

    fn copy(&self, result: &FlightResult) -> Response {
        let mut response = response(result)
            .unwrap_or_else(|refusal| refusal.into_response(Some(&self.backend.venue.answers)));
        let age = u64::try_from(result.sent_at.elapsed().as_millis()).unwrap_or(u64::MAX);
        response.headers_mut().insert("tidegate-shared", age.into());
        response.headers_mut().remove(SET_COOKIE);
        let reply = Reply::new(response.status().as_u16(), response.headers(), "");
        self.backend.limiter.count_shared(self.quote.clone(), &reply, result.verdict(), self.asked.elapsed());
        response
    }
}

/// Hands the result to the waiting reads, and caches a successful reply until it is stale.
async fn publish(
    flight: &Flight,
    result: Arc<FlightResult>,
    sharing: &Sharing,
    backend: &Backend,
    state: &State,
) {
    let size_to_keep = u32::try_from(result.size()).ok().filter(|_| result.verdict() == Some(Verdict::Ok));
    let room = size_to_keep.and_then(|size| state.cache_budget.try_acquire_many(size).ok());
    if room.is_none() {
        backend.flights.forget(sharing, flight);
    }
    let stale_at = result.sent_at + sharing.longest_life().duration();
    flight.send_replace(Stage::Done(result));
    if room.is_some() {
        state.draining.run_until_cancelled(sleep_until(stale_at)).await;
        backend.flights.forget(sharing, flight);
    }
}

/// Moves a queued flight on to `stage`. Returns false if it was sent or refused already.
fn mark_sent_or_refused(flight: &Flight, stage: impl FnOnce() -> Stage) -> bool {
    flight.send_if_modified(|current| {
        let is_queued = !is_past_queue(current);
        if is_queued {
            *current = stage();
        }
        is_queued
    })
}

async fn first_result(
    overdue: &mut FuturesUnordered<impl Future<Output = Option<Arc<FlightResult>>>>,
) -> Option<Arc<FlightResult>> {
    overdue.filter_map(std::future::ready).next().await
}

fn is_past_queue(stage: &Stage) -> bool {
    !matches!(stage, Stage::Queued)
}

fn has_ended(stage: &Stage) -> bool {
    matches!(stage, Stage::Done(_) | Stage::Refused(_))
}

async fn next(updates: &mut Receiver<Stage>, is_awaited: fn(&Stage) -> bool) -> Stage {
    updates.wait_for(is_awaited).await.map_or(Stage::Queued, |stage| stage.clone())
}

fn response(result: &FlightResult) -> Result<Response, Refusal> {
    result.answer.clone().map(|(head, body)| Response::from_parts(head, Full::new(body)))
}
