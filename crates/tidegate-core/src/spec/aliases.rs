//! Remembers names that are used on a socket but defined by a REST reply, such as an instrument's number or a token
//! that stands for an API key. They let a socket's messages be charged to the same counters as REST calls.

use std::collections::HashMap;

use xxhash_rust::xxh3::xxh3_64;

/// Far more aliases than a venue has instruments. Up to twice this many are kept.
const MOST_ALIASES: usize = 100_000;

/// A name that is used on a socket, and its meaning. The name may be a secret token, so only its hash is kept.
#[derive(Debug)]
pub(crate) struct Alias(u64, String);

impl Alias {
    pub(crate) fn new(name: &str, meaning: &str) -> Alias {
        Alias(xxh3_64(name.as_bytes()), meaning.to_owned())
    }
}

/// The aliases that one process has seen in replies.
#[derive(Debug, Default)]
pub struct Aliases {
    recent: HashMap<u64, String>,
    older: HashMap<u64, String>,
}

impl Aliases {
    /// Remembers an alias that the caller has learned elsewhere.
    pub fn insert(&mut self, name: &str, meaning: &str) {
        self.keep(&Alias::new(name, meaning));
    }

    pub(crate) fn keep(&mut self, Alias(name, meaning): &Alias) {
        if self.recent.len() >= MOST_ALIASES {
            self.older = std::mem::take(&mut self.recent);
        }
        self.recent.insert(*name, meaning.clone());
    }

    pub(crate) fn meaning_of(&self, name: &str) -> Option<&str> {
        let name = xxh3_64(name.as_bytes());
        self.recent.get(&name).or_else(|| self.older.get(&name)).map(String::as_str)
    }
}
