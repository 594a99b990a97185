//! Derives a whole run from a seed: its venue, store, processes, network and bots.

use std::rc::Rc;
use std::time::Duration;

use fastrand::Rng;
use tidegate::{Config, Limiter, LimiterBuilder, Priority};
use tidegate_sim::{Exchange, Limit, Network, Shape, VenueOptions, simulators};

use super::exiting_bot::{ExitViolations, keep_exiting};
use super::scripts::{TradingBot, subscribe};
use super::trader::{retry_blindly, trade};
use super::workloads::{Bots, OWN_API, Trading, VENUES, Workload, time_per_turn};
use crate::bench::{millis, secs};
use crate::simulations::own_api;
use crate::stores::failing::StoreKind::{self, Memory, Redis, Sqlite};
use crate::world::{BatchSender, Demand, SimCall, WaitStyle, World};

/// Seeds from this one on go round all the built-in venues, with ordinary calls. Those below it go round some of them
/// and then the shapes of an API of one's own, with prepared calls too.
pub(super) const FIRST_ORDINARY_SEED: u64 = 1_000;
/// How many built-in venues the lower seeds go round.
const MIXED_VENUES: usize = 9;
const ROUND: u64 = MIXED_VENUES as u64 + 3;
/// The first rounds are short, and there is one on each store.
const SHORT_SEEDS: u64 = 3 * ROUND;
/// The store of each round, in a cycle.
const STORES: [StoreKind; 9] = [Memory, Sqlite, Redis, Memory, Sqlite, Memory, Sqlite, Memory, Redis];
/// The same for the seeds with ordinary calls.
const ORDINARY_STORES: [StoreKind; 12] =
    [Memory, Sqlite, Memory, Redis, Memory, Sqlite, Memory, Memory, Memory, Sqlite, Memory, Memory];
const KEYS: [&str; 2] = ["ann", "bob"];
const COINS: [&str; 2] = ["ETH", "BNB"];

/// A mistake to make on purpose, which shows that a check can fail.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Control {
    CountsFromTheSend,
    RetriesBlindly,
    RanksExitsLast,
    /// One heavy caller and several light ones join in, and all wait in this style.
    HeavyAndLightCallers(WaitStyle),
}

pub(super) struct Plan {
    pub(super) seed: u64,
    pub(super) workload: &'static Workload,
    pub(super) store: StoreKind,
    pub(super) processes: usize,
    /// How long faults are injected for.
    pub(super) length: Duration,
    /// Each caller must have been served within this time after the faults end.
    pub(super) longest_recovery: Duration,
    pub(super) control: Option<Control>,
}

impl Plan {
    pub(super) fn of(seed: u64) -> Plan {
        let (workload, store) = match seed.checked_sub(FIRST_ORDINARY_SEED).map(|number| number as usize) {
            Some(number) => (
                &VENUES[number % VENUES.len()],
                ORDINARY_STORES[number / VENUES.len() % ORDINARY_STORES.len()],
            ),
            None => (
                VENUES[..MIXED_VENUES].get((seed % ROUND) as usize).unwrap_or(&OWN_API),
                STORES[(seed / ROUND) as usize % STORES.len()],
            ),
        };
        let seconds = match (seed < SHORT_SEEDS, store) {
            (true, Memory) => 65,
            (true, _) => 6,
            (false, Memory) => workload.minutes * 60,
            (false, Sqlite) => 90,
            (false, Redis) => 20,
        };
        let processes = Rng::with_seed(!seed).usize(if store == Memory { 1..=4 } else { 2..=3 });
        // A trader may first have to wait until a look-up can prove its last order absent.
        let longest_recovery = workload.longest_wait + secs(300);
        Plan { seed, workload, store, processes, length: secs(seconds), longest_recovery, control: None }
    }

