//! Places, finds, replaces, cancels and describes BingX's orders.

use crate::venues::prelude::*;

/// For how long a client id finds a spot order.
const SPOT_ID_KEPT_MS: u64 = 2 * HOUR_MS;

/// What differs between spot and perpetual orders.
pub(super) struct Product {
    pub(super) markets: Markets,
    /// The parameter with the client id in a placement, and that in a look-up or a cancel.
    client_id: [&'static str; 2],
    order: &'static str,
    fill: &'static str,
}

pub(super) const SPOT: Product = Product {
    markets: Markets { segment: Segment::Spot, symbol, param: "symbol" },
    client_id: ["newClientOrderId", "clientOrderID"],
    order: r#"{"symbol":"$symbol","orderId":$id,"clientOrderID":"$client_id","price":"$limit","StopPrice":"$trigger",
        "origQty":"$quantity","executedQty":"$filled","cummulativeQuoteQty":"$value","type":"$kind","side":"$side(BUY|SELL)",
        "status":"$state(NEW|FILLED|CANCELED|PENDING)","time":$placed,"updateTime":$updated}"#,
    fill: r#"{"symbol":"$symbol","id":9$id,"orderId":$id,"price":"$fill_price","qty":"$filled","quoteQty":"$value",
        "time":$updated,"isBuyer":$side(true|false),"isMaker":false}"#,
};

pub(super) const SWAP: Product = Product {
    markets: Markets { segment: Segment::Linear, symbol, param: "symbol" },
    client_id: ["clientOrderId", "clientOrderId"],
    order: r#"{"symbol":"$symbol","orderId":$id,"clientOrderId":"$client_id","price":"$limit","stopPrice":"$trigger",
        "origQty":"$quantity","executedQty":"$filled","avgPrice":"$fill_price","type":"$kind","side":"$side(BUY|SELL)",
        "positionSide":"BOTH","reduceOnly":$reduce_only,"status":"$status(NEW|FILLED|CANCELLED)","time":$placed,
        "updateTime":$updated}"#,
    fill: r#"{"symbol":"$symbol","orderId":"$id","price":"$fill_price","volume":"$filled","amount":"$value",
        "filledTm":"$updated.iso","side":"$side(BUY|SELL)"}"#,
};

/// Each type of order that trades at the market, with the one that has a limit price.
const TYPES: &[&[&str]] = &[
    &["MARKET", "LIMIT"],
    &["STOP_MARKET", "STOP"],
    &["TAKE_PROFIT_MARKET", "TAKE_PROFIT"],
    &["TAKE_STOP_MARKET", "TAKE_STOP_LIMIT"],
    &["TRIGGER_MARKET", "TRIGGER_LIMIT"],
];

fn symbol(instrument: Instrument) -> String {
    format!("{}-USDT", instrument.coin.name)
}

impl Product {
    fn is_spot(&self) -> bool {
        self.markets.segment == Segment::Spot
    }

    /// Perpetuals keep a client id in lower case.
    fn as_kept(&self, client_id: &str) -> String {
        if self.is_spot() { client_id.to_owned() } else { client_id.to_ascii_lowercase() }
    }

    /// Perpetuals have a single order one level further down.
    fn reply(&self, order: &Order) -> Value {
        let described = self.markets.order(order, self.order);
        if self.is_spot() { described } else { json!({ "order": described }) }
    }

    fn read(&self, call: &Call<'_>, params: &Params) -> Result<OrderSpec, CallError> {
        let (instrument, kind) = (self.markets.named(params)?, params.required("type")?);
        let fields = OrderFields {
            side: "side",
            kind: "type",
            kinds: TYPES.iter().find(|kinds| kinds.contains(&kind)).ok_or(CallError::Parameter("type"))?,
            quantity: "quantity",
            price: "price",
            client_id: self.client_id[0],
            is_client_id: |id| is_identifier(id, 40, "_-"),
            reduce_only: "reduceOnly",
        };
        let last = call.last_price(instrument.coin);
        let mut spec =
            fields.read_sized(params, instrument, params.amount("quoteOrderQty")?.map(|sum| sum / last))?;
        spec.client_id = self.as_kept(&spec.client_id);
        if fields.kinds == TYPES[0] {
            return Ok(spec);
        }
        // On perpetuals only limit and market orders have a client id.
        if !self.is_spot() {
            spec.client_id.clear();
        }
        let price = params.required_amount("stopPrice")?;
        Ok(match fields.kinds[0] {
            "STOP_MARKET" => spec.with_stop(StopKind::StopLoss, price),
            "TAKE_PROFIT_MARKET" => spec.with_stop(StopKind::TakeProfit, price),
            _ => OrderSpec { trigger: Some(Trigger::towards(price, last)), ..spec },
        })
    }

