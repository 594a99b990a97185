//! Decompresses a reply's body and parses its JSON.

use std::io::Read;

use http::HeaderMap;
use http::header::CONTENT_ENCODING;
use serde_json::Value;

use crate::spec::fields::looks_like_json;

pub(crate) enum Body {
    Json(Value),
    /// JSON that is longer than the caller wants parsed.
    Long,
    Other(String),
}

/// How much of a body that is not JSON is searched for known phrases.
const TEXT_SEARCHED: usize = 2_048;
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
