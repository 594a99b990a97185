//! Accepts clients while the limit on open files allows, and closes idle connections when it does not.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::net::{TcpListener, TcpSocket};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::State;
use super::client::Client;
use super::connection::serve_connection;
use crate::limits::fd_budget::Need;

const BACKLOG: u32 = 4_096;
const SHORTEST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);
const WARN_EVERY: Duration = Duration::from_secs(10);
/// How many idle connections to each venue stay open when sockets are short.
const IDLE_CONNECTIONS_KEPT: usize = 4;

pub(crate) fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(tidegate::embed::os::REUSES_ADDRESS)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Accepts connections until the future is dropped. Cancelling `closing` evicts them.
pub(crate) async fn accept(listener: &TcpListener, closing: &CancellationToken, state: &Arc<State>) {
    let (mut pause, mut warning) = (SHORTEST_PAUSE, ThrottledWarning::default());
    loop {
        state.fd_budget.measure();
        if state.fd_budget.has_room(Need::NewClient) {
            match listener.accept().await {
                Ok((stream, peer)) => {
                    let (socket, latest) = (state.fd_budget.register(closing), state.latest());
                    let (client, reader) =
                        Client::new(stream, peer.ip(), socket, latest.settings.upstream_timeout);
                    state.tasks.spawn(serve_connection(client, reader, latest));
                    pause = SHORTEST_PAUSE;
                    continue;
                }
                Err(error) => warning.emit(|| format!("cannot accept a connection: {error}")),
            }
        }
        sleep(pause).await;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

/// Closes idle connections whenever sockets are short, until the future is dropped.
pub(crate) async fn evict_on_shortage(state: &Arc<State>) {
    let mut warning = ThrottledWarning::default();
    loop {
        state.fd_budget.shortage().await;
        state.fd_budget.measure();
        for backend in state.latest().backends.all() {
            backend.upstream.connections.trim(IDLE_CONNECTIONS_KEPT);
        }
        let (open, evicted) = (state.fd_budget.count.total(), state.fd_budget.evict_idle());
        warning.emit(|| {
            format!(
                "short of sockets, with {open} of {} in use: closing {evicted} idle ones, and refusing \
                 reads and then orders; raise the limit on open files",
                state.fd_budget.most()
            )
        });
        sleep(LONGEST_PAUSE).await;
    }
}

/// A warning that is logged at most once in `WARN_EVERY`.
#[derive(Default)]
struct ThrottledWarning(Option<Instant>);

impl ThrottledWarning {
    fn emit(&mut self, text: impl FnOnce() -> String) {
        if self.0.is_none_or(|last| last.elapsed() >= WARN_EVERY) {
            self.0 = Some(Instant::now());
            tracing::warn!("{}", text());
        }
    }
}
