//! Decides whether an order is an entry or an exit, from the conditions in a venue file.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::spec::built_in;
use crate::spec::document::Node;
use crate::spec::expr::Condition;
use crate::spec::fields::Fields;
use crate::values::Error;

/// What an order does to a position, as far as its request shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OrderKind {
    /// The order surely opens a position, or adds to one.
    Entry,
    /// The request does not show whether the order opens a position or closes one.
    #[default]
    PossibleExit,
    /// The order is meant to close a position, and a copy of it could close more than was meant.
    Exit,
    /// The order can only reduce a position, so a copy of it does no harm.
    ReduceOnly,
}

/// The keys that list each kind's conditions, in the order in which they are tried.
const LISTS: [(&str, OrderKind); 3] =
    [("reduce_only", OrderKind::ReduceOnly), ("exits", OrderKind::Exit), ("entries", OrderKind::Entry)];

#[derive(Clone, Debug)]
pub(crate) struct KindRules(Vec<(Condition, OrderKind)>);

impl KindRules {
    /// The conditions of `own` add to those of `common`, the table above it.
    pub(super) fn read(own: &Node, common: &Node) -> Result<KindRules, Error> {
        let mut rules = Vec::new();
        for (key, kind) in LISTS {
            for condition in [common, own].into_iter().flat_map(|table| table.items_of(key)) {
                rules.push((condition.parsed().map(Condition::ignoring_zeros)?, kind));
            }
        }
        Ok(KindRules(rules))
    }

    pub(crate) fn kind_of(&self, order: &dyn Fields) -> OrderKind {
        let found = self.0.iter().find(|(condition, _)| condition.holds(order));
        found.map(|(_, kind)| *kind).unwrap_or_default()
    }

    pub(super) fn can_find_exits(&self) -> bool {
        self.0.iter().any(|(_, kind)| *kind >= OrderKind::Exit)
    }
}

impl OrderKind {
    /// The kind of an order that is not signed yet, judged by the arguments of ccxt's `create_order`.
    /// `caller` names a table of `venues/_shared/ccxt/orders.toml`, which has the rules and describes `fields`.
    pub fn of_ccxt_order(caller: &str, fields: &[(String, String)]) -> Result<OrderKind, Error> {
        static RULES: LazyLock<Result<Vec<(String, KindRules)>, Error>> = LazyLock::new(|| {
            let Some(file) = built_in::folder("_shared/ccxt")? else { return Ok(Vec::new()) };
            let read = |table: &Node| Ok((table.name.clone(), KindRules::read(table, file)?));
            file.entries_of("callers")?.iter().map(read).collect()
        });
        let rules = RULES.as_ref().map_err(Error::clone)?.iter().find(|(name, _)| name == caller);
        let (_, rules) = rules.ok_or_else(|| Error::invalid(format!("ccxt has no rules for `{caller}`")))?;
        let field = |name: &str| Some(fields.iter().find(|(known, _)| known == name)?.1.clone());
        Ok(rules.kind_of(&field))
    }
}
