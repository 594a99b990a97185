//! Records the changes to an account's orders, for the WebSockets that report them.

use std::collections::VecDeque;

use super::Order;

/// How many events an account keeps. A socket that falls further behind misses the older ones.
const MAX_EVENTS: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Change {
    Accepted,
    Amended,
    Triggered,
    Filled,
    Cancelled,
}

/// A change to an order, and the order as it was just afterwards.
#[derive(Clone, Debug)]
pub struct OrderEvent {
    pub(crate) change: Change,
    pub(crate) order: Order,
}

impl OrderEvent {
    /// Whether a venue that lists stops separately reports this event among them. Once a stop has triggered, its
    /// events are those of an ordinary order.
    pub(crate) fn is_about_stop(&self) -> bool {
        self.order.spec.conditional && (!self.order.triggered || self.change == Change::Triggered)
    }
}

/// A socket's place in the order events of the trader who owns an API key.
#[derive(Debug)]
pub struct EventCursor {
    pub(crate) key: String,
    /// For each segment, how many events the socket has had. It is `None` until the first read.
    pub(crate) seen: [Option<u64>; 3],
}

#[derive(Debug, Default)]
pub(crate) struct EventLog {
    /// Nothing is recorded until a socket reads the log, so that an account with no socket costs no more.
    has_reader: bool,
    latest: VecDeque<OrderEvent>,
    count: u64,
}

impl EventLog {
    pub(super) fn record(&mut self, change: Change, order: &Order) {
        if !self.has_reader {
            return;
        }
        if self.latest.len() == MAX_EVENTS {
            self.latest.pop_front();
        }
        self.latest.push_back(OrderEvent { change, order: order.clone() });
        self.count += 1;
    }

    /// Returns the events after the first `seen`, and moves `seen` past them. The first read returns none.
    pub(crate) fn read(&mut self, seen: &mut Option<u64>) -> impl Iterator<Item = OrderEvent> {
        self.has_reader = true;
        let unseen = self.count - seen.replace(self.count).unwrap_or(self.count);
        self.latest.range(self.latest.len().saturating_sub(unseen as usize)..).cloned()
    }
}
