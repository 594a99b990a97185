//! When the reply to a look-up shows an order, and when it shows that the order is absent.

use tidegate::embed::journal::{LookupResult, OrderAction, Presence};
use tidegate::{Call, Reply};

use super::exits::limiter;
use crate::bench::headers;

fn presence(client_id: &str, body: &str) -> Option<Presence> {
    let call = Call::get(format!("/v5/order/realtime?orderLinkId={client_id}"));
    let quote = limiter("bybit").quote(&call).unwrap();
    let Some(OrderAction::Lookup(lookup)) = quote.order_action(&call) else { panic!("this is no look-up") };
    let (headers, body) = (headers(&[]), format!(r#"{{"retCode":0,"result":{body}}}"#));
    let reply = Reply::new(200, &headers, &body);
    let (outcome, _) = quote.read(&reply, std::time::SystemTime::now().into());
    Some(match lookup.result(&reply, &outcome)? {
        LookupResult::Found(_) => Presence::Found,
        LookupResult::Missed(_) => Presence::Absent,
    })
}

#[test]
fn a_client_id_is_found_as_text_or_as_a_number() {
    for body in [r#"{"list":[{"orderLinkId":"4711"}]}"#, r#"{"list":[{"orderLinkId":4711}]}"#] {
        assert_eq!(presence("4711", body), Some(Presence::Found), "{body}");
    }
    assert_eq!(
        presence("4711", r#"{"list":[{"orderLinkId":47110}],"time":"14711"}"#),
        Some(Presence::Absent)
    );
}

#[test]
fn a_reply_that_may_have_the_client_id_proves_nothing() {
    assert_eq!(presence("4711", r#"{"list":[],"total":4711}"#), None);
    assert_eq!(presence("tg0123456789abcdef", r#"{"list":[{"text":"t-tg0123456789abcdef"}]}"#), None);
}
