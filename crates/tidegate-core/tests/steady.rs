//! The work that an engine does while very many calls wait and nothing else happens. Time is virtual.
#![allow(clippy::unwrap_used)]

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tidegate_core::scheduler::{Ending, Engine, Grant};
use tidegate_core::{Call, Config, Defaults, Key, Ledger, Now, Reply, Time, UnixTime, VENUE_KEY, Venue};

/// An hour, at whose start fixed windows begin.
const START: Time = Time(1_800_000_000_000_000);

/// What some steps took. An engine names the records of each lane that it tries, so `named` counts those lanes too.
#[derive(Clone, Copy, Debug, Default)]
struct Work {
    steps: usize,
    named: usize,
    written: usize,
}

/// One engine on a store that, like SQLite, loads only the records that a step names and writes those that changed.
struct Rig {
    venue: Arc<Venue>,
    engine: Engine<()>,
    ledger: Ledger,
    records: HashMap<Key, Vec<u8>>,
    now: Time,
    wake: Option<Time>,
    grants: Vec<Grant>,
    work: Work,
}

impl Rig {
    /// `scarce` defines the pool that every call needs. The first call spends all of it, and gets `status` in reply.
    fn spent(scarce: &str, status: u16) -> Rig {
        let config = format!(
            "[venues.api.pools]
             scarce = {{ limit = 10, period = '1h', {scarce} }}
             roomy = {{ limit = 10, period = '1h', per_field = 'symbol' }}
             [venues.api.routes]
             'GET /' = {{ priority = 'market', cost = {{ scarce = 10, roomy = 1 }} }}"
        );
        let config = Config::parse("tidegate.toml", config.as_bytes(), &|_| unreachable!()).unwrap();
        let mut rig = Rig {
            venue: Arc::new(config.venue("api").unwrap()),
            engine: Engine::new(1, 10_000),
            ledger: Ledger::default(),
            records: HashMap::new(),
            now: START,
            wake: None,
            grants: Vec::new(),
            work: Work::default(),
        };
        rig.engine.batch_activity();
        rig.submit(0, Call::get("/"));
        rig.step();
        let (grant, headers) = (rig.grants.pop().unwrap(), http::HeaderMap::new());
        let reply = Reply::new(status, &headers, "").retry_after(Duration::from_secs(3_000));
        let (_, reply) = grant.quote().read(&reply, UnixTime(START.0));
        rig.engine.end(grant.ended(Ending::Replied(reply), START));
        rig
    }

    fn submit(&mut self, ticket: u64, call: Call) {
        let quote = self.venue.quote(&call.max_wait(Duration::from_secs(7_200)), &Defaults::default());
        self.engine.submit(ticket, Arc::new(quote.unwrap()), self.now, ());
    }

    fn step(&mut self) {
        let keys: Vec<Key> = self.engine.keys().chain([VENUE_KEY]).collect();
        for key in &keys {
            self.ledger.load(*key, self.records.get(key).map(Vec::as_slice)).unwrap();
        }
        self.wake = self.engine.step(&mut self.ledger, Now { time: self.now, wall: UnixTime(self.now.0) });
        for key in &keys {
            let Some(record) = self.ledger.save(*key, self.now) else { continue };
            let before = self.records.insert(*key, record.bytes.clone());
            self.work.written += usize::from(before != Some(record.bytes));
        }
        self.work.steps += 1;
        self.work.named += keys.len();
        self.engine.commit(|(), decision| self.grants.push(decision.unwrap()));
    }

    fn run(&mut self, seconds: u64) -> Work {
        let end = self.now + Duration::from_secs(seconds).into();
        while let Some(wake) = self.wake.filter(|wake| *wake <= end) {
            self.now = wake;
            self.step();
        }
        self.now = end;
        std::mem::take(&mut self.work)
    }

    /// Queues so many calls, and lets them settle in.
    fn with_waiters(mut self, count: u64, call: fn(u64) -> Call) -> Rig {
        for ticket in 1..=count {
            self.submit(ticket, call(ticket));
        }
        self.step();
        self.run(1);
        self
    }
}

fn of_its_own_bot(number: u64) -> Call {
    Call::get("/").bot(format!("bot-{number}"))
}

fn for_its_own_instrument(number: u64) -> Call {
    Call::get(format!("/?symbol=S{number}"))
}

#[test]
fn a_second_at_rest_takes_a_few_steps_and_records_however_many_lanes_wait() {
    let shapes = ["shape = 'sliding'", "shape = 'fixed'", "shape = 'bucket', refill = 7"];
    for (shape, status) in shapes.map(|shape| (shape, 200)).into_iter().chain([(shapes[0], 429)]) {
        for call in [of_its_own_bot, for_its_own_instrument] {
            let mut rig = Rig::spent(shape, status).with_waiters(1_500, call);
            let work = rig.run(10);
            assert!(
                work.steps <= 30 && work.named <= 200 && work.written <= 60,
                "{shape}, {status}: {work:?}"
            );
            let now = Now { time: rig.now, wall: UnixTime(rig.now.0) };
            let snapshot = rig.ledger.snapshot("api", None, now);
            assert_eq!((snapshot.waiting, snapshot.queues.is_empty()), (1_500, false));
        }
    }
}

#[test]
fn the_full_passes_that_remain_take_no_more_work_in_all_with_more_lanes() {
    for lanes in [200, 2_000] {
        let work = Rig::spent("shape = 'sliding'", 200).with_waiters(lanes, for_its_own_instrument).run(40);
        assert!((100..250).contains(&(work.named / 40)), "{lanes} lanes: {work:?}");
    }
}
