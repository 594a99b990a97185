//! A journal in memory and a clock that is set by hand, on which tests run the order watch's rules.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use tidegate::{Call, Limiter, Reply};
use tidegate_core::journal::{
    Delivery, Doubt, Hold, JournalItem, JournalTxn, LookupResult, Miss, OrderAction, Placement, Submission,
};
use tidegate_core::{Error, Quote, Span, UnixTime};

pub(crate) const START_MS: i64 = 1_800_000_000_000;

#[derive(Default)]
pub(crate) struct Journal {
    records: BTreeMap<String, Option<String>>,
    pub(crate) seconds: i64,
    /// Added to `seconds`.
    pub(crate) fraction: Span,
    listed: BTreeSet<String>,
    tokens: u64,
    pub(crate) is_sender_here: bool,
}

/// The key and the token of each order of a placement.
pub(crate) type Sent = Vec<(String, u64)>;

pub(crate) fn order_action(venue: &str, call: Call) -> Option<OrderAction> {
    quote(venue, &call).order_action(&call)
}

pub(crate) fn quote(venue: &str, call: &Call) -> Quote {
    thread_local! { static LIMITERS: RefCell<BTreeMap<String, Limiter>> = RefCell::default(); }
    LIMITERS.with_borrow_mut(|limiters| {
        let limiter =
            limiters.entry(venue.to_owned()).or_insert_with(|| Limiter::builder(venue).build().unwrap());
        limiter.quote(call).unwrap()
    })
}

pub(crate) fn placement(venue: &str, call: Call) -> Placement {
    let Some(OrderAction::Placement(placement)) = order_action(venue, call) else {
        panic!("it places nothing")
    };
    placement
}

pub(crate) fn spot_call(fields: &str) -> Call {
    let usual = format!("symbol=BTCUSDT&side=BUY&type=MARKET&quantity=1&timestamp={START_MS}");
    Call::post(format!("/api/v3/order?{fields}&{usual}"))
}

pub(crate) fn spot(fields: &str) -> Placement {
    placement("binance", spot_call(fields))
}

pub(crate) fn futures(fields: &str) -> Placement {
    let usual = format!("symbol=BTCUSDT&side=SELL&type=MARKET&quantity=1&timestamp={START_MS}");
    placement("binance-usdm", Call::post(format!("/fapi/v1/order?{fields}&{usual}")))
}

pub(crate) fn lost() -> Delivery {
    Delivery::InDoubt("lost".to_owned())
}

impl Journal {
    pub(crate) fn now(&self) -> UnixTime {
        UnixTime(START_MS * 1_000) + Span(self.seconds * 1_000_000) + self.fraction
    }

    pub(crate) fn run<T>(&mut self, step: impl Fn(&mut JournalTxn) -> Result<T, Error>) -> T {
        loop {
            let mut txn = JournalTxn::new(self.records.clone(), self.now(), self.now());
            let result = step(&mut txn);
            if txn.missing.is_empty() {
                for write in txn.take_writes() {
                    match write.is_listed {
                        true => self.listed.insert(write.key.clone()),
                        false => self.listed.remove(&write.key),
                    };
                    self.records.insert(write.key, Some(write.json));
                }
                return result.unwrap();
            }
            self.records.extend(txn.missing.into_iter().map(|key| (key, None)));
        }
    }

    /// The hold on a placement that was submitted at `at`, and that has been waiting out `waited`.
    pub(crate) fn hold_since(
        &mut self,
        placement: &Placement,
        at: UnixTime,
        waited: Option<&Hold>,
    ) -> Option<Hold> {
        let is_here = self.is_sender_here;
        self.run(|txn| Submission { placement, at, token: 0, is_awaited: &|_| is_here }.hold(txn, waited))
    }

    pub(crate) fn hold(&mut self, placement: &Placement) -> Option<Hold> {
        self.hold_since(placement, self.now(), None)
    }

    pub(crate) fn holds(&mut self, placement: &Placement) -> bool {
        self.hold(placement).is_some()
    }

    pub(crate) fn seconds_held(&mut self, placement: &Placement) -> u64 {
        self.hold(placement).map_or(0, |hold| hold.wait.duration().as_secs())
    }

    pub(crate) fn enter(&mut self, placement: &Placement) -> Sent {
        self.tokens += 1_000;
        let submission = Submission { placement, at: self.now(), token: self.tokens, is_awaited: &|_| false };
        self.run(|txn| submission.record(txn, submission.at));
        submission.orders().map(|(_, key)| (key, submission.token)).collect()
    }

    pub(crate) fn learn(&mut self, sent: &Sent, delivery: &Delivery) {
        for (key, token) in sent {
            self.run(|txn| delivery.record(txn, key, *token, txn.now));
        }
    }

    pub(crate) fn send(&mut self, placement: &Placement, delivery: &Delivery) -> Sent {
        let sent = self.enter(placement);
        self.learn(&sent, delivery);
        sent
    }

    pub(crate) fn lose(placement: &Placement) -> Journal {
        let mut journal = Journal::default();
        journal.send(placement, &lost());
        journal
    }

    pub(crate) fn miss(&mut self, venue: &str, call: Call) {
        let Some(OrderAction::Lookup(lookup)) = order_action(venue, call) else { panic!("it asks nothing") };
        self.run(|txn| lookup.record_miss(txn, Miss { began: txn.now, venue_time: None }));
    }

    /// Takes in Binance's reply to a call, as a frontend does.
    pub(crate) fn read_reply(&mut self, call: Call, status: u16, body: &str) {
        let (quote, headers) = (quote("binance", &call), http::HeaderMap::new());
        let reply = Reply::new(status, &headers, body);
        let (outcome, _) = quote.read(&reply, self.now());
        let reports = match quote.order_action(&call) {
            Some(OrderAction::Lookup(lookup)) => match lookup.result(&reply, &outcome) {
                Some(LookupResult::Found(reports)) => Some(reports),
                Some(LookupResult::Missed(_)) => return self.miss("binance", call),
                None => None,
            },
            _ => quote.inquiry(&call).reports(&reply, &outcome),
        };
        let doubts = self.doubts();
        let Some(reports) = reports else { return };
        let own = doubts.iter().filter(|doubt| reports.is_for_account_of(doubt));
        let keys: Vec<_> = own.map(|doubt| doubt.key().to_owned()).collect();
        self.run(|txn| reports.record(txn, &keys));
    }

    pub(crate) fn doubts(&self) -> Vec<Doubt> {
        Doubt::among(&self.listed(), self.now())
    }

    /// What `tidegate guard list` shows: each entry's id and state.
    pub(crate) fn entries(&self) -> Vec<(String, &'static str)> {
        let items = self
            .listed()
            .into_iter()
            .filter_map(|(key, json)| JournalItem::read(&key, &json, self.now()).unwrap());
        items.filter(|item| item.needs_attention).map(|item| (item.id, item.state)).collect()
    }

    fn listed(&self) -> Vec<(String, String)> {
        self.listed.iter().map(|key| (key.clone(), self.records[key].clone().unwrap())).collect()
    }
}
