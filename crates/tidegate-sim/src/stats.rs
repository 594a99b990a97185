//! Records what a venue has seen, so that a test can tell whether a bot kept to the limits.

use std::collections::{BTreeMap, VecDeque};

use serde::Serialize;

use crate::StreamStats;

/// How many windows [`Stats`] keeps.
pub(crate) const MAX_WINDOWS: u64 = 4096;

/// How many bot names one window lists. Any further names are counted together as `others`.
const MAX_BOTS: usize = 256;

/// The counts of what a venue has seen. The outsider is the other traffic that
/// [`Binance::outsider`](crate::Binance::outsider) adds.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Stats {
    /// Calls that arrived, whatever their answer. The outsider's are not among them.
    pub calls: u64,
    /// Calls that a [`Fault`](crate::Fault) kept from the venue. They are not among `calls`.
    pub intercepted: u64,
    /// Calls that passed every limit, even if they then failed for another reason.
    pub accepted: u64,
    /// Calls that a rate limit refused, in whole or in part, the outsider's included.
    pub refused: u64,
    /// Bans that have begun.
    pub bans: u64,
    /// Calls that arrived during a ban. The call that caused the ban is not counted.
    pub sent_into_ban: u64,
    /// Signed calls whose timestamp was too old or too far ahead.
    pub stale_signatures: u64,
    /// Signed calls whose nonce was too low or used before.
    pub nonce_errors: u64,
    /// Orders that passed the rate limits but were rejected for another reason.
    pub rejected_orders: u64,
    /// Orders placed under a client id that an earlier order of their account had.
    pub duplicate_orders: u64,
    /// Cancel calls that succeeded.
    pub cancels: u64,
    /// The main budget's latest 4,096 windows, oldest first, idle ones included. The last is still open.
    /// A venue with no main budget lists its calls by the second, with a limit of 0.
    pub windows: Vec<WindowStats>,
    /// Each limit that a call has been checked against, on a venue with no main budget. The name of a limit for one
    /// account ends in `@ACCOUNT`.
    pub limits: BTreeMap<String, LimitStats>,
    /// What a [`Server`](crate::Server) has seen on its WebSockets. Orders sent over them also count in `calls`.
    pub streams: StreamStats,
}

/// The use of one limit. A limit that is counted by account or by instrument has an entry for each.
#[derive(Clone, Debug, Default, Serialize)]
pub struct LimitStats {
    /// The kind of limit: `fixed`, `sliding` or `bucket`.
    pub shape: &'static str,
    /// The cost that fits at once.
    pub size: f64,
    /// The time in which `size` comes back: a window's length, or how long a full bucket takes to drain.
    pub period_ms: u64,
    /// The cost that counts against the limit at present.
    pub level: f64,
    /// How many calls, or orders of a batch, the limit has refused.
    pub refused: u64,
    /// The time and cost of the latest 16,384 charges that the limit accepted, oldest first.
    pub accepted: Vec<(u64, f64)>,
}

/// One window of a venue's main budget.
#[derive(Clone, Debug, Default, Serialize)]
pub struct WindowStats {
    /// When the window began, in milliseconds since the Unix epoch on the venue's clock.
    pub start_ms: u64,
    /// The weight that the window allows.
    pub limit: u64,
    /// The weight accepted, the outsider's included.
    pub used: u64,
    /// The outsider's part of `used`.
    pub outsider: u64,
    /// Calls answered 429 by any limit, the outsider's included.
    pub refused: u64,
    /// The outsider's part of `refused`. Each of its calls weighs 1.
    pub outsider_refused: u64,
    /// The weight accepted from each value of the `X-Sim-Bot` header, or from `unnamed`.
    pub by_bot: BTreeMap<String, u64>,
}

/// Builds [`Stats`] as calls arrive.
#[derive(Debug, Default)]
pub(crate) struct StatsRecorder {
    /// The running totals. Their `windows` stay empty, and are filled in by `stats`.
    pub(crate) totals: Stats,
    closed: VecDeque<WindowStats>,
    open: Option<WindowStats>,
}

impl StatsRecorder {
    /// Closes past windows, idle ones included, and opens the one that contains `now_ms`.
    pub(crate) fn roll(&mut self, now_ms: u64, period_ms: u64, limit: u64) {
        let latest = now_ms / period_ms;
        let next = self.open.as_ref().map_or(latest, |open| open.start_ms / period_ms + 1);
        for index in next.max(latest.saturating_sub(MAX_WINDOWS))..=latest {
            let window = WindowStats { start_ms: index * period_ms, limit, ..WindowStats::default() };
            self.closed.extend(self.open.replace(window));
            if self.closed.len() as u64 >= MAX_WINDOWS {
                self.closed.pop_front();
            }
        }
    }

    pub(crate) fn accept(&mut self, bot: &str, weight: u64) {
        self.totals.accepted += 1;
        let window = self.open.get_or_insert_default();
        window.used = window.used.saturating_add(weight);
        let has_room = window.by_bot.len() < MAX_BOTS || window.by_bot.contains_key(bot);
        let name = if has_room { bot } else { "others" };
        let share = match window.by_bot.get_mut(name) {
            Some(share) => share,
            None => window.by_bot.entry(name.to_owned()).or_default(),
        };
        *share = share.saturating_add(weight);
    }

    pub(crate) fn refuse(&mut self, calls: u64) {
        self.totals.refused = self.totals.refused.saturating_add(calls);
        let window = self.open.get_or_insert_default();
        window.refused = window.refused.saturating_add(calls);
    }

    pub(crate) fn outsider(&mut self, accepted: u64, refused: u64) {
        self.refuse(refused);
        let window = self.open.get_or_insert_default();
        window.used = window.used.saturating_add(accepted);
        window.outsider += accepted;
        window.outsider_refused += refused;
    }

    pub(crate) fn stats(&self) -> Stats {
        Stats { windows: self.closed.iter().chain(&self.open).cloned().collect(), ..self.totals.clone() }
    }
}
