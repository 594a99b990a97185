//! Reads ledger records in stored format 1, and converts them to the current types.
//!
//! The structs here mirror that format field by field, and must not change. Nor may the types that they import: before
//! changing one of those, copy its old layout here.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::ledger::activity::{self, Queued, Rolling, Waits};
use crate::ledger::allowance::Allowance;
use crate::ledger::claims::Claims;
use crate::ledger::gate::{self, ProbeState};
use crate::ledger::holds::Holds;
use crate::ledger::limits::{Agreement, PoolLimits};
use crate::ledger::meter::Meter;
use crate::ledger::peers::{Peers, Recent};
use crate::ledger::reserve::Traffic;
use crate::ledger::sizing::Sizing;
use crate::ledger::venue_clock::VenueClock;
use crate::ledger::{CallId, Owner, bans, breakers, loops, pool};
use crate::values::{Circuit, Priority, Span, Time, Units};

#[derive(Deserialize)]
pub(crate) struct VenueState {
    clock: VenueClock,
    bans: Vec<Ban>,
    breakers: Vec<Breaker>,
    loops: Vec<(u64, Loop, Time)>,
    peers: Peers,
}

#[derive(Deserialize)]
struct Gate {
    paused_until: Time,
    probing: Option<ProbeState>,
}

#[derive(Deserialize)]
struct Ban {
    scope: String,
    gate: Gate,
    strikes: u32,
    since: Time,
    /// The ban was only suspected, so it does not stop calls that serve an exit.
    guess: bool,
}

#[derive(Deserialize)]
struct Breaker {
    ip: String,
    group: String,
    circuit: Circuit<CallId>,
}

#[derive(Deserialize)]
struct Loop {
    who: String,
    gate: Gate,
    rejections: u32,
}

#[derive(Deserialize)]
pub(crate) struct Pool {
    name: String,
    scope: String,
    agreement: Agreement,
    sizing: Sizing,
    limits: PoolLimits,
    /// The highest priority that draws on the pool.
    top: Priority,
    meter: Meter,
    holds: Holds,
    claims: Claims,
    gate: Gate,
    allowance: Option<Allowance>,
    last_nonce: u64,
    repeats: u32,
    serial: u32,
    last_spent: Time,
}

#[derive(Deserialize)]
pub(crate) struct Activity {
    began: Option<(Time, i64)>,
    totals: Counts,
    rows: BTreeMap<u64, Row>,
    replies: BTreeMap<String, u64>,
    refusals: BTreeMap<String, u64>,
    waits: BTreeMap<Priority, Waits>,
    queues: Vec<(Owner, Time, Queued)>,
}

#[derive(Deserialize)]
struct Row {
    bot: String,
    route: String,
    calls: Rolling<Counts>,
    spent: BTreeMap<String, Rolling<Units>>,
    last_period: i64,
}

#[derive(Deserialize)]
struct Counts {
    admitted: u64,
    refused: u64,
    shared: u64,
    delayed: u64,
    waited: Span,
    would_delay: u64,
    would_refuse: u64,
}

impl From<Counts> for activity::Counts {
    fn from(old: Counts) -> activity::Counts {
        let Counts { admitted, refused, shared, delayed, waited, would_delay, would_refuse } = old;
        activity::Counts { admitted, refused, shared, delayed, waited, would_delay, would_refuse, unsent: 0 }
    }
}

impl From<Activity> for activity::Activity {
    fn from(old: Activity) -> activity::Activity {
        let row = |Row { bot, route, calls: Rolling { total, previous, present }, spent, last_period }| {
            let calls = Rolling { total: total.into(), previous: previous.into(), present: present.into() };
            activity::Row { bot, route, calls, spent, last_period, ..Default::default() }
        };
        activity::Activity {
            began: old.began,
            totals: old.totals.into(),
            rows: old.rows.into_iter().map(|(key, old)| (key, row(old))).collect(),
            replies: old.replies,
            refusals: old.refusals,
            waits: old.waits,
            queues: old.queues,
            next_tick: Time::default(),
        }
    }
}

impl From<Gate> for gate::Gate {
    fn from(Gate { paused_until, probing }: Gate) -> gate::Gate {
        gate::Gate { paused_until, confirmed_until: paused_until, probing }
    }
}

impl From<VenueState> for crate::ledger::VenueState {
    fn from(old: VenueState) -> crate::ledger::VenueState {
        let ban = |Ban { scope, gate, strikes, since, guess }| {
            let gate = gate::Gate::from(gate);
            let confirmed_until = if guess { Time::default() } else { gate.confirmed_until };
            bans::Ban { scope, gate: gate::Gate { confirmed_until, ..gate }, strikes, since, bot: None }
        };
        // Format 1 has no breaker for each bot. These match no call, so they only show in snapshots until they expire.
        let breaker = |(id, Breaker { ip, group, circuit })| {
            let seen = circuit.next_probe(Time::default()).unwrap_or_default();
            (id, breakers::Breaker { ip, group, circuit, ..Default::default() }, seen)
        };
        let looping = |(key, Loop { who, gate, rejections }, seen)| {
            (key, loops::Loop { who, slowed_until: gate.paused_until, rejections, content: None }, seen)
        };
        crate::ledger::VenueState {
            clock: old.clock,
            bans: bans::Bans(old.bans.into_iter().map(ban).collect()),
            breakers: Recent((0..).zip(old.breakers).map(breaker).collect()),
            loops: Recent(old.loops.into_iter().map(looping).collect()),
            peers: old.peers,
            ..Default::default()
        }
    }
}

impl From<Pool> for pool::Pool {
    fn from(old: Pool) -> pool::Pool {
        pool::Pool {
            agreement: old.agreement,
            sizing: old.sizing,
            traffic: Traffic::default().with(old.top, Units::ZERO),
            meter: old.meter,
            holds: old.holds,
            claims: old.claims,
            gate: old.gate.into(),
            allowance: old.allowance,
            last_nonce: old.last_nonce,
            repeats: old.repeats,
            serial: old.serial,
            ..pool::Pool::new(&old.name, &old.scope, old.limits, false, old.last_spent)
        }
    }
}
