//! What each venue's replies and stream events, in their documented formats, make of an order that is in doubt.
//!
//! Each sample describes one order, sent at `@MS`: a buy of 2 ETH at 2,900, whose client id is `c1`.

use std::collections::BTreeMap;
use std::sync::Arc;

use tidegate::{Call, Reply};
use tidegate_core::journal::{Delivery, JournalItem, JournalTxn, OrderAction, OrderReports, Submission};
use tidegate_core::{Config, Error, Session, UnixTime};

use self::State::{InDoubt, Orphan, Settled};
use super::exits::limiter;
use crate::bench::headers;

const SENT: UnixTime = UnixTime(1_800_000_000_000_000);

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    InDoubt,
    Orphan,
    Settled,
}

/// Where a sample comes from, which is a request or `ws` and a socket's path; the state that it leaves the order in if
/// that was sent with a client id, and if it was sent without; and the sample.
type Sample = (&'static str, [State; 2], &'static str);

const FOUND: [State; 2] = [Orphan, Orphan];
const FOUND_BY_ID: [State; 2] = [Orphan, InDoubt];
const ENDED: [State; 2] = [Settled, Settled];
const ENDED_BY_ID: [State; 2] = [Settled, InDoubt];
const IGNORED: [State; 2] = [InDoubt, InDoubt];

/// Builds a call from its method, its target and any body, with spaces between them.
fn call(request: &str) -> Call {
    let mut parts = request.splitn(3, ' ');
    let mut part = || parts.next().unwrap_or_default().to_owned();
    Call::new(part(), part()).body(part())
}

fn reports(venue: &str, source: &str, json: &str) -> Option<OrderReports> {
    if let Some(path) = source.strip_prefix("ws ") {
        let venue = Arc::new(Config::default().venue(venue).unwrap());
        let endpoint = venue.stream_endpoint(path).unwrap();
        let session = Session::<()>::new(venue, &endpoint, 1, None, None).unwrap();
        return session.order_reports(json).filter(|_| session.may_report_orders(json));
    }
    let (call, headers) = (call(source), headers(&[]));
    let (quote, reply) = (limiter(venue).quote(&call).unwrap(), Reply::new(200, &headers, json));
    quote.inquiry(&call).reports(&reply, &quote.read(&reply, SENT).0)
}

fn run(records: &mut BTreeMap<String, Option<String>>, step: impl Fn(&mut JournalTxn) -> Result<(), Error>) {
    loop {
        let mut txn = JournalTxn::new(records.clone(), SENT, SENT);
        let result = step(&mut txn);
        if txn.missing.is_empty() {
            records.extend(txn.take_writes().into_iter().map(|write| (write.key, Some(write.json))));
            return result.unwrap();
        }
        records.extend(txn.missing.into_iter().map(|key| (key, None)));
    }
}

/// Loses the reply to `request`, and then shows the watch `reports`.
fn state_after(venue: &str, request: &str, reports: Option<&OrderReports>) -> State {
    let call = call(request);
    let Some(OrderAction::Placement(placement)) = limiter(venue).quote(&call).unwrap().order_action(&call)
    else {
        panic!("{request} places nothing")
    };
    let submission = Submission { placement: &placement, at: SENT, token: 1, is_awaited: &|_| false };
    let (keys, mut records) = (Vec::from_iter(submission.orders().map(|(_, key)| key)), BTreeMap::new());
    run(&mut records, |txn| submission.record(txn, SENT));
    run(&mut records, |txn| Delivery::InDoubt("lost".to_owned()).record(txn, &keys[0], 1, SENT));
    run(&mut records, |txn| reports.map_or(Ok(()), |reports| reports.record(txn, &keys)));
    match JournalItem::read(&keys[0], records[&keys[0]].as_ref().unwrap(), SENT).unwrap() {
        Some(item) if item.state == JournalItem::ORPHAN => Orphan,
        Some(item) if item.needs_attention => InDoubt,
        _ => Settled,
    }
}

