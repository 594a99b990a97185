//! One HTTP/1.1 connection to a venue. It sends a request once, and reports whether the request may have left.
//!
//! A connection has no task of its own. The future that sends on it also polls it, which spares each call two
//! hand-overs between threads.

use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use http::Request;
use http::response::Parts;
use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Incoming};
use hyper::client::conn::http1::{self, Builder, SendRequest};
use tokio::task::coop::unconstrained;
use tokio::time::{Instant, Sleep, sleep_until};

use super::raw_query::{Replacement, Replacing};
use super::{Connected, Counted, root_cause};
use crate::Reply;
use crate::embed::End;

/// The cause given when a deadline passes.
pub const TIMED_OUT: &str = "timed out";
/// The size of the read buffer, and so of the largest head of a reply.
const LARGEST_BUFFER: usize = 128 << 10;

/// How a request ended.
#[derive(Debug)]
pub enum Sent {
    /// No byte of it left.
    Never(String),
    /// It may have arrived, and no reply has.
    Maybe(String),
    /// The reply's head, and its body or why that was cut off.
    Answered(Parts, Result<Bytes, String>),
}

impl Sent {
    /// The same, as the send protocol takes it.
    pub fn end(&self) -> End<'_> {
        match self {
            Sent::Never(_) => End::Unreachable,
            Sent::Maybe(cause) => End::Lost(cause),
            Sent::Answered(head, Ok(body)) => {
                End::Reply(Reply::new(head.status.as_u16(), &head.headers, body))
            }
            Sent::Answered(head, Err(cause)) => {
                End::CutOff(Reply::new(head.status.as_u16(), &head.headers, ""), cause)
            }
        }
    }
}

/// An open connection.
#[derive(Debug)]
pub struct Connection {
    sender: SendRequest<Full<Bytes>>,
    driver: ConnectionDriver,
    request_line: Replacement,
    _counted: Counted,
}

#[derive(Debug)]
struct ConnectionDriver {
    /// hyper's connection future, until it has ended.
    connection: Option<http1::Connection<Replacing<Connected>, Full<Bytes>>>,
    /// One timer serves every request, since resetting a timer costs far less than starting one.
    deadline: Pin<Box<Sleep>>,
}

/// hyper's client, set to pass headers on as they were spelt.
pub fn case_preserving_client() -> Builder {
    let mut builder = Builder::new();
    builder.preserve_header_case(true).title_case_headers(true).max_buf_size(LARGEST_BUFFER);
    builder
}

impl Connection {
    pub(super) async fn over(connected: Connected, counted: Counted) -> Result<Connection, String> {
        let request_line = Replacement::default();
        let opened = case_preserving_client().handshake(Replacing(connected, request_line.clone())).await;
        let (sender, connection) = opened.map_err(|error| root_cause(&error))?;
        let driver = ConnectionDriver {
            connection: Some(connection),
            deadline: Box::pin(sleep_until(Instant::now())),
        };
        Ok(Connection { sender, driver, request_line, _counted: counted })
    }

    /// Whether it can take a request: the last one is over, and the venue has neither closed it nor spoken unasked.
    pub(super) fn is_usable(&mut self) -> bool {
        let _ = poll_once(pin!(std::future::poll_fn(|context| {
            self.driver.advance(context);
            Poll::Ready(())
        })));
        self.is_between_requests()
    }

    pub(super) fn is_between_requests(&self) -> bool {
        self.driver.connection.is_some() && self.sender.is_ready()
    }

    pub(super) async fn send(
        &mut self,
        request: Request<Full<Bytes>>,
        deadline: Instant,
        make_room: impl FnMut(usize) -> Result<(), String>,
    ) -> Sent {
        self.driver.deadline.as_mut().reset(deadline);
        self.request_line.prepare(&request);
        let (head, body) = match self.driver.until(pin!(self.sender.try_send_request(request))).await {
            Some(Ok(reply)) => reply.into_parts(),
            // hyper hands a request back only if it has written none of it.
            Some(Err(failure)) if failure.message().is_some() => {
                return Sent::Never(root_cause(failure.error()));
            }
            Some(Err(failure)) => return Sent::Maybe(root_cause(failure.error())),
            None => return Sent::Maybe(TIMED_OUT.to_owned()),
        };
        if head.status.is_informational() {
            return Sent::Maybe("the venue switched protocols unasked".to_owned());
        }
        let body = self.driver.until(pin!(gather(body, make_room))).await;
        Sent::Answered(head, body.unwrap_or_else(|| Err(TIMED_OUT.to_owned())))
    }
}

impl ConnectionDriver {
    fn advance(&mut self, context: &mut Context<'_>) {
        // The connection's errors also reach the future that waits for the reply.
        self.connection.take_if(|connection| Pin::new(connection).poll(context).is_ready());
    }

    /// Drives the connection until `awaited`, which must wait for nothing else, is ready. `None` at the deadline.
    async fn until<F: Future>(&mut self, mut awaited: Pin<&mut F>) -> Option<F::Output> {
        std::future::poll_fn(|context| {
            if let Poll::Ready(output) = poll_once(awaited.as_mut()) {
                return Poll::Ready(Some(output));
            }
            // The deadline is polled first, or a venue that never stops sending would use up the task's budget each
            // time.
            let is_late = self.deadline.as_mut().poll(context).is_ready();
            self.advance(context);
            match poll_once(awaited.as_mut()) {
                Poll::Pending if is_late => Poll::Ready(None),
                polled => polled.map(Some),
            }
        })
        .await
    }
}

/// Polls a future without registering a waker. It is unconstrained, or Tokio could return `Pending` just because the
/// task has used up its budget.
fn poll_once<F: Future>(future: Pin<&mut F>) -> Poll<F::Output> {
    Pin::new(&mut unconstrained(future)).poll(&mut Context::from_waker(Waker::noop()))
}

/// Reads a whole body. `make_room` is asked before it may grow to a size.
///
/// # Errors
/// Why it was cut off.
pub async fn gather(
    mut body: Incoming,
    mut make_room: impl FnMut(usize) -> Result<(), String>,
) -> Result<Bytes, String> {
    let stated = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    make_room(stated)?;
    let mut whole = Vec::new();
    while let Some(frame) = body.frame().await {
        let Ok(piece) = frame.map_err(|error| root_cause(&error))?.into_data() else { continue };
        if whole.is_empty() && piece.len() == stated && body.is_end_stream() {
            return Ok(piece);
        }
        let size = stated.max(whole.len() + piece.len());
        make_room(size)?;
        whole.try_reserve(size - whole.len()).map_err(|_| "there is no memory for it")?;
        whole.extend_from_slice(&piece);
    }
    Ok(whole.into())
}
