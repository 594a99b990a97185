//! No input causes a panic or an uncounted call. The cases are seeded, so a run is repeatable.

// The fuzzer's targets. `fuzz/README.md` says how to run them for longer.
#[cfg(all(feature = "binance", feature = "feed"))]
#[path = "../../../../fuzz/src/targets/frames.rs"]
mod frames;
#[cfg(feature = "alerts")]
#[path = "../../../../fuzz/src/targets/proxy.rs"]
mod proxy;
#[cfg(feature = "redis")]
#[path = "../../../../fuzz/src/targets/store_url.rs"]
mod store_url;
#[path = "../../../../fuzz/src/targets/mod.rs"]
mod targets;

use http::{HeaderMap, HeaderValue};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tidegate::{Call, Limiter, Reply};

use crate::bench::{Bench, candles, millis};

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
}

#[test]
fn each_fuzz_target_accepts_its_seeds_and_bears_edits_of_them() {
    let included = [
        #[cfg(all(feature = "binance", feature = "feed"))]
        &frames::TARGET,
        #[cfg(feature = "alerts")]
        &proxy::TARGET,
        #[cfg(feature = "redis")]
        &store_url::TARGET,
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for target in targets::ALL.iter().chain(included) {
        for seed in (target.seeds)() {
            assert!((target.run)(&seed), "{} refuses {}", target.name, targets::text(&seed));
            for _ in 0..20 {
                let (mut edited, at) = (seed.clone(), random.usize(..seed.len()));
                let put = [vec![], vec![random.u8(..)], vec![b'9'; 20]];
                edited.splice(at..=at, random.choice(put).unwrap());
                (target.run)(&edited);
            }
        }
    }
}

#[cfg(feature = "alerts")]
#[test]
fn no_proxy_exempts_an_ip_address_by_a_star_and_nothing_by_an_empty_entry() {
    let is_exempt = |list, url: &str| tidegate::embed::http::OwnProxy::is_exempt(list, &url.parse().unwrap());
    assert!(is_exempt("*", "https://10.1.2.3") && is_exempt("a.example, *", "http://[::1]:80"));
    assert!(!is_exempt("", "https://b.example.") && !is_exempt("a.example,", "https://b.example."));
}

#[test]
fn a_proxy_whose_host_is_valid_only_together_with_its_login_is_refused() {
    let parse = tidegate::embed::Access::parse_proxy;
    assert_eq!(parse("http://a[::0:b@c]d:80"), None);
    assert!(parse("http://a:b@[::1]:80").is_some());
}

#[test]
fn json_within_text_within_json_cannot_overflow_the_stack() {
    let nest = |inner: String, _| {
        let quoted = inner.replace('\\', "\\u005c").replace('"', "\\u0022");
        format!("{}\"{quoted}\"{}", "[".repeat(120), "]".repeat(120))
    };
    let call = Call::post("/api/v5/trade/order").body((0..300).fold("{}".to_owned(), nest));
    let bench = Bench::new(Limiter::builder("okx"));
    let _permit = bench.take(call);
    assert_eq!(bench.pool("place").held, 1.0);
}