/// `placement` has `@ID` and `@SIZE` in place of the order's client id and quantity.
fn check(venue: &str, placement: &str, samples: &[Sample]) {
    let mut wrong = Vec::new();
    for (source, expected, sample) in samples {
        let json = sample.replace("@MS", "1800000000000").replace("@ISO", "2027-01-15T08:00:00.000Z");
        serde_json::from_str::<serde_json::Value>(&json).expect(source);
        let reports = reports(venue, source, &json);
        let state = |id, size| {
            state_after(venue, &placement.replace("@ID", id).replace("@SIZE", size), reports.as_ref())
        };
        let states = [state("c1", "2"), state("", "2")];
        // Neither an order of another size nor one with another client id may be taken for the sample's.
        let others = [state("", "3"), state("c2", if sample.contains("c1") { "2" } else { "3" })];
        if (states, others) != (*expected, IGNORED) {
            wrong.push(format!("{source} gives {states:?}, and {others:?} for other orders: {sample}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
#[rustfmt::skip]
fn binance_spot() {
    let placement = "POST /api/v3/order?symbol=ETHUSDT&side=BUY&type=LIMIT&quantity=@SIZE&price=2900&newClientOrderId=@ID";
    check("binance", placement, &[
        ("GET /api/v3/openOrders", FOUND, r#"[{"symbol":"ETHUSDT","orderId":7,"clientOrderId":"c1","price":"2900.00",
            "origQty":"2.000","executedQty":"0.000","status":"NEW","type":"LIMIT","side":"BUY","time":@MS}]"#),
        ("GET /api/v3/order?symbol=ETHUSDT&orderId=7", ENDED, r#"{"symbol":"ETHUSDT","orderId":7,"clientOrderId":"c1",
            "price":"2900","origQty":"2","executedQty":"2","status":"FILLED","type":"LIMIT","side":"BUY","time":@MS}"#),
        ("GET /api/v3/myTrades?symbol=ETHUSDT", FOUND, r#"[
            {"symbol":"ETHUSDT","id":1,"orderId":7,"price":"2899","qty":"0.5","time":@MS,"isBuyer":true},
            {"symbol":"ETHUSDT","id":2,"orderId":7,"price":"2900","qty":"1.5","time":@MS,"isBuyer":true}]"#),
        ("GET /api/v3/myTrades?symbol=ETHUSDT", IGNORED,
            r#"[{"symbol":"ETHUSDT","id":1,"orderId":7,"price":"2900","qty":"2","time":@MS,"isBuyer":false}]"#),
        // The reply to a cancel has the time of the cancel, so its contents could be those of a far older order.
        ("DELETE /api/v3/openOrders?symbol=ETHUSDT", ENDED_BY_ID, r#"[{"symbol":"ETHUSDT","orderId":7,
            "origClientOrderId":"c1","clientOrderId":"x9","transactTime":@MS,"price":"2900","origQty":"2",
            "executedQty":"0","status":"CANCELED","type":"LIMIT","side":"BUY"}]"#),
        ("ws /ws-api/v3", FOUND, r#"{"subscriptionId":0,"event":{"e":"executionReport","s":"ETHUSDT","c":"c1","C":"",
            "S":"BUY","o":"LIMIT","q":"2","Q":"0","p":"2900","x":"NEW","X":"NEW","i":7,"z":"0","O":@MS,"T":@MS}}"#),
        ("ws /ws/key", FOUND, r#"{"e":"executionReport","s":"ETHUSDT","c":"x9","C":"c1","S":"BUY","o":"LIMIT","q":"2",
            "p":"2900","x":"CANCELED","X":"CANCELED","i":7,"z":"0.5","O":@MS,"T":@MS}"#),
    ]);
}

#[test]
#[rustfmt::skip]
fn binance_futures() {
    let placement = "POST /fapi/v1/order?symbol=ETHUSDT&side=BUY&type=LIMIT&quantity=@SIZE&price=2900&newClientOrderId=@ID";
    check("binance-usdm", placement, &[
        ("GET /fapi/v1/openOrders", FOUND, r#"[{"symbol":"ETHUSDT","orderId":7,"clientOrderId":"c1","price":"2900",
            "origQty":"2","executedQty":"0","status":"NEW","type":"LIMIT","origType":"LIMIT","side":"BUY","time":@MS}]"#),
        ("GET /fapi/v1/userTrades?symbol=ETHUSDT", FOUND,
            r#"[{"symbol":"ETHUSDT","id":1,"orderId":7,"price":"2899","qty":"2","side":"BUY","buyer":true,"time":@MS}]"#),
        ("DELETE /fapi/v1/order?symbol=ETHUSDT&origClientOrderId=c1", ENDED_BY_ID, r#"{"symbol":"ETHUSDT","orderId":7,
            "clientOrderId":"c1","price":"2900","origQty":"2","executedQty":"0","status":"CANCELED","type":"LIMIT",
            "side":"BUY","updateTime":@MS}"#),
        ("ws /private/ws", FOUND, r#"{"e":"ORDER_TRADE_UPDATE","T":@MS,"o":{"s":"ETHUSDT","c":"c1","S":"BUY",
            "o":"LIMIT","ot":"LIMIT","q":"2","p":"2900","x":"NEW","X":"NEW","i":7,"z":"0","T":@MS}}"#),
    ]);
    let stop = "POST /fapi/v1/algoOrder?symbol=ETHUSDT&side=BUY&type=STOP&quantity=@SIZE&price=2900&clientAlgoId=@ID";
    check("binance-usdm", stop, &[
        ("GET /fapi/v1/openAlgoOrders", FOUND, r#"[{"algoId":7,"clientAlgoId":"c1","orderType":"STOP","symbol":"ETHUSDT",
            "side":"BUY","quantity":"2","price":"2900","algoStatus":"NEW","actualOrderId":"","createTime":@MS}]"#),
        ("GET /fapi/v1/allAlgoOrders?symbol=ETHUSDT", ENDED, r#"[{"algoId":7,"clientAlgoId":"c1","orderType":"STOP",
            "symbol":"ETHUSDT","side":"BUY","quantity":"2","price":"2900","algoStatus":"EXPIRED","createTime":@MS}]"#),
        ("DELETE /fapi/v1/algoOrder?algoId=7", ENDED_BY_ID, r#"{"algoId":7,"clientAlgoId":"c1","code":"200","msg":"success"}"#),
        ("ws /private/ws", FOUND_BY_ID, r#"{"e":"ALGO_UPDATE","T":@MS,"o":{"caid":"c1","aid":7,"o":"STOP","s":"ETHUSDT",
            "S":"BUY","q":"2","p":"2900","X":"NEW","ai":""}}"#),
    ]);
}

