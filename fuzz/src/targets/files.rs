//! Fuzzes config and venue files, with their durations, amounts, URLs and conditions.

use std::path::Path;
use std::sync::Arc;

use tidegate_core::{Config, Error, ErrorKind, Reply};

use super::rig::{self, Rig};
use super::{SECRET, Target, assert_discreet, seeds_of};

pub(super) const CONFIG: Target = Target { name: "config", run: config, seeds: || seeds_of(&CONFIGS) };
pub(super) const VENUE_FILE: Target = Target { name: "venue_file", run, seeds: || seeds_of(&VENUES) };

const CONFIGS: [&str; 4] = [
    "store = 'sqlite:state'\nlisten = '127.0.0.1:8418'\nmax_wait = '1m30s'\nallow = ['10.0.0.0/24', '::1']\nshare = false",
    "upstream_timeout = '0.5 s'\naudit = { file = 'audit.jsonl', megabytes = 0.5, keep_files = 2 }\nobserve = true",
    "venue_files = ['acme.toml']\ntarget = '90%'\nip = 'east'\n[venues.acme]\ntier = 'pro'\npools.a.limit = 50\n\
     upstream = 'test'\naccounts.main = ['key-0123456789abcdef']\n[venues.copy]\nextends = 'acme'\nbudget = 'acme'",
    "[venues.krakenfutures]\nupstream = 'http://localhost:1'\npools.derivatives.floor = 50\nbreaker = false",
];

const VENUES: [&str; 3] = [
    r#"name = "acme"
hosts = { live = "https://api.acme.example", test = ["http://127.0.0.1:1"] }
pools.a = { shape = "fixed", limit = 100, period = "10s", floor = 1, used_header = "x-used", tiers.pro.limit = 200 }
pools.b = { shape = "bucket", limit = 15, refill = 0.33, period = "1s", per = ["account", "endpoint"], per_field = "s" }
[routes]
"GET /x" = { priority = ["n => history", "market"], cost.a = ["n <= 5 and s != x|y => min(n * 2, 9) / 3", 1], share = "2s" }
"POST /y?s=A" = { priority = "order", cost = { a = 1, b = "ceil(n)" }, limit = 5, places = "id", items = "rows" }
[unlisted]
"* /{a}/*" = { cost = {} }
"#,
    r#"name = "acme"
identity = [{ header = "Authorization", claim = "sub" }, { field = "s" }]
clients = { time_path = "/t", ccxt = { class = "acme", urls.public = "/v1", searches = {} } }
signature = { timestamp = "t", window = "n", default_window = "5s" }
ban = { default = "2m", longest = "1d" }
breaker = { failures = 1, open_for = "5s" }
pools.a = { limit = 5, period = "1s", adaptive = { min = 1, max = 20, step = 1 }, cooldown = "1s" }
routes."POST /y" = { priority = "order" }
reply = { code = "code", ok = 0, rules = [{ status = "4xx", code = "-9..9", verdict = "banned", scope = "key" }] }
orders = { client_id = "id", exits = "s = *A | B and n", placements."POST /y" = { each = "rows" } }
"#,
    r#"name = "acme"
pools.a = { shape = "quota", limit = 5, remaining_header = "x-used" }
routes."POST /y" = {}
[streams]
hosts.live = "wss://stream.acme.example"
method = "op"
pools = { open = { limit = 5, open = true }, sent = { limit = 20, period = "1s", per = "connection" } }
sockets.main = { dial = { open = 1 }, message = { sent = 1 }, paths = "/ws", prefix = "/p" }
messages = { ping = { heartbeat = true }, "place*" = { as = "POST /y", fields = { s = "a.b" } } }
"#,
];

fn parse(bytes: &[u8]) -> Result<Config, Error> {
    let read_file = |path: &Path| match path == Path::new("acme.toml") {
        true => Ok(VENUES[0].into()),
        false => Err(std::io::ErrorKind::NotFound.into()),
    };
    Config::parse("fuzz.toml", bytes, &read_file)
}

fn config(input: &[u8]) -> bool {
    let with_token = [format!("token = '{SECRET}'\n").as_bytes(), input].concat();
    assert_discreet(&format!("{:?}", parse(&with_token)), input);
    run(input)
}

fn run(input: &[u8]) -> bool {
    let config = match parse(input) {
        Ok(config) => config,
        Err(error) => {
            let message = error.to_string();
            assert!(
                error.kind() == ErrorKind::Config && message.contains(".toml:"),
                "no place in: {message}"
            );
            return false;
        }
    };
    for name in config.configured_venues() {
        let venue = Arc::new(config.venue(name).unwrap());
        venue.outline().unwrap();
        let _ = venue.stream_endpoint("/p/ws");
        let (mut rig, headers) =
            (Rig::new(&venue), rig::headers(b"x-used:3\tdate:Fri, 15 Jan 2027 08:00:00 GMT"));
        for status in [200, 429, 502] {
            for line in ["GET /x?n=3&s=z", r#"POST /y?s=A&n=2.5&t=1800000000000 {"rows":[{"id":"a"}]}"#] {
                let call = rig::call(line.as_bytes());
                rig.quote(&call).map(|quote| quote.order_action(&call));
                rig.send(&call, Some(&Reply::new(status, &headers, r#"{"code":0,"rows":[{"code":7}]}"#)));
            }
        }
        rig.wind_up();
    }
    true
}
