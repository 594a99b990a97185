//! Remembers which API keys have worked in this process. A venue that calls such a key invalid has probably failed
//! itself, so the key does not pay for the tries that other keys at its address have used.

use xxhash_rust::xxh3::xxh3_64;

use crate::ledger::KeyMap;
use crate::request::quote::Quote;

const MOST_KEYS: usize = 1_024;

#[derive(Clone, Debug, Default)]
pub(super) struct WorkingKeys(KeyMap<()>);

impl WorkingKeys {
    /// Records that a call has got through.
    pub(super) fn add(&mut self, quote: &Quote) {
        if quote.caller.is_private && quote.venue.replies.counts_violations() {
            if self.0.len() >= MOST_KEYS {
                self.0.clear();
            }
            self.0.insert(id(quote), ());
        }
    }

    pub(super) fn includes(&self, quote: &Quote) -> bool {
        self.0.contains_key(&id(quote))
    }
}

fn id(quote: &Quote) -> u64 {
    xxh3_64(quote.caller.key.as_bytes())
}
