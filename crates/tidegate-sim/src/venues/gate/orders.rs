//! Places, finds, amends, cancels and describes Gate's orders and stops.

use super::{Gate, SPOT_ORDERS_A_SECOND};
use crate::venues::prelude::*;

/// For how long a futures order that was cancelled unfilled is found by its client id, and for how long at all.
const CANCELLED_KEPT_MS: (u64, u64) = (MINUTE_MS, 10 * MINUTE_MS);

/// What differs between spot and futures orders.
pub(super) struct Product {
    pub(super) markets: Markets,
    read: fn(&Call<'_>, &Params) -> Result<OrderSpec, CallError>,
    order: &'static str,
    stop: &'static str,
    /// The field in which a stop names the order that it has become.
    triggered_order_id: &'static str,
    fill: &'static str,
}

pub(super) const SPOT: Product = Product {
    markets: Markets { segment: Segment::Spot, symbol, param: "currency_pair" },
    read: |call, params| Ok(call.sized_in_coins(SPOT_FIELDS.read(params, SPOT.markets.named(params)?)?, true)),
    order: r#"{"id":"$id","text":"$client_id","create_time_ms":$placed,"update_time_ms":$updated,
        "status":"$status(open|closed|cancelled)","finish_as":"$status","currency_pair":"$symbol","type":"$type",
        "account":"spot","side":"$side","amount":"$quantity","price":"$limit","time_in_force":"$type(ioc|gtc)",
        "left":"$left","filled_amount":"$filled","filled_total":"$value","avg_deal_price":"$fill_price"}"#,
    stop: r#"{"id":$id,"market":"$symbol","ctime":$placed.s,"status":"$state(finish|finish|cancelled|open)",
        "trigger":{"price":"$trigger","rule":"$direction(>=|<=)"},
        "put":{"type":"$type","side":"$side","price":"$limit","amount":"$quantity","account":"normal"}}"#,
    triggered_order_id: "fired_order_id",
    fill: r#"{"id":"9$id","order_id":"$id","text":"$client_id","create_time_ms":"$updated","currency_pair":"$symbol",
        "side":"$side","role":"taker","amount":"$filled","price":"$fill_price"}"#,
};

pub(super) const FUTURES: Product = Product {
    markets: Markets { segment: Segment::Linear, symbol, param: "contract" },
    read: |_, params| read_futures(params, "size"),
    order: r#"{"id":$id,"text":"$client_id","create_time":$placed.s,"update_time":$updated.s,"contract":"$symbol",
        "status":"$status(open|finished|finished)","finish_as":"$status(_new|filled|cancelled)","size":"$signed_quantity",
        "left":"$signed_left","price":"$limit","tif":"$type(ioc|gtc)","fill_price":"$fill_price","is_reduce_only":$reduce_only}"#,
    stop: r#"{"id":$id,"create_time":$placed.s,"status":"$state(finished|finished|finished|open)",
        "finish_as":"$state(succeeded|succeeded|cancelled|)","trigger":{"price":"$trigger","rule":$direction(1|2)},
        "initial":{"contract":"$symbol","amount":"$signed_quantity","price":"$limit","tif":"$type(ioc|gtc)",
        "is_reduce_only":$reduce_only}}"#,
    triggered_order_id: "trade_id",
    fill: r#"{"trade_id":"9$id","order_id":"$id","text":"$client_id","create_time":$updated.s,"contract":"$symbol",
        "role":"taker","size":"$signed_quantity","price":"$fill_price"}"#,
};

const SPOT_FIELDS: OrderFields = OrderFields {
    side: "side",
    kind: "type",
    kinds: &["market", "limit"],
    quantity: "amount",
    price: "price",
    client_id: "text",
    is_client_id,
    reduce_only: "",
};

fn symbol(instrument: Instrument) -> String {
    format!("{}_USDT", instrument.coin.name)
}

fn is_client_id(text: &str) -> bool {
    text.strip_prefix("t-").is_some_and(|rest| is_identifier(rest, 28, "_-."))
}

/// Reads a futures order, whose side is the sign of its size, and whose price is 0 if it is a market order.
fn read_futures(params: &Params, size: &'static str) -> Result<OrderSpec, CallError> {
    let signed = params.required(size)?;
    let (side, unsigned) = signed.strip_prefix('-').map_or(("buy", signed), |rest| ("sell", rest));
    let kind = if params.amount_unless_zero("price")?.is_some() { "limit" } else { "market" };
    let (price, text, reduces) =
        (params.get("price"), params.get("text").unwrap_or_default(), params.is_true("reduce_only"));
    let order = json!({ "side": side, "type": kind, "amount": unsigned, "price": price, "text": text, "reduces": reduces });
    OrderFields { reduce_only: "reduces", ..SPOT_FIELDS }
        .read(&Params::of_object(&order), FUTURES.markets.named(params)?)
}

impl Product {
    fn is_spot(&self) -> bool {
        self.markets.segment == Segment::Spot
    }

