//! The way to the venue: TLS, proxies and the source address.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use tempfile::NamedTempFile;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::rig::{ORDER, Rig, config};
use crate::venue::Venue;
use crate::wire::{Message, request};

const USER: &str = "trader";
const PASSWORD: &str = "p@ss:word";
const LOGIN_IN_URL: &str = "trader:p%40ss%3Aword";

fn trusting(ca_file: &NamedTempFile) -> String {
    format!("ca_file = '{}'\n", ca_file.path().display())
}

fn over_tls(toml: &str, venue: Venue) -> Rig {
    Rig::with(&config(toml, &format!("https://{}", venue.address)), venue)
}

async fn assert_delivers(rig: &Rig) {
    let answer = rig.exchange(request(ORDER, &[], "symbol=BTCUSDT")).await;
    assert_eq!((answer.status(), answer.text().as_str()), (200, "{}"));
    assert_eq!(rig.venue.last().text(), "symbol=BTCUSDT");
}

/// Returns what the client is told.
async fn assert_unreachable(rig: &Rig) -> String {
    let answer = rig.ask(ORDER, &[]).await;
    answer.assert_refused(429, "unreachable");
    assert_eq!((rig.venue.calls(), rig.charged("raw")), (0, 0.0));
    answer.text()
}

#[tokio::test]
async fn an_authority_of_ones_own_is_trusted_only_with_ca_file() {
    let (venue, ca_file) = Venue::with_tls("127.0.0.1").await;
    assert!(assert_unreachable(&over_tls("", venue.clone())).await.contains("certificate"));
    assert_delivers(&over_tls(&trusting(&ca_file), venue)).await;
}

#[tokio::test]
async fn a_certificate_for_another_name_is_refused() {
    let (venue, ca_file) = Venue::with_tls("other.test").await;
    assert!(assert_unreachable(&over_tls(&trusting(&ca_file), venue)).await.contains("not valid for name"));
}

#[tokio::test]
async fn a_ca_file_with_no_certificate_is_an_error_at_the_start() {
    let (empty, venue) = (NamedTempFile::new().unwrap(), Venue::start(None).await);
    let config = config(&trusting(&empty), &format!("https://{}", venue.address));
    assert!(tidegate_gateway::check(&config).unwrap_err().to_string().contains("no PEM certificate"));
}

// Other systems have only one loopback address unless more are set up.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn calls_leave_from_the_source_address() {
    let rig = Rig::start("source_address = '127.0.0.2'").await;
    assert_delivers(&rig).await;
    assert_eq!(rig.venue.arrivals()[0].from, Ipv4Addr::new(127, 0, 0, 2));
}

#[tokio::test]
async fn calls_go_through_a_proxy_that_takes_the_login() {
    for scheme in ["http", "socks5"] {
        let (venue, ca_file) = Venue::with_tls("127.0.0.1").await;
        let (proxy, tunnels) = start_proxy(scheme, venue.address).await;
        let toml = format!("{}proxy = '{scheme}://{LOGIN_IN_URL}@{proxy}'", trusting(&ca_file));
        let rig = over_tls(&toml, venue);
        assert_delivers(&rig).await;
        assert_eq!(tunnels.load(Ordering::SeqCst), 1, "{scheme}");
        assert_eq!(rig.venue.last().header("proxy-authorization"), None);
    }
}

#[tokio::test]
async fn a_proxy_that_refuses_the_login_is_not_bypassed() {
    for (scheme, login) in
        [("http", "trader:hunter2@"), ("socks5", "trader:hunter2@"), ("http", ""), ("socks5", "")]
    {
        let venue = Venue::start(None).await;
        let (proxy, _) = start_proxy(scheme, venue.address).await;
        let config =
            config(&format!("proxy = '{scheme}://{login}{proxy}'"), &format!("http://{}", venue.address));
        let message = assert_unreachable(&Rig::with(&config, venue)).await;
        assert!(message.contains("proxy") && !message.contains("hunter2"), "{message}");
    }
}

/// A proxy that leads only to `venue`, and the count of its tunnels.
async fn start_proxy(scheme: &'static str, venue: SocketAddr) -> (SocketAddr, Arc<AtomicUsize>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, tunnels) = (listener.local_addr().unwrap(), Arc::new(AtomicUsize::new(0)));
    let counter = Arc::clone(&tunnels);
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let wanted = match scheme {
                "http" => greet_connect(&mut client).await,
                _ => greet_socks(&mut client).await,
            };
            if wanted == Some(venue) {
                counter.fetch_add(1, Ordering::SeqCst);
                let mut venue = TcpStream::connect(venue).await.unwrap();
                tokio::spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut venue).await });
            }
        }
    });
    (address, tunnels)
}

/// Where a client with the right login wants to go.
async fn greet_connect(client: &mut TcpStream) -> Option<SocketAddr> {
    let asked = Message::read_head(client).await?;
    let login = format!("Basic {}", BASE64_STANDARD.encode(format!("{USER}:{PASSWORD}")));
    let is_known = asked.header("proxy-authorization") == Some(&login);
    let status = if is_known { "200 OK" } else { "407 Proxy Authentication Required" };
    client.write_all(format!("HTTP/1.1 {status}\r\n\r\n").as_bytes()).await.ok()?;
    asked.first_line().strip_prefix("CONNECT ")?.split(' ').next()?.parse().ok().filter(|_| is_known)
}

/// The same for SOCKS5 (RFC 1928), with a password (RFC 1929).
async fn greet_socks(client: &mut TcpStream) -> Option<SocketAddr> {
    const WITH_PASSWORD: u8 = 2;
    async fn counted(client: &mut TcpStream) -> Option<Vec<u8>> {
        let mut bytes = vec![0; client.read_u8().await.ok()?.into()];
        client.read_exact(&mut bytes).await.ok().map(|_| bytes)
    }
    client.read_u8().await.ok()?;
    let has_password = counted(client).await?.contains(&WITH_PASSWORD);
    client.write_all(&[5, if has_password { WITH_PASSWORD } else { 0xff }]).await.ok()?;
    client.read_u8().await.ok()?;
    let is_known = [counted(client).await?, counted(client).await?] == [USER.as_bytes(), PASSWORD.as_bytes()];
    client.write_all(&[1, u8::from(!is_known)]).await.ok()?;
    let connect_to_ipv4 = client.read_u32().await.ok()? == u32::from_be_bytes([5, 1, 0, 1]);
    let wanted = (Ipv4Addr::from(client.read_u32().await.ok()?), client.read_u16().await.ok()?);
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await.ok()?;
    (is_known && connect_to_ipv4).then(|| wanted.into())
}
