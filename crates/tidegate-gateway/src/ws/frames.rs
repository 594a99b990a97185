//! WebSocket frames as they are on the wire, so that they can be looked at and passed on unchanged.

use std::io::Cursor;

use bytes::{Bytes, BytesMut};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio_tungstenite::tungstenite::protocol::frame::coding::{CloseCode, Control, Data, OpCode};
use tokio_tungstenite::tungstenite::protocol::frame::{CloseFrame, Frame, FrameHeader};

const READ_SIZE: usize = 16 << 10;
/// A buffer that has grown beyond this for one message is given back afterwards.
const LARGEST_KEPT: usize = 256 << 10;
const LARGEST_CONTROL: u64 = 125;

/// Which end of a connection sends a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Side {
    Client,
    Venue,
}

impl Side {
    /// The size of the largest message from this side, and the reason for closing on a larger one.
    fn largest_message(self) -> (u64, &'static str) {
        match self {
            Side::Client => (1 << 20, "a message is over 1 MiB"),
            Side::Venue => (16 << 20, "a message is over 16 MiB"),
        }
    }
}

/// A breach of the protocol, and the code to close with.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fault(pub(super) CloseCode, pub(super) &'static str);

/// A control frame, or a whole message in however many frames.
#[derive(Debug)]
pub(super) struct Unit {
    pub(super) kind: Kind,
    /// The frames, still masked.
    pub(super) raw: Bytes,
    /// Their payload, unmasked.
    pub(super) payload: Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Text,
    Binary,
    PingOrPong,
    Close(Option<u16>),
}

pub(super) struct Reader<R> {
    source: R,
    side: Side,
    buffer: BytesMut,
    /// The fragments so far of a message that is not whole: its kind, frames and payload.
    partial: Option<(Kind, BytesMut, BytesMut)>,
}

impl<R: AsyncRead + Unpin> Reader<R> {
    pub(super) fn new(source: R, side: Side, read_already: &[u8]) -> Reader<R> {
        Reader { source, side, buffer: read_already.into(), partial: None }
    }

    /// Reads more bytes. Returns false once the connection has ended.
    pub(super) async fn fill(&mut self) -> bool {
        self.buffer.reserve(READ_SIZE);
        self.source.read_buf(&mut self.buffer).await.is_ok_and(|count| count > 0)
    }

    /// The next unit among the bytes that have been read.
    pub(super) fn next(&mut self) -> Result<Option<Unit>, Fault> {
        loop {
            let mut cursor = Cursor::new(&self.buffer[..]);
            let parsed =
                FrameHeader::parse(&mut cursor).map_err(|_| malformed("a frame has an unknown opcode"))?;
            let Some((header, length)) = parsed else { return Ok(None) };
            self.check(&header, length)?;
            let start = cursor.position() as usize;
            if self.buffer.len() < start + length as usize {
                return Ok(None);
            }
            let raw = self.buffer.split_to(start + length as usize).freeze();
            if raw.len() > LARGEST_KEPT {
                self.buffer = self.buffer[..].into();
            }
            let payload = match header.mask {
                Some(mask) => {
                    raw[start..].iter().zip(mask.iter().cycle()).map(|(byte, key)| byte ^ key).collect()
                }
                None => raw.slice(start..),
            };
            if let Some(unit) = self.assemble(&header, raw, payload)? {
                return checked(unit).map(Some);
            }
        }
    }

    /// Reads up to the close frame, and gives that.
    pub(super) async fn skip_to_close(&mut self) -> Option<Bytes> {
        loop {
            match self.next().ok()? {
                Some(Unit { kind: Kind::Close(_), raw, .. }) => return Some(raw),
                None if !self.fill().await => return None,
                _ => {}
            }
        }
    }

    pub(super) async fn discard_the_rest(&mut self) {
        while self.fill().await {
            self.buffer.clear();
        }
    }

    /// Checks a frame's header before any memory is taken for its payload.
    fn check(&self, header: &FrameHeader, length: u64) -> Result<(), Fault> {
        let so_far = self.partial.as_ref().map_or(0, |(_, raw, _)| raw.len() as u64);
        let (largest, too_large) = self.side.largest_message();
        match header.opcode {
            _ if header.rsv1 || header.rsv2 || header.rsv3 => Err(malformed("a frame uses an extension")),
            _ if header.mask.is_some() != (self.side == Side::Client) => {
                Err(malformed("a frame is wrongly masked"))
            }
            OpCode::Control(_) if !header.is_final || length > LARGEST_CONTROL => {
                Err(malformed("a control frame is split or too long"))
            }
            OpCode::Data(_) if so_far.saturating_add(length) > largest => {
                Err(Fault(CloseCode::Size, too_large))
            }
            _ => Ok(()),
        }
    }