    /// An order with no client id has its source there. A spot market buy has the sum that it spends as its amount.
    pub(super) fn describe(&self, order: &Order) -> Value {
        let mut described = self.markets.order(order, self.order);
        if order.spec.client_id.is_empty() {
            described["text"] = json!("api");
        }
        if self.is_spot() && order.spec.limit.is_none() && order.spec.side == Side::Buy {
            described["amount"] = json!(decimal(order.spec.quantity * order.price));
        }
        described
    }

    fn describe_stop(&self, stop: &Order) -> Value {
        let order_id = if stop.triggered { stop.id } else { 0 };
        merged(self.markets.order(stop, self.stop), json!({ self.triggered_order_id: order_id }))
    }

    /// Gate does not say that it refuses a client id that is in use, so a repeat makes a second order.
    fn place_one(&self, call: &mut Call<'_>, params: &Params) -> OrderResult {
        let spec = (self.read)(call, params);
        call.place(spec.map(|spec| OrderSpec { may_repeat_id: true, ..spec }))
    }

    pub(super) fn place(&self, call: &mut Call<'_>) -> CallResult {
        Ok(self.describe(&self.place_one(call, call.params)?))
    }

    pub(super) fn place_batch(&self, call: &mut Call<'_>) -> CallResult {
        let batch =
            parse_batch(call.params.json_list(BARE_LIST), "orders", if self.is_spot() { 40 } else { 10 })?;
        let place = |item: &Params| {
            let placed = self.charge_item(call, item).and_then(|()| self.place_one(call, item));
            merged(
                self.describe_item(placed, call.now_ms),
                json!({ "text": item.get("text").unwrap_or("api") }),
            )
        };
        Ok(batch.iter().map(place).collect())
    }

    /// Charges one order of a spot batch to its own market's limit.
    fn charge_item(&self, call: &mut Call<'_>, item: &Params) -> Result<(), CallError> {
        if !self.is_spot() {
            return Ok(());
        }
        let name = call.trader.limit_name(&format!("spot_place {}", symbol(self.markets.named(item)?)));
        call.enforcer.take(&Limit::window(name, SPOT_ORDERS_A_SECOND, 1_000, call.enforcer.shape), 1.0)
    }

    fn describe_item(&self, result: OrderResult, now_ms: u64) -> Value {
        match result {
            Ok(order) => {
                merged(self.describe(&order), json!({ "succeeded": true, "label": "", "message": "" }))
            }
            Err(error) => Gate::ERRORS.item(
                r#"{"succeeded":false,"label":"$code","message":"$message"}"#,
                error,
                now_ms,
            ),
        }
    }

    /// Whether an order can still be found, given for how long a futures order that was cancelled is kept.
    fn is_kept(&self, order: &Order, now_ms: u64, kept_ms: u64) -> bool {
        order.is_ordinary()
            && (self.is_spot() || order.status != Status::Cancelled || now_ms < order.updated_ms + kept_ms)
    }

    /// Finds an order by either of its ids. A client id finds a spot order only while that is open.
    fn find(&self, call: &Call<'_>, id: &str) -> OrderResult {
        let is_by_text = id.starts_with("t-");
        let order = self.markets.find(call, (!is_by_text).then_some(id), Some(id))?;
        let kept_ms = if is_by_text { CANCELLED_KEPT_MS.0 } else { CANCELLED_KEPT_MS.1 };
        let is_hidden = is_by_text && self.is_spot() && order.status != Status::Open;
        (self.is_kept(&order, call.now_ms, kept_ms) && !is_hidden)
            .then_some(order)
            .ok_or(CallError::UnknownOrder)
    }

    fn named(&self, call: &Call<'_>) -> OrderResult {
        self.find(call, call.params.required("order_id")?)
    }

    pub(super) fn look_up(&self, call: &Call<'_>) -> CallResult {
        Ok(self.describe(&self.named(call)?))
    }

    pub(super) fn amend(&self, call: &mut Call<'_>) -> CallResult {
        let size = call
            .params
            .get("size")
            .map(|size| ("amount".to_owned(), size.trim_start_matches('-').to_owned()));
        let given =
            ["amount", "price"].map(|name| Some((name.to_owned(), call.params.get(name)?.to_owned())));
        let params = Params::default().after(given.into_iter().flatten().chain(size));
        Ok(self.describe(&call.amend(&self.named(call)?, &params, ["amount", "price", ""])?))
    }

    pub(super) fn cancel(&self, call: &mut Call<'_>) -> CallResult {
        Ok(self.describe(&call.cancel(&self.named(call)?)?))
    }

