//! The state that processes share: one record for the venue, one for each pool in use, and one for people.

pub(crate) mod activity;
pub(crate) mod allowance;
pub(crate) mod bans;
pub(crate) mod breakers;
pub(crate) mod claims;
mod codec;
pub(crate) mod gate;
pub(crate) mod guesses;
pub(crate) mod holds;
pub(crate) mod limits;
pub(crate) mod lockout;
pub(crate) mod loops;
pub(crate) mod meter;
pub(crate) mod peers;
pub(crate) mod pool;
mod recovery;
pub(crate) mod reserve;
mod room;
mod shift;
pub(crate) mod sizing;
pub(crate) mod venue_clock;

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

use serde::{Deserialize, Serialize};

use self::activity::Activity;
use self::bans::Bans;
use self::breakers::Breakers;
pub use self::codec::{Record, VENUE_KEY};
use self::guesses::Guesses;
use self::lockout::Offences;
use self::loops::Loops;
use self::peers::Peers;
use self::pool::{DegradedShare, Pool};
use self::venue_clock::{Offset, VenueClock};
use crate::request::charge::Charge;
use crate::values::time::{Span, Time};

/// How many pools may be in use at once, for one venue.
pub(crate) const MOST_POOLS: usize = 100_000;
/// How many processes are taken to share a pool whose breach brings a ban, when neither the store nor the venue can say.
const ASSUMED_PROCESSES: u64 = 4;
const SWEEP_EVERY: Span = Span::secs(10);

/// A process, or more exactly one queue of waiters. Chosen at random.
pub type Owner = u64;

/// A record's key: a hash of the pool's name and scope.
pub type Key = u64;

/// One call, among those of all processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct CallId {
    pub(crate) owner: Owner,
    pub(crate) ticket: u64,
}

/// The present, on our clock and on the venue's.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Moment {
    pub(crate) now: Time,
    pub(crate) offset: Option<Offset>,
}

/// A map whose keys are hashes already.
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

/// What is known of the venue as a whole.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct VenueState {
    pub(crate) clock: VenueClock,
    pub(crate) bans: Bans,
    pub(crate) breakers: Breakers,
    pub(crate) guesses: Guesses,
    pub(crate) offences: Offences,
    pub(crate) loops: Loops,
    pub(crate) peers: Peers,
}

impl VenueState {
    pub(crate) fn age(&mut self, now: Time) {
        self.bans.age(now);
        self.breakers.age(now);
        self.guesses.age(now);
        self.offences.age(now);
        self.loops.age(now);
        self.peers.age(now);
    }
}

/// The budgets and pauses of one venue, at one host.
#[derive(Clone, Debug, Default)]
pub struct Ledger {
    pub(crate) venue: VenueState,
    pub(crate) pools: KeyMap<Pool>,
    pub(crate) activity: Activity,
    /// Set while this is a private copy: whose it is, and among how many processes the budget is divided, if known.
    apart: Option<(Owner, Option<u64>)>,
    next_sweep: Time,
}

impl Ledger {
    pub(crate) fn moment(&self, now: Time) -> Moment {
        Moment { now, offset: self.venue.clock.trusted(now) }
    }

    /// Forgets what has expired. Does the work only every few seconds.
    pub(crate) fn sweep(&mut self, now: Time) {
        if self.next_sweep <= now {
            self.next_sweep = now + SWEEP_EVERY;
            self.pools.retain(|_, pool| now < pool.expires());
            self.venue.age(now);
        }
    }

    /// The pool that a charge draws on, made if it is new and brought up to the present.
    pub(crate) fn open(&mut self, charge: &Charge, moment: Moment) -> &mut Pool {
        let rule = &charge.pool;
        let fresh = || Pool::new(&rule.name, &charge.scope, rule.terms, rule.reports(), moment.now);
        let pool = self.pools.entry(charge.key).or_insert_with(fresh);
        if pool.expires() <= moment.now {
            *pool = fresh();
        }
        if let (Some((owner, processes)), None) = (self.apart, &pool.apart) {
            let processes =
                processes.unwrap_or(if rule.bans && !rule.reports() { ASSUMED_PROCESSES } else { 1 });
            pool.apart = Some(Box::new(DegradedShare { owner, processes, spent: Default::default() }));
            if rule.nonce.is_some() {
                // The end of another process's turn cannot be heard of now, and cancels must not wait out its lease.
                let holds = std::mem::take(&mut pool.holds);
                pool.holds.replace_with(owner, &holds);
            }
        }
        pool.traffic = charge.traffic;
        pool.age(moment);
        pool.agree(&rule.terms, moment);
        // What was learned under other settings must not outgrow these.
        if let Some(largest) = rule.largest().filter(|largest| pool.sizing.limit > Some(*largest)) {
            pool.resize(|sizing| sizing.limit = Some(largest));
        }
        pool
    }

    /// Lifts every pause and ban, and closes every breaker. Returns how many there were.
    pub fn resume(&mut self, now: Time) -> usize {
        self.venue.loops = Loops::default();
        let Breakers(breakers) = std::mem::take(&mut self.venue.breakers);
        let open =
            breakers.iter().filter(|(_, breaker, _)| breaker.circuit.next_probe(now).is_some()).count();
        let guesses = std::mem::take(&mut self.venue.guesses).0.iter().count();
        let offences = usize::from(!std::mem::take(&mut self.venue.offences).0.is_empty());
        let bans = self.venue.bans.0.iter_mut().map(|ban| &mut ban.gate);
        bans.chain(self.pools.values_mut().map(|pool| &mut pool.gate))
            .fold(open + guesses + offences, |lifted, gate| lifted + usize::from(gate.resume(now)))
    }

    /// Makes this ledger a private copy, for use while the store is out of reach.
    /// What is left of each budget is divided by the number of processes last seen.
    pub fn enter_degraded(&mut self, owner: Owner) {
        let peers = self.venue.peers.processes.iter().filter(|(process, ..)| *process != owner).count();
        self.apart = Some((owner, Some(peers as u64 + 1)));
    }

    /// A private ledger for a process that has never seen its store.
    pub fn without_store(owner: Owner) -> Ledger {
        Ledger { apart: Some((owner, None)), ..Ledger::default() }
    }

    pub(crate) fn is_degraded(&self) -> bool {
        self.apart.is_some()
    }

    /// Whether a private copy has changed this record, so that loading it would lose something.
    pub fn has_degraded_changes(&self, key: Key) -> bool {
        match self.pools.get(&key) {
            Some(pool) => pool.apart.is_some(),
            None => key == VENUE_KEY && self.apart.is_some(),
        }
    }

    /// The pools that a private copy has changed.
    pub fn degraded_keys(&self) -> impl Iterator<Item = Key> {
        self.pools.iter().filter(|(_, pool)| pool.apart.is_some()).map(|(key, _)| *key)
    }

    /// Takes over the spending, holds and pauses of a private copy.
    pub fn absorb(&mut self, copy: &Ledger, now: Time) {
        self.venue.bans.merge(&copy.venue.bans);
        self.venue.offences.merge(&copy.venue.offences);
        let moment = self.moment(now);
        for (key, theirs) in &copy.pools {
            let Some(apart) = &theirs.apart else { continue };
            let fresh = || Pool::new(&theirs.name, &theirs.scope, theirs.agreement.terms, false, now);
            self.pools.entry(*key).or_insert_with(fresh).absorb(theirs, apart, moment);
        }
    }
}
