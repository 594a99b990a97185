//! The one place where a request goes upstream. It is sent once, and the venue's reply is passed on.

use std::pin::pin;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use http::Request;
use http_body_util::Full;
use tidegate::embed::http::Sent;
use tidegate::embed::journal::{OrderAction, Placement};
use tidegate::embed::{Dispatch, End, Listener};
use tidegate::{Error, ErrorKind, Outcome};
use tokio::task::yield_now;
use tokio::time::Instant;

use super::headers;
use super::refusal::{Refusal, Response, outcome_unknown};
use crate::limits::blocking_pool::is_large;
use crate::limits::fd_budget::Need;
use crate::server::State;
use crate::server::backends::Backend;
use crate::server::client::Client;

const HUNG_UP: &str = "its bot hung up";
/// An exit that waits out a hold leaves this long before its signature expires, for the trip and for clock error.
const SIGNATURE_MARGIN: Duration = Duration::from_secs(2);

/// A request that has its permit.
pub(crate) struct RoundTrip<'a> {
    /// Sending takes it, and leaves an empty one.
    pub(crate) request: &'a mut Request<Full<Bytes>>,
    pub(crate) dispatch: Box<Dispatch>,
    /// The client whose hang-up withdraws it. A shared read has none, and nor has a cancel that names its order.
    pub(crate) client: Option<&'a Client>,
    pub(crate) backend: &'a Backend,
    pub(crate) state: &'a State,
}

/// The answer to a request that was sent, or may have been.
pub(crate) struct Answered {
    pub(crate) response: Response,
    /// What the venue's reply means, if all of it came.
    pub(crate) outcome: Option<Outcome>,
}

impl RoundTrip<'_> {
    /// Puts the call under the order watch.
    pub(crate) async fn journal(&mut self, action: OrderAction, client: &Client) -> Result<(), Refusal> {
        let max_hold = match action {
            OrderAction::Placement(placement) if placement.is_watched && self.state.settings.observe => {
                self.state.tasks.spawn(self.dispatch.observe(&self.state.watch, placement));
                return Ok(());
            }
            OrderAction::Placement(_) if client.has_withdrawn() => return Err(Refusal::hung_up()),
            OrderAction::Placement(ref placement) => self.max_hold(placement),
            // These never wait, and a cancel among them may have to be sent though its client has gone.
            OrderAction::Lookup(_) | OrderAction::Inquiry(_) => {
                return Ok(self
                    .dispatch
                    .journal(&self.state.watch, action, Listener::default(), Duration::ZERO)
                    .await?);
            }
        };
        let journal = pin!(self.dispatch.journal(&self.state.watch, action, Listener::default(), max_hold));
        Ok(client.unless_withdrawn(journal).await.ok_or_else(Refusal::hung_up)??)
    }

    /// How long an exit can wait out a hold. The gateway cannot sign it again.
    fn max_hold(&self, placement: &Placement) -> Duration {
        // A call with a nonce would keep every later call of its key waiting, cancels included.
        if self.dispatch.quote().has_nonce_order() {
            return Duration::ZERO;
        }
        let valid_for = placement.expires.map_or(Duration::MAX, |expires| {
            SystemTime::from(expires).duration_since(SystemTime::now()).unwrap_or_default()
        });
        valid_for.saturating_sub(SIGNATURE_MARGIN)
    }

    /// An error means that nothing was sent. Once the request has left, its reply is read even if the client has
    /// gone, since it may carry a ban. So this future must not be dropped.
    pub(crate) async fn run(mut self) -> Result<Answered, Refusal> {
        // Both yields let the other ready calls reach the same point. A busy gateway then parses many requests and
        // writes many, instead of one of each in turn, which keeps its code in the processor's cache.
        yield_now().await;
        let sent = self.send().await?;
        let RoundTrip { mut dispatch, backend, state, .. } = self;
        let (venue, route) = (&backend.venue, dispatch.quote().route_name());
        match &sent {
            Sent::Never(cause) => tracing::warn!("{} {route}: not sent: {cause}", venue.name),
            Sent::Maybe(cause) | Sent::Answered(_, Err(cause)) => {
                tracing::warn!("{} {route}: the outcome is unknown: {cause}", venue.name);
            }
            Sent::Answered(_, Ok(_)) => {}
        }
        let is_large = matches!(&sent, Sent::Answered(_, Ok(body)) if is_large(body));
        let settle = move || (dispatch.settle(sent.end()), dispatch, sent);
        let (outcome, mut dispatch, sent) =
            if is_large { Box::pin(state.parsing.run(settle)).await } else { settle() };
        dispatch.flush().await;
        yield_now().await;
        match sent {
            Sent::Never(cause) => Err(Refusal::unreachable(&venue.name, &cause)),
            Sent::Maybe(cause) | Sent::Answered(_, Err(cause)) => {
                Ok(Answered { response: outcome_unknown(&venue.answers, &cause), outcome: None })
            }
            Sent::Answered(mut head, Ok(body)) => {
                headers::strip_hop_by_hop(&mut head.headers);
                head.version = http::Version::HTTP_11;
                Ok(Answered { response: Response::from_parts(head, body.into()), outcome })
            }
        }
    }

    async fn send(&mut self) -> Result<Sent, Refusal> {
        let RoundTrip { request, dispatch, client, backend, state } = self;
        let (upstream, deadline) = (&backend.upstream, Instant::now() + state.settings.upstream_timeout);
        let connection = match upstream.connections.idle() {
            Some(connection) => connection,
            None => {
                if let Err(refusal) = state.fd_budget.check(Need::of(dispatch.quote())) {
                    dispatch.refuse(Error::new(ErrorKind::Overloaded, "no socket is free"));
                    return Err(refusal);
                }
                match Box::pin(upstream.connect(deadline, *client)).await.ok_or_else(Refusal::hung_up)? {
                    Ok(connection) => connection,
                    Err(cause) => return Ok(Sent::Never(cause)),
                }
            }
        };
        if let Err(refusal) = commit(dispatch, *client).await {
            upstream.connections.keep(connection);
            return Err(refusal);
        }
        let memory = if dispatch.quote().serves_exit() { &state.replies_for_exits } else { &state.replies };
        let mut sending = pin!(upstream.send(connection, std::mem::take(*request), deadline, memory));
        let Some(client) = client.filter(|_| dispatch.is_watched()) else { return Ok(sending.await) };
        let sent = client.while_here(sending.as_mut()).await;
        if client.has_gone() {
            dispatch.caller_left(HUNG_UP);
        }
        Ok(match sent {
            Some(sent) => sent,
            None => sending.await,
        })
    }
}

async fn commit(dispatch: &mut Dispatch, client: Option<&Client>) -> Result<(), Refusal> {
    dispatch.commit().await?;
    if client.is_some_and(Client::has_withdrawn) {
        dispatch.settle(End::NotSent);
        return Err(Refusal::hung_up());
    }
    Ok(())
}
