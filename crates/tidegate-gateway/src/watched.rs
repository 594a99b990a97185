//! The order watch, around an exchange: a placement is journalled before it leaves, and a look-up can settle one.

use std::pin::pin;
use std::sync::Arc;
use std::time::Instant;

use tidegate::doors::Ticket;
use tidegate::{Call, Outcome, Reply, Verdict};
use tidegate_core::journal::{Asking, Concern, Placing};
use tokio::task::spawn_blocking;

use crate::answer::Refusal;
use crate::client::Client;
use crate::exchange::{Exchange, Exchanged, withdraw};
use crate::server::State;

type Answer = Result<Exchanged, Refusal>;

const HUNG_UP: &str = "its bot hung up";

/// What the watch has to do about a call.
pub(crate) enum Watched {
    Place(Placing),
    /// With what it was priced as.
    Observe(Placing, Box<Call>),
    LookUp(Asking),
}

impl Watched {
    pub(crate) fn of(concern: Concern, call: Call, state: &State) -> Option<Watched> {
        match concern {
            Concern::Placing(placing) if placing.is_watched && state.settings.observe => {
                Some(Watched::Observe(placing, Box::new(call.body(Vec::new()))))
            }
            Concern::Placing(placing) if placing.is_watched => Some(Watched::Place(placing)),
            Concern::Asking(asking) => Some(Watched::LookUp(asking)),
            _ => None,
        }
    }

    pub(crate) async fn around(self, exchange: Exchange<'_>, client: &Client) -> Answer {
        match self {
            Watched::Place(placing) => place(exchange, placing, client).await,
            Watched::Observe(placing, call) => observe(exchange, placing, call, client).await,
            Watched::LookUp(asking) => look_up(exchange, asking, client).await,
        }
    }
}

async fn place(exchange: Exchange<'_>, placing: Placing, client: &Client) -> Answer {
    if client.has_gone() {
        return Err(withdraw(exchange.permit));
    }
    let (state, watch) = (exchange.state, exchange.state.watch.clone());
    let ticket = match spawn_blocking(move || watch.pass(placing)).await {
        Ok(Ok(ticket)) if !client.has_gone() => Arc::new(ticket),
        Ok(Err(error)) => {
            exchange.permit.refuse(error.kind());
            return Err(error.into());
        }
        _ => return Err(withdraw(exchange.permit)),
    };
    let flush = || {
        let ticket = Arc::clone(&ticket);
        state.tasks.spawn_blocking(move || ticket.flush())
    };
    ticket.leaving();
    let mut sent = pin!(exchange.run());
    let answer = match client.while_here(sent.as_mut()).await {
        Some(answer) => answer,
        None => {
            // The bot may be sending a copy already.
            ticket.lost(HUNG_UP);
            tokio::join!(sent, flush()).0
        }
    };
    let is_in_doubt = Ended::of(&answer, client).tell(&ticket);
    let written = flush();
    if is_in_doubt {
        // A bot that hears of the loss may send a copy at once, by any door.
        let _ = written.await;
    }
    answer
}

/// The order leaves without waiting for the journal, and one that would have been held is only counted.
async fn observe(exchange: Exchange<'_>, placing: Placing, call: Box<Call>, client: &Client) -> Answer {
    let (watch, limiter) = (exchange.state.watch.clone(), exchange.door.limiter.clone());
    let (tell, told) = std::sync::mpsc::channel::<Ended>();
    exchange.state.tasks.spawn_blocking(move || match watch.pass(placing) {
        Ok(ticket) => {
            ticket.leaving();
            if let Ok(ended) = told.recv() {
                ended.tell(&ticket);
                ticket.flush();
            }
        }
        Err(error) => {
            tracing::warn!("{}: an order was sent that would have been held: {error}", limiter.venue().name);
            limiter.count_would_refuse(&call, error.kind());
        }
    });
    let answer = exchange.run().await;
    let _ = tell.send(Ended::of(&answer, client));
    answer
}

async fn look_up(exchange: Exchange<'_>, asking: Asking, client: &Client) -> Answer {
    let (state, began) = (exchange.state, Instant::now());
    let exchanged = exchange.run().await?;
    let Exchanged { response, outcome } = &exchanged;
    let found = outcome.as_ref().ok().and_then(|outcome| {
        let body = response.body().clone().into_inner().unwrap_or_default();
        asking.answer(&Reply::new(response.status().as_u16(), response.headers(), &body), outcome.verdict())
    });
    if let Some(found) = found.filter(|_| !client.has_gone()) {
        let watch = state.watch.clone();
        let recorded = state.tasks.spawn_blocking(move || watch.looked_up(asking, found, began.elapsed()));
        if !state.settings.observe {
            // The bot may act on the answer at once.
            let _ = recorded.await;
        }
    }
    Ok(exchanged)
}

/// What became of a placement, as far as its bot can know.
enum Ended {
    SurelyNotPlaced,
    Unheard(String),
    Heard(Outcome),
}

impl Ended {
    fn of(answer: &Answer, client: &Client) -> Ended {
        let Ok(exchanged) = answer else { return Ended::SurelyNotPlaced };
        match &exchanged.outcome {
            Err(cause) => Ended::Unheard(cause.clone()),
            Ok(outcome) if !client.has_gone() => Ended::Heard(outcome.clone()),
            Ok(outcome) if matches!(outcome.verdict(), Verdict::Ok | Verdict::Ambiguous) => {
                Ended::Unheard(HUNG_UP.to_owned())
            }
            Ok(_) => Ended::SurelyNotPlaced,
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
