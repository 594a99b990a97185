//! The order watch, around an exchange: a placement is journalled before it leaves, and a look-up can settle one.

use std::sync::Arc;
use std::time::Instant;

use tidegate::doors::Ticket;
use tidegate::{Outcome, Permit, Reply, Verdict};
use tidegate_core::journal::{Asking, Concern, Placing};
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use crate::answer::{Refusal, Response};
use crate::exchange::{Lost, Outbound, exchange};
use crate::forward::hung_up;
use crate::server::State;
use crate::venues::Door;

type Answer = Result<Response, Refusal>;

/// [`exchange`], with the watch on whatever places an order or looks one up.
pub(crate) async fn watched(
    mut outbound: Outbound,
    permit: Permit,
    door: Arc<Door>,
    state: Arc<State>,
    client_gone: CancellationToken,
) -> Answer {
    let concern = outbound.concern.take();
    let sending = Sending { outbound, permit, door, state, client_gone };
    match concern {
        Some(Concern::Placing(placing)) if placing.is_watched && sending.state.settings.observe => {
            observe(sending, placing).await
        }
        Some(Concern::Placing(placing)) if placing.is_watched => place(sending, placing).await,
        Some(Concern::Asking(asking)) => look_up(sending, asking).await,
        _ => sending.send().await,
    }
}

struct Sending {
    outbound: Outbound,
    permit: Permit,
    door: Arc<Door>,
    state: Arc<State>,
    client_gone: CancellationToken,
}

impl Sending {
    async fn send(self) -> Answer {
        exchange(self.outbound, self.permit, self.door, self.state, self.client_gone).await
    }
}

async fn place(sending: Sending, placing: Placing) -> Answer {
    let (state, client_gone) = (Arc::clone(&sending.state), sending.client_gone.clone());
    let watch = state.watch.clone();
    let ticket = match spawn_blocking(move || watch.pass(placing)).await {
        Ok(Ok(ticket)) if !client_gone.is_cancelled() => Arc::new(ticket),
        Ok(Err(error)) => {
            sending.permit.refuse(error.kind());
            return Err(error.into());
        }
        _ => {
            sending.permit.not_sent();
            return Err(hung_up());
        }
    };
    let flush = || {
        let ticket = Arc::clone(&ticket);
        state.tasks.spawn_blocking(move || ticket.flush())
    };
    ticket.leaving();
    let mut sent = std::pin::pin!(sending.send());
    let answer = tokio::select! {
        answer = &mut sent => answer,
        () = client_gone.cancelled() => {
            // The bot may be sending a copy already.
            ticket.lost(HUNG_UP);
            tokio::join!(sent, flush()).0
        }
    };
    let is_in_doubt = Ended::of(&answer, &client_gone).tell(&ticket);
    let written = flush();
    if is_in_doubt {
        // A bot that hears of the loss may send a copy at once, by any door.
        let _ = written.await;
    }
    answer
}

/// The order leaves without waiting for the journal, and one that would have been held is only counted.
async fn observe(sending: Sending, placing: Placing) -> Answer {
    let (state, door) = (Arc::clone(&sending.state), Arc::clone(&sending.door));
    let (call, client_gone) = (sending.outbound.call.clone(), sending.client_gone.clone());
    let (tell, told) = std::sync::mpsc::channel::<Ended>();
    let watch = state.watch.clone();
    state.tasks.spawn_blocking(move || match watch.pass(placing) {
        Ok(ticket) => {
            ticket.leaving();
            if let Ok(ended) = told.recv() {
                ended.tell(&ticket);
                ticket.flush();
            }
        }
        Err(error) => {
            tracing::warn!("{}: an order was sent that would have been held: {error}", door.venue.name);
            door.limiter.count_would_refuse(&call, error.kind());
        }
    });
    let answer = sending.send().await;
    let _ = tell.send(Ended::of(&answer, &client_gone));
    answer
}

async fn look_up(sending: Sending, asking: Asking) -> Answer {
    let (state, client_gone, began) =
        (Arc::clone(&sending.state), sending.client_gone.clone(), Instant::now());
    let response = sending.send().await?;
    let found = response.extensions().get::<Outcome>().and_then(|outcome| {
        let body = response.body().clone().into_inner().unwrap_or_default();
        asking.answer(&Reply::new(response.status().as_u16(), response.headers(), &body), outcome.verdict())
    });
    if let Some(found) = found.filter(|_| !client_gone.is_cancelled()) {
        let watch = state.watch.clone();
        let recorded = state.tasks.spawn_blocking(move || watch.looked_up(asking, found, began.elapsed()));
        if !state.settings.observe {
            // The bot may act on the answer at once.
            let _ = recorded.await;
        }
    }
    Ok(response)
}

const HUNG_UP: &str = "its bot hung up";

/// What became of a placement, as far as its bot can know.
enum Ended {
    SurelyNotPlaced,
    Unheard(String),
    Heard(Outcome),
}

impl Ended {
    fn of(answer: &Answer, client_gone: &CancellationToken) -> Ended {
        let Ok(response) = answer else { return Ended::SurelyNotPlaced };
        match response.extensions().get::<Outcome>() {
            None => Ended::Unheard(
                response.extensions().get::<Lost>().map(|lost| lost.0.clone()).unwrap_or_default(),
            ),
            Some(outcome) if !client_gone.is_cancelled() => Ended::Heard(outcome.clone()),
            Some(outcome) if matches!(outcome.verdict(), Verdict::Ok | Verdict::Ambiguous) => {
                Ended::Unheard(HUNG_UP.to_owned())
            }
            Some(_) => Ended::SurelyNotPlaced,
        }
    }

    /// Gives whether an order is left in doubt.
    fn tell(&self, ticket: &Ticket) -> bool {
        match self {
            Ended::SurelyNotPlaced => ticket.known(),
            Ended::Unheard(cause) => ticket.lost(cause),
            Ended::Heard(outcome) => return ticket.replied(outcome, true),
        }
        matches!(self, Ended::Unheard(_))
    }
}
