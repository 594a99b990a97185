//! The reqwest middleware.

use http::Extensions;
use reqwest::{Body, Request, Response, ResponseBuilderExt};
use reqwest_middleware::{Error, Middleware, Next};

use super::{NO_RESPONSE, describe, reply};
use crate::Limiter;
use crate::embed::{Dispatch, End};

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
        let mut dispatch = Dispatch::begin_call(&self.0, call).await.map_err(Error::middleware)?;
        dispatch.commit().await.map_err(Error::middleware)?;
        let response = match next.run(request, extensions).await {
            Ok(response) => response,
            Err(error) => {
                let end = match &error {
                    Error::Reqwest(cause) if cause.is_connect() => End::Unreachable,
                    Error::Reqwest(_) => End::Lost(NO_RESPONSE),
                    // Another middleware failed, which says nothing of the venue.
                    Error::Middleware(_) => End::Abandoned(NO_RESPONSE),
                };
                dispatch.complete(end).await;
                return Err(error);
            }
        };
        // reqwest loses the URL on the way to `http`'s type, and takes it back only from a builder.
        let mut url = http::Response::builder().url(response.url().clone());
        let mut response = reply::complete(dispatch, http::Response::from(response), Error::Reqwest).await?;
        response.extensions_mut().extend(url.extensions_mut().map(std::mem::take).unwrap_or_default());
        Ok(response.map(Body::wrap).into())
    }
}
