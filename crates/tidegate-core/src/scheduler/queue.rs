//! The queue of waiting calls. They are grouped into lanes by bot, priority and pools, in order of arrival. Only the
//! oldest call in each lane can be admitted, so a step costs the same however long the lanes are.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Ticket;
use super::nonces::Nonces;
use super::wait_reason::WaitReason;
use crate::ledger::{Key, KeyMap};
use crate::request::quote::Quote;
use crate::values::{Priority, Time, Units};

pub(super) type LaneId = u64;

#[derive(Debug)]
pub(super) struct Waiter<T> {
    pub(super) ticket: Ticket,
    pub(super) quote: Arc<Quote>,
    pub(super) since: Time,
    pub(super) deadline: Time,
    /// The call has been tried and did not fit, but may fit before its deadline.
    pub(super) waited: bool,
    pub(super) token: T,
}

#[derive(Debug)]
pub(super) struct Lane<T> {
    pub(super) priority: Priority,
    /// Why the lane's first call could not be admitted when it was last tried.
    pub(super) wait_reason: Option<WaitReason>,
    /// That reason was only pacing, for which no call is refused.
    pub(super) is_paced: bool,
    waiters: BTreeMap<Ticket, Waiter<T>>,
    deadlines: BTreeSet<(Time, Ticket)>,
    newcomers: BTreeSet<Ticket>,
    /// The least that the calls which have waited will spend, in each of the lane's pools.
    pub(super) backlog: Vec<Units>,
}

impl<T> Lane<T> {
    pub(super) fn head(&self) -> Option<&Waiter<T>> {
        self.waiters.values().next()
    }

    pub(super) fn last(&self) -> Option<&Waiter<T>> {
        self.waiters.values().next_back()
    }

    pub(super) fn len(&self) -> usize {
        self.waiters.len()
    }

    pub(super) fn backlog_in(&self, key: Key) -> Units {
        let at = self.head().and_then(|head| head.quote.keys().position(|own| own == key));
        at.and_then(|at| self.backlog.get(at)).copied().unwrap_or_default()
    }

    pub(super) fn first_deadline(&self) -> Option<(Time, Ticket)> {
        self.deadlines.first().copied()
    }

    pub(super) fn first_newcomer(&self) -> Option<&Waiter<T>> {
        self.waiters.get(self.newcomers.first()?)
    }

    fn is_consistent(&self) -> bool {
        let has_waited = self.newcomers.len() < self.len();
        self.deadlines.len() == self.len()
            && self.newcomers.len() <= self.len()
            && (has_waited || self.backlog.iter().all(|sum| sum.is_zero()))
    }

    /// Lets a new call wait, and adds its cost to the backlog.
    pub(super) fn accept(&mut self, ticket: Ticket) {
        if let Some(waiter) = self.waiters.get_mut(&ticket).filter(|_| self.newcomers.remove(&ticket)) {
            waiter.waited = true;
            for (sum, charge) in self.backlog.iter_mut().zip(&waiter.quote.charges) {
                *sum += charge.sure_cost();
            }
        }
    }
}

#[derive(Debug)]
pub(super) struct Queue<T> {
    lanes: KeyMap<Lane<T>>,
    len: usize,
    /// The lanes that even a throttled pass visits: those of cancels and exits, and those with a call that is new since
    /// the last pass.
    unthrottled: BTreeSet<LaneId>,
    /// The queued placements, under each name by which a cancel could refer to them.
    placements: BTreeSet<(u64, Ticket, LaneId)>,
    pub(super) nonces: Nonces,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Queue {
            lanes: KeyMap::default(),
            len: 0,
            unthrottled: BTreeSet::new(),
            placements: BTreeSet::new(),
            nonces: Nonces::default(),
        }
    }
}

impl<T> Queue<T> {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn lanes(&self) -> impl ExactSizeIterator<Item = &Lane<T>> {
        self.lanes.values()
    }

    pub(super) fn into_waiters(self) -> impl Iterator<Item = Waiter<T>> {
        self.lanes.into_values().flat_map(|lane| lane.waiters.into_values())
    }

    pub(super) fn unthrottled_lanes(&self) -> impl Iterator<Item = &Lane<T>> {
        self.unthrottled.iter().filter_map(|id| self.lanes.get(id))
    }

