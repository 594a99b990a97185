//! A client's TCP connection. hyper reads and writes it, while a waiting call watches it for a hang-up.

use std::io::{self, IoSlice};
use std::net::{IpAddr, Shutdown};
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use parking_lot::Mutex;
use socket2::SockRef;
use tidegate::embed::os::HANG_UP;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::time::{Instant, Sleep, sleep, timeout_at};

use crate::limits::fd_budget::ClientSocket;

/// Except on Linux, unread bytes keep a socket ready, so a hang-up has to be polled for.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub(crate) trait Io: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Io for T {}

/// A client's connection once hyper is done with it, with TLS or without.
pub(crate) type ClientIo<'a> = Box<dyn Io + 'a>;

#[derive(Debug)]
pub(crate) struct Client {
    stream: OwnedWriteHalf,
    pub(crate) address: IpAddr,
    pub(crate) socket: ClientSocket,
    /// A write fails once the client has read nothing for this long.
    write_timeout: Mutex<Option<Duration>>,
    /// Until then, a hang-up does not withdraw the call that is being served.
    committed_until: Mutex<Option<Instant>>,
}

impl Client {
    /// Returns the client, and the reading half of its connection.
    pub(crate) fn new(
        stream: TcpStream,
        address: IpAddr,
        socket: ClientSocket,
        write_timeout: Duration,
    ) -> (Client, OwnedReadHalf) {
        let _ = stream.set_nodelay(true);
        let (reader, stream) = stream.into_split();
        (
            Client {
                stream,
                address,
                socket,
                write_timeout: Some(write_timeout).into(),
                committed_until: Mutex::default(),
            },
            reader,
        )
    }

    /// Whether the client is known to have hung up.
    pub(crate) fn has_gone(&self) -> bool {
        std::pin::pin!(self.gone()).poll(&mut Context::from_waker(Waker::noop())).is_ready()
    }

    /// Resolves once the client has hung up, whatever it has sent behind its request.
    pub(crate) async fn gone(&self) {
        while self.stream.ready(HANG_UP).await.is_ok_and(|ready| !ready.is_read_closed()) {
            Box::pin(sleep(POLL_INTERVAL)).await;
        }
    }

    /// Runs `work`, unless it has to wait and the client hangs up meanwhile.
    pub(crate) async fn while_here<T>(&self, work: Pin<&mut impl Future<Output = T>>) -> Option<T> {
        tokio::select! {
            biased;
            done = work => Some(done),
            () = self.gone() => None,
        }
    }

    /// Has the present call sent even if the client hangs up, provided that it can go within this time.
    pub(crate) fn commit_for(&self, time: Duration) {
        *self.committed_until.lock() = Some(Instant::now() + time);
    }

    /// Whether the client's calls have been committed, as those through the HTTPS proxy are.
    pub(crate) fn commits(&self) -> bool {
        self.committed_until.lock().is_some()
    }

    /// Whether the client has hung up, and its call should therefore not be sent.
    pub(crate) fn has_withdrawn(&self) -> bool {
        self.committed_until.lock().is_none_or(|until| Instant::now() >= until) && self.has_gone()
    }

    /// Runs `work`, unless it has to wait and the client withdraws its call meanwhile.
    pub(crate) async fn unless_withdrawn<T>(&self, mut work: Pin<&mut impl Future<Output = T>>) -> Option<T> {
        if let Some(done) = self.while_here(work.as_mut()).await {
            return Some(done);
        }
        let until = (*self.committed_until.lock())?;
        // On the heap, so that a waiting call need not keep room for a timer.
        Box::pin(timeout_at(until, work)).await.ok()
    }

    /// Records a hang-up that came as a TLS alert. Closing the reading side makes the socket report it as any other.
    pub(crate) fn mark_gone(&self) {
        let _ = SockRef::from(self.stream.as_ref()).shutdown(Shutdown::Read);
    }

    /// From now on, a client that is slow to read only slows the other end.
    pub(crate) fn allow_slow_reading(&self) {
        *self.write_timeout.lock() = None;
    }

    pub(crate) fn writer(&self) -> ClientWriter<'_> {
        ClientWriter { stream: self.stream.as_ref(), timeout: &self.write_timeout, stalled: None }
    }
}

pub(crate) struct ClientWriter<'a> {
    stream: &'a TcpStream,
    timeout: &'a Mutex<Option<Duration>>,
    stalled: Option<Pin<Box<Sleep>>>,
}

impl AsyncWrite for ClientWriter<'_> {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        while self.stream.poll_write_ready(cx)?.is_ready() {
            let written = match slices {
                [only] => self.stream.try_write(only),
                _ => self.stream.try_write_vectored(slices),
            };
            if !written.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock) {
                self.stalled = None;
                return Poll::Ready(written);
            }
        }
        let Some(limit) = *self.timeout.lock() else { return Poll::Pending };
        ready!(self.stalled.get_or_insert_with(|| Box::pin(sleep(limit))).as_mut().poll(cx));
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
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
