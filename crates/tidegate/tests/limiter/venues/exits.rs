//! Which calls each built-in venue takes for an exit, over REST and over a socket.

use serde_json::{Value, json};
use tidegate::embed::socket::Socket;
use tidegate::{Call, Limiter, Priority};
use tidegate_core::OrderKind::{self, *};
use tidegate_core::journal::OrderAction;

fn limiter(venue: &str) -> Limiter {
    Limiter::builder(venue).build().unwrap()
}

#[track_caller]
fn assert_kind(limiter: &Limiter, call: &Call, kind: OrderKind, case: &str) {
    let quote = limiter.quote(call).unwrap();
    let Some(OrderAction::Placement(placement)) = quote.order_action(call) else {
        panic!("{case} places nothing")
    };
    let priority = if kind >= Exit { Priority::Exit } else { Priority::Order };
    assert_eq!(
        (placement.orders[0].kind, quote.priority(), quote.serves_exit()),
        (kind, priority, kind != Entry),
        "{case}"
    );
}

/// Checks each order, given as a form, at a REST route. If there is a `message`, it checks the order there too,
/// as JSON in the place of `"ORDER"`.
#[track_caller]
fn assert_kinds(venue: &str, path: &str, message: Option<Value>, cases: &[(&str, OrderKind)]) {
    let limiter = limiter(venue);
    let socket = Socket::new(&limiter, &limiter.venue().place("/").unwrap(), None, None).unwrap();
    for (form, kind) in cases {
        assert_kind(&limiter, &Call::post(path).body(*form), *kind, &format!("{path} {form}"));
        if let Some(message) = &message {
            let order: Value = form.split('&').filter_map(|pair| pair.split_once('=')).collect();
            let text = message.to_string().replace(r#""ORDER""#, &order.to_string());
            assert_kind(&limiter, &socket.on_outbound(text.as_bytes()).call.unwrap().unwrap(), *kind, &text);
        }
    }
}

fn binance_message(method: &str) -> Option<Value> {
    Some(json!({ "id": 1, "method": method, "params": "ORDER" }))
}

#[test]
fn binance_spot_and_margin_tell_exits_from_entries() {
    let spot = [
        ("side=SELL&type=MARKET", Exit),
        ("side=SELL&type=STOP_LOSS_LIMIT", Exit),
        ("side=SELL&type=TAKE_PROFIT", Exit),
        ("side=SELL&type=LIMIT", PossibleExit),
        ("side=BUY&type=MARKET", Entry),
    ];
    for venue in ["binance", "binance-us"] {
        assert_kinds(venue, "/api/v3/order", binance_message("order.place"), &spot);
    }
    let margin = [
        ("side=SELL&type=MARKET", Exit),
        ("side=BUY&type=LIMIT&sideEffectType=AUTO_REPAY", Exit),
        ("side=SELL&type=MARKET&sideEffectType=MARGIN_BUY", PossibleExit),
        ("side=BUY&type=MARKET", PossibleExit),
    ];
    assert_kinds("binance", "/sapi/v1/margin/order", None, &margin);
}

#[test]
fn binance_futures_tell_exits_from_entries() {
    let orders = [
        ("side=BUY&type=LIMIT&reduceOnly=true", ReduceOnly),
        ("side=SELL&type=MARKET&positionSide=LONG", ReduceOnly),
        ("side=BUY&type=MARKET&positionSide=SHORT", ReduceOnly),
        ("side=SELL&type=MARKET&reduceOnly=false&positionSide=BOTH", PossibleExit),
        ("side=SELL&type=MARKET&positionSide=SHORT", Entry),
    ];
    let stops = [
        ("side=SELL&type=STOP_MARKET&closePosition=true", ReduceOnly),
        ("side=SELL&type=TRAILING_STOP_MARKET", Exit),
        ("side=BUY&type=TAKE_PROFIT_MARKET", Exit),
        ("side=BUY&type=STOP_MARKET&positionSide=LONG", Entry),
    ];
    for (venue, api) in [("binance-usdm", "fapi"), ("binance-coinm", "dapi")] {
        assert_kinds(venue, &format!("/{api}/v1/order"), binance_message("order.place"), &orders);
        assert_kinds(venue, &format!("/{api}/v1/algoOrder"), binance_message("algoOrder.place"), &stops);
    }
}

#[test]
fn okx_tells_exits_from_entries() {
    let orders = [
        ("instId=BTC-USDT-SWAP&tdMode=cross&side=buy&ordType=limit&reduceOnly=true", ReduceOnly),
        ("instId=BTC-USDT-SWAP&tdMode=cross&side=sell&ordType=market&posSide=long", ReduceOnly),
        ("instId=BTC-USDT&tdMode=cash&side=sell&ordType=market&reduceOnly=true", Exit),
        ("instId=BTC-USDT&tdMode=cross&side=sell&ordType=market", Exit),
        ("instIdCode=7&tdMode=cash&side=sell&ordType=market", Exit),
        ("instIdCode=8&tdMode=cross&side=sell&ordType=market", PossibleExit),
        ("instId=BTC-USDT-SWAP&tdMode=cross&side=sell&ordType=market&posSide=net", PossibleExit),
        ("instId=BTC-USDT&tdMode=cash&side=sell&ordType=limit", PossibleExit),
        ("instId=BTC-USDT&tdMode=cross&side=buy&ordType=market", PossibleExit),
        ("instId=BTC-USDT&tdMode=cash&side=buy&ordType=limit&slTriggerPx=9", Entry),
        ("instId=BTC-USDT-SWAP&tdMode=cross&side=sell&ordType=market&posSide=short", Entry),
    ];
    assert_kinds("okx", "/api/v5/trade/order", Some(json!({ "op": "order", "args": ["ORDER"] })), &orders);
    let stops = [
        ("side=sell&ordType=conditional&closeFraction=1", ReduceOnly),
        ("side=sell&ordType=oco", Exit),
        ("side=sell&ordType=twap", PossibleExit),
        ("side=buy&ordType=trigger&posSide=long", Entry),
    ];
    assert_kinds("okx", "/api/v5/trade/order-algo", None, &stops);
}

#[test]
fn bybit_tells_exits_from_entries() {
    let orders = [
        ("category=linear&side=Buy&reduceOnly=true", ReduceOnly),
        ("category=inverse&side=Buy&closeOnTrigger=true", ReduceOnly),
        ("category=linear&side=Buy&positionIdx=2", ReduceOnly),
        ("category=linear&side=Sell&triggerPrice=9&positionIdx=0", Exit),
        ("category=spot&side=Sell&orderType=Limit&triggerPrice=9&reduceOnly=true", Exit),
        ("category=spot&side=Sell&orderType=Market", Exit),
        ("category=spot&side=Sell&orderType=Limit", PossibleExit),
        ("category=spot&side=Buy&orderType=Market&isLeverage=1", PossibleExit),
        ("category=linear&side=Buy&orderType=Market&stopLoss=9", PossibleExit),
        ("category=linear&side=Buy&positionIdx=1&stopLoss=9&triggerPrice=11", Entry),
        ("category=spot&side=Buy&orderType=Limit&stopLoss=9", Entry),
    ];
    let message = json!({ "op": "order.create", "args": ["ORDER"] });
    assert_kinds("bybit", "/v5/order/create", Some(message), &orders);
    assert_kinds("bybit", "/v5/position/trading-stop", None, &[("symbol=BTCUSDT&stopLoss=9", ReduceOnly)]);
}

#[test]
fn bitget_tells_exits_from_entries_though_its_classic_hedge_mode_closes_a_long_with_a_buy() {
    let classic = |product| {
        Some(
            json!({ "op": "trade", "args": [{ "channel": "place-order", "instType": product, "params": "ORDER" }] }),
        )
    };
    let futures = [
        ("side=sell&reduceOnly=YES", ReduceOnly),
        ("side=buy&tradeSide=Close", ReduceOnly),
        ("side=sell&orderType=market&reduceOnly=NO&presetStopLossPrice=9", PossibleExit),
        ("side=sell&orderType=market&tradeSide=Open", Entry),
    ];
    assert_kinds("bitget", "/api/v2/mix/order/place-order", classic("USDT-FUTURES"), &futures);
    let spot = [
        ("side=sell&orderType=market", Exit),
        ("side=sell&orderType=limit", PossibleExit),
        ("side=buy&orderType=market&presetStopLossPrice=9", Entry),
    ];
    assert_kinds("bitget", "/api/v2/spot/trade/place-order", classic("SPOT"), &spot);
    let unified = [
        ("category=USDT-FUTURES&side=buy&reduceOnly=yes", ReduceOnly),
        ("category=USDT-FUTURES&side=sell&posSide=long", ReduceOnly),
        ("category=SPOT&side=sell&orderType=market&reduceOnly=yes", Exit),
        ("category=MARGIN&side=buy&orderType=market", PossibleExit),
        ("category=USDT-FUTURES&side=buy&posSide=long&stopLoss=9", Entry),
        ("category=SPOT&side=buy&orderType=market", Entry),
    ];
    let message = json!({ "op": "trade", "topic": "place-order", "args": ["ORDER"] });
    assert_kinds("bitget", "/api/v3/trade/place-order", Some(message), &unified);
    for (path, form, kind) in [
        ("v2/mix/order/place-plan-order", "side=sell&triggerPrice=9", Exit),
        ("v2/mix/order/place-plan-order", "side=sell&triggerPrice=9&tradeSide=open", Entry),
        ("v2/mix/order/place-tpsl-order", "planType=pos_loss&holdSide=buy&triggerPrice=9", ReduceOnly),
        ("v2/mix/order/place-pos-tpsl", "holdSide=long&stopLossTriggerPrice=9", ReduceOnly),
        ("v3/trade/place-strategy-order", "category=USDT-FUTURES&stopLoss=9", ReduceOnly),
        ("v3/trade/place-strategy-order", "category=SPOT&side=sell&stopLoss=9", Exit),
        ("v2/margin/crossed/place-order", "side=buy&loanType=autoRepay", Exit),
        ("v2/margin/crossed/place-order", "side=sell&orderType=market&loanType=autoLoan", PossibleExit),
    ] {
        assert_kinds("bitget", &format!("/api/{path}"), None, &[(form, kind)]);
    }
}

#[test]
fn kraken_tells_exits_from_entries() {
    let spot = [
        ("type=buy&ordertype=limit&leverage=2&reduce_only=true", ReduceOnly),
        ("type=sell&ordertype=market", Exit),
        ("type=sell&ordertype=trailing-stop-limit", Exit),
        ("type=sell&ordertype=take-profit", Exit),
        ("type=sell&ordertype=limit", PossibleExit),
        ("type=sell&ordertype=market&leverage=2", PossibleExit),
        ("type=buy&ordertype=market&leverage=2", PossibleExit),
        ("type=buy&ordertype=limit&close[ordertype]=stop-loss", Entry),
    ];
    assert_kinds("kraken", "/0/private/AddOrder", None, &spot);
    let futures = [
        ("orderType=mkt&reduceOnly=true", ReduceOnly),
        ("orderType=stp", Exit),
        ("orderType=trailing_stop", Exit),
        ("orderType=mkt&side=buy", PossibleExit),
    ];
    assert_kinds("kraken-futures", "/derivatives/api/v3/sendorder", None, &futures);

    // A socket has its own names for an order's fields.
    let limiter = limiter("kraken");
    let socket = Socket::new(&limiter, &limiter.venue().place("/auth/v2").unwrap(), None, None).unwrap();
    for (order, kind) in [
        (json!({ "side": "buy", "order_type": "market", "margin": true, "reduce_only": true }), ReduceOnly),
        (json!({ "side": "sell", "order_type": "stop-loss", "triggers": { "price": 9 } }), Exit),
        (json!({ "side": "sell", "order_type": "market", "margin": false }), Exit),
        (json!({ "side": "buy", "order_type": "market", "margin": true }), PossibleExit),
        (
            json!({ "side": "buy", "order_type": "limit", "conditional": { "order_type": "stop-loss" } }),
            Entry,
        ),
    ] {
        let text = json!({ "method": "add_order", "params": order }).to_string();
        assert_kind(&limiter, &socket.on_outbound(text.as_bytes()).call.unwrap().unwrap(), kind, &text);
    }
}

#[test]
fn a_call_that_sets_or_moves_a_stop_or_closes_a_position_is_an_exit() {
    for (venue, target, priority) in [
        ("binance", "/api/v3/order/oco", Priority::Exit),
        ("binance-us", "/api/v3/orderList/oco", Priority::Exit),
        ("binance", "/sapi/v1/margin/order/oco", Priority::Exit),
        ("binance", "/api/v3/orderList/otoco?workingSide=BUY", Priority::Order),
        ("okx", "/api/v5/trade/close-position", Priority::Exit),
        ("okx", "/api/v5/trade/amend-algos", Priority::Exit),
        ("bybit", "/v5/order/amend?triggerPrice=9", Priority::Exit),
        ("bybit", "/v5/order/amend?price=9", Priority::Order),
        ("bitget", "/api/v2/mix/order/modify-tpsl-order", Priority::Exit),
        ("bitget", "/api/v3/trade/close-positions", Priority::Exit),
        ("kraken", "/0/private/AmendOrder?trigger_price=9", Priority::Exit),
        ("kraken-futures", "/derivatives/api/v3/editorder?stopPrice=9", Priority::Exit),
    ] {
        assert_eq!(limiter(venue).quote(&Call::post(target)).unwrap().priority(), priority, "{target}");
    }
}

#[test]
fn an_exit_needs_one_symbols_price_orders_and_leverage_but_no_candles_and_no_list_of_all_symbols() {
    let cases: [(&str, &[&str], &[&str]); 7] = [
        (
            "binance",
            &[
                "GET /api/v3/ticker/24hr?symbol=A",
                "GET /api/v3/depth?symbol=A",
                "GET /api/v3/myTrades?symbol=A",
            ],
            &[
                "GET /api/v3/ticker/24hr",
                "GET /api/v3/klines?symbol=A",
                "POST /api/v3/orderList/oto?workingSide=BUY",
            ],
        ),
        (
            "binance-usdm",
            &["GET /fapi/v1/premiumIndex?symbol=A", "GET /fapi/v3/positionRisk", "POST /fapi/v1/leverage"],
            &["GET /fapi/v1/premiumIndex", "GET /fapi/v1/income"],
        ),
        (
            "okx",
            &["GET /api/v5/market/ticker?instId=A", "GET /api/v5/trade/fills-history?instId=A"],
            &["GET /api/v5/market/tickers", "GET /api/v5/market/candles?instId=A"],
        ),
        (
            "bybit",
            &["GET /v5/market/tickers?symbol=A", "GET /v5/order/history", "GET /v5/execution/list?symbol=A"],
            &["GET /v5/market/tickers?category=spot", "GET /v5/market/kline?symbol=A"],
        ),
        (
            "bitget",
            &[
                "GET /api/v2/spot/market/tickers?symbol=A",
                "GET /api/v2/mix/order/orders-plan-history?symbol=A",
            ],
            &["GET /api/v2/spot/market/tickers", "GET /api/v3/market/candles?symbol=A"],
        ),
        (
            "kraken",
            &[
                "GET /0/public/Ticker?pair=A",
                "POST /0/private/GetWebSocketsToken",
                "POST /0/private/QueryTrades",
            ],
            &["GET /0/public/Ticker", "POST /0/private/Ledgers"],
        ),
        (
            "kraken-futures",
            &["GET /derivatives/api/v3/tickers/A", "GET /derivatives/api/v3/fills"],
            &["GET /api/charts/v1/trade/A/1m"],
        ),
    ];
    for (venue, needed, others) in cases {
        let limiter = limiter(venue);
        for route in needed.iter().chain(others) {
            let (method, target) = route.split_once(' ').unwrap();
            let quote = limiter.quote(&Call::new(method, target)).unwrap();
            assert_eq!(quote.serves_exit(), needed.contains(route), "{venue} {route}");
        }
    }
}

#[test]
fn reads_keep_the_bots_own_pace_only_where_a_breach_blocks_the_address_without_warning() {
    for (venue, target, keeps_own_pace) in [
        ("bybit", "/v5/market/kline", true),
        ("bitget", "/api/v3/market/candles", true),
        ("binance", "/api/v3/klines", false),
        ("okx", "/api/v5/market/candles", false),
    ] {
        assert_eq!(
            limiter(venue).quote(&Call::get(target)).unwrap().keeps_own_pace(),
            keeps_own_pace,
            "{venue}"
        );
    }
}
