//! Decompresses a reply's body and parses its JSON.

use std::fmt;
use std::io::Read;

use http::HeaderMap;
use http::header::CONTENT_ENCODING;
use serde::de::{Deserializer, Error, IgnoredAny, MapAccess, Visitor};
use serde_json::{Value, json};

use super::LONGEST_PARSED;
use crate::spec::fields::looks_like_json;

pub(crate) enum Body {
    Json(Value),
    /// JSON that is longer than the caller wants parsed.
    Long,
    Other(String),
}

/// How much of a body that is not JSON is searched for known phrases.
const TEXT_SEARCHED: usize = 2_048;
/// How much of a long body is searched for a field at first, before the rest is unpacked.
const SEARCHED_FIRST: usize = 32 << 10;
/// The first byte of large-window Brotli, which HTTP does not allow. A few bytes of it can make the decoder allocate a
/// gigabyte.
const LARGE_WINDOW_BROTLI: u8 = 0x11;

pub(crate) fn read(headers: &HeaderMap, raw: &[u8], longest: usize) -> Body {
    // Many HTTP clients decompress the body and leave the header in place.
    let decompressed = if looks_like_json(raw) { None } else { decompress(headers, raw, longest) };
    let bytes = decompressed.as_deref().unwrap_or(raw);
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    // Decompression stops early on a long body, so its last byte cannot show whether the reply was cut off.
    let is_whole = decompressed.is_some() || matches!(bytes.trim_ascii_end().last(), Some(b'}' | b']'));
    if bytes.len() > longest && looks_like_json(bytes) && is_whole {
        return Body::Long;
    }
    let text = || Body::Other(String::from_utf8_lossy(&bytes[..bytes.len().min(TEXT_SEARCHED)]).into_owned());
    serde_json::from_slice(bytes).map_or_else(|_| text(), Body::Json)
}

/// As much of a long body as is needed to look up `path`. For a field near its start, the rest is neither unpacked nor
/// parsed.
pub(crate) fn read_part(headers: &HeaderMap, raw: &[u8], path: &str) -> Option<Value> {
    let name = path.split('.').next()?;
    if name == "body" {
        return if let Body::Json(json) = read(headers, raw, LONGEST_PARSED) { Some(json) } else { None };
    }
    [SEARCHED_FIRST, LONGEST_PARSED].into_iter().find_map(|longest| {
        let decompressed = if looks_like_json(raw) { None } else { decompress(headers, raw, longest) };
        let (bytes, mut found) = (decompressed.as_deref().unwrap_or(raw), None);
        let mut parser = serde_json::Deserializer::from_slice(&bytes[..bytes.len().min(longest)]);
        _ = parser.deserialize_map(FindField { name, found: &mut found });
        Some(json!({ name: found? }))
    })
}

/// Takes one field of a JSON object, and then stops the parser with an error.
struct FindField<'a> {
    name: &'a str,
    found: &'a mut Option<Value>,
}

impl<'de> Visitor<'de> for FindField<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        while let Some(name) = fields.next_key::<String>()? {
            if name == self.name {
                *self.found = Some(fields.next_value()?);
                return Err(A::Error::custom("the rest is not needed"));
            }
            fields.next_value::<IgnoredAny>()?;
        }
        Ok(())
    }
}

/// Stops a little past `longest`, so a small reply cannot unpack into a huge one.
pub(super) fn decompress(headers: &HeaderMap, raw: &[u8], longest: usize) -> Option<Vec<u8>> {
    let unpack = |reader: &mut dyn Read| {
        let mut bytes = Vec::new();
        reader.take(longest as u64 + 8).read_to_end(&mut bytes).ok().map(|_| bytes)
    };
    match headers.get(CONTENT_ENCODING)?.to_str().ok()?.trim().to_ascii_lowercase().as_str() {
        "gzip" | "x-gzip" => unpack(&mut flate2::read::MultiGzDecoder::new(raw)),
        // Servers disagree on whether "deflate" has a zlib wrapper.
        "deflate" => unpack(&mut flate2::read::ZlibDecoder::new(raw))
            .or_else(|| unpack(&mut flate2::read::DeflateDecoder::new(raw))),
        "br" if raw.first().is_some_and(|first| first & 0x7f == LARGE_WINDOW_BROTLI) => None,
        "br" => unpack(&mut brotli_decompressor::Decompressor::new(raw, 4_096)),
        "zstd" => unpack(&mut ruzstd::decoding::StreamingDecoder::new(raw).ok()?),
        _ => None,
    }
}