    fn find(&self, call: &Call<'_>, id: Option<&str>, client_id: Option<&str>) -> OrderResult {
        let is_kept = |order: &Order| {
            id.is_some() || !self.is_spot() || call.now_ms < order.placed_ms + SPOT_ID_KEPT_MS
        };
        let found = self.markets.find(call, id, client_id.map(|given| self.as_kept(given)).as_deref());
        found.ok().filter(is_kept).ok_or_else(|| self.unknown_order())
    }

    fn unknown_order(&self) -> CallError {
        if self.is_spot() {
            CallError::Native(200, 100_404, "order not exist".to_owned())
        } else {
            CallError::UnknownOrder
        }
    }

    fn named(&self, call: &Call<'_>) -> OrderResult {
        self.find(call, call.params.get("orderId"), call.params.get(self.client_id[1]))
    }

    pub(super) fn place(&self, call: &mut Call<'_>) -> CallResult {
        Ok(self.reply(&call.place(self.read(call, call.params))?))
    }

    /// BingX documents no result for an order of a batch that fails, so such an order is left out of the reply.
    pub(super) fn place_batch(&self, call: &mut Call<'_>, name: &'static str) -> CallResult {
        let batch = parse_batch(call.params.json_list(name), name, 5)?;
        let results = Vec::from_iter(batch.iter().map(|item| call.place(self.read(call, item))));
        let placed =
            Vec::from_iter(results.iter().flatten().map(|order| self.markets.order(order, self.order)));
        match results.into_iter().find_map(Result::err) {
            Some(error) if placed.is_empty() => Err(error),
            _ => Ok(json!({ "orders": placed })),
        }
    }

    pub(super) fn replace(&self, call: &mut Call<'_>) -> CallResult {
        let client_id = call.params.get("cancelClientOrderId").or(call.params.get("cancelClientOrderID"));
        let cancelled = call.cancel(&self.find(call, call.params.get("cancelOrderId"), client_id)?)?;
        let placed = call.place(self.read(call, call.params))?;
        let [cancelled, placed] = [cancelled, placed].map(|order| self.markets.order(&order, self.order));
        Ok(json!({ "cancelResult": "SUCCESS", "cancelResponse": cancelled, "newOrderResponse": placed }))
    }

    pub(super) fn look_up(&self, call: &Call<'_>) -> CallResult {
        Ok(self.reply(&self.named(call)?))
    }

    pub(super) fn cancel(&self, call: &mut Call<'_>) -> CallResult {
        Ok(self.reply(&call.cancel(&self.named(call)?).map_err(|_| self.unknown_order())?))
    }

    /// Cancels the orders whose ids are listed in `param`, and lists them under `field`.
    pub(super) fn cancel_batch(&self, call: &mut Call<'_>, param: &'static str, field: &str) -> CallResult {
        let ids = Vec::from_iter(call.params.required(param)?.trim_matches(['[', ']']).split(','));
        Ok(
            json!({ field: self.markets.cancel_all(call, |order| ids.contains(&&*order.id.to_string()), self.order)? }),
        )
    }

    pub(super) fn cancel_all(&self, call: &mut Call<'_>, field: &str) -> CallResult {
        Ok(json!({ field: self.markets.cancel_all(call, |_| true, self.order)? }))
    }

    pub(super) fn list(&self, call: &Call<'_>, listing: Listing) -> CallResult {
        Ok(json!({ "orders": self.markets.orders(call, listing, |_| true, self.order)? }))
    }

    pub(super) fn fills(&self, call: &Call<'_>, field: &str) -> CallResult {
        Ok(json!({ field: self.markets.orders(call, Listing::Fills, |_| true, self.fill)? }))
    }
}
