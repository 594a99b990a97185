//! Whether an order may leave a position. Nothing else decides what an exit is.

use serde::{Deserialize, Serialize};

use super::condition::Condition;
use crate::spec::document::Node;
use crate::values::error::Error;

/// What an order does to a position, as far as its request shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OrderKind {
    /// It surely opens a position, or adds to one.
    Entry,
    /// The request does not show whether it opens a position or closes one.
    #[default]
    PossibleExit,
    /// It is meant to close a position, and a copy of it could close more than was meant.
    Exit,
    /// It can only reduce a position, so a copy of it does no harm.
    ReduceOnly,
}

/// The keys that list each kind's conditions, in the order in which they are tried.
const LISTS: [(&str, OrderKind); 3] =
    [("reduce_only", OrderKind::ReduceOnly), ("exits", OrderKind::Exit), ("entries", OrderKind::Entry)];

#[derive(Debug)]
pub(crate) struct KindRules(Vec<(Condition, OrderKind)>);

impl KindRules {
    /// A placement's own conditions add to those of the `[orders]` above it.
    pub(super) fn read(placement: &Node, usual: &Node) -> Result<KindRules, Error> {
        let mut rules = Vec::new();
        for (key, kind) in LISTS {
            for condition in [usual, placement].into_iter().flat_map(|holder| holder.items_of(key)) {
                rules.push((condition.parsed()?, kind));
            }
        }
        Ok(KindRules(rules))
    }

    pub(crate) fn kind_of(&self, field: &dyn Fn(&str) -> Option<String>) -> OrderKind {
        let found = self.0.iter().find(|(condition, _)| condition.holds(field));
        found.map(|(_, kind)| *kind).unwrap_or_default()
    }

    pub(super) fn can_find_exits(&self) -> bool {
        self.0.iter().any(|(_, kind)| *kind >= OrderKind::Exit)
    }
}
