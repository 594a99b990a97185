//! Reads are shared though they come by POST or carry the present time, and closed candles are downloaded once.

use std::sync::Arc;

use http::HeaderMap;
use serde_json::{Value, json};
use tidegate::Call;
use tidegate::embed::KeptCandles;

use crate::rig::{PATIENT, Rig, config};
use crate::sharing::is_shared;
use crate::venue::Venue;
use crate::wire::{Message, reply, request};

const VENUE: &str = r#"[venues.mine]
pools.calls = { limit = 9999, period = "1s" }
signature = { timestamp = "timestamp", default_window = "5s" }
[venues.mine.routes]
"POST /info" = { mutating = false, share = { keep = "1m", unless = "user" } }
"POST /order".share = "1m"
"GET /brief".share = "1ms"
"GET /markets".share = { keep = "1m", ignore = "timestamp" }
"GET /kline".share = { keep = "1m", interval = "type", range = ["startAt", "endAt"], candles = "t" }
[venues.mine.routes."POST /info?type=candles"]
mutating = false
share = { keep = "1m", interval = "req.interval", range = ["req.start", "req.end"], candles = "t", newest = 5000 }
"#;
/// 2027-01-15 08:00:00 UTC.
const CLOSE: i64 = 1_800_000_000_000;
const LENGTH: i64 = 300_000;

/// Whether a venue returns the candle that opens at the first time, for a range that starts at the second.
type StartRule = fn(i64, i64) -> bool;
const START_RULES: [StartRule; 4] = [
    |opens, start| opens >= start,
    |opens, start| opens > start,
    |opens, start| opens + LENGTH > start,
    |opens, start| opens + LENGTH >= start,
];

fn candle_read(start: i64, end: i64) -> String {
    json!({"type": "candles", "req": {"coin": "BTC", "interval": "5m", "start": start, "end": end}})
        .to_string()
}

