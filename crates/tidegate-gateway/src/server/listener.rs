//! Takes clients in, for as long as there are sockets for them.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::net::{TcpListener, TcpSocket};
use tokio::time::sleep;

use super::State;
use super::client::Client;
use super::connection::converse;
use crate::limits::fd_budget::Need;

const BACKLOG: u32 = 4_096;
const SHORTEST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);
const COMPLAIN_EVERY: Duration = Duration::from_secs(10);
/// How many idle connections to each venue outlast a shortage.
const LINES_KEPT: usize = 4;

pub(crate) fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // On Windows this option would let another program take the port over.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Runs until it is dropped.
pub(crate) async fn accept(listener: &TcpListener, state: &Arc<State>) {
    let (mut pause, mut complaint) = (SHORTEST_PAUSE, Complaint::default());
    loop {
        state.sockets.measure();
        if state.sockets.has_room(Need::Newcomer) {
            match listener.accept().await {
                Ok((stream, peer)) => {
                    let (client, reader) =
                        Client::new(stream, peer.ip(), state.sockets.welcome(&state.draining));
                    state.tasks.spawn(converse(client, reader, state.latest()));
                    pause = SHORTEST_PAUSE;
                    continue;
                }
                Err(error) => complaint.make(|| format!("cannot accept a connection: {error}")),
            }
        }
        sleep(pause).await;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

/// Closes what is idle whenever sockets are short. Runs until it is dropped.
pub(crate) async fn relieve(state: &Arc<State>) {
    let mut complaint = Complaint::default();
    loop {
        state.sockets.shortage().await;
        state.sockets.measure();
        state.latest().venues.iter().for_each(|backend| backend.upstream.connections.trim(LINES_KEPT));
        let (open, dismissed) = (state.sockets.count.total(), state.sockets.dismiss_idle());
        complaint.make(|| {
            format!(
                "short of sockets, with {open} of {} in use: closing {dismissed} idle ones, and refusing \
                 reads and then orders; raise the limit on open files",
                state.sockets.most()
            )
        });
        sleep(LONGEST_PAUSE).await;
    }
}

/// A warning that is not repeated at once.
#[derive(Default)]
struct Complaint(Option<Instant>);

impl Complaint {
    fn make(&mut self, text: impl FnOnce() -> String) {
        if self.0.is_none_or(|last| last.elapsed() >= COMPLAIN_EVERY) {
            self.0 = Some(Instant::now());
            tracing::warn!("{}", text());
        }
    }
}
