//! Serves the routes that place, cancel and find Binance orders.

use serde_json::{Value, json};

use super::call::{ApiResult, Call, list};
use super::errors::ApiError;
use super::order_views as views;
use crate::account::{Account, Order, OrderSpec, Rejection, Side, Status, StopKind, Trigger, WHOLE_POSITION};
use crate::common::is_identifier;
use crate::market::Segment;
use crate::params::Params;

const MAX_CLIENT_ID_BYTES: usize = 36;

/// The parameter names and reply format of one set of order routes. Futures has a second set for conditional orders.
#[derive(Clone, Copy, Debug)]
struct OrderApi {
    conditional: bool,
    id: &'static str,
    new_client_id: &'static str,
    client_id: &'static str,
    trigger_price: &'static str,
    view: fn(&Order) -> Value,
}

const ORDINARY: OrderApi = OrderApi {
    conditional: false,
    id: "orderId",
    new_client_id: "newClientOrderId",
    client_id: "origClientOrderId",
    trigger_price: "stopPrice",
    view: views::order,
};

const CONDITIONAL: OrderApi = OrderApi {
    conditional: true,
    id: "algoId",
    new_client_id: "clientAlgoId",
    client_id: "clientAlgoId",
    trigger_price: "triggerPrice",
    view: views::conditional,
};

#[derive(Debug)]
pub(super) struct OrderType {
    pub(super) name: &'static str,
    has_limit: bool,
    trigger: Option<StopKind>,
}

pub(super) fn order_types(segment: Segment) -> &'static [OrderType] {
    const SPOT: &[OrderType] = &[
        OrderType { name: "MARKET", has_limit: false, trigger: None },
        OrderType { name: "LIMIT", has_limit: true, trigger: None },
        OrderType { name: "LIMIT_MAKER", has_limit: true, trigger: None },
        OrderType { name: "STOP_LOSS", has_limit: false, trigger: Some(StopKind::StopLoss) },
        OrderType { name: "STOP_LOSS_LIMIT", has_limit: true, trigger: Some(StopKind::StopLoss) },
        OrderType { name: "TAKE_PROFIT", has_limit: false, trigger: Some(StopKind::TakeProfit) },
        OrderType { name: "TAKE_PROFIT_LIMIT", has_limit: true, trigger: Some(StopKind::TakeProfit) },
    ];
    const FUTURES: &[OrderType] = &[
        OrderType { name: "MARKET", has_limit: false, trigger: None },
        OrderType { name: "LIMIT", has_limit: true, trigger: None },
        OrderType { name: "STOP_MARKET", has_limit: false, trigger: Some(StopKind::StopLoss) },
        OrderType { name: "STOP", has_limit: true, trigger: Some(StopKind::StopLoss) },
        OrderType { name: "TAKE_PROFIT_MARKET", has_limit: false, trigger: Some(StopKind::TakeProfit) },
        OrderType { name: "TAKE_PROFIT", has_limit: true, trigger: Some(StopKind::TakeProfit) },
    ];
    if segment == Segment::Spot { SPOT } else { FUTURES }
}

impl OrderApi {
    fn of(call: &Call) -> Self {
        if call.is_algo { CONDITIONAL } else { ORDINARY }
    }

    fn read_spec(self, call: &Call, account: &Account) -> Result<OrderSpec, ApiError> {
        let instrument = call.instrument()?;
        let last_price = call.last_price(instrument.coin);
        let side = match call.text("side")? {
            "BUY" => Side::Buy,
            "SELL" => Side::Sell,
            _ => return Err(ApiError::new(-1117, "Invalid side.")),
        };
        let name = call.text("type")?;
        let kind = order_types(call.segment)
            .iter()
            .find(|kind| kind.name == name && (kind.trigger.is_some() || !self.conditional))
            .ok_or_else(|| ApiError::new(-1116, "Invalid orderType."))?;
        let closes_position =
            !call.is_spot() && kind.trigger.is_some() && call.params.is_true("closePosition");
        let quantity = match call.amount("quoteOrderQty")? {
            Some(budget) if call.is_spot() => budget / last_price,
            _ if closes_position => WHOLE_POSITION,
            _ => call.required_amount("quantity")?,
        };
        let limit = kind.has_limit.then(|| call.required_amount("price")).transpose()?;
        let trigger = match kind.trigger {
            Some(stop) => Some(Trigger::new(stop, side, call.required_amount(self.trigger_price)?)),
            None => None,
        };
        if trigger.is_some_and(|trigger| trigger.is_reached(last_price)) {
            return Err(match call.segment {
                Segment::Spot => ApiError::new(-2010, "Stop price would trigger immediately."),
                _ => ApiError::new(-2021, "Order would immediately trigger."),
            });
        }
        Ok(OrderSpec {
            instrument,
            client_id: self.read_client_id(call)?.unwrap_or_else(|| format!("sim-{}", account.next_id())),
            kind: kind.name,
            side,
            quantity,
            limit,
            trigger,
            reduce_only: closes_position || (!call.is_spot() && call.params.is_true("reduceOnly")),
            conditional: self.conditional,
        })
    }

