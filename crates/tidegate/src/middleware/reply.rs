//! Reads a response for its permit, and gives it back as it was.

use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::{Buf, BufMut, Bytes};
use http::response::Parts;
use http::{HeaderMap, Response};
use http_body::{Body, Frame, SizeHint};

use crate::{Outcome, Permit, Reply};

/// The limiter parses no more than this of any reply.
const MOST_BUFFERED: usize = 16 << 20;

/// A response's body: the part that the limiter has read, and then any rest.
#[cfg_attr(not(feature = "tower-service-0-3"), expect(unreachable_pub, reason = "reqwest wraps it"))]
pub struct ReplyBody<B> {
    start: Bytes,
    trailers: Option<HeaderMap>,
    rest: Option<Pin<Box<B>>>,
}

/// A reply whose head has come. However it ends, the permit learns what the head says.
struct Arriving<'a> {
    permit: Option<Permit>,
    head: &'a Parts,
}

impl Arriving<'_> {
    fn finish(&mut self, body: &[u8]) -> Option<Outcome> {
        Some(self.permit.take()?.finish(Reply::new(self.head.status.as_u16(), &self.head.headers, body)))
    }
}

impl Drop for Arriving<'_> {
    fn drop(&mut self) {
        self.finish(&[]);
    }
}

pub(super) async fn finish<B: Body>(
    permit: Permit,
    response: Response<B>,
) -> Result<Response<ReplyBody<B>>, B::Error> {
    let (mut head, body) = response.into_parts();
    let mut arriving = Arriving { permit: Some(permit), head: &head };
    let body = ReplyBody::read(body).await?;
    let outcome = arriving.finish(&body.start);
    drop(arriving);
    if let Some(outcome) = outcome {
        head.extensions.insert(outcome);
    }
    Ok(Response::from_parts(head, body))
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
