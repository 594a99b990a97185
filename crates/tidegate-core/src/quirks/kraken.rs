//! Kraken charges a cancel or a change by the order's age, to the counter of a pair that the call does not name.
//! So orders are remembered: from placements, and from look-ups that show them open.
//!
//! The venue's file charges the worst case. For an order that is not remembered that is only a guess, and so never
//! holds up its cancel or an exit.

use std::collections::HashMap;

use serde_json::Value;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::request::charge::Charge;
use crate::request::quote::Quote;
use crate::response::ParsedReply;
use crate::spec::fields::{Fields, Params};
use crate::values::call::Call;
use crate::values::time::{Now, Span, Time, UnixTime};
use crate::values::units::Units;

const ENGINE_POOL: &str = "engine";
/// The ages, in seconds, at which a penalty falls to its next figure.
const AGES: [i64; 6] = [5, 10, 15, 45, 90, 300];
const CANCEL: Penalties = [8, 6, 5, 4, 2, 1, 0];
const AMEND: Penalties = [3, 2, 1, 0, 0, 0, 0];
const EDIT: Penalties = [6, 5, 4, 2, 1, 0, 0];
/// Far more than an account may have open. The older half is forgotten when it is reached.
const MOST_ORDERS: usize = 50_000;
/// Allows for the venue's clock being ahead of ours.
const CLOCK_DOUBT: Span = Span::secs(2);
/// How long after its permit a call can arrive: its lease.
const LATEST_ARRIVAL: Span = Span::secs(22);

type Penalties = [u64; 7];

/// `XXBTZUSD`, `XBTUSD` and `BTC/USD` are one pair.
pub(super) fn pair(name: &str) -> String {
    let is_prefix = |letter: &u8| matches!(letter, b'X' | b'Z');
    let modern = |asset: &str| asset.replace("BTC", "XBT").replace("DOGE", "XDG");
    match name.as_bytes() {
        _ if name.contains('/') => modern(&name.replace('/', "")),
        b"USDTZUSD" => "USDTUSD".to_owned(),
        [base, _, _, _, quote, _, _, _] if is_prefix(base) && is_prefix(quote) && name.is_ascii() => {
            format!("{}{}", &name[1..4], &name[5..])
        }
        _ => modern(name),
    }
}

/// What a call does to orders.
#[derive(Clone, Debug)]
pub(crate) struct Intent {
    action: Action,
    /// The orders that it names. For a placement, each order's client id, if it has one.
    ids: Vec<String>,
    pair: Option<String>,
    /// The caller has set the cost itself.
    is_priced: bool,
    /// The venue takes it even if that fills the counter past its limit.
    overshoots: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Action {
    Place,
    Amend,
    Edit,
    Cancel,
    CancelBatch,
    List,
}

impl Intent {
    pub(crate) fn of(route_key: &str, call: &Call, params: &Params<'_>) -> Option<Box<Intent>> {
        let (action, id_fields): (_, &[&str]) = match route_key.strip_prefix("post /0/private/")? {
            "addorder" => (Action::Place, &["cl_ord_id"]),
            "addorderbatch" => (Action::Place, &["orders.cl_ord_id"]),
            "amendorder" => (Action::Amend, &["txid", "cl_ord_id"]),
            "editorder" => (Action::Edit, &["txid"]),
            "cancelorder" => (Action::Cancel, &["txid", "cl_ord_id"]),
            "cancelorderbatch" => {
                (Action::CancelBatch, &["orders", "orders.txid", "cl_ord_ids", "cl_ord_ids.cl_ord_id"])
            }
            "openorders" | "queryorders" => (Action::List, &[]),
            _ => return None,
        };
        let ids: Vec<_> = id_fields.iter().flat_map(|field| params.texts(field)).collect();
        let pair = params.text("pair").map(|name| pair(&name.to_uppercase()));
        // A socket has one method for cancelling one order or several.
        let overshoots = action == Action::CancelBatch && (call.on_socket.is_none() || ids.len() > 1);
        Some(Box::new(Intent { action, ids, pair, is_priced: !call.costs.is_empty(), overshoots }))
    }

    pub(crate) fn needs_reply(&self) -> bool {
        self.action == Action::List
    }

    /// What a successful reply shows of orders.
    pub(crate) fn sightings(&self, reply: &Value) -> Vec<Sighting> {
        let fresh = |ids: Vec<String>| Sighting { ids, pair: self.pair.clone(), opened: None };
        match self.action {
            Action::Place | Action::Edit | Action::Amend if reply.has("result.orders") => {
                // Rows that failed have no id, so a batch's two kinds of id cannot be paired by place.
                reply
                    .texts("result.orders.txid")
                    .into_iter()
                    .chain(self.ids.clone())
                    .map(|id| fresh(vec![id]))
                    .collect()
            }
            Action::Place | Action::Edit | Action::Amend => {
                vec![fresh([reply.texts("result.txid"), self.ids.clone()].concat())]
            }
            Action::List => {
                let listed = reply.pointer("/result/open").or_else(|| reply.get("result"));
                let listed = listed.and_then(Value::as_object).into_iter().flatten();
                let is_over = |status: String| matches!(&*status, "closed" | "canceled" | "expired");
                let open = listed.filter(|(_, order)| !order.text("status").is_some_and(is_over));
                let sighting = |(txid, order): (&String, &Value)| {
                    let (opened, late) = UnixTime::parse(&order.text("opentm")?)?;
                    let ids = [txid.clone()].into_iter().chain(order.text("cl_ord_id")).collect();
                    Some(Sighting {
                        ids,
                        pair: Some(pair(&order.text("descr.pair")?.to_uppercase())),
                        opened: Some(opened + late),
                    })
                };
                open.filter_map(sighting).collect()
            }
            Action::Cancel | Action::CancelBatch => Vec::new(),
        }
    }
}

/// An order that a reply showed. Without a time of opening, it has just been placed or changed.
#[derive(Debug)]
pub(crate) struct Sighting {
    ids: Vec<String>,
    pair: Option<String>,
    opened: Option<UnixTime>,
}

#[derive(Debug)]
struct Order {
    pair: String,
    /// The order's other name, if it has both an id of Kraken's and a client id.
    twin: Option<u64>,
    /// It was placed or last changed no later than this.
    since: Time,
}

/// The orders that one process knows of. It is empty for every venue but Kraken.
#[derive(Debug, Default)]
pub struct QuirkState(HashMap<u64, Order>);

impl QuirkState {
    /// Whether this call's cost depends on known orders, or its reply may show some.
    #[inline]
    pub fn concerns(quote: &Quote) -> bool {
        quote.kraken.is_some()
    }

