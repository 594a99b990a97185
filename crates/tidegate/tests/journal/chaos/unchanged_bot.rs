//! Seeded runs of a bot that knows nothing of Tidegate. After any failure it orders again, with a new client id and a
//! slightly different size. Its hook, or its gateway, is played here by the order watch's own rules, in virtual time.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tidegate::Call;
use tidegate_core::Span;
use tidegate_core::journal::{Delivery, Placement, SearchPlan};

use super::{OPERATIONS_PER_SEED, seeds};
use crate::watch_rig::{Journal, START_MS, lost, spot};

/// All times are milliseconds since the start.
const LIFETIME: i64 = 10_000;
const LONGEST_LAG: f64 = 40_000.0;
const LONGEST_BLIP: f64 = 60_000.0;
const ROUND_TRIP: i64 = 100;

/// What happens to one try. It depends only on the seed, so the runs with and without Tidegate meet the same faults.
#[derive(Clone, Copy)]
struct Try {
    /// How long the request takes to reach the venue, if it ever does.
    transit: Option<i64>,
    is_answered: bool,
    /// For how long look-ups miss the order once it has arrived, and for how long after the send they fail.
    lag: i64,
    blip: i64,
    /// How long after the send the process is killed, if it is still searching then.
    crash: Option<i64>,
}

impl Try {
    fn draw(seed: u64, order: usize, number: u64) -> Try {
        let mut dice = fastrand::Rng::with_seed(seed << 32 | (order as u64) << 16 | number);
        let (transit, is_answered) = match dice.u8(..10) {
            0 => (None, false),
            1 => (Some(0), false),
            2 => (Some(dice.i64(0..2 * LIFETIME)).filter(|late| *late <= LIFETIME), false),
            _ => (Some(0), true),
        };
        // Most lags and blips are short.
        let [lag, blip] = [LONGEST_LAG, LONGEST_BLIP].map(|longest| (longest * dice.f64().powi(6)) as i64);
        Try { transit, is_answered, lag, blip, crash: (dice.u8(..20) == 0).then(|| dice.i64(0..15_000)) }
    }

    fn recovers_before_expiry(self) -> bool {
        self.crash.is_none()
            && self.transit.is_none_or(|transit| (transit + self.lag).max(self.blip) < LIFETIME)
    }
}

#[derive(Default)]
struct World {
    journal: Journal,
    /// Each order at the venue: its client id, when it arrived, and from when look-ups show it.
    orders: Vec<(String, i64, i64)>,
    look_ups_fail_until: i64,
    given_to_bot: BTreeSet<String>,
    reported: BTreeSet<String>,
}

impl World {
    fn now(&self) -> i64 {
        self.journal.seconds * 1_000 + self.journal.fraction.0 / 1_000
    }

    /// Lets time pass, with a round of the background search at each whole second.
    fn wait(&mut self, millis: i64) {
        let end = self.now() + millis;
        while self.journal.seconds < end / 1_000 {
            (self.journal.seconds, self.journal.fraction) = (self.journal.seconds + 1, Span(0));
            for doubt in self.journal.doubts() {
                let id = doubt.order().client_id.clone().unwrap();
                self.reported.extend(doubt.orphan_notice().map(|_| id.clone()));
                if doubt.is_search_due(false)
                    && self.journal.run(|txn| doubt.claim_search(txn, false))
                    && let Some(found) = self.look_up(&id)
                {
                    let call = Call::get(format!("/api/v3/order?symbol=BTCUSDT&origClientOrderId={id}"));
                    let (status, body) = match found {
                        Some(at) => {
                            (200, json!({ "orderId": at, "clientOrderId": id, "time": START_MS + at }))
                        }
                        None => (400, json!({ "code": -2013, "msg": "Order does not exist." })),
                    };
                    self.journal.read_reply(call.bot("tidegate-search"), status, &body.to_string());
                }
            }
        }
        self.journal.fraction = Span(end % 1_000 * 1_000);
    }

    /// When the order arrived, if it is shown. `None` if the look-up fails.
    fn look_up(&self, id: &str) -> Option<Option<i64>> {
        let shown = self.orders.iter().find(|(known, _, from)| known == id && *from <= self.now());
        (self.look_ups_fail_until <= self.now()).then(|| shown.map(|(_, arrived, _)| *arrived))
    }

    /// One call of `create_order`. Returns whether the bot got its order.
    fn create_order(&mut self, id: &str, size: u64, faults: Try) -> bool {
        let began = self.now();
        let fields = format!("newClientOrderId={id}&quantity=1.{size:04}&recvWindow={LIFETIME}");
        let order = spot(&format!("{fields}&timestamp={}", START_MS + began));
        assert!(!self.journal.holds(&order));
        let sent = self.journal.enter(&order);
        self.orders.extend(
            faults.transit.map(|transit| (id.to_owned(), began + transit, began + transit + faults.lag)),
        );
        self.wait(ROUND_TRIP);
        if !faults.is_answered {
            self.look_ups_fail_until = began + faults.blip;
            self.journal.learn(&sent, &lost());
        }
        let is_given = faults.is_answered
            || self.search(id, &order, began, faults, |world| world.journal.learn(&sent, &Delivery::Awaited));
        if is_given {
            self.journal.learn(&sent, &Delivery::Placed);
            self.given_to_bot.insert(id.to_owned());
        }
        is_given
    }

