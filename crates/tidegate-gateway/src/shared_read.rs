//! One upstream call for identical reads. The first to ask starts it, in a task that belongs to none of them.

use std::sync::{Arc, OnceLock};

use http::header::SET_COOKIE;
use http_body_util::Full;
use tidegate::{Outcome, Reply, Verdict};
use tidegate_core::{Quote, Sharing};
use tokio::sync::Semaphore;
use tokio::sync::watch::Receiver;
use tokio::time::{Instant, sleep_until, timeout_at};

use crate::answer::{Refusal, Response};
use crate::crowd::Seat;
use crate::exchange::Exchange;
use crate::flights::{Flight, Landing, Role, Stage};
use crate::forward::{Priced, wait};
use crate::server::State;
use crate::venues::Door;

const ALL_KEPT: usize = 64 << 20;
/// What a kept reply takes besides its body: its head holds on to the buffer that it was read into.
const OVERHEAD: usize = 16 << 10;
/// After waiting for so many calls in vain, a read makes its own. Some replies can never be shared.
const MOST_DISAPPOINTMENTS: u32 = 2;

/// The memory for replies that are kept. One that does not fit still goes to those who were waiting for it.
#[derive(Debug)]
pub(crate) struct Shelf(Semaphore);

impl Default for Shelf {
    fn default() -> Shelf {
        Shelf(Semaphore::new(ALL_KEPT))
    }
}

enum Followed {
    Landed(Arc<Landing>),
    /// This could be told without waiting for a reply.
    Useless,
    Disappointing,
    TooSlow,
}

/// Dropping this future withdraws the call only if it has not left, and nobody else waits for it.
pub(crate) async fn read(
    mut priced: Box<Priced>,
    sharing: Sharing,
    mut seat: Option<Seat<'_>>,
    door: &Arc<Door>,
    state: &Arc<State>,
) -> Result<Response, Refusal> {
    let asked = Instant::now();
    let deadline = asked + priced.quote.max_wait().duration();
    let (mut rejected, mut disappointments) = (None::<Flight>, 0);
    loop {
        let (role, flight, mut news) = door.flights.board(&sharing, |flight| {
            disappointments >= MOST_DISAPPOINTMENTS
                || rejected.as_ref().is_some_and(|old| old.same_channel(flight))
        });
        if let Role::Leader = role {
            priced.quote.hurry((deadline - Instant::now()).into());
            state.tasks.spawn(fly(flight, priced, sharing, Arc::clone(door), Arc::clone(state)));
            next(&mut news, has_left).await;
            drop(seat);
            return match next(&mut news, has_ended).await {
                Stage::Landed(landing) => answer(&landing),
                Stage::Grounded(refusal) => Err(refusal),
                Stage::Queued | Stage::Out(..) => Err(Refusal::shutting_down()),
            };
        }
        match follow(&mut news, &sharing, asked, deadline, &mut seat).await {
            Followed::Landed(landing) => return Ok(copy(&landing, priced.quote, asked, door)),
            Followed::Useless => {}
            Followed::Disappointing => disappointments += 1,
            // Its own try, with no time left, gives it the true reason.
            Followed::TooSlow => disappointments = MOST_DISAPPOINTMENTS,
        }
        rejected = Some(flight);
    }
}

async fn follow(
    news: &mut Receiver<Stage>,
    sharing: &Sharing,
    asked: Instant,
    deadline: Instant,
    seat: &mut Option<Seat<'_>>,
) -> Followed {
    let had_ended = has_ended(&news.borrow());
    match timeout_at(deadline, next(news, has_left)).await {
        Err(_) => return Followed::TooSlow,
        Ok(Stage::Out(departure, left)) if !sharing.may_join(&departure, (asked - left).into()) => {
            return Followed::Useless;
        }
        Ok(Stage::Out(..)) => *seat = None,
        Ok(_) => {}
    }
    match next(news, has_ended).await {
        Stage::Landed(landing) if landing.will_do(sharing, asked) => Followed::Landed(landing),
        _ if had_ended => Followed::Useless,
        _ => Followed::Disappointing,
    }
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

fn answer(landing: &Landing) -> Result<Response, Refusal> {
    landing.answer.clone().map(|(head, body)| Response::from_parts(head, Full::new(body)))
}

fn copy(landing: &Landing, quote: Quote, asked: Instant, door: &Door) -> Response {
    let mut response =
        answer(landing).unwrap_or_else(|refusal| refusal.into_response(Some(&door.venue.answers)));
    let age = u64::try_from(landing.left.elapsed().as_millis()).unwrap_or(u64::MAX);
    response.headers_mut().insert("tidegate-shared", age.into());
    response.headers_mut().remove(SET_COOKIE);
    let reply = Reply::new(response.status().as_u16(), response.headers(), "");
    door.limiter.count_shared(quote, &reply, landing.verdict, asked.elapsed());
    response
}

async fn fly(flight: Flight, priced: Box<Priced>, sharing: Sharing, door: Arc<Door>, state: Arc<State>) {
    // On the heap, so that a reply that is kept does not keep the room that its call took.
    let landing = match Box::pin(make_call(&flight, priced, &door, &state)).await {
        Ok(landing) => landing,
        Err(refusal) => {
            door.flights.forget(&sharing, &flight);
            return drop(flight.send_replace(Stage::Grounded(refusal)));
        }
    };
    let size = landing.answer.as_ref().map_or(0, |(_, body)| body.len()) + OVERHEAD;
    let is_worth_keeping = landing.verdict == Some(Verdict::Ok);
    let room = u32::try_from(size)
        .ok()
        .filter(|_| is_worth_keeping)
        .and_then(|size| state.shelf.0.try_acquire_many(size).ok());
    if room.is_none() {
        door.flights.forget(&sharing, &flight);
    }
    let stale_at = landing.left + sharing.keep.duration();
    flight.send_replace(Stage::Landed(landing));
    if room.is_some() {
        state.draining.run_until_cancelled(sleep_until(stale_at)).await;
        door.flights.forget(&sharing, &flight);
    }
}

/// An error means that the call got no permit.
async fn make_call(
    flight: &Flight,
    priced: Box<Priced>,
    door: &Door,
    state: &State,
) -> Result<Arc<Landing>, Refusal> {
    let Priced { request, quote, .. } = *priced;
    let permit = tokio::select! {
        biased;
        () = flight.closed() => return Err(Refusal::hung_up()),
        admitted = wait(quote, door, state) => admitted?,
    };
    let (departure, left) = (permit.grant().departure(), Instant::now());
    flight.send_replace(Stage::Out(departure.clone(), left));
    let exchanged = Exchange { request, permit, client: None, door, state }.run().await;
    let verdict = exchanged.as_ref().ok().and_then(|done| done.outcome.as_ref().ok()).map(Outcome::verdict);
    let answer = exchanged.map(|done| done.response.into_parts());
    let answer = answer.map(|(head, body)| (head, body.into_inner().unwrap_or_default()));
    let took = left.elapsed().into();
    Ok(Arc::new(Landing { departure, left, took, answer, verdict, lasts: OnceLock::new() }))
}