#[test]
#[rustfmt::skip]
fn okx() {
    let placement = r#"POST /api/v5/trade/order {"instId":"ETH-USDT","side":"buy","ordType":"limit","sz":"@SIZE","px":"2900","clOrdId":"@ID"}"#;
    check("okx", placement, &[
        ("GET /api/v5/trade/orders-pending", FOUND, r#"{"code":"0","data":[{"instId":"ETH-USDT","ordId":"7","algoId":"",
            "clOrdId":"c1","side":"buy","ordType":"limit","sz":"2","px":"2900","fillSz":"0","accFillSz":"0",
            "state":"live","cTime":"@MS","linkedAlgoOrd":{"algoId":""}}]}"#),
        ("GET /api/v5/trade/orders-history?instType=SPOT", ENDED, r#"{"code":"0","data":[{"instId":"ETH-USDT",
            "ordId":"7","clOrdId":"c1","side":"buy","ordType":"limit","sz":"2","px":"2900","accFillSz":"0",
            "state":"canceled","cTime":"@MS"}]}"#),
        ("GET /api/v5/trade/fills", FOUND, r#"{"code":"0","data":[{"instId":"ETH-USDT","ordId":"7","clOrdId":"c1",
            "tradeId":"1","side":"buy","fillSz":"2","fillPx":"2899","fillTime":"@MS","ts":"@MS"}]}"#),
        (r#"POST /api/v5/trade/cancel-order {"instId":"ETH-USDT","ordId":"7"}"#, ENDED_BY_ID,
            r#"{"code":"0","data":[{"ordId":"7","clOrdId":"c1","ts":"@MS","sCode":"0"}]}"#),
        (r#"POST /api/v5/trade/cancel-order {"instId":"ETH-USDT","clOrdId":"c1"}"#, IGNORED,
            r#"{"code":"1","data":[{"ordId":"","clOrdId":"c1","ts":"@MS","sCode":"51400"}]}"#),
        ("ws /ws/v5/private", FOUND, r#"{"arg":{"channel":"orders"},"data":[{"instId":"ETH-USDT","ordId":"7",
            "clOrdId":"c1","side":"buy","ordType":"limit","sz":"2","px":"2900","fillSz":"0.5","accFillSz":"0.5",
            "state":"partially_filled","cTime":"@MS"}]}"#),
    ]);
    let stop = r#"POST /api/v5/trade/order-algo {"instId":"ETH-USDT","side":"buy","ordType":"conditional","sz":"@SIZE","clOrdId":"@ID"}"#;
    check("okx", stop, &[
        ("GET /api/v5/trade/orders-algo-pending?ordType=conditional", FOUND, r#"{"code":"0","data":[{"instId":"ETH-USDT",
            "algoId":"7","ordId":"","algoClOrdId":"c1","side":"buy","ordType":"conditional","sz":"2","actualSz":"0",
            "state":"live","cTime":"@MS"}]}"#),
        // The bot knows a stop by its `algoId`, also once the stop has an `ordId`.
        ("GET /api/v5/trade/order-algo?algoId=7", ENDED, r#"{"code":"0","data":[{"instId":"ETH-USDT","algoId":"7",
            "ordId":"8","algoClOrdId":"c1","side":"buy","ordType":"conditional","sz":"2","actualSz":"2",
            "state":"effective","cTime":"@MS"}]}"#),
        ("ws /ws/v5/business", FOUND, r#"{"arg":{"channel":"orders-algo"},"data":[{"instId":"ETH-USDT","algoId":"7",
            "ordId":"8","algoClOrdId":"c1","side":"buy","ordType":"conditional","sz":"2","actualSz":"1",
            "state":"canceled","cTime":"@MS"}]}"#),
    ]);
}

