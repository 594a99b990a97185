//! A limiter's way to a ledger on this machine, where a step runs under the store's lock.

use tidegate_core::scheduler::Engine;
use tidegate_core::{Key, Ledger, Span, Time};

use super::backend::{self, Failure, Local, Look, Rows, sorted};
use super::handle::{Degraded, NotYet, Patience, RETRY_EVERY};
use super::{warn_loudly, warn_of_damaged_record};
use crate::runtime::clock::Clock;

#[derive(Debug)]
pub(crate) struct Stored {
    store: Box<dyn Local>,
    store_name: String,
    /// The records as last read or written.
    known: Ledger,
    apart: Option<Degraded>,
    /// What a store that was removed or replaced had, until that has been written to the new one.
    remembered: Option<Ledger>,
    /// When to look again whether the store is still in its place, or has come back.
    look_at: Time,
    has_warned_of_damage: bool,
}

impl Stored {
    pub(super) fn new(
        store: Box<dyn Local>,
        store_name: &str,
        known: Ledger,
        apart: Option<Degraded>,
    ) -> Stored {
        let (store_name, look_at) = (store_name.to_owned(), Time(i64::MIN));
        Stored { store, store_name, known, apart, remembered: None, look_at, has_warned_of_damage: false }
    }

    pub(super) fn apart(&mut self) -> Option<&mut Degraded> {
        self.apart.as_mut()
    }

    /// Returns when to step again.
    pub(super) fn step<T>(
        &mut self,
        engine: &mut Engine<T>,
        clock: &Clock,
        patience: Patience,
    ) -> Result<Option<Time>, NotYet> {
        let now = clock.time();
        let connected = self.connect(now);
        let gap = clock.gap_to(self.store.origin());
        if gap != Span(0) {
            self.shift(gap, now);
            return Err(NotYet::Shifted(gap));
        }
        let mut wake_at = None;
        if engine.has_work() || self.apart.is_some() || self.remembered.is_some() {
            wake_at = match connected.and_then(|()| self.step_in_store(engine, clock)) {
                Ok(wake_at) => wake_at,
                Err(failure) => Some(self.step_apart(failure, engine, clock, patience)?),
            };
        }
        // A bot that is sitting out a ban makes no call, and may be the only one that can tell a new store of it.
        let watch_at = (clock.is_real() && self.known.matters(now)).then_some(self.look_at);
        Ok(wake_at.into_iter().chain(watch_at).min())
    }

    fn connect(&mut self, now: Time) -> Result<(), Failure> {
        let look = if self.look_at <= now { Look::Again } else { Look::AsBefore };
        if look == Look::Again {
            self.look_at = now + RETRY_EVERY;
        }
        let Some(salvaged) = self.store.connect(look)? else { return Ok(()) };
        let mut known = self.remembered.take().unwrap_or_else(|| self.known.clone());
        salvaged.iter().for_each(|(key, bytes)| drop(known.load(*key, Some(bytes))));
        self.remembered = known.matters(now).then_some(known);
        if self.remembered.is_some() {
            warn_loudly(format_args!(
                "{} has been removed or replaced; this process is taking the use and bans that it knew to the new one",
                self.store_name
            ));
        }
        Ok(())
    }

    fn shift(&mut self, by: Span, now: Time) {
        let copy = self.apart.as_mut().map(|apart| &mut apart.copy);
        let ledgers = [Some(&mut self.known), self.remembered.as_mut(), copy];
        ledgers.into_iter().flatten().for_each(|ledger| ledger.shift(by, now));
        self.look_at = self.look_at + by;
    }

    fn step_in_store<T>(&mut self, engine: &mut Engine<T>, clock: &Clock) -> Result<Option<Time>, Failure> {
        let (copy, remembered) = (self.apart.as_ref().map(|apart| &apart.copy), self.remembered.as_ref());
        let keys = engine.keys().chain(remembered.into_iter().flat_map(Ledger::keys));
        let keys = sorted(keys.chain(copy.into_iter().flat_map(Ledger::degraded_keys)));
        let (known, mut wake_at, mut before, mut met_damage) = (&mut self.known, None, None::<Rows>, false);
        let written = self.store.update(&keys, &mut |rows| {
            engine.undo();
            met_damage = backend::load(known, &keys, &rows)?;
            let now = clock.now();
            remembered.into_iter().for_each(|old| known.recover(old, engine.owner(), now.time));
            copy.into_iter().for_each(|copy| known.absorb(copy, now.time));
            wake_at = engine.step(known, now);
            Ok((backend::changed(known, &keys, before.insert(rows), now.time), now.time))
        });
        if let (Err(_), Some(rows)) = (&written, &before) {
            engine.undo();
            backend::load(known, &keys, rows)?;
        }
        written?;
        if met_damage && !std::mem::replace(&mut self.has_warned_of_damage, true) {
            warn_of_damaged_record(&self.store_name);
        }
        self.remembered = None;
        Degraded::end(&mut self.apart);
        Ok(wake_at)
    }

    /// Decides on the private copy, unless the store is only locked and the caller can wait for it.
    fn step_apart<T>(
        &mut self,
        failure: Failure,
        engine: &mut Engine<T>,
        clock: &Clock,
        patience: Patience,
    ) -> Result<Time, NotYet> {
        let cause = match failure {
            Failure::Locked if patience == Patience::Left && self.apart.is_none() => {
                return Err(NotYet::Locked);
            }
            Failure::Locked if patience == Patience::Ample => return Err(NotYet::Locked),
            Failure::Locked => "another process keeps it locked".to_owned(),
            Failure::Broken(error) => error.to_string(),
        };
        // A store that cannot be written can often still be read.
        self.refresh(sorted(engine.keys()));
        let known = self.remembered.as_ref().unwrap_or(&self.known);
        let begin = || Degraded::begin(known.clone(), engine.owner(), &self.store_name, &cause);
        let (apart, now) = (self.apart.get_or_insert_with(begin), clock.now());
        let wake_at = if engine.has_work() { apart.step(engine, now) } else { Time::NEVER };
        Ok(wake_at.min(now.time + RETRY_EVERY))
    }

    /// The ledger in use, with these records read again where that is possible and loses nothing.
    pub(super) fn refresh(&mut self, mut keys: Vec<Key>) -> &mut Ledger {
        let ledger = self.apart.as_mut().map_or(&mut self.known, |apart| &mut apart.copy);
        keys.retain(|key| !ledger.has_degraded_changes(*key));
        if self.remembered.is_none()
            && let Ok(rows) = self.store.read(&keys)
        {
            // A newer record keeps its last known value, and must not hide the others.
            keys.chunks(1).for_each(|key| drop(backend::load(ledger, key, &rows)));
        }
        ledger
    }
}
