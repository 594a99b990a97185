//! The ledger: one venue's rate-limit state, which all the processes on a store share.
//!
//! A *pool* is one rate limit for one scope, such as the request weight of one IP address. When a call is admitted, its
//! cost is *held* in each pool that it draws on. When the call ends, the cost is *booked*: it moves to the pool's
//! meter, and only then starts to expire. The ledger also records what stops calls whatever the budget, such as bans
//! and circuit breakers.
//!
//! A store keeps one record for the venue, one for each pool in use, and one for statistics. A process that cannot
//! reach its store works on a private copy of the ledger, which is called *degraded* mode.

pub(crate) mod activity;
mod allowance;
mod availability;
mod bans;
mod breakers;
mod claims;
mod codec;
mod correction;
mod earned_quota;
mod gate;
pub(crate) mod guesses;
mod holds;
mod limits;
mod lockout;
mod loops;
mod meter;
mod outcomes;
mod peers;
mod pool;
mod recovery;
mod reserve;
mod shift;
mod sizing;
pub(crate) mod venue_clock;

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

use serde::{Deserialize, Serialize};

pub(crate) use self::activity::{Activity, Counts, Queued, Rolling, Row, Waits};
pub(crate) use self::allowance::Allowance;
use self::bans::Bans;
pub(crate) use self::bans::{Ban, BanDuration};
use self::breakers::Breakers;
pub(crate) use self::breakers::{Block, BreakerRef};
pub(crate) use self::claims::Claims;
pub use self::codec::{Record, VENUE_KEY};
pub(crate) use self::codec::{decode_current, encode};
pub(crate) use self::correction::{CostCase, LearnedCost, Price, Refusal};
pub(crate) use self::gate::Gate;
use self::guesses::Guesses;
pub(crate) use self::guesses::{Guess, SuspectedBlock};
pub(crate) use self::holds::Lease;
pub(crate) use self::limits::{PoolLimits, Shape};
use self::lockout::Violations;
pub(crate) use self::lockout::{LockoutWait, Violation};
pub(crate) use self::loops::Loop;
use self::loops::Loops;
pub(crate) use self::meter::Report;
pub(crate) use self::meter::anchored::TimeLeft;
pub(crate) use self::outcomes::{Fault, Outcomes};
use self::peers::Peers;
use self::pool::DegradedShare;
pub(crate) use self::pool::{CostRequest, PauseBasis, Pool, Receipt};
pub(crate) use self::reserve::Traffic;
pub(crate) use self::sizing::{Adaptive, StatedSize};
use self::venue_clock::Offset;
pub(crate) use self::venue_clock::{Stamp, VenueClock};
use crate::values::{Span, Time, Units};

/// How many pools may be in use at once, for one venue.
pub(crate) const MOST_POOLS: usize = 100_000;
/// How many processes are assumed to share a pool when the store has never been reached. It applies only if the venue
/// bans for exceeding the pool and does not report its usage.
const ASSUMED_PROCESSES: u64 = 4;
const SWEEP_EVERY: Span = Span::secs(10);

/// The random id of one scheduler. A process usually has one for each venue, so comments call it a process.
pub type Owner = u64;

/// The key of a record in the store. For a pool it is a hash of the pool's name and scope.
pub type Key = u64;

/// Identifies one call among the calls of all processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct CallId {
    pub(crate) owner: Owner,
    pub(crate) ticket: u64,
}

/// The current time, with the offset of the venue's clock from ours if enough replies have confirmed it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Moment {
    pub(crate) now: Time,
    pub(crate) offset: Option<Offset>,
}

/// What the ledger needs from the venue file to find or create the pool that a call draws on.
pub(crate) struct PoolSpec<'a> {
    pub(crate) key: Key,
    pub(crate) name: &'a str,
    pub(crate) scope: &'a str,
    pub(crate) limits: &'a PoolLimits,
    pub(crate) traffic: Traffic,
    /// The highest limit that the pool may learn, if there is one.
    pub(crate) largest: Option<Units>,
    /// The venue's replies state how much of the pool is used.
    pub(crate) is_reported: bool,
    /// The venue bans an address that exceeds the pool.
    pub(crate) bans: bool,
    /// The pool keeps an API key's calls in nonce order, by letting one be in flight at a time.
    pub(crate) orders_nonces: bool,
}

/// A map that does not hash its keys again, since a [`Key`] is already a hash.
pub(crate) type KeyMap<V> = HashMap<Key, V, BuildHasherDefault<Prehashed>>;

#[derive(Default)]
pub(crate) struct Prehashed(u64);

impl Hasher for Prehashed {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = xxhash_rust::xxh3::xxh3_64_with_seed(bytes, self.0);
    }

    fn write_u64(&mut self, key: u64) {
        self.0 = key;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

/// The state that belongs to no single pool. It is stored as one record.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct VenueState {
    pub(crate) clock: VenueClock,
    pub(crate) bans: Bans,
    pub(crate) breakers: Breakers,
    pub(crate) guesses: Guesses,
    pub(crate) violations: Violations,
    pub(crate) loops: Loops,
    pub(crate) peers: Peers,
    /// The bot whose call last began a pause. No decision reads it.
    pub(crate) paused_by: Option<String>,
}

impl VenueState {
    pub(crate) fn age(&mut self, now: Time) {
        self.bans.age(now);
        self.breakers.age(now);
        self.guesses.age(now);
        self.violations.age(now);
        self.loops.age(now);
        self.peers.age(now);
    }
}

