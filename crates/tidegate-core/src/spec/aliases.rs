//! A socket may call a thing by a name that only a REST reply explains: OKX an instrument by its number, and
//! Kraken an API key by a token. Both must be charged to the counters that REST calls use.

use std::collections::HashMap;

use xxhash_rust::xxh3::xxh3_64;

/// Far more than a venue has instruments.
const MOST_ALIASES: usize = 100_000;

/// A name on a socket, and what it stands for. The name may be a token, so only its hash is kept.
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
    /// Remembers one that the caller knows.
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