    /// A spot batch has an object for each order, and a futures batch only its id.
    pub(super) fn cancel_batch(&self, call: &mut Call<'_>) -> CallResult {
        let batch = call.params.json_list(BARE_LIST).ok_or(CallError::Parameter("orders"))?;
        let cancel = |item: &Value| {
            let id = unquoted(item.get("id").unwrap_or(item));
            let cancelled = self.find(call, &id).and_then(|order| call.cancel(&order));
            merged(self.describe_item(cancelled, call.now_ms), json!({ "id": id }))
        };
        Ok(batch.iter().map(cancel).collect())
    }

    pub(super) fn cancel_all(&self, call: &mut Call<'_>) -> CallResult {
        self.markets.cancel_all(call, Order::is_ordinary, self.order)
    }

    pub(super) fn list(&self, call: &Call<'_>) -> CallResult {
        let listing = if call.params.get("status") == Some("open") { Listing::Open } else { Listing::Ended };
        Ok(self
            .listed(call, listing)?
            .into_iter()
            .take(call.params.rows("limit", 100, 1_000) as usize)
            .collect())
    }

    fn listed(&self, call: &Call<'_>, listing: Listing) -> Result<Vec<Value>, CallError> {
        let selected = self.markets.selected(call.params)?;
        let is_listed = |order: &&Order| {
            selected.contains(&order.spec.instrument) && self.is_kept(order, call.now_ms, CANCELLED_KEPT_MS.1)
        };
        Ok(call.orders(listing).filter(is_listed).map(|order| self.describe(order)).collect())
    }

    pub(super) fn fills(&self, call: &Call<'_>) -> CallResult {
        self.markets.orders(call, Listing::Fills, |_| true, self.fill)
    }

    fn named_stop(&self, call: &Call<'_>) -> OrderResult {
        let stop = self.markets.find(call, call.params.get("order_id"), None)?;
        stop.spec.conditional.then_some(stop).ok_or(CallError::UnknownOrder)
    }

    pub(super) fn look_up_stop(&self, call: &Call<'_>) -> CallResult {
        Ok(self.describe_stop(&self.named_stop(call)?))
    }

    pub(super) fn cancel_stop(&self, call: &mut Call<'_>) -> CallResult {
        let stop = self.named_stop(call)?;
        stop.pending_trigger().ok_or(CallError::UnknownOrder)?;
        Ok(self.describe_stop(&call.cancel(&stop)?))
    }

    /// Whether the call means this stop. The routes of spot stops name their instrument in `market`.
    fn is_selected_stop(&self, params: &Params, order: &Order) -> bool {
        let (spec, named) = (&order.spec, params.get("market").or(params.get("contract")));
        let is_named = named.is_none_or(|name| name == symbol(spec.instrument));
        spec.conditional && spec.instrument.segment == self.markets.segment && is_named
    }

    pub(super) fn cancel_all_stops(&self, call: &mut Call<'_>) -> CallResult {
        let params = call.params;
        let cancelled = call.cancel_all(|order| self.is_selected_stop(params, order) && !order.triggered);
        Ok(cancelled.iter().map(|stop| self.describe_stop(stop)).collect())
    }

    pub(super) fn list_stops(&self, call: &Call<'_>) -> CallResult {
        let wants_open = call.params.required("status")? == "open";
        let is_listed = |order: &&Order| {
            self.is_selected_stop(call.params, order) && order.pending_trigger().is_some() == wants_open
        };
        Ok(call.orders(Listing::All).filter(is_listed).map(|stop| self.describe_stop(stop)).collect())
    }
}

pub(super) fn open_by_pair(call: &mut Call<'_>) -> CallResult {
    let open = SPOT.listed(call, Listing::Open)?;
    let of_pair = |pair: String| {
        let orders = Vec::from_iter(open.iter().filter(|order| order["currency_pair"] == *pair));
        (!orders.is_empty())
            .then(|| json!({ "currency_pair": pair, "total": orders.len(), "orders": orders }))
    };
    Ok(Instrument::all(Segment::Spot).map(symbol).filter_map(of_pair).collect())
}

pub(super) fn place_spot_stop(call: &mut Call<'_>) -> CallResult {
    let instrument = Markets { param: "market", ..SPOT.markets }.named(call.params)?;
    place_stop(call, SPOT_FIELDS.read(&call.params.object("put"), instrument))
}

pub(super) fn place_futures_stop(call: &mut Call<'_>) -> CallResult {
    let initial = call.params.object("initial");
    place_stop(call, read_futures(&initial, if initial.get("amount").is_some() { "amount" } else { "size" }))
}

/// Gate documents no client id for a stop, so none is kept.
fn place_stop(call: &mut Call<'_>, spec: Result<OrderSpec, CallError>) -> CallResult {
    let trigger = call.params.object("trigger");
    let stop = spec.and_then(|spec| {
        let on_rise = matches!(trigger.required("rule")?, ">=" | "1");
        let trigger = Some(Trigger { price: trigger.required_amount("price")?, on_rise });
        Ok(OrderSpec { trigger, conditional: true, client_id: String::new(), ..spec })
    });
    Ok(json!({ "id": call.place(stop)?.id }))
}
