//! A client's connection, which hyper reads and writes while a waiting call watches it for a hang-up.

use std::io::{self, IoSlice};
use std::net::IpAddr;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, Interest, ReadBuf};
use tokio::net::TcpStream;

/// Unread bytes keep a socket ready, so its end cannot be awaited and has to be looked for.
const LOOK_AGAIN: Duration = Duration::from_millis(50);

#[derive(Debug)]
pub(crate) struct Client {
    stream: TcpStream,
    pub(crate) address: IpAddr,
}

impl Client {
    pub(crate) fn new(stream: TcpStream, address: IpAddr) -> Client {
        let _ = stream.set_nodelay(true);
        Client { stream, address }
    }

    /// Whether the client is known to have hung up.
    pub(crate) fn has_gone(&self) -> bool {
        std::pin::pin!(self.gone()).poll(&mut Context::from_waker(Waker::noop())).is_ready()
    }

    /// Resolves once the client has hung up. hyper itself misses that if anything follows the request,
    /// even a stray line break.
    pub(crate) async fn gone(&self) {
        while self.stream.ready(Interest::READABLE).await.is_ok_and(|ready| !ready.is_read_closed()) {
            tokio::time::sleep(LOOK_AGAIN).await;
        }
    }
}

/// Repeats `attempt` each time that the socket is ready, until it gets somewhere.
fn when_ready(
    mut readiness: impl FnMut() -> Poll<io::Result<()>>,
    mut attempt: impl FnMut() -> io::Result<usize>,
) -> Poll<io::Result<usize>> {
    loop {
        ready!(readiness())?;
        match attempt() {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            done => return Poll::Ready(done),
        }
    }
}

impl AsyncRead for &Client {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        when_ready(|| self.stream.poll_read_ready(cx), || self.stream.try_read(into.initialize_unfilled()))
            .map_ok(|count| into.advance(count))
    }
}

impl AsyncWrite for &Client {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        when_ready(|| self.stream.poll_write_ready(cx), || self.stream.try_write_vectored(slices))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    /// The socket is closed as soon as hyper is done with it.
    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
