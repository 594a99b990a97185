//! What a limiter keeps for itself while its store is failing, and writes back when the store works again.
//!
//! While the store is out of reach the limiter is degraded: it decides on a private copy of the ledger, which allows
//! it only its share of what was left. When a store has lost records, the limiter puts back those that it knew.

use std::time::Duration;

use tidegate_core::scheduler::{Engine, Notice, UnwrittenHold};
use tidegate_core::{Error, Key, Ledger, Now, Owner, Problem, Snapshot, Span, Time, Venue};

use crate::runtime::uptime::uptime;
use crate::store::backend::Rows;
use crate::store::{usable_ledger, warn_loudly};

/// A store that is out of reach for less than this has only been slow, so frontends do not see it.
const DEGRADED_AFTER: Duration = Duration::from_secs(1);

/// Why a step cannot use the store.
pub(super) struct Outage {
    pub(super) cause: String,
    /// A cancel or an exit has given up on a lock early. On a busy machine that is routine, so it is logged only if the
    /// store stays out of reach.
    pub(super) may_be_brief: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Fallback {
    pub(crate) store_name: String,
    owner: Owner,
    degraded: Option<Degraded>,
    /// What the store had before it was flushed, removed or replaced.
    pub(crate) lost: Option<Ledger>,
    has_warned_of_damage: bool,
}

#[derive(Debug)]
struct Degraded {
    copy: Ledger,
    notice: Notice,
    /// Whether any step has run on the copy. A gateway's idle venues have nothing to log or to write back.
    is_used: bool,
    /// The uptime from which frontends see the limiter as degraded.
    from: Span,
    /// The uptime from which the notice is to be logged. `None` once it has been.
    log_from: Option<Span>,
}

impl Degraded {
    fn log_if_due(&mut self) {
        if self.is_used && self.log_from.take_if(|from| *from <= uptime()).is_some() {
            tracing::warn!("{}", self.notice.text);
        }
    }
}

impl Fallback {
    pub(crate) fn new(store_name: &str, owner: Owner) -> Fallback {
        Fallback { store_name: store_name.to_owned(), owner, ..Fallback::default() }
    }

    /// Loads the records that a limiter starts from. If they cannot be used, it starts degraded and this is the cause.
    pub(crate) fn load_at_start(&mut self, rows: Result<Rows, Error>) -> Result<(Ledger, Rows), String> {
        let loaded = rows.and_then(|rows| Ok((usable_ledger(&self.store_name, &rows)?, rows)));
        loaded.map_err(|error| error.to_string()).inspect_err(|cause| {
            let (copy, notice) =
                (Ledger::without_store(self.owner), Notice::store_unopened(&self.store_name, cause));
            let from = uptime();
            self.degraded = Some(Degraded { copy, notice, is_used: false, from, log_from: Some(from) });
        })
    }

    /// Makes the private copy, unless there is one already.
    pub(super) fn enter_degraded(&mut self, outage: &Outage, last_seen: impl FnOnce() -> Ledger) {
        let degraded = self.degraded.get_or_insert_with(|| {
            let mut copy = self.lost.clone().unwrap_or_else(last_seen);
            copy.enter_degraded(self.owner);
            let notice = Notice::store_unreachable(&self.store_name, &outage.cause);
            let from = uptime() + DEGRADED_AFTER.into();
            let log_from = Some(if outage.may_be_brief { from } else { uptime() });
            Degraded { copy, notice, is_used: false, from, log_from }
        });
        degraded.log_if_due();
    }

    /// Steps the engine on the private copy. Returns when to step again.
    pub(super) fn step<T>(&mut self, engine: &mut Engine<T>, holds: &[UnwrittenHold], now: Now) -> Time {
        let Some(degraded) = &mut self.degraded else { return Time::NEVER };
        degraded.is_used = true;
        degraded.log_if_due();
        for hold in holds {
            hold.apply(&mut degraded.copy, now.time);
        }
        engine.step(&mut degraded.copy, now).unwrap_or(Time::NEVER)
    }

    pub(crate) fn needs_write(&self) -> bool {
        self.degraded.is_some() || self.lost.is_some()
    }

    /// The records that [`write_back`](Fallback::write_back) changes.
    pub(super) fn keys(&self) -> impl Iterator<Item = Key> {
        let changed = self.degraded.iter().flat_map(|degraded| degraded.copy.degraded_keys());
        self.lost.iter().flat_map(Ledger::keys).chain(changed)
    }

    pub(super) fn write_back(&self, ledger: &mut Ledger, now: Time) {
        if let Some(lost) = &self.lost {
            ledger.recover(lost, self.owner, now);
        }
        if let Some(degraded) = &self.degraded {
            ledger.merge_degraded(&degraded.copy, now);
        }
    }

    /// Ends degraded mode, because the store has accepted the write-back.
    pub(super) fn on_written(&mut self) {
        self.lost = None;
        if self.degraded.take().is_some_and(|degraded| degraded.log_from.is_none()) {
            tracing::info!("the store is back, and what was spent meanwhile has been written to it");
        }
    }

    /// Ends degraded mode if there is nothing to write back, because the store has answered.
    pub(crate) fn on_reachable(&mut self) {
        self.degraded.take_if(|degraded| !degraded.is_used);
    }

    pub(crate) fn on_damaged_record(&mut self) {
        if !std::mem::replace(&mut self.has_warned_of_damage, true) {
            let store = &self.store_name;
            warn_loudly(format_args!(
                "a record is damaged in {store}; what this process knows takes its place"
            ));
        }
    }

    /// Moves the ledgers to a clock that is `by` ahead.
    pub(super) fn shift(&mut self, by: Span, now: Time) {
        for ledger in self.lost.iter_mut().chain(self.degraded.as_mut().map(|degraded| &mut degraded.copy)) {
            ledger.shift(by, now);
        }
    }

    pub(super) fn private_copy(&mut self) -> Option<&mut Ledger> {
        self.degraded.as_mut().map(|degraded| &mut degraded.copy)
    }

    /// The uptime from which the limiter counts as degraded. `None` while the store works.
    pub(crate) fn degraded_from(&self) -> Option<Span> {
        self.degraded.as_ref().map(|degraded| degraded.from)
    }

    /// A snapshot of the private copy. `None` while the store works.
    pub(crate) fn snapshot(&mut self, name: &str, venue: Option<&Venue>, now: Now) -> Option<Snapshot> {
        let Degraded { copy, notice, .. } = self.degraded.as_mut()?;
        let mut snapshot = copy.snapshot(name, venue, now);
        snapshot.notices.insert(0, notice.clone());
        snapshot.problems.push(Problem::budgets_failing(&notice.text));
        snapshot.problems.sort_by_key(|problem| problem.kind);
        Some(snapshot)
    }
}
