//! Fills a store's history with the usage and events of the last days, for the dashboard's tests and for benchmarks.
//!
//! `fill_history STORE BOTS VENUES DAYS [MINUTES]` runs real limiters on a clock that starts `DAYS` ago, and has every
//! bot call once each `MINUTES` (5 by default). Nothing is sent anywhere. The ledgers that it leaves are on that clock
//! too, so it must not be given a store that real bots use.

use std::error::Error;
use std::f64::consts::TAU;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tidegate::{Call, Limiter, ManualClock, Reply, Store, Verdict};

const USAGE: &str = "usage: fill_history STORE BOTS VENUES DAYS [MINUTES]";
const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(3_600);
const DAY: Duration = Duration::from_secs(86_400);
/// Calls are made late in a minute, when a fixed window has released most of its reserve.
const INTO_THE_MINUTE: Duration = Duration::from_secs(59);

/// A venue, a read, the pool that limits the read, and the route of an order.
const VENUES: [[&str; 4]; 6] = [
    ["binance", "/api/v3/depth?symbol=BTCUSDT", "weight", "/api/v3/order"],
    ["binance-usdm", "/fapi/v1/depth?symbol=BTCUSDT", "weight", "/fapi/v1/order"],
    ["bybit", "/v5/market/tickers", "ip", "/v5/order/create"],
    ["bitget", "/api/v2/spot/market/tickers", "ip", "/api/v2/spot/trade/place-order"],
    ["kucoin", "/api/v1/market/candles", "public", "/api/v1/hf/orders"],
    ["okx", "/api/v5/market/tickers", "public", "/api/v5/trade/order"],
];
const BOTS: [&str; 5] = ["scalper", "backfill", "grid-btc", "trend-follower", "mean-revert"];

/// A refusal by a venue: how long ago, at which of the venues, its verdict and its length.
type Incident = (Duration, usize, Verdict, Duration);

const INCIDENTS: [Incident; 3] = [
    (HOUR.saturating_mul(80), 0, Verdict::RateLimited, MINUTE),
    (HOUR.saturating_mul(15), 1, Verdict::RateLimited, Duration::from_secs(40)),
    (HOUR.saturating_mul(7), 0, Verdict::Banned, MINUTE.saturating_mul(18)),
];

type Failure = Box<dyn Error>;

struct Venue {
    limiter: Limiter,
    read: &'static str,
    pool: &'static str,
    limit: f64,
    order: &'static str,
}

fn main() -> Result<(), Failure> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (url, numbers) = arguments.split_first().ok_or(USAGE)?;
    let numbers: Vec<u32> =
        numbers.iter().map(|text| text.parse().or(Err(USAGE))).collect::<Result<_, _>>()?;
    let (bots, venues, days, step) = match numbers[..] {
        [bots, venues, days] => (bots, venues, days, MINUTE * 5),
        [bots, venues, days, minutes] if minutes > 0 => (bots, venues, days, MINUTE * minutes),
        _ => return Err(USAGE.into()),
    };
    let (store, clock, end) = (Store::open(url)?, ManualClock::new(), SystemTime::now());
    let start = end.duration_since(UNIX_EPOCH)?.checked_sub(DAY * days).ok_or("that is too many days")?;
    let start = UNIX_EPOCH + Duration::from_secs(start.as_secs().next_multiple_of(HOUR.as_secs()));
    clock.set_wall_clock(start);
    let rows = VENUES.get(..venues as usize).ok_or("there are only six venues")?;
    let venues: Vec<_> = rows.iter().map(|row| Venue::new(*row, &store, &clock)).collect::<Result<_, _>>()?;

    let mut random = fastrand::Rng::with_seed(1);
    for now in (0..).map(|round| start + INTO_THE_MINUTE + step * round).take_while(|now| *now < end) {
        clock.advance(now.duration_since(clock.now())?);
        let age = end.duration_since(now)?;
        for (at, venue) in venues.iter().enumerate() {
            let is_due = |(ago, of, ..): &&Incident| *of == at && (*ago..*ago + step).contains(&age);
            let incident = INCIDENTS.iter().find(is_due);
            let daily = (TAU * (age.div_duration_f64(DAY) + at as f64 / 7.0)).cos();
            venue.trade(bots, 0.36 + 0.16 * daily, incident, &mut random);
        }
    }
    Ok(())
}

impl Venue {
    fn new(row: [&'static str; 4], store: &Store, clock: &ManualClock) -> Result<Venue, Failure> {
        let [name, read, pool, order] = row;
        let limiter = Limiter::builder(name).store(store.clone()).clock(clock).build()?;
        let limit = limiter.snapshot()?.pool(pool).ok_or("the venue has no such pool")?.limit;
        Ok(Venue { limiter, read, pool, limit, order })
    }

    /// Each bot reads and places an order. Together the reads fill about `share` of the pool, the first bot's the most.
    fn trade(&self, bots: u32, share: f64, incident: Option<&Incident>, random: &mut fastrand::Rng) {
        let weights: f64 = (1..=bots).map(|rank| 1.0 / f64::from(rank)).sum();
        let mut used = 0.0;
        for bot in 0..bots {
            let part = share / weights / f64::from(bot + 1) * (0.75 + random.f64() / 2.0);
            let cost = (self.limit * part).ceil();
            used += cost;
            self.call(Call::get(self.read).cost(self.pool, cost), bot, Reply::of(Verdict::Ok));
            self.call(Call::post(self.order), bot, Reply::of(Verdict::Ok));
        }
        if let Some(&(.., verdict, length)) = incident {
            let burst = Call::get(self.read).cost(self.pool, (self.limit * 0.75 - used).max(1.0).floor());
            self.call(burst, 1 % bots.max(1), Reply::of(verdict).retry_after(length));
        }
        self.limiter.record_history();
    }

    /// A call that is refused, as during a ban, is a part of the history too.
    fn call(&self, call: Call, bot: u32, reply: Reply<'_>) {
        let name = BOTS.get(bot as usize).map_or_else(|| format!("bot-{}", bot + 1), ToString::to_string);
        if let Ok(permit) = self.limiter.try_acquire(call.account(&name).bot(&name)) {
            permit.finish(reply);
        }
    }
}
