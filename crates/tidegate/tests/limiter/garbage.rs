//! No input causes a panic or an uncounted call. The cases are seeded, so a run is repeatable.

use http::{HeaderMap, HeaderValue};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tidegate::{Call, Config, Limiter, Reply};

use crate::bench::{Bench, candles, millis};

const VENUE: &str = r#"
name = "acme"
target = 0.9
[pools.a]
shape = "fixed"
limit = 100
period = "10s"
floor = 1
used_header = "x-used"
[pools.b]
shape = "bucket"
limit = 15
refill = 0.33
period = "1s"
[routes]
"GET /x" = { priority = ["n => history", "market"], cost = { a = ["n <= 5 and m != x|y => min(n * 2, 9) / 3", 1], b = 1 } }
"#;

fn header_text() -> impl Strategy<Value = String> {
    let dates =
        ["Thu, 01 Jan 1970 00:00:00 GMT", "Fri, 31 Dec 9999 23:59:59 GMT", "Fri, 15 Jan 2027 08:00:01 GMT"];
    prop_oneof![
        "-?[0-9]{0,25}(\\.[0-9]{0,5})?",
        "[ -~]{0,20}",
        proptest::sample::select(dates.to_vec()).prop_map(String::from)
    ]
}

fn body() -> impl Strategy<Value = Vec<u8>> {
    let json = r#"\{"code":-?[0-9]{1,22},"msg":"(banned until )?[0-9]{0,22}","serverTime":[0-9]{1,20}\}"#;
    prop_oneof![
        json.prop_map(String::into_bytes),
        proptest::collection::vec(any::<u8>(), 0..64),
        Just(vec![b'['; 5_000])
    ]
}

fn reply() -> impl Strategy<Value = (u16, HeaderMap, Vec<u8>, u64)> {
    let names = vec!["date", "retry-after", "x-mbx-used-weight-1m", "age"];
    let headers = proptest::collection::vec((proptest::sample::select(names), header_text()), 0..5);
    let encoding = proptest::sample::select(vec!["identity", "gzip", "deflate", "br", "zstd"]);
    let headers = (headers, encoding).prop_map(|(pairs, encoding)| {
        let pairs = pairs.into_iter().chain([("content-encoding", encoding.to_owned())]);
        pairs
            .map(|(name, value)| (http::HeaderName::from_static(name), HeaderValue::try_from(value).unwrap()))
            .collect()
    });
    (prop_oneof![Just(200), Just(429), Just(418), any::<u16>()], headers, body(), 0..3_000u64)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_reply_settles_its_call_and_pauses_for_three_days_at_most(replies in proptest::collection::vec(reply(), 1..8)) {
        let bench = Bench::binance();
        let permits: Vec<_> = replies.iter().map(|_| bench.take(Call::get("/api/v3/time"))).collect();
        for (permit, (status, headers, body, delay)) in permits.into_iter().zip(&replies) {
            bench.clock.advance(millis(*delay));
            permit.finish(Reply::new(*status, headers, body));
        }
        let weight = bench.pool("weight");
        prop_assert!(weight.held == 0.0 && weight.used >= replies.len() as f64, "{weight:?}");
        prop_assert!(bench.wait_time(candles()).as_secs() <= 3 * 86_400);
    }

    #[test]
    fn any_request_is_charged(target in "(/api/v3/(depth|ticker)\\?(limit|symbols|timestamp)=)?\\PC{0,30}", body in body()) {
        let bench = Bench::new(Limiter::builder("binance"));
        let _permit = bench.take(Call::get(target).body(body).signed());
        prop_assert!(bench.pool("weight").held > 0.0);
    }

    #[test]
    fn any_edit_of_a_venue_file_works_or_is_explained(at in 0..VENUE.len(), cut in 0..4usize, put in "[ -~é\n]{0,3}|9{9,30}") {
        let text = format!("{}{put}{}", &VENUE[..at], &VENUE[(at + cut).min(VENUE.len())..]);
        match Config::parse(&text) {
            Err(error) => prop_assert!(error.to_string().starts_with("<config>:"), "{error}"),
            Ok(config) => if let Ok(limiter) = Limiter::builder("acme").config(&config).build() {
                let _ = limiter.try_acquire(Call::get("/x?n=3")).map(|permit| permit.finish(Reply::new(429, &HeaderMap::new(), "")));
                prop_assert!(limiter.snapshot().is_ok());
            },
        }
    }
}