    fn read_client_id(self, call: &Call) -> Result<Option<String>, ApiError> {
        let Some(id) = call.params.get(self.new_client_id) else { return Ok(None) };
        let punctuation = if call.is_spot() { "-_" } else { "-_.:/" };
        if is_identifier(id, MAX_CLIENT_ID_BYTES, punctuation) {
            Ok(Some(id.to_owned()))
        } else if call.is_spot() {
            Err(ApiError::new(-1100, "Illegal characters found in parameter 'newClientOrderId'."))
        } else {
            Err(ApiError::new(-4015, "Client order id is not valid."))
        }
    }

    fn place(self, call: &Call, account: &mut Account) -> Result<Value, ApiError> {
        let spec = self.read_spec(call, account)?;
        let order = account
            .place(&call.market, call.now_ms, spec)
            .map_err(|rejection| rejection_error(call, rejection))?;
        Ok(views::placed(&order))
    }

    fn find<'a>(self, call: &Call, account: &'a Account) -> Result<Option<&'a Order>, ApiError> {
        let order = match (call.params.parsed(self.id), call.params.get(self.client_id)) {
            (Some(id), _) => account.order(id),
            (None, Some(client_id)) => account.order_by_client_id(client_id),
            (None, None) => return Err(ApiError::missing(self.id)),
        };
        let wanted = if self.conditional { call.instruments()? } else { vec![call.instrument()?] };
        Ok(order.filter(|order| self.lists(order) && wanted.contains(&order.spec.instrument)))
    }

    fn lists(self, order: &Order) -> bool {
        if self.conditional { order.spec.conditional } else { order.is_ordinary() }
    }

    /// Whether these routes list the order as open. A conditional order that has triggered is open only on the ordinary
    /// routes.
    fn is_open(self, order: &Order) -> bool {
        order.status == Status::Open && order.is_ordinary() != self.conditional
    }

    fn cancel(self, call: &Call, account: &mut Account) -> Result<Value, ApiError> {
        let id = self.find(call, account)?.filter(|order| self.is_open(order)).map(|order| order.id);
        let order = id.and_then(|id| account.cancel(call.now_ms, id)).ok_or_else(unknown_order)?;
        Ok(views::cancelled(&order))
    }

    /// Returns the orders that these routes list, in the instruments that the call names, oldest first.
    fn orders<'a>(
        self,
        call: &Call,
        account: &'a Account,
    ) -> Result<impl Iterator<Item = &'a Order>, ApiError> {
        let wanted = call.instruments()?;
        Ok(account.orders().filter(move |order| self.lists(order) && wanted.contains(&order.spec.instrument)))
    }
}

fn unknown_order() -> ApiError {
    ApiError::new(-2011, "Unknown order sent.")
}

fn rejection_error(call: &Call, rejection: Rejection) -> ApiError {
    let (code, message) = match (rejection, call.is_spot()) {
        (Rejection::DuplicateId, true) => (-2010, "Duplicate order sent."),
        (Rejection::DuplicateId, false) => (-4116, "ClientOrderId is duplicated."),
        (Rejection::InsufficientFunds, true) => {
            (-2010, "Account has insufficient balance for requested action.")
        }
        (Rejection::InsufficientFunds, false) => (-2019, "Margin is insufficient."),
        (Rejection::TooManyOpenOrders, true) => (-1013, "Filter failure: MAX_NUM_ORDERS"),
        (Rejection::TooManyOpenOrders, false) => (-2025, "Reach max open order limit."),
        (Rejection::NothingToReduce, _) => (-2022, "ReduceOnly Order is rejected."),
    };
    ApiError::new(code, message)
}

