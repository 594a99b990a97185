//! Fuzzes a socket's session. The input has a line for the venue, one for the path, and then messages, with `>` for
//! outbound and `<` for inbound.

use tidegate_core::{Aliases, Error, ErrorKind, InboundMessage, Session};

use super::rig::{self, Rig, WALL};
use super::{SECRET, Target, assert_discreet, lines, seeds_of, text};

pub(super) const TARGET: Target = Target { name: "streams", run, seeds: || seeds_of(&SEEDS) };

const SEEDS: [&str; 7] = [
    r#"binance
/streams/stream?streams=a@trade/b%40depth
>{"method":"SUBSCRIBE","params":["c@trade"],"id":1}
<{"code":2,"msg":"Invalid request","id":1}
>{"method":"UNSUBSCRIBE","params":["a@trade"],"id":2}"#,
    r#"binance
wss://ws-api.binance.com:9443/ws-api/v3
>{"id":"a","method":"order.place","params":{"symbol":"A","apiKey":"k","timestamp":1800000000000}}
<{"id":"a","status":418,"error":{"code":-1003,"data":{"serverTime":1800000000000,"retryAfter":1800000172000}},"rateLimits":[{"rateLimitType":"ORDERS","interval":"SECOND","intervalNum":10,"count":7}]}"#,
    r#"okx
/ws/v5/private
>ping
<pong
>{"op":"login","args":[{"apiKey":"k"}]}
>{"id":"1","op":"batch-orders","expTime":"1800000009000","args":[{"instIdCode":7},{"instId":"A-B"}]}
<{"id":"1","op":"batch-orders","code":"2","data":[{"sCode":"0"},{"sCode":"50011"}]}"#,
    r#"bybit
/v5/trade
>{"reqId":"1","op":"order.create","header":{"X-BAPI-TIMESTAMP":"1800000000000"},"args":[{"category":"spot"}]}
<{"reqId":"1","retCode":10006,"op":"order.create","header":{"X-Bapi-Limit":"20","X-Bapi-Limit-Status":"0"}}"#,
    r#"bitget
/v3/ws/private
>{"op":"trade","id":"1","topic":"batch-place","category":"spot","args":[{"symbol":"A"}]}
<{"event":"error","code":30006}"#,
    r#"kraken
/auth/v2
>{"method":"batch_add","req_id":1,"params":{"token":"t","symbol":"BTC/USD","orders":[{"side":"buy"}]}}
<{"method":"batch_add","req_id":1,"result":[{"order_id":"OA"}]}
>{"event":"cancelOrder","txid":["OA"]}
<{"event":"cancelOrder","errorMessage":"EOrder:Unknown order"}"#,
    "kraken-futures\n/ws/v1\n>{\"event\":\"subscribe\"}\n<{\"event\":\"error\"}",
];

fn run(input: &[u8]) -> bool {
    let [venue, path, messages] = lines(input);
    let Some(venue) = rig::venue(venue) else { return false };
    venue.rest_host_of(&text(path));
    let Ok(place) = venue.stream_endpoint(&text(path)) else { return false };
    if path.starts_with(b"/") {
        let usual = venue.stream_endpoint("/").unwrap();
        let domain = |host: &str| host.rsplit('.').nth(1).map(str::to_owned);
        assert_eq!(place.url().host().map(domain), usual.url().host().map(domain), "a path chose the host");
    }
    let mut rig = Rig::new(&venue);
    let Ok(mut session) = Session::new(venue, &place, 1, None, Some(SECRET)) else { return false };
    for message in messages.split(|byte| *byte == b'\n') {
        if let Some(message) = message.strip_prefix(b">") {
            let outgoing = session.on_outbound(message, &Aliases::default());
            match &outgoing.call {
                Ok(Some(call)) => {
                    let quote = rig.quote(call).inspect(|quote| drop(quote.order_action(call)));
                    rig.send(call, None);
                    session.sent(outgoing, quote, rig.now.time);
                }
                _ => {
                    let answer =
                        session.unsent(outgoing, &Error::new(ErrorKind::Budget, "it \"waited\" {id}"));
                    // The id that is echoed may be nested as deep as the parser allows.
                    assert!(
                        serde_json::from_str::<serde::de::IgnoredAny>(&answer).is_ok(),
                        "no JSON: {answer}"
                    );
                }
            }
        } else {
            let message = text(message.strip_prefix(b"<").unwrap_or(message));
            session.is_control(&message);
            match session.on_inbound(&message) {
                Some(InboundMessage::Answer(quote, answer)) => {
                    drop(quote.map(|quote| quote.read(&answer.reply(), WALL)))
                }
                Some(InboundMessage::Unsolicited(call, complaint)) => {
                    drop(rig.send(&call, Some(&complaint.reply())))
                }
                None => {}
            }
        }
    }
    assert_discreet(&format!("{session:?} {}", rig.wind_up()), input);
    true
}