#[test]
#[rustfmt::skip]
fn bybit() {
    let placement = r#"POST /v5/order/create {"category":"linear","symbol":"ETHUSDT","side":"Buy","orderType":"Limit","qty":"@SIZE","price":"2900","orderLinkId":"@ID"}"#;
    check("bybit", placement, &[
        ("GET /v5/order/realtime?category=linear", FOUND, r#"{"retCode":0,"result":{"list":[{"orderId":"7",
            "orderLinkId":"c1","symbol":"ETHUSDT","side":"Buy","orderType":"Limit","qty":"2","price":"2900",
            "cumExecQty":"0","orderStatus":"Untriggered","createdTime":"@MS"}]}}"#),
        ("GET /v5/order/history?category=linear", ENDED, r#"{"retCode":0,"result":{"list":[{"orderId":"7",
            "orderLinkId":"c1","symbol":"ETHUSDT","side":"Buy","orderType":"Limit","qty":"2","price":"2900",
            "cumExecQty":"0","orderStatus":"Deactivated","createdTime":"@MS"}]}}"#),
        ("GET /v5/execution/list?category=linear", FOUND, r#"{"retCode":0,"result":{"list":[{"orderId":"7",
            "orderLinkId":"c1","symbol":"ETHUSDT","side":"Buy","orderType":"Limit","execType":"Trade","execQty":"2",
            "execTime":"@MS"}]}}"#),
        // A funding payment is listed among the fills, with the size of the position.
        ("GET /v5/execution/list?category=linear", IGNORED, r#"{"retCode":0,"result":{"list":[{"orderId":"7",
            "orderLinkId":"","symbol":"ETHUSDT","side":"Buy","orderType":"UNKNOWN","execType":"Funding","execQty":"2",
            "execTime":"@MS"}]}}"#),
        (r#"POST /v5/order/cancel {"category":"linear","symbol":"ETHUSDT","orderId":"7"}"#, ENDED_BY_ID,
            r#"{"retCode":0,"result":{"orderId":"7","orderLinkId":"c1"}}"#),
        ("ws /v5/private", FOUND, r#"{"topic":"order","data":[{"category":"linear","orderId":"7","orderLinkId":"c1",
            "symbol":"ETHUSDT","side":"Buy","orderType":"Limit","qty":"2","price":"2900","cumExecQty":"0",
            "orderStatus":"New","createdTime":"@MS"}]}"#),
        ("ws /v5/private", FOUND, r#"{"topic":"execution.fast","data":[{"category":"linear","orderId":"7",
            "orderLinkId":"c1","symbol":"ETHUSDT","side":"Buy","execQty":"2","execTime":"@MS"}]}"#),
    ]);
}

