//! Fuzzes what the HTTPS proxy reads. The input's first line names the part: `request`, `login`, `hello` or
//! `variables`. The gateway's parsers are compiled in from their source, since a running proxy would connect to the
//! hosts that the input names.

#[path = "../../../crates/tidegate-gateway/src/https_proxy/hello.rs"]
mod hello;
#[path = "../../../crates/tidegate-gateway/src/https_proxy/parse.rs"]
mod parse;

use std::cell::RefCell;
use std::convert::Infallible;
use std::future::ready;
use std::pin::pin;
use std::sync::LazyLock;
use std::task::{Context, Poll, Waker};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::header::PROXY_AUTHORIZATION;
use http::{HeaderMap, Method, Request, Response, Uri};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode, utf8_percent_encode};
use tidegate::embed::http::{Connector, OwnProxy};
use tidegate::embed::{Access, Config, Hosts, checked_name, proxy_label};
use tokio::io::AsyncReadExt;

use self::hello::Opening;
use self::parse::{Credentials, WayOut};
use super::targets::{SECRET, Target, assert_discreet, lines, seeds_of, text};

pub(crate) const TARGET: Target = Target { name: "proxy", run, seeds };

const SEEDS: [&str; 11] = [
    "request\nCONNECT api.binance.com:443 HTTP/1.1\r\nProxy-Authorization: Basic Ym90OnNlY3JldA==\r\n\r\n",
    "request\nCONNECT [::1]:8080 HTTP/1.0\r\nHost: a\r\n\r\n",
    "request\nGET https://API.kraken.com:443/0/public/Time?a=1 HTTP/1.1\r\nproxy-authorization: basic OnMuZGlyZWN0\r\n\r\n",
    "request\nGET /api/v3/ticker?symbols=[\"A\",\"<B>\"] HTTP/1.1\r\n\r\nOPTIONS * HTTP/1.1\r\n\r\n",
    "request\nPOST http://me@www.okx.com/api/v5/trade/order HTTP/1.1\r\nContent-Length: 2\r\n\r\n{}",
    "login\nmy%20bot:secret.direct\nhttp://user:p%40ss@proxy.example:3128",
    "login\né:a:secret.687474703a2f2f683a31\nsocks5h://[::1]:1080",
    "variables\nuser:pw@proxy.example\n.example.com, localhost,10.0.0.0/8\nhttps://api.example.com",
    "variables\nsocks5://127.0.0.1/\n::1,a.example:443\nhttp://[::1]:8080/a",
    "variables\nHTTP://proxy.example:3128\n\nhttps://10.1.2.3",
    "variables\nhttp://proxy.example:3128\n*\nhttps://API.Example.com.",
];

static HOSTS: LazyLock<Hosts> = LazyLock::new(|| Config::default().hosts().unwrap());

fn seeds() -> Vec<Vec<u8>> {
    let sized = |width: usize, parts: &[&[u8]]| {
        let content = parts.concat();
        [&content.len().to_be_bytes()[size_of::<usize>() - width..], &content].concat()
    };
    let list = |kind: u8, items: &[&[u8]]| [&[0, kind], &sized(2, &[&sized(2, items)])[..]].concat();
    let name = list(0, &[b"\0", &sized(2, &[b"api.binance.com"])]);
    let (signatures, groups) = (list(13, &[b"\x04\x03\x08\x04"]), list(10, &[b"\x00\x1d"]));
    let hello = |protocols: &[u8]| {
        let extensions = sized(2, &[&name, &signatures, &groups, &list(16, &[protocols])]);
        let suites = sized(2, &[b"\x1a\x1a\x13\x01\xc0\x2b"]);
        let message = sized(3, &[b"\x03\x03", &[7; 32], b"\0", &suites, b"\x01\0", &extensions]);
        [b"hello\n\x09\x16\x03\x01", &sized(2, &[b"\x01", &message])[..]].concat()
    };
    [seeds_of(&SEEDS), vec![hello(b"\x02h2\x08http/1.1"), hello(b"\x02h2")]].concat()
}

fn run(input: &[u8]) -> bool {
    match lines(input) {
        [b"request", rest] => requests(rest),
        [b"login", rest] => login(rest),
        [b"hello", [cut, rest @ ..]] => client_hello(rest, usize::from(*cut).min(rest.len())),
        [b"variables", rest] => variables(rest),
        _ => false,
    }
}

/// Runs a future whose I/O is all in memory.
fn at_once<T>(future: impl Future<Output = T>) -> Option<T> {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => Some(output),
        Poll::Pending => None,
    }
}

/// The bytes of a connection, which hyper parses.
fn requests(sent: &[u8]) -> bool {
    let mut bytes = sent.to_vec();
    let raw_query = parse::escape_query(&mut bytes);
    assert!(percent_decode(&bytes).eq(percent_decode(sent)), "escaping changes what the request means");
    if let Some((_, raw)) = &raw_query {
        assert!(!raw.0.iter().any(|byte| *byte <= b' '), "a raw query could end the request line");
    }

    let heads = RefCell::new(Vec::new());
    let service = service_fn(|request: Request<_>| {
        heads.borrow_mut().push(request.into_parts().0);
        ready(Ok::<_, Infallible>(Response::new(String::new())))
    });
    let io = TokioIo::new(tokio::io::join(&bytes[..], tokio::io::sink()));
    at_once(http1::Builder::new().half_close(true).auto_date_header(false).serve_connection(io, service));
    let heads = heads.into_inner();
    for head in &heads {
        parse::credentials(&head.headers);
        if head.method != Method::CONNECT {
            check_url(&head.uri);
            let origin = Uri::from_static("https://api.binance.com:443");
            let inside = parse::whole_url(&origin, &head.uri);
            assert_eq!(inside.authority(), origin.authority(), "a request has left its CONNECT's host");
            assert_eq!(inside.query(), head.uri.query());
            check_url(&inside);
        } else if let Some(origins) = parse::connect_origins(&head.uri) {
            for origin in &origins {
                assert_eq!((origin.host(), origin.port_u16()), (head.uri.host(), head.uri.port_u16()));
                check_url(origin);
            }
        }
    }
    !heads.is_empty()
}

