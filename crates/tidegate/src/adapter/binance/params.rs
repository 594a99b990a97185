//! Writes an order, an amendment or an order's id as Binance's parameters.

use tidegate_core::journal::{Order, OrderRequest};

pub(super) type Params = Vec<(String, String)>;

/// The parameters that the adapter writes itself.
pub(super) const OWN_PARAMS: &[&str] = &[
    "symbol",
    "side",
    "type",
    "quantity",
    "price",
    "stopPrice",
    "triggerPrice",
    "algoType",
    "reduceOnly",
    "newClientOrderId",
    "clientAlgoId",
    "newOrderRespType",
    "timestamp",
    "recvWindow",
    "signature",
];

/// One of the sets of routes that place, find and cancel an order. Each has its own names for the same things.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Api {
    Spot,
    Futures,
    /// A futures stop is an *algo order*. When it triggers, it places an ordinary order with an id of its own.
    Algo,
}

impl Api {
    pub(super) fn path(self) -> &'static str {
        match self {
            Api::Spot => "/api/v3/order",
            Api::Futures => "/fapi/v1/order",
            Api::Algo => "/fapi/v1/algoOrder",
        }
    }

    pub(super) fn placement(self, request: &OrderRequest, client_id: &str) -> Params {
        let (is_spot, is_algo, is_limit) = (self == Api::Spot, self == Api::Algo, request.price().is_some());
        let order_type = match (request.order_type(), is_spot, is_limit) {
            ("post_only", true, _) => "LIMIT_MAKER",
            ("stop_loss", true, false) => "STOP_LOSS",
            ("stop_loss", true, true) => "STOP_LOSS_LIMIT",
            ("stop_loss", false, false) => "STOP_MARKET",
            ("stop_loss", false, true) => "STOP",
            ("take_profit", true, true) => "TAKE_PROFIT_LIMIT",
            ("take_profit", false, false) => "TAKE_PROFIT_MARKET",
            ("take_profit", ..) => "TAKE_PROFIT",
            (_, _, true) => "LIMIT",
            (_, _, false) => "MARKET",
        };
        let time_in_force = match request.order_type() {
            _ if !is_limit || request.params().any(|(name, _)| name == "timeInForce") => None,
            "post_only" => (!is_spot).then_some("GTX"),
            _ => Some("GTC"),
        };
        let trigger_price = request.trigger_price().map(|price| price.to_string());
        let mut params = terms(request);
        params.extend(given([
            ("type", Some(order_type.to_owned())),
            ("algoType", is_algo.then(|| "CONDITIONAL".to_owned())),
            (if is_algo { "triggerPrice" } else { "stopPrice" }, trigger_price),
            ("timeInForce", time_in_force.map(str::to_owned)),
            ("reduceOnly", request.is_reduce_only().then(|| "true".to_owned())),
            (if is_algo { "clientAlgoId" } else { "newClientOrderId" }, Some(client_id.to_owned())),
            ("newOrderRespType", Some("RESULT".to_owned())),
        ]));
        params.extend(request.params().map(|(name, value)| (name.to_owned(), value.to_owned())));
        params
    }

    /// Binance gives an order a new client id when it is cancelled, so its own id is the surer.
    pub(super) fn id(self, order: &Order) -> (String, String) {
        let (own, client) =
            if self == Api::Algo { ("algoId", "clientAlgoId") } else { ("orderId", "origClientOrderId") };
        let (name, id) = order.order_id().map_or((client, order.client_id()), |id| (own, id));
        (name.to_owned(), id.to_owned())
    }
}

/// What both a placement and an amendment state.
pub(super) fn terms(request: &OrderRequest) -> Params {
    given([
        ("symbol", Some(request.symbol().to_owned())),
        ("side", Some(request.side().as_str().to_ascii_uppercase())),
        ("quantity", Some(request.amount().to_string())),
        ("price", request.price().map(|price| price.to_string())),
    ])
}

pub(super) fn query(params: &Params) -> String {
    form_urlencoded::Serializer::new(String::new()).extend_pairs(params).finish()
}

fn given<const N: usize>(params: [(&str, Option<String>); N]) -> Params {
    params.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
}
