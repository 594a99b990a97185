//! Sends one request, once, and says whether it may have left.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Empty, Limited};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use rustls::{ClientConfig, RootCertStore};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Binance itself gives up on its matching engine after 10 seconds, and says so.
const REPLY_TIMEOUT: Duration = Duration::from_secs(15);
/// Below the venue's own, since a connection that it closes as we write leaves an order in doubt.
const IDLE_TIMEOUT: Duration = Duration::from_secs(25);
const LARGEST_REPLY: usize = 4 << 20;

pub(super) struct Transport(Client<HttpsConnector<HttpConnector>, Empty<Bytes>>);

pub(super) enum Unanswered {
    NeverLeft(String),
    MayHaveLeft(String),
}

impl Transport {
    pub(super) fn new() -> Result<Transport, rustls::Error> {
        #[expect(deprecated, reason = "the other provider is a large C build")]
        let tls = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()))
            .with_safe_default_protocol_versions()?
            .with_root_certificates(RootCertStore { roots: webpki_roots::TLS_SERVER_ROOTS.to_vec() })
            .with_no_client_auth();
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        let connector = HttpsConnectorBuilder::new()
            .with_tls_config(tls)
            .https_or_http()
            .enable_http1()
            .wrap_connector(tcp);
        let mut client = Client::builder(TokioExecutor::new());
        client.retry_canceled_requests(false).pool_timer(TokioTimer::new()).pool_idle_timeout(IDLE_TIMEOUT);
        Ok(Transport(client.build(connector)))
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

fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
