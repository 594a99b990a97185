//! Decides whether the reply to a look-up shows an order, shows that it is absent, or proves nothing.

use http::HeaderMap;
use serde_json::Value;

use super::LONGEST_PARSED;
use super::body::{self, Body};
use crate::values::Verdict;

/// A client id of this length does not turn up inside other text by chance.
const DISTINCTIVE_LENGTH: usize = 14;

/// How clearly a reply has a client id in it, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Match {
    Missing,
    Possible,
    Exact,
}

/// Whether a look-up's reply has the order with this client id. `None` if the reply proves neither.
pub fn shows_order(verdict: Verdict, headers: &HeaderMap, body: &[u8], client_id: &str) -> Option<bool> {
    match (verdict, body::read(headers, body, LONGEST_PARSED)) {
        (Verdict::NotFound, _) => Some(false),
        (Verdict::Ok, Body::Json(json)) => match best_match("", &json, client_id) {
            Match::Possible => None,
            found => Some(found == Match::Exact),
        },
        _ => None,
    }
}

/// Whether a client id that a venue has reported is `own`. Some venues turn ids into lower case, but two short ids may
/// differ in nothing else.
pub fn is_same_id(reported: &str, own: &str) -> bool {
    reported == own || (own.len() >= DISTINCTIVE_LENGTH && reported == own.to_ascii_lowercase())
}

fn best_match(key: &str, value: &Value, id: &str) -> Match {
    // Some venues add a prefix to a client id, or use the id as a key.
    let is_within = |text: &str| id.len() >= DISTINCTIVE_LENGTH && text.contains(id);
    let inside = match value {
        Value::String(text) if is_same_id(text, id) => Some(Match::Exact),
        Value::String(text) => (is_within(text) || text.eq_ignore_ascii_case(id)).then_some(Match::Possible),
        // A small number may equal the id by chance, as a count or a status code.
        Value::Number(number) if number.to_string() == id => {
            let key = key.to_ascii_lowercase();
            Some(if key.ends_with("id") || key.ends_with("ref") { Match::Exact } else { Match::Possible })
        }
        Value::Array(items) => items.iter().map(|item| best_match(key, item, id)).max(),
        Value::Object(fields) => fields.iter().map(|(key, field)| best_match(key, field, id)).max(),
        _ => None,
    };
    inside.max(is_within(key).then_some(Match::Possible)).unwrap_or(Match::Missing)
}
