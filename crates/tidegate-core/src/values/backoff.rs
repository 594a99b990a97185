//! Exponential backoff with deterministic jitter, for retries and reconnections.

use std::time::Duration;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::time::Span;

/// Waits that double with each failure, up to a cap, with jitter so that callers do not all come back together.
///
/// The jitter derives from a key, such as an operation's id, so the same question always gets the same answer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Backoff {
    first: Span,
    longest: Span,
    jitter: bool,
}

impl Backoff {
    /// Waits of `first`, twice that, and so on up to `longest`. Jitter takes up to half off each.
    pub fn new(first: Duration, longest: Duration) -> Backoff {
        Backoff { first: first.into(), longest: longest.into(), jitter: true }
    }

    /// Leaves the jitter out.
    pub fn without_jitter(self) -> Backoff {
        Backoff { jitter: false, ..self }
    }

    /// The wait after failure number `failures`, counted from 1. Before any failure there is none.
    pub fn delay(&self, failures: u32, key: &str) -> Duration {
        let Some(doublings) = failures.checked_sub(1) else { return Duration::ZERO };
        let full = self.first.doubled(doublings, self.longest);
        // Jitter is subtracted rather than added, so that waits still vary once they have reached the cap.
        let seed = xxh3_64_with_seed(&failures.to_le_bytes(), xxh3_64(key.as_bytes()));
        (full - if self.jitter { Span(full.0 / 2).random_part(seed) } else { Span::ZERO }).duration()
    }
}
