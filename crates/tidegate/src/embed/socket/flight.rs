//! A message that is out on a socket: its permit, and its part in the order watch.

use std::time::Duration;

use tidegate_core::journal::{Lookup, OrderAction};
use tidegate_core::{Call, Error, Outcome, Reply, Time};

use crate::embed::watch::{Listener, Ticket, Watch};
use crate::{Limiter, Permit};

#[derive(Debug)]
pub(super) struct Flight {
    permit: Permit,
    watched: Option<(Watched, Listener)>,
}

#[derive(Debug)]
enum Watched {
    Order(Ticket),
    /// With a time at which it had not been sent.
    LookUp(Lookup, Time),
}

/// A flight that has not left. Dropping it refunds its permit, and leaves no order in doubt.
#[derive(Debug)]
pub(super) struct Ready(Option<Flight>);

impl Ready {
    /// For a message that is free.
    pub(super) const FREE: Ready = Ready(None);

    pub(super) fn plain(permit: Permit) -> Ready {
        Ready(Some(Flight { permit, watched: None }))
    }

    /// Waits for budget, and then for the journal if the call places an order.
    pub(super) async fn get(
        limiter: &Limiter,
        call: Call,
        watch: Option<&Watch>,
        listener: &Listener,
    ) -> Result<Ready, Error> {
        let call = call.deferred_send();
        let quote = limiter.quote(&call)?;
        let order_action = watch.and_then(|watch| Some((watch, quote.order_action(&call)?)));
        drop(call);
        let mut ready = Ready::plain(limiter.acquire_quoted(quote).await?);
        let watched = match order_action {
            Some((watch, OrderAction::Placement(placement))) if placement.is_watched => {
                // An exit does not wait out its hold here, since the messages behind it would wait too.
                let passed = watch.pass(placement, listener.clone(), Duration::ZERO).await;
                Some(Watched::Order(passed.map_err(|error| ready.refuse(error))?))
            }
            Some((_, OrderAction::Lookup(lookup))) => {
                Some(Watched::LookUp(lookup, limiter.driver().clock.time()))
            }
            _ => None,
        };
        if let Some(flight) = &ready.0 {
            flight.permit.leave().await.map_err(|error| ready.refuse(error))?;
        }
        if let Some(flight) = &mut ready.0 {
            flight.watched = watched.map(|watched| (watched, listener.clone()));
        }
        Ok(ready)
    }

    /// Refunds the permit, and counts the message as refused.
    fn refuse(&mut self, error: Error) -> Error {
        if let Some(flight) = self.0.take() {
            flight.permit.refuse(error.kind());
        }
        error
    }

    pub(super) fn leave(mut self) -> Option<Flight> {
        let flight = self.0.take()?;
        if let Some((Watched::Order(ticket), _)) = &flight.watched {
            ticket.leaving();
        }
        Some(flight)
    }
}

impl Drop for Ready {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(|flight| flight.permit.not_sent());
    }
}

impl Flight {
    pub(super) fn answered(self, reply: &Reply<'_>, watch: Option<&Watch>, now: Time) -> Outcome {
        let outcome = self.permit.finish(reply.clone());
        match self.watched {
            Some((Watched::Order(ticket), listener)) => {
                ticket.replied(&outcome, listener.is_there());
            }
            Some((Watched::LookUp(lookup, sent), listener)) if listener.is_there() => {
                if let Some((watch, answer)) = watch.zip(lookup.answer(reply, outcome.verdict())) {
                    watch.looked_up(lookup, answer, (now - sent).duration());
                }
            }
            _ => {}
        }
        outcome
    }

    /// The permit is only dropped: one socket can lose many answers at once, which is no sign of an outage.
    pub(super) fn lost(self, cause: &str) {
        if let Some((Watched::Order(ticket), _)) = self.watched {
            ticket.lost(cause);
        }
    }
}
