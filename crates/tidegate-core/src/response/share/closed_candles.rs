//! Builds the reply to a long read of candles from the closed candles of an earlier reply and a short call for the rest,
//! which is the tail.
//!
//! The tail starts at the same point inside a candle as the read does. Its first candle therefore shows how the venue
//! treats the candle that contains a start, and the whole reply is cut in the same way.

use std::sync::Arc;

use http::HeaderMap;
use serde_json::{Deserializer, Value as Json};

use crate::request::share::Series;
use crate::request::share::times::position;
use crate::response::{LONGEST_PARSED, body};
use crate::values::{Call, UnixTime};

/// How many kept candles, with no gap between them, a tail may overlap. The last was perhaps still forming, and the one
/// before it had only just closed, so the tail starts before both.
const OVERLAP: usize = 5;
/// How many candles are kept beyond the longest reply, for reads whose range ended while they waited.
const SPARE: usize = 16;
/// The memory that a kept candle takes besides its text.
const CANDLE_OVERHEAD: usize = 48;

#[derive(Clone, Debug, PartialEq)]
struct Candle {
    opens: UnixTime,
    /// Its JSON, as the venue wrote it.
    text: Arc<[u8]>,
}

/// The candles that the venue has given for one series, oldest first. The last two may have changed since.
#[derive(Debug)]
pub struct KeptCandles {
    candles: Vec<Candle>,
    /// No candle is missing for a range that starts here or later.
    complete_from: UnixTime,
    /// The most candles that a reply has.
    longest_reply: usize,
}

/// A call for the candles that a read needs besides those that are kept.
#[derive(Debug)]
pub struct Tail {
    /// The call to price.
    pub call: Call,
    /// The body to send.
    pub body: Vec<u8>,
    start: UnixTime,
    kept: Arc<KeptCandles>,
}

impl KeptCandles {
    fn new(mut candles: Vec<Candle>, start: UnixTime, longest_reply: usize, series: &Series) -> KeptCandles {
        candles.drain(..candles.len().saturating_sub(longest_reply + SPARE));
        let complete_from = match candles.first() {
            // Older candles may have been left out, by the venue or by the line above.
            Some(first) if candles.len() >= longest_reply => start.max(first.opens + series.candles.length),
            _ => start,
        };
        KeptCandles { candles, complete_from, longest_reply }
    }

    /// Roughly the memory that they take, in bytes.
    pub fn size(&self) -> usize {
        self.candles.iter().map(|candle| candle.text.len() + CANDLE_OVERHEAD).sum()
    }

    /// Whether these are likely to serve more reads than `other`. A short read must not displace a long one.
    pub fn supersedes(&self, other: &KeptCandles) -> bool {
        let opens = |candle: &Candle| candle.opens;
        self.candles.len() >= other.candles.len().min(other.longest_reply)
            || self.candles.first().map(opens) > other.candles.last().map(opens)
    }
}

impl Series {
    /// The candles of a successful reply to this read. `None` if they could be of no use to another.
    pub fn candles_in(&self, headers: &HeaderMap, raw: &[u8]) -> Option<KeptCandles> {
        let candles = self.parse(headers, raw).filter(|candles| candles.len() > OVERLAP)?;
        let longest_reply = self.newest.max(candles.len());
        Some(KeptCandles::new(candles, self.range.start, longest_reply, self))
    }

    /// `None` if the venue must be asked for the whole range.
    pub fn tail(&self, kept: &Arc<KeptCandles>) -> Option<Tail> {
        let (range, length) = (self.range, self.candles.length);
        let usable = &kept.candles[..kept.candles.partition_point(|candle| candle.opens <= range.end)];
        let position = |time| position(time, range.unit, length);
        let has_the_oldest =
            usable.len() >= kept.longest_reply || position(range.start) >= position(kept.complete_from);
        let overlap: &[Candle; OVERLAP] = usable.last_chunk()?;
        let has_no_gap = overlap.windows(2).all(|pair| pair[0].opens + length == pair[1].opens);
        let earliest = overlap[1].opens;
        let start = UnixTime(earliest.0 + (range.start.0 - earliest.0).rem_euclid(length.0));
        let count = usize::try_from((range.end - start).0 / length.0).ok()?;
        if !has_the_oldest || !has_no_gap || start <= range.start || count + OVERLAP > self.newest {
            return None;
        }
        let (call, body) = self.call_from(start)?;
        Some(Tail { call, body, start, kept: Arc::clone(kept) })
    }

    /// The body of the reply to this read, and the candles to keep, given a successful reply to its tail. `None` unless
    /// the tail begins with a closed candle that is kept, unchanged.
    pub fn join(&self, tail: &Tail, headers: &HeaderMap, raw: &[u8]) -> Option<(Vec<u8>, KeptCandles)> {
        let (kept, fresh) = (&tail.kept, self.parse(headers, raw)?);
        let first = fresh.first()?;
        let lead = first.opens.0 - tail.start.0;
        let seam = kept.candles.iter().rposition(|candle| candle == first)?;
        if lead.abs() > self.candles.length.0 {
            return None;
        }
        let candles = [&kept.candles[..seam], &fresh].concat();
        let before_start = candles.partition_point(|candle| candle.opens.0 < self.range.start.0 + lead);
        let selected = &candles[before_start.max(candles.len().saturating_sub(kept.longest_reply))..];
        let texts: Vec<&[u8]> = selected.iter().map(|candle| &*candle.text).collect();
        let body = [b"[", &texts.join(&b',')[..], b"]"].concat();
        Some((body, KeptCandles::new(candles, kept.complete_from, kept.longest_reply, self)))
    }

    /// `None` unless the reply is a list of candles, oldest first.
    fn parse(&self, headers: &HeaderMap, raw: &[u8]) -> Option<Vec<Candle>> {
        let decompressed = body::decompress(headers, raw, LONGEST_PARSED);
        let text =
            Some(decompressed.as_deref().unwrap_or(raw)).filter(|text| text.len() <= LONGEST_PARSED)?;
        let (mut rest, mut candles) = (text.trim_ascii().strip_prefix(b"[")?, Vec::new());
        loop {
            let mut values = Deserializer::from_slice(rest).into_iter::<Json>();
            let opens = self.candles.newest_open(&Json::Array(vec![values.next()?.ok()?]))?;
            let (text, after) = rest.split_at(values.byte_offset());
            candles.push(Candle { opens, text: text.trim_ascii().into() });
            match after.trim_ascii_start() {
                b"]" => return candles.is_sorted_by(|a, b| a.opens < b.opens).then_some(candles),
                after => rest = after.strip_prefix(b",")?,
            }
        }
    }
}
