//! Bots, processes, a network and a simulated exchange, in virtual time.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, UNIX_EPOCH};

use tidegate::{Call, Limiter, LimiterBuilder, ManualClock, Permit, Priority, Reply, Store, Verdict};
use tidegate_sim::{Exchange, Network, Request, Response, Stats};

use crate::bench::{Acquiring, millis, secs};

/// One bot's wish for one kind of call.
#[derive(Clone)]
pub(crate) struct Demand {
    pub(crate) bot: String,
    pub(crate) process: usize,
    pub(crate) target: String,
    pub(crate) priority: Option<Priority>,
    pub(crate) at_once: usize,
    /// For each of the calls at once.
    pub(crate) count: usize,
    pub(crate) rest: Duration,
}

impl Demand {
    pub(crate) fn endless(bot: impl ToString, target: impl ToString, at_once: usize) -> Demand {
        let (bot, target) = (bot.to_string(), target.to_string());
        Demand { bot, process: 0, target, priority: None, at_once, count: usize::MAX, rest: Duration::ZERO }
    }

    pub(crate) fn burst(bot: impl ToString, target: impl ToString, size: usize) -> Demand {
        Demand { count: 1, ..Demand::endless(bot, target, size) }
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Faults {
    /// One call in so many is given up on at once, though it may still arrive.
    pub(crate) dropped: Option<u32>,
    pub(crate) not_sent: Option<u32>,
    /// Counts from the send, as most limiters do, and takes a dropped call for one that never left.
    pub(crate) naive: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Served {
    pub(crate) calls: u64,
    pub(crate) refused: u64,
    pub(crate) longest_wait: Duration,
    pub(crate) last_reply: Duration,
}

enum Event {
    Ask(usize),
    Arrive(Request, Option<usize>),
    Reply(usize, Response),
}

struct Worker {
    demand: Demand,
    asked_at: Duration,
    acquiring: Option<Acquiring>,
    permit: Option<Permit>,
}

struct Process {
    clock: ManualClock,
    limiter: Limiter,
}

pub(crate) struct World<E> {
    pub(crate) exchange: E,
    pub(crate) network: Network,
    pub(crate) faults: Faults,
    /// How far the venue's clock is ahead of ours, in milliseconds.
    pub(crate) skew: i64,
    /// Whatever arrives before this is counted only then.
    pub(crate) stalled_until: Duration,
    pub(crate) now: Duration,
    pub(crate) served: BTreeMap<String, Served>,
    pub(crate) random: fastrand::Rng,
    builder: Box<dyn Fn() -> LimiterBuilder>,
    store: Store,
    processes: Vec<Process>,
    workers: Vec<Worker>,
    events: BTreeMap<(Duration, u64), Event>,
    scheduled: u64,
    woken: (Sender<usize>, Receiver<usize>),
}

struct WorkerWaker(usize, Sender<usize>);

impl Wake for WorkerWaker {
    fn wake(self: Arc<Self>) {
        let _ = self.1.send(self.0);
    }
}

impl<E: Exchange> World<E> {
    /// One-way delays are 5 to 80 ms, with a rare stall of up to 2 s.
    pub(crate) fn new(seed: u64, exchange: E, builder: impl Fn() -> LimiterBuilder + 'static) -> World<E> {
        World {
            exchange,
            network: Network::new(seed, millis(5), millis(80)).stalls(500, secs(2)),
            faults: Faults::default(),
            skew: 300,
            stalled_until: Duration::ZERO,
            now: Duration::ZERO,
            served: BTreeMap::new(),
            random: fastrand::Rng::with_seed(seed),
            builder: Box::new(builder),
            store: Store::memory(),
            processes: Vec::new(),
            workers: Vec::new(),
            events: BTreeMap::new(),
            scheduled: 0,
            woken: channel(),
        }
    }

    pub(crate) fn add(&mut self, demand: Demand) {
        while self.processes.len() <= demand.process {
            self.processes.push(self.start_process());
        }
        self.served.entry(demand.bot.clone()).or_default();
        for _ in 0..demand.at_once {
            self.schedule(Duration::ZERO, Event::Ask(self.workers.len()));
            self.workers.push(Worker {
                demand: demand.clone(),
                asked_at: self.now,
                acquiring: None,
                permit: None,
            });
        }
    }

    fn start_process(&self) -> Process {
        let clock = ManualClock::new();
        clock.advance(self.now);
        Process { limiter: (self.builder)().store(self.store.clone()).clock(&clock).build().unwrap(), clock }
    }

    pub(crate) fn limiter(&self) -> &Limiter {
        &self.processes[0].limiter
    }

    /// Kills a process, so that its holds and claims are never heard of again, and starts it anew.
    pub(crate) fn crash(&mut self, process: usize) {
        let fresh = self.start_process();
        std::mem::forget(std::mem::replace(&mut self.processes[process], fresh));
        for id in 0..self.workers.len() {
            let worker = &mut self.workers[id];
            if worker.demand.process == process {
                std::mem::forget(worker.permit.take());
                if worker.acquiring.take().map(std::mem::forget).is_some() {
                    self.schedule(millis(1), Event::Ask(id));
                }
            }
        }
    }

    pub(crate) fn step_wall_clocks(&mut self, seconds: i64) {
        for process in &self.processes {
            let (wall, step) = (process.clock.now(), secs(seconds.unsigned_abs()));
            process.clock.set_wall_clock(if seconds < 0 { wall - step } else { wall + step });
        }
    }

    pub(crate) fn venue_now(&self) -> Duration {
        let start = ManualClock::new().now().duration_since(UNIX_EPOCH).unwrap();
        millis((start.as_millis() as i64 + self.skew) as u64) + self.now
    }

    pub(crate) fn stats(&mut self) -> Stats {
        self.exchange.advance(self.venue_now());
        self.exchange.stats()
    }

    /// The longest that a bot has waited for a permit, present waits included.
    pub(crate) fn longest_wait(&self, bot: &str) -> Duration {
        let waiting =
            self.workers.iter().filter(|worker| worker.demand.bot == bot && worker.acquiring.is_some());
        waiting.map(|worker| self.now - worker.asked_at).fold(self.served[bot].longest_wait, Duration::max)
    }

    pub(crate) fn run(&mut self, length: Duration) {
        let end = self.now + length;
        while self.now < end {
            while let Ok(id) = self.woken.1.try_recv() {
                self.poll(id);
            }
            let wakes =
                self.processes.iter().filter_map(|process| Some(self.now + process.clock.next_wake()?));
            let next = wakes.chain(self.events.keys().next().map(|(at, _)| *at)).fold(end, Duration::min);
            let step = next - std::mem::replace(&mut self.now, next);
            // No process is always the first to look at the store.
            let first = self.random.usize(..self.processes.len().max(1));
            let (before, after) = self.processes.split_at(first);
            after.iter().chain(before).for_each(|process| process.clock.advance(step));
            if let Some(due) = self.events.first_entry().filter(|event| event.key().0 <= next) {
                let event = due.remove();
                self.happen(event);
            }
        }
    }

    fn schedule(&mut self, after: Duration, event: Event) {
        self.scheduled += 1;
        self.events.insert((self.now + after, self.scheduled), event);
    }

    fn happen(&mut self, event: Event) {
        match event {
            Event::Ask(id) => self.ask(id),
            Event::Arrive(..) if self.now < self.stalled_until => {
                self.schedule(self.stalled_until - self.now, event)
            }
            Event::Arrive(request, id) => {
                let (reply, delay) = (self.exchange.handle(self.venue_now(), &request), self.network.delay());
                id.into_iter().for_each(|id| self.schedule(delay, Event::Reply(id, reply.clone())));
            }
            Event::Reply(id, reply) => {
                let worker = &mut self.workers[id];
                worker.permit.take().map(|permit| {
                    permit.finish(Reply::new(reply.status().as_u16(), reply.headers(), reply.body()))
                });
                let served = self.served.get_mut(&worker.demand.bot).unwrap();
                served.calls += u64::from(reply.status().is_success());
                served.last_reply = self.now;
                worker.demand.count -= 1;
                let rest = worker.demand.rest;
                if worker.demand.count > 0 {
                    self.schedule(rest, Event::Ask(id));
                }
            }
        }
    }

    fn ask(&mut self, id: usize) {
        let worker = &mut self.workers[id];
        let Demand { bot, process, target, priority, .. } = &worker.demand;
        let call = Call::get(target).bot(bot).max_wait(secs(3_600));
        let call = priority.iter().fold(call, |call, priority| call.priority(*priority));
        let limiter = self.processes[*process].limiter.clone();
        worker.asked_at = self.now;
        worker.acquiring = Some(Box::pin(async move { limiter.acquire(call).await }));
        self.poll(id);
    }

    fn poll(&mut self, id: usize) {
        let worker = &mut self.workers[id];
        let waker = Waker::from(Arc::new(WorkerWaker(id, self.woken.0.clone())));
        let Some(Poll::Ready(result)) =
            worker.acquiring.as_mut().map(|f| f.as_mut().poll(&mut Context::from_waker(&waker)))
        else {
            return;
        };
        worker.acquiring = None;
        let served = self.served.get_mut(&worker.demand.bot).unwrap();
        served.longest_wait = served.longest_wait.max(self.now - worker.asked_at);
        match result {
            Ok(permit) => self.send(id, permit),
            Err(error) => {
                served.refused += 1;
                self.schedule(error.retry_after().unwrap_or(secs(1)), Event::Ask(id));
            }
        }
    }

    fn send(&mut self, id: usize, permit: Permit) {
        let mut strikes = |one_in: Option<u32>| one_in.is_some_and(|n| self.random.u32(..n) == 0);
        let (not_sent, dropped) = (strikes(self.faults.not_sent), strikes(self.faults.dropped));
        if not_sent {
            permit.not_sent();
            return self.schedule(millis(10), Event::Ask(id));
        }
        match (dropped, self.faults.naive) {
            (true, true) => permit.not_sent(),
            (true, false) => drop(permit),
            (false, true) => drop(permit.finish(Reply::of(Verdict::Ok))),
            (false, false) => self.workers[id].permit = Some(permit),
        }
        let Demand { target, bot, .. } = &self.workers[id].demand;
        let request = http::Request::get(target).header("x-sim-bot", bot).body(Vec::new()).unwrap();
        let delay = self.network.delay();
        self.schedule(delay, Event::Arrive(request, Some(id).filter(|_| !dropped)));
        if dropped {
            self.schedule(millis(100), Event::Ask(id));
        }
    }
}

/// The share of the limit that the venue accepted, over its whole windows after the first `skipped`.
pub(crate) fn share_used(stats: &Stats, skipped: usize) -> f64 {
    let whole = &stats.windows[skipped..stats.windows.len() - 1];
    whole.iter().map(|window| window.used).sum::<u64>() as f64
        / whole.iter().map(|window| window.limit).sum::<u64>() as f64
}
