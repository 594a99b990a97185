//! Turns between bots, by cost. Each contested pool keeps its own tally, so that calls to a free pool count for nothing.

use std::collections::HashMap;

use crate::ledger::{Key, KeyMap};
use crate::request::quote::Quote;
use crate::values::call::Priority;

/// Costs are tallied in this many parts of their pool, to be comparable between pools.
const PARTS: u64 = 1 << 32;

#[derive(Clone, Debug, Default)]
pub(super) struct FairQueue(HashMap<(Key, Priority), Tally>);

/// Start-time fair queueing: a bot's next turn comes once the others have been served as much.
#[derive(Clone, Debug, Default)]
struct Tally {
    /// Where the latest turn began. A bot that was away joins here, with neither credit nor debt.
    present: u64,
    /// `present` as the step began, so that ranks within a step only grow.
    step_began: u64,
    next_turn: KeyMap<u64>,
    contested: bool,
}

impl FairQueue {
    /// Lower ranks go first.
    pub(super) fn rank(&self, quote: &Quote) -> u64 {
        if self.0.is_empty() {
            return 0;
        }
        let tallies = quote.keys().filter_map(|key| self.0.get(&(key, quote.priority)));
        let debt = |tally: &Tally| Some(tally.next_turn.get(&quote.bot_id)?.saturating_sub(tally.step_began));
        tallies.filter_map(debt).max().unwrap_or(0)
    }

    pub(super) fn served(&mut self, quote: &Quote) {
        for charge in &quote.charges {
            if let Some(tally) = self.0.get_mut(&(charge.key, quote.priority)) {
                let next_turn = tally.next_turn.entry(quote.bot_id).or_default();
                tally.present = tally.present.max(*next_turn);
                *next_turn =
                    tally.present.saturating_add(charge.cost.scale_up(PARTS, charge.pool.terms.limit.0).0);
            }
        }
    }

    pub(super) fn contested(&mut self, key: Key, priority: Priority) {
        self.0.entry((key, priority)).or_default().contested = true;
    }

    /// Forgets the pools for which nobody waited in this step.
    pub(super) fn end_step(&mut self) {
        self.0.retain(|_, tally| {
            tally.step_began = tally.present;
            tally.next_turn.retain(|_, next_turn| *next_turn > tally.present);
            std::mem::take(&mut tally.contested)
        });
    }
}
