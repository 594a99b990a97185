//! What a script can do in the world: wait, ask its limiter, and send.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use tidegate::{Limiter, ManualClock, Permit, Reply, Store, Verdict};
use tidegate_sim::{Frame, Response};

use super::letter::Letter;
use super::process::Running;
use super::wire::{Answer, Post};
use crate::bench::millis;

/// The ways into the library.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Door {
    Limiter,
    Prepared,
    Orders,
    Socket,
}

impl Door {
    pub(crate) const ALL: [Door; 4] = [Door::Limiter, Door::Prepared, Door::Orders, Door::Socket];
}

/// What can happen to a call that has its permit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mishap {
    NotSent,
    /// Its sender gives up at once, and it arrives within 5 s.
    GivenUp,
    LostRequest,
    LostReply,
}

impl Mishap {
    pub(crate) const ALL: [Mishap; 4] =
        [Mishap::NotSent, Mishap::GivenUp, Mishap::LostRequest, Mishap::LostReply];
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
    /// One call in so many meets a mishap. Placements with a deadline meet far more.
    pub(crate) one_in: Option<u32>,
    /// No reply to a call that leaves before this comes back.
    pub(crate) blackout_until: Duration,
    /// Counts from the send, as most limiters do, and takes a call that it gave up on for one that never left.
    pub(crate) naive: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Served {
    /// Calls that the venue answered with a status of success.
    pub(crate) calls: u64,
    /// How often the script got what it was after.
    pub(crate) successes: u64,
    pub(crate) longest_wait: Duration,
    /// By door.
    pub(crate) admitted: [u64; 4],
    pub(crate) arrived: [u64; 4],
    /// By kind.
    pub(crate) mishaps: [u64; 4],
    pub(crate) abandoned_waits: u64,
    /// When a reply first said that a limit was passed.
    pub(crate) first_refused: Option<Duration>,
}

impl Served {
    pub(crate) fn add(&mut self, other: &Served) {
        let sum = |ours: [u64; 4], theirs: [u64; 4]| std::array::from_fn(|at| ours[at] + theirs[at]);
        *self = Served {
            calls: self.calls + other.calls,
            successes: self.successes + other.successes,
            longest_wait: self.longest_wait.max(other.longest_wait),
            admitted: sum(self.admitted, other.admitted),
            arrived: sum(self.arrived, other.arrived),
            mishaps: sum(self.mishaps, other.mishaps),
            abandoned_waits: self.abandoned_waits + other.abandoned_waits,
            first_refused: self.first_refused.into_iter().chain(other.first_refused).min(),
        };
    }
}

/// What a script and the world tell each other.
pub(super) struct Port {
    pub(super) now: Duration,
    pub(super) faults: Faults,
    pub(super) alarm: Option<Duration>,
    pub(super) post: Option<Post>,
    pub(super) answer: Option<Answer>,
    /// Set while it waits for a permit.
    pub(super) asked_at: Option<Duration>,
    /// The door of its latest permit.
    pub(super) door: Door,
    pub(super) served: Served,
    random: fastrand::Rng,
}

impl Port {
    pub(super) fn new(random: fastrand::Rng) -> Port {
        let (now, faults, alarm, post, answer, asked_at, served) = Default::default();
        Port { now, faults, alarm, post, answer, asked_at, door: Door::Limiter, served, random }
    }
}

#[derive(Clone)]
pub(crate) struct Caller {
    pub(crate) limiter: Limiter,
    pub(crate) store: Store,
    clock: ManualClock,
    port: Arc<Mutex<Port>>,
}

impl Caller {
    pub(super) fn new(running: &Running, port: &Arc<Mutex<Port>>) -> Caller {
        let Running { limiter, store, clock } = running.clone();
        Caller { limiter, store, clock, port: Arc::clone(port) }
    }

    /// Since the world began.
    pub(crate) fn now(&self) -> Duration {
        self.port.lock().now
    }

    /// By the process's clock, which may be wrong.
    pub(crate) fn wall(&self) -> SystemTime {
        self.clock.now()
    }

    pub(crate) fn below(&self, bound: u64) -> u64 {
        self.port.lock().random.u64(..bound)
    }

    pub(crate) fn up_to(&self, longest: Duration) -> Duration {
        millis(self.below(longest.as_millis() as u64 + 1))
    }

    pub(crate) fn succeed(&self) {
        self.port.lock().served.successes += 1;
    }

    pub(crate) fn wake_at(&self, at: Duration) {
        self.port.lock().alarm = Some(at);
    }

