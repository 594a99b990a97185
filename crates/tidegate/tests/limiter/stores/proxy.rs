//! A proxy between a process and its store, which can delay traffic, lose a reply or hold everything back.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use super::servers::Server;

#[derive(Default)]
pub(super) struct Proxy {
    pub(super) port: u16,
    /// How many requests to read have passed.
    pub(super) reads: AtomicU64,
    /// How many requests to compare and set have passed.
    pub(super) swaps: AtomicU64,
    /// The next such request arrives, but its connection is closed in place of the answer.
    pub(super) loses_answer: AtomicBool,
    /// For as long as this is set, such requests are counted but kept back.
    pub(super) holds_swaps: AtomicBool,
    /// The answer to the one of this number, counted from 1, is kept back until the number changes.
    pub(super) holds_answer_to_swap: AtomicU64,
    /// For as long as this is set, nothing goes towards the store.
    pub(super) holds_requests: AtomicBool,
    /// The same for the way back.
    pub(super) holds_answers: AtomicBool,
}

impl Proxy {
    pub(super) fn to(server: &Server, round_trip: Duration) -> Arc<Proxy> {
        let (listener, upstream) = (TcpListener::bind("127.0.0.1:0").unwrap(), server.port);
        let proxy = Arc::new(Proxy { port: listener.local_addr().unwrap().port(), ..Proxy::default() });
        let shared = Arc::clone(&proxy);
        thread::spawn(move || {
            for near in listener.incoming().flatten() {
                if let Ok(far) = TcpStream::connect(("127.0.0.1", upstream)) {
                    shared.carry(near, far, round_trip / 2);
                }
            }
        });
        proxy
    }

    pub(super) fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    fn carry(self: &Arc<Self>, near: TcpStream, far: TcpStream, delay: Duration) {
        let (proxy, loses_reply) = (Arc::clone(self), Arc::new(AtomicBool::new(false)));
        let swap = Arc::new(AtomicU64::new(u64::MAX));
        let (marks_lost, numbers) = (Arc::clone(&loses_reply), Arc::clone(&swap));
        copy(near.try_clone().unwrap(), far.try_clone().unwrap(), delay, move |request| {
            let asks = |operation: &[u8]| request.windows(operation.len()).any(|word| word == operation);
            proxy.reads.fetch_add(asks(b"\r\nread\r\n").into(), SeqCst);
            if asks(b"\r\nswap\r\n") {
                numbers.store(proxy.swaps.fetch_add(1, SeqCst) + 1, SeqCst);
                marks_lost.store(proxy.loses_answer.swap(false, SeqCst), SeqCst);
                wait_while(|| proxy.holds_swaps.load(SeqCst));
            }
            wait_while(|| proxy.holds_requests.load(SeqCst));
            true
        });
        let proxy = Arc::clone(self);
        copy(far, near, delay, move |_| {
            wait_while(|| proxy.holds_answers.load(SeqCst));
            wait_while(|| proxy.holds_answer_to_swap.load(SeqCst) == swap.load(SeqCst));
            !loses_reply.load(SeqCst)
        });
    }
}

fn wait_while(holds: impl Fn() -> bool) {
    while holds() {
        thread::sleep(Duration::from_millis(1));
    }
}

fn copy(
    mut from: TcpStream,
    mut to: TcpStream,
    delay: Duration,
    passes: impl Fn(&[u8]) -> bool + Send + 'static,
) {
    to.set_nodelay(true).unwrap();
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            thread::sleep(delay);
            if !passes(&buffer[..length]) || to.write_all(&buffer[..length]).is_err() {
                break;
            }
        }
        let _ = to.shutdown(Shutdown::Write);
    });
}
