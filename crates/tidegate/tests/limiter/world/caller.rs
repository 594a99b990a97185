//! What a script can do in the world: wait, ask its limiter, and send.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use tidegate::{Limiter, ManualClock, Permit, Reply, Store, Verdict};
use tidegate_sim::{Frame, Response};

use super::process::Running;
use super::sim_call::SimCall;
use super::wire::{Inbound, Outbound};
use crate::bench::millis;

/// The parts of the library's API through which calls are admitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Frontend {
    Limiter,
    Prepared,
    Orders,
    Socket,
}

impl Frontend {
    pub(crate) const ALL: [Frontend; 4] =
        [Frontend::Limiter, Frontend::Prepared, Frontend::Orders, Frontend::Socket];
}

/// What can happen to a call that has its permit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CallFault {
    NotSent,
    /// Its sender gives up at once, and it arrives within the world's `arrival_bound`.
    GivenUp,
    LostRequest,
    LostReply,
}

impl CallFault {
    pub(crate) const ALL: [CallFault; 4] =
        [CallFault::NotSent, CallFault::GivenUp, CallFault::LostRequest, CallFault::LostReply];
}

/// A firewall in front of the venue answers this percentage of the calls itself.
#[derive(Clone, Copy)]
pub(crate) struct ErrorPages {
    pub(crate) until: Duration,
    pub(crate) status: u16,
    pub(crate) percent: u8,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Faults {
    pub(crate) error_pages: Option<ErrorPages>,
    /// One call in so many meets a fault. Placements with a deadline meet far more.
    pub(crate) one_in: Option<u32>,
    /// No reply to a call that leaves before this comes back.
    pub(crate) blackout_until: Duration,
    /// Counts from the send, as most limiters do, and takes a call that it gave up on for one that never left.
    pub(crate) naive: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct CallerStats {
    /// Calls that the venue answered with a status of success.
    pub(crate) calls: u64,
    /// How often the script got what it was after.
    pub(crate) successes: u64,
    pub(crate) longest_wait: Duration,
    /// By frontend.
    pub(crate) admitted: [u64; 4],
    pub(crate) arrived: [u64; 4],
    /// By kind of fault.
    pub(crate) call_faults: [u64; 4],
    pub(crate) abandoned_waits: u64,
    /// When a reply first reported that a limit was passed.
    pub(crate) first_refused: Option<Duration>,
}

impl CallerStats {
    pub(crate) fn add(&mut self, other: &CallerStats) {
        let sum = |ours: [u64; 4], theirs: [u64; 4]| std::array::from_fn(|at| ours[at] + theirs[at]);
        *self = CallerStats {
            calls: self.calls + other.calls,
            successes: self.successes + other.successes,
            longest_wait: self.longest_wait.max(other.longest_wait),
            admitted: sum(self.admitted, other.admitted),
            arrived: sum(self.arrived, other.arrived),
            call_faults: sum(self.call_faults, other.call_faults),
            abandoned_waits: self.abandoned_waits + other.abandoned_waits,
            first_refused: self.first_refused.into_iter().chain(other.first_refused).min(),
        };
    }
}

/// The state that a script and the world share.
pub(super) struct Mailbox {
    pub(super) now: Duration,
    pub(super) faults: Faults,
    pub(super) alarm: Option<Duration>,
    pub(super) outbound: Option<Outbound>,
    pub(super) inbound: Option<Inbound>,
    /// Set while it waits for a permit.
    pub(super) asked_at: Option<Duration>,
    /// The frontend of the script's latest permit.
    pub(super) frontend: Frontend,
    pub(super) served: CallerStats,
    random: fastrand::Rng,
}

impl Mailbox {
    pub(super) fn new(random: fastrand::Rng) -> Mailbox {
        let (now, faults, alarm, outbound, inbound, asked_at, served) = Default::default();
        Mailbox {
            now,
            faults,
            alarm,
            outbound,
            inbound,
            asked_at,
            frontend: Frontend::Limiter,
            served,
            random,
        }
    }
}

#[derive(Clone)]
pub(crate) struct Caller {
    pub(crate) limiter: Limiter,
    pub(crate) store: Store,
    clock: ManualClock,
    mailbox: Arc<Mutex<Mailbox>>,
}

impl Caller {
    pub(super) fn new(running: &Running, mailbox: &Arc<Mutex<Mailbox>>) -> Caller {
        let Running { limiter, store, clock } = running.clone();
        Caller { limiter, store, clock, mailbox: Arc::clone(mailbox) }
    }

    /// Since the world began.
    pub(crate) fn now(&self) -> Duration {
        self.mailbox.lock().now
    }

    /// By the process's clock, which may be wrong.
    pub(crate) fn wall(&self) -> SystemTime {
        self.clock.now()
    }

    pub(crate) fn below(&self, bound: u64) -> u64 {
        self.mailbox.lock().random.u64(..bound)
    }

    pub(crate) fn up_to(&self, longest: Duration) -> Duration {
        millis(self.below(longest.as_millis() as u64 + 1))
    }

    pub(crate) fn succeed(&self) {
        self.mailbox.lock().served.successes += 1;
    }

    pub(crate) fn wake_at(&self, at: Duration) {
        self.mailbox.lock().alarm = Some(at);
    }

    pub(crate) async fn rest(&self, length: Duration) {
        self.within(length, std::future::pending::<()>()).await;
    }

    /// Drops a wait that takes longer.
    pub(crate) async fn or_abandon<T>(
        &self,
        longest_wait: Duration,
        wait: impl Future<Output = T>,
    ) -> Option<T> {
        let result = self.within(longest_wait, wait).await;
        let mut mailbox = self.mailbox.lock();
        mailbox.served.abandoned_waits += u64::from(mailbox.asked_at.take().is_some());
        result
    }

    async fn within<T>(&self, length: Duration, future: impl Future<Output = T>) -> Option<T> {
        let (end, mut future, mut has_alarm) = (self.now() + length, pin!(future), false);
        poll_fn(|context| {
            if has_alarm && end <= self.now() {
                return Poll::Ready(None);
            }
            let polled = future.as_mut().poll(context).map(Some);
            if polled.is_pending() && !std::mem::replace(&mut has_alarm, true) {
                self.wake_at(end);
            }
            polled
        })
        .await
    }

    /// Times a wait for a permit, and counts the permit.
    pub(crate) async fn admit<T, E>(
        &self,
        frontend: Frontend,
        admission: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let asked_at = self.now();
        self.mailbox.lock().asked_at = Some(asked_at);
        let result = admission.await;
        let mut mailbox = self.mailbox.lock();
        (mailbox.asked_at, mailbox.frontend) = (None, frontend);
        mailbox.served.longest_wait = mailbox.served.longest_wait.max(mailbox.now - asked_at);
        mailbox.served.admitted[frontend as usize] += u64::from(result.is_ok());
        result
    }

    /// Sends a call, and ends its permit as a careful client would.
    pub(crate) async fn send(
        &self,
        permit: Permit,
        sim_call: &SimCall,
    ) -> Result<(Verdict, Response), CallFault> {
        if let Some(page) = self.draw_error_page() {
            self.rest(millis(20)).await;
            return Ok((
                permit.finish(Reply::new(page.status().as_u16(), page.headers(), page.body())).verdict(),
                page,
            ));
        }
        let fault = self.draw_fault(sim_call, 1);
        let is_naive = self.mailbox.lock().faults.naive;
        let permit = match (fault, is_naive) {
            (Some(CallFault::NotSent), _) | (Some(CallFault::GivenUp), true) => {
                permit.not_sent();
                None
            }
            (Some(CallFault::GivenUp), false) => {
                drop(permit);
                None
            }
            (_, true) => {
                permit.finish(Reply::of(Verdict::Ok));
                None
            }
            (_, false) => Some(permit),
        };
        let outbound = Outbound::Calls { wire: sim_call.wire.clone(), count: 1, fault };
        let Inbound::Replies(mut replies) = self.round_trip(outbound).await else {
            if let Some(permit) = permit {
                permit.lost();
            }
            return Err(fault.unwrap());
        };
        let reply = replies.remove(0);
        Ok((permit.map_or(Verdict::Ok, |permit| self.finish(permit, &reply)), reply))
    }

    pub(super) fn finish(&self, permit: Permit, reply: &Response) -> Verdict {
        let verdict =
            permit.finish(Reply::new(reply.status().as_u16(), reply.headers(), reply.body())).verdict();
        if matches!(verdict, Verdict::RateLimited | Verdict::Banned) {
            let now = self.now();
            self.mailbox.lock().served.first_refused.get_or_insert(now);
        }
        verdict
    }

    /// Counts permits that were had without a wait.
    pub(super) fn count_admitted(&self, frontend: Frontend, permits: usize) {
        self.mailbox.lock().served.admitted[frontend as usize] += permits as u64;
    }

    fn draw_error_page(&self) -> Option<Response> {
        let Mailbox { now, faults, random, .. } = &mut *self.mailbox.lock();
        let pages =
            faults.error_pages.filter(|pages| *now < pages.until && random.u8(..100) < pages.percent)?;
        Some(http::Response::builder().status(pages.status).body("<html>Sorry</html>".into()).unwrap())
    }

    /// What happens to so many calls that leave together.
    pub(super) fn draw_fault(&self, sim_call: &SimCall, calls: usize) -> Option<CallFault> {
        let Mailbox { now, faults, random, served, .. } = &mut *self.mailbox.lock();
        let one_in = faults.one_in.map(|usual| if sim_call.wire.deadline.is_some() { 3 } else { usual });
        let fault = match one_in {
            _ if *now < faults.blackout_until => CallFault::LostReply,
            Some(one_in) if random.u32(..one_in) == 0 => random.choice(CallFault::ALL)?,
            _ => return None,
        };
        served.call_faults[fault as usize] += calls as u64;
        Some(fault)
    }

    /// Closes any earlier socket. Returns whether the venue accepted the new one.
    pub(crate) async fn dial(&self, path: &'static str) -> bool {
        matches!(self.round_trip(Outbound::Dial(path)).await, Inbound::Frames(_))
    }

    /// Gives the venue's answers to a message.
    pub(crate) async fn send_message(&self, text: String) -> Vec<Frame> {
        if let Inbound::Frames(frames) = self.round_trip(Outbound::Message(text)).await {
            frames
        } else {
            Vec::new()
        }
    }

    pub(super) async fn round_trip(&self, outbound: Outbound) -> Inbound {
        self.mailbox.lock().outbound = Some(outbound);
        poll_fn(|_| self.mailbox.lock().inbound.take().map_or(Poll::Pending, Poll::Ready)).await
    }
}
