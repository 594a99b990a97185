//! The gateway as an HTTPS proxy. The venue `mine` has a host on loopback, so no name is ever looked up.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tempfile::NamedTempFile;
use tidegate::embed::http::crypto_provider;
use tidegate_gateway::{Certificate, ProxySettings};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use crate::rig::{PATIENT, Rig, config};
use crate::venue::Venue;
use crate::wire::{Message, in_time, reply, request};

const SECRET: &str = "0123456789abcdef";

struct ProxyRig {
    rig: Rig,
    /// The proxy's authority, and the one that signs the venue's own certificate.
    ours: String,
    venues: String,
    _ca_file: NamedTempFile,
}

impl ProxyRig {
    async fn start() -> ProxyRig {
        ProxyRig::trusting_the_venue(true).await
    }

    async fn trusting_the_venue(is_trusted: bool) -> ProxyRig {
        let (venue, ca_file) = Venue::with_tls("127.0.0.1").await;
        let trust =
            if is_trusted { format!("ca_file = '{}'", ca_file.path().display()) } else { String::new() };
        let url = format!("https://{}", venue.address);
        let toml = format!(
            "[venues.mine]\nhosts.live = '{url}'\npools.raw = {{ limit = 100, period = '1h' }}\n{trust}\n\
             [venues.mine.streams]\nhosts.live = 'wss://{}'\npools.dials = {{ limit = 9, period = '1h' }}\n\
             sockets.main.dial.dials = 1",
            venue.address
        );
        let mut config = config(&toml, "http://127.0.0.1:1");
        config.settings_mut().set("mine", "upstream", &url).unwrap();
        let certificate = Certificate::issue(config.settings().hosts().unwrap().tls_names()).unwrap();
        let (ours, venues) = (certificate.authority.clone(), std::fs::read_to_string(&ca_file).unwrap());
        let proxy =
            ProxySettings { secret: SECRET.to_owned(), certificate: Some(certificate), ..Default::default() };
        ProxyRig {
            rig: Rig::with_proxy("mine", &config, venue, Some(proxy)),
            ours,
            venues,
            _ca_file: ca_file,
        }
    }

    async fn connect(&self, target: impl std::fmt::Display, login: &str) -> (Message, TcpStream) {
        let mut stream = TcpStream::connect(self.rig.address).await.unwrap();
        let head = format!("CONNECT {target} HTTP/1.1\r\n{}\r\n\r\n", authorization(login));
        stream.write_all(head.as_bytes()).await.unwrap();
        (in_time(Message::read(&mut stream)).await.unwrap(), stream)
    }

    /// A connection to the venue, by a client that trusts these authorities and offers these protocols.
    async fn dial(&self, authorities: &[&str], protocols: &[&str]) -> std::io::Result<TlsStream<TcpStream>> {
        let (answer, stream) = self.connect(self.rig.venue.address, &format!("gr%C3%AFd:{SECRET}")).await;
        assert_eq!(answer.status(), 200);
        let mut roots = RootCertStore::empty();
        for pem in authorities {
            roots.add(CertificateDer::from_pem_slice(pem.as_bytes()).unwrap()).unwrap();
        }
        let builder =
            ClientConfig::builder_with_provider(crypto_provider()).with_safe_default_protocol_versions();
        let mut config = builder.unwrap().with_root_certificates(roots).with_no_client_auth();
        config.alpn_protocols = protocols.iter().map(|name| name.as_bytes().to_vec()).collect();
        in_time(TlsConnector::from(Arc::new(config)).connect("127.0.0.1".try_into().unwrap(), stream)).await
    }

    async fn client(&self) -> TlsStream<TcpStream> {
        self.dial(&[&self.ours], &[]).await.unwrap()
    }
}

fn authorization(login: &str) -> String {
    format!("Proxy-Authorization: Basic {}", BASE64_STANDARD.encode(login))
}

async fn exchange(stream: &mut TlsStream<TcpStream>, bytes: impl AsRef<[u8]>) -> Message {
    stream.write_all(bytes.as_ref()).await.unwrap();
    in_time(Message::read(stream)).await.unwrap()
}

