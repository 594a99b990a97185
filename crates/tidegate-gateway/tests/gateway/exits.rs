//! Cancels and exits go, whatever else the gateway holds or refuses.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tidegate::{Call, Reply, Verdict};

use crate::rig::{EXIT, PATIENT, PING, Rig};
use crate::wire::{in_time, request};

fn signed(call: &str, lifetime_ms: u64) -> String {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis();
    format!("{call}&timestamp={now}&recvWindow={lifetime_ms}&signature=00")
}

#[tokio::test]
async fn a_cancel_that_names_its_order_is_sent_after_its_client_has_gone_and_a_cancel_all_is_not() {
    // The venue, a cancel that names its order, and a cancel-all.
    let cancels = [
        ("binance", ["DELETE /api/v3/order?orderId=7", "DELETE /api/v3/openOrders?symbol=A"]),
        ("binance", ["DELETE /api/v3/order?origClientOrderId=a", "DELETE /api/v3/openOrders?symbol=A"]),
        (
            "binance-usdm",
            ["DELETE /fapi/v1/batchOrders?orderIdList=%5B7%5D", "DELETE /fapi/v1/allOpenOrders"],
        ),
        ("okx", [r#"POST /api/v5/trade/cancel-algos [{"algoId":"7"}]"#, "POST /api/v5/trade/mass-cancel {}"]),
        (
            "bybit",
            [r#"POST /v5/order/cancel {"orderId":"7"}"#, r#"POST /v5/order/cancel-all {"symbol":"A"}"#],
        ),
        (
            "bitget",
            [
                r#"POST /api/v2/mix/order/batch-cancel-orders {"orderIdList":[{"orderId":"7"}]}"#,
                r#"POST /api/v2/mix/order/batch-cancel-orders {"symbol":"A"}"#,
            ],
        ),
        ("kraken", ["POST /0/private/CancelOrder txid=7", "POST /0/private/CancelAll"]),
        (
            "kraken-futures",
            ["POST /derivatives/api/v3/cancelorder?order_id=7", "POST /derivatives/api/v3/cancelallorders"],
        ),
    ];
    for (venue, calls) in cancels {
        let rig = Rig::for_venue(venue).await;
        let [named, all] = calls.map(|call| {
            let words: Vec<_> = call.split(' ').chain([""]).collect();
            (format!("{} /{venue}{}", words[0], words[1]), words[1], words[2])
        });
        let ban = Reply::of(Verdict::Banned).retry_after(Duration::from_secs(100));
        rig.limiter.report(&Call::any(), ban).unwrap();
        let mut clients = Vec::new();
        for (line, _, body) in [&named, &all] {
            clients.push(rig.send(request(line, &[PATIENT], body)).await);
        }
        rig.until_waiting(2).await;
        drop(clients);
        rig.until_waiting(1).await;
        rig.limiter.resume().unwrap();
        rig.venue.until_calls(1).await;
        let sent = rig.venue.last();
        assert!(sent.first_line().contains(named.1) && sent.text() == named.2, "{venue}: {sent:?}");
    }
}

#[tokio::test]
async fn a_cancel_that_names_its_order_waits_for_as_long_as_its_signature_lasts() {
    let pool = "{ shape = 'sliding', limit = 20, period = '40s', floor = 0 }";
    let rig = Rig::start(&format!("venues.binance.pools.weight = {pool}")).await;
    rig.ask("GET /binance/api/v3/exchangeInfo", &["Tidegate-Priority: cancel"]).await;
    let (named, all) =
        ("DELETE /binance/api/v3/order?orderId=7", "DELETE /binance/api/v3/openOrders?symbol=A");

    rig.ask(&signed(all, 60_000), &[]).await.assert_refused(429, "budget");
    rig.ask(&signed(named, 5_000), &[]).await.assert_refused(429, "budget");
    rig.ask(&signed(named, 60_000), &["Tidegate-Max-Wait: 1"]).await.assert_refused(429, "budget");
    let _held = rig.send(request(&signed(named, 60_000), &[], "")).await;
    rig.until_waiting(1).await;
}

#[tokio::test]
async fn exits_are_shown_as_such_whether_the_order_or_a_header_says_so() {
    let rig = Rig::start("").await;
    rig.pause(100);
    let _order = rig.send(request(EXIT, &[PATIENT], "")).await;
    let _marked = rig.send(request(PING, &[PATIENT, "Tidegate-Priority: exit"], "")).await;
    rig.until_waiting(2).await;
    rig.limiter.resume().unwrap();
    rig.venue.until_calls(2).await;
    in_time(async {
        let waits = r#"priority="exit"} 2"#;
        let is_counted =
            |line: &str| line.starts_with("tidegate_wait_seconds_count") && line.ends_with(waits);
        while !rig.ask("GET /metrics", &[]).await.text().lines().any(is_counted) {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    })
    .await;
    let metrics = rig.ask("GET /metrics", &[]).await.text();
    assert!(
        metrics.lines().any(|line| line.starts_with("tidegate_pool_ceiling") && line.contains(r#""exit""#))
    );
}
