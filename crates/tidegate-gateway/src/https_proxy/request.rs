//! Finds the venue of a proxied request, and hands the request to the code that serves every other call.

use std::sync::Arc;
use std::time::Duration;

use http::{Method, Request};
use hyper::body::Incoming;
use tidegate::Call;
use tidegate::embed::Venue;

use super::login::Login;
use super::parse::{below_base_path, target_of};
use super::{Session, passthrough};
use crate::proxy::address::ProxiedAddress;
use crate::proxy::refusal::{Refusal, is_network_failure};
use crate::server::State;
use crate::server::client::Client;
use crate::server::connection::{Answer, to_venue};
use crate::ws;

/// A bot may send its last cancels and exit without waiting for the replies. They would have arrived without the proxy,
/// so only a call that is held for longer than this is withdrawn when its client hangs up.
const COMMITTED_FOR: Duration = Duration::from_secs(1);

/// Answers a request inside a CONNECT.
pub(crate) async fn in_session(
    mut request: Request<Incoming>,
    session: &Session,
    client: &Client,
    state: &Arc<State>,
) -> Answer {
    if request.method() == Method::CONNECT {
        return Refusal::bad_request("a CONNECT cannot be inside another").into();
    }
    session.complete(&mut request);
    answer(request, &session.login, client, state).await.unwrap_or_else(Answer::from)
}

/// Answers a request that has its whole URL and the proxy's login, as one for a plain `http` URL does.
pub(crate) async fn with_login(request: Request<Incoming>, client: &Client, state: &Arc<State>) -> Answer {
    match Login::check(request.headers(), client.address, state) {
        Ok(login) => answer(request, &login, client, state).await.unwrap_or_else(Answer::from),
        Err(refusal) => refusal.into(),
    }
}

async fn answer(
    mut request: Request<Incoming>,
    login: &Login,
    client: &Client,
    state: &Arc<State>,
) -> Result<Answer, Refusal> {
    let (url, is_stream) = (request.uri().clone(), ws::is_asked_for(request.headers()));
    if !matches!(url.scheme_str(), Some("http" | "https")) {
        return Err(Refusal::bad_request("a request to a proxy needs a whole http or https URL"));
    }
    let mut candidates = Vec::new();
    for used in state.backends.hosts().at(&url) {
        if let Some(target) = if is_stream { Some(target_of(&url)) } else { below_base_path(&url, used) } {
            candidates.push((state.backend_for(used, login.egress(&url)).await?, target));
        }
    }
    let (chosen, endpoint) = if is_stream {
        candidates.sort_by_key(|(backend, _)| !backend.venue.lists_socket(&url));
        let endpoint = candidates.first().and_then(|(backend, _)| backend.venue.proxied_endpoint(&url));
        (candidates.into_iter().next().filter(|_| endpoint.is_some()), endpoint)
    } else {
        let call = Call::new(request.method().as_str(), candidates.first().map_or("", |(_, target)| target));
        (Venue::choose(candidates.into_iter(), |(backend, _)| &backend.venue, &call), None)
    };
    let Some((backend, target)) = chosen else {
        return Box::pin(passthrough::send(request, &login.access(&url), client, state)).await;
    };
    if !is_stream && !backend.stands_in_for(&url) && login.proxy.leaves_to_bot(&backend.venue.name, state) {
        return Box::pin(passthrough::send(request, &backend.venue.access, client, state)).await;
    }
    login.proxy.note_protected(login.bot.as_deref(), &backend.venue.name);
    request.extensions_mut().insert(ProxiedAddress {
        bot: login.bot.clone(),
        target: target.to_owned(),
        endpoint,
    });
    client.commit_for(if state.settings.observe { state.settings.upstream_timeout } else { COMMITTED_FOR });
    Ok(match to_venue(request, is_stream, client, &backend, state).await {
        // An unchanged bot expects a network failure to look like one. It may take any error reply for a rejection.
        Answer::Reply(reply, _) if is_network_failure(reply.headers()) => Answer::Drop,
        answer => answer,
    })
}
