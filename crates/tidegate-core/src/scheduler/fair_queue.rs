//! Shares a contested pool fairly between bots, by cost. Each pool is counted separately, so calls to a pool with room
//! count for nothing.

use std::collections::HashMap;

use crate::ledger::{Key, KeyMap};
use crate::request::quote::Quote;
use crate::values::Priority;

/// A cost is counted as a fraction of its pool's limit, in this many parts, so that pools can be compared.
const PARTS: u64 = 1 << 32;

#[derive(Clone, Debug, Default)]
pub(super) struct FairQueue(HashMap<(Key, Priority), PoolShares>);

/// Start-time fair queueing: a bot's next turn comes once the others have been served as much.
#[derive(Clone, Debug, Default)]
struct PoolShares {
    /// The start of the latest turn. A bot that was idle joins here, with neither credit nor debt.
    virtual_time: u64,
    /// `virtual_time` at the start of the step. Ranks are measured from it, so that they only grow within a step.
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
        let pools = quote.keys().filter_map(|key| self.0.get(&(key, quote.priority)));
        let debt = |shares: &PoolShares| {
            Some(shares.next_turn.get(&quote.bot_id)?.saturating_sub(shares.step_began))
        };
        pools.filter_map(debt).max().unwrap_or(0)
    }

    pub(super) fn served(&mut self, quote: &Quote) {
        for charge in &quote.charges {
            if let Some(shares) = self.0.get_mut(&(charge.key, quote.priority)) {
                let next_turn = shares.next_turn.entry(quote.bot_id).or_default();
                shares.virtual_time = shares.virtual_time.max(*next_turn);
                *next_turn = shares
                    .virtual_time
                    .saturating_add(charge.cost.scale_up(PARTS, charge.pool.limits.limit.0).0);
            }
        }
    }

    pub(super) fn contested(&mut self, key: Key, priority: Priority) {
        self.0.entry((key, priority)).or_default().contested = true;
    }

    /// Forgets the pools for which nobody waited in this step.
    pub(super) fn end_step(&mut self) {
        self.0.retain(|_, shares| {
            shares.step_began = shares.virtual_time;
            shares.next_turn.retain(|_, next_turn| *next_turn > shares.virtual_time);
            std::mem::take(&mut shares.contested)
        });
    }
}
