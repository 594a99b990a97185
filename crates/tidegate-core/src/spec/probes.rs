//! Reads the public calls with which `tidegate doctor --live` compares a venue with its file.

use super::document::Node;
use crate::values::{Call, Error};

/// Each probe is sent a few times, and all of them together must stay cheap.
const MOST_PROBES: usize = 4;

/// A read that needs no key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Probe {
    /// `GET` or `POST`.
    pub method: http::Method,
    /// The path, with any query.
    pub target: String,
    /// The JSON that a `POST` carries.
    pub body: Option<String>,
}

impl Probe {
    /// The `time_path` of a `[clients]` table, and then its `probes`.
    pub(super) fn read_all(clients: &Node, time_path: Option<&str>) -> Result<Vec<Probe>, Error> {
        if let Some(excess) = clients.items_of("probes").get(MOST_PROBES) {
            return Err(excess.error(format!("a venue may have {MOST_PROBES} probes at most")));
        }
        let expected = "\"GET /path\", or \"POST /path\" and then a JSON body";
        let listed = clients.read_items("probes", |probe| probe.convert(expected, Probe::parse))?;
        Ok(time_path
            .and_then(|path| Probe::parse(&format!("GET {path}")))
            .into_iter()
            .chain(listed)
            .collect())
    }

    fn parse(text: &str) -> Option<Probe> {
        let mut parts = text.splitn(3, ' ');
        let (method, target, body) = (parts.next()?, parts.next()?, parts.next());
        let method = match (method, body) {
            ("GET", None) => http::Method::GET,
            ("POST", Some(json)) if serde_json::from_str::<serde_json::Value>(json).is_ok() => {
                http::Method::POST
            }
            _ => return None,
        };
        let is_valid = target.starts_with('/') && target.parse::<http::uri::PathAndQuery>().is_ok();
        is_valid.then(|| Probe { method, target: target.to_owned(), body: body.map(str::to_owned) })
    }

    /// The call to price.
    pub fn call(&self) -> Call {
        Call::new(self.method.as_str(), &self.target).body(self.body.clone().unwrap_or_default())
    }
}
