//! Reads a client's first TLS message without answering it, so that the connection can still be tunnelled.

use std::hash::{DefaultHasher, Hash, Hasher};

use rustls::server::{Acceptor, ClientHello};
use tokio::io::{AsyncRead, AsyncReadExt};

pub(super) const HTTP_1_1: &[u8] = b"http/1.1";

/// What a ClientHello says of its client.
pub(super) struct Hello {
    /// A hash of what the client's TLS library offers. It is the same for all connections of one kind of client.
    pub(super) client_kind: u64,
    pub(super) speaks_http_1: bool,
}

pub(super) enum Opening {
    Tls(Hello),
    NotTls,
    HungUp,
}

/// `received` has what the client has sent so far, and gains the rest. rustls refuses a hello of over 64 KiB.
pub(super) async fn read(client: &mut (impl AsyncRead + Unpin), received: &mut Vec<u8>) -> Opening {
    let (mut acceptor, mut parsed) = (Acceptor::default(), 0);
    loop {
        received.reserve(4 << 10);
        if parsed == received.len() && !matches!(client.read_buf(received).await, Ok(1..)) {
            return Opening::HungUp;
        }
        let Ok(length @ 1..) = acceptor.read_tls(&mut &received[parsed..]) else { return Opening::NotTls };
        parsed += length;
        match acceptor.accept() {
            Ok(Some(accepted)) => return Opening::Tls(describe(&accepted.client_hello())),
            Ok(None) => {}
            Err(_) => return Opening::NotTls,
        }
    }
}

fn describe(hello: &ClientHello<'_>) -> Hello {
    let protocols = hello.alpn().map(Vec::from_iter);
    // Some libraries add a reserved value, chosen at random (RFC 8701).
    let is_real = |suite: &u16| suite & 0x0f0f != 0x0a0a;
    let suites: Vec<u16> =
        hello.cipher_suites().iter().map(|suite| u16::from(*suite)).filter(is_real).collect();
    let mut kind = DefaultHasher::new();
    (suites, &protocols).hash(&mut kind);
    Hello {
        client_kind: kind.finish(),
        speaks_http_1: protocols.is_none_or(|offered| offered.contains(&HTTP_1_1)),
    }
}
