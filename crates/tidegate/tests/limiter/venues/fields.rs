//! A field can name a path's segment, a credential's part, any key of an object, or a JSON-RPC parameter.

use std::time::{Duration, SystemTime};

use tidegate::embed::journal::{OrderAction, Placement};
use tidegate::{Call, Config, Limiter, Priority, Verdict};

use crate::bench::Bench;

const START: &str = "name = 'acme'\npools.calls = { limit = 100, period = '1s', per = 'account' }\n";

pub(super) fn acme(file: &str) -> Bench {
    Bench::new(Limiter::builder("acme").config(&Config::parse(&format!("{START}{file}")).unwrap()))
}

pub(super) fn action(bench: &Bench, call: &Call) -> OrderAction {
    bench.limiter.quote(call).unwrap().order_action(call).unwrap()
}

pub(super) fn placement(bench: &Bench, call: &Call) -> Placement {
    let OrderAction::Placement(placement) = action(bench, call) else { panic!("{call:?} places nothing") };
    placement
}

fn account(bench: &Bench, call: &Call) -> String {
    bench.limiter.quote(call).unwrap().price().costs.remove(0).scope
}

/// The seconds after 2027-01-15T08:00:00Z at which the call expires.
fn expiry(bench: &Bench, call: &Call) -> u64 {
    let expires = SystemTime::from(bench.limiter.quote(call).unwrap().expiry(call).unwrap());
    expires.duration_since(SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000)).unwrap().as_secs()
}

