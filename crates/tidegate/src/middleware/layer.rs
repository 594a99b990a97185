//! The tower layer.

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use http::{Request, Response};
use http_body::Body;
use tower_layer::Layer;
use tower_service::Service;

use super::{NO_RESPONSE, ReplyBody, describe, reply};
use crate::Limiter;
use crate::embed::{Dispatch, End};

type Cause = dyn std::error::Error + 'static;
type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// A tower layer that holds each request until the limiter admits it. See the [module](super) for the rules.
///
/// A request's cost may depend on its body, so the body is plain bytes here: `String`, `Vec<u8>`, `Bytes` and
/// the like. An inner layer signs it and gives it the client's body type, as in the `tower` example.
///
/// Errors are boxed. One that downcasts to [`Error`](crate::Error) is the limiter's refusal, and was not sent.
#[derive(Clone, Debug)]
#[must_use]
pub struct LimitLayer {
    limiter: Limiter,
    is_not_sent: fn(&Cause) -> bool,
}

impl LimitLayer {
    /// Limits requests by `limiter`.
    pub fn new(limiter: Limiter) -> LimitLayer {
        LimitLayer { limiter, is_not_sent: |_| false }
    }

    /// Names more errors that mean "surely not sent", and so are refunded. The test is put to the inner
    /// service's error and to each of its sources.
    ///
    /// Only the client knows most of them. Left to itself, the layer refunds just a refused connection.
    ///
    /// ```
    /// # let limiter = tidegate::Limiter::builder("binance").build()?;
    /// use hyper_util::client::legacy::Error;
    ///
    /// let layer = tidegate::middleware::LimitLayer::new(limiter)
    ///     .not_sent_if(|error| error.downcast_ref().is_some_and(Error::is_connect));
    /// # Ok::<(), tidegate::Error>(())
    /// ```
    pub fn not_sent_if(mut self, test: fn(&(dyn std::error::Error + 'static)) -> bool) -> LimitLayer {
        self.is_not_sent = test;
        self
    }

    fn refunds(&self, error: &Cause) -> bool {
        std::iter::successors(Some(error), |&error| error.source()).any(|cause| {
            // "Unreachable" and "timed out" can also come after a write, so they prove nothing.
            let kind = cause.downcast_ref().map(io::Error::kind);
            kind == Some(io::ErrorKind::ConnectionRefused) || (self.is_not_sent)(cause)
        })
    }
}

impl<S> Layer<S> for LimitLayer {
    type Service = LimitService<S>;

    fn layer(&self, inner: S) -> LimitService<S> {
        LimitService { layer: self.clone(), inner }
    }
}

/// The service that [`LimitLayer`] makes.
///
/// It is always ready. The inner service is asked only once a request has its permit, so that waiting reads
/// cannot take up the room that a cancel needs.
#[derive(Clone, Debug)]
pub struct LimitService<S> {
    layer: LimitLayer,
    inner: S,
}

impl<S, In, Out> Service<Request<In>> for LimitService<S>
where
    S: Service<Request<In>, Response = Response<Out>> + Clone + Send + 'static,
    S::Future: Send,
    S::Error: Into<BoxError>,
    In: AsRef<[u8]> + Send + 'static,
    Out: Body + Send + 'static,
    Out::Error: Into<BoxError>,
{
    type Response = Response<ReplyBody<Out>>;
    type Error = BoxError;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, BoxError>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        let LimitService { layer, mut inner } = self.clone();
        let target = request.uri().path_and_query().map_or("/", |target| target.as_str());
        let parts = (request.method(), target, request.headers(), request.body().as_ref());
        let call = describe(&layer.limiter, parts, request.extensions().get());
        Box::pin(async move {
            let mut dispatch = Dispatch::begin_call(&layer.limiter, call).await?;
            poll_fn(|context| inner.poll_ready(context)).await.map_err(Into::into)?;
            dispatch.commit().await?;
            let sent: Result<_, BoxError> = inner.call(request).await.map_err(Into::into);
            match sent {
                Ok(response) => reply::complete(dispatch, response, Into::into).await,
                Err(error) => {
                    let end = if layer.refunds(&*error) { End::Unreachable } else { End::Lost(NO_RESPONSE) };
                    dispatch.complete(end).await;
                    Err(error)
                }
            }
        })
    }
}
