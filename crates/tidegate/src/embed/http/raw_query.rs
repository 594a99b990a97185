//! Sends a query that hyper would refuse: one with a raw `"`, `<` or `>`, as in `symbols=["A","B"]`.
//!
//! Exchanges accept such queries, and a signature covers their very bytes. So hyper is given the query with those
//! characters escaped, and the request line that it writes is replaced on its way to the connection.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use http::Request;
use hyper::rt::{Read, ReadBufCursor, Write};
use parking_lot::Mutex;

/// A request's extension, with the query as its client wrote it.
#[derive(Clone, Debug)]
pub struct RawQuery(pub Vec<u8>);

/// What is left to write of the line that replaces the next request's first line. It is usually empty.
#[derive(Clone, Debug, Default)]
pub(super) struct Replacement(Arc<Mutex<Vec<u8>>>);

impl Replacement {
    pub(super) fn prepare<B>(&self, request: &Request<B>) {
        if let Some(RawQuery(query)) = request.extensions().get() {
            let start = format!("{} {}?", request.method(), request.uri().path());
            *self.0.lock() = [start.as_bytes(), query, b" HTTP/1.1\r\n"].concat();
        }
    }
}

/// A connection for one request, which keeps its raw query if it has one.
pub fn with_raw_query<T: Read + Write + Unpin, B>(
    connection: T,
    request: &Request<B>,
) -> impl Read + Write + Unpin + use<T, B> {
    let line = Replacement::default();
    line.prepare(request);
    Replacing(connection, line)
}

/// A connection on which a request line can be replaced.
#[derive(Debug)]
pub(super) struct Replacing<T>(pub(super) T, pub(super) Replacement);

impl<T: Read + Unpin> Read for Replacing<T> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(cx, buf)
    }
}

impl<T: Write + Unpin> Write for Replacing<T> {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let Replacing(connection, Replacement(line)) = self.get_mut();
        let mut line = line.lock();
        if line.is_empty() {
            // A plain send costs the kernel less than a vectored write.
            return match slices {
                [only] => Pin::new(connection).poll_write(cx, only),
                _ => Pin::new(connection).poll_write_vectored(cx, slices),
            };
        }
        while !line.is_empty() {
            match ready!(Pin::new(&mut *connection).poll_write(cx, &line))? {
                0 => return Poll::Ready(Ok(0)),
                written => drop(line.drain(..written)),
            }
        }
        // hyper is told that its own first line has been written.
        let own_line = slices.iter().flat_map(|slice| slice.iter()).take_while(|byte| **byte != b'\n');
        Poll::Ready(Ok(own_line.count() + 1))
    }

    fn is_write_vectored(&self) -> bool {
        self.0.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(cx)
    }
}