#[test]
#[rustfmt::skip]
fn bitget_spot() {
    let placement = r#"POST /api/v2/spot/trade/place-order {"symbol":"ETHUSDT","side":"buy","orderType":"limit","size":"@SIZE","price":"2900","clientOid":"@ID"}"#;
    check("bitget", placement, &[
        // This list has the limit price in `priceAvg`.
        ("GET /api/v2/spot/trade/unfilled-orders", FOUND, r#"{"code":"00000","data":[{"symbol":"ETHUSDT","orderId":"7",
            "clientOid":"c1","priceAvg":"2900","size":"2","orderType":"limit","side":"buy","status":"live",
            "basePrice":"0","baseVolume":"0","cTime":"@MS"}]}"#),
        ("GET /api/v2/spot/trade/history-orders", FOUND, r#"{"code":"00000","data":[{"symbol":"ETHUSDT","orderId":"7",
            "clientOid":"c1","price":"2900","priceAvg":"2899","size":"2","orderType":"limit","side":"buy",
            "status":"filled","baseVolume":"2","cTime":"@MS"}]}"#),
        ("GET /api/v2/spot/trade/fills", FOUND, r#"{"code":"00000","data":[{"symbol":"ETHUSDT","orderId":"7",
            "tradeId":"1","orderType":"limit","side":"buy","priceAvg":"2899","size":"2","amount":"5798","cTime":"@MS"}]}"#),
        ("GET /api/v2/spot/trade/current-plan-order", FOUND, r#"{"code":"00000","data":{"orderList":[{"symbol":"ETHUSDT",
            "orderId":"7","clientOid":"c1","size":"2","executePrice":"2900","triggerPrice":"2950","status":"live",
            "orderType":"limit","side":"buy","cTime":"@MS"}]}}"#),
        (r#"POST /api/v2/spot/trade/cancel-order {"symbol":"ETHUSDT","orderId":"7"}"#, ENDED_BY_ID,
            r#"{"code":"00000","data":{"orderId":"7","clientOid":"c1"}}"#),
        (r#"POST /api/v2/spot/trade/cancel-plan-order {"clientOid":"c1"}"#, ENDED_BY_ID,
            r#"{"code":"00000","data":{"result":"success"}}"#),
        (r#"POST /api/v2/spot/trade/cancel-plan-order {"clientOid":"c1"}"#, IGNORED,
            r#"{"code":"00000","data":{"result":"failure"}}"#),
        // On the stream, a buy has its cost in `size` and its quantity in `newSize`.
        ("ws /v2/ws/private", FOUND, r#"{"arg":{"channel":"orders"},"data":[{"instId":"ETHUSDT","orderId":"7",
            "clientOid":"c1","size":"5800","newSize":"2","price":"2900","orderType":"limit","side":"buy",
            "status":"live","accBaseVolume":"0","cTime":"@MS"}]}"#),
    ]);
    let margin = r#"POST /api/v2/margin/crossed/place-order {"symbol":"ETHUSDT","side":"buy","orderType":"limit","baseSize":"@SIZE","price":"2900","clientOid":"@ID"}"#;
    check("bitget", margin, &[
        // A margin order has what it has traded in `size`, and the cost of that in `amount`.
        ("GET /api/v2/margin/crossed/history-orders", FOUND, r#"{"code":"00000","data":{"orderList":[{"symbol":"ETHUSDT",
            "orderId":"7","clientOid":"c1","loanType":"normal","price":"2900","baseSize":"2","size":"0.5",
            "amount":"1450","orderType":"limit","side":"buy","status":"cancelled","cTime":"@MS"}]}}"#),
        ("GET /api/v2/margin/crossed/history-orders", ENDED, r#"{"code":"00000","data":{"orderList":[{"symbol":"ETHUSDT",
            "orderId":"7","clientOid":"c1","loanType":"normal","price":"2900","baseSize":"2","size":"0",
            "amount":"0","orderType":"limit","side":"buy","status":"cancelled","cTime":"@MS"}]}}"#),
    ]);
}