#[tokio::test]
async fn a_call_is_charged_to_the_logins_bot_and_passes_unchanged() {
    let proxy = ProxyRig::start().await;
    let (mut client, venue) = (proxy.client().await, &proxy.rig.venue);
    // The last two are what hyper refuses, and a signature would not survive their being escaped.
    for target in ["/a?x=%2f&y='", r#"/b?symbols=["A","B"]&sig=<%22>"#, r#"/c?q=""#] {
        venue.will_say(reply("201 Made", &["X-Own: 1"], "done"));
        let sent =
            request(&format!("POST {target}"), &["x-MiXed: 1", "Origin: https://a.test"], r#"GET /?" "#);
        let answer = exchange(&mut client, sent).await;
        assert_eq!(
            (answer.status(), answer.header("x-own"), answer.text().as_str()),
            (201, Some("1"), "done")
        );
        let (arrived, host) = (venue.last(), format!("Host: {}", venue.address));
        assert_eq!(arrived.first_line(), format!("POST {target} HTTP/1.1"));
        assert_eq!(
            arrived.header_lines(),
            ["Content-Length: 8", &host, "Origin: https://a.test", "x-MiXed: 1"]
        );
        assert_eq!(arrived.text(), r#"GET /?" "#);
    }
    assert_eq!(proxy.rig.charged("raw"), 3.0);
    assert_eq!(proxy.rig.snapshot().bots.iter().map(|bot| &bot.name).collect::<Vec<_>>(), ["grïd"]);
}

#[tokio::test]
async fn a_socket_on_the_rest_host_is_charged_as_a_dial_and_keeps_its_token() {
    let proxy = ProxyRig::start().await;
    let upgrade = ["Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Key: k"];
    exchange(&mut proxy.client().await, request("GET /ws?token=a%2Bb", &upgrade, "")).await;
    assert_eq!(proxy.rig.venue.last().first_line(), "GET /ws?token=a%2Bb HTTP/1.1");
    assert_eq!(proxy.rig.charged("dials"), 1.0);
}

#[tokio::test]
async fn without_the_secret_nothing_is_reached() {
    let (proxy, other) = (ProxyRig::start().await, Venue::start(None).await);
    let through = format!("bot:{SECRET}.{}", hex::encode(format!("http://{}", other.address)));
    for login in
        ["", "bot:", "bot:wrong", SECRET, &format!("bot:{SECRET}0"), &format!("bot:{SECRET}.x"), &through]
    {
        for target in [proxy.rig.venue.address, other.address] {
            let (answer, _) = proxy.connect(target, login).await;
            assert_eq!(
                (answer.status(), answer.header("tidegate-refused")),
                (407, Some("forbidden")),
                "{login}"
            );
        }
        let answer = proxy.rig.ask(&format!("GET http://{}/", other.address), &[&authorization(login)]).await;
        assert_eq!(
            (answer.status(), answer.header("proxy-authenticate")),
            (407, Some(r#"Basic realm="Tidegate""#))
        );
    }
    let as_peer = ["Tidegate-Peer: guess", &format!("Tidegate-Upstream: http://{}", other.address)];
    assert_eq!(proxy.rig.ask("GET /mine/a", &as_peer).await.status(), 403);
    assert_eq!((proxy.rig.venue.calls(), other.calls()), (0, 0));
}

#[tokio::test]
async fn another_host_is_tunnelled_or_passed_on_and_costs_nothing() {
    let (proxy, other, login) = (ProxyRig::start().await, Venue::start(None).await, format!(":{SECRET}"));
    let (answer, mut tunnel) = proxy.connect(other.address, &login).await;
    assert_eq!(answer.status(), 200);
    other.will_say_and_hang_up("not even HTTP");
    tunnel.write_all(&request("GET /\"", &["Tidegate-Bot: kept"], "")).await.unwrap();
    let mut said = String::new();
    in_time(tunnel.read_to_string(&mut said)).await.unwrap();
    assert_eq!((said.as_str(), other.last().header("tidegate-bot")), ("not even HTTP", Some("kept")));

    let sent = request(&format!("POST http://{}/a?b", other.address), &[&authorization(&login)], "body");
    assert_eq!(proxy.rig.exchange(&sent).await.text(), "{}");
    assert_eq!((other.last().first_line(), other.last().text().as_str()), ("POST /a?b HTTP/1.1", "body"));
    assert_eq!(other.last().header("proxy-authorization"), None);
    other.will_say_and_hang_up("");
    assert!(proxy.rig.send(&sent).await.reply_or_end().await.is_none());

    assert_eq!(proxy.connect("127.0.0.1:2", &login).await.0.status(), 502);
    assert_eq!(proxy.rig.charged("raw"), 0.0);
}

#[tokio::test]
async fn a_whole_url_with_the_login_is_a_call_too() {
    let proxy = ProxyRig::start().await;
    let call = format!("GET https://{}/a", proxy.rig.venue.address);
    assert_eq!(proxy.rig.ask(&call, &[&authorization(&format!("bot:{SECRET}"))]).await.status(), 200);
    assert_eq!((proxy.rig.venue.last().header("proxy-authorization"), proxy.rig.charged("raw")), (None, 1.0));
}

#[tokio::test]
async fn a_client_that_rejects_the_certificate_is_tunnelled_from_then_on_and_other_kinds_are_not() {
    let proxy = ProxyRig::start().await;
    assert!(proxy.dial(&[&proxy.venues], &["http/1.1"]).await.is_err());
    // The next connection can overtake the alert.
    let mut pinned = in_time(async {
        loop {
            if let Ok(stream) = proxy.dial(&[&proxy.venues], &["http/1.1"]).await {
                break stream;
            }
        }
    })
    .await;
    assert_eq!(exchange(&mut pinned, request("GET /a", &[], "")).await.status(), 200);
    assert_eq!(proxy.rig.charged("raw"), 0.0);
    exchange(&mut proxy.client().await, request("GET /a", &[], "")).await;
    assert_eq!(proxy.rig.charged("raw"), 1.0);
}

#[tokio::test]
async fn a_client_that_speaks_only_http_2_meets_the_venue_itself() {
    let proxy = ProxyRig::start().await;
    assert!(proxy.dial(&[&proxy.venues], &["h2"]).await.is_ok());
}

#[tokio::test]
async fn the_proxy_never_vouches_for_a_venue_that_it_cannot_verify() {
    let proxy = ProxyRig::trusting_the_venue(false).await;
    assert!(proxy.dial(&[&proxy.ours], &[]).await.is_err());
    assert_eq!(proxy.rig.venue.calls(), 0);
    let mut client = proxy.dial(&[&proxy.venues], &[]).await.unwrap();
    assert_eq!(exchange(&mut client, request("GET /a", &[], "")).await.status(), 200);
}

#[tokio::test]
async fn a_tls_alert_withdraws_a_waiting_call_though_the_socket_stays_open() {
    let proxy = ProxyRig::start().await;
    proxy.rig.pause(100);
    let mut client = proxy.client().await;
    client.write_all(&request("POST /order", &[PATIENT], "")).await.unwrap();
    proxy.rig.until_waiting(1).await;
    client.get_mut().1.send_close_notify();
    client.flush().await.unwrap();
    proxy.rig.until_waiting(0).await;
    assert_eq!(proxy.rig.venue.calls(), 0);
}

#[tokio::test]
async fn a_malformed_or_oversized_request_gets_the_usual_refusal() {
    let (proxy, login) = (ProxyRig::start().await, format!(":{SECRET}"));
    for (sent, status, reason) in [
        (request("POST /a", &[], vec![b'x'; (1 << 20) + 1]), 413, Some("too_large")),
        (request(&format!("GET /{}", "a".repeat(17 << 10)), &[], ""), 414, Some("too_large")),
        (request("GET /a", &["Tidegate-Priority: soon"], ""), 400, Some("invalid")),
        (b"CONNECT 127.0.0.1:2 HTTP/1.1\r\n\r\n".to_vec(), 400, Some("invalid")),
        (b"\0\xff nonsense\r\n\r\n".to_vec(), 400, None),
    ] {
        let answer = exchange(&mut proxy.client().await, sent).await;
        assert_eq!(
            (answer.status(), answer.header("tidegate-refused")),
            (status, reason),
            "{}",
            answer.text()
        );
    }
    for target in ["no-port.test", "/path", "user@127.0.0.1:2"] {
        assert_eq!(proxy.connect(target, &login).await.0.status(), 400, "{target}");
    }
    assert_eq!(
        proxy.connect(proxy.rig.venue.address, &format!("{}:{SECRET}", "n".repeat(65))).await.0.status(),
        400
    );
    assert_eq!(proxy.rig.venue.calls(), 0);
}

#[tokio::test]
async fn a_call_that_need_not_wait_is_sent_though_its_client_has_hung_up() {
    let proxy = ProxyRig::start().await;
    let mut client = proxy.client().await;
    client.write_all(&request("DELETE /all", &[], "")).await.unwrap();
    client.shutdown().await.unwrap();
    drop(client);
    proxy.rig.venue.until_calls(1).await;
}

#[tokio::test]
async fn a_lost_reply_is_a_lost_connection_as_it_would_have_been() {
    let proxy = ProxyRig::start().await;
    let mut client = proxy.client().await;
    proxy.rig.venue.will_say_and_hang_up("");
    client.write_all(&request("POST /order", &[], "")).await.unwrap();
    assert!(in_time(Message::read(&mut client)).await.is_none());
    assert_eq!((proxy.rig.venue.calls(), proxy.rig.charged("raw")), (1, 1.0));
}

#[tokio::test]
async fn a_peer_gets_its_shared_read_and_nothing_else() {
    let rig = Rig::start("").await;
    let (secret, upstream) = (
        format!("Tidegate-Peer: {}", rig.peer_secret),
        format!("Tidegate-Upstream: http://{}", rig.venue.address),
    );
    for (call, status) in [
        ("GET /binance/api/v3/exchangeInfo", 200),
        ("GET /binance/api/v3/time", 400),
        ("POST /binance/a", 400),
    ] {
        assert_eq!(rig.ask(call, &[&secret, &upstream]).await.status(), status, "{call}");
    }
    assert_eq!((rig.venue.calls(), rig.venue.last().header_lines().len()), (1, 2));
    // The peer will ask its own limiter next, and only that can refuse its bot.
    rig.pause(100);
    assert_eq!(rig.ask("GET /binance/api/v3/exchangeInfo?a", &[&secret, &upstream]).await.status(), 429);
    assert_eq!(rig.snapshot().bots[0].refused, 0);
}
