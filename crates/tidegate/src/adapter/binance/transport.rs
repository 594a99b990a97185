//! Sends one request, once, and says whether it may have left.

use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response, Uri};
use http_body_util::{BodyExt, Empty, Limited};
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use tidegate_core::{Access, Error};

use crate::connect::{Connector, root_cause};

/// Binance itself gives up on its matching engine after 10 seconds, and says so.
const REPLY_TIMEOUT: Duration = Duration::from_secs(15);
/// Below the venue's own, since a connection that it closes as we write leaves an order in doubt.
const IDLE_TIMEOUT: Duration = Duration::from_secs(25);
const LARGEST_REPLY: usize = 4 << 20;

pub(super) struct Transport(Client<Connector, Empty<Bytes>>);

pub(super) enum Unanswered {
    NeverLeft(String),
    MayHaveLeft(String),
}

impl Transport {
    pub(super) fn new(url: &Uri, access: &Access) -> Result<Transport, Error> {
        let mut client = Client::builder(TokioExecutor::new());
        client.retry_canceled_requests(false).pool_timer(TokioTimer::new()).pool_idle_timeout(IDLE_TIMEOUT);
        Ok(Transport(client.build(Connector::new(url, access)?)))
    }

    pub(super) async fn send(&self, request: Request<Empty<Bytes>>) -> Result<Response<Bytes>, Unanswered> {
        let exchange = async {
            let reply = self.0.request(request).await.map_err(|error| match error.is_connect() {
                true => Unanswered::NeverLeft(root_cause(&error)),
                false => Unanswered::MayHaveLeft(root_cause(&error)),
            })?;
            let (head, body) = reply.into_parts();
            let body = Limited::new(body, LARGEST_REPLY).collect().await;
            let body = body.map_err(|error| Unanswered::MayHaveLeft(root_cause(&*error)))?;
            Ok(Response::from_parts(head, body.to_bytes()))
        };
        let timed_out = |_| Err(Unanswered::MayHaveLeft("timed out".to_owned()));
        tokio::time::timeout(REPLY_TIMEOUT, exchange).await.unwrap_or_else(timed_out)
    }
}
