//! Compresses replies, to test that a limiter still finds the errors in them.

use std::io::Read;

use flate2::Compression;
use flate2::read::GzEncoder;
use http::HeaderValue;
use http::header::{ACCEPT_ENCODING, CONTENT_ENCODING};

use crate::{Request, Response};

fn accepts_gzip(request: &Request) -> bool {
    let lines = request.headers().get_all(ACCEPT_ENCODING).iter().filter_map(|line| line.to_str().ok());
    lines.flat_map(|line| line.split(',')).any(|choice| {
        let (name, weight) = choice.split_once(';').unwrap_or((choice, ""));
        let weight = weight.trim().strip_prefix("q=").and_then(|weight| weight.parse().ok());
        name.trim().eq_ignore_ascii_case("gzip") && weight != Some(0.0)
    })
}

/// Compresses the reply, even an error, if the request accepts gzip.
pub(super) fn compress(request: &Request, mut reply: Response) -> Response {
    let mut compressed = Vec::new();
    if accepts_gzip(request)
        && GzEncoder::new(reply.body().as_slice(), Compression::fast()).read_to_end(&mut compressed).is_ok()
    {
        *reply.body_mut() = compressed;
        reply.headers_mut().insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
    }
    reply
}
