//! A gateway that only observes changes nothing that a client could notice.

use crate::rig::{PING, Rig};
use crate::wire::reply;

#[tokio::test]
async fn an_observer_sends_every_call_even_into_a_ban_and_counts_what_it_would_have_refused() {
    let rig = Rig::start("observe = true").await;
    rig.venue.will_say(reply("418 I'm a teapot", &["Retry-After: 120"], r#"{"code":-1003}"#));
    assert_eq!(rig.ask(PING, &[]).await.status(), 418);
    for _ in 0..2 {
        let seen = rig.ask("GET /binance/api/v3/exchangeInfo", &[]).await;
        assert_eq!((seen.status(), seen.header("tidegate-shared")), (200, None));
    }
    assert_eq!(rig.ask(PING, &["Tidegate-Max-Wait: 300"]).await.status(), 200);
    let calls = rig.snapshot().calls;
    assert_eq!((rig.venue.calls(), calls.would_refuse, calls.would_delay, calls.refused), (4, 2, 1, 0));
}