/// The pools, bans and statistics of one venue, at one host.
#[derive(Clone, Debug, Default)]
pub struct Ledger {
    pub(crate) venue: VenueState,
    pub(crate) pools: KeyMap<Pool>,
    pub(crate) activity: Activity,
    /// Set in degraded mode: this process, and how many processes share the budget, if that is known.
    degraded: Option<(Owner, Option<u64>)>,
    next_sweep: Time,
}

impl Ledger {
    pub(crate) fn moment(&self, now: Time) -> Moment {
        Moment { now, offset: self.venue.clock.trusted(now) }
    }

    /// Removes expired pools and venue state. It is cheap to call often, since it works only every [`SWEEP_EVERY`].
    pub(crate) fn sweep(&mut self, now: Time) {
        if self.next_sweep <= now {
            self.next_sweep = now + SWEEP_EVERY;
            self.pools.retain(|_, pool| now < pool.expires());
            self.venue.age(now);
        }
    }

    /// Returns the pool that `spec` describes, aged to the present. A pool that is missing or has expired is created.
    pub(crate) fn open<'a>(&mut self, spec: impl Into<PoolSpec<'a>>, moment: Moment) -> &mut Pool {
        let spec = spec.into();
        let fresh = || Pool::new(spec.name, spec.scope, *spec.limits, spec.is_reported, moment.now);
        let pool = self.pools.entry(spec.key).or_insert_with(fresh);
        if pool.expires() <= moment.now {
            *pool = fresh();
        }
        if let (Some((owner, processes)), None) = (self.degraded, &pool.degraded) {
            let processes =
                processes.unwrap_or(if spec.bans && !spec.is_reported { ASSUMED_PROCESSES } else { 1 });
            pool.degraded = Some(Box::new(DegradedShare { owner, processes, spent: Default::default() }));
            if spec.orders_nonces {
                // Without the store we cannot see another process's call end, and cancels must not wait for its lease
                // to run out, so only our own holds are kept.
                let holds = std::mem::take(&mut pool.holds);
                pool.holds.replace_owner(owner, &holds);
            }
        }
        pool.traffic = spec.traffic;
        pool.age(moment);
        pool.agree(spec.limits, moment);
        // A limit that was learned under other settings must not exceed what these settings allow.
        if let Some(largest) = spec.largest.filter(|largest| pool.sizing.limit > Some(*largest)) {
            pool.resize(|sizing| sizing.limit = Some(largest));
        }
        pool
    }

    /// Lifts every pause and ban, and closes every breaker. Returns how many there were. Limits that refusals have
    /// lowered are restored too.
    pub fn resume(&mut self, now: Time) -> usize {
        self.venue.loops = Loops::default();
        let breakers = std::mem::take(&mut self.venue.breakers);
        let open =
            breakers.iter().filter(|(_, breaker, _)| breaker.circuit.next_probe(now).is_some()).count();
        let guesses = std::mem::take(&mut self.venue.guesses).iter().count();
        let violations = usize::from(!std::mem::take(&mut self.venue.violations).0.is_empty());
        for pool in self.pools.values_mut() {
            pool.restore_limit();
            pool.forget_stated_cut();
        }
        let bans = self.venue.bans.0.iter_mut().map(|ban| &mut ban.gate);
        let mut lifted = open + guesses + violations;
        for gate in bans.chain(self.pools.values_mut().map(|pool| &mut pool.gate)) {
            lifted += usize::from(gate.resume(now));
        }
        lifted
    }

    /// Enters degraded mode: this ledger becomes a private copy, for use while the store is unreachable. What is left
    /// of each budget is divided by the number of processes last seen.
    pub fn enter_degraded(&mut self, owner: Owner) {
        let peers = self.venue.peers.processes.iter().filter(|(process, ..)| *process != owner).count();
        self.degraded = Some((owner, Some(peers as u64 + 1)));
    }

    /// An empty ledger in degraded mode, for a process that has never reached its store.
    pub fn without_store(owner: Owner) -> Ledger {
        Ledger { degraded: Some((owner, None)), ..Ledger::default() }
    }

    pub(crate) fn is_degraded(&self) -> bool {
        self.degraded.is_some()
    }

    /// Whether this record may have changed in degraded mode, so that loading it from the store would lose something.
    pub fn has_degraded_changes(&self, key: Key) -> bool {
        match self.pools.get(&key) {
            Some(pool) => pool.degraded.is_some(),
            None => key == VENUE_KEY && self.degraded.is_some(),
        }
    }

    /// The keys of the pools that have been used in degraded mode.
    pub fn degraded_keys(&self) -> impl Iterator<Item = Key> {
        self.pools.iter().filter(|(_, pool)| pool.degraded.is_some()).map(|(key, _)| *key)
    }

    /// Adds the spending, holds, pauses and bans of a degraded `copy` to this ledger, once the store is back.
    pub fn merge_degraded(&mut self, copy: &Ledger, now: Time) {
        self.venue.bans.merge(&copy.venue.bans);
        self.venue.violations.merge(&copy.venue.violations);
        let moment = self.moment(now);
        for (key, theirs) in &copy.pools {
            let Some(degraded) = &theirs.degraded else { continue };
            let fresh = || Pool::new(&theirs.name, &theirs.scope, theirs.agreement.limits, false, now);
            self.pools.entry(*key).or_insert_with(fresh).merge_degraded(theirs, degraded, moment);
        }
    }
}