    pub(super) fn world(&self) -> World<dyn Exchange> {
        let mut random = Rng::with_seed(self.seed.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let (exchange, builder) = self.venue(&mut random);
        let mut world = World::boxed(self.seed, exchange, builder);
        let (least, most) = random.choice([(1, 5), (5, 80), (5, 80), (100, 300)]).unwrap();
        world.network =
            Network::new(self.seed, millis(least), millis(most)).stalls(random.u32(200..5_000), secs(2));
        (world.skew, world.drift) = (random.i64(-2_000..2_000), random.i64(-400..400));
        match self.workload.venue {
            "bingx" => world.arrival_bound = secs(2),
            "coinbase" => world.message_bound = Some(millis(250)),
            _ => {}
        }
        world.faults.one_in = Some(random.u32(50..2_000));
        world.faults.naive = self.control == Some(Control::CountsFromTheSend);
        world
    }

    /// The factor by which the made-up API's limit is multiplied. A batch needs room for hundreds of calls.
    fn scale(&self) -> u64 {
        match (self.workload.trading, self.store) {
            (None, Memory) if self.seed < SHORT_SEEDS => 1 + self.seed % 2 * 9,
            (None, Sqlite) if self.seed < SHORT_SEEDS => 30,
            (None, Memory | Sqlite) => Rng::with_seed(self.seed).choice([1, 10, 300, 300, 300, 300]).unwrap(),
            // Each admission on Redis is a real round trip.
            (None, Redis) => 10,
            _ => 1,
        }
    }

    fn venue(&self, random: &mut Rng) -> (Box<dyn Exchange>, Box<dyn Fn() -> LimiterBuilder>) {
        let (name, shape) = (self.workload.venue, random.choice([Shape::Fixed, Shape::Sliding]).unwrap());
        let tiers: &[&str] = match name {
            "bybit" => &["default", "vip2"],
            "bitget" => &["default", "pro1"],
            "kraken" => &["starter", "intermediate", "pro"],
            "kucoin" | "kucoin-futures" => &["default", "vip5"],
            _ => &["default"],
        };
        let tier = *random.choice(tiers).unwrap();
        let Some(simulator) = simulators().find(|simulator| simulator.name == name) else {
            let size = self.scale();
            let limit = match self.seed % 3 {
                0 => Limit::Fixed { limit: 300 * size, period: secs(10) },
                1 => Limit::Sliding { limit: 60 * size, period: secs(2) },
                _ => Limit::Bucket { capacity: 20 * size, refill: 30 * size, period: secs(1) },
            };
            let (exchange, builder) = own_api(limit, random.bool());
            return (Box::new(exchange), Box::new(builder));
        };
        let options = VenueOptions {
            shape,
            tier: (tier != "default").then(|| tier.to_owned()),
            ..VenueOptions::default()
        };
        let exchange = (simulator.build)(&options).unwrap();
        let setting =
            if tier == "default" { String::new() } else { format!("venues.{name}.tier = '{tier}'") };
        let config = Config::parse(&setting).unwrap();
        (exchange, Box::new(move || Limiter::builder(name).config(&config)))
    }

    /// Returns the bots whose callers must each be served, and the time that their turns at a scarce route take.
    pub(super) fn add_bots(&self, world: &mut World<dyn Exchange>) -> (Vec<String>, Duration) {
        let mut turns = Duration::ZERO;
        let (mut random, mut must_be_served) = (world.random.fork(), Vec::new());
        for number in 0..self.processes {
            let (bot, batches) = (format!("batcher{number}"), self.batches(number, &mut random));
            world.spawn(number, &bot, move |caller| batches.clone().run(caller));
            must_be_served.push(bot);
        }
        for number in 0..random.usize(2..=6) {
            let demand = self.reader(number, &mut random);
            must_be_served.extend((demand.wait_style == WaitStyle::Queue).then(|| demand.bot.clone()));
            turns += time_per_turn(&demand.line) * demand.at_once as u32;
            world.add(demand);
        }
        if let Some(Control::HeavyAndLightCallers(wait_style)) = self.control {
            world.add(Demand { wait_style, ..Demand::endless("light", "/read", 8) });
            world.add(Demand { wait_style, ..Demand::endless("heavy", "/read?cost=20", 1) });
            must_be_served.push("heavy".to_owned());
        }
        if let Some(trading) = self.workload.trading {
            must_be_served.extend(self.add_trading_bots(world, trading, &mut random));
        }
        (must_be_served, turns)
    }

    /// The exiting bot has a process of its own, which is never stalled, so that Tidegate alone causes its waits.
    pub(super) fn add_exiting_bot(&self, world: &mut World<dyn Exchange>) -> ExitViolations {
        let violations = ExitViolations::default();
        if let Some(trading) = self.workload.trading {
            let priority = (self.control == Some(Control::RanksExitsLast)).then_some(Priority::History);
            let violations = Rc::clone(&violations);
            world.spawn(self.processes, "exiter", move |caller| {
                keep_exiting(caller, trading, priority, Rc::clone(&violations))
            });
        }
        violations
    }

    fn batches(&self, number: usize, random: &mut Rng) -> BatchSender {
        let line = random
            .choice(&self.workload.public[..self.workload.public.len().min(3)])
            .unwrap()
            .replace("{coin}", COINS[0]);
        let (is_own, is_prepared) = (self.workload.trading.is_none(), self.seed < FIRST_ORDINARY_SEED);
        BatchSender {
            sim_call: SimCall::new(&format!("batcher{number}"), &line, None),
            size: if self.is_slow() { 2 } else { random.usize(1..=20) * self.scale() as usize },
            is_prepared,
            has_fast_path: self.store == Memory,
            reports_verdict_only: is_prepared && random.u8(..4) < if is_own { 3 } else { 1 },
            rest: if self.is_slow() { secs(1) } else { millis(random.choice([0, 0, 500]).unwrap()) },
        }
    }

    /// Kraken allows few calls, and Kraken Futures would answer its public ones at any rate.
    fn is_slow(&self) -> bool {
        self.workload.venue.starts_with("kraken")
    }

    /// The first reader never rests.
    fn reader(&self, number: usize, random: &mut Rng) -> Demand {
        let Workload { public, private, .. } = self.workload;
        let at = random.usize(..public.len() + private.len());
        let line = public.get(at).unwrap_or_else(|| &private[at - public.len()]);
        let line = line.replace("{coin}", random.choice(COINS).unwrap());
        let (rest, wait_style) = match if number == 0 { 0 } else { random.u8(..10) } {
            0..6 => (Duration::ZERO, WaitStyle::Queue),
            6..8 => (millis(random.u64(..3_000)), WaitStyle::Queue),
            8 => (millis(100), WaitStyle::ShortWait(millis(random.u64(..3_000)))),
            _ => (millis(100), WaitStyle::Abandon(secs(3))),
        };
        let is_slow = self.is_slow();
        Demand {
            process: number % self.processes,
            key: random.choice(KEYS).filter(|_| at >= public.len()),
            priority: random
                .choice([Priority::Account, Priority::Market, Priority::History])
                .filter(|_| random.bool()),
            rest: rest.max(if is_slow { millis(100) } else { Duration::ZERO }),
            wait_style,
            ..Demand::endless(
                format!("reader{number}"),
                line,
                random.usize(if is_slow { 1..=2 } else { 1..=8 }),
            )
        }
    }

    fn add_trading_bots(
        &self,
        world: &mut World<dyn Exchange>,
        trading: Trading,
        random: &mut Rng,
    ) -> Vec<String> {
        let mut must_be_served = Vec::new();
        for number in (0..random.usize(1..=3)).filter(|_| trading.bots >= Bots::Makers) {
            let (key, coin) = (random.choice(KEYS).unwrap(), random.choice(COINS).unwrap());
            let bot = TradingBot { bot: format!("maker{number}"), key, coin, trading };
            let (holds_for, quotes) = (millis(random.choice([100, 3_000, 60_000]).unwrap()), Rc::default());
            must_be_served.push(bot.bot.clone());
            world.spawn(random.usize(..self.processes), &bot.bot.clone(), move |caller| {
                bot.clone().quote(caller, holds_for, Rc::clone(&quotes))
            });
        }
        if (random.u8(..3) == 0 || trading.bots == Bots::Takers)
            && let Some(line) = random.choice(trading.market_orders)
        {
            let line = line.replace("{coin}", COINS[0]);
            let demand = Demand::endless("taker", line, if trading.rest < secs(1) { 8 } else { 1 });
            world.add(Demand { key: Some(KEYS[0]), rest: trading.rest, ..demand });
            must_be_served.push("taker".to_owned());
        }
        let (signal, is_blind) = (Rc::default(), self.control == Some(Control::RetriesBlindly));
        for number in (0..2).filter(|_| trading.bots == Bots::Orders) {
            let bot = TradingBot { bot: "trader".to_owned(), key: "tom", coin: COINS[0], trading };
            let signal = Rc::clone(&signal);
            world.spawn(number % self.processes, "trader", move |caller| {
                let (bot, signal) = (bot.clone(), Rc::clone(&signal));
                async move {
                    if is_blind {
                        retry_blindly(bot, caller, signal).await
                    } else {
                        trade(bot, caller, signal).await
                    }
                }
            });
        }
        must_be_served.push("trader".to_owned());
        // Where messages have no limit, they would take most of a long run's time.
        let has_sockets = self.seed < FIRST_ORDINARY_SEED || self.seed.is_multiple_of(5);
        for _ in 0..random.usize(..3) {
            let Some(stream) = trading.stream.filter(|_| has_sockets) else { break };
            let max_topics = random.choice([2, 40]).unwrap();
            world.spawn(random.usize(..self.processes), "subscriber", move |caller| {
                subscribe(caller, stream, max_topics)
            });
        }
        must_be_served
    }
}
