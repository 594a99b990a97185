//! An order whose reply never reached its bot is shown, and its copy is held.

use serde_json::Value;

use crate::rig::Rig;
use crate::wire::{eventually, in_time, reply, request};

const KEY: &str = "X-MBX-APIKEY: key";

fn buy(id: &str) -> String {
    format!(
        "POST /binance@grid/api/v3/order?symbol=BTCUSDT&side=BUY&type=MARKET&quantity=1&newClientOrderId={id}"
    )
}

async fn in_doubt(rig: &Rig, count: usize) -> Value {
    in_time(async {
        loop {
            let listed = rig.ask("GET /status", &[]).await.json()["in_doubt"].take();
            if listed.as_array().unwrap().len() == count {
                return listed;
            }
        }
    })
    .await
}

#[tokio::test]
async fn a_lost_order_is_listed_and_its_copy_refused_until_a_look_up_finds_it() {
    let rig = Rig::start("").await;
    rig.venue.will_say_and_hang_up("");
    rig.ask(&buy("first"), &[KEY]).await.assert_unknown();
    rig.ask(&buy("second"), &[KEY]).await.assert_refused(409, "in_doubt");
    let listed = in_doubt(&rig, 1).await;
    assert_eq!([&listed[0]["id"], &listed[0]["bot"]], ["first", "grid"]);
    assert!(rig.ask("GET /metrics", &[]).await.text().contains("tidegate_orders_in_doubt 1"));
    assert_eq!((rig.venue.calls(), rig.snapshot().refusals["in_doubt"]), (1, 1));

    rig.venue.will_say(reply("200 OK", &[], r#"{"clientOrderId":"first"}"#));
    rig.ask("GET /binance/api/v3/order?symbol=BTCUSDT&origClientOrderId=first", &[KEY]).await;
    in_doubt(&rig, 0).await;
}

#[tokio::test]
async fn an_order_is_in_doubt_from_when_its_bot_hangs_up_until_it_is_surely_rejected() {
    let rig = Rig::start("").await;
    let release = rig.venue.will_hold();
    let bot = rig.send(request(&buy("first"), &[KEY], "")).await;
    rig.venue.until_calls(1).await;
    drop(bot);
    // On a busy machine it may first be listed as overdue.
    in_time(async { while in_doubt(&rig, 1).await[0]["reason"] != "its bot hung up" {} }).await;
    release.send(reply("400 Bad Request", &[], r#"{"code":-2010}"#)).unwrap();
    in_doubt(&rig, 0).await;
}

#[tokio::test]
async fn the_copy_of_an_exit_is_sent_unless_the_first_turns_out_to_be_placed() {
    let rig = Rig::start("").await;
    let sell = |quantity: u32| buy("out").replace("BUY", "SELL").replace("=1", &format!("={quantity}"));
    rig.venue.will_say_and_hang_up("");
    rig.ask(&sell(1), &[KEY]).await.assert_unknown();
    assert_eq!((rig.ask(&sell(1), &[KEY]).await.status(), rig.venue.calls()), (200, 2));

    let release = rig.venue.will_hold();
    let bot = rig.send(request(&sell(2), &[KEY], "")).await;
    rig.venue.until_calls(3).await;
    drop(bot);
    in_time(async { while in_doubt(&rig, 1).await[0]["reason"] != "its bot hung up" {} }).await;
    let mut copy = rig.send(request(&sell(2), &[KEY], "")).await;
    release.send(reply("200 OK", &[], "{}")).unwrap();
    copy.reply().await.assert_refused(409, "in_doubt");
    assert_eq!(rig.venue.calls(), 3);
}

#[tokio::test]
async fn an_observer_sends_the_copy_and_counts_it() {
    let rig = Rig::start("observe = true").await;
    rig.venue.will_say_and_hang_up("");
    rig.ask(&buy("first"), &[KEY]).await.assert_unknown();
    in_doubt(&rig, 1).await;
    assert_eq!(rig.ask(&buy("second"), &[KEY]).await.status(), 200);
    eventually(|| rig.snapshot().calls.would_refuse == 1).await;
}
