//! The replies that the gateway makes itself, in the venue's own error format.
//!
//! A call that was not sent always gets a 4xx, and one that may have been sent gets a 504, because clients read any 5xx
//! as "may have happened".

use std::time::Duration;

use bytes::Bytes;
use http::header::{CONNECTION, CONTENT_TYPE, PROXY_AUTHENTICATE, RETRY_AFTER, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderMap, HeaderValue, StatusCode};
use http_body_util::Full;
use tidegate::embed::{Answer, Answers};
use tidegate::{Error, ErrorKind};

pub(crate) const PLAIN_TEXT: &str = "text/plain; charset=utf-8";

pub(crate) type Response = http::Response<Full<Bytes>>;

/// A call that was surely not sent.
#[derive(Clone, Debug)]
pub(crate) struct Refusal {
    status: StatusCode,
    reason: &'static str,
    message: String,
    retry_after: Option<Duration>,
    closes_connection: bool,
}

impl Refusal {
    /// A refusal that waiting will not cure.
    pub(crate) fn invalid(status: StatusCode, reason: &'static str, message: impl Into<String>) -> Refusal {
        Refusal { status, reason, message: message.into(), retry_after: None, closes_connection: false }
    }

    pub(crate) fn bad_request(message: impl Into<String>) -> Refusal {
        Refusal::invalid(StatusCode::BAD_REQUEST, ErrorKind::Invalid.as_str(), message)
    }

    pub(crate) fn forbidden(message: &str) -> Refusal {
        Refusal::invalid(StatusCode::FORBIDDEN, "forbidden", message)
    }

    /// A refusal that clients should read as a rate limit, and try again after.
    pub(crate) fn temporary(reason: &'static str, message: impl Into<String>) -> Refusal {
        Refusal::invalid(StatusCode::TOO_MANY_REQUESTS, reason, message)
    }

    pub(crate) fn shutting_down() -> Refusal {
        Refusal::temporary("shutting_down", "the gateway is shutting down")
    }

    pub(crate) fn hung_up() -> Refusal {
        Refusal::bad_request("its client has hung up")
    }

    pub(crate) fn unreachable(venue: &str, cause: &str) -> Refusal {
        Refusal::temporary("unreachable", format!("{venue} cannot be reached ({cause})"))
    }

    pub(crate) fn out_of_sockets() -> Refusal {
        let refusal = Refusal::temporary("overloaded", "the gateway has too many connections open");
        Refusal { closes_connection: true, ..refusal }
    }

    pub(crate) fn into_response(self, answers: Option<&Answers>) -> Response {
        // Clients classify an error by its body, and a held order is one to try again later.
        let is_temporary =
            self.status == StatusCode::TOO_MANY_REQUESTS || self.reason == ErrorKind::InDoubt.as_str();
        let answer = if is_temporary { Answer::RateLimited } else { Answer::Invalid };
        let message = format!("Tidegate did not send this call: {}", self.message);
        let mut response =
            in_venue_format(self.status, answers.unwrap_or(&Answers::default()).body(answer, &message));
        let seconds =
            self.retry_after.map_or(1, |wait| wait.as_secs() + u64::from(wait.subsec_nanos() > 0)).max(1);
        response.headers_mut().insert(RETRY_AFTER, seconds.into());
        response.headers_mut().insert("tidegate-refused", HeaderValue::from_static(self.reason));
        if self.status == StatusCode::PROXY_AUTHENTICATION_REQUIRED {
            response
                .headers_mut()
                .insert(PROXY_AUTHENTICATE, HeaderValue::from_static("Basic realm=\"Tidegate\""));
        }
        if self.closes_connection {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        response
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Refusal {
        let status = match error.kind() {
            ErrorKind::Invalid | ErrorKind::NeverFits => StatusCode::BAD_REQUEST,
            // Not a 429, which some HTTP libraries send again by themselves.
            ErrorKind::Withdrawn | ErrorKind::InDoubt => StatusCode::CONFLICT,
            _ => StatusCode::TOO_MANY_REQUESTS,
        };
        Refusal {
            retry_after: error.retry_after(),
            ..Refusal::invalid(status, error.kind().as_str(), error.to_string())
        }
    }
}

/// A call that may have reached the venue, but whose reply did not reach us.
pub(crate) fn outcome_unknown(answers: &Answers, cause: &str) -> Response {
    let message =
        format!("Tidegate sent this call but got no whole reply ({cause}). Execution status unknown.");
    let mut response = in_venue_format(StatusCode::GATEWAY_TIMEOUT, answers.body(Answer::Unknown, &message));
    response.headers_mut().insert("tidegate-outcome", HeaderValue::from_static("unknown"));
    response
}

/// Whether a reply is the gateway's own account of a venue that could not be reached, or of a reply that was lost.
pub(crate) fn is_network_failure(headers: &HeaderMap) -> bool {
    headers.contains_key("tidegate-outcome")
        || headers.get("tidegate-refused").is_some_and(|reason| reason == "unreachable")
}

fn in_venue_format(status: StatusCode, body: String) -> Response {
    if body.starts_with(['{', '[']) { json(status, body) } else { own(status, PLAIN_TEXT, body) }
}

pub(crate) fn json(status: StatusCode, body: String) -> Response {
    own(status, "application/json", body)
}

pub(crate) fn own(status: StatusCode, content_type: &'static str, body: String) -> Response {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}
