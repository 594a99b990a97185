//! Tells a bot that reads now and then from one that downloads. A read is *light* if it is among the first few that
//! its bot makes after a rest. A bot with endless demand never rests, however long it has to wait.

use crate::ledger::KeyMap;
use crate::request::quote::Quote;
use crate::values::{Span, Time};

/// How long after its last read was decided a bot must ask, to count as having rested.
const REST: Span = Span::secs(1);
/// How many reads after a rest are light.
const LIGHT_READS: u32 = 3;
const MOST_BOTS: usize = 1_024;

/// For each bot, when its last read was decided, and how many it has made since it rested.
#[derive(Clone, Debug, Default)]
pub(super) struct LightBots(KeyMap<(Time, u32)>);

impl LightBots {
    /// Whether a call that asked at `since` is a light read.
    pub(super) fn includes(&self, quote: &Quote, since: Time) -> bool {
        quote.is_read() && self.reads_before(quote, since) < LIGHT_READS
    }

    /// A read that was refused or shared is not counted, but shows that its bot is not resting.
    pub(super) fn on_decision(&mut self, quote: &Quote, since: Time, is_admitted: bool, now: Time) {
        if !quote.is_read() {
            return;
        }
        let reads = self.reads_before(quote, since).saturating_add(is_admitted.into());
        if self.0.len() >= MOST_BOTS {
            self.0.clear();
        }
        self.0.insert(quote.bot_id, (now, reads));
    }

    fn reads_before(&self, quote: &Quote, since: Time) -> u32 {
        self.0.get(&quote.bot_id).filter(|(last, _)| since < *last + REST).map_or(0, |(_, reads)| *reads)
    }
}
