//! Tells a bot that reads now and then from one that downloads. A read is *light* if it is among the first few that
//! its bot makes after a rest. A bot with endless demand never rests, however long it has to wait.
//!
//! The prices that an exit needs are also counted by themselves, so that a bot's own candles do not delay them.

use crate::ledger::KeyMap;
use crate::request::quote::Quote;
use crate::values::{Span, Time};

/// How long after its last read was decided a bot must ask, to count as having rested.
const REST: Span = Span::secs(1);
/// How many reads after a rest are light.
const LIGHT_READS: u32 = 3;
/// The same for prices. A bot reads one for each of its open positions, without a rest between them.
const LIGHT_PRICES: u32 = 10;
const MOST_BOTS: usize = 1_024;

/// When the last read was decided, and how many have been made since the rest before it.
#[derive(Clone, Copy, Debug, Default)]
struct Run(Time, u32);

impl Run {
    fn reads_before(self, since: Time) -> u32 {
        if since < self.0 + REST { self.1 } else { 0 }
    }

    fn add(&mut self, since: Time, is_admitted: bool, now: Time) {
        *self = Run(now, self.reads_before(since).saturating_add(is_admitted.into()));
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Runs {
    reads: Run,
    prices: Run,
}

#[derive(Clone, Debug, Default)]
pub(super) struct LightBots(KeyMap<Runs>);

impl LightBots {
    /// Whether a call that asked at `since` is a light read.
    pub(super) fn includes(&self, quote: &Quote, since: Time) -> bool {
        quote.is_read()
            && self.0.get(&quote.bot_id).is_none_or(|runs| {
                runs.reads.reads_before(since) < LIGHT_READS
                    || (is_price(quote) && runs.prices.reads_before(since) < LIGHT_PRICES)
            })
    }

    /// A read that was refused or shared is not counted, but shows that its bot is not resting.
    pub(super) fn on_decision(&mut self, quote: &Quote, since: Time, is_admitted: bool, now: Time) {
        if !quote.is_read() {
            return;
        }
        if self.0.len() >= MOST_BOTS {
            self.0.clear();
        }
        let runs = self.0.entry(quote.bot_id).or_default();
        runs.reads.add(since, is_admitted, now);
        if is_price(quote) {
            runs.prices.add(since, is_admitted, now);
        }
    }
}

fn is_price(quote: &Quote) -> bool {
    quote.priority.is_price(quote.serves_exit)
}