#[test]
fn a_segment_of_the_path_names_the_order_in_a_look_up_and_in_a_cancel() {
    let bench = acme(
        "routes.'POST /orders' = { priority = 'order', places = 'text' }
        routes.'DELETE /{settle}/orders/{orderId}' = { priority = 'cancel', cancels = 'orderId' }
        routes.'GET /{settle}/orders/{orderId}' = {}
        orders.look_ups.'GET /{settle}/orders/{orderId}' = 'orderId'",
    );
    let OrderAction::Lookup(lookup) = action(&bench, &Call::get("/usdt//orders/t%2DAb?x=1")) else {
        panic!("this is no look-up")
    };
    assert!(lookup.key().ends_with("t-Ab"), "{}", lookup.key());
    let quote = |call: Call| bench.limiter.quote(&call).unwrap();
    let placed = quote(Call::post("/orders").body(r#"{"text":"t-Ab"}"#));
    let cancels = |id| quote(Call::new("DELETE", format!("/usdt/orders/{id}"))).cancels_order_of(&placed);
    assert_eq!(["t-Ab", "t-other", "4711"].map(cancels), [true, false, false]);
}

#[test]
fn a_part_of_a_header_names_the_account_and_dates_the_call() {
    let bench = acme(
        "identity = [{ header = 'Authorization', claim = 'id' }, { field = 'header:Authorization.user' }]
        signature = { timestamp = 'header:Authorization.ts', default_window = '60s' }",
    );
    let with = |credential: &str| Call::get("/a").header("Authorization", credential);
    let by_key = account(&bench, &Call::get("/a").api_key("key"));
    // The last is the Base64 of `key:secret`.
    for credential in ["hmac id=key,ts=1,sig=a", "hmac ts=2, id=\"key\"", "Basic a2V5OnNlY3JldA=="] {
        assert_eq!(account(&bench, &with(credential)), by_key, "{credential}");
    }
    assert_eq!(account(&bench, &with("Basic !")), "account=default");
    assert_eq!(expiry(&bench, &with("hmac id=key,ts=1800000000000")), 60);
    assert!(bench.limiter.venue().request_headers().all(|name| name.eq_ignore_ascii_case("authorization")));
}

#[test]
fn a_deadline_can_be_a_claim_a_date_can_lack_its_zone_and_a_window_can_be_in_seconds() {
    let bench = acme(
        "signature = [
            { deadline = 'header:Authorization.exp' },
            { timestamp = 'Timestamp', window = 'header:Window', window_unit = '1s', default_window = '5m' },
        ]",
    );
    // The payload is `{"exp":1800000120}`.
    let jwt = "Bearer eyJhbGciOiJIUzI1NiJ9.eyJleHAiOjE4MDAwMDAxMjB9.c2ln";
    assert_eq!(expiry(&bench, &Call::get("/a").header("Authorization", jwt)), 120);
    let dated = || Call::get("/a?Timestamp=2027-01-15T08%3A00%3A00");
    assert_eq!([dated(), dated().header("Window", "20")].map(|call| expiry(&bench, &call)), [300, 20]);
}

#[test]
fn a_case_can_test_whether_the_call_names_an_account() {
    let bench = acme("key_header = 'Key'\nroutes.'GET /book'.cost = ['$account => 1', 7]");
    let calls = [Call::get("/book").header("Key", "k"), Call::get("/book").api_key("k"), Call::get("/book")];
    assert_eq!(calls.map(|call| bench.limiter.quote(&call).unwrap().price().costs[0].cost), [1.0, 1.0, 7.0]);
}

#[test]
fn calls_that_name_no_account_can_count_by_their_bot() {
    let bench = acme("identity = [{ field = 'vault' }, { bot = true }]");
    let of = |bot, target| account(&bench, &Call::post(target).bot(bot));
    assert_eq!([of("ann", "/a"), of("bob", "/a")], ["account=bot-ann", "account=bot-bob"]);
    assert_eq!(of("ann", "/a?vault=v"), of("bob", "/a?vault=v"));
}

#[test]
fn a_key_in_the_query_is_in_neither_a_price_nor_a_placement() {
    let bench = acme(
        "identity.field = 'AccessKeyId'
        routes.'POST /order'.priority = 'order'
        orders.placements.'POST /order' = {}",
    );
    let call = |path| Call::post(format!("{path}?AccessKeyId=hidden"));
    let unlisted = bench.limiter.quote(&call("/other")).unwrap().price();
    let shown = format!("{:?} {unlisted:?} {:?}", call("/order"), placement(&bench, &call("/order")));
    assert!(!shown.contains("hidden"), "{shown}");
}

#[test]
fn a_star_stands_for_any_key() {
    let bench = acme(
        "routes.'POST /orders'.priority = 'order'
        orders = { quantity = 'config.*.size', exits = 'config.*.stop', placements.'POST /orders' = {} }",
    );
    let call = Call::post("/orders").body(r#"{"config":{"stop_limit_gtc":{"size":"2","stop":"9"}}}"#);
    assert_eq!(placement(&bench, &call).orders[0].to_string(), "2");
    assert_eq!(bench.limiter.quote(&call).unwrap().priority(), Priority::Exit);
}

#[test]
fn an_order_is_the_same_in_a_query_and_in_json_rpc_and_is_no_read_when_sent_by_get() {
    let bench = acme(
        "routes.'* /buy'.priority = 'order'
        orders = { quantity = 'amount', placements.'* /buy'.buys = true }",
    );
    let by_rpc = Call::post("/buy").body(r#"{"jsonrpc":"2.0","id":1,"params":{"amount":3}}"#);
    for call in [Call::get("/buy?amount=3"), by_rpc] {
        assert_eq!(placement(&bench, &call).orders[0].to_string(), "buy 3");
        assert_eq!(bench.answer(call, 502, &[], "").verdict(), Verdict::Ambiguous);
    }
}

#[test]
fn a_bad_value_is_refused_with_its_line() {
    let cases = [
        ("identity.bot = 'maybe'", "true or false"),
        ("signature = { timestamp = 't', default_window = '1s', window_unit = 'long' }", "window_unit"),
        ("orders.sells = 'side = a b'", "expected a field"),
        ("orders.remembers = 'ever'", "remembers"),
        ("reply.rules = { when = 'a or b', verdict = 'ok' }", "expected a field"),
        ("clients.ccxt.id_format = 'words'", "\"uuid\" or \"hex\""),
        ("clients.ccxt.id_prefix = 't/'", "letters, digits"),
    ];
    for (line, expected) in cases {
        let venue =
            Config::parse(&format!("{START}{line}")).and_then(|config| config.settings().venue("acme"));
        let error = venue.unwrap_err().to_string();
        assert!(error.contains(expected) && error.contains('3'), "{error}");
    }
}

#[test]
fn only_a_field_for_an_address_takes_forty_hex_digits_for_a_wallet() {
    let digits = "ab".repeat(20);
    for (field, key) in [("vaultAddress", format!("0x{digits}")), ("key", digits.clone())] {
        let bench = acme(&format!("identity.field = '{field}'"));
        let (in_field, by_key) = (Call::get(format!("/a?{field}={digits}")), Call::get("/a").api_key(key));
        assert_eq!(account(&bench, &in_field), account(&bench, &by_key), "{field}");
    }
}
