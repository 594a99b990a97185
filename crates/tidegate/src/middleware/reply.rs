//! Reads a response to settle its request, and gives it back unchanged.

use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::{Buf, BufMut, Bytes};
use http::response::Parts;
use http::{HeaderMap, Response};
use http_body::{Body, Frame, SizeHint};

use crate::Reply;
use crate::embed::{Dispatch, End};

/// The limiter parses no more than this of any reply.
const MOST_BUFFERED: usize = 16 << 20;

/// A response's body: the part that the limiter has read, and then any rest.
#[cfg_attr(not(feature = "tower-service-0-3"), expect(unreachable_pub, reason = "reqwest wraps it"))]
pub struct ReplyBody<B> {
    start: Bytes,
    trailers: Option<HeaderMap>,
    rest: Option<Pin<Box<B>>>,
}

/// Settles a dispatch by its reply's head alone, if the body fails or the future that reads it is dropped.
struct HeadOnDrop<'a> {
    dispatch: &'a mut Dispatch,
    head: &'a Parts,
}

impl Drop for HeadOnDrop<'_> {
    fn drop(&mut self) {
        self.dispatch.settle(End::CutOff(reply_of(self.head, &[]), "its body was cut off"));
    }
}

fn reply_of<'a>(head: &'a Parts, body: &'a [u8]) -> Reply<'a> {
    Reply::new(head.status.as_u16(), &head.headers, body)
}

/// `convert` is applied to the body's error at once, since that error need not be `Send`.
pub(super) async fn complete<B: Body, E>(
    mut dispatch: Dispatch,
    response: Response<B>,
    convert: fn(B::Error) -> E,
) -> Result<Response<ReplyBody<B>>, E> {
    let (mut head, body) = response.into_parts();
    let guard = HeadOnDrop { dispatch: &mut dispatch, head: &head };
    let body = ReplyBody::read(body).await.map_err(convert);
    let outcome =
        body.as_ref().ok().and_then(|body| guard.dispatch.settle(End::Reply(reply_of(&head, &body.start))));
    drop(guard);
    dispatch.flush().await;
    if let Some(outcome) = outcome {
        head.extensions.insert(outcome);
    }
    Ok(Response::from_parts(head, body?))
}

impl<B: Body> ReplyBody<B> {
    async fn read(body: B) -> Result<ReplyBody<B>, B::Error> {
        let (mut start, mut body) = (Vec::new(), Box::pin(body));
        while start.len() <= MOST_BUFFERED {
            let trailers = match poll_fn(|context| body.as_mut().poll_frame(context)).await.transpose()? {
                Some(frame) => match frame.into_data() {
                    Ok(data) => {
                        start.put(data);
                        continue;
                    }
                    Err(last) => last.into_trailers().ok(),
                },
                None => None,
            };
            return Ok(ReplyBody { start: start.into(), trailers, rest: None });
        }
        Ok(ReplyBody { start: start.into(), trailers: None, rest: Some(body) })
    }
}

impl<B: Body> Body for ReplyBody<B> {
    type Data = Bytes;
    type Error = B::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, B::Error>>> {
        if !self.start.is_empty() {
            return Poll::Ready(Some(Ok(Frame::data(std::mem::take(&mut self.start)))));
        }
        match &mut self.rest {
            Some(rest) => (rest.as_mut().poll_frame(context))
                .map_ok(|frame| frame.map_data(|mut data| data.copy_to_bytes(data.remaining()))),
            None => Poll::Ready(self.trailers.take().map(Frame::trailers).map(Ok)),
        }
    }

    fn is_end_stream(&self) -> bool {
        self.start.is_empty() && self.trailers.is_none() && self.rest.as_ref().is_none_or(Body::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        let rest = self.rest.as_ref().map_or(SizeHint::with_exact(0), Body::size_hint);
        let (mut hint, start) = (SizeHint::new(), self.start.len() as u64);
        hint.set_lower(rest.lower().saturating_add(start));
        if let Some(upper) = rest.upper() {
            hint.set_upper(upper.saturating_add(start));
        }
        hint
    }
}

/// Leaves out the bytes, which may hold secrets.
impl<B> fmt::Debug for ReplyBody<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReplyBody").field("buffered", &self.start.len()).finish_non_exhaustive()
    }
}
