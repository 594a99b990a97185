//! Which host a stream's path leads to, and mistakes in a venue's `[streams]`.

use tidegate::{Config, Limiter};

#[test]
fn a_path_leads_to_the_stream_host_that_goes_with_the_upstream() {
    let place = |venue: &str, upstream: &str, path| {
        let place = Limiter::builder(venue).upstream(upstream).build().unwrap().venue().stream_endpoint(path);
        place.map_or_else(|error| error.to_string(), |place| format!("{} {}", place.name(), place.url()))
    };
    for (venue, upstream, path, expected) in [
        ("binance", "live", "/ws/a@b?c=d", "market https://stream.binance.com:9443/ws/a@b?c=d"),
        ("binance", "live", "/streams/ws/0", "market https://stream.binance.com:9443/ws/0"),
        (
            "binance",
            "live",
            "/stream?streams=a@b",
            "market https://stream.binance.com:9443/stream?streams=a@b",
        ),
        ("binance", "testnet", "/ws-api/v3", "api https://ws-api.testnet.binance.vision/ws-api/v3"),
        ("binance", "http://127.0.0.1:1/x", "/ws-api/v3", "api http://127.0.0.1:1/x/ws-api/v3"),
        ("binance", "live", "//elsewhere/ws", "market https://stream.binance.com:9443//elsewhere/ws"),
        (
            "binance",
            "live",
            "wss://ws-api.binance.com:443/ws-api/v3",
            "api https://ws-api.binance.com:443/ws-api/v3",
        ),
        ("bybit", "demo", "/v5/private", "private https://stream-demo.bybit.com/v5/private"),
        ("kraken", "live", "/v2", "public https://ws.kraken.com/v2"),
        ("kraken", "live", "/auth/v2", "private https://ws-auth.kraken.com/v2"),
        ("kraken", "live", "/auth", "private https://ws-auth.kraken.com/"),
        ("okx", "tr", "/ws/v5/public", "okx has no host for its `v5` socket at `tr`"),
        ("okx", "live", "https://x/secret", "a stream is a path such as /ws, or a ws:// or wss:// URL"),
    ] {
        assert_eq!(place(venue, upstream, path), expected);
    }
}

#[test]
fn a_mistake_in_a_stream_setting_is_named() {
    for (lines, named) in [
        ("streams.pools.dial.limit = 5", "`period` is missing"),
        ("streams.pools.weight = { limit = 5, period = '1s' }", "`[pools]` has a pool of this name"),
        ("streams.sockets.market.dial = { dail = 1 }", "there is no pool `dail`"),
        ("streams.sockets.market.hosts.live = 'https://a.example'", "wss://stream.example.com"),
        ("streams.sockets.market.max_topics = 0", "a whole number above zero"),
        ("streams.messages.buy = { as = 'POST /api/v3/ordr' }", "did you mean `POST /api/v3/order`?"),
        ("streams.messages.x = { login = 'a', heartbeat = true }", "give only one of"),
        ("pools.weight.per = 'connection'", "belongs under `[streams.pools]`"),
    ] {
        let error = Config::parse(&format!("[venues.binance]\n{lines}")).unwrap_err().to_string();
        assert!(error.contains(named), "{error}");
    }
}
