//! Who may use the gateway.

use tidegate::Store;
use tidegate_gateway::Gateway;

use crate::rig::{ORDER, PING, Rig, config};
use crate::venue::Venue;

#[tokio::test]
async fn with_a_token_only_its_bearers_are_served() {
    let rig = Rig::start("token = 'sixteen-letters-or-more'").await;
    for wrong in
        ["X: none", "Tidegate-Token: sixteen-letters-or-mor", "Tidegate-Token: SIXTEEN-LETTERS-OR-MORE"]
    {
        rig.ask(PING, &[wrong]).await.assert_refused(403, "forbidden");
        assert_eq!(rig.ask("GET /status", &[wrong]).await.status(), 403);
    }
    assert_eq!(rig.venue.calls(), 0);
    assert_eq!(rig.ask("GET /healthz", &[]).await.status(), 200);

    let right = ["Tidegate-Token: sixteen-letters-or-more", "Host: any-name.test"];
    assert_eq!(rig.ask(PING, &right).await.status(), 200);
    assert!(!rig.venue.last().head.contains("sixteen"));
    assert!(!rig.ask("GET /status", &right).await.text().contains("sixteen"));
}

/// Every peer here is on loopback, so the refusal of others is tested beside the check itself.
#[tokio::test]
async fn an_allow_list_never_locks_out_this_machine() {
    assert_eq!(Rig::start("allow = ['192.0.2.0/24']").await.ask(PING, &[]).await.status(), 200);
}

#[tokio::test]
async fn the_gateway_does_not_listen_beyond_loopback_unguarded() {
    let upstream = format!("http://{}", Venue::start(None).await.address);
    let error = Gateway::bind(&config("listen = '192.0.2.1:1'", &upstream), Store::memory()).unwrap_err();
    assert!(error.to_string().contains("`token`"), "{error}");
}

#[tokio::test]
async fn a_web_page_can_neither_use_nor_read_the_gateway() {
    let rig = Rig::start("").await;
    for mark in [
        "Origin: https://page.test",
        "Origin: null",
        "Referer: http://page.test/",
        "Sec-Fetch-Site: cross-site",
        "Sec-Fetch-Site: same-site",
    ] {
        for call in [PING, ORDER, "OPTIONS /binance/api/v3/order"] {
            rig.ask(call, &[mark]).await.assert_refused(403, "forbidden");
        }
        assert_eq!(rig.ask("GET /status", &[mark]).await.status(), 403);
    }
    assert_eq!(rig.venue.calls(), 0);
}

#[tokio::test]
async fn a_link_from_another_page_opens_the_dashboard_and_nothing_else() {
    let (rig, site) = (Rig::start("").await, "Sec-Fetch-Site: cross-site");
    // A browser sends only the Referer to a plain address that is not loopback.
    for link in [&[site, "Sec-Fetch-Dest: document"][..], &["Referer: http://page.test/"]] {
        assert_eq!(rig.ask("GET /", link).await.status(), 200);
        for other in ["GET /status", "GET /metrics", "GET /_/history/24h", "GET /_/live/0", PING, ORDER] {
            assert_eq!(rig.ask(other, link).await.status(), 403, "{other}");
        }
    }
    for mark in ["Sec-Fetch-Dest: iframe", "Sec-Fetch-Dest: empty", "Origin: null", "Host: rebound.test"] {
        assert_eq!(rig.ask("GET /", &[site, mark]).await.status(), 403, "{mark}");
    }
    assert_eq!(rig.venue.calls(), 0);
}

#[tokio::test]
async fn only_the_gateways_own_pages_can_be_typed_into_a_browser() {
    let rig = Rig::start("").await;
    assert_eq!(rig.ask("GET /status", &["Sec-Fetch-Site: none"]).await.status(), 200);
    rig.ask(PING, &["Sec-Fetch-Site: none"]).await.assert_refused(403, "forbidden");
}

#[tokio::test]
async fn the_dashboard_can_read_the_gateways_pages_but_make_no_call() {
    let rig = Rig::start("").await;
    for page in ["GET /status", "GET /metrics", "GET /_/live/0", "GET /_/history/7d", "GET /_/script.js"] {
        assert_eq!(rig.ask(page, &["Sec-Fetch-Site: same-origin"]).await.status(), 200, "{page}");
        assert_eq!(rig.ask(page, &["Sec-Fetch-Site: same-site"]).await.status(), 403, "{page}");
        assert_eq!(rig.ask(page, &["Host: rebound.test"]).await.status(), 403, "{page}");
    }
    rig.ask(PING, &["Sec-Fetch-Site: same-origin"]).await.assert_refused(403, "forbidden");
}

#[tokio::test]
async fn figures_need_the_token_and_a_scraper_may_send_it_as_a_bearer() {
    let (rig, bearer) = (
        Rig::start("token = 'sixteen-letters-or-more'").await,
        "Authorization: Bearer sixteen-letters-or-more",
    );
    for page in ["GET /metrics", "GET /_/live/0", "GET /_/history/24h", "GET /_/history/7d"] {
        assert_eq!(rig.ask(page, &[]).await.status(), 403);
        assert_eq!(rig.ask(page, &[bearer]).await.status(), 200);
    }
    assert_eq!(rig.ask("GET /", &[]).await.status(), 200);
    // It would be passed on to the venue.
    rig.ask(PING, &[bearer]).await.assert_refused(403, "forbidden");
}

#[tokio::test]
async fn trading_clients_are_not_taken_for_web_pages() {
    let rig = Rig::start("").await;
    // ccxt's broker id for Bybit, and what Node's fetch adds.
    for header in ["Referer: CCXT", "sec-fetch-mode: cors"] {
        assert_eq!(rig.ask(ORDER, &[header]).await.status(), 200);
        assert!(rig.venue.last().header_lines().contains(&header));
    }
}

#[tokio::test]
async fn the_gateway_answers_only_to_its_own_names() {
    let rig = Rig::start("allow_hosts = ['tidegate']").await;
    for foreign in
        ["rebound.test", "localhost.rebound.test:8418", "127.0.0.1.test", "0.0.0.0:8418", "[::]", "a b"]
    {
        let host = format!("Host: {foreign}");
        rig.ask(PING, &[&host]).await.assert_refused(403, "forbidden");
        assert_eq!(rig.ask("GET /status", &[&host]).await.status(), 403);
    }
    assert_eq!(rig.venue.calls(), 0);
    for ours in ["LOCALHOST:8418", "127.0.0.1", "[::1]:8418", "Tidegate:8418"] {
        assert_eq!(rig.ask(PING, &[&format!("Host: {ours}")]).await.status(), 200, "{ours}");
    }
}

#[tokio::test]
async fn no_request_leads_anywhere_but_the_configured_upstream() {
    let (rig, bystander) = (Rig::start("").await, Venue::start(None).await);
    let other = bystander.address;
    for call in [
        format!("GET http://{other}/binance/api/v3/ping"),
        format!("GET /binance//{other}/"),
        format!("GET /binance/@{other}/"),
        format!("GET /binance?@{other}/"),
        format!("GET /binance@{other}/"),
        format!("GET /binance/http://{other}/"),
    ] {
        assert_eq!(rig.ask(&call, &[&format!("Host: {other}")]).await.status(), 200, "{call}");
    }
    for (call, status) in
        [(format!("CONNECT {other}"), 407), (format!("GET http://{other}/api/v3/ping"), 404)]
    {
        assert_eq!(rig.ask(&call, &[]).await.status(), status, "{call}");
    }
    assert_eq!((rig.venue.calls(), bystander.calls()), (6, 0));
}
