//! The order watch, around an exchange: a placement is journalled before it leaves, and a look-up can settle one.

use std::pin::pin;
use std::time::{Duration, Instant, SystemTime};

use tidegate::embed::journal::{Lookup, OrderAction, Placement};
use tidegate::embed::{Listener, Ticket};
use tidegate::{Call, Outcome, Reply};
use tokio::sync::oneshot;

use super::refusal::Refusal;
use super::round_trip::{Exchange, Exchanged, withdraw};
use crate::server::State;
use crate::server::client::Client;

type Answer = Result<Exchanged, Refusal>;

const HUNG_UP: &str = "its bot hung up";
/// An exit that waits out a hold leaves this long before its signature expires, for the trip and for clock error.
const SIGNATURE_MARGIN: Duration = Duration::from_secs(2);

/// What the watch has to do about a call.
pub(crate) enum Watched {
    Place(Placement),
    /// With what it was priced as.
    Observe(Placement, Box<Call>),
    LookUp(Lookup),
}

impl Watched {
    pub(crate) fn of(order_action: OrderAction, call: Call, state: &State) -> Option<Watched> {
        match order_action {
            OrderAction::Placement(placement) if placement.is_watched && state.settings.observe => {
                Some(Watched::Observe(placement, Box::new(call.body(Vec::new()))))
            }
            OrderAction::Placement(placement) if placement.is_watched => Some(Watched::Place(placement)),
            OrderAction::Lookup(lookup) => Some(Watched::LookUp(lookup)),
            _ => None,
        }
    }

    pub(crate) async fn around(self, exchange: Exchange<'_>, client: &Client) -> Answer {
        match self {
            Watched::Place(placement) => place(exchange, placement, client).await,
            Watched::Observe(placement, call) => observe(exchange, placement, call, client).await,
            Watched::LookUp(lookup) => look_up(exchange, lookup, client).await,
        }
    }
}

async fn place(exchange: Exchange<'_>, placement: Placement, client: &Client) -> Answer {
    if client.has_gone() {
        return Err(withdraw(exchange.permit));
    }
    let patience = patience(&exchange, &placement);
    let passing = pin!(exchange.state.watch.pass(placement, Listener::default(), patience));
    let ticket = match client.while_here(passing).await {
        Some(Ok(ticket)) if !client.has_gone() => ticket,
        Some(Err(error)) => {
            exchange.permit.refuse(error.kind());
            return Err(error.into());
        }
        _ => return Err(withdraw(exchange.permit)),
    };
    ticket.leaving();
    let mut sent = pin!(exchange.run());
    let answer = match client.while_here(sent.as_mut()).await {
        Some(answer) => answer,
        None => {
            // The bot may be sending a copy already.
            ticket.lost(HUNG_UP);
            sent.await
        }
    };
    if Ended::of(&answer, client).tell(&ticket) {
        // A bot that hears of the loss may send a copy at once, through another process.
        ticket.flush().await;
    }
    answer
}

/// How long an exit can wait out a hold. The gateway cannot sign it again.
fn patience(exchange: &Exchange<'_>, placement: &Placement) -> Duration {
    // A call with a nonce would keep every later call of its key waiting, cancels included.
    if exchange.permit.grant().quote().takes_a_turn() {
        return Duration::ZERO;
    }
    let valid_for = placement.expires.map_or(Duration::MAX, |expires| {
        SystemTime::from(expires).duration_since(SystemTime::now()).unwrap_or_default()
    });
    valid_for.saturating_sub(SIGNATURE_MARGIN)
}

/// The order leaves without waiting for the journal, and one that would have been held is only counted.
async fn observe(exchange: Exchange<'_>, placement: Placement, call: Box<Call>, client: &Client) -> Answer {
    let (watch, limiter) = (exchange.state.watch.clone(), exchange.backend.limiter.clone());
    let (tell, told) = oneshot::channel::<Ended>();
    exchange.state.tasks.spawn(async move {
        match watch.pass(placement, Listener::default(), Duration::ZERO).await {
            Ok(ticket) => {
                ticket.leaving();
                if let Ok(ended) = told.await {
                    ended.tell(&ticket);
                }
            }
            Err(error) => {
                let venue = &limiter.venue().name;
                tracing::warn!("{venue}: an order was sent that would have been refused with: {error}");
                limiter.count_would_refuse(&call, error.kind());
            }
        }
    });
    let answer = exchange.run().await;
    let _ = tell.send(Ended::of(&answer, client));
    answer
}

async fn look_up(exchange: Exchange<'_>, lookup: Lookup, client: &Client) -> Answer {
    let (state, began) = (exchange.state, Instant::now());
    let exchanged = exchange.run().await?;
    let Exchanged { response, outcome } = &exchanged;
    let found = outcome.as_ref().ok().and_then(|outcome| {
        let body = response.body().clone().into_inner().unwrap_or_default();
        lookup.answer(&Reply::new(response.status().as_u16(), response.headers(), &body), outcome.verdict())
    });
    if let Some(found) = found.filter(|_| !client.has_gone()) {
        state.watch.looked_up(lookup, found, began.elapsed());
    }
    Ok(exchanged)
}

/// What became of a placement, as far as its bot can know.
enum Ended {
    NotSent,
    NoReply(String),
    Replied { outcome: Outcome, has_reached_bot: bool },
}

impl Ended {
    fn of(answer: &Answer, client: &Client) -> Ended {
        match answer.as_ref().map(|exchanged| exchanged.outcome.clone()) {
            Err(_) => Ended::NotSent,
            Ok(Err(cause)) => Ended::NoReply(cause),
            Ok(Ok(outcome)) => Ended::Replied { outcome, has_reached_bot: !client.has_gone() },
        }
    }

    /// Gives whether an order is left in doubt.
    fn tell(&self, ticket: &Ticket) -> bool {
        match self {
            Ended::NotSent => ticket.not_sent(),
            Ended::NoReply(cause) => ticket.lost(cause),
            Ended::Replied { outcome, has_reached_bot } => return ticket.replied(outcome, *has_reached_bot),
        }
        matches!(self, Ended::NoReply(_))
    }
}
