//! The reqwest middleware.

use http::Extensions;
use reqwest::{Body, Request, Response, ResponseBuilderExt};
use reqwest_middleware::{Error, Middleware, Next};

use super::{describe, reply};
use crate::Limiter;

/// A reqwest middleware that holds each request until the limiter admits it. See the [module](super) for the
/// rules. Middleware that is added later runs further in, so add the one that signs after this.
///
/// Middleware cannot see what reqwest does by itself, so turn off its redirects and retries:
///
/// ```
/// # let limiter = tidegate::Limiter::builder("binance").build()?;
/// let client = reqwest::Client::builder()
///     .redirect(reqwest::redirect::Policy::none())
///     .retry(reqwest::retry::never())
///     .build()?;
/// let client = reqwest_middleware::ClientBuilder::new(client)
///     .with(tidegate::middleware::LimitMiddleware::new(limiter))
///     .build();
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// Nor can it see the client's default headers, or the fields of a body that streams.
///
/// A refusal by the limiter is an [`Error::Middleware`] that downcasts to [`tidegate::Error`](crate::Error).
#[derive(Clone, Debug)]
pub struct LimitMiddleware(Limiter);

impl LimitMiddleware {
    /// Limits requests by `limiter`.
    pub fn new(limiter: Limiter) -> LimitMiddleware {
        LimitMiddleware(limiter)
    }
}

#[async_trait::async_trait]
impl Middleware for LimitMiddleware {
    async fn handle(
        &self,
        request: Request,
        extensions: &mut Extensions,
        next: Next<'_>,
    ) -> Result<Response, Error> {
        let body = request.body().and_then(Body::as_bytes).unwrap_or_default();
        let target = format!("{}?{}", request.url().path(), request.url().query().unwrap_or_default());
        let call = describe(&self.0, (request.method(), &target, request.headers(), body), extensions.get());
        let permit = self.0.acquire(call).await.map_err(Error::middleware)?;
        let response = match next.run(request, extensions).await {
            Ok(response) => response,
            Err(error) => {
                match &error {
                    Error::Reqwest(cause) if cause.is_connect() => permit.unreachable(),
                    Error::Reqwest(_) => permit.lost(),
                    // Another middleware failed, which says nothing of the venue.
                    Error::Middleware(_) => drop(permit),
                }
                return Err(error);
            }
        };
        // reqwest loses the URL on the way to `http`'s type, and takes it back only from a builder.
        let mut url = http::Response::builder().url(response.url().clone());
        let mut response = reply::finish(permit, http::Response::from(response)).await?;
        response.extensions_mut().extend(url.extensions_mut().map(std::mem::take).unwrap_or_default());
        Ok(response.map(Body::wrap).into())
    }
}