#[test]
#[rustfmt::skip]
fn bitget_futures() {
    let placement = r#"POST /api/v2/mix/order/place-order {"symbol":"ETHUSDT","side":"buy","orderType":"limit","size":"@SIZE","price":"2900","clientOid":"@ID"}"#;
    check("bitget", placement, &[
        ("GET /api/v2/mix/order/orders-pending", FOUND, r#"{"code":"00000","data":{"entrustedList":[{"symbol":"ETHUSDT",
            "orderId":"7","clientOid":"c1","size":"2","price":"2900","baseVolume":"0","status":"live","side":"buy",
            "orderType":"limit","cTime":"@MS"}]}}"#),
        ("GET /api/v2/mix/order/fills", FOUND, r#"{"code":"00000","data":{"fillList":[{"symbol":"ethusdt","orderId":"7",
            "tradeId":"1","price":"2899","baseVolume":"2","side":"buy","cTime":"@MS"}]}}"#),
        ("GET /api/v2/mix/order/orders-plan-history", ENDED, r#"{"code":"00000","data":{"entrustedList":[{
            "symbol":"ETHUSDT","orderId":"7","clientOid":"c1","size":"2","price":"2900","planStatus":"fail_execute",
            "side":"buy","orderType":"limit","cTime":"@MS"}]}}"#),
        (r#"POST /api/v2/mix/order/cancel-plan-order {"orderIdList":[{"clientOid":"c1"}]}"#, ENDED_BY_ID,
            r#"{"code":"00000","data":{"successList":[{"orderId":"7","clientOid":"c1"}],"failureList":[]}}"#),
        (r#"POST /api/v2/mix/order/cancel-plan-order {"orderIdList":[{"clientOid":"c1"}]}"#, IGNORED, r#"{"code":"00000",
            "data":{"successList":[],"failureList":[{"orderId":"","clientOid":"c1","errorMsg":"notExistend"}]}}"#),
        ("ws /v2/ws/private", FOUND, r#"{"arg":{"channel":"orders"},"data":[{"instId":"ETHUSDT","orderId":"7",
            "clientOid":"c1","size":"2","price":"2900","orderType":"limit","side":"buy","status":"partially_filled",
            "tradeId":"1","baseVolume":"0.5","accBaseVolume":"0.5","cTime":"@MS"}]}"#),
    ]);
}

