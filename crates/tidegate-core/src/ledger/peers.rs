//! Which processes and bots have used a venue recently, and which routes its venue file seems to have wrong. Every list
//! here is bounded, and forgets old entries.

use serde::{Deserialize, Serialize};

use super::Owner;
use crate::values::{Span, Time, Units};

/// A process counts as present for this long after its last call.
const PRESENT_FOR: Span = Span::secs(60);
const REMEMBERED_FOR: Span = Span::secs(3_600);
const LONGEST_LIST: usize = 64;

/// A small map that records when each key was last used. When it is full, the least recently used entry is evicted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Recent<K, V>(pub(super) Vec<(K, V, Time)>);

impl<K, V> Default for Recent<K, V> {
    fn default() -> Self {
        Recent(Vec::new())
    }
}

impl<K: PartialEq, V: Default> Recent<K, V> {
    /// Finds or adds the key's entry, and marks it as used at `now`.
    pub(crate) fn touch<Q>(&mut self, key: &Q, now: Time) -> &mut V
    where
        Q: ?Sized + ToOwned<Owned = K>,
        K: PartialEq<Q>,
    {
        let at = self.0.iter().position(|(known, ..)| known == key).unwrap_or_else(|| {
            if self.0.len() >= LONGEST_LIST {
                self.0.sort_by_key(|(.., seen)| std::cmp::Reverse(*seen));
                self.0.pop();
            }
            self.0.push((key.to_owned(), V::default(), now));
            self.0.len() - 1
        });
        let (_, value, seen) = &mut self.0[at];
        *seen = now.round_up(Span::secs(1));
        value
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &(K, V, Time)> {
        self.0.iter()
    }

    pub(crate) fn get(&self, key: &K) -> Option<&V> {
        self.0.iter().find(|(known, ..)| known == key).map(|(_, value, _)| value)
    }

    pub(crate) fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        self.0.iter_mut().map(|(_, value, _)| value)
    }

    /// Keeps the entries that `keep` accepts, given the value and when it was last used.
    pub(crate) fn retain(&mut self, keep: impl Fn(&V, Time) -> bool) {
        self.0.retain(|(_, value, seen)| keep(value, *seen));
    }

    pub(crate) fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        self.0.iter_mut().find(|(known, ..)| known == key).map(|(_, value, _)| value)
    }

    pub(crate) fn remove(&mut self, key: &K) {
        self.0.retain(|(known, ..)| known != key);
    }

    pub(crate) fn forget_before(&mut self, oldest: Time) {
        self.retain(|_, seen| seen >= oldest);
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct BotCounts {
    pub(crate) admitted: u64,
    pub(crate) refused: u64,
}

/// A higher cost that an earlier version noticed for a route, and did not charge. It is shown until it expires.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Overcharge {
    pub(crate) expected: Units,
    pub(crate) seen: Units,
    streak: u32,
}

impl Overcharge {
    pub(crate) fn is_convincing(&self) -> bool {
        const CONFIRMATIONS: u32 = 12;
        self.streak >= CONFIRMATIONS
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Peers {
    /// The live processes, with how many calls each has waiting.
    pub(crate) processes: Recent<Owner, u32>,
    pub(crate) bots: Recent<String, BotCounts>,
    /// How often each route that is missing from the venue file was called.
    pub(crate) unlisted: Recent<String, u64>,
    /// Keyed by route.
    pub(crate) overcharges: Recent<String, Overcharge>,
}

impl Peers {
    pub(crate) fn age(&mut self, now: Time) {
        self.processes.forget_before(now - PRESENT_FOR);
        self.bots.forget_before(now - REMEMBERED_FOR);
        self.unlisted.forget_before(now - REMEMBERED_FOR);
        self.overcharges.forget_before(now - REMEMBERED_FOR);
    }

    pub(crate) fn count(&mut self, bot: &str, admitted: u32, refused: u32, now: Time) {
        let counts = self.bots.touch(bot, now);
        counts.admitted = counts.admitted.saturating_add(admitted.into());
        counts.refused = counts.refused.saturating_add(refused.into());
    }
}
