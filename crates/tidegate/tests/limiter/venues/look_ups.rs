//! When the reply to a look-up shows an order, and when it shows that the order is absent.

use tidegate::embed::journal::{OrderAction, Presence};
use tidegate::{Call, Reply, Verdict};

use super::exits::limiter;
use crate::bench::headers;

fn presence(client_id: &str, body: &str) -> Option<Presence> {
    let call = Call::get(format!("/v5/order/realtime?orderLinkId={client_id}"));
    let Some(OrderAction::Lookup(lookup)) = limiter("bybit").quote(&call).unwrap().order_action(&call) else {
        panic!("this is no look-up")
    };
    Some(lookup.answer(&Reply::new(200, &headers(&[]), body), Verdict::Ok)?.0)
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