#[test]
#[rustfmt::skip]
fn bitget_unified() {
    let placement = r#"POST /api/v3/trade/place-order {"category":"SPOT","symbol":"ETHUSDT","side":"buy","orderType":"limit","qty":"@SIZE","price":"2900","clientOid":"@ID"}"#;
    check("bitget", placement, &[
        ("GET /api/v3/trade/unfilled-orders", FOUND, r#"{"code":"00000","data":{"list":[{"symbol":"ETHUSDT","orderId":"7",
            "clientOid":"c1","qty":"2","price":"2900","cumExecQty":"0","orderStatus":"live","side":"buy",
            "orderType":"limit","createdTime":"@MS"}]}}"#),
        ("GET /api/v3/trade/fills", FOUND, r#"{"code":"00000","data":{"list":[{"symbol":"ETHUSDT","orderId":"7",
            "execId":"1","execQty":"2","execPrice":"2899","side":"buy","orderType":"limit","createdTime":"@MS"}]}}"#),
        ("GET /api/v3/trade/history-strategy-orders", ENDED_BY_ID, r#"{"code":"00000","data":{"list":[{"symbol":"ETHUSDT",
            "orderId":"7","clientOid":"c1","qty":"2","stopLoss":"2900","status":"failed","createdTime":"@MS"}]}}"#),
        (r#"POST /api/v3/trade/cancel-strategy-order {"clientOid":"c1"}"#, ENDED_BY_ID, r#"{"code":"00000","data":null}"#),
        ("ws /v3/ws/private", ENDED_BY_ID, r#"{"arg":{"topic":"order"},"data":[{"symbol":"ETHUSDT","orderId":"7",
            "clientOid":"c1","qty":"2","price":"2900","cumExecQty":"0","orderStatus":"cancelled","side":"buy",
            "orderType":"limit","createdTime":"@MS"}]}"#),
        ("ws /v3/ws/private", FOUND, r#"{"arg":{"topic":"fill"},"data":[{"symbol":"ETHUSDT","orderId":"7",
            "clientOid":"c1","execId":"1","execQty":"2","side":"buy","orderType":"limit","execTime":"@MS"}]}"#),
    ]);
}

#[test]
#[rustfmt::skip]
fn kraken() {
    let placement = "POST /0/private/AddOrder pair=ETHUSDT&type=buy&ordertype=limit&volume=@SIZE&price=2900&cl_ord_id=@ID";
    check("kraken", placement, &[
        ("POST /0/private/OpenOrders", FOUND, r#"{"error":[],"result":{"open":{"O7":{"cl_ord_id":"c1","status":"open",
            "opentm":1800000000.25,"descr":{"pair":"ETHUSDT","type":"buy","ordertype":"limit","price":"2900.0"},
            "vol":"2.00000000","vol_exec":"0.00000000","price":"0.00000"}}}}"#),
        ("POST /0/private/ClosedOrders", ENDED, r#"{"error":[],"result":{"closed":{"O7":{"cl_ord_id":"c1",
            "status":"canceled","opentm":1800000000.25,"vol":"2","vol_exec":"0",
            "descr":{"pair":"ETHUSDT","type":"buy","ordertype":"limit","price":"2900.0"}}},"count":1}}"#),
        ("POST /0/private/TradesHistory", FOUND, r#"{"error":[],"result":{"trades":{"T1":{"ordertxid":"O7",
            "pair":"ETHUSDT","time":1800000000.25,"type":"buy","ordertype":"limit","price":"2899","vol":"2"}}}}"#),
        ("POST /0/private/CancelOrder cl_ord_id=c1", ENDED_BY_ID, r#"{"error":[],"result":{"count":1}}"#),
        ("ws /auth/v2", FOUND, r#"{"channel":"executions","type":"update","data":[{"order_id":"O7","cl_ord_id":"c1",
            "symbol":"ETH/USDT","side":"buy","order_type":"limit","order_qty":2,"limit_price":2900.0,
            "exec_type":"pending_new","order_status":"pending_new","timestamp":"@ISO"}]}"#),
        ("ws /auth/v2", ENDED_BY_ID, r#"{"channel":"executions","type":"update","data":[{"order_id":"O7",
            "cl_ord_id":"c1","exec_type":"canceled","order_status":"canceled","cum_qty":0,"timestamp":"@ISO"}]}"#),
    ]);
    // A stop's `price` is its trigger over REST.
    let stop = "POST /0/private/AddOrder pair=ETHUSDT&type=buy&ordertype=stop-loss-limit&volume=@SIZE&price=2900&price2=2910&cl_ord_id=@ID";
    check("kraken", stop, &[
        ("ws /auth/v2", FOUND, r#"{"channel":"executions","type":"update","data":[{"order_id":"O7","cl_ord_id":"c1",
            "symbol":"ETH/USDT","side":"buy","order_type":"stop-loss-limit","order_qty":2,"limit_price":2910,
            "triggers":{"price":2900,"status":"untriggered"},"order_status":"pending_new","timestamp":"@ISO"}]}"#),
    ]);
}

