//! Carries the waiting and unfinished calls over to a new clock, when the process moves to a store whose time differs.

use super::queue::Waiter;
use super::scan_throttle::ScanThrottle;
use super::{Completion, Engine};
use crate::values::timeline::is_same_timeline;
use crate::values::{Span, Time};

impl<T> Engine<T> {
    /// Moves every time that the engine holds to a clock that is `by` ahead.
    pub fn shift(&mut self, by: Span) {
        if is_same_timeline(by) {
            return;
        }
        self.shifted = self.shifted + by;
        for completion in &mut self.completions {
            completion.at = completion.at + by;
        }
        self.arrivals.shift(by);
        for mut waiter in std::mem::take(&mut self.queue).into_waiters() {
            waiter.shift(by);
            self.queue.insert(waiter);
        }
        self.scan_throttle = ScanThrottle::default();
        self.publish();
    }
}

impl<T> Waiter<T> {
    pub(super) fn shift(&mut self, by: Span) {
        (self.since, self.deadline) = (self.since + by, self.deadline + by);
    }
}

impl Completion {
    /// Restates a call that was admitted before the engine's latest shift. It counts as having ended `now`.
    pub(super) fn catch_up(&mut self, shifted: Span, now: Time) {
        let Some(grant) = self.grant.as_mut().filter(|grant| grant.shifted != shifted) else { return };
        let by = shifted - std::mem::replace(&mut grant.shifted, shifted);
        (grant.since, grant.at, grant.lease.until) =
            (grant.since + by, grant.at + by, grant.lease.until + by);
        self.at = now.max(grant.at);
    }
}