/// Replies with the first `limit` orders from `startTime`, or else with the latest `limit`.
fn page<'a>(call: &Call, orders: impl Iterator<Item = &'a Order>, view: fn(&Order) -> Value) -> ApiResult {
    let (start_ms, end_ms) = (call.params.parsed("startTime"), call.params.parsed("endTime"));
    let span = start_ms.unwrap_or(0)..=end_ms.unwrap_or(u64::MAX);
    let orders: Vec<&Order> = orders.filter(|order| span.contains(&order.placed_ms)).collect();
    let limit = call.limit(500, 1000) as usize;
    let skipped = if start_ms.is_some() { 0 } else { orders.len().saturating_sub(limit) };
    list(orders.into_iter().skip(skipped).take(limit).map(view))
}

/// Runs each item of a batch by itself, so that the reply mixes orders and errors.
fn batch(
    call: &Call,
    items: Vec<Params>,
    max: usize,
    mut run: impl FnMut(&Call) -> Result<Value, ApiError>,
) -> ApiResult {
    if !(1..=max).contains(&items.len()) {
        return Err(ApiError::new(-1130, format!("A batch takes 1 to {max} orders.")));
    }
    list(items.into_iter().map(|item| run(&call.with_params(item)).unwrap_or_else(|error| error.to_json())))
}

pub(super) fn place(call: &Call, account: &mut Account) -> ApiResult {
    Ok(OrderApi::of(call).place(call, account)?.to_string())
}

pub(super) fn place_batch(call: &Call, account: &mut Account) -> ApiResult {
    let items = call.params.json_list("batchOrders").ok_or_else(|| ApiError::missing("batchOrders"))?;
    batch(call, items.iter().map(Params::of_object).collect(), 5, |item| ORDINARY.place(item, account))
}

pub(super) fn test(call: &Call, account: &mut Account) -> ApiResult {
    ORDINARY.read_spec(call, account).map(|_| "{}".to_owned())
}

pub(super) fn cancel(call: &Call, account: &mut Account) -> ApiResult {
    Ok(OrderApi::of(call).cancel(call, account)?.to_string())
}

pub(super) fn cancel_batch(call: &Call, account: &mut Account) -> ApiResult {
    let symbol = call.text("symbol")?;
    // ccxt writes the names of these lists in lower case.
    let named = |field: &str| {
        let name = format!("{field}List");
        let ids = call.params.json_list(&name).or_else(|| call.params.json_list(&name.to_lowercase()))?;
        Some(ids.iter().map(|id| Params::of_object(&json!({ "symbol": symbol, field: id }))).collect())
    };
    let items = named(ORDINARY.id).or_else(|| named(ORDINARY.client_id));
    batch(call, items.ok_or_else(|| ApiError::missing("orderIdList"))?, 10, |item| {
        ORDINARY.cancel(item, account)
    })
}

pub(super) fn look_up(call: &Call, account: &mut Account) -> ApiResult {
    let api = OrderApi::of(call);
    let order = api.find(call, account)?.ok_or_else(|| ApiError::new(-2013, "Order does not exist."))?;
    Ok((api.view)(order).to_string())
}

pub(super) fn cancel_all(call: &Call, account: &mut Account) -> ApiResult {
    let api = OrderApi::of(call);
    call.instrument()?;
    let ids: Vec<u64> =
        api.orders(call, account)?.filter(|order| api.is_open(order)).map(|order| order.id).collect();
    let cancelled: Vec<Order> = ids.into_iter().filter_map(|id| account.cancel(call.now_ms, id)).collect();
    match call.segment {
        Segment::Spot if cancelled.is_empty() => Err(unknown_order()),
        Segment::Spot => list(cancelled.iter().map(views::cancelled)),
        _ => Ok(json!({ "code": 200, "msg": "The operation of cancel all open order is done." }).to_string()),
    }
}

pub(super) fn open(call: &Call, account: &mut Account) -> ApiResult {
    let api = OrderApi::of(call);
    list(api.orders(call, account)?.filter(|order| api.is_open(order)).map(api.view))
}

pub(super) fn history(call: &Call, account: &mut Account) -> ApiResult {
    let api = OrderApi::of(call);
    page(call, api.orders(call, account)?, api.view)
}

pub(super) fn fills(call: &Call, account: &mut Account) -> ApiResult {
    let id: Option<u64> = call.params.parsed("orderId");
    let is_wanted = |order: &&Order| order.status == Status::Filled && id.is_none_or(|id| id == order.id);
    page(call, ORDINARY.orders(call, account)?.filter(is_wanted), views::trade)
}