    fn search(
        &mut self,
        id: &str,
        order: &Placement,
        began: i64,
        faults: Try,
        heartbeat: impl Fn(&mut World),
    ) -> bool {
        let (mut plan, mut was_answered) = (SearchPlan::until_expiry(order, false), true);
        while let Some(round) = plan.next_round(Span((self.now() - began) * 1_000), was_answered) {
            heartbeat(self);
            self.wait(round.pause.0 / 1_000 + ROUND_TRIP);
            if faults.crash.is_some_and(|crash| began + crash < self.now()) {
                return false;
            }
            match self.look_up(id) {
                Some(Some(_)) => return true,
                answer => was_answered = answer.is_some(),
            }
        }
        false
    }
}

#[derive(Debug, Default)]
struct Totals {
    duplicates_without: usize,
    duplicates: usize,
    duplicates_though_recovered: usize,
    orphans: usize,
}

fn run(seed: u64, totals: &mut Totals) {
    let mut world = World::default();
    for order in 0..OPERATIONS_PER_SEED {
        let tries = || (0..).map(move |number| (number, Try::draw(seed, order, number)));
        totals.duplicates_without += tries()
            .take_while(|(_, faults)| !faults.is_answered)
            .filter(|(_, faults)| faults.transit.is_some())
            .count();
        for (number, faults) in tries() {
            if world.create_order(&format!("o{order}-{number}"), order as u64 * 100 + number, faults) {
                break;
            }
            totals.duplicates += usize::from(faults.transit.is_some());
            totals.duplicates_though_recovered +=
                usize::from(faults.transit.is_some() && faults.recovers_before_expiry());
            world.wait(1_000);
        }
    }
    world.wait(200_000);

    // Every order that the bot was not given is reported and listed as an orphan, and nothing else is.
    let ids = world.orders.iter().map(|(id, ..)| id.clone());
    let unknown: BTreeSet<_> = ids.filter(|id| !world.given_to_bot.contains(id)).collect();
    let listed: BTreeSet<_> = world.journal.entries().into_iter().collect();
    assert_eq!(listed, unknown.iter().map(|id| (id.clone(), "orphan")).collect(), "seed {seed}");
    assert_eq!(world.reported, unknown, "seed {seed}");
    totals.orphans += unknown.len();
}

#[test]
fn no_duplicate_if_look_ups_recover_before_the_expiry_and_every_other_one_is_an_orphan() {
    let mut totals = Totals::default();
    for seed in 0..seeds() {
        run(seed, &mut totals);
    }
    println!("{} orders of an unchanged bot: {totals:?}", seeds() as usize * OPERATIONS_PER_SEED);
    assert_eq!((totals.duplicates_though_recovered, totals.orphans), (0, totals.duplicates));
    assert!(0 < totals.duplicates && totals.duplicates < totals.duplicates_without / 2, "{totals:?}");
}

/// A gateway cannot search. Its bot gives every second order no client id, and now and then lists its orders or fills.
#[test]
fn at_a_gateway_the_bots_own_lists_show_every_order_that_it_was_not_given() {
    for seed in 0..seeds() {
        let (mut journal, mut dice) = (Journal::default(), fastrand::Rng::with_seed(seed));
        // Each row comes with the second from which lists show it.
        let (mut rows, mut expected) = (Vec::<(i64, Value)>::new(), Vec::new());
        let list = |journal: &mut Journal, rows: &[(i64, Value)], as_fills: bool| {
            let as_fill = |row: &Value| json!({ "symbol": "BTCUSDT", "orderId": row["orderId"], "qty": row["origQty"], "isBuyer": true, "time": row["time"] });
            let shown = rows.iter().filter(|(from, _)| *from <= journal.seconds);
            let body: Value =
                shown.map(|(_, row)| if as_fills { as_fill(row) } else { row.clone() }).collect();
            let route = if as_fills { "myTrades" } else { "allOrders" };
            journal.read_reply(Call::get(format!("/api/v3/{route}?symbol=BTCUSDT")), 200, &body.to_string());
        };
        for order in 0..OPERATIONS_PER_SEED {
            let (faults, now) = (Try::draw(seed, order, 0), START_MS + journal.seconds * 1_000);
            let (id, size) = (format!("o{order}"), format!("1.{order:02}"));
            let named = if order % 2 == 0 { format!("&newClientOrderId={id}") } else { String::new() };
            let delivery = if faults.is_answered { Delivery::Placed } else { lost() };
            let sent = journal.send(&spot(&format!("quantity={size}&timestamp={now}{named}")), &delivery);
            rows.extend(faults.transit.map(|transit| {
                let row = json!({
                    "symbol": "BTCUSDT", "orderId": order, "clientOrderId": id, "side": "BUY", "type": "MARKET",
                    "origQty": size, "time": now + transit,
                });
                (journal.seconds + (transit + faults.lag) / 1_000, row)
            }));
            let state = if faults.transit.is_some() { "orphan" } else { "in_doubt" };
            let name = sent[0].0.rsplit('/').next().unwrap().to_owned();
            expected.extend((!faults.is_answered).then_some((name, state)));
            journal.seconds += dice.i64(0..5);
            if dice.bool() {
                list(&mut journal, &rows, dice.bool());
            }
        }
        journal.seconds += 60;
        list(&mut journal, &rows, dice.bool());
        expected.sort();
        assert_eq!(journal.entries(), expected, "seed {seed}");
    }
}
