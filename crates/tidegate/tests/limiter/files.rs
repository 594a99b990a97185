//! Config and venue files, as people write and save them.

use std::path::Path;

use tidegate::{Call, Config, ErrorKind, Limiter};

use crate::bench::{Bench, cancel, candles, ok, secs};

const ACME: &str = r#"
name = "acme"

[pools.calls]
shape = "fixed"
limit = 6000
period = "60s"

[routes]
"GET /book" = { priority = "market", cost = ["depth <= 10 => 1", 5] }
"#;

fn load(bytes: impl AsRef<[u8]>) -> Result<Config, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tidegate.toml");
    std::fs::write(&path, bytes).unwrap();
    Config::load(&path).map_err(|error| {
        assert_eq!(error.kind(), ErrorKind::Config);
        error.to_string().replace(&format!("{}/", folder.path().display()), "")
    })
}

fn bench(venue: &str, text: &str) -> Bench {
    Bench::new(Limiter::builder(venue).config(&load(text).unwrap()))
}

#[test]
fn a_file_means_the_same_however_it_was_saved_or_spelt() {
    let utf16 = |unit: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{ACME}").encode_utf16().flat_map(unit).collect::<Vec<u8>>()
    };
    let forms = [
        format!("\u{feff}{}", ACME.replace('\n', "\r\n")).into_bytes(),
        ACME.replace('\n', "\r").into_bytes(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        [b"# caf\xe9\n", ACME.as_bytes()].concat(),
        ACME.to_uppercase().replace("DEPTH", "depth").into_bytes(),
        ACME.replace("60s", "1m").replace("6000", "6_000").into_bytes(),
        ACME.replace("60s", " 1 minute ").replace("6000", "\"6000\"").into_bytes(),
    ];
    for form in forms {
        let bench = Bench::new(Limiter::builder("Acme").config(&load(&form).unwrap()));
        ok(bench.take(Call::get("/book?depth=50")));
        let pool = bench.pool("calls");
        assert_eq!((pool.shape, pool.limit, pool.period, pool.used), ("fixed", 6_000.0, Some(secs(60)), 5.0));
    }
}

#[test]
fn a_mistake_is_reported_with_its_file_line_key_and_likely_fix() {
    let cases = [
        ("limit =", "limt =", "6: pools.calls.limt: unknown key; did you mean `limit`?"),
        ("limit = 6000", "", "4: pools.calls: `limit` is missing; add a line such as `limit = 100`"),
        ("6000", "0", "6: pools.calls.limit: this must be above zero"),
        (
            "6000",
            "-5",
            "6: pools.calls.limit: expected a number from 0 to a trillion, such as 6000 or 0.5, not `-5`",
        ),
        ("6000", "6,000", "write numbers as 6000 or 0.5"),
        ("6000", "6000\nLimit = 1", "7: pools.calls.Limit: this name is given twice"),
        ("6000", "6000\nfloor = 6000", "7: pools.calls.floor: a floor of 6000 leaves nothing"),
        ("\"60s\"", "60", "7: pools.calls.period: expected a duration with its unit"),
        ("\"60s\"", "60s", "text and durations go in quotes"),
        ("\"fixed\"", "“fixed”", "replace the curly quotes"),
        ("\"fixed\"", "\"fixd\"", "5: pools.calls.shape: `fixd` is not a shape; did you mean `fixed`?"),
        ("\"market\"", "\"urgent\"", "the choices are cancel, exit, order, account, market, history"),
        ("GET /book", "/book", "10: routes.\"/book\": put the method first, as in \"GET /book\""),
        (", 5]", "]", "10: routes.\"GET /book\".cost: end the list with a case for every other call"),
        ("depth <= 10", "side = buy or depth", "joined by `and`, not `side = buy or depth`"),
        ("=> 1", "=> 1 +", "expected a number (not negative) or a field at the end"),
        ("=> 1", "=> cont(ids)", "`cont` is not a function; did you mean `count`?"),
        (
            "[\"depth <= 10 => 1\", 5]",
            "{ cals = 1 }",
            "cost.cals: there is no pool `cals`; did you mean `calls`?",
        ),
    ];
    for (right, wrong, expected) in cases {
        let message = load(ACME.replace(right, wrong)).unwrap_err();
        assert!(message.starts_with("tidegate.toml:") && message.contains(expected), "{wrong}: {message}");
    }
}