/// A venue's reply at `now`. A candle's price changes until it closes.
fn venues_candles(read: &[u8], now: i64, includes: StartRule) -> String {
    let read: Value = serde_json::from_slice(read).unwrap();
    let [start, end] = ["start", "end"].map(|name| read["req"][name].as_i64().unwrap());
    let newest = end.min(now) / LENGTH * LENGTH;
    let opens = (0..5_000).rev().map(|back| newest - back * LENGTH).filter(|opens| includes(*opens, start));
    let candles: Vec<_> = opens.map(|t| format!(r#"{{"t":{t},"c":{}.50}}"#, LENGTH.min(now - t))).collect();
    format!("[{}]", candles.join(","))
}

fn dated(time: &str, body: &str) -> Vec<u8> {
    reply("200 OK", &[&format!("Date: Fri, 15 Jan 2027 {time} GMT")], body)
}

async fn mine() -> Rig {
    let venue = Venue::start(None).await;
    Rig::with_proxy("mine", &config(VENUE, &format!("http://{}", venue.address)), venue, None)
}

impl Rig {
    async fn post(&self, path: &str, body: &str) -> Message {
        self.exchange(request(&format!("POST /mine{path}"), &[], body)).await
    }

    /// Answers a read as the gateway does, but at a time of the test's choosing. Returns the reply and how many candles
    /// the venue sent.
    fn answer_at(
        &self,
        now: i64,
        read: &str,
        kept: &mut Option<Arc<KeptCandles>>,
        rule: StartRule,
    ) -> (String, usize) {
        let (call, headers) = (Call::post("/info").body(read), HeaderMap::new());
        let series = self.limiter.quote(&call).unwrap().sharing(&call, &headers).unwrap().series.unwrap();
        let tail = kept.as_ref().and_then(|kept| series.tail(kept));
        let sent = venues_candles(tail.as_ref().map_or(read.as_bytes(), |tail| &tail.body), now, rule);
        let (body, candles) = match tail {
            Some(tail) => {
                series.join(&tail, &headers, sent.as_bytes()).map(|(body, new)| (body, Some(new))).unwrap()
            }
            None => (sent.clone().into_bytes(), series.candles_in(&headers, sent.as_bytes())),
        };
        if let Some(candles) = candles.filter(|new| kept.as_ref().is_none_or(|old| new.supersedes(old))) {
            *kept = Some(Arc::new(candles));
        }
        (String::from_utf8(body).unwrap(), sent.matches('{').count())
    }
}

#[tokio::test]
async fn a_read_by_post_is_shared_whatever_its_key_order_unless_it_names_a_user_or_may_change_something() {
    let rig = mine().await;
    rig.post("/info", r#"{"type":"meta","dex":""}"#).await;
    assert!(is_shared(&rig.post("/info", r#"{ "dex": "", "type": "meta" }"#).await));
    assert!(!is_shared(&rig.post("/info", r#"{"type":"meta","dex":"xyz"}"#).await));
    for (path, body) in [("/info", r#"{"type":"state","user":"0x1"}"#), ("/order", "{}")] {
        rig.post(path, body).await;
        assert!(!is_shared(&rig.post(path, body).await), "{path}");
    }
}

#[tokio::test]
async fn an_ignored_timestamp_does_not_stop_sharing() {
    let rig = mine().await;
    rig.ask("GET /mine/markets?a=1&timestamp=4000000000000", &[]).await;
    assert!(is_shared(&rig.ask("GET /mine/markets?a=1&timestamp=4000000000001", &[]).await));
    assert!(!is_shared(&rig.ask("GET /mine/markets?a=2&timestamp=4000000000001", &[]).await));
}

#[tokio::test]
async fn ranges_in_seconds_are_shared_only_if_they_select_the_same_candles() {
    let rig = mine().await;
    let read = |start: i64, end: i64| {
        format!("GET /mine/kline?type=5min&startAt={}&endAt={}", CLOSE / 1_000 + start, CLOSE / 1_000 + end)
    };
    rig.venue.will_say(dated("08:00:10", &format!(r#"[{{"t":{CLOSE}}}]"#)));
    rig.ask(&read(-590, 10), &[]).await;
    for (start, end, is_same) in [(-589, 11, true), (-600, 11, false), (-601, 11, false), (-590, -1, false)] {
        assert_eq!(is_shared(&rig.ask(&read(start, end), &[]).await), is_same, "{start} {end}");
    }
}

#[tokio::test]
async fn a_range_that_ends_while_it_waits_is_shared_with_the_reads_that_waited_and_no_others() {
    let rig = mine().await;
    let read = format!("GET /mine/kline?type=5min&startAt=1799999000&endAt={}", CLOSE / 1_000 - 9);
    rig.pause(200);
    let mut bots = [rig.join(&read, &[PATIENT]).await, rig.join(&read, &[PATIENT]).await];
    rig.venue.will_say(dated("08:00:10", &format!(r#"[{{"t":{}}}]"#, CLOSE - LENGTH)));
    rig.limiter.resume().unwrap();
    assert_ne!(is_shared(&bots[0].reply().await), is_shared(&bots[1].reply().await));
    tokio::time::sleep(std::time::Duration::from_millis(2)).await;
    assert!(!is_shared(&rig.ask(&read, &[]).await));
}

#[tokio::test]
async fn a_read_that_its_client_has_held_takes_a_reply_from_after_it_was_made_and_none_from_before() {
    let rig = mine().await;
    rig.ask("GET /mine/brief", &["Tidegate-Waited: 1"]).await;
    tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    assert!(is_shared(&rig.ask("GET /mine/brief", &["Tidegate-Waited: 60"]).await));
    assert!(!is_shared(&rig.ask("GET /mine/brief", &["Tidegate-Waited: 0.001"]).await));
    let garbled = rig.ask("GET /mine/brief", &["Tidegate-Waited: long"]).await;
    assert!(garbled.text().contains("Tidegate-Waited must be a number of seconds"));
}

#[tokio::test]
async fn a_read_that_its_client_has_held_takes_no_candles_that_may_be_from_before_a_close() {
    let read = format!("GET /mine/kline?type=5min&startAt=1799999000&endAt={}", CLOSE / 1_000 - 9);
    for (time, is_usable) in [("08:00:10", true), ("08:04:59", false)] {
        let rig = mine().await;
        rig.venue.will_say(dated(time, "{}"));
        rig.ask("GET /mine/markets", &[]).await;
        rig.venue.will_say(dated(time, &format!(r#"[{{"t":{}}}]"#, CLOSE - LENGTH)));
        rig.ask(&read, &["Tidegate-Waited: 1"]).await;
        tokio::time::sleep(std::time::Duration::from_millis(2)).await;
        assert_eq!(is_shared(&rig.ask(&read, &["Tidegate-Waited: 60"]).await), is_usable, "{time}");
    }
}

#[tokio::test]
async fn a_later_read_asks_only_for_the_tail_and_for_everything_if_a_closed_candle_has_changed() {
    let (rig, rule) = (mine().await, START_RULES[2]);
    let read_at = |now: i64, count: i64| candle_read(now - count * LENGTH, now);
    let expected = |now, count| venues_candles(read_at(now, count).as_bytes(), now, rule);
    let [first, second, third] = [CLOSE + 5_000, CLOSE + LENGTH + 7_000, CLOSE + 2 * LENGTH + 9_000];
    rig.venue.will_say(dated("08:00:05", &expected(first, 100)));
    rig.post("/info", &read_at(first, 100)).await;

    rig.venue.will_say(dated("08:05:07", &expected(second, 4)));
    assert_eq!(rig.post("/info", &read_at(second, 100)).await.text(), expected(second, 100));
    assert_eq!(rig.venue.last().text(), read_at(second, 4));
    let copy = rig.post("/info", &read_at(second + 300, 100)).await;
    assert_eq!((is_shared(&copy), copy.text(), rig.venue.calls()), (true, expected(second, 100), 2));

    let corrected = |count| expected(third, count).replace(".50", ".75");
    rig.venue.will_say(dated("08:10:09", &corrected(4)));
    rig.venue.will_say(dated("08:10:09", &corrected(100)));
    assert_eq!(rig.post("/info", &read_at(third, 100)).await.text(), corrected(100));
    assert_eq!(rig.venue.last().text(), read_at(third, 100));
}

#[tokio::test]
async fn a_reply_built_from_kept_candles_is_the_venues_own_byte_for_byte() {
    let rig = mine().await;
    for rule in START_RULES {
        let (mut kept, mut now, mut tails) = (None, CLOSE, 0);
        for count in [40, 40, 20, 3, 41, 60] {
            for phase in [0, 1, 150_000, LENGTH - 1] {
                for ended_ago in [0, 1, 2 * LENGTH] {
                    now += 70_001;
                    let read = candle_read((now / LENGTH - count) * LENGTH + phase, now - ended_ago);
                    let (body, sent) = rig.answer_at(now, &read, &mut kept, rule);
                    assert_eq!(body, venues_candles(read.as_bytes(), now, rule), "{read}");
                    tails += usize::from(sent < body.matches('{').count());
                }
            }
        }
        assert!(tails >= 45, "{tails}");
    }
}

#[tokio::test]
async fn ten_bots_that_never_ask_together_download_five_thousand_candles_once() {
    let (rig, rule, mut kept) = (mine().await, START_RULES[2], None);
    let mut weights = Vec::new();
    for bot in 0..10 {
        let now = CLOSE + 1_500 + bot * 47_000;
        let read = candle_read(now - 5_000 * LENGTH, now);
        let (body, sent) = rig.answer_at(now, &read, &mut kept, rule);
        assert!(body == venues_candles(read.as_bytes(), now, rule), "bot {bot}");
        weights.push(20 + sent.div_ceil(60));
    }
    assert_eq!(weights, [104, 21, 21, 21, 21, 21, 21, 21, 21, 21]);
}
