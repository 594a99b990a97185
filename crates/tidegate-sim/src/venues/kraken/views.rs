//! Serves the routes that read a Kraken account's orders, trades and balances.

use super::Call;
use super::market_data::{alt_name, asset_id, pair_id};
use crate::venues::prelude::*;

const PAGE_ROWS: usize = 50;

pub(super) fn txid(order: &Order) -> String {
    let id = order.id;
    format!("OAAAA{}-{:05}-{:06}", id / 100_000_000_000, id / 1_000_000 % 100_000, id % 1_000_000)
}

/// Returns Kraken's `price` and `price2`: a stop's trigger and limit, or any other order's limit alone.
fn prices(Order { spec, .. }: &Order) -> [Option<f64>; 2] {
    spec.trigger_price().map_or([spec.limit, None], |trigger| [Some(trigger), spec.limit])
}

/// Describes an order as in `buy 1.00000000 XBTUSD @ limit 100.00000000`.
pub(super) fn summary(order: &Order) -> String {
    let spec = &order.spec;
    let price = match prices(order) {
        [Some(trigger), Some(limit)] => format!(" {} -> limit {}", decimal(trigger), decimal(limit)),
        [price, _] => price.map_or(String::new(), |price| format!(" {}", decimal(price))),
    };
    let (kind, pair) = (spec.kind.trim_end_matches("-limit").replace('-', " "), alt_name(spec.instrument));
    format!("{} {} {pair} @ {kind}{price}", spec.side_name(), decimal(spec.quantity))
}

fn seconds(ms: u64) -> f64 {
    ms as f64 / 1000.0
}

fn view(order: &Order) -> (String, Value) {
    let spec = &order.spec;
    let [price, price2] = prices(order).map(|price| price.map_or("0".to_owned(), decimal));
    let mut row = json!({
        "status": order.status.label(["open", "closed", "canceled"]), "opentm": seconds(order.placed_ms),
        "descr": { "pair": alt_name(spec.instrument), "type": spec.side_name(), "ordertype": spec.kind,
                   "price": price, "price2": price2, "order": summary(order) },
        "vol": decimal(spec.quantity), "vol_exec": decimal(order.filled()), "fee": "0", "oflags": "fciq",
        "price": decimal(order.fill_price().unwrap_or(0.0)), "cost": decimal(order.filled() * order.price),
    });
    if !spec.client_id.is_empty() {
        row["cl_ord_id"] = spec.client_id.as_str().into();
    }
    if order.status != Status::Open {
        row["closetm"] = seconds(order.updated_ms).into();
    }
    (txid(order), row)
}

fn fill(order: &Order) -> (String, Value) {
    let row = json!({
        "ordertxid": txid(order), "pair": pair_id(order.spec.instrument), "time": seconds(order.updated_ms),
        "type": order.spec.side_name(), "ordertype": order.spec.kind, "price": decimal(order.price),
        "vol": decimal(order.filled()), "cost": decimal(order.filled() * order.price), "fee": "0",
    });
    (txid(order).replacen('O', "T", 1), row)
}

fn selected<'a>(call: &'a Call<'_>, listing: Listing) -> impl Iterator<Item = &'a Order> {
    call.orders(listing)
        .filter(|order| call.params.get("cl_ord_id").is_none_or(|id| id == order.spec.client_id))
}

pub(super) fn open(call: &mut Call<'_>) -> CallResult {
    Ok(json!({ "open": selected(call, Listing::Open).map(view).collect::<Value>() }))
}

/// Replies with one page of the ended orders or of the fills, and with their total count.
pub(super) fn page(call: &Call<'_>, listing: Listing) -> CallResult {
    let name = if listing == Listing::Fills { "trades" } else { "closed" };
    let row = if listing == Listing::Fills { fill } else { view };
    let rows = selected(call, listing).skip(call.params.parsed("ofs").unwrap_or(0)).take(PAGE_ROWS).map(row);
    Ok(json!({ name: rows.collect::<Value>(), "count": selected(call, listing).count() }))
}

pub(super) fn query(call: &mut Call<'_>) -> CallResult {
    let ids = call.params.required("txid")?.split(',').take(PAGE_ROWS);
    ids.map(|id| call.trader.find(Some(id), None).map(view)).collect()
}

pub(super) fn balance(call: &mut Call<'_>) -> CallResult {
    let balances = call.trader.account(Segment::Spot).balances.iter();
    Ok(balances.map(|(asset, balance)| (asset_id(asset), decimal(balance.total))).collect())
}

pub(super) fn extended_balance(call: &mut Call<'_>) -> CallResult {
    let rows = call.trader.account(Segment::Spot).balances.iter().map(|(asset, balance)| {
        (asset_id(asset), json!({ "balance": decimal(balance.total), "hold_trade": decimal(balance.locked) }))
    });
    Ok(rows.collect())
}

/// Replies with no positions, since the simulator has no margin trading. Kraken sends consolidated positions as a list,
/// and others as an object.
pub(super) fn positions(call: &mut Call<'_>) -> CallResult {
    Ok(if call.params.get("consolidation").is_some() { json!([]) } else { json!({}) })
}
