//! The one place where a request goes upstream: send it once, settle, and pass the reply on.

use std::sync::Arc;

use bytes::Bytes;
use http::Request;
use http_body_util::Full;
use tidegate::{Call, Permit, Reply};
use tidegate_core::journal::Concern;
use tokio_util::sync::CancellationToken;

use crate::answer::{Refusal, Response, outcome_unknown};
use crate::headers;
use crate::server::State;
use crate::upstream::Sent;
use crate::venues::Door;

/// A request that is ready to go.
pub(crate) struct Outbound {
    pub(crate) request: Request<Full<Bytes>>,
    /// What it was priced as, less its body.
    pub(crate) call: Call,
    /// What it has to do with orders.
    pub(crate) concern: Option<Concern>,
}

/// Why a call that may have been sent has no whole reply.
#[derive(Clone)]
pub(crate) struct Lost(pub(crate) String);

/// An error means that nothing was sent. A response has among its extensions either the
/// [`Outcome`](tidegate::Outcome) of the venue's whole reply, or [`Lost`].
pub(crate) async fn exchange(
    Outbound { request, .. }: Outbound,
    permit: Permit,
    door: Arc<Door>,
    state: Arc<State>,
    client_gone: CancellationToken,
) -> Result<Response, Refusal> {
    let (venue, route) = (&door.venue, permit.grant().quote().route_name().to_owned());
    let lost = |cause: &str| {
        tracing::warn!("{} {route}: the outcome is unknown: {cause}", venue.name);
        let mut response = outcome_unknown(&venue.answers, cause);
        response.extensions_mut().insert(Lost(cause.to_owned()));
        response
    };
    match door.upstream.send(request, state.settings.upstream_timeout, &client_gone).await {
        Sent::Never(cause) => {
            if client_gone.is_cancelled() {
                permit.not_sent()
            } else {
                permit.unreachable()
            }
            tracing::warn!("{} {route}: not sent: {cause}", venue.name);
            Err(Refusal::for_now("unreachable", format!("{} cannot be reached ({cause})", venue.name)))
        }
        Sent::Maybe(cause) => {
            permit.lost();
            Ok(lost(&cause))
        }
        Sent::Answered(mut head, body) => {
            // Even a reply that was cut off has its status and its usage headers.
            let outcome = permit.finish(Reply::new(
                head.status.as_u16(),
                &head.headers,
                body.as_deref().unwrap_or_default(),
            ));
            if outcome.retry_after().is_some() {
                // A bot that sees a ban may restart everything at once, so the store must know first.
                door.limiter.flush().await;
            }
            headers::strip_hop_by_hop(&mut head.headers);
            head.extensions.insert(outcome);
            head.version = http::Version::HTTP_11;
            Ok(body.map_or_else(|cause| lost(&cause), |body| Response::from_parts(head, Full::new(body))))
        }
    }
}