/// A URL that is taken for a venue's must be on that venue's host and port, and must keep its target.
fn check_url(url: &Uri) {
    for used in HOSTS.at(url) {
        assert!(HOSTS.venues_on(url.host().unwrap()).any(|venue| venue == used.venue));
        if let Some(below) = parse::below_base_path(url, used) {
            assert_eq!([used.base_path.as_deref().unwrap(), below].concat(), parse::target_of(url));
        }
    }
}

fn credentials(login: &[u8]) -> Option<Credentials> {
    let header = format!("Basic {}", BASE64_STANDARD.encode(login));
    parse::credentials(&HeaderMap::from_iter([(PROXY_AUTHORIZATION, header.try_into().unwrap())]))
}

/// A login before its Base64, which is then also used as a bot's name, and the URL of that bot's own proxy.
fn login(input: &[u8]) -> bool {
    let [login, proxy] = lines(input);
    let found = credentials(login);
    assert!(found.as_ref().is_none_or(|found| text(login).contains(&found.secret)));

    let (bot, usable) = (text(login), std::str::from_utf8(proxy).ok().and_then(Access::parse_proxy));
    let written = format!("{}:{SECRET}.{}", utf8_percent_encode(&bot, NON_ALPHANUMERIC), hex::encode(proxy));
    let read = credentials(written.as_bytes()).unwrap();
    assert_eq!((&*read.bot, &*read.secret), (&*bot, SECRET));
    match read.way_out {
        Some(WayOut::Through(url)) => assert_eq!(Some(url), usable),
        Some(WayOut::ByVariables | WayOut::Direct) => assert!(proxy.is_empty(), "the bot's proxy is skipped"),
        None => assert_eq!(usable, None),
    }
    found.is_some()
}

/// A client's first bytes, of which `cut` arrive with its CONNECT.
fn client_hello(bytes: &[u8], cut: usize) -> bool {
    let read = |early: usize, split: usize| {
        let mut received = bytes[..early].to_vec();
        let mut client = (&bytes[early..split]).chain(&bytes[split..]);
        let opening = at_once(hello::read(&mut client, &mut received)).unwrap();
        assert!(bytes.starts_with(&received), "a tunnel would pass on other bytes");
        match opening {
            Opening::Tls(hello) => Some((hello.client_kind, hello.speaks_http_1)),
            Opening::NotTls => None,
            Opening::HungUp => {
                assert_eq!(received, bytes, "a client is dropped that has more to say");
                None
            }
        }
    };
    let whole = read(0, 0);
    assert_eq!([read(cut, cut), read(0, cut)], [whole; 2], "how the bytes arrive changes their meaning");
    whole.is_some()
}

/// A line each for `HTTPS_PROXY`, `NO_PROXY` and a URL to reach.
fn variables(input: &[u8]) -> bool {
    let [proxy, list, url] = lines(input).map(text);
    // People forget to escape what is in a password.
    for guarded in [format!("http://user:{proxy}{SECRET}@host:1"), format!("user:{SECRET}{proxy}@host")] {
        assert_discreet(&proxy_label(&guarded), input);
    }
    let named = [("HTTPS_PROXY", &*proxy), ("all_proxy", &*proxy), ("no_proxy", &*list)];
    let Some(own) = OwnProxy::named_by(&named.map(|(name, value)| (name.into(), value.into())).into()) else {
        return false;
    };
    assert_eq!(own.https.is_some(), !proxy.is_empty(), "the user's proxy is skipped");
    if let Some(proxy) = &own.https {
        assert_eq!(Access::parse_proxy(&proxy.to_string()).as_ref(), Some(proxy));
        checked_name("IP", &proxy_label(&proxy.to_string())).unwrap();
        let mut access = Access::default();
        access.proxy = Some(proxy.clone());
        // This only builds the connector.
        Connector::new(&Uri::from_static("http://127.0.0.1"), &access).unwrap();
    }

    let Some(url) = url.parse().ok().filter(|url: &Uri| matches!(url.scheme_str(), Some("http" | "https")))
    else {
        return false;
    };
    let is_exempt = |list: &str| OwnProxy::is_exempt(list, &url);
    assert_eq!(own.for_url(&url).is_some(), own.https.is_some() && !is_exempt(&list));
    assert!(!is_exempt(""), "{url} skips the user's proxy");
    assert!(is_exempt("*"), "NO_PROXY=* leaves out {url}");
    assert_eq!(is_exempt(&format!("0.0.0.0,{list}")), is_exempt(&list) || is_exempt("0.0.0.0"));
    let host = url.host().unwrap();
    if !host.is_empty() && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-".contains(&byte)) {
        assert!(is_exempt(&format!("{list}, {}", host.to_ascii_lowercase())), "{host} is listed in vain");
    }
    true
}