    pub(crate) async fn rest(&self, length: Duration) {
        self.within(length, std::future::pending::<()>()).await;
    }

    /// Drops a wait that takes longer.
    pub(crate) async fn or_abandon<T>(&self, patience: Duration, wait: impl Future<Output = T>) -> Option<T> {
        let result = self.within(patience, wait).await;
        let mut port = self.port.lock();
        port.served.abandoned_waits += u64::from(port.asked_at.take().is_some());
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
        door: Door,
        lookup: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let asked_at = self.now();
        self.port.lock().asked_at = Some(asked_at);
        let result = lookup.await;
        let mut port = self.port.lock();
        (port.asked_at, port.door) = (None, door);
        port.served.longest_wait = port.served.longest_wait.max(port.now - asked_at);
        port.served.admitted[door as usize] += u64::from(result.is_ok());
        result
    }

    /// Sends a call, and ends its permit as a careful client would.
    pub(crate) async fn send(&self, permit: Permit, letter: &Letter) -> Result<(Verdict, Response), Mishap> {
        if let Some(page) = self.draw_error_page() {
            self.rest(millis(20)).await;
            return Ok((
                permit.finish(Reply::new(page.status().as_u16(), page.headers(), page.body())).verdict(),
                page,
            ));
        }
        let mishap = self.draw_mishap(letter, 1);
        let is_naive = self.port.lock().faults.naive;
        let permit = match (mishap, is_naive) {
            (Some(Mishap::NotSent), _) | (Some(Mishap::GivenUp), true) => {
                permit.not_sent();
                None
            }
            (Some(Mishap::GivenUp), false) => {
                drop(permit);
                None
            }
            (_, true) => {
                permit.finish(Reply::of(Verdict::Ok));
                None
            }
            (_, false) => Some(permit),
        };
        let post = Post::Calls { envelope: letter.envelope.clone(), count: 1, mishap };
        let Answer::Replies(mut replies) = self.post(post).await else {
            permit.into_iter().for_each(Permit::lost);
            return Err(mishap.unwrap());
        };
        let reply = replies.remove(0);
        Ok((permit.map_or(Verdict::Ok, |permit| self.finish(permit, &reply)), reply))
    }

    pub(super) fn finish(&self, permit: Permit, reply: &Response) -> Verdict {
        let verdict =
            permit.finish(Reply::new(reply.status().as_u16(), reply.headers(), reply.body())).verdict();
        if matches!(verdict, Verdict::RateLimited | Verdict::Banned) {
            let now = self.now();
            self.port.lock().served.first_refused.get_or_insert(now);
        }
        verdict
    }

    /// Counts permits for a prepared call that were had without a wait.
    pub(super) fn count_admitted(&self, permits: usize) {
        self.port.lock().served.admitted[Door::Prepared as usize] += permits as u64;
    }

    fn draw_error_page(&self) -> Option<Response> {
        let Port { now, faults, random, .. } = &mut *self.port.lock();
        let pages =
            faults.error_pages.filter(|pages| *now < pages.until && random.u8(..100) < pages.percent)?;
        Some(http::Response::builder().status(pages.status).body("<html>Sorry</html>".into()).unwrap())
    }

    /// What happens to so many calls that leave together.
    pub(super) fn draw_mishap(&self, letter: &Letter, calls: usize) -> Option<Mishap> {
        let Port { now, faults, random, served, .. } = &mut *self.port.lock();
        let one_in = faults.one_in.map(|usual| if letter.envelope.deadline.is_some() { 3 } else { usual });
        let mishap = match one_in {
            _ if *now < faults.blackout_until => Mishap::LostReply,
            Some(one_in) if random.u32(..one_in) == 0 => random.choice(Mishap::ALL)?,
            _ => return None,
        };
        served.mishaps[mishap as usize] += calls as u64;
        Some(mishap)
    }

    /// Hangs up any earlier socket. Returns whether the venue took the new one.
    pub(crate) async fn dial(&self, path: &'static str) -> bool {
        matches!(self.post(Post::Dial(path)).await, Answer::Frames(_))
    }

    /// Gives the venue's answers to a message.
    pub(crate) async fn say(&self, text: String) -> Vec<Frame> {
        if let Answer::Frames(frames) = self.post(Post::Message(text)).await { frames } else { Vec::new() }
    }

    pub(super) async fn post(&self, post: Post) -> Answer {
        self.port.lock().post = Some(post);
        poll_fn(|_| self.port.lock().answer.take().map_or(Poll::Pending, Poll::Ready)).await
    }
}