    /// Remembers the orders in a reply.
    pub fn learn(&mut self, quote: &Quote, reading: &ParsedReply, now: Now) {
        self.remember(quote, &reading.orders, now);
    }

    /// Remembers what a call that has its permit may place or change. Its reply may come after a cancel, or never.
    pub fn expect(&mut self, quote: &Quote, now: Now) {
        let changes =
            |intent: &&Intent| matches!(intent.action, Action::Place | Action::Amend | Action::Edit);
        let Some(intent) = quote.kraken.as_deref().filter(changes) else { return };
        let sighting =
            |id: &String| Sighting { ids: vec![id.clone()], pair: intent.pair.clone(), opened: None };
        let sightings: Vec<_> = intent.ids.iter().map(sighting).collect();
        self.remember(quote, &sightings, Now { time: now.time + LATEST_ARRIVAL, ..now });
    }

    fn remember(&mut self, quote: &Quote, sightings: &[Sighting], now: Now) {
        for sighting in sightings {
            let mut names: Vec<u64> = sighting.ids.iter().map(|id| name_of(id, quote)).collect();
            let known = names.first().and_then(|name| self.0.get(name));
            let since = match (sighting.opened, known) {
                // A list does not show when an order was last changed, but we may know.
                (Some(_), Some(_)) => continue,
                (Some(opened), None) => (now.time - (now.wall - opened) + CLOCK_DOUBT).min(now.time),
                (None, _) => now.time,
            };
            let Some(pair) = sighting.pair.clone().or_else(|| Some(known?.pair.clone())) else { continue };
            names.extend(known.and_then(|order| order.twin).filter(|_| names.len() == 1));
            for name in &names {
                let twin = names.iter().copied().find(|other| other != name);
                self.0.insert(*name, Order { pair: pair.clone(), twin, since });
            }
        }
        if self.0.len() > MOST_ORDERS {
            let mut times: Vec<Time> = self.0.values().map(|order| order.since).collect();
            let (_, middle, _) = times.select_nth_unstable(MOST_ORDERS / 2);
            self.0.retain(|_, order| order.since > *middle);
        }
    }

    /// Moves a call's penalties to the pairs of the orders that it names, and lowers them by their ages.
    pub fn reprice(&self, quote: &mut Quote, now: Time) {
        let Some(intent) = quote.kraken.as_ref().filter(|intent| !intent.is_priced && !intent.ids.is_empty())
        else {
            return;
        };
        let Some(at) = quote.charges.iter().position(|charge| charge.pool.name == ENGINE_POOL) else {
            return;
        };
        let (penalties, ids) = match intent.action {
            Action::Cancel => (CANCEL, &intent.ids[..1]),
            Action::CancelBatch => (CANCEL, &intent.ids[..]),
            Action::Amend => (AMEND, &intent.ids[..1]),
            Action::Edit => (EDIT, &intent.ids[..1]),
            Action::Place | Action::List => return,
        };
        let worst = quote.charges.remove(at);
        let each = worst.cost.scale_up(1, ids.len() as u64);
        let mut charges: Vec<Charge> = Vec::new();
        for order in ids.iter().map(|id| self.0.get(&name_of(id, quote))) {
            let blank = match order {
                Some(order) => Charge::new(
                    &worst.pool,
                    &quote.caller,
                    "",
                    std::slice::from_ref(&order.pair),
                    worst.traffic,
                ),
                None => Charge { cost: Units::ZERO, ..worst.clone() },
            };
            let at = charges.iter().position(|charge| charge.key == blank.key).unwrap_or_else(|| {
                charges.push(Charge { overshoots: intent.overshoots, ..blank });
                charges.len() - 1
            });
            let guessed = if order.is_some() { Units::ZERO } else { Units::whole(penalties[0]).min(each) };
            charges[at].cost += each - guessed;
            charges[at].guessed_cost += guessed;
            for (from, less) in order.into_iter().flat_map(|order| falls(&penalties, order.since)) {
                if from <= now { charges[at].cost -= less } else { charges[at].discounts.push((from, less)) }
            }
        }
        quote.charges.extend(charges);
        quote.choose_lane();
    }
}

/// When a penalty falls, and by how much.
fn falls(penalties: &Penalties, since: Time) -> impl Iterator<Item = (Time, Units)> {
    let steps = penalties.windows(2).map(|pair| Units::whole(pair[0] - pair[1]));
    AGES.into_iter().map(move |age| since + Span::secs(age)).zip(steps)
}

fn name_of(id: &str, quote: &Quote) -> u64 {
    xxh3_64_with_seed(id.as_bytes(), xxh3_64(quote.caller.account.as_bytes()))
}
