//! HTTP/1.1 as raw bytes, so that no client library tidies up what a test sends or sees.

use std::time::Duration;

use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt};

/// Only a test that is failing waits this long.
const TIMEOUT: Duration = Duration::from_secs(30);

/// A request or a reply.
#[derive(Clone, Debug)]
pub(crate) struct Message {
    pub(crate) head: String,
    pub(crate) body: Vec<u8>,
}

impl Message {
    /// `None` if the connection ends first.
    pub(crate) async fn read(stream: &mut (impl AsyncRead + Unpin)) -> Option<Message> {
        let mut message = Message::read_head(stream).await?;
        message.body = vec![0; message.header("content-length").map_or(0, |length| length.parse().unwrap())];
        stream.read_exact(&mut message.body).await.ok()?;
        Some(message)
    }

    pub(crate) async fn read_head(stream: &mut (impl AsyncRead + Unpin)) -> Option<Message> {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            head.push(stream.read_u8().await.ok()?);
        }
        Some(Message { head: String::from_utf8_lossy(&head).into_owned(), body: Vec::new() })
    }

    pub(crate) fn first_line(&self) -> &str {
        self.head.lines().next().unwrap()
    }

    /// The header lines as they were spelt, sorted.
    pub(crate) fn header_lines(&self) -> Vec<&str> {
        let mut lines: Vec<_> = self.head.lines().skip(1).filter(|line| !line.is_empty()).collect();
        lines.sort_unstable();
        lines
    }

    pub(crate) fn header(&self, wanted: &str) -> Option<&str> {
        let mut headers = self.head.lines().filter_map(|line| line.split_once(": "));
        headers.find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, value)| value)
    }

    pub(crate) fn status(&self) -> u16 {
        self.first_line().split(' ').nth(1).unwrap().parse().unwrap()
    }

    pub(crate) fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    pub(crate) fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    /// Checks that this says "not sent" in Binance's format, and returns its `Retry-After`.
    #[track_caller]
    pub(crate) fn assert_refused(&self, status: u16, reason: &str) -> u64 {
        let found = (self.status(), self.header("tidegate-refused"));
        assert_eq!(found, (status, Some(reason)), "{}", self.text());
        assert_eq!(self.json()["code"], if status == 429 || reason == "in_doubt" { -1003 } else { -1130 });
        assert_eq!(self.header("tidegate-outcome"), None);
        self.header("retry-after").unwrap().parse().unwrap()
    }

    /// Checks that this says "maybe sent" in Binance's format.
    #[track_caller]
    pub(crate) fn assert_unknown(&self) {
        assert_eq!(
            (self.status(), self.header("tidegate-outcome")),
            (504, Some("unknown")),
            "{}",
            self.text()
        );
        assert_eq!(self.json()["code"], -1007);
        assert_eq!(self.header("tidegate-refused"), None);
    }
}

/// A request for `call`, such as `GET /healthz`.
pub(crate) fn request(call: &str, headers: &[&str], body: impl AsRef<[u8]>) -> Vec<u8> {
    let has_host = headers.iter().any(|header| header.starts_with("Host:"));
    let host = if has_host { "" } else { "\r\nHost: localhost" };
    message(&format!("{call} HTTP/1.1{host}"), headers, body.as_ref())
}

/// A reply with `status`, such as `200 OK`.
pub(crate) fn reply(status: &str, headers: &[&str], body: impl AsRef<[u8]>) -> Vec<u8> {
    message(&format!("HTTP/1.1 {status}"), headers, body.as_ref())
}

fn message(start: &str, headers: &[&str], body: &[u8]) -> Vec<u8> {
    let headers: String = headers.iter().flat_map(|header| [header, "\r\n"]).collect();
    [format!("{start}\r\n{headers}Content-Length: {}\r\n\r\n", body.len()).as_bytes(), body].concat()
}

pub(crate) async fn in_time<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(TIMEOUT, future).await.expect("it never happened")
}

pub(crate) async fn eventually(mut holds: impl FnMut() -> bool) {
    in_time(async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    })
    .await;
}
