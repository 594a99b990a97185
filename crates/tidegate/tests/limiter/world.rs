//! Bots, processes, a network and a simulated exchange, in virtual time.
//!
//! A bot's work is an async script with a [`Caller`]. The world polls each script when it is woken, carries what it
//! sends to the exchange, and jumps to the next moment at which anything happens.

mod batches;
mod caller;
mod demand;
mod process;
mod sim_call;
mod wire;
mod worker;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::{Duration, UNIX_EPOCH};

use tidegate::{Error, Limiter, LimiterBuilder, ManualClock, Store};
use tidegate_sim::{Exchange, Network, Stats, Streams};

pub(crate) use self::batches::BatchSender;
pub(crate) use self::caller::{CallFault, Caller, CallerStats, ErrorPages, Faults, Frontend};
pub(crate) use self::demand::{Demand, WaitStyle};
use self::process::Process;
pub(crate) use self::sim_call::SimCall;
use self::wire::{Inbound, Packet};
use self::worker::{Woken, Worker};
use crate::bench::{millis, secs};

enum Event {
    Wake(usize),
    Arrive(Packet),
    /// Delivered to a worker, unless it has been killed since this generation.
    Inbound(usize, u32, Inbound),
}

/// A simulator of a known type, or of any.
pub(crate) trait Simulator {
    fn exchange(&mut self) -> &mut dyn Exchange;
}

impl<E: Exchange> Simulator for E {
    fn exchange(&mut self) -> &mut dyn Exchange {
        self
    }
}

impl Simulator for dyn Exchange {
    fn exchange(&mut self) -> &mut dyn Exchange {
        self
    }
}

pub(crate) struct World<E: ?Sized> {
    pub(crate) exchange: Box<E>,
    pub(crate) network: Network,
    pub(crate) faults: Faults,
    /// A call that was given up on arrives within this time, as the venue's file assumes.
    pub(crate) arrival_bound: Duration,
    /// The same for every socket message, at a venue whose answers do not say which message they are for.
    pub(crate) message_bound: Option<Duration>,
    /// How far the venue's clock is ahead of ours, in milliseconds.
    pub(crate) skew: i64,
    /// How much faster it runs, in parts per million.
    pub(crate) drift: i64,
    /// Whatever arrives before this is counted only then.
    pub(crate) stalled_until: Duration,
    pub(crate) now: Duration,
    /// Each bot's statistics, as of the end of the last run.
    pub(crate) served: BTreeMap<String, CallerStats>,
    pub(crate) random: fastrand::Rng,
    /// Each process that starts opens the store with this.
    pub(crate) open_store: Box<dyn Fn() -> Result<Store, Error>>,
    builder: Box<dyn Fn() -> LimiterBuilder>,
    streams: Option<Streams>,
    /// What the wall clocks read at the start, allowing for their latest step.
    epoch: Duration,
    true_epoch: Duration,
    workers: Vec<Worker>,
    processes: Vec<Process>,
    events: BTreeMap<(Duration, u64), Event>,
    scheduled: u64,
    woken: Woken,
}

impl<E: Exchange> World<E> {
    pub(crate) fn new(seed: u64, exchange: E, builder: impl Fn() -> LimiterBuilder + 'static) -> World<E> {
        World::boxed(seed, Box::new(exchange), Box::new(builder))
    }
}

impl<E: Simulator + ?Sized> World<E> {
    /// The store is in memory. One-way delays are 5 to 80 ms, with a rare stall of up to 2 s.
    pub(crate) fn boxed(
        seed: u64,
        mut exchange: Box<E>,
        builder: Box<dyn Fn() -> LimiterBuilder>,
    ) -> World<E> {
        let (store, epoch) = (Store::memory(), ManualClock::new().now().duration_since(UNIX_EPOCH).unwrap());
        World {
            streams: Streams::of(E::exchange(&mut exchange)),
            exchange,
            network: Network::new(seed, millis(5), millis(80)).stalls(500, secs(2)),
            faults: Faults::default(),
            arrival_bound: secs(5),
            message_bound: None,
            skew: 300,
            drift: 0,
            stalled_until: Duration::ZERO,
            now: Duration::ZERO,
            served: BTreeMap::new(),
            random: fastrand::Rng::with_seed(seed),
            open_store: Box::new(move || Ok(store.clone())),
            builder,
            epoch,
            true_epoch: epoch,
            workers: Vec::new(),
            processes: Vec::new(),
            events: BTreeMap::new(),
            scheduled: 0,
            woken: Woken::default(),
        }
    }

    pub(crate) fn add(&mut self, demand: Demand) {
        for _ in 0..demand.at_once {
            let (demand, left) = (demand.clone(), Rc::new(demand.count.into()));
            self.spawn(demand.process, &demand.bot.clone(), move |caller| {
                demand.clone().ask(caller, Rc::clone(&left))
            });
        }
    }

