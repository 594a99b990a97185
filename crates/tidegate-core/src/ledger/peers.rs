//! Who has been using a venue lately, and which routes look wrong. Every list here is short and forgets.

use serde::{Deserialize, Serialize};

use super::Owner;
use crate::values::time::{Span, Time};
use crate::values::units::Units;

/// A process counts as present for this long after its last call.
const PRESENT_FOR: Span = Span::secs(60);
const REMEMBERED_FOR: Span = Span::secs(3_600);
const LONGEST_LIST: usize = 64;
/// How many lone calls must cost the same wrong amount. A steady outsider can mimic that a few times running.
const CONVINCING: u32 = 12;
/// How many of those one that disagrees cancels out.
const DISSENT: u32 = 4;

/// Recently seen things. When the list is full, the one seen longest ago makes way.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Recent<K, V>(pub(super) Vec<(K, V, Time)>);

impl<K, V> Default for Recent<K, V> {
    fn default() -> Self {
        Recent(Vec::new())
    }
}

impl<K, V: Default> Recent<K, V> {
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

    pub(crate) fn get(&self, key: &K) -> Option<&V>
    where
        K: PartialEq,
    {
        self.0.iter().find(|(known, ..)| known == key).map(|(_, value, _)| value)
    }

    pub(crate) fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        self.0.iter_mut().map(|(_, value, _)| value)
    }

    /// `keep` is given each value, and when it was last seen.
    pub(crate) fn retain(&mut self, keep: impl Fn(&V, Time) -> bool) {
        self.0.retain(|(_, value, seen)| keep(value, *seen));
    }

    pub(crate) fn get_mut(&mut self, key: &K) -> Option<&mut V>
    where
        K: PartialEq,
    {
        self.0.iter_mut().find(|(known, ..)| known == key).map(|(_, value, _)| value)
    }

    pub(crate) fn remove(&mut self, key: &K)
    where
        K: PartialEq,
    {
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

/// A route whose lone calls cost more than its rule says.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Overcharge {
    pub(crate) expected: Units,
    pub(crate) seen: Units,
    streak: u32,
}

impl Overcharge {
    pub(crate) fn is_convincing(&self) -> bool {
        self.streak >= CONVINCING
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Peers {
    /// How many calls each process has waiting.
    pub(crate) processes: Recent<Owner, u32>,
    pub(crate) bots: Recent<String, BotCounts>,
    /// How often each route that the venue's file lacks was called.
    pub(crate) unlisted: Recent<String, u64>,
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

    /// Notes what a lone call cost. Returns the finding once it is convincing.
    pub(crate) fn weigh(
        &mut self,
        route: &str,
        expected: Units,
        seen: Units,
        now: Time,
    ) -> Option<Overcharge> {
        if seen <= expected {
            self.overcharges.0.retain(|(known, finding, _)| known != route || finding.expected != expected);
            return None;
        }
        let finding = self.overcharges.touch(route, now);
        if (finding.expected, finding.seen) == (expected, seen) {
            finding.streak = (finding.streak + 1).min(CONVINCING * 2);
        } else if finding.streak > DISSENT {
            finding.streak -= DISSENT;
        } else {
            *finding = Overcharge { expected, seen, streak: 1 };
        }
        Some(*finding).filter(Overcharge::is_convincing)
    }
}
