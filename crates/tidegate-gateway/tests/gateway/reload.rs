//! A new config applies to new calls, and drops none.

use tokio::io::AsyncWriteExt;

use crate::rig::{ORDER, PATIENT, PING, Rig, config};
use crate::venue::Venue;
use crate::wire::{reply, request};

const TOKEN: &str = "token = 'sixteen-letters-or-more'";

fn upstream(venue: &Venue) -> String {
    format!("http://{}", venue.address)
}

#[tokio::test]
async fn calls_that_wait_or_are_out_survive_a_reload_and_a_cancel_still_finds_its_order() {
    let rig = Rig::start("").await;
    let release = rig.venue.will_hold();
    let mut out = rig.send(request(PING, &[], "")).await;
    rig.venue.until_calls(1).await;
    rig.pause(200);
    let mut read = rig.send(request(PING, &[PATIENT], "")).await;
    let mut order = rig.send(request(&format!("{ORDER}?newClientOrderId=a"), &[PATIENT], "")).await;
    rig.until_waiting(2).await;

    let dearer = "[venues.binance.routes]\n'GET /api/v3/ping'.cost.weight = 100";
    assert!(rig.reloader.reload(&config(dearer, &upstream(&rig.venue))).unwrap().is_empty());
    rig.ask("DELETE /binance/api/v3/order?origClientOrderId=a", &[]).await.assert_refused(429, "paused");
    order.reply().await.assert_refused(409, "withdrawn");
    release.send(reply("200 OK", &[], "{}")).unwrap();
    rig.limiter.resume().unwrap();
    assert_eq!((out.reply().await.status(), read.reply().await.status()), (200, 200));

    // The connection is from before the reload.
    read.0.write_all(&request(PING, &[], "")).await.unwrap();
    assert_eq!((read.reply().await.status(), rig.charged("weight")), (200, 102.0));
}

#[tokio::test]
async fn a_reload_can_change_the_upstream_and_the_token() {
    let (rig, other) = (Rig::start("").await, Venue::start(None).await);
    rig.reloader.reload(&config(TOKEN, &upstream(&other))).unwrap();
    rig.ask(PING, &[]).await.assert_refused(403, "forbidden");
    rig.ask(PING, &["Tidegate-Token: sixteen-letters-or-more"]).await;
    assert_eq!((rig.venue.calls(), other.calls(), rig.charged("weight")), (0, 1, 0.0));
}

#[tokio::test]
async fn a_reload_that_fails_changes_nothing() {
    let rig = Rig::start("").await;
    let toml = format!(
        "{TOKEN}\nvenues.binance.routes.'GET /api/v3/ping'.cost.weight = 100\nvenues.okx.ca_file = 'absent.pem'"
    );
    let error = rig.reloader.reload(&config(&toml, &upstream(&rig.venue))).unwrap_err();
    assert!(error.to_string().contains("absent.pem"), "{error}");
    assert_eq!((rig.ask(PING, &[]).await.status(), rig.charged("weight")), (200, 1.0));
}

#[tokio::test]
async fn what_needs_a_restart_is_named_and_left_as_it_was() {
    let rig = Rig::start("").await;
    let changed = config(
        "listen = '127.0.0.2:0'\nobserve = true\naudit = 'never.jsonl'\nstore = 'memory'",
        &upstream(&rig.venue),
    );
    for _ in 0..2 {
        assert_eq!(rig.reloader.reload(&changed).unwrap(), ["listen", "observe", "audit", "store"]);
    }
    assert_eq!(rig.ask("GET /status", &[]).await.json()["gateway"]["observing"], false);
}