    /// Runs a script in a process, and again from its start after each crash.
    pub(crate) fn spawn<F: Future<Output = ()> + 'static>(
        &mut self,
        process: usize,
        bot: &str,
        script: impl Fn(Caller) -> F + 'static,
    ) {
        while self.processes.len() <= process {
            self.processes.push(Process::default());
            self.start(self.processes.len() - 1);
        }
        let (id, script) = (self.workers.len(), Box::new(move |caller| Box::pin(script(caller)) as _));
        self.workers.push(Worker::new(process, bot, script, self.woken.waker(id), self.random.fork()));
        self.schedule(Duration::ZERO, Event::Wake(id));
    }

    pub(crate) fn limiter(&self) -> &Limiter {
        &self.processes[0].running.as_ref().unwrap().limiter
    }

    /// Kills a process, so that it never releases its holds and claims, and starts it anew.
    pub(crate) fn crash(&mut self, process: usize) {
        self.processes[process].kill();
        for id in 0..self.workers.len() {
            if self.workers[id].process == process {
                self.workers[id].kill();
                self.schedule(millis(1), Event::Wake(id));
            }
        }
        self.start(process);
    }

    /// Stops a process's bots wherever they are, as a blocked event loop does, unless they are stopped already.
    /// Its limiter goes on giving them permits.
    pub(crate) fn stall(&mut self, process: usize, length: Duration) {
        let until = &mut self.processes[process].stalled_until;
        if *until < self.now {
            *until = self.now + length;
        }
    }

    /// Steps the wall clocks, so that they are this many seconds ahead of the true time.
    pub(crate) fn set_wall_clocks(&mut self, seconds: i64) {
        self.epoch = secs(self.true_epoch.as_secs().strict_add_signed(seconds));
        for process in &mut self.processes {
            process.set_wall_clock(self.epoch);
        }
    }

    /// Ends every script in an orderly way.
    pub(crate) fn stop_scripts(&mut self) {
        self.workers.iter_mut().for_each(Worker::stop);
        for process in &mut self.processes {
            process.note_wake();
        }
    }

    pub(crate) fn venue_now(&self) -> Duration {
        let ahead = self.skew * 1_000 + self.now.as_millis() as i64 * self.drift / 1_000;
        let (now, by) = (self.true_epoch + self.now, Duration::from_micros(ahead.unsigned_abs()));
        if ahead < 0 { now - by } else { now + by }
    }

    pub(crate) fn stats(&mut self) -> Stats {
        let (now, streams) =
            (self.venue_now(), self.streams.as_ref().map(Streams::stats).unwrap_or_default());
        let exchange = E::exchange(&mut self.exchange);
        exchange.advance(now);
        Stats { streams, ..exchange.stats() }
    }

    /// Each script's bot and its statistics.
    pub(crate) fn callers(&self) -> impl Iterator<Item = (&str, CallerStats)> {
        self.workers.iter().map(|worker| (worker.bot.as_str(), worker.served(self.now)))
    }

    pub(crate) fn run(&mut self, length: Duration) {
        let end = self.now + length;
        loop {
            while let Some(id) = self.woken.next() {
                self.poll(id);
            }
            let event_at = self.events.first_key_value().map_or(Duration::MAX, |((at, _), _)| *at);
            // No process is always the first to look at the store.
            let count = self.processes.len().max(1);
            let first = self.random.usize(..count);
            let due = |at: usize| Some((self.processes.get(at % count)?.wake_at?, at));
            match (first..first + count).filter_map(due).min().filter(|(at, _)| *at <= event_at.min(end)) {
                Some((at, process)) => {
                    self.now = at;
                    self.processes[process % count].catch_up(at);
                    self.processes[process % count].note_wake();
                }
                None if event_at <= end => self.take_event(),
                None => break,
            }
        }
        self.now = end;
        for process in &mut self.processes {
            process.catch_up(end);
        }
        let mut served = BTreeMap::<String, CallerStats>::new();
        for (bot, one) in self.callers() {
            served.entry(bot.to_owned()).or_default().add(&one);
        }
        self.served = served;
    }

    fn schedule(&mut self, after: Duration, event: Event) {
        self.scheduled += 1;
        self.events.insert((self.now + after, self.scheduled), event);
    }

    fn take_event(&mut self) {
        let ((at, _), event) = self.events.pop_first().unwrap();
        self.now = at;
        match event {
            Event::Wake(id) => self.poll(id),
            Event::Arrive(packet) => self.arrive(packet),
            Event::Inbound(id, generation, inbound) => {
                self.workers[id].deliver(generation, inbound);
                self.poll(id);
            }
        }
    }

    /// A process cannot start while its store is out of reach.
    fn start(&mut self, process: usize) {
        if let Ok(store) = (self.open_store)() {
            self.processes[process].start((self.builder)(), store, self.now, self.epoch);
        }
    }

    fn poll(&mut self, id: usize) {
        let at = self.workers[id].process;
        if self.processes[at].running.is_none() {
            self.start(at);
        }
        let (process, now) = (&mut self.processes[at], self.now);
        process.catch_up(now);
        let Some(running) = process.running.as_ref().filter(|_| process.stalled_until <= now) else {
            let wait = process.stalled_until.saturating_sub(now);
            return self.schedule(if wait.is_zero() { secs(1) } else { wait }, Event::Wake(id));
        };
        let (alarm, outbound) = self.workers[id].poll(running, now, self.faults);
        process.note_wake();
        if let Some(at) = alarm {
            self.schedule(at - now, Event::Wake(id));
        }
        if let Some(outbound) = outbound {
            self.send(id, outbound);
        }
    }
}

/// The share of the limit that the venue accepted, over its whole windows after the first `skipped`.
pub(crate) fn share_used(stats: &Stats, skipped: usize) -> f64 {
    let whole = &stats.windows[skipped..stats.windows.len() - 1];
    whole.iter().map(|window| window.used).sum::<u64>() as f64
        / whole.iter().map(|window| window.limit).sum::<u64>() as f64
}