#[test]
#[rustfmt::skip]
fn kraken_futures() {
    let placement = "POST /derivatives/api/v3/sendorder?symbol=PF_ETHUSD&side=buy&orderType=lmt&size=@SIZE&limitPrice=2900&cliOrdId=@ID";
    check("kraken-futures", placement, &[
        ("GET /derivatives/api/v3/openorders", FOUND, r#"{"result":"success","openOrders":[{"order_id":"7",
            "cliOrdId":"c1","symbol":"pf_ethusd","side":"buy","orderType":"lmt","limitPrice":2900,"unfilledSize":2,
            "filledSize":0,"status":"untouched","receivedTime":"@ISO"}]}"#),
        ("GET /derivatives/api/v3/orders/status?orderIds=8", ENDED_BY_ID, r#"{"result":"success","orders":[{
            "status":"CANCELLED","order":{"orderId":"7","cliOrdId":"c1","filled":0,"timestamp":"@ISO"}}]}"#),
        ("GET /derivatives/api/v3/fills", FOUND, r#"{"result":"success","fills":[{"order_id":"7","fill_id":"1",
            "symbol":"PF_ETHUSD","side":"buy","size":2,"price":2899,"fillTime":"@ISO"}]}"#),
        ("GET /api/history/v3/triggers", FOUND, r#"{"elements":[{"uid":"e1","timestamp":@MS,"event":{
            "OrderTriggerPlaced":{"order":{"uid":"7","clientId":"c1","tradeable":"PF_ETHUSD","direction":"Buy",
            "quantity":"2","limitPrice":"2900.00","timestamp":@MS}}}}]}"#),
        ("POST /derivatives/api/v3/cancelallorders", ENDED, r#"{"result":"success","cancelStatus":{
            "status":"cancelled","cancelledOrders":[{"order_id":"7"}],"orderEvents":[{"type":"CANCEL","uid":"7",
            "order":{"orderId":"7","cliOrdId":"c1","symbol":"PF_ETHUSD","side":"buy","quantity":2,"filled":0,
            "limitPrice":2900,"timestamp":"@ISO"}}]}}"#),
        ("POST /derivatives/api/v3/cancelorder?cliOrdId=c1", IGNORED,
            r#"{"result":"success","cancelStatus":{"status":"notFound","cliOrdId":"c1","orderEvents":[]}}"#),
        ("ws /ws/v1", FOUND, r#"{"feed":"open_orders","is_cancel":false,"order":{"order_id":"7","cli_ord_id":"c1",
            "instrument":"PF_ETHUSD","direction":0,"type":"limit","qty":2.0,"filled":0.0,"limit_price":2900.0,"time":@MS}}"#),
        ("ws /ws/v1", FOUND, r#"{"feed":"fills","fills":[{"order_id":"7","cli_ord_id":"c1","fill_id":"1",
            "instrument":"PF_ETHUSD","buy":true,"qty":2.0,"price":2899.0,"time":@MS}]}"#),
    ]);
}