    fn assemble(&mut self, header: &FrameHeader, raw: Bytes, payload: Bytes) -> Result<Option<Unit>, Fault> {
        let kind = match (header.opcode, &self.partial) {
            (OpCode::Control(Control::Close), _) => {
                Kind::Close(payload.first_chunk().copied().map(u16::from_be_bytes))
            }
            (OpCode::Control(_), _) => Kind::PingOrPong,
            (OpCode::Data(Data::Text), None) => Kind::Text,
            (OpCode::Data(Data::Binary), None) => Kind::Binary,
            (OpCode::Data(Data::Continue), Some((kind, ..))) => *kind,
            _ => return Err(malformed("a message's fragments are out of order")),
        };
        if header.is_final && header.opcode != OpCode::Data(Data::Continue) {
            return Ok(Some(Unit { kind, raw, payload }));
        }
        let (_, frames, whole) = self.partial.get_or_insert_with(|| (kind, BytesMut::new(), BytesMut::new()));
        frames.extend_from_slice(&raw);
        whole.extend_from_slice(&payload);
        let whole = self.partial.take_if(|_| header.is_final);
        Ok(whole.map(|(kind, raw, payload)| Unit { kind, raw: raw.freeze(), payload: payload.freeze() }))
    }
}

fn checked(unit: Unit) -> Result<Unit, Fault> {
    match unit.kind {
        Kind::Text if std::str::from_utf8(&unit.payload).is_err() => {
            Err(Fault(CloseCode::Invalid, "a text message is not UTF-8"))
        }
        Kind::Close(None) if !unit.payload.is_empty() => Err(malformed("a close frame has half a code")),
        _ => Ok(unit),
    }
}

fn malformed(why: &'static str) -> Fault {
    Fault(CloseCode::Protocol, why)
}

impl Unit {
    /// Empty unless it is a text message.
    pub(super) fn text(&self) -> &str {
        if self.kind == Kind::Text { std::str::from_utf8(&self.payload).unwrap_or_default() } else { "" }
    }
}

/// Writes frames whole: what a dropped future has left unwritten goes before anything else.
/// A connection that breaks is left for its reader to notice.
pub(super) struct Writer<W> {
    sink: W,
    unwritten: BytesMut,
    has_closed: bool,
}

impl<W: AsyncWrite + Unpin> Writer<W> {
    pub(super) fn new(sink: W) -> Writer<W> {
        Writer { sink, unwritten: BytesMut::new(), has_closed: false }
    }

    pub(super) fn push(&mut self, frames: &[u8]) {
        if !self.has_closed {
            self.unwritten.extend_from_slice(frames);
        }
    }

    /// Nothing may follow a close frame.
    pub(super) fn push_last(&mut self, close: &[u8]) {
        self.push(close);
        self.has_closed = true;
    }

    pub(super) async fn flush(&mut self) {
        let is_large = self.unwritten.len() > LARGEST_KEPT;
        let is_broken =
            self.sink.write_all_buf(&mut self.unwritten).await.is_err() || self.sink.flush().await.is_err();
        self.has_closed |= is_broken;
        if is_broken || is_large {
            self.unwritten = BytesMut::new();
        }
    }

    pub(super) async fn send(&mut self, frames: &[u8]) {
        self.push(frames);
        self.flush().await;
    }

    pub(super) async fn close(&mut self, frame: &[u8]) {
        self.push_last(frame);
        self.flush().await;
    }
}

/// A message of the gateway's own, for the client.
pub(super) fn text(text: String) -> Vec<u8> {
    encoded(Frame::message(text, OpCode::Data(Data::Text), true), Side::Venue)
}

/// The same, for a client that expects binary messages.
pub(super) fn binary(bytes: Vec<u8>) -> Vec<u8> {
    encoded(Frame::message(bytes, OpCode::Data(Data::Binary), true), Side::Venue)
}

/// A close frame of the gateway's own, as if from this side.
pub(super) fn close(code: CloseCode, reason: &str, from: Side) -> Vec<u8> {
    encoded(Frame::close(Some(CloseFrame { code, reason: format!("Tidegate: {reason}").into() })), from)
}

fn encoded(mut frame: Frame, from: Side) -> Vec<u8> {
    // The mask can be fixed. Masking guards against text that an attacker chooses, and this text is the gateway's own.
    frame.header_mut().mask = (from == Side::Client).then_some(*b"tide");
    let mut bytes = Vec::new();
    let _ = frame.format(&mut bytes);
    bytes
}
