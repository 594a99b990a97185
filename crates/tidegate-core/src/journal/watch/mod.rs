//! The rules of the order watch, which follows orders that a bot sends through the gateway or the ccxt hook.
//!
//! Each order is recorded before it is sent, and settled once its bot knows whether it was placed. If the reply is
//! lost, the order is *in doubt*. If it then turns up and its bot has not asked for it, it is an *orphan*, and stays
//! listed until the bot or an operator acknowledges it. `hold.rs`, beside this module, holds back copies meanwhile.

pub(super) mod doubt;
pub(super) mod index;
pub(super) mod matching;
pub(super) mod record;
pub(super) mod reports;
pub(super) mod search;
pub(super) mod submission;

use xxhash_rust::xxh3::xxh3_128;

pub(super) const PREFIX: &str = "watch/";

/// A watched order's key. The venue and the account are hashed, as either may have a slash in it.
fn key(venue: &str, account: &str, name: &str) -> String {
    format!("{PREFIX}{:016x}/{name}", xxh3_128(format!("{venue}\n{account}").as_bytes()) as u64)
}

/// The client id, or the made-up name, at the end of a watched order's key.
pub(super) fn name_in(key: &str) -> &str {
    key.splitn(3, '/').last().unwrap_or(key)
}