#[test]
fn a_mistyped_override_is_never_lost_in_silence() {
    let cases = [
        ("[venues.binanse.pools.weight]\nlimit = 5000", "1: venues.binanse: no venue has this name"),
        ("[venues.binanse.pools.weight]\nlimit = 5000\nperiod = '1m'", "did you mean `binance`?"),
        ("[venues.binance.pools.wieght]\nlimit = 5000", "did you mean `weight`?"),
        (
            "[binance.pools.weight]\nlimit = 5000",
            "1: binance: a venue's settings go under `[venues.binance]`",
        ),
        (
            "[venues.binance]\nupstream = 'tesnet'",
            "2: venues.binance.upstream: expected a URL or the name of a host; did you mean `testnet`?",
        ),
        ("[venues.binance]\ntier = 'vip'", "2: venues.binance.tier: no pool has this tier"),
        ("target = 90", "1: target: expected a share above 0 and up to 1"),
        ("listne = '127.0.0.1:1'", "did you mean `listen`?"),
        ("venue_files = ['missing.toml']", "1: venue_files: cannot read missing.toml"),
        ("[venues.a]\nextends = 'b'\n[venues.b]\nextends = 'a'", "in a circle"),
        ("[venues.okx]\nname = 'mine'", "2: venues.okx.name: this venue is named `okx` already"),
        ("[venues.okx]\naliases = 'binanceus'", "this is a name of `binance-us`"),
        (
            "[venues.okx.orders.placements]\n'POST /api/v5/trade/ordr' = {}",
            "did you mean `POST /api/v5/trade/order`?",
        ),
        ("[venues.okx.orders]\nexits = 'side = sell, reduceOnly'", "joined by `and`"),
        (
            "venues.okx.reply.rules = [{ code = 1, verdict = 'transient', wait = '1s' }]",
            "wait: this has no effect",
        ),
        ("venues.okx.reply.rules = [{ status = '4x9', verdict = 'auth' }]", "expected an HTTP status"),
        ("venues.okx.identity.claim = 'sub'", "give either a `header` or a `field`"),
        ("venues.okx.clients.ccxt.class = 'okx()'", "expected a name of letters, digits and underscores"),
        ("venues.bybit.orders.found_at = 'GET /v5/execution/list'", "add the ccxt method that asks it"),
        ("audit = '~/audit.jsonl'", "`~` is not filled in"),
        ("token = '${TIDEGATE_TOKEN}'", "variables are not filled in"),
        (r#"store = "sqlite:C:\temp\new""#, "put the text in single quotes"),
    ];
    for (text, expected) in cases {
        let message = load(text).unwrap_err();
        assert!(message.contains(expected), "{text}: {message}");
    }
}

#[test]
fn an_error_does_not_repeat_what_may_be_a_secret() {
    let lines = [
        "token = 's3cret'",
        "token = s3cret",
        "proxy = 'ftp://me:s3cret@host'",
        "store = 'mysql://me:s3cret@host'",
        "store: redis://:s3cret@host?prefix=a",
        "listen = 'redis://:s3cret@host'",
    ];
    for text in lines.into_iter().chain(["venues.binance.accounts.main = ['s3cret']"]) {
        let message = load(text).unwrap_err();
        assert!(!message.contains("s3cret"), "{message}");
    }
}

#[test]
fn a_file_past_one_mebibyte_is_refused() {
    assert_eq!(load("#".repeat((1 << 20) + 1)).unwrap_err(), "tidegate.toml: the file is larger than 1 MiB");
}

#[test]
fn an_override_changes_only_what_it_names_and_the_floor_shrinks_with_the_limit() {
    let bench = bench("binance", "[venues.Binance.pools.WEIGHT]\nlimit = 20");
    assert_eq!((bench.pool("weight").period, bench.pool("raw").limit), (Some(secs(60)), 300_000.0));
    assert_eq!(bench.exhaust(|| candles().cost("weight", 1)), 17, "a cancel, an exit and an order still fit");
    bench.take(cancel("a")).not_sent();
}

#[test]
fn a_pool_that_two_venues_share_is_overridden_for_both() {
    assert_eq!(
        bench("binance-coinm", "[venues.'binance.um'.pools.weight]\nlimit = 2000").pool("weight").limit,
        2_000.0
    );
}

#[test]
fn a_config_can_name_venue_files_beside_it_and_choose_a_tier() {
    let folder = tempfile::tempdir().unwrap();
    let tiered = ACME.replace("limit = 6000", "limit = 6000\ntiers.pro = { limit = 9000 }");
    std::fs::write(folder.path().join("acme.toml"), tiered).unwrap();
    std::fs::write(folder.path().join("main.toml"), "venue_files = ['acme.toml']\nvenues.acme.tier = 'Pro'")
        .unwrap();
    let config = Config::load(folder.path().join("main.toml")).unwrap();
    assert_eq!(Bench::new(Limiter::builder("acme").config(&config)).pool("calls").limit, 9_000.0);
}

#[test]
fn a_users_reply_rule_goes_before_the_built_in_ones_in_either_kind_of_bracket() {
    for table in ["[[venues.binance.reply.rules]]", "[venues.binance.reply.rules]"] {
        let bench = bench("binance", &format!("{table}\nstatus = 403\nverdict = 'auth'"));
        assert_eq!(bench.answer(candles(), 403, &[], "").verdict().as_str(), "auth");
        assert_eq!(bench.answer(candles(), 418, &[], "").verdict().as_str(), "banned");
    }
}

#[test]
fn a_letter_in_an_unknown_encoding_is_not_guessed_at() {
    let message = load(b"# \xcc\xee\xf1\xea\xe2\xe0\nip = '\xcc\xee\xf1\xea\xe2\xe0'").unwrap_err();
    assert_eq!(message, "tidegate.toml:2: ip: this has a letter that cannot be read; save the file as UTF-8");
}

#[test]
fn a_file_that_would_take_hours_or_gigabytes_to_read_is_refused() {
    let lines = |count: usize, line: fn(usize) -> String| (0..count).map(line).collect::<Vec<_>>().join("\n");
    let cases = [
        (
            lines(7, |n| format!("venues.v{n}.extends = {:?}", vec![format!("v{}", n + 1); 50]))
                + "\n[venues.v7]",
            "too many times",
        ),
        (lines(101, |n| format!("[venues.v{n}]")), "100 venues and venue files at most"),
        (lines(201, |n| format!("venues.okx.pools.p{n}.limit = 1")), "200 pools at most"),
        (lines(2_001, |n| format!("venues.okx.routes.r{n} = {{}}")), "2000 entries at most"),
        (format!("{} = [{}]", "k".repeat(300_000), "1,".repeat(30_000)), "k…: unknown key"),
    ];
    for (text, expected) in cases {
        let message = load(text).unwrap_err();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn what_only_the_built_in_files_need_is_inherited_but_cannot_be_written() {
    let cases = [
        ("quirks = 'kraken'", "only a built-in venue has this key"),
        ("streams.token = 'token'", "only a built-in venue has this key"),
        ("extends = '_shared/binance'", "there is no venue `_shared/binance`"),
    ];
    for (line, expected) in cases {
        let message = load(format!("{line}\n{ACME}")).unwrap_err();
        assert!(message.contains(expected), "{message}");
    }
    let bench = bench("mine", "name = 'mine'\nextends = 'kraken'");
    ok(bench.take(Call::post("/0/private/AddOrder").body("pair=XXBTZUSD")));
    assert!(bench.pool("engine").scope.ends_with("XBTUSD"));
}

/// The error for an unknown key lists the keys that its table accepts.
#[test]
fn the_docs_have_every_key_that_a_file_may_have() {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs");
    let of_config = [("", "configuration"), ("audit.", "audit")];
    let of_venue = [
        "",
        "pools.calls.",
        "pools.calls.adaptive.",
        "pools.calls.tiers.a.",
        "routes.a.",
        "routes.a.share.",
        "reply.",
        "reply.rules.",
        "ban.",
        "breaker.",
        "signature.",
        "identity.",
        "clients.",
        "clients.ccxt.",
        "clients.freqtrade.",
        "answers.",
        "orders.",
        "orders.placements.'GET /book'.",
        "orders.reports.",
        "streams.",
        "streams.reply.",
        "streams.answers.",
        "streams.sockets.a.",
        "streams.messages.a.",
    ];
    let venue = "name = 'a'\npools.calls.limit = 1\npools.calls.period = '1s'\nroutes.'GET /book' = {}\n";
    let tables = of_config.map(|(table, page)| ("", table, page));
    for (start, table, page) in tables.into_iter().chain(of_venue.map(|table| (venue, table, "venue-files")))
    {
        let message = load(format!("{start}{table}zzzzzzzz = 1")).unwrap_err();
        let (_, keys) = message.split_once("the choices are ").expect(&message);
        let text = std::fs::read_to_string(docs.join(format!("{page}.md"))).unwrap();
        for key in keys.split(", ") {
            let forms = [
                format!("`{key}`"),
                format!("`{key}."),
                format!("`[{key}"),
                format!(".{key}`"),
                format!("{key} = "),
            ];
            assert!(forms.iter().any(|form| text.contains(form)), "{page}.md lacks `{table}{key}`");
        }
    }
}