    pub(super) fn contains(&self, waiter: &Waiter<T>) -> bool {
        self.lane(waiter.quote.lane).is_some_and(|lane| lane.waiters.contains_key(&waiter.ticket))
    }

    pub(super) fn end_pass(&mut self) {
        debug_assert_eq!(self.len, self.lanes().map(Lane::len).sum::<usize>());
        debug_assert!(
            self.len > 0 || (self.lanes.is_empty() && self.placements.is_empty() && self.nonces.is_empty()),
            "an empty queue still has entries in an index"
        );
        self.unthrottled.retain(|id| self.lanes.get(id).is_some_and(|lane| lane.priority.is_urgent()));
    }

    pub(super) fn lane(&self, id: LaneId) -> Option<&Lane<T>> {
        self.lanes.get(&id)
    }

    pub(super) fn lane_mut(&mut self, id: LaneId) -> Option<&mut Lane<T>> {
        self.lanes.get_mut(&id)
    }

    pub(super) fn insert(&mut self, waiter: Waiter<T>) {
        debug_assert!(!self.contains(&waiter), "a waiter is queued twice");
        let (ticket, quote, waited) = (waiter.ticket, &waiter.quote, waiter.waited);
        self.len += 1;
        self.unthrottled.insert(quote.lane);
        self.nonces.insert(quote, ticket);
        self.placements.extend(quote.places.iter().map(|name| (*name, ticket, quote.lane)));
        let lane = self.lanes.entry(quote.lane).or_insert_with(|| Lane {
            priority: quote.priority,
            wait_reason: None,
            is_paced: false,
            waiters: BTreeMap::new(),
            deadlines: BTreeSet::new(),
            newcomers: BTreeSet::new(),
            backlog: vec![Units::ZERO; quote.charges.len()],
        });
        lane.deadlines.insert((waiter.deadline, ticket));
        lane.newcomers.insert(ticket);
        lane.waiters.insert(ticket, waiter);
        if waited {
            lane.accept(ticket);
        }
    }

    pub(super) fn remove(&mut self, id: LaneId, ticket: Ticket) -> Option<Waiter<T>> {
        let lane = self.lanes.get_mut(&id)?;
        let waiter = lane.waiters.remove(&ticket)?;
        lane.deadlines.remove(&(waiter.deadline, ticket));
        if !lane.newcomers.remove(&ticket) {
            for (sum, charge) in lane.backlog.iter_mut().zip(&waiter.quote.charges) {
                debug_assert!(*sum >= charge.sure_cost(), "a lane's backlog lacks one of its waiters");
                *sum -= charge.sure_cost();
            }
        }
        debug_assert!(lane.is_consistent(), "a lane's indexes disagree with its waiters");
        if lane.waiters.is_empty() {
            self.lanes.remove(&id);
        }
        for name in &waiter.quote.places {
            self.placements.remove(&(*name, ticket, id));
        }
        self.nonces.remove(&waiter.quote, ticket);
        self.len -= 1;
        Some(waiter)
    }

    pub(super) fn placements_named(&self, name: u64) -> impl Iterator<Item = &Quote> {
        self.placements_before(name, Ticket::MAX).map(|placement| &*placement.quote)
    }

    /// Whether any placement that goes by one of these names came before `cancel`.
    pub(super) fn has_placement(&self, names: &[u64], cancel: Ticket) -> bool {
        names.iter().any(|name| self.placements_before(*name, cancel).next().is_some())
    }

    /// Takes out one placement that goes by `name`, came before `cancel`, and has had to wait.
    pub(super) fn remove_placement(&mut self, name: u64, cancel: Ticket) -> Option<Waiter<T>> {
        let waiting = self.placements_before(name, cancel).find(|placement| placement.waited)?;
        self.remove(waiting.quote.lane, waiting.ticket)
    }

    fn placements_before(&self, name: u64, cancel: Ticket) -> impl Iterator<Item = &Waiter<T>> {
        let named = self.placements.range((name, 0, 0)..(name, cancel, 0));
        named.filter_map(|(_, ticket, lane)| self.lanes.get(lane)?.waiters.get(ticket))
    }
}
